//! Where the hosts that a log or a benchmark names are in the cluster.

use std::collections::{BTreeMap, HashMap};

use closeranks_cost::Gpu;
use closeranks_engine::{DomainView, GPU_PRODUCT_LABELS, Link, Name, Topology, World};
use closeranks_fabric::{Finder, Node};

pub struct Place {
    /// A number for its domain at each level, the host last.
    pub path: Vec<u32>,
    pub gpu: Option<Gpu>,
}

pub struct Hosts {
    pub topology: Topology,
    /// For each level, the most nodes with GPUs in one of its domains.
    pub largest: Vec<u64>,
    places: Vec<Place>,
    nodes: Finder,
    /// By the names that a pod's host name may be. `None` where pods on several nodes have it.
    pods: HashMap<Name, Option<Name>>,
}

impl Hosts {
    /// `running` has each pod's name with its node's.
    pub fn of<'a>(world: &World, topology: &str, running: impl Iterator<Item = (&'a Name, &'a Name)>) -> Option<Hosts> {
        let (topology, root) = (world.topology(topology)?.clone(), world.domains(topology)?);
        let (mut found, mut largest) = (BTreeMap::new(), vec![0; topology.host_depth()]);
        walk(root, &mut Vec::new(), &mut 0, &mut largest, &mut found);
        let mut pods = HashMap::new();
        for (pod, node) in running {
            // The pod of an Indexed Job is called by its host name and a random suffix.
            for name in [Some(&**pod), pod.rsplit_once('-').map(|parts| parts.0)].into_iter().flatten() {
                let known = pods.entry(Name::from(name)).or_insert_with(|| Some(node.clone()));
                known.take_if(|known| known != node);
            }
        }
        let nodes = Finder::of(&Vec::from_iter(found.keys().map(|name: &Name| Node::new(name.clone(), Vec::new()))));
        Some(Hosts { topology, largest, places: found.into_values().collect(), nodes, pods })
    }

    /// `host` is a node's name, or a pod's.
    pub fn find(&self, host: &str) -> Option<&Place> {
        let by_pod = || self.nodes.find(self.pods.get(host.split('.').next()?)?.as_ref()?);
        Some(&self.places[self.nodes.find(host).or_else(by_pod)?])
    }

    /// A name that two hosts share if NVLink joins them. `None` where the labels leave that open.
    pub fn nvlink_domain(&self, host: &str) -> Option<String> {
        let path = &self.find(host)?.path;
        let depth = self.topology.levels().iter().position(|level| level.link == Link::Nvlink);
        Some(format!("domain {}", path[depth.unwrap_or(path.len() - 1)]))
    }
}

/// Returns how many nodes with GPUs the domain has.
fn walk(
    domain: DomainView,
    path: &mut Vec<u32>,
    last: &mut u32,
    largest: &mut [u64],
    found: &mut BTreeMap<Name, Place>,
) -> u64 {
    if let Some(view) = domain.node() {
        let gpu = GPU_PRODUCT_LABELS.iter().find_map(|label| Gpu::from_product(view.node.labels.get(label)?));
        found.insert(view.node.name.clone(), Place { path: path.clone(), gpu });
        return u64::from(view.node.allocatable.accelerators() > 0);
    }
    let mut all = 0;
    for child in domain.children() {
        *last += 1;
        path.push(*last);
        let own = walk(child, path, last, largest, found);
        path.pop();
        largest[path.len()] = largest[path.len()].max(own);
        all += own;
    }
    all
}
