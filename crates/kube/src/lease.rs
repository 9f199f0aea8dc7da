//! Leader election on a Lease, so that only one instance binds.
//!
//! Expiry is judged on this process's monotonic clock, from when the Lease was last seen to change; its timestamps are
//! never trusted. Every update names the version that it replaces.
//!
//! A leader that cannot renew stops writing, but keeps trying: if the Lease still names it when the API server is back,
//! nobody else has scheduled meanwhile, and it carries on with what it knows of its own binds.

use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use http::Method;
use serde_json::{Value, json};
use tokio::sync::oneshot;
use tokio::time::{Instant, sleep, timeout};

use crate::Election;
use crate::api::{Api, Failure, JSON, from_json};
use crate::events::now_in_micros;
use crate::metrics::Metrics;

const DURATION: Duration = Duration::from_secs(15);
/// The leader stops writing this long after its last renewal, well before anyone else may start.
const RENEW_DEADLINE: Duration = Duration::from_secs(10);
/// Allowed for a write to reach the server, which counts its time limit from then.
const IN_TRANSIT: Duration = Duration::from_secs(1);
const RENEW_EVERY: Duration = Duration::from_secs(2);
/// Short enough that a renewal which hangs is tried again before the deadline.
const UPDATE_TIMEOUT: Duration = Duration::from_secs(5);
const LOOK_EVERY: Duration = Duration::from_millis(500);
/// `v1 RENEWED VERSION`. The time of the last renewal keeps it from being taken for a later leader's word.
const HANDOVER: &str = "closeranks.dev/handover";

/// What a leader that resigns tells the next.
#[derive(Clone, Copy, Default)]
pub(crate) struct Handover {
    /// A watch of pods that has reached this version has shown all its binds.
    pub newest_pod: Option<u64>,
}

impl Handover {
    fn prefix(lease: &Value) -> String {
        format!("v1 {} ", lease["spec"]["renewTime"].as_str().unwrap_or_default())
    }

    fn read(lease: &Value) -> Handover {
        let note = lease["metadata"]["annotations"][HANDOVER].as_str();
        Handover { newest_pod: note.and_then(|note| note.strip_prefix(&Handover::prefix(lease))?.parse().ok()) }
    }

    fn write(self, lease: &mut Value) {
        if let Some(version) = self.newest_pod {
            lease["metadata"]["annotations"][HANDOVER] = json!(format!("{}{version}", Handover::prefix(lease)));
        }
    }
}

/// Since when the lease has been held for certain. The monotonic clock stands still while a machine is suspended, and the
/// time of day may be set back, so both must agree that it still is. A new one does not hold.
#[derive(Clone, Default)]
pub(crate) struct Fence(Arc<Mutex<Option<(Instant, jiff::Timestamp)>>>);

impl Fence {
    pub fn holds(&self) -> bool {
        self.0.lock().unwrap_or_else(PoisonError::into_inner).is_some_and(|(instant, time)| {
            instant.elapsed() < RENEW_DEADLINE && crate::clock::now() < time + RENEW_DEADLINE
        })
    }

    /// How long a write may take from now on, and still be over before another instance can lead.
    pub fn leeway(&self) -> Duration {
        let renewed = *self.0.lock().unwrap_or_else(PoisonError::into_inner);
        renewed.map_or(Duration::ZERO, |(instant, _)| (DURATION - IN_TRANSIT).saturating_sub(instant.elapsed()))
    }
}

pub(crate) struct Lease {
    api: Api,
    collection: String,
    name: String,
    identity: String,
    fence: Fence,
    /// The Lease's version, and since when it has had it.
    seen: (Value, Instant),
    /// The other instance that it last named, which goes on leading for a while if the Lease is deleted.
    rival: String,
    /// From the Lease as it was when this instance took it.
    pub handover: Handover,
}

impl Lease {
    pub fn new(api: Api, election: &Election) -> Self {
        let namespace = election.namespace.as_deref().unwrap_or(api.namespace());
        let host = std::env::var("HOSTNAME").unwrap_or_else(|_| "closeranks".into());
        Lease {
            collection: format!("/apis/coordination.k8s.io/v1/namespaces/{namespace}/leases"),
            name: election.lease_name.clone(),
            identity: format!("{host}_{:016x}", fastrand::u64(..)),
            fence: Fence::default(),
            seen: (Value::Null, Instant::now()),
            rival: String::new(),
            handover: Handover::default(),
            api,
        }
    }

    pub fn fence(&self) -> Fence {
        self.fence.clone()
    }

    pub async fn acquire_at_once(&mut self) -> bool {
        let is_ours = matches!(self.claim(true).await, Ok(None));
        if is_ours {
            tracing::info!("leading as {}", self.identity);
        }
        is_ours
    }

