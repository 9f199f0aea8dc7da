//! Who may use what a reservation keeps.

use super::{Held, Mode};
use crate::queues::{Bound, Ticket};
use crate::{Disruption, Gang, GangId, Millis, Reason, World, ordering};

/// The reservations that are closed to one gang.
#[derive(Default)]
pub(crate) struct Closed(Vec<GangId>);

impl Closed {
    pub fn to(world: &World, gang: &Gang, ticket: Ticket) -> Closed {
        let held = world.reservations.held.values().filter(|held| !is_open(world, held, gang, ticket));
        Closed(held.map(|held| held.gang.id.clone()).collect())
    }

    /// All but the gang's own.
    pub fn all(world: &World, gang: &Gang) -> Closed {
        Closed(world.reservations.held.keys().filter(|id| **id != gang.id).cloned().collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Has searches see these reservations in this mode, and no others.
    pub fn show(&self, world: &mut World, mode: Mode) {
        for (id, held) in &mut world.reservations.held {
            held.set_mode(&mut world.fleet, if self.0.contains(id) { mode } else { Mode::Lifted });
        }
    }

    /// The bounds, with what the holders will need counted as used.
    pub fn tighten(&self, world: &World, bounds: &[Bound]) -> Vec<Bound> {
        let tighten = |bound: &Bound| {
            let under = self.held(world).filter(|held| held.is_under(world, bound));
            let used = under.fold(bound.used, |used, held| used.saturating_add(held.need.get(&bound.resource)));
            Bound { used, ..bound.clone() }
        };
        bounds.iter().map(tighten).collect()
    }

    /// Whether one of them is for a gang that waits under one of the same bounds.
    pub fn shares(&self, world: &World, bounds: &[Bound]) -> bool {
        self.held(world).any(|held| held.public.lent.is_none() && bounds.iter().any(|b| held.is_under(world, b)))
    }

    /// The longest promise that would open one of them.
    pub fn longest_backfill(&self, world: &World) -> Option<Millis> {
        let gaps = self.held(world).map(|held| held.public.backfill_until.saturating_sub(world.now));
        gaps.max().filter(|&gap| gap > 0)
    }

    /// Whether a change in what queues use could put the gang ahead of a holder.
    pub fn spans_queues(&self, world: &World, ticket: Ticket) -> bool {
        self.held(world).any(|held| held.ticket.queue != ticket.queue)
    }

    /// For a gang that would start but for them.
    pub fn reason(&self, world: &World, gang: &Gang, bounds: &[Bound]) -> Option<Reason> {
        let bears = |held: &&Held| held.is_of_use_to(world, gang) || bounds.iter().any(|b| held.is_under(world, b));
        let first = self.held(world).filter(bears).min_by_key(|held| held.public.backfill_until);
        let reservation = &first.or(self.held(world).next())?.public;
        let backfill_until = Some(reservation.backfill_until).filter(|&until| until > world.now);
        Some(Reason::Reserved { holder: reservation.gang.clone(), start: reservation.start, backfill_until })
    }

    fn held<'w>(&self, world: &'w World) -> impl Iterator<Item = &'w Held> {
        self.0.iter().filter_map(|id| world.reservations.held.get(id))
    }
}

fn is_open(world: &World, held: &Held, gang: &Gang, ticket: Ticket) -> bool {
    let started = gang.timing.started.filter(|_| gang.has_bound()).unwrap_or(world.now);
    let end = gang.timing.max_runtime.map(|runtime| started.saturating_add(runtime));
    let is_new = !gang.has_bound();
    held.gang.id == gang.id
        || gang.is_unfinished()
        || ticket.disruption == Disruption::Opportunistic
        || end.is_some_and(|end| world.now < end && end <= held.public.backfill_until)
        || (is_new && held.public.lent.is_some() && world.queues.tree().gives_back(ticket))
        || (is_new && ordering::precedes(world, (gang, ticket), (&held.gang, held.ticket)))
}
