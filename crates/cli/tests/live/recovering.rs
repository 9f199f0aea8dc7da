//! A failed node is noticed, its member is replaced, and no other member is touched.

use closeranks_lab::objects::{self, GPU};
use closeranks_lab::{Action, Gate, Pod, Request, Scheduler};
use serde_json::{Value, json};

use crate::outages::{fragile, node_of};
use crate::owners::{child_job, job_set};
use crate::stage::{Stage, racks};
use crate::workloads::{GRACE, REQUIRED, job, pod};

/// More than all the others together.
const CROWD: u32 = 50;

#[test]
fn lost_members_are_replaced_in_place() {
    let stage = Stage::new(&[
        ("blip", &[3]),
        ("pair", &[6, 7]),
        ("deleted", &[3]),
        ("short", &[3]),
        ("sick", &[3]),
        ("raced", &[3]),
        ("picky", &[2]),
        ("policy", &[3]),
        ("strict", &[3]),
        ("budget", &[3]),
        ("full", &[2]),
        ("set", &[4]),
        ("dark", &[3]),
        ("crowd", &[CROWD]),
    ]);
    stage.cluster.api().define(&objects::stand_in_crds()).unwrap();
    unready_within_the_grace_changes_nothing(&stage);
    let flags = "--unready-grace 1s --failure-condition GpuBroken --most-failed 0.4 --most-rejections 2";
    let scheduler = stage.scheduler().args(flags.split(' ')).args(["--repair-within", "2s"]).start().unwrap();

    two_nodes_fail_at_once(&stage);
    let api = stage.cluster.api();
    a_member_is_lost(&stage, "deleted", |path| drop(api.delete(path).unwrap()));
    a_member_is_lost(&stage, "short", |path| {
        drop(api.patch_status(path, &json!({"allocatable": {GPU: "7"}})).unwrap())
    });
    let broken = json!({"conditions": [{"type": "GpuBroken", "status": "True"}]});
    a_member_is_lost(&stage, "sick", |path| drop(api.patch_status(path, &broken).unwrap()));
    a_finalizer_that_another_took_off_stays_off(&stage);
    a_node_that_rejects_pods_is_avoided(&stage);
    a_job_with_a_failure_policy_lets_go_of_its_pod(&stage);
    a_job_that_asks_to_wait_for_its_pod_is_told_so(&stage);
    a_budget_holds_only_while_the_pod_is_ready(&stage);
    a_gang_that_cannot_be_repaired_gives_its_nodes_back(&stage);
    a_job_set_returns_to_its_nodes(&stage);
    nothing_is_touched_while_much_looks_dead(&stage, &scheduler);
    stage.assert_no_overcommit();
}

fn gang(name: &str, pods: u32) -> Value {
    fragile(job(name, pods, name).annotation(REQUIRED, "rack"))
}

fn unready_within_the_grace_changes_nothing(stage: &Stage) {
    let _scheduler = stage.scheduler().args(["--unready-grace", "1h"]).start().expect("the scheduler starts");
    let pods = stage.run(&gang("blip", 2));
    stage.kill_node_of(&pods[0]);
    stage.sync();
    stage.assert_untouched(&pods);
    stage.set_condition(node_of(&pods[0]), "Ready", "True");
}

fn two_nodes_fail_at_once(stage: &Stage) {
    let pods = stage.run(&gang("pair", 4));
    let lost = [pods[1].clone(), pods[3].clone()];
    lost.iter().for_each(|pod| stage.kill_node_of(pod));
    let after = stage.expect_replaced(&pods, &[1, 3]);
    assert_eq!(racks(&stage.nodes("pair")), ["pair0"]);
    for pod in stage.wait_until_terminating(&lost) {
        assert_eq!(pod.object["metadata"]["deletionGracePeriodSeconds"], GRACE);
        wait_until_marked(stage, &pod);
    }
    for rank in [1, 3] {
        stage.expect_event("pair", "MemberLost", &[node_of(&pods[rank])]);
        stage.expect_event("pair", "Repaired", &[node_of(&pods[rank]), node_of(&after[rank])]);
    }
}

