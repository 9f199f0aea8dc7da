use super::{IN_RACK, gangs, in_subgroup, kai_group, named_job, pods, roles};
use crate::support::{assert_has, object, plan, racks};

const JOINS: &str = "annotations: {pod-group-name: g}";

#[test]
fn a_group_of_bare_pods_waits_for_its_object_and_its_minimum() {
    let (cluster, group) = (racks(&[2, 3]), kai_group(&format!("minMember: 3, {IN_RACK}")));
    let why = plan(&cluster, &pods("p", 3, JOINS, "")).why("g");
    assert_eq!(why, "awaiting: It waits for the PodGroup `g` of scheduling.run.ai.");
    let with = |count| plan(&cluster, &[pods("p", count, JOINS, ""), vec![group.clone()]].concat());
    assert_has(&with(0).why("g"), "Only 0 of the 3 pods");
    assert_has(&with(2).why("g"), "Only 2 of the 3 pods");
    assert_eq!((with(3).racks("g"), gangs(&with(3))), ("bbb".into(), "PodGroup g".into()));
    assert_eq!(with(5).racks("g"), "bbb--");
}

#[test]
fn one_owner_that_makes_up_the_group_keeps_its_gang() {
    let (cluster, group) = (racks(&[2, 3]), kai_group(&format!("minMember: 3, priorityClassName: high, {IN_RACK}")));
    let class = object("scheduling.k8s.io/v1", "PriorityClass", "high", "", "value: 7");
    let whole = plan(&cluster, &[group.clone(), class, named_job("j", 4, "", JOINS)]);
    assert_eq!((gangs(&whole), whole.racks("j"), whole.gang("j").priority), ("Job j".into(), "bbb-".into(), 7));
    assert!(whole.0.index.roster(&whole.gang("j").id).is_some_and(|roster| roster.owner().is_some()));

    let short = plan(&cluster, &[group.clone(), named_job("j", 2, "", JOINS)]);
    assert_has(&short.why("g"), "Only 2 of the 3 pods");
    let two = plan(&cluster, &[named_job("j", 2, "", JOINS), group, named_job("k", 1, "", JOINS)]);
    assert_eq!((gangs(&two), roles(&two, "g")), ("PodGroup g".into(), "j:bb k:b".into()));
}

#[test]
fn what_the_podgrouper_derived_leaves_the_owner_as_it_is() {
    let uid = "0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f";
    for name in [format!("pg-j-{uid}"), format!("pg-j-{uid}-group-0")] {
        let owner = "uid: u, ownerReferences: [{apiVersion: batch/v1, kind: Job, name: j}]";
        let group = object("scheduling.run.ai/v2alpha2", "PodGroup", &name, owner, "spec: {minMember: 1}");
        let marks = format!("annotations: {{pod-group-name: {name}}}, labels: {{kai.scheduler/subgroup-name: x}}");
        let planned = plan(&racks(&[2]), &[group, named_job("j", 3, "", &marks)]);
        assert_eq!((gangs(&planned), planned.racks("j")), ("Job j".into(), "---".into()));
    }
}

#[test]
fn any_subgroups_that_fit_make_up_the_minimum() {
    let leaf = |name: &str, size: usize| format!("{{name: {name}, minMember: {size}, {IN_RACK}}}");
    let group =
        kai_group(&format!("minSubGroup: 2, subGroups: [{}, {}, {}]", leaf("x", 4), leaf("y", 3), leaf("z", 2)));
    let objects = |ys| {
        let members = [("x", 4), ("y", ys), ("z", 2)].map(|(name, count)| pods(name, count, &in_subgroup(name), ""));
        [members.concat(), vec![group.clone()]].concat()
    };
    assert_eq!(roles(&plan(&racks(&[3, 2]), &objects(3)), "g"), "x:---- y:aaa z:bb");
    assert_eq!(roles(&plan(&racks(&[3, 1]), &objects(3)), "g"), "x:---- y:--- z:--");

    let short = plan(&racks(&[4, 2, 3]), &objects(2));
    assert_eq!(roles(&short, "g"), "x:aaaa z:bb");
    assert_has(&short.warnings().concat(), "subgroup y has 2 of its 3 pods, so it is left out");
}

#[test]
fn a_subgroup_lies_within_its_parent_and_grows_beyond_its_minimum() {
    let subgroups = format!(
        "subGroups: [{{name: x, parent: both, minMember: 1}}, {{name: z, minMember: 1}}, {{name: both, {IN_RACK}}}, \
         {{name: y, parent: both, minMember: 2}}]"
    );
    let members = [("x", 1), ("y", 4), ("z", 1)].map(|(name, count)| pods(name, count, &in_subgroup(name), ""));
    let planned = plan(&racks(&[1, 4]), &[members.concat(), vec![kai_group(&subgroups)]].concat());
    assert_eq!(roles(&planned, "g"), "z:a x:b y:bbb-");
}

#[test]
fn mistakes_in_a_group_are_named() {
    for (spec, words) in [
        ("minMember: 1, minSubGroup: 1, subGroups: [{name: x, minMember: 1}]", "both minMember and minSubGroup"),
        ("subGroups: [{name: x, minMember: 1}, {name: x, minMember: 1}]", "Two of its subgroups are called `x`"),
        ("subGroups: [{name: x, minMember: 1, parent: q}]", "the parent `q`, which is no subgroup"),
        ("subGroups: [{name: x, parent: y}, {name: y, parent: x}]", "go round in a circle"),
        ("subGroups: [{name: x}]", "needs minMember"),
        ("subGroups: [{name: x, minSubGroup: 1}]", "may not have minSubGroup"),
        ("subGroups: [{name: X_1, minMember: 1}]", "lower-case letters"),
        ("subGroups: [{name: p, minMember: 1}, {name: x, parent: p, minMember: 1}]", "but not minMember"),
        ("subGroups: [{name: x}, {name: y, parent: x, minMember: 1}]", "names subgroup x, which has subgroups"),
        ("subGroups: [{name: y, minMember: 1}]", "names `x`, which is not a part of its group"),
        ("minMember: 4000000000", "a gang may have 100000"),
    ] {
        let why = plan(&racks(&[2]), &[pods("p", 1, &in_subgroup("x"), ""), vec![kai_group(spec)]].concat()).why("g");
        assert_has(&why, "malformed: ");
        assert_has(&why, words);
    }
}
