//! A cluster whose objects outlive the index, for tests of evictions, time and restarts.

use std::collections::BTreeMap;

use closeranks_engine::{Gang, GangId, Millis};
use closeranks_manifests::{Index, Key, Kind, Reader, Scope};
use serde_json::{Value, json};

pub const MINUTE: Millis = 60_000;
pub const NOON: Millis = 1_767_268_800_000;

pub struct Stage {
    pub index: Index,
    pub now: Millis,
    /// The gangs that the cycles of the last `settle` called changed.
    pub changed: Vec<GangId>,
    /// How many clearings they chose.
    pub chosen: usize,
    objects: BTreeMap<Key, Value>,
    made: usize,
}

fn scope() -> Scope {
    Scope::cluster(vec!["closeranks".into()])
}

pub fn id(name: &str) -> GangId {
    GangId { name: name.into(), namespace: "default".into(), kind: "Job".into() }
}

pub fn key(kind: Kind, name: &str) -> Key {
    Key { kind, namespace: if kind.is_namespaced() { "default" } else { "" }.into(), name: name.into() }
}

pub fn stamp(time: Millis) -> Value {
    json!(jiff::Timestamp::from_millisecond(time).expect("the time is in the calendar"))
}

impl Stage {
    /// Nodes `n0`, `n1` and so on, each of which takes one pod.
    pub fn of(nodes: usize) -> Self {
        let mut stage = Stage {
            index: Index::new(scope()),
            now: NOON,
            changed: Vec::new(),
            chosen: 0,
            objects: BTreeMap::new(),
            made: 0,
        };
        for at in 0..nodes {
            let status = json!({"allocatable": {"pods": "110", "nvidia.com/gpu": "8"}});
            stage.put(Kind::Node, json!({"metadata": {"name": format!("n{at}")}, "status": status}));
        }
        stage
    }

    pub fn put(&mut self, kind: Kind, object: Value) {
        let read = Reader::new(scope()).read_json(kind, &object.to_string()).expect("its name is readable");
        self.objects.insert(read.key.clone(), object);
        self.index.apply(read);
    }

    pub fn edit(&mut self, kind: Kind, name: &str, change: impl FnOnce(&mut Value)) {
        let mut object = self.objects[&key(kind, name)].clone();
        change(&mut object);
        self.put(kind, object);
    }

    pub fn delete(&mut self, kind: Kind, name: &str) {
        self.objects.remove(&key(kind, name));
        self.index.remove(&key(kind, name));
    }

    /// A Job with a pod for each of `nodes`, which is unbound where that is empty. Keys are without `closeranks.dev/`.
    pub fn job(&mut self, name: &str, priority: i32, notes: &[(&str, &str)], nodes: &[&str]) {
        let notes: BTreeMap<_, _> = notes.iter().map(|(key, value)| (format!("closeranks.dev/{key}"), value)).collect();
        let metadata = json!({"name": name, "uid": name, "annotations": notes, "creationTimestamp": stamp(self.now)});
        let (count, template) = (nodes.len(), json!({"spec": pod_spec("")}));
        let spec =
            json!({"parallelism": count, "completions": count, "completionMode": "Indexed", "template": template});
        self.put(Kind::Job, json!({"metadata": metadata, "spec": spec}));
        nodes.iter().enumerate().for_each(|(index, node)| self.pod(name, index, priority, node));
    }

    /// A new pod called `job-index`.
    pub fn pod(&mut self, job: &str, index: usize, priority: i32, node: &str) {
        self.made += 1;
        let metadata = json!({
            "name": format!("{job}-{index}"), "uid": format!("uid-{}", self.made),
            "labels": {"batch.kubernetes.io/job-completion-index": index.to_string(), "app": job},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": job, "controller": true}],
        });
        let mut pod = json!({"metadata": metadata, "spec": pod_spec(node)});
        pod["spec"]["priority"] = priority.into();
        if !node.is_empty() {
            let ready = json!([{"type": "Ready", "status": "True"}]);
            pod["status"] = json!({"phase": "Running", "startTime": stamp(self.now), "conditions": ready});
        }
        self.put(Kind::Pod, pod);
    }

