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
        found.extend(fragile(job, kind == Kind::JobSet).map(|(field, flaw)| at(&format!("{path}.{field}"), flaw)));
        let flaw = unranked(object, job).filter(|_| kind != Kind::JobSet);
        found.extend(flaw.map(|flaw| at(&format!("{path}.completionMode"), flaw)));
    }
    found
        .extend(across_subgroups(object).map(|flaw| at("spec.leaderWorkerTemplate.subGroupPolicy.subGroupSize", flaw)));
    found.extend(rigid(spec).map(|flaw| at("spec.runPolicy.schedulingPolicy.minAvailable", flaw)));
    found
}

/// When one rank of a distributed job is lost the others exit too, and each of them uses a retry.
fn fragile(job: &Value, is_in_set: bool) -> Option<(&'static str, Flaw)> {
    let pods = job["parallelism"].as_u64().unwrap_or(1).min(job["completions"].as_u64().unwrap_or(u64::MAX));
    let on_disruption = job["podFailurePolicy"]["rules"].as_array().into_iter().flatten().find(|rule| {
        rule["onPodConditions"].as_array().into_iter().flatten().any(|it| it["type"] == "DisruptionTarget")
    });
    match on_disruption.and_then(|rule| rule["action"].as_str()) {
        _ if pods < 2 => return None,
        Some("Ignore") => return None,
        Some(action @ ("FailJob" | "FailIndex")) => {
            let message = format!("the Job would not survive losing a node: a disruption has the action {action}");
            return Some(("podFailurePolicy", Flaw::new(Code::Fragile, &[], message, "Make that action Ignore.")));
        }
        _ => {}
    }
    let (field, retries, needed) = match (job["backoffLimit"].as_u64(), job["backoffLimitPerIndex"].as_u64()) {
        (_, Some(0)) => ("backoffLimitPerIndex", 0, 1),
        (None, Some(_)) => return None,
        (limit, _) => ("backoffLimit", limit.unwrap_or(DEFAULT_BACKOFF_LIMIT), pods),
    };
    if retries >= needed {
        return None;
    }
    let message = format!(
        "the Job would not survive losing a node: its {pods} pods may all fail with it, and its {field} allows {retries}"
    );
    let fix = format!(
        "Add `podFailurePolicy: {{rules: [{{action: Ignore, onPodConditions: [{{type: DisruptionTarget}}]}}]}}`, which needs \
         `restartPolicy: Never`, or raise {field} to {needed} or more{}.",
        if is_in_set { ", or give the JobSet a failurePolicy with maxRestarts" } else { "" }
    );
    Some((field, Flaw::new(Code::Fragile, &[], message, fix)))
}

fn unranked(object: &Value, job: &Value) -> Option<Flaw> {
    let notes = [&object["metadata"], &job["template"]["metadata"]].map(|meta| meta["annotations"].as_object());
    let is_segments = |key: &&String| key.ends_with("/segments") || key.contains("podset-slice-");
    let key = notes.into_iter().flatten().flatten().map(|(key, _)| key).find(is_segments)?;
    let message = format!("{key} keeps consecutive ranks together, but this Job's pods have no ranks");
    let fix = "Set `completionMode: Indexed`, with `completions` equal to `parallelism`.";
    (job["completionMode"] != "Indexed").then(|| Flaw::new(Code::OutOfStep, &[], message, fix))
}

fn across_subgroups(object: &Value) -> Option<Flaw> {
    let templates = &object["spec"]["leaderWorkerTemplate"];
    let step = templates["subGroupPolicy"]["subGroupSize"].as_u64().filter(|&step| step > 0)?;
    let stated =
        [object, &templates["workerTemplate"]].map(|it| &it["metadata"]["annotations"]["closeranks.dev/segments"]);
    let segments = stated.into_iter().filter_map(Value::as_str).flat_map(|text| text.split(','));
    let mut sizes = segments.filter_map(|segment| segment.split('@').next()?.trim().parse::<u64>().ok());
    let size = sizes.find(|&size| size > 0 && !size.is_multiple_of(step) && !step.is_multiple_of(size))?;
    let message =
        format!("its segments have {size} pods and its subgroups {step}, so a subgroup can lie in two segments");
    Some(Flaw::new(Code::OutOfStep, &[], message, format!("Make the segments a multiple of {step} pods.")))
}

fn rigid(spec: &Value) -> Option<Flaw> {
    let least = spec["runPolicy"]["schedulingPolicy"]["minAvailable"].as_u64()?;
    let (roles, way, is_elastic) = match spec["mpiReplicaSpecs"].as_object() {
        Some(roles) => (roles, "host discovery", spec["mpiReplicaSpecs"].to_string().contains("discover")),
        None => (spec["pytorchReplicaSpecs"].as_object()?, "an elasticPolicy", !spec["elasticPolicy"].is_null()),
    };
    let roles = roles.values();
    let all = roles.map(|role| role["replicas"].as_u64().unwrap_or(1)).fold(0, u64::saturating_add);
    let message = format!("it may start with {least} pods, but without {way} each waits for all {all}");
    let fix = format!("Remove minAvailable or set it to {all}, or add {way}.");
    (least < all && !is_elastic).then(|| Flaw::new(Code::MinimumTooLow, &[], message, fix))
}
