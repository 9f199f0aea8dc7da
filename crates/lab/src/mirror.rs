//! A copy of the cluster's pods, with the history that tests judge a scheduler by.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use serde_json::Value;

use crate::api::{Api, take_items, text};
use crate::follow::{Update, follow};
use crate::objects::GPU;
use crate::pod::{Pod, count, resource_version};
use crate::sync::{PATIENCE, Stop, lock, wait_for, wait_for_some};

const PODS: &str = "/api/v1/pods";
const NODES: &str = "/api/v1/nodes";

/// A pod as it was when the mirror saw it bound or removed.
#[derive(Clone, Debug)]
pub struct Change {
    pub at: Instant,
    pub pod: Arc<Pod>,
}

/// A bind after which a node's pods held more GPUs than it has. A node that does not exist has none.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Overcommit {
    pub node: String,
    pub pod: String,
    pub used: u64,
    pub allocatable: u64,
}

/// It trails the API server by a moment: before asserting that something did not happen, [`Mirror::catch_up`].
#[derive(Clone)]
pub struct Mirror {
    api: Api,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
struct State {
    /// By UID.
    pods: HashMap<String, Arc<Pod>>,
    /// GPUs by node, both.
    used: HashMap<String, u64>,
    allocatable: HashMap<String, u64>,
    binds: Vec<Change>,
    removals: Vec<Change>,
    overcommits: Vec<Overcommit>,
}

impl Mirror {
    pub(crate) fn start(api: &Api, stop: &Stop) -> Self {
        let mirror = Self { api: api.clone(), state: Arc::default() };
        let (for_pods, for_nodes) = (mirror.clone(), mirror.clone());
        follow(api, PODS, stop, move |update| for_pods.see_pods(update));
        follow(api, NODES, stop, move |update| for_nodes.see_nodes(update));
        mirror
    }

    /// By namespace and name.
    pub fn all(&self) -> Vec<Arc<Pod>> {
        self.matching(|_| true)
    }

    /// By namespace and name.
    pub fn matching(&self, wanted: impl Fn(&Pod) -> bool) -> Vec<Arc<Pod>> {
        let mut pods: Vec<_> = lock(&self.state).pods.values().cloned().collect();
        pods.retain(|pod| wanted(pod));
        pods.sort_by(|a, b| (&a.namespace, &a.name).cmp(&(&b.namespace, &b.name)));
        pods
    }

    /// The pod of that name in the namespace `default`.
    pub fn named(&self, name: &str) -> Option<Arc<Pod>> {
        self.matching(|pod| pod.namespace == "default" && pod.name == name).pop()
    }

    /// The pods of a Job that are neither finished nor terminating, by index.
    pub fn of_job(&self, job: &str) -> Vec<Arc<Pod>> {
        let mut pods = self.matching(|pod| pod.job() == Some(job) && !pod.is_finished() && !pod.terminating);
        pods.sort_by_key(|pod| pod.index());
        pods
    }

    /// The nodes of those pods of [`Self::of_job`] that are bound, by index.
    pub fn nodes_of_job(&self, job: &str) -> Vec<String> {
        self.of_job(job).iter().filter_map(|pod| pod.node.clone()).collect()
    }

    /// Every pod that got a node, oldest first. A pod created with `nodeName` counts.
    pub fn binds(&self) -> Vec<Change> {
        lock(&self.state).binds.clone()
    }

    /// Every pod that left the API, oldest first.
    pub fn removals(&self) -> Vec<Change> {
        lock(&self.state).removals.clone()
    }

    pub fn overcommits(&self) -> Vec<Overcommit> {
        lock(&self.state).overcommits.clone()
    }

