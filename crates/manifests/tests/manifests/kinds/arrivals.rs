//! In a cluster, where owners and pods come in any order and some pods long after others.

use closeranks_engine::{GangId, Survival};
use closeranks_manifests::{Kind, Roster};
use serde_json::{Value, json};

use crate::stage::{Stage, key};

const W: &str = "leaderworkerset.sigs.k8s.io";

fn template() -> Value {
    let containers = json!([{"resources": {"limits": {"nvidia.com/gpu": "8"}}}]);
    json!({"spec": {"schedulerName": "closeranks", "containers": containers}})
}

fn owned(name: &str, kind: Kind, owner: &str) -> Value {
    let reference = json!({"apiVersion": kind.api_version(), "kind": kind.name(), "name": owner, "uid": owner});
    json!({"name": name, "uid": name, "ownerReferences": [reference]})
}

fn put_pod(stage: &mut Stage, mut metadata: Value, labels: Value) {
    metadata["labels"] = labels;
    stage.put(Kind::Pod, json!({"metadata": metadata, "spec": template()["spec"]}));
}

fn roster<'a>(stage: &'a Stage, kind: Kind, name: &str) -> Roster<'a> {
    stage.index.roster(&key(kind, name).gang()).expect("the gang exists")
}

/// How many members have a node, and how many of those a pod.
fn placed(stage: &Stage, kind: Kind, name: &str) -> (usize, usize) {
    let roster = roster(stage, kind, name);
    (
        roster.gang().map_or(0, |gang| gang.bound().count()),
        roster.members().filter(|(pod, _)| pod.holder().is_some()).count(),
    )
}

fn bind(stage: &mut Stage, pod: &str) {
    let node =
        stage.index.pod(&key(Kind::Pod, pod)).and_then(|pod| pod.holder().cloned()).expect("it is promised a node");
    stage.edit(Kind::Pod, pod, |pod| pod["spec"]["nodeName"] = json!(node));
}

fn put_member(stage: &mut Stage, group: u32, worker: u32, size: u32) {
    let name = if worker == 0 { format!("s-{group}") } else { format!("s-{group}-{worker}") };
    let mut metadata = owned(&name, Kind::StatefulSet, "s");
    metadata["annotations"] = json!({format!("{W}/size"): size.to_string()});
    let labels = json!({format!("{W}/name"): "s", format!("{W}/group-index"): group.to_string(), format!("{W}/worker-index"): worker.to_string()});
    put_pod(stage, metadata, labels);
}

fn put_set(stage: &mut Stage, size: u32, policy: &str) {
    let spec = json!({"startupPolicy": policy, "leaderWorkerTemplate": {"size": size, "workerTemplate": template()}});
    stage.put(Kind::LeaderWorkerSet, json!({"metadata": {"name": "s", "uid": "s"}, "spec": spec}));
}

#[test]
fn room_for_workers_lasts_as_long_as_their_leader_and_outlives_a_restart() {
    let mut stage = Stage::of(3);
    put_set(&mut stage, 3, "LeaderReady");
    put_member(&mut stage, 0, 0, 3);
    stage.settle();
    bind(&mut stage, "s-0");
    stage.restart();
    assert_eq!(placed(&stage, Kind::LeaderWorkerSet, "s-0"), (3, 1));
    assert!(!roster(&stage, Kind::LeaderWorkerSet, "s-0").has_holds(), "no clock runs on this room");

    stage.job("rival", 0, &[], &[""]);
    stage.settle();
    assert_eq!(stage.nodes("rival"), [""]);
    (1..3).for_each(|worker| put_member(&mut stage, 0, worker, 3));
    stage.settle();
    assert_eq!(placed(&stage, Kind::LeaderWorkerSet, "s-0"), (3, 3));
}

#[test]
fn a_rollout_has_groups_beyond_its_replicas_and_of_its_old_size() {
    let mut stage = Stage::of(5);
    put_set(&mut stage, 3, "LeaderCreated");
    (0..2).for_each(|worker| put_member(&mut stage, 0, worker, 2));
    (0..3).for_each(|worker| put_member(&mut stage, 1, worker, 3));
    stage.settle();
    assert_eq!(["s-0", "s-1"].map(|name| placed(&stage, Kind::LeaderWorkerSet, name)), [(2, 2), (3, 3)]);
    ["s-1", "s-1-1", "s-1-2"].iter().for_each(|pod| stage.delete(Kind::Pod, pod));
    stage.settle();
    assert_eq!(stage.index.gangs_of(&key(Kind::LeaderWorkerSet, "s")), [key(Kind::LeaderWorkerSet, "s-0").gang()]);
}

