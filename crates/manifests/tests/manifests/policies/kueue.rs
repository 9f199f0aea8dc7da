//! Kueue's queues, cohorts and flavors.

use super::*;

const VERSION: &str = "kueue.x-k8s.io/v1beta2";

pub fn flavor(name: &str, spec: &str) -> String {
    object(VERSION, "ResourceFlavor", name, "", &format!("spec: {{{spec}}}"))
}

/// Each flavor comes with the fields of its quota of GPUs.
fn groups(flavors: &[(&str, &str)]) -> String {
    let flavors =
        flavors.iter().map(|(name, quota)| format!("{{name: {name}, resources: [{{name: nvidia.com/gpu, {quota}}}]}}"));
    format!(
        "resourceGroups: [{{coveredResources: [nvidia.com/gpu], flavors: [{}]}}]",
        Vec::from_iter(flavors).join(", ")
    )
}

/// A ClusterQueue, and a LocalQueue of the same name.
pub fn queue(name: &str, flavors: &[(&str, &str)], more: &str) -> Vec<String> {
    let open = if more.contains("namespaceSelector") { "" } else { "namespaceSelector: {}," };
    vec![
        object(VERSION, "ClusterQueue", name, "", &format!("spec: {{{open} {}, {more}}}", groups(flavors))),
        object(VERSION, "LocalQueue", name, "", &format!("spec: {{clusterQueue: {name}}}")),
    ]
}

pub fn of(queue: &str) -> String {
    format!("labels: {{kueue.x-k8s.io/queue-name: {queue}}}")
}

fn suspended(name: &str, pods: usize, metadata: &str, pod: &str) -> String {
    sized(name, pods, metadata, "", pod).replace("completionMode", "suspend: true, completionMode")
}

fn cluster(sizes: &[usize]) -> Vec<String> {
    let of_rack = |rack: &str| flavor(rack, &format!("nodeLabels: {{nvidia.com/gpu.clique: {rack}}}"));
    [racks(sizes), vec![flavor("any", ""), of_rack("a"), of_rack("b")]].concat()
}

#[test]
fn a_suspended_job_is_planned_within_its_quota() {
    let jobs = [suspended("j", 2, &of("q"), ""), suspended("k", 1, &of("q"), ""), suspended("plain", 1, "", "")];
    let planned = plan(&cluster(&[4]), &[queue("q", &[("any", "nominalQuota: 16")], ""), jobs.to_vec()].concat());
    assert_eq!(planned.racks("j"), "aa");
    assert_has(&planned.why("k"), "queue q has a limit of 16 nvidia.com/gpu, with 16");
    assert_has(&planned.why("plain"), "suspended");

    let planned = plan(&racks(&[2]), &jobs[..1]);
    assert_eq!(planned.racks("j"), "aa");
    assert_has(&planned.warnings().concat(), "none of Kueue's queues is known");
}

#[test]
fn the_default_local_queue_takes_jobs_that_name_none() {
    let jobs =
        [suspended("j", 1, "", ""), suspended("k", 1, "", ""), sized("own", 1, "", "", "schedulerName: closeranks,")];
    let planned = plan(&cluster(&[4]), &[queue("default", &[("any", "nominalQuota: 8")], ""), jobs.to_vec()].concat());
    assert_eq!([planned.racks("j"), planned.racks("own")], ["a", "a"]);
    assert_has(&planned.why("k"), "queue default (Kueue) has a limit of 8");
}

