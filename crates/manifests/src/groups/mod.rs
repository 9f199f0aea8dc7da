//! The objects, labels and annotations by which other schedulers make pods one gang.
//!
//! One file translates each dialect into a [`Spec`]. [`Joins`] is what a pod says of its place in one, and `forming/`
//! makes a workload of a spec and whatever has joined it.

mod clique_set;
mod counted;
pub(crate) mod forming;
mod grove;
mod joins;
mod kai;
mod spec;
mod upstream;
mod volcano;
mod volcano_job;
mod yunikorn;

use std::collections::BTreeMap;

use closeranks_engine::{Name, Preference};

pub(crate) use counted::stated_by;
pub(crate) use joins::{Family, GroupId, Join, Joins, is_named};
pub(crate) use spec::{Branch, Filling, Least, Maker, Sorting, Spec};
pub(crate) use upstream::{SchedulingGroup, WorkloadRef};
pub(crate) use volcano::Standing;
pub use volcano::{Greeting, GroupPhase};
pub(crate) use yunikorn::{TASK_GROUPS, redacted_task_groups};

use crate::api::Meta;
use crate::kind::Names;
use crate::reader::{Reader, Source};
use crate::rules::{Dialect, Stated, malformed};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum GroupKind {
    Kai,
    Volcano,
    VolcanoJob,
    Coscheduling,
    /// In the API group that it had at first.
    OldCoscheduling,
    Upstream,
    Composite,
    /// Kubernetes 1.35's, which holds its groups itself.
    Workload,
    PodGang,
    PodCliqueSet,
}

impl GroupKind {
    pub(crate) const ALL: [Self; 10] = [
        Self::Kai,
        Self::Volcano,
        Self::VolcanoJob,
        Self::Coscheduling,
        Self::OldCoscheduling,
        Self::Upstream,
        Self::Composite,
        Self::Workload,
        Self::PodGang,
        Self::PodCliqueSet,
    ];

    pub(crate) fn names(self) -> Names {
        let pod_group = |versions| Names::namespaced(versions, "PodGroup", "podgroups");
        match self {
            Self::Kai => pod_group(&["scheduling.run.ai/v2alpha2"]),
            Self::Volcano => pod_group(&["scheduling.volcano.sh/v1beta1"]),
            Self::VolcanoJob => Names::namespaced(&["batch.volcano.sh/v1alpha1"], "Job", "jobs"),
            Self::Coscheduling => pod_group(&["scheduling.x-k8s.io/v1alpha1"]),
            Self::OldCoscheduling => pod_group(&["scheduling.sigs.k8s.io/v1alpha1"]),
            Self::Upstream => {
                pod_group(&["scheduling.k8s.io/v1beta1", "scheduling.k8s.io/v1alpha3", "scheduling.k8s.io/v1alpha2"])
            }
            Self::Composite => {
                Names::namespaced(&["scheduling.k8s.io/v1alpha3"], "CompositePodGroup", "compositepodgroups")
            }
            Self::Workload => Names::namespaced(&["scheduling.k8s.io/v1alpha1"], "Workload", "workloads"),
            Self::PodGang => Names::namespaced(&["scheduler.grove.io/v1alpha1"], "PodGang", "podgangs"),
            Self::PodCliqueSet => Names::namespaced(&["grove.io/v1alpha1"], "PodCliqueSet", "podcliquesets"),
        }
    }
}

/// What one such object contributes.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Record {
    /// The group that it is.
    pub spec: Option<Spec>,
    /// The groups that it holds, by name: those of a Workload, or the PodGangs that a PodCliqueSet will have.
    pub held: BTreeMap<Name, Spec>,
    /// The CompositePodGroup that it is part of.
    pub parent: Option<Name>,
    /// For a PodGroup of Volcano's.
    pub standing: Option<Standing>,
}

impl Record {
    pub fn read<S: Source>(kind: GroupKind, source: &mut S, reader: &mut Reader) -> Result<(Record, Meta), S::Error> {
        Ok(match kind {
            GroupKind::Kai => kai::read(source.parse()?),
            GroupKind::Volcano => volcano::read(source.parse()?),
            GroupKind::VolcanoJob => volcano_job::read(source.parse()?, reader),
            GroupKind::Coscheduling | GroupKind::OldCoscheduling => counted::read(source.parse()?),
            GroupKind::Upstream | GroupKind::Composite => upstream::read_group(source.parse()?, kind),
            GroupKind::Workload => upstream::read_workload(source.parse()?),
            GroupKind::PodGang => grove::read(source.parse()?),
            GroupKind::PodCliqueSet => clique_set::read(source.parse()?, reader),
        })
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(kind: GroupKind, meta: &Meta, why: &str) -> Record {
        let problem = format!("{} {} cannot be read: {why}", kind.names().kind, meta.name);
        Record::of(Spec::of(meta, Branch::default()).refused(malformed("", problem)))
    }

    fn of(spec: Spec) -> Record {
        Record { spec: Some(spec), ..Record::default() }
    }
}

/// The items of a list that is left out, or written as `null`.
fn items<T>(list: &Option<Vec<T>>) -> &[T] {
    list.as_deref().unwrap_or_default()
}

/// A name that is stated and not blank. Charts often render an unset field as an empty string.
fn named(text: &Option<String>) -> Option<Name> {
    text.as_deref().map(str::trim).filter(|text| !text.is_empty()).map(bounded)
}

/// Rules whose levels are node labels.
fn by_label(required: Option<Name>, preferred: Option<Name>) -> Stated {
    Stated { dialect: Dialect::Labels, required, preferred: preferred.map(Preference::Level), ..Stated::default() }
}

/// No name in Kubernetes is longer, and names end up in conditions and events.
fn bounded(text: &str) -> Name {
    text.chars().take(317).collect::<String>().into()
}
