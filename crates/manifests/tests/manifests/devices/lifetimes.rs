//! Claims in a cluster, with the test as the API server and the claim controller.

use std::collections::BTreeMap;

use closeranks_manifests::Kind;
use closeranks_manifests::devices::{DeviceKind, Preparation};
use serde_json::{Value, json};

use super::objects::*;
use crate::stage::{MINUTE, Stage, id, key};

const CLAIM: Kind = Kind::Device(DeviceKind::Claim);

struct Cluster {
    stage: Stage,
    claims: BTreeMap<String, Value>,
    version: u64,
}

fn merge(into: &mut Value, patch: &Value) {
    let Some(fields) = patch.as_object() else { return *into = patch.clone() };
    for (name, value) in fields {
        match into.as_object_mut() {
            Some(own) if value.is_null() => drop(own.remove(name)),
            _ => merge(&mut into[name], value),
        }
    }
}

impl Cluster {
    fn of(objects: &[Value]) -> Self {
        let mut cluster = Cluster { stage: Stage::of(0), claims: BTreeMap::new(), version: 0 };
        objects.iter().for_each(|object| cluster.put(object.clone()));
        cluster
    }

    fn put(&mut self, mut object: Value) {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let kind = Kind::find(&text(&object["apiVersion"]), &text(&object["kind"])).expect("the kind is known");
        self.version += 1;
        object["metadata"]["resourceVersion"] = self.version.to_string().into();
        if kind == CLAIM {
            self.claims.insert(text(&object["metadata"]["name"]), object.clone());
        }
        self.stage.put(kind, object);
    }

    /// A Job with its pods, each with a claim of the pod's name.
    fn submit(&mut self, name: &str, pods: usize, priority: i32, devices: &Value) {
        self.put(template(name, devices.clone()));
        self.put(job(name, pods, name));
        (0..pods).for_each(|index| self.add_pod(name, index, priority, devices));
        self.stage.settle();
    }

    fn add_pod(&mut self, job: &str, index: usize, priority: i32, devices: &Value) {
        let (name, uid) = (format!("{job}-{index}"), format!("uid-{}", self.version));
        let metadata = json!({
            "name": name, "uid": uid, "labels": {"batch.kubernetes.io/job-completion-index": index.to_string()},
            "ownerReferences": [{"apiVersion": "batch/v1", "kind": "Job", "name": job, "uid": job, "controller": true}],
        });
        let status = json!({"resourceClaimStatuses": [{"name": "own", "resourceClaimName": name}]});
        let mut pod =
            json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(job), "status": status});
        pod["spec"]["priority"] = priority.into();
        let mut claim = claim(&name, devices.clone());
        claim["metadata"]["ownerReferences"] = json!([{"kind": "Pod", "name": name, "uid": uid, "controller": true}]);
        self.put(pod);
        self.put(claim);
    }

    /// The writes that are due, which have been sent and have not arrived.
    fn send(&mut self) -> Vec<(String, Value)> {
        let index = &mut self.stage.index;
        index
            .due_claims()
            .filter_map(|claim| Some((claim.name.to_string(), index.claim_write(&claim)?.patch)))
            .collect()
    }

    fn deliver(&mut self, writes: Vec<(String, Value)>) {
        for (name, patch) in writes {
            let mut claim = self.claims[&name].clone();
            if claim["metadata"]["resourceVersion"] == patch["metadata"]["resourceVersion"] {
                merge(&mut claim, &patch);
                self.put(claim);
            }
        }
        self.stage.settle();
        let mut all: Vec<_> = self
            .claims
            .keys()
            .flat_map(|claim| self.results(claim))
            .map(|r| format!("{}{}", r["pool"], r["device"]))
            .collect();
        all.sort();
        assert!(all.windows(2).all(|pair| pair[0] != pair[1]), "{all:?}");
    }

    fn write_all(&mut self) {
        for _ in 0..10 {
            let writes = self.send();
            if writes.is_empty() {
                return;
            }
            self.deliver(writes);
        }
        panic!("the writes do not end");
    }

    fn run(&mut self, name: &str, pods: usize, priority: i32, devices: &Value) {
        self.submit(name, pods, priority, devices);
        self.write_all();
        assert_eq!(self.stage.index.preparation(&id(name)), Preparation::Done);
        self.stage.bind(name);
        self.stage.settle();
    }

    fn results(&self, claim: &str) -> &[Value] {
        self.claims[claim]["status"]["allocation"]["devices"]["results"].as_array().map_or(&[], Vec::as_slice)
    }

    fn devices(&self, claim: &str) -> String {
        Vec::from_iter(self.results(claim).iter().filter_map(|result| result["device"].as_str())).join(" ")
    }

    fn remove(&mut self, kind: Kind, name: &str) {
        self.claims.retain(|own, _| kind != CLAIM || own != name);
        self.stage.delete(kind, name);
        self.stage.settle();
    }

    fn abandon(&mut self, name: &str) {
        self.stage.index.withdraw(&key(Kind::Pod, &format!("{name}-0")));
        self.stage.index.hold_back(&id(name), Some(closeranks_engine::Reason::Suspended));
        self.stage.settle();
    }
}

