//! The order in which gangs are served.
//!
//! First those that are bound in part. Then by queue: those below their quota, the furthest first, and then those with
//! the smallest weighted share of the surplus, level by level down the tree. Within a queue by priority; then those
//! that gave their nodes back after a failure; then by age and name. Opportunistic gangs go after all others.

use std::cmp::Reverse;

use crate::fleet::Fleet;
use crate::queues::{QueueId, Ticket};
use crate::{Disruption, Gang, GangId, Millis, World};

/// A gang's place within its queue. Smaller goes first.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    /// For a gang that is bound in part, the depth of its tightest rule. Such gangs hold nodes and do no work, so they
    /// go first; and among them the one with the least choice, so that no other takes the room that it is tied to.
    unfinished: Reverse<Option<usize>>,
    /// Any other gang could evict it at once, so it goes last.
    is_opportunistic: bool,
    priority: Reverse<i32>,
    interrupted: Reverse<bool>,
    pub submitted: Millis,
    pub id: GangId,
}

impl Turn {
    pub fn of(fleet: &Fleet, gang: &Gang, ticket: Ticket) -> Turn {
        Turn {
            unfinished: Reverse(gang.is_unfinished().then(|| tightest_rule(fleet, gang))),
            is_opportunistic: ticket.disruption == Disruption::Opportunistic,
            priority: Reverse(ticket.priority),
            interrupted: Reverse(gang.timing.interrupted),
            submitted: gang.submitted,
            id: gang.id.clone(),
        }
    }

    /// The turn of a later gang that asks for the same.
    pub fn passed_to(&self, submitted: Millis, id: GangId) -> Turn {
        Turn { submitted, id, ..*self }
    }

    /// Its place against gangs of other queues, where priority does not count.
    pub fn among_queues<'a>(&'a self, standing: &'a Standing) -> impl Ord + use<'a> {
        (self.unfinished, self.is_opportunistic, standing, self.submitted, &self.id)
    }
}

/// A queue's place among the queues. Smaller goes first.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Standing {
    pub has_its_quota: bool,
    /// From the top of the tree down; the last is repeated to make all as long.
    shares: Vec<Share>,
}

/// The bits of a number that is not negative order as the number does.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Share {
    OfQuota(u64),
    /// With the queue's priority.
    OfSurplus(Reverse<i32>, u64),
}

impl Standing {
    pub fn of(world: &World, queue: Option<QueueId>) -> Standing {
        let (tree, Some(queue)) = (world.queues.tree(), queue) else { return Standing::default() };
        let mut shares: Vec<_> = tree.branches[queue].path.iter().map(|&queue| share(world, queue)).collect();
        let own = shares[shares.len() - 1];
        shares.resize(tree.depth, own);
        Standing { has_its_quota: matches!(own, Share::OfSurplus(..)), shares }
    }
}

/// By the dominant resource: the one of which the queue has the largest part.
fn share(world: &World, queue: QueueId) -> Share {
    let tree = world.queues.tree();
    let (branch, used) = (&tree.branches[queue], world.queues.used(queue));
    let guaranteed = branch.backing.iter().filter(|(_, quota)| **quota > 0);
    let of_quota = guaranteed.map(|(resource, &quota)| used.get(resource) as f64 / quota as f64).reduce(f64::max);
    if let Some(part) = of_quota.filter(|&part| part < 1.0) {
        return Share::OfQuota(part.to_bits());
    }
    let past = world.queues.history(branch).map(|history| &history.mean);
    let resources = used.iter().map(|(resource, _)| resource).chain(past.into_iter().flat_map(|mean| mean.keys()));
    let parts = resources.filter(|resource| tree.counts(queue, resource)).map(|resource| {
        let now = used.get(resource) as f64;
        let blended = past.map_or(now, |mean| (now + mean.get(resource).copied().unwrap_or(0.0)) / 2.0);
        let surplus = blended - branch.backing.get(resource).copied().unwrap_or(0) as f64;
        surplus / world.fleet.total(resource).max(1) as f64
    });
    let dominant = parts.fold(0.0, |most, part| if part > most { part } else { most });
    let priority = Reverse(branch.own.customs.as_ref().map_or(0, |customs| customs.priority));
    Share::OfSurplus(
        priority,
        if branch.own.weight > 0.0 { dominant / branch.own.weight } else { f64::INFINITY }.to_bits(),
    )
}

/// Whether the first gang would be served before the second.
pub(crate) fn precedes(world: &World, first: (&Gang, Ticket), second: (&Gang, Ticket)) -> bool {
    let [a, b] = [first, second].map(|(gang, ticket)| Turn::of(&world.fleet, gang, ticket));
    if first.1.queue == second.1.queue {
        return a < b;
    }
    let [one, other] = [first, second].map(|(_, ticket)| Standing::of(world, ticket.queue));
    a.among_queues(&one) < b.among_queues(&other)
}

/// Whether it would be, for a better reason than age or the shares of the moment.
pub(crate) fn outranks(world: &World, first: Ticket, second: Ticket) -> bool {
    match (first.queue, second.queue) {
        (one, other) if one == other => first.priority > second.priority,
        (one, other) => !Standing::of(world, one).has_its_quota && Standing::of(world, other).has_its_quota,
    }
}

fn tightest_rule(fleet: &Fleet, gang: &Gang) -> usize {
    let Some(tree) = fleet.tree(&gang.topology) else { return 0 };
    let levels = gang.root.walk().flat_map(|group| {
        let segments = group.segments.iter().filter(|segment| segment.required).map(|segment| &segment.level);
        let ties = group.ties.iter().filter(|tie| tie.required).map(|tie| &tie.level);
        group.required.iter().chain(segments).chain(ties)
    });
    levels.filter_map(|level| tree.topology().depth_of(level)).max().unwrap_or(0)
}
