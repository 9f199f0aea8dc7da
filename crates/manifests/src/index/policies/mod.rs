//! Other schedulers' queues and topologies, as they bear on nodes and gangs.

mod admission;
mod flavors;
mod pod_sets;
mod priority;
mod queues;
mod tiers;
mod trials;

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::ops::Range;

use closeranks_engine::{Gang, GangId, Name, Node, Reason};
use rustc_hash::FxHashSet;

use super::Index;
use crate::kind::{Key, Kind};
use crate::policies::claim::DEFAULT_LOCAL_QUEUE;
use crate::policies::{PolicyKind, Record};
use crate::rules::{Dialect, worst};
use crate::scope::Scope;
use crate::workloads::Workload;

#[derive(Default)]
pub(super) struct Policies {
    records: BTreeMap<Key, Record>,
    queues: queues::Queues,
    tiers: tiers::Tiers,
    trials: RefCell<trials::Trials>,
    /// The gangs whose rules name labels that no Topology lists, so that their levels follow from the nodes.
    pub on_labels: RefCell<FxHashSet<GangId>>,
}

impl Policies {
    pub fn has_work(&self) -> bool {
        self.queues.is_stale || self.tiers.is_stale || self.trials.borrow().has_work()
    }

    /// To be called when one of closeranks' own Queues comes or goes, since it takes the place of any of its name.
    pub fn reconsider_queues(&mut self) {
        self.queues.is_stale |= !self.records.is_empty();
    }

    fn get(&self, kind: PolicyKind, namespace: &Name, name: &Name) -> Option<&Record> {
        self.records.get(&Key { kind: Kind::Policy(kind), namespace: namespace.clone(), name: name.clone() })
    }

    /// For a kind that has no namespaces.
    fn named(&self, kind: PolicyKind, name: &Name) -> Option<&Record> {
        self.get(kind, &Name::default(), name)
    }

    fn all(&self, kind: PolicyKind) -> impl Iterator<Item = (&Key, &Record)> {
        let first = Key { kind: Kind::Policy(kind), namespace: Name::default(), name: Name::default() };
        self.records.range(first..).take_while(move |(key, _)| key.kind == Kind::Policy(kind))
    }

    fn any(&self, kind: PolicyKind) -> bool {
        self.all(kind).next().is_some()
    }
}

impl Index {
    pub(super) fn set_policy(&mut self, key: &Key, record: Option<Record>) {
        // Their statuses change all the time.
        if self.policies.records.get(key) == record.as_ref() {
            return;
        }
        match key.kind {
            Kind::Policy(PolicyKind::HyperNode) => self.policies.tiers.is_stale = true,
            _ => self.policies.queues.is_stale = true,
        }
        if key.kind == Kind::Policy(PolicyKind::KueueTopology) {
            let declared = if let Some(Record::Topology(declared)) = &record { Some(declared.clone()) } else { None };
            self.declare_topology(Dialect::Kueue, &key.name, declared);
        }
        match record {
            Some(record) => self.policies.records.insert(key.clone(), record),
            None => self.policies.records.remove(key),
        };
    }

    /// Called before gangs are assembled.
    pub(super) fn review_policies(&mut self) {
        self.review_tiers();
        self.review_queues();
        self.review_trials();
        if self.labels_changed {
            let gangs = self.policies.on_labels.take();
            self.stale.extend(gangs.into_iter().filter(|id| self.entries.contains_key(id)));
        }
    }

    /// Sees each node as it was read, before it is kept.
    pub(super) fn relabel(&mut self, name: &Name, mut node: Option<&mut Node>) {
        if self.policies.records.is_empty() {
            return;
        }
        self.policies.tiers.place(name, node.as_deref_mut());
        let (before, after) = (self.nodes.get(name), node.as_deref());
        self.policies.queues.may_be_stale |=
            before.map(|node| &node.allocatable) != after.map(|node| &node.allocatable);
        self.policies.trials.get_mut().is_disturbed |= before != after;
    }

    /// Called once the gang has its members, its tree and its priority. Leaves it with what its dialect makes of its
    /// queue, its disruption and its topology, which closeranks' own annotations may yet overrule.
    pub(super) fn settle_dialect(
        &self,
        gang: &mut Gang,
        workload: &Workload,
        warnings: &mut Vec<String>,
    ) -> Option<Reason> {
        let by_rules = worst([
            pod_sets::settle(gang, workload, warnings).err(),
            self.settle_tiers(gang, workload, warnings).err(),
        ]);
        let named = self.named_queue(&gang.id, workload);
        let by_class = self.settle_class(gang, workload, named.as_ref().map(|named| named.0), warnings).err();
        let by_queue = self.settle_queue(gang, workload, named.as_ref(), warnings).err();
        self.settle_protection(gang, workload, named.map(|named| named.0));
        // A gang that has started may replace its members, whatever has become of its queue.
        worst([by_rules, by_queue.or(by_class).filter(|_| !gang.is_unfinished())])
    }

    /// Whether a suspended workload only waits for an admission that is closeranks' to give.
    pub(super) fn admits(&self, workload: &Workload) -> bool {
        let source = workload.source.as_ref().filter(|_| self.scope == Scope::Files && !workload.marked);
        let is_kueues = |namespace: &Name| self.local_queue_of(namespace, workload).is_some();
        // Once claimed, it is suspended only by someone who means it.
        source.is_some_and(|source| is_kueues(&source.key.namespace)) && !workload.is_claimed()
    }

    /// Whether jobs of this namespace that name no queue are Kueue's all the same.
    pub fn has_default_local_queue(&self, namespace: &Name) -> bool {
        let policies = &self.policies;
        !policies.records.is_empty()
            && policies.get(PolicyKind::LocalQueue, namespace, &DEFAULT_LOCAL_QUEUE.into()).is_some()
    }
}

/// The ranks of each role that has members.
fn role_ranks(gang: &Gang) -> Vec<(Name, Range<usize>)> {
    let mut next = 0;
    let runs = gang.members.chunk_by(|a, b| a.role == b.role).map(|run| {
        next += run.len();
        (run[0].role.clone(), next - run.len()..next)
    });
    runs.collect()
}

fn awaiting(culprit: &str, what: String) -> Reason {
    Reason::Awaiting { culprit: culprit.into(), what }
}
