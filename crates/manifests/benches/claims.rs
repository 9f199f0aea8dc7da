//! Time to decide on 1,024 pods with anti-affinity and claims, on 2,304 nodes. Run with
//! `cargo bench -p closeranks-manifests --bench claims`, and `-- SAMPLES` for fewer or more than 10.
//!
//! A sample runs from applying the gang's objects, which have been parsed, to the last promise. No other gang has
//! claims, so each sample also evaluates the selectors and has every node offer what they select.

use std::time::{Duration, Instant};

use closeranks_manifests::{Index, Kind, Object, Reader, Scope};
use serde_json::{Value, json};

const NODES: usize = 2304;
const RACK: usize = 18;
const PODS: usize = 1024;
const CHANNELS: &str = "compute-domain-default-channel.nvidia.com";
const PCIE_ROOT: &str = "resource.kubernetes.io/pcieRoot";

fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

fn class(name: &str, expression: &str) -> Value {
    object("DeviceClass", name, json!({"selectors": [{"cel": {"expression": expression}}]}))
}

/// Four zones of racks of 18 nodes. With `by_claim`, each node's 4 GPUs and 4 NICs are devices too.
fn cluster(by_claim: bool) -> Vec<Value> {
    let own = "device.attributes['compute-domain.nvidia.com']";
    let mut objects = vec![
        class(
            CHANNELS,
            &format!("device.driver == 'compute-domain.nvidia.com' && {own}.type == 'channel' && {own}.id == 0"),
        ),
        class(
            "gpu.nvidia.com",
            "device.driver == 'gpu.nvidia.com' && device.attributes['gpu.nvidia.com'].type == 'gpu'",
        ),
        class("dra.net", "device.driver == 'dra.net'"),
    ];
    for at in 0..NODES {
        let name = format!("node-{at}");
        let labels = json!({
            "kubernetes.io/hostname": name,
            "topology.kubernetes.io/zone": format!("z{}", at * 4 / NODES),
            "nvidia.com/gpu.clique": format!("cluster.{}", at / RACK),
        });
        let allocatable = json!({"cpu": "140", "pods": "110", "nvidia.com/gpu": if by_claim { 0 } else { 4 }});
        let metadata = json!({"name": name, "labels": labels});
        objects.push(
            json!({"apiVersion": "v1", "kind": "Node", "metadata": metadata, "status": {"allocatable": allocatable}}),
        );
        let mut publish = |driver: &str, devices: Value| {
            let pool = json!({"name": name, "generation": 1, "resourceSliceCount": 1});
            let spec = json!({"driver": driver, "nodeName": name, "pool": pool, "devices": devices});
            objects.push(object("ResourceSlice", &format!("{name}-{driver}"), spec));
        };
        let first =
            |kind| json!({"name": format!("{kind}-0"), "attributes": {"type": {"string": kind}, "id": {"int": 0}}});
        publish("compute-domain.nvidia.com", json!(["channel", "daemon"].map(first)));
        for (driver, kind) in [("gpu.nvidia.com", "gpu"), ("dra.net", "nic")].into_iter().filter(|_| by_claim) {
            let device = |own: usize| {
                let attributes = json!({
                    "type": {"string": kind}, "uuid": {"string": format!("{kind}-{at}-{own}")},
                    "numaNode": {"int": own / 2}, PCIE_ROOT: {"string": format!("pci0000:{own}")},
                });
                json!({"name": format!("{kind}-{own}"), "attributes": attributes})
            };
            publish(driver, (0..4).map(device).collect());
        }
    }
    objects
}

/// A Job in segments of 16, with its template, its pods and their claims.
fn gang(by_claim: bool) -> Vec<Value> {
    let request = |name: &str, class: &str, count: usize| json!({"name": name, "exactly": {"deviceClassName": class, "count": count}});
    let requests =
        [request("channel", CHANNELS, 1), request("gpus", "gpu.nvidia.com", 4), request("nics", "dra.net", 4)];
    let claim = json!({"devices": {"requests": requests[..if by_claim { 3 } else { 1 }]}});
    let apart = json!({"labelSelector": {"matchLabels": {"app": "train"}}, "topologyKey": "kubernetes.io/hostname"});
    let spec = json!({
        "schedulerName": "closeranks",
        "containers": [{"resources": {"limits": {"cpu": "64", "nvidia.com/gpu": if by_claim { 0 } else { 4 }}}}],
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "resourceClaims": [{"name": "own", "resourceClaimTemplateName": "train"}],
    });
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job",
        "metadata": {"name": "train", "uid": "train", "annotations": {"closeranks.dev/segments": "16@rack"}},
        "spec": {
            "completionMode": "Indexed", "parallelism": PODS, "completions": PODS,
            "template": {"metadata": {"labels": {"app": "train"}}, "spec": spec},
        },
    });
    let mut objects = vec![object("ResourceClaimTemplate", "train", json!({"spec": claim})), job];
    for index in 0..PODS {
        let name = format!("train-{index}");
        let owner = |version: &str, kind: &str, name: &str| json!([{"apiVersion": version, "kind": kind, "name": name, "uid": name, "controller": true}]);
        let labels = json!({"app": "train", "batch.kubernetes.io/job-completion-index": index.to_string()});
        objects.push(json!({
            "apiVersion": "v1", "kind": "Pod", "spec": spec,
            "metadata": {"name": name, "uid": name, "labels": labels, "ownerReferences": owner("batch/v1", "Job", "train")},
            "status": {"resourceClaimStatuses": [{"name": "own", "resourceClaimName": name}]},
        }));
        let mut claim = object("ResourceClaim", &name, claim.clone());
        claim["metadata"]["ownerReferences"] = owner("v1", "Pod", &name);
        objects.push(claim);
    }
    objects
}

fn scope() -> Scope {
    Scope::cluster(vec!["closeranks".into()])
}

fn read(objects: &[Value]) -> Vec<Object> {
    let mut reader = Reader::new(scope());
    let read = objects.iter().map(|object| {
        let kind = Kind::find(object["apiVersion"].as_str()?, object["kind"].as_str()?)?;
        reader.read_json(kind, &object.to_string()).ok().filter(|read| read.unreadable.is_none())
    });
    read.collect::<Option<_>>().expect("the objects are readable")
}

fn settle(index: &mut Index) {
    while index.has_work() {
        assert!(index.cycle().violations.is_empty());
    }
}

fn main() {
    let samples = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(10usize).max(1);
    for (name, by_claim) in [("a channel each", false), ("a channel, 4 GPUs and 4 NICs each", true)] {
        let (mut index, gang) = (Index::new(scope()), read(&gang(by_claim)));
        index.set_time(0);
        read(&cluster(by_claim)).into_iter().for_each(|object| index.apply(object));
        settle(&mut index);
        let mut times: Vec<Duration> = Vec::new();
        for _ in 0..samples {
            let (objects, began) = (gang.clone(), Instant::now());
            objects.into_iter().for_each(|object| index.apply(object));
            let cycle = index.cycle();
            times.push(began.elapsed());
            let promised = gang.iter().filter(|object| index.pod(&object.key).is_some_and(|pod| pod.promise.is_some()));
            assert_eq!(promised.count(), PODS, "{:?}", cycle.plan.waits);
            gang.iter().for_each(|object| index.remove(&object.key));
            settle(&mut index);
        }
        times.sort();
        println!("{PODS} pods with {name}: median {:.1?}, slowest {:.1?}", times[samples / 2], times[samples - 1]);
    }
}
