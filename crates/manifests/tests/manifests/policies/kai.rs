//! KAI's Queues, classes and preemptibility.

use closeranks_engine::{Amounts, Disruption};

use super::*;

const OPEN: &str = "cpu: {quota: -1, limit: -1}, memory: {quota: -1, limit: -1}";

fn queue(name: &str, quota: i32, limit: i32, more: &str) -> String {
    let gpu = format!("gpu: {{quota: {quota}, limit: {limit}, overQuotaWeight: 1}}");
    object("scheduling.run.ai/v2", "Queue", name, "", &format!("spec: {{resources: {{{gpu}, {OPEN}}}, {more}}}"))
}

fn of(queue: &str) -> String {
    format!("labels: {{kai.scheduler/queue: {queue}}}")
}

#[test]
fn amounts_are_in_kais_units_and_an_unset_limit_is_zero() {
    let spec = "spec: {resources: {gpu: {quota: 4}, cpu: {quota: 1500, limit: -1}, memory: {quota: -1, limit: 2}}}";
    let planned =
        plan(&racks(&[1]), &[object("scheduling.run.ai/v2", "Queue", "q", "", spec), waiting("p", &of("q"), 0)]);
    let report = planned.0.index.world().queues().into_iter().find(|report| &*report.name == "q").unwrap();
    let queue = report.described.unwrap();
    assert_eq!(queue.quota, Amounts::from([("cpu".into(), 1500), ("nvidia.com/gpu".into(), 0)]));
    assert_eq!(queue.limit, Amounts::from([("memory".into(), 2_000_000), ("nvidia.com/gpu".into(), 0)]));
    assert_has(&planned.why("p"), "queue q has a limit of 0 nvidia.com/gpu");
    assert_has(&planned.warnings().concat(), "no limit of gpu, which KAI takes as 0");
    assert!(planned.0.index.queue_statuses().is_empty());
}

#[test]
fn only_leaves_take_work_and_a_parents_limit_holds() {
    let queues = [queue("top", -1, 8, ""), queue("leaf", 0, -1, "parentQueue: top")];
    let pods = [
        waiting("a", &of("leaf"), 0),
        waiting("b", &of("leaf"), 0),
        waiting("c", &of("top"), 0),
        waiting("d", &of("laef"), 0),
    ];
    let planned = plan(&racks(&[4]), &[&queues[..], &pods].concat());
    assert_eq!(planned.why("a"), "");
    assert_has(&planned.why("b"), "queue top has a limit of 8");
    assert_has(&planned.why("c"), "has queues below it");
    assert_has(&planned.why("d"), "unknown_queue");
}

#[test]
fn closeranks_own_queue_wins_and_without_any_queue_the_label_only_warns() {
    let own = object("closeranks.dev/v1alpha1", "Queue", "q", "", "spec: {}");
    let planned = plan(&racks(&[1]), &[queue("q", 0, 0, ""), own, waiting("p", &of("q"), 100)]);
    assert_eq!((planned.nodes("p"), planned.gang("p").terms.disruption), (vec!["a0"], None));
    let planned = plan(&racks(&[1]), &[waiting("p", &of("q"), 0)]);
    assert_eq!((planned.nodes("p"), &*planned.gang("p").terms.queue), (vec!["a0"], "default"));
    assert_has(&planned.warnings().concat(), "no quota or limit of `q` applies");
}

#[test]
fn priority_decides_preemptibility_unless_a_label_does() {
    let labelled = |labels: &str| format!("labels: {{kai.scheduler/queue: q, {labels}}}");
    for (labels, pod, priority, disruption) in [
        ("", "", 40, None),
        ("priorityClassName: build", "", 100, Some(Disruption::Never)),
        ("", "priorityClassName: inference,", 125, Some(Disruption::Never)),
        ("priorityClassName: gone", "priorityClassName: build-preemptible,", 75, None),
        ("priorityClassName: build, kai.scheduler/preemptibility: preemptible", "", 100, Some(Disruption::Preemptible)),
        ("kai.scheduler/preemptibility: non-preemptible", "", 40, Some(Disruption::Never)),
    ] {
        let planned =
            plan(&racks(&[1]), &[queue("q", 0, -1, ""), class("train", 40), sized("j", 1, &labelled(labels), "", pod)]);
        assert_eq!(
            (planned.gang("j").priority, planned.gang("j").terms.disruption),
            (priority, disruption),
            "{labels}"
        );
        assert_eq!(planned.why("j").starts_with("queue_quota"), disruption == Some(Disruption::Never), "{labels}");
    }
}

