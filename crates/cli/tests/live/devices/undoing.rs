//! Allocations whose pods are never bound.

use closeranks_lab::{Action, Gate, Phase, Scheduler};
use serde_json::json;

use super::cluster::*;
use crate::stage::{Stage, binds};

#[test]
fn claims_are_given_back_when_their_gang_is_abandoned() {
    let stage = stage();
    ["refused", "lost", "killed"].into_iter().for_each(|name| add_rack(&stage, name, name, 2));
    let mut scheduler = stage.scheduler().start().unwrap();
    one_refused_claim_undoes_the_others(&stage);
    writes_whose_answers_are_lost_still_count(&stage);
    a_new_process_undoes_what_a_killed_one_left(&stage, &mut scheduler);
}

fn one_refused_claim_undoes_the_others(stage: &Stage) {
    stage.proxy.set_fault(usize::MAX, Action::Refuse(403), |request| writes_status(request, "refused-1"));
    stage.create(&job("refused", 2, "refused", &["channel"]).build());
    stage.cluster.wait_for("the other claim to be allocated", || allocated(stage, "refused") == 1);
    stage.wait_until_told("refused", 2, "the API server to accept the allocation");
    stage.cluster.wait_for("both claims to be as new", || {
        claims(stage, "refused")
            .iter()
            .all(|claim| devices(claim).is_empty() && claim["metadata"]["finalizers"].is_null())
    });
    assert_eq!(stage.bind_requests("refused").len(), 0);
    stage.proxy.clear_rule();
}

fn writes_whose_answers_are_lost_still_count(stage: &Stage) {
    stage.proxy.set_fault(4, Action::LoseReply, |request| {
        request.method == "PATCH" && request.path.contains("resourceclaims/lost")
    });
    for pod in stage.run(&job("lost", 2, "lost", &["channel"]).build()) {
        assert_eq!(devices_of(stage, &pod), ["channel-0"]);
    }
}

fn a_new_process_undoes_what_a_killed_one_left(stage: &Stage, scheduler: &mut Scheduler) {
    let gate = Gate::new();
    stage.proxy.set_fault(usize::MAX, Action::Hold(gate.clone()), |request| binds(request, "killed"));
    stage.create(&job("killed", 2, "killed", &["channel"]).build());
    stage.cluster.wait_for("the binds to be held", || gate.arrivals() == 2);
    scheduler.kill();
    stage.proxy.clear_rule();
    assert_eq!(allocated(stage, "killed"), 2);

    // The gang no longer fits, so its channels must become free for others.
    stage.cordon("killed-01");
    scheduler.restart().expect("it starts again");
    stage.cluster.wait_for("the claims to be deallocated", || allocated(stage, "killed") == 0);
    stage
        .cluster
        .api()
        .patch("/api/v1/nodes/killed-01", &json!({"spec": {"unschedulable": false}}))
        .expect("the node exists");
    stage.wait_until_bound("killed", 2);
    stage.cluster.wait_for("the pods to run", || stage.pods("killed").iter().all(|pod| pod.phase == Phase::Running));
    stage.pods("killed").iter().for_each(|pod| assert_eq!(devices_of(stage, pod), ["channel-0"]));
    assert_eq!(allocated(stage, "lost"), 2);
}
