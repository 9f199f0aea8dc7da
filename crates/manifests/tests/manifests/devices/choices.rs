//! Which nodes can serve which claims.

use serde_json::{Value, json};

use super::objects::*;
use crate::support::assert_has;

fn placed(cluster: &[Value], devices: Value, pods: usize) -> String {
    plan(cluster, &[template("t", devices), job("j", pods, "t")]).nodes("j").join(" ")
}

fn why(cluster: &[Value], devices: Value) -> String {
    plan(cluster, &[template("t", devices), job("j", 1, "t")]).why("j")
}

#[test]
fn gpus_as_devices_are_counted_as_those_of_a_device_plugin() {
    let mut cluster = servers(&[8, 4, 4]);
    cluster.push(holding("other", GPUS, "n1", &["gpu-0"]));
    assert_eq!(placed(&cluster, gpus(3), 1), "n1");
    assert_eq!(placed(&cluster, gpus(4), 3), "n0 n0 n2");
    assert_eq!(placed(&cluster, gpus(4), 4), "- - - -");

    let queue = json!({"apiVersion": "closeranks.dev/v1alpha1", "kind": "Queue", "metadata": {"name": "default"}, "spec": {"limit": {"nvidia.com/gpu": 6}}});
    let planned = plan(&cluster, &[queue, template("t", gpus(4)), job("a", 1, "t"), job("b", 1, "t")]);
    assert_eq!((planned.why("a"), planned.warnings()), (String::new(), Vec::new()));
    assert_has(&planned.why("b"), "limit");
}

#[test]
fn a_pod_that_needs_a_device_plugin_keeps_off_nodes_without_one() {
    let mut plain = job("j", 1, "t");
    plain["spec"]["template"]["spec"] = json!({"containers": [{"resources": {"limits": {"nvidia.com/gpu": 1}}}]});
    let (mut cluster, plain) = (servers(&[2, 8]), [plain]);
    assert_has(&plan(&cluster, &plain).why("j"), "device plugin");
    cluster[4]["spec"]["extendedResourceName"] = "nvidia.com/gpu".into();
    assert_has(&plan(&cluster, &plain).why("j"), "extended resource backed by the DeviceClass `gpu.nvidia.com`");
    cluster[2]["status"]["allocatable"]["nvidia.com/gpu"] = 8.into();
    assert_eq!(plan(&cluster, &plain).nodes("j"), ["n1"]);
}

#[test]
fn constraints_and_alternatives_decide_how_many_pods_fit() {
    let mut cluster = servers(&[4, 4]);
    cluster.push(holding("other", GPUS, "n0", &["gpu-1", "gpu-2"]));
    let pair =
        |kind: &str| json!({"requests": gpus(2)["requests"], "constraints": [{kind: "gpu.nvidia.com/partition2"}]});
    assert_eq!(placed(&cluster, pair("matchAttribute"), 2), "n1 n1");
    assert_eq!(placed(&cluster, pair("matchAttribute"), 3), "- - -");
    assert_eq!(placed(&cluster, pair("distinctAttribute"), 3).matches("n0").count(), 1);

    let all = json!({"requests": [{"name": "gpus", "exactly": {"deviceClassName": GPUS, "allocationMode": "All"}}]});
    assert_eq!((placed(&cluster, all.clone(), 1), placed(&cluster, all, 2)), ("n1".into(), "- -".into()));

    let ways =
        [("many", 3), ("few", 2)].map(|(name, count)| json!({"name": name, "deviceClassName": GPUS, "count": count}));
    let planned = plan(
        &cluster,
        &[template("t", json!({"requests": [{"name": "gpus", "firstAvailable": ways}]})), job("j", 3, "t")],
    );
    assert_eq!(planned.nodes("j").iter().filter(|node| **node == "n1").count(), 2);
}

