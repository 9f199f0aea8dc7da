//! A stand-in for every node's kubelet. It runs nothing; it only reports.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use serde_json::{Value, json};

use crate::api::{Api, ApiError};
use crate::mirror::Mirror;
use crate::pod::{Phase, Pod};
use crate::sync::{Stop, TICK, lock, map_in_parallel};

const WRITERS: usize = 4;
/// How long a terminating pod keeps its GPUs.
const STOP_DELAY: Duration = Duration::from_millis(300);

/// Marks bound pods Running and Ready, once their claims are allocated and reserved for them. Marks terminating pods
/// Failed after a delay, and then removes them.
pub struct Kubelet {
    api: Api,
    settings: Arc<Mutex<Settings>>,
}

#[derive(Clone)]
struct Settings {
    enabled: bool,
    /// The UIDs of the pods that do not stop.
    lingering: HashSet<String>,
}

#[derive(Clone, Copy)]
enum Step {
    Report(Phase),
    Remove,
}

impl Kubelet {
    pub(crate) fn start(api: &Api, mirror: &Mirror, stop: &Stop) -> Self {
        let settings = Settings { enabled: true, lingering: HashSet::new() };
        let settings = Arc::new(Mutex::new(settings));
        let kubelet = Self { api: api.clone(), settings: settings.clone() };
        let (api, mirror, stop) = (api.clone(), mirror.clone(), stop.clone());
        thread::spawn(move || {
            let mut memory = Memory::default();
            while !stop.requested() {
                // Read before the settings, so that no pod bound after a switch-off is acted on.
                let mut pods = mirror.matching(needs_kubelet);
                let settings = lock(&settings).clone();
                pods.retain(|pod| !(pod.terminating && settings.lingering.contains(&pod.uid)));
                if settings.enabled {
                    memory.act(&api, pods);
                }
                thread::sleep(TICK);
            }
        });
        kubelet
    }

    /// While it is off, bound pods stay Pending and terminating pods stay. Switched on, it catches up.
    pub fn set_enabled(&self, enabled: bool) {
        lock(&self.settings).enabled = enabled;
    }

    /// Once it is terminating, the pod stays and keeps its GPUs until [`Self::let_go`].
    pub fn linger(&self, pod: &Pod) {
        lock(&self.settings).lingering.insert(pod.uid.clone());
    }

    pub fn let_go(&self, pod: &Pod) {
        lock(&self.settings).lingering.remove(&pod.uid);
    }

    pub fn succeed(&self, pod: &Pod) -> Result<(), ApiError> {
        self.api.patch_status(&pod.path(), &status(Phase::Succeeded)).map(drop)
    }

    pub fn fail(&self, pod: &Pod) -> Result<(), ApiError> {
        self.api.patch_status(&pod.path(), &status(Phase::Failed)).map(drop)
    }
}

/// Both maps are by UID.
#[derive(Default)]
struct Memory {
    stopping_since: HashMap<String, Instant>,
    /// The version last acted on, which the mirror shows for a moment longer.
    handled: HashMap<String, u64>,
}

impl Memory {
    fn act(&mut self, api: &Api, pods: Vec<Arc<Pod>>) {
        let due: Vec<_> = pods.into_iter().filter_map(|pod| Some((self.next_step(&pod)?, pod))).collect();
        let outcomes = map_in_parallel(&due, WRITERS, |(step, pod)| {
            (pod.terminating || has_its_claims(api, pod)).then(|| perform(api, *step, pod))
        });
        for ((_, pod), outcome) in due.iter().zip(outcomes) {
            // After a 404 or 409 the mirror will bring news. After any other failure the next round tries again.
            if outcome.is_some_and(|sent| sent.err().is_none_or(|error| matches!(error.status, Some(404 | 409)))) {
                self.handled.insert(pod.uid.clone(), pod.version);
            }
        }
    }

    fn next_step(&mut self, pod: &Pod) -> Option<Step> {
        if self.handled.get(&pod.uid) == Some(&pod.version) {
            None
        } else if !pod.terminating {
            Some(Step::Report(Phase::Running))
        } else if pod.is_finished() {
            Some(Step::Remove)
        } else {
            let since = self.stopping_since.entry(pod.uid.clone()).or_insert_with(Instant::now);
            (since.elapsed() >= STOP_DELAY).then_some(Step::Report(Phase::Failed))
        }
    }
}

fn needs_kubelet(pod: &Pod) -> bool {
    // With no grace left, only a finalizer keeps a finished pod, and that is not the kubelet's to remove.
    let is_done = || pod.is_finished() && pod.object["metadata"]["deletionGracePeriodSeconds"] == 0;
    pod.node.is_some() && if pod.terminating { !is_done() } else { pod.phase == Phase::Pending }
}

fn has_its_claims(api: &Api, pod: &Pod) -> bool {
    let items = |list: &Value| list.as_array().cloned().unwrap_or_default();
    let namespace = pod.object["metadata"]["namespace"].as_str().unwrap_or("default");
    items(&pod.object["spec"]["resourceClaims"]).into_iter().all(|entry| {
        let made =
            items(&pod.object["status"]["resourceClaimStatuses"]).into_iter().find(|own| own["name"] == entry["name"]);
        let entry = made.unwrap_or(entry);
        let get =
            |name| api.get(&format!("/apis/resource.k8s.io/v1/namespaces/{namespace}/resourceclaims/{name}")).ok();
        entry["resourceClaimName"].as_str().and_then(get).is_some_and(|claim| {
            let is_reserved = items(&claim["status"]["reservedFor"]).iter().any(|own| own["uid"] == *pod.uid);
            is_reserved && claim["status"]["allocation"].is_object()
        })
    })
}

fn perform(api: &Api, step: Step, pod: &Pod) -> Result<Value, ApiError> {
    match step {
        Step::Report(phase) => {
            // The version keeps a late report from undoing what a test wrote meanwhile.
            let patch = json!({"metadata": {"resourceVersion": pod.version.to_string()}, "status": status(phase)});
            api.patch_strategically(&format!("{}/status", pod.path()), &patch)
        }
        Step::Remove => {
            api.delete_with(&pod.path(), &json!({"gracePeriodSeconds": 0, "preconditions": {"uid": pod.uid}}))
        }
    }
}

fn status(phase: Phase) -> Value {
    let now = format!("{:.0}", Timestamp::now());
    let ready = if phase == Phase::Running { "True" } else { "False" };
    let conditions =
        ["ContainersReady", "Ready"].map(|kind| json!({"type": kind, "status": ready, "lastTransitionTime": now}));
    let mut status = json!({"phase": format!("{phase:?}"), "conditions": conditions});
    if phase == Phase::Running {
        status["startTime"] = now.into();
    }
    status
}
