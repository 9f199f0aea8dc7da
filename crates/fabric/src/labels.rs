//! The node labels by which clouds and tools describe a network, and the levels that they imply.

use closeranks_engine::{Labels, Level, Link, Topology};
use rustc_hash::FxHashMap;

const GEOGRAPHY: [(&str, &str); 2] =
    [("region", "topology.kubernetes.io/region"), ("zone", "topology.kubernetes.io/zone")];

/// For a writer that numbers its levels from the top, the names of those present, from the node outward.
const OUTWARD: [&str; 4] = ["leaf", "spine", "core", "tier-3"];

/// Each writer's switch labels, widest first, with the name of the level if that is fixed.
const FABRICS: [&[(&str, &str)]; 7] = [
    &[
        ("tier-5", "fabric.topograph.run/tier-5"),
        ("tier-4", "fabric.topograph.run/tier-4"),
        ("tier-3", "fabric.topograph.run/tier-3"),
        ("core", "fabric.topograph.run/tier-2"),
        ("spine", "fabric.topograph.run/tier-1"),
        ("leaf", "fabric.topograph.run/tier-0"),
    ],
    &[
        ("datacenter", "network.topology.nvidia.com/datacenter"),
        ("core", "network.topology.nvidia.com/core"),
        ("spine", "network.topology.nvidia.com/spine"),
        ("block", "network.topology.nvidia.com/block"),
        ("leaf", "network.topology.nvidia.com/leaf"),
    ],
    &[("block", "cloud.google.com/gce-topology-block"), ("subblock", "cloud.google.com/gce-topology-subblock")],
    &[
        ("", "topology.k8s.aws/network-node-layer-1"),
        ("", "topology.k8s.aws/network-node-layer-2"),
        ("", "topology.k8s.aws/network-node-layer-3"),
        ("", "topology.k8s.aws/network-node-layer-4"),
    ],
    &[
        ("island", "oci.oraclecloud.com/rdma.hpc_island_id"),
        ("block", "oci.oraclecloud.com/rdma.network_block_id"),
        ("leaf", "oci.oraclecloud.com/rdma.local_block_id"),
    ],
    &[
        ("fabric", "ib.coreweave.cloud/fabric"),
        ("superpod", "ib.coreweave.cloud/superpod"),
        ("leaf", "ib.coreweave.cloud/leafgroup"),
    ],
    &[
        ("fabric", "topology.nebius.com/gpu-cluster-id"),
        ("spine", "topology.nebius.com/tier-2"),
        ("leaf", "topology.nebius.com/tier-1"),
    ],
];

/// Labels for the level `rack`. An NVLink domain, where any node has one, is chosen before a mere cabinet.
const RACKS: [(&str, Link); 9] = [
    ("nvidia.com/gpu.clique", Link::Nvlink),
    ("accelerator.topograph.run/domain", Link::Nvlink),
    ("network.topology.nvidia.com/accelerator", Link::Nvlink),
    ("topology.k8s.aws/ultraserver-id", Link::Nvlink),
    ("ds.coreweave.com/nvlink.domain", Link::Nvlink),
    ("topology.nebius.com/tier-0", Link::Nvlink),
    ("node.coreweave.cloud/rack", Link::Network),
    ("oci.oraclecloud.com/host.rack_id", Link::Network),
    ("topology.kubernetes.io/rack", Link::Network),
];

/// What some label writers put where they found no topology.
pub const PLACEHOLDERS: [&str; 1] = ["no-imds-data"];

/// Whether the label names a switch, rather than a place or an NVLink domain.
pub(crate) fn names_switch(label: &str) -> bool {
    FABRICS.into_iter().flatten().any(|(_, known)| *known == label)
}

/// Whether the label names an NVLink domain.
pub(crate) fn names_nvlink(label: &str) -> bool {
    RACKS.contains(&(label, Link::Nvlink))
}

/// How many nodes carry each well-known label.
pub struct LabelCounts(FxHashMap<&'static str, usize>);

impl Default for LabelCounts {
    fn default() -> Self {
        let named = GEOGRAPHY.iter().chain(FABRICS.into_iter().flatten()).map(|&(_, label)| label);
        LabelCounts(named.chain(RACKS.map(|(label, _)| label)).map(|label| (label, 0)).collect())
    }
}

impl LabelCounts {
    /// Counts a node in, or out if `change` is -1.
    pub fn count(&mut self, labels: &Labels, change: isize) {
        for (label, _) in labels.iter().filter(|(_, value)| !value.is_empty()) {
            if let Some(nodes) = self.0.get_mut(&**label) {
                *nodes = nodes.saturating_add_signed(change);
            }
        }
    }

    /// Two writers' switches need not nest in each other, so only the writer that labels the most nodes is used.
    pub fn topology(&self) -> Topology {
        let nodes = |label: &str| self.0.get(label).copied().unwrap_or(0);
        let coverage = |fabric: &&[(&str, &str)]| fabric.iter().map(|(_, label)| nodes(label)).max();
        let fabric = FABRICS.into_iter().rev().max_by_key(coverage).unwrap_or_default();
        let present: Vec<_> = GEOGRAPHY.iter().chain(fabric).filter(|(_, label)| nodes(label) > 0).collect();
        let level = |(at, &&(name, label)): (usize, &&(&str, &str))| {
            Level::new(if name.is_empty() { OUTWARD[present.len() - 1 - at] } else { name }, label)
        };
        let mut levels: Vec<_> = present.iter().enumerate().map(level).collect();
        let racks = RACKS.into_iter().rev().filter(|(label, _)| nodes(label) > 0);
        let rack = racks.max_by_key(|&(label, link)| (link == Link::Nvlink, nodes(label)));
        levels.extend(rack.map(|(label, link)| Level { link, ..Level::new("rack", label) }));
        Topology::new(levels).expect("the tables above repeat no name or label")
    }
}
