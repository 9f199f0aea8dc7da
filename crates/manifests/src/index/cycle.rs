//! One cycle: brings the world up to date with what has changed, plans, checks the plan and takes it on.

use closeranks_engine::{GangId, Millis, Plan, Reason, Violation, check};
use rustc_hash::FxHashMap;

use super::Index;
use crate::pod::Phase;

/// What one cycle did.
#[derive(Debug, Default)]
pub struct Cycle {
    /// Its placements have passed the checker and are promised, and its clearings have passed and begun.
    pub plan: Plan,
    /// Placements and clearings that did not pass, and were dropped whole. Any of these is a bug in the engine.
    pub violations: Vec<Violation>,
    /// The gangs whose pods, rules, promises, reasons, clearings or evictions may have changed, some of which may be gone.
    pub changed: Vec<GangId>,
}

impl Index {
    /// Every timer goes by this, and gangs that state no creation time are taken to be submitted then.
    pub fn set_time(&mut self, now: Millis) {
        self.now = Some(now);
        self.world.set_time(now);
        self.give_up_on_stuck(now);
        self.budgets.set_time(now);
        self.health.set_time(now);
        self.wake_vacancies(now);
    }

    /// When a cycle will next have something to do, if nothing else happens.
    pub fn next_deadline(&self) -> Option<Millis> {
        let for_failures = [self.health.next_deadline(), self.timers.first().map(|(at, _)| *at)];
        let others =
            [self.world.next_deadline(), self.next_stuck(), self.budgets.lag_ends, self.devices.next_deadline()];
        for_failures.into_iter().chain(others).flatten().min()
    }

    /// Whether a cycle now would have something to do.
    pub fn has_work(&self) -> bool {
        !self.stale.is_empty()
            || !self.noticed.is_empty()
            || self.labels_changed
            || self.has_doubts_to_review()
            || (self.health.has_work() && self.now.is_some())
            || self.budgets.is_stale()
            || self.groups.has_work()
            || self.policies.has_work()
            || self.devices.has_work()
            || self.crowds.has_work()
            || self.storage.has_work()
            || self.world.has_work()
    }

    /// Has the next cycle bring every waiting gang's reason and reservation up to date, as a new process would.
    pub fn reconsider_all(&mut self) {
        self.world.reconsider_reserved_nodes();
        self.world.reconsider_all();
    }

    /// Plans for what has changed, checks the plan, and promises each placement and begins each clearing that passes.
    pub fn cycle(&mut self) -> Cycle {
        self.refresh();
        if !std::mem::replace(&mut self.has_begun, true) {
            self.restore();
        }
        let mut plan = self.world.plan();
        let violations = check(&self.world, &plan);
        let has_passed = |id: &GangId| violations.iter().all(|violation| violation.gang != *id);
        plan.placements.retain(|placement| has_passed(&placement.gang));
        plan.clearings.retain(|clearing| has_passed(&clearing.placement.gang));
        for Violation { gang, fault } in &violations {
            self.world.park(gang, Reason::FailedCheck { fault: fault.to_string() });
            self.noticed.insert(gang.clone());
        }
        plan.placements.retain(|placement| self.promise(placement));
        self.refresh();
        plan.clearings.iter().for_each(|clearing| self.begin(clearing));
        self.refresh();
        // A gang may have found other room than was being made, and its victims must be let off before they are told.
        if plan.placements.iter().any(|placement| self.clearings.contains_key(&placement.gang)) {
            self.world.review();
        }
        self.notice_endings();
        for placement in &plan.placements {
            if let Some(entry) = self.entries.get_mut(&placement.gang) {
                entry.prediction = self.world.predict(&placement.gang);
            }
        }
        self.noticed.extend(plan.waits.iter().map(|wait| wait.gang.clone()));
        let mut changed: Vec<_> = self.noticed.drain().collect();
        // Binds are sent in this order, and the gangs that were served first should start first.
        let turns: FxHashMap<_, _> = plan.placements.iter().map(|placement| &placement.gang).zip(0..).collect();
        changed.sort_by_cached_key(|id| (turns.get(id).copied().unwrap_or(usize::MAX), id.clone()));
        Cycle { plan, violations, changed }
    }

    pub(super) fn refresh(&mut self) {
        self.publish_budgets();
        self.review_health();
        self.review_policies();
        if std::mem::take(&mut self.labels_changed) {
            self.disturb_storage();
            let inferred = self.topologies.infer();
            inferred.into_iter().for_each(|name| self.topology_changed(&name));
        }
        if self.has_doubts_to_review() {
            self.review_drift();
        }
        loop {
            self.review_groups();
            self.review_devices();
            self.review_crowds();
            self.review_storage();
            if self.stale.is_empty() {
                return;
            }
            for id in std::mem::take(&mut self.stale) {
                let claims = self.open_volumes(&id);
                self.reassemble(&id);
                self.crowds.settle(&id);
                self.settle_volumes(&id, claims);
                self.noticed.insert(id);
            }
        }
    }

    fn reassemble(&mut self, id: &GangId) {
        self.open_vacancies(id);
        let Some(entry) = self.entries.get(id) else { return };
        let Some(mut assembled) = self.assemble(id, entry) else {
            self.close_vacancies(id, Millis::MAX);
            self.vacant.remove(id);
            self.drop_holds(id);
            self.world.remove_gang(id);
            match self.entries.get_mut(id) {
                Some(entry) if entry.workload.is_some() || !entry.pods.is_empty() => {
                    (entry.seated, entry.has_run) = (Vec::new(), false)
                }
                _ => drop(self.entries.remove(id)),
            }
            return;
        };
        // A tree costs memory for every node, so only the topologies that gangs use have one.
        if let Some(topology) = assembled.new_topology.take() {
            self.world.set_topology(assembled.gang.topology.clone(), topology);
        }
        self.settle_devices(&mut assembled);
        if let Some(entry) = self.entries.get_mut(id) {
            let mut pods = assembled.pods.iter().flatten().filter_map(|key| self.pods.get(key));
            entry.has_run = assembled.gang.timing.started.is_some()
                && (entry.has_run || pods.any(|pod| pod.phase == Phase::Active && pod.node.is_some()));
            (entry.seated, entry.warnings) = (assembled.pods, assembled.warnings);
        }
        self.settle_vacancies(&mut assembled.gang, &assembled.unseen);
        self.world.set_gang(assembled.gang);
        self.hand_over_holds(id);
    }
}
