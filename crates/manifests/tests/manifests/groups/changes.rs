//! Groups in a live cluster, whose objects come, change and go in any order.

use closeranks_engine::GangId;
use closeranks_manifests::groups::{GroupKind, GroupPhase};
use closeranks_manifests::{Index, Kind, Reader, Scope};
use serde_json::{Value, json};

use crate::stage::{MINUTE, NOON, Stage, id, key, stamp};

const KAI: Kind = Kind::Group(GroupKind::Kai);
const VOLCANO: Kind = Kind::Group(GroupKind::Volcano);
const VOLCANO_JOB: Kind = Kind::Group(GroupKind::VolcanoJob);

fn pod_spec() -> Value {
    json!({"schedulerName": "closeranks", "containers": [{"resources": {"limits": {"nvidia.com/gpu": "8"}}}]})
}

fn pod(name: &str, annotations: Value) -> Value {
    json!({"metadata": {"name": name, "uid": name, "annotations": annotations}, "spec": pod_spec()})
}

fn group(least: usize) -> Value {
    json!({"metadata": {"name": "g", "uid": "g", "resourceVersion": "1"}, "spec": {"minMember": least}})
}

fn volcano_job(scheduler: &str) -> Value {
    let tasks = json!([{"name": "w", "replicas": 1, "template": {"spec": {"containers": pod_spec()["containers"]}}}]);
    json!({"metadata": {"name": "v", "uid": "v1"}, "spec": {"schedulerName": scheduler, "tasks": tasks}})
}

/// Each gang with its reason's code, or else with how many members have nodes.
fn gangs(stage: &mut Stage) -> String {
    stage.settle();
    let world = stage.index.world();
    let state = |gang: &closeranks_engine::Gang| {
        let state = world.reason(&gang.id).map_or(gang.bound().count().to_string(), |reason| reason.code().into());
        format!("{} {}: {state}", gang.id.kind, gang.id.name)
    };
    let mut all: Vec<_> = world.gangs().map(state).collect();
    all.sort();
    all.join(", ")
}

fn bind(stage: &mut Stage, name: &str) {
    let promise = stage.index.pod(&key(Kind::Pod, name)).and_then(|pod| pod.promise.clone());
    let node = promise.expect("it has been promised a node").node;
    stage.edit(Kind::Pod, name, |pod| pod["spec"]["nodeName"] = json!(node));
}

#[test]
fn the_object_may_come_late_change_and_go() {
    let mut stage = Stage::of(4);
    let join = |stage: &mut Stage, name| stage.put(Kind::Pod, pod(name, json!({"pod-group-name": "g"})));
    ["p", "q"].into_iter().for_each(|name| join(&mut stage, name));
    assert_eq!(gangs(&mut stage), "PodGroup g: awaiting");
    stage.put(KAI, group(3));
    assert_eq!(gangs(&mut stage), "PodGroup g: members_missing");
    stage.put(KAI, group(2));
    assert_eq!(gangs(&mut stage), "PodGroup g: 2");

    bind(&mut stage, "p");
    assert!(stage.index.is_sound(&key(Kind::Pod, "q")));
    bind(&mut stage, "q");
    stage.delete(KAI, "g");
    assert_eq!(gangs(&mut stage), "PodGroup g: 2");
    join(&mut stage, "r");
    assert_eq!(gangs(&mut stage), "PodGroup g: awaiting");
    stage.put(KAI, group(2));
    stage.restart();
    assert_eq!(gangs(&mut stage), "PodGroup g: 3");

    stage.edit(Kind::Pod, "p", |pod| pod["metadata"]["annotations"] = json!({}));
    assert_eq!(gangs(&mut stage), "Pod p: 1, PodGroup g: 2");
    ["p", "q", "r"].into_iter().for_each(|name| stage.delete(Kind::Pod, name));
    assert_eq!(gangs(&mut stage), "");
    stage.job("all", 0, &[], &[""; 4]);
    assert_eq!(gangs(&mut stage), "Job all: 4");
}

#[test]
fn owners_whose_pods_name_a_group_join_it_and_leave_it() {
    let mut stage = Stage::of(4);
    let join = |stage: &mut Stage, name: &str, pods: usize| {
        stage.job(name, 0, &[], &vec![""; pods]);
        for name in (0..pods).map(|at| format!("{name}-{at}")) {
            stage.edit(Kind::Pod, &name, |pod| pod["metadata"]["annotations"] = json!({"pod-group-name": "g"}));
        }
    };
    stage.put(KAI, group(3));
    join(&mut stage, "j", 2);
    assert_eq!(gangs(&mut stage), "PodGroup g: members_missing");
    join(&mut stage, "k", 1);
    assert_eq!(gangs(&mut stage), "PodGroup g: 3");
    ["j-0", "j-1", "k-0"].into_iter().for_each(|name| bind(&mut stage, name));

    stage.delete(Kind::Job, "k");
    stage.delete(Kind::Pod, "k-0");
    stage.put(KAI, group(2));
    assert_eq!(gangs(&mut stage), "Job j: 2");
    assert!(stage.index.roster(&id("j")).is_some_and(|roster| roster.owner().is_some()));
}

