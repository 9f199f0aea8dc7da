//! Which nodes count as failed, and which pods are lost with them.

use closeranks_engine::Closure;
use closeranks_manifests::{Detection, Kind};
use serde_json::json;

use crate::stage::*;
use crate::support::assert_has;

const NONE: [&str; 0] = [];

fn running(nodes: usize) -> Stage {
    let mut stage = Stage::of(nodes);
    stage.job("j", 0, &[], &["n0", "n1"]);
    stage.settle();
    stage
}

fn closure(stage: &Stage, node: &str) -> Option<Closure> {
    stage.index.world().node(node).expect("the node exists").node.closed
}

#[test]
fn an_unready_node_has_a_grace_that_a_restart_does_not_extend() {
    let mut stage = running(3);
    stage.set_ready("n1", "Unknown");
    let taint = json!({"key": "node.kubernetes.io/unreachable", "effect": "NoExecute"});
    stage.edit(Kind::Node, "n1", |node| node["spec"] = json!({"taints": [taint]}));
    stage.wait(MINUTE / 2);
    stage.restart();
    assert_eq!((stage.lost("j").len(), stage.index.next_deadline()), (0, Some(NOON + MINUTE)));
    stage.wait(MINUTE / 2);
    assert_eq!(stage.lost("j"), ["j-1: its node n1 is not ready"]);
    assert!(stage.changed.contains(&id("j")));
    assert_eq!((stage.nodes("j"), stage.index.world().node("n1").unwrap().free_accelerators()), (vec!["n0", "n2"], 0));
}

#[test]
fn a_pod_whose_node_returns_before_its_eviction_is_a_member_again() {
    let mut stage = running(3);
    stage.set_ready("n1", "False");
    stage.wait(MINUTE);
    stage.set_ready("n1", "True");
    stage.settle();
    assert_eq!((stage.lost("j").len(), stage.nodes("j")), (0, vec!["n0", "n1"]));
    assert_eq!(stage.index.world().node("n2").unwrap().free_accelerators(), 8);
}

#[test]
fn a_taint_costs_the_pods_that_do_not_tolerate_it_for_good() {
    let mut stage = running(3);
    let tolerate = |toleration| move |pod: &mut serde_json::Value| pod["spec"]["tolerations"] = json!([toleration]);
    stage.edit(Kind::Pod, "j-0", tolerate(json!({"key": "bad", "effect": "NoExecute"})));
    stage.edit(Kind::Pod, "j-1", tolerate(json!({"key": "bad", "effect": "NoExecute", "tolerationSeconds": 300})));
    for node in ["n0", "n1"] {
        stage.edit(Kind::Node, node, |node| node["spec"] = json!({"taints": [{"key": "bad", "effect": "NoExecute"}]}));
    }
    stage.settle();
    assert_eq!(stage.lost("j"), ["j-1: its node n1 has the NoExecute taint bad"]);
}

#[test]
fn a_deleted_node_fails_at_once_and_an_unseen_or_unreadable_one_does_not() {
    let mut stage = running(3);
    stage.edit(Kind::Node, "n0", |node| node["spec"] = json!({"taints": 7}));
    stage.delete(Kind::Node, "n1");
    stage.job("early", 0, &[], &["n9"]);
    stage.settle();
    assert_eq!((stage.lost("j"), stage.lost("early").len()), (vec!["j-1: its node n1 was deleted".into()], 0));
    stage.wait(MINUTE);
    assert_eq!((stage.lost("j").len(), stage.lost("early").len()), (1, 1));
}

