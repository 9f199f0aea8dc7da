//! Queue objects: what they say, what is wrong with them, and their status.

use closeranks_engine::{Amounts, Disruption, Queue};
use closeranks_manifests::Kind;
use serde_json::json;

use crate::stage::*;
use crate::support::*;

fn queue(name: &str, spec: &str) -> String {
    object("closeranks.dev/v1alpha1", "Queue", name, "", &format!("spec: {{{spec}}}"))
}

fn queued(name: &str, queue: &str) -> String {
    pod(name, &format!("labels: {{closeranks.dev/queue: {queue}}}"), WHOLE, "")
}

#[test]
fn every_field_is_read() {
    let spec = "parent: default, quota: {nvidia.com/gpu: '8', cpu: 1.5}, limit: {memory: 1Gi, amd.com/gpu: 0}, \
        weight: 0.5, namespaces: [a, b-*], maxPriority: -1.0, maxProtection: movable, \
        disruption: 'movable, preemptible', minRuntime: 1h30m, usageHalfLife: 7d";
    let reports = plan(&[], &[queue("q", spec)]).0.index.world().queues();
    let expected = Queue {
        parent: Some("default".into()),
        quota: Amounts::from([("nvidia.com/gpu".into(), 8), ("cpu".into(), 1500)]),
        limit: Amounts::from([("memory".into(), 1 << 30), ("amd.com/gpu".into(), 0)]),
        weight: 0.5,
        namespaces: Some(vec!["a".into(), "b-*".into()]),
        max_priority: Some(-1),
        max_protection: Some(Disruption::Movable),
        disruption: Some(Disruption::PreemptibleMovable),
        min_runtime: Some(90 * MINUTE),
        half_life: Some(7 * 24 * 60 * MINUTE),
        fault: None,
        customs: None,
    };
    assert_eq!(reports.into_iter().find(|report| &*report.name == "q").unwrap().described, Some(expected));
}

#[test]
fn a_bad_queue_holds_up_only_its_own_gangs_and_says_why() {
    for (spec, problem) in [
        ("minRuntime: soon", "`minRuntime` is `soon`, but must be a duration"),
        ("minRuntime: 30", "`minRuntime` is `30`"),
        ("usageHalfLife: 0s", "a duration above 0"),
        ("limt: {nvidia.com/gpu: 8}", "no field `limt` (the nearest is `limit`)"),
        ("colour: red", "there are parent, quota"),
        ("quota: {memory: 64GB}", "the nearest is `64G`"),
        ("quota: {nvidia.com/gpu: -8}", "is negative"),
        ("limit: {nvidia.com/gpu: 0.5}", "not a whole number"),
        ("limit: {nvidia.com/gpu: }", "the amount is missing"),
        ("limit: {gpu: 8}", "the nearest is `nvidia.com/gpu`"),
        ("limit: {requests.nvidia.com/gpu: 8}", "the nearest is `nvidia.com/gpu`"),
        ("limit: 8", "must be a mapping"),
        ("disruption: nevr", "the nearest is `never`"),
        ("maxProtection: [never]", "`maxProtection` is"),
        ("namespaces: team-a", "must be a list"),
        ("namespaces: ['*-a']", "`*-a`"),
        ("maxPriority: high", "a PriorityClass's value"),
        ("weight: -1", "weight"),
        ("quota: {nvidia.com/gpu: 16}, limit: {nvidia.com/gpu: 8}", "limit"),
        ("parent: nobody", "nobody"),
        ("parent: child", "child"),
    ] {
        let queues = [queue("bad", spec), queue("child", "parent: bad"), queue("good", "")];
        let planned = plan(
            &[&racks(&[3])[..], &[queued("a", "bad"), queued("b", "child"), queued("c", "good")]].concat(),
            &queues,
        );
        assert!(
            planned.why("a").starts_with("invalid_queue") && planned.why("b").starts_with("invalid_queue"),
            "{spec}"
        );
        assert_has(&planned.why("a"), problem);
        assert_eq!(planned.why("c"), "", "{spec}");
        let warnings = planned.warnings();
        assert!(
            warnings.iter().any(|warning| warning.starts_with("in:1:") && warning.contains(problem)),
            "{warnings:?}"
        );
    }
}

#[test]
fn a_field_beside_the_spec_and_a_resource_that_no_node_has_are_noticed() {
    let flat = object("closeranks.dev/v1alpha1", "Queue", "flat", "", "limit: {nvidia.com/gpu: 8}");
    let warnings = plan(&racks(&[1]), &[flat, queue("slip", "limit: {nvidia.com/gpus: 8}")]).warnings();
    assert_has(&warnings[0], "`limit` belongs under `spec`");
    assert_has(&warnings[1], "did you mean `nvidia.com/gpu`?");
}

