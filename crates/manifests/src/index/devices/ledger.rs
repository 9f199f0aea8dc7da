//! Each claim's account: who uses it, which devices it has, and which it is to get.
//!
//! A device is taken from the moment that it is chosen for a claim until the cluster shows that the claim does not have
//! it, and no write that would give it can still arrive.

use std::collections::BTreeSet;
use std::sync::Arc;

use closeranks_engine::{GangId, Millis, Name, Resources};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Devices, Index, key_of};
use crate::devices::{Allocation, Ask, Claim, Claims, Consumer, DeviceKind, Entry, Origin};
use crate::kind::{Key, Kind};
use crate::pod::Pod;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(super) enum User {
    /// A member whose pod does not exist yet, by role and index.
    Seat(GangId, Name, u32),
    Pod(Key),
}

impl User {
    /// One that does not exist yet has a name that no real claim can have.
    pub fn claim(&self, entry: &Entry) -> Key {
        let (User::Seat(GangId { namespace, .. }, ..) | User::Pod(Key { namespace, .. })) = self;
        let name = match (&entry.origin, self) {
            (Origin::Shared(name), _) | (Origin::Template(_, Some(name)), User::Pod(_)) => name.clone(),
            (_, User::Pod(pod)) => format!("{}#{}", pod.name, entry.name).into(),
            (_, User::Seat(id, role, index)) => format!("{}#{}#{role}#{index}#{}", id.kind, id.name, entry.name).into(),
        };
        key_of(DeviceKind::Claim, namespace, name)
    }
}

pub(super) struct Tenant {
    pub claims: Claims,
    /// One for each entry of `claims`.
    pub keys: Vec<Key>,
    pub gang: Option<GangId>,
    pub node: Option<Name>,
    /// What its devices add to its load on that node. A seat's is fixed with its hold.
    pub charge: Resources,
}

#[derive(Default)]
pub(super) struct Account {
    pub claim: Option<Claim>,
    pub users: BTreeSet<User>,
    /// What it is to get, until the cluster shows that it has it.
    pub choice: Option<(Arc<Ask>, Allocation)>,
    /// What has been sent against its current version.
    pub in_doubt: Vec<Allocation>,
    /// It was allocated for pods of ours that were then not bound.
    pub is_abandoned: bool,
    /// A pod that has a node counts on its allocation.
    is_relied_on: bool,
    /// It has been seen reserved for a bound pod.
    pub has_served: bool,
    /// Set while it is expected to give devices back.
    pub leaving_until: Option<Millis>,
    /// Its devices in [`Ledger::taken`], in order.
    entered: Vec<Name>,
}

impl Account {
    pub fn actual(&self) -> Option<&Allocation> {
        self.claim.as_ref()?.allocation.as_ref()
    }

    /// What its pods have, or will.
    pub fn used(&self) -> Option<&Allocation> {
        self.choice.as_ref().map(|(_, choice)| choice).or(self.actual().filter(|_| !self.is_abandoned))
    }
}

#[derive(Default)]
pub(super) struct Ledger {
    pub accounts: FxHashMap<Key, Account>,
    pub tenants: FxHashMap<User, Tenant>,
    pub residents: FxHashMap<Name, BTreeSet<User>>,
    /// The claims on each device. There are two only if another scheduler has given it out as well.
    pub taken: FxHashMap<Name, Vec<Key>>,
    pub changed: FxHashSet<Key>,
    /// The claims that may need a write.
    pub due: BTreeSet<Key>,
}

impl Ledger {
    pub fn records(&self) -> usize {
        self.accounts.len() + self.tenants.len() + self.residents.len() + self.taken.len() + self.due.len()
    }

    pub fn used(&self, claim: &Key) -> Option<&Allocation> {
        self.accounts.get(claim)?.used()
    }

    pub fn set_claim(&mut self, key: &Key, claim: Option<Claim>) {
        let account = self.accounts.entry(key.clone()).or_default();
        if account.claim.as_ref().map(|claim| &claim.version) != claim.as_ref().map(|claim| &claim.version) {
            account.in_doubt.clear();
        }
        account.claim = claim;
        self.changed.insert(key.clone());
    }
}

