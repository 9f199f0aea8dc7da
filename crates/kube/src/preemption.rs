//! Orders the victims of a clearing stopped or moved, once that is safe, and tells everyone concerned.

use closeranks_engine::text::counted;
use closeranks_engine::{Cause, Clearing, Eviction, Few, GangId, Millis, Victim, World};
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use crate::context::Context;
use crate::events::{Event, Events, subject};
use crate::sight::Sight;
use crate::stopping::{Extent, Order, Why};
use crate::storing::Records;

#[derive(Default)]
pub(crate) struct Preemptor {
    /// The victims that have been told, with the start of the eviction that they were told of, and the words.
    told: FxHashMap<GangId, (Millis, String)>,
    /// The others. They are visited again whenever something that they may wait for has happened.
    deferred: FxHashSet<GangId>,
    /// The gangs whose clearings have not been announced yet.
    unannounced: FxHashSet<GangId>,
}

impl Preemptor {
    pub fn begun(&mut self, clearing: &Clearing) {
        if clearing.victims.iter().any(|victim| victim.gang != clearing.placement.gang) {
            self.unannounced.insert(clearing.placement.gang.clone());
        }
    }

    pub fn wake_deferred(&mut self, context: &mut Context) {
        let now = Instant::now();
        self.deferred.drain().for_each(|victim| context.wake(now, &victim));
    }

    /// What is to be stopped of this gang now.
    pub fn visit(
        &mut self,
        context: &mut Context,
        events: &mut Events,
        (records, sight): (&Records, &Sight),
        id: &GangId,
    ) -> Option<Order> {
        let (roster, world) = (context.index.roster(id), context.index.world());
        if roster.is_none_or(|roster| roster.clearing().is_none()) {
            self.unannounced.remove(id);
        }
        let Some((roster, eviction)) = roster.and_then(|roster| Some((roster, roster.eviction()?))) else {
            self.told.remove(id);
            self.deferred.remove(id);
            return None;
        };
        // A gang that has begun to stop is stopped whole, even if the room is wanted no longer.
        let told = self.told.get(id).filter(|(since, _)| *since == eviction.since).map(|(_, message)| message.clone());
        if (told.is_none() && !is_written_ahead(world, records, id, eviction)) || sight.lacking().is_some() {
            self.deferred.insert(id.clone());
            return None;
        }
        let (is_news, message) = (told.is_none(), told.unwrap_or_else(|| describe(world, id, eviction)));
        let extent = if eviction.whole { Extent::Whole } else { Extent::Ranks(eviction.ranks.clone()) };
        let order = Order { extent, all_or_none: true, why: Why { reason: "PreemptionByScheduler", message } };

        if is_news {
            self.told.insert(id.clone(), (eviction.since, order.why.message.clone()));
            tracing::info!("{}", order.why.message);
            let reason = if eviction.cause.is_move() { "Moving" } else { "Preempted" };
            events.tell(roster, order.pods(roster), false, reason, &order.why.message);
        }
        if self.unannounced.remove(&eviction.for_gang) {
            announce(context, &eviction.for_gang).into_iter().for_each(|event| events.push(event));
        }
        // A member whose pod does not exist yet has only a hold to give up.
        if roster.has_holds() && eviction.ranks.iter().any(|&rank| roster.pod_of(rank).is_none()) {
            context.index.drop_holds(id);
        }
        Some(order)
    }
}

/// Whether a new process would find out whose room this is, and where each gang that moves for it goes.
fn is_written_ahead(world: &World, records: &Records, id: &GangId, eviction: &Eviction) -> bool {
    let victims = world.clearing(&eviction.for_gang).into_iter().flat_map(|clearing| &clearing.victims);
    let mut holders = victims.filter(|victim| victim.home.is_some()).map(|victim| &victim.gang);
    // A repair is served first by any process, so it gets its spares even with no record.
    eviction.cause == Cause::Spare
        || (records.is_stored(&eviction.for_gang) && records.is_stored(id) && holders.all(|it| records.is_stored(it)))
}

fn describe(world: &World, id: &GangId, Eviction { ranks, whole, cause, for_gang, .. }: &Eviction) -> String {
    if !cause.is_move() {
        let what = if *whole { "is preempted" } else { "shrinks" };
        return format!("{id} {what} to make room for {for_gang}, because {cause}");
    }
    let what = if *whole { "moves".into() } else { format!("moves {}", counted(ranks.len() as u64, "pod")) };
    let purpose = if for_gang == id { String::new() } else { format!(" to make room for {for_gang}") };
    let victim = world.clearing(for_gang).and_then(|clearing| clearing.victims.iter().find(|it| it.gang == *id));
    format!("{id} {what}{}{purpose}, because {cause}{}", route(world, id, ranks), cost(victim))
}

/// " from a, b to c, d".
fn route(world: &World, id: &GangId, ranks: &[usize]) -> String {
    let Some((gang, home)) = world.gang(id).zip(world.clearing(id)) else { return String::new() };
    let from = ranks.iter().filter_map(|&rank| gang.members.get(rank)?.node());
    let to = home.placement.assignments.iter().map(|assignment| &assignment.node);
    format!(" from {} to {}", each_once(from), each_once(to))
}

fn each_once(names: impl Iterator<Item = impl std::fmt::Display>) -> Few<String> {
    let mut seen = FxHashSet::default();
    names.map(|name| name.to_string()).filter(|name| seen.insert(name.clone())).collect()
}

/// Nothing if it is not known, as after a restart.
fn cost<'a>(victims: impl IntoIterator<Item = &'a Victim>) -> String {
    match victims.into_iter().map(|victim| victim.lost).fold(0, u64::saturating_add) {
        0 => String::new(),
        lost => format!(". That is expected to cost {:.1} GPU-hours", lost as f64 / 3_600_000.0),
    }
}

fn announce(context: &Context, id: &GangId) -> Option<Event> {
    let (roster, world) = (context.index.roster(id)?, context.index.world());
    let others = roster.clearing()?.victims.iter().filter(|victim| victim.gang != *id);
    let (moved, stopped): (Vec<_>, Vec<_>) = others.partition(|victim| victim.cause.is_move());
    let pods = |victims: &[&Victim]| counted(victims.iter().map(|it| it.ranks.len() as u64).sum::<u64>(), "pod");
    let (reason, note) = if stopped.is_empty() {
        let routes: Few<_> =
            moved.iter().map(|it| format!("{}{}", it.gang, route(world, &it.gang, &it.ranks))).collect();
        ("Defragmenting", format!("Moving {} to make room for {id}: {routes}{}", pods(&moved), cost(moved)))
    } else {
        let all = [stopped, moved].concat();
        let names: Few<_> = all.iter().map(|victim| victim.gang.to_string()).collect();
        ("Preempting", format!("Stopping {} of {names} to make room for {id}", pods(&all)))
    };
    let (about, uid) = subject(roster)?;
    Some(Event { about, uid, is_warning: false, reason, note })
}
