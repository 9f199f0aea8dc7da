//! Volcano's controller makes a PodGroup for each Job, and the pods only once that is `Inqueue`.

use closeranks_lab::objects::{RACK, stand_in_crd};
use serde_json::{Value, json};

use super::{VOLCANO, definition, object, owned_by};
use crate::stage::Stage;
use crate::workloads::{pod, rack_job};

const BATCH: &str = "batch.volcano.sh/v1alpha1";
const TOPOLOGY: &str = "topology.volcano.sh";

#[test]
fn volcanos_jobs_and_groups_are_let_in_only_if_they_are_ours() {
    let stage = Stage::new(&[("job", &[2, 3]), ("group", &[1, 2]), ("twin", &[1])]);
    let hyper_nodes = stand_in_crd(TOPOLOGY, "v1alpha1", "HyperNode", "hypernodes", "Cluster");
    stage.cluster.api().define(&[definition(VOLCANO, "PodGroup"), definition(BATCH, "Job"), hyper_nodes]).unwrap();
    for rack in ["job0", "job1", "group0", "group1"] {
        let members = json!([{"type": "Node", "selector": {"labelMatch": {"matchLabels": {RACK: rack}}}}]);
        stage.create(&json!({
            "apiVersion": format!("{TOPOLOGY}/v1alpha1"), "kind": "HyperNode", "metadata": {"name": rack},
            "spec": {"tier": 1, "members": members},
        }));
    }
    let (_, foreign) = submit(&stage, "foreign", "volcano");
    let scheduler = stage.scheduler().start().unwrap();

    a_job_gets_its_pods_and_room_for_its_launcher(&stage);
    a_group_that_someone_wrote_keeps_to_a_hyper_node(&stage);
    assert_eq!(phase(&stage, &foreign), "Pending");
    stage.assert_no_overcommit();

    drop(scheduler);
    let _scheduler = stage.scheduler().args(["--scheduler-name", "volcano"]).start().unwrap();
    stage.cluster.wait_for("the group to be let in", || phase(&stage, &foreign) == "Inqueue");
}

fn in_tier_1() -> Value {
    json!({"mode": "hard", "highestTierAllowed": 1})
}

fn phase(stage: &Stage, group: &Value) -> Value {
    let api = stage.cluster.api();
    api.get(&api.path_of(group).expect("its kind is served")).expect("it exists")["status"]["phase"].take()
}

/// A Job of two workers and then a launcher, and its PodGroup.
fn submit(stage: &Stage, name: &str, scheduler: &str) -> (Value, Value) {
    let mut template = json!({"spec": pod(name, 8, "job").build()["spec"]});
    template["spec"].as_object_mut().expect("a spec is a map").remove("schedulerName");
    let tasks = json!([
        {"name": "launcher", "replicas": 1, "minAvailable": 1, "dependsOn": {"name": ["worker"]}, "template": template},
        {"name": "worker", "replicas": 2, "minAvailable": 2, "template": template},
    ]);
    let spec = json!({
        "schedulerName": scheduler, "minAvailable": 3, "queue": "default", "networkTopology": in_tier_1(), "tasks": tasks,
    });
    let job = stage.create(&object(BATCH, "Job", name, spec));
    let spec = json!({
        "minMember": 3, "minTaskMember": {"launcher": 1, "worker": 2}, "queue": "default", "networkTopology": in_tier_1(),
    });
    let uid = job["metadata"]["uid"].as_str().expect("it has a UID");
    let mut group = owned_by(&job, object(VOLCANO, "PodGroup", &format!("{name}-{uid}"), spec));
    group["status"] = json!({"phase": "Pending"});
    (job, stage.create(&group))
}

fn a_job_gets_its_pods_and_room_for_its_launcher(stage: &Stage) {
    let (job, group) = submit(stage, "mpi", "closeranks");
    let member = |task: &str, index: &str| {
        let marks = [("task-spec", task), ("task-index", index), ("job-name", "mpi"), ("queue-name", "default")];
        let member = marks.into_iter().fold(pod(&format!("mpi-{task}-{index}"), 8, "job"), |member, (key, value)| {
            member.label(&format!("volcano.sh/{key}"), value).annotation(&format!("volcano.sh/{key}"), value)
        });
        let name = group["metadata"]["name"].as_str().expect("it has a name");
        owned_by(&job, member.annotation("scheduling.k8s.io/group-name", name).build())
    };
    stage.cluster.wait_for("the group to be let in", || phase(stage, &group) == "Inqueue");
    stage.create(&member("worker", "0"));
    stage.wait_until_told("mpi", 1, "Only 1 of the 2 pods");
    stage.create(&member("worker", "1"));
    // On their own the workers would fit `job0` best.
    stage.expect_in_rack("mpi", 2, "job1");
    assert_eq!(phase(stage, &group), "Inqueue");
    stage.create(&member("launcher", "0"));
    stage.expect_in_rack("mpi", 3, "job1");
    stage.cluster.wait_for("the group to run", || phase(stage, &group) == "Running");

    let running = stage.pods("mpi");
    stage.create(&rack_job("mpi", 1, "twin"));
    stage.wait_until_bound("mpi", 4);
    stage.assert_untouched(&running);
}

fn a_group_that_someone_wrote_keeps_to_a_hyper_node(stage: &Stage) {
    let group =
        stage.create(&object(VOLCANO, "PodGroup", "pair", json!({"minMember": 2, "networkTopology": in_tier_1()})));
    let member = |name: &str| pod(name, 8, "group").annotation("scheduling.k8s.io/group-name", "pair").build();
    stage.create(&member("pair-0"));
    stage.wait_until_told("pair", 1, "Only 1 of the 2 pods");
    stage.cluster.wait_for("the group to be let in", || phase(stage, &group) == "Inqueue");
    stage.create(&member("pair-1"));
    stage.expect_in_rack("pair", 2, "group1");
    stage.cluster.wait_for("the group to run", || phase(stage, &group) == "Running");
}
