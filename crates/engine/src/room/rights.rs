//! Who may evict whom.

use std::sync::Arc;

use crate::queues::{QueueId, Tally, Ticket};
use crate::{Cause, Customs, Disruption, Gang, Millis, Protection, Reclaim, Reservation, Survival, World};

/// Which of its rights a gang uses.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Reach {
    /// Every right to evict.
    All,
    /// The same, for a gang whose bounds will have its own queue give up enough to stay within its quota.
    Replacing,
    /// Only that over opportunistic work.
    Opportunistic,
    /// The same for a repair, which nothing but a budget holds back.
    Spares,
    Movable,
}

/// A waiting gang, as one that could evict others.
pub(crate) struct Claimant<'a> {
    world: &'a World,
    gang: &'a Gang,
    ticket: Ticket,
    reach: Reach,
    reservation: Option<&'a Reservation>,
    /// The queues on its path that stay within their quota with it.
    entitled: Vec<QueueId>,
    /// It was evicted after it had itself reclaimed, and nothing has arrived or ended since.
    is_barred: bool,
}

impl<'a> Claimant<'a> {
    /// `need` is what its missing members take.
    pub fn new(world: &'a World, gang: &'a Gang, ticket: Ticket, need: &Tally) -> Self {
        let (tree, more) = (world.queues.tree(), !gang.is_unfinished());
        let path = ticket.queue.filter(|_| tree.has_quotas()).map_or(&[][..], |queue| &tree.branches[queue].path);
        let entitled = path.iter().copied().filter(|&queue| world.queues.stays_within_quota(queue, need, more));
        Claimant {
            world,
            gang,
            ticket,
            reach: Reach::All,
            reservation: world.reservations.of(&gang.id),
            entitled: entitled.collect(),
            is_barred: world.claims.is_barred(&gang.id),
        }
    }

    pub fn reaching(mut self, reach: Reach) -> Self {
        self.entitled.extend(self.ticket.queue.filter(|_| reach == Reach::Replacing));
        Claimant { reach, ..self }
    }

