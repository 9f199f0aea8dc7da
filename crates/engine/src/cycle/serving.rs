//! What is done for one gang: place it, or else make room for it, or else reserve room.

use std::sync::Arc;

use crate::fleet::Vantage;
use crate::placing::{Moment, Refusal, Request};
use crate::queues::{Bound, Tally, Ticket};
use crate::reserving::{Closed, Mode};
use crate::room::Denial;
use crate::waiting::{CohortId, Verdict};
use crate::{Clearing, Gang, MemberState, Millis, Patience, Placement, Reason, World};

/// A gang that took more effort than this, in about microseconds, rests for [`REST`] times as long.
const HARD: u64 = 1_000;
const REST: u64 = 50;
const STEPS_A_MICROSECOND: u64 = 50;
/// What trying and explaining each kind of pod takes.
const EFFORT_A_SHAPE: u64 = 40;

pub(super) enum Outcome {
    Placed(Placement),
    /// Placed, and the room that was held for it comes free.
    Claimed(Placement),
    Clears(Box<Clearing>),
    Reserves,
    /// It would clear or reserve, which needs the earlier placements carried out first.
    Deferred,
    Waits(Rest),
}

/// What a gang's failure says of the later gangs of its cohort.
pub(super) enum Rest {
    FailToo,
    MayDiffer,
    IfEndingWithin(Millis),
}

pub(super) struct Server<'a> {
    pub world: &'a mut World,
    pub gang: &'a Arc<Gang>,
    pub ticket: Ticket,
    pub cohort: CohortId,
    pub explain: bool,
    /// No gang has been placed yet in this cycle.
    pub is_first: bool,
}

/// A gang that has been tried and does not fit.
pub(super) struct Setback<'r, 'g> {
    pub request: &'r mut Request<'g>,
    /// What its smallest size takes.
    pub need: Tally,
    /// As they would be with no reservations.
    pub bounds: Vec<Bound>,
    pub closed: Closed,
    /// Set if the search gave up, or found that none can succeed whatever the load.
    pub doubt: Option<Reason>,
}

