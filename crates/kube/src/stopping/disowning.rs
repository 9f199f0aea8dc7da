//! Has a Job replace a pod that stays in Terminating.
//!
//! Under `podReplacementPolicy: Failed`, which a `podFailurePolicy` implies, a Job waits until the old pod has ended,
//! and only its kubelet can say so. Deleting it by force or writing its phase would free GPUs that it may still use.
//! So it only loses the label that its Job selects by. The Job then drops it, and every scheduler still counts it.

use std::time::Duration;

use closeranks_manifests::{Key, Kind};
use jiff::Timestamp;
use serde_json::{Value, json};

use super::requests::{Requests, Target, has_ended};
use crate::api::Failure;

const SELECTED_BY: &str = "batch.kubernetes.io/controller-uid";

pub(super) enum Disowning {
    Done,
    /// It has ended, or nothing waits for that.
    Needless,
    /// This much of its grace period is left, in which a kubelet that still runs will stop it.
    NotYet(Duration),
    /// Why its owner is left to wait.
    Barred(&'static str),
}

impl Requests {
    pub async fn disown(&self, pod: &Target, is_allowed: bool) -> Result<Disowning, Failure> {
        let Some(object) = self.read(pod).await?.filter(|object| !has_ended(object)) else {
            return Ok(Disowning::Needless);
        };
        let metadata = &object["metadata"];
        let owner = metadata["ownerReferences"].as_array().into_iter().flatten().find(|it| it["controller"] == true);
        let grace_ends = metadata["deletionTimestamp"].as_str().and_then(|time| time.parse::<Timestamp>().ok());
        let Some((owner, grace_ends)) = owner.zip(grace_ends) else { return Ok(Disowning::Needless) };
        if let Ok(left) = Duration::try_from(grace_ends.duration_since(crate::clock::now())) {
            return Ok(Disowning::NotYet(left));
        }
        if owner["kind"] == "ReplicaSet" {
            return Ok(Disowning::Needless);
        } else if owner["kind"] == Kind::RayCluster.name() {
            return Ok(Disowning::Barred("its RayCluster counts it until then"));
        } else if owner["apiVersion"] != Kind::Job.api_version() || owner["kind"] != Kind::Job.name() {
            return Ok(Disowning::Barred("its owner gives the new pod the same name"));
        }
        let name = owner["name"].as_str().unwrap_or_default().into();
        let job = Key { kind: Kind::Job, namespace: pod.key.namespace.clone(), name };
        let job = self.api.find_object(Kind::Job.api_version(), &job).await?;
        if job["metadata"]["uid"] != owner["uid"] || job["spec"]["podReplacementPolicy"] != "Failed" {
            return Ok(Disowning::Needless);
        }
        if let Some(why) = obstacle(&job["spec"], is_allowed) {
            return Ok(Disowning::Barred(why));
        }
        // The version keeps a pod that has succeeded meanwhile from going uncounted.
        let changes = json!({"resourceVersion": metadata["resourceVersion"], "labels": {SELECTED_BY: null}});
        self.patch_status(pod, json!({"metadata": changes})).await.map(|()| Disowning::Done)
    }
}

fn obstacle(job: &Value, is_allowed: bool) -> Option<&'static str> {
    if job["podFailurePolicy"].is_null() {
        // Nothing implied the policy, so its author means that no index may ever run twice at once.
        Some("its Job asks for podReplacementPolicy: Failed")
    } else if !job["selector"]["matchLabels"][SELECTED_BY].is_string() {
        Some("its Job has a podFailurePolicy and a selector of its own")
    } else {
        (!is_allowed).then_some("its Job has a podFailurePolicy and the scheduler runs with --no-disowning")
    }
}
