//! The pods whose gang depends on more than their own labels: on their owner's parent, or on what their owner states.
//!
//! They are kept as they were read, and offered again whenever that changes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use closeranks_engine::GangId;
use rustc_hash::FxHashMap;

use crate::index::Index;
use crate::kind::{Key, Kind};
use crate::membership::Owner;
use crate::pod::{Phase, Pod};
use crate::rules::Stated;
use crate::workloads::{WORKER, ordinal};

/// The pods of one owner.
#[derive(Default)]
pub(super) struct Family {
    /// As they were read.
    pods: BTreeMap<Key, Pod>,
    /// It outlasts the owner, whose pods go a little later.
    home: Home,
    /// How many pods each group of a LeaderWorkerSet has.
    groups: BTreeMap<u32, usize>,
    /// In files: the pods that are taken to exist.
    made: BTreeSet<Key>,
}

#[derive(Default)]
pub(super) struct Families {
    pub by_owner: FxHashMap<Key, Family>,
    owner_of: FxHashMap<Key, Key>,
}

#[derive(Clone, Default, PartialEq)]
enum Home {
    #[default]
    AsLabelled,
    /// The same seats, in the gang of their owner's parent.
    Under(GangId),
    /// The one gang of a Deployment or StatefulSet.
    Together(GangId),
    /// Their own gangs, with their owner's rules.
    Ruled(Arc<Stated>),
}

impl Family {
    pub fn keys(&self) -> impl Iterator<Item = &Key> {
        self.pods.keys().chain(&self.made)
    }

    pub fn has_pods(&self) -> bool {
        !self.pods.is_empty()
    }

    pub fn groups(&self) -> impl Iterator<Item = u32> {
        self.groups.keys().copied()
    }

    /// Returns the group that has just got its first pod, or lost its last.
    fn count(&mut self, owner: &Key, pod: &Pod, is_added: bool) -> Option<u32> {
        let group = ordinal(&pod.member.as_ref().filter(|_| owner.kind == Kind::LeaderWorkerSet)?.gang.name)?;
        let before = self.groups.remove(&group).unwrap_or(0);
        let now = if is_added { before + 1 } else { before.saturating_sub(1) };
        self.groups.extend((now > 0).then_some((group, now)));
        (before == 0 || now == 0).then_some(group)
    }
}

impl Index {
    /// Every pod as it was read comes through here.
    pub(in crate::index) fn adopt_pod(&mut self, key: &Key, pod: Option<Pod>) {
        let owner = pod.as_ref().and_then(|pod| pod.member.as_ref()?.family.as_deref());
        let owner = owner.filter(|owner| !self.stands_alone(owner)).cloned();
        let left = self.owners.families.owner_of.remove(key);
        let before = left.as_ref().and_then(|left| self.owners.families.by_owner.get_mut(left)?.pods.remove(key));
        let is_same = left == owner && gang_of(before.as_ref()) == gang_of(pod.as_ref());
        match owner.zip(pod.as_ref()) {
            Some((owner, read)) => self.join(&owner, read, !is_same),
            None => self.offer_pod(key, pod),
        }
        if let Some((left, before)) = left.zip(before).filter(|_| !is_same) {
            self.note_change(&left, &before, false);
        }
    }

    /// Call when the owner has changed.
    pub(super) fn settle_family(&mut self, owner: &Key, is_there: bool) {
        if is_there && self.stands_alone(owner) {
            // Nothing more will come of keeping them.
            let Some(family) = self.owners.families.by_owner.remove(owner) else { return };
            for (key, pod) in family.pods {
                self.owners.families.owner_of.remove(&key);
                if family.home != Home::AsLabelled {
                    self.offer_pod(&key, Some(pod));
                }
            }
            return;
        }
        let home = self.home_of(owner);
        if let Some(family) = self.owners.families.by_owner.get_mut(owner).filter(|it| is_there && it.home != home) {
            family.home = home.clone();
            let pods: Vec<_> = family.pods.values().cloned().collect();
            pods.into_iter().for_each(|pod| self.offer_pod(&pod.key.clone(), Some(housed(pod, &home))));
        }
        self.make_pods(owner, &home);
    }

    /// It is known, and is the gang that its pods name.
    fn stands_alone(&self, owner: &Key) -> bool {
        !matches!(owner.kind, Kind::Deployment | Kind::StatefulSet)
            && !self.owners.kept.contains_key(owner)
            && self.has_object(owner)
    }

