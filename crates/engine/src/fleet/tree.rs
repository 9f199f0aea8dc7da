//! The domains of one topology, with a journal of which ones changed.
//!
//! Every host lies at the same depth. Where a node lacks a level's label, a stand-in fills the gap. A stand-in holds
//! only the next domain down that does have a name, so unlabelled nodes are never taken to be close to each other.

use std::cmp::Ordering;

use super::journal::Journal;
use super::{NodeId, Vantage};
use crate::text::natural_order;
use crate::{Name, Node, Topology};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct DomainId(u32);

impl DomainId {
    pub const ROOT: DomainId = DomainId(0);

    pub fn index(self) -> usize {
        self.0 as usize
    }
}

/// Tells siblings apart: a label's value, and the depth that it was read at.
#[derive(Clone, Default, PartialEq, Eq)]
struct Key {
    name: Name,
    named_at: u8,
}

impl Key {
    fn order(&self, other: &Key) -> Ordering {
        self.named_at.cmp(&other.named_at).then_with(|| natural_order(&self.name, &other.name))
    }
}

#[derive(Clone, Default)]
struct Domain {
    key: Key,
    /// In the order of their keys, which is what makes plans independent of the order of events.
    children: Vec<DomainId>,
    node: Option<NodeId>,
}

/// What searches read most, kept small and apart from the rest.
#[derive(Clone, Copy)]
struct Position {
    parent: DomainId,
    depth: u8,
}

impl Position {
    const UNUSED: Position = Position { parent: DomainId::ROOT, depth: 1 };
}

#[derive(Clone)]
pub(crate) struct Tree {
    topology: Topology,
    serial: u64,
    domains: Vec<Domain>,
    positions: Vec<Position>,
    /// By depth. Ids are handed out in batches, so that a scan along one level reads neighbouring rows of a table.
    unused: Vec<Vec<DomainId>>,
    leaves: Vec<Option<DomainId>>,
    /// By depth, how many domains there are.
    widths: Vec<usize>,
    /// How many of those are stand-ins.
    stand_ins: Vec<usize>,
    /// Of every change, and of all but changes of load.
    journal: Journal,
    idle_journal: Journal,
}

impl Tree {
    pub(super) fn new(topology: Topology, serial: u64) -> Self {
        let mut widths = vec![0; topology.host_depth() + 1];
        widths[0] = 1;
        Tree {
            unused: vec![Vec::new(); widths.len()],
            topology,
            serial,
            domains: vec![Domain::default()],
            positions: vec![Position { parent: DomainId::ROOT, depth: 0 }],
            leaves: Vec::new(),
            stand_ins: vec![0; widths.len()],
            widths,
            journal: Journal::default(),
            idle_journal: Journal::default(),
        }
    }

    pub fn topology(&self) -> &Topology {
        &self.topology
    }

    /// Differs between any two trees of one fleet.
    pub fn serial(&self) -> u64 {
        self.serial
    }

    /// One more than the highest domain index.
    pub fn size(&self) -> usize {
        self.domains.len()
    }

    pub fn host_depth(&self) -> usize {
        self.topology.host_depth()
    }

    /// How many domains lie at a depth.
    pub fn width(&self, depth: usize) -> usize {
        self.widths[depth]
    }

    pub fn depth(&self, domain: DomainId) -> usize {
        usize::from(self.positions[domain.index()].depth)
    }

    /// The root is its own parent.
    pub fn parent(&self, domain: DomainId) -> DomainId {
        self.positions[domain.index()].parent
    }

    pub fn children(&self, domain: DomainId) -> &[DomainId] {
        &self.domains[domain.index()].children
    }

    pub fn node(&self, domain: DomainId) -> Option<NodeId> {
        self.domains[domain.index()].node
    }

    pub fn leaf(&self, node: NodeId) -> Option<DomainId> {
        self.leaves.get(node.index()).copied().flatten()
    }

    /// `None` for the root and for stand-ins.
    pub fn name(&self, domain: DomainId) -> Option<&Name> {
        let key = &self.domains[domain.index()].key;
        (key.named_at > 0 && usize::from(key.named_at) == self.depth(domain)).then_some(&key.name)
    }

    /// For a stand-in, the name of the one domain that it holds.
    pub fn nearest_name(&self, domain: DomainId) -> &Name {
        &self.domains[domain.index()].key.name
    }

    /// The domain itself, then each one above it, without the root.
    pub fn path(&self, domain: DomainId) -> impl Iterator<Item = DomainId> {
        std::iter::successors(Some(domain), |&at| Some(self.parent(at))).take_while(|&at| at != DomainId::ROOT)
    }

    /// The domain at `depth` that holds this one; the domain itself if it is no deeper.
    pub fn ancestor(&self, mut domain: DomainId, depth: usize) -> DomainId {
        while self.depth(domain) > depth {
            domain = self.parent(domain);
        }
        domain
    }