#[test]
fn the_status_has_use_and_problems() {
    let mut stage = Stage::of(2);
    let spec = json!({"quota": {"nvidia.com/gpu": 8}, "limit": {"nvidia.com/gpu": "16"}});
    stage.put(Kind::Queue, json!({"metadata": {"name": "q", "generation": 3}, "spec": spec}));
    stage.job("runs", 0, &[("queue", "q")], &["n0", "n1"]);
    stage.job("waits", 0, &[("queue", "q")], &[""]);
    stage.settle();
    let statuses = stage.index.queue_statuses();
    let expected = json!({
        "state": "Active", "observedGeneration": 3, "running": 1, "waiting": 1,
        "conditions": [{"type": "Ready", "status": "True", "reason": "Active", "message": ""}],
        "used": {"nvidia.com/gpu": "16"}, "borrowed": {"nvidia.com/gpu": "8"}, "wanted": {"nvidia.com/gpu": "8"},
        "gpus": {"quota": 8, "limit": 16, "used": 16, "borrowed": 8, "wanted": 8},
    });
    assert_eq!((statuses.len(), &statuses["q"]), (1, &expected));

    stage.edit(Kind::Queue, "q", |queue| queue["spec"]["minRuntime"] = "5 mn".into());
    stage.settle();
    let status = &stage.index.queue_statuses()["q"];
    assert_eq!([&status["state"], &status["conditions"][0]["status"]], ["Invalid", "False"]);
    assert_has(status["problem"].as_str().unwrap(), "`5 mn`");
}

#[test]
fn work_in_a_queue_that_is_deleted_or_broken_is_not_evicted() {
    for (label, is_deleted) in
        [("closeranks.dev/queue", true), ("closeranks.dev/queue", false), ("kai.scheduler/queue", true)]
    {
        let mut stage = Stage::of(1);
        stage.put(Kind::Queue, json!({"metadata": {"name": "q"}}));
        stage.put(Kind::Queue, json!({"metadata": {"name": "rich"}, "spec": {"quota": {"nvidia.com/gpu": 8}}}));
        stage.job("runs", 0, &[], &["n0"]);
        stage.edit(Kind::Job, "runs", |job| job["metadata"]["labels"] = json!({label: "q"}));
        stage.settle();
        match is_deleted {
            true => stage.delete(Kind::Queue, "q"),
            false => stage.edit(Kind::Queue, "q", |queue| queue["spec"] = json!({"minRuntime": "x"})),
        }
        stage.job("claims", 10, &[("queue", "rich")], &[""]);
        stage.job("late", 0, &[("queue", "q")], &[""]);
        stage.settle();
        assert_eq!(stage.stopping("runs"), [0; 0], "{label}");
        assert_eq!(stage.code("late"), if is_deleted { "unknown_queue" } else { "invalid_queue" });
    }
}

#[test]
fn running_work_cannot_hide_in_a_queue_that_does_not_exist() {
    let mut stage = Stage::of(1);
    stage.job("low", 0, &[], &["n0"]);
    stage.settle();
    stage.edit(Kind::Job, "low", |job| job["metadata"]["labels"] = json!({"closeranks.dev/queue": "nowhere"}));
    stage.job("high", 10, &[], &[""]);
    stage.settle();
    assert_eq!(stage.stopping("low"), [0]);
}

#[test]
fn past_use_outlasts_a_restart_unless_its_version_is_unknown() {
    let mean =
        |stage: &Stage| stage.index.queue_statuses()["q"]["history"]["mean"]["nvidia.com/gpu"].as_f64().unwrap_or(0.0);
    let mut stage = Stage::of(1);
    stage.put(Kind::Queue, json!({"metadata": {"name": "q"}, "spec": {"usageHalfLife": "1h"}}));
    stage.job("runs", 0, &[("queue", "q")], &["n0"]);
    stage.settle();
    stage.wait(60 * MINUTE);
    assert!((mean(&stage) - 4.0).abs() < 0.01, "{}", mean(&stage));
    stage.store();
    stage.now += 60 * MINUTE;
    stage.restart();
    assert!((mean(&stage) - 2.0).abs() < 0.01, "{}", mean(&stage));

    stage.edit(Kind::Queue, "q", |queue| queue["status"]["history"]["version"] = 2.into());
    stage.restart();
    assert_eq!((mean(&stage), &stage.index.queue_statuses()["q"]["state"]), (0.0, &json!("Active")));
}
