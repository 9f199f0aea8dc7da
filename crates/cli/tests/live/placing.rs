//! Where pods go, and what they are told, when nothing goes wrong.

use closeranks_lab::objects::{self, Rack};
use closeranks_lab::{Phase, Scheduler, install_crds};
use serde_json::json;

use crate::stage::{ACCOUNT, BINARY, Stage, is_dry_run, project_file, racks};
use crate::workloads::{REQUIRED, bare_gang, foreign_pod, job, pod, rack_job};

#[test]
fn definitions_may_come_later_and_a_kai_job_runs_unchanged() {
    let stage = Stage::without_definitions(&[("east", &[1]), ("north", &[1]), ("west", &[1, 1])]);
    let (cluster, example) = (&stage.cluster, project_file("examples/cluster/kai-region-job.yaml"));
    // No proxy, so that TLS and the account's token are used as in a real cluster.
    let _scheduler = Scheduler::builder(cluster, BINARY)
        .kubeconfig(cluster.kubeconfig_for(ACCOUNT, ACCOUNT).unwrap())
        .args(["--scheduler-name", "closeranks", "--scheduler-name", "kai-scheduler"])
        .start()
        .unwrap();

    stage.create(&objects::job("inferred", 2, 0).annotation(REQUIRED, "region").build());
    stage.create(&objects::job("named", 2, 0).annotation("closeranks.dev/topology", "site").build());
    cluster.kubectl(&["apply", "-f", &example]).unwrap();
    stage.wait_until_bound("inferred", 2);
    assert_eq!(stage.wait_until_told("named", 2, "No Topology is called `site`")["reason"], "UnknownTopology");
    stage.wait_until_told("kai-region", 2, "No Topology is called `cluster-topology`");

    install_crds(cluster, BINARY).unwrap();
    cluster.api().define(&objects::stand_in_crds()).unwrap();
    stage.create_all(&[objects::topology("site"), objects::kai_topology("cluster-topology")]);
    stage.wait_until_bound("named", 2);
    assert_eq!(racks(&stage.wait_until_bound("kai-region", 2)), ["west0", "west1"]);

    // Two nodes are still free, but in different regions.
    cluster.kubectl(&["create", "namespace", "second"]).unwrap();
    cluster.kubectl(&["apply", "-n", "second", "-f", &example]).unwrap();
    assert_eq!(stage.wait_until_told("kai-region", 2, "has room for 1")["reason"], "Unschedulable");
    let waiting = cluster.pods().matching(|pod| pod.namespace == "second").remove(0);
    let line = cluster.wait_for_some("kubectl describe to say why", || {
        let description = cluster.kubectl(&["describe", "pod", "-n", "second", &waiting.name]).ok()?;
        description.lines().find(|line| line.contains("has room for 1")).map(str::to_owned)
    });
    for words in ["Warning", "FailedScheduling", "needs 2 pods in one", "region", "2 would fit if it could be split"] {
        assert!(line.contains(words), "{words:?} is not in {line:?}");
    }

    stage.create_all(&Rack::new("north1", 1).region("north").nodes());
    assert_eq!(racks(&stage.wait_until_bound("kai-region", 4)), ["north0", "north1", "west0", "west1"]);
    stage.assert_no_overcommit();
}

#[test]
fn pods_of_every_kind_are_placed_or_told_why_not() {
    let stage = Stage::new(&[
        ("repair", &[5, 1]),
        ("shared", &[2, 3]),
        ("bare", &[2, 3]),
        ("elastic", &[4, 1]),
        ("waves", &[2]),
        ("apart", &[2]),
        ("patient", &[2, 1]),
    ]);
    let _scheduler = stage.scheduler().start().unwrap();

    // The Job controller takes ten seconds to replace a pod, so the other checks run meanwhile.
    let lost = fail_a_member(&stage);
    pods_of_other_schedulers_are_only_load(&stage);
    a_bare_gang_waits_for_its_last_pod(&stage);
    an_elastic_job_starts_small_and_grows(&stage);
    a_job_runs_in_waves_to_its_end(&stage);
    an_unsupported_constraint_is_named(&stage);
    a_gang_holds_out_and_is_then_told_its_slowdown(&stage);

    stage.expect_in_rack("repair", 3, "repair0");
    assert!(!stage.nodes("repair").contains(&lost));
    assert_eq!(stage.ever_bound("repair").len(), 4, "the other members stay");
    stage.assert_no_overcommit();
}

/// Returns the member's node, which is cordoned. On its own, the replacement would fit `repair1` best.
fn fail_a_member(stage: &Stage) -> String {
    stage.create(&rack_job("repair", 3, "repair"));
    stage.expect_in_rack("repair", 3, "repair0");
    let node = stage.nodes("repair-1").remove(0);
    stage.cordon(&node);
    stage.sync();
    stage.cluster.kubelet().fail(&stage.pods("repair-1")[0]).expect("the pod exists");
    node
}

