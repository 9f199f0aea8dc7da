//! Other schedulers' groups. Only Kubernetes' own controllers run, so the tests make what the others would.

mod plain;
mod serving;
mod volcano;

use closeranks_lab::objects::stand_in_crd;
use serde_json::{Value, json};

use crate::stage::Stage;

const KAI: &str = "scheduling.run.ai/v2alpha2";
const VOLCANO: &str = "scheduling.volcano.sh/v1beta1";

/// A stand-in for a kind with namespaces.
fn definition(api_version: &str, kind: &str) -> Value {
    let (group, version) = api_version.split_once('/').expect("the version has a group");
    stand_in_crd(group, version, kind, &format!("{}s", kind.to_lowercase()), "Namespaced")
}

fn object(api_version: &str, kind: &str, name: &str, spec: Value) -> Value {
    json!({"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": "default"}, "spec": spec})
}

fn owned_by(owner: &Value, mut object: Value) -> Value {
    object["metadata"]["ownerReferences"] = json!([{
        "apiVersion": owner["apiVersion"],
        "kind": owner["kind"],
        "name": owner["metadata"]["name"],
        "uid": owner["metadata"]["uid"],
        "controller": true,
    }]);
    object
}

fn patch(stage: &Stage, object: &Value, patch: &Value) {
    let api = stage.cluster.api();
    api.patch(&api.path_of(object).expect("its kind is served"), patch).expect("it exists");
}
