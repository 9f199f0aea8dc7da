//! Enters gangs in, and strikes them from, everything that is derived from them.

use std::sync::Arc;

use super::World;
use crate::fleet::Aside;
use crate::queues::{Tally, Ticket};
use crate::waiting::{Filing, Waiting};
use crate::{Disruption, Gang, GangId, MemberState, Millis, Name};

/// How long after a change gangs that are spread out are looked at.
const TIGHTEN_AFTER: Millis = 60_000;
/// How long a gang keeps the room that was made for it, whoever else wants it.
const SETTLING: Millis = 5_000;

impl World {
    /// Whether a member is bound, and not under an eviction.
    pub(crate) fn stays(&self, gang: &Gang, rank: usize) -> bool {
        gang.members[rank].node().is_some()
            && self.eviction(&gang.id).is_none_or(|e| e.ranks.binary_search(&rank).is_err())
    }

    pub(crate) fn staying(&self, gang: &Gang) -> impl Iterator<Item = usize> {
        let leaving = self.eviction(&gang.id).map_or(&[][..], |eviction| &eviction.ranks);
        gang.bound().map(|(rank, _)| rank).filter(move |rank| leaving.binary_search(rank).is_err())
    }

    /// Whether a gang runs, and is neither losing members nor having room made for more.
    pub(crate) fn is_settled(&self, gang: &Gang) -> bool {
        gang.is_running() && self.eviction(&gang.id).is_none() && self.clearing(&gang.id).is_none()
    }

    /// What a gang counts for in its queue: the members that stay or have room held, and those that it must replace.
    pub(crate) fn usage(&self, gang: &Gang) -> Tally {
        let claimed = self.clearing(&gang.id).into_iter().flat_map(|clearing| &clearing.placement.assignments);
        let mut ranks = Vec::from_iter(self.staying(gang).chain(claimed.map(|assignment| assignment.rank)));
        if gang.is_unfinished() && self.eviction(&gang.id).is_none_or(|eviction| !eviction.whole) {
            let is_missing =
                |rank: usize| matches!(gang.members[rank].state, MemberState::Pending | MemberState::Absent);
            ranks.extend((0..).zip(gang.mandatory()).filter(|&(rank, needed)| needed && is_missing(rank)).map(|m| m.0));
        }
        ranks.sort_unstable();
        ranks.dedup();
        Tally::of(gang, ranks)
    }

    /// Replaces a gang, and returns what it was.
    pub(super) fn replace(&mut self, id: &GangId, after: Option<Arc<Gang>>) -> Option<Arc<Gang>> {
        let before = self.gangs.remove(id);
        let had_claim = self.clearing(id).is_some();
        let counted = before.as_ref().map(|before| {
            let counted = self.book(before, -1);
            let bound = |gang: &Gang| gang.bound().count();
            self.reservations.members_left(before, bound(before).saturating_sub(after.as_deref().map_or(0, bound)));
            self.claims.carry_over(before, after.as_deref());
            counted
        });
        self.carry_reservation_over(id, after.as_ref());
        let counts = after.as_ref().map(|after| self.book(after, 1));
        if let Some((before, after)) = before.as_ref().zip(after.as_ref()) {
            self.shifted |= before.terms != after.terms || (had_claim && self.clearing(id).is_none());
        }
        self.note_shift(counted, counts);
        match after.as_ref().filter(|after| after.is_unfinished()) {
            Some(_) => _ = self.unfinished_since.entry(id.clone()).or_insert(self.now),
            None => _ = self.unfinished_since.remove(id),
        }
        if had_claim && self.clearing(id).is_none() && after.as_ref().is_some_and(|after| after.is_running()) {
            self.claims.settling.retain(|_, until| *until > self.now);
            self.claims.settling.insert(id.clone(), self.now.saturating_add(SETTLING));
        }
        if self.settings.tighten {
            let soon = self.now.saturating_add(TIGHTEN_AFTER);
            self.moved.tighten_at = Some(self.moved.tighten_at.map_or(soon, |at| at.min(soon)));
        }
        self.gangs.extend(after.map(|after| (id.clone(), after)));
        before
    }

    /// Changes a gang's clearing or eviction.
    pub(crate) fn amend(&mut self, gang: &Arc<Gang>, change: impl FnOnce(&mut World)) {
        self.book(gang, -1);
        change(self);
        self.book(gang, 1);
        self.shifted = true;
    }

    /// Puts a gang in the cohort that it belongs to now, which makes that due.
    pub(crate) fn refile(&mut self, gang: &Gang) {
        self.waiting.remove(&gang.id);
        self.bounded.get_mut().clear();
        if self.queues.is_open() && (gang.has_pending() || gang.blocked.is_some()) {
            let (tree, id) = (self.queues.tree(), &gang.id);
            let holds_room = self.clearing(id).is_some() || self.reservations.of(id).is_some();
            let is_special = holds_room || self.claims.is_barred(id) || gang.timing.interrupted;
            let filing = Filing { ticket: tree.ticket(gang), is_refused: tree.barred(gang).is_some(), is_special };
            self.waiting.add(gang, filing);
        }
    }

    /// After the queues have changed, enters every gang again.
    pub(crate) fn open_accounts(&mut self) {
        if self.queues.is_open() {
            return;
        }
        self.queues.reopen(self.now);
        self.waiting = Waiting::default();
        for gang in Vec::from_iter(self.gangs.values().cloned()) {
            self.account(&gang, 1);
            self.refile(&gang);
        }
        self.reservations.touch_all();
        self.admit_input();
    }

    /// Something has arrived or ended, so evictions that were ruled out to make them stop are allowed again.
    pub(super) fn admit_input(&mut self) {
        for id in self.claims.forgive() {
            self.gangs.get(&id).cloned().into_iter().for_each(|gang| self.refile(&gang));
        }
    }

