//! The index as the live scheduler drives it: objects come and go, and nodes are promised before they are bound.

use closeranks_engine::GangId;
use closeranks_manifests::{Index, Key, Kind, Reader, Scope};
use serde_json::{Value, json};

struct Cluster {
    index: Index,
    reader: Reader,
}

fn key(kind: Kind, name: &str) -> Key {
    Key { kind, namespace: if kind.is_namespaced() { "default" } else { "" }.into(), name: name.into() }
}

fn gang() -> GangId {
    GangId { name: "j".into(), namespace: "default".into(), kind: "Job".into() }
}

fn spec(scheduler: &str, node: &str) -> Value {
    json!({"schedulerName": scheduler, "nodeName": node, "containers": [{"resources": {"limits": {"nvidia.com/gpu": "8"}}}]})
}

fn job(pods: u32, minimum: u32) -> Value {
    json!({
        "metadata": {"name": "j", "uid": "u1", "annotations": {"closeranks.dev/min-members": minimum.to_string()}},
        "spec": {"parallelism": pods, "completions": pods, "completionMode": "Indexed", "template": {"spec": spec("closeranks", "")}},
    })
}

fn member(index: u32, uid: &str, node: &str) -> Value {
    let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": "j", "uid": "u1", "controller": true});
    let labels = json!({"batch.kubernetes.io/job-completion-index": index.to_string()});
    json!({"metadata": {"name": format!("j-{index}"), "uid": uid, "labels": labels, "ownerReferences": [owner]}, "spec": spec("closeranks", node)})
}

fn lone(name: &str, scheduler: &str, node: &str) -> Value {
    json!({"metadata": {"name": name, "uid": name, "labels": {"app": name}}, "spec": spec(scheduler, node)})
}

impl Cluster {
    fn of(nodes: usize) -> Self {
        let scope = Scope::cluster(vec!["closeranks".into()]);
        let mut cluster = Cluster { index: Index::new(scope.clone()), reader: Reader::new(scope) };
        for name in (0..nodes).map(|at| format!("n{at}")) {
            let status = json!({"allocatable": {"pods": "110", "nvidia.com/gpu": "8"}});
            cluster.see(Kind::Node, &[json!({"metadata": {"name": name, "labels": {"zone": "z"}}, "status": status})]);
        }
        cluster
    }

    /// Applies the objects together, and plans until nothing is left to do.
    fn see(&mut self, kind: Kind, objects: &[Value]) {
        for object in objects {
            self.index.apply(self.reader.read_json(kind, &object.to_string()).expect("its name is readable"));
        }
        while self.index.has_work() {
            assert_eq!(self.index.cycle().violations.len(), 0);
        }
    }

    fn forget(&mut self, kind: Kind, name: &str) {
        self.index.remove(&key(kind, name));
        self.see(kind, &[]);
    }

    fn promised(&self, pod: &str) -> Option<String> {
        Some(self.index.pod(&key(Kind::Pod, pod))?.promise.as_ref()?.node.to_string())
    }

    /// How many pods' worth of load the nodes carry, promises and holds included.
    fn load(&self) -> u64 {
        let nodes = (0..self.index.node_count()).filter_map(|at| self.index.world().node(&format!("n{at}")));
        nodes
            .inspect(|node| assert_eq!(node.load("nvidia.com/gpu"), 8 * node.load("pods")))
            .map(|node| node.load("pods"))
            .sum()
    }

    fn code(&self) -> Option<&'static str> {
        self.index.world().reason(&gang()).map(|reason| reason.code())
    }
}

#[test]
fn nothing_is_promised_until_the_owner_and_the_minimum_exist() {
    let mut cluster = Cluster::of(3);
    cluster.see(Kind::Pod, &[member(0, "a", "")]);
    assert_eq!((cluster.code(), cluster.load()), (Some("owner_missing"), 0));
    cluster.see(Kind::Job, &[job(3, 3)]);
    assert_eq!((cluster.code(), cluster.load()), (Some("members_missing"), 0));
    cluster.see(Kind::Pod, &[member(1, "b", ""), member(2, "c", "")]);
    assert_eq!((cluster.code(), cluster.load()), (None, 3));
}

#[test]
fn a_promise_outlives_an_update_and_becomes_the_bind_without_counting_twice() {
    let mut cluster = Cluster::of(2);
    cluster.see(Kind::Pod, &[lone("p", "closeranks", ""), lone("theirs", "default-scheduler", "")]);
    let node = cluster.promised("p").unwrap();
    cluster.see(Kind::Pod, &[lone("p", "closeranks", "")]);
    assert_eq!((cluster.promised("p"), cluster.promised("theirs"), cluster.load()), (Some(node.clone()), None, 1));
    cluster.see(Kind::Pod, &[lone("p", "closeranks", &node)]);
    assert_eq!((cluster.promised("p"), cluster.load()), (None, 1));
}

