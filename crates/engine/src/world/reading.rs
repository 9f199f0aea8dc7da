//! What the world holds, for callers, the checker and the searches to read.

use std::sync::Arc;

use rustc_hash::FxHashSet;

use super::World;
use crate::fleet::{DomainId, Vantage};
use crate::{Clearing, DomainView, Eviction, Gang, GangId, Name, NodeView, Reason, Rights, Spread, Topology};

impl World {
    pub fn gang(&self, id: &GangId) -> Option<&Gang> {
        self.gangs.get(id).map(Arc::as_ref)
    }

    pub fn gangs(&self) -> impl Iterator<Item = &Gang> {
        self.gangs.values().map(Arc::as_ref)
    }

    /// Why the gang's pending members got no nodes when it was last tried.
    pub fn reason(&self, id: &GangId) -> Option<&Reason> {
        self.waiting.reason(id)
    }

    /// The room that is being made for a gang. It ends when the gang is placed, changes, or can no longer have it.
    pub fn clearing(&self, id: &GangId) -> Option<&Clearing> {
        self.claims.clearings.get(id)
    }

    pub fn clearings(&self) -> impl Iterator<Item = &Clearing> {
        self.claims.clearings.values()
    }

    /// The members that the caller is to stop. A rank drops out once the gang is set again without it bound there.
    pub fn eviction(&self, id: &GangId) -> Option<&Eviction> {
        self.claims.evictions.get(id)
    }

    /// Whether a gang may name it: it is described, or is the default.
    pub fn has_queue(&self, name: &str) -> bool {
        self.queues.tree().find(name).is_some()
    }

    /// A gang's priority, disruption and queue after the queue's defaults and caps.
    pub fn rights(&self, gang: &Gang) -> Rights {
        let (tree, ticket) = (self.queues.tree(), self.queues.tree().ticket(gang));
        let queue = ticket.queue.map_or(&gang.terms.queue, |queue| &tree.branches[queue].name).clone();
        Rights { queue, priority: ticket.priority, disruption: ticket.disruption }
    }

    pub fn node(&self, name: &str) -> Option<NodeView<'_>> {
        NodeView::new(&self.fleet, self.fleet.find(name)?)
    }

    /// The gang of each member that has this node, whether or not the node is known.
    pub fn tenants(&self, node: &str) -> impl Iterator<Item = &GangId> {
        self.tenants.on(node).iter().map(|(gang, _)| &gang.id)
    }

    /// In no order.
    pub fn nodes(&self) -> impl Iterator<Item = NodeView<'_>> {
        self.fleet.nodes().filter_map(|id| NodeView::new(&self.fleet, id))
    }

    pub fn topology(&self, name: &str) -> Option<&Topology> {
        self.fleet.tree(name).map(|tree| tree.topology())
    }

    /// The whole cluster, as a topology divides it.
    pub fn domains(&self, topology: &str) -> Option<DomainView<'_>> {
        self.fleet.tree(topology).map(|tree| DomainView::root(&self.fleet, tree))
    }

    /// The nodes that are spares now in a topology, idle or lent. Costs the number of nodes.
    pub fn spares(&self, topology: &str) -> Vec<Name> {
        let Some(tree) = self.fleet.tree(topology) else { return Vec::new() };
        let domains = tree.topology().slices().map(|(depth, _)| tree.descendants(DomainId::ROOT, depth, |_| true));
        let spares =
            domains.into_iter().flatten().flat_map(|domain| self.fleet.spares_in(tree, domain, Vantage::Bare, |_| 0));
        spares.filter_map(|leaf| tree.name(leaf).cloned()).collect()
    }

    /// Where a gang's bound members lie, from the widest level down to the host.
    pub fn spread(&self, gang: &Gang) -> Vec<Spread> {
        let Some(tree) = self.fleet.tree(&gang.topology) else { return Vec::new() };
        let leaves: Vec<_> = gang.members.iter().filter_map(|m| tree.leaf(self.fleet.find(m.node()?)?)).collect();
        let at_depth = |depth: usize| {
            let level = tree.topology().level_name(depth).into();
            let (mut spread, mut seen) = (Spread { level, domains: Vec::new(), unlabelled: 0 }, FxHashSet::default());
            for domain in leaves.iter().map(|&leaf| tree.ancestor(leaf, depth)) {
                match tree.name(domain) {
                    Some(name) if seen.insert(domain) => spread.domains.push(name.clone()),
                    Some(_) => {}
                    None => spread.unlabelled += 1,
                }
            }
            spread
        };
        (1..=tree.host_depth()).map(at_depth).collect()
    }
}
