//! Chooses the devices for members whose nodes have been chosen.

use std::collections::BTreeMap;
use std::sync::Arc;

use closeranks_engine::{Name, Placement};

use super::bars::{Bars, Failure};
use super::gauges::Need;
use super::ledger::{Tenant, User};
use super::{Devices, Index};
use crate::devices::{Allocation, Ask, Claims, Grant, Reach};
use crate::kind::Key;
use crate::pod::Phase;

/// The claims of one pod, each with what it asks if that is known.
type Wish = Vec<(Key, Option<Arc<Ask>>)>;
type Placed = (User, Claims, Arc<Need>);

impl Index {
    /// Called for a placement that has passed the checker, before any of it is promised. `false` drops it, and the gang
    /// is planned again, so something must have changed that keeps the same placement from coming back.
    pub(in crate::index) fn choose_devices(&mut self, placement: &Placement) -> bool {
        let id = &placement.gang;
        let Some((claimant, gang)) = self.devices.gangs.get(id).zip(self.world.gang(id)) else { return true };
        // If not, a gang that came earlier in this cycle may have taken devices that the engine counted as free.
        let is_current = self.devices.ledger.changed.is_empty();
        let mut by_node: BTreeMap<&Name, Vec<Placed>> = BTreeMap::new();
        for assignment in &placement.assignments {
            let Ok(at) = claimant.members.binary_search_by_key(&assignment.rank, |(rank, ..)| *rank) else { continue };
            let ((_, claims, need), member) = (&claimant.members[at], &gang.members[assignment.rank]);
            let seat = || User::Seat(id.clone(), member.role.clone(), member.index);
            let user = self.ungated_pod(id, assignment.rank).map_or_else(seat, User::Pod);
            by_node.entry(&assignment.node).or_default().push((user, claims.clone(), need.clone()));
        }

        let (mut chosen, mut failures) = (Vec::new(), Vec::new());
        for (&node, members) in &by_node {
            let wishes: Vec<_> = members.iter().map(|(user, claims, _)| self.wish(user, claims)).collect();
            match self.grant(node, &wishes) {
                Ok(claims) => chosen.extend(claims),
                Err(at) => {
                    let all = members.iter().map(|(.., need)| &**need).collect();
                    failures.push(Failure { node, need: &members[at].2, all });
                }
            }
        }
        if !failures.is_empty() {
            chosen.iter().for_each(|claim| self.devices.set_choice(claim, None));
            if is_current {
                self.bar(placement, &failures);
            }
            return false;
        }
        let mut seats = Vec::new();
        for (node, members) in by_node {
            for (user, claims, need) in members.into_iter().filter(|(user, ..)| matches!(user, User::Seat(..))) {
                let keys = claims.entries().iter().map(|entry| user.claim(entry)).collect();
                let (gang, node, charge) = (Some(id.clone()), Some(node.clone()), need.requests.clone());
                self.devices.set_tenant(&user, Some(Tenant { claims, keys, gang, node, charge }));
                seats.push(user);
            }
        }
        if let Some(claimant) = self.devices.gangs.get_mut(id) {
            claimant.seats.extend(seats);
            claimant.bars = Bars::default();
        }
        self.devices.recheck.insert(id.clone());
        true
    }

    /// Chooses for the pods that came by their node otherwise: from a hold, or bound with no allocation.
    pub(super) fn serve_residents(&mut self, node: &Name) {
        let ledger = &self.devices.ledger;
        let unserved = ledger.residents.get(node).into_iter().flatten().filter_map(|user| {
            let (User::Pod(pod), tenant) = (user, ledger.tenants.get(user)?) else { return None };
            let pod = self
                .pods
                .get(pod)
                .filter(|pod| pod.phase == Phase::Active && (pod.member.is_some() || !self.is_live()))?;
            // The claim of a pod that has ended may be seen deallocated before the pod is seen to end.
            let lacks = |claim: &Key| {
                ledger.accounts.get(claim).is_some_and(|own| {
                    own.used().is_none()
                        && (pod.node.is_none() || !self.is_live() || (own.claim.is_some() && !own.has_served))
                })
            };
            let mut wish = tenant.keys.iter().any(lacks).then(|| self.wish(user, &tenant.claims))?;
            wish.retain(|(claim, ask)| lacks(claim) && ask.is_some());
            Some(wish)
        });
        let wishes: Vec<_> = unserved.filter(|wish| !wish.is_empty()).collect();
        for ask in wishes.iter().flatten().filter_map(|(_, ask)| ask.as_ref()) {
            self.select_for(std::slice::from_ref(ask));
        }
        if !wishes.is_empty() && self.grant(node, &wishes).is_err() {
            wishes.chunks(1).for_each(|wish| drop(self.grant(node, wish)));
        }
    }

