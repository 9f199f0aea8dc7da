//! Which watches are in step, and what may be done while some are not.

use std::time::Duration;

use closeranks_manifests::Kind;
use closeranks_manifests::policies::PolicyKind;
use rustc_hash::FxHashMap;
use tokio::time::Instant;

/// Nothing is planned or written while one of these is out of step. Trouble with any other kind, such as a conversion
/// webhook that is down, holds up only the gangs that need it.
const ESSENTIAL: [Kind; 4] = [Kind::Node, Kind::Pod, Kind::Job, Kind::Topology];
/// Nothing is evicted while one of these is. They say who is protected.
const GUARDS: [Kind; 2] = [Kind::Queue, Kind::PodDisruptionBudget];
/// So do these, but a role that may not read them says that they are not meant to count. The index itself holds back
/// Kueue's jobs while Kueue's kinds are out of sight, and only such jobs evict one another.
const FOREIGN_GUARDS: [Kind; 2] = [Kind::Policy(PolicyKind::KaiQueue), Kind::Policy(PolicyKind::VolcanoQueue)];
/// Limits and held room must be known before the first cycle, unless the role forbids reading them.
const AWAITED: [Kind; 2] = [Kind::Queue, Kind::Reservation];
/// Planning waits this long for a guard's watch, so that a short break wastes no clearing.
const PATIENCE: Duration = Duration::from_secs(10);

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    Unlisted,
    InStep,
    BrokenSince(Instant),
    Forbidden,
}

pub(crate) struct Sight(FxHashMap<Kind, State>);

impl Sight {
    pub fn new() -> Self {
        Sight(Kind::watched().map(|kind| (kind, State::Unlisted)).collect())
    }

    pub fn in_step(&mut self, kind: Kind) {
        self.0.insert(kind, State::InStep);
    }

    pub fn broken(&mut self, kind: Kind, forbidden: bool) {
        let Some(state) = self.0.get_mut(&kind) else { return };
        let next = match *state {
            _ if forbidden => State::Forbidden,
            State::Unlisted if AWAITED.contains(&kind) => State::Unlisted,
            State::Unlisted | State::InStep => State::BrokenSince(Instant::now()),
            known => known,
        };
        if std::mem::replace(state, next) != next && forbidden && !ESSENTIAL.contains(&kind) {
            let loss = match kind {
                Kind::Queue => "no queue's quota or limit is known, and nothing is preempted",
                Kind::PodDisruptionBudget => "nothing is preempted",
                Kind::Reservation => "reservations do not survive a restart",
                _ if FOREIGN_GUARDS.contains(&kind) => {
                    "the quotas and limits of another scheduler's queues do not apply"
                }
                _ => "gangs that need them wait",
            };
            tracing::warn!(
                "the role may not read {}, so {loss}; upgrade the chart, or without Helm apply deploy/rbac.yaml",
                kind.plural()
            );
        }
    }

    pub fn may_plan(&self) -> bool {
        self.0.iter().all(|(kind, state)| match state {
            State::InStep => true,
            State::Unlisted => false,
            _ if ESSENTIAL.contains(kind) => false,
            State::BrokenSince(since) => {
                !(GUARDS.contains(kind) || FOREIGN_GUARDS.contains(kind)) || since.elapsed() >= PATIENCE
            }
            State::Forbidden => true,
        })
    }

    /// A kind without which nothing may be evicted.
    pub fn lacking(&self) -> Option<Kind> {
        let is_broken = |kind: &Kind| !matches!(self.0.get(kind), Some(State::InStep | State::Forbidden));
        let own = GUARDS.into_iter().find(|kind| self.0.get(kind) != Some(&State::InStep));
        own.or_else(|| FOREIGN_GUARDS.into_iter().find(is_broken))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn all_but(missing: Kind) -> Sight {
        let mut sight = Sight::new();
        Kind::watched().filter(|&kind| kind != missing).for_each(|kind| sight.in_step(kind));
        sight
    }

    #[test]
    fn the_first_list_of_queues_is_awaited_unless_it_is_forbidden() {
        let mut sight = all_but(Kind::Queue);
        sight.broken(Kind::Queue, false);
        assert!(!sight.may_plan());
        sight.broken(Kind::Queue, true);
        assert_eq!((sight.may_plan(), sight.lacking()), (true, Some(Kind::Queue)));
        sight.in_step(Kind::Queue);
        assert_eq!((sight.may_plan(), sight.lacking()), (true, None));
    }

    #[test]
    fn a_break_in_foreign_queues_stops_evictions_but_a_role_without_them_does_not() {
        let kind = Kind::Policy(PolicyKind::KaiQueue);
        let mut sight = all_but(kind);
        sight.broken(kind, false);
        assert_eq!((sight.may_plan(), sight.lacking()), (false, Some(kind)));
        sight.broken(kind, true);
        assert_eq!((sight.may_plan(), sight.lacking()), (true, None));
    }

    #[test]
    fn a_long_break_in_budgets_stops_evictions_only() {
        let mut sight = all_but(Kind::PodDisruptionBudget);
        sight.0.insert(Kind::PodDisruptionBudget, State::BrokenSince(Instant::now() - PATIENCE));
        sight.broken(Kind::PodDisruptionBudget, false);
        assert_eq!((sight.may_plan(), sight.lacking()), (true, Some(Kind::PodDisruptionBudget)));
        sight.broken(Kind::Pod, true);
        assert!(!sight.may_plan());
    }
}
