//! What tests ask about a pod.

use std::fmt;

use serde_json::Value;

use crate::api::text;
use crate::objects::GPU;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Pending,
    Running,
    Succeeded,
    Failed,
}

#[derive(Clone)]
pub struct Pod {
    pub uid: String,
    pub namespace: String,
    pub name: String,
    pub node: Option<String>,
    pub phase: Phase,
    pub terminating: bool,
    pub gpus: u64,
    /// The whole object, less its managed fields.
    pub object: Value,
    pub(crate) version: u64,
}

impl Pod {
    pub fn new(mut object: Value) -> Self {
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.remove("managedFields");
        }
        let metadata = &object["metadata"];
        Self {
            uid: text(&metadata["uid"]).to_owned(),
            namespace: text(&metadata["namespace"]).to_owned(),
            name: text(&metadata["name"]).to_owned(),
            node: object["spec"]["nodeName"].as_str().map(str::to_owned),
            phase: match text(&object["status"]["phase"]) {
                "Running" => Phase::Running,
                "Succeeded" => Phase::Succeeded,
                "Failed" => Phase::Failed,
                _ => Phase::Pending,
            },
            terminating: metadata["deletionTimestamp"].is_string(),
            gpus: requested_gpus(&object["spec"]),
            version: resource_version(&object),
            object,
        }
    }

    pub fn path(&self) -> String {
        format!("/api/v1/namespaces/{}/pods/{}", self.namespace, self.name)
    }

    pub fn label(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["labels"][key].as_str()
    }

    pub fn annotation(&self, key: &str) -> Option<&str> {
        self.object["metadata"]["annotations"][key].as_str()
    }

    /// The name of the Job that made it.
    pub fn job(&self) -> Option<&str> {
        self.label("batch.kubernetes.io/job-name")
    }

    /// Its index in an Indexed Job.
    pub fn index(&self) -> Option<u32> {
        self.annotation("batch.kubernetes.io/job-completion-index")?.parse().ok()
    }

    pub fn condition(&self, kind: &str) -> Option<&Value> {
        self.object["status"]["conditions"].as_array()?.iter().find(|condition| condition["type"] == kind)
    }

    /// The message of `PodScheduled=False`.
    pub fn why_waiting(&self) -> Option<&str> {
        self.condition("PodScheduled").filter(|condition| condition["status"] == "False")?["message"].as_str()
    }

    pub fn is_finished(&self) -> bool {
        matches!(self.phase, Phase::Succeeded | Phase::Failed)
    }

    /// The node whose resources it holds. A terminating pod holds them until it has stopped.
    pub fn occupies(&self) -> Option<&str> {
        self.node.as_deref().filter(|_| !self.is_finished())
    }
}

impl fmt::Display for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}: {:?}, {} GPUs", self.namespace, self.name, self.phase, self.gpus)?;
        if let Some(node) = &self.node {
            write!(f, ", on {node}")?;
        }
        if self.terminating {
            write!(f, ", terminating")?;
        }
        self.why_waiting().map_or(Ok(()), |reason| write!(f, ", because: {reason}"))
    }
}

// The whole object would drown an assertion's message.
impl fmt::Debug for Pod {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// The most that the pod needs at one time: init containers run one by one, and sidecars stay.
fn requested_gpus(spec: &Value) -> u64 {
    let containers = |key: &str| spec[key].as_array().into_iter().flatten();
    let gpus = |container: &Value| count(&container["resources"]["requests"][GPU]);
    let (mut sidecars, mut init_peak) = (0, 0);
    for container in containers("initContainers") {
        init_peak = init_peak.max(sidecars + gpus(container));
        if container["restartPolicy"] == "Always" {
            sidecars += gpus(container);
        }
    }
    init_peak.max(sidecars + containers("containers").map(gpus).sum::<u64>())
}

/// A whole quantity as the API server writes it, or 0 if there is none.
pub(crate) fn count(quantity: &Value) -> u64 {
    let quantity = text(quantity);
    let (digits, scale) = quantity.strip_suffix('k').map_or((quantity, 1), |digits| (digits, 1000));
    digits.parse::<u64>().unwrap_or(0) * scale
}

/// Over etcd, resource versions are numbers that grow.
pub(crate) fn resource_version(object: &Value) -> u64 {
    text(&object["metadata"]["resourceVersion"]).parse().unwrap_or(0)
}
