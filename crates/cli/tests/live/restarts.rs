//! The scheduler or the API server dies in the middle of a gang.

use closeranks_lab::objects::rack_of;
use closeranks_lab::{Action, Gate, Request, Scheduler};
use serde_json::Value;

use crate::stage::{Stage, binds, racks};
use crate::workloads::{bare_gang, job, rack_job};

const ASSIGNED_INDEX: &str = "closeranks.dev/assigned-index";

#[test]
fn a_killed_scheduler_finishes_its_gangs_where_they_began() {
    let stage = Stage::new(&[("train", &[2, 4]), ("loose", &[4, 4])]);
    let mut scheduler = stage.scheduler().start().unwrap();

    a_half_bound_gang_keeps_its_rack(&stage, &mut scheduler);
    pods_without_an_index_keep_their_segments(&stage, &mut scheduler);
    stage.assert_no_overcommit();
}

/// Submits a Job of `size` pods, lets only the binds of the indexes in `passing` through, and kills the scheduler.
fn kill_midway(stage: &Stage, scheduler: &mut Scheduler, job: &Value, size: usize, passing: &'static [usize]) {
    let gate = Gate::new();
    let is_held = |request: &Request| {
        let index = request.json()["metadata"]["annotations"][ASSIGNED_INDEX].as_str().and_then(|at| at.parse().ok());
        index.is_some_and(|index| !passing.contains(&index))
    };
    stage.proxy.set_fault(usize::MAX, Action::Hold(gate.clone()), is_held);
    stage.create(job);
    stage.wait_until_bound(job["metadata"]["name"].as_str().expect("it has a name"), passing.len());
    stage.cluster.wait_for("the other binds to be held", || gate.arrivals() >= size - passing.len());
    scheduler.kill();
    stage.proxy.clear_rule();
}

fn a_half_bound_gang_keeps_its_rack(stage: &Stage, scheduler: &mut Scheduler) {
    kill_midway(stage, scheduler, &rack_job("train", 4, "train"), 4, &[0, 2]);
    // Both racks now have two free nodes, so either would do for the rival or for the rest of the gang.
    stage.create_all(&bare_gang("rival", 2, "train"));
    scheduler.restart().expect("it starts again");
    stage.expect_in_rack("train", 4, "train1");
    stage.expect_in_rack("rival", 2, "train0");
    assert_eq!(stage.ever_bound("train").len(), 4);
}

fn pods_without_an_index_keep_their_segments(stage: &Stage, scheduler: &mut Scheduler) {
    let mut loose = job("loose", 8, "loose").annotation("closeranks.dev/segments", "4@rack").build();
    loose["spec"]["completionMode"] = "NonIndexed".into();
    kill_midway(stage, scheduler, &loose, 8, &[1, 6, 7]);
    scheduler.restart().expect("it starts again");
    stage.wait_until_bound("loose", 8);

    let mut pods = stage.pods("loose");
    pods.sort_by_key(|pod| pod.annotation(ASSIGNED_INDEX).map(str::to_owned));
    let indexes: Vec<_> = pods.iter().filter_map(|pod| pod.annotation(ASSIGNED_INDEX)).collect();
    assert_eq!(indexes, ["0", "1", "2", "3", "4", "5", "6", "7"]);
    let nodes: Vec<_> = pods.iter().filter_map(|pod| pod.node.clone()).collect();
    assert!(nodes.chunks(4).all(|segment| racks(segment).len() == 1), "{nodes:?}");
    assert_ne!(rack_of(&nodes[0]), rack_of(&nodes[4]));
    assert_eq!(stage.ever_bound("loose").len(), 8);
}

#[test]
fn an_outage_longer_than_the_lease_is_waited_out() {
    let stage = Stage::new(&[("train", &[2, 4])]);
    let mut scheduler = stage.scheduler().leader_election().args(["--finish-within", "1s"]).start().unwrap();
    let gate = Gate::new();
    stage.proxy.set_fault(usize::MAX, Action::Hold(gate.clone()), |request| binds(request, "train-3"));
    stage.create(&rack_job("train", 4, "train"));
    stage.wait_until_bound("train", 3);

    stage.cluster.stop_api_server();
    gate.release();
    stage.cluster.wait_for("the lease to lapse", || !scheduler.is_alive() || scheduler.log().contains("has lapsed"));
    assert_eq!(scheduler.exit_status(), None);
    assert_eq!(scheduler.get("/readyz").unwrap_err().status, Some(503));
    scheduler.get("/healthz").unwrap();
    stage.cluster.start_api_server().unwrap();

    stage.expect_in_rack("train", 4, "train1");
    stage.create_all(&bare_gang("later", 2, "train"));
    stage.expect_in_rack("later", 2, "train0");
    assert_eq!(stage.ever_bound("train").len(), 4, "the outage is no reason to release the gang");
    stage.assert_no_overcommit();
}
