//! The gangs that run, and the first of those that wait.

use std::cmp::Reverse;
use std::collections::HashMap;

use closeranks_engine::{Assignment, Gang, GangId, Millis, Name, Reason, Reservation, Spread, World};
use serde::Serialize;

use super::Estimates;
use super::floor::Floor;
use crate::commands::survey::gpus;
use crate::render::{printable, words};
use crate::report::is_over;

/// Reasons are long, so more gangs that have no nodes are only counted.
const MOST_WAITING: usize = 500;

#[derive(Serialize)]
pub struct Jobs {
    /// Those with nodes; then those that wait, as they are expected to start.
    jobs: Vec<Job>,
    unlisted: usize,
}

#[derive(Serialize)]
struct Job {
    /// Unlike any other's.
    name: String,
    state: &'static str,
    queue: Name,
    priority: i32,
    disruption: String,
    gpus: u64,
    /// In the order of their ranks: the role, how many pods, and the GPUs of each.
    roles: Vec<(Name, usize, u64)>,
    submitted: Millis,
    #[serde(skip_serializing_if = "Option::is_none")]
    started: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    ends: Option<Millis>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected_start: Option<Millis>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    ranks: Vec<Run>,
    /// Where it will be: its reservation, or the room that is being made for it.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    held: Vec<Run>,
    #[serde(skip_serializing_if = "Option::is_none")]
    spread: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    layout: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    slowdown: Option<f64>,
    /// Only if the job states its model.
    #[serde(skip_serializing_if = "Option::is_none")]
    step_s: Option<f64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    reason: Option<String>,
}

/// Consecutive ranks at consecutive positions: the first rank, the first position, and how many.
type Run = [usize; 3];

impl Jobs {
    pub fn of(world: &World, floor: &Floor, estimates: &Estimates, now: Millis) -> Jobs {
        let reservations = HashMap::from_iter(world.reservations().map(|reservation| (&reservation.gang, reservation)));
        let (placed, mut waiting): (Vec<_>, Vec<_>) =
            world.gangs().filter(|gang| !is_over(gang)).partition(|gang| gang.has_bound());
        let lister = Lister { world, floor, estimates, reservations, now };
        waiting.sort_by_cached_key(|gang| {
            let start = lister.start(gang).unwrap_or(Millis::MAX);
            (lister.held(&gang.id).is_empty(), start, Reverse(world.rights(gang).priority), gang.submitted)
        });
        let unlisted = waiting.len().saturating_sub(MOST_WAITING);
        let listed = placed.into_iter().chain(waiting.into_iter().take(MOST_WAITING));
        Jobs { jobs: listed.map(|gang| lister.job(gang)).collect(), unlisted }
    }
}

struct Lister<'a> {
    world: &'a World,
    floor: &'a Floor<'a>,
    estimates: &'a Estimates,
    reservations: HashMap<&'a GangId, &'a Reservation>,
    now: Millis,
}

impl Lister<'_> {
    fn job(&self, gang: &Gang) -> Job {
        let (id, world, gpus) = (&gang.id, self.world, gpus(gang));
        let (rights, prediction) = (world.rights(gang), self.estimates.predictions.of(id));
        let reason = world.reason(id).or(gang.blocked.as_ref());
        let leaving = world.eviction(id).map(|it| match it.for_gang == *id {
            true => format!("It is being moved, because {}.", it.cause),
            false => format!("It is making way for {}, because {}.", words::name(&it.for_gang), it.cause),
        });
        let roles = gang.members.chunk_by(|a, b| a.role == b.role && a.shape.requests == b.shape.requests);
        let work = gang.root.work.as_ref();
        Job {
            name: words::name(id),
            state: match gang.has_bound() {
                true if world.eviction(id).is_some_and(|eviction| eviction.whole) => "leaving",
                true if gang.is_running() => "running",
                true => "incomplete",
                false if reason.is_some_and(Reason::is_invalid) => "invalid",
                false => "waiting",
            },
            queue: rights.queue,
            priority: rights.priority,
            disruption: rights.disruption.to_string(),
            gpus,
            roles: roles.map(|all| (all[0].role.clone(), all.len(), all[0].shape.requests.accelerators())).collect(),
            submitted: gang.submitted,
            started: gang.timing.started,
            ends: gang.timing.promised_end(),
            expected_start: self.start(gang),
            ranks: self.runs(gang.bound()),
            held: self.runs(self.held(id).iter().map(|assignment| (assignment.rank, &assignment.node))),
            spread: gang.has_bound().then(|| place(&world.spread(gang))),
            layout: work.and_then(|work| work.layout.resolve(gpus).ok()).map(|layout| layout.to_string()),
            slowdown: prediction.map(|prediction| rounded(prediction.slowdown())),
            step_s: prediction.filter(|prediction| !prediction.model_assumed).map(|it| rounded(it.step_s)),
            reason: leaving.or(reason.map(Reason::to_string)).map(|text| printable(&text)),
        }
    }

    /// The forecast may be from some views ago.
    fn start(&self, gang: &Gang) -> Option<Millis> {
        let reserved = self.reservations.get(&gang.id).and_then(|reservation| reservation.start);
        let start = self.estimates.starts.of(&gang.id).or(reserved).filter(|_| !gang.is_running())?;
        Some(start.max(self.now))
    }

    fn held(&self, id: &GangId) -> &[Assignment] {
        let cleared = self.world.clearing(id).map(|clearing| &clearing.placement.assignments[..]);
        cleared.or(self.reservations.get(id).map(|reservation| &reservation.assignments[..])).unwrap_or_default()
    }

    /// Members on nodes without GPUs are left out.
    fn runs<'n>(&self, members: impl Iterator<Item = (usize, &'n Name)>) -> Vec<Run> {
        let mut runs: Vec<Run> = Vec::new();
        for (rank, at) in members.filter_map(|(rank, node)| Some((rank, self.floor.position(node)?))) {
            match runs.last_mut() {
                Some([first, from, count]) if (*first + *count, *from + *count) == (rank, at) => *count += 1,
                _ => runs.push([rank, at, 1]),
            }
        }
        runs
    }
}

/// "rack r3", "4 racks in block b1", "8 racks in 2 blocks", or the host of a gang that has only one.
fn place(spread: &[Spread]) -> String {
    let is_one = |level: &Spread| level.domains.len() == 1 && level.unlabelled == 0;
    match spread {
        [] => String::new(),
        [.., only] if is_one(only) => only.to_string(),
        [.., wider, rack, _] if !is_one(rack) && !wider.domains.is_empty() => format!("{rack} in {wider}"),
        [.., narrowest, _] | [narrowest] => narrowest.to_string(),
    }
}

fn rounded(value: f64) -> f64 {
    (value * 1000.0).round() / 1000.0
}
