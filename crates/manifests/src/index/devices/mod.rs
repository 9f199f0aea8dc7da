//! Which devices are whose, and what that leaves for each node to offer.
//!
//! The engine knows only amounts. So each thing that pods ask for becomes a resource ([`gauges`]) that nodes offer and
//! that the holders of devices are charged for ([`sites`]). Once the engine has chosen nodes, the devices themselves are
//! chosen ([`choosing`]) and entered in the [`ledger`], from which follows what is written to claims ([`writes`]).

mod bars;
mod catalogue;
mod choosing;
mod cliques;
mod gangs;
mod gauges;
mod ledger;
mod plugins;
mod sites;
mod writes;

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{GangId, Millis, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use self::catalogue::Catalogue;
use self::gangs::Claimant;
use self::gauges::Gauge;
use self::ledger::Ledger;
use self::sites::Site;
use super::Index;
use crate::devices::{Ask, DeviceKind, Record, Solver, Spec};
use crate::kind::{Key, Kind};
use crate::reader::Interner;
use crate::scope::Scope;

#[derive(Default)]
pub(super) struct Devices {
    catalogue: Catalogue,
    ledger: Ledger,
    templates: FxHashMap<Key, Spec>,
    /// The template that each ComputeDomain stands for.
    domains: FxHashMap<Key, Key>,
    asks: Interner<Ask>,
    /// By resource, each with the number of gangs that use it.
    gauges: BTreeMap<Name, (Gauge, usize)>,
    /// A selection may have lost its last gauge.
    may_forget: bool,
    gangs: FxHashMap<GangId, Claimant>,
    /// Those of them that may have ended or lost holds.
    recheck: FxHashSet<GangId>,
    sites: FxHashMap<Name, Site>,
    /// How many nodes offer each accelerator as devices.
    offered: BTreeMap<Name, usize>,
    /// The extended resources that pods wait for, because only a DeviceClass backs them.
    refused: FxHashSet<Name>,
    solver: Solver,
    /// When the devices of a claim stop counting as leaving.
    timers: BTreeSet<(Millis, Key)>,
}

impl Devices {
    pub fn has_work(&self) -> bool {
        self.catalogue.has_changed() || !self.ledger.changed.is_empty() || !self.recheck.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        self.timers.first().map(|(at, _)| *at)
    }

    fn share(&mut self, spec: &mut Spec) {
        if let Ok(ask) = &mut spec.ask {
            *ask = self.asks.value(Ask::clone(ask));
        }
    }
}

fn key_of(kind: DeviceKind, namespace: &Name, name: Name) -> Key {
    Key { kind: Kind::Device(kind), namespace: namespace.clone(), name }
}

impl Index {
    pub(super) fn set_device_object(&mut self, key: &Key, record: Option<Record>) {
        let devices = &mut self.devices;
        let has_changed = match (key.kind, record) {
            (_, Some(Record::Slice(slice))) => return devices.catalogue.set_slice(&key.name, Some(slice)),
            (Kind::Device(DeviceKind::Slice), _) => return devices.catalogue.set_slice(&key.name, None),
            (_, Some(Record::Claim(mut claim))) => {
                devices.share(&mut claim.spec);
                return devices.ledger.set_claim(key, Some(claim));
            }
            (Kind::Device(DeviceKind::Claim), _) => return devices.ledger.set_claim(key, None),
            (_, Some(Record::Class(class))) => return self.set_device_class(&key.name, Some(class)),
            (Kind::Device(DeviceKind::Class), _) => return self.set_device_class(&key.name, None),
            (_, Some(Record::Template(mut spec))) => {
                devices.share(&mut spec);
                devices.templates.insert(key.clone(), spec.clone()) != Some(spec)
            }
            (_, Some(Record::ComputeDomain(template))) => {
                let template = key_of(DeviceKind::Template, &key.namespace, template);
                devices.domains.insert(key.clone(), template.clone()) != Some(template)
            }
            _ => devices.templates.remove(key).is_some() || devices.domains.remove(key).is_some(),
        };
        let names_one = |claimant: &Claimant| claimant.names_template(key);
        let gangs = self.devices.gangs.iter().filter(|(id, own)| id.namespace == key.namespace && names_one(own));
        self.stale.extend(gangs.filter(|_| has_changed).map(|(id, _)| id.clone()));
    }

    fn set_device_class(&mut self, name: &Name, class: Option<crate::devices::Class>) {
        if self.devices.catalogue.set_class(name, class) {
            self.devices.refused.clear();
            self.stale.extend(self.devices.gangs.keys().cloned());
            self.stale_pending();
        }
    }

    /// Called before each round of assembling gangs, while `self.stale` holds those that will be.
    pub(super) fn review_devices(&mut self) {
        while self.devices.next_deadline().is_some_and(|at| Some(at) <= self.now) {
            self.devices.ledger.changed.extend(self.devices.timers.pop_first().map(|(_, claim)| claim));
        }
        while self.devices.has_work() {
            std::mem::take(&mut self.devices.recheck).iter().for_each(|id| self.review_claimant(id));
            self.review_catalogue();
            self.review_accounts();
            self.review_sites();
        }
        let Devices { may_forget, gauges, catalogue, gangs, recheck, .. } = &mut self.devices;
        if std::mem::take(may_forget) {
            catalogue.keep_only(&gauges.values().flat_map(|(gauge, _)| gauge.selections()).collect());
        }
        if !gangs.is_empty() {
            recheck.extend(self.stale.iter().filter(|id| gangs.contains_key(id)).cloned());
        }
    }

    fn review_catalogue(&mut self) {
        if self.devices.catalogue.review() {
            // What a gang asks for, or why it cannot have it, may have changed.
            self.devices.gangs.values_mut().for_each(|claimant| claimant.bars = bars::Bars::default());
            let is_waiting = |id: &&GangId| self.world.gang(id).is_some_and(|gang| gang.has_pending());
            self.stale.extend(self.devices.gangs.keys().filter(is_waiting).cloned());
        }
    }

    fn is_live(&self) -> bool {
        self.scope != Scope::Files
    }

    /// A kind without which it is not known which devices are free.
    fn unseen_devices(&self) -> Option<Kind> {
        let kinds = [DeviceKind::Slice, DeviceKind::Claim, DeviceKind::Class].map(Kind::Device);
        kinds.into_iter().find(|kind| self.unseen.contains(kind))
    }

    /// How many records of claims, their users, and what they ask for are kept. It returns to 0 when the last has gone.
    pub fn claim_records(&self) -> usize {
        let Devices { ledger, gauges, gangs, timers, catalogue, .. } = &self.devices;
        ledger.records() + gauges.len() + gangs.len() + timers.len() + catalogue.selected.len()
    }
}
