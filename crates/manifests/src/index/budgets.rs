//! Keeps the world told of disruption budgets, and of the members that each one counts.

use std::collections::BTreeMap;

use closeranks_engine::{Guard, Millis, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Index;
use crate::budget::{Allowance, Budget};
use crate::kind::Key;
use crate::pod::{Phase, Pod};

/// How long a budget's status may take to show an eviction.
const STATUS_LAG: Millis = 30_000;
/// A budget that allows nothing, for gangs that a dump shows running under another scheduler. Unlike `never`, no queue
/// can cap it. It reads as "the disruption budget of another scheduler".
const FOREIGN: &str = "of another scheduler";

#[derive(Default)]
pub(super) struct Budgets {
    /// By namespace, then by `namespace/name`.
    known: FxHashMap<Name, BTreeMap<Name, Tracked>>,
    /// The namespaces whose allowances must be told again.
    stale: FxHashSet<Name>,
    /// When the evictions that statuses have not shown yet are forgotten.
    pub lag_ends: Option<Millis>,
}

struct Tracked {
    budget: Budget,
    /// Pods evicted since its status was last seen.
    spent: u32,
}

impl Budgets {
    pub fn any_in(&self, namespace: &str) -> bool {
        self.known.contains_key(namespace)
    }

    pub fn is_stale(&self) -> bool {
        !self.stale.is_empty()
    }

    pub fn set_time(&mut self, now: Millis) {
        if self.lag_ends.take_if(|ends| *ends <= now).is_some() {
            self.known.values_mut().flat_map(BTreeMap::values_mut).for_each(|tracked| tracked.spent = 0);
            self.stale.extend(self.known.keys().cloned());
        }
    }

    /// `pods` is by rank.
    pub fn guards<'a>(&self, namespace: &str, pods: impl Iterator<Item = Option<&'a Pod>> + Clone) -> Vec<Guard> {
        let bound = pods
            .enumerate()
            .filter_map(|(rank, pod)| Some((rank, pod.filter(|pod| pod.node.is_some())?.member.as_deref()?)));
        let mut guards = Vec::new();
        for (name, Tracked { budget, .. }) in self.known.get(namespace).into_iter().flatten() {
            let counted = bound.clone().filter(|(_, m)| m.healthy && budget.covers(&m.seat.template.traits.labels));
            guards.push(Guard { budget: name.clone(), ranks: counted.map(|(rank, _)| rank).collect() });
        }
        let foreign: Vec<_> = bound.filter(|(_, member)| member.foreign).map(|(rank, _)| rank).collect();
        guards.extend((!foreign.is_empty()).then(|| Guard { budget: FOREIGN.into(), ranks: foreign }));
        guards.retain(|guard| !guard.ranks.is_empty());
        guards
    }
}

impl Index {
    pub(super) fn set_budget(&mut self, key: &Key, budget: Option<Budget>) {
        let (namespace, name) = (&key.namespace, Name::from(format!("{}/{}", key.namespace, key.name)));
        let known = self.budgets.known.entry(namespace.clone()).or_default();
        let before = known.remove(&name).map(|tracked| tracked.budget.selector);
        if before.as_ref() != budget.as_ref().map(|budget| &budget.selector) {
            self.stale.extend(self.entries.keys().filter(|id| id.namespace == *namespace).cloned());
        }
        match budget {
            Some(budget) => drop(known.insert(name, Tracked { budget, spent: 0 })),
            None => self.world.set_budget(&name, None),
        }
        if known.is_empty() {
            self.budgets.known.remove(namespace);
        }
        self.budgets.stale.insert(namespace.clone());
    }

    /// The world stops counting a victim's pod against its budgets once it has left, before their statuses show that.
    pub(super) fn account_for(&mut self, before: Option<&Pod>, after: Option<&Pod>) {
        if after.and_then(|pod| pod.member.as_ref()).is_some_and(|member| member.foreign) {
            self.world.set_budget(&FOREIGN.into(), Some(0));
        }
        let Some((pod, member)) = before.or(after).and_then(|pod| Some((pod, pod.member.as_ref()?))) else { return };
        let namespace = &pod.key.namespace;
        if !self.budgets.any_in(namespace) {
            return;
        }
        let has_left = after.is_none_or(|after| after.phase != Phase::Active || after.node != pod.node);
        let is_spent = before.is_some() && member.healthy && has_left && self.is_to_stop(&member.gang, &pod.key);
        for tracked in self.budgets.known.get_mut(namespace).into_iter().flat_map(BTreeMap::values_mut) {
            let is_reported = matches!(tracked.budget.allowance, Allowance::Reported(_));
            if is_reported && is_spent && tracked.budget.covers(&member.seat.template.traits.labels) {
                tracked.spent += 1;
                self.budgets.lag_ends = self.now.map(|now| now.saturating_add(STATUS_LAG));
            }
            if is_spent || !is_reported {
                self.budgets.stale.insert(namespace.clone());
            }
        }
    }

    pub(super) fn publish_budgets(&mut self) {
        for namespace in std::mem::take(&mut self.budgets.stale) {
            for (name, Tracked { budget, spent, .. }) in self.budgets.known.get(&namespace).into_iter().flatten() {
                let pods = self.pods.values().filter(|pod| pod.key.namespace == namespace);
                let members = pods.filter(|pod| pod.phase == Phase::Active).filter_map(|pod| pod.member.as_deref());
                let health =
                    members.filter(|m| budget.covers(&m.seat.template.traits.labels)).map(|member| member.healthy);
                self.world.set_budget(name, Some(budget.allowance.left(health).saturating_sub(*spent)));
            }
        }
    }
}
