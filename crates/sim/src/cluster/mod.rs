//! The machines that a trace is replayed on.

mod uniform;

use std::ops::Range;

use closeranks_cost::{Fabric, Gpu};
use closeranks_engine::{DomainView, GPU_PRODUCT_LABELS, Level, Link, Name, Node, Resources, Topology, World};
use rustc_hash::FxHashMap;

use crate::Error;
use crate::workload::Rules;
pub use uniform::{Preset, Uniform};

/// The name of the one topology in a replay's world.
pub const TOPOLOGY: &str = "default";
/// Whatever a manifest calls its accelerators, a replay calls them this.
pub(crate) const GPU_RESOURCE: &str = "nvidia.com/gpu";
const MOST_NODES: usize = 100_000;
const MOST_GPUS_PER_NODE: u32 = 1024;

/// A node's position in the order of the topology, in which every domain's nodes follow one another.
pub(crate) type NodeId = usize;

pub struct Cluster {
    topology: Topology,
    gpu: Gpu,
    fabric: Fabric,
    nodes: Vec<Node>,
    capacity: Vec<u32>,
    gpu_count: u64,
    gpus_per_node: u32,
    nvlink_depth: usize,
    required_depth: usize,
    by_name: FxHashMap<Name, NodeId>,
    /// By node, its domain at each depth from 1 to the host's.
    paths: Vec<Vec<u32>>,
    /// By depth and domain.
    parents: Vec<Vec<usize>>,
    children: Vec<Vec<Range<usize>>>,
}

/// A node, and the name of its domain at each level above the host.
struct Machine {
    name: Name,
    domains: Vec<Name>,
    gpus: u32,
}

impl Cluster {
    /// The nodes of `world` that have accelerators, all taken to be healthy, empty, untainted and of one GPU model.
    ///
    /// Unless `gpu` is given, the model is the first that a node's label names.
    pub fn from_world(world: &World, topology: &str, gpu: Option<Gpu>) -> Result<Self, Error> {
        let (Some(root), Some(topology)) = (world.domains(topology), world.topology(topology)) else {
            return Err(Error::NoGpus);
        };
        let mut found = Vec::new();
        collect(root, &mut Vec::new(), &mut found);
        let mut products = found.iter().flat_map(|(_, node)| GPU_PRODUCT_LABELS.map(|label| node.labels.get(label)));
        let gpu = gpu.or_else(|| products.find_map(|product| Gpu::from_product(product?)));
        Cluster::new(topology.clone(), found.into_iter().map(|(machine, _)| machine).collect(), gpu.unwrap_or_default())
    }

    fn new(topology: Topology, machines: Vec<Machine>, gpu: Gpu) -> Result<Self, Error> {
        let mut gpus_by_size = FxHashMap::<u32, u64>::default();
        machines.iter().for_each(|machine| *gpus_by_size.entry(machine.gpus).or_default() += u64::from(machine.gpus));
        let (&gpus_per_node, _) = gpus_by_size.iter().max_by_key(|&(size, gpus)| (gpus, size)).ok_or(Error::NoGpus)?;
        check_size(machines.len(), gpus_by_size.keys().copied().max().unwrap_or(0))?;
        let host_depth = topology.host_depth();
        let nvlink = topology.levels().iter().position(|level| level.link == Link::Nvlink);
        let mut cluster = Cluster {
            fabric: topology.fabric(gpu.clone()),
            nodes: machines.iter().map(|machine| describe(machine, &topology, &gpu)).collect(),
            capacity: machines.iter().map(|machine| machine.gpus).collect(),
            gpu_count: gpus_by_size.values().sum(),
            gpus_per_node,
            nvlink_depth: nvlink.map_or(host_depth, |at| at + 1),
            required_depth: topology.default_required(),
            by_name: machines.iter().map(|machine| machine.name.clone()).zip(0..).collect(),
            paths: Vec::new(),
            parents: vec![Vec::new(); host_depth + 1],
            children: vec![Vec::new(); host_depth + 1],
            topology,
            gpu,
        };
        let mut previous: Option<&Machine> = None;
        for machine in &machines {
            let shared =
                |other: &Machine| other.domains.iter().zip(&machine.domains).take_while(|(a, b)| a == b).count();
            cluster.branch(previous.replace(machine).map_or(0, |other| shared(other) + 1));
        }
        Ok(cluster)
    }

