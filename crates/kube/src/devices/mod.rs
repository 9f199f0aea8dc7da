//! Writes the allocations of claims before their pods are bound, and undoes those that are abandoned.
//!
//! The index says what each claim needs next. A write that was answered is followed by nothing until the watch shows the
//! claim's new version, and one that was not is sent again.

use std::collections::{BTreeSet, VecDeque};
use std::time::Duration;

use closeranks_engine::text::counted;
use closeranks_engine::{GangId, Name, Reason};
use closeranks_manifests::devices::{ClaimWrite, Preparation};
use closeranks_manifests::{Key, Kind};
use http::Method;
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::Settings;
use crate::api::{Api, Failure, MERGE_PATCH, object_path};
use crate::context::{Context, Reply};

/// Failures in a row, some six seconds' worth, after which the gangs that wait for a claim give their nodes back.
const TRIES: u32 = 6;
const LONGEST_RETRY: Duration = Duration::from_secs(10);
/// So does a gang none of whose claims has been written or created for this long.
const PATIENCE: Duration = Duration::from_secs(60);
/// How long the watch gets to show what became of an answered write, before the claim is looked at again.
const WATCH_LAG: Duration = Duration::from_secs(10);

pub(crate) struct Answer {
    claim: Key,
    version: Name,
    gangs: Vec<GangId>,
    outcome: Result<(), Failure>,
}

#[derive(Default)]
struct Writes {
    is_queued: bool,
    is_in_flight: bool,
    failures: u32,
    /// The version that a write was last answered for.
    answered: Option<Name>,
    /// Nothing is sent against this version before this time.
    rests: Option<(Name, Instant)>,
}

/// A gang whose claims are being written.
struct Progress {
    lacking: usize,
    since: Instant,
    refusal: Option<Reason>,
}

pub(crate) struct Allocator {
    claims: FxHashMap<Key, Writes>,
    queue: VecDeque<Key>,
    timers: BTreeSet<(Instant, Key)>,
    gangs: FxHashMap<GangId, Progress>,
    in_flight: usize,
    concurrent: usize,
}

impl Allocator {
    pub fn new(settings: &Settings) -> Self {
        let (claims, queue, timers, gangs) = Default::default();
        Allocator { claims, queue, timers, gangs, in_flight: 0, concurrent: settings.concurrent_binds }
    }

    /// Called for each gang that changed or was woken. A reason calls its promises off, and has it rest.
    pub fn visit(&mut self, context: &mut Context, id: &GangId) -> Option<Reason> {
        let (before, now) = (self.gangs.remove(id), Instant::now());
        let lacking = match context.index.preparation(id) {
            Preparation::Done => return None,
            Preparation::Failed(reason) => return Some(reason),
            Preparation::Lacks(claims) => claims,
        };
        let since = match before {
            Some(Progress { refusal: Some(reason), .. }) => return Some(reason),
            Some(before) if before.lacking == lacking => before.since,
            _ => now,
        };
        if now >= since + PATIENCE {
            return Some(awaiting(format!(
                "{} to be allocated, which takes too long",
                counted(lacking as u64, "claim")
            )));
        }
        context.wake(since + PATIENCE, id);
        self.gangs.insert(id.clone(), Progress { lacking, since, refusal: None });
        None
    }

    /// Called after every batch of changes and replies, so it must cost next to nothing when idle. Returns when it next
    /// has something to do.
    pub fn pump(&mut self, context: &mut Context) -> Option<Instant> {
        context.index.due_claims().for_each(|claim| self.enqueue(claim));
        while self.timers.first().is_some_and(|(at, _)| *at <= Instant::now())
            && let Some((_, claim)) = self.timers.pop_first()
        {
            self.enqueue(claim);
        }
        while self.in_flight < self.concurrent
            && let Some(claim) = self.queue.pop_front()
        {
            self.send(context, claim);
        }
        self.timers.first().map(|(at, _)| *at)
    }

    fn enqueue(&mut self, claim: Key) {
        let writes = self.claims.entry(claim.clone()).or_default();
        if !writes.is_in_flight && !std::mem::replace(&mut writes.is_queued, true) {
            self.queue.push_back(claim);
        }
    }

    fn send(&mut self, context: &mut Context, claim: Key) {
        let Some(writes) = self.claims.get_mut(&claim) else { return };
        writes.is_queued = false;
        if let Some((version, until)) = &writes.rests {
            if context.index.claim_version(&claim) == Some(version) && *until > Instant::now() {
                return;
            }
            self.timers.remove(&(*until, claim.clone()));
        }
        let Some(write) = context.index.claim_write(&claim) else { return drop(self.claims.remove(&claim)) };
        (writes.is_in_flight, writes.rests) = (true, None);
        self.in_flight += 1;
        context.spawn(|api| async move {
            let outcome = attempt(&api, &claim, &write).await;
            Reply::Allocated(Box::new(Answer { claim, version: write.version, gangs: write.gangs, outcome }))
        });
    }

    pub fn on_reply(&mut self, context: &mut Context, Answer { claim, version, gangs, outcome }: Answer) {
        self.in_flight -= 1;
        let Some(writes) = self.claims.get_mut(&claim) else { return };
        let now = Instant::now();
        let rest = match outcome.err().filter(|failure| !failure.is_stale()) {
            None => {
                writes.failures = 0;
                if writes.answered.replace(version.clone()).as_ref() != Some(&version) {
                    gangs.iter().for_each(|id| self.gangs.get_mut(id).into_iter().for_each(|own| own.since = now));
                }
                WATCH_LAG
            }
            Some(failure) => {
                tracing::debug!("writing {claim} failed: {failure}");
                let delay = failure.delay(writes.failures, LONGEST_RETRY);
                writes.failures += u32::from(failure.code() != Some(429));
                if writes.failures == TRIES {
                    tracing::warn!("writing {claim} is refused: {failure}");
                }
                for id in gangs.iter().filter(|_| writes.failures >= TRIES) {
                    let what =
                        format!("the API server to accept the allocation of `{}`; it says: {failure}", claim.name);
                    self.gangs.get_mut(id).into_iter().for_each(|own| own.refusal = Some(awaiting(what.clone())));
                    context.wake(now, id);
                }
                delay
            }
        };
        (writes.is_in_flight, writes.rests) = (false, Some((version, now + rest)));
        self.timers.insert((now + rest, claim.clone()));
        self.enqueue(claim);
    }
}

fn awaiting(what: String) -> Reason {
    Reason::Awaiting { culprit: "resourceClaims".into(), what }
}

async fn attempt(api: &Api, claim: &Key, write: &ClaimWrite) -> Result<(), Failure> {
    // An earlier process may have bound a pod that the watch does not yet show as bound.
    for (name, uid) in &write.dropped {
        let key = Key { kind: Kind::Pod, namespace: claim.namespace.clone(), name: name.clone() };
        let pod = api.get_object(&key).await?;
        if pod["metadata"]["uid"] == **uid && pod["spec"]["nodeName"].as_str().is_some_and(|node| !node.is_empty()) {
            return Ok(());
        }
    }
    let path = format!("{}{}", object_path(claim), if write.is_of_status { "/status" } else { "" });
    api.write(Method::PATCH, &path, MERGE_PATCH, &write.patch).await.map(drop)
}
