//! The JobSet that Kubeflow Trainer would make of a TrainJob and its runtime.

use closeranks_engine::Reason;
use serde::Deserialize;
use serde_json::{Value, json};

use super::kept::{add_tags, items, put, reach};
use crate::api;
use crate::kind::{Key, Kind};
use crate::rules::{clipped, malformed};

/// On the Job template of the replicated Job that `spec.trainer` is about, with the value `trainer`.
const ANCESTOR: &str = "trainer.kubeflow.org/trainjob-ancestor-step";
/// The name of the container that trains, and under MPI of the workers' replicated Job.
const NODE: &str = "node";

/// This and the next are read only so that a mistake in them gets its position.
#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Trainer {
    #[serde(rename = "numNodes")]
    _nodes: Option<u32>,
    #[serde(rename = "resourcesPerNode")]
    _resources: api::Requirements,
}

#[derive(Deserialize)]
pub(super) struct SetTemplate {
    #[serde(rename = "spec")]
    _spec: api::JobSetSpec,
}

pub(super) fn runtime(job: &Key, spec: &Value) -> Result<Key, Reason> {
    let reference = &spec["runtimeRef"];
    let name = reference["name"].as_str().ok_or_else(|| malformed("", "It names no runtime in runtimeRef".into()))?;
    match reference["kind"].as_str() {
        None | Some("ClusterTrainingRuntime") => {
            Ok(Key { kind: Kind::ClusterTrainingRuntime, namespace: "".into(), name: name.into() })
        }
        Some("TrainingRuntime") => {
            Ok(Key { kind: Kind::TrainingRuntime, namespace: job.namespace.clone(), name: name.into() })
        }
        Some(other) => Err(Reason::Unsupported {
            culprit: "runtimeRef".into(),
            what: format!("a runtime of the kind `{}`", clipped(other)),
        }),
    }
}

/// From the `spec` of each.
pub(super) fn job_set(job: &Value, runtime: &Value) -> Value {
    let mut set = runtime["template"].clone();
    add_tags(reach(&mut set, &["metadata"]), job, true);
    let patches = || items(&job["runtimePatches"]).map(|patch| &patch["trainingRuntimeSpec"]["template"]);
    patches().for_each(|patch| add_tags(reach(&mut set, &["metadata"]), &patch["metadata"], true));

    for jobs in set.pointer_mut("/spec/replicatedJobs").and_then(Value::as_array_mut).into_iter().flatten() {
        let name = jobs["name"].clone();
        let is_target = |change: &&Value| items(&change["targetJobs"]).any(|target| target["name"] == name);
        // The names that this list had in releases 2.0 and 2.1.
        for change in items(&job["podSpecOverrides"]).filter(is_target) {
            patch_pod(jobs, &json!({"spec": change}));
        }
        items(&job["podTemplateOverrides"]).filter(is_target).for_each(|change| patch_pod(jobs, change));
        for patch in patches().flat_map(|patch| items(&patch["spec"]["replicatedJobs"])) {
            if patch["name"] == name {
                add_tags(reach(jobs, &["template", "metadata"]), &patch["template"]["metadata"], true);
                patch_pod(jobs, &patch["template"]["spec"]["template"]);
            }
        }
        size(jobs, &job["trainer"], &runtime["mlPolicy"]);
    }
    set
}

fn size(jobs: &mut Value, trainer: &Value, policy: &Value) {
    let is_trainer = jobs["template"]["metadata"]["labels"][ANCESTOR] == "trainer";
    let is_mpi_node = policy["mpi"].is_object() && jobs["name"] == NODE;
    let launcher_trains = policy["mpi"]["runLauncherAsNode"] == true;
    let nodes = trainer["numNodes"].as_u64();
    let count = match (is_trainer, is_mpi_node) {
        (_, true) => nodes.map(|nodes| if launcher_trains { nodes.saturating_sub(1).max(1) } else { nodes }),
        (true, _) if policy["mpi"].is_object() => None,
        (true, _) => nodes.or(policy["numNodes"].as_u64()),
        _ => None,
    };
    if let Some(count) = count {
        put(jobs, &["template", "spec", "parallelism"], json!(count));
        put(jobs, &["template", "spec", "completions"], json!(count));
    }
    if is_trainer {
        put(jobs, &["replicas"], json!(1));
    }
    if is_trainer || (is_mpi_node && launcher_trains) {
        let containers = jobs.pointer_mut("/template/spec/template/spec/containers").and_then(Value::as_array_mut);
        for container in containers.into_iter().flatten().filter(|container| container["name"] == NODE) {
            merge(reach(container, &["resources"]), &trainer["resourcesPerNode"]);
        }
    }
}

fn patch_pod(jobs: &mut Value, patch: &Value) {
    let pod = reach(jobs, &["template", "spec", "template"]);
    add_tags(reach(pod, &["metadata"]), &patch["metadata"], true);
    for field in ["nodeSelector", "affinity", "tolerations", "schedulingGates"] {
        if !patch["spec"][field].is_null() {
            merge(reach(pod, &["spec", field]), &patch["spec"][field]);
        }
    }
    for volume in items(&patch["spec"]["volumes"]) {
        let volumes = reach(pod, &["spec", "volumes"]);
        *volumes = items(volumes).filter(|other| other["name"] != volume["name"]).chain([volume]).cloned().collect();
    }
}

/// Mappings are merged, and anything else is replaced.
fn merge(into: &mut Value, patch: &Value) {
    match patch {
        Value::Null => {}
        Value::Object(entries) => entries.iter().for_each(|(key, value)| merge(reach(into, &[key]), value)),
        _ => into.clone_from(patch),
    }
}
