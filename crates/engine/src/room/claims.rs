//! Room that is held for gangs while their victims leave, and the victims that have yet to.

use std::collections::BTreeMap;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::{Clearing, Eviction, Gang, GangId, MemberState, Millis, Name, Reason};

#[derive(Clone, Default)]
pub(crate) struct Claims {
    pub clearings: BTreeMap<GangId, Clearing>,
    pub evictions: BTreeMap<GangId, Eviction>,
    /// When each clearing lapses, if its gang has no pods for it by then.
    pub(super) lapses: BTreeMap<GangId, Millis>,
    /// The gangs whose clearings are where they are moving to. They take no other room.
    pub(super) homes: FxHashSet<GangId>,
    /// The evictions that have begun to take effect; those of whole gangs, until they are ready to start again.
    pub(super) departed: FxHashMap<GangId, Eviction>,
    /// How many claimed members each node has.
    nodes: FxHashMap<Name, u32>,
    /// Something has changed on one of those.
    pub(super) disturbed: bool,
    /// Until when each victim that did not stop is left alone.
    pub(super) spared: BTreeMap<GangId, Millis>,
    /// Until when each gang that has just taken the room made for it keeps that.
    pub settling: BTreeMap<GangId, Millis>,
    /// For each budget, the evictions that it allows.
    budgets: FxHashMap<Name, u32>,
    spent: FxHashMap<Name, i64>,
    /// Since work last arrived or ended: the gangs that have evicted by a right other than priority, and those of them
    /// that were then evicted. The latter may not do so again, which is why evictions stop.
    pub(super) reclaimers: FxHashSet<GangId>,
    pub(super) barred: FxHashSet<GangId>,
}

impl Claims {
    pub fn spared_until(&self, gang: &GangId) -> Option<Millis> {
        self.spared.get(gang).copied()
    }

    /// Why a gang is evicted whole, from then until it has pods to be placed again.
    pub fn ousted(&self, gang: &Gang) -> Option<Reason> {
        let awaits_pods = matches!(gang.blocked, Some(Reason::MembersMissing { .. } | Reason::Releasing));
        let whole = self.evictions.get(&gang.id).filter(|eviction| eviction.whole || eviction.cause.is_move());
        let eviction = whole.or(self.departed.get(&gang.id).filter(|eviction| eviction.whole && awaits_pods))?;
        Some(Reason::Evicted { for_gang: eviction.for_gang.clone(), cause: eviction.cause })
    }

    pub fn is_barred(&self, gang: &GangId) -> bool {
        self.barred.contains(gang)
    }

    /// Returns the gangs that were barred.
    pub fn forgive(&mut self) -> Vec<GangId> {
        self.reclaimers.clear();
        self.barred.drain().collect()
    }

    /// Returns whether it now allows more.
    pub fn set_budget(&mut self, name: &Name, allowed: Option<u32>) -> bool {
        let before = match allowed {
            Some(allowed) => self.budgets.insert(name.clone(), allowed),
            None => self.budgets.remove(name),
        };
        before.is_some_and(|before| allowed.is_none_or(|allowed| allowed > before))
    }

    /// `None` if there is no such budget.
    pub fn budget_left(&self, name: &str) -> Option<u64> {
        let left = i64::from(*self.budgets.get(name)?) - self.spent.get(name).copied().unwrap_or(0);
        Some(left.max(0) as u64)
    }

