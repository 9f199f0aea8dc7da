//! Each kind of workload, with the owners and labels that its controller gives its pods.

mod built_in;
mod operators;

use std::process::Command;

use serde_json::{Value, json};

use crate::stage::{BINARY, Stage};
use crate::workloads::{REQUIRED, pod};

/// A whole node of that region for each pod.
fn template(region: &str) -> Value {
    let mut spec = pod("", 8, region).build()["spec"].take();
    spec["restartPolicy"] = json!("OnFailure");
    json!({"spec": spec})
}

/// It requires one rack.
fn owner(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    let metadata = json!({"name": name, "namespace": "default", "annotations": {REQUIRED: "rack"}});
    json!({"apiVersion": api_version, "kind": kind, "metadata": metadata, "spec": spec})
}

fn owned_by(mut object: Value, owner: &Value) -> Value {
    let Value::Object(meta) = &owner["metadata"] else { return object };
    let reference = json!({
        "apiVersion": owner["apiVersion"], "kind": owner["kind"], "name": meta["name"], "uid": meta["uid"], "controller": true,
    });
    object["metadata"]["ownerReferences"] = json!([reference]);
    object["metadata"]["annotations"] = Value::Null;
    object
}

/// Asks as the administrator.
#[track_caller]
fn assert_answers(stage: &Stage, arguments: &[&str], status: i32, phrase: &str) {
    let output = Command::new(BINARY).args(arguments).env("KUBECONFIG", stage.cluster.kubeconfig()).output();
    let output = output.expect("the program starts");
    let text = String::from_utf8_lossy(&[output.stdout, output.stderr].concat())
        .split_whitespace()
        .collect::<Vec<_>>()
        .join(" ");
    assert!(text.contains(phrase) && output.status.code() == Some(status), "{arguments:?}: {}: {text}", output.status);
}
