//! Terminating pods, of any scheduler. Their room counts as free soon, until they are evidently stuck.

use std::collections::BTreeMap;
use std::sync::Arc;

use closeranks_engine::{Millis, Name, Resources};

use super::Index;
use crate::kind::Key;
use crate::pod::{Phase, Pod};

/// The load that the world has been told is leaving, by deletionTimestamp and pod.
pub(super) type Leaving = BTreeMap<(Millis, Key), (Name, Arc<Resources>)>;

pub(super) const STUCK_AFTER: Millis = 120_000;

impl Index {
    /// How long past its deletionTimestamp a terminating pod still counts as leaving.
    pub fn set_stuck_after(&mut self, after: Millis) {
        self.stuck_after = after;
        let pods: Vec<_> = self.pods.values().filter(|pod| pod.phase == Phase::Terminating).cloned().collect();
        for pod in &pods {
            self.stop_leaving(pod);
            self.start_leaving(pod);
        }
    }

    /// The pod must have been charged.
    pub(super) fn start_leaving(&mut self, pod: &Pod) {
        let Some((deleted, node, requests)) = departure(pod) else { return };
        if self.now.is_none_or(|now| now < deleted.saturating_add(self.stuck_after)) {
            self.world.set_leaving(node, requests, true);
            self.leaving.insert((deleted, pod.key.clone()), (node.clone(), requests.clone()));
        }
    }

    pub(super) fn stop_leaving(&mut self, pod: &Pod) {
        if let Some((node, requests)) = self.leaving.remove(&(pod.deleted, pod.key.clone())) {
            self.world.set_leaving(&node, &requests, false);
        }
    }

    /// Whether a pod of ours, or one with accelerators, is on its way off this node.
    pub(super) fn is_being_left(&self, node: &str) -> bool {
        self.residents(node).any(|pod| self.leaving.contains_key(&(pod.deleted, pod.key.clone())))
            || self.devices.are_leaving(node)
    }

    pub(super) fn next_stuck(&self) -> Option<Millis> {
        self.leaving.keys().next().map(|(deleted, _)| deleted.saturating_add(self.stuck_after))
    }

    pub(super) fn give_up_on_stuck(&mut self, now: Millis) {
        while self.next_stuck().is_some_and(|stuck| stuck <= now)
            && let Some((_, (node, requests))) = self.leaving.pop_first()
        {
            self.disturb_vacancies(&node);
            self.world.set_leaving(&node, &requests, false);
        }
    }
}

/// When a terminating pod should be gone, and what it holds where.
pub(super) fn departure(pod: &Pod) -> Option<(Millis, &Name, &Arc<Resources>)> {
    Some((pod.deleted, pod.node.as_ref().filter(|_| pod.phase == Phase::Terminating)?, pod.requests.as_ref()?))
}