#[test]
fn a_quota_of_cpu_binds_no_other_queue_and_minus_one_is_unlimited() {
    let spec = "spec: {resources: {gpu: {quota: 8, limit: -1}, cpu: {quota: 1000, limit: -1}}}";
    let with_cpu = |name: &str, metadata: &str| {
        pod(name, metadata, "priority: 100, containers: [{resources: {limits: {cpu: 4, nvidia.com/gpu: 1}}}]", "")
    };
    let objects = [
        object("scheduling.run.ai/v2", "Queue", "small", "", spec),
        queue("open", -1, -1, ""),
        with_cpu("bound", &of("small")),
        with_cpu("free", &of("open")),
        with_cpu("native", "annotations: {closeranks.dev/disruption: never}"),
    ];
    let planned = plan(&racks(&[1]), &objects);
    assert_has(&planned.why("bound"), "quota of 1 CPU");
    assert_eq!([planned.why("free"), planned.why("native")], ["", ""]);
}

#[test]
fn each_minimum_run_time_shelters_against_its_own_cause() {
    for (times, rival, evicted) in [
        ("preemptMinRuntime: 2h", "lender", true),
        ("preemptMinRuntime: 2h", "borrower", false),
        ("reclaimMinRuntime: 2h", "lender", false),
        ("reclaimMinRuntime: 2h", "borrower", true),
    ] {
        let objects = [
            queue("top", 0, -1, times),
            queue("borrower", 0, -1, "parentQueue: top"),
            queue("lender", 8, -1, ""),
            running("old", "a0", &of("borrower"), 0),
            waiting("new", &of(rival), 50),
        ];
        assert_eq!(!played(&racks(&[1]), &objects).1.is_empty(), evicted, "{times}, {rival}");
    }
}

#[test]
fn the_surplus_goes_to_the_queue_of_higher_priority() {
    let queues = [queue("low", 0, -1, ""), queue("high", 0, -1, "priority: 101")];
    let pods = [waiting("a", &of("low"), 0), waiting("b", &of("high"), 0), waiting("c", &of("high"), 0)];
    let planned = plan(&racks(&[2]), &[&queues[..], &pods].concat());
    assert_eq!(["a", "b", "c"].map(|name| planned.racks(name)), ["-", "a", "a"]);
}

#[test]
fn kais_own_pods_go_by_their_project_or_to_its_default_queue() {
    let kais = "schedulerName: kai-scheduler,";
    let objects = [
        queue("vision", 8, -1, ""),
        queue("default-queue", 8, -1, ""),
        sized("named", 1, "labels: {project: vision}", "", kais),
        sized("unnamed", 1, "", "", kais),
        sized("native", 1, "labels: {project: vision}", "", ""),
    ];
    let planned = plan(&racks(&[3]), &objects);
    let queues = ["named", "unnamed", "native"].map(|name| &*planned.gang(name).terms.queue);
    assert_eq!(queues, ["vision", "default-queue", "default"]);
}

#[test]
fn a_rule_that_kai_would_not_enforce_holds_with_a_warning() {
    let rule = "annotations: {kai.scheduler/topology-required-placement: nvidia.com/gpu.clique}";
    let planned = plan(&racks(&[1, 2]), &[sized("j", 2, rule, "", "")]);
    assert_eq!(planned.racks("j"), "bb");
    assert_has(&planned.warnings().concat(), "no kai.scheduler/topology");
    assert_has(&planned.warnings().concat(), "no kai.scheduler/batch-min-member");
}
