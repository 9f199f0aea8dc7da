//! Fields that are spelled right but indented wrong. kubectl would refuse them; here they would silently do nothing.

use closeranks_documents::{Document, Warning};

use crate::kind::Kind;
use crate::rules::clipped;

const OF_POD_SPEC: [&str; 9] = [
    "affinity",
    "containers",
    "initContainers",
    "nodeName",
    "nodeSelector",
    "priorityClassName",
    "schedulerName",
    "tolerations",
    "topologySpreadConstraints",
];
const OF_JOB_SPEC: [&str; 3] = ["parallelism", "completions", "completionMode"];

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// An object or a template: what has `metadata` and `spec`.
    Holder,
    Metadata,
    JobSpec,
    OtherSpec,
    PodSpec,
    Container,
    Resources,
}

pub(super) fn find(kind: Kind, document: &Document) -> Vec<Warning> {
    let mut warnings = Vec::new();
    for (path, place) in places(kind) {
        for (key, location) in document.keys_at(&path.split('.').filter(|step| !step.is_empty()).collect::<Vec<_>>()) {
            if let Some(home) = home(key, place) {
                warnings.push(Warning {
                    location,
                    message: format!("`{}` is ignored here; it belongs {home}", clipped(key)),
                });
            }
        }
    }
    warnings.extend(exclusive_on_pods(kind, document));
    warnings.sort();
    warnings
}

/// Their controllers read these keys on the owner, and copy them to the pods.
fn exclusive_on_pods(kind: Kind, document: &Document) -> Vec<Warning> {
    let template: &[&str] = match kind {
        Kind::JobSet => &["spec", "replicatedJobs", "*", "template", "spec", "template"],
        Kind::LeaderWorkerSet => &["spec", "leaderWorkerTemplate", "*"],
        _ => return Vec::new(),
    };
    let notes = |at: &[&str]| document.keys_at(&[at, &["metadata", "annotations"]].concat());
    let outer = [notes(&[]), notes(&["spec", "replicatedJobs", "*", "template"])].concat();
    let is_lost = |key: &str| key.ends_with("exclusive-topology") && outer.iter().all(|(own, _)| *own != key);
    let lost = notes(template).into_iter().filter(|(key, _)| is_lost(key));
    let warning = |(key, location)| {
        let message = format!("`{}` is ignored here; it belongs in the {}'s own `metadata`", clipped(key), kind.name());
        Warning { location, message }
    };
    lost.map(warning).collect()
}

fn home(key: &str, place: Place) -> Option<&'static str> {
    match key {
        "requests" | "limits" if place != Place::Resources => Some("under a container's `resources`"),
        "requests" | "limits" | "claims" => None,
        _ if place == Place::Resources && (key.contains('/') || key == "cpu" || key == "memory") => {
            Some("under `requests` or `limits`")
        }
        "metadata" if matches!(place, Place::JobSpec | Place::OtherSpec | Place::PodSpec) => {
            Some("at the top of the object, or of a `template`")
        }
        "annotations" | "labels" if place != Place::Metadata => Some("under `metadata`"),
        _ if key.starts_with("closeranks.dev/") || key.starts_with("kai.scheduler/") => {
            Some("under `metadata.annotations`")
        }
        _ if OF_POD_SPEC.contains(&key) && place != Place::PodSpec => Some("in the pod's `spec`"),
        _ if OF_JOB_SPEC.contains(&key) && place != Place::JobSpec => Some("in the Job's `spec`"),
        "replicas" if place == Place::JobSpec => Some("to other kinds; a Job has `parallelism`"),
        _ => None,
    }
}

/// The mappings to look at, by their paths. `*` stands for every item or entry.
fn places(kind: Kind) -> Vec<(String, Place)> {
    const REPLICATED: &str = "spec.replicatedJobs.*";
    let holder = |at: &str, spec: Place| {
        vec![(at.to_owned(), Place::Holder), (format!("{at}.metadata"), Place::Metadata), (format!("{at}.spec"), spec)]
    };
    let pod = |at: &str| {
        let containers = ["containers", "initContainers"].into_iter().flat_map(|list| {
            let path = format!("{at}.spec.{list}.*");
            [(format!("{path}.resources"), Place::Resources), (path, Place::Container)]
        });
        holder(at, Place::PodSpec).into_iter().chain(containers).collect::<Vec<_>>()
    };
    let job = |at: &str| [holder(at, Place::JobSpec), pod(&format!("{at}.spec.template"))].concat();
    let owner = |roles: &str| [holder("", Place::OtherSpec), vec![(roles.to_owned(), Place::OtherSpec)]].concat();
    // A Ray group has `labels` and `resources` of its own, so only its template is looked at.
    let ray = |at: &str| {
        let (head, workers) = (format!("{at}.headGroupSpec.template"), format!("{at}.workerGroupSpecs.*.template"));
        [holder("", Place::OtherSpec), pod(&head), pod(&workers)].concat()
    };
    match kind {
        Kind::Pod => pod(""),
        Kind::Job => job(""),
        Kind::JobSet => [owner(REPLICATED), job(&format!("{REPLICATED}.template"))].concat(),
        Kind::CronJob => [holder("", Place::OtherSpec), job("spec.jobTemplate")].concat(),
        Kind::StatefulSet | Kind::Deployment => [holder("", Place::OtherSpec), pod("spec.template")].concat(),
        Kind::LeaderWorkerSet => {
            let at = "spec.leaderWorkerTemplate";
            [owner(at), pod(&format!("{at}.leaderTemplate")), pod(&format!("{at}.workerTemplate"))].concat()
        }
        Kind::Kubeflow(framework) => {
            let at = format!("spec.{}ReplicaSpecs.*", framework.prefix());
            [owner(&at), pod(&format!("{at}.template"))].concat()
        }
        Kind::RayCluster => ray("spec"),
        Kind::RayJob => ray("spec.rayClusterSpec"),
        Kind::RayService => ray("spec.rayClusterConfig"),
        _ => Vec::new(),
    }
}
