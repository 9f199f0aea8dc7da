//! Owners that make other owners: a CronJob its Jobs, a TrainJob a JobSet, and a RayJob or RayService RayClusters.
//!
//! A gang is read from the child, with the parent's labels and annotations added. Until there is a child, the one that
//! the parent would make stands in. A parent that is not known, as under an older role, adds nothing.

use closeranks_engine::{GangId, MAX_MEMBERS, Reason, Survival};
use serde::Deserialize;
use serde_json::{Value, json};

use super::declaration::translate;
use super::kept::{Json, Kept, add_tags, put, reach};
use super::{Handle, Workload, has_ended, ray, train_job};
use crate::api::{self, Condition, Meta};
use crate::kind::{Key, Kind};
use crate::reader::Source;
use crate::rules::{SUSPENDED, clipped, malformed};
use crate::template::deadline;

/// The fields of any of them. Those that begin with `_` are read only so that a mistake in them gets its position.
#[derive(Deserialize)]
struct Parent {
    #[serde(default)]
    metadata: Meta,
    spec: Spec,
    #[serde(default)]
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    suspend: bool,
    managed_by: Option<String>,
    active_deadline_seconds: Option<i64>,
    shutdown_after_job_finishes: bool,
    #[serde(rename = "jobTemplate")]
    _job: Option<api::JobTemplate>,
    #[serde(rename = "rayClusterSpec", alias = "rayClusterConfig")]
    _cluster: Option<ray::Spec>,
    #[serde(rename = "trainer")]
    _trainer: Option<train_job::Trainer>,
    #[serde(rename = "template")]
    _set: Option<train_job::SetTemplate>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Status {
    conditions: Vec<Condition>,
    job_deployment_status: String,
}

/// For a parent or a runtime.
pub(super) fn check<S: Source>(source: &mut S) -> Result<Meta, S::Error> {
    Ok(source.parse::<Parent>()?.metadata)
}

pub(super) fn parent_of(key: &Key, meta: &Meta) -> Option<Key> {
    let owner = meta.owner()?;
    let kind = Kind::find(&owner.api_version, &owner.kind).filter(|kind| kind.child() == Some(key.kind))?;
    Some(Key { kind, namespace: key.namespace.clone(), name: owner.name.as_str().into() })
}

/// How many pods it declares without its child or its runtime.
pub(super) fn stated_size(key: &Key, parent: &Kept) -> usize {
    let nodes = parent.object()["spec"]["trainer"]["numNodes"].as_u64().map(|nodes| MAX_MEMBERS.min(nodes as usize));
    nodes.or_else(|| Some(stand_in(key, parent, &|_| None)?.size())).unwrap_or(0)
}

/// Each child comes with whether pods of ours name it as their owner.
pub(crate) fn gangs<'a>(
    key: &Key,
    parent: Option<&Kept>,
    mut children: Vec<(&Key, &Kept, bool)>,
    find: &dyn Fn(&Key) -> Option<&'a Kept>,
) -> Vec<(GangId, Workload)> {
    if children.is_empty() {
        return Vec::from_iter(parent.and_then(|parent| Some((key.gang(), stand_in(key, parent, find)?))));
    }
    // A RayJob that is retried has its old cluster for a while.
    children.sort_by_key(|&(key, child, _)| (child.is_deleted, std::cmp::Reverse(child.created), key));
    children.dedup_by_key(|(key, child, _)| child.gang(key));
    let parent = parent.map(Kept::object);
    let gang = |(child_key, child, has_pods): (&Key, &Kept, bool)| {
        let workload = adopt(child_key.kind, child.object(), parent.as_ref().map(|it| (key, it)), child, has_pods)?;
        Some((child.gang(child_key), workload))
    };
    children.into_iter().filter_map(gang).collect()
}

/// The gang of a kept object that has no parent.
pub(crate) fn alone(key: &Key, kept: &Kept, has_pods: bool) -> Option<Workload> {
    adopt(key.kind, kept.object(), None, kept, has_pods)
}

