//! The nodes with GPUs, in the order that the map draws them. A node's place in that order is its position.

use std::collections::HashMap;

use closeranks_engine::text::natural_order;
use closeranks_engine::{Closure, DomainView, Name, NodeView, World};
use serde::Serialize;

use crate::commands::status::racks::{Census, Counts, NodeState};

pub struct Floor<'a> {
    pub plan: Plan<'a>,
    nodes: Vec<NodeView<'a>>,
    positions: HashMap<&'a str, usize>,
}

#[derive(Default, Serialize)]
pub struct Plan<'a> {
    /// Above the host, widest first.
    levels: Vec<&'a str>,
    racks: Vec<Rack<'a>>,
    /// By position.
    names: Vec<&'a str>,
    gpus: Vec<u64>,
    /// The default topology is invalid, so all nodes are drawn as one rack.
    is_flat: bool,
}

/// It has the next `size` positions.
#[derive(Serialize)]
struct Rack<'a> {
    path: Vec<Option<&'a Name>>,
    size: usize,
}

#[derive(Serialize)]
pub struct Nodes {
    /// A letter for each position.
    states: String,
    /// GPUs, by position, whoever uses them.
    used: Vec<u64>,
    total: Counts,
}

impl<'a> Floor<'a> {
    pub fn of(world: &'a World, topology: Option<&str>) -> Self {
        let mut floor = Floor { plan: Plan::default(), nodes: Vec::new(), positions: HashMap::new() };
        match topology.and_then(|name| world.topology(name).zip(world.domains(name))) {
            Some((topology, root)) => {
                floor.plan.levels.extend((1..topology.host_depth()).map(|depth| topology.level_name(depth)));
                floor.descend(root, &mut Vec::new());
            }
            None => {
                let mut nodes = Vec::from_iter(world.nodes());
                nodes.sort_by(|a, b| natural_order(&a.node.name, &b.node.name));
                nodes.into_iter().for_each(|view| floor.add(view, &[]));
                floor.plan.is_flat = true;
            }
        }
        floor
    }

    fn descend(&mut self, domain: DomainView<'a>, path: &mut Vec<Option<&'a Name>>) {
        for child in domain.children() {
            if child.depth() <= self.plan.levels.len() {
                path.push(child.name());
                self.descend(child, path);
                path.pop();
            } else if let Some(view) = child.node() {
                self.add(view, path);
            }
        }
    }

    fn add(&mut self, view: NodeView<'a>, path: &[Option<&'a Name>]) {
        let (name, gpus) = (&*view.node.name, view.node.allocatable.accelerators());
        if gpus == 0 {
            return;
        }
        match self.plan.racks.last_mut() {
            Some(rack) if rack.path == path => rack.size += 1,
            _ => self.plan.racks.push(Rack { path: path.to_vec(), size: 1 }),
        }
        self.positions.insert(name, self.nodes.len());
        self.nodes.push(view);
        self.plan.names.push(name);
        self.plan.gpus.push(gpus);
    }

    pub fn position(&self, node: &str) -> Option<usize> {
        self.positions.get(node).copied()
    }

    /// What each node is doing, counted as `status` counts it.
    pub fn nodes(&self, world: &World, topology: Option<&str>) -> Nodes {
        let census = Census::of(world, topology);
        let mut nodes = Nodes { states: String::new(), used: Vec::new(), total: Counts::default() };
        for view in &self.nodes {
            let (state, counts) = census.of_node(view);
            nodes.states.push(match (state, view.node.closed) {
                (NodeState::Free, _) => 'f',
                (NodeState::Spare, _) => 's',
                (NodeState::Busy, _) if counts.lent > 0 => 'l',
                (NodeState::Busy, _) => 'b',
                (NodeState::Reserved, _) => 'r',
                (NodeState::Down, Some(Closure::NotReady)) => 'N',
                (NodeState::Down, Some(Closure::Unhealthy)) => 'U',
                (NodeState::Down, Some(Closure::Flapping)) => 'F',
                (NodeState::Down, Some(Closure::Leaving)) => 'L',
                (NodeState::Down, Some(Closure::UnknownLoad)) => 'K',
                (NodeState::Down, None) => 'C',
            });
            nodes.used.push(counts.gpus.saturating_sub(view.free_accelerators()));
            nodes.total.add(&counts);
        }
        nodes
    }
}
