//! Joins workloads and pods to the groups that they name, before they become gangs.
//!
//! What names no group passes straight through. The rest is kept as it was offered, in units, and each group that
//! something has happened to is formed again before the next gangs are assembled.

mod forming;
mod greetings;
mod objects;

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{GangId, Millis, Name};
use rustc_hash::FxHashMap;

use super::Index;
use crate::groups::forming::Place;
use crate::groups::{GroupId, GroupKind, Record};
use crate::kind::{Key, Kind};
use crate::membership::{Owner, Seat};
use crate::pod::Pod;
use crate::template::Template;
use crate::workloads::Workload;

#[derive(Default)]
pub(super) struct Groups {
    records: FxHashMap<Key, Record>,
    /// The PodGroups and CompositePodGroups that name each CompositePodGroup as their parent.
    children: BTreeMap<GroupId, BTreeSet<GroupId>>,
    /// The PodCliqueSet that would make each PodGang.
    foreseen: BTreeMap<GroupId, Key>,
    units: FxHashMap<GangId, Unit>,
    unit_of: FxHashMap<Key, GangId>,
    /// The units that name each group.
    named_by: BTreeMap<GroupId, BTreeSet<GangId>>,
    /// The gang of each group that has one of its own, and the other way round.
    gangs: BTreeMap<GroupId, GangId>,
    claims: FxHashMap<GangId, GroupId>,
    stale_units: BTreeSet<GangId>,
    stale: BTreeSet<GroupId>,
    /// When groups stop keeping room for pods that have not come.
    timers: BTreeSet<(Millis, GroupId)>,
    is_blind_to_kai: bool,
    greetings: greetings::Greetings,
}

/// What would be one gang if it named no group.
#[derive(Default)]
struct Unit {
    workload: Option<Box<Workload>>,
    pods: FxHashMap<Key, Offered>,
    groups: BTreeSet<GroupId>,
}

struct Offered {
    seat: Seat,
    /// Where it is instead.
    moved: Option<(GangId, Place)>,
}

impl Groups {
    pub fn has_work(&self) -> bool {
        !self.stale.is_empty() || !self.stale_units.is_empty()
    }
}

impl Unit {
    fn templates(&self) -> impl Iterator<Item = &Template> {
        let declared = self.workload.iter().flat_map(|workload| templates(workload));
        declared.chain(self.pods.values().map(|pod| &pod.seat.template))
    }
}

impl Offered {
    /// Gives a pod the membership that it has now.
    fn seat(&self, unit: &GangId, pod: &mut Pod) {
        let Some(member) = &mut pod.member else { return };
        (member.gang, member.seat) = match self.moved.clone() {
            Some((gang, Place { role, copy, index })) => {
                (gang, Seat { owner: Owner::Object { uid: None }, role, copy, index, ..self.seat.clone() })
            }
            None => (unit.clone(), self.seat.clone()),
        };
    }
}

impl Index {
    /// Every workload that an owner declares comes through here.
    pub(super) fn offer_workload(&mut self, id: GangId, workload: Option<Box<Workload>>) {
        self.groups.greetings.notice_owner(&id);
        if self.groups.claims.contains_key(&id) && !(workload.is_some() && self.make_way(&id)) {
            return;
        }
        let names_group = workload.iter().flat_map(|workload| templates(workload)).any(|t| t.joins.group.is_some());
        if !names_group && !self.groups.units.contains_key(&id) {
            return self.set_workload(id, workload);
        }
        let unit = self.unit(&id);
        if unit.workload != workload {
            unit.workload = workload;
            self.groups.stale_units.insert(id);
        }
    }

