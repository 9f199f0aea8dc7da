//! Only the holder of the Lease schedules.

use closeranks_lab::{Action, Proxy, Request};
use serde_json::{Value, json};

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
    assert_eq!(stage.cluster.api().get(LEASE).unwrap()["spec"]["leaseTransitions"], 1);

    stage.cluster.api().patch(LEASE, &json!({"spec": {"holderIdentity": "usurper"}})).unwrap();
    assert!(!stage.cluster.wait_for_some("the deposed leader to exit", || standby.exit_status()).success());
    assert!(standby.log().contains("lost the lease"));
    stage.cluster.api().delete(LEASE).unwrap();

    a_bind_in_doubt_keeps_the_lease(&stage);
    stage.assert_no_overcommit();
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
