//! The two writes by which a job that waits for Kueue becomes closeranks' to place.
//!
//! A pod's scheduler cannot be changed, but a suspended job's scheduling gates can. So one patch gates and marks the
//! job's templates and resumes it. When a pod is to be bound, another pins it to its node and lifts the gate: from then
//! on the default scheduler may bind it too, but nowhere else.

use std::str::FromStr;

use closeranks_engine::{Effect, Name, Toleration};
use serde_json::{Value, json};

use crate::api::{Meta, Operator, PodSpec};
use crate::kind::{Key, Kind};
use crate::pod::Promise;
use crate::rules::kueue::QUEUE;
use crate::rules::{ASSIGNED_INDEX, CLAIMED, SUSPENDED, clipped};

/// The value of the mark.
const VERSION: &str = "v1";
pub(crate) const DEFAULT_SCHEDULER: &str = "default-scheduler";
/// The LocalQueue of the jobs that name none, where it exists.
pub(crate) const DEFAULT_LOCAL_QUEUE: &str = "default";
/// Kueue holds a plain pod by this, as it holds a job by suspending it.
pub(crate) const ADMISSION_GATE: &str = "kueue.x-k8s.io/admission";
pub(crate) const TOPOLOGY_GATE: &str = "kueue.x-k8s.io/topology";
pub(crate) const GATES: [&str; 3] = [CLAIMED, ADMISSION_GATE, TOPOLOGY_GATE];
const KUEUE_FINALIZER: &str = "kueue.x-k8s.io/managed";
/// These have a `suspend` that means something else.
const NOT_JOBS: [&str; 2] = ["CronJob", "RayService"];
const SWITCHES: [&str; 2] = ["/spec/suspend", "/spec/runPolicy/suspend"];

/// Some of Kueue's jobs: `NAMESPACE` or `NAMESPACE/LOCALQUEUE`, where `*` is any.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Selection {
    namespace: Option<String>,
    queue: Option<String>,
}

impl FromStr for Selection {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let part = |part: &str| match part {
            "*" => Ok(None),
            _ if !part.is_empty()
                && part.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.')) =>
            {
                Ok(Some(part.to_owned()))
            }
            _ => Err("it must be NAMESPACE or NAMESPACE/LOCALQUEUE, where either may be *".to_owned()),
        };
        let (namespace, queue) = text.split_once('/').unwrap_or((text, "*"));
        Ok(Selection { namespace: part(namespace)?, queue: part(queue)? })
    }
}

impl Selection {
    pub(crate) fn covers(&self, namespace: &str, queue: &str) -> bool {
        self.namespace.as_ref().is_none_or(|own| own == namespace) && self.queue.as_ref().is_none_or(|own| own == queue)
    }
}

/// A job that is selected and not closeranks' yet.
#[derive(Clone, Debug)]
pub struct Unclaimed {
    pub uid: Name,
    pub api_version: &'static str,
    /// It names no queue, so it is Kueue's only if its namespace has the default one.
    pub is_implied: bool,
    /// A JSON patch that holds only for the version that was read, or why there is none.
    pub patch: Result<Value, String>,
}

