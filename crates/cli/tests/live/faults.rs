//! Requests that fail, watches that break, and a cluster that changes between a plan and its binds.

use std::collections::{BTreeSet, HashMap};
use std::sync::Mutex;

use closeranks_lab::{Action, Gate, Request, Scheduler};
use serde_json::json;

use crate::stage::{Stage, binds, is_dry_run, racks, target};
use crate::workloads::{bare_gang, foreign_pod, pod, rack_job};

#[test]
fn failed_requests_and_broken_watches_are_made_good() {
    let stage = Stage::new(&[("flaky", &[3, 3, 3, 3, 3]), ("taken", &[3]), ("gone", &[2, 2]), ("told", &[1])]);
    let scheduler = stage.scheduler().start().unwrap();

    failed_binds_are_sent_again_to_the_same_node(&stage);
    a_pod_bound_by_someone_else_frees_its_planned_node(&stage);
    changes_missed_by_an_expired_watch_are_found(&stage, &scheduler);
    failed_reports_are_sent_again(&stage);
    stage.assert_no_overcommit();
}

/// Has each matching path fail with each of `actions` in turn, and pass from then on.
fn fail_at_first(stage: &Stage, actions: impl Fn(&Request) -> Vec<Action> + Send + Sync + 'static) {
    let seen = Mutex::new(HashMap::<String, usize>::new());
    stage.proxy.set_rule(move |request| {
        let mut seen = seen.lock().expect("no rule panics");
        let turn = seen.entry(request.path.clone()).or_default();
        *turn += 1;
        actions(request).into_iter().nth(*turn - 1).unwrap_or(Action::Pass)
    });
}

fn failed_binds_are_sent_again_to_the_same_node(stage: &Stage) {
    // Each gang, its fault, and how many requests one of its pods then needs.
    let cases = [
        ("reply", Action::LoseReply, 1),
        ("request", Action::LoseRequest, 3),
        ("conflict", Action::Refuse(409), 3),
        ("throttled", Action::Refuse(429), 3),
        ("error", Action::Refuse(500), 3),
    ];
    let faults = cases.clone();
    fail_at_first(stage, move |request| {
        faults.iter().filter(|case| binds(request, case.0)).flat_map(|case| [case.1.clone(), case.1.clone()]).collect()
    });
    stage.create_all(&cases.each_ref().map(|case| rack_job(case.0, 3, "flaky")));
    // It would take any node that was given up while a bind to it was in doubt.
    stage.cluster.wait_for("every gang to be planned", || cases.iter().all(|c| !stage.bind_requests(c.0).is_empty()));
    stage.create(&pod("eager", 8, "flaky").build());

    for (name, _, requests) in cases {
        assert_eq!(racks(&stage.wait_until_bound(name, 3)).len(), 1, "{name} is split");
        for pod in stage.pods(name) {
            stage.wait_for_event(&pod.name, "Scheduled");
            let targets: Vec<_> = stage.bind_requests(&pod.name).iter().map(target).collect();
            assert_eq!(targets, vec![pod.node.clone().expect("it is bound"); requests], "{pod}");
        }
    }
    stage.wait_until_told("eager", 1, "no room");
}

fn a_pod_bound_by_someone_else_frees_its_planned_node(stage: &Stage) {
    let gate = Gate::new();
    stage.proxy.set_fault(usize::MAX, Action::Hold(gate.clone()), |request| binds(request, "taken"));
    stage.create(&rack_job("taken", 2, "taken"));
    // Neither has been answered, so a gang's binds are concurrent.
    stage.cluster.wait_for("both binds to be under way", || stage.bind_requests("taken").len() >= 2);
    let held = stage.bind_requests("taken");
    let planned: Vec<_> = held[..2].iter().map(target).collect();
    assert_ne!(held[0].path, held[1].path);

    let spare = (0..3).map(|index| format!("taken0-{index:02}")).find(|node| !planned.contains(node));
    let mut binding = held[0].json();
    binding["target"]["name"] = json!(spare);
    stage.cluster.api().post(&held[0].path, &binding).expect("the pod is unbound");
    gate.release();
    stage.expect_in_rack("taken", 2, "taken0");
    stage.create(&pod("heir", 8, "taken").build());
    assert_eq!(stage.wait_until_bound("heir", 1), planned[..1]);
}