    /// A budget that stopping these ranks would break.
    pub fn broken_budget<'g>(&self, gang: &'g Gang, ranks: &[usize]) -> Option<&'g Name> {
        let broken = gang.terms.guards.iter().find(|guard| {
            let pods = guard.ranks.iter().filter(|rank| ranks.binary_search(rank).is_ok()).count() as u64;
            self.budget_left(&guard.budget).is_some_and(|left| pods > left)
        });
        broken.map(|guard| &guard.budget)
    }

    pub fn is_home(&self, gang: &GangId) -> bool {
        self.homes.contains(gang)
    }

    /// The ranks of a gang that are under an eviction.
    pub fn leaving(&self, gang: &GangId) -> &[usize] {
        self.evictions.get(gang).map_or(&[], |eviction| &eviction.ranks)
    }

    /// Whether every member that a gang has room held for is there to take it.
    pub fn is_ready(&self, gang: &Gang) -> bool {
        let mut claimed = self.clearings.get(&gang.id).into_iter().flat_map(|c| &c.placement.assignments);
        gang.blocked.is_none() && claimed.all(|assignment| gang.members[assignment.rank].state == MemberState::Pending)
    }

    pub fn spend(&mut self, budget: &Name, pods: i64) {
        let spent = self.spent.remove(budget).unwrap_or(0) + pods;
        self.spent.extend((spent != 0).then(|| (budget.clone(), spent)));
    }

    pub fn count(&mut self, node: &Name, pods: i32) {
        let count = self.nodes.remove(node).unwrap_or(0).saturating_add_signed(pods);
        self.nodes.extend((count > 0).then(|| (node.clone(), count)));
    }

    pub fn touch(&mut self, node: &str) {
        self.disturbed |= !self.nodes.is_empty() && self.nodes.contains_key(node);
    }

    pub fn touch_all(&mut self) {
        self.disturbed |= !self.clearings.is_empty();
    }

    pub fn is_disturbed(&self) -> bool {
        self.disturbed
    }

    pub fn next_deadline(&self, stop_within: Millis) -> Option<Millis> {
        let stops = self.evictions.values().map(|eviction| eviction.since.saturating_add(stop_within));
        stops.chain(self.spared.values().chain(self.lapses.values()).copied()).min()
    }

    /// Keeps what still applies of a gang's clearing and eviction when it is described anew, or removed.
    pub fn carry_over(&mut self, before: &Gang, after: Option<&Gang>) {
        let id = &before.id;
        if let Some(eviction) = self.evictions.get_mut(id) {
            let (members, told) = (eviction.ranks.len(), Eviction { ranks: Vec::new(), ..eviction.clone() });
            let node = |rank: usize| after?.members.get(rank)?.node();
            eviction.ranks.retain(|&rank| node(rank).is_some() && node(rank) == before.members[rank].node());
            if eviction.ranks.len() < members {
                self.departed.insert(id.clone(), told);
            }
            if eviction.ranks.is_empty() {
                self.evictions.remove(id);
            }
        }
        let is_ready = |gang: &Gang| {
            !self.evictions.contains_key(id) && gang.blocked.is_none() && (gang.has_pending() || gang.has_bound())
        };
        if !self.departed.is_empty() && after.is_none_or(is_ready) {
            self.departed.remove(id);
        }
        if let Some(clearing) = self.clearings.get(id) {
            self.disturbed = true;
            if !after.is_some_and(|after| after.asks_as(before) && is_for(clearing, after, self.leaving(id))) {
                self.clearings.remove(id);
            }
        }
    }
}

/// Whether the clearing gives nodes to enough of the members, and only to those that want one or soon will.
pub(super) fn is_for(clearing: &Clearing, gang: &Gang, leaving: &[usize]) -> bool {
    let mut given = vec![false; gang.members.len()];
    let state = |rank: usize| gang.members.get(rank).map(|member| &member.state);
    let is_open = |rank: usize| {
        matches!(state(rank), Some(MemberState::Pending | MemberState::Absent)) || leaving.binary_search(&rank).is_ok()
    };
    let will_pass =
        |why: &Reason| matches!(why, Reason::MembersMissing { .. } | Reason::Releasing | Reason::Gated { .. });
    let mut ranks = clearing.placement.assignments.iter().map(|assignment| assignment.rank);
    gang.blocked.as_ref().is_none_or(will_pass)
        && !clearing.placement.assignments.is_empty()
        && ranks.all(|rank| rank < given.len() && is_open(rank) && !std::mem::replace(&mut given[rank], true))
        && gang.root.is_met(&|rank| given[rank] || state(rank) != Some(&MemberState::Pending))
}
