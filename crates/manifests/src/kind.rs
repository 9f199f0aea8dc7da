//! The kinds of object that are read, and where the API server keeps them.

use std::fmt;

use closeranks_engine::{GangId, Name};

use crate::devices::DeviceKind;
use crate::groups::GroupKind;
use crate::policies::PolicyKind;
use crate::storage::StorageKind;
use crate::workloads::{Framework, SiteKind};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Kind {
    Node,
    Pod,
    Namespace,
    Topology,
    KaiTopology,
    PriorityClass,
    Queue,
    Reservation,
    PodDisruptionBudget,
    Job,
    JobSet,
    CronJob,
    StatefulSet,
    Deployment,
    LeaderWorkerSet,
    Kubeflow(Framework),
    TrainJob,
    TrainingRuntime,
    ClusterTrainingRuntime,
    RayCluster,
    RayJob,
    RayService,
    Site(SiteKind),
    Group(GroupKind),
    Policy(PolicyKind),
    Device(DeviceKind),
    Storage(StorageKind),
}

/// What the API server calls a kind.
#[derive(Clone, Copy)]
pub(crate) struct Names {
    /// Each with its group. The first that a cluster serves is read.
    pub versions: &'static [&'static str],
    pub kind: &'static str,
    pub plural: &'static str,
    pub namespaced: bool,
}

impl Names {
    pub const fn namespaced(versions: &'static [&'static str], kind: &'static str, plural: &'static str) -> Names {
        Names { versions, kind, plural, namespaced: true }
    }

    pub const fn global(versions: &'static [&'static str], kind: &'static str, plural: &'static str) -> Names {
        Names { versions, kind, plural, namespaced: false }
    }
}

impl Kind {
    const BASIC: [Kind; 9] = [
        Kind::Node,
        Kind::Pod,
        Kind::Namespace,
        Kind::Topology,
        Kind::KaiTopology,
        Kind::PriorityClass,
        Kind::Queue,
        Kind::Reservation,
        Kind::PodDisruptionBudget,
    ];
    const OWNERS: [Kind; 12] = [
        Kind::Job,
        Kind::JobSet,
        Kind::CronJob,
        Kind::StatefulSet,
        Kind::Deployment,
        Kind::LeaderWorkerSet,
        Kind::TrainJob,
        Kind::TrainingRuntime,
        Kind::ClusterTrainingRuntime,
        Kind::RayCluster,
        Kind::RayJob,
        Kind::RayService,
    ];

    pub fn all() -> impl Iterator<Item = Kind> + Clone {
        (Kind::BASIC.into_iter().chain(Kind::OWNERS))
            .chain(Framework::ALL.map(Kind::Kubeflow))
            .chain(SiteKind::all().map(Kind::Site))
            .chain(GroupKind::ALL.map(Kind::Group))
            .chain(PolicyKind::ALL.map(Kind::Policy))
            .chain(DeviceKind::ALL.map(Kind::Device))
            .chain(StorageKind::ALL.map(Kind::Storage))
    }

    /// The kinds that are read from a cluster. There, Grove makes the PodGangs of a PodCliqueSet.
    pub fn watched() -> impl Iterator<Item = Kind> + Clone {
        Kind::all().filter(|&kind| kind != Kind::Group(GroupKind::PodCliqueSet))
    }

    /// Several API groups define kinds of one name, so both must match. The version need not.
    pub fn find(api_version: &str, kind: &str) -> Option<Kind> {
        Kind::all().find(|known| known.name() == kind && known.group() == group_of(api_version))
    }

