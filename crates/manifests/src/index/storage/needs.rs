//! What a pod's claims ask of its node.

use std::collections::BTreeSet;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use closeranks_engine::{
    Bond, Confinement, Gang, HOST_LABEL, Name, Node, Reason, Requirement, Resources, Subject, Test, describe,
};

use super::{Storage, claim_key};
use crate::api::AccessMode;
use crate::index::Index;
use crate::index::needs::Needs;
use crate::kind::{Key, Kind};
use crate::neighbours::Selection;
use crate::pod::Pod;
use crate::rules::{clipped, malformed};
use crate::scope::Scope;
use crate::storage::{Ask, Claim, Class, Mount, StorageKind, Terms, Volume, merged};
use crate::template::Traits;

/// Pods of one role have claims of their own, so a confinement does not name the claim, or they would all be unlike.
fn confine(needs: &mut Needs, what: &str, terms: Terms) {
    let confinement = Confinement { what: what.into(), terms };
    if !needs.filter.confinements.contains(&confinement) {
        Arc::make_mut(needs).filter.confinements.push(confinement);
    }
}

fn confine_to(needs: &mut Needs, volume: &Volume, is_bound: bool) {
    let zones = volume.zones.iter().filter(|_| is_bound);
    volume.reach.iter().chain(zones).for_each(|terms| confine(needs, "its volumes", terms.clone()));
}

impl Index {
    /// For the gang's next member. `pod` is `None` if that does not exist yet.
    pub(in crate::index) fn add_storage_needs(
        &self,
        gang: &Gang,
        traits: &Traits,
        pod: Option<&Pod>,
        needs: &mut Needs,
    ) -> Result<(), Reason> {
        let (mut seen, mut unsettled) = (BTreeSet::new(), Vec::new());
        for mount in traits.manners.iter().flat_map(|manners| &manners.mounts) {
            let name = pod.map(|pod| mount.claim_name(&pod.key.name)).or(mount.shared_name().cloned());
            let key = name.map(|name| claim_key(&gang.id.namespace, name));
            let claim = key.as_ref().and_then(|key| self.storage.claims.get(key));
            if pod.is_none() || claim.is_none_or(|claim| !claim.is_bound) {
                let mut open = self.storage.open.borrow_mut();
                let unbound = key.clone().filter(|_| claim.is_some_and(|claim| !claim.is_bound));
                open.entry(gang.id.clone()).or_default().extend(unbound.map(|key| (gang.members.len(), key)));
            }
            let awaiting = |what: String| Reason::Awaiting { culprit: mount.field().into(), what };
            if let Some(kind) = StorageKind::ALL.into_iter().find(|&kind| self.unseen.contains(&Kind::Storage(kind))) {
                return Err(awaiting(format!("closeranks to be able to read {}", kind.names().plural)));
            }
            match (key.as_ref().zip(claim), mount) {
                (Some((key, _)), _) if !seen.insert(key.name.clone()) => continue,
                (Some((key, claim)), _) => self
                    .add_claim(key, claim, mount, pod, needs)
                    .map_err(|why| awaiting(format!("PersistentVolumeClaim {}, which {why}", clipped(&key.name))))?,
                (None, Mount::Ephemeral { ask, .. }) if pod.is_none() || self.scope == Scope::Files => {
                    self.storage.add_future_claim(ask, needs);
                }
                (None, _) => {
                    let name = key.map(|key| clipped(&key.name)).unwrap_or_default();
                    let lack = if self.scope == Scope::Files { "is not in the input" } else { "does not exist" };
                    return Err(awaiting(format!("PersistentVolumeClaim {name}, which {lack}")));
                }
            }
            unsettled
                .extend(key.as_ref().zip(claim).and_then(|(key, claim)| self.storage.unsettled(key, claim)).cloned());
            if let Some(Err(why)) = claim.filter(|claim| !claim.is_bound).map(|claim| &claim.ask.selector) {
                return Err(malformed(mount.field(), format!("Its PersistentVolumeClaim's {why}")));
            }
        }
        if unsettled.len() > 1 && !self.storage.unclaimed.is_empty() {
            let mut reach = self.storage.reach.borrow_mut();
            let terms = reach.entry(unsettled).or_insert_with_key(|asks| self.nodes_serving(asks)).clone();
            terms.into_iter().for_each(|terms| confine(needs, "enough free volumes for its claims", terms));
        }
        self.storage.dearth_of(&gang.id).filter(|_| !seen.is_empty()).map_or(Ok(()), Err)
    }

