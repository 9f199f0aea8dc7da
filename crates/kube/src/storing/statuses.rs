//! Keeps the status of each Queue, or each Topology, equal to what the index says of it.

use std::collections::VecDeque;
use std::time::Duration;

use closeranks_engine::Name;
use closeranks_manifests::Kind;
use http::Method;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::api::{Failure, JSON_PATCH, collection_path};
use crate::context::{Context, Reply};

const CONCURRENT: usize = 2;
/// Working the statuses out costs the number of gangs, so changes gather for this long.
const REFRESH: Duration = Duration::from_secs(2);
/// Past use changes all the time. If nothing else does, it is written this often.
const HISTORY: (&str, Duration) = ("history", Duration::from_secs(60));
const AFTER_REFUSAL: Duration = Duration::from_secs(60);

pub(crate) struct Answer {
    pub kind: Kind,
    name: Name,
    outcome: Result<(), Failure>,
}

pub(crate) struct Statuses {
    kind: Kind,
    /// What was last queued for each, and when.
    written: FxHashMap<Name, (Value, Instant)>,
    queue: VecDeque<(Name, Value)>,
    refresh_at: Option<Instant>,
    refused_until: Option<Instant>,
    in_flight: usize,
}

impl Statuses {
    pub fn of(kind: Kind) -> Self {
        let (written, queue) = Default::default();
        Statuses { kind, written, queue, refresh_at: None, refused_until: None, in_flight: 0 }
    }

    /// The statuses may have changed.
    pub fn touch(&mut self) {
        self.refresh_by(Instant::now() + REFRESH);
    }

    fn refresh_by(&mut self, at: Instant) {
        let at = self.refresh_at.map_or(at, |earlier| earlier.min(at));
        self.refresh_at = Some(self.refused_until.map_or(at, |until| until.max(at)));
    }

    /// The object is gone, and a new one of its name would have no status. With `None`, that may be so of any.
    pub fn lost(&mut self, name: Option<&Name>) {
        self.written.retain(|known, _| name.is_some_and(|name| name != known));
        self.touch();
    }

    /// Starts the writes that are due, and returns when to look again.
    pub fn pump(&mut self, context: &Context) -> Option<Instant> {
        let is_idle = self.in_flight == 0 && self.queue.is_empty();
        if is_idle && self.refresh_at.take_if(|at| *at <= Instant::now()).is_some() {
            self.refresh(context);
        }
        while self.in_flight < CONCURRENT {
            let Some((name, status)) = self.queue.pop_front() else { break };
            self.in_flight += 1;
            let kind = self.kind;
            context.spawn(|api| async move {
                let path = format!("{}/{name}/status", collection_path(kind));
                let patch = json!([{"op": "add", "path": "/status", "value": status}]);
                let outcome = api.write(Method::PATCH, &path, JSON_PATCH, &patch).await.map(drop);
                Reply::Status(Box::new(Answer { kind, name, outcome }))
            });
        }
        self.refresh_at.filter(|_| self.in_flight == 0)
    }

    fn refresh(&mut self, context: &Context) {
        let (index, now) = (&context.index, Instant::now());
        let statuses = if self.kind == Kind::Queue { index.queue_statuses() } else { index.topology_statuses() };
        self.written.retain(|name, _| statuses.contains_key(name));
        for (name, status) in statuses {
            let has_history = status.get(HISTORY.0).is_some();
            let kept_since = self.written.get(&name).and_then(|(written, at)| {
                let may_wait = now < *at + HISTORY.1 && is_same_but_for_history(written, &status);
                (may_wait || *written == status).then_some(*at)
            });
            if kept_since.is_none() {
                self.written.insert(name.clone(), (status.clone(), now));
                self.queue.push_back((name, status));
            }
            if has_history {
                let due = kept_since.map(|at| at + HISTORY.1).filter(|&due| due > now);
                self.refresh_by(due.unwrap_or(now + HISTORY.1).max(now + REFRESH));
            }
        }
    }

    pub fn on_reply(&mut self, Answer { kind, name, outcome }: Answer) {
        self.in_flight -= 1;
        let Err(failure) = outcome else { return };
        if failure.code() == Some(403) {
            if self.refused_until.replace(Instant::now() + AFTER_REFUSAL).is_none() {
                tracing::warn!(
                    "cannot write the status of a {}; upgrade the chart, or without Helm apply deploy/rbac.yaml: {failure}",
                    kind.name()
                );
            }
            self.queue.clear();
            return self.lost(None);
        }
        if failure.code() != Some(404) {
            tracing::warn!("cannot write the status of {} {name}: {failure}", kind.name());
        }
        // What is refused would be refused again, so that waits for a change.
        if !failure.is_refusal() {
            self.lost(Some(&name));
        }
    }
}

fn is_same_but_for_history(a: &Value, b: &Value) -> bool {
    let fields = |status| Value::as_object(status).into_iter().flatten().filter(|(key, _)| *key != HISTORY.0);
    fields(a).eq(fields(b)) && a.get(HISTORY.0).is_some() == b.get(HISTORY.0).is_some()
}
