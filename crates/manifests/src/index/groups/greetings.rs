//! The phases that Volcano's controllers wait for, on the PodGroups that are ours.

use std::collections::BTreeSet;

use closeranks_engine::{GangId, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Index;
use crate::groups::{Family, Greeting, GroupId, GroupKind, GroupPhase, Standing};
use crate::kind::{Key, Kind};
use crate::pod::Pod;

const VOLCANO: &str = "volcano";

#[derive(Default)]
pub(super) struct Greetings {
    /// The PodGroups that do not run yet.
    waiting: FxHashMap<Key, Standing>,
    /// Those of each owner.
    owned: FxHashMap<GangId, FxHashSet<Key>>,
    /// For each pod of ours that names a PodGroup: that, and whether the pod is bound.
    pods: FxHashMap<Key, (Key, bool)>,
    /// How many of those each PodGroup has, and how many are bound.
    counts: FxHashMap<Key, (usize, usize)>,
    stale: BTreeSet<Key>,
}

impl Greetings {
    pub fn notice_object(&mut self, key: &Key, standing: Option<Standing>) {
        let owner = |standing: &Standing| {
            let maker = standing.maker.as_ref()?;
            Some(GangId { name: maker.name.clone(), namespace: key.namespace.clone(), kind: maker.kind.clone() })
        };
        if let Some(owner) = self.waiting.remove(key).as_ref().and_then(owner)
            && self.owned.get_mut(&owner).is_some_and(|groups| groups.remove(key) && groups.is_empty())
        {
            self.owned.remove(&owner);
        }
        let Some(standing) = standing.filter(|standing| standing.phase != GroupPhase::Running) else { return };
        if let Some(owner) = owner(&standing) {
            self.owned.entry(owner).or_default().insert(key.clone());
        }
        self.waiting.insert(key.clone(), standing);
        self.stale.insert(key.clone());
    }

    pub fn notice_owner(&mut self, id: &GangId) {
        self.stale.extend(self.owned.get(id).into_iter().flatten().cloned());
    }

    pub fn notice_group(&mut self, id: &GroupId) {
        if id.family == Family::Object(GroupKind::Volcano) {
            self.notice(id.key(GroupKind::Volcano));
        }
    }

    pub fn notice_pod(&mut self, key: &Key, pod: Option<&Pod>) {
        if let Some((group, was_bound)) = self.pods.remove(key)
            && let Some((pods, bound)) = self.counts.get_mut(&group)
        {
            (*pods, *bound) = (*pods - 1, *bound - usize::from(was_bound));
            if *pods == 0 {
                self.counts.remove(&group);
            }
        }
        let Some((pod, name)) = pod.and_then(|pod| Some((pod, group_name(pod)?))) else { return };
        let group = Key { kind: Kind::Group(GroupKind::Volcano), namespace: key.namespace.clone(), name: name.clone() };
        let (is_bound, (pods, bound)) =
            (pod.holder().is_some() && pod.node.is_some(), self.counts.entry(group.clone()).or_default());
        (*pods, *bound) = (*pods + 1, *bound + usize::from(is_bound));
        self.pods.insert(key.clone(), (group.clone(), is_bound));
        self.notice(group);
    }

    fn notice(&mut self, group: Key) {
        if self.waiting.contains_key(&group) {
            self.stale.insert(group);
        }
    }
}

impl Index {
    /// The phases that have become due since this was last called.
    pub fn take_greetings(&mut self) -> Vec<Greeting> {
        let stale = std::mem::take(&mut self.groups.greetings.stale);
        stale.iter().filter_map(|key| self.greeting(key)).collect()
    }

    /// The phase that a Volcano PodGroup should be given, if it is ours and is behind.
    pub fn greeting(&self, key: &Key) -> Option<Greeting> {
        let standing = self.groups.greetings.waiting.get(key)?;
        let counts = self.groups.greetings.counts.get(key);
        let is_ours = counts.is_some()
            || self.scope.names().iter().any(|name| name == VOLCANO)
            || self.groups.named_by.contains_key(&GroupId::of(GroupKind::Volcano, &key.namespace, &key.name))
            || self.serves_maker(key, standing);
        let runs = counts.is_some_and(|&(_, bound)| bound >= standing.least);
        let phase = if runs { GroupPhase::Running } else { GroupPhase::Inqueue };
        let greeting = || Greeting { key: key.clone(), resource_version: standing.resource_version.clone(), phase };
        (is_ours && phase > standing.phase).then(greeting)
    }

    /// Only an owner whose pods are ours has a workload.
    fn serves_maker(&self, key: &Key, standing: &Standing) -> bool {
        let Some(maker) = standing.maker.as_ref().filter(|maker| maker.uid.is_some()) else { return false };
        let job = Key { kind: Kind::Group(GroupKind::VolcanoJob), name: maker.name.clone(), ..key.clone() };
        let id = GangId { name: maker.name.clone(), namespace: key.namespace.clone(), kind: maker.kind.clone() };
        let job = self.groups.records.get(&job).and_then(|record| record.spec.as_ref()).map(|spec| &spec.head);
        let offered = self.groups.units.get(&id).and_then(|unit| unit.workload.as_deref());
        let passed = self.entries.get(&id).and_then(|entry| entry.workload.as_deref());
        [job, offered, passed].into_iter().flatten().any(|workload| {
            // One that could not be read may be anybody's.
            let is_read = workload.source.is_some() && (job.is_some() || !workload.roles.is_empty());
            is_read
                && workload.source.iter().map(|source| &source.uid).chain([&workload.uid]).any(|uid| *uid == maker.uid)
        })
    }
}

fn group_name(pod: &Pod) -> Option<&Name> {
    pod.member.as_ref()?.seat.template.joins.volcano.as_ref()
}
