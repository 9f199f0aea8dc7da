//! The writes that stop pods. Each pod keeps its grace period, and none is deleted by force.
//!
//! The Job controller counts only the pods that carry its finalizer, and takes that off the pods that it deletes
//! itself. The same is done here before an eviction, so that it uses no retry and brings no back-off.

use std::sync::Arc;

use closeranks_engine::Name;
use closeranks_manifests::workloads::Handle;
use closeranks_manifests::{Key, SUSPENDED};
use http::Method;
use serde_json::{Value, json};
use tokio::sync::Semaphore;
use tokio::task::JoinSet;

use super::Why;
use crate::api::{Api, Failure, JSON, MERGE_PATCH, STRATEGIC_PATCH, object_path, object_path_at};

const JOB_TRACKING: &str = "batch.kubernetes.io/job-tracking";

/// A UID cannot be changed, so naming it keeps a write off a new object of the same name.
#[derive(Clone)]
pub(super) struct Target {
    pub key: Key,
    pub uid: Name,
}

#[derive(Clone)]
pub(super) struct Requests {
    pub api: Api,
    pub turns: Arc<Semaphore>,
    pub why: Why,
}

impl Requests {
    pub async fn suspend(&self, owner: &Handle, pods: Vec<Target>) -> Result<(), Failure> {
        let mark = |this: Self, pod| async move {
            // A pod that will not take the condition is stopped without it.
            this.mark(&pod, json!({})).await.or_else(|failure| if failure.is_refusal() { Ok(()) } else { Err(failure) })
        };
        self.for_each(pods, mark).await?;
        self.switch(owner, true).await
    }

    pub async fn resume(&self, owner: &Handle) -> Result<(), Failure> {
        self.switch(owner, false).await
    }

    pub async fn evict(&self, pods: Vec<Target>, all_or_none: bool) -> Result<(), Failure> {
        if all_or_none && pods.len() > 1 {
            self.for_each(pods.clone(), |this, pod| async move { this.post_eviction(&pod, true).await }).await?;
        }
        self.for_each(pods, |this, pod| async move { this.remove_without_blame(&pod, false).await }).await
    }

    /// Tries every pod, and returns the first failure. A pod that is gone is none.
    async fn for_each<F>(&self, pods: Vec<Target>, request: impl Fn(Self, Target) -> F) -> Result<(), Failure>
    where
        F: Future<Output = Result<(), Failure>> + Send + 'static,
    {
        let mut tasks = JoinSet::new();
        for pod in pods {
            let (turn, request) = (self.turns.clone().acquire_owned().await, request(self.clone(), pod));
            tasks.spawn(async move {
                let _turn = turn;
                request.await
            });
        }
        let mut failures = tasks.join_all().await.into_iter().filter_map(Result::err);
        failures.find(|failure| failure.code() != Some(404)).map_or(Ok(()), Err)
    }

    /// For a pod on a failed node.
    pub async fn evict_lost(&self, pod: &Target) -> Result<(), Failure> {
        match self.remove_without_blame(pod, true).await {
            Err(failure) if failure.code() == Some(404) => Ok(()),
            outcome => outcome,
        }
    }

    /// `None` if it is gone.
    pub async fn read(&self, pod: &Target) -> Result<Option<Value>, Failure> {
        let object = self.api.get_object(&pod.key).await?;
        Ok((object["metadata"]["uid"] == *pod.uid).then_some(object))
    }

