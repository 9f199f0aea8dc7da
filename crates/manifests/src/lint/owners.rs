//! What an owner's own fields make of its gang: whether it outlives a node, and whether its pods have ranks.

use serde_json::Value;

use super::{Code, Flaw};
use crate::kind::Kind;

const DEFAULT_BACKOFF_LIMIT: u64 = 6;

/// Each with the path of its field.
pub(super) fn find(kind: Kind, object: &Value) -> Vec<(Vec<String>, Flaw)> {
    let at = |path: &str, flaw: Flaw| (path.split('.').map(String::from).collect(), flaw);
    let (spec, mut found) = (&object["spec"], Vec::new());
    let jobs = match (kind.group(), kind.name()) {
        ("batch", "Job") => vec![("spec".to_owned(), spec)],
        ("batch", "CronJob") => vec![("spec.jobTemplate.spec".to_owned(), &spec["jobTemplate"]["spec"])],
        (_, "JobSet") if spec["failurePolicy"]["maxRestarts"].as_u64().unwrap_or(0) == 0 => {
            let jobs = spec["replicatedJobs"].as_array().into_iter().flatten().enumerate();
            jobs.map(|(at, job)| (format!("spec.replicatedJobs.{at}.template.spec"), &job["template"]["spec"]))
                .collect()
        }
        _ => Vec::new(),
    };
    for (path, job) in jobs {
        found.extend(fragile(job, kind == Kind::JobSet).map(|flaw| at(&format!("{path}.backoffLimit"), flaw)));
        let flaw = unranked(object, job).filter(|_| kind != Kind::JobSet);
        found.extend(flaw.map(|flaw| at(&format!("{path}.completionMode"), flaw)));
    }
    found.extend(rigid(spec).map(|flaw| at("spec.runPolicy.schedulingPolicy.minAvailable", flaw)));
    found
}

/// When one rank of a distributed job is lost the others exit too, and each of them uses a retry.
fn fragile(job: &Value, is_in_set: bool) -> Option<Flaw> {
    let pods = job["parallelism"].as_u64().unwrap_or(1).min(job["completions"].as_u64().unwrap_or(u64::MAX));
    let (limit, for_each) = (job["backoffLimit"].as_u64(), job["backoffLimitPerIndex"].as_u64());
    let ignores_disruption = job["podFailurePolicy"]["rules"].as_array().into_iter().flatten().any(|rule| {
        let mut conditions = rule["onPodConditions"].as_array().into_iter().flatten();
        rule["action"] == "Ignore" && conditions.any(|condition| condition["type"] == "DisruptionTarget")
    });
    let retries = match for_each {
        Some(each) => each.saturating_mul(pods).min(limit.unwrap_or(u64::MAX)),
        None => limit.unwrap_or(DEFAULT_BACKOFF_LIMIT),
    };
    if pods < 2 || retries >= pods || ignores_disruption {
        return None;
    }
    let message = format!(
        "the Job would not survive losing a node: its {pods} pods may all fail with it, and its backoffLimit allows {retries}"
    );
    let fix = format!(
        "Add `podFailurePolicy: {{rules: [{{action: Ignore, onPodConditions: [{{type: DisruptionTarget}}]}}]}}`, which needs \
         `restartPolicy: Never`, or raise backoffLimit to {pods} or more{}.",
        if is_in_set { ", or give the JobSet a failurePolicy with maxRestarts" } else { "" }
    );
    Some(Flaw::new(Code::Fragile, &[], message, fix))
}

fn unranked(object: &Value, job: &Value) -> Option<Flaw> {
    let notes = [&object["metadata"], &job["template"]["metadata"]].map(|meta| meta["annotations"].as_object());
    let is_segments = |key: &&String| key.ends_with("/segments") || key.contains("podset-slice-");
    let key = notes.into_iter().flatten().flatten().map(|(key, _)| key).find(is_segments)?;
    let message = format!("{key} keeps consecutive ranks together, but this Job's pods have no ranks");
    let fix = "Set `completionMode: Indexed`, with `completions` equal to `parallelism`.";
    (job["completionMode"] != "Indexed").then(|| Flaw::new(Code::OutOfStep, &[], message, fix))
}

fn rigid(spec: &Value) -> Option<Flaw> {
    let least = spec["runPolicy"]["schedulingPolicy"]["minAvailable"].as_u64()?;
    let roles = spec["pytorchReplicaSpecs"].as_object()?.values();
    let all = roles.map(|role| role["replicas"].as_u64().unwrap_or(1)).fold(0, u64::saturating_add);
    let message = format!("it may start with {least} pods, but without an elasticPolicy each waits for all {all}");
    let fix = format!("Remove minAvailable or set it to {all}, or add an elasticPolicy.");
    (least < all && spec["elasticPolicy"].is_null()).then(|| Flaw::new(Code::MinimumTooLow, &[], message, fix))
}