    /// Waits until the mirror shows the pods as they are now, or later.
    #[track_caller]
    pub fn catch_up(&self) {
        let mut list = wait_for_some("a list of the pods", PATIENCE, || self.api.get(PODS).ok());
        let listed: HashMap<String, u64> =
            take_items(&mut list).into_iter().map(Pod::new).map(|pod| (pod.uid, pod.version)).collect();
        let now = resource_version(&list);
        wait_for("the mirror to catch up", PATIENCE, || {
            let state = lock(&self.state);
            let removed: HashSet<&String> = state.removals.iter().map(|change| &change.pod.uid).collect();
            let is_seen = |(uid, &version): (&String, &u64)| {
                state.pods.get(uid).map_or(removed.contains(uid), |pod| pod.version >= version)
            };
            listed.iter().all(is_seen)
                && state.pods.values().all(|pod| pod.version > now || listed.contains_key(&pod.uid))
        });
    }

    fn see_pods(&self, update: Update) {
        // Held throughout, so that whoever sees a bind also sees the verdict on it.
        let mut state = lock(&self.state);
        let bound: Vec<Arc<Pod>> = match update {
            Update::Changed(object) => state.put(Pod::new(object)).into_iter().collect(),
            Update::Deleted(object) => return state.remove(Arc::new(Pod::new(object))),
            Update::Listed(objects) => state.replace(objects.into_iter().map(Pod::new).collect()),
        };
        // A list does not say which came first, a bind or a departure, so nodes are judged once it is all in.
        let mut judged = BTreeSet::new();
        for pod in bound.iter().filter(|pod| pod.gpus > 0) {
            if let Some(node) = pod.occupies().filter(|&node| judged.insert(node)) {
                self.judge(&mut state, node, pod);
            }
        }
    }

    fn judge(&self, state: &mut State, node: &str, pod: &Pod) {
        let used = state.used.get(node).copied().unwrap_or(0);
        let known = state.allocatable.get(node).copied().unwrap_or(0);
        if used <= known {
            return;
        }
        // The watch on nodes may trail the one on pods, so ask before accusing.
        let allocatable = self.api.get(&format!("{NODES}/{node}")).map_or(known, |node| node_gpus(&node).1);
        if used > allocatable {
            state.overcommits.push(Overcommit { node: node.to_owned(), pod: pod.name.clone(), used, allocatable });
        }
    }

    fn see_nodes(&self, update: Update) {
        let allocatable = &mut lock(&self.state).allocatable;
        match update {
            Update::Listed(nodes) => *allocatable = nodes.iter().map(node_gpus).collect(),
            Update::Changed(node) => allocatable.extend([node_gpus(&node)]),
            Update::Deleted(node) => drop(allocatable.remove(text(&node["metadata"]["name"]))),
        }
    }
}

impl State {
    /// Returns the pod if this is the first sight of it on a node.
    fn put(&mut self, pod: Pod) -> Option<Arc<Pod>> {
        let pod = Arc::new(pod);
        let was_bound = self.take(&pod.uid).is_some_and(|before| before.node.is_some());
        if let Some(node) = pod.occupies() {
            *self.used.entry(node.to_owned()).or_default() += pod.gpus;
        }
        self.pods.insert(pod.uid.clone(), pod.clone());
        if was_bound || pod.node.is_none() {
            return None;
        }
        self.binds.push(Change { at: Instant::now(), pod: pod.clone() });
        Some(pod)
    }

    fn remove(&mut self, pod: Arc<Pod>) {
        self.take(&pod.uid);
        self.removals.push(Change { at: Instant::now(), pod });
    }

    /// Returns the pods that were bound since the last sight of them.
    fn replace(&mut self, pods: Vec<Pod>) -> Vec<Arc<Pod>> {
        let present: HashSet<&String> = pods.iter().map(|pod| &pod.uid).collect();
        let gone: Vec<_> = self.pods.values().filter(|pod| !present.contains(&pod.uid)).cloned().collect();
        for pod in gone {
            self.remove(pod);
        }
        pods.into_iter().filter_map(|pod| self.put(pod)).collect()
    }

    fn take(&mut self, uid: &str) -> Option<Arc<Pod>> {
        let pod = self.pods.remove(uid)?;
        if let Some(used) = pod.occupies().and_then(|node| self.used.get_mut(node)) {
            *used -= pod.gpus;
        }
        Some(pod)
    }
}

fn node_gpus(node: &Value) -> (String, u64) {
    (text(&node["metadata"]["name"]).to_owned(), count(&node["status"]["allocatable"][GPU]))
}
