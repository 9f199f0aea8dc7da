//! The nodes, what is in use on them, and one tree of domains over them for each topology.

mod host;
mod journal;
mod slices;
mod tree;
mod view;

use std::collections::BTreeMap;

use rustc_hash::FxHashMap;

pub(crate) use host::{Aside, Demand, Host, ResourceId, UNLIMITED, Vantage};
pub(crate) use tree::{DomainId, Tree};
pub use view::{DomainView, NodeView};

use crate::{Name, Node, Resources, Topology};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct NodeId(u32);

impl NodeId {
    pub fn index(self) -> usize {
        self.0 as usize
    }
}

#[derive(Clone, Default)]
pub(crate) struct Fleet {
    hosts: Vec<Host>,
    by_name: FxHashMap<Name, NodeId>,
    unused: Vec<NodeId>,
    resource_names: Vec<Name>,
    resource_ids: FxHashMap<Name, ResourceId>,
    /// The indexes of names that were forgotten, and how many names make it worth looking for more.
    unused_resources: Vec<usize>,
    sweep_at: usize,
    trees: BTreeMap<Name, Tree>,
    trees_made: u64,
    free_accelerators: u128,
    /// What all nodes have, by resource.
    totals: Vec<u128>,
}

impl Fleet {
    pub fn host(&self, id: NodeId) -> &Host {
        &self.hosts[id.index()]
    }

    pub fn find(&self, name: &str) -> Option<NodeId> {
        self.by_name.get(name).copied()
    }

    pub fn tree(&self, topology: &str) -> Option<&Tree> {
        self.trees.get(topology)
    }

    /// On all nodes, open or not.
    pub fn free_accelerators(&self) -> u64 {
        self.free_accelerators.try_into().unwrap_or(u64::MAX)
    }

    pub fn total(&self, resource: &str) -> u128 {
        self.find_resource(resource).map_or(0, |id| self.totals[id.index()])
    }

    pub fn resource_name(&self, id: ResourceId) -> &Name {
        &self.resource_names[id.index()]
    }

    pub fn find_resource(&self, name: &str) -> Option<ResourceId> {
        self.resource_ids.get(name).copied()
    }

    pub fn demand(&mut self, resources: &Resources) -> Demand {
        resources.iter().map(|(name, amount)| (self.intern(name), amount)).collect()
    }

    /// Returns whether anything changed.
    pub fn set_topology(&mut self, name: Name, topology: Topology) -> bool {
        if self.trees.get(&name).is_some_and(|tree| *tree.topology() == topology) {
            return false;
        }
        self.trees_made += 1;
        let mut tree = Tree::new(topology, self.trees_made);
        for (id, host) in (0..).map(NodeId).zip(&self.hosts) {
            if let Some(node) = host.node() {
                tree.set_node(id, node);
            }
        }
        self.trees.insert(name, tree);
        true
    }

    pub fn remove_topology(&mut self, name: &str) -> bool {
        self.trees.remove(name).is_some()
    }

    /// Whether the node is known, and these labels would put it in other domains.
    pub fn would_move(&self, node: &Node) -> bool {
        let Some(before) = self.find(&node.name).and_then(|id| self.host(id).node()) else { return false };
        let mut levels = self.trees.values().flat_map(|tree| tree.topology().levels());
        levels.any(|level| level.value(&before.labels) != level.value(&node.labels))
    }

    /// Returns the node's id if anything changed.
    pub fn set_node(&mut self, node: Node) -> Option<NodeId> {
        let id = self.find_or_add(&node.name);
        if self.host(id).node() == Some(&node) {
            return None;
        }
        let allocatable = self.demand(&node.allocatable);
        for tree in self.trees.values_mut() {
            tree.set_node(id, &node);
        }
        self.describe(id, Some(node), &allocatable);
        Some(id)
    }

    pub fn remove_node(&mut self, name: &str) {
        let Some(id) = self.find(name) else { return };
        for tree in self.trees.values_mut() {
            tree.remove_node(id);
        }
        self.describe(id, None, &Demand::new());
        self.forget_if_unused(id);
    }

    /// Load may be told before its node is, and may outlast it.
    pub fn find_or_add(&mut self, name: &Name) -> NodeId {
        if let Some(id) = self.find(name) {
            return id;
        }
        let id = self.unused.pop().unwrap_or(NodeId(self.hosts.len() as u32));
        match self.hosts.get_mut(id.index()) {
            Some(host) => *host = Host::new(name.clone()),
            None => self.hosts.push(Host::new(name.clone())),
        }
        self.by_name.insert(name.clone(), id);
        id
    }

