//! Clusters that are not uniform.

use closeranks_engine::{Level, Link, Node, Resources, Topology, World};
use closeranks_sim::*;

use crate::support::*;

/// Zone `a` has an NVLink rack of four nodes and two nodes in none. Zone `b` has a rack of two, and a node of no GPUs.
fn mixed() -> Cluster {
    let (mut world, mut zone, mut rack) = (World::default(), Level::new("zone", "zone"), Level::new("rack", "rack"));
    (zone.required, rack.link) = (true, Link::Nvlink);
    world.set_topology("site".into(), Topology::new(vec![zone, rack]).expect("two distinct levels"));
    let groups = [("a", "r", 4, 4), ("a", "", 2, 2), ("b", "r", 2, 4), ("b", "", 1, 0)];
    for (zone, rack, gpus, slot) in groups.iter().flat_map(|&(z, r, n, gpus)| (0..n).map(move |at| (z, r, gpus, at))) {
        world.set_node(Node {
            name: format!("{zone}{rack}-{slot}").into(),
            labels: [("zone", zone), ("rack", rack)].into_iter().collect(),
            taints: Vec::new(),
            allocatable: Resources::from_iter([("amd.com/gpu", gpus)]),
            closed: None,
        });
    }
    Cluster::from_world(&world, "site", None).expect("it has GPUs")
}

#[test]
fn a_node_without_a_label_stands_alone_at_that_level() {
    let cluster = mixed();
    assert_eq!((cluster.node_count(), cluster.gpu_count(), cluster.gpus_per_node()), (8, 28, 4));
    assert_eq!(cluster.levels().collect::<Vec<_>>(), [("zone", 2), ("rack", 4)]);
}

#[test]
fn a_required_level_binds_the_policies_that_know_of_topology() {
    let trace = jobs(&[("a", 0, 100, 12), ("b", 1, 100, 12), ("over a zone", 2, 100, 24)]);
    let scenario = Scenario::new(mixed(), trace, Shaping { layouts: Layouts::Dp, ..Shaping::default() }, 1).unwrap();
    for policy in Policy::ALL {
        let played = play(&scenario, policy);
        assert_eq!((played.metrics.finished, played.metrics.too_large), (2, 1));
        let blind = matches!(policy, Policy::Spread | Policy::Pack);
        assert_eq!(played.starts["b"].time_s == 1.0, blind, "{policy}");
    }
}

#[test]
fn small_pods_keep_a_tensor_group_on_one_host_only_under_rules() {
    let trace = jobs(&[("a", 0, 100, 8), ("b", 1, 100, 16)]);
    let shaping = Shaping { layouts: Layouts::Tp, pod_gpus: Some(1), load: None };
    let scenario = Scenario::new(racks(4, 4).build().unwrap(), trace, shaping, 1).unwrap();
    for policy in [Policy::Closeranks, Policy::Greedy, Policy::Block] {
        assert_eq!(play(&scenario, policy).metrics.slowdown, 1.0, "{policy}");
    }
    assert!(play(&scenario, Policy::Spread).metrics.slowdown > 1.05);
}
