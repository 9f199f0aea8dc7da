//! Moving a gang that started spread out to a faster placement, if the restart pays for itself.

use std::sync::Arc;

use super::{HOUR, uprooted};
use crate::fleet::Vantage;
use crate::placing::{self, Request};
use crate::{Cause, Clearing, Defragment, Gang, MemberState, Millis, Survival, Victim, World};

/// Less of a slowdown than this is not worth a look.
const NEGLIGIBLE: f64 = 1.01;

/// The move that saves most GPU time, if it is time to look and nothing waits.
pub(crate) fn tighten(world: &mut World) -> Option<Clearing> {
    world.moved.tighten_at.take_if(|at| *at <= world.now)?;
    let settings = world.settings;
    if !settings.tighten
        || !settings.evict
        || settings.defragment != Defragment::On
        || world.waiting.queues().next().is_some()
    {
        return None;
    }
    let (left, mut retry_at) = world.moved.budget(&settings, world.now);
    let mut best = None::<(f64, Clearing)>;
    let priced = world.queues.movable().filter(|gang| gang.root.walk().any(|group| group.work.is_some()));
    for gang in Vec::from_iter(priced.cloned()) {
        let ticket = world.queues.tree().ticket(&gang);
        let least = ticket.queue.and_then(|queue| world.queues.tree().branches[queue].min_runtime(Cause::Tighten));
        let matures = gang.timing.started.zip(least).map(|(started, least)| started.saturating_add(least));
        let rests =
            [world.moved.cools_until(&gang.id, &settings, world.now), world.claims.spared_until(&gang.id), matures];
        if let Some(until) = rests.into_iter().flatten().max().filter(|&until| until > world.now) {
            retry_at = retry_at.into_iter().chain([until]).min();
        } else if let Some(found) = faster(world, &gang, left) {
            best = best.into_iter().chain([found]).reduce(|best, other| if other.0 > best.0 { other } else { best });
        }
        world.tables.trim();
    }
    world.moved.tighten_at = retry_at;
    best.map(|(_, clearing)| clearing)
}

/// With the GPU time that it saves. A gang that promises no end is taken to run for as long again, and an hour at least.
fn faster(world: &mut World, gang: &Arc<Gang>, budget: u64) -> Option<(f64, Clearing)> {
    let (ticket, ranks) = (world.queues.tree().ticket(gang), Vec::from_iter(gang.bound().map(|(rank, _)| rank)));
    let accelerators = world.usage(gang).accelerators();
    if !world.is_settled(gang)
        || (world.moved.relabelled_at.is_some() && gang.timing.started <= world.moved.relabelled_at)
        || gang.terms.survives == Survival::Nothing
        || accelerators > budget
        || world.claims.broken_budget(gang, &ranks).is_some()
    {
        return None;
    }
    let now = placing::predict(&mut world.fleet, &mut world.tables, gang).filter(|now| now.slowdown() >= NEGLIGIBLE)?;

    let mut moved = uprooted(gang);
    world.pretend_leaving(gang, ticket, &ranks, 1);
    let request = Request::new(&mut world.fleet, &mut world.tables, &moved, ticket, None).ok();
    let placement =
        request.and_then(|mut request| request.place(&mut world.fleet, &mut world.tables, Vantage::Soon, None).ok());
    world.pretend_leaving(gang, ticket, &ranks, -1);
    let placement = placement.filter(|placement| placement.assignments.len() == ranks.len())?;
    placement.assignments.iter().for_each(|a| moved.members[a.rank].state = MemberState::Bound(a.node.clone()));
    let then = placing::predict(&mut world.fleet, &mut world.tables, &moved)?;

    let age: Millis = world.now.saturating_sub(gang.timing.started?);
    let remaining = gang.timing.promised_end().map_or(age.max(HOUR), |end| end.saturating_sub(world.now));
    let lost = world.loss(gang, accelerators);
    let saved = accelerators as f64 * remaining as f64 * (1.0 - then.step_s / now.step_s) - lost as f64;
    let victims = vec![Victim { gang: gang.id.clone(), ranks, whole: true, cause: Cause::Tighten, lost, home: None }];
    (saved > 0.0 && then.step_s < now.step_s).then_some((saved, Clearing { placement, victims }))
}
