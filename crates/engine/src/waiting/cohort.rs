//! Gangs that ask for the same thing, and what became of them when they were last tried.

use std::collections::BTreeMap;
use std::ops::Bound::{Excluded, Unbounded};
use std::sync::Arc;

use rustc_hash::FxHashMap;

use crate::queues::{Tally, Ticket};
use crate::{Gang, GangId, Group, MemberState, Millis, Name, Patience, Reason, Shape};

/// All that decides whether a gang fits. How long it holds out depends on its age and run time as well.
#[derive(PartialEq, Eq, Hash)]
pub(super) struct Ask {
    /// Set for a gang that is like no other.
    own: Option<GangId>,
    topology: Name,
    pub ticket: Ticket,
    never_preempts: bool,
    /// The queue and namespace of a gang that may not start there.
    pub refused: Option<(Name, Name)>,
    root: Group,
    /// Runs of members of one shape, and whether they are pending.
    pub members: Vec<(Arc<Shape>, bool, usize)>,
    wait: Option<Patience>,
}

/// What the world knows of a gang that the gang does not say.
pub(crate) struct Filing {
    pub ticket: Ticket,
    pub is_refused: bool,
    /// It holds room, is being evicted or the like.
    pub is_special: bool,
}

impl Ask {
    pub fn of(gang: &Gang, filing: Filing) -> Self {
        let is_fresh = gang.blocked.is_none() && gang.members.iter().all(|m| m.state == MemberState::Pending);
        let runs = gang.members.chunk_by(|a, b| a.state == b.state && a.shape == b.shape);
        Ask {
            own: (!is_fresh || filing.is_special).then(|| gang.id.clone()),
            topology: gang.topology.clone(),
            ticket: filing.ticket,
            never_preempts: gang.terms.never_preempts,
            refused: filing.is_refused.then(|| (gang.terms.queue.clone(), gang.id.namespace.clone())),
            root: gang.root.clone(),
            members: runs.map(|run| (run[0].shape.clone(), run[0].state == MemberState::Pending, run.len())).collect(),
            wait: gang.timing.wait,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct CohortId(pub(super) u64);

/// A gang's place in its cohort: the oldest is first.
pub(crate) type Place = (Millis, GangId);

#[derive(Clone)]
pub(crate) struct Cohort {
    pub(super) ask: Arc<Ask>,
    /// Each with the run time that it promises.
    pub gangs: BTreeMap<Place, Option<Millis>>,
    /// How many promise each run time.
    promises: BTreeMap<Millis, u32>,
    /// What its minimum takes.
    pub need: Tally,
    /// The accelerators of that, as a test that costs next to nothing.
    pub accelerators: u64,
    /// The nodes of its bound members.
    pub(super) bound: Vec<Name>,
    pub(super) verdict: Verdict,
    /// A search for moves has failed, and is not made again before this.
    pub defragment_after: Millis,
}

impl Cohort {
    /// Empty, for gangs like this one.
    pub(super) fn new(ask: Arc<Ask>, gang: &Gang) -> Self {
        let (need, bound) = (Tally::of(gang, gang.missing()), gang.bound().map(|(_, node)| node.clone()).collect());
        let (gangs, promises, verdict) = (BTreeMap::new(), BTreeMap::new(), Verdict::default());
        Cohort {
            ask,
            gangs,
            promises,
            accelerators: if gang.has_choice() { 0 } else { need.accelerators() },
            need,
            bound,
            verdict,
            defragment_after: Millis::MIN,
        }
    }

    pub(super) fn join(&mut self, gang: &Gang) {
        self.gangs.insert((gang.submitted, gang.id.clone()), gang.timing.max_runtime);
        gang.timing.max_runtime.into_iter().for_each(|promise| *self.promises.entry(promise).or_default() += 1);
    }

    pub(super) fn leave(&mut self, place: &Place) {
        if let Some(promise) = self.gangs.remove(place).flatten() {
            let left = self.promises.remove(&promise).unwrap_or(1) - 1;
            self.promises.extend((left > 0).then_some((promise, left)));
        }
    }

    pub fn ticket(&self) -> Ticket {
        self.ask.ticket
    }

    /// The gang after `place`; with `within`, the next that promises to end in that time.
    pub fn next(&self, place: &Place, within: Option<Millis>) -> Option<&Place> {
        let mut later = self.gangs.range((Excluded(place), Unbounded));
        match within {
            None => later.next(),
            Some(gap) if self.promises.first_key_value().is_none_or(|(&shortest, _)| shortest > gap) => None,
            Some(gap) => later.find(|(_, promise)| promise.is_some_and(|promise| promise <= gap)),
        }
        .map(|(place, _)| place)
    }
}

/// Why a cohort's gangs got no nodes when they were last tried.
#[derive(Clone, Default)]
pub(crate) struct Verdict {
    /// Of those that hold out, each for a time of its own.
    pub own: FxHashMap<GangId, Reason>,
    /// Of the rest.
    pub shared: Option<Reason>,
    /// When the passing of time alone could change the answer.
    pub deadline: Option<Millis>,
    /// A change in what queues use could.
    pub is_sensitive: bool,
    /// What trying it took, in about microseconds.
    pub effort: u64,
    /// It took so much that freed room does not have it tried again before this.
    pub rest_until: Option<Millis>,
}

impl Verdict {
    pub fn retry_at(&mut self, time: Option<Millis>) {
        self.deadline = [self.deadline, time].into_iter().flatten().min();
    }
}
