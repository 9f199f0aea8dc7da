//! Has the unbound claims of a gang's pods bound, before any of the pods is.

use std::collections::VecDeque;
use std::time::Duration;

use closeranks_engine::{GangId, Reason};
use closeranks_manifests::{Key, VolumeChore};
use http::Method;
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::api::{Failure, MERGE_PATCH, object_path};
use crate::context::{Context, Reply};

/// How long the volumes may take, which is as long as the default scheduler gives them.
const PATIENCE: Duration = Duration::from_secs(600);
/// A write is sent again if the cluster does not show it by then. Each names the version that it changes, so it can be.
const RETRY: Duration = Duration::from_secs(2);
const CONCURRENT: usize = 16;

pub(crate) struct Answer {
    gang: GangId,
    key: Key,
    outcome: Result<(), Failure>,
}

struct Progress {
    since: Instant,
    /// When each object may be written again; `None` while a write of it is queued or under way.
    writes: FxHashMap<Key, Option<Instant>>,
    refusal: Option<String>,
}

#[derive(Default)]
pub(crate) struct Provisioner {
    gangs: FxHashMap<GangId, Progress>,
    queue: VecDeque<(GangId, VolumeChore)>,
    in_flight: usize,
}

impl Provisioner {
    /// A reason calls the gang's promises off.
    pub fn visit(&mut self, context: &mut Context, id: &GangId) -> Option<Reason> {
        let chores = match context.index.volume_chores(id) {
            Ok(Some(chores)) => chores,
            outcome => {
                self.forget(id);
                return outcome.err();
            }
        };
        let now = Instant::now();
        let progress = self.gangs.entry(id.clone()).or_insert_with(|| {
            context.wake(now + PATIENCE, id);
            Progress { since: now, writes: FxHashMap::default(), refusal: None }
        });
        let overdue = || (now >= progress.since + PATIENCE).then(|| "which were not bound in ten minutes".to_owned());
        if let Some(why) = progress.refusal.clone().or_else(overdue) {
            self.forget(id);
            return Some(Reason::Awaiting {
                culprit: "persistentVolumeClaim".into(),
                what: format!("its volumes, {why}"),
            });
        }
        for chore in chores {
            if progress.writes.entry(chore.key.clone()).or_insert(Some(now)).take_if(|at| *at <= now).is_some() {
                self.queue.push_back((id.clone(), chore));
            }
        }
        None
    }

    pub fn pump(&mut self, context: &Context) {
        while self.in_flight < CONCURRENT
            && let Some((gang, VolumeChore { key, patch })) = self.queue.pop_front()
        {
            self.in_flight += 1;
            context.spawn(|api| async move {
                let outcome = api.write(Method::PATCH, &object_path(&key), MERGE_PATCH, &patch).await.map(drop);
                Reply::Provisioned(Box::new(Answer { gang, key, outcome }))
            });
        }
    }

    pub fn on_reply(&mut self, context: &mut Context, Answer { gang, key, outcome }: Answer) {
        self.in_flight -= 1;
        let Some(progress) = self.gangs.get_mut(&gang) else { return };
        let refusal = outcome.err().filter(|failure| failure.is_refusal() && failure.code() != Some(404));
        let again = Instant::now() + if refusal.is_some() { Duration::ZERO } else { RETRY };
        progress.refusal =
            refusal.map(|failure| format!("but a write of {key} is refused: {failure}")).or(progress.refusal.take());
        progress.writes.insert(key, Some(again));
        context.wake(again, &gang);
    }

    fn forget(&mut self, id: &GangId) {
        if !self.gangs.is_empty() && self.gangs.remove(id).is_some() {
            self.queue.retain(|(gang, _)| gang != id);
        }
    }
}
