//! Adds to an assembled gang what follows from its members' claims.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use closeranks_engine::{Confinement, Gang, GangId, HOST_LABEL, MAX_SHAPES, MemberState, Name, Reason, Shape};

use super::bars::Bars;
use super::cliques::keep_together;
use super::gauges::{Need, selections};
use super::ledger::User;
use super::{Index, key_of};
use crate::devices::{Ask, Claims, DeviceKind, Entry, Origin, Spec};
use crate::index::assemble::Assembled;
use crate::kind::{Key, Kind};
use crate::pod::Pod;
use crate::rules::{clipped, malformed};

/// The API's limit on a claim's `reservedFor`.
const MOST_SHARERS: usize = 256;

/// A gang that has claims.
#[derive(Default)]
pub(super) struct Claimant {
    /// By rank, in order.
    pub members: Vec<(usize, Claims, Arc<Need>)>,
    gauges: BTreeSet<Name>,
    templates: BTreeSet<Name>,
    pub shared: Vec<Key>,
    pub seats: Vec<User>,
    pub bars: Bars,
}

impl Claimant {
    /// A ComputeDomain may stand for any.
    pub fn names_template(&self, key: &Key) -> bool {
        key.kind == Kind::Device(DeviceKind::ComputeDomain) || self.templates.contains(&key.name)
    }

    pub fn has_channels(&self) -> bool {
        self.members.iter().any(|(.., need)| need.has_channel)
    }
}

/// What one member's claims come to.
#[derive(Default)]
struct Wants {
    asks: Vec<Arc<Ask>>,
    confinements: Vec<Confinement>,
    obstacle: Option<Reason>,
}

/// For each shared claim, the pending ranks that name it, and what it asks if it is still to be allocated.
type Sharers = BTreeMap<Key, (Vec<usize>, Option<Arc<Ask>>)>;

pub(super) fn awaiting(what: String) -> Reason {
    Reason::Awaiting { culprit: "resourceClaims".into(), what }
}

impl Index {
    pub(in crate::index) fn settle_devices(&mut self, assembled: &mut Assembled) {
        let mut obstacle = self.require_plugins(assembled);
        if !assembled.claims.is_empty() {
            obstacle = self.add_claims(assembled).or(obstacle);
            assembled.warnings.sort();
            assembled.warnings.dedup();
        } else if !self.devices.gangs.is_empty() {
            self.forget_claimant(&assembled.gang.id);
        }
        // A mistake is worth hearing of before the pods exist.
        let blocked = &mut assembled.gang.blocked;
        let is_mistake = obstacle.as_ref().is_some_and(|own| !matches!(own, Reason::Awaiting { .. }));
        blocked.take_if(|own| is_mistake && matches!(own, Reason::MembersMissing { .. } | Reason::Gated { .. }));
        *blocked = blocked.take().or(obstacle);
    }

    fn add_claims(&mut self, assembled: &mut Assembled) -> Option<Reason> {
        let Assembled { gang, pods, claims, warnings, .. } = assembled;
        let mut claimant = self.devices.gangs.remove(&gang.id).unwrap_or_default();
        (claimant.members, claimant.templates) = Default::default();
        let (mut needs, mut sharers, mut obstacle) = (Vec::<Arc<Need>>::new(), Sharers::new(), None);
        let mut last: Option<(_, Arc<Shape>)> = None;
        for (rank, claims) in std::mem::take(claims) {
            let pod = pods[rank].as_ref().and_then(|pod| self.pods.get(pod));
            let (is_charged, is_pending) =
                (pod.and_then(Pod::holder).is_some(), gang.members[rank].state == MemberState::Pending);
            let wants = self.wants(gang, rank, pod, &claims, &mut sharers);
            let need = match needs.iter().rfind(|need| need.asks == wants.asks) {
                Some(need) => need.clone(),
                None if needs.len() > MAX_SHAPES => {
                    obstacle = Some(malformed(
                        "resourceClaims",
                        format!("Its pods have more than {MAX_SHAPES} kinds of claim"),
                    ));
                    break;
                }
                None => Arc::new(self.need_of(wants.asks)),
            };
            needs.extend((!needs.iter().any(|known| Arc::ptr_eq(known, &need))).then(|| need.clone()));

            let member = &mut gang.members[rank];
            let inputs = (member.shape.clone(), Arc::as_ptr(&need), wants.confinements, is_charged, is_pending);
            obstacle = obstacle.or(wants.obstacle.filter(|_| is_pending));
            if last.as_ref().is_none_or(|(before, _)| *before != inputs) {
                let mut shape = Shape::clone(&member.shape);
                if !is_charged {
                    shape.requests.add(&need.requests);
                }
                shape.filter.confinements.extend_from_slice(&inputs.2);
                if is_pending {
                    obstacle = obstacle.or_else(|| self.obstacle_to(&need, &shape));
                    claimant.bars.apply(&gang.id, &need.asks, &mut shape);
                }
                last = Some((inputs, Arc::new(shape)));
            }
            last.iter().for_each(|(_, shape)| member.shape = shape.clone());
            for entry in claims.entries() {
                if let Origin::Template(template, _) = &entry.origin {
                    claimant.templates.insert(template.clone());
                }
            }
            claimant.members.push((rank, claims, need));
        }

        claimant.shared = sharers.keys().cloned().collect();
        obstacle = obstacle.or(self.share_claims(gang, sharers));
        self.keep_to_cliques(gang, &claimant, warnings);
        warnings.extend(needs.iter().flat_map(|need| need.warnings.iter().cloned()));
        if let Some(pool) =
            self.devices.catalogue.incomplete.keys().next().filter(|_| !self.is_live() && gang.has_pending())
        {
            warnings.push(format!(
                "the pool `{}` lacks a ResourceSlice or repeats a device, so it offers nothing",
                clipped(pool)
            ));
        }
        let gauges: BTreeMap<_, _> =
            needs.iter().flat_map(|need| &need.gauges).map(|(name, gauge)| (name, gauge)).collect();
        gauges.iter().for_each(|(name, gauge)| self.devices.add_gauge(name, gauge));
        claimant.gauges.iter().for_each(|name| self.devices.drop_gauge(name));
        claimant.gauges = gauges.into_keys().cloned().collect();
        self.devices.gangs.insert(gang.id.clone(), claimant);
        self.devices.recheck.insert(gang.id.clone());
        obstacle
    }

