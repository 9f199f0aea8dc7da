//! The limits and quotas that bear on one gang.

use super::{QueueId, Queues, Tally, Ticket};
use crate::{Excess, Name, Reason, World};

/// One queue's bound on one resource.
#[derive(Clone)]
pub(crate) struct Bound {
    pub queue: QueueId,
    pub resource: Name,
    pub most: u64,
    /// With what reservations keep from the gang.
    pub used: u64,
    /// It binds only because the gang cannot be preempted.
    pub is_quota: bool,
}

impl Bound {
    /// How much of the queue's use would have to end first.
    pub fn shortage(&self, need: &Tally) -> u64 {
        match need.get(&self.resource) {
            0 => 0,
            need => self.used.saturating_add(need).saturating_sub(self.most),
        }
    }
}

impl Queues {
    /// Those on the resources in `need`, from the gang's own queue upward.
    pub fn bounds(&self, ticket: Ticket, need: &Tally) -> Vec<Bound> {
        let (tree, Some(own)) = (self.tree(), ticket.queue) else { return Vec::new() };
        let bound = |queue: QueueId, resource: &Name, most: u64| Bound {
            queue,
            resource: resource.clone(),
            most,
            used: self.used(queue).get(resource).saturating_add(self.withheld(queue, own, resource)),
            is_quota: false,
        };
        let mut bounds = Vec::new();
        for &queue in tree.branches[own].path.iter().rev() {
            let limits = tree.branches[queue].own.limit.iter().filter(|(resource, _)| need.get(resource) > 0);
            bounds.extend(limits.map(|(resource, &most)| bound(queue, resource, most)));
        }
        if !ticket.disruption.is_preemptible() && tree.confines(own) {
            bounds.extend(self.quotas(own, need));
        }
        bounds
    }

    /// What the queues below one do not use and yet keep from the gangs of `own`.
    fn withheld(&self, queue: QueueId, own: QueueId, resource: &str) -> u64 {
        let tree = self.tree();
        let by_child = tree.branches[queue].keepers.iter().map(|&child| {
            let customs = tree.branches[child].own.customs.as_ref().filter(|_| !tree.is_within(own, child));
            let kept = customs.and_then(|customs| customs.kept.get(resource).copied()).unwrap_or(0);
            kept.saturating_sub(self.used(child).get(resource)).max(self.withheld(child, own, resource))
        });
        by_child.fold(0, u64::saturating_add)
    }

    /// What keeps a queue within its quota in the resources of `need`, wherever quotas are set.
    pub fn quotas(&self, queue: QueueId, need: &Tally) -> Vec<Bound> {
        let tree = self.tree();
        let counted = need.iter().filter(|(resource, _)| tree.has_quotas() && tree.counts(queue, resource));
        let bound = |(resource, _): (&Name, u64)| {
            let (most, used) = (tree.branches[queue].quota(resource), self.used(queue).get(resource));
            Bound { queue, resource: resource.clone(), most, used, is_quota: true }
        };
        counted.map(bound).collect()
    }

    /// Whether any gang of the queue could meet a bound.
    pub fn is_bounded(&self, ticket: Ticket) -> bool {
        let (tree, Some(own)) = (self.tree(), ticket.queue) else { return false };
        (tree.confines(own) && !ticket.disruption.is_preemptible())
            || tree.branches[own].path.iter().any(|&queue| !tree.branches[queue].own.limit.is_empty())
    }

    /// The bound that `need` would break, one that it could never meet first.
    pub fn excess(&self, bounds: &[Bound], need: &Tally, growing: bool) -> Option<Reason> {
        let broken = bounds.iter().filter(|bound| bound.shortage(need) > 0);
        let Bound { queue, resource, most, used, is_quota } = broken.min_by_key(|b| need.get(&b.resource) <= b.most)?;
        let (queue, need) = (self.tree().branches[*queue].name.clone(), need.get(resource));
        let excess = Box::new(Excess { queue, resource: resource.clone(), need, used: *used, bound: *most, growing });
        Some(if *is_quota { Reason::OverQuota(excess) } else { Reason::OverLimit(excess) })
    }

    /// Whether the queue would be within its quota with `more`, in everything counted that `need` has, and there is some.
    pub fn stays_within_quota(&self, queue: QueueId, need: &Tally, more: bool) -> bool {
        let tree = self.tree();
        let mut counted = need.iter().filter(|(resource, _)| tree.counts(queue, resource)).peekable();
        counted.peek().is_some()
            && counted.all(|(resource, amount)| {
                let after = self.used(queue).get(resource).saturating_add(if more { amount } else { 0 });
                after <= tree.branches[queue].quota(resource)
            })
    }

    /// The counted resources of which the queue uses more than its quota, and by how much.
    pub fn borrowed(&self, queue: QueueId) -> impl Iterator<Item = (&Name, u64)> {
        let tree = self.tree();
        let counted = self.used(queue).iter().filter(move |(resource, _)| tree.counts(queue, resource));
        let above = counted.map(move |(name, used)| (name, used.saturating_sub(tree.branches[queue].quota(name))));
        above.filter(|&(_, amount)| amount > 0)
    }
}

impl World {
    /// Whether a queue could take these amounts now: within its limits, and with `within_quota` without borrowing.
    pub fn queue_has_room(&self, queue: &str, amounts: &crate::Resources, within_quota: bool) -> bool {
        let Some(queue) = self.queues.tree().find(queue) else { return false };
        let (ticket, mut need) =
            (Ticket { queue: Some(queue), priority: 0, disruption: <_>::default() }, Tally::default());
        need.add_pods(amounts, 1);
        let quotas = if within_quota { self.queues.quotas(queue, &need) } else { Vec::new() };
        self.queues.bounds(ticket, &need).iter().chain(&quotas).all(|bound| bound.shortage(&need) == 0)
    }
}
