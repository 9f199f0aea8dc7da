//! Coscheduling, Kueue's plain pods, YuniKorn and Kubernetes' own groups.

use super::{RACK, gangs, named_job, pods, roles};
use crate::support::{WHOLE, assert_has, object, plan, pod, racks};

#[test]
fn coscheduling_is_read_in_every_spelling() {
    let group = |api: &str| vec![object(&format!("{api}/v1alpha1"), "PodGroup", "g", "", "spec: {minMember: 3}")];
    for (labels, objects) in [
        ("scheduling.x-k8s.io/pod-group: g", group("scheduling.x-k8s.io")),
        ("pod-group.scheduling.sigs.k8s.io: g", group("scheduling.sigs.k8s.io")),
        ("pod-group.scheduling.sigs.k8s.io/name: g, pod-group.scheduling.sigs.k8s.io/min-available: '3'", vec![]),
    ] {
        let objects = [pods("p", 4, &format!("labels: {{{labels}}}"), ""), objects].concat();
        assert_eq!(plan(&racks(&[2]), &objects).racks("g"), "----", "{labels}");
        assert_eq!(plan(&racks(&[3]), &objects).racks("g"), "aaa-", "{labels}");
    }
}

#[test]
fn groups_of_one_name_in_two_dialects_are_two_gangs() {
    let group = |api| object(api, "PodGroup", "g", "", "spec: {minMember: 1}");
    let objects = [
        vec![group("scheduling.x-k8s.io/v1alpha1"), group("scheduling.run.ai/v2alpha2")],
        pods("p", 1, "labels: {scheduling.x-k8s.io/pod-group: g}", ""),
        pods("q", 1, "annotations: {pod-group-name: g}", ""),
    ];
    assert_eq!(gangs(&plan(&racks(&[2]), &objects.concat())), "CoschedulingPodGroup g, PodGroup g");
}

#[test]
fn kueues_plain_pods_are_counted_and_ranked() {
    let member = |name: &str, count: usize, rank: usize| {
        let metadata = format!(
            "labels: {{kueue.x-k8s.io/pod-group-name: g, rank: '{rank}'}}, annotations: {{closeranks.dev/segments: 2@rack, \
             kueue.x-k8s.io/pod-group-total-count: '{count}', kueue.x-k8s.io/pod-group-pod-index-label: rank}}"
        );
        pod(name, &metadata, WHOLE, "")
    };
    let all = [member("w", 4, 3), member("x", 4, 0), member("y", 4, 2), member("z", 4, 1)];
    let planned = plan(&racks(&[2, 2]), &all);
    let roster = planned.0.index.roster(&planned.gang("g").id).unwrap();
    assert_eq!(roster.members().map(|(pod, _)| &*pod.key.name).collect::<String>(), "xzyw");
    assert_eq!(planned.racks("g"), "aabb");
    assert_has(&plan(&racks(&[4]), &all[..3]).why("g"), "Only 3 of the 4 pods");
    assert_has(&plan(&racks(&[4]), &[member("x", 2, 0), member("y", 3, 1)]).why("g"), "disagree");
    let uncounted = pods("p", 1, "labels: {kueue.x-k8s.io/pod-group-name: g}", "");
    assert_has(&plan(&racks(&[4]), &uncounted).why("p-0"), "needs kueue.x-k8s.io/pod-group-total-count");
}

