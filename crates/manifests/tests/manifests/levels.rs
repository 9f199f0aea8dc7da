//! Topology objects, and the levels inferred where there are none.

use crate::support::*;

fn inferred(labels: &[&str]) -> String {
    let labels: String = labels.iter().map(|label| format!("{label}: x,")).collect();
    let mut loader = load(&[node("n", &labels, "")]).expect("the node is readable");
    let name = loader.index.default_topology().expect("inferred levels are valid");
    let topology = loader.index.world().topology(&name).expect("it was just set");
    (1..topology.host_depth()).map(|depth| topology.level_name(depth)).collect::<Vec<_>>().join(" ")
}

#[test]
fn each_family_of_labels_gives_its_levels() {
    for (prefix, labels, levels) in [
        ("topology.kubernetes.io/", "zone region", "region zone"),
        ("fabric.topograph.run/tier-", "0 1 2", "core spine leaf"),
        ("network.topology.nvidia.com/", "accelerator leaf spine core", "core spine leaf rack"),
        ("cloud.google.com/gce-topology-", "host subblock block", "block subblock"),
        ("topology.k8s.aws/", "network-node-layer-1 network-node-layer-2 ultraserver-id", "spine leaf rack"),
        ("topology.k8s.aws/network-node-layer-", "1 2 3 4", "tier-3 core spine leaf"),
        ("oci.oraclecloud.com/rdma.", "hpc_island_id network_block_id local_block_id", "island block leaf"),
        ("ib.coreweave.cloud/", "fabric superpod leafgroup", "fabric superpod leaf"),
        ("topology.nebius.com/", "gpu-cluster-id tier-0 tier-1 tier-2", "fabric spine leaf rack"),
        ("nvidia.com/gpu.", "clique product", "rack"),
        ("example.com/", "rack", ""),
    ] {
        let labels: Vec<_> = labels.split(' ').map(|label| format!("{prefix}{label}")).collect();
        assert_eq!(inferred(&labels.iter().map(String::as_str).collect::<Vec<_>>()), levels, "{prefix}");
    }
}

fn topology(api_version: &str, name: &str, levels: &str) -> String {
    object(api_version, "Topology", name, "", &format!("spec: {{levels: [{levels}]}}"))
}

#[test]
fn a_kai_level_goes_by_its_label_or_its_alias() {
    let levels = "{nodeLabel: nvidia.com/gpu.clique, alias: nvl}, {nodeLabel: kubernetes.io/hostname}";
    for (level, pods, placed) in [("nvl", 3, "bbb"), ("nvidia.com/gpu.clique", 3, "bbb"), ("nvl", 4, "----")] {
        let rule = format!("kai.scheduler/topology: net, kai.scheduler/topology-required-placement: {level}");
        let rule = format!("{rule}, kai.scheduler/batch-min-member: '{pods}'");
        let objects = [
            topology("kai.scheduler/v1alpha1", "net", levels),
            job(&rule, &format!("parallelism: {pods},"), WHOLE, ""),
        ];
        let planned = plan(&racks(&[2, 3]), &objects);
        assert_eq!((planned.racks("j").as_str(), planned.warnings()), (placed, vec![]));
    }
}

#[test]
fn a_required_level_binds_gangs_that_name_none() {
    let declared = topology(
        "closeranks.dev/v1alpha1",
        "default",
        "{name: rack, nodeLabel: nvidia.com/gpu.clique, required: true}",
    );
    assert_eq!(plan(&racks(&[2, 3]), &[declared, job("", "parallelism: 4,", WHOLE, "")]).racks("j"), "----");
}

#[test]
fn a_node_without_the_label_serves_only_gangs_that_do_not_require_it() {
    let cluster = [racks(&[1]), vec![node("x", "", ""), node("y", "", "")]].concat();
    assert_eq!(plan(&cluster, &[job("closeranks.dev/required: rack", "parallelism: 2,", WHOLE, "")]).racks("j"), "--");
    assert_eq!(plan(&cluster, &[job("", "parallelism: 3,", WHOLE, "")]).why("j"), "");
}

#[test]
fn slips_about_topologies_are_pointed_out() {
    let native = |name: &str, level: &str| topology("closeranks.dev/v1alpha1", name, level);
    let tray = "{name: tray, nodeLabel: nvidia.com/gpu.clique}";
    let planned = plan(&racks(&[1]), &[native("mine", tray), job("closeranks.dev/required: tray", "", WHOLE, "")]);
    assert_has(&planned.warnings().concat(), "Topology `mine` has the level `tray`");
    let planned = plan(&racks(&[1]), &[native("mine", tray), job("closeranks.dev/topology: mien", "", WHOLE, "")]);
    assert_has(&planned.why("j"), "did you mean `mine`?");
    let planned = plan(&racks(&[1]), &[native("default", &tray.replace("clique", "cliqeu"))]);
    assert_has(&planned.warnings().concat(), "did you mean `nvidia.com/gpu.clique`?");
}

#[test]
fn a_level_may_be_cut_into_slices() {
    let sliced = |levels: &str| topology("closeranks.dev/v1alpha1", "default", levels);
    let rack = |nodes: u32| format!("{{name: rack, nodeLabel: nvidia.com/gpu.clique, sliceNodes: {nodes}}}");
    assert_eq!(plan(&racks(&[3, 3]), &[sliced(&rack(2)), job("", "parallelism: 4,", WHOLE, "")]).racks("j"), "aabb");
    let error = |levels: &str| load(&[sliced(levels)]).err().unwrap();
    assert_has(&error(&rack(0)), "a slice of `rack` must be 1 node or more");
    assert_has(&error(&format!("{{nodeLabel: zone, sliceNodes: 4}}, {}", rack(2))), "only one level may");
    assert_has(&error("{nodeLabel: kubernetes.io/hostname, sliceNodes: 1}"), "on a level above the host");
}
