//! Judges a plan by the queues' limits, and its victims by the rights of the gangs that evict them.

use rustc_hash::{FxHashMap, FxHashSet};

use super::Fault;
use crate::{Cause, Clearing, Disruption, Gang, MemberState, Name, Placement, Survival, Victim, World};

/// What the plan has so far added to each queue's use of each resource, and taken from each budget.
#[derive(Default)]
pub(super) struct Changes {
    used: FxHashMap<(usize, Name), i128>,
    evicted: FxHashMap<Name, u64>,
    victims: FxHashSet<crate::GangId>,
}

impl Changes {
    pub fn admit(&mut self, world: &World, gang: &Gang, placement: &Placement) -> Vec<Fault> {
        let tree = world.queues.tree();
        // A gang that has started, or has had room made, was admitted then.
        if gang.is_unfinished() || world.clearing(&gang.id).is_some() {
            return Vec::new();
        }
        let Some(own) = tree.find(&gang.terms.queue).filter(|_| tree.barred(gang).is_none()) else {
            return vec![Fault::NotAdmitted];
        };
        let may_borrow = !tree.confines(own) || world.rights(gang).disruption.is_preemptible();
        let (mut faults, path) = (Vec::new(), &tree.branches[own].path);
        if tree.branches.iter().all(|branch| branch.own.limit.is_empty()) && !tree.has_quotas() {
            return faults;
        }
        let mut resources = FxHashSet::default();
        for member in placement.assignments.iter().filter_map(|assignment| gang.members.get(assignment.rank)) {
            for (resource, amount) in member.shape.requests.iter() {
                path.iter()
                    .for_each(|&queue| *self.used.entry((queue, resource.clone())).or_default() += i128::from(amount));
                resources.insert(resource);
            }
        }
        for (&queue, resource) in path.iter().flat_map(|queue| resources.iter().map(move |&resource| (queue, resource)))
        {
            let branch = &tree.branches[queue];
            let quota = (queue == own && !may_borrow && tree.counts(queue, resource)).then(|| branch.quota(resource));
            let used = i128::from(world.queues.used(queue).get(resource)) + self.used[&(queue, resource.clone())];
            if quota.into_iter().chain(branch.own.limit.get(resource).copied()).any(|most| used > most.into()) {
                faults.push(Fault::OverBound { queue: branch.name.clone(), resource: resource.clone() });
            }
        }
        faults
    }

    /// Takes the victims off their queues and budgets.
    pub fn evict(&mut self, world: &World, gang: &Gang, clearing: &Clearing) -> Vec<Fault> {
        let judge = |victim: &Victim| {
            let other = world.gang(&victim.gang).filter(|other| self.victims.insert(other.id.clone()));
            let why = other.map_or(Err("it is unknown or named twice"), |other| self.take(world, gang, other, victim));
            why.err().map(|why| Fault::WrongVictim { victim: victim.gang.clone(), why })
        };
        clearing.victims.iter().filter_map(judge).collect()
    }

    fn take(&mut self, world: &World, gang: &Gang, other: &Gang, victim: &Victim) -> Result<(), &'static str> {
        let goes = |rank: usize| victim.ranks.binary_search(&rank).is_ok();
        if !victim.ranks.is_sorted_by(|a, b| a < b)
            || !victim.ranks.iter().all(|&r| r < other.members.len() && world.stays(other, r))
        {
            return Err("some of the members named are not running");
        }
        let remains = |rank: usize| world.stays(other, rank) && !goes(rank);
        let counts = |rank: usize| remains(rank) || other.members[rank].state == MemberState::Finished;
        if (0..other.members.len()).any(remains)
            && (victim.whole || !(victim.cause == Cause::Repair || other.root.is_met(&counts)))
        {
            return Err("it would be left below its minimum");
        }
        if (other.id == gang.id) != matches!(victim.cause, Cause::Repair | Cause::Tighten) {
            return Err("only a repair or a tightening moves the gang itself");
        }
        let needed = if victim.whole { Survival::Whole } else { Survival::Parts };
        let housed = victim.home.iter().filter(|home| home.gang == other.id).flat_map(|home| &home.assignments);
        match victim.cause {
            cause if cause.is_move() && other.terms.survives < needed => return Err("its owner would not survive"),
            Cause::Defragment if !housed.map(|a| &a.rank).eq(&victim.ranks) => return Err("it has no new home"),
            cause => has_right(world, gang, other, cause)?,
        }
        for guard in &other.terms.guards {
            let pods = guard.ranks.iter().filter(|&&rank| goes(rank)).count() as u64;
            let evicted = self.evicted.entry(guard.budget.clone()).or_default();
            *evicted += pods;
            if pods > 0 && world.claims.budget_left(&guard.budget).is_some_and(|left| *evicted > left) {
                return Err("a disruption budget does not allow it");
            }
        }
        let tree = world.queues.tree();
        for &queue in tree
            .ticket(other)
            .queue
            .filter(|_| !victim.cause.is_move())
            .iter()
            .flat_map(|&queue| &tree.branches[queue].path)
        {
            for (resource, amount) in victim.ranks.iter().flat_map(|&rank| other.members[rank].shape.requests.iter()) {
                *self.used.entry((queue, resource.clone())).or_default() -= i128::from(amount);
            }
        }
        Ok(())
    }
}

fn has_right(world: &World, gang: &Gang, other: &Gang, cause: Cause) -> Result<(), &'static str> {
    let (tree, ours, theirs) = (world.queues.tree(), world.rights(gang), world.rights(other));
    if cause == Cause::Repair && theirs.disruption != Disruption::Never {
        return gang.is_unfinished().then_some(()).ok_or("it has lost no member");
    }
    let queue = tree.find(&theirs.queue).filter(|&queue| tree.branches[queue].problem.is_none());
    let queue = queue.filter(|_| theirs.disruption != Disruption::Never).ok_or("it may never be evicted")?;
    let reservation = world.reservations.of(&gang.id);
    let preempts = !gang.terms.never_preempts && theirs.disruption.is_preemptible();
    let is_right = match cause {
        Cause::Priority => preempts && ours.queue == theirs.queue && theirs.priority < ours.priority,
        Cause::Quota => preempts && ours.queue != theirs.queue && world.queues.borrowed(queue).next().is_some(),
        Cause::Opportunistic => theirs.disruption == Disruption::Opportunistic && ours.disruption != theirs.disruption,
        Cause::Spare => theirs.disruption == Disruption::Opportunistic && gang.is_unfinished(),
        Cause::Defragment | Cause::Tighten => theirs.disruption.is_movable(),
        Cause::Repair => false,
        Cause::Overrun => reservation.is_some() && other.timing.promised_end().is_some_and(|end| end <= world.now),
        Cause::Lent => reservation.and_then(|held| held.lent).is_some_and(|lent| other.timing.started >= Some(lent)),
    };
    let is_guest =
        matches!(cause, Cause::Overrun | Cause::Spare) || (cause == Cause::Opportunistic && reservation.is_some());
    let least = tree.branches[queue].min_runtime(cause).filter(|_| !is_guest);
    match other.timing.started.zip(least) {
        _ if !is_right => Err("the gang has no such right over it"),
        Some((started, least)) if started.saturating_add(least) > world.now => {
            Err("its minimum run time has not passed")
        }
        _ => Ok(()),
    }
}