#[test]
fn a_yunikorn_driver_starts_only_with_room_for_its_executors() {
    let driver = |groups: &str| {
        let notes = format!("yunikorn.apache.org/task-group-name: driver, yunikorn.apache.org/task-groups: '{groups}'");
        [pod("d", &format!("labels: {{spark-app-selector: app}}, annotations: {{{notes}}}"), WHOLE, "")]
    };
    let groups = format!(
        r#"[{{"name": "driver", "minMember": 1, "minResource": {{"nvidia.com/gpu": 8}}}},
            {{"name": "executor", "minMember": 2, "minResource": {{"nvidia.com/gpu": "8"}}, "nodeSelector": {{"{RACK}": "b"}}}}]"#
    )
    .replace('\n', "");
    assert_eq!(roles(&plan(&racks(&[1, 2]), &driver(&groups)), "app"), "driver:a executor:bb");
    assert_eq!(roles(&plan(&racks(&[2, 1]), &driver(&groups)), "app"), "driver:- executor:--");
    assert_has(&plan(&racks(&[3]), &driver(r#"[{"name":"driver"}]"#)).why("app"), "missing field `minMember`");

    let undescribed = pods("e", 2, "annotations: {yunikorn.apache.org/task-group-name: executor}", "");
    assert_eq!(gangs(&plan(&racks(&[1]), &undescribed)), "Pod e-0, Pod e-1");
}

fn upstream(kind: &str, name: &str, spec: &str) -> String {
    object("scheduling.k8s.io/v1alpha3", kind, name, "", &format!("spec: {{{spec}}}"))
}

fn members(group: &str, count: usize) -> Vec<String> {
    pods(group, count, "", &format!("schedulingGroup: {{podGroupName: {group}}}"))
}

#[test]
fn a_workload_of_the_first_shape_has_a_gang_for_each_replica_key() {
    let spec = "spec: {podGroups: [{name: w, policy: {gang: {minCount: 2}}}, {name: free, policy: {basic: {}}}]}";
    let of = |name: &str, count, rest: &str| pods(name, count, "", &format!("workloadRef: {{name: l, {rest}}}"));
    let objects = [
        vec![object("scheduling.k8s.io/v1alpha1", "Workload", "l", "", spec)],
        of("x", 2, "podGroup: w, podGroupReplicaKey: '0'"),
        of("y", 1, "podGroup: w, podGroupReplicaKey: '1'"),
        of("z", 1, "podGroup: free"),
        of("q", 1, "podGroup: other"),
    ];
    let planned = plan(&racks(&[5]), &objects.concat());
    assert_eq!(gangs(&planned), "Pod z-0, Workload l:other, Workload l:w:0, Workload l:w:1");
    assert_eq!((planned.racks("l:w:0"), planned.racks("l:w:1")), ("aa".into(), "--".into()));
    assert_has(&planned.why("l:other"), "with a group `other`");
}

#[test]
fn an_upstream_group_keeps_to_one_value_of_a_label() {
    let with = |spec: &str| plan(&racks(&[2, 3]), &[members("g", 4), vec![upstream("PodGroup", "g", spec)]].concat());
    let in_rack = format!("schedulingConstraints: {{topology: [{{key: {RACK}}}]}}");
    assert_eq!(with(&format!("schedulingPolicy: {{gang: {{minCount: 3}}}}, {in_rack}")).racks("g"), "bbb-");
    assert_eq!(with(&format!("schedulingPolicy: {{basic: {{}}}}, {in_rack}")).racks("g"), "bbb-");
    assert_eq!(gangs(&with("schedulingPolicy: {basic: {}}")), "Pod g-0, Pod g-1, Pod g-2, Pod g-3");
    assert_has(&with("schedulingPolicy: {}").why("g"), "one of basic and gang");
    assert_has(&with("schedulingPolicy: {basic: {}}, resourceClaims: [{name: c}]").why("g"), "unsupported");
}

#[test]
fn a_composite_needs_so_many_of_its_groups() {
    let leaf = |name: &str, size: usize| {
        let spec = format!(
            "parentCompositePodGroupName: c, schedulingPolicy: {{gang: {{minCount: {size}}}}}, \
             schedulingConstraints: {{topology: [{{key: {RACK}}}]}}"
        );
        [members(name, size), vec![upstream("PodGroup", name, &spec)]].concat()
    };
    let leaves = [leaf("x", 4), leaf("y", 3), leaf("z", 2)].concat();
    let with =
        |spec: &str| plan(&racks(&[3, 2]), &[leaves.clone(), vec![upstream("CompositePodGroup", "c", spec)]].concat());
    let two = with("schedulingPolicy: {gang: {minGroupCount: 2}}");
    assert_eq!((gangs(&two), roles(&two, "c")), ("CompositePodGroup c".into(), "x:---- y:aaa z:bb".into()));
    assert_has(&with("schedulingPolicy: {gang: {minGroupCount: 4}}").why("c"), "waits for 4 groups");
    assert_has(&with("schedulingPolicy: {basic: {}}, parentCompositePodGroupName: c").why("x"), "in a circle");
    assert_has(&plan(&racks(&[9]), &leaves).why("c"), "the CompositePodGroup `c`");
}

#[test]
fn a_role_that_names_no_group_is_not_counted_in_it() {
    let template = |labels: &str| format!("template: {{metadata: {{labels: {{{labels}}}}}, spec: {{{WHOLE}}}}}");
    let specs = format!(
        "spec: {{pytorchReplicaSpecs: {{Master: {{{}}}, Worker: {{replicas: 3, {}}}}}}}",
        template(""),
        template("scheduling.x-k8s.io/pod-group: g")
    );
    let group = object("scheduling.x-k8s.io/v1alpha1", "PodGroup", "g", "", "spec: {minMember: 2}");
    let objects = [object("kubeflow.org/v1", "PyTorchJob", "t", "", &specs), group.clone()];
    assert_eq!(roles(&plan(&racks(&[3]), &objects), "t"), "Master:a Worker:aa-");
    assert_eq!(plan(&racks(&[2]), &objects).racks("t"), "----");

    let joins = "labels: {scheduling.x-k8s.io/pod-group: g}";
    let suspended = named_job("k", 1, "", joins).replace("parallelism", "suspend: true, parallelism");
    let planned = plan(&racks(&[3]), &[group, named_job("j", 1, "", joins), suspended]);
    assert_has(&planned.why("k"), "suspended");
    assert_has(&planned.why("g"), "Only 1 of the 2 pods");
}