fn wait_until_marked(stage: &Stage, pod: &Pod) {
    stage.cluster.wait_for("the condition to name the node", || {
        let now = stage.cluster.pods().named(&pod.name);
        now.as_ref().and_then(|pod| pod.condition("DisruptionTarget")).is_some_and(|condition| {
            condition["reason"] == "NodeFailed" && condition["message"].to_string().contains(node_of(pod))
        })
    });
}

/// `fail` gets the path of its node.
fn a_member_is_lost(stage: &Stage, name: &str, fail: impl Fn(&str)) {
    let pods = stage.run(&gang(name, 2));
    stage.cluster.kubelet().linger(&pods[0]);
    fail(&format!("/api/v1/nodes/{}", node_of(&pods[0])));
    stage.expect_replaced(&pods, &[0]);
    wait_until_marked(stage, &pods[0]);
}

/// With the finalizer back on, a pod that the Job's controller is deleting would count as a failure.
fn a_finalizer_that_another_took_off_stays_off(stage: &Stage) {
    let (gate, pods) = (Gate::new(), stage.run(&gang("raced", 2)));
    let takes_it_off = |request: &Request| request.json()["metadata"]["$deleteFromPrimitiveList/finalizers"].is_array();
    stage.proxy.set_fault(1, Action::Hold(gate.clone()), takes_it_off);
    stage.kill_node_of(&pods[0]);
    stage.cluster.wait_for("the write to be held", || gate.arrivals() > 0);
    stage.cluster.api().patch(&pods[0].path(), &json!({"metadata": {"finalizers": null}})).expect("the pod exists");
    gate.release();
    stage.expect_replaced(&pods, &[0]);
    let writes = stage.proxy.requests().into_iter().filter(|request| request.path.starts_with(&pods[0].path()));
    assert_eq!(writes.filter(|request| request.json()["metadata"]["finalizers"].is_array()).count(), 0);
    stage.proxy.clear_rule();
}

fn a_node_that_rejects_pods_is_avoided(stage: &Stage) {
    let place = |name: &str| {
        stage.create(&pod(name, 8, "picky").build());
        stage.wait_until_bound(name, 1).remove(0)
    };
    stage.cluster.kubelet().set_enabled(false);
    for name in ["first", "second"] {
        assert_eq!(place(name), "picky0-00");
        let rejection = json!({"phase": "Failed", "reason": "UnexpectedAdmissionError"});
        stage.cluster.api().patch_status(&stage.pods(name)[0].path(), &rejection).expect("the pod exists");
    }
    assert_eq!(place("third"), "picky0-01");
    stage.cluster.kubelet().set_enabled(true);
}

fn a_job_with_a_failure_policy_lets_go_of_its_pod(stage: &Stage) {
    let mut policy = job("policy", 2, "policy").pod_field("terminationGracePeriodSeconds", 1).build();
    policy["spec"]["backoffLimit"] = json!(0);
    let pods = stage.run(&policy);
    assert_eq!(stage.job("policy")["spec"]["podReplacementPolicy"], "Failed");
    stage.kill_node_of(&pods[0]);
    stage.expect_replaced(&pods, &[0]);
    stage.expect_event("policy", "MemberDisowned", &[&pods[0].name]);

    // The old pod may still run, so its GPUs go to nobody until its kubelet says otherwise.
    stage.set_condition(node_of(&pods[0]), "Ready", "True");
    stage.create(&pod("heir", 8, "policy").build());
    stage.sync();
    assert!(stage.ever_bound("heir").is_empty());
    assert_eq!(stage.again(&pods)[0].as_ref().and_then(|pod| pod.occupies()), Some(node_of(&pods[0])));
    stage.cluster.kubelet().let_go(&pods[0]);
    stage.cluster.wait_for("the old pod to go", || stage.again(&pods)[0].is_none());
    stage.assert_resumed_without_blame("policy");
}

