//! What to make of an object whose kind is not read: a slip, something to mention, or none of our business.

use closeranks_documents::{Document, Error};
use closeranks_engine::text::nearest;

use super::states_rule;
use crate::kind::{Kind, group_of};
use crate::rules::clipped;

pub(super) const OWN_GROUP: &str = "closeranks.dev";

/// Kinds that make or group pods but are not read, or not in this API group. Leaving one out in silence would look like a verdict on it.
const UNREAD_WORKLOADS: [&str; 26] = [
    "AppWrapper",
    "CronJob",
    "DaemonSet",
    "Deployment",
    "DynamoGraphDeployment",
    "JAXJob",
    "Job",
    "JobSet",
    "LeaderWorkerSet",
    "MPIJob",
    "MXJob",
    "Notebook",
    "PaddleJob",
    "PodCliqueSet",
    "PodGang",
    "PodGroup",
    "PyTorchJob",
    "RayCluster",
    "RayCronJob",
    "RayJob",
    "RayService",
    "ReplicaSet",
    "StatefulSet",
    "TFJob",
    "TrainJob",
    "XGBoostJob",
];

pub(super) enum Unread {
    Workload,
    Unrelated,
}

/// An error if it is evidently a slip for a kind that is read.
pub(super) fn judge(document: &Document) -> Result<Unread, Error> {
    let (api_version, name) = (document.api_version(), document.kind());
    let group = group_of(api_version);
    let slip = |field: &str, hint: String| {
        let message = format!("`{}` has no kind `{}`{hint}", clipped(api_version), clipped(name));
        Err(Error::at(document.locate(&[field]), message))
    };
    let in_group = Kind::all().filter(|kind| kind.group() == group).map(Kind::name);
    match nearest(name, in_group).filter(|_| !["RayCronJob", "ReplicaSet"].contains(&name)) {
        Some(meant) => return slip("kind", format!("; did you mean `{meant}`?")),
        None if group == OWN_GROUP && name == "WorkloadKind" => return Ok(Unread::Unrelated),
        None if group == OWN_GROUP && name == "Snapshot" => {
            let message = "only `plan`, `why` and `status` replay a snapshot, as `closeranks snapshot` wrote it, and \
                           from a file that is named itself or from standard input";
            return Err(Error::at(document.locate(&["kind"]), message));
        }
        None if group == OWN_GROUP => return slip("kind", "; its kinds are Topology, Queue and Reservation".into()),
        None => {}
    }
    match intended(api_version, name) {
        Some(meant) if meant.name() == name => slip("apiVersion", format!("; did you mean `{}`?", meant.api_version())),
        Some(meant) => slip("apiVersion", format!("; did you mean `{}` of `{}`?", meant.name(), meant.api_version())),
        None if UNREAD_WORKLOADS.contains(&name) => Ok(Unread::Workload),
        None if has_ruled_pods(document) => Ok(Unread::Workload),
        None => Ok(Unread::Unrelated),
    }
}

/// Whether it has a pod's spec in it, and a scheduler's name or rule.
fn has_ruled_pods(document: &Document) -> bool {
    let found = document.find_entries(&|key| ["containers", "schedulerName"].contains(&key) || states_rule(key));
    let is_pod = |(key, ..): &(String, _, _)| key == "containers";
    document.kind() != "CustomResourceDefinition" && found.iter().any(is_pod) && !found.iter().all(is_pod)
}

/// The kind of this name whose group the writer was after.
fn intended(api_version: &str, name: &str) -> Option<Kind> {
    let same_name = || Kind::all().filter(|kind| kind.name().eq_ignore_ascii_case(name));
    // With the version left out, all that is written is the group.
    let written = api_version.split('/').next().unwrap_or_default();
    let is_close = |kind: &Kind| {
        let project = kind.group().split('.').next().unwrap_or_default();
        nearest(written, [kind.group()]).is_some()
            || (kind.is_custom() && written.split('.').any(|part| part == project))
    };
    // Groups without a dot are Kubernetes' own, where each of these kinds has just one home.
    same_name().find(is_close).or_else(|| same_name().next().filter(|_| !written.contains('.')))
}