    /// Adds `pods` times `demand` to a node's load, or takes it off if `pods` is negative.
    pub fn add_load(&mut self, id: NodeId, demand: &Demand, pods: i32) {
        self.update(id, |host| host.add_load(demand, pods));
        self.touch(id, true);
        self.forget_if_unused(id);
    }

    /// The same for a search's own tentative pods, which count from every [`Vantage`].
    pub fn add_trial(&mut self, id: NodeId, demand: &Demand, pods: i32) {
        self.hosts[id.index()].add_trial(demand, pods);
        self.touch(id, false);
    }

    pub fn add_aside(&mut self, aside: Aside, id: NodeId, demand: &Demand, pods: i32) {
        self.hosts[id.index()].add_aside(aside, demand, pods);
        self.touch(id, true);
        self.forget_if_unused(id);
    }

    /// Takes all load that is leaving off its nodes, and returns those.
    pub fn let_leave(&mut self) -> Vec<NodeId> {
        let leaving = (0..).map(NodeId).zip(&self.hosts).map(|(id, host)| (id, host.leaving()));
        let leaving: Vec<_> = leaving.filter(|(_, demand)| !demand.is_empty()).collect();
        for (id, demand) in &leaving {
            self.add_load(*id, demand, -1);
            self.add_aside(Aside::Leaving, *id, demand, -1);
        }
        leaving.into_iter().map(|(id, _)| id).collect()
    }

    fn describe(&mut self, id: NodeId, node: Option<Node>, allocatable: &Demand) {
        for (resource, amount) in self.hosts[id.index()].allocatable() {
            self.totals[resource.index()] -= u128::from(amount);
        }
        allocatable.iter().for_each(|&(resource, amount)| self.totals[resource.index()] += u128::from(amount));
        self.update(id, |host| host.describe(node, allocatable));
    }

    fn update(&mut self, id: NodeId, change: impl FnOnce(&mut Host)) {
        let host = &mut self.hosts[id.index()];
        self.free_accelerators -= u128::from(host.accelerators(Vantage::Bare).1);
        change(host);
        self.free_accelerators += u128::from(host.accelerators(Vantage::Bare).1);
    }

    fn touch(&mut self, id: NodeId, only_load: bool) {
        for tree in self.trees.values_mut() {
            tree.touch(id, only_load);
        }
    }

    fn forget_if_unused(&mut self, id: NodeId) {
        let host = &self.hosts[id.index()];
        if host.node().is_none() && host.is_idle() && self.by_name.remove(host.name()).is_some() {
            self.unused.push(id);
        }
    }

    pub fn intern(&mut self, name: &Name) -> ResourceId {
        self.find_resource(name).unwrap_or_else(|| {
            let index = self.unused_resources.pop().unwrap_or(self.resource_names.len());
            if index == self.resource_names.len() {
                self.resource_names.push(Name::default());
                self.totals.push(0);
            }
            let id = ResourceId::new(index, name);
            self.resource_names[index] = name.clone();
            self.resource_ids.insert(name.clone(), id);
            id
        })
    }

    /// Jobs bring crowds of their own, so whenever the names have doubled, those that no host has and that are not
    /// `kept` are forgotten. Returns their ids, which will be given out again.
    pub fn forget_resources(&mut self, kept: impl Iterator<Item = ResourceId>) -> Vec<ResourceId> {
        const LEAST_SWEPT: usize = 256;
        if self.resource_ids.len() < self.sweep_at.max(LEAST_SWEPT) {
            return Vec::new();
        }
        let mut is_used = vec![false; self.resource_names.len()];
        self.hosts.iter().flat_map(Host::resources).chain(kept).for_each(|id| is_used[id.index()] = true);
        let forgotten = Vec::from_iter(self.resource_ids.extract_if(|_, id| !is_used[id.index()]).map(|(_, id)| id));
        self.unused_resources.extend(forgotten.iter().map(|id| id.index()));
        self.sweep_at = 2 * self.resource_ids.len();
        forgotten
    }

    pub fn nodes(&self) -> impl Iterator<Item = NodeId> + use<> {
        (0..self.hosts.len() as u32).map(NodeId)
    }
}
