//! Kubernetes events, sent when they will not slow a bind and dropped rather than piled up.

use std::collections::VecDeque;
use std::time::Duration;

use closeranks_engine::Name;
use closeranks_manifests::{Key, Pod, Roster};
use http::Method;
use serde_json::json;
use tokio::time::Instant;

use crate::Happening;
use crate::api::{Api, Failure, JSON};
use crate::context::{Context, Reply};
use crate::metrics::Metrics;

const CONCURRENT: usize = 4;
const MOST_QUEUED: usize = 20_000;
/// An event costs the API server about as much as a bind, so routine ones wait for this long a lull in binding.
const LULL: Duration = Duration::from_secs(1);
/// Those older than this are sent one at a time even without a lull.
const OVERDUE: Duration = Duration::from_secs(20);
const NOTE_BYTES: usize = 1024;
const REMEMBERED: usize = 200;
const TRIES: u32 = 4;

pub(crate) struct Event {
    pub about: Key,
    pub uid: Name,
    pub is_warning: bool,
    pub reason: &'static str,
    pub note: String,
}

struct Queued {
    event: Event,
    at: Instant,
    time: String,
}

#[derive(Default)]
pub(crate) struct Events {
    warnings: VecDeque<Queued>,
    routine: VecDeque<Queued>,
    in_flight: usize,
    dropped: u64,
    metrics: Metrics,
    /// What has been told of whole gangs.
    pub recent: VecDeque<Happening>,
}

impl Events {
    pub fn new(metrics: Metrics) -> Self {
        Events { metrics, ..Events::default() }
    }

    pub fn push(&mut self, event: Event) {
        let queue = if event.is_warning { &mut self.warnings } else { &mut self.routine };
        if queue.len() < MOST_QUEUED {
            queue.push_back(Queued { event, at: Instant::now(), time: now_in_micros() });
        } else {
            self.count_dropped("too many are queued");
        }
    }

    /// Says the same on the gang's owner, if it has one, and on these pods.
    pub fn tell(&mut self, roster: Roster, pods: Vec<&Pod>, is_warning: bool, reason: &'static str, note: &str) {
        self.metrics.repairs.inc_by((reason == "Repaired").into());
        self.metrics.members_lost.inc_by((reason == "MemberLost").into());
        let at = crate::clock::now().as_millisecond();
        self.recent.extend(roster.gang().map(|it| Happening {
            at,
            gang: it.id.clone(),
            what: reason,
            note: note.into(),
        }));
        self.recent.drain(..self.recent.len().saturating_sub(REMEMBERED));
        let pods = pods.into_iter().map(|pod| (pod.key.clone(), pod.uid.clone()));
        for (about, uid) in owner(roster).into_iter().chain(pods) {
            self.push(Event { about, uid, is_warning, reason, note: note.to_owned() });
        }
    }

    /// Sends what may be sent now, and returns when to look again. `last_bind` is when one was last under way.
    pub fn pump(&mut self, context: &Context, last_bind: Instant) -> Option<Instant> {
        let now = Instant::now();
        while self.in_flight < CONCURRENT {
            let overdue = self.in_flight == 0 && self.routine.front().is_some_and(|queued| now >= queued.at + OVERDUE);
            let routine_may_go = overdue || now >= last_bind + LULL;
            let Some(queued) = self.warnings.pop_front().or_else(|| self.routine.pop_front_if(|_| routine_may_go))
            else {
                return self.routine.front().map(|_| last_bind + LULL);
            };
            self.in_flight += 1;
            context.spawn(|api| async move { Reply::Event(send(&api, &queued).await) });
        }
        None
    }

    pub fn on_reply(&mut self, outcome: Result<(), Failure>) {
        self.in_flight -= 1;
        if let Err(failure) = outcome {
            self.count_dropped(&failure.to_string());
        }
    }

    fn count_dropped(&mut self, why: &str) {
        self.dropped += 1;
        if self.dropped.is_power_of_two() {
            tracing::warn!("events dropped so far: {}; the latest because: {why}", self.dropped);
        }
    }
}

/// What an event about a waiting gang goes on: its owner, or else its first unbound pod.
pub(crate) fn subject(roster: Roster) -> Option<(Key, Name)> {
    let (pod, _) = roster.members().find(|(pod, _)| pod.is_unbound())?;
    owner(roster).or_else(|| Some((pod.key.clone(), pod.uid.clone())))
}

fn owner(roster: Roster) -> Option<(Key, Name)> {
    roster.owner().map(|(key, uid)| (key, uid.unwrap_or_default().into()))
}

pub(crate) fn now_in_micros() -> String {
    format!("{:.6}", crate::clock::now())
}

async fn send(api: &Api, Queued { event, time, .. }: &Queued) -> Result<(), Failure> {
    let Key { kind, namespace, name } = &event.about;
    let stem = name[..name.floor_char_boundary(200)].trim_end_matches(['-', '.']);
    let body = json!({
        "apiVersion": "events.k8s.io/v1",
        "kind": "Event",
        "metadata": {"name": format!("{stem}.{:016x}", fastrand::u64(..))},
        "eventTime": time,
        "reportingController": "closeranks.dev/scheduler",
        "reportingInstance": "closeranks",
        "action": "Scheduling",
        "type": if event.is_warning { "Warning" } else { "Normal" },
        "reason": event.reason,
        "note": event.note[..event.note.floor_char_boundary(NOTE_BYTES)],
        "regarding": {"apiVersion": kind.api_version(), "kind": kind.name(), "namespace": namespace, "name": name, "uid": event.uid},
    });
    // Events about objects that have no namespace are kept in this one.
    let home = if namespace.is_empty() { "default" } else { namespace };
    let path = format!("/apis/events.k8s.io/v1/namespaces/{home}/events");
    let mut tries = 1;
    loop {
        match api.write(Method::POST, &path, JSON, &body).await {
            // The name is fixed, so a conflict means that an earlier try arrived.
            Err(failure) if failure.code() == Some(409) => return Ok(()),
            Err(failure) if tries < TRIES && (failure.is_uncertain() || failure.code() == Some(429)) => {
                tokio::time::sleep(failure.delay(tries + 1, LULL * 4)).await;
                tries += 1;
            }
            outcome => return outcome.map(drop),
        }
    }
}
