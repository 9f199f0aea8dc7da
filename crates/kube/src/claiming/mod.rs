//! Takes over the jobs that wait for Kueue, where that is asked for.
//!
//! Each takes one write, which holds only for the version of the job that was seen. So it can be repeated at any time,
//! and after a restart the first list shows which jobs are left. Their pods are released as they are bound.

use std::collections::BTreeSet;
use std::time::Duration;

use closeranks_engine::Name;
use closeranks_manifests::policies::Unclaimed;
use closeranks_manifests::{Key, Kind, Object};
use http::Method;
use rustc_hash::{FxHashMap, FxHashSet};
use tokio::time::Instant;

use crate::api::{Failure, JSON_PATCH, object_path_at};
use crate::context::{Context, Reply};
use crate::events::{Event, Events};

const CONCURRENT: usize = 4;
const LONGEST_RETRY: Duration = Duration::from_secs(60);
/// How often a job that names no queue is looked at again, in case its namespace has been given the default one.
const RECHECK: Duration = Duration::from_secs(10);

pub(crate) struct Answer {
    job: Key,
    uid: Name,
    outcome: Result<(), Failure>,
}

struct Waiting {
    job: Unclaimed,
    failures: u32,
    /// Its author has been told that it is not claimed.
    is_told: bool,
    /// Its place among those that are due.
    due: Option<Instant>,
}

#[derive(Default)]
pub(crate) struct Claimer {
    jobs: FxHashMap<Key, Waiting>,
    due: BTreeSet<(Instant, Key)>,
    in_flight: usize,
}

impl Claimer {
    pub fn seen(&mut self, object: &mut Object) {
        if object.unclaimed.is_none() && self.jobs.is_empty() {
            return;
        }
        let before = self.forget(&object.key);
        let Some(job) = object.unclaimed.take() else { return };
        let (failures, is_told) =
            before.filter(|b| b.job.uid == job.uid).map_or((0, false), |b| (b.failures, b.is_told));
        self.jobs.insert(object.key.clone(), Waiting { job: *job, failures, is_told, due: None });
        self.schedule(&object.key, Instant::now());
    }

    pub fn deleted(&mut self, key: &Key) {
        self.forget(key);
    }

    /// Forgets the jobs of a kind that a fresh list did not have.
    pub fn retain(&mut self, kind: Kind, listed: &FxHashSet<Key>) {
        self.jobs.retain(|key, _| key.kind != kind || listed.contains(key));
    }

    /// Starts the writes that are due, and returns when to look again.
    pub fn pump(&mut self, context: &Context, events: &mut Events) -> Option<Instant> {
        let now = Instant::now();
        while self.in_flight < CONCURRENT && self.due.first()?.0 <= now {
            let (_, key) = self.due.pop_first()?;
            let Some(waiting) = self.jobs.get_mut(&key) else { continue };
            if waiting.job.is_implied && !context.index.has_default_local_queue(&key.namespace) {
                self.schedule(&key, now + RECHECK);
                continue;
            }
            match waiting.job.patch.clone() {
                Err(why) => waiting.refuse(events, &key, &why),
                Ok(patch) => {
                    let (path, uid) = (object_path_at(waiting.job.api_version, &key), waiting.job.uid.clone());
                    self.in_flight += 1;
                    context.spawn(|api| async move {
                        let outcome = api.write(Method::PATCH, &path, JSON_PATCH, &patch).await.map(drop);
                        Reply::Claimed(Box::new(Answer { job: key, uid, outcome }))
                    });
                }
            }
        }
        self.due.first().filter(|_| self.in_flight < CONCURRENT).map(|&(at, _)| at)
    }

    pub fn on_reply(&mut self, events: &mut Events, Answer { job, uid, outcome }: Answer) {
        self.in_flight -= 1;
        let failure = match outcome {
            Ok(()) => {
                tracing::info!("claimed {job} from Kueue");
                let note = "closeranks admits and places this job in Kueue's stead".into();
                return events.push(Event { about: job, uid, is_warning: false, reason: "Claimed", note });
            }
            Err(failure) if failure.is_stale() => return,
            Err(failure) => failure,
        };
        let Some(waiting) = self.jobs.get_mut(&job) else { return };
        if failure.is_refusal() {
            waiting.refuse(events, &job, &format!("the API server refuses the change: {failure}"));
        }
        waiting.failures += 1;
        let again = Instant::now() + failure.delay(waiting.failures, LONGEST_RETRY);
        self.schedule(&job, again);
    }

    fn schedule(&mut self, key: &Key, at: Instant) {
        let Some(waiting) = self.jobs.get_mut(key) else { return };
        waiting.due.replace(at).map(|before| self.due.remove(&(before, key.clone())));
        self.due.insert((at, key.clone()));
    }

    fn forget(&mut self, key: &Key) -> Option<Waiting> {
        let waiting = self.jobs.remove(key)?;
        waiting.due.map(|at| self.due.remove(&(at, key.clone())));
        Some(waiting)
    }
}

impl Waiting {
    fn refuse(&mut self, events: &mut Events, key: &Key, why: &str) {
        if !std::mem::replace(&mut self.is_told, true) {
            let (uid, note) = (self.job.uid.clone(), format!("closeranks cannot take it over from Kueue: {why}"));
            tracing::warn!("{key} is not claimed: {why}");
            events.push(Event { about: key.clone(), uid, is_warning: true, reason: "NotClaimed", note });
        }
    }
}