fn pods_of_other_schedulers_are_only_load(stage: &Stage) {
    stage.create(&foreign_pod("tenant", 1, "shared0-00"));
    stage.create(&pod("stranger", 1, "shared").scheduler("default-scheduler").build());
    stage.create(&rack_job("first", 2, "shared"));
    stage.expect_in_rack("first", 2, "shared1");
    for pod in stage.pods("first") {
        let event = stage.wait_for_event(&pod.name, "Scheduled");
        let node = pod.node.as_deref().expect("it is bound");
        assert_eq!(event["type"], "Normal");
        assert_eq!(event["involvedObject"]["uid"], pod.uid);
        assert!(event["message"].as_str().is_some_and(|note| note.contains(node)), "{event}");
    }

    stage.create(&rack_job("second", 2, "shared"));
    stage.wait_until_told("second", 2, "It can start when other work ends");
    stage.cluster.kubelet().succeed(&stage.pods("tenant")[0]).expect("the pod exists");
    stage.expect_in_rack("second", 2, "shared0");
    assert!(stage.proxy.requests().iter().all(|request| !request.path.contains("stranger")));
}

fn a_bare_gang_waits_for_its_last_pod(stage: &Stage) {
    let pods = bare_gang("bare", 3, "bare");
    stage.create_all(&pods[..2]);
    assert_eq!(stage.wait_until_told("bare", 2, "Only 2 of the 3 pods")["reason"], "MembersMissing");
    assert!(stage.bind_requests("bare").is_empty());

    stage.create(&pods[2]);
    stage.expect_in_rack("bare", 3, "bare1");
    let dry_runs: Vec<_> = stage.bind_requests("bare").iter().map(is_dry_run).collect();
    assert_eq!(dry_runs, [true, true, true, false, false, false]);
}

fn an_elastic_job_starts_small_and_grows(stage: &Stage) {
    let elastic = job("elastic", 6, "elastic").annotation(REQUIRED, "rack");
    stage.create(&elastic.annotation("closeranks.dev/min-members", "2").build());
    stage.wait_until_told("elastic", 2, "To grow");
    stage.expect_in_rack("elastic", 4, "elastic0");

    stage.create_all(&Rack::new("elastic0", 6).region("elastic").nodes()[4..]);
    stage.expect_in_rack("elastic", 6, "elastic0");
}

fn a_job_runs_in_waves_to_its_end(stage: &Stage) {
    let mut waves = rack_job("waves", 2, "waves");
    waves["spec"]["completions"] = json!(5);
    stage.create(&waves);
    stage.wait_until_bound("waves", 2);
    for index in 0..5 {
        let running = || stage.pods(&format!("waves-{index}")).pop().filter(|pod| pod.phase == Phase::Running);
        let pod = stage.cluster.wait_for_some(&format!("index {index} to run"), running);
        stage.cluster.kubelet().succeed(&pod).expect("the pod exists");
    }
    stage.cluster.wait_for("the Job to complete", || stage.job("waves")["status"]["completionTime"].is_string());
    assert_eq!(stage.ever_bound("waves").len(), 5);
}

fn an_unsupported_constraint_is_named(stage: &Stage) {
    let mut fraction = job("apart", 2, "apart").build();
    fraction["spec"]["template"]["metadata"]["annotations"] = json!({"gpu-fraction": "0.5"});
    stage.create(&fraction);
    // An autoscaler would buy nodes for `Unschedulable`, and no node would help.
    assert_eq!(stage.wait_until_told("apart", 2, "a fraction of a GPU")["reason"], "Unsupported");
    assert!(stage.bind_requests("apart").is_empty());
}

fn a_gang_holds_out_and_is_then_told_its_slowdown(stage: &Stage) {
    stage.create(&foreign_pod("lodger", 1, "patient0-00"));
    stage.sync();
    let waiting = |name: &str, wait: &str| {
        job(name, 2, "patient")
            .annotation("closeranks.dev/model", "llama3-8b")
            .annotation("closeranks.dev/wait", wait)
            .build()
    };
    stage.create(&waiting("stubborn", "1h"));
    assert_eq!(stage.wait_until_told("stubborn", 2, "would span 2 racks, not 1")["reason"], "HoldingOut");
    // Nothing else happens in this region, so only its deadline can start it.
    stage.create(&waiting("hasty", "3s"));
    assert_eq!(racks(&stage.wait_until_bound("hasty", 2)), ["patient0", "patient1"]);
    let event = stage.wait_for_event(&stage.pods("hasty")[0].name, "Scheduled");
    assert!(event["message"].as_str().is_some_and(|note| note.contains("predicted slowdown 1.")), "{event}");
}