    /// The domains at `depth` within `domain`, in order. Subtrees that `enter` refuses are left out.
    pub fn descendants(&self, domain: DomainId, depth: usize, enter: impl Fn(DomainId) -> bool) -> Vec<DomainId> {
        let mut found: Vec<_> = [domain].into_iter().filter(|&domain| enter(domain)).collect();
        for _ in self.depth(domain)..depth {
            found = found.iter().flat_map(|&at| self.children(at)).copied().filter(|&child| enter(child)).collect();
        }
        found
    }

    pub fn sibling_order(&self, a: DomainId, b: DomainId) -> Ordering {
        self.domains[a.index()].key.order(&self.domains[b.index()].key)
    }

    /// Compares two domains of one depth by their paths.
    pub fn path_order(&self, mut a: DomainId, mut b: DomainId) -> Ordering {
        while self.parent(a) != self.parent(b) {
            (a, b) = (self.parent(a), self.parent(b));
        }
        self.sibling_order(a, b)
    }

    /// Whether some node lacks the label of this depth.
    pub fn has_unlabelled(&self, depth: usize) -> bool {
        self.stand_ins[depth] > 0
    }

    /// The changes that can be seen from a vantage.
    pub fn journal(&self, vantage: Vantage) -> &Journal {
        if vantage.sees_load() { &self.journal } else { &self.idle_journal }
    }

    pub(super) fn touch(&mut self, node: NodeId, only_load: bool) {
        match self.leaf(node) {
            Some(leaf) if only_load => self.journal.record(leaf, self.domains.len()),
            Some(leaf) => self.record(leaf),
            None => {}
        }
    }

    pub(super) fn set_node(&mut self, id: NodeId, node: &Node) {
        let keys = self.keys(node);
        if let Some(leaf) = self.leaf(id) {
            if self.path(leaf).map(|at| &self.domains[at.index()].key).eq(&keys) {
                return self.record(leaf);
            }
            self.remove_node(id);
        }
        let leaf = keys.into_iter().rev().fold(DomainId::ROOT, |parent, key| self.find_or_add(parent, key));
        self.domains[leaf.index()].node = Some(id);
        if self.leaves.len() <= id.index() {
            self.leaves.resize(id.index() + 1, None);
        }
        self.leaves[id.index()] = Some(leaf);
        self.record(leaf);
    }

    pub(super) fn remove_node(&mut self, id: NodeId) {
        let Some(mut domain) = self.leaves.get_mut(id.index()).and_then(Option::take) else { return };
        self.domains[domain.index()].node = None;
        while domain != DomainId::ROOT && self.children(domain).is_empty() {
            let (parent, depth) = (self.parent(domain), self.depth(domain));
            self.domains[parent.index()].children.retain(|&child| child != domain);
            self.stand_ins[depth] -= usize::from(self.name(domain).is_none());
            self.positions[domain.index()] = Position::UNUSED;
            self.widths[depth] -= 1;
            self.unused[depth].push(domain);
            self.record(domain);
            domain = parent;
        }
        self.record(domain);
    }

    /// From the host upward.
    fn keys(&self, node: &Node) -> Vec<Key> {
        let mut key = Key { name: node.name.clone(), named_at: self.host_depth() as u8 };
        let mut keys = vec![key.clone()];
        for (at, level) in self.topology.levels().iter().enumerate().rev() {
            if let Some(value) = level.value(&node.labels) {
                key = Key { name: value.clone(), named_at: at as u8 + 1 };
            }
            keys.push(key.clone());
        }
        keys
    }

    fn find_or_add(&mut self, parent: DomainId, key: Key) -> DomainId {
        let siblings = self.children(parent);
        let at = match siblings.binary_search_by(|child| self.domains[child.index()].key.order(&key)) {
            Ok(at) => return siblings[at],
            Err(at) => at,
        };
        let position = Position { parent, depth: self.positions[parent.index()].depth + 1 };
        let domain = Domain { key, children: Vec::new(), node: None };
        let id = self.unused_id(position.depth.into());
        (self.domains[id.index()], self.positions[id.index()]) = (domain, position);
        self.widths[usize::from(position.depth)] += 1;
        self.stand_ins[usize::from(position.depth)] += usize::from(self.name(id).is_none());
        self.domains[parent.index()].children.insert(at, id);
        id
    }

    fn unused_id(&mut self, depth: usize) -> DomainId {
        self.unused[depth].pop().unwrap_or_else(|| {
            let (first, end) = (self.size(), self.size() + self.widths[depth].clamp(1, 256));
            self.domains.resize_with(end, Domain::default);
            self.positions.resize(end, Position::UNUSED);
            self.unused[depth].extend((first + 1..end).rev().map(|id| DomainId(id as u32)));
            DomainId(first as u32)
        })
    }

    fn record(&mut self, domain: DomainId) {
        self.journal.record(domain, self.domains.len());
        self.idle_journal.record(domain, self.domains.len());
    }
}
