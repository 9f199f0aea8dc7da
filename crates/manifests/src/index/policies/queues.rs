//! Other schedulers' queues in the world, and which of them a gang is in.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{
    Amounts, CPU, Confinement, DEFAULT_QUEUE, DEFAULT_QUEUE_ALIAS, Gang, GangId, MAX_QUEUE_DEPTH, MEMORY, Name, Queue,
    Reason, Requirement, Subject, Test, is_accelerator,
};

use super::{Index, awaiting};
use crate::index::needs::reshape;
use crate::policies::{PolicyKind, Record, cohorts, faulty, kai, volcano};
use crate::rules::{Dialect, clipped, malformed};
use crate::scope::Scope;
use crate::workloads::Workload;

const NODE_GROUP: &str = "volcano.sh/nodegroup-name";

/// The kind and name of the object that a queue stands for.
type Origin = (PolicyKind, Name);

#[derive(Default)]
pub(super) struct Queues {
    pub is_stale: bool,
    /// The cluster's size has changed.
    pub may_be_stale: bool,
    /// What each is called in the world.
    names: BTreeMap<Origin, Name>,
    /// By that name. Not those whose place one of closeranks' own Queues has taken.
    published: BTreeMap<Name, (Origin, Queue)>,
    parents: BTreeSet<Name>,
}

impl Queues {
    pub fn name_of(&self, kind: PolicyKind, name: &Name) -> Option<&Name> {
        self.names.get(&(kind, name.clone()))
    }

    pub fn get(&self, name: &str) -> Option<&(Origin, Queue)> {
        self.published.get(name)
    }
}

impl Index {
    pub(super) fn review_queues(&mut self) {
        let is_stale = std::mem::take(&mut self.policies.queues.is_stale);
        let goes_by_size = || self.policies.any(PolicyKind::KaiQueue) || self.policies.any(PolicyKind::VolcanoQueue);
        if !(is_stale || (self.policies.queues.may_be_stale && goes_by_size())) {
            return;
        }
        let mut totals = Amounts::new();
        for view in self.nodes.keys().filter_map(|name| self.world.node(name)) {
            for (resource, amount) in view.node.allocatable.iter() {
                totals.entry(resource.clone()).and_modify(|sum| *sum = sum.saturating_add(amount)).or_insert(amount);
            }
        }
        let translated = [self.kai_queues(&totals), self.kueue_queues(), self.volcano_queues(&totals)].concat();
        let queues = self.link(translated);
        for name in self.policies.queues.published.keys() {
            if !queues.published.contains_key(name) && !self.queues.contains_key(name) {
                self.world.remove_queue(name);
            }
        }
        queues.published.iter().for_each(|(name, (_, queue))| self.world.set_queue(name.clone(), queue.clone()));
        self.policies.queues = queues;
        if is_stale {
            self.stale.extend(self.entries.keys().cloned());
        }
    }

    /// Gives each its own name if that is free. Work that names no queue never lands in one, so `default` is not.
    fn link(&self, translated: Vec<(Origin, Queue)>) -> Queues {
        let (mut queues, mut taken) = (Queues::default(), BTreeSet::new());
        for ((kind, name), _) in &translated {
            let whose = match kind {
                PolicyKind::KaiQueue => "KAI",
                PolicyKind::VolcanoQueue => "Volcano",
                PolicyKind::Cohort => "cohort",
                _ => "Kueue",
            };
            let is_free = self.queues.contains_key(name) || (&**name != DEFAULT_QUEUE && taken.insert(name));
            let called = if is_free { name.clone() } else { format!("{name} ({whose})").into() };
            queues.names.insert((*kind, name.clone()), called);
        }
        for (origin, mut queue) in translated {
            let above = if origin.0 == PolicyKind::ClusterQueue { PolicyKind::Cohort } else { origin.0 };
            queue.parent = queue.parent.map(|parent| queues.name_of(above, &parent).cloned().unwrap_or(parent));
            queues.parents.extend(queue.parent.clone());
            let name = queues.names.get(&origin).filter(|name| !self.queues.contains_key(*name)).cloned();
            queues.published.extend(name.map(|name| (name, (origin, queue))));
        }
        queues
    }

