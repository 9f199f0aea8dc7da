//! Gives each unbound claim of a placed pod a free volume that its node reaches, or else has one made for that node.

use closeranks_engine::{GangId, HOST_LABEL, Name, Node, Placement, Reason};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::{Storage, claims_of};
use crate::index::Index;
use crate::kind::{Key, Kind};
use crate::pod::Pod;
use crate::rules::clipped;
use crate::storage::{Ask, Claim, SELECTED_NODE, StorageKind, Volume, admits};

pub(super) struct Choice {
    gang: GangId,
    node: Name,
    /// `None` has one made.
    volume: Option<Name>,
    /// The claim has been seen to name the node.
    was_selected: bool,
    /// Its provisioner has taken that back, which says that it cannot serve the node.
    is_refused: bool,
}

/// A gang's pods each reached a volume, but too few between them.
pub(super) enum Dearth {
    /// So it is planned again with one for each claim.
    Pinned(FxHashMap<Key, Name>),
    /// None is left for this claim.
    Short(Name),
}

/// A merge patch that the cluster does not show yet.
pub struct VolumeChore {
    pub key: Key,
    pub patch: Value,
}

impl Storage {
    /// The volume that an unbound claim is going to get.
    pub(super) fn settled_volume(&self, key: &Key, claim: &Claim) -> Option<&Volume> {
        let pinned = || self.dearths.values().find_map(|dearth| dearth.pins()?.get(key));
        let chosen = || self.choices.get(key).and_then(|choice| choice.volume.as_ref()).or_else(pinned);
        self.volumes.get(self.own_volume(key, claim).or_else(chosen)?)
    }

    /// The node that a volume is being made for.
    pub(super) fn settled_node<'a>(&'a self, key: &Key, claim: &'a Claim) -> Option<&'a Name> {
        claim.selected_node.as_ref().or(self.choices.get(key).map(|choice| &choice.node))
    }

    /// What a claim asks, if it is still to get a volume or a node.
    pub(super) fn unsettled<'a>(&self, key: &Key, claim: &'a Claim) -> Option<&'a Ask> {
        let is_open = claim.volume.is_none() && self.settled_volume(key, claim).is_none();
        (is_open && self.settled_node(key, claim).is_none()).then_some(&claim.ask)
    }

    pub(super) fn smallest_for<'a>(&'a self, ask: &'a Ask, node: &Node, taken: &[&Name]) -> Option<&'a Name> {
        let hosts = [node.labels.get(HOST_LABEL).cloned(), None];
        let reached =
            |host| self.free_for(ask, host).find(|(name, v)| !taken.contains(name) && v.is_reached_from(node));
        hosts.iter().filter_map(reached).min_by_key(|(name, volume)| (volume.bytes, *name)).map(|(name, _)| name)
    }

    pub(super) fn can_make(&self, ask: &Ask, node: &Node) -> bool {
        self.class_of(ask).is_some_and(|(_, class)| admits(self.provisioning(ask, class).as_ref(), node))
    }

    pub(super) fn dearth_of(&self, id: &GangId) -> Option<Reason> {
        let Dearth::Short(claim) = self.dearths.get(id)? else { return None };
        let what = format!(
            "a free volume for PersistentVolumeClaim {}; its other claims would take all there are",
            clipped(claim)
        );
        Some(Reason::Awaiting { culprit: "persistentVolumeClaim".into(), what })
    }

    /// After a change to the claim.
    pub(super) fn follow_choice(&mut self, key: &Key) {
        match (self.choices.get_mut(key), self.claims.get(key).filter(|claim| !claim.is_bound)) {
            (Some(choice), Some(claim)) => {
                choice.is_refused |= choice.was_selected && claim.selected_node.is_none();
                choice.was_selected |= claim.selected_node.is_some();
            }
            _ => self.release(key),
        }
    }

    fn own_volume(&self, key: &Key, claim: &Claim) -> Option<&Name> {
        self.earmarked.get(key).filter(|name| {
            let is_for_it = |[.., uid]: &[Name; 3]| uid.is_empty() || *uid == claim.uid;
            self.volumes.get(*name).is_some_and(|v| v.claim.as_ref().is_some_and(is_for_it) && v.suits(&claim.ask))
        })
    }

    /// Returns whether the claim has what it needs for the node.
    fn choose(&mut self, gang: &GangId, key: &Key, node: &Node) -> bool {
        let Some(claim) = self.claims.get(key).filter(|_| !self.choices.contains_key(key)) else { return true };
        let pinned = self.dearths.get(gang).and_then(|dearth| dearth.pins()?.get(key));
        let free = || self.smallest_for(&claim.ask, node, &[]);
        let volume = self.own_volume(key, claim).or(pinned.filter(|name| !self.taken.contains(*name))).or_else(free);
        let volume = volume.filter(|_| claim.selected_node.is_none()).cloned();
        if volume.is_none() && claim.selected_node.is_none() && !self.can_make(&claim.ask, node) {
            return false;
        }
        let was_selected = claim.selected_node.is_some();
        if let Some(name) = &volume {
            self.taken.insert(name.clone());
            self.disturb_host(name);
        }
        let choice = Choice { gang: gang.clone(), node: node.name.clone(), volume, was_selected, is_refused: false };
        self.choices.insert(key.clone(), choice);
        true
    }

    fn release(&mut self, key: &Key) {
        if let Some(name) = self.choices.remove(key).and_then(|choice| choice.volume) {
            self.taken.remove(&name);
            self.disturb_host(&name);
        }
    }

    /// Takes back a gang's choices, and gives the claims that had none the smallest volumes that are left anywhere.
    fn pin(&mut self, id: &GangId, served: &[Key], unserved: &[Key]) -> Dearth {
        let chosen = |key: &Key| Some((key.clone(), self.choices.get(key)?.volume.clone()?));
        let mut pins = FxHashMap::from_iter(served.iter().filter_map(chosen));
        let mut short = self.dearths.contains_key(id).then(|| &unserved[0]);
        for (key, claim) in unserved.iter().filter_map(|key| Some((key, self.claims.get(key)?))) {
            let free = self.unclaimed.keys().flat_map(|host| self.free_for(&claim.ask, host));
            let left = free.filter(|(name, _)| !pins.values().any(|pinned| pinned == *name));
            match left.min_by_key(|(name, volume)| (volume.bytes, *name)).map(|(name, _)| name.clone()) {
                Some(name) => drop(pins.insert(key.clone(), name)),
                None => short = short.or(Some(key)),
            }
        }
        served.iter().for_each(|key| self.release(key));
        short.map_or(Dearth::Pinned(pins), |key| Dearth::Short(key.name.clone()))
    }
}