    fn wish(&self, user: &User, claims: &Claims) -> Wish {
        let wish = claims.entries().iter().map(|entry| {
            let key = user.claim(entry);
            let ask = self.ask_of(entry, &key.namespace, Some(&key)).ok();
            (key, ask)
        });
        wish.collect()
    }

    /// Chooses for all of these pods or for none. Returns the claims that got devices, or the pod that did not.
    fn grant(&mut self, node: &Name, wishes: &[Wish]) -> Result<Vec<Key>, usize> {
        let mut choices = Vec::new();
        let mut outcome =
            (0..wishes.len()).try_for_each(|at| self.find(node, &wishes[at], true, &mut choices).ok_or(at));
        if outcome.is_err() && wishes.len() > 1 {
            // One pod's choice may have spoilt the next one's.
            choices.clear();
            outcome = self.find(node, &wishes.concat(), false, &mut choices).map_or(outcome, Ok);
        }
        outcome?;
        let enter = |(claim, ask, allocation): (Key, _, _)| {
            self.devices.set_choice(&claim, Some((ask, allocation)));
            claim
        };
        Ok(choices.into_iter().map(enter).collect())
    }

    /// Adds to `choices`, whose devices count as taken.
    fn find(
        &mut self,
        node: &Name,
        wish: &Wish,
        tidily: bool,
        choices: &mut Vec<(Key, Arc<Ask>, Allocation)>,
    ) -> Option<()> {
        let (Devices { catalogue, ledger, solver, .. }, labels) = (&mut self.devices, &self.nodes.get(node)?.labels);
        let (mut claims, mut asks) = (Vec::new(), Vec::new());
        for (claim, ask) in wish {
            match (ledger.used(claim), ask) {
                (Some(used), _) => used.reach.includes(node, labels).then_some(())?,
                (None, Some(ask)) if !claims.contains(&claim) && !choices.iter().any(|own| own.0 == *claim) => {
                    claims.push(claim);
                    asks.push(ask.clone());
                }
                (None, _) => {}
            }
        }
        let devices = catalogue.on(node, labels);
        let is_taken =
            |id: &Name| ledger.taken.contains_key(id) || choices.iter().any(|own| own.2.devices().any(|d| d == id));
        let free: Vec<_> = devices.iter().map(|device| !is_taken(&device.id)).collect();
        let problem = catalogue.problem(&asks, node, &devices);
        let mut solution = solver.solve(if tidily { problem.tidy(&devices) } else { problem }, &free)?.into_iter();
        for (claim, ask) in claims.into_iter().zip(asks) {
            let mut allocation = Allocation { grants: Vec::new(), reach: Reach::Everywhere };
            for (ways, (way, picked)) in ask.requests.iter().zip(&mut solution) {
                for device in picked.into_iter().map(|at| &devices[at]) {
                    allocation.grants.push(Grant { request: ways[way].name.clone(), device: device.id.clone() });
                    let here = Reach::Node(node.clone());
                    allocation.reach =
                        allocation.reach.and(if device.binds_to_node { &here } else { &device.reach }, node);
                }
            }
            choices.push((claim.clone(), ask, allocation));
        }
        Some(())
    }
}

impl Devices {
    fn set_choice(&mut self, claim: &Key, choice: Option<(Arc<Ask>, Allocation)>) {
        self.ledger.accounts.entry(claim.clone()).or_default().choice = choice;
        self.ledger.changed.insert(claim.clone());
        self.enter(claim);
    }
}
