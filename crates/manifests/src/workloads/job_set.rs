//! A JobSet is one role for each replicated Job, with that Job's copies one after another.

use closeranks_engine::{MAX_MEMBERS, MAX_SHAPES, Reason, Survival};
use rustc_hash::FxHashSet;
use serde_json::json;

use super::stamp::{Exclusive, hash, label, stamped};
use super::{Progress, Role, Start, Workload, has_ended, job, owned_rules};
use crate::api::{self, Awaited, CompletionMode, JobStatus, Meta, StartupOrder};
use crate::kind::{Key, Kind};
use crate::limits::MOST_WEIGHT;
use crate::reader::Reader;
use crate::rules::malformed;
use crate::scope::Scope;
use crate::template::deadline;

pub(super) const NAME: &str = "jobset.sigs.k8s.io/jobset-name";
pub(super) const REPLICATED_JOB: &str = "jobset.sigs.k8s.io/replicatedjob-name";
pub(super) const JOB_INDEX: &str = "jobset.sigs.k8s.io/job-index";
const GLOBAL_INDEX: &str = "jobset.sigs.k8s.io/job-global-index";
const JOB_KEY: &str = "jobset.sigs.k8s.io/job-key";
const EXCLUSIVE: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
/// Beside that, it says that the nodes have been labelled and tainted for each Job beforehand.
const BY_SELECTOR: &str = "alpha.jobset.sigs.k8s.io/node-selector";
/// Beyond this many Jobs, their labels are not foreseen.
const MOST_JOBS: usize = 4096;

pub(crate) fn job_set(set: &mut api::JobSet, reader: &mut Reader) -> Option<Workload> {
    let key = reader.key(Kind::JobSet, &set.metadata);
    let is_exclusive = |meta: &Meta| meta.annotations.contains_key(EXCLUSIVE);
    // Otherwise the pods that exist are a guide to the rest.
    let tells_jobs_apart = is_exclusive(&set.metadata)
        || set.spec.replicated_jobs.iter().any(|jobs| is_exclusive(&jobs.template.metadata))
        || reader.scope == Scope::Files;
    let (mut earlier_jobs, mut mistake) = (0usize, None);
    let (mut weight, mut exclusive_jobs) = (0usize, 0usize);
    let in_order = set.spec.startup_policy.startup_policy_order == StartupOrder::InOrder;
    let mut late = FxHashSet::default();
    let mut roles: Vec<Role> = Vec::new();
    for (at, jobs) in set.spec.replicated_jobs.iter_mut().enumerate() {
        // What waits for a late Job to be ready is as late. JobSet lets a Job depend only on earlier ones.
        let is_late = jobs.depends_on.iter().any(|on| on.status == Awaited::Complete || late.contains(&on.name));
        late.extend(is_late.then(|| jobs.name.clone()));
        // Unlike a Job on its own, a JobSet's are indexed unless they say otherwise.
        let indexed = jobs.template.spec.completion_mode != Some(CompletionMode::NonIndexed);
        let first_job = earlier_jobs;
        earlier_jobs = earlier_jobs.saturating_add(jobs.replicas.unwrap_or(1) as usize);
        label(&mut jobs.template.spec.template, &[(NAME, &key.name), (REPLICATED_JOB, &jobs.name)]);
        let Some(mut role) = job::role(&jobs.name, &jobs.template.spec, indexed, &JobStatus::default(), reader) else {
            continue;
        };
        role.copies = jobs.replicas.unwrap_or(1) as usize;
        role.copy_rules = owned_rules(&jobs.template.metadata);
        role.deadline = role.deadline.into_iter().chain(deadline(jobs.template.spec.active_deadline_seconds)).min();
        if is_late {
            role.start = Start::AfterComplete;
        } else if !jobs.depends_on.is_empty() || (in_order && at > 0) {
            role.start = Start::AfterReady;
        }
        let status = set.status.replicated_jobs_status.iter().find(|status| status.name == jobs.name);
        if status.is_some_and(|status| status.succeeded as usize >= role.copies) {
            role.progress = Progress::Indexed { done: vec![0..=u32::MAX] };
        }
        weight = weight.saturating_add(role.total_weight());
        if is_exclusive(&set.metadata) || is_exclusive(&jobs.template.metadata) {
            exclusive_jobs = exclusive_jobs.saturating_add(role.copies);
        }
        if exclusive_jobs > MAX_SHAPES {
            // Each is a kind of pod of its own.
            mistake = mistake.or(Some(malformed(EXCLUSIVE, format!("At most {MAX_SHAPES} Jobs can have {EXCLUSIVE}"))));
        } else if tells_jobs_apart && weight <= MOST_WEIGHT {
            mistake = mistake.or(stamp_jobs(&mut role, jobs, &set.metadata, &key, first_job, reader).err());
        }
        roles.push(role);
    }
    if roles.is_empty() {
        return None;
    }

    let mut workload = Workload::new(&set.metadata, set.spec.suspend, has_ended(&set.status.conditions), roles);
    workload.refuse_repeated_roles("replicatedJobs");
    workload.rules.refuse(mistake);

    // On a JobSet, KAI's minimum counts replicated Jobs.
    workload.minimum_in_roles = workload.rules.minimum.is_some_and(|(_, key)| key.starts_with("kai."));
    workload.set_helpers_aside();
    let managed_by = set.spec.managed_by.as_deref();
    Some(workload.surviving(Survival::Parts, &set.metadata, managed_by, "jobset.sigs.k8s.io/jobset-controller"))
}