#[test]
fn nobody_is_planned_beside_a_member_on_an_unknown_node_until_that_is_seen_or_given_up_on() {
    let split = |notes: &[(&str, &str)], nodes: &[&str]| {
        let mut stage = Stage::of(0);
        ["a0", "a1", "b1"].into_iter().for_each(|name| add_to_rack(&mut stage, name));
        stage.job("j", 0, notes, nodes);
        stage.settle();
        stage
    };
    let in_a_rack = [("required", "rack")];
    let mut stage = split(&in_a_rack, &["b0", ""]);
    assert_eq!((stage.code("j"), stage.nodes("j")), ("awaiting", vec!["b0", ""]));
    add_to_rack(&mut stage, "b0");
    stage.settle();
    assert_eq!(stage.nodes("j"), ["b0", "b1"]);

    let mut stage = split(&in_a_rack, &["b0", ""]);
    stage.wait(MINUTE);
    stage.delete(Kind::Pod, "j-0");
    stage.pod("j", 0, 0, "");
    stage.settle();
    assert_eq!(stage.nodes("j"), ["a0", "a1"]);

    let mut stage = split(&[("parallelism", "tp=16")], &["b0", ""]);
    assert_eq!(stage.code("j"), "awaiting");
    add_to_rack(&mut stage, "b0");
    stage.settle();
    assert_eq!(stage.nodes("j"), ["b0", "b1"]);

    let mut stage = Stage::of(0);
    let level = json!({"name": "rack", "nodeLabel": "nvidia.com/gpu.clique", "link": "nvlink", "sliceNodes": 2});
    stage.put(Kind::Topology, json!({"metadata": {"name": "default"}, "spec": {"levels": [level]}}));
    ["a0", "a1", "b1"].into_iter().for_each(|name| add_to_rack(&mut stage, name));
    stage.job("j", 0, &[], &["b0", ""]);
    stage.settle();
    assert_eq!(stage.code("j"), "awaiting");
    add_to_rack(&mut stage, "b0");
    stage.settle();
    assert_eq!(stage.nodes("j"), ["b0", "b1"]);

    // With no rule, or with another member to show the rack, there is nothing to wait for.
    assert_ne!(split(&[], &["b0", ""]).nodes("j")[1], "");
    assert_eq!(split(&in_a_rack, &["a9", "a0", ""]).nodes("j"), ["a9", "a0", "a1"]);
}

/// The first letter of its name is its rack.
fn add_to_rack(stage: &mut Stage, name: &str) {
    let metadata = json!({"name": name, "labels": {"nvidia.com/gpu.clique": name[..1]}});
    let status = json!({"allocatable": {"pods": "110", "nvidia.com/gpu": "8"}});
    stage.put(Kind::Node, json!({"metadata": metadata, "status": status}));
}

#[test]
fn an_unreadable_node_that_a_fresh_list_lacks_is_deleted() {
    let mut stage = running(2);
    stage.edit(Kind::Node, "n0", |node| node["spec"] = json!({"taints": 7}));
    stage.settle();
    stage.index.retain(Kind::Node, &[key(Kind::Node, "n1")].into_iter().collect());
    stage.settle();
    assert_eq!(stage.lost("j"), ["j-0: its node n0 was deleted"]);
}

#[test]
fn missing_gpus_cost_only_the_pods_that_no_longer_fit() {
    let mut stage = Stage::of(1);
    let gpus =
        |count: u32| move |node: &mut serde_json::Value| node["status"]["allocatable"]["nvidia.com/gpu"] = count.into();
    stage.edit(Kind::Node, "n0", gpus(16));
    stage.job("old", 0, &[], &["n0"]);
    stage.wait(MINUTE);
    stage.job("young", 0, &[], &["n0"]);
    // The device plugin restarts.
    stage.edit(Kind::Node, "n0", gpus(0));
    stage.settle();
    stage.edit(Kind::Node, "n0", gpus(16));
    stage.wait(MINUTE);
    stage.edit(Kind::Node, "n0", gpus(15));
    stage.settle();
    assert_eq!(stage.lost("young"), NONE);
    stage.wait(MINUTE);
    assert_eq!(
        (stage.lost("old").len(), stage.lost("young")),
        (0, vec!["young-0: its node n0 has only 15 nvidia.com/gpu left".into()])
    );
    stage.terminate("young-0");
    stage.settle();
    assert_eq!((stage.lost("old").len(), closure(&stage, "n0")), (0, Some(Closure::Unhealthy)));
    stage.delete(Kind::Pod, "young-0");
    stage.settle();
    assert_eq!(closure(&stage, "n0"), None);
}

