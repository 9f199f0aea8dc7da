//! Persistent volumes, and the claims and classes that lead to them.

use crate::api::{Bare, Meta};
use crate::kind::Names;
use crate::reader::{Reader, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StorageKind {
    Claim,
}

impl StorageKind {
    pub(crate) const ALL: [Self; 1] = [Self::Claim];

    pub(crate) fn names(self) -> Names {
        match self {
            Self::Claim => Names::namespaced(&["v1"], "PersistentVolumeClaim", "persistentvolumeclaims"),
        }
    }
}

/// What one such object contributes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record;

impl Record {
    pub fn read<S: Source>(
        _kind: StorageKind,
        source: &mut S,
        _reader: &mut Reader,
    ) -> Result<(Record, Meta), S::Error> {
        Ok((Record, source.parse::<Bare>()?.metadata))
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(_kind: StorageKind, _meta: &Meta, _why: &str) -> Record {
        Record
    }
}
