//! Claims that wait for their pods, with the real volume controllers. The tests stand in for a provisioner.

use closeranks_lab::objects::{HOSTNAME, RACK};
use serde_json::{Value, json};

use crate::stage::{Stage, racks};
use crate::workloads::job;

const CLAIMS: &str = "/api/v1/namespaces/default/persistentvolumeclaims";
const SELECTED: &str = "volume.kubernetes.io/selected-node";

fn class(name: &str, provisioner: &str) -> Value {
    json!({
        "apiVersion": "storage.k8s.io/v1", "kind": "StorageClass", "metadata": {"name": name},
        "provisioner": provisioner, "volumeBindingMode": "WaitForFirstConsumer",
    })
}

fn volume(name: &str, class: &str, key: &str, value: &str, claim: Value) -> Value {
    let term = json!({"matchExpressions": [{"key": key, "operator": "In", "values": [value]}]});
    json!({"apiVersion": "v1", "kind": "PersistentVolume", "metadata": {"name": name}, "spec": {
        "storageClassName": class, "accessModes": ["ReadWriteOnce"], "capacity": {"storage": "1Gi"}, "claimRef": claim,
        "local": {"path": "/mnt/disk"}, "nodeAffinity": {"required": {"nodeSelectorTerms": [term]}},
    }})
}

fn wish(class: &str) -> Value {
    json!({"storageClassName": class, "accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Gi"}}})
}

fn with_scratch(name: &str, pods: u32, region: &str, class: &str) -> Value {
    let volumes = json!([{"name": "scratch", "ephemeral": {"volumeClaimTemplate": {"spec": wish(class)}}}]);
    job(name, pods, region).pod_field("volumes", volumes).build()
}

/// The claims whose names begin so, once `count` of them name a node.
fn selected(stage: &Stage, prefix: &str, count: usize) -> Vec<(Value, String)> {
    stage.cluster.wait_for_some("claims to name their nodes", || {
        let claims = stage.cluster.api().list(CLAIMS).ok()?.into_iter().filter_map(|claim| {
            let node = claim["metadata"]["annotations"][SELECTED].as_str()?.to_owned();
            claim["metadata"]["name"].as_str()?.starts_with(prefix).then(|| (claim["metadata"].clone(), node))
        });
        Some(Vec::from_iter(claims)).filter(|claims| claims.len() == count)
    })
}

fn provision(stage: &Stage, claim: &Value, key: &str, value: &str) {
    let to = json!({"namespace": "default", "name": claim["name"], "uid": claim["uid"]});
    stage.create(&volume(claim["name"].as_str().expect("it has a name"), "made", key, value, to));
}

#[test]
fn a_gang_is_bound_only_once_all_its_volumes_are() {
    let stage = Stage::new(&[("disks", &[4]), ("made", &[3]), ("shared", &[2, 2])]);
    stage.create_all(&[class("local", "kubernetes.io/no-provisioner"), class("made", "csi.example.com")]);
    let disk = |node: &str| volume(node, "local", HOSTNAME, node, Value::Null);
    stage.create_all(&[disk("disks0-01"), disk("disks0-03")]);
    let mut scheduler = stage.scheduler().start().unwrap();

    stage.create(&with_scratch("local", 3, "disks", "local"));
    stage.wait_until_told("local", 3, "needs 3 pods, and the cluster has room for 2");
    stage.create(&disk("disks0-00"));
    stage.wait_until_bound("local", 3);
    for pod in stage.pods("local") {
        let claim = stage.cluster.api().get(&format!("{CLAIMS}/{}-scratch", pod.name)).unwrap();
        assert_eq!(claim["spec"]["volumeName"].as_str(), pod.node.as_deref());
    }

    stage.create(&with_scratch("new", 2, "made", "made"));
    let claims = selected(&stage, "new", 2);
    provision(&stage, &claims[0].0, HOSTNAME, &claims[0].1);
    scheduler.restart().unwrap();
    stage.sync();
    let path = format!("{CLAIMS}/{}", claims[1].0["name"].as_str().unwrap());
    stage.cluster.api().patch(&path, &json!({"metadata": {"annotations": {SELECTED: null}}})).unwrap();
    stage.wait_until_told("new", 2, "for which no volume could be made");
    let claims = selected(&stage, "new", 2);
    assert_eq!(stage.ever_bound("new"), [""; 0]);
    provision(&stage, &claims[1].0, HOSTNAME, &claims[1].1);
    assert_eq!(stage.wait_until_bound("new", 2), [&*claims[0].1, &*claims[1].1]);

    // The volume turns out to lie in the other rack, so the gang goes there.
    stage.create(&json!({"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": {"name": "data"}, "spec": wish("made")}));
    let volumes = json!([{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]);
    stage.create(&job("both", 2, "shared").pod_field("volumes", volumes).build());
    let (claim, node) = selected(&stage, "data", 1).remove(0);
    let other = if racks(&[node]) == ["shared0"] { "shared1" } else { "shared0" };
    provision(&stage, &claim, RACK, other);
    stage.expect_in_rack("both", 2, other);
    stage.assert_no_overcommit();
}
