//! Making room and reserving, as pods leave at their own pace and the scheduler restarts.

use closeranks_manifests::{Kind, Reader, Scope};
use serde_json::json;

use crate::stage::*;
use crate::support::assert_has;

/// `high` has just chosen `low` as its victim.
fn preempting() -> Stage {
    let mut stage = Stage::of(2);
    stage.job("low", 0, &[], &["n0", "n1"]);
    stage.job("high", 10, &[], &["", ""]);
    stage.settle();
    assert_eq!((stage.code("high"), stage.stopping("low")), ("making_room", vec![0, 1]));
    stage
}

#[test]
fn room_is_held_while_victims_leave_and_come_back() {
    let mut stage = preempting();
    assert!(stage.changed.contains(&id("low")) && stage.changed.contains(&id("high")));
    let record = stage.index.records();
    assert_eq!(record["job.default.high"]["spec"]["clearing"]["victims"][0]["pods"], json!(["uid-1", "uid-2"]));

    stage.terminate("low-1");
    stage.delete(Kind::Pod, "low-0");
    stage.pod("low", 0, 0, "");
    stage.job("small", 10, &[], &[""]);
    stage.wait(MINUTE);
    assert_eq!((stage.code("high"), stage.nodes("small"), stage.nodes("low")), ("making_room", vec![""], vec![""; 2]));
    assert_eq!(stage.index.records(), record);

    stage.delete(Kind::Pod, "low-1");
    stage.settle();
    assert_eq!((stage.nodes("high"), stage.index.records().len()), (vec!["n0", "n1"], 0));
}

#[test]
fn a_restart_stops_the_rest_of_the_same_pods_and_keeps_the_room() {
    let mut stage = preempting();
    stage.store();
    let record = stage.index.records();
    stage.delete(Kind::Pod, "low-0");
    stage.restart();
    assert_eq!((stage.stopping("low"), stage.index.records()), (vec![1], record.clone()));

    stage.terminate("low-1");
    stage.job("urgent", 20, &[("disruption", "opportunistic")], &[""]);
    stage.restart();
    assert_eq!((stage.code("high"), stage.nodes("urgent"), stage.index.records()), ("making_room", vec![""], record));
}

#[test]
fn a_victim_that_was_started_again_is_not_stopped_by_an_old_record() {
    let mut stage = preempting();
    stage.store();
    // The new run is too young to be chosen, so any eviction would be the record's doing.
    stage.put(Kind::Queue, json!({"metadata": {"name": "default"}, "spec": {"minRuntime": "10m"}}));
    stage.now += 11 * MINUTE;
    (0..2).for_each(|index| stage.pod("low", index, 0, &format!("n{index}")));
    stage.restart();
    assert_eq!((stage.stopping("low"), stage.code("high")), (vec![], "insufficient_capacity"));
    assert_eq!(stage.index.stored_records().len(), 1);
}

#[test]
fn a_record_does_not_evict_what_has_become_protected() {
    let mut stage = preempting();
    stage.store();
    stage.edit(Kind::Job, "low", |job| job["metadata"]["annotations"] = json!({"closeranks.dev/disruption": "never"}));
    stage.restart();
    assert_eq!(stage.stopping("low"), [0; 0]);
}

#[test]
fn a_reclaim_is_finished_though_its_victims_queue_is_back_within_its_quota() {
    let mut stage = Stage::of(2);
    for (name, gpus) in [("a", 8), ("b", 16)] {
        stage.put(Kind::Queue, json!({"metadata": {"name": name}, "spec": {"quota": {"nvidia.com/gpu": gpus}}}));
    }
    stage.job("borrows", 0, &[("queue", "a")], &["n0", "n1"]);
    stage.job("owns", 0, &[("queue", "b")], &["", ""]);
    stage.settle();
    stage.store();
    stage.restart();
    assert_eq!((stage.chosen, stage.stopping("borrows")), (0, vec![0, 1]));
    stage.terminate("borrows-0");
    stage.restart();
    assert_eq!((stage.code("owns"), stage.stopping("borrows")), ("making_room", vec![1]));
}

#[test]
fn a_pod_that_is_stuck_terminating_stops_counting_as_leaving() {
    let mut stage = Stage::of(2);
    stage.job("old", 0, &[], &["n0"]);
    stage.job("low", 0, &[], &["n1"]);
    stage.edit(Kind::Pod, "old-0", |pod| pod["spec"]["schedulerName"] = "default-scheduler".into());
    stage.terminate("old-0");
    stage.job("high", 10, &[], &[""]);
    stage.settle();
    assert_eq!((stage.code("high"), stage.stopping("low"), stage.index.records().len()), ("making_room", vec![], 0));
    assert_eq!(stage.index.next_deadline(), Some(NOON + 5 * MINUTE / 2));
    stage.wait(5 * MINUTE / 2);
    assert_eq!(stage.stopping("low"), [0]);
}

#[test]
fn a_victim_loses_its_promises_and_holds() {
    let mut stage = Stage::of(2);
    stage.job("low", 0, &[("min-members", "1")], &["", ""]);
    stage.delete(Kind::Pod, "low-1");
    stage.settle();
    let (pod, has_holds) =
        (key(Kind::Pod, "low-0"), |stage: &Stage| stage.index.roster(&id("low")).unwrap().has_holds());
    assert!(stage.index.is_sound(&pod) && has_holds(&stage));
    assert_eq!(stage.gang("low").timing.started, Some(NOON));

    stage.job("high", 10, &[], &["", ""]);
    stage.settle();
    assert!(!stage.index.is_sound(&pod) && !has_holds(&stage));
    stage.index.withdraw(&pod);
    stage.settle();
    assert_eq!(stage.nodes("high"), ["n0", "n1"]);
}

