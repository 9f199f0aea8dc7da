//! The nodes that will be free soonest for a gang.
//!
//! Work is taken away in the order of its promised ends until the gang fits. Only if all of that is too little is
//! work with no known end counted on, as little and as young as can be, and only then the load of other schedulers.
//! A gang that holds out for its best placement reserves that, and only behind promised ends.

use rustc_hash::FxHashSet;

use super::horizon::Horizon;
use crate::fleet::{Demand, NodeId, Vantage};
use crate::placing::{Moment, Probe, Request};
use crate::queues::{Tally, Ticket};
use crate::room::{Claimant, Lifter, Lot, LotId, Pool, cheapest};
use crate::{Disruption, GangId, Millis, Placement, World};

/// What choosing among work with no known end may take. It is a guess, so it is not worth much.
const EFFORT: u64 = 300;

/// Sees other reservations as the caller has left them. `endless` is work that is not counted on to end. Nodes that
/// are free by `not_before` are all as good, so the most compact are taken.
/// Also returns the effort that it took.
pub(super) fn soonest(
    world: &mut World,
    request: &mut Request,
    ticket: Ticket,
    endless: &FxHashSet<GangId>,
    not_before: Millis,
) -> (Option<Placement>, u64) {
    let Some(mut probe) = request.probe(&mut world.fleet, &mut world.tables, Vantage::Soon) else { return (None, 0) };
    let (mut pool, due) = running_work(world, request, ticket, endless, &probe);
    request.keep_sizes(|_| false);
    let found = choose(world, request, &mut probe, &pool, &due, not_before).or_else(|| {
        let known = pool.lots.len();
        request.gang.holds_out_until().is_none_or(|until| until <= world.now).then_some(())?;
        add_other_load(world, &probe, &mut pool);
        (pool.lots.len() > known).then(|| choose(world, request, &mut probe, &pool, &due, not_before))?
    });
    (found, probe.effort + pool.lots.len() as u64)
}

/// A lot for each gang on usable nodes. The first have the horizons returned, in order; the rest have none.
fn running_work(
    world: &mut World,
    request: &Request,
    ticket: Ticket,
    endless: &FxHashSet<GangId>,
    probe: &Probe,
) -> (Pool, Vec<Horizon>) {
    let claimant = Claimant::new(world, request.gang, ticket, &Tally::default());
    let running = world.tenants.gangs().filter(|gang| probe.is_hindered_by(&world.fleet, &world.tables, gang));
    let running = running.filter(|gang| !endless.contains(&gang.id) && gang.id != request.gang.id);
    let mut work = Vec::from_iter(
        running.map(|gang| (Horizon::of(world, &claimant, gang), Vec::from_iter(world.staying(gang)), gang.clone())),
    );
    work.sort_by_key(|(horizon, ..)| *horizon);

    let (mut pool, mut due) = (Pool::default(), Vec::new());
    for (at, (horizon, ranks, gang)) in work.iter().enumerate() {
        let work = match *horizon {
            Horizon::Unknown { guess } => guess as u128,
            Horizon::Evictable | Horizon::Due { .. } => {
                due.push(*horizon);
                0
            }
        };
        let is_lent = world.queues.tree().ticket(gang).disruption == Disruption::Opportunistic;
        let pods = pool.pods_of(&mut world.fleet, gang, ranks);
        pool.lots.push(Lot { is_lent, ..lone_lot(at, pods, work) });
    }
    (pool, due)
}

/// A lot for each node's load that belongs to no gang.
fn add_other_load(world: &World, probe: &Probe, pool: &mut Pool) {
    for node in probe.usable_hosts(&world.fleet, &world.tables) {
        let (host, mut ours) = (world.fleet.host(node), Tally::default());
        for (gang, rank) in world.tenants.on(host.name()).iter().filter(|(gang, rank)| world.stays(gang, *rank)) {
            ours.add_pods(&gang.members[*rank].shape.requests, 1);
        }
        let rest = host
            .staying()
            .into_iter()
            .map(|(id, load)| (id, load.saturating_sub(ours.get(world.fleet.resource_name(id)))));
        let rest: Demand = rest.filter(|&(_, amount)| amount > 0).collect();
        let accelerators =
            rest.iter().filter(|(id, _)| id.is_accelerator()).fold(0u64, |sum, r| sum.saturating_add(r.1));
        if !rest.is_empty() {
            let (at, pods) = (pool.lots.len(), vec![(node, pool.demands.len())]);
            pool.demands.push((rest, accelerators));
            let work = u128::from(accelerators) + 1;
            pool.lots.push(Lot { tier: 1, ..lone_lot(at, pods, work) });
        }
    }
}

/// A lot that no other goes with, and that draws on nothing.
fn lone_lot(at: LotId, pods: Vec<(NodeId, usize)>, work: u128) -> Lot {
    Lot { family: at, first: at, ranks: Vec::new(), pods, is_lent: false, tier: 0, work, draws: Vec::new() }
}

fn choose(
    world: &mut World,
    request: &mut Request,
    probe: &mut Probe,
    pool: &Pool,
    due: &[Horizon],
    not_before: Millis,
) -> Option<Placement> {
    let World { fleet, tables, gangs, ends, now, .. } = world;
    let holds_out = request.gang.holds_out_until().is_some_and(|until| until > *now);
    let picky = holds_out.then_some(Moment { now: *now, gangs, ends });
    let mut prefix = Prefix { lifter: Lifter::new(fleet, tables, probe, pool), lifted: 0, request, picky };
    // Most gangs fit after a few ends, so the search widens from there before it halves.
    let (mut least, mut enough) = (0, 0);
    while !prefix.suffices(enough) {
        if enough == due.len() && holds_out {
            return None;
        } else if enough == due.len() {
            let unknown = Vec::from_iter(due.len()..pool.lots.len());
            cheapest(&mut prefix.lifter, &unknown, EFFORT)?.into_iter().for_each(|lot| prefix.lifter.lift(lot));
            least = 0;
            break;
        }
        (least, enough) = (enough + 1, due.len().min(enough * 2 + 4));
    }
    while least < enough {
        let middle = least.midpoint(enough);
        if prefix.suffices(middle) { enough = middle } else { least = middle + 1 }
    }
    let last = due[..enough].last().copied().max(Some(Horizon::Due { at: not_before, overrun: false }));
    prefix.lift(due.partition_point(|&horizon| Some(horizon) <= last));
    prefix.place()
}

/// Has the first few lots lifted.
struct Prefix<'a, 'g> {
    request: &'a mut Request<'g>,
    /// Set while the gang holds out, when only its best placement will do.
    picky: Option<Moment<'a>>,
    lifter: Lifter<'a>,
    lifted: LotId,
}

impl Prefix<'_, '_> {
    fn place(&mut self) -> Option<Placement> {
        self.request.place(self.lifter.fleet, self.lifter.tables, Vantage::Soon, self.picky).ok()
    }

    fn lift(&mut self, count: usize) {
        (self.lifted..count).for_each(|lot| self.lifter.lift(lot));
        (count..self.lifted).for_each(|lot| self.lifter.put_back(lot));
        self.lifted = count;
    }

    fn suffices(&mut self, count: usize) -> bool {
        self.lift(count);
        self.lifter.suffices() && (self.picky.is_none() || self.place().is_some())
    }
}
