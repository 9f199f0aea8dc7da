//! The gangs that want nodes, in cohorts that ask for the same thing.
//!
//! Room only shrinks within a cycle, so once one gang of a cohort has failed, so would the rest. A cycle therefore
//! costs the number of distinct requests that something could have helped, however many gangs wait.

use std::collections::BTreeSet;
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fleet::{Fleet, NodeId};
use crate::{Gang, GangId, Group, MemberState, Millis, Name, Patience, Reason, Shape, placing};

/// All that decides whether a gang fits. How long it holds out depends on its age and run time as well.
#[derive(PartialEq, Eq, Hash)]
struct Ask {
    /// Set for a gang that is like no other.
    own: Option<GangId>,
    topology: Name,
    priority: i32,
    root: Group,
    /// Runs of members of one shape, and whether they are pending.
    members: Vec<(Arc<Shape>, bool, usize)>,
    wait: Option<Patience>,
}

impl Ask {
    fn of(gang: &Gang) -> Self {
        let is_fresh = gang.blocked.is_none() && gang.members.iter().all(|m| m.state == MemberState::Pending);
        let runs = gang.members.chunk_by(|a, b| a.state == b.state && a.shape == b.shape);
        Ask {
            own: (!is_fresh).then(|| gang.id.clone()),
            topology: gang.topology.clone(),
            priority: gang.priority,
            root: gang.root.clone(),
            members: runs.map(|run| (run[0].shape.clone(), run[0].state == MemberState::Pending, run.len())).collect(),
            wait: gang.timing.wait,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct CohortId(u64);

/// A gang's place in its cohort: the oldest is first.
pub(crate) type Place = (Millis, GangId);

pub(crate) struct Cohort {
    ask: Arc<Ask>,
    pub gangs: BTreeSet<Place>,
    /// What its minimum takes, as a test that costs next to nothing.
    pub accelerators: u64,
    /// The nodes of its bound members.
    bound: Vec<Name>,
    verdict: Verdict,
}

/// Why a cohort's gangs got no nodes when they were last tried.
#[derive(Default)]
pub(crate) struct Verdict {
    /// Of those that hold out, each for a time of its own.
    pub own: FxHashMap<GangId, Reason>,
    /// Of the rest.
    pub shared: Option<Reason>,
    /// When the first stops holding out.
    pub deadline: Option<Millis>,
}

#[derive(Default)]
pub(crate) struct Waiting {
    cohorts: FxHashMap<CohortId, Cohort>,
    by_ask: FxHashMap<Arc<Ask>, CohortId>,
    by_gang: FxHashMap<GangId, (CohortId, Millis)>,
    /// Those that the next cycle will try. The others are parked until something could help them.
    due: FxHashSet<CohortId>,
    deadlines: BTreeSet<(Millis, CohortId)>,
    made: u64,
}

impl Waiting {
    pub fn add(&mut self, gang: &Gang) {
        let ask = Arc::new(Ask::of(gang));
        let id = *self.by_ask.entry(ask.clone()).or_insert_with(|| {
            self.made += 1;
            let needed = gang
                .members
                .iter()
                .zip(gang.mandatory())
                .filter(|(m, needed)| *needed && m.state == MemberState::Pending);
            let accelerators = needed.fold(0u64, |sum, (m, _)| sum.saturating_add(m.shape.requests.accelerators()));
            let bound = gang.members.iter().filter_map(|member| member.node().cloned()).collect();
            let cohort = Cohort { ask, gangs: BTreeSet::new(), accelerators, bound, verdict: Verdict::default() };
            self.cohorts.insert(CohortId(self.made), cohort);
            CohortId(self.made)
        });
        if let Some(cohort) = self.cohorts.get_mut(&id) {
            cohort.gangs.insert((gang.submitted, gang.id.clone()));
        }
        self.by_gang.insert(gang.id.clone(), (id, gang.submitted));
        self.wake(id);
    }

    pub fn remove(&mut self, gang: &GangId) {
        let Some((id, submitted)) = self.by_gang.remove(gang) else { return };
        let Some(cohort) = self.cohorts.get_mut(&id) else { return };
        cohort.gangs.remove(&(submitted, gang.clone()));
        if cohort.gangs.is_empty() {
            self.by_ask.remove(&cohort.ask);
            self.wake(id);
            self.due.remove(&id);
            self.cohorts.remove(&id);
        }
    }

    pub fn cohort(&self, id: CohortId) -> &Cohort {
        &self.cohorts[&id]
    }

    pub fn cohort_of(&self, gang: &GangId) -> Option<CohortId> {
        self.by_gang.get(gang).map(|&(id, _)| id)
    }

    pub fn reason(&self, gang: &GangId) -> Option<&Reason> {
        let verdict = &self.cohorts.get(&self.cohort_of(gang)?)?.verdict;
        verdict.own.get(gang).or(verdict.shared.as_ref())
    }

    pub fn due(&self) -> impl Iterator<Item = CohortId> {
        self.due.iter().copied()
    }

    pub fn next_deadline(&self) -> Option<Millis> {
        self.deadlines.first().map(|&(at, _)| at)
    }

    pub fn park(&mut self, id: CohortId, verdict: Verdict) {
        self.wake(id);
        if let Some(cohort) = self.cohorts.get_mut(&id) {
            self.deadlines.extend(verdict.deadline.map(|at| (at, id)));
            cohort.verdict = verdict;
        }
        self.due.remove(&id);
    }

    pub fn wake_all(&mut self) {
        self.cohorts.keys().copied().collect::<Vec<_>>().into_iter().for_each(|id| self.wake(id));
    }

    pub fn wake_overdue(&mut self, now: Millis) {
        while let Some(&(_, id)) = self.deadlines.first().filter(|&&(at, _)| at <= now) {
            self.wake(id);
        }
    }

    /// A relieved node can help a cohort if it now has room for one of its pods, or if it carries one of its members,
    /// whose domain a change of labels moves. Cohorts that need more than `accelerators` are passed over.
    pub fn wake_helped(&mut self, fleet: &mut Fleet, relieved: &FxHashSet<NodeId>, accelerators: u64) {
        let mut verdicts = FxHashMap::<&Shape, bool>::default();
        let parked =
            self.cohorts.iter().filter(|(id, cohort)| cohort.accelerators <= accelerators && !self.due.contains(id));
        let helped = parked
            .filter(|(_, cohort)| cohort.verdict.shared.as_ref().is_none_or(Reason::may_pass_with_room))
            .filter(|(_, cohort)| {
                let mut pending = cohort.ask.members.iter().filter(|run| run.1).map(|run| &*run.0);
                pending.any(|shape| {
                    *verdicts.entry(shape).or_insert_with(|| placing::fits_any(fleet, shape, relieved.iter().copied()))
                }) || cohort.bound.iter().any(|node| fleet.find(node).is_some_and(|node| relieved.contains(&node)))
            });
        helped.map(|(&id, _)| id).collect::<Vec<_>>().into_iter().for_each(|id| self.wake(id));
    }

    fn wake(&mut self, id: CohortId) {
        if let Some(cohort) = self.cohorts.get_mut(&id) {
            std::mem::take(&mut cohort.verdict).deadline.map(|at| self.deadlines.remove(&(at, id)));
            self.due.insert(id);
        }
    }
}