#[test]
fn gangs_whose_selections_overlap_never_share_a_device() {
    let only = |test: &str| {
        let expression = format!("device.attributes['gpu.nvidia.com'].index {test}");
        json!({"requests": [selecting(request("gpu", GPUS, 1), &expression)]})
    };
    let objects =
        [template("low", only("< 1")), template("first", only("== 0")), job("a", 1, "low"), job("b", 1, "first")];
    let planned = plan(&servers(&[4]), &objects);
    assert_eq!([planned.nodes("a"), planned.nodes("b")], [["n0"], ["-"]]);
    let planned = plan(&servers(&[4, 4]), &objects);
    assert_eq!([planned.nodes("a"), planned.nodes("b")], [["n0"], ["n1"]]);
}

#[test]
fn only_the_newest_generation_of_a_pool_counts_and_only_when_it_is_whole() {
    let part = |name: &str, at: usize| {
        let mut part = slice(GPUS, "n0", [gpu(at)]);
        part["metadata"]["name"] = name.into();
        part["spec"]["pool"] = json!({"name": "n0", "generation": 2, "resourceSliceCount": 2});
        part
    };
    let mut cluster = [servers(&[8]), vec![part("one", 0)]].concat();
    assert_eq!(placed(&cluster, gpus(1), 1), "-");
    cluster.push(part("two", 1));
    assert_eq!((placed(&cluster, gpus(2), 1), placed(&cluster, gpus(3), 1)), ("n0".into(), "-".into()));
}

#[test]
fn devices_that_several_nodes_reach_are_given_out_once() {
    let mut pool = slice(NICS, "fabric", (0..2).map(nic));
    pool["spec"]["nodeName"] = Value::Null;
    pool["spec"]["allNodes"] = true.into();
    let mut cluster = [servers(&[1, 1, 1, 1]), vec![class(NICS), pool]].concat();
    let both = json!({"requests": [request("gpu", GPUS, 1), request("nic", NICS, 1)]});
    assert_eq!(
        (placed(&cluster, both.clone(), 2), placed(&cluster, both.clone(), 3)),
        ("n0 n1".into(), "- - -".into())
    );

    let term =
        json!({"matchExpressions": [{"key": "kubernetes.io/hostname", "operator": "In", "values": ["n2", "n3"]}]});
    let pool = &mut cluster[10]["spec"];
    (pool["allNodes"], pool["nodeSelector"]) = (Value::Null, json!({"nodeSelectorTerms": [term]}));
    assert_eq!(placed(&cluster, both, 2), "n2 n3");
}

#[test]
fn pods_that_share_a_claim_go_where_its_devices_are() {
    let cluster =
        [servers(&[1, 2, 4]), vec![claim("shared", gpus(2)), holding("shared-old", GPUS, "n2", &["gpu-3"])]].concat();
    let planned = plan(&cluster, &[job("a", 3, "shared"), job("b", 1, "shared"), job("c", 2, "shared-old")]);
    assert_eq!(
        [planned.nodes("a"), planned.nodes("b"), planned.nodes("c")].concat(),
        ["n1", "n1", "n1", "n1", "n2", "n2"]
    );
    assert_eq!(planned.0.index.world().node("n1").unwrap().load("nvidia.com/gpu"), 2);
    assert_has(&plan(&cluster, &[job("j", 300, "shared")]).why("j"), "at most 256");
}

#[test]
fn a_tainted_device_needs_a_toleration() {
    let mut cluster = servers(&[1]);
    cluster[1]["spec"]["devices"][0]["taints"] = json!([{"key": "xid", "value": "79", "effect": "NoSchedule"}]);
    let mut devices = gpus(1);
    assert_eq!(placed(&cluster, devices.clone(), 1), "-");
    devices["requests"][0]["exactly"]["tolerations"] = json!([{"key": "xid", "operator": "Exists"}]);
    assert_eq!(placed(&cluster, devices, 1), "n0");
}

#[test]
fn the_beta_versions_are_read_from_files() {
    let mut cluster = servers(&[1]);
    cluster[1]["apiVersion"] = "resource.k8s.io/v1beta1".into();
    cluster[1]["spec"]["devices"] = json!([{"name": "gpu-0", "basic": {"attributes": {"index": {"int": 5}}}}]);
    let selectors = json!([{"cel": {"expression": "device.attributes['gpu.nvidia.com'].index == 5"}}]);
    assert_eq!(
        placed(&cluster, json!({"requests": [{"name": "gpu", "deviceClassName": GPUS, "selectors": selectors}]}), 1),
        "n0"
    );
}

