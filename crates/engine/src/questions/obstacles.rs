//! Who is in a waiting gang's way, and why it cannot evict them.

use std::sync::Arc;

use crate::placing::Request;
use crate::queues::{Bound, Tally, Ticket};
use crate::reserving::{Closed, Mode};
use crate::room::{self, Claimant, Reach};
use crate::{Gang, GangId, Obstacle, Obstacles, Protection, World};

impl World {
    /// What is in the way of a waiting gang. Costs a search over all running work. `None` if no end of work would help.
    pub fn obstacles(&mut self, id: &GangId) -> Option<Obstacles> {
        self.review();
        let gang = self.gangs.get(id).filter(|gang| gang.has_pending())?.clone();
        let (ticket, barred) = (self.queues.tree().ticket(&gang), self.queues.tree().barred(&gang));
        let barred = barred.filter(|_| !gang.is_unfinished());
        let mut request = Request::new(&mut self.fleet, &mut self.tables, &gang, ticket, barred).ok()?;
        let need = request.need();
        let bounds = if gang.is_unfinished() { Vec::new() } else { self.queues.bounds(ticket, &need) };
        if bounds.iter().any(|bound| need.get(&bound.resource) > bound.most) {
            return None;
        }
        let is_bounded = bounds.iter().any(|bound| bound.shortage(&need) > 0);
        let found = self.in_the_way(&mut request, ticket, is_bounded);
        let priority_needed = found.as_ref().and_then(|_| self.priority_needed(&mut request, ticket, &need, &bounds));
        self.tables.trim();

        let ((gangs, others_on), claimant) = (found?, Claimant::new(self, &gang, ticket, &need));
        let obstacle = |other: &Arc<Gang>| Obstacle {
            gang: other.id.clone(),
            rights: self.rights(other),
            accelerators: self.usage(other).accelerators(),
            ends: other.timing.promised_end(),
            protection: self.protection(&claimant, other),
        };
        Some(Obstacles { gangs: gangs.iter().map(obstacle).collect(), others_on, priority_needed })
    }

    fn protection(&self, claimant: &Claimant, other: &Gang) -> Option<Protection> {
        let ticket = self.queues.tree().ticket(other);
        let cause = match claimant.cause(other, ticket) {
            Ok(cause) => cause,
            Err(protection) => return Some(protection),
        };
        let is_spent =
            |budget: &str, pods: usize| self.claims.budget_left(budget).is_some_and(|left| left < pods as u64);
        let guard = other.terms.guards.iter().find(|guard| is_spent(&guard.budget, guard.ranks.len()));
        let sheltered = claimant.shelter(other, ticket, cause).map(|(_, protection)| protection);
        guard.map(|guard| Protection::Budget(guard.budget.clone())).or(sheltered)
    }

    fn priority_needed(
        &mut self,
        request: &mut Request,
        ticket: Ticket,
        need: &Tally,
        bounds: &[Bound],
    ) -> Option<i32> {
        let gang = request.gang;
        let most = self.queues.tree().ticket(&Gang { priority: i32::MAX, ..gang.clone() }).priority;
        let running = self.queues.preemptible(ticket.queue.filter(|_| !gang.is_running())?);
        let mut tried = Vec::from_iter(running.filter_map(|(priority, _)| priority.checked_add(1)));
        tried.retain(|&priority| ticket.priority < priority && priority <= most);
        tried.dedup();
        let first = tried.partition_point(|&priority| {
            let ticket = Ticket { priority, ..ticket };
            let closed = Closed::to(self, gang, ticket);
            closed.show(self, Mode::Full);
            let tight = closed.tighten(self, bounds);
            room::make(self, request, ticket, (need, &tight), Reach::All, false).is_err()
        });
        tried.get(first).copied()
    }
}
