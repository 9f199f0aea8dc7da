//! One reservation, and its upkeep as time passes and work ends.

use std::sync::Arc;

use super::horizon::Horizon;
use super::outlook::Outlook;
use crate::fleet::{Aside, Fleet};
use crate::queues::{Bound, Tally, Ticket};
use crate::{Gang, Millis, Placement, Reservation, Settings, World};

/// While work in the way overruns, other nodes are looked for at least this far apart.
const OVERRUN_PATIENCE: Millis = 5 * 60_000;
/// A reservation with no known start counts as keeping at least one part in this many of its GPUs idle, so that one
/// behind work that never ends gives way in the end.
const LEAST_IDLE: u64 = 4;

/// How searches see a reservation.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Mode {
    Lifted,
    /// It takes what must stay free for it.
    Kept,
    /// It takes all that its gang will, which is right for searches that take other work away.
    Full,
}

#[derive(Clone)]
pub(super) struct Held {
    pub public: Reservation,
    pub gang: Arc<Gang>,
    pub ticket: Ticket,
    pub need: Tally,
    pub outlook: Outlook,
    /// The earliest start that it is promised.
    pub not_before: Millis,
    mode: Mode,
    /// Up to when `idled` has been counted.
    counted: Millis,
    /// When the outlook changes even if nothing happens.
    review_at: Option<Millis>,
    /// Other nodes may now be free sooner.
    pub is_stale: bool,
    pub rest_until: Millis,
}

impl Held {
    pub fn new(
        gang: Arc<Gang>,
        ticket: Ticket,
        need: Tally,
        (since, not_before): (Millis, Millis),
        now: Millis,
    ) -> Held {
        let public = Reservation {
            gang: gang.id.clone(),
            assignments: Vec::new(),
            since,
            start: None,
            backfill_until: now,
            behind: Vec::new(),
            behind_others_on: Vec::new(),
            idled: 0,
            lent: None,
        };
        let (outlook, mode) = (Outlook::default(), Mode::Lifted);
        Held {
            public,
            gang,
            ticket,
            need,
            outlook,
            not_before,
            mode,
            counted: now,
            review_at: None,
            is_stale: false,
            rest_until: now,
        }
    }

    pub fn has_nodes(&self) -> bool {
        !self.public.assignments.is_empty()
    }

    /// Whether its nodes still keep its gang's rules.
    pub fn is_sound(&self, world: &World) -> bool {
        let (gang, assignments) = (self.gang.id.clone(), self.public.assignments.clone());
        crate::check::keeps_rules(
            world,
            &self.gang,
            &Placement { gang, assignments, cut_short: false, derived: Vec::new() },
        )
    }

    pub fn is_under(&self, world: &World, bound: &Bound) -> bool {
        self.ticket.queue.is_some_and(|queue| world.queues.tree().is_within(queue, bound.queue))
    }

    /// Whether some pod of another gang could run on one of its nodes.
    pub fn is_of_use_to(&self, world: &World, gang: &Gang) -> bool {
        let mut shapes = gang.members.chunk_by(|a, b| a.shape == b.shape).map(|run| &run[0].shape);
        let shapes = Vec::from_iter(shapes.by_ref().take(crate::MAX_SHAPES));
        let largest = shapes.iter().map(|shape| shape.requests.accelerators()).max();
        let mut nodes = self.outlook.seats.iter().filter_map(|seat| world.fleet.host(seat.node).node());
        nodes.any(|node| {
            shapes.iter().filter(|shape| largest == Some(0) || shape.requests.accelerators() > 0).any(|shape| {
                node.admits(&shape.filter)
                    && shape.requests.real().all(|(name, amount)| node.allocatable.get(name) >= amount)
            })
        })
    }

    pub fn set_mode(&mut self, fleet: &mut Fleet, mode: Mode) {
        if self.mode == mode {
            return;
        }
        for (mode, pods) in [(mode, 1), (std::mem::replace(&mut self.mode, mode), -1)] {
            for seat in self.outlook.seats.iter().filter(|_| mode != Mode::Lifted) {
                let demand = if mode == Mode::Full { &seat.full } else { &seat.kept };
                if !demand.is_empty() {
                    fleet.add_aside(Aside::Kept, seat.node, demand, pods);
                }
            }
        }
    }

    /// Takes a new outlook, and returns the old.
    pub fn look(&mut self, fleet: &mut Fleet, outlook: Outlook, settings: &Settings, now: Millis) -> Outlook {
        if outlook.seats != self.outlook.seats {
            self.set_mode(fleet, Mode::Lifted);
        }
        self.public.start = outlook.promised.filter(|_| outlook.is_certain()).map(|end| end.max(self.not_before));
        self.public.backfill_until =
            outlook.expected.unwrap_or(now.min(self.public.backfill_until)).max(self.not_before);
        self.public.behind = outlook.behind.iter().map(|(_, gang)| gang.id.clone()).collect();
        self.public.behind_others_on.clone_from(&outlook.others_on);
        let changes = outlook.behind.iter().filter_map(|(horizon, gang)| match *horizon {
            Horizon::Due { at, overrun: false } => Some(at),
            Horizon::Due { at, overrun: true } => {
                let evictable = gang.timing.promised_end()?.saturating_add(settings.overrun_grace);
                Some(if evictable > now { evictable } else { at.max(now.saturating_add(OVERRUN_PATIENCE)) })
            }
            Horizon::Evictable | Horizon::Unknown { .. } => None,
        });
        self.review_at = changes.min();
        std::mem::replace(&mut self.outlook, outlook)
    }

    pub fn is_due(&self, now: Millis) -> bool {
        self.review_at.is_some_and(|at| at <= now)
    }

    /// Counts the GPU time kept idle up to `now`. Returns whether that has just reached its bound.
    pub fn pass_time(&mut self, settings: &Settings, now: Millis) -> bool {
        let elapsed = now.saturating_sub(std::mem::replace(&mut self.counted, now)).max(0) as u64;
        let Some(rate) = self.idle_rate() else { return false };
        let allowed = self.allowance(settings);
        self.public.idled = self.public.idled.saturating_add(rate.saturating_mul(elapsed)).min(allowed);
        self.public.lent = (self.public.idled == allowed).then_some(now);
        self.public.lent.is_some()
    }

    pub fn next_deadline(&self, settings: &Settings) -> Option<Millis> {
        let spent = self.idle_rate().map(|rate| {
            let left = self.allowance(settings).saturating_sub(self.public.idled).div_ceil(rate);
            self.counted.saturating_add(left.try_into().unwrap_or(Millis::MAX))
        });
        let rested = Some(self.rest_until).filter(|&until| self.is_stale && until > self.counted);
        [self.review_at, spent, rested].into_iter().flatten().min()
    }

    fn idle_rate(&self) -> Option<u64> {
        let least = self.need.accelerators().div_ceil(LEAST_IDLE).max(1);
        (self.public.lent.is_none() && !self.outlook.is_certain()).then(|| self.outlook.idle.max(least))
    }

    fn allowance(&self, settings: &Settings) -> u64 {
        self.need.accelerators().max(1).saturating_mul(settings.reserve_idle.max(0) as u64)
    }
}
