//! What NVIDIA's drivers would publish, and what the tests ask about claims.

use std::collections::BTreeSet;

use closeranks_lab::objects::{self, REGION, Rack, Workload};
use closeranks_lab::{Pod, Request};
use serde_json::{Value, json};

use crate::stage::Stage;

pub const CLAIMS: &str = "/apis/resource.k8s.io/v1/namespaces/default/resourceclaims";
pub const GPUS: &str = "gpu.nvidia.com";
const CHANNELS: &str = "compute-domain-default-channel.nvidia.com";
pub const CHANNEL_DRIVER: &str = "compute-domain.nvidia.com";

pub fn object(kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": "resource.k8s.io/v1", "kind": kind, "metadata": {"name": name}, "spec": spec})
}

pub fn template(name: &str, devices: Value) -> Value {
    object("ResourceClaimTemplate", name, json!({"spec": {"devices": devices}}))
}

/// With the classes, and the template `channel` of a ComputeDomain.
pub fn stage() -> Stage {
    let stage = Stage::new(&[]);
    let class = |name, driver: &str, kind: &str| {
        let expression = format!("device.driver == '{driver}' && device.attributes['{driver}'].type == '{kind}'");
        object("DeviceClass", name, json!({"selectors": [{"cel": {"expression": expression}}]}))
    };
    let parameters =
        json!({"apiVersion": "resource.nvidia.com/v1beta1", "kind": "ComputeDomainChannelConfig", "domainID": "d1"});
    let channel = json!({
        "requests": [{"name": "channel", "exactly": {"deviceClassName": CHANNELS}}],
        "config": [{"requests": ["channel"], "opaque": {"driver": CHANNEL_DRIVER, "parameters": parameters}}],
    });
    stage.create_all(&[
        class(CHANNELS, CHANNEL_DRIVER, "channel"),
        class(GPUS, GPUS, "gpu"),
        template("channel", channel),
    ]);
    stage
}

/// A clique whose nodes each have a channel, and 4 GPUs in two NVLink islands that only claims can have.
pub fn add_rack(stage: &Stage, region: &str, name: &str, nodes: u32) {
    let mut all = Vec::new();
    for mut node in Rack::new(name, nodes).region(region).gpus(0).nodes() {
        node["metadata"]["labels"]["nvidia.com/gpu.clique"] = format!("fabric.{name}").into();
        let own = node["metadata"]["name"].as_str().expect("a node has a name");
        let gpu = |at: usize| {
            let attributes = json!({"type": {"string": "gpu"}, "partition2": {"int": at / 2}, "index": {"int": at}});
            json!({"name": format!("gpu-{at}"), "attributes": attributes, "capacity": {"memory": {"value": "186Gi"}}})
        };
        let first = |kind| json!({"name": format!("{kind}-0"), "attributes": {"type": {"string": kind}}});
        for (driver, devices) in
            [(CHANNEL_DRIVER, json!(["channel", "daemon"].map(first))), (GPUS, (0..4).map(gpu).collect())]
        {
            let pool = json!({"name": own, "generation": 1, "resourceSliceCount": 1});
            let spec = json!({"driver": driver, "nodeName": own, "pool": pool, "devices": devices});
            all.push(object("ResourceSlice", &format!("{own}-{driver}"), spec));
        }
        all.push(node);
    }
    stage.create_all(&all);
}

/// With a claim from each of these templates.
pub fn claiming(workload: Workload, region: &str, templates: &[&str]) -> Workload {
    let claims = templates.iter().map(|name| json!({"name": name, "resourceClaimTemplateName": name}));
    workload.pod_field("nodeSelector", json!({REGION: region})).pod_field("resourceClaims", Value::from_iter(claims))
}

pub fn job(name: &str, pods: u32, region: &str, templates: &[&str]) -> Workload {
    claiming(objects::job(name, pods, 0), region, templates)
}

/// Those whose names begin so. Asserts that no device is in two claims of any name.
#[track_caller]
pub fn claims(stage: &Stage, prefix: &str) -> Vec<Value> {
    let (mut all, mut seen) = (stage.cluster.api().list(CLAIMS).expect("claims are served"), BTreeSet::new());
    for device in all.iter().flat_map(devices) {
        assert!(seen.insert(device.clone()), "{device} is in two claims");
    }
    all.retain(|claim| claim["metadata"]["name"].as_str().is_some_and(|name| name.starts_with(prefix)));
    all
}

/// Each as `pool/device`.
pub fn devices(claim: &Value) -> Vec<String> {
    let results = claim["status"]["allocation"]["devices"]["results"].as_array().into_iter().flatten();
    results.filter_map(|own| Some(format!("{}/{}", own["pool"].as_str()?, own["device"].as_str()?))).collect()
}

pub fn allocated(stage: &Stage, prefix: &str) -> usize {
    claims(stage, prefix).iter().filter(|claim| !devices(claim).is_empty()).count()
}

/// The names of the devices that are reserved for a bound pod, which must be those of its node.
#[track_caller]
pub fn devices_of(stage: &Stage, pod: &Pod) -> Vec<String> {
    let is_its = |claim: &&Value| {
        claim["status"]["reservedFor"].as_array().into_iter().flatten().any(|own| own["uid"] == *pod.uid)
    };
    let node = format!("{}/", pod.node.as_ref().expect("the pod is bound"));
    let own = claims(stage, "").iter().filter(is_its).flat_map(devices).collect::<Vec<_>>();
    own.iter().map(|device| device.strip_prefix(&node).expect("the device is on the pod's node").to_owned()).collect()
}

pub fn writes_status(request: &Request, prefix: &str) -> bool {
    request.method == "PATCH"
        && request.path.starts_with(&format!("{CLAIMS}/{prefix}"))
        && request.path.ends_with("/status")
}