impl Dearth {
    fn pins(&self) -> Option<&FxHashMap<Key, Name>> {
        if let Dearth::Pinned(pins) = self { Some(pins) } else { None }
    }
}

impl Index {
    /// For a placement that is about to be promised. If this fails, the gang's needs have changed.
    pub(in crate::index) fn choose_volumes(&mut self, placement: &Placement) -> bool {
        let (id, storage) = (&placement.gang, &mut self.storage);
        let Some(claims) = storage.open.get_mut().get(id).cloned() else { return true };
        let nodes = FxHashMap::from_iter(placement.assignments.iter().map(|a| (a.rank, &a.node)));
        let (mut served, mut unserved) = (Vec::new(), Vec::new());
        for (rank, key) in claims {
            if let Some(node) =
                nodes.get(&rank).and_then(|name| self.nodes.get(*name)).filter(|_| !storage.choices.contains_key(&key))
            {
                if storage.choose(id, &key, node) { &mut served } else { &mut unserved }.push(key);
            }
        }
        if unserved.is_empty() {
            storage.dearths.remove(id);
        } else {
            let dearth = storage.pin(id, &served, &unserved);
            storage.dearths.insert(id.clone(), dearth);
        }
        self.stale.extend(storage.open.get_mut().keys().filter(|_| !served.is_empty()).cloned());
        unserved.is_empty()
    }

    /// Before a gang is assembled. Returns the unbound claims that it had.
    pub(in crate::index) fn open_volumes(&mut self, id: &GangId) -> Vec<(usize, Key)> {
        let open = self.storage.open.get_mut();
        if open.is_empty() { Vec::new() } else { open.remove(id).unwrap_or_default() }
    }