/// Gives each Job its own labels, and with an exclusive topology a domain of its own.
fn stamp_jobs(
    role: &mut Role,
    jobs: &mut api::ReplicatedJob,
    set: &Meta,
    key: &Key,
    first_job: usize,
    reader: &mut Reader,
) -> Result<(), Reason> {
    let metas = [&jobs.template.metadata, set];
    let topology_key = metas.iter().find_map(|meta| meta.annotations.get(EXCLUSIVE));
    let by_selector =
        metas.iter().any(|meta| [EXCLUSIVE, BY_SELECTOR].iter().all(|&key| meta.annotations.contains_key(key)));
    match topology_key {
        Some(label) if label.trim().is_empty() => {
            return Err(malformed(EXCLUSIVE, format!("{EXCLUSIVE} is empty; it must be a node label")));
        }
        None if first_job.saturating_add(role.copies) > MOST_JOBS => return Ok(()),
        _ if role.count() > MAX_MEMBERS || role.size == 0 => return Ok(()),
        _ => {}
    }
    let pod = &mut jobs.template.spec.template;
    if by_selector {
        let toleration =
            json!({"key": "alpha.jobset.sigs.k8s.io/no-schedule", "operator": "Exists", "effect": "NoSchedule"});
        pod.spec.tolerations.extend(serde_json::from_value(toleration).ok());
    }
    // The webhook refuses a Job's other pods until its first is bound.
    role.is_led = topology_key.is_some() && !by_selector;
    for copy in 0..role.copies {
        let job = format!("{}-{}-{copy}", key.name, jobs.name);
        let (value, index, global) = (hash(&key.namespace, &job), copy.to_string(), (first_job + copy).to_string());
        let mut labels = vec![(JOB_KEY, value.as_str()), (JOB_INDEX, &index), (GLOBAL_INDEX, &global)];
        labels.extend(job::NAME_LABELS.map(|label| (label, job.as_str())));
        if by_selector {
            pod.spec
                .node_selector
                .insert("alpha.jobset.sigs.k8s.io/namespaced-job".into(), format!("{}_{job}", key.namespace));
        }
        let exclusive = topology_key.filter(|_| role.is_led).map(|topology_key| Exclusive {
            label: JOB_KEY,
            value: &value,
            topology_key,
            across_namespaces: true,
        });
        let template = stamped(pod, &labels, exclusive.as_slice(), reader);
        match copy {
            0 => role.template = template,
            _ => role.variants.push((copy * role.size, template)),
        }
    }
    Ok(())
}