    fn kai_queues(&self, totals: &Amounts) -> Vec<(Origin, Queue)> {
        let mut gpus = Vec::from_iter(kai::GPUS.into_iter().filter(|&gpu| totals.contains_key(gpu)));
        gpus.extend(gpus.is_empty().then_some(kai::GPUS[0]));
        let parent = |queue: &kai::Queue| match self.policies.named(PolicyKind::KaiQueue, queue.parent.as_ref()?)? {
            Record::KaiQueue(parent) => Some(parent),
            _ => None,
        };
        self.translate(PolicyKind::KaiQueue, |record| {
            let Record::KaiQueue(queue) = record else { return None };
            let mut upward = std::iter::successors(Some(queue), |&queue| parent(queue)).take(MAX_QUEUE_DEPTH);
            Some(queue.translate(&gpus, upward.find_map(|queue| queue.reclaim_min_runtime).unwrap_or(0)))
        })
    }

    fn kueue_queues(&self) -> Vec<(Origin, Queue)> {
        let kinds = [PolicyKind::ClusterQueue, PolicyKind::Cohort];
        let pools = [false, true].into_iter().filter(|_| self.scope.reads_kueue()).flat_map(|is_cohort| {
            self.policies.all(kinds[usize::from(is_cohort)]).filter_map(move |(key, record)| match record {
                Record::Pool(pool) => Some(((is_cohort, key.name.clone()), Ok(pool))),
                Record::Broken(why) => Some(((is_cohort, key.name.clone()), Err(why.as_str()))),
                _ => None,
            })
        });
        let queues = cohorts::translate(&pools.collect()).into_iter();
        queues.map(|((is_cohort, name), queue)| ((kinds[usize::from(is_cohort)], name), queue)).collect()
    }

    fn volcano_queues(&self, totals: &Amounts) -> Vec<(Origin, Queue)> {
        let all = || {
            self.policies.all(PolicyKind::VolcanoQueue).filter_map(|(_, record)| match record {
                Record::VolcanoQueue(queue) => Some(queue),
                _ => None,
            })
        };
        let mut shared = BTreeSet::from_iter(all().flat_map(|queue| queue.quota.keys().cloned()));
        shared.extend(totals.keys().filter(|resource| is_accelerator(resource)).cloned());
        if shared.is_empty() {
            shared.extend([CPU.into(), MEMORY.into()]);
        }
        let mut queues = self.translate(PolicyKind::VolcanoQueue, |record| match record {
            Record::VolcanoQueue(queue) => Some(queue.translate(&shared)),
            _ => None,
        });
        // Volcano makes `root` and `default` itself, so files may lack them.
        let guaranteed = BTreeSet::from_iter(all().flat_map(|queue| queue.guarantee.keys()));
        let needs_root = !guaranteed.is_empty() || all().any(|queue| queue.parent.as_deref() == Some(volcano::ROOT));
        for name in [(DEFAULT_QUEUE, !queues.is_empty()), (volcano::ROOT, needs_root)] {
            if name.1 && queues.iter().all(|((_, own), _)| **own != *name.0) {
                queues.push(((PolicyKind::VolcanoQueue, name.0.into()), volcano::Queue::default().translate(&shared)));
            }
        }
        let has_root = queues.iter().any(|((_, name), _)| **name == *volcano::ROOT);
        for ((_, name), queue) in queues.iter_mut().filter(|_| has_root) {
            if **name != *volcano::ROOT {
                queue.parent.get_or_insert_with(|| volcano::ROOT.into());
                continue;
            }
            // A guarantee is kept from the other queues as a part of the whole cluster.
            queue.quota.clear();
            for (resource, &total) in totals.iter().filter(|(resource, _)| guaranteed.contains(resource)) {
                queue.limit.entry(resource.clone()).and_modify(|limit| *limit = total.min(*limit)).or_insert(total);
            }
        }
        queues
    }

    fn translate(&self, kind: PolicyKind, queue: impl Fn(&Record) -> Option<Queue>) -> Vec<(Origin, Queue)> {
        let queues = self.policies.all(kind).filter_map(|(key, record)| {
            let queue = if let Record::Broken(why) = record { faulty(why) } else { queue(record)? };
            Some(((kind, key.name.clone()), queue))
        });
        queues.collect()
    }