    /// Adds the next node, in new domains from `first` down.
    fn branch(&mut self, first: usize) {
        for depth in first..=self.host_depth() {
            let below = self.parents.get(depth + 1).map_or(0, Vec::len);
            self.children[depth].push(below..below);
            let parent = depth.checked_sub(1).map(|up| self.children[up].len() - 1);
            self.parents[depth].push(parent.unwrap_or(0));
            if let Some(parent) = parent {
                self.children[depth - 1][parent].end += 1;
            }
        }
        self.paths.push(self.parents[1..].iter().map(|domains| domains.len() as u32 - 1).collect());
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub fn gpu_count(&self) -> u64 {
        self.gpu_count
    }

    /// Where nodes differ, the size of those that hold most of the GPUs.
    pub fn gpus_per_node(&self) -> u32 {
        self.gpus_per_node
    }

    pub fn gpu(&self) -> &Gpu {
        &self.gpu
    }

    /// The name of each level above the host, widest first, and how many domains it has.
    pub fn levels(&self) -> impl Iterator<Item = (&str, usize)> {
        (1..self.host_depth()).map(|depth| (self.topology.level_name(depth), self.domains(depth)))
    }

    /// The level that has slices under closeranks, and the nodes of one.
    pub fn slices(&self) -> Option<(&str, u32)> {
        self.topology.slices().map(|(depth, nodes)| (self.topology.level_name(depth), nodes))
    }

    /// The nodes, all healthy and empty.
    pub(crate) fn world(&self, rules: Rules) -> World {
        let mut world = World::default();
        world.set_topology(TOPOLOGY.into(), self.topology(rules));
        self.nodes.iter().for_each(|node| world.set_node(node.clone()));
        world
    }

    /// Only closeranks has slices. For policies that are blind to topology, no level is required either.
    fn topology(&self, rules: Rules) -> Topology {
        let unsliced = self.topology.levels().iter().map(|level| Level { slice_nodes: None, ..level.clone() });
        match rules {
            Rules::Stated if self.slices().is_some() => {
                Topology::new(unsliced.collect()).expect("the levels were sound with slices")
            }
            Rules::Derived | Rules::Stated => self.topology.clone(),
            Rules::Ignored | Rules::PodByPod => Topology::default(),
        }
    }

    pub(crate) fn fabric(&self) -> &Fabric {
        &self.fabric
    }

    pub(crate) fn node(&self, node: NodeId) -> &Node {
        &self.nodes[node]
    }

    pub(crate) fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    /// The GPUs of each node.
    pub(crate) fn capacity(&self) -> &[u32] {
        &self.capacity
    }

    pub(crate) fn path(&self, node: NodeId) -> &[u32] {
        &self.paths[node]
    }

    pub(crate) fn host_depth(&self) -> usize {
        self.parents.len() - 1
    }

    pub(crate) fn nvlink_depth(&self) -> usize {
        self.nvlink_depth
    }

    pub(crate) fn nvlink_level(&self) -> &str {
        self.topology.level_name(self.nvlink_depth)
    }

    /// The depth at which the topology keeps every job in one domain, or 0.
    pub(crate) fn required_depth(&self) -> usize {
        self.required_depth
    }

    pub(crate) fn domains(&self, depth: usize) -> usize {
        self.parents[depth].len()
    }

    pub(crate) fn parent(&self, depth: usize, domain: usize) -> usize {
        self.parents[depth][domain]
    }

    pub(crate) fn children(&self, depth: usize, domain: usize) -> Range<usize> {
        self.children[depth][domain].clone()
    }

    /// The domains at depth `below` that lie in this one.
    pub(crate) fn descendants(&self, depth: usize, domain: usize, below: usize) -> Range<usize> {
        let down = |range: Range<usize>, children: &Vec<Range<usize>>| {
            children[range.start].start..children[range.end - 1].end
        };
        self.children[depth..below].iter().fold(domain..domain + 1, down)
    }
}

fn check_size(nodes: usize, gpus_per_node: u32) -> Result<(), Error> {
    if nodes > MOST_NODES {
        return Err(Error::Cluster(format!("it has {nodes} nodes, and a replay takes at most {MOST_NODES}")));
    }
    if gpus_per_node > MOST_GPUS_PER_NODE {
        let problem = format!("a node has {gpus_per_node} GPUs, and a replay takes at most {MOST_GPUS_PER_NODE}");
        return Err(Error::Cluster(problem));
    }
    Ok(())
}

fn describe(machine: &Machine, topology: &Topology, gpu: &Gpu) -> Node {
    let domains = topology.levels().iter().map(|level| level.label.clone()).zip(machine.domains.iter().cloned());
    Node {
        name: machine.name.clone(),
        labels: domains.chain([(GPU_PRODUCT_LABELS[0].into(), gpu.name.into())]).collect(),
        taints: Vec::new(),
        allocatable: Resources::from_iter([(GPU_RESOURCE, u64::from(machine.gpus))]),
        closed: None,
    }
}

/// Where a node lacks a level's label, its next narrower domain stands alone at that level, close to nothing else.
fn collect<'w>(domain: DomainView<'w>, path: &mut Vec<Option<&'w Name>>, found: &mut Vec<(Machine, &'w Node)>) {
    for child in domain.children() {
        let Some(view) = child.node() else {
            path.push(child.name());
            collect(child, path, found);
            path.pop();
            continue;
        };
        let (node, gpus) = (view.node, u32::try_from(view.node.allocatable.accelerators()).unwrap_or(u32::MAX));
        let name_at = |at: usize| match (path[at], path[at..].iter().flatten().next()) {
            (Some(name), _) => name.clone(),
            (None, narrower) => format!("only {}", narrower.map_or(&node.name, |name| name)).into(),
        };
        if gpus > 0 {
            found.push((
                Machine { name: node.name.clone(), domains: (0..path.len()).map(name_at).collect(), gpus },
                node,
            ));
        }
    }
}
