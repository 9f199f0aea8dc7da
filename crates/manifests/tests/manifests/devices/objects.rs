//! Devices and claims, as drivers and users write them.

use serde_json::{Value, json};

use crate::support::{self, Planned};

pub const GPUS: &str = "gpu.nvidia.com";
pub const NICS: &str = "dra.net";
pub const PCIE_ROOT: &str = "resource.kubernetes.io/pcieRoot";

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

/// One with no device plugin.
pub fn node(name: &str) -> Value {
    let status = json!({"allocatable": {"cpu": "64", "pods": "110"}});
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name}, "status": status})
}

pub fn slice(driver: &str, node: &str, devices: impl IntoIterator<Item = Value>) -> Value {
    let pool = json!({"name": node, "generation": 1, "resourceSliceCount": 1});
    let spec = json!({"driver": driver, "nodeName": node, "pool": pool, "devices": Value::from_iter(devices)});
    object("ResourceSlice", &format!("{node}-{driver}"), spec)
}

/// Each has a PCIe root of its own, and they are in NVLink islands of 2 and of 4.
pub fn gpu(at: usize) -> Value {
    let attributes = json!({
        "type": {"string": "gpu"}, "index": {"int": at}, "productName": {"string": "NVIDIA H100 80GB HBM3"},
        "cudaComputeCapability": {"version": "9.0.0"}, PCIE_ROOT: {"string": format!("pci0000:{at}")},
        "partition2": {"int": at / 2}, "partition4": {"int": at / 4},
    });
    json!({"name": format!("gpu-{at}"), "attributes": attributes, "capacity": {"memory": {"value": "80Gi"}}})
}

/// Beside the GPU of that number.
pub fn nic(at: usize) -> Value {
    let attributes = json!({"dra.net/numaNode": {"int": at / 4}, PCIE_ROOT: {"string": format!("pci0000:{at}")}});
    json!({"name": format!("nic-{at}"), "attributes": attributes})
}

pub fn class(driver: &str) -> Value {
    object(
        "DeviceClass",
        driver,
        json!({"selectors": [{"cel": {"expression": format!("device.driver == '{driver}'")}}]}),
    )
}

pub fn request(name: &str, class: &str, count: usize) -> Value {
    json!({"name": name, "exactly": {"deviceClassName": class, "count": count}})
}

pub fn selecting(mut request: Value, expression: &str) -> Value {
    request["exactly"]["selectors"] = json!([{"cel": {"expression": expression}}]);
    request
}

pub fn gpus(count: usize) -> Value {
    json!({"requests": [request("gpus", GPUS, count)]})
}

pub fn template(name: &str, devices: Value) -> Value {
    object("ResourceClaimTemplate", name, json!({"spec": {"devices": devices}}))
}

pub fn claim(name: &str, devices: Value) -> Value {
    object("ResourceClaim", name, json!({"devices": devices}))
}

/// A claim that somebody else has allocated.
pub fn holding(name: &str, driver: &str, node: &str, devices: &[&str]) -> Value {
    let results = devices.iter().map(|own| json!({"request": "own", "driver": driver, "pool": node, "device": own}));
    let term = json!({"matchFields": [{"key": "metadata.name", "operator": "In", "values": [node]}]});
    let mut claim = claim(name, json!({"requests": [request("own", driver, devices.len())]}));
    claim["status"]["allocation"] =
        json!({"devices": {"results": Value::from_iter(results)}, "nodeSelector": {"nodeSelectorTerms": [term]}});
    claim
}

/// A pod spec with a claim from this template, or with the claim itself if its name begins with `shared`.
pub fn pod_spec(source: &str) -> Value {
    let field = if source.starts_with("shared") { "resourceClaimName" } else { "resourceClaimTemplateName" };
    json!({"schedulerName": "closeranks", "containers": [{}], "resourceClaims": [{"name": "own", field: source}]})
}

pub fn job(name: &str, pods: usize, source: &str) -> Value {
    let template = json!({"spec": pod_spec(source)});
    let spec = json!({"parallelism": pods, "completions": pods, "completionMode": "Indexed", "template": template});
    json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "uid": name}, "spec": spec})
}

/// The class of GPUs, and nodes `n0`, `n1` and so on with so many each.
pub fn servers(sizes: &[usize]) -> Vec<Value> {
    let server =
        |(at, &size): (usize, &usize)| [node(&format!("n{at}")), slice(GPUS, &format!("n{at}"), (0..size).map(gpu))];
    sizes.iter().enumerate().flat_map(server).chain([class(GPUS)]).collect()
}

pub fn plan(cluster: &[Value], objects: &[Value]) -> Planned {
    let lines = |objects: &[Value]| Vec::from_iter(objects.iter().map(Value::to_string));
    support::plan(&lines(cluster), &lines(objects))
}