fn a_job_that_asks_to_wait_for_its_pod_is_told_so(stage: &Stage) {
    let mut strict = gang("strict", 2);
    strict["spec"]["podReplacementPolicy"] = json!("Failed");
    strict["spec"]["template"]["spec"]["terminationGracePeriodSeconds"] = json!(1);
    let pods = stage.run(&strict);
    stage.kill_node_of(&pods[0]);
    stage.expect_event("strict", "MemberStuck", &["podReplacementPolicy", "out-of-service"]);
    stage.expect_event("strict", "GangReleased", &["does not replace a lost member"]);
    stage.wait_until_told("strict", 1, "is waiting");
    stage.remove_pod(&pods[0].name);
    stage.wait_until_bound("strict", 2);
    stage.assert_resumed_without_blame("strict");
}

fn a_budget_holds_only_while_the_pod_is_ready(stage: &Stage) {
    let (api, pods) = (stage.cluster.api(), stage.run(&gang("budget", 2)));
    let budget = api.path_of(&stage.create(&objects::budget("budget", 2))).expect("its kind is served");
    let wait_for_healthy = |count: u32| {
        stage.cluster.wait_for("the budget's status", || {
            api.get(&budget).is_ok_and(|budget| budget["status"]["currentHealthy"] == count)
        });
    };
    wait_for_healthy(2);
    stage.kill_node_of(&pods[0]);
    stage.expect_event("budget", "MemberStuck", &["disruption budget"]);
    stage.assert_untouched(&pods);

    // As the node controller does.
    let unready = json!({"conditions": [{"type": "Ready", "status": "False"}]});
    api.patch_status(&pods[0].path(), &unready).expect("the pod exists");
    stage.expect_replaced(&pods, &[0]);
    assert_eq!(stage.wait_until_terminating(&pods[..1])[0].object["metadata"]["deletionGracePeriodSeconds"], GRACE);
    let deletions = stage.proxy.requests().into_iter().filter(|it| it.method == "DELETE" && it.path.contains("/pods/"));
    assert_eq!(deletions.map(|request| request.path).collect::<Vec<_>>(), [pods[0].path(), pods[0].path()]);
}

fn a_gang_that_cannot_be_repaired_gives_its_nodes_back(stage: &Stage) {
    let pods = stage.run(&gang("full", 2));
    stage.kill_node_of(&pods[0]);
    stage.expect_event("full", "GangReleased", &["cannot be completed"]);
    stage.cluster.wait_for("its new pods", || stage.pods("full").len() == 2 && stage.nodes("full").is_empty());
    stage.create(&objects::Rack::new("full0", 3).region("full").nodes()[2]);
    stage.wait_until_bound("full", 2);
    stage.assert_resumed_without_blame("full");
}

fn a_job_set_returns_to_its_nodes(stage: &Stage) {
    let template = json!({"spec": job("", 3, "set").build()["spec"]});
    let owner = stage.create(&job_set("set", json!([{"name": "all", "replicas": 1, "template": template}])));
    let pods = stage.run(&child_job(&owner, "all", 0, 3));
    stage.set_condition(node_of(&pods[1]), "Ready", "Unknown");

    // As JobSet's controller does when a pod fails.
    stage.delete_job("set-all-0");
    stage.cluster.wait_for("its pods to go", || stage.again(&pods).iter().all(Option::is_none));
    stage.create(&job("rival", 2, "set").build());
    stage.wait_until_told("rival", 2, "is waiting");
    let after = stage.run(&child_job(&owner, "all", 0, 3));
    let moved: Vec<_> = (0..3).filter(|&rank| after[rank].node != pods[rank].node).collect();
    assert_eq!((moved, stage.ever_bound("rival").len()), (vec![1], 0));
}

fn nothing_is_touched_while_much_looks_dead(stage: &Stage, scheduler: &Scheduler) {
    let pods = stage.run(&gang("dark", 2));
    let crowd =
        |status| (0..CROWD).for_each(|index| stage.set_condition(&format!("crowd0-{index:02}"), "Ready", status));
    crowd("Unknown");
    stage.cluster.wait_for("the warning", || scheduler.log().contains("closeranks holds still"));
    // This has no grace to wait out.
    stage.set_condition(node_of(&pods[0]), "GpuBroken", "True");
    stage.sync();
    stage.assert_untouched(&pods);
    crowd("True");
    stage.expect_replaced(&pods, &[0]);
    assert_eq!(scheduler.log().matches("closeranks holds still").count(), 1);
}
