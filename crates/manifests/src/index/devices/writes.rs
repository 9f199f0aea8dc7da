//! What must be written to each claim, and whether a pod's claims are ready for its bind.
//!
//! Each write follows from the claim as the watch last showed it, and is guarded by that version. So it can be repeated,
//! and once the watch shows another version, whatever was sent has either happened or never will.

use closeranks_engine::{GangId, Name, Reason};
use serde_json::{Value, json};

use super::Index;
use super::gangs::awaiting;
use super::ledger::{Account, User};
use crate::devices::{Allocation, Claim, ClaimWrite, Consumer, FINALIZER, MARK, Preparation};
use crate::kind::Key;
use crate::pod::{Phase, Pod};
use crate::rules::clipped;

impl Index {
    pub(in crate::index) fn has_its_devices(&self, pod: &Pod) -> bool {
        pod.traits.claims.is_empty() || self.lacking_claims(pod) == Ok(0)
    }

    pub fn preparation(&self, id: &GangId) -> Preparation {
        let pods = self.devices.gangs.get(id).and(self.roster(id)).into_iter().flat_map(|roster| roster.members());
        let promised = pods.map(|(pod, _)| pod).filter(|pod| pod.is_unbound() && pod.promise.is_some());
        match promised.map(|pod| self.lacking_claims(pod)).sum() {
            Ok(0) => Preparation::Done,
            Ok(claims) => Preparation::Lacks(claims),
            Err(reason) => Preparation::Failed(reason),
        }
    }

    fn lacking_claims(&self, pod: &Pod) -> Result<usize, Reason> {
        let ledger = &self.devices.ledger;
        let Some(tenant) = ledger.tenants.get(&User::Pod(pod.key.clone())) else { return Ok(0) };
        let lacks = |(entry, key)| {
            let Some((account, claim)) = ledger.accounts.get(key).and_then(|own| Some((own, own.claim.as_ref()?)))
            else {
                return Ok(1);
            };
            self.unready(pod, entry, Some(key)).map_or(Ok(()), Err)?;
            if !account.used().is_some_and(|used| self.can_use(pod, account, used)) {
                return Err(awaiting(format!(
                    "other devices for its claim `{}`, having lost those it chose",
                    clipped(&key.name)
                )));
            }
            Ok(usize::from(account.choice.is_some() || !claim.is_reserved_for(&pod.uid)))
        };
        tenant.claims.entries().iter().zip(&tenant.keys).map(lacks).sum()
    }

    /// Whether the pod's node reaches the devices, no other claim has them, and those only chosen are still on offer.
    fn can_use(&self, pod: &Pod, account: &Account, used: &Allocation) -> bool {
        let (ledger, catalogue) = (&self.devices.ledger, &self.devices.catalogue);
        let node = pod.holder().and_then(|node| self.nodes.get(node));
        // Devices that may be allocated several times are not closeranks' to judge.
        let is_contested = |id: &Name| {
            ledger.taken.get(id).is_some_and(|claims| claims.len() > 1)
                && catalogue.devices.get(id).is_none_or(|device| device.unsupported.is_none())
        };
        node.is_some_and(|node| used.reach.includes(&node.name, &node.labels))
            && used
                .devices()
                .all(|id| !is_contested(id) && (account.choice.is_none() || catalogue.devices.contains_key(id)))
    }

    /// The claims that may need a write since this was last called.
    pub fn due_claims(&mut self) -> impl Iterator<Item = Key> + use<> {
        let is_sighted = self.unseen_devices().is_none();
        is_sighted.then(|| std::mem::take(&mut self.devices.ledger.due)).into_iter().flatten()
    }

    pub fn claim_version(&self, key: &Key) -> Option<&Name> {
        self.devices.ledger.accounts.get(key)?.claim.as_ref().map(|claim| &claim.version)
    }

    /// The next write, which the caller is taken to send. `None` also while that cannot be told: the claim is then due
    /// again once it can.
    pub fn claim_write(&mut self, key: &Key) -> Option<ClaimWrite> {
        let ledger = &self.devices.ledger;
        let account = ledger.accounts.get(key).filter(|_| !ledger.changed.contains(key))?;
        let claim = account.claim.as_ref()?;
        let may_be_contested = account.choice.is_some() && !ledger.changed.is_empty();
        if self.unseen_devices().is_some() || (may_be_contested && self.is_taken_of_late(account)) {
            self.devices.ledger.due.insert(key.clone());
            return None;
        }
        let (write, allocates) = self.next_write(key, account, claim)?;
        let account = self.devices.ledger.accounts.get_mut(key)?;
        let sent = account.choice.iter().map(|(_, choice)| choice.clone());
        let sent: Vec<_> = sent.filter(|choice| allocates && !account.in_doubt.contains(choice)).collect();
        account.in_doubt.extend(sent);
        Some(write)
    }

