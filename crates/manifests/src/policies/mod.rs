//! Other schedulers' queues and topologies.

use crate::api::{Bare, Meta};
use crate::kind::Names;
use crate::reader::{Reader, Source};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum PolicyKind {
    LocalQueue,
}

impl PolicyKind {
    pub(crate) const ALL: [Self; 1] = [Self::LocalQueue];

    pub(crate) fn names(self) -> Names {
        match self {
            Self::LocalQueue => {
                Names::namespaced(&["kueue.x-k8s.io/v1beta2", "kueue.x-k8s.io/v1beta1"], "LocalQueue", "localqueues")
            }
        }
    }
}

/// What one such object contributes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Record;

impl Record {
    pub fn read<S: Source>(
        _kind: PolicyKind,
        source: &mut S,
        _reader: &mut Reader,
    ) -> Result<(Record, Meta), S::Error> {
        Ok((Record, source.parse::<Bare>()?.metadata))
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(_kind: PolicyKind, _meta: &Meta, _why: &str) -> Record {
        Record
    }
}
