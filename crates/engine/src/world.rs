//! Everything the engine knows, kept current one event at a time.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fleet::{Fleet, NodeId};
use crate::placing::{self, Tables};
use crate::{
    DomainView, Gang, GangId, MemberState, Name, Node, NodeView, Placement, Plan, Reason, Resources, Shape, Spread,
    Topology, Wait, ordering,
};

#[derive(Default)]
pub struct World {
    fleet: Fleet,
    tables: Tables,
    gangs: BTreeMap<GangId, Gang>,
    /// Gangs with pending members that the next cycle will try.
    due: FxHashSet<GangId>,
    /// Those that it will not, until something happens that could help them.
    parked: FxHashMap<GangId, Reason>,
    /// Nodes that may offer more than they did in the last cycle.
    relieved: FxHashSet<NodeId>,
}

impl World {
    pub fn set_topology(&mut self, name: Name, topology: Topology) {
        if self.fleet.set_topology(name, topology) {
            self.reconsider_all();
        }
    }

    pub fn remove_topology(&mut self, name: &str) {
        if self.fleet.remove_topology(name) {
            self.reconsider_all();
        }
    }

    pub fn set_node(&mut self, node: Node) {
        self.relieved.extend(self.fleet.set_node(node));
    }

    /// The node's load stays until it is vacated, and counts again if the node returns.
    pub fn remove_node(&mut self, name: &str) {
        self.fleet.remove_node(name);
    }

    /// Counts one pod's requests against a node, which need not be known yet.
    pub fn occupy(&mut self, node: &Name, requests: &Resources) {
        let (id, demand) = (self.fleet.find_or_add(node), self.fleet.demand(requests));
        self.fleet.add_load(id, &demand, 1);
    }

    /// Undoes one [`occupy`](Self::occupy) with the same arguments.
    pub fn vacate(&mut self, node: &str, requests: &Resources) {
        if let Some(id) = self.fleet.find(node) {
            let demand = self.fleet.demand(requests);
            self.fleet.add_load(id, &demand, -1);
            self.relieved.insert(id);
        }
    }

    /// Adds or replaces a gang. The load of its bound members is told through [`occupy`](Self::occupy).
    ///
    /// # Panics
    /// If the gang's groups do not cover its members exactly.
    pub fn set_gang(&mut self, gang: Gang) {
        assert!(gang.is_well_formed(), "the groups of {} must cover its members exactly", gang.id);
        if self.gangs.get(&gang.id) == Some(&gang) {
            return;
        }
        self.remove_gang(&gang.id);
        if gang.has_pending() || gang.blocked.is_some() {
            self.due.insert(gang.id.clone());
        }
        self.gangs.insert(gang.id.clone(), gang);
    }

    pub fn remove_gang(&mut self, id: &GangId) -> Option<Gang> {
        self.due.remove(id);
        self.parked.remove(id);
        self.gangs.remove(id)
    }

    /// Has the next cycle try every waiting gang, which brings the numbers in their reasons up to date.
    pub fn reconsider_all(&mut self) {
        self.due.extend(self.parked.drain().map(|(id, _)| id));
    }

    /// Whether a cycle now would have something to look at.
    pub fn has_work(&self) -> bool {
        !self.due.is_empty() || !self.relieved.is_empty()
    }

    /// Leaves a gang out of cycles, with this reason, until it changes or something could help it.
    pub fn park(&mut self, id: &GangId, reason: Reason) {
        if self.due.remove(id) {
            self.parked.insert(id.clone(), reason);
        }
    }

    /// Decides for the gangs that are new, changed, or could be helped by what happened since the last cycle.
    ///
    /// Nodes and gangs are left as they were. A gang that was placed is planned again until the caller reports its
    /// members as bound.
    pub fn plan(&mut self) -> Plan {
        self.wake_helped();
        let mut queue: Vec<&Gang> = self.due.iter().filter_map(|id| self.gangs.get(id)).collect();
        queue.sort_by_cached_key(|gang| ordering::turn(&self.fleet, gang));

        let (mut plan, mut held) = (Plan::default(), Vec::new());
        for (at, gang) in queue.iter().enumerate() {
            match placing::place(&mut self.fleet, &mut self.tables, gang) {
                Ok(placement) => {
                    let others_follow = at + 1 < queue.len();
                    for assignment in placement.assignments.iter().filter(|_| others_follow) {
                        let node = self.fleet.find_or_add(&assignment.node);
                        let demand = self.fleet.demand(&gang.members[assignment.rank].shape.requests);
                        self.fleet.add_load(node, &demand, 1);
                        held.push((node, demand));
                    }
                    plan.placements.push(placement);
                }
                Err(reason) => plan.waits.push(Wait { gang: gang.id.clone(), reason }),
            }
            self.tables.trim();
        }
        for (node, demand) in held {
            self.fleet.add_load(node, &demand, -1);
        }
        for wait in &plan.waits {
            self.park(&wait.gang, wait.reason.clone());
        }
        plan
    }

    /// Carries out a placement that has passed [`check`](crate::check), for callers with no cluster to do it for them.
    pub fn apply(&mut self, placement: &Placement) {
        let Some(mut gang) = self.remove_gang(&placement.gang) else { return };
        for assignment in &placement.assignments {
            let member = &mut gang.members[assignment.rank];
            member.state = MemberState::Bound(assignment.node.clone());
            self.occupy(&assignment.node, &member.shape.requests);
        }
        self.set_gang(gang);
    }

    pub fn gang(&self, id: &GangId) -> Option<&Gang> {
        self.gangs.get(id)
    }

    pub fn gangs(&self) -> impl Iterator<Item = &Gang> {
        self.gangs.values()
    }

    /// Why the gang's pending members got no nodes when it was last tried.
    pub fn reason(&self, id: &GangId) -> Option<&Reason> {
        self.parked.get(id)
    }

    pub fn node(&self, name: &str) -> Option<NodeView<'_>> {
        NodeView::new(&self.fleet, self.fleet.find(name)?)
    }

    pub fn topology(&self, name: &str) -> Option<&Topology> {
        self.fleet.tree(name).map(|tree| tree.topology())
    }

    /// The whole cluster, as a topology divides it.
    pub fn domains(&self, topology: &str) -> Option<DomainView<'_>> {
        self.fleet.tree(topology).map(|tree| DomainView::root(&self.fleet, tree))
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

    /// A relieved node can help a gang if it now has room for one of its pods, or if it carries one of its members,
    /// whose domain a change of labels moves.
    fn wake_helped(&mut self) {
        let relieved = std::mem::take(&mut self.relieved);
        if relieved.is_empty() {
            return;
        }
        let (fleet, mut verdicts) = (&mut self.fleet, FxHashMap::<&Shape, bool>::default());
        self.parked.retain(|id, reason| {
            let Some(gang) = self.gangs.get(id).filter(|_| reason.depends_on_nodes()) else { return true };
            let mut runs = gang.members.chunk_by(|a, b| a.state == b.state && a.shape == b.shape).map(|run| &run[0]);
            let helped = runs.any(|member| match &member.state {
                MemberState::Pending => *verdicts
                    .entry(&member.shape)
                    .or_insert_with(|| placing::fits_any(fleet, &member.shape, relieved.iter().copied())),
                MemberState::Bound(node) => fleet.find(node).is_some_and(|node| relieved.contains(&node)),
                MemberState::Finished | MemberState::Absent => false,
            });
            if helped {
                self.due.insert(id.clone());
            }
            !helped
        });
    }
}