    /// The nodes that can serve all these claims at once. `None` is all.
    fn nodes_serving(&self, asks: &[Ask]) -> Option<Terms> {
        let serves = |node: &&Node| {
            let mut taken = Vec::new();
            asks.iter().all(|ask| {
                let volume = self.storage.smallest_for(ask, node, &taken);
                taken.extend(volume);
                volume.is_some() || self.storage.can_make(ask, node)
            })
        };
        let mut names = Vec::from_iter(self.nodes.values().filter(serves).map(|node| node.name.clone()));
        names.sort();
        (names.len() < self.nodes.len())
            .then(|| vec![vec![Requirement { subject: Subject::NodeName, test: Test::In(names) }]])
    }

    /// The error completes "which …".
    fn add_claim(
        &self,
        key: &Key,
        claim: &Claim,
        mount: &Mount,
        pod: Option<&Pod>,
        needs: &mut Needs,
    ) -> Result<(), String> {
        let storage = &self.storage;
        if let Some(defect) = claim.defect {
            return Err(defect.into());
        } else if mount.shared_name().is_none() && pod.is_some_and(|pod| claim.owner.as_ref() != Some(&pod.uid)) {
            return Err("belongs to another pod".into());
        }
        storage
            .attachment(claim.volume.as_ref(), &claim.ask)
            .iter()
            .for_each(|one| Arc::make_mut(needs).requests.add(one));
        let is_shared = pod.is_none_or(|pod| storage.users.get(key).into_iter().flatten().any(|user| *user != pod.key));
        let relate = |needs: &mut Needs, bond, label: &str, what: &str| {
            let users = Selection::Claim { namespace: key.namespace.clone(), name: key.name.clone() };
            self.crowds.relate(needs, users, bond, label, format!("{what} claim {}", clipped(&key.name)).into());
        };
        if is_shared && claim.ask.modes.contains(&AccessMode::ReadWriteOncePod) {
            relate(needs, Bond::Apart, "", "the ReadWriteOncePod");
        }

        if let Some(name) = &claim.volume {
            let volume = storage.volumes.get(name).filter(|_| claim.is_bound);
            let why = if claim.is_bound { "is bound to a missing PersistentVolume," } else { "is yet to be bound to" };
            confine_to(needs, volume.ok_or_else(|| format!("{why} {}", clipped(name)))?, true);
            return Ok(());
        }
        let class = match (storage.class_of(&claim.ask), claim.ask.class.as_ref().filter(|name| !name.is_empty())) {
            (Some((_, class)), _) if class.waits_for_pods => class,
            (None, Some(name)) => return Err(format!("has the missing StorageClass {}", clipped(name))),
            _ => return Err("is not bound yet, and does not wait for a pod".into()),
        };
        match (storage.settled_volume(key, claim), storage.settled_node(key, claim)) {
            (Some(volume), _) => confine_to(needs, volume, false),
            (_, Some(_)) if is_shared => return Err("is being provisioned".into()),
            (_, Some(node)) => {
                let there = Requirement { subject: Subject::NodeName, test: Test::In(vec![node.clone()]) };
                confine(needs, "the volumes that are being made for it", vec![vec![there]]);
            }
            (None, None) => {
                storage.add_unbound(&claim.ask, class, is_shared, needs);
                for label in storage.bounds_of(&claim.ask, class).iter().filter(|_| is_shared) {
                    relate(needs, Bond::Near, label, "sharing the unbound");
                }
            }
        }
        Ok(())
    }
}

