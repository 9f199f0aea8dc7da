//! Takes a waiting gang through the flavors that it could have, since the engine sees one shape for each member.
//!
//! In a round, the gang is planned with each option for which its queue has room, and evicts nothing. Then, if its
//! queue may evict, with each option again. If it still waits, it rests on one until something has changed.

use closeranks_engine::{Gang, GangId, Millis, Name, Reason, Resources, World};
use rustc_hash::FxHashMap;

use super::Index;

/// Room that other schedulers' pods leave is noticed after this long at the latest.
const RETRY: Millis = 30_000;

#[derive(PartialEq)]
pub(super) struct Options {
    /// What each would take from the queue.
    pub needs: Vec<Resources>,
    pub evicts: bool,
    pub borrows_last: bool,
}

struct Trial {
    queue: Name,
    options: Options,
    /// What is left of the round, the present step last: an option, and whether the gang may evict for it.
    steps: Vec<(usize, bool)>,
    /// The options that could ever serve. It has the first between rounds.
    resting: Vec<usize>,
}

#[derive(Default)]
pub(super) struct Trials {
    gangs: FxHashMap<GangId, Trial>,
    /// Some gang has been given an option, and what came of it has not been looked at.
    is_under_way: bool,
    pub is_disturbed: bool,
    began: Millis,
}

impl Trials {
    pub fn has_work(&self) -> bool {
        self.is_under_way || (self.is_disturbed && !self.gangs.is_empty())
    }
}

impl Trial {
    fn begin(&mut self, world: &World) {
        let Options { needs, evicts, borrows_last } = &self.options;
        let has_room = |at: usize, within_quota| world.queue_has_room(&self.queue, &needs[at], within_quota);
        let mut open = Vec::from_iter((0..needs.len()).filter(|&at| has_room(at, false)));
        open.sort_by_cached_key(|&at| *borrows_last && !has_room(at, true));
        let evicting = (0..needs.len()).filter(|_| *evicts).map(|at| (at, true));
        self.steps = open.into_iter().map(|at| (at, false)).chain(evicting).rev().collect();
    }

    fn step(&self) -> (usize, bool) {
        self.steps.last().copied().unwrap_or((self.resting.first().copied().unwrap_or(0), true))
    }
}

impl Index {
    /// The option that a gang with no nodes is to be planned with now.
    pub(super) fn try_option(&self, gang: &mut Gang, options: Options) -> usize {
        if options.needs.len() < 2 {
            self.forget_trial(&gang.id);
            return 0;
        }
        let (trials, queue) = (&mut *self.policies.trials.borrow_mut(), gang.terms.queue.clone());
        let known = trials.gangs.remove(&gang.id).filter(|trial| trial.queue == queue && trial.options == options);
        let trial = known.unwrap_or_else(|| {
            let resting =
                (0..options.needs.len()).filter(|&at| self.could_ever_take(&queue, &options.needs[at])).collect();
            let mut trial = Trial { queue, options, steps: Vec::new(), resting };
            trial.begin(&self.world);
            trial
        });
        let (at, may_evict) = trial.step();
        gang.terms.never_preempts |= trial.options.evicts && !may_evict;
        trials.is_under_way |= !trial.steps.is_empty();
        trials.gangs.insert(gang.id.clone(), trial);
        at
    }

    pub(super) fn forget_trial(&self, id: &GangId) {
        self.policies.trials.borrow_mut().gangs.remove(id);
    }

    fn could_ever_take(&self, queue: &Name, need: &Resources) -> bool {
        let queue_of = |name: &Name| self.policies.queues.get(name).map(|(_, queue)| queue);
        let path = std::iter::successors(queue_of(queue), |queue| queue_of(queue.parent.as_ref()?));
        let mut limits = path.take(closeranks_engine::MAX_QUEUE_DEPTH).flat_map(|queue| &queue.limit);
        limits.all(|(resource, &most)| need.get(resource) <= most)
    }

    pub(super) fn review_trials(&mut self) {
        let (trials, world, now) = (self.policies.trials.get_mut(), &self.world, self.now.unwrap_or(0));
        if trials.gangs.is_empty() {
            (trials.is_under_way, trials.is_disturbed, trials.began) = (false, false, now);
            return;
        }
        trials.is_disturbed |=
            now.saturating_sub(trials.began) >= RETRY || self.stale.iter().any(|id| !trials.gangs.contains_key(id));
        // A round is finished before the next begins, or a busy cluster would never get past the first flavor.
        let begins = !trials.is_under_way && std::mem::take(&mut trials.is_disturbed);
        if begins {
            trials.began = now;
            trials.gangs.retain(|id, _| world.gang(id).is_some_and(|gang| !gang.has_bound()));
        } else if world.has_work() || !std::mem::take(&mut trials.is_under_way) {
            return;
        }
        for (id, trial) in &mut trials.gangs {
            let (before, reason) = (trial.step(), world.reason(id));
            let has_failed = matches!(
                reason,
                Some(
                    Reason::NoRoom(_)
                        | Reason::OverLimit(_)
                        | Reason::OverQuota(_)
                        | Reason::Reserved { .. }
                        | Reason::SearchLimit { .. }
                )
            );
            if begins && has_failed {
                trial.begin(world);
            } else if has_failed && !self.stale.contains(id) {
                // Its reason and its reservation are of no use on a flavor whose nodes could never hold it.
                let is_hopeless = matches!(reason, Some(Reason::NoRoom(lack)) if lack.waiting_helps == Some(false));
                if trial.steps.pop().is_some() && is_hopeless && trial.resting.len() > 1 {
                    trial.resting.retain(|&at| at != before.0);
                }
            } else {
                continue;
            }
            trials.is_under_way |= !trial.steps.is_empty();
            self.stale.extend((trial.step() != before).then(|| id.clone()));
        }
    }
}
