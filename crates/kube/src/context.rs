//! What each part of the scheduler is given: the index, and the means to send a request and to be woken.

use std::collections::BTreeSet;

use closeranks_engine::GangId;
use closeranks_manifests::Index;
use tokio::sync::mpsc::UnboundedSender;
use tokio::time::Instant;

use crate::api::{Api, Failure};
use crate::metrics::Metrics;
use crate::stopping::lost;
use crate::storing::{records, statuses};
use crate::{binding, claiming, devices, groups, reporting, stopping, volumes};

/// How a request ended, for the part that sent it.
pub(crate) enum Reply {
    Bind(Box<binding::Answer>),
    Condition(Box<reporting::Answer>),
    Event(Result<(), Failure>),
    Stopped(Box<stopping::Answer>),
    Rescued(Box<lost::Answer>),
    Record(Box<records::Answer>),
    Status(Box<statuses::Answer>),
    Allocated(Box<devices::Answer>),
    Provisioned(Box<volumes::Answer>),
    Greeted(Box<groups::Answer>),
    Claimed(Box<claiming::Answer>),
}

/// What the parts of the scheduler share.
pub(crate) struct Context {
    pub index: Index,
    /// So much of the cluster looks dead that no gang is repaired, moved or released.
    pub holds_still: bool,
    pub metrics: Metrics,
    api: Api,
    replies: UnboundedSender<Reply>,
    wakeups: BTreeSet<(Instant, GangId)>,
}

impl Context {
    pub fn new(index: Index, api: Api, metrics: Metrics, replies: UnboundedSender<Reply>) -> Self {
        Context { index, holds_still: false, metrics, api, replies, wakeups: BTreeSet::new() }
    }

    pub fn may_write(&self) -> bool {
        self.api.may_write()
    }

    /// Has every part visit the gang at that time.
    pub fn wake(&mut self, at: Instant, gang: &GangId) {
        self.wakeups.insert((at, gang.clone()));
    }

    pub fn next_wakeup(&self) -> Option<Instant> {
        self.wakeups.first().map(|&(at, _)| at)
    }

    /// The gangs that are due a visit, in the order of their times.
    pub fn take_woken(&mut self, now: Instant) -> Vec<GangId> {
        let mut woken = Vec::new();
        while self.next_wakeup().is_some_and(|at| at <= now) {
            woken.extend(self.wakeups.pop_first().map(|(_, gang)| gang));
        }
        woken
    }

    pub fn forget_wakeups(&mut self) {
        self.wakeups.clear();
    }

    /// Returns whether holding still has begun or ended.
    pub fn review_suspicion(&mut self) -> bool {
        let suspicion = self.index.suspicion();
        let has_changed = std::mem::replace(&mut self.holds_still, suspicion.is_some()) != suspicion.is_some();
        match suspicion {
            Some(why) if has_changed => tracing::warn!("{why}"),
            None if has_changed => tracing::info!("enough nodes are back to trust what the others say"),
            _ => {}
        }
        has_changed
    }

    pub fn spawn<F: Future<Output = Reply> + Send + 'static>(&self, request: impl FnOnce(Api) -> F) {
        let (request, replies) = (request(self.api.clone()), self.replies.clone());
        tokio::spawn(async move { replies.send(request.await).is_ok() });
    }
}