#[test]
fn what_kueue_would_not_admit_waits_and_says_why() {
    let team = object("v1", "Namespace", "default", "labels: {team: red}", "");
    let cpu = "initContainers: [{resources: {requests: {cpu: 1}}}],";
    for (flavor, more, name, pod, why) in [
        ("any", "", "queeu", "", "a LocalQueue `queeu` in namespace default (the nearest is `queue`)"),
        ("gone", "", "queue", "", "the ResourceFlavor `gone`"),
        ("any", "stopPolicy: Hold", "queue", "", "whose stopPolicy is Hold"),
        ("any", "namespaceSelector: null", "queue", "", "not_admitted"),
        ("any", "namespaceSelector: {matchLabels: {team: blue}}", "queue", "", "not_admitted"),
        ("any", "namespaceSelector: {matchLabels: {team: red, kubernetes.io/metadata.name: default}}", "queue", "", ""),
        (
            "any",
            "namespaceSelector: {matchExpressions: [{key: n, operator: Gt, values: ['1']}]}",
            "queue",
            "",
            "by In or",
        ),
        ("any", "admissionChecks: [provision]", "queue", "", "the admission checks"),
        ("any", "", "queue", cpu, "to have a quota of cpu"),
        ("a", "", "queue", "nodeSelector: {nvidia.com/gpu.clique: b},", "whose labels and taints suit"),
    ] {
        let objects = [
            queue("queue", &[(flavor, "nominalQuota: 8")], more),
            vec![team.clone(), suspended("j", 1, &of(name), pod)],
        ];
        let planned = plan(&cluster(&[1, 1]), &objects.concat());
        assert_has(&planned.why("j"), why);
        assert_eq!(planned.why("j").is_empty(), why.is_empty(), "{more}");
    }
}

#[test]
fn a_cohort_lends_unused_quota_within_both_limits() {
    for (own, other, cohort, placed) in [
        ("", "", "cohortName: c", 4),
        ("", "", "cohort: c", 4),
        ("", "", "cohortName: elsewhere", 1),
        ("borrowingLimit: 8", "", "cohortName: c", 2),
        ("", "lendingLimit: 16", "cohortName: c", 3),
    ] {
        let mut objects = queue("mine", &[("any", &format!("nominalQuota: 8, {own}"))], "cohortName: c");
        objects.extend(queue("theirs", &[("any", &format!("nominalQuota: 24, {other}"))], cohort));
        objects.extend((0..6).map(|at| waiting(&format!("p{at}"), &of("mine"), 0)));
        let planned = plan(&cluster(&[8]), &objects);
        let count = (0..6).filter(|at| planned.why(&format!("p{at}")).is_empty()).count();
        assert_eq!(count, placed, "{own} {other} {cohort}");
    }
}

#[test]
fn cohorts_nest_own_quota_and_may_not_form_a_cycle() {
    let cohort = |name: &str, spec: &str| object(VERSION, "Cohort", name, "", &format!("spec: {{{spec}}}"));
    let mut objects = queue("q", &[("any", "nominalQuota: 0")], "cohortName: inner");
    objects.extend([
        cohort("inner", "parentName: outer"),
        suspended("j", 2, &of("q"), ""),
        suspended("k", 1, &of("q"), ""),
    ]);
    let planned =
        plan(&cluster(&[4]), &[&objects[..], &[cohort("outer", &groups(&[("any", "nominalQuota: 16")]))]].concat());
    assert_eq!(planned.racks("j"), "aa");
    assert_has(&planned.why("k"), "queue outer has a limit of 16");
    objects.push(cohort("outer", "parentName: inner"));
    assert_has(&plan(&cluster(&[4]), &objects).why("j"), "cycle");
}

#[test]
fn nothing_is_evicted_unless_a_policy_says_so() {
    for (policy, victim, priority, evicted) in [
        ("", "mine", 10, false),
        ("withinClusterQueue: LowerPriority", "mine", 10, true),
        ("withinClusterQueue: LowerPriority", "theirs", 10, false),
        ("reclaimWithinCohort: Any", "mine", 10, false),
        ("reclaimWithinCohort: Any", "theirs", 0, true),
        ("reclaimWithinCohort: LowerPriority", "theirs", 0, false),
        ("reclaimWithinCohort: LowerPriority", "theirs", 10, true),
    ] {
        let mut objects =
            queue("mine", &[("any", "nominalQuota: 8")], &format!("cohortName: c, preemption: {{{policy}}}"));
        objects.extend(queue("theirs", &[("any", "nominalQuota: 0")], "cohortName: c"));
        objects.extend([running("old", "a0", &of(victim), 0), waiting("new", &of("mine"), priority)]);
        // A node is free, so only the quota is in the way.
        let (planned, victims) = played(&cluster(&[2]), &objects);
        assert_eq!((victims.len() == 1, planned.why("new").is_empty()), (evicted, evicted), "{policy}, {victim}");
    }
    let mut objects = queue("mine", &[("any", "nominalQuota: 8")], "preemption: {reclaimWithinCohort: Any}");
    objects.extend([running("native", "a0", "", 0), waiting("new", &of("mine"), 10)]);
    assert_eq!(played(&cluster(&[1]), &objects).1, [""; 0]);
}

