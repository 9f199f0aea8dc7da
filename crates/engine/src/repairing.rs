//! Repairing: room for the members that a gang has lost, with as little disturbed as can be.
//!
//! A replacement that has a free node where its rules want it is an ordinary placement. Failing that, spares are taken
//! back from opportunistic work; then the segments that have no room move, then wider ones, then the whole gang.

use std::ops::Range;

use crate::placing::Request;
use crate::queues::{Tally, Ticket};
use crate::room::{self, Reach};
use crate::{Cause, Clearing, Disruption, Gang, GangId, MemberState, Millis, Survival, Victim, World};

/// How many broken segments are looked at one by one. With more, all of them move or none.
const SEGMENTS_WEIGHED: usize = 32;

pub(crate) fn repair(world: &mut World, request: &mut Request, ticket: Ticket) -> Option<Clearing> {
    let gang = request.gang;
    if let Some(clearing) = with_spares(world, request, ticket) {
        return Some(clearing);
    }
    let is_settled = world.eviction(&gang.id).is_none() && world.claims.spared_until(&gang.id).is_none();
    if !is_settled || !may_move(world, gang, ticket) {
        return None;
    }
    let mut choices = match gang.terms.survives {
        Survival::Parts => segments_to_move(world, request, ticket),
        Survival::Whole | Survival::Nothing => Vec::new(),
    };
    choices.push(gang.bound().map(|(rank, _)| rank).collect());
    choices.dedup();
    choices.into_iter().filter(|ranks| !ranks.is_empty()).find_map(|ranks| moving(world, gang, ticket, ranks))
}

pub(crate) fn may_move(world: &World, gang: &Gang, ticket: Ticket) -> bool {
    let is_allowed = world.settings.repair_moves && world.settings.evict;
    is_allowed && ticket.disruption != Disruption::Never && gang.terms.survives > Survival::Nothing
}

fn with_spares(world: &mut World, request: &mut Request, ticket: Ticket) -> Option<Clearing> {
    let need = request.need();
    room::make(world, request, ticket, (&need, &[]), Reach::Spares, false).ok()
}

/// Ever larger sets of bound ranks: first those of the tightest segments that cannot be mended where they are.
fn segments_to_move(world: &mut World, request: &Request, ticket: Ticket) -> Vec<Vec<usize>> {
    let gang = request.gang;
    let bound = |segments: &[Range<usize>]| {
        let mut ranks =
            Vec::from_iter(segments.iter().cloned().flatten().filter(|&r| gang.members[r].node().is_some()));
        ranks.sort_unstable();
        ranks
    };
    let mut levels = request.broken_segments(&mut world.fleet, &mut world.tables).into_iter();
    let Some(mut tightest) = levels.next() else { return Vec::new() };
    let mut stuck = tightest.len();
    if (2..=SEGMENTS_WEIGHED).contains(&tightest.len()) {
        let weighed = tightest.into_iter().map(|segment| {
            (can_be_mended(world, gang, ticket, &segment), bound(std::slice::from_ref(&segment)).len(), segment)
        });
        let mut weighed = Vec::from_iter(weighed);
        weighed.sort_by_key(|&(can_be_mended, healthy, _)| (can_be_mended, healthy));
        stuck = weighed.iter().filter(|segment| !segment.0).count().max(1);
        tightest = weighed.into_iter().map(|segment| segment.2).collect();
    }
    let mut choices = Vec::from_iter((stuck..=tightest.len()).map(|count| bound(&tightest[..count])));
    for wider in levels {
        let holds_stuck = |outer: &&Range<usize>| tightest[..stuck].iter().any(|inner| outer.contains(&inner.start));
        choices.extend([bound(&Vec::from_iter(wider.iter().filter(holds_stuck).cloned())), bound(&wider)]);
    }
    choices
}

/// Whether a segment's lost members would get room if no others needed any.
fn can_be_mended(world: &mut World, gang: &Gang, ticket: Ticket, segment: &Range<usize>) -> bool {
    let mut alone = gang.clone();
    for (rank, member) in alone.members.iter_mut().enumerate() {
        if member.state == MemberState::Pending && !segment.contains(&rank) {
            member.state = MemberState::Absent;
        }
    }
    let request = Request::new(&mut world.fleet, &mut world.tables, &alone, ticket, None);
    request.is_ok_and(|mut request| with_spares(world, &mut request, ticket).is_some())
}

/// Room for these bound ranks and the lost ones together, with the gang as its own victim.
fn moving(world: &mut World, gang: &Gang, ticket: Ticket, ranks: Vec<usize>) -> Option<Clearing> {
    if world.claims.broken_budget(gang, &ranks).is_some() {
        return None;
    }
    let mut moved = gang.clone();
    ranks.iter().for_each(|&rank| moved.members[rank].state = MemberState::Pending);
    world.pretend_leaving(gang, ticket, &ranks, 1);
    let request = Request::new(&mut world.fleet, &mut world.tables, &moved, ticket, None);
    let clearing = request.ok().and_then(|mut request| with_spares(world, &mut request, ticket));
    world.pretend_leaving(gang, ticket, &ranks, -1);

    let mut clearing = clearing?;
    let lost = world.loss(gang, Tally::of(gang, ranks.iter().copied()).accelerators());
    clearing.victims.push(Victim {
        gang: gang.id.clone(),
        ranks,
        whole: !moved.has_bound(),
        cause: Cause::Repair,
        lost,
        home: None,
    });
    clearing.victims.sort_by(|a, b| a.gang.cmp(&b.gang));
    Some(clearing)
}

impl World {
    /// When a gang that is bound in part should give its nodes back, if it is still so then. `None` for any other, for
    /// one that room is being made for, and for one marked `never`.
    pub fn gives_up_at(&self, id: &GangId) -> Option<Millis> {
        let since = self.unfinished_since.get(id).filter(|_| self.clearing(id).is_none())?;
        let may_stop = self.rights(self.gang(id)?).disruption != Disruption::Never;
        may_stop.then(|| since.saturating_add(self.settings.repair_within))
    }
}
