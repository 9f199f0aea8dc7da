//! The gangs that want nodes, in cohorts that ask for the same thing.
//!
//! Room only shrinks within a cycle, so once one gang of a cohort has failed, so would the rest, unless they promise
//! to end sooner. A cycle therefore costs the number of distinct requests that something could have helped, however
//! many gangs wait.

mod cohort;
mod interests;
mod rethinking;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use cohort::{Cohort, CohortId, Filing, Place, Verdict};

use crate::fleet::{Fleet, NodeId};
use crate::queues::QueueId;
use crate::{Gang, GangId, Millis, Reason, Resources, Settings};
use cohort::Ask;
use interests::Interests;
use rethinking::Rethinking;

#[derive(Clone, Default)]
pub(crate) struct Waiting {
    cohorts: FxHashMap<CohortId, Cohort>,
    by_ask: FxHashMap<Arc<Ask>, CohortId>,
    by_gang: FxHashMap<GangId, (CohortId, Millis)>,
    /// Those that could start and evict, with their priorities.
    by_queue: BTreeMap<QueueId, BTreeSet<(i32, CohortId)>>,
    /// Those that the next cycle will try. The others are parked until something could help them.
    due: FxHashSet<CohortId>,
    sensitive: FxHashSet<CohortId>,
    rethinking: Rethinking,
    interests: Interests,
    deadlines: BTreeSet<(Millis, CohortId)>,
    made: u64,
}

impl Waiting {
    pub fn add(&mut self, gang: &Gang, filing: Filing) {
        let ask = Arc::new(Ask::of(gang, filing));
        let id = *self.by_ask.entry(ask.clone()).or_insert_with(|| {
            self.made += 1;
            let id = CohortId(self.made);
            let could_start = gang.blocked.is_none() && ask.refused.is_none();
            if let Some(queue) = ask.ticket.queue.filter(|_| could_start && (!gang.has_bound() || gang.is_unfinished()))
            {
                self.by_queue.entry(queue).or_default().insert((ask.ticket.priority, id));
            }
            let cohort = Cohort::new(ask, gang);
            self.interests.set(id, &cohort, true);
            self.cohorts.insert(id, cohort);
            id
        });
        self.cohorts.get_mut(&id).into_iter().for_each(|cohort| cohort.join(gang));
        self.by_gang.insert(gang.id.clone(), (id, gang.submitted));
        self.wake(id);
    }

    pub fn remove(&mut self, gang: &GangId) {
        let Some((id, submitted)) = self.by_gang.remove(gang) else { return };
        let Some(cohort) = self.cohorts.get_mut(&id) else { return };
        cohort.leave(&(submitted, gang.clone()));
        if cohort.gangs.is_empty() {
            let ticket = cohort.ticket();
            self.by_ask.remove(&cohort.ask);
            self.interests.set(id, cohort, false);
            self.wake(id);
            self.due.remove(&id);
            self.cohorts.remove(&id);
            if let Some(queue) = ticket.queue {
                self.by_queue.get_mut(&queue).map(|cohorts| cohorts.remove(&(ticket.priority, id)));
                if self.by_queue.get(&queue).is_some_and(BTreeSet::is_empty) {
                    self.by_queue.remove(&queue);
                }
            }
        }
    }

    pub fn cohort(&self, id: CohortId) -> &Cohort {
        &self.cohorts[&id]
    }

    pub fn defer_defragmenting(&mut self, id: CohortId, until: Millis) {
        self.cohorts.get_mut(&id).into_iter().for_each(|cohort| cohort.defragment_after = until);
    }

    pub fn cohort_of(&self, gang: &GangId) -> Option<CohortId> {
        self.by_gang.get(gang).map(|&(id, _)| id)
    }

    /// The cohorts of a queue that could start.
    pub fn in_queue(&self, queue: QueueId) -> impl Iterator<Item = &Cohort> {
        self.by_queue.get(&queue).into_iter().flatten().map(|(_, id)| &self.cohorts[id])
    }

    pub fn queues(&self) -> impl Iterator<Item = QueueId> {
        self.by_queue.keys().copied()
    }

    pub fn reason(&self, gang: &GangId) -> Option<&Reason> {
        let verdict = &self.cohorts.get(&self.cohort_of(gang)?)?.verdict;
        verdict.own.get(gang).or(verdict.shared.as_ref())
    }

