//! Writes the phases that Volcano's controllers wait for, on the PodGroups that are ours.

use std::collections::BTreeSet;
use std::time::Duration;

use closeranks_manifests::Key;
use closeranks_manifests::groups::{Greeting, GroupPhase};
use http::Method;
use rustc_hash::FxHashMap;
use serde_json::json;
use tokio::time::Instant;

use crate::api::{Api, Failure, MERGE_PATCH, object_path};
use crate::context::{Context, Reply};

const CONCURRENT: usize = 8;
const LONGEST_DELAY: Duration = Duration::from_secs(60);

pub(crate) struct Answer {
    greeting: Greeting,
    outcome: Result<(), Failure>,
}

#[derive(Default)]
pub(crate) struct Greeter {
    due: BTreeSet<(Instant, Key)>,
    /// How often the write has failed, for each PodGroup that is due or being written.
    failures: FxHashMap<Key, u32>,
    under_way: usize,
}

impl Greeter {
    /// Returns when it next has something to do.
    pub fn pump(&mut self, context: &mut Context) -> Option<Instant> {
        for Greeting { key, .. } in context.index.take_greetings() {
            self.failures.entry(key.clone()).or_insert_with(|| {
                self.due.insert((Instant::now(), key));
                0
            });
        }
        while self.under_way < CONCURRENT {
            let &(at, _) = self.due.first()?;
            if at > Instant::now() {
                return Some(at);
            }
            let (_, key) = self.due.pop_first()?;
            let Some(greeting) = context.index.greeting(&key) else {
                self.failures.remove(&key);
                continue;
            };
            self.under_way += 1;
            context.spawn(|api| async move {
                let outcome = write(&api, &greeting).await;
                Reply::Greeted(Box::new(Answer { greeting, outcome }))
            });
        }
        None
    }

    pub fn on_reply(&mut self, context: &mut Context, Answer { greeting, outcome }: Answer) {
        self.under_way -= 1;
        let (key, now) = (greeting.key.clone(), Instant::now());
        let failures = self.failures.remove(&key).unwrap_or(0);
        let again = match outcome {
            Err(failure) if !failure.is_stale() => {
                if failures == 0 {
                    tracing::warn!("{key} cannot be marked {:?}, and will be tried again: {failure}", greeting.phase);
                }
                Some((now + failure.delay(failures + 1, LONGEST_DELAY), failures + 1))
            }
            // The watch will bring the newer version, or the news that it has gone.
            _ => context
                .index
                .greeting(&key)
                .filter(|next| next.resource_version != greeting.resource_version)
                .map(|_| (now, 0)),
        };
        if let Some((at, failures)) = again {
            self.failures.insert(key.clone(), failures);
            self.due.insert((at, key));
        }
    }
}

/// The version keeps the write off a PodGroup that has moved on, or been made anew for another scheduler.
async fn write(api: &Api, greeting: &Greeting) -> Result<(), Failure> {
    let phase = if greeting.phase == GroupPhase::Running { "Running" } else { "Inqueue" };
    let patch = json!({"metadata": {"resourceVersion": greeting.resource_version}, "status": {"phase": phase}});
    let path = object_path(&greeting.key);
    // Volcano's definition has no status subresource. Where one has, a write to the object would drop the status.
    match api.write(Method::PATCH, &format!("{path}/status"), MERGE_PATCH, &patch).await {
        Err(failure) if failure.code() == Some(404) => api.write(Method::PATCH, &path, MERGE_PATCH, &patch).await,
        outcome => outcome,
    }
    .map(drop)
}
