//! What each queue uses and wants.

use std::collections::BTreeMap;

use crate::queues::Tally;
use crate::{Amounts, Customs, DEFAULT_QUEUE, Name, QueueReport, Reason, World, is_accelerator};

#[derive(Default)]
struct Sums {
    used: Tally,
    wanted: Tally,
    running: usize,
    waiting: usize,
}

impl World {
    /// Every queue that is described or that a gang names, and the default; by name. Costs the number of gangs.
    pub fn queues(&self) -> Vec<QueueReport> {
        let tree = self.queues.tree();
        let mut sums = BTreeMap::from_iter(tree.branches.iter().map(|branch| (&branch.name, Sums::default())));
        for gang in self.gangs.values() {
            let is_waiting = !gang.has_bound() && gang.has_pending();
            let names = match tree.ticket(gang).queue {
                Some(_) if is_waiting && matches!(tree.barred(gang), Some(Reason::NotAdmitted { .. })) => continue,
                Some(queue) => tree.branches[queue].path.iter().map(|&queue| &tree.branches[queue].name).collect(),
                None => vec![&gang.terms.queue],
            };
            let (used, wanted) = (self.usage(gang), Tally::of(gang, gang.missing().filter(|_| is_waiting)));
            for name in names {
                let sums = sums.entry(name).or_default();
                sums.used.add(&used, 1);
                sums.wanted.add(&wanted, 1);
                sums.running += usize::from(gang.has_bound());
                sums.waiting += usize::from(is_waiting);
            }
        }
        let is_limited = |resource: &str| tree.branches.iter().any(|branch| branch.own.limit.contains_key(resource));
        let report = |(name, sums): (&Name, Sums)| {
            let id = tree.find(name).or(tree.find(DEFAULT_QUEUE));
            let counts = |resource: &str| id.is_some_and(|id| tree.counts(id, resource));
            let shown = |tally: &Tally| -> Amounts {
                let counted = tally.iter().filter(|(r, _)| counts(r) || is_accelerator(r) || is_limited(r));
                counted.map(|(resource, amount)| (resource.clone(), amount)).collect()
            };
            let branch = tree.find(name).map(|queue| &tree.branches[queue]);
            let problem = match branch {
                Some(branch) => branch.problem.clone().map(|(queue, problem)| Reason::InvalidQueue { queue, problem }),
                None => Some(Reason::UnknownQueue { name: name.clone(), nearest: None }),
            };
            let counted = sums.used.iter().filter(|(resource, _)| counts(resource) || is_accelerator(resource));
            let above = counted.map(|(r, used)| (r.clone(), used.saturating_sub(branch.map_or(0, |b| b.quota(r)))));
            let history = branch.and_then(|branch| self.queues.history(branch)).cloned().map(|mut history| {
                history.mean.retain(|resource, _| counts(resource));
                history
            });
            QueueReport {
                name: name.clone(),
                path: branch.map_or_else(
                    || vec![name.clone()],
                    |branch| branch.path.iter().map(|&queue| tree.branches[queue].name.clone()).collect(),
                ),
                described: self.queues.described(name).cloned().map(|mut queue| {
                    queue.quota.retain(|_, &mut amount| amount != Customs::UNLIMITED || queue.customs.is_none());
                    queue
                }),
                problem: problem.map(|problem| problem.to_string()),
                used: shown(&sums.used),
                borrowed: above.filter(|&(_, amount)| amount > 0).collect(),
                wanted: shown(&sums.wanted),
                running: sums.running,
                waiting: sums.waiting,
                history,
            }
        };
        sums.into_iter().map(report).collect()
    }
}