impl Unclaimed {
    /// `served` are the scheduler's own names.
    pub(crate) fn read(key: &Key, meta: &Meta, json: &str, served: &[String]) -> Option<Unclaimed> {
        // A part of another job is resumed by that. One that closeranks has suspended, it resumes as it sees fit.
        let parent = meta.owner().map(|owner| (owner.kind.as_str(), Kind::find(&owner.api_version, &owner.kind)));
        let is_implied = meta.tag(QUEUE).is_none();
        let is_part = parent.is_some_and(|(name, kind)| name != "CronJob" && (kind.is_some() || is_implied));
        if is_part
            || NOT_JOBS.contains(&key.kind.name())
            || meta.annotations.contains_key(SUSPENDED)
            || meta.deletion_timestamp.is_some()
        {
            return None;
        }
        let job: Value = serde_json::from_str(json).ok()?;
        let mut templates = Vec::new();
        find_templates(&job["spec"], "/spec".into(), &mut templates);
        let scheduler = |template: &Value| template["spec"]["schedulerName"].as_str().unwrap_or_default().to_owned();
        let schedulers = Vec::from_iter(templates.iter().map(|(_, template)| scheduler(template)));
        let is_default = |name: &String| name.is_empty() || name == DEFAULT_SCHEDULER;
        let is_ours = |name: &String| served.contains(name) || (is_default(name) && served.iter().any(is_default));
        let switch = SWITCHES.into_iter().find(|switch| job.pointer(switch) == Some(&Value::Bool(true)));
        let status = &job["status"];
        let mut conditions = status["conditions"].as_array().into_iter().flatten();
        let has_ended = conditions.any(|condition| {
            condition["status"] == "True"
                && matches!(condition["type"].as_str(), Some("Complete" | "Completed" | "Succeeded" | "Failed"))
        });
        // With the mark, it was claimed before, and whoever has suspended it since will resume it.
        if has_ended
            || templates.iter().any(|(_, template)| template["metadata"]["labels"].get(CLAIMED).is_some())
            || (is_implied && (switch.is_none() || !schedulers.iter().all(is_default)))
            || (switch.is_none() && schedulers.iter().all(is_ours))
        {
            return None;
        }
        let manager = job["spec"]["managedBy"].as_str().or(job["spec"]["runPolicy"]["managedBy"].as_str());
        let patch = match (switch, schedulers.iter().find(|name| !is_default(name) && !is_ours(name))) {
            _ if manager.is_some_and(|manager| manager.contains("multikueue")) => Err("MultiKueue manages it".into()),
            (_, Some(other)) => Err(format!("its pods name the scheduler `{}`", clipped(other))),
            (None, _) => {
                Err("it is not suspended, and only then can its pods be gated, so they go to the default scheduler"
                    .into())
            }
            _ if templates.is_empty() => Err("it has no pod template of its own".into()),
            (Some(switch), None) => Ok(takeover(meta, switch, &templates)),
        };
        let version = key.kind.versions().iter().find(|&&version| job["apiVersion"] == version);
        let api_version = version.copied().unwrap_or(key.kind.api_version());
        Some(Unclaimed { uid: meta.uid.as_str().into(), api_version, is_implied, patch })
    }
}

/// Each with the JSON pointer to it.
fn find_templates<'a>(value: &'a Value, path: String, found: &mut Vec<(String, &'a Value)>) {
    match value {
        Value::Object(_) if value["spec"]["containers"].is_array() => found.push((path, value)),
        Value::Object(fields) => {
            for (key, field) in fields {
                find_templates(field, format!("{path}/{}", key.replace('~', "~0").replace('/', "~1")), found);
            }
        }
        Value::Array(items) => {
            (0..).zip(items).for_each(|(at, item)| find_templates(item, format!("{path}/{at}"), found))
        }
        _ => {}
    }
}

fn takeover(meta: &Meta, switch: &str, templates: &[(String, &Value)]) -> Value {
    let set = |path: &str, value: Value| json!({"op": "add", "path": path, "value": value});
    let mut steps = vec![set("/metadata/resourceVersion", json!(meta.resource_version)), set(switch, json!(false))];
    for (path, template) in templates {
        let mut metadata = template["metadata"].as_object().cloned().unwrap_or_default();
        let mut labels = metadata.get("labels").and_then(Value::as_object).cloned().unwrap_or_default();
        labels.insert(CLAIMED.into(), VERSION.into());
        metadata.insert("labels".into(), labels.into());
        let mut gates = others_gates(&template["spec"]);
        gates.push(json!({"name": CLAIMED}));
        steps.push(set(&format!("{path}/metadata"), metadata.into()));
        steps.push(set(&format!("{path}/spec/schedulingGates"), gates.into()));
    }
    steps.into()
}

