//! One gang as a driver or a report sees it: the engine's gang, and the objects behind it.

use closeranks_engine::{Clearing, Disruption, Eviction, Gang, GangId, Name, Placement, Prediction, Reason};

use super::{Entry, Index};
use crate::kind::Key;
use crate::membership::Membership;
use crate::pod::Pod;
use crate::workloads::{Handle, Start};

#[derive(Clone, Copy)]
pub struct Roster<'a> {
    index: &'a Index,
    id: &'a GangId,
    entry: &'a Entry,
}

impl Index {
    pub fn roster(&self, id: &GangId) -> Option<Roster<'_>> {
        self.entries.get_key_value(id).map(|(id, entry)| Roster { index: self, id, entry })
    }
}

impl<'a> Roster<'a> {
    /// `None` once it has ended.
    pub fn gang(&self) -> Option<&'a Gang> {
        self.index.world.gang(self.id)
    }

    pub fn reason(&self) -> Option<&'a Reason> {
        self.index.world.reason(self.id)
    }

    /// The members that are to be stopped, if it is a victim.
    pub fn eviction(&self) -> Option<&'a Eviction> {
        self.index.world.eviction(self.id)
    }

    /// The room that is being made for it.
    pub fn clearing(&self) -> Option<&'a Clearing> {
        self.index.world.clearing(self.id)
    }

    /// The nodes that are held for it while it is moved, for another gang's sake or its own.
    pub fn home(&self) -> Option<&'a Placement> {
        self.clearing().filter(|_| self.index.movers.contains(self.id)).map(|clearing| &clearing.placement)
    }

    /// Its pods that are still active on failed nodes, by name. They are members no longer, and are to be evicted.
    ///
    /// Each comes with a clause such as "its node a-3 is not ready".
    pub fn lost(&self) -> Vec<(&'a Pod, String)> {
        let index = self.index;
        let lost = self.entry.pods.iter().filter_map(|key| {
            let why = index.health.why_lost(key)?;
            Some((index.pods.get(key)?, why.clone()))
        });
        let mut lost: Vec<_> = lost.collect();
        lost.sort_by(|a, b| a.0.key.cmp(&b.0.key));
        lost
    }

    /// What the cost model expected of its latest placement.
    pub fn prediction(&self) -> Option<Prediction> {
        self.entry.prediction
    }

    /// All its pods, members or not, in no order.
    pub fn pods(&self) -> impl Iterator<Item = (&'a Pod, &'a Membership)> + use<'a> {
        let index = self.index;
        self.entry
            .pods
            .iter()
            .filter_map(|key| index.pods.get(key))
            .filter_map(|pod| Some((pod, pod.member.as_deref()?)))
    }

    /// The pods that are members, by rank.
    pub fn members(&self) -> impl Iterator<Item = (&'a Pod, &'a Membership)> + use<'a> {
        let index = self.index;
        let pods = self.entry.seated.iter().flatten().filter_map(|key| index.pods.get(key));
        pods.filter_map(|pod| Some((pod, pod.member.as_deref()?)))
    }

    pub fn pod_of(&self, rank: usize) -> Option<&'a Pod> {
        self.index.pods.get(self.entry.seated.get(rank)?.as_ref()?)
    }

    /// The object that states the gang and makes its pods again, with its UID.
    pub fn owner(&self) -> Option<(Key, Option<&'a str>)> {
        self.handle().map(|handle| (handle.key.clone(), handle.uid.as_deref()))
    }

    /// The same object, with the way to suspend it.
    pub fn handle(&self) -> Option<&'a Handle> {
        self.entry.workload.as_ref()?.source.as_ref()
    }

    /// Whether its owner carries the mark of having been suspended by closeranks.
    pub fn is_marked(&self) -> bool {
        self.entry.workload.as_ref().is_some_and(|workload| workload.marked)
    }

    pub fn is_suspended(&self) -> bool {
        self.entry.workload.as_ref().is_some_and(|workload| workload.suspended)
    }

    /// Whether nodes are kept for pods of it that do not exist yet, and never did. Those kept for pods that have gone
    /// are given up by the index itself, and those for pods that wait for the gang's others last as long as these do.
    pub fn has_holds(&self) -> bool {
        let roles = self.entry.workload.iter().flat_map(|workload| &workload.roles);
        let follows = |(name, index): &(Name, u32)| {
            roles.clone().any(|role| role.name == *name && role.start_at(*index as usize) == Start::AfterReady)
        };
        let mut holds = self.entry.holds.keys().filter(|seat| !self.entry.vacancies.contains_key(seat)).peekable();
        holds.peek().is_some() && !(holds.all(follows) && self.members().any(|(pod, _)| pod.holder().is_some()))
    }

    /// Whether pods of it have gone, and others are expected in their place.
    pub fn has_vacancies(&self) -> bool {
        !self.entry.vacancies.is_empty()
    }

    /// Whether it is not `never`, once its queue has had its say.
    pub fn may_be_disrupted(&self) -> bool {
        self.gang().is_none_or(|gang| self.index.world.rights(gang).disruption != Disruption::Never)
    }

    /// Things its author should know, which do not stop it.
    pub fn warnings(&self) -> &'a [String] {
        &self.entry.warnings
    }
}