    /// Meanwhile the instance is ready only if it could take over at once, so that a rollout waits for that.
    pub async fn acquire(&mut self, metrics: &Metrics, is_warm: impl Fn() -> bool) {
        let mut last_said = String::new();
        loop {
            let outcome = self.claim(true).await;
            metrics.ready.set((matches!(outcome, Ok(Some(_))) && is_warm()).into());
            let said = match outcome {
                Ok(None) => return tracing::info!("leading as {}", self.identity),
                Ok(Some(holder)) => format!("standing by: {holder} holds the lease {}", self.name),
                Err(failure) => format!("cannot take the lease {}, and will keep trying: {failure}", self.name),
            };
            if said != last_said {
                tracing::info!("{said}");
                last_said = said;
            }
            sleep(LOOK_EVERY).await;
        }
    }

    /// Returns when the lease is lost, or has been given up on request.
    pub async fn keep(mut self, mut resign: oneshot::Receiver<Handover>) {
        let mut lapsed = false;
        loop {
            tokio::select! {
                biased;
                asked = &mut resign => return if let Ok(handover) = asked { self.give_up(handover).await },
                () = sleep(RENEW_EVERY) => {}
            }
            // Once the fence has fallen, a Lease that is free may have had another holder in between.
            match self.claim(self.fence.holds()).await {
                Ok(None) => lapsed = false,
                Ok(Some(_)) => return,
                Err(failure) if self.fence.holds() => tracing::warn!("cannot renew the lease: {failure}"),
                Err(_) if lapsed => {}
                Err(failure) => {
                    tracing::warn!("the lease has lapsed, so nothing is written until it is renewed: {failure}");
                    lapsed = true;
                }
            }
        }
    }

    /// Renews the lease, or with `may_take` takes one that is free. Otherwise returns whom it names.
    async fn claim(&mut self, may_take: bool) -> Result<Option<String>, Failure> {
        timeout(UPDATE_TIMEOUT, self.exchange(may_take)).await.unwrap_or_else(|error| Err(Failure::unanswered(&error)))
    }

    async fn exchange(&mut self, may_take: bool) -> Result<Option<String>, Failure> {
        let began = (Instant::now(), crate::clock::now());
        let (method, path, mut lease) = match self.read().await {
            Ok(lease) => (Method::PUT, self.path(), lease),
            Err(failure) if failure.code() == Some(404) => {
                let lease =
                    json!({"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": {"name": self.name}});
                (Method::POST, self.collection.clone(), lease)
            }
            Err(failure) => return Err(failure),
        };
        if lease["metadata"]["resourceVersion"] != self.seen.0 {
            self.seen = (lease["metadata"]["resourceVersion"].clone(), Instant::now());
        }
        let (spec, now) = (&lease["spec"], now_in_micros());
        let holder =
            if method == Method::POST { &self.rival } else { spec["holderIdentity"].as_str().unwrap_or_default() };
        let (ours, lasts) =
            (holder == self.identity, spec["leaseDurationSeconds"].as_u64().map_or(DURATION, Duration::from_secs));
        if !ours && (!may_take || (!holder.is_empty() && self.seen.1.elapsed() < lasts)) {
            self.rival = holder.to_owned();
            return Ok(Some(self.rival.clone()));
        }
        self.handover = Handover::read(&lease);
        lease["spec"] = json!({
            "holderIdentity": self.identity,
            "leaseDurationSeconds": DURATION.as_secs(),
            "acquireTime": if ours { spec["acquireTime"].clone() } else { json!(now) },
            "renewTime": now,
            "leaseTransitions": spec["leaseTransitions"].as_u64().map_or(0, |count| count + u64::from(!ours)),
        });
        self.api.write(method, &path, JSON, &lease).await?;
        *self.fence.0.lock().unwrap_or_else(PoisonError::into_inner) = Some(began);
        self.rival.clear();
        Ok(None)
    }

    async fn give_up(&self, handover: Handover) {
        let release = async {
            let mut lease = self.read().await?;
            if lease["spec"]["holderIdentity"] == self.identity.as_str() {
                lease["spec"]["holderIdentity"] = Value::Null;
                handover.write(&mut lease);
                self.api.write(Method::PUT, &self.path(), JSON, &lease).await?;
            }
            Ok::<_, Failure>(())
        };
        if !matches!(timeout(UPDATE_TIMEOUT, release).await, Ok(Ok(()))) {
            tracing::warn!("could not hand the lease back; it will run out by itself");
        }
    }

    async fn read(&self) -> Result<Value, Failure> {
        from_json(&self.api.get(&self.path()).await?).map(Value::Object)
    }

    fn path(&self) -> String {
        format!("{}/{}", self.collection, self.name)
    }
}
