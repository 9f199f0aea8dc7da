//! The volumes and claims that exist, which pods use them, and which volume or node each unbound claim is to get.
//!
//! [`needs`] turns a pod's claims into filters and requests, and [`choices`] settles its unbound ones once it has a node.

mod choices;
mod needs;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use closeranks_engine::{GangId, HOST_LABEL, Name, Node, Resources};
use rustc_hash::{FxHashMap, FxHashSet};

pub use choices::VolumeChore;

use super::Index;
use crate::kind::{Key, Kind};
use crate::pod::Pod;
use crate::storage::{Ask, Capacity, Claim, Class, NodeDriver, Record, StorageKind, Terms, Volume};
use choices::{Choice, Dearth};

/// What a node has of a driver's attachments if it states no limit.
const ANY_NUMBER: u64 = 1 << 32;

#[derive(Default)]
pub(super) struct Storage {
    claims: FxHashMap<Key, Claim>,
    volumes: FxHashMap<Name, Volume>,
    classes: BTreeMap<Name, Class>,
    drivers: FxHashMap<Name, Vec<NodeDriver>>,
    tracking_capacity: FxHashSet<Name>,
    capacities: FxHashMap<Key, Capacity>,
    /// How many nodes limit each driver's volumes.
    limited: BTreeMap<Name, u32>,
    /// The volumes that are for no claim, by the hostname of their one node, and then by size.
    unclaimed: FxHashMap<Option<Name>, BTreeSet<(u64, Name)>>,
    /// The volume that is set aside for each claim.
    earmarked: FxHashMap<Key, Name>,
    users: FxHashMap<Key, FxHashSet<Key>>,
    choices: FxHashMap<Key, Choice>,
    /// The volumes among the choices.
    taken: FxHashSet<Name>,
    dearths: FxHashMap<GangId, Dearth>,
    /// The gangs that any change to storage may matter to, each with its unbound claims by rank.
    open: RefCell<FxHashMap<GangId, Vec<(usize, Key)>>>,
    /// For the claims of one pod, the nodes that could serve them, until something changes.
    reach: RefCell<FxHashMap<Vec<Ask>, Option<Terms>>>,
    /// The kinds of claim that only nodes' own disks serve, with the resource that counts those on each node.
    counted: RefCell<FxHashMap<Ask, Name>>,
    published: usize,
    /// The hostnames of nodes whose disks have changed. `None` stands for every node.
    changed_hosts: FxHashSet<Option<Name>>,
}

pub(super) fn claim_key(namespace: &Name, name: Name) -> Key {
    Key { kind: Kind::Storage(StorageKind::Claim), namespace: namespace.clone(), name }
}

fn claims_of(pod: &Pod) -> impl Iterator<Item = Key> {
    let mounts = pod.traits.manners.iter().flat_map(|manners| &manners.mounts);
    mounts.map(|mount| claim_key(&pod.key.namespace, mount.claim_name(&pod.key.name)))
}

fn attachments(driver: &str) -> Name {
    format!("{driver}/volumes").into()
}

impl Storage {
    pub fn has_work(&self) -> bool {
        !self.changed_hosts.is_empty()
    }

    /// Adds what a node can attach, and the disks of its own that are free.
    pub fn equip(&self, node: &mut Node) {
        for driver in self.limited.keys() {
            let own = self.drivers.get(&node.name).into_iter().flatten().find(|own| own.name == *driver);
            node.allocatable
                .set(&attachments(driver), own.and_then(|own| own.most_volumes).map_or(ANY_NUMBER, u64::from));
        }
        for (ask, resource) in self.counted.borrow().iter() {
            let own = node.labels.get(HOST_LABEL).map(|host| self.free_for(ask, &Some(host.clone())).count());
            node.allocatable.set(resource, own.unwrap_or(0) as u64);
        }
    }

    /// Adds a pod's volumes of the drivers that have limits.
    pub fn add_load(&self, pod: &Pod, load: &mut Arc<Resources>) {
        let claims = BTreeSet::from_iter(claims_of(pod).take_while(|_| !self.limited.is_empty()));
        for claim in claims.iter().filter_map(|key| self.claims.get(key)) {
            self.attachment(claim.volume.as_ref(), &claim.ask)
                .into_iter()
                .for_each(|one| Arc::make_mut(load).add(&one));
        }
    }