#[test]
fn a_pod_is_prepared_once_its_claim_has_the_devices_the_configuration_and_the_reservation() {
    let opaque = |from: &str| json!({"driver": GPUS, "parameters": {"from": from}});
    let (mut objects, mut devices) = (servers(&[2]), gpus(1));
    objects[2]["spec"]["config"] = json!([{"opaque": opaque("class")}]);
    devices["config"] = json!([{"requests": ["gpus"], "opaque": opaque("claim")}]);
    let mut cluster = Cluster::of(&objects);
    cluster.submit("a", 1, 0, &devices);
    let is_prepared =
        |cluster: &Cluster| cluster.stage.index.is_prepared(cluster.stage.index.pod(&key(Kind::Pod, "a-0")).unwrap());
    assert_eq!((cluster.stage.promised("a"), is_prepared(&cluster)), (vec!["n0"], false));
    cluster.write_all();
    assert!(is_prepared(&cluster));

    let claim = &cluster.claims["a-0"];
    assert_eq!(claim["metadata"]["finalizers"], json!(["resource.kubernetes.io/delete-protection"]));
    assert_eq!(claim["status"]["reservedFor"][0]["uid"], claim["metadata"]["ownerReferences"][0]["uid"]);
    let mut expected = holding("", GPUS, "n0", &["gpu-0"])["status"]["allocation"].take();
    expected["devices"]["results"][0]["request"] = "gpus".into();
    expected["devices"]["config"] = json!([
        {"source": "FromClass", "requests": ["gpus"], "opaque": opaque("class")},
        {"source": "FromClaim", "requests": ["gpus"], "opaque": opaque("claim")},
    ]);
    assert_eq!(claim["status"]["allocation"], expected);
}

#[test]
fn gpus_are_chosen_on_one_island_beside_their_nics_and_in_the_tightest_gap() {
    let mut objects = servers(&[8]);
    objects.extend([class(NICS), slice(NICS, "n0", (0..8).rev().map(nic))]);
    objects.extend([holding("x", GPUS, "n0", &["gpu-4"]), holding("y", NICS, "n0", &["nic-0"])]);
    let mut cluster = Cluster::of(&objects);
    let with_nics = |count| json!({"requests": [request("gpus", GPUS, count), request("nics", NICS, count)]});
    for (name, devices, expected) in [
        ("a", gpus(1), "gpu-5"),
        ("b", gpus(2), "gpu-6 gpu-7"),
        ("c", with_nics(2), "gpu-2 gpu-3 nic-2 nic-3"),
        ("d", with_nics(1), "gpu-1 nic-1"),
    ] {
        cluster.run(name, 1, 0, &devices);
        assert_eq!(cluster.devices(&format!("{name}-0")), expected);
    }
}

#[test]
fn a_device_stays_taken_while_a_write_that_gives_it_out_may_still_arrive() {
    for arrives in [true, false] {
        let mut cluster = Cluster::of(&servers(&[1]));
        cluster.submit("a", 1, 0, &gpus(1));
        let finalizer = cluster.send();
        cluster.deliver(finalizer);
        let allocation = cluster.send();
        cluster.abandon("a");
        cluster.submit("b", 1, 0, &gpus(1));
        assert_eq!(cluster.stage.promised("b"), [""]);
        if arrives {
            cluster.deliver(allocation.clone());
            assert_eq!((cluster.devices("a-0"), cluster.stage.promised("b")), ("gpu-0".into(), vec![""]));
        }
        cluster.write_all();
        cluster.deliver(allocation);
        assert_eq!([cluster.devices("a-0"), cluster.devices("b-0")], ["", "gpu-0"]);
        assert_eq!(cluster.claims["a-0"]["metadata"]["finalizers"], json!([]));
    }
}

#[test]
fn a_new_process_undoes_its_own_leftovers_and_finishes_a_half_bound_gang() {
    let mut theirs = holding("theirs", GPUS, "n2", &["gpu-0"]);
    theirs["metadata"]["finalizers"] = json!(["resource.kubernetes.io/delete-protection"]);
    theirs["status"]["reservedFor"] = json!([{"resource": "pods", "name": "unbound", "uid": "1"}]);
    let mut cluster = Cluster::of(&[servers(&[1, 1, 1]), vec![theirs]].concat());
    cluster.submit("a", 2, 0, &gpus(1));
    cluster.write_all();
    cluster.stage.edit(Kind::Pod, "a-0", |pod| pod["spec"]["nodeName"] = "n0".into());
    let kept = ["a-0", "theirs"].map(|name| cluster.claims[name].clone());
    cluster.submit("rival", 1, 0, &gpus(1));
    cluster.stage.restart();
    cluster.write_all();
    assert_eq!((cluster.stage.promised("a"), cluster.stage.promised("rival")), (vec!["", "n1"], vec![""]));
    assert_eq!(cluster.stage.index.preparation(&id("a")), Preparation::Done);
    assert_eq!(["a-0", "theirs"].map(|name| cluster.claims[name].clone()), kept);
}

