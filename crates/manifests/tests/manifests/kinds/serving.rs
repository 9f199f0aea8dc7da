use super::{IN_A_RACK, RACK, owner, small, whole};
use crate::support::{WHOLE, assert_has, plan, pod, racks};

fn lws(annotations: &str, replicas: u64, group: &str, worker: &str) -> [String; 1] {
    let spec = format!("replicas: {replicas}, leaderWorkerTemplate: {{{group}, workerTemplate: {}}}", whole(worker));
    [owner("leaderworkerset.x-k8s.io/v1", "LeaderWorkerSet", &format!("annotations: {{{annotations}}}"), &spec)]
}

#[test]
fn each_group_of_a_leader_worker_set_is_a_gang() {
    let planned = plan(&racks(&[5]), &lws("", 2, "size: 3", ""));
    assert_eq!(planned.seats("j-1"), "LeaderWorkerSet: leader 0, worker 0, worker 1");
    assert_eq!([planned.racks("j-0"), planned.racks("j-1")], ["aaa", "---"]);
    // With one template, its rule covers the leader too.
    let rule = format!("closeranks.dev/required: {RACK}");
    assert_eq!(plan(&racks(&[2, 1]), &lws("", 1, "size: 3", &rule)).racks("j-0"), "---");
    let with_leader = format!("size: 3, leaderTemplate: {}", whole(""));
    assert_eq!(plan(&racks(&[2, 1]), &lws("", 1, &with_leader, &rule)).racks("j-0"), "baa");
    assert_has(&plan(&racks(&[1]), &lws("", 4_000_000_000, "size: 1", "")).why("j-0"), "may have 10000");
}

#[test]
fn segments_follow_the_subgroups() {
    let kai = format!("kai.scheduler/segment-topology-required-placement: {RACK}");
    let native = format!("closeranks.dev/segments: 2@{RACK}");
    let group = |size: usize, policy: &str| {
        format!("size: {size}, leaderTemplate: {}, subGroupPolicy: {{subGroupSize: 2, {policy}}}", whole(""))
    };
    for (on_set, on_workers) in [("", kai.as_str()), (native.as_str(), "")] {
        let placed =
            |sizes: &[usize], group: String| plan(&racks(sizes), &lws(on_set, 1, &group, on_workers)).racks("j-0");
        assert_eq!(placed(&[2, 3], group(5, "")), "bbbaa");
        assert_eq!(placed(&[2, 2, 1], group(5, "")), "-----");
        assert!(placed(&[2, 2, 1], group(5, "subGroupPolicyType: LeaderExcluded")).starts_with('c'));
        assert_eq!(placed(&[3, 1], group(4, "")), "----");
        assert!(["aabb", "bbaa"].contains(&placed(&[2, 2], group(4, "")).as_str()));
    }
    let sized_on_the_set = lws("kai.scheduler/segment-size: '2'", 1, "size: 5", &kai);
    assert_eq!(plan(&racks(&[2, 3]), &sized_on_the_set).racks("j-0"), "bbbaa");
    let uneven = lws("", 1, &group(4, "subGroupPolicyType: LeaderExcluded"), "");
    assert_has(&plan(&racks(&[4]), &uneven).why("j-0"), "must divide its 3 workers");
}

#[test]
fn exclusive_groups_and_subgroups_share_no_domain() {
    let exclusive = format!("leaderworkerset.sigs.k8s.io/exclusive-topology: {RACK}");
    let planned = plan(&racks(&[4, 1]), &lws(&exclusive, 2, "size: 2", ""));
    assert_eq!([planned.racks("j-0"), planned.racks("j-1")], ["aa", "--"]);

    let exclusive = format!("leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology: {RACK}");
    let set = lws(&exclusive, 1, "size: 4, subGroupPolicy: {subGroupSize: 2}", "");
    assert_eq!(plan(&racks(&[4, 1]), &set).racks("j-0"), "----");
    assert!(["aabb", "bbaa"].contains(&plan(&racks(&[4, 2]), &set).racks("j-0").as_str()));
}

#[test]
fn replicas_are_placed_one_by_one_unless_a_rule_joins_them() {
    for kind in ["Deployment", "StatefulSet"] {
        let set = |metadata: &str| [owner("apps/v1", kind, metadata, &format!("replicas: 3, template: {}", whole("")))];
        let planned = plan(
            &racks(&[2]),
            &set("labels: {closeranks.dev/queue: default}, annotations: {closeranks.dev/max-runtime: 1s}"),
        );
        assert_eq!(["j-0", "j-1", "j-2"].map(|name| planned.racks(name)), ["a", "a", "-"]);
        assert_eq!((&*planned.gang("j-2").id.kind, planned.gang("j-2").timing.max_runtime), (kind, Some(1000)));
        assert_has(&plan(&racks(&[2]), &set("annotations: {closeranks.dev/requierd: x}")).why("j-0"), "did you mean");

        assert_eq!(plan(&racks(&[2, 3]), &set(IN_A_RACK)).racks("j"), "bbb");
        assert_eq!(plan(&racks(&[2, 2]), &set(IN_A_RACK)).racks("j"), "---");
        assert_eq!(plan(&racks(&[2]), &set("annotations: {closeranks.dev/min-members: '2'}")).racks("j"), "aa-");
    }
}

#[test]
fn gang_tags_join_the_pods_of_two_stateful_sets() {
    let set = |name: &str| {
        let tags = format!("closeranks.dev/gang: g, closeranks.dev/gang-size: '4', closeranks.dev/role: {name}");
        let spec = format!("spec: {{replicas: 2, template: {}}}", whole(&tags));
        crate::support::object("apps/v1", "StatefulSet", name, "", &spec)
    };
    assert_eq!(plan(&racks(&[3]), &[set("prefill"), set("decode")]).racks("g"), "----");
    assert_eq!(plan(&racks(&[4]), &[set("prefill"), set("decode")]).racks("g"), "aaaa");
}

#[test]
fn a_dump_plans_only_the_replicas_that_do_not_exist() {
    let spec = |scheduler: &str| format!("replicas: 2, template: {{spec: {{schedulerName: {scheduler}, {WHOLE}}}}}");
    let deployment = owner("apps/v1", "Deployment", "resourceVersion: '7'", &spec("closeranks"));
    let owned = "labels: {pod-template-hash: x}, ownerReferences: [{apiVersion: apps/v1, kind: ReplicaSet, name: j-x}]";
    let running = pod("j-x-1", owned, &format!("schedulerName: closeranks, nodeName: a0, {WHOLE}"), "");
    for objects in [[deployment.clone(), running.clone()], [running, deployment]] {
        let planned = plan(&racks(&[3]), &objects);
        assert_eq!((planned.0.index.world().gangs().count(), planned.racks("j-0").as_str()), (2, "a"));
    }
    let foreign = owner("apps/v1", "Deployment", "resourceVersion: '7'", &format!("template: {}", small()));
    assert_eq!(plan(&racks(&[1]), &[foreign]).0.index.world().gangs().count(), 0);
}