    pub fn terminate(&mut self, pod: &str) {
        let due = stamp(self.now + MINUTE / 2);
        self.edit(Kind::Pod, pod, |pod| pod["metadata"]["deletionTimestamp"] = due);
    }

    /// As of now.
    pub fn set_ready(&mut self, node: &str, status: &str) {
        let ready = json!([{"type": "Ready", "status": status, "lastTransitionTime": stamp(self.now)}]);
        self.edit(Kind::Node, node, |node| node["status"]["conditions"] = ready);
    }

    /// Binds the pods of a gang as promised.
    pub fn bind(&mut self, name: &str) {
        let pods = self.index.roster(&id(name)).expect("the gang exists").members();
        let promised = pods.filter_map(|(pod, _)| Some((pod.key.name.clone(), pod.promise.clone()?.node)));
        for (pod, node) in promised.collect::<Vec<_>>() {
            self.edit(Kind::Pod, &pod, |pod| pod["spec"]["nodeName"] = json!(node));
        }
    }

    /// The node that each rank's pod is promised.
    pub fn promised(&self, name: &str) -> Vec<&str> {
        let roster = self.index.roster(&id(name)).expect("the gang exists");
        let node = |rank| roster.pod_of(rank).and_then(|pod| pod.promise.as_ref()).map_or("", |promise| &promise.node);
        (0..self.gang(name).members.len()).map(node).collect()
    }

    pub fn lost(&self, name: &str) -> Vec<String> {
        let lost = self.index.roster(&id(name)).expect("the gang exists").lost();
        lost.iter().map(|(pod, why)| format!("{}: {why}", pod.key.name)).collect()
    }

    pub fn settle(&mut self) {
        self.index.set_time(self.now);
        (self.changed, self.chosen) = (Vec::new(), 0);
        for _ in 0..20 {
            let cycle = self.index.cycle();
            assert!(cycle.violations.is_empty(), "{:?}", cycle.violations);
            self.chosen += cycle.plan.clearings.len();
            self.changed.extend(cycle.changed);
            if !self.index.has_work() {
                return;
            }
        }
        panic!("the index does not come to rest");
    }

    pub fn wait(&mut self, time: Millis) {
        self.now += time;
        self.settle();
    }

    /// Writes what the scheduler would.
    pub fn store(&mut self) {
        self.index.stored_records().iter().for_each(|name| self.delete(Kind::Reservation, name));
        self.index.records().into_values().for_each(|record| self.put(Kind::Reservation, record));
        for (name, status) in self.index.queue_statuses() {
            self.edit(Kind::Queue, &name, |queue| queue["status"] = status);
        }
    }

    pub fn restart(&mut self) {
        self.index = Index::new(scope());
        std::mem::take(&mut self.objects).into_iter().for_each(|(key, object)| self.put(key.kind, object));
        self.settle();
    }

    pub fn gang(&self, name: &str) -> &Gang {
        self.index.world().gang(&id(name)).expect("the gang exists")
    }

    pub fn nodes(&self, name: &str) -> Vec<&str> {
        self.gang(name).members.iter().map(|member| member.node().map_or("", |node| node)).collect()
    }

    pub fn code(&self, name: &str) -> &'static str {
        self.index.world().reason(&id(name)).map_or("", |reason| reason.code())
    }

    /// The ranks that are to be stopped.
    pub fn stopping(&self, name: &str) -> Vec<usize> {
        self.index.world().eviction(&id(name)).map(|eviction| eviction.ranks.clone()).unwrap_or_default()
    }
}

fn pod_spec(node: &str) -> Value {
    let containers = json!([{"resources": {"limits": {"nvidia.com/gpu": "8"}}}]);
    json!({"schedulerName": "closeranks", "nodeName": node, "containers": containers})
}
