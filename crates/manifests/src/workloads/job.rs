//! A Job is one role: the pods that it runs at once.

use std::ops::RangeInclusive;

use closeranks_engine::Survival;

use super::place::is_part_of_another;
use super::stamp::label;
use super::{Framework, Progress, Role, WORKER, Workload, has_ended};
use crate::api::{self, CompletionMode, JobSpec, JobStatus};
use crate::kind::Kind;
use crate::reader::Reader;

pub(super) const NAME_LABELS: [&str; 2] = ["batch.kubernetes.io/job-name", "job-name"];

/// `None` for the Job of another scheduler, and for one whose pods belong to its owner's gang.
pub(crate) fn job(job: &mut api::Job, reader: &mut Reader) -> Option<Workload> {
    let owner = job.metadata.owner().and_then(|owner| Kind::find(&owner.api_version, &owner.kind));
    if matches!(owner, Some(Kind::JobSet | Kind::Kubeflow(Framework::Mpi))) || is_part_of_another(&job.spec.template) {
        return None;
    }
    let name = if job.metadata.name.is_empty() { &job.metadata.generate_name } else { &job.metadata.name };
    label(&mut job.spec.template, &NAME_LABELS.map(|key| (key, name.as_str())));
    let indexed = job.spec.completion_mode == Some(CompletionMode::Indexed);
    let role = role(WORKER, &job.spec, indexed, &job.status, reader)?;
    let workload = Workload::new(&job.metadata, job.spec.suspend, has_ended(&job.status.conditions), vec![role]);
    let managed_by = job.spec.managed_by.as_deref();
    let workload = workload.surviving(Survival::Parts, &job.metadata, managed_by, "kubernetes.io/job-controller");
    Some(workload.with_deadline(job.spec.active_deadline_seconds))
}

pub(super) fn role(name: &str, spec: &JobSpec, indexed: bool, status: &JobStatus, reader: &mut Reader) -> Option<Role> {
    let parallelism = spec.parallelism.unwrap_or(1);
    let size = parallelism.min(spec.completions.unwrap_or(u32::MAX));
    let done: Vec<_> = intervals(&status.completed_indexes).chain(intervals(&status.failed_indexes)).collect();
    let progress = if indexed && spec.completions.is_none_or(|completions| completions == size) {
        Progress::Indexed { done }
    } else {
        let given_up =
            intervals(&status.failed_indexes).map(|run| run.end().saturating_sub(*run.start()).saturating_add(1));
        Progress::Counted {
            completions: spec.completions,
            succeeded: given_up.fold(status.succeeded, u32::saturating_add),
        }
    };
    Some(Role { progress, ..Role::new(name, size, &spec.template, reader)? })
}

/// Reads the Job controller's `1,3-5,7`.
fn intervals(text: &str) -> impl Iterator<Item = RangeInclusive<u32>> {
    text.split(',').filter_map(|part| {
        let (first, last) = part.split_once('-').unwrap_or((part, part));
        Some(first.parse().ok()?..=last.parse().ok()?)
    })
}