#[test]
fn only_the_configured_conditions_count() {
    let mut stage = running(3);
    let report = |stage: &mut Stage, kind: &str, status: &str, reason: &str| {
        let conditions = json!([{"type": kind, "status": status, "reason": reason}]);
        stage.edit(Kind::Node, "n1", |node| node["status"]["conditions"] = conditions);
        stage.settle();
        stage.lost("j")
    };
    assert_eq!(report(&mut stage, "AcceleratedHardwareReady", "Unknown", ""), NONE);
    assert_eq!(report(&mut stage, "AcceleratedHardwareReady", "False", "DCGMError"), NONE);
    assert_eq!(report(&mut stage, "AcceleratedHardwareReady", "False", "NvidiaDoubleBitError").len(), 1);
    assert_eq!(closure(&stage, "n1"), Some(Closure::Unhealthy));
    assert_eq!(report(&mut stage, "Smoke", "True", ""), NONE);
    stage.index.set_detection(Detection { conditions: vec![("Smoke".into(), true)], ..Detection::default() });
    stage.settle();
    assert_eq!(stage.lost("j"), ["j-1: its node n1 has Smoke=True"]);
}

#[test]
fn a_node_that_keeps_rejecting_pods_is_closed_for_a_doubling_time() {
    let mut stage = Stage::of(1);
    for minutes in [5, 10] {
        for reason in ["OutOfcpu", "Evicted", "UnexpectedAdmissionError", "NodeAffinity"] {
            assert_eq!(closure(&stage, "n0"), None);
            stage.now += 1000;
            stage.job("j", 0, &[], &["n0"]);
            for _ in 0..2 {
                stage.edit(Kind::Pod, "j-0", |pod| {
                    (pod["status"]["phase"], pod["status"]["reason"]) = ("Failed".into(), reason.into());
                });
            }
            stage.settle();
        }
        stage.wait(minutes * MINUTE - 1);
        assert_eq!(closure(&stage, "n0"), Some(Closure::Unhealthy));
        stage.wait(1);
    }
    assert_eq!(closure(&stage, "n0"), None);
}

#[test]
fn a_node_that_fails_again_is_distrusted_for_a_doubling_time_and_then_forgiven() {
    let mut stage = Stage::of(1);
    for (rest, minutes) in [(0, 0), (0, 5), (0, 10), (24 * 60, 0)] {
        stage.wait(rest * MINUTE);
        stage.set_ready("n0", "False");
        stage.wait(MINUTE);
        stage.set_ready("n0", "True");
        stage.settle();
        if minutes > 0 {
            stage.wait(minutes * MINUTE - 1);
            assert_eq!(closure(&stage, "n0"), Some(Closure::Flapping));
            stage.wait(1);
        }
        assert_eq!(closure(&stage, "n0"), None);
    }
}

#[test]
fn it_holds_still_while_much_looks_dead_and_gives_a_new_grace_afterwards() {
    let mut stage = running(6);
    ["n1", "n2", "n3"].iter().for_each(|node| stage.set_ready(node, "Unknown"));
    stage.wait(30 * MINUTE);
    assert_has(&stage.index.suspicion().unwrap(), "3 of 6 nodes look dead");
    assert_eq!((stage.lost("j").len(), stage.nodes("j")), (0, vec!["n0", "n1"]));
    stage.set_ready("n2", "True");
    stage.settle();
    assert_eq!((stage.index.suspicion(), stage.lost("j").len()), (None, 0));
    stage.wait(MINUTE);
    assert_eq!(stage.lost("j").len(), 1);
}