#[test]
fn what_is_missing_wrong_or_unsupported_is_named() {
    let cluster = servers(&[2]);
    assert_has(&plan(&cluster, &[job("j", 1, "t")]).why("j"), "the ResourceClaimTemplate `t`, which does not exist");
    assert_has(&plan(&cluster, &[job("j", 1, "shared")]).why("j"), "the ResourceClaim `shared`, which does not exist");
    for (field, value, words) in [
        ("deviceClassName", json!("tpu"), "the DeviceClass `tpu`"),
        ("adminAccess", json!(true), "adminAccess"),
        ("capacity", json!({"requests": {"memory": "1Gi"}}), "consumable capacity"),
        ("count", json!(i64::MAX), "more than the 32 devices"),
        ("count", json!(-1), "the count -1"),
        ("allocationMode", json!("Some"), "`Some`"),
    ] {
        let mut devices = gpus(1);
        devices["requests"][0]["exactly"][field] = value;
        assert_has(&why(&cluster, devices), words);
    }
    for (constraint, words) in [
        (json!({"matchAttribute": "index"}), "needs the attribute's domain"),
        (json!({"matchAttribute": PCIE_ROOT, "requests": ["nic"]}), "`nic`, which its claim lacks"),
        (json!({}), "one of `matchAttribute`"),
    ] {
        assert_has(&why(&cluster, json!({"requests": gpus(1)["requests"], "constraints": [constraint]})), words);
    }
    for (field, value) in [
        ("consumesCounters", json!([{"counterSet": "gpu-0"}])),
        ("allowMultipleAllocations", json!(true)),
        ("bindingConditions", json!(["attached"])),
    ] {
        let mut cluster = servers(&[1]);
        cluster[1]["spec"]["devices"][0][field] = value;
        assert_has(&why(&cluster, gpus(1)), field);
    }
}

#[test]
fn unlike_members_that_want_the_same_device_end_up_on_different_nodes() {
    let only = |test: &str| {
        let expression = format!("device.attributes['gpu.nvidia.com'].index {test}");
        json!({"requests": [selecting(request("gpu", GPUS, 1), &expression)]})
    };
    let member = |source: &str| {
        let annotations = json!({"closeranks.dev/gang": "g", "closeranks.dev/gang-size": "2"});
        let metadata = json!({"name": source, "annotations": annotations});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec(source)})
    };
    let objects = [template("low", only("< 1")), template("first", only("== 0")), member("low"), member("first")];
    assert_eq!(plan(&servers(&[4]), &objects).nodes("g"), ["-", "-"]);
    let planned = plan(&servers(&[4, 4]), &objects);
    assert!(matches!(planned.nodes("g")[..], ["n0", "n1"] | ["n1", "n0"]), "{}", planned.why("g"));
}

#[test]
fn a_plan_frees_the_devices_of_the_pods_that_it_evicts() {
    let mut held = holding("low-own", GPUS, "n0", &["gpu-0", "gpu-1"]);
    held["status"]["reservedFor"] = json!([{"resource": "pods", "name": "low", "uid": "1"}]);
    let status =
        json!({"phase": "Running", "resourceClaimStatuses": [{"name": "own", "resourceClaimName": "low-own"}]});
    let metadata = json!({"name": "low", "uid": "1"});
    let mut low =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": pod_spec("t"), "status": status});
    low["spec"]["nodeName"] = "n0".into();
    let mut urgent = job("urgent", 1, "t");
    urgent["spec"]["template"]["spec"]["priority"] = 100.into();
    let objects = [servers(&[2]), vec![held, low, urgent, template("t", gpus(2))]].concat();
    let mut loader = crate::support::load(&Vec::from_iter(objects.iter().map(Value::to_string))).unwrap();
    let outcome = loader.index.play_out();
    assert_eq!(Vec::from_iter(outcome.evictions.iter().map(|evicted| &*evicted.pod.name)), ["low"]);
    assert_eq!(Vec::from_iter(outcome.placements.iter().map(|placement| &*placement.gang.name)), ["urgent"]);
}