    /// And every pod as it was read.
    pub(super) fn offer_pod(&mut self, key: &Key, mut pod: Option<Pod>) {
        self.groups.greetings.notice_pod(key, pod.as_ref());
        let member = pod.as_ref().and_then(|pod| pod.member.as_deref());
        member.iter().for_each(|member| _ = self.make_way(&member.gang));
        let member = member.filter(|member| {
            member.seat.template.joins.group.is_some() || self.groups.units.contains_key(&member.gang)
        });
        let id = member.map(|member| member.gang.clone());
        id.iter().for_each(|id| _ = self.unit(id));

        let groups = &mut self.groups;
        let was_in = groups.unit_of.remove(key);
        let before = was_in.as_ref().and_then(|id| groups.units.get_mut(id)?.pods.remove(key)).filter(|_| was_in == id);
        let state = |pod: &Pod| (pod.uid.clone(), pod.phase, pod.node.is_some());
        let is_same = before.as_ref().zip(member).is_some_and(|(before, member)| before.seat == member.seat)
            && self.pods.get(key).map(state) == pod.as_ref().map(state);
        if !is_same {
            groups.stale_units.extend(was_in.into_iter().chain(id.clone()));
        }
        // It stays where it was until its group is formed again, since its bind may be under way.
        let offered = member.map(|member| Offered { seat: member.seat.clone(), moved: before.and_then(|b| b.moved) });
        if let (Some(id), Some(offered), Some(pod)) = (id, offered, &mut pod) {
            offered.seat(&id, pod);
            groups.units.entry(id.clone()).or_default().pods.insert(key.clone(), offered);
            groups.unit_of.insert(key.clone(), id);
        }
        self.set_pod(key, pod);
    }

    /// Called before each round of assembling gangs.
    pub(super) fn review_groups(&mut self) {
        let is_blind = self.unseen.contains(&Kind::Group(GroupKind::Kai));
        if std::mem::replace(&mut self.groups.is_blind_to_kai, is_blind) != is_blind {
            self.groups.stale.extend(self.groups.named_by.keys().cloned());
        }
        while self.groups.timers.first().is_some_and(|(at, _)| self.now.is_some_and(|now| *at <= now)) {
            self.groups.stale.extend(self.groups.timers.pop_first().map(|(_, group)| group));
        }
        while let Some(id) = self.groups.stale_units.pop_first() {
            self.review_unit(&id);
        }
        let mut roots = BTreeSet::new();
        for id in std::mem::take(&mut self.groups.stale) {
            let root = self.groups.root_of(&id);
            if root != id {
                self.claim(&id, None);
            }
            roots.insert(root);
        }
        roots.iter().for_each(|root| self.form(root));
    }

