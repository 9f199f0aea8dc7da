//! Objects for tests, as JSON. Change the value for anything that a builder does not offer.

use serde_json::{Value, json};

pub const GPU: &str = "nvidia.com/gpu";
pub const REGION: &str = "topology.kubernetes.io/region";
pub const ZONE: &str = "topology.kubernetes.io/zone";
pub const BLOCK: &str = "example.com/block";
pub const RACK: &str = "example.com/rack";
pub const HOSTNAME: &str = "kubernetes.io/hostname";

/// The name and node label of each level above the host, widest first.
pub const LEVELS: [(&str, &str); 4] = [("region", REGION), ("zone", ZONE), ("block", BLOCK), ("rack", RACK)];

/// A rack of Ready nodes called `NAME-00`, `NAME-01` and so on.
#[derive(Clone, Debug)]
pub struct Rack {
    name: String,
    nodes: u32,
    gpus: u32,
    region: String,
    block: Option<String>,
}

impl Rack {
    /// Unless told otherwise: 8 GPUs a node, in the region `east`, its zone `east-a` and that zone's block `east-a-0`.
    pub fn new(name: &str, nodes: u32) -> Self {
        Self { name: name.to_owned(), nodes, gpus: 8, region: "east".to_owned(), block: None }
    }

    pub fn gpus(self, gpus: u32) -> Self {
        Self { gpus, ..self }
    }

    pub fn region(self, region: &str) -> Self {
        Self { region: region.to_owned(), ..self }
    }

    pub fn block(self, block: &str) -> Self {
        Self { block: Some(block.to_owned()), ..self }
    }

    /// The API server keeps the status that a Node is created with.
    pub fn nodes(&self) -> Vec<Value> {
        let zone = format!("{}-a", self.region);
        let block = self.block.clone().unwrap_or_else(|| format!("{zone}-0"));
        let resources = json!({"cpu": "128", "memory": "1Ti", "pods": "110", GPU: self.gpus.to_string()});
        let node = |index| {
            let name = format!("{}-{index:02}", self.name);
            json!({
                "apiVersion": "v1",
                "kind": "Node",
                "metadata": {
                    "name": name,
                    "labels": {REGION: self.region, ZONE: zone, BLOCK: block, RACK: self.name, HOSTNAME: name},
                },
                "status": {
                    "capacity": resources,
                    "allocatable": resources,
                    "conditions": [{"type": "Ready", "status": "True", "reason": "KubeletReady"}],
                },
            })
        };
        (0..self.nodes).map(node).collect()
    }
}

/// The rack of a node that [`Rack`] named.
pub fn rack_of(node: &str) -> &str {
    node.rsplit_once('-').map_or(node, |(rack, _)| rack)
}

/// A closeranks Topology of [`LEVELS`].
pub fn topology(name: &str) -> Value {
    let levels = LEVELS.map(|(name, label)| json!({"name": name, "nodeLabel": label}));
    json!({
        "apiVersion": "closeranks.dev/v1alpha1",
        "kind": "Topology",
        "metadata": {"name": name},
        "spec": {"levels": levels},
    })
}

/// A KAI Topology of the labels of [`LEVELS`] and the host name.
pub fn kai_topology(name: &str) -> Value {
    let labels = LEVELS.into_iter().map(|(_, label)| label).chain([HOSTNAME]);
    let levels: Vec<Value> = labels.map(|label| json!({"nodeLabel": label})).collect();
    json!({
        "apiVersion": "kai.scheduler/v1alpha1",
        "kind": "Topology",
        "metadata": {"name": name},
        "spec": {"levels": levels},
    })
}

/// An Indexed Job of `pods` pods with `gpus` GPUs each. An eviction uses none of its retries.
pub fn job(name: &str, pods: u32, gpus: u32) -> Workload {
    let object = json!({
        "apiVersion": "batch/v1",
        "kind": "Job",
        "metadata": {"name": name, "namespace": "default"},
        "spec": {
            "completionMode": "Indexed",
            "completions": pods,
            "parallelism": pods,
            "podFailurePolicy": {"rules": [{"action": "Ignore", "onPodConditions": [{"type": "DisruptionTarget"}]}]},
            "template": {"spec": pod_spec(gpus)},
        },
    });
    Workload { object, pod_spec: "/spec/template/spec" }
}