    /// The other scheduler's queue that a workload names, or that its own scheduler would put it in.
    pub(super) fn named_queue(&self, id: &GangId, workload: &Workload) -> Option<(Dialect, Name)> {
        let mut stated = workload.all_rules().filter_map(|rules| rules.foreign_queue.as_ref());
        let local = || Some((Dialect::Kueue, self.local_queue_of(&id.namespace, workload)?));
        let names = |scheduler: &str| workload.roles.iter().any(|role| *role.template.scheduler == *scheduler);
        let by_project = || {
            let project = workload.all_rules().find_map(|rules| rules.hints.project.as_ref())?;
            // Anybody's job may have such a label.
            let is_kais = names("kai-scheduler") || workload.all_rules().any(|rules| rules.dialect == Dialect::Kai);
            is_kais.then(|| (Dialect::Kai, project.clone()))
        };
        (local().or_else(|| stated.find(|(dialect, _)| *dialect != Dialect::Kueue).cloned()))
            .or_else(|| by_project().filter(|_| self.policies.any(PolicyKind::KaiQueue)))
            .or_else(|| names("kai-scheduler").then(|| (Dialect::Kai, DEFAULT_QUEUE_ALIAS.into())))
            .or_else(|| names("volcano").then(|| (Dialect::Volcano, DEFAULT_QUEUE.into())))
    }

    /// Puts the gang in its queue, and holds it to what that queue says beyond quotas and limits.
    pub(super) fn settle_queue(
        &self,
        gang: &mut Gang,
        workload: &Workload,
        named: Option<&(Dialect, Name)>,
        warnings: &mut Vec<String>,
    ) -> Result<(), Reason> {
        match (workload.all_rules().find_map(|rules| rules.queue.as_ref()), named) {
            (Some(own), _) => gang.terms.queue = own.clone(),
            (None, Some((Dialect::Kueue, local))) => return self.enter_local_queue(gang, workload, local, warnings),
            (None, Some((dialect, name))) => self.enter_queue(gang, *dialect, name, warnings),
            (None, None) => return Ok(()),
        }
        let Some(((kind, name), _)) = self.policies.queues.get(&gang.terms.queue) else { return Ok(()) };
        if self.policies.queues.parents.contains(&gang.terms.queue) || *kind == PolicyKind::Cohort {
            return Err(malformed(name, format!("Queue {name} has queues below it, and only those take work")));
        }
        self.remark(*kind, name, warnings);
        match self.policies.named(*kind, name) {
            Some(Record::Pool(pool)) => self.enter_cluster_queue(gang, workload, (name, pool), warnings),
            Some(Record::VolcanoQueue(queue)) => enter_volcano_queue(gang, name, queue),
            _ => Ok(()),
        }
    }

    fn enter_queue(&self, gang: &mut Gang, dialect: Dialect, name: &Name, warnings: &mut Vec<String>) {
        let kind = if dialect == Dialect::Kai { PolicyKind::KaiQueue } else { PolicyKind::VolcanoQueue };
        let called = self.policies.queues.name_of(kind, name);
        // In the default queue it would be borrowing, so deleting a Queue would get its running work evicted.
        if self.policies.any(kind) || self.queues.contains_key(name) || self.ran_in(gang) == Some(name) {
            gang.terms.queue = called.unwrap_or(name).clone();
        } else if ![DEFAULT_QUEUE, DEFAULT_QUEUE_ALIAS].contains(&&**name) {
            warnings.push(format!(
                "none of {} Queues is known, so no quota or limit of `{}` applies; a closeranks Queue of that name would",
                dialect.owner(),
                clipped(name)
            ));
        }
    }

    /// In files these are said once, where the queue is written.
    pub(super) fn remark(&self, kind: PolicyKind, name: &Name, warnings: &mut Vec<String>) {
        let record = self.policies.named(kind, name).filter(|_| self.scope != Scope::Files);
        let remarks = record.into_iter().flat_map(Record::remarks);
        warnings.extend(remarks.map(|remark| format!("in queue {name}, {}", remark.text)));
    }
}

fn enter_volcano_queue(gang: &mut Gang, name: &Name, queue: &volcano::Queue) -> Result<(), Reason> {
    let [within, outside] = &queue.node_groups;
    let tests = [(within, Test::In(within.clone())), (outside, Test::NotIn(outside.clone()))];
    let tests = tests.into_iter().filter(|(groups, _)| !groups.is_empty());
    let term = Vec::from_iter(tests.map(|(_, test)| Requirement { subject: Subject::Label(NODE_GROUP.into()), test }));
    if !term.is_empty() {
        let groups = Confinement { what: format!("the node groups of queue {name}").into(), terms: vec![term] };
        reshape(gang, 0..gang.members.len(), |shape| shape.filter.confinements.push(groups.clone()));
    }
    if queue.is_closed { Err(awaiting(name, format!("queue {name} to be opened"))) } else { Ok(()) }
}