#[test]
fn a_gang_gives_way_when_another_scheduler_takes_a_device_that_it_chose() {
    let mut cluster = Cluster::of(&servers(&[2]));
    cluster.submit("a", 1, 0, &gpus(1));
    cluster.put(holding("theirs", GPUS, "n0", &["gpu-0"]));
    cluster.write_all();
    cluster.stage.settle();
    cluster.write_all();
    assert!(matches!(cluster.stage.index.preparation(&id("a")), Preparation::Failed(_)));
    cluster.stage.index.withdraw(&key(Kind::Pod, "a-0"));
    cluster.stage.settle();
    cluster.write_all();
    assert_eq!(cluster.devices("a-0"), "gpu-1");
}

#[test]
fn preemption_waits_for_a_victims_claim_rather_than_evict_more() {
    let mut cluster = Cluster::of(&servers(&[2, 2]));
    ["a", "b"].into_iter().for_each(|name| cluster.run(name, 1, 0, &gpus(2)));
    let paired =
        json!({"requests": gpus(2)["requests"], "constraints": [{"matchAttribute": "gpu.nvidia.com/partition2"}]});
    cluster.submit("urgent", 1, 100, &paired);
    let (victim, spared) = if cluster.stage.stopping("a").is_empty() { ("b", "a") } else { ("a", "b") };
    assert_eq!(cluster.stage.stopping(victim), [0]);
    let pod = format!("{victim}-0");
    cluster.stage.terminate(&pod);
    cluster.stage.settle();
    cluster.remove(Kind::Pod, &pod);
    cluster.stage.wait(MINUTE / 2);
    assert_eq!((cluster.stage.stopping(spared), cluster.stage.promised("urgent")), (vec![], vec![""]));
    cluster.remove(CLAIM, &pod);
    cluster.write_all();
    assert_eq!((cluster.stage.stopping(spared), cluster.devices("urgent-0")), (vec![], "gpu-0 gpu-1".into()));
}

#[test]
fn a_pod_that_is_made_again_waits_on_its_node_for_the_old_claim() {
    let mut cluster = Cluster::of(&servers(&[1, 1, 1]));
    cluster.run("a", 2, 0, &gpus(1));
    let mut old = cluster.claims["a-1"].clone();
    old["metadata"]["name"] = "old".into();
    cluster.stage.delete(Kind::Pod, "a-1");
    cluster.put(old);
    cluster.add_pod("a", 1, 0, &gpus(1));
    cluster.stage.settle();
    cluster.write_all();
    assert_eq!((cluster.stage.nodes("a"), cluster.devices("a-1")), (vec!["n0", "n1"], String::new()));
    cluster.remove(CLAIM, "old");
    cluster.write_all();
    assert_eq!((cluster.stage.promised("a"), cluster.devices("a-1")), (vec!["", "n1"], "gpu-0".into()));
}

#[test]
fn a_hundred_rounds_leave_nothing_behind() {
    let mut cluster = Cluster::of(&servers(&[4, 4]));
    for round in 0..100 {
        let name = format!("round{round}");
        let own =
            selecting(request("gpus", GPUS, 4), &format!("device.attributes['gpu.nvidia.com'].index < {}", round + 4));
        let devices = json!({"requests": [own], "constraints": [{"matchAttribute": "gpu.nvidia.com/partition4"}]});
        match round % 3 {
            0 => cluster.submit(&name, 2, 0, &devices),
            _ => cluster.run(&name, 2, 0, &devices),
        }
        assert_eq!(cluster.stage.nodes(&name), ["n0", "n1"]);
        let pods = [0, 1].map(|index| format!("{name}-{index}"));
        let mut objects = vec![(Kind::Job, &name), (Kind::Device(DeviceKind::Template), &name)];
        objects.extend(pods.iter().flat_map(|pod| [(Kind::Pod, pod), (CLAIM, pod)]));
        objects.rotate_left(round % 5);
        objects.into_iter().for_each(|(kind, name)| cluster.remove(kind, name));
        assert_eq!(cluster.stage.index.claim_records(), 0, "round {round}");
    }
    let node = cluster.stage.index.world().node("n0").unwrap();
    assert_eq!(
        (node.free_accelerators(), node.leaving("nvidia.com/gpu"), node.node.allocatable.iter().count()),
        (4, 0, 3)
    );
}
