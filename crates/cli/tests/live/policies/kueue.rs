//! Jobs that wait for Kueue are admitted and placed, beside the real kube-scheduler.

use closeranks_lab::objects::{GPU, HOSTNAME, RACK, REGION, stand_in_crd};
use closeranks_lab::{Action, Gate, KubeScheduler, Scheduler};
use serde_json::{Value, json};

use super::object;
use crate::stage::{Stage, binds, project_file};
use crate::workloads::{job, pod};

const VERSION: &str = "kueue.x-k8s.io/v1beta1";
const QUEUE: &str = "kueue.x-k8s.io/queue-name";
const JOBS: &str = "/apis/batch/v1/namespaces/default/jobs";

#[test]
fn kueues_jobs_are_claimed_beside_the_default_scheduler() {
    let stage = Stage::new(&[("main", &[1, 2]), ("race", &[1, 2]), ("spare", &[2])]);
    install_kueue(&stage);
    let _default = KubeScheduler::spawn(&stage.cluster, &[]).unwrap();
    let taint = json!({"spec": {"taints": [{"key": "spot", "effect": "NoSchedule"}]}});
    for node in ["main1-00", "main1-01"] {
        stage.cluster.api().patch(&format!("/api/v1/nodes/{node}"), &taint).unwrap();
    }
    stage.create_all(&[queued("first", 2, "main", "team"), queued("elsewhere", 1, "spare", "other")]);

    let mut scheduler = stage.scheduler().start().unwrap();
    stage.sync();
    assert_eq!(stage.job("first")["spec"]["suspend"], true, "nothing is touched without the flag");
    scheduler.kill();

    let mut scheduler = stage.scheduler().args(["--claim-kueue=default/team"]).start().unwrap();
    stage.expect_in_rack("first", 2, "main1");
    stage.wait_for_event("first", "Claimed");
    assert_eq!(stage.pods("first")[0].object["spec"]["tolerations"].to_string().matches("spot").count(), 1);
    assert_eq!(stage.job("elsewhere")["spec"]["suspend"], true);

    a_lost_pod_returns_to_its_rack(&stage);
    a_kill_between_the_steps_splits_no_gang(&stage, &mut scheduler);
    quota_holds_and_a_users_suspension_is_respected(&stage);
    plain_pods_and_running_jobs(&stage);
    stage.assert_no_overcommit();
}

fn install_kueue(stage: &Stage) {
    let define = |kind, plural, scope| stand_in_crd("kueue.x-k8s.io", "v1beta1", kind, plural, scope);
    let definitions = [
        define("Topology", "topologies", "Cluster"),
        define("ResourceFlavor", "resourceflavors", "Cluster"),
        define("ClusterQueue", "clusterqueues", "Cluster"),
        define("LocalQueue", "localqueues", "Namespaced"),
    ];
    stage.cluster.api().define(&definitions).expect("the definitions are valid");
    stage.cluster.kubectl(&["apply", "-f", &project_file("deploy/kueue.yaml")]).expect("the role is valid");
    let flavors = json!([{"name": "spot", "resources": [{"name": GPU, "nominalQuota": 32}]}]);
    let quota = json!({"namespaceSelector": {}, "resourceGroups": [{"coveredResources": [GPU], "flavors": flavors}]});
    let flavor = json!({"topologyName": "racks", "tolerations": [{"key": "spot", "operator": "Exists"}]});
    let mut local = object(VERSION, "LocalQueue", "team", json!({"clusterQueue": "all"}));
    local["metadata"]["namespace"] = "default".into();
    stage.create_all(&[
        object(VERSION, "Topology", "racks", json!({"levels": [{"nodeLabel": RACK}, {"nodeLabel": HOSTNAME}]})),
        object(VERSION, "ResourceFlavor", "spot", flavor),
        object(VERSION, "ClusterQueue", "all", quota),
        local,
    ]);
}

fn queued(name: &str, pods: u32, region: &str, queue: &str) -> Value {
    let mut job = job(name, pods, region).scheduler("default-scheduler").label(QUEUE, queue).build();
    job["spec"]["suspend"] = true.into();
    job["spec"]["template"]["metadata"]["annotations"] = json!({"kueue.x-k8s.io/podset-required-topology": RACK});
    job
}

fn a_lost_pod_returns_to_its_rack(stage: &Stage) {
    let gone = stage.pods("first").remove(0);
    stage.remove_pod(&gone.name);
    stage.cluster.wait_for("its replacement", || stage.pods("first").iter().all(|pod| pod.uid != gone.uid));
    stage.expect_in_rack("first", 2, "main1");
}

/// One pod is pinned and ungated when the process dies, so the default scheduler binds it; the other is still gated.
fn a_kill_between_the_steps_splits_no_gang(stage: &Stage, scheduler: &mut Scheduler) {
    let gate = Gate::new();
    let (held, tries) = (gate.clone(), std::sync::atomic::AtomicU32::new(0));
    stage.proxy.set_rule(move |request| match request.binds() {
        Some(_) if binds(request, "raced-0") && tries.fetch_add(1, std::sync::atomic::Ordering::Relaxed) == 0 => {
            Action::Pass
        }
        Some(_) if binds(request, "raced") => Action::Hold(held.clone()),
        _ => Action::Pass,
    });
    let mut raced = queued("raced", 2, "race", "team");
    let term = json!({"matchExpressions": [{"key": REGION, "operator": "Exists"}]});
    raced["spec"]["template"]["spec"]["affinity"] =
        json!({"nodeAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": {"nodeSelectorTerms": [term]}}});
    stage.create(&raced);
    stage.expect_in_rack("raced", 1, "race1");
    scheduler.kill();
    stage.proxy.clear_rule();
    gate.release();
    scheduler.restart().expect("the scheduler starts");
    stage.expect_in_rack("raced", 2, "race1");
}

fn quota_holds_and_a_users_suspension_is_respected(stage: &Stage) {
    stage.create(&queued("last", 2, "spare", "team"));
    stage.wait_until_told("last", 2, "queue all has a limit of 32");
    stage.cluster.api().patch(&format!("{JOBS}/first"), &json!({"spec": {"suspend": true}})).expect("it exists");
    stage.expect_in_rack("last", 2, "spare0");
    assert_eq!(stage.job("first")["spec"]["suspend"], true);
    stage.delete_job("last");
    stage.cluster.api().patch(&format!("{JOBS}/first"), &json!({"spec": {"suspend": false}})).expect("it exists");
    stage.expect_in_rack("first", 2, "main1");
}

fn plain_pods_and_running_jobs(stage: &Stage) {
    let gates = json!([{"name": "kueue.x-k8s.io/admission"}]);
    stage.create(
        &pod("plain", 0, "spare")
            .scheduler("default-scheduler")
            .label(QUEUE, "team")
            .pod_field("schedulingGates", gates)
            .build(),
    );
    stage.expect_in_rack("plain", 1, "spare0");

    let mut eager = queued("eager", 1, "spare", "team");
    eager["spec"]["suspend"] = false.into();
    stage.create(&eager);
    assert!(stage.wait_for_event("eager", "NotClaimed")["message"].to_string().contains("not suspended"));
}