fn changes_missed_by_an_expired_watch_are_found(stage: &Stage, scheduler: &Scheduler) {
    stage.create(&foreign_pod("leaving", 8, "gone0-00"));
    stage.sync();
    stage.proxy.set_rule(|request| if request.is_watch() { Action::ExpireWatch } else { Action::Refuse(429) });
    let before = stage.proxy.requests().len();
    stage.cluster.wait_for("the pods to be listed again", || {
        stage.proxy.expire_watches();
        stage.proxy.requests()[before..].iter().any(|request| request.path == "/api/v1/pods" && !request.is_watch())
    });
    stage.cluster.wait_for("it to be unready", || scheduler.get("/readyz").is_err_and(|e| e.status == Some(503)));

    stage.remove_pod("leaving");
    stage.create(&foreign_pod("arriving", 8, "gone1-00"));
    stage.create(&rack_job("gone", 2, "gone"));
    stage.proxy.clear_rule();
    stage.expect_in_rack("gone", 2, "gone0");

    stage.proxy.end_watches();
    stage.sync();
}

fn failed_reports_are_sent_again(stage: &Stage) {
    fail_at_first(stage, |request| match request.path.rsplit('/').next() {
        Some("status") => vec![Action::Refuse(409), Action::Refuse(429)],
        Some("events") => vec![Action::Refuse(429), Action::LoseReply],
        _ => Vec::new(),
    });
    stage.create(&pod("told", 9, "told").build());
    let condition = stage.wait_until_told("told", 1, "would not fit even if all other work ended");
    assert_eq!(stage.wait_for_event("told", "FailedScheduling")["message"], condition["message"]);
}

#[test]
fn a_plan_that_is_overtaken_binds_nothing() {
    let stage = Stage::new(&[("cordoned", &[3, 4]), ("deleted", &[3, 4]), ("throttled", &[3, 4]), ("short", &[3])]);
    let _scheduler = stage.scheduler().start().unwrap();

    between_dry_run_and_bind(&stage, "cordoned", |last| stage.cordon(&target(last)));
    between_dry_run_and_bind(&stage, "deleted", |last| {
        stage.cluster.api().delete(&format!("/api/v1/nodes/{}", target(last))).unwrap();
    });

    stage.proxy.set_fault(usize::MAX, Action::Refuse(429), |request| {
        binds(request, "throttled") && target(request).starts_with("throttled0")
    });
    stage.create(&rack_job("throttled", 3, "throttled"));
    let first = stage.cluster.wait_for_some("a bind", || stage.bind_requests("throttled").pop());
    stage.cordon(&target(&first));
    stage.sync();
    stage.proxy.clear_rule();

    for name in ["cordoned", "deleted", "throttled"] {
        stage.expect_in_rack(name, 3, &format!("{name}1"));
        assert_eq!(stage.ever_bound(name).len(), 3);
    }

    between_dry_run_and_bind(&stage, "short", |_| stage.remove_pod("short-2"));
    stage.wait_until_told("short", 2, "Only 2 of the 3 pods");
    assert!(stage.ever_bound("short").is_empty());
    stage.assert_no_overcommit();
}

/// Submits a bare gang of three, and has the scheduler see `change` while the dry run of its last pod is unanswered.
fn between_dry_run_and_bind(stage: &Stage, name: &'static str, change: impl FnOnce(&Request)) {
    let (gate, last) = (Gate::new(), format!("{name}-2"));
    stage.proxy.set_fault(usize::MAX, Action::Hold(gate.clone()), move |request| binds(request, &last));
    stage.create_all(&bare_gang(name, 3, name));
    let asked = || stage.bind_requests(name).into_iter().map(|request| request.path).collect::<BTreeSet<_>>();
    stage.cluster.wait_for("three dry runs", || asked().len() == 3);
    let held = stage.bind_requests(&format!("{name}-2")).remove(0);
    assert!(is_dry_run(&held) && target(&held).starts_with(&format!("{name}0")), "{held:?}");
    change(&held);
    stage.sync();
    gate.release();
}
