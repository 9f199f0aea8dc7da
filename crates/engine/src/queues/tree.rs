//! The queues as described, checked and linked into a tree.

use std::collections::{BTreeMap, BTreeSet};

use rustc_hash::FxHashMap;

use crate::text::nearest;
use crate::{
    Amounts, Cause, Customs, DEFAULT_QUEUE, DEFAULT_QUEUE_ALIAS, Disruption, Gang, MAX_QUEUE_DEPTH, Millis, Name,
    Queue, Reason, describe, is_accelerator,
};

/// A position in one [`QueueTree`], in the order of the names.
pub(crate) type QueueId = usize;

#[derive(Clone)]
pub(crate) struct Branch {
    pub name: Name,
    pub own: Queue,
    /// From the top down to itself. Itself alone if its ancestors cannot be told.
    pub path: Vec<QueueId>,
    /// The invalid queue on that path, and what is wrong with it.
    pub problem: Option<(Name, String)>,
    /// Its quota; for a resource that it does not name, the sum of its children's.
    pub backing: Amounts,
    /// The valid queues just below it that keep some quota to themselves, or have such queues below them.
    pub keepers: Vec<QueueId>,
    min_runtime: Option<Millis>,
    pub half_life: Option<Millis>,
    max_priority: i32,
    max_protection: Disruption,
    disruption: Disruption,
}

impl Branch {
    pub fn quota(&self, resource: &str) -> u64 {
        self.own.quota.get(resource).copied().unwrap_or(0)
    }

    /// How long its gangs run before they may be stopped for this cause.
    pub fn min_runtime(&self, cause: Cause) -> Option<Millis> {
        let for_reclaim = self.own.customs.as_ref().and_then(|customs| customs.min_runtime_for_reclaim);
        for_reclaim.filter(|_| cause == Cause::Quota).or(self.min_runtime)
    }

    /// Whether its customs pass a test, as those of closeranks' own queues always do.
    pub fn allows(&self, test: impl FnOnce(&Customs) -> bool) -> bool {
        self.own.customs.as_ref().is_none_or(test)
    }
}

/// What a gang's queue makes of it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ticket {
    /// Where its use counts. `None` if its queue does not exist.
    pub queue: Option<QueueId>,
    pub priority: i32,
    pub disruption: Disruption,
}

#[derive(Clone)]
pub(crate) struct QueueTree {
    pub branches: Vec<Branch>,
    by_name: FxHashMap<Name, QueueId>,
    default: QueueId,
    /// The length of the longest path.
    pub depth: usize,
    /// The resources that the quota of some valid queue without customs names.
    in_quotas: BTreeSet<Name>,
    has_quotas: bool,
}

impl QueueTree {
    pub fn new(described: &BTreeMap<Name, Queue>) -> Self {
        let mut queues = described.clone();
        queues.entry(DEFAULT_QUEUE.into()).or_default();
        let mut by_name: FxHashMap<_, _> = queues.keys().cloned().zip(0..).collect();
        let default = by_name[DEFAULT_QUEUE];
        by_name.entry(DEFAULT_QUEUE_ALIAS.into()).or_insert(default);
        let queues = Vec::from_iter(queues);
        let mut branches: Vec<_> = (0..queues.len()).map(|id| branch(&queues, &by_name, id)).collect();

        let mut deepest_first = Vec::from_iter((0..branches.len()).filter(|&id| branches[id].problem.is_none()));
        deepest_first.sort_by_key(|&id| std::cmp::Reverse(branches[id].path.len()));
        let valid = || deepest_first.iter().map(|&id| &branches[id].own);
        let in_quotas = valid().filter(|queue| queue.customs.is_none()).flat_map(|queue| queue.quota.keys().cloned());
        let (in_quotas, has_quotas) = (in_quotas.collect(), valid().any(|queue| !queue.quota.is_empty()));
        for id in deepest_first {
            let &[.., parent, _] = &branches[id].path[..] else { continue };
            if !(branches[id].keepers.is_empty() && branches[id].allows(|customs| customs.kept.is_empty())) {
                branches[parent].keepers.push(id);
            }
            for (resource, amount) in branches[id].backing.clone() {
                if !branches[parent].own.quota.contains_key(&resource) {
                    let sum = branches[parent].backing.entry(resource).or_default();
                    *sum = sum.saturating_add(amount);
                }
            }
        }
        let depth = branches.iter().map(|branch| branch.path.len()).max().unwrap_or(1);
        QueueTree { branches, by_name, default, depth, in_quotas, has_quotas }
    }

    pub fn find(&self, name: &str) -> Option<QueueId> {
        self.by_name.get(name).copied()
    }

    pub fn has_quotas(&self) -> bool {
        self.has_quotas
    }

    /// Whether the queue's work that cannot be preempted starts only within its quota.
    pub fn confines(&self, queue: QueueId) -> bool {
        let customs = self.branches[queue].own.customs.as_ref();
        customs.map_or(!self.in_quotas.is_empty(), |customs| !customs.protected_may_borrow)
    }

    /// Whether the queue's quota and share count this resource.
    pub fn counts(&self, queue: QueueId, resource: &str) -> bool {
        match &self.branches[queue].own.customs {
            Some(customs) => customs.counts.contains(resource),
            None => is_accelerator(resource) || self.in_quotas.contains(resource),
        }
    }