    fn attachment(&self, volume: Option<&Name>, ask: &Ask) -> Option<Resources> {
        let driver = match volume.and_then(|name| self.volumes.get(name)) {
            Some(volume) => volume.driver.as_ref(),
            None => self.class_of(ask)?.1.provisioner.as_ref(),
        };
        driver.filter(|driver| self.limited.contains_key(*driver)).map(|d| Resources::from_iter([(attachments(d), 1)]))
    }

    fn class_of(&self, ask: &Ask) -> Option<(&Name, &Class)> {
        match &ask.class {
            Some(name) => self.classes.get_key_value(name),
            None => self.classes.iter().find(|(_, class)| class.is_default),
        }
    }

    /// The volumes of one host, or of no single host, that a claim could have, the smallest first.
    fn free_for<'a>(
        &'a self,
        ask: &'a Ask,
        host: &Option<Name>,
    ) -> impl Iterator<Item = (&'a Name, &'a Volume)> + use<'a> {
        let class = self.class_of(ask).map(|(name, _)| name);
        let names = self.unclaimed.get(host).into_iter().flatten().filter(|(_, name)| !self.taken.contains(name));
        let volumes = names.filter_map(|(_, name)| self.volumes.get_key_value(name));
        volumes.filter(move |(_, volume)| Some(&volume.class) == class && volume.is_free_for(ask))
    }

    /// Enters a volume in the lists, or strikes it out. Returns the claim that it is for.
    fn list_volume(&mut self, name: &Name, add: bool) -> Option<Key> {
        let volume = self.volumes.get(name)?;
        let Some([namespace, claim, _]) = &volume.claim else {
            let (host, entry) = (volume.host().cloned(), (volume.bytes, name.clone()));
            let unclaimed = self.unclaimed.entry(host.clone()).or_default();
            _ = if add { unclaimed.insert(entry) } else { unclaimed.remove(&entry) };
            if unclaimed.is_empty() {
                self.unclaimed.remove(&host);
            }
            self.disturb_host(name);
            return None;
        };
        let key = claim_key(namespace, claim.clone());
        if add {
            self.earmarked.insert(key.clone(), name.clone());
        } else if self.earmarked.get(&key) == Some(name) {
            self.earmarked.remove(&key);
        }
        Some(key)
    }

    fn disturb_host(&mut self, volume: &Name) {
        self.reach.get_mut().clear();
        let host = self.volumes.get(volume).and_then(Volume::host).filter(|_| self.published > 0);
        self.changed_hosts.extend(host.cloned().map(Some));
    }

    /// Returns whether the set of drivers that have limits has changed.
    fn set_drivers(&mut self, node: &Name, drivers: Option<Vec<NodeDriver>>) -> bool {
        let before = self.limited.len();
        let (old, mut has_new) = (self.drivers.remove(node), false);
        for (drivers, times) in [(&drivers, 1), (&old, -1)] {
            for driver in drivers.iter().flatten().filter(|driver| driver.most_volumes.is_some()) {
                let nodes = self.limited.remove(&driver.name);
                has_new |= nodes.is_none();
                let nodes = nodes.unwrap_or(0).saturating_add_signed(times);
                self.limited.extend((nodes > 0).then(|| (driver.name.clone(), nodes)));
            }
        }
        self.drivers.extend(drivers.map(|drivers| (node.clone(), drivers)));
        has_new || self.limited.len() != before
    }
}