    fn wants(&self, gang: &Gang, rank: usize, pod: Option<&Pod>, claims: &Claims, sharers: &mut Sharers) -> Wants {
        let (mut wants, namespace) = (Wants::default(), &gang.id.namespace);
        let (is_charged, is_pending) =
            (pod.and_then(Pod::holder).is_some(), gang.members[rank].state == MemberState::Pending);
        for entry in claims.entries() {
            let (key, is_shared) = match &entry.origin {
                Origin::Shared(name) => (Some(key_of(DeviceKind::Claim, namespace, name.clone())), true),
                Origin::Template(_, Some(made)) if pod.is_some() => {
                    (Some(key_of(DeviceKind::Claim, namespace, made.clone())), false)
                }
                _ => (None, false),
            };
            let ask = self.ask_of(entry, namespace, key.as_ref());
            let unready = pod.filter(|_| is_pending).and_then(|pod| self.unready(pod, entry, key.as_ref()));
            // A pod that is made again gets a new claim from its template, but the same shared one.
            let used = key.as_ref().filter(|_| is_shared || !is_charged).and_then(|key| self.devices.ledger.used(key));
            let mut is_its_to_ask = used.is_none();
            if let Some(key) = key.as_ref().filter(|_| is_shared) {
                let (ranks, unallocated) = sharers.entry(key.clone()).or_default();
                is_its_to_ask &= is_pending && ranks.is_empty();
                if is_pending && ranks.last() != Some(&rank) {
                    ranks.push(rank);
                }
                *unallocated = ask.clone().ok().filter(|_| used.is_none());
            }
            if let Some((used, key)) = used.zip(key) {
                let what = format!("the devices that the claim `{}` has", clipped(&key.name));
                wants.confinements.extend(used.reach.confinement(what));
            }
            wants.asks.extend(ask.clone().ok().filter(|_| is_its_to_ask));
            wants.obstacle = wants.obstacle.or(ask.err().filter(|_| used.is_none())).or(unready);
        }
        wants
    }

    /// What a claim asks for or, until it exists, its template.
    pub(super) fn ask_of(&self, entry: &Entry, namespace: &Name, claim: Option<&Key>) -> Result<Arc<Ask>, Reason> {
        let ask = |spec: &Spec| spec.ask.clone().map_err(Arc::unwrap_or_clone);
        if let Some(claim) = claim.and_then(|claim| self.devices.ledger.accounts.get(claim)?.claim.as_ref()) {
            return ask(&claim.spec);
        }
        let missing = |kind: DeviceKind, name: &str| {
            let state = if self.unseen.contains(&Kind::Device(kind)) { "cannot be read" } else { "does not exist" };
            Err(awaiting(format!("the {} `{}`, which {state}", Kind::Device(kind).name(), clipped(name))))
        };
        match &entry.origin {
            Origin::Shared(name) => missing(DeviceKind::Claim, name),
            Origin::Template(name, _) => {
                let key = key_of(DeviceKind::Template, namespace, name.clone());
                match self.devices.templates.get(&key) {
                    Some(spec) => ask(spec),
                    None if !self.devices.domains.values().any(|own| *own == key) => {
                        missing(DeviceKind::Template, name)
                    }
                    None if !self.is_live() => ask(&Spec::of_a_channel()),
                    None => Err(awaiting(format!(
                        "NVIDIA's driver to make the template `{}` for its ComputeDomain",
                        clipped(name)
                    ))),
                }
            }
            Origin::Missing => Err(malformed(
                "resourceClaims",
                format!(
                    "The claim `{}` needs one of resourceClaimName and resourceClaimTemplateName",
                    clipped(&entry.name)
                ),
            )),
        }
    }