#[test]
fn a_role_that_may_not_read_kais_groups_serves_a_job_that_names_one() {
    let mut stage = Stage::of(1);
    stage.job("j", 0, &[], &[""]);
    stage.edit(Kind::Pod, "j-0", |pod| pod["metadata"]["annotations"] = json!({"pod-group-name": "g"}));
    assert_eq!(gangs(&mut stage), "Job j: awaiting");
    stage.index.set_seen(KAI, false);
    assert_eq!(gangs(&mut stage), "Job j: 1");
}

#[test]
fn a_volcano_job_makes_way_for_a_batch_job_of_its_name() {
    let mut stage = Stage::of(2);
    stage.put(VOLCANO_JOB, volcano_job("closeranks"));
    let mut member = pod("v-w-0", json!({"volcano.sh/task-spec": "w", "volcano.sh/task-index": "0"}));
    member["metadata"]["ownerReferences"] =
        json!([{"apiVersion": "batch.volcano.sh/v1alpha1", "kind": "Job", "name": "v", "uid": "v1"}]);
    stage.put(Kind::Pod, member);
    assert_eq!(gangs(&mut stage), "Job v: 1");
    bind(&mut stage, "v-w-0");
    stage.delete(Kind::Job, "v");
    assert_eq!(gangs(&mut stage), "Job v: 1");

    stage.job("v", 0, &[], &[""]);
    assert_eq!(gangs(&mut stage), "Job v: 1, VolcanoJob v: 1");
    let owner = |id: &GangId| stage.index.roster(id).and_then(|roster| roster.owner()).map(|(key, _)| key.kind);
    assert_eq!(owner(&id("v")), Some(Kind::Job));
    assert_eq!(owner(&GangId { kind: "VolcanoJob".into(), ..id("v") }), Some(VOLCANO_JOB));
}

#[test]
fn only_our_own_volcano_groups_are_greeted() {
    let phases = |stage: &mut Stage| {
        stage.settle();
        stage.index.take_greetings().iter().map(|greeting| greeting.phase).collect::<Vec<_>>()
    };
    let (mut stage, mut object) = (Stage::of(1), group(1));
    object["metadata"]["ownerReferences"] = json!([{"kind": "Job", "name": "v", "uid": "v1"}]);
    stage.put(VOLCANO, object.clone());
    stage.put(VOLCANO_JOB, volcano_job("volcano"));
    assert_eq!(phases(&mut stage), []);
    stage.edit(VOLCANO_JOB, "v", |job| job["spec"]["tasks"] = json!("unreadable"));
    assert_eq!(phases(&mut stage), []);
    stage.put(VOLCANO_JOB, volcano_job("closeranks"));
    assert_eq!(phases(&mut stage), [GroupPhase::Inqueue]);

    stage.edit(VOLCANO, "g", |group| group["status"] = json!({"phase": "Inqueue"}));
    stage.put(Kind::Pod, pod("p", json!({"scheduling.k8s.io/group-name": "g"})));
    assert_eq!(phases(&mut stage), []);
    bind(&mut stage, "p");
    assert_eq!(phases(&mut stage), [GroupPhase::Running]);

    let scope = Scope::cluster(vec!["volcano".into()]);
    let mut index = Index::new(scope.clone());
    index.apply(Reader::new(scope).read_json(VOLCANO, &object.to_string()).unwrap());
    assert_eq!(index.take_greetings().len(), 1);
}

#[test]
fn room_for_a_task_group_is_kept_until_its_timeout() {
    let group = |name: &str| json!({"name": name, "minMember": 1, "minResource": {"nvidia.com/gpu": 8}});
    let notes = json!({
        "yunikorn.apache.org/app-id": "app",
        "yunikorn.apache.org/task-group-name": "driver",
        "yunikorn.apache.org/task-groups": json!([group("driver"), group("executor")]).to_string(),
        "yunikorn.apache.org/schedulingPolicyParameters": "gangSchedulingStyle=Hard placeholderTimeoutInSeconds=120",
    });
    let (mut stage, mut driver) = (Stage::of(2), pod("driver", notes));
    driver["metadata"]["creationTimestamp"] = stamp(NOON);
    stage.put(Kind::Pod, driver);
    assert_eq!(gangs(&mut stage), "Application app: 2");
    bind(&mut stage, "driver");
    stage.restart();
    stage.job("rival", 0, &[], &[""]);
    stage.wait(MINUTE);
    assert_eq!(stage.promised("rival"), [""]);
    stage.wait(MINUTE);
    assert_eq!(gangs(&mut stage), "Application app: 1, Job rival: 1");
}
