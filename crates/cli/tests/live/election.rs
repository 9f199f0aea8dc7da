//! Only the holder of the Lease schedules.

use closeranks_lab::{Action, Gate, Proxy, Request};
use serde_json::{Value, json};

use crate::operating::metric;
use crate::stage::{Stage, binds, proxy_for_the_account};
use crate::workloads::{bare_gang, rack_job};

const LEASE: &str = "/apis/coordination.k8s.io/v1/namespaces/closeranks/leases/closeranks";

#[test]
fn a_standby_writes_nothing_until_it_is_handed_the_lease() {
    let stage = Stage::new(&[("train", &[2, 3, 4])]);
    let mut leader = stage.scheduler().leader_election().start().unwrap();
    let second_proxy = proxy_for_the_account(&stage.cluster);
    let mut standby = stage.scheduler().kubeconfig(second_proxy.kubeconfig()).leader_election().start().unwrap();

    stage.create(&rack_job("first", 2, "train"));
    stage.expect_in_rack("first", 2, "train0");
    assert!(writes(&second_proxy).is_empty());

    // Handing the lease back is what spares the standby the wait for it to run out.
    assert!(leader.terminate().unwrap().success());
    assert_eq!(last_holder(&stage.proxy), Value::Null);
    stage.create(&rack_job("second", 3, "train"));
    stage.expect_in_rack("second", 3, "train1");
    let is_list = |request: &Request| request.path == "/api/v1/pods" && !request.is_watch();
    assert_eq!(second_proxy.requests().into_iter().filter(is_list).count(), 1, "the Lease told it how far to catch up");
    assert_eq!(stage.cluster.api().get(LEASE).unwrap()["spec"]["leaseTransitions"], 1);

    stage.cluster.api().patch(LEASE, &json!({"spec": {"holderIdentity": "usurper"}})).unwrap();
    assert!(!stage.cluster.wait_for_some("the deposed leader to exit", || standby.exit_status()).success());
    assert!(standby.log().contains("lost the lease"));
    stage.cluster.api().delete(LEASE).unwrap();

    a_bind_in_doubt_keeps_the_lease(&stage);
    stage.assert_no_overcommit();
}

#[test]
fn a_leader_that_is_frozen_or_cut_off_makes_no_further_write() {
    let stage = Stage::new(&[("train", &[2, 3, 4])]);
    let (second_proxy, third_proxy) = (proxy_for_the_account(&stage.cluster), proxy_for_the_account(&stage.cluster));
    let through = |proxy: &Proxy| stage.scheduler().kubeconfig(proxy.kubeconfig()).leader_election().start().unwrap();
    let (mut first, mut second) = (through(&stage.proxy), through(&second_proxy));
    let lists_of_pods = |proxy: &Proxy| {
        let is_list = |request: &Request| request.path == "/api/v1/pods" && request.query.starts_with("limit=");
        proxy.requests().into_iter().filter(is_list).count()
    };

    first.set_frozen(true).unwrap();
    stage.create(&rack_job("first", 2, "train"));
    stage.expect_in_rack("first", 2, "train0");
    assert_eq!(lists_of_pods(&second_proxy), 1, "the standby was warm");
    let before = writes(&stage.proxy).len();
    first.set_frozen(false).unwrap();
    assert!(!stage.cluster.wait_for_some("the thawed leader to exit", || first.exit_status()).success());
    // A write of the Lease names the version that it replaces, so one that was frozen halfway can only fail.
    assert!(writes(&stage.proxy)[before..].iter().all(|request| request.path.contains("/leases")));

    // This standby's watch of pods is dead without a sign, so it must not trust what it has.
    let gate = Gate::new();
    third_proxy
        .set_fault(1, Action::Hold(gate.clone()), |request| request.path == "/api/v1/pods" && request.is_watch());
    let _third = through(&third_proxy);
    stage.cluster.wait_for("its watch", || gate.arrivals() == 1);
    stage.run(&rack_job("second", 3, "train"));
    second_proxy.set_fault(usize::MAX, Action::LoseRequest, |request| request.path.contains("/leases"));
    stage.cluster.wait_for("the lease to lapse", || second.log().contains("has lapsed"));
    stage.cluster.wait_for("it to say that it does not lead", || metric(&second, "leader") == Some(0.0));
    stage.create(&rack_job("third", 3, "train"));
    stage.expect_in_rack("third", 3, "train2");
    assert!(!writes(&second_proxy).iter().any(|request| binds(request, "third")));
    assert_eq!(lists_of_pods(&third_proxy), 2);
    second_proxy.clear_rule();
    assert!(!stage.cluster.wait_for_some("the leader that was cut off to exit", || second.exit_status()).success());
    stage.assert_no_overcommit();
}

#[test]
fn a_standby_is_ready_only_when_warm_and_is_not_fooled_by_a_deleted_lease() {
    let stage = Stage::new(&[("train", &[2])]);
    let mut leader = stage.scheduler().leader_election().start().unwrap();
    let (proxy, listing, hung) = (proxy_for_the_account(&stage.cluster), Gate::new(), Gate::new());
    let looks = || proxy.requests().iter().filter(|request| request.path.contains("/leases")).count();
    let wait_for_looks = || {
        let before = looks();
        stage.cluster.wait_for("more looks at the lease", || looks() >= before + 3);
    };
    proxy.set_fault(1, Action::Hold(listing.clone()), |request| request.path == "/api/v1/pods");
    let mut standby = stage.scheduler().kubeconfig(proxy.kubeconfig()).leader_election().spawn().unwrap();
    wait_for_looks();
    assert_eq!(standby.get("/readyz").unwrap_err().status, Some(503));
    listing.release();
    standby.wait_until_ready().unwrap();

    proxy.set_fault(1, Action::Hold(hung), |request| request.path.contains("/leases"));
    stage.cluster.wait_for("a look that hangs to be given up", || standby.log().contains("cannot take the lease"));

    // The leader would write until its next renewal.
    leader.set_frozen(true).unwrap();
    stage.cluster.api().delete(LEASE).unwrap();
    wait_for_looks();
    assert!(writes(&proxy).is_empty());
    stage.run(&rack_job("first", 2, "train"));
}

/// A successor that planned at once could give away the node that the bind may still reach.
fn a_bind_in_doubt_keeps_the_lease(stage: &Stage) {
    let mut leader = stage.scheduler().leader_election().start().expect("it starts");
    stage.proxy.set_fault(usize::MAX, Action::LoseRequest, |request| binds(request, "doubt"));
    stage.create_all(&bare_gang("doubt", 1, "train"));
    stage.cluster.wait_for("a bind to be lost", || !stage.bind_requests("doubt").is_empty());
    assert!(leader.terminate().expect("it stops").success());
    assert!(last_holder(&stage.proxy).is_string());
}

fn writes(proxy: &Proxy) -> Vec<Request> {
    proxy.requests().into_iter().filter(|request| request.method != "GET").collect()
}

/// Whom the last write of the Lease through this proxy named.
fn last_holder(proxy: &Proxy) -> Value {
    let write = writes(proxy).into_iter().rfind(|request| request.path.contains("/leases"));
    write.expect("it took the lease").json()["spec"]["holderIdentity"].take()
}