    /// Why a claim cannot be written for this pod.
    pub(super) fn unready(&self, pod: &Pod, entry: &Entry, key: Option<&Key>) -> Option<Reason> {
        let claim = key.and_then(|key| self.devices.ledger.accounts.get(key)?.claim.as_ref());
        let (name, is_own) = (|| clipped(&entry.name), matches!(entry.origin, Origin::Template(..)));
        Some(awaiting(match claim {
            Some(claim) if claim.is_being_deleted => format!("its claim `{}`, which is being deleted", name()),
            _ if !self.is_live() => return None,
            Some(claim) if !is_own || claim.owner.as_ref() == Some(&pod.uid) => return None,
            Some(_) => format!("a claim `{}` of its own; the one that a pod names is another's", name()),
            None => format!("the claim `{}` to be created for each of its pods", name()),
        }))
    }

    fn obstacle_to(&self, need: &Need, shape: &Shape) -> Option<Reason> {
        if let Some(kind) = self.unseen_devices() {
            return Some(awaiting(format!("the cluster's {}, which cannot be read", kind.plural())));
        }
        // As with kube-scheduler, a selector that fails counts only for the devices of nodes that the pod could use.
        let is_open = |node: &Name| {
            self.nodes.get(node).is_some_and(|node| {
                shape.filter.selects(&node.name, &node.labels) && shape.filter.untolerated(&node.taints).is_none()
            })
        };
        let selected = selections(&need.asks).filter_map(|selection| self.devices.catalogue.selected.get(selection));
        let error = selected.flat_map(|own| own.errors.values()).find(|(reach, _)| reach.node().is_none_or(is_open));
        need.obstacle.clone().or(error.map(|(_, problem)| malformed("resourceClaims", problem.clone())))
    }

    /// Keeps the members that will share the devices of one node on that node.
    fn share_claims(&self, gang: &mut Gang, sharers: Sharers) -> Option<Reason> {
        for (claim, (ranks, unallocated)) in sharers {
            if ranks.len() > MOST_SHARERS {
                let (name, pods) = (clipped(&claim.name), ranks.len());
                let problem =
                    format!("{pods} of its pods name the claim `{name}`, and at most {MOST_SHARERS} can share one");
                return Some(malformed("resourceClaims", problem));
            }
            let mut selected =
                selections(unallocated.as_slice()).filter_map(|own| self.devices.catalogue.selected.get(own));
            if ranks.len() > 1 && selected.any(|own| own.summary.has_local) {
                keep_together(gang, &ranks, HOST_LABEL, true, &format!("the claim `{}`", clipped(&claim.name)));
            }
        }
        None
    }

    /// Forgets a gang that has ended, and the seats whose holds have.
    pub(super) fn review_claimant(&mut self, id: &GangId) {
        let (Some(entry), Some(_)) = (self.entries.get(id), self.world.gang(id)) else {
            return self.forget_claimant(id);
        };
        let Some(claimant) = self.devices.gangs.get_mut(id) else { return };
        let has_ended = |user: &mut User| {
            let User::Seat(_, role, index) = &*user else { return true };
            let node = self.devices.ledger.tenants.get(user).and_then(|tenant| tenant.node.as_ref());
            entry.holds.get(&(role.clone(), *index)).is_none_or(|hold| Some(&hold.node) != node)
        };
        let ended: Vec<_> = claimant.seats.extract_if(.., has_ended).collect();
        ended.iter().for_each(|seat| self.devices.set_tenant(seat, None));
    }

    fn forget_claimant(&mut self, id: &GangId) {
        let Some(claimant) = self.devices.gangs.remove(id) else { return };
        claimant.gauges.iter().for_each(|name| self.devices.drop_gauge(name));
        claimant.seats.iter().for_each(|seat| self.devices.set_tenant(seat, None));
    }
}
