//! Dynamic resource allocation: devices, and claims on them.

use crate::api::{Bare, Meta};
use crate::kind::Names;
use crate::reader::{Reader, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DeviceKind {
    Claim,
}

impl DeviceKind {
    pub(crate) const ALL: [Self; 1] = [Self::Claim];

    pub(crate) fn names(self) -> Names {
        match self {
            Self::Claim => Names::namespaced(&["resource.k8s.io/v1"], "ResourceClaim", "resourceclaims"),
        }
    }
}

/// What one such object contributes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record;

impl Record {
    pub fn read<S: Source>(
        _kind: DeviceKind,
        source: &mut S,
        _reader: &mut Reader,
    ) -> Result<(Record, Meta), S::Error> {
        Ok((Record, source.parse::<Bare>()?.metadata))
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(_kind: DeviceKind, _meta: &Meta, _why: &str) -> Record {
        Record
    }
}

/// An entry of a pod's `spec.resourceClaims`.
pub(crate) type PodClaim = serde::de::IgnoredAny;
/// An entry of its `status.resourceClaimStatuses`.
pub(crate) type PodClaimStatus = serde::de::IgnoredAny;

/// The claims that a pod, or a template, names. Read for the pods of every scheduler.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Claims(usize);

impl Claims {
    pub fn read(spec: &crate::api::PodSpec, _status: &crate::api::PodStatus) -> Claims {
        Claims(spec.resource_claims.len())
    }
}