fn items(list: &Value) -> Vec<Value> {
    list.as_array().cloned().unwrap_or_default()
}

fn others_gates(spec: &Value) -> Vec<Value> {
    let mut gates = items(&spec["schedulingGates"]);
    gates.retain(|gate| !GATES.iter().any(|&ours| gate["name"] == ours));
    gates
}

/// The merge patch that pins a pod to the node that it is promised and lifts the gates that held it for closeranks.
/// `None` if it has no such gate.
pub fn release(pod: &Value, promise: &Promise) -> Option<Value> {
    let (meta, spec) = (&pod["metadata"], &pod["spec"]);
    let gates = others_gates(spec);
    if gates.len() == items(&spec["schedulingGates"]).len() {
        return None;
    }
    // The terms of a gated pod can only be added to.
    const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
    let mut terms = items(&spec["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]);
    if terms.is_empty() {
        terms.push(json!({}));
    }
    for term in terms.iter_mut().filter_map(Value::as_object_mut) {
        let mut fields = term.get("matchFields").map(items).unwrap_or_default();
        fields.push(json!({"key": "metadata.name", "operator": "In", "values": [promise.node]}));
        term.insert("matchFields".into(), fields.into());
    }
    let mut tolerations = items(&spec["tolerations"]);
    for toleration in promise.shape.filter.tolerations.iter().map(written) {
        let text = |value: &Value, field: &str| value[field].as_str().unwrap_or_default().to_owned();
        let is_same = |own: &Value| {
            ["key", "value", "effect"].iter().all(|field| text(own, field) == text(&toleration, field))
                && (own["operator"] == "Exists") == (toleration["operator"] == "Exists")
                && own["tolerationSeconds"].is_null()
        };
        if !tolerations.iter().any(is_same) {
            tolerations.push(toleration);
        }
    }
    // Only Kueue would take its finalizer off, and the pod is no longer its concern.
    let mut finalizers = items(&meta["finalizers"]);
    finalizers.retain(|finalizer| finalizer != KUEUE_FINALIZER);
    Some(json!({
        "metadata": {
            "resourceVersion": meta["resourceVersion"],
            "labels": {CLAIMED: VERSION},
            "annotations": {ASSIGNED_INDEX: promise.index.to_string()},
            "finalizers": finalizers,
        },
        "spec": {
            "schedulingGates": gates,
            "tolerations": tolerations,
            "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": terms}}},
        },
    }))
}

fn written(Toleration { key, value, effect }: &Toleration) -> Value {
    let effect = match effect {
        Some(Effect::NoSchedule) => "NoSchedule",
        Some(Effect::NoExecute) => "NoExecute",
        None => "",
    };
    let operator = if value.is_some() { "Equal" } else { "Exists" };
    let [key, value] = [key, value].map(|text| text.as_deref().unwrap_or_default());
    json!({"key": key, "operator": operator, "value": value, "effect": effect})
}

pub(crate) fn is_marked(meta: &Meta) -> bool {
    meta.labels.get(CLAIMED).is_some_and(|version| version == VERSION)
}

/// Takes the pin off a bound pod, so that it is like its siblings again and a guide to those that replace them.
pub(crate) fn unpin(meta: &Meta, spec: &mut PodSpec) {
    let (node, required) = (&spec.node_name, &mut spec.affinity.node_affinity.required);
    let Some(selector) = required.as_mut().filter(|_| is_marked(meta)) else { return };
    let mut is_all = selector.node_selector_terms.len() == 1;
    for term in &mut selector.node_selector_terms {
        let pin = term.match_fields.pop_if(|field| matches!(field.operator, Operator::In) && field.values == [&**node]);
        is_all &= pin.is_some() && term.match_fields.is_empty() && term.match_expressions.is_empty();
    }
    if is_all {
        *required = None;
    }
}
