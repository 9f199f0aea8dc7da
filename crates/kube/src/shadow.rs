//! What a shadow does in place of carrying a plan out: it logs it, and keeps it only while it could still come true.

use std::collections::BTreeSet;
use std::time::Duration;

use closeranks_engine::{Clearing, GangId, Millis, Plan, Settings, Victim};
use closeranks_manifests::Index;
use tokio::time::Instant;

use crate::scheduler::log_placement;

/// The other scheduler binds a gang pod by pod, and this lets it finish before the rest is planned again.
const REVIEW_EVERY: Duration = Duration::from_secs(2);
const NEVER: Millis = 10 * 365 * 24 * 3600 * 1000;

#[derive(Default)]
pub(crate) struct Shadow {
    /// The gangs that have been given nodes and are not bound.
    promised: BTreeSet<GangId>,
    pub review_at: Option<Instant>,
}

impl Shadow {
    /// Its victims never stop, and it must not go on to choose others for that.
    pub fn settings(settings: Settings) -> Settings {
        Settings { stop_within: NEVER, hold_within: NEVER, ..settings }
    }

    pub fn follow(&mut self, index: &mut Index, plan: &Plan) {
        log(index, plan);
        self.promised.extend(plan.placements.iter().map(|placement| placement.gang.clone()));
        let now = Instant::now();
        if self.review_at.take_if(|at| *at <= now).is_some() {
            self.promised.retain(|gang| review(index, gang));
        }
        if !self.promised.is_empty() {
            self.review_at.get_or_insert(now + REVIEW_EVERY);
        }
    }
}

/// Takes a gang's nodes back if one has been closed or filled. Returns whether it still has any that it is not bound to.
fn review(index: &mut Index, gang: &GangId) -> bool {
    let Some(roster) = index.roster(gang) else { return false };
    let pods = Vec::from_iter(roster.pods().filter(|(pod, _)| pod.promise.is_some()).map(|(pod, _)| pod.key.clone()));
    if pods.iter().all(|pod| index.is_sound(pod)) {
        return !pods.is_empty() || roster.has_holds();
    }
    pods.iter().for_each(|pod| index.withdraw(pod));
    index.drop_holds(gang);
    false
}

fn log(index: &Index, plan: &Plan) {
    plan.placements.iter().for_each(|placement| log_placement(index, "would place", placement));
    for Clearing { placement, victims } in &plan.clearings {
        for Victim { gang, cause, .. } in victims {
            tracing::info!(%gang, cause = cause.code(), "would stop {gang} for {}, because {cause}", placement.gang);
        }
    }
}
