//! The objects, labels and annotations by which other schedulers make pods one gang.

use crate::api::{Bare, Meta};
use crate::kind::Names;
use crate::reader::{Reader, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum GroupKind {
    Coscheduling,
}

impl GroupKind {
    pub(crate) const ALL: [Self; 1] = [Self::Coscheduling];

    pub(crate) fn names(self) -> Names {
        match self {
            Self::Coscheduling => Names::namespaced(&["scheduling.x-k8s.io/v1alpha1"], "PodGroup", "podgroups"),
        }
    }
}

/// What one such object contributes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record;

impl Record {
    pub fn read<S: Source>(_kind: GroupKind, source: &mut S, _reader: &mut Reader) -> Result<(Record, Meta), S::Error> {
        Ok((Record, source.parse::<Bare>()?.metadata))
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(_kind: GroupKind, _meta: &Meta, _why: &str) -> Record {
        Record
    }
}

/// What a pod, or a template, says of the group that it joins.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Joins;

impl Joins {
    /// The error keeps the pod waiting.
    pub fn read(_meta: &Meta, spec: &crate::api::PodSpec) -> Result<Joins, closeranks_engine::Reason> {
        match spec.scheduling_group.is_some() || spec.workload_ref.is_some() {
            true => Err(closeranks_engine::Reason::Unsupported {
                culprit: "schedulingGroup".into(),
                what: "Kubernetes' own PodGroup".into(),
            }),
            false => Ok(Joins),
        }
    }
}

/// A pod's `spec.schedulingGroup`.
pub(crate) type SchedulingGroup = serde::de::IgnoredAny;
/// A pod's `spec.workloadRef`.
pub(crate) type WorkloadRef = serde::de::IgnoredAny;

/// What a group adds to a workload.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Grouping;
