//! What each node offers, and who is charged for the part that is taken.
//!
//! The holders of a node's devices are taken in turn, from the hardest to evict, and each is charged what it takes off
//! every gauge. So the charges add up to exactly what is not free, even for a gauge that is no simple count.

use std::cmp::Reverse;
use std::sync::Arc;

use closeranks_engine::{Labels, Name, Node, Resources};
use rustc_hash::FxHashSet;

use super::ledger::User;
use super::{Devices, Index, plugins};
use crate::devices::{CLIQUE, Device, accelerator_of};
use crate::pod::{Phase, Pod};

/// What the world has been told of one node.
#[derive(Default, PartialEq)]
pub(super) struct Site {
    labels: Labels,
    offer: Resources,
    /// The load that is no pod's and no hold's, and the part of it that is leaving.
    extra: Resources,
    leaving: Resources,
}

enum Payer {
    User(User),
    Nobody { is_leaving: bool },
}

struct Bill {
    payer: Payer,
    /// By position among the node's.
    devices: Vec<usize>,
    charge: Resources,
}

fn raise(amounts: &mut Resources, resource: &Name, by: u64) {
    amounts.set(resource, amounts.get(resource) + by);
}

impl Devices {
    /// Whether devices of this node are about to be free, though their pods have gone.
    pub fn are_leaving(&self, node: &str) -> bool {
        self.sites.get(node).is_some_and(|site| site.leaving != Resources::default())
    }
}

impl Index {
    /// Adds to a node that the world is about to be told of.
    pub(in crate::index) fn equip(&mut self, node: &mut Node) {
        if self.devices.refused.iter().any(|resource| node.allocatable.get(resource) > 0) {
            self.devices.refused.clear();
            self.stale_pending();
        }
        let Devices { sites, catalogue, .. } = &mut self.devices;
        let site = sites.get(&node.name);
        if site.map_or(!catalogue.far.is_empty(), |site| site.labels != node.labels) {
            catalogue.touched.insert(node.name.clone());
        }
        if let Some(site) = site {
            plugins::mark(node, &site.offer);
            node.allocatable.raise_to(&site.offer);
        }
    }

    pub(in crate::index) fn add_device_load(&self, pod: &Pod, load: &mut Arc<Resources>) {
        if !pod.traits.claims.is_empty()
            && let Some(tenant) = self.devices.ledger.tenants.get(&User::Pod(pod.key.clone()))
            && tenant.node.as_ref().is_some_and(|node| pod.holder() == Some(node))
        {
            Arc::make_mut(load).add(&tenant.charge);
        }
    }

    pub(super) fn review_sites(&mut self) {
        let Devices { catalogue, sites, .. } = &mut self.devices;
        let mut nodes = std::mem::take(&mut catalogue.touched);
        if std::mem::take(&mut catalogue.all_touched) {
            nodes.extend(self.nodes.keys().chain(sites.keys()).cloned());
        }
        let mut nodes = Vec::from_iter(nodes);
        nodes.sort_unstable();
        nodes.iter().for_each(|node| self.serve_residents(node));
        let mut has_new_clique = false;
        for node in &nodes {
            has_new_clique |= self.review_site(node);
        }
        let gangs = self.devices.gangs.iter().filter(|(_, claimant)| has_new_clique && claimant.has_channels());
        self.stale.extend(gangs.map(|(id, _)| id.clone()));
    }

    /// Returns whether the node has changed its clique.
    fn review_site(&mut self, node: &Name) -> bool {
        let labels = self.nodes.get(node).map(|node| node.labels.clone()).unwrap_or_default();
        let devices = self.devices.catalogue.on(node, &labels);
        let (mut bills, mut site) = (self.bills(node, &devices), Site { labels, ..Site::default() });
        let Devices { catalogue, ledger, gauges, solver, .. } = &mut self.devices;

        // A device that several nodes reach is on offer here only while it is free, or held from here.
        let is_held = |at: usize| bills.iter().any(|bill| bill.devices.contains(&at));
        let is_here = |at: usize| !ledger.taken.contains_key(&devices[at].id) || is_held(at);
        let here: Vec<_> = (0..devices.len()).map(is_here).collect();
        let mut listed = [Resources::default(), Resources::default()];
        for (device, _) in devices.iter().zip(&here).filter(|(device, here)| **here && device.unsupported.is_none()) {
            let list = &mut listed[usize::from(device.is_passthrough())];
            device.accelerator.iter().for_each(|resource| raise(list, resource, 1));
        }
        listed.iter().for_each(|list| site.offer.raise_to(list));
        for (resource, (gauge, _)) in gauges.iter().filter(|_| !devices.is_empty()) {
            let (reading, mut free) = (gauge.on(catalogue, node, &devices), here.clone());
            let mut left = reading.of(&free, solver);
            site.offer.set(resource, left);
            for bill in bills.iter_mut().filter(|bill| !bill.devices.is_empty()) {
                bill.devices.iter().for_each(|&at| free[at] = false);
                let after = if left == 0 { 0 } else { reading.of(&free, solver).min(left) };
                bill.charge.set(resource, left - after);
                left = after;
            }
        }

        let mut recharged = Vec::new();
        for Bill { payer, charge, .. } in bills {
            match payer {
                Payer::Nobody { is_leaving } => {
                    site.extra.add(&charge);
                    site.leaving.add(&if is_leaving { charge } else { Resources::default() });
                }
                Payer::User(user) => match (ledger.tenants.get_mut(&user), user) {
                    (Some(tenant), User::Pod(pod)) => {
                        tenant.charge = charge;
                        recharged.push(pod);
                    }
                    (Some(tenant), User::Seat(..)) => {
                        let beyond = |(name, amount): (&Name, u64)| {
                            (name.clone(), amount.saturating_sub(tenant.charge.get(name)))
                        };
                        site.extra.add(&charge.iter().map(beyond).collect());
                    }
                    (None, _) => {}
                },
            }
        }
        recharged.iter().for_each(|pod| self.recharge(pod));
        let is_void = devices.is_empty() && site.extra == Resources::default();
        self.publish_site(
            node,
            (!is_void && (self.nodes.contains_key(node) || self.devices.catalogue.has_local(node))).then_some(site),
        )
    }