impl Devices {
    pub(super) fn set_tenant(&mut self, user: &User, tenant: Option<Tenant>) {
        let Ledger { accounts, tenants, residents, changed, .. } = &mut self.ledger;
        if let Some(Tenant { keys, node, .. }) = tenants.remove(user) {
            for key in keys {
                accounts.get_mut(&key).map(|account| account.users.remove(user));
                changed.insert(key);
            }
            if let Some((node, users)) = node.and_then(|node| Some((node.clone(), residents.get_mut(&node)?))) {
                if users.remove(user) && users.is_empty() {
                    residents.remove(&node);
                }
                self.catalogue.touched.insert(node);
            }
        }
        let Some(tenant) = tenant else { return };
        for key in &tenant.keys {
            accounts.entry(key.clone()).or_default().users.insert(user.clone());
            changed.insert(key.clone());
        }
        if let Some(node) = &tenant.node {
            residents.entry(node.clone()).or_default().insert(user.clone());
            self.catalogue.touched.insert(node.clone());
        }
        tenants.insert(user.clone(), tenant);
    }

    /// Brings the taken devices in line with an account, and returns those that it has given back.
    pub(super) fn enter(&mut self, key: &Key) -> Vec<Name> {
        let Ledger { accounts, taken, changed, .. } = &mut self.ledger;
        let Some(account) = accounts.get_mut(key) else { return Vec::new() };
        let all = account.actual().into_iter().chain(account.choice.iter().map(|own| &own.1)).chain(&account.in_doubt);
        let mut devices: Vec<_> = all.flat_map(Allocation::devices).cloned().collect();
        devices.sort();
        devices.dedup();
        let mut freed = std::mem::replace(&mut account.entered, devices);
        for device in account.entered.iter().filter(|device| freed.binary_search(device).is_err()) {
            let claims = taken.entry(device.clone()).or_default();
            changed.extend(claims.iter().cloned());
            claims.push(key.clone());
            self.catalogue.touch(device);
        }
        freed.retain(|device| account.entered.binary_search(device).is_err());
        for device in &freed {
            let mut others = taken.remove(device).unwrap_or_default();
            others.retain(|other| other != key);
            changed.extend(others.iter().cloned());
            taken.extend((!others.is_empty()).then(|| (device.clone(), others)));
            self.catalogue.touch(device);
        }
        freed
    }
}

impl Index {
    /// Called after any change to a pod, or to its promise.
    pub(in crate::index) fn track_devices(&mut self, key: &Key, before: Option<&Pod>) {
        let has_claims = |pod: &&Pod| !pod.traits.claims.is_empty();
        let (before, pod) = (before.filter(has_claims), self.pods.get(key).filter(has_claims));
        fn standing(pod: &Pod) -> impl PartialEq {
            let gang = pod.member.as_ref().map(|member| &member.gang);
            (&pod.uid, pod.holder(), &pod.node, pod.phase, &pod.traits.claims, gang)
        }
        if before.map(standing) == pod.map(standing) {
            return;
        }
        let user = User::Pod(key.clone());
        let is_unbound_again =
            before.zip(pod).is_some_and(|(a, b)| a.uid == b.uid && a.node.is_some() && b.node.is_none());
        let tenant = pod.filter(|pod| pod.phase.is_live()).map(|pod| {
            let known = self.devices.ledger.tenants.get(&user).filter(|known| known.node.as_ref() == pod.holder());
            Tenant {
                keys: pod.traits.claims.entries().iter().map(|entry| user.claim(entry)).collect(),
                claims: pod.traits.claims.clone(),
                gang: pod.member.as_ref().map(|member| member.gang.clone()),
                node: pod.holder().cloned(),
                charge: known.map(|known| known.charge.clone()).unwrap_or_default(),
            }
        });
        // Only a plan that is played out unbinds a pod. This is what the claim controller would then do.
        for claim in tenant.iter().flat_map(|tenant| &tenant.keys).filter(|_| is_unbound_again) {
            if let Some(claim) = self.devices.ledger.accounts.get_mut(claim).and_then(|account| account.claim.as_mut())
            {
                claim.reserved_for.retain(|consumer| consumer.name != *key.name);
                claim.allocation.take_if(|_| claim.reserved_for.is_empty());
            }
        }
        self.devices.set_tenant(&user, tenant);
    }

    pub(super) fn review_accounts(&mut self) {
        let changed = std::mem::take(&mut self.devices.ledger.changed);
        if changed.is_empty() {
            return;
        }
        let freed: Vec<_> = changed.iter().flat_map(|key| self.review_account(key)).collect();
        let Devices { gangs, catalogue, .. } = &mut self.devices;
        let freed_on =
            FxHashSet::from_iter(freed.iter().filter_map(|id| Some(catalogue.devices.get(id)?.reach.node())));
        for (id, claimant) in gangs {
            let is_relieved =
                !claimant.bars.is_empty() && freed_on.iter().filter(|on| claimant.bars.lift(**on)).count() > 0;
            if is_relieved || claimant.shared.iter().any(|claim| changed.contains(claim)) {
                self.stale.insert(id.clone());
            }
        }
    }