    /// Every gang that it has some right over, and perhaps a few more, each once and in a fixed order.
    pub fn candidates(&self) -> Vec<&'a Arc<Gang>> {
        let queues = &self.world.queues;
        if self.reach == Reach::Movable {
            return queues.movable().collect();
        }
        let mut found = Vec::from_iter(queues.opportunistic());
        let Some(own) = self.ticket.queue.filter(|_| matches!(self.reach, Reach::All | Reach::Replacing)) else {
            return found;
        };
        if !self.gang.terms.never_preempts {
            let lower = queues.preemptible(own).take_while(|(priority, _)| *priority < self.ticket.priority);
            found.extend(lower.map(|(_, gang)| gang));
            let others = if self.entitled.is_empty() { 0..0 } else { 0..queues.tree().branches.len() };
            for other in others.filter(|&other| other != own && self.may_reclaim_from(own, other).is_ok()) {
                found.extend(queues.preemptible(other).map(|(_, gang)| gang));
            }
        }
        if let Some(reservation) = self.reservation {
            let tenants = reservation.assignments.iter().flat_map(|seat| self.world.tenants.on(&seat.node));
            found.extend(tenants.map(|(gang, _)| gang));
            found.extend(reservation.lent.iter().flat_map(|_| queues.preemptible(own)).map(|(_, gang)| gang));
            found.sort_by(|a, b| a.id.cmp(&b.id));
            found.dedup_by(|a, b| Arc::ptr_eq(a, b));
        }
        found
    }

    /// The right by which it may evict a gang, budgets and minimum run times aside.
    pub fn cause(&self, victim: &Gang, ticket: Ticket) -> Result<Cause, Protection> {
        let tree = self.world.queues.tree();
        let queue = ticket.queue.filter(|&queue| tree.branches[queue].problem.is_none());
        let queue = queue.ok_or(Protection::QueueUnusable)?;
        if !self.world.settings.evict {
            return Err(Protection::NoRight);
        }
        if ticket.disruption == Disruption::Never {
            return Err(Protection::Marked(Disruption::Never));
        }
        let [is_humble, is_opportunistic] = [self.ticket, ticket].map(|t| t.disruption == Disruption::Opportunistic);
        if is_humble && !is_opportunistic || victim.id == self.gang.id {
            return Err(Protection::NoRight);
        }
        let preempts = !self.gang.terms.never_preempts;
        match self.reach {
            Reach::Movable if victim.terms.survives > Survival::Nothing && self.world.is_settled(victim) => {
                return Ok(Cause::Defragment);
            }
            Reach::Spares if is_opportunistic && !is_humble => return Ok(Cause::Spare),
            Reach::Opportunistic if is_opportunistic && !is_humble && preempts => return Ok(Cause::Opportunistic),
            Reach::Movable | Reach::Spares | Reach::Opportunistic => return Err(Protection::NoRight),
            Reach::All | Reach::Replacing => {}
        }
        let own = self.ticket.queue.ok_or(Protection::QueueUnusable)?;
        if is_opportunistic && !is_humble && (preempts || self.reservation.is_some()) {
            return Ok(Cause::Opportunistic);
        }
        if let Some(cause) = self.as_holder(victim, ticket, queue) {
            return Ok(cause);
        }
        match ticket.disruption {
            _ if !preempts => Err(Protection::NoRight),
            disruption if !disruption.is_preemptible() => Err(Protection::Marked(disruption)),
            _ if queue == own && !tree.branches[own].allows(|customs| customs.preempts) => Err(Protection::NoRight),
            _ if queue == own && ticket.priority < self.ticket.priority => Ok(Cause::Priority),
            _ if queue == own => Err(Protection::Priority),
            _ if ticket.priority >= self.ticket.priority
                && !tree.branches[own].allows(|customs| customs.reclaims != Reclaim::LowerPriority) =>
            {
                Err(Protection::Priority)
            }
            _ => self.may_reclaim_from(own, queue).map(|()| Cause::Quota),
        }
    }

    /// Until when the victim is safe for now, and why. Work on borrowed time has no minimum run time.
    pub fn shelter(&self, victim: &Gang, ticket: Ticket, cause: Cause) -> Option<(Millis, Protection)> {
        if let Some(until) = self.world.claims.spared_until(&victim.id) {
            return Some((until, Protection::Unresponsive));
        }
        let World { moved, settings, now, .. } = self.world;
        let settles = self.world.claims.settling.get(&victim.id).filter(|&until| until > now && cause != Cause::Spare);
        if let Some(&until) = settles {
            return Some((until, Protection::JustStarted));
        }
        if let Some(until) = moved.cools_until(&victim.id, settings, *now).filter(|_| cause == Cause::Defragment) {
            return Some((until, Protection::MinRuntime { until }));
        }
        let is_guest = matches!(cause, Cause::Overrun | Cause::Spare)
            || (cause == Cause::Opportunistic && self.reservation.is_some());
        let least = self.world.queues.tree().branches[ticket.queue?].min_runtime(cause).filter(|_| !is_guest)?;
        let until = victim.timing.started?.saturating_add(least);
        (until > self.world.now).then_some((until, Protection::MinRuntime { until }))
    }

    /// The queues that must be above their quota for work of `victim` to be reclaimed: that one, and those of its
    /// ancestors that state a quota and are not the claimant's too.
    pub fn guards(&self, victim: QueueId) -> impl Iterator<Item = QueueId> {
        let (tree, own) = (self.world.queues.tree(), self.ticket.queue);
        let is_guard = move |&queue: &QueueId| {
            queue == victim
                || !(tree.branches[queue].own.quota.is_empty() || own.is_some_and(|own| tree.is_within(own, queue)))
        };
        tree.branches[victim].path.iter().rev().copied().filter(is_guard)
    }

    fn may_reclaim_from(&self, own: QueueId, victim: QueueId) -> Result<(), Protection> {
        let (queues, tree) = (&self.world.queues, self.world.queues.tree());
        let [ours, theirs] = [own, victim].map(|queue| &tree.branches[queue]);
        let is_open = |customs: &Customs| !customs.is_sealed || ours.path[0] == theirs.path[0];
        if !ours.allows(|customs| customs.reclaims != Reclaim::Never && is_open(customs))
            || !theirs.allows(|customs| customs.is_reclaimable && is_open(customs))
        {
            return Err(Protection::NoRight);
        }
        if let Some(within) = self.guards(victim).find(|&queue| queues.borrowed(queue).next().is_none()) {
            return Err(Protection::WithinQuota(tree.branches[within].name.clone()));
        }
        // Against outsiders, an ancestor's quota serves all the queues under it.
        let side = tree.branches[own].path.iter().copied().find(|&queue| !tree.is_within(victim, queue));
        match [Some(own), side].into_iter().flatten().any(|queue| self.entitled.contains(&queue)) {
            true if self.is_barred => Err(Protection::NoRight),
            true => Ok(()),
            false => Err(Protection::Borrowing),
        }
    }

    /// Its rights over later work that has started since it reserved.
    fn as_holder(&self, victim: &Gang, ticket: Ticket, queue: QueueId) -> Option<Cause> {
        let (reservation, started) = (self.reservation.filter(|_| !self.is_barred)?, victim.timing.started?);
        let is_own_queue = self.ticket.queue == Some(queue);
        let is_later = match is_own_queue {
            true => {
                (ticket.priority, self.gang.submitted, &self.gang.id)
                    < (self.ticket.priority, victim.submitted, &victim.id)
            }
            false => victim.submitted > self.gang.submitted,
        };
        let is_guaranteed = || !is_own_queue && self.world.queues.borrowed(queue).next().is_none();
        if !is_later || started < reservation.since || is_guaranteed() {
            return None;
        }
        let grace = self.world.settings.overrun_grace;
        if victim.timing.promised_end().is_some_and(|end| end.saturating_add(grace) <= self.world.now) {
            return Some(Cause::Overrun);
        }
        (reservation.lent.is_some_and(|lent| started >= lent) && self.world.queues.tree().gives_back(ticket))
            .then_some(Cause::Lent)
    }
}

/// The highest priority that a queue's gangs may have and still be sure that there is nobody to evict. `None` if any
/// of them may find someone.
pub(crate) fn harmless_up_to(world: &World, queue: QueueId) -> Option<i32> {
    if !world.settings.evict {
        return Some(i32::MAX);
    }
    let (queues, tree) = (&world.queues, world.queues.tree());
    let has_quota = |&queue: &QueueId| tree.branches[queue].own.quota.values().any(|&amount| amount > 0);
    let has_borrowed =
        |other: QueueId| queues.preemptible(other).next().is_some() && queues.borrowed(other).next().is_some();
    let could_reclaim = tree.branches[queue].path.iter().any(has_quota)
        && (0..tree.branches.len()).any(|other| other != queue && has_borrowed(other));
    let could_reclaim = could_reclaim && tree.branches[queue].allows(|customs| customs.reclaims != Reclaim::Never);
    let lowest = queues.preemptible(queue).next().filter(|_| tree.branches[queue].allows(|customs| customs.preempts));
    let lowest = lowest.map_or(i32::MAX, |(priority, _)| priority);
    (!could_reclaim && queues.opportunistic().next().is_none()).then_some(lowest)
}