    /// The gangs that a group's gang is made of, as they would be on their own.
    pub(crate) fn parts_of<'a>(&'a self, id: &GangId) -> impl Iterator<Item = &'a GangId> + use<'a> {
        self.groups.claims.get(id).and_then(|group| self.groups.named_by.get(group)).into_iter().flatten()
    }

    /// The gang that has the pods of this one: itself, unless it is part of a group's.
    pub(super) fn gang_for(&self, id: GangId) -> GangId {
        let mut groups = self.groups.units.get(&id).into_iter().flat_map(|unit| &unit.groups);
        let is_own = self.entries.get(&id).is_some_and(|entry| entry.workload.is_some());
        groups
            .find_map(|group| self.groups.gangs.get(&self.groups.root_of(group)))
            .filter(|_| !is_own)
            .cloned()
            .unwrap_or(id)
    }

    /// A new unit takes over what has passed through until now.
    fn unit(&mut self, id: &GangId) -> &mut Unit {
        let Groups { units, unit_of, .. } = &mut self.groups;
        units.entry(id.clone()).or_insert_with(|| {
            let Some(entry) = self.entries.get(id) else { return Unit::default() };
            let offered = |key: &Key| {
                let seat = self.pods.get(key)?.member.as_ref()?.seat.clone();
                Some((key.clone(), Offered { seat, moved: None }))
            };
            let pods: FxHashMap<_, _> = entry.pods.iter().filter_map(offered).collect();
            unit_of.extend(pods.keys().map(|key| (key.clone(), id.clone())));
            Unit { workload: entry.workload.clone(), pods, groups: BTreeSet::new() }
        })
    }

    fn review_unit(&mut self, id: &GangId) {
        let Groups { units, named_by, stale, greetings, .. } = &mut self.groups;
        let Some(unit) = units.get_mut(id) else { return };
        let joins = unit.templates().filter_map(|template| template.joins.group.as_ref());
        let groups: BTreeSet<_> = joins.map(|join| join.id(&id.namespace)).collect();
        for group in unit.groups.difference(&groups) {
            if named_by.get_mut(group).is_some_and(|units| units.remove(id) && units.is_empty()) {
                named_by.remove(group);
            }
        }
        for group in groups.difference(&unit.groups) {
            named_by.entry(group.clone()).or_default().insert(id.clone());
            greetings.notice_group(group);
        }
        stale.extend(unit.groups.union(&groups).cloned());
        unit.groups = groups;
        if unit.groups.is_empty() {
            self.let_through(id);
            let pods = self.groups.units.remove(id).into_iter().flat_map(|unit| unit.pods);
            pods.for_each(|(key, _)| drop(self.groups.unit_of.remove(&key)));
        }
    }

    /// Makes a unit the gang that it would be on its own.
    fn let_through(&mut self, id: &GangId) {
        let Some(unit) = self.groups.units.get(id) else { return };
        let (workload, pods) = (unit.workload.clone(), Vec::from_iter(unit.pods.keys().cloned()));
        self.set_workload(id.clone(), workload);
        pods.iter().for_each(|key| self.move_pod(key, None));
    }

    fn move_pod(&mut self, key: &Key, to: Option<(GangId, Place)>) {
        let Some(id) = self.groups.unit_of.get(key) else { return };
        let offered = self.groups.units.get_mut(id).and_then(|unit| unit.pods.get_mut(key));
        let Some((offered, pod)) = offered.filter(|offered| offered.moved != to).zip(self.pods.get(key)) else {
            return;
        };
        let mut pod = pod.clone();
        offered.moved = to;
        offered.seat(id, &mut pod);
        self.set_pod(key, Some(pod));
    }

    /// Has a group that goes by this id take another, and returns whether one did.
    fn make_way(&mut self, id: &GangId) -> bool {
        let Some(group) = self.groups.claims.get(id).filter(|group| group.gang(true) != *id).cloned() else {
            return false;
        };
        let (to, Some(entry)) = (group.gang(true), self.entries.get(id)) else { return false };
        let (workload, pods) = (entry.workload.clone(), Vec::from_iter(entry.pods.iter().cloned()));
        self.claim(&group, Some(to.clone()));
        self.set_workload(to.clone(), workload);
        for key in &pods {
            let offered = self.groups.unit_of.get(key).and_then(|unit| self.groups.units.get(unit)?.pods.get(key));
            let moved = offered.and_then(|offered| offered.moved.clone()).map(|(_, place)| (to.clone(), place));
            self.move_pod(key, moved);
        }
        true
    }

    /// Sets the id of a group's own gang, and ends the gang that it had under any other.
    fn claim(&mut self, group: &GroupId, id: Option<GangId>) {
        if let Some(before) = self.groups.gangs.remove(group).filter(|before| Some(before) != id.as_ref()) {
            self.groups.claims.remove(&before);
            self.set_workload(before, None);
        }
        if let Some(id) = id {
            self.groups.claims.insert(id.clone(), group.clone());
            self.groups.gangs.insert(group.clone(), id);
        }
    }
}

fn templates(workload: &Workload) -> impl Iterator<Item = &Template> {
    workload.roles.iter().flat_map(|role| role.variants.iter().map(|(_, template)| template).chain([&role.template]))
}

fn group_of(kind: GroupKind, key: &Key, name: &Name) -> GroupId {
    GroupId::of(kind, &key.namespace, name)
}