    /// After that: chooses for the pods that have come to nodes held for them, and takes back what no member has a node for.
    pub(in crate::index) fn settle_volumes(&mut self, id: &GangId, before: Vec<(usize, Key)>) {
        let storage = &mut self.storage;
        let Some(claims) = storage.open.get_mut().get(id).cloned().or((!before.is_empty()).then(Vec::new)) else {
            return;
        };
        let node = |rank: usize| self.nodes.get(self.world.gang(id)?.members.get(rank)?.node()?);
        let placed = FxHashMap::from_iter(claims.iter().rev().filter_map(|(rank, key)| Some((key, node(*rank)?))));
        let (choices, mut has_released) = (storage.choices.len(), false);
        for (_, key) in before.iter().chain(&claims).filter(|(_, key)| !placed.contains_key(key)) {
            if storage.choices.get(key).is_some_and(|choice| choice.gang == *id) {
                storage.release(key);
                has_released = true;
            }
        }
        for (key, node) in claims.iter().filter_map(|(_, key)| Some((key, *placed.get(key)?))) {
            storage.choose(id, key, node);
        }
        if self.world.gang(id).is_none() {
            storage.dearths.remove(id);
        }
        if has_released || storage.choices.len() != choices {
            self.stale.extend(storage.open.get_mut().keys().cloned());
        }
    }

    /// `None` if a claim of a pod cannot serve it on its node; otherwise whether all of them are bound.
    pub(in crate::index) fn has_its_volumes(&self, pod: &Pod) -> Option<bool> {
        let storage = &self.storage;
        claims_of(pod).try_fold(true, |all_bound, key| {
            let (claim, node) =
                (storage.claims.get(&key).filter(|c| c.defect.is_none())?, self.nodes.get(pod.holder()?)?);
            let choice = storage.choices.get(&key).filter(|choice| !choice.is_refused);
            let name = claim.volume.as_ref().or(choice.and_then(|choice| choice.volume.as_ref()));
            let is_for_it = |[namespace, name, _]: &[Name; 3]| (namespace, name) == (&key.namespace, &key.name);
            match name.and_then(|name| storage.volumes.get(name)) {
                Some(volume) if !volume.is_reached_from(node) => None,
                Some(volume) if !claim.is_bound && !volume.claim.as_ref().is_none_or(is_for_it) => None,
                Some(_) => Some(all_bound && claim.is_bound),
                // The watch of volumes may be behind that of claims.
                None if claim.volume.is_some() => Some(false),
                None => choice.filter(|_| name.is_none()).map(|_| false),
            }
        })
    }

    /// What has to be written so that the claims of a gang's promised pods get bound; `None` if all are. The error names
    /// a claim that its provisioner has refused.
    pub fn volume_chores(&self, id: &GangId) -> Result<Option<Vec<VolumeChore>>, Reason> {
        let storage = &self.storage;
        let roster = self.roster(id).filter(|_| !storage.choices.is_empty());
        let pods =
            Vec::from_iter(roster.iter().flat_map(|r| r.members()).map(|m| m.0).filter(|pod| pod.promise.is_some()));
        let keys = std::collections::BTreeSet::from_iter(pods.iter().flat_map(|pod| claims_of(pod)));
        let mut chores = None;
        for (key, claim, choice) in
            keys.iter().filter_map(|key| Some((key, storage.claims.get(key)?, storage.choices.get(key)?)))
        {
            if choice.is_refused {
                let what =
                    format!("PersistentVolumeClaim {}, for which no volume could be made on {}", key.name, choice.node);
                return Err(Reason::Awaiting { culprit: "persistentVolumeClaim".into(), what });
            }
            chores.get_or_insert_with(Vec::new).extend(match &choice.volume {
                Some(name) => storage.volumes.get(name).filter(|volume| volume.claim.is_none()).map(|volume| {
                    let to = json!({"apiVersion": "v1", "kind": key.kind.name(), "namespace": key.namespace, "name": key.name, "uid": claim.uid});
                    let marks = json!({"pv.kubernetes.io/bound-by-controller": "yes"});
                    VolumeChore {
                        key: Key { kind: Kind::Storage(StorageKind::Volume), namespace: Name::default(), name: name.clone() },
                        patch: json!({"metadata": {"resourceVersion": volume.resource_version, "annotations": marks}, "spec": {"claimRef": to}}),
                    }
                }),
                None => claim.selected_node.is_none().then(|| VolumeChore {
                    key: key.clone(),
                    patch: json!({"metadata": {"resourceVersion": claim.resource_version, "annotations": {SELECTED_NODE: choice.node}}}),
                }),
            });
        }
        // A volume that is made ties the gang to a place, so none is made for a plan that has already failed.
        Ok(chores.map(|chores| if pods.iter().all(|pod| self.is_sound(&pod.key)) { chores } else { Vec::new() }))
    }
}