    /// The pod that a reservation is for, if it may still run.
    pub(super) fn consumer(&self, claim: &Key, consumer: &Consumer) -> Option<&Pod> {
        let key = Key { kind: Kind::Pod, namespace: claim.namespace.clone(), name: consumer.name.as_str().into() };
        let pod = self.pods.get(&key).filter(|pod| consumer.is_pod() && *pod.uid == *consumer.uid);
        pod.filter(|pod| pod.phase.is_live())
    }

    fn review_account(&mut self, key: &Key) -> Vec<Name> {
        let Some(mut account) = self.devices.ledger.accounts.remove(key) else { return Vec::new() };
        self.judge_account(key, &mut account);
        let (is_live, mut is_ours) = (self.is_live(), account.claim.as_ref().is_some_and(|claim| claim.is_marked));
        let Devices { ledger, catalogue, .. } = &mut self.devices;
        for tenant in account.users.iter().filter_map(|user| ledger.tenants.get(user)) {
            catalogue.touched.extend(tenant.node.clone());
            is_ours |= tenant.gang.is_some();
            if tenant.node.is_some() { &mut self.noticed } else { &mut self.stale }.extend(tenant.gang.clone());
        }
        let homes = account.entered.iter().filter_map(|id| catalogue.devices.get(id)?.reach.node());
        catalogue.touched.extend(homes.cloned());
        let _ = match is_live && is_ours && account.claim.is_some() {
            true => ledger.due.insert(key.clone()),
            false => ledger.due.remove(key),
        };
        let is_closed = account.claim.is_none() && account.users.is_empty();
        ledger.accounts.insert(key.clone(), account);
        let freed = self.devices.enter(key);
        if is_closed {
            self.devices.ledger.accounts.remove(key);
        }
        freed
    }

    fn judge_account(&mut self, key: &Key, account: &mut Account) {
        let tenants = &self.devices.ledger.tenants;
        let is_held = account.users.iter().any(|user| tenants.get(user).is_some_and(|tenant| tenant.node.is_some()));
        let claim = account.claim.as_ref();
        let actual = claim.and_then(|claim| claim.allocation.as_ref());
        account.choice.take_if(|(ask, _)| !is_held || claim.is_some_and(|claim| claim.spec.ask.as_ref() != Ok(ask)));
        let has_arrived = account.choice.as_ref().zip(actual).is_some_and(|((_, a), b)| a.grants == b.grants);

        let reserved = claim.map_or(&[][..], |claim| &claim.reserved_for);
        let pods = || reserved.iter().map(|consumer| self.consumer(key, consumer));
        account.has_served |= pods().flatten().any(|pod| pod.node.is_some());
        account.is_abandoned = self.is_live()
            && actual.is_some()
            && !(is_held && (account.is_relied_on || has_arrived))
            && claim.is_some_and(|claim| claim.is_marked)
            && !reserved.is_empty()
            && pods().all(|pod| pod.is_some_and(|pod| pod.is_unbound() && pod.member.is_some()));
        account.is_relied_on = is_held && actual.is_some() && !account.is_abandoned;
        account.choice.take_if(|_| account.is_relied_on);

        let is_let_go = claim
            .is_some_and(|claim| claim.has_finalizer() && (claim.is_being_deleted || !reserved.is_empty()))
            && reserved.iter().all(Consumer::is_pod)
            && pods().all(|pod| pod.is_none());
        let is_in_vain = |sent: &Allocation| account.choice.as_ref().is_none_or(|(_, choice)| choice != sent);
        let is_leaving = account.is_abandoned
            || account.in_doubt.iter().any(is_in_vain)
            || (self.is_live() && !is_held && actual.is_some() && is_let_go);
        match (account.leaving_until, is_leaving) {
            (None, true) => {
                let until = self.now.unwrap_or(0).saturating_add(self.stuck_after);
                account.leaving_until = Some(until);
                self.devices.timers.insert((until, key.clone()));
            }
            (Some(until), false) => {
                account.leaving_until = None;
                self.devices.timers.remove(&(until, key.clone()));
            }
            _ => {}
        }
    }
}