#[test]
fn an_elastic_gang_shrinks_waits_and_grows_again() {
    let mut stage = Stage::of(3);
    stage.job("wide", 0, &[("min-members", "2")], &["n0", "n1", "n2"]);
    stage.job("high", 10, &[], &[""]);
    stage.settle();
    assert_eq!(stage.stopping("wide"), [2]);
    stage.pod("wide", 2, 0, "");
    stage.wait(MINUTE);
    assert_eq!((stage.nodes("wide"), stage.nodes("high")), (vec!["n0", "n1", ""], vec!["n2"]));

    // A member that succeeded still counts toward the minimum, and frees a node to grow onto.
    stage.edit(Kind::Pod, "wide-0", |pod| pod["status"]["phase"] = "Succeeded".into());
    stage.settle();
    assert!(stage.gang("wide").is_running());
    assert_eq!(stage.nodes("wide"), ["", "n1", "n0"]);
}

#[test]
fn victims_are_let_off_in_the_very_cycle_that_finds_other_room() {
    let mut stage = preempting();
    for name in ["n2", "n3"] {
        let status = json!({"allocatable": {"pods": "110", "nvidia.com/gpu": "8"}});
        stage.put(Kind::Node, json!({"metadata": {"name": name}, "status": status}));
    }
    stage.index.cycle();
    assert_eq!((stage.nodes("high"), stage.stopping("low")), (vec!["n2", "n3"], vec![]));
}

#[test]
fn a_run_starts_at_its_first_bind_however_long_ago_it_was_promised() {
    let mut stage = Stage::of(2);
    stage.job("slow", 0, &[], &["", ""]);
    stage.settle();
    stage.wait(MINUTE);
    let first_bind = stage.now;
    for index in 0..2 {
        stage.edit(Kind::Pod, &format!("slow-{index}"), |pod| {
            pod["spec"]["nodeName"] = json!(format!("n{index}"));
            pod["status"] = json!({"phase": "Running", "startTime": stamp(first_bind + index * MINUTE)});
        });
        stage.wait(MINUTE);
    }
    assert_eq!(stage.gang("slow").timing.started, Some(first_bind));

    stage.delete(Kind::Pod, "slow-0");
    stage.settle();
    assert_eq!(stage.gang("slow").timing.started, Some(first_bind));
}

/// `big` has reserved both nodes, behind work with no known end.
fn reserving() -> Stage {
    let mut stage = Stage::of(2);
    stage.job("long", 0, &[], &["n0"]);
    stage.job("big", 0, &[], &["", ""]);
    stage.settle();
    stage.wait(16 * MINUTE);
    stage
}

#[test]
fn a_reservation_is_stored_stably_and_outlasts_a_restart() {
    let mut stage = reserving();
    let record = stage.index.records();
    let spec = &record["job.default.big"]["spec"];
    assert_eq!(spec["reserved"]["members"], json!([{"role": "worker", "from": 0, "nodes": ["n0", "n1"]}]));
    assert_eq!((&spec["state"], &spec["gang"]["uid"]), (&json!("Reserved"), &json!("big")));
    stage.index.reconsider_all();
    stage.wait(MINUTE);
    assert_eq!(stage.index.records(), record);

    stage.index.reconsider_all();
    stage.wait(60 * MINUTE);
    stage.store();
    let record = stage.index.records();
    assert!(record["job.default.big"]["spec"]["reserved"]["idledGpuSeconds"].as_u64() > Some(0));
    stage.restart();
    assert_eq!(stage.index.records(), record);
}

#[test]
fn a_record_is_not_taken_up_late_or_for_a_new_owner_or_in_an_unknown_version() {
    let since = |stage: &Stage| stage.index.world().reservations().next().unwrap().since;
    let (stored, afresh) = (NOON + MINUTE, NOON + 15 * MINUTE);
    for (path, value, expected) in [
        ("/spec/nodes", json!(2), stored),
        ("/spec/gang/uid", json!("earlier"), afresh),
        ("/spec/version", json!(2), afresh),
    ] {
        let mut stage = reserving();
        stage.store();
        stage.edit(Kind::Reservation, "job.default.big", |record| {
            record["spec"]["reserved"]["since"] = stamp(stored);
            *record.pointer_mut(path).unwrap() = value;
        });
        stage.restart();
        assert_eq!(since(&stage), expected, "{path}");
    }

    let mut stage = reserving();
    let mut record = stage.index.records().remove("job.default.big").unwrap();
    record["spec"]["reserved"]["since"] = stamp(NOON);
    stage.put(Kind::Reservation, record.clone());
    stage.settle();
    assert_eq!(since(&stage), afresh);

    record["spec"] = json!({"version": 2, "all": "new"});
    let read = Reader::new(Scope::Files).read_json(Kind::Reservation, &record.to_string()).unwrap();
    assert_has(&read.unreadable.unwrap(), "version 2");
}

#[test]
fn the_record_of_4096_members_is_small() {
    let mut stage = Stage::of(512);
    stage.job("long", 0, &[], &["n0"]);
    stage.job("big", 0, &[], &[""; 4096]);
    for index in 0..4096 {
        stage.edit(Kind::Pod, &format!("big-{index}"), |pod| {
            pod["spec"]["containers"][0]["resources"]["limits"]["nvidia.com/gpu"] = "1".into();
        });
    }
    stage.wait(16 * MINUTE);
    stage.store();
    let record = stage.index.records();
    assert!(record["job.default.big"].to_string().len() < 6000);
    stage.now += MINUTE;
    stage.restart();
    assert_eq!(stage.index.records(), record);
}