#[test]
fn a_ray_job_answers_for_its_cluster_in_whatever_order_they_are_seen() {
    let group = json!({"groupName": "g", "replicas": 2, "numOfHosts": 2, "template": template()});
    let spec = json!({"headGroupSpec": {"template": template()}, "workerGroupSpecs": [group]});
    let job = json!({"metadata": {"name": "j", "uid": "j"}, "spec": {"shutdownAfterJobFinishes": true, "rayClusterSpec": spec}});
    let put = |stage: &mut Stage, step: usize| match step {
        0 => stage.put(Kind::RayJob, job.clone()),
        1 => stage.put(Kind::RayCluster, json!({"metadata": owned("j-x", Kind::RayJob, "j"), "spec": spec})),
        _ => {
            put_pod(stage, owned("head", Kind::RayCluster, "j-x"), json!({"ray.io/node-type": "head"}));
            // Replica 0 has been scaled away.
            for (replica, host) in [("1", "0"), ("1", "1"), ("2", "0"), ("2", "1")] {
                let labels = json!({"ray.io/group": "g", "ray.io/worker-group-replica-index": replica, "ray.io/replica-host-index": host});
                put_pod(stage, owned(&format!("g-{replica}{host}"), Kind::RayCluster, "j-x"), labels);
            }
        }
    };
    for order in [[0, 1, 2], [2, 1, 0], [1, 2, 0], [2, 0, 1]] {
        let mut stage = Stage::of(5);
        for step in order {
            put(&mut stage, step);
            stage.settle();
        }
        assert_eq!(placed(&stage, Kind::RayJob, "j"), (5, 5), "{order:?}");
        assert_eq!(stage.index.world().gangs().count(), 1);
        let handle = roster(&stage, Kind::RayJob, "j").handle().expect("it has an owner");
        assert_eq!((&handle.key, handle.switch), (&key(Kind::RayJob, "j"), Some("/spec/suspend")));

        stage.edit(Kind::RayJob, "j", |job| job["spec"]["shutdownAfterJobFinishes"] = json!(false));
        stage.settle();
        let roster = roster(&stage, Kind::RayJob, "j");
        assert_eq!(roster.handle().and_then(|handle| handle.switch), None);
        assert_eq!(roster.gang().map(|gang| gang.terms.survives), Some(Survival::Nothing));
    }
}

#[test]
fn an_operator_may_name_the_scheduler_that_its_templates_do_not() {
    let (mut stage, mut silent) = (Stage::of(1), template());
    silent["spec"]["schedulerName"] = json!("");
    stage.put(
        Kind::RayCluster,
        json!({"metadata": {"name": "c", "uid": "c"}, "spec": {"headGroupSpec": {"template": silent}}}),
    );
    stage.settle();
    assert_eq!(stage.index.world().gangs().count(), 0);
    put_pod(&mut stage, owned("head", Kind::RayCluster, "c"), json!({"ray.io/node-type": "head"}));
    stage.settle();
    assert_eq!(placed(&stage, Kind::RayCluster, "c"), (1, 1));

    stage.edit(Kind::RayCluster, "c", |it| it["metadata"]["annotations"] = json!({"closeranks.dev/suspended": "v1"}));
    stage.delete(Kind::Pod, "head");
    stage.restart();
    assert!(roster(&stage, Kind::RayCluster, "c").is_marked(), "it must still be resumed");
}

#[test]
fn a_deployment_s_pods_run_without_it_and_take_its_rules_with_it() {
    let mut stage = Stage::of(3);
    let put_replica = |stage: &mut Stage, name: &str| {
        let reference = json!({"apiVersion": "apps/v1", "kind": "ReplicaSet", "name": "web-h"});
        put_pod(
            stage,
            json!({"name": name, "uid": name, "ownerReferences": [reference]}),
            json!({"pod-template-hash": "h"}),
        );
        stage.settle();
    };
    put_replica(&mut stage, "one");
    assert_eq!(placed(&stage, Kind::Pod, "one"), (1, 1));
    bind(&mut stage, "one");

    let metadata = json!({"name": "web", "annotations": {"closeranks.dev/max-runtime": "1s"}});
    stage.put(Kind::Deployment, json!({"metadata": metadata, "spec": {"replicas": 1, "template": template()}}));
    stage.settle();
    assert_eq!(roster(&stage, Kind::Pod, "one").gang().and_then(|gang| gang.timing.max_runtime), Some(1000));

    stage.edit(Kind::Deployment, "web", |it| it["metadata"]["annotations"]["closeranks.dev/preferred"] = json!("host"));
    put_replica(&mut stage, "surge");
    assert_eq!(placed(&stage, Kind::Deployment, "web"), (2, 2));
    let gangs: Vec<GangId> = stage.index.world().gangs().map(|gang| gang.id.clone()).collect();
    assert_eq!(gangs, [key(Kind::Deployment, "web").gang()]);
}
