//! Nodes counted by what they are doing, in every domain of the default topology.

use std::collections::{HashMap, HashSet};

use closeranks_engine::{DomainView, Name, NodeView, Topology, World};
use serde::Serialize;

/// Each node is in the first of these states that applies.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum NodeState {
    /// Not ready, cordoned, or about to be drained.
    Down,
    /// Kept for a waiting gang, whether or not work still runs on it.
    Reserved,
    Busy,
    /// Idle beside a slice.
    Spare,
    Free,
}

#[derive(Clone, Copy, Default, Serialize)]
pub struct Counts {
    pub nodes: usize,
    pub free: usize,
    pub busy: usize,
    pub reserved: usize,
    pub down: usize,
    pub spare: usize,
    /// The spares among the busy and reserved nodes.
    pub lent: usize,
    pub gpus: u64,
    /// On nodes that are not down.
    pub idle_gpus: u64,
}

impl Counts {
    pub fn add(&mut self, other: &Counts) {
        self.nodes += other.nodes;
        self.free += other.free;
        self.busy += other.busy;
        self.reserved += other.reserved;
        self.down += other.down;
        self.spare += other.spare;
        self.lent += other.lent;
        self.gpus = self.gpus.saturating_add(other.gpus);
        self.idle_gpus = self.idle_gpus.saturating_add(other.idle_gpus);
    }
}

/// A domain of the narrowest level above the host.
#[derive(Serialize)]
pub struct Rack {
    /// Its domain at each level, the widest first; null where its nodes lack the label.
    pub path: Vec<Option<Name>>,
    #[serde(flatten)]
    pub counts: Counts,
    #[serde(skip)]
    pub states: Vec<NodeState>,
}

pub struct Census<'a> {
    pub reserved: HashSet<&'a Name>,
    pub spares: HashSet<Name>,
    /// By node, GPUs that are free though the world counts them as used.
    pub promised: HashMap<&'a Name, u64>,
}

impl<'a> Census<'a> {
    /// Reservations and clearings keep nodes. The spares are those of `topology`.
    pub fn of(world: &'a World, topology: Option<&str>) -> Self {
        let reserved = world.reservations().flat_map(|reservation| &reservation.assignments);
        let cleared = world.clearings().flat_map(|clearing| &clearing.placement.assignments);
        Census {
            reserved: reserved.chain(cleared).map(|assignment| &assignment.node).collect(),
            spares: topology.iter().flat_map(|name| world.spares(name)).collect(),
            promised: HashMap::new(),
        }
    }

    /// Nodes without GPUs are left out, and so are racks that have only those.
    pub fn racks(&self, topology: &Topology, root: DomainView) -> Vec<Rack> {
        let mut racks = Vec::new();
        self.collect(topology.host_depth(), root, &mut Vec::new(), &mut racks);
        racks
    }

    fn collect(&self, host_depth: usize, domain: DomainView, path: &mut Vec<Option<Name>>, racks: &mut Vec<Rack>) {
        for child in domain.children() {
            if child.depth() < host_depth {
                path.push(child.name().cloned());
                self.collect(host_depth, child, path, racks);
                path.pop();
            } else if let Some(view) = child.node().filter(|view| view.node.allocatable.accelerators() > 0) {
                // Nodes that lack a label are counted together, though they are not taken to be close.
                if racks.last().is_none_or(|rack| rack.path != *path) {
                    racks.push(Rack { path: path.clone(), counts: Counts::default(), states: Vec::new() });
                }
                racks.last_mut().into_iter().for_each(|rack| self.count(&view, rack));
            }
        }
    }

    fn count(&self, view: &NodeView, rack: &mut Rack) {
        let (state, one) = self.of_node(view);
        rack.counts.add(&one);
        rack.states.push(state);
    }

    pub fn of_node(&self, view: &NodeView) -> (NodeState, Counts) {
        let (node, gpus) = (view.node, view.node.allocatable.accelerators());
        let idle = view.free_accelerators().saturating_add(self.promised.get(&node.name).copied().unwrap_or(0));
        let is_down = !node.is_in_service();
        let mut one = Counts { nodes: 1, gpus, idle_gpus: if is_down { 0 } else { idle }, ..Counts::default() };
        let (state, count) = if is_down {
            (NodeState::Down, &mut one.down)
        } else if self.reserved.contains(&node.name) {
            (NodeState::Reserved, &mut one.reserved)
        } else if idle < gpus {
            (NodeState::Busy, &mut one.busy)
        } else if self.spares.contains(&node.name) {
            (NodeState::Spare, &mut one.spare)
        } else {
            (NodeState::Free, &mut one.free)
        };
        *count = 1;
        one.lent = usize::from(!is_down && idle < gpus && self.spares.contains(&node.name));
        (state, one)
    }
}