    async fn remove_without_blame(&self, pod: &Target, is_lost: bool) -> Result<(), Failure> {
        let Some(object) = self.read(pod).await? else { return Ok(()) };
        let metadata = &object["metadata"];
        if metadata["deletionTimestamp"].is_string() || has_ended(&object) {
            return Ok(());
        }
        // A budget that is short of ready pods refuses (429) to evict even one that is not ready, and so keeps itself
        // short for ever. Two budgets always refuse (500). No budget counts such a pod, so deleting it lowers none.
        let by_deletion = match self.post_eviction(pod, true).await {
            Err(failure) if is_lost && !is_ready(&object) && matches!(failure.code(), Some(429 | 500)) => {
                self.delete(pod, true).await.map(|()| true)?
            }
            outcome => outcome.map(|()| false)?,
        };
        let is_tracked = metadata["finalizers"].as_array().is_some_and(|all| all.iter().any(|f| f == JOB_TRACKING));
        let changes = match is_tracked {
            // The version keeps a pod that has succeeded meanwhile from going uncounted.
            true => json!({
                "resourceVersion": metadata["resourceVersion"],
                "$deleteFromPrimitiveList/finalizers": [JOB_TRACKING],
            }),
            false => json!({}),
        };
        let outcome = match self.mark(pod, changes).await {
            Ok(()) if by_deletion => self.delete(pod, false).await,
            Ok(()) => self.post_eviction(pod, false).await,
            // The finalizer was not taken off here. If it is gone, the Job's controller is deleting the pod without blame.
            Err(failure) if !failure.is_uncertain() => return Err(failure),
            uncertain => uncertain,
        };
        // This second write is of less account, so its failure is not the eviction's.
        let _ = match &outcome {
            // The eviction has put its own words in the condition.
            Ok(()) => self.mark(pod, json!({})).await,
            // The pod runs on, so its end must count. The server refuses this if it is being deleted after all.
            Err(_) if is_tracked => self.patch_status(pod, json!({"metadata": {"finalizers": [JOB_TRACKING]}})).await,
            Err(_) => Ok(()),
        };
        outcome
    }

    async fn mark(&self, pod: &Target, metadata: Value) -> Result<(), Failure> {
        let condition = json!({
            "type": "DisruptionTarget",
            "status": "True",
            "reason": self.why.reason,
            "message": self.why.message,
            "lastTransitionTime": format!("{:.0}", crate::clock::now()),
        });
        self.patch_status(pod, json!({"metadata": metadata, "status": {"conditions": [condition]}})).await
    }

    /// A write to a pod's status carries its finalizers too, so the right to change its spec is not needed.
    pub async fn patch_status(&self, pod: &Target, mut patch: Value) -> Result<(), Failure> {
        patch["metadata"]["uid"] = json!(pod.uid);
        let path = format!("{}/status", object_path(&pod.key));
        self.api.write(Method::PATCH, &path, STRATEGIC_PATCH, &patch).await.map(drop)
    }

    async fn post_eviction(&self, pod: &Target, dry_run: bool) -> Result<(), Failure> {
        let eviction = json!({
            "apiVersion": "policy/v1",
            "kind": "Eviction",
            "metadata": {"name": pod.key.name},
            "deleteOptions": {"preconditions": {"uid": pod.uid}},
        });
        let path = format!("{}/eviction{}", object_path(&pod.key), if dry_run { "?dryRun=All" } else { "" });
        self.api.write(Method::POST, &path, JSON, &eviction).await.map(drop)
    }

    async fn delete(&self, pod: &Target, dry_run: bool) -> Result<(), Failure> {
        let options = json!({"preconditions": {"uid": pod.uid}, "dryRun": dry_run.then_some(["All"])});
        self.api.write(Method::DELETE, &object_path(&pod.key), JSON, &options).await.map(drop)
    }

    async fn switch(&self, owner: &Handle, suspend: bool) -> Result<(), Failure> {
        let mut patch = json!({});
        if let Some(pointer) = owner.switch {
            let nest = |inner, step: &str| json!({step.replace("~1", "/").replace("~0", "~"): inner});
            patch = pointer.trim_start_matches('/').rsplit('/').fold(json!(suspend), nest);
        }
        patch["metadata"] = json!({"uid": owner.uid, "annotations": {SUSPENDED: suspend.then_some("v1")}});
        let path = object_path_at(owner.version, &owner.key);
        self.api.write(Method::PATCH, &path, MERGE_PATCH, &patch).await.map(drop)
    }
}

pub(super) fn has_ended(pod: &Value) -> bool {
    matches!(pod["status"]["phase"].as_str(), Some("Succeeded" | "Failed"))
}

fn is_ready(pod: &Value) -> bool {
    let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
    conditions.any(|condition| condition["type"] == "Ready" && condition["status"] == "True")
}
