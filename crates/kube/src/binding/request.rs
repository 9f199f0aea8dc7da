//! One try at binding one pod, and what can be known of its outcome.

use closeranks_engine::Name;
use closeranks_manifests::{ASSIGNED_INDEX, Key, Promise};
use http::Method;
use serde_json::{Value, json};

use crate::api::{Api, Failure, JSON, object_path};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Step {
    /// A dry run, which admission judges as it would the real thing.
    Rehearse,
    Bind,
    /// Only read the pod, to learn what became of an earlier try.
    Look,
}

pub(crate) enum Outcome {
    Rehearsed,
    /// It is bound as promised.
    Bound,
    /// It is gone, going, or bound elsewhere. The watch will show which.
    Overtaken,
    /// It was unbound when last seen, or could not be seen.
    Failed(Failure),
    /// A look found it unbound.
    Unbound,
}

pub(super) async fn attempt(api: &Api, pod: &Key, uid: &Name, promise: &Promise, step: Step) -> Outcome {
    if step == Step::Look {
        return look(api, pod, uid, promise).await.unwrap_or_else(Outcome::Failed);
    }
    // With the UID, a new pod of the same name is refused rather than bound in this one's place.
    let binding = json!({
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "uid": uid, "annotations": {ASSIGNED_INDEX: promise.index.to_string()}},
        "target": {"apiVersion": "v1", "kind": "Node", "name": promise.node},
    });
    let path = format!("{}/binding{}", object_path(pod), if step == Step::Rehearse { "?dryRun=All" } else { "" });
    match api.write(Method::POST, &path, JSON, &binding).await {
        Ok(_) if step == Step::Rehearse => Outcome::Rehearsed,
        Ok(_) => Outcome::Bound,
        Err(failure) if failure.is_uncertain() || matches!(failure.code(), Some(404 | 409)) => {
            match look(api, pod, uid, promise).await {
                Ok(Outcome::Unbound) | Err(_) => Outcome::Failed(failure),
                Ok(outcome) => outcome,
            }
        }
        Err(failure) => Outcome::Failed(failure),
    }
}

async fn look(api: &Api, pod: &Key, uid: &Name, promise: &Promise) -> Result<Outcome, Failure> {
    let pod: Value = match api.get(&object_path(pod)).await {
        Err(failure) if failure.code() == Some(404) => return Ok(Outcome::Overtaken),
        answer => serde_json::from_slice(&answer?).map_err(|error| Failure::unanswered(&error))?,
    };
    let same = pod["metadata"]["uid"] == **uid;
    Ok(match pod["spec"]["nodeName"].as_str().filter(|node| !node.is_empty()) {
        Some(node) if same && *node == *promise.node => Outcome::Bound,
        None if same && pod["metadata"]["deletionTimestamp"].is_null() => Outcome::Unbound,
        _ => Outcome::Overtaken,
    })
}