    pub fn due(&self) -> impl Iterator<Item = CohortId> {
        self.due.iter().copied()
    }

    pub fn is_empty(&self) -> bool {
        self.cohorts.is_empty()
    }

    pub fn has_work(&self) -> bool {
        !self.due.is_empty() || !self.rethinking.is_empty()
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        self.deadlines.first().map(|&(at, _)| at)
    }

    pub fn park(&mut self, id: CohortId, verdict: Verdict) {
        self.wake(id);
        if let Some(cohort) = self.cohorts.get_mut(&id) {
            self.deadlines.extend(verdict.deadline.map(|at| (at, id)));
            self.sensitive.extend(verdict.is_sensitive.then_some(id));
            cohort.verdict = verdict;
        }
        self.due.remove(&id);
    }

    pub fn wake_all(&mut self) {
        self.cohorts.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.wake(id));
    }

    pub fn wake_gang(&mut self, gang: &GangId) {
        self.cohort_of(gang).into_iter().for_each(|id| self.wake(id));
    }

    /// The same, once it has rested.
    pub fn nudge_gang(&mut self, gang: &GangId, now: Millis) {
        self.cohort_of(gang).into_iter().for_each(|id| self.nudge(id, now));
    }

    pub fn wake_overdue(&mut self, now: Millis) {
        while let Some(&(_, id)) = self.deadlines.first().filter(|&&(at, _)| at <= now) {
            self.wake(id);
        }
    }

    /// Wakes those that have waited long enough to reserve.
    pub fn wake_ripe(&mut self, now: Millis, settings: &Settings) {
        let Some(latest) = settings.reserve_after.map(|after| now.saturating_sub(after)) else { return };
        let is_ripe = |id: &CohortId| self.cohorts[id].gangs.keys().next().is_some_and(|place| place.0 <= latest);
        let ripe = Vec::from_iter(self.by_queue.values().flatten().map(|&(_, id)| id).filter(is_ripe));
        ripe.into_iter().for_each(|id| self.nudge(id, now));
    }

    /// A relieved node can help a cohort if it now has room for one of its pods, or if it carries one of its members,
    /// whose domain a change of labels moves. Cohorts that need more than `accelerators` are passed over.
    pub fn wake_helped(&mut self, fleet: &Fleet, relieved: &FxHashSet<NodeId>, accelerators: u64, now: Millis) {
        for id in self.interests.helped_by(fleet, relieved) {
            let cohort = &self.cohorts[&id];
            if cohort.accelerators <= accelerators
                && cohort.verdict.shared.as_ref().is_none_or(Reason::may_pass_with_room)
            {
                self.nudge(id, now);
            }
        }
    }

    /// Wakes those that relate to a crowd which has changed, or with `None` to any.
    pub fn wake_related(&mut self, changed: Option<&Resources>, now: Millis) {
        let by_crowd = &self.interests.by_crowd;
        let cohorts: Vec<CohortId> = match changed {
            _ if by_crowd.is_empty() => return,
            Some(pod) => pod.iter().filter_map(|(crowd, _)| by_crowd.get(crowd)).flatten().copied().collect(),
            None => by_crowd.values().flatten().copied().collect(),
        };
        for id in cohorts {
            if self.cohorts[&id].verdict.shared.as_ref().is_none_or(Reason::may_pass_with_room) {
                self.nudge(id, now);
            }
        }
    }

    fn nudge(&mut self, id: CohortId, now: Millis) {
        let Some(Cohort { verdict, .. }) = self.cohorts.get_mut(&id) else { return };
        let Some(until) = verdict.rest_until.filter(|&until| until > now) else { return self.wake(id) };
        verdict.deadline.map(|at| self.deadlines.remove(&(at, id)));
        verdict.retry_at(Some(until));
        self.deadlines.extend(verdict.deadline.map(|at| (at, id)));
    }

    fn wake(&mut self, id: CohortId) {
        if let Some(cohort) = self.cohorts.get_mut(&id).filter(|_| !self.due.contains(&id)) {
            std::mem::take(&mut cohort.verdict).deadline.map(|at| self.deadlines.remove(&(at, id)));
            self.sensitive.remove(&id);
            self.rethinking.forget(id);
            self.due.insert(id);
        }
    }
}
