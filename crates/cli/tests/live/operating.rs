//! Metrics, logs, the file of settings, and the shadow mode.

use closeranks_lab::{KubeScheduler, Scheduler, objects};
use serde_json::{Value, json};

use crate::stage::Stage;
use crate::workloads::{URGENT, job, rack_job};

pub fn metric(scheduler: &Scheduler, series: &str) -> Option<f64> {
    let text = scheduler.get("/metrics").expect("it answers");
    let value = |line: &str| line.strip_prefix("closeranks_")?.strip_prefix(series)?.strip_prefix(' ')?.parse().ok();
    text.as_str().expect("it is text").lines().find_map(value)
}

#[test]
fn metrics_and_logs_tell_what_has_happened() {
    let stage = Stage::new(&[("east", &[3, 1])]);
    stage.create(&objects::queue("default", json!({"quota": {"nvidia.com/gpu": 24}})));
    let settings = stage.cluster.dir().join("settings.yaml");
    std::fs::write(
        &settings,
        "version: 1\nlog-format: json\nlog-level: error\ndashboard: off\nscheduler-name: [closeranks, other]\n",
    )
    .unwrap();
    let scheduler =
        stage.scheduler().args(["--config", settings.to_str().unwrap(), "--log-level", "info"]).start().unwrap();
    stage.run(&rack_job("runs", 2, "east"));
    stage.create(&rack_job("waits", 2, "east"));
    stage.wait_until_told("waits", 2, "in one rack");
    stage.cluster.wait_for("both binds to be answered", || metric(&scheduler, "binds_total") == Some(2.0));
    for (series, value) in [
        ("leader", 1.0),
        ("placements_total", 1.0),
        ("wait_seconds_count", 1.0),
        (r#"gangs_running{queue="default"}"#, 1.0),
        (r#"gangs_waiting{queue="default",reason="fragmented"}"#, 1.0),
        (r#"queue_gpus{queue="default",kind="quota"}"#, 24.0),
        (r#"queue_gpus{queue="default",kind="used"}"#, 16.0),
        (r#"gpus{state="free"}"#, 16.0),
        ("goodput_ratio", 0.5),
        (r#"fragmentation_ratio{level="rack"}"#, 0.5),
        (r#"fragmentation_ratio{level="host"}"#, 0.0),
        (r#"evictions_total{cause="preempt"}"#, 0.0),
    ] {
        assert_eq!(metric(&scheduler, series), Some(value), "{series} in {}", scheduler.get("/metrics").unwrap());
    }
    assert!(metric(&scheduler, "decision_seconds_count") >= Some(2.0));
    assert_eq!(scheduler.get("/").unwrap_err().status, Some(404));

    stage.run(&job("urgent", 4, "east").pod_field("priorityClassName", URGENT).scheduler("other").build());
    assert_eq!(metric(&scheduler, r#"evictions_total{cause="preempt"}"#), Some(1.0));
    let lines = Vec::from_iter(scheduler.log().lines().map(|line| serde_json::from_str::<Value>(line).unwrap()));
    assert!(
        lines.iter().any(|line| line["gang"] == "Job default/runs" && line["pods"] == 2 && line["level"] == "INFO")
    );

    let taken = scheduler.url().trim_start_matches("http://");
    let mut second = stage.scheduler().args(["--log-format", "json", "--dashboard", taken]).spawn().unwrap();
    stage.cluster.wait_for_some("it to give up", || second.exit_status());
    let last: Value = serde_json::from_str(second.log().lines().last().unwrap()).unwrap();
    assert!(last["level"] == "ERROR" && last["message"].as_str().unwrap().contains("cannot listen"), "{last}");
}

#[test]
fn a_shadow_plans_beside_another_scheduler_and_only_reads() {
    let stage = Stage::new(&[("east", &[2, 2])]);
    let flags = ["--shadow", "--scheduler-name", "default-scheduler"];
    let shadow = stage.scheduler().leader_election().args(flags).start().unwrap();
    stage.create(&job("theirs", 2, "east").scheduler("default-scheduler").build());
    stage.cluster.wait_for("its plan", || shadow.log().contains("would place 2 pods of Job default/theirs"));
    let _theirs = KubeScheduler::spawn(&stage.cluster, &[]).unwrap();
    stage.wait_until_bound("theirs", 2);
    stage.create(
        &job("urgent", 4, "east").pod_field("priorityClassName", URGENT).scheduler("default-scheduler").build(),
    );
    stage.cluster.wait_for("its victims", || shadow.log().contains("Job default/urgent"));
    assert_eq!([metric(&shadow, "leader"), metric(&shadow, "binds_total")], [Some(0.0); 2]);
    assert!(stage.proxy.requests().iter().all(|request| request.method == "GET"));
}

#[test]
fn a_shadow_drops_a_plan_that_cannot_come_true_and_keeps_to_its_victims() {
    let stage = Stage::new(&[("east", &[2, 2, 2])]);
    let shadow = stage.scheduler().args(["--shadow", "--stop-within", "0s"]).start().unwrap();
    let said = |words: &str| shadow.log().matches(words).count();
    for name in ["first", "second"] {
        stage.create(&rack_job(name, 2, "east"));
        stage.cluster.wait_for("its plan", || said(&format!("would place 2 pods of Job default/{name}")) == 1);
    }
    stage.cordon("east0-00");
    stage.cluster.wait_for("another plan", || said("would place 2 pods of Job default/first") == 2);

    stage.create(&job("urgent", 2, "east").pod_field("priorityClassName", URGENT).build());
    stage.cluster.wait_for("its victim", || said("would stop") > 0);
    stage.create(&objects::job("last", 1, 0).build());
    stage.cluster.wait_for("a later cycle", || said("Job default/last") > 0 || said("would stop") > 1);
    assert_eq!(said("would stop"), 1, "{}", shadow.log());
}
