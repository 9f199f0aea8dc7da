//! Other schedulers' queues and topologies, and jobs that are taken over from Kueue.

mod kueue;
mod queues;

use serde_json::{Value, json};

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name}, "spec": spec})
}