    /// The one that is preferred.
    pub fn api_version(self) -> &'static str {
        self.versions()[0]
    }

    pub fn versions(self) -> &'static [&'static str] {
        self.names().versions
    }

    pub fn group(self) -> &'static str {
        group_of(self.api_version())
    }

    pub fn name(self) -> &'static str {
        self.names().kind
    }

    pub fn plural(self) -> &'static str {
        self.names().plural
    }

    pub fn is_namespaced(self) -> bool {
        self.names().namespaced
    }

    /// Whether a cluster may not serve it: it needs a definition, a feature gate or a later release.
    pub fn is_custom(self) -> bool {
        const ALWAYS_SERVED: [&str; 5] = ["", "apps", "batch", "policy", "storage.k8s.io"];
        self != Kind::PriorityClass && !ALWAYS_SERVED.contains(&self.group())
    }

    /// Whether its objects make pods, themselves or through others.
    pub fn is_workload(self) -> bool {
        matches!(self, Kind::Kubeflow(_) | Kind::Site(_)) || (Kind::OWNERS.contains(&self) && !self.is_runtime())
    }

    /// The kind of owner that it makes.
    pub(crate) fn child(self) -> Option<Kind> {
        match self {
            Kind::CronJob => Some(Kind::Job),
            Kind::TrainJob => Some(Kind::JobSet),
            Kind::RayJob | Kind::RayService => Some(Kind::RayCluster),
            _ => None,
        }
    }

    pub(crate) fn is_parent(self) -> bool {
        self.child().is_some()
    }

    pub(crate) fn is_runtime(self) -> bool {
        matches!(self, Kind::TrainingRuntime | Kind::ClusterTrainingRuntime)
    }

    /// Its operator can be told to give pods to a scheduler that their templates do not name.
    pub(crate) fn may_be_handed_over(self) -> bool {
        matches!(self, Kind::Kubeflow(_) | Kind::RayCluster)
    }

    fn names(self) -> Names {
        const TRAINER: &[&str] = &["trainer.kubeflow.org/v1alpha1"];
        const OWN: &[&str] = &["closeranks.dev/v1alpha1"];
        match self {
            Kind::Node => Names::global(&["v1"], "Node", "nodes"),
            Kind::Pod => Names::namespaced(&["v1"], "Pod", "pods"),
            Kind::Namespace => Names::global(&["v1"], "Namespace", "namespaces"),
            Kind::Topology => Names::global(OWN, "Topology", "topologies"),
            Kind::KaiTopology => Names::global(&["kai.scheduler/v1alpha1"], "Topology", "topologies"),
            Kind::PriorityClass => Names::global(&["scheduling.k8s.io/v1"], "PriorityClass", "priorityclasses"),
            Kind::Queue => Names::global(OWN, "Queue", "queues"),
            Kind::Reservation => Names::global(OWN, "Reservation", "reservations"),
            Kind::PodDisruptionBudget => {
                Names::namespaced(&["policy/v1"], "PodDisruptionBudget", "poddisruptionbudgets")
            }
            Kind::Job => Names::namespaced(&["batch/v1"], "Job", "jobs"),
            Kind::JobSet => Names::namespaced(&["jobset.x-k8s.io/v1alpha2"], "JobSet", "jobsets"),
            Kind::CronJob => Names::namespaced(&["batch/v1", "batch/v1beta1"], "CronJob", "cronjobs"),
            Kind::StatefulSet => Names::namespaced(&["apps/v1"], "StatefulSet", "statefulsets"),
            Kind::Deployment => Names::namespaced(&["apps/v1"], "Deployment", "deployments"),
            Kind::LeaderWorkerSet => {
                Names::namespaced(&["leaderworkerset.x-k8s.io/v1"], "LeaderWorkerSet", "leaderworkersets")
            }
            Kind::Kubeflow(framework) => framework.names(),
            Kind::TrainJob => Names::namespaced(TRAINER, "TrainJob", "trainjobs"),
            Kind::TrainingRuntime => Names::namespaced(TRAINER, "TrainingRuntime", "trainingruntimes"),
            Kind::ClusterTrainingRuntime => Names::global(TRAINER, "ClusterTrainingRuntime", "clustertrainingruntimes"),
            Kind::RayCluster => Names::namespaced(&["ray.io/v1"], "RayCluster", "rayclusters"),
            Kind::RayJob => Names::namespaced(&["ray.io/v1"], "RayJob", "rayjobs"),
            Kind::RayService => Names::namespaced(&["ray.io/v1"], "RayService", "rayservices"),
            Kind::Site(kind) => kind.names(),
            Kind::Group(kind) => kind.names(),
            Kind::Policy(kind) => kind.names(),
            Kind::Device(kind) => kind.names(),
            Kind::Storage(kind) => kind.names(),
        }
    }
}

pub(crate) fn group_of(api_version: &str) -> &str {
    api_version.split_once('/').map_or("", |(group, _)| group)
}

/// Names one object.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Key {
    pub kind: Kind,
    /// Empty for a kind that has no namespaces.
    pub namespace: Name,
    pub name: Name,
}

impl Key {
    /// The gang that goes by this object's name.
    pub fn gang(&self) -> GangId {
        GangId { name: self.name.clone(), namespace: self.namespace.clone(), kind: self.kind.name().into() }
    }
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let slash = if self.namespace.is_empty() { "" } else { "/" };
        write!(f, "{} {}{slash}{}", self.kind.name(), self.namespace, self.name)
    }
}