impl Server<'_> {
    /// If the gang waits, that goes into its cohort's verdict.
    pub fn serve(mut self, verdict: &mut Option<Verdict>) -> Outcome {
        let (world, gang) = (&mut *self.world, self.gang);
        if let Some(reason) = world.claims.ousted(gang) {
            return waits(verdict, Some(reason));
        }
        if !self.explain && self.is_hopeless() {
            verdict.get_or_insert_default().retry_at(self.ripens_at());
            return waits(verdict, None);
        }
        let world = &mut *self.world;
        let closed = Closed::to(world, gang, self.ticket);
        closed.show(world, Mode::Kept);
        // A gang that has started may replace its members, whatever has become of its queue.
        let barred = (!gang.is_unfinished()).then(|| world.queues.tree().barred(gang)).flatten();
        let mut request = match Request::new(&mut world.fleet, &mut world.tables, gang, self.ticket, barred) {
            Ok(request) => request,
            Err(reason) => {
                world.drop_reservation(&gang.id);
                return waits(verdict, Some(reason));
            }
        };
        if world.clearing(&gang.id).is_some() {
            return self.serve_claim(&mut request, verdict);
        }

        let bounds = self.bounds(&mut request);
        let tight = closed.tighten(self.world, &bounds);
        let is_allowed = |ranks: &[usize]| {
            let need = if tight.is_empty() { Tally::default() } else { Tally::of(gang, ranks.iter().copied()) };
            tight.iter().all(|bound| bound.shortage(&need) == 0)
        };
        request.keep_sizes(is_allowed);
        let is_holder = self.world.reservations.of(&gang.id).is_some();
        let tried = if is_allowed(request.least()) { self.place(&mut request, true) } else { Err(Refusal::NoRoom) };
        let doubt = match tried {
            Ok(placement) if is_holder => return Outcome::Claimed(placement),
            Ok(placement) => return Outcome::Placed(placement),
            Err(Refusal::Other(reason @ Reason::HoldingOut { .. })) => {
                let need = request.need();
                let setback = Setback { request: &mut request, need, bounds, closed, doubt: None };
                return self.holds_out(reason, setback, verdict);
            }
            Err(Refusal::Other(reason)) => Some(reason),
            Err(Refusal::NoRoom) => None,
        };
        let need = request.need();
        self.recover(Setback { request: &mut request, need, bounds, closed, doubt }, &tight, verdict)
    }

    /// A test that costs next to nothing: too few GPUs are free, and it can neither evict nor reserve.
    fn is_hopeless(&self) -> bool {
        let (world, gang, ticket) = (&*self.world, self.gang, self.ticket);
        let may_reserve = || world.wants_other_nodes(&gang.id) && world.may_reserve_nodes(gang, ticket);
        world.waiting.cohort(self.cohort).accelerators > world.fleet.free_accelerators()
            && world.clearing(&gang.id).is_none()
            && !self.has_rights()
            && !gang.is_unfinished()
            && !(self.is_ripe() && (world.queues.is_bounded(ticket) || may_reserve()))
    }

    fn is_ripe(&self) -> bool {
        self.world.ripe_at(self.gang, self.ticket).is_some_and(|at| at <= self.world.now)
    }

    fn ripens_at(&self) -> Option<Millis> {
        self.world.ripe_at(self.gang, self.ticket).filter(|&at| at > self.world.now)
    }

    fn bounds(&self, request: &mut Request) -> Vec<Bound> {
        let (queues, gang) = (&self.world.queues, self.gang);
        if !queues.is_bounded(self.ticket) {
            return Vec::new();
        }
        // What an unfinished gang lacks of its minimum counts as used already. It grows once it has that.
        if gang.is_unfinished() {
            request.keep_sizes(|_| false);
            return Vec::new();
        }
        let pending = (0..gang.members.len()).filter(|&rank| gang.members[rank].state == MemberState::Pending);
        queues.bounds(self.ticket, &Tally::of(gang, pending))
    }

    fn place(&mut self, request: &mut Request, may_hold_out: bool) -> Result<Placement, Refusal> {
        let World { fleet, tables, gangs, ends, now, .. } = self.world;
        request.place(fleet, tables, Vantage::Now, may_hold_out.then_some(Moment { now: *now, gangs, ends }))
    }

    /// A gang whose victims are leaving takes its own room when that is free, or any other that is free first.
    fn serve_claim(&mut self, request: &mut Request, verdict: &mut Option<Verdict>) -> Outcome {
        let Some(clearing) = self.world.clearing(&self.gang.id).cloned() else { return waits(verdict, None) };
        let is_ready = self.world.claims.is_ready(self.gang);
        if is_ready && self.world.room_has_come(self.gang) {
            return Outcome::Claimed(clearing.placement);
        }
        if is_ready && !self.world.claims.is_home(&self.gang.id) {
            request.keep_sizes(|_| false);
            self.world.mark_claim(self.gang, -1);
            let elsewhere = self.place(request, false);
            self.world.mark_claim(self.gang, 1);
            if let Ok(placement) = elsewhere {
                return Outcome::Claimed(placement);
            }
        }
        let victims = clearing.victims.into_iter().map(|victim| victim.gang).filter(|id| *id != self.gang.id).collect();
        waits(verdict, Some(Reason::MakingRoom { victims }))
    }

    fn holds_out(&mut self, reason: Reason, mut setback: Setback, verdict: &mut Option<Verdict>) -> Outcome {
        if self.gang.holds_out_until().is_some()
            && self.is_ripe()
            && let Err(outcome) = self.reserve(&mut setback, true)
        {
            return outcome;
        }
        let (noted, closed) = (verdict.get_or_insert_default(), setback.closed);
        noted.retry_at(self.ripens_at().filter(|_| self.gang.holds_out_until().is_some()));
        if let Reason::HoldingOut { wait, .. } = reason {
            noted.retry_at(Some(self.gang.submitted.saturating_add(wait)));
        }
        if self.gang.timing.wait == Some(Patience::Auto) {
            noted.own.insert(self.gang.id.clone(), reason);
            return Outcome::Waits(Rest::MayDiffer);
        }
        noted.shared = Some(reason);
        Outcome::Waits(closed.longest_backfill(self.world).map_or(Rest::FailToo, Rest::IfEndingWithin))
    }

    /// Makes or reserves room for a gang that does not fit. `tight` are its bounds with reservations counted.
    fn recover(&mut self, mut setback: Setback, tight: &[Bound], verdict: &mut Option<Verdict>) -> Outcome {
        let can_ever = tight.iter().all(|bound| setback.need.get(&bound.resource) <= bound.most);
        let denial = match (setback.doubt.is_none() && can_ever).then(|| self.make_room(&mut setback, tight)) {
            Some(Ok(clearing)) if self.is_first => return Outcome::Clears(Box::new(clearing)),
            Some(Ok(_)) => return Outcome::Deferred,
            Some(Err(denial)) => denial,
            None => Denial::default(),
        };
        let mut is_sensitive = tight.iter().any(|bound| bound.shortage(&setback.need) > 0);
        if self.is_ripe() {
            match self.reserve(&mut setback, can_ever) {
                Ok(is_thwarted) => is_sensitive |= is_thwarted,
                Err(outcome) => return outcome,
            }
        }

        let shapes = self.gang.members.chunk_by(|a, b| a.shape == b.shape).count() as u64;
        let effort =
            denial.effort + shapes.saturating_sub(1) * EFFORT_A_SHAPE + setback.request.steps / STEPS_A_MICROSECOND;
        let noted = verdict.get_or_insert_default();
        noted.retry_at(denial.retry_at);
        noted.retry_at(self.ripens_at());
        noted.retry_at(self.gang.holds_out_until().filter(|&until| until > self.world.now));
        noted.is_sensitive |= is_sensitive || setback.closed.spans_queues(self.world, self.ticket);
        noted.effort += effort;
        noted.rest_until = (effort > HARD).then(|| self.world.now.saturating_add((effort * REST / 1000) as Millis));
        let rest = setback.closed.longest_backfill(self.world).map_or(Rest::FailToo, Rest::IfEndingWithin);
        noted.shared = if self.explain { self.explain(setback, denial) } else { None };
        Outcome::Waits(rest)
    }

    /// Makes, moves or drops the gang's reservation. Returns whether it was its turn and it found no nodes to reserve,
    /// or the outcome if that ends the cycle.
    fn reserve(&mut self, setback: &mut Setback, can_ever: bool) -> Result<bool, Outcome> {
        let (world, gang, ticket) = (&mut *self.world, self.gang, self.ticket);
        let was_holder = world.reservations.of(&gang.id).is_some();
        let is_limited = setback.bounds.iter().any(|bound| bound.shortage(&setback.need) > 0);
        let is_its_turn = match is_limited {
            true => was_holder || !setback.closed.shares(world, &setback.bounds),
            false => world.wants_other_nodes(&gang.id) && world.may_reserve_nodes(gang, ticket),
        };
        if !is_its_turn {
            return Ok(false);
        }
        let probe = can_ever.then(|| setback.request.probe(&mut world.fleet, &mut world.tables, Vantage::Idle));
        if !probe.flatten().is_some_and(|mut probe| probe.fits(&mut world.fleet, &mut world.tables)) {
            world.drop_reservation(&gang.id);
            return Ok(can_ever && !self.explain);
        }
        if !self.is_first {
            return Err(Outcome::Deferred);
        }
        if is_limited {
            world.reserve_headroom(gang, ticket, &setback.need);
        } else if !world.reserve_nodes(gang, setback.request, ticket) {
            world.drop_reservation(&gang.id);
            return Ok(true);
        }
        if was_holder { Ok(false) } else { Err(Outcome::Reserves) }
    }
}

fn waits(verdict: &mut Option<Verdict>, reason: Option<Reason>) -> Outcome {
    verdict.get_or_insert_default().shared = reason;
    Outcome::Waits(Rest::FailToo)
}
