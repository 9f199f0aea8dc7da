//! What one owner object declares.

use super::{Handle, Workload, job, job_set, pytorch_job};
use crate::api::{self, Meta};
use crate::kind::{Key, Kind};
use crate::reader::{Reader, Source};
use crate::rules::malformed;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Declaration {
    pub workload: Option<Workload>,
}

impl Declaration {
    pub fn read<S: Source>(kind: Kind, source: &mut S, reader: &mut Reader) -> Result<(Self, Meta), S::Error> {
        let (workload, meta) = match kind {
            Kind::JobSet => {
                let set: api::JobSet = source.parse()?;
                (job_set(&set, reader), set.metadata)
            }
            Kind::PyTorchJob => {
                let job: api::PyTorchJob = source.parse()?;
                (pytorch_job(&job, reader), job.metadata)
            }
            _ => {
                let object: api::Job = source.parse()?;
                (job(&object, reader), object.metadata)
            }
        };
        let source = Some(Handle::of(reader.key(kind, &meta), &meta));
        Ok((Declaration { workload: workload.map(|workload| Workload { source, ..workload }) }, meta))
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(key: &Key, meta: &Meta, why: &str) -> Self {
        let workload = Workload::refused(meta, malformed("", format!("{key} cannot be read: {why}")));
        Declaration { workload: Some(Workload { source: Some(Handle::of(key.clone(), meta)), ..workload }) }
    }
}