fn stand_in<'a>(key: &Key, kept: &Kept, find: &dyn Fn(&Key) -> Option<&'a Kept>) -> Option<Workload> {
    let parent = kept.object();
    let (spec, is_written) = (&parent["spec"], kept.is_written());
    let mut child = match key.kind {
        // One that has run is in a dump, where its Jobs speak for it.
        Kind::CronJob if is_written && parent["status"]["lastScheduleTime"].is_null() => spec["jobTemplate"].clone(),
        Kind::RayJob if spec["clusterSelector"].as_object().is_none_or(|selector| selector.is_empty()) => {
            json!({"spec": spec["rayClusterSpec"]})
        }
        Kind::RayService if is_written => json!({"spec": spec["rayClusterConfig"]}),
        Kind::TrainJob => match train_job::runtime(key, spec).map(|runtime| (find(&runtime), runtime)) {
            Ok((Some(runtime), _)) => train_job::job_set(spec, &runtime.object()["spec"]),
            _ if !is_written => return None,
            Ok((None, runtime)) => {
                let what = format!("{} `{}`, which is not in the input", runtime.kind.name(), clipped(&runtime.name));
                return refused(key, &parent, Reason::Awaiting { culprit: "runtimeRef".into(), what });
            }
            Err(reason) => return refused(key, &parent, reason),
        },
        _ => return None,
    };
    if child["spec"].is_null() {
        return refused(key, &parent, malformed("", "It has no template for its pods".into())).filter(|_| is_written);
    }
    for field in ["namespace", "uid", "creationTimestamp"] {
        put(&mut child, &["metadata", field], parent["metadata"][field].clone());
    }
    put(&mut child, &["metadata", "name"], json!(key.name));
    let mut workload = adopt(key.kind.child()?, child, Some((key, &parent)), kept, false)?;
    if key.kind == Kind::CronJob {
        (workload.source, workload.suspended) = (None, workload.suspended || spec["suspend"] == true);
    }
    Some(workload)
}

fn refused(key: &Key, object: &Value, reason: Reason) -> Option<Workload> {
    let Parent { metadata, status, .. } = Json(object).parse().ok()?;
    let source = Some(Handle::of(key.clone(), &metadata));
    Some(Workload { source, ended: has_ended(&status.conditions), ..Workload::refused(&metadata, reason) })
}

fn adopt(
    kind: Kind,
    mut child: Value,
    parent: Option<(&Key, &Value)>,
    kept: &Kept,
    has_pods: bool,
) -> Option<Workload> {
    if let Some((key, parent)) = parent {
        // The child's are its runtime's, or were copied when it was made. Only a CronJob's template is more exact.
        add_tags(reach(&mut child, &["metadata"]), &parent["metadata"], key.kind != Kind::CronJob);
        put(&mut child, &["metadata", "ownerReferences"], json!([]));
    }
    // One that closeranks has suspended has no pods to show that it is ours, and must still be resumed.
    let is_ours = has_pods || !child["metadata"]["annotations"][SUSPENDED].is_null();
    let mut workload = match translate(kind, &mut Json(&child), &mut kept.reader(is_ours)) {
        Ok((workload, _)) => workload?,
        Err(why) => {
            let meta: Meta = Json(&child["metadata"]).parse().ok()?;
            Workload::refused(&meta, malformed("", format!("Its {} cannot be read: {why}", kind.name())))
        }
    };
    if let Some((key, parent)) = parent.filter(|(key, _)| key.kind != Kind::CronJob) {
        answer_to(key, Json(parent).parse().ok()?, &mut workload);
    }
    Some(workload)
}

/// The parent would undo a change to its child, so it is the one to suspend.
fn answer_to(key: &Key, Parent { metadata, spec, status }: Parent, workload: &mut Workload) {
    const OWN_CONTROLLERS: [&str; 3] = ["", "trainer.kubeflow.org/trainjob-controller", "ray.io/kuberay-operator"];
    let mut handle = Handle::of(key.clone(), &metadata);
    // KubeRay fails a RayJob that is suspended without this.
    handle.switch = handle.switch.filter(|_| key.kind != Kind::RayJob || spec.shutdown_after_job_finishes);
    if handle.switch.is_none() {
        workload.survives = Some(Survival::Nothing);
    }
    workload.source = Some(handle);
    workload.suspended = spec.suspend;
    workload.marked = metadata.annotations.contains_key(SUSPENDED);
    // A RayJob's cluster may outlive it, and its pods still take room.
    let is_over = has_ended(&status.conditions) || ["Complete", "Failed"].contains(&&*status.job_deployment_status);
    let has_cluster = key.kind == Kind::RayJob && workload.uid.as_deref().is_some_and(|uid| uid != metadata.uid);
    workload.ended |= (is_over && !has_cluster) || metadata.deletion_timestamp.is_some();
    if key.kind != Kind::RayService {
        workload.created = metadata.created().or(workload.created);
    }
    workload.deadline = deadline(spec.active_deadline_seconds).or(workload.deadline);
    let manager = spec.managed_by.filter(|name| !OWN_CONTROLLERS.contains(&name.as_str()));
    workload.manager = manager.map(|name| clipped(&name).into()).or(workload.manager.take());
}