    /// Counts the room that is held for a gang against its nodes, or stops doing so.
    pub(crate) fn mark_claim(&mut self, gang: &Gang, times: i32) {
        let claimed = self.claims.clearings.get(&gang.id).into_iter().flat_map(|c| &c.placement.assignments);
        for assignment in claimed {
            let node = self.fleet.find_or_add(&assignment.node);
            let demand = self.fleet.demand(&gang.members[assignment.rank].shape.requests);
            self.fleet.add_aside(Aside::Claimed, node, &demand, times);
        }
    }

    pub(super) fn touch(&mut self, node: &str) {
        self.claims.touch(node);
        if !self.reservations.is_empty() {
            self.fleet.find(node).into_iter().for_each(|node| self.reservations.touch(node));
        }
    }

    /// Enters a gang with 1, and strikes it out with -1. Returns what it counts for, and where.
    fn book(&mut self, gang: &Arc<Gang>, times: i32) -> Option<(Ticket, Tally)> {
        let end = gang.timing.promised_end().map(|end| (end, gang.id.clone()));
        if times > 0 {
            self.tenants.add(gang);
            self.ends.extend(end);
            self.refile(gang);
        } else {
            self.tenants.remove(gang);
            end.map(|end| self.ends.remove(&end));
            self.waiting.remove(&gang.id);
            self.bounded.get_mut().clear();
        }
        if !self.reservations.is_empty() {
            gang.bound().for_each(|(_, node)| self.touch(node));
        }
        self.book_eviction(gang, times);
        let claimed = self.clearing(&gang.id).into_iter().flat_map(|clearing| &clearing.placement.assignments);
        for node in Vec::<Name>::from_iter(claimed.map(|assignment| assignment.node.clone())) {
            self.claims.count(&node, times);
            self.touch(&node);
            self.relieved.extend(self.fleet.find(&node).filter(|_| times < 0));
        }
        self.mark_claim(gang, times);
        self.account(gang, times)
    }

    fn book_eviction(&mut self, gang: &Gang, times: i32) {
        let Some(ranks) = self.eviction(&gang.id).map(|eviction| eviction.ranks.clone()) else { return };
        for member in ranks.iter().map(|&rank| &gang.members[rank]) {
            member.node().into_iter().for_each(|node| self.mark_leaving(node, &member.shape.requests, times));
        }
        for guard in &gang.terms.guards {
            let pods = guard.ranks.iter().filter(|rank| ranks.binary_search(rank).is_ok()).count();
            self.claims.spend(&guard.budget, pods as i64 * i64::from(times));
        }
    }

    fn account(&mut self, gang: &Arc<Gang>, times: i32) -> Option<(Ticket, Tally)> {
        for (node, demand) in self.lent.remove(&gang.id).unwrap_or_default() {
            self.fleet.add_aside(Aside::Lent, node, &demand, -1);
        }
        if !self.queues.is_open() || !(gang.has_bound() || self.clearing(&gang.id).is_some()) {
            return None;
        }
        let (ticket, usage) = (self.queues.tree().ticket(gang), self.usage(gang));
        self.queues.charge(ticket, &usage, times);
        if self.staying(gang).next().is_some() {
            self.queues.list(ticket, gang, times > 0);
        }
        if times > 0 && ticket.disruption == Disruption::Opportunistic {
            self.mark_lent(gang);
        }
        Some((ticket, usage))
    }

    fn mark_lent(&mut self, gang: &Gang) {
        let claimed = self.clearing(&gang.id).into_iter().flat_map(|clearing| &clearing.placement.assignments);
        let staying = self.staying(gang).filter_map(|rank| Some((rank, gang.members[rank].node()?.clone())));
        let mut marked = Vec::new();
        for (rank, node) in Vec::from_iter(staying.chain(claimed.map(|seat| (seat.rank, seat.node.clone())))) {
            let (node, demand) = (self.fleet.find_or_add(&node), self.fleet.demand(&gang.members[rank].shape.requests));
            self.fleet.add_aside(Aside::Lent, node, &demand, 1);
            marked.push((node, demand));
        }
        self.lent.insert(gang.id.clone(), marked);
    }

    /// Has searches see bound members as leaving, or with -1 no longer.
    pub(crate) fn pretend_leaving(&mut self, gang: &Gang, ticket: Ticket, ranks: &[usize], times: i32) {
        for member in ranks.iter().map(|&rank| &gang.members[rank]) {
            let Some(node) = member.node().and_then(|node| self.fleet.find(node)) else { continue };
            let demand = self.fleet.demand(&member.shape.requests);
            self.fleet.add_aside(Aside::Leaving, node, &demand, times);
            if ticket.disruption == Disruption::Opportunistic {
                self.fleet.add_aside(Aside::Lent, node, &demand, -times);
            }
        }
    }

    /// The GPU time that stopping so many of a gang's accelerators loses.
    pub(crate) fn loss(&self, gang: &Gang, accelerators: u64) -> u64 {
        accelerators.saturating_mul(gang.timing.unsaved(self.now).saturating_add(self.settings.restart).max(0) as u64)
    }

    /// Less use can lift a bound. More can make a queue a borrower, or put another ahead of a reservation's holder.
    fn note_shift(&mut self, before: Option<Option<(Ticket, Tally)>>, after: Option<Option<(Ticket, Tally)>>) {
        let (before, after) = (before.flatten(), after.flatten());
        let more_matters = self.queues.is_open() && (self.queues.tree().has_quotas() || !self.reservations.is_empty());
        self.shifted |= before != after && (before.is_some() || more_matters);
    }
}