impl Storage {
    /// One that is bound at once will lie wherever its provisioner chooses.
    fn add_future_claim(&self, ask: &Ask, needs: &mut Needs) {
        self.attachment(None, ask).iter().for_each(|one| Arc::make_mut(needs).requests.add(one));
        if let Some((_, class)) = self.class_of(ask).filter(|(_, class)| class.waits_for_pods) {
            self.add_unbound(ask, class, false, needs);
        }
    }

    fn add_unbound(&self, ask: &Ask, class: &Class, is_shared: bool, needs: &mut Needs) {
        let name = self.class_of(ask).map(|(name, _)| clipped(name)).unwrap_or_default();
        let size = describe("", ask.bytes);
        if !is_shared && self.is_on_own_disks(ask, class) {
            // Claims that differ in more than class and size must not share a resource.
            let kind = BuildHasherDefault::<DefaultHasher>::new().hash_one(ask) as u16;
            let resource = || format!("{size}{name} volume ({kind:04x})").into();
            let resource = self.counted.borrow_mut().entry(ask.clone()).or_insert_with(resource).clone();
            return Arc::make_mut(needs).requests.add(&Resources::from_iter([(resource, 1)]));
        }
        let reach =
            self.reach.borrow_mut().entry(vec![ask.clone()]).or_insert_with(|| self.reach_of(ask, class)).clone();
        reach.into_iter().for_each(|terms| confine(needs, &format!("a {size}volume of class {name}"), terms));
    }

    fn is_on_own_disks(&self, ask: &Ask, class: &Class) -> bool {
        class.provisioner.is_none() && self.free_for(ask, &None).next().is_none()
    }

    /// The nodes that reach a free volume, or for which one can be made. `None` is all.
    fn reach_of(&self, ask: &Ask, class: &Class) -> Option<Terms> {
        let free = self.unclaimed.keys().flat_map(|host| self.free_for(ask, host));
        let mut terms = free.map(|(_, volume)| volume.reach.clone()).collect::<Option<Vec<_>>>()?;
        terms.push(self.provisioning(ask, class)?);
        Some(merged(terms.into_iter().flatten()))
    }

    /// The nodes for which a volume can be made. `None` is all.
    pub(super) fn provisioning(&self, ask: &Ask, class: &Class) -> Option<Terms> {
        let Some(provisioner) = &class.provisioner else { return Some(Vec::new()) };
        if !self.tracking_capacity.contains(provisioner) {
            return class.topologies.clone();
        }
        let name = self.class_of(ask).map(|(name, _)| name);
        let roomy =
            self.capacities.values().filter(|capacity| Some(&capacity.class) == name && capacity.bytes >= ask.bytes);
        let (roomy, anywhere) = (merged(roomy.map(|capacity| capacity.nodes.clone())), vec![Vec::new()]);
        let allowed = class.topologies.as_ref().unwrap_or(&anywhere);
        Some(roomy.iter().flat_map(|a| allowed.iter().map(|b| [&a[..], b].concat())).collect())
    }

    /// The node labels by which the volume that a claim gets may be out of some nodes' reach.
    fn bounds_of(&self, ask: &Ask, class: &Class) -> BTreeSet<Name> {
        let drivers = self.drivers.values().flatten().filter(|driver| Some(&driver.name) == class.provisioner.as_ref());
        let free = self.free_for(ask, &None).flat_map(|(_, volume)| &volume.reach);
        let labels = class.topologies.iter().chain(free).flatten().flatten().filter_map(|test| match &test.subject {
            Subject::Label(key) => Some(key.clone()),
            Subject::NodeName => None,
        });
        let host = self.is_on_own_disks(ask, class).then(|| HOST_LABEL.into());
        labels.chain(host).chain(drivers.flat_map(|driver| driver.topology_keys.iter().cloned())).collect()
    }
}