    /// With the accelerators charged, but no gauge yet.
    fn bills(&self, node: &str, devices: &[Arc<Device>]) -> Vec<Bill> {
        let Devices { ledger, catalogue, .. } = &self.devices;
        let mut users = Vec::from_iter(ledger.residents.get(node).into_iter().flatten());
        users.sort_by_cached_key(|user| {
            let pod = if let User::Pod(pod) = user { self.pods.get(pod) } else { None };
            let priority = pod.and_then(|pod| pod.member.as_ref()).map(|own| Reverse(own.seat.template.priority));
            (pod.map(|pod| pod.phase == Phase::Terminating), priority)
        });
        let (mut bills, mut paid) = (Vec::new(), FxHashSet::default());
        for user in users {
            let mut bill = Bill { payer: Payer::User(user.clone()), devices: Vec::new(), charge: Resources::default() };
            let claims = ledger.tenants.get(user).into_iter().flat_map(|tenant| &tenant.keys);
            for id in claims
                .filter_map(|claim| ledger.used(claim))
                .flat_map(|used| used.devices())
                .filter(|id| paid.insert(*id))
            {
                bill.devices.extend(devices.iter().position(|device| device.id == *id));
                // A pod keeps its GPUs, and its queue their cost, while a driver that restarts publishes none.
                let by_driver = || accelerator_of(id.split('/').next()?).map(Name::from);
                let accelerator = catalogue.devices.get(id).map_or_else(by_driver, |device| device.accelerator.clone());
                accelerator.iter().for_each(|resource| raise(&mut bill.charge, resource, 1));
            }
            bills.push(bill);
        }
        let unheld =
            |is_leaving| Bill { payer: Payer::Nobody { is_leaving }, devices: Vec::new(), charge: <_>::default() };
        let (mut staying, mut leaving) = (unheld(false), unheld(true));
        for (at, device) in
            devices.iter().enumerate().filter(|(_, d)| d.reach.node().is_some() && !paid.contains(&d.id))
        {
            let Some(claims) = ledger.taken.get(&device.id) else { continue };
            let mut accounts = claims.iter().filter_map(|claim| ledger.accounts.get(claim));
            let is_leaving = accounts.clone().all(|own| own.leaving_until.is_some_and(|until| Some(until) > self.now));
            let is_requested = accounts.any(|own| own.claim.as_ref().is_some_and(|claim| claim.backs_a_request));
            let bill = if is_leaving { &mut leaving } else { &mut staying };
            bill.devices.push(at);
            device
                .accelerator
                .iter()
                .filter(|_| !is_requested)
                .for_each(|resource| raise(&mut bill.charge, resource, 1));
        }
        bills.insert(0, staying);
        bills.push(leaving);
        bills
    }

    /// Returns whether the node has changed its clique.
    fn publish_site(&mut self, node: &Name, site: Option<Site>) -> bool {
        let (before, none) = (self.devices.sites.remove(node), Site::default());
        let (old, new) = (before.as_ref().unwrap_or(&none), site.as_ref().unwrap_or(&none));
        if (&old.extra, &old.leaving) != (&new.extra, &new.leaving) {
            let some = |amounts: &&Resources| **amounts != none.extra;
            [&old.leaving].into_iter().filter(some).for_each(|load| self.world.set_leaving(node, load, false));
            [&new.extra].into_iter().filter(some).for_each(|load| self.world.occupy(node, load));
            [&old.extra].into_iter().filter(some).for_each(|load| self.world.vacate(node, load));
            [&new.leaving].into_iter().filter(some).for_each(|load| self.world.set_leaving(node, load, true));
            self.disturb_vacancies(node);
        }
        let (has_new_offer, has_new_clique) =
            (old.offer != new.offer, old.labels.get(CLIQUE) != new.labels.get(CLIQUE));
        if has_new_offer {
            self.count_offer(&old.offer, &new.offer);
        }
        self.devices.sites.extend(site.map(|site| (node.clone(), site)));
        if has_new_offer && self.nodes.contains_key(node) {
            self.publish_node(node);
        }
        has_new_clique
    }
}