#[test]
fn a_promise_is_unsound_once_another_scheduler_takes_the_node() {
    let (mut cluster, pod) = (Cluster::of(2), key(Kind::Pod, "p"));
    cluster.see(Kind::Pod, &[lone("p", "closeranks", "")]);
    let node = cluster.promised("p").unwrap();
    assert!(cluster.index.is_sound(&pod));
    cluster.see(Kind::Pod, &[lone("theirs", "default-scheduler", &node)]);
    assert!(!cluster.index.is_sound(&pod));
    cluster.index.withdraw(&pod);
    cluster.see(Kind::Pod, &[]);
    assert!(cluster.promised("p").is_some_and(|other| other != node) && cluster.load() == 2);
}

#[test]
fn nodes_are_held_for_later_batches_and_let_go_with_the_owner() {
    let mut cluster = Cluster::of(4);
    cluster.see(Kind::Job, &[job(4, 1)]);
    assert_eq!(cluster.load(), 0);
    cluster.see(Kind::Pod, &[member(0, "a", "")]);
    cluster.see(Kind::Pod, &[lone("late", "closeranks", "")]);
    assert_eq!((cluster.load(), cluster.promised("late")), (4, None));
    cluster.see(Kind::Pod, &[member(1, "b", ""), member(2, "c", "")]);
    assert!(cluster.promised("j-2").is_some() && cluster.index.roster(&gang()).unwrap().has_holds());
    assert_eq!(cluster.load(), 4);

    cluster.forget(Kind::Job, "j");
    assert!(cluster.promised("late").is_some() && !cluster.index.is_sound(&key(Kind::Pod, "j-0")));
    for name in ["j-0", "j-1", "j-2", "late"] {
        cluster.forget(Kind::Pod, name);
    }
    assert_eq!((cluster.load(), cluster.index.world().gangs().count()), (0, 0));
    assert!(cluster.index.roster(&gang()).is_none());
}

#[test]
fn a_pod_made_again_under_its_name_inherits_nothing() {
    let mut cluster = Cluster::of(1);
    cluster.see(Kind::Pod, &[lone("p", "closeranks", "")]);
    let mut again = lone("p", "closeranks", "");
    (again["metadata"]["uid"], again["spec"]["nodeSelector"]) = (json!("second"), json!({"zone": "other"}));
    cluster.see(Kind::Pod, &[again]);
    assert_eq!((cluster.promised("p"), cluster.load()), (None, 0));
}

#[test]
fn anti_affinity_leaves_with_the_pod_that_held_it() {
    let mut cluster = Cluster::of(2);
    let mut holder = lone("holder", "default-scheduler", "n0");
    let term = json!({"labelSelector": {"matchLabels": {"app": "p"}}, "topologyKey": "zone"});
    holder["spec"]["affinity"] = json!({"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [term]}});
    cluster.see(Kind::Pod, &[holder, lone("p", "closeranks", "")]);
    assert_eq!(cluster.promised("p"), None);
    // A relist shows the pod's namesake on the same node, with no deletion in between.
    cluster.see(Kind::Pod, &[lone("holder", "default-scheduler", "n0")]);
    assert_eq!(cluster.promised("p").as_deref(), Some("n1"));
}

#[test]
fn an_unreadable_object_costs_only_its_node_or_its_gang() {
    let mut cluster = Cluster::of(1);
    let (mut running, mut broken) = (lone("odd", "default-scheduler", "n0"), job(1, 1));
    (running["spec"]["overhead"], broken["spec"]["parallelism"]) = (json!({"cpu": "lots"}), json!("many"));
    cluster.see(Kind::Job, &[broken]);
    cluster.see(Kind::Pod, &[running, lone("p", "closeranks", "")]);
    assert_eq!((cluster.promised("p"), cluster.code()), (None, Some("malformed")));
    cluster.forget(Kind::Pod, "odd");
    assert_eq!(cluster.promised("p").as_deref(), Some("n0"));
}

#[test]
fn a_relist_drops_what_it_does_not_have() {
    let mut cluster = Cluster::of(3);
    cluster.see(Kind::Job, &[job(2, 2)]);
    cluster.see(Kind::Pod, &[member(0, "a", "n0"), member(1, "b", "n1"), lone("theirs", "default-scheduler", "n2")]);
    cluster.index.retain(Kind::Pod, &[key(Kind::Pod, "j-0")].into_iter().collect());
    cluster.see(Kind::Pod, &[]);
    // The node of the member that has gone is kept for the next.
    assert_eq!((cluster.load(), cluster.index.pod(&key(Kind::Pod, "j-1")).is_none()), (2, true));
    for kind in [Kind::Job, Kind::Pod] {
        cluster.index.retain(kind, &Default::default());
    }
    cluster.see(Kind::Pod, &[]);
    assert_eq!((cluster.load(), cluster.index.world().gangs().count()), (0, 0));
    cluster.index.retain(Kind::Node, &[key(Kind::Node, "n1")].into_iter().collect());
    assert!(cluster.index.node_count() == 1 && cluster.index.world().node("n0").is_none());
}