impl Index {
    pub(super) fn set_storage(&mut self, key: &Key, record: Option<Record>) {
        let (Kind::Storage(kind), record) = (key.kind, record.unwrap_or(Record::Nothing)) else { return };
        let (storage, name, mut claims) = (&mut self.storage, &key.name, Vec::new());
        match (kind, record) {
            (StorageKind::Claim, record) => {
                storage.claims.remove(key);
                if let Record::Claim(claim) = record {
                    storage.claims.insert(key.clone(), claim);
                }
                storage.follow_choice(key);
                claims.push(key.clone());
            }
            (StorageKind::Volume, record) => {
                claims.extend(storage.list_volume(name, false));
                storage.volumes.remove(name);
                if let Record::Volume(volume) = record {
                    storage.volumes.insert(name.clone(), volume);
                }
                claims.extend(storage.list_volume(name, true));
            }
            (_, Record::Class(class)) => drop(storage.classes.insert(name.clone(), class)),
            (StorageKind::Class, _) => drop(storage.classes.remove(name)),
            (StorageKind::CsiNode, record) => {
                if storage.set_drivers(name, if let Record::CsiNode(drivers) = record { Some(drivers) } else { None }) {
                    storage.changed_hosts.insert(None);
                    claims.extend(storage.users.keys().cloned());
                }
                self.publish_node(name);
            }
            (_, Record::TracksCapacity) => drop(storage.tracking_capacity.insert(name.clone())),
            (StorageKind::CsiDriver, _) => drop(storage.tracking_capacity.remove(name)),
            (_, Record::Capacity(capacity)) => drop(storage.capacities.insert(key.clone(), capacity)),
            (StorageKind::Capacity, _) => drop(storage.capacities.remove(key)),
        }
        if kind == StorageKind::Class {
            claims.extend(self.storage.users.keys().cloned());
            self.storage.changed_hosts.extend((self.storage.published > 0).then_some(None));
        }
        self.storage.reach.get_mut().clear();
        self.storage.dearths.clear();
        self.stale.extend(self.storage.open.get_mut().keys().cloned());
        for pod in Vec::from_iter(claims.iter().filter_map(|claim| self.storage.users.get(claim)).flatten().cloned()) {
            self.recharge(&pod);
            self.stale.extend(self.pods.get(&pod).and_then(|pod| Some(pod.member.as_ref()?.gang.clone())));
        }
    }

    /// After a node has come or gone, or its labels have changed.
    pub(super) fn disturb_storage(&mut self) {
        if self.storage.reach.get_mut().extract_if(|asks, _| asks.len() > 1).count() > 0 {
            self.stale.extend(self.storage.open.get_mut().keys().cloned());
        }
    }

    /// Keeps the users of each claim as a pod changes. Those who share one with it may now be more or less free.
    pub(super) fn follow_claims(&mut self, before: Option<&Pod>, after: Option<&Pod>) {
        let used = |pod: Option<&Pod>| {
            let live = pod.filter(|pod| pod.phase.is_live());
            BTreeSet::from_iter(live.into_iter().flat_map(claims_of))
        };
        let (Some(pod), before, after) = (before.or(after), used(before), used(after)) else { return };
        for claim in before.symmetric_difference(&after) {
            let users = self.storage.users.entry(claim.clone()).or_default();
            users.remove(&pod.key);
            let last = users.iter().next().filter(|_| users.len() == 1).and_then(|user| self.pods.get(user));
            self.stale.extend(last.and_then(|user| Some(user.member.as_ref()?.gang.clone())));
            users.extend(after.contains(claim).then(|| pod.key.clone()));
            if users.is_empty() {
                self.storage.users.remove(claim);
            }
        }
    }

    /// Tells the world of the nodes whose disks, or what is counted of them, have changed.
    pub(super) fn review_storage(&mut self) {
        let storage = &mut self.storage;
        if storage.open.get_mut().is_empty() {
            storage.counted.get_mut().clear();
        }
        let counted = storage.counted.get_mut().len();
        let mut hosts = std::mem::take(&mut storage.changed_hosts);
        hosts.extend((std::mem::replace(&mut storage.published, counted) != counted).then_some(None));
        let is_changed = |node: &&Node| hosts.contains(&None) || hosts.contains(&node.labels.get(HOST_LABEL).cloned());
        let nodes = self.nodes.values().take_while(|_| !hosts.is_empty()).filter(is_changed);
        Vec::from_iter(nodes.map(|node| node.name.clone())).iter().for_each(|node| self.publish_node(node));
    }
}