    fn home_of(&self, owner: &Key) -> Home {
        match (self.owners.replicated.get(owner), self.owners.kept.get(owner).map(|kept| kept.gang(owner))) {
            (Some((_, true)), _) => Home::Together(owner.gang()),
            (Some((replicas, false)), _) => Home::Ruled(replicas.rules.clone()),
            (None, Some(gang)) if gang != owner.gang() => Home::Under(gang),
            _ => Home::AsLabelled,
        }
    }

    fn join(&mut self, owner: &Key, pod: &Pod, is_new: bool) {
        if !self.owners.families.by_owner.contains_key(owner) {
            let family = Family { home: self.home_of(owner), ..Family::default() };
            self.owners.families.by_owner.insert(owner.clone(), family);
        }
        let Some(family) = self.owners.families.by_owner.get_mut(owner) else { return };
        family.pods.insert(pod.key.clone(), pod.clone());
        self.owners.families.owner_of.insert(pod.key.clone(), owner.clone());
        family.made.remove(&pod.key);
        let stood_for = match owner.kind == Kind::Deployment && is_new && pod.phase == Phase::Active {
            true => family.made.iter().max_by_key(|made| (made.name.len(), *made)).cloned(),
            false => None,
        };
        let housed = housed(pod.clone(), &family.home);
        if let Some(made) = stood_for.filter(|made| family.made.remove(made)) {
            self.offer_pod(&made, None);
        }
        self.offer_pod(&pod.key, Some(housed));
        if is_new {
            self.note_change(owner, pod, true);
        }
    }

    /// Some gangs are declared only while they have pods.
    fn note_change(&mut self, owner: &Key, pod: &Pod, is_added: bool) {
        let Some(family) = self.owners.families.by_owner.get_mut(owner) else { return };
        let declared = self.owners.groups.get(owner);
        let surges = family.count(owner, pod, is_added).is_some_and(|at| declared.is_some_and(|&count| at >= count));
        let is_first_or_last = family.pods.len() == usize::from(is_added) && owner.kind.may_be_handed_over();
        if family.keys().next().is_none() {
            self.owners.families.by_owner.remove(owner);
        }
        if let Some(kept) = self.owners.kept.get(owner).filter(|_| surges || is_first_or_last) {
            self.redeclare(&kept.parent.clone().unwrap_or_else(|| owner.clone()));
        }
    }

    /// In files, makes up the pods that a Deployment or StatefulSet lacks.
    fn make_pods(&mut self, owner: &Key, home: &Home) {
        let families = &mut self.owners.families.by_owner;
        let gone = families.get_mut(owner).map(|family| std::mem::take(&mut family.made)).unwrap_or_default();
        let mut made = Vec::new();
        if let Some((replicas, _)) = self.owners.replicated.get(owner) {
            let real = families.get(owner).map(|family| &family.pods);
            let running = real.into_iter().flatten().filter(|(_, pod)| pod.phase == Phase::Active).count();
            let pods = replicas.names(owner).filter_map(|name| replicas.pod(owner, &name));
            match owner.kind {
                Kind::Deployment => made.extend(pods.take((replicas.count as usize).saturating_sub(running))),
                _ => made.extend(pods.filter(|pod| !self.pods.contains_key(&pod.key) || gone.contains(&pod.key))),
            }
        }
        if !made.is_empty() {
            let family = families.entry(owner.clone()).or_default();
            (family.home, family.made) = (home.clone(), made.iter().map(|pod| pod.key.clone()).collect());
        }
        gone.iter().for_each(|key| self.offer_pod(key, None));
        made.into_iter().for_each(|pod| self.offer_pod(&pod.key.clone(), Some(housed(pod, home))));
    }
}

fn gang_of(pod: Option<&Pod>) -> Option<&GangId> {
    Some(&pod?.member.as_ref()?.gang)
}

fn housed(mut pod: Pod, home: &Home) -> Pod {
    let Some(member) = pod.member.as_deref_mut() else { return pod };
    match (home, &mut member.seat.owner) {
        (Home::Under(gang), _) => member.gang = gang.clone(),
        (Home::Together(gang), Owner::Pods(tags)) if !tags.named => {
            member.seat.index = ordinal(&pod.key.name).filter(|_| *gang.kind == *Kind::StatefulSet.name());
            (member.gang, member.seat.owner) = (gang.clone(), Owner::Object { uid: None });
            member.seat.role = WORKER.into();
        }
        (Home::Ruled(rules), Owner::Pods(tags)) => {
            tags.rules.minimum = tags.rules.minimum.or(rules.minimum.filter(|_| tags.named));
            tags.rules.inherit(rules);
        }
        _ => {}
    }
    pod
}