    /// Whether a claim that has not been entered yet has one of the chosen devices.
    fn is_taken_of_late(&self, account: &Account) -> bool {
        let ledger = &self.devices.ledger;
        let mut theirs =
            ledger.changed.iter().filter_map(|key| ledger.accounts.get(key)?.actual()).flat_map(Allocation::devices);
        theirs.any(|id| account.used().is_some_and(|used| used.devices().any(|own| own == id)))
    }

    /// With whether it allocates.
    fn next_write(&self, key: &Key, account: &Account, claim: &Claim) -> Option<(ClaimWrite, bool)> {
        let pods =
            account.users.iter().filter_map(|user| if let User::Pod(pod) = user { self.pods.get(pod) } else { None });
        let ours: Vec<_> = pods.filter(|pod| pod.member.is_some() && pod.phase == Phase::Active).collect();
        let is_wanting = |pod: &&&Pod| {
            (pod.node.is_none() || account.choice.is_some())
                && !claim.is_being_deleted
                && !claim.is_reserved_for(&pod.uid)
                && account.used().is_some_and(|used| self.can_use(pod, account, used))
        };
        let wanting: Vec<_> = ours.iter().filter(is_wanting).collect();
        let is_dropped = |consumer: &&Consumer| {
            let pod = self.consumer(key, consumer).filter(|pod| pod.is_unbound() && pod.member.is_some());
            pod.is_some_and(|pod| account.is_abandoned || pod.promise.is_none())
        };
        let (dropped, kept): (Vec<_>, Vec<_>) = claim.reserved_for.iter().partition(is_dropped);
        let added = wanting.iter().map(|pod| json!({"resource": "pods", "name": pod.key.name, "uid": pod.uid}));
        let reserved = || Value::from_iter(kept.iter().map(|consumer| json!(consumer)).chain(added.clone()));
        let others = || claim.finalizers.iter().map(|own| &**own).filter(|own| *own != FINALIZER);

        let mut allocates = false;
        let mut patch = match (&claim.allocation, &account.choice) {
            (Some(_), _) if account.is_abandoned => {
                json!({"status": {"allocation": null, "reservedFor": null, "devices": null}})
            }
            (Some(_), _) if wanting.is_empty() && dropped.is_empty() => return None,
            (Some(_), _) => json!({"status": {"reservedFor": reserved()}}),
            (None, Some(_)) if wanting.is_empty() => return None,
            (None, Some((_, choice))) if claim.is_marked && claim.has_finalizer() => {
                allocates = true;
                let allocation = choice.to_json(&claim.spec, |class| self.devices.catalogue.classes.get(class))?;
                json!({"status": {"allocation": allocation, "reservedFor": reserved()}})
            }
            (None, Some(_)) => {
                let finalizers = Vec::from_iter(others().chain([FINALIZER]));
                json!({"metadata": {"finalizers": finalizers, "annotations": {MARK.0: MARK.1}}})
            }
            // This also moves the version on, after which no allocation that was sent can still arrive.
            (None, None)
                if claim.is_marked && (!account.in_doubt.is_empty() || ours.iter().any(|pod| pod.node.is_none())) =>
            {
                json!({"metadata": {"finalizers": Vec::from_iter(others()), "annotations": {MARK.0: null}}})
            }
            (None, None) => return None,
        };
        patch["metadata"]["resourceVersion"] = json!(claim.version);
        let mut gangs: Vec<_> =
            ours.iter().filter_map(|pod| Some(pod.promise.as_ref().and(pod.member.as_ref())?.gang.clone())).collect();
        gangs.sort();
        gangs.dedup();
        let write = ClaimWrite {
            version: claim.version.clone(),
            is_of_status: patch.get("status").is_some(),
            patch,
            dropped: dropped.iter().map(|own| (own.name.as_str().into(), own.uid.as_str().into())).collect(),
            gangs,
        };
        Some((write, allocates))
    }
}
