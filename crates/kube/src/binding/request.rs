//! One try at binding one pod, and what can be known of its outcome.

use closeranks_engine::Name;
use closeranks_manifests::policies::release;
use closeranks_manifests::{ASSIGNED_INDEX, Key, Promise};
use http::Method;
use serde_json::{Value, json};

use crate::api::{Api, Failure, JSON, MERGE_PATCH, object_path};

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
        return api.get_object(pod).await.map_or_else(Outcome::Failed, |object| judge(&object, uid, promise));
    }
    // With the UID, a new pod of the same name is refused rather than bound in this one's place.
    let binding = json!({
        "apiVersion": "v1",
        "kind": "Binding",
        "metadata": {"name": pod.name, "uid": uid, "annotations": {ASSIGNED_INDEX: promise.index.to_string()}},
        "target": {"apiVersion": "v1", "kind": "Node", "name": promise.node},
    });
    let (path, query) = (object_path(pod), if step == Step::Rehearse { "?dryRun=All" } else { "" });
    let mut is_released = false;
    loop {
        let failure = match api.write(Method::POST, &format!("{path}/binding{query}"), JSON, &binding).await {
            Ok(_) if step == Step::Rehearse => return Outcome::Rehearsed,
            Ok(_) => return Outcome::Bound,
            Err(failure) if is_released || failure.is_uncertain() || failure.is_stale() => failure,
            Err(failure) => return Outcome::Failed(failure),
        };
        let Ok(object) = api.get_object(pod).await else { return Outcome::Failed(failure) };
        // A pod that was claimed from Kueue is refused for its gate. Once that is lifted, any scheduler may bind it.
        let patch = match judge(&object, uid, promise) {
            Outcome::Unbound => release(&object, promise).filter(|_| !is_released),
            outcome => return outcome,
        };
        let Some(patch) = patch else { return Outcome::Failed(failure) };
        match api.write(Method::PATCH, &format!("{path}{query}"), MERGE_PATCH, &patch).await {
            Ok(_) if step == Step::Rehearse => return Outcome::Rehearsed,
            Ok(_) => is_released = true,
            Err(failure) => return Outcome::Failed(failure),
        }
    }
}

fn judge(pod: &Value, uid: &Name, promise: &Promise) -> Outcome {
    let same = pod["metadata"]["uid"] == **uid;
    match pod["spec"]["nodeName"].as_str().filter(|node| !node.is_empty()) {
        Some(node) if same && *node == *promise.node => Outcome::Bound,
        None if same && pod["metadata"]["deletionTimestamp"].is_null() => Outcome::Unbound,
        _ => Outcome::Overtaken,
    }
}
