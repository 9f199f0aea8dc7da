//! Prefill and decode as one gang, through KAI's PodGroup and Grove's PodGang.

use closeranks_lab::objects::{self, RACK};
use serde_json::{Value, json};

use super::{KAI, definition, object, owned_by, patch};
use crate::stage::{Stage, racks};
use crate::workloads::{foreign_pod, job, pod};

const POD_GANG: &str = "scheduler.grove.io/v1alpha1";
const GROVE: &str = "grove.io/v1alpha1";

#[test]
fn prefill_and_decode_start_together_each_in_one_rack() {
    let stage = Stage::new(&[("kai", &[2, 3]), ("any", &[2, 2]), ("grove", &[1, 2, 3])]);
    let kinds = [definition(KAI, "PodGroup"), definition(POD_GANG, "PodGang"), definition(GROVE, "PodClique")];
    stage.cluster.api().define(&[&kinds[..], &objects::stand_in_crds()].concat()).unwrap();
    stage.create(&objects::kai_topology("fabric"));
    let scheduler = stage.scheduler().start().unwrap();

    let group = a_kai_group_spans_a_deployment_and_a_stateful_set(&stage);
    any_two_of_three_jobs_start(&stage);
    a_pod_gang_starts_once_grove_lifts_its_gates(&stage);

    drop(scheduler);
    let _scheduler = stage.scheduler().start().unwrap();
    let lost = stage.pods("prefill").remove(0);
    stage.remove_pod(&lost.name);
    stage.cluster.wait_for("another pod", || stage.pods("prefill").iter().all(|pod| pod.uid != lost.uid));
    stage.expect_in_rack("prefill", 2, "kai0");
    let api = stage.cluster.api();
    api.delete(&api.path_of(&group).unwrap()).unwrap();
    stage.assert_untouched(&[stage.pods("prefill"), stage.pods("decode")].concat());
    stage.assert_no_overcommit();
}

fn subgroup(name: &str, size: u32) -> Value {
    json!({"name": name, "minMember": size, "topologyConstraint": {"topology": "fabric", "requiredTopologyLevel": RACK}})
}

fn marks(group: &str, subgroup: &str) -> Value {
    json!({
        "labels": {"app": subgroup, "kai.scheduler/subgroup-name": subgroup},
        "annotations": {"pod-group-name": group, "kai.scheduler/skip-podgrouper": "true"},
    })
}

fn a_kai_group_spans_a_deployment_and_a_stateful_set(stage: &Stage) -> Value {
    let owner = |kind: &str, name: &str, replicas: u32| {
        let mut spec = pod(name, 8, "kai").build()["spec"].take();
        spec["restartPolicy"] = json!("Always");
        let template = json!({"metadata": marks("serve", name), "spec": spec});
        let spec = json!({"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template});
        object("apps/v1", kind, name, spec)
    };
    stage.create(&foreign_pod("blocker", 8, "kai1-00"));
    stage.create(&owner("Deployment", "prefill", 2));
    stage.wait_until_told("prefill", 2, "waits for the PodGroup `serve`");
    let spec = json!({"queue": "default-queue", "subGroups": [subgroup("prefill", 2), subgroup("decode", 3)]});
    let group = stage.create(&object(KAI, "PodGroup", "serve", spec));
    stage.wait_until_told("prefill", 2, "Only 2 of the 5 pods");

    // It makes each pod only once the one before is ready.
    stage.create(&owner("StatefulSet", "decode", 3));
    stage.wait_until_told("decode", 1, "room for");
    assert_eq!(stage.ever_bound("prefill"), [""; 0]);
    stage.remove_pod("blocker");
    stage.expect_in_rack("decode", 3, "kai1");
    stage.expect_in_rack("prefill", 2, "kai0");
    group
}

fn any_two_of_three_jobs_start(stage: &Stage) {
    let sizes = [("large", 3), ("left", 2), ("right", 2)];
    let spec = json!({"minSubGroup": 2, "subGroups": sizes.map(|(name, size)| subgroup(name, size))});
    stage.create(&object(KAI, "PodGroup", "any", spec));
    for (name, size) in sizes {
        let mut job = job(name, size, "any").build();
        job["spec"]["template"]["metadata"] = marks("any", name);
        stage.create(&job);
    }
    for name in ["left", "right"] {
        assert_eq!(racks(&stage.wait_until_bound(name, 2)).len(), 1);
    }
    assert_eq!(stage.ever_bound("large"), [""; 0]);
}

fn a_pod_gang_starts_once_grove_lifts_its_gates(stage: &Stage) {
    // Returns the clique's entry in its PodGang, and its pods.
    let clique = |gang: &str, name: &str, size: u32| {
        let owner = stage.create(&object(GROVE, "PodClique", name, json!({"replicas": size})));
        let member = |index: u32| {
            let member = pod(&format!("{name}-x{index}"), 8, "grove")
                .label("grove.io/podgang", gang)
                .label("grove.io/podclique", name)
                .label("grove.io/podclique-pod-index", &index.to_string())
                .pod_field("schedulingGates", json!([{"name": "grove.io/podgang-pending-creation"}]));
            let member = if gang == "set-0" { member } else { member.label("grove.io/base-podgang", "set-0") };
            stage.create(&owned_by(&owner, member.build()))
        };
        let pods: Vec<_> = (0..size).map(member).collect();
        let references = pods.iter().map(|pod| json!({"namespace": "default", "name": pod["metadata"]["name"]}));
        let entry = json!({
            "name": name, "minReplicas": size, "podReferences": Value::from_iter(references),
            "topologyConstraint": {"packConstraint": {"required": RACK}},
        });
        (entry, pods)
    };
    let lift =
        |pods: &[Value]| pods.iter().for_each(|pod| patch(stage, pod, &json!({"spec": {"schedulingGates": null}})));
    let (prefill, decode) = (clique("set-0", "set-0-prefill", 2), clique("set-0", "set-0-decode", 3));
    let scaled = clique("set-0-more-0", "set-0-more-1-decode", 1);
    stage.create(&object(POD_GANG, "PodGang", "set-0", json!({"podgroups": [prefill.0, decode.0]})));
    stage.create(&object(POD_GANG, "PodGang", "set-0-more-0", json!({"podgroups": [scaled.0]})));

    lift(&prefill.1);
    stage.wait_until_told("set-0-prefill", 2, "grove.io/podgang-pending-creation holds back 3 pods");
    lift(&decode.1);
    stage.expect_in_rack("set-0-prefill", 2, "grove1");
    stage.expect_in_rack("set-0-decode", 3, "grove2");
    lift(&scaled.1);
    stage.expect_in_rack("set-0-more", 1, "grove0");
}