#[test]
fn flavors_are_tried_in_order_each_with_its_own_quota() {
    let mut objects = queue(
        "q",
        &[("b", "nominalQuota: 16"), ("a", "nominalQuota: 8"), ("c", "nominalQuota: 7"), ("d", "nominalQuota: 7")],
        "",
    );
    objects.extend([flavor("c", ""), flavor("d", ""), running("old", "b0", &of("q"), 0)]);
    objects.extend(["p0", "p1", "p2"].map(|name| waiting(name, &of("q"), 0)));
    let planned = plan(&cluster(&[3, 3]), &objects);
    assert_eq!(["p0", "p1", "p2"].map(|name| planned.racks(name)), ["b", "a", "-"]);
    assert_has(&planned.why("p2"), "a limit of 16 nvidia.com/gpu (b)");
}

#[test]
fn a_flavor_whose_nodes_are_full_is_passed_over_before_anything_is_evicted() {
    let policy = "preemption: {withinClusterQueue: LowerPriority}";
    let mut objects = queue("q", &[("a", "nominalQuota: 80"), ("b", "nominalQuota: 80")], policy);
    objects.extend([running("old", "a0", &of("q"), 0), waiting("new", &of("q"), 10)]);
    let (planned, victims) = played(&cluster(&[1, 1]), &objects);
    assert_eq!((planned.racks("new"), victims.len()), ("b".into(), 0));
    objects.push(running("equal", "b0", &of("q"), 10));
    let (planned, victims) = played(&cluster(&[1, 1]), &objects);
    assert_eq!((planned.racks("new"), victims), ("a".into(), vec!["old".into()]));
}

#[test]
fn a_flavor_gives_tolerations_and_demands_them() {
    let nodes = [node("a0", "kind: spot", "taints: [{key: spot, effect: NoSchedule}]"), node("b0", "kind: kept", "")];
    let mut objects = queue("q", &[("kept", "nominalQuota: 80"), ("spot", "nominalQuota: 80")], "");
    objects.extend([
        flavor("kept", "nodeLabels: {kind: kept}, nodeTaints: [{key: kept, effect: NoSchedule}]"),
        flavor("spot", "nodeLabels: {kind: spot}, tolerations: [{key: spot, operator: Exists}]"),
        suspended("j", 1, &of("q"), ""),
        suspended("k", 1, &of("q"), "tolerations: [{key: kept, operator: Exists}],"),
    ]);
    let planned = plan(&nodes, &objects);
    assert_eq!([planned.racks("j"), planned.racks("k")], ["a", "b"]);
}

#[test]
fn labels_give_the_priority_and_the_run_time() {
    let labels = "labels: {kueue.x-k8s.io/queue-name: q, kueue.x-k8s.io/priority-class: high, \
        kueue.x-k8s.io/max-exec-time-seconds: '60'}, annotations: {kueue.x-k8s.io/job-min-parallelism: '2'}";
    let mut objects = queue("q", &[("any", "nominalQuota: 24")], "queueingStrategy: StrictFIFO");
    objects.extend([object(VERSION, "WorkloadPriorityClass", "high", "", "value: 7"), suspended("j", 4, labels, "")]);
    let planned = plan(&cluster(&[4]), &objects);
    assert_eq!((planned.gang("j").priority, planned.gang("j").timing.max_runtime), (7, Some(60_000)));
    assert_eq!(planned.racks("j"), "aaa-");
    assert_has(&planned.warnings().concat(), "StrictFIFO is ignored");
}
