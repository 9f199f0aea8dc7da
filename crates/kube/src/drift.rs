//! Tells of drift in events, once when it appears.

use std::time::Duration;

use closeranks_manifests::DriftFinding;
use rustc_hash::FxHashSet;
use tokio::time::Instant;

use crate::context::Context;
use crate::events::{Event, Events};

/// A review costs the number of nodes, and labels come in bursts, so changes gather for this long.
const GATHER: Duration = Duration::from_secs(2);
/// For each review. A Topology's status counts the rest.
const MOST_EVENTS: usize = 20;

#[derive(Default)]
pub(crate) struct DriftTeller {
    told: FxHashSet<DriftFinding>,
    pub review_at: Option<Instant>,
}

impl DriftTeller {
    /// Returns whether a review was made.
    pub fn pump(&mut self, context: &mut Context, events: &mut Events) -> bool {
        let now = Instant::now();
        self.review_at = context.index.may_have_drifted().then(|| self.review_at.unwrap_or(now + GATHER));
        if self.review_at.take_if(|at| *at <= now).is_none() {
            return false;
        }
        let (findings, before) = (context.index.take_drift(), std::mem::take(&mut self.told));
        let is_new = |finding: &&DriftFinding| self.told.insert((*finding).clone()) && !before.contains(*finding);
        let new = Vec::from_iter(findings.iter().filter(is_new));
        for DriftFinding { about, uid, message } in new.iter().take(MOST_EVENTS).map(|&finding| finding.clone()) {
            tracing::warn!("the topology has drifted: {message:?}");
            events.push(Event { about, uid, is_warning: true, reason: "TopologyDrift", note: message });
        }
        if new.len() > MOST_EVENTS {
            tracing::warn!(
                "{} more findings of drift; `closeranks topology diff --live` lists all",
                new.len() - MOST_EVENTS
            );
        }
        true
    }
}