/// A pod with no owner.
pub fn pod(name: &str, gpus: u32) -> Workload {
    let object = json!({
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": name, "namespace": "default"},
        "spec": pod_spec(gpus),
    });
    Workload { object, pod_spec: "/spec" }
}

fn pod_spec(gpus: u32) -> Value {
    let limits = if gpus == 0 { json!({}) } else { json!({GPU: gpus.to_string()}) };
    json!({
        "schedulerName": "closeranks",
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": "example.com/trainer", "resources": {"limits": limits}}],
    })
}

/// A Job or a pod, in the namespace `default` and for the scheduler `closeranks` unless told otherwise.
#[derive(Clone, Debug)]
#[must_use]
pub struct Workload {
    object: Value,
    /// A JSON pointer.
    pod_spec: &'static str,
}

impl Workload {
    /// On the Job or the bare pod, not on the template.
    pub fn annotation(mut self, key: &str, value: &str) -> Self {
        self.object["metadata"]["annotations"][key] = value.into();
        self
    }

    /// On the Job or the bare pod, not on the template.
    pub fn label(mut self, key: &str, value: &str) -> Self {
        self.object["metadata"]["labels"][key] = value.into();
        self
    }

    pub fn namespace(mut self, namespace: &str) -> Self {
        self.object["metadata"]["namespace"] = namespace.into();
        self
    }

    pub fn scheduler(self, name: &str) -> Self {
        self.pod_field("schedulerName", name)
    }

    /// Sets a field of the pod's spec, such as `priorityClassName`, `nodeName` or `nodeSelector`.
    pub fn pod_field(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.object.pointer_mut(self.pod_spec).expect("a workload has a pod spec")[key] = value.into();
        self
    }

    pub fn build(self) -> Value {
        self.object
    }
}

pub fn priority_class(name: &str, value: i32) -> Value {
    json!({"apiVersion": "scheduling.k8s.io/v1", "kind": "PriorityClass", "metadata": {"name": name}, "value": value})
}

pub fn queue(name: &str, spec: Value) -> Value {
    json!({"apiVersion": "closeranks.dev/v1alpha1", "kind": "Queue", "metadata": {"name": name}, "spec": spec})
}

/// A PodDisruptionBudget over the pods of a Job.
pub fn budget(job: &str, min_available: u32) -> Value {
    json!({
        "apiVersion": "policy/v1",
        "kind": "PodDisruptionBudget",
        "metadata": {"name": job, "namespace": "default"},
        "spec": {"minAvailable": min_available, "selector": {"matchLabels": {"batch.kubernetes.io/job-name": job}}},
    })
}

/// Definitions that accept any KAI Topology, JobSet and PyTorchJob. No controller makes pods for them.
pub fn stand_in_crds() -> Vec<Value> {
    vec![
        stand_in_crd("kai.scheduler", "v1alpha1", "Topology", "topologies", "Cluster"),
        stand_in_crd("jobset.x-k8s.io", "v1alpha2", "JobSet", "jobsets", "Namespaced"),
        stand_in_crd("kubeflow.org", "v1", "PyTorchJob", "pytorchjobs", "Namespaced"),
    ]
}

/// A definition that accepts any object of a kind. `scope` is `Cluster` or `Namespaced`.
pub fn stand_in_crd(group: &str, version: &str, kind: &str, plural: &str, scope: &str) -> Value {
    json!({
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {
            "name": format!("{plural}.{group}"),
            // The API server demands this of groups under k8s.io.
            "annotations": {"api-approved.kubernetes.io": "unapproved, a stand-in for tests"},
        },
        "spec": {
            "group": group,
            "scope": scope,
            "names": {"kind": kind, "plural": plural},
            "versions": [{
                "name": version,
                "served": true,
                "storage": true,
                "schema": {"openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}},
            }],
        },
    })
}