    /// Whether a gang may be lent room, since it can be evicted from it.
    pub fn gives_back(&self, ticket: Ticket) -> bool {
        let is_reclaimable = |queue: QueueId| self.branches[queue].allows(|customs| customs.is_reclaimable);
        ticket.disruption.is_preemptible() && ticket.queue.is_none_or(is_reclaimable)
    }

    /// Whether the first is the second or lies under it.
    pub fn is_within(&self, queue: QueueId, ancestor: QueueId) -> bool {
        self.branches[queue].path.contains(&ancestor)
    }

    /// Work that runs where its namespace is not admitted counts in the default queue, so it uses nobody's quota.
    pub fn ticket(&self, gang: &Gang) -> Ticket {
        let named = if *gang.terms.queue == *DEFAULT_QUEUE { Some(self.default) } else { self.find(&gang.terms.queue) };
        let queue = named.map(|id| if self.refuser(id, &gang.id.namespace).is_some() { self.default } else { id });
        let branch = &self.branches[queue.unwrap_or(self.default)];
        Ticket {
            queue,
            priority: gang.priority.min(branch.max_priority),
            disruption: gang.terms.disruption.unwrap_or(branch.disruption).capped(branch.max_protection),
        }
    }

    /// Why the gang may not start in the queue that it names.
    pub fn barred(&self, gang: &Gang) -> Option<Reason> {
        let name = &gang.terms.queue;
        let Some(id) = self.find(name) else {
            let nearest = nearest(name, self.branches.iter().map(|branch| &*branch.name)).map(Name::from);
            return Some(Reason::UnknownQueue { name: name.clone(), nearest });
        };
        if let Some((queue, problem)) = self.branches[id].problem.clone() {
            return Some(Reason::InvalidQueue { queue, problem });
        }
        let queue = self.refuser(id, &gang.id.namespace)?.name.clone();
        Some(Reason::NotAdmitted { queue, namespace: gang.id.namespace.clone() })
    }

    /// The queue on the path that does not admit a namespace.
    pub fn refuser(&self, queue: QueueId, namespace: &str) -> Option<&Branch> {
        let matches = |pattern: &Name| match pattern.strip_suffix('*') {
            Some(prefix) => namespace.starts_with(prefix),
            None => **pattern == *namespace,
        };
        let mut path = self.branches[queue].path.iter().map(|&id| &self.branches[id]);
        path.find(|branch| branch.own.namespaces.as_ref().is_some_and(|allowed| !allowed.iter().any(matches)))
    }
}

fn branch(queues: &[(Name, Queue)], by_name: &FxHashMap<Name, QueueId>, id: QueueId) -> Branch {
    let (path, broken) = match path_up(queues, by_name, id) {
        Ok(path) => (path, None),
        Err(problem) => (vec![id], Some(problem)),
    };
    let upward = || path.iter().map(|&id| &queues[id].1);
    let faulty = path.iter().find_map(|&id| Some((queues[id].0.clone(), fault(&queues[id].1)?)));
    Branch {
        name: queues[id].0.clone(),
        own: queues[id].1.clone(),
        problem: faulty.or(broken),
        backing: queues[id].1.quota.clone(),
        keepers: Vec::new(),
        min_runtime: upward().find_map(|queue| queue.min_runtime),
        half_life: upward().find_map(|queue| queue.half_life).filter(|&half_life| half_life > 0),
        max_priority: upward().filter_map(|queue| queue.max_priority).min().unwrap_or(i32::MAX),
        max_protection: upward().filter_map(|queue| queue.max_protection).min().unwrap_or(Disruption::Never),
        disruption: upward().find_map(|queue| queue.disruption).unwrap_or_default(),
        path: path.iter().rev().copied().collect(),
    }
}

/// The queue, then each ancestor.
fn path_up(
    queues: &[(Name, Queue)],
    by_name: &FxHashMap<Name, QueueId>,
    id: QueueId,
) -> Result<Vec<QueueId>, (Name, String)> {
    let (mut path, mut at) = (vec![id], id);
    while let Some(parent) = &queues[at].1.parent {
        let Some(&next) = by_name.get(parent) else {
            let meant = nearest(parent, queues.iter().map(|(name, _)| &**name).filter(|name| **name != *queues[at].0));
            let hint = meant.map_or(String::new(), |meant| format!(", though `{meant}` does"));
            return Err((queues[at].0.clone(), format!("its parent `{parent}` does not exist{hint}")));
        };
        if let Some(first) = path.iter().position(|&seen| seen == next) {
            let names: Vec<_> = path[first..].iter().chain([&next]).map(|&id| &*queues[id].0).collect();
            return Err((queues[next].0.clone(), format!("its parents form a cycle ({})", names.join(" -> "))));
        }
        if path.len() == MAX_QUEUE_DEPTH {
            return Err((queues[id].0.clone(), format!("it is nested more than {MAX_QUEUE_DEPTH} queues deep")));
        }
        path.push(next);
        at = next;
    }
    Ok(path)
}

fn fault(queue: &Queue) -> Option<String> {
    let above_limit = queue.quota.iter().find_map(|(resource, &quota)| {
        let limit = *queue.limit.get(resource).filter(|&&limit| limit < quota)?;
        Some(format!("its quota of {} is above its limit of {}", describe(resource, quota), describe(resource, limit)))
    });
    let bad_weight = !(queue.weight.is_finite() && queue.weight >= 0.0);
    queue.fault.clone().or(above_limit).or_else(|| bad_weight.then(|| "its weight must be a number from 0 up".into()))
}
