//! A Volcano Job is a group that declares its own pods: one role for each task.

use closeranks_engine::{Name, Preference, Reason, Segment, Survival};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::joins::tag;
use super::spec::repeated;
use super::volcano::{TASK, stated, take_terms};
use super::{Branch, Filling, GroupKind, Join, Least, Record, Sorting, Spec, items, named};
use crate::api::{Meta, PodTemplate};
use crate::kind::{Key, Kind};
use crate::reader::Reader;
use crate::rules::volcano::NetworkTopology;
use crate::rules::{Stated, Strays, clipped, duration, malformed};
use crate::workloads::{Handle, Role, Runs, Start, label, owned_rules};

const QUEUE_LABEL: &str = "volcano.sh/queue-name";
const ENDS: [&str; 7] = ["Completing", "Completed", "Terminating", "Terminated", "Aborting", "Aborted", "Failed"];

#[derive(Deserialize)]
pub(super) struct Job {
    #[serde(default)]
    metadata: Meta,
    spec: JobSpec,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct JobSpec {
    scheduler_name: Option<String>,
    min_available: Option<u32>,
    queue: Option<String>,
    priority_class_name: Option<String>,
    network_topology: Option<NetworkTopology>,
    running_estimate: Option<String>,
    policies: Option<Vec<Policy>>,
    tasks: Vec<Task>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Task {
    name: String,
    replicas: u32,
    min_available: Option<u32>,
    depends_on: Option<DependsOn>,
    partition_policy: Option<Partitions>,
    policies: Option<Vec<Policy>>,
    template: PodTemplate,
    /// Volcano has no such field here.
    network_topology: Option<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct DependsOn {
    name: Vec<String>,
    iteration: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Partitions {
    total_partitions: u32,
    partition_size: u32,
    min_partitions: u32,
    network_topology: Option<NetworkTopology>,
    #[serde(flatten)]
    strays: Strays,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Policy {
    action: String,
    event: String,
    events: Option<Vec<String>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    state: State,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct State {
    phase: String,
}

pub(super) fn join(meta: &Meta) -> Option<Join> {
    let job = meta.owner().filter(|owner| owner.kind == "Job" && owner.api_version.starts_with("batch.volcano.sh/"))?;
    Some(Join::object(GroupKind::VolcanoJob, &job.name, tag(meta, TASK)))
}

pub(super) fn read(Job { metadata, spec: mut job, status }: Job, reader: &mut Reader) -> (Record, Meta) {
    fill_in_defaults(&mut job, &reader.key(Kind::Group(GroupKind::VolcanoJob), &metadata));
    let roles: Vec<_> = job.tasks.iter().filter_map(|task| Some((task, role(task, reader)?))).collect();
    if roles.is_empty() {
        return (Record::default(), metadata);
    }
    let mut spec = Spec { sorting: Sorting::ByName(TASK), ..Spec::of(&metadata, Branch::default()) };
    let head = &mut spec.head;
    head.ended = metadata.deletion_timestamp.is_some() || ENDS.contains(&&*status.unwrap_or_default().state.phase);
    head.source = Some(Handle::new(reader.key(Kind::Group(GroupKind::VolcanoJob), &metadata), &metadata));
    head.survives = Some(survival(&job));
    head.rules = owned_rules(&metadata);
    take_terms(&mut head.rules, &job.queue, &job.priority_class_name);
    let estimate = job.running_estimate.as_deref().and_then(duration).filter(|&estimate| estimate > 0);
    head.rules.max_runtime = head.rules.max_runtime.or(estimate);

    let stated_least = head.rules.minimum.map(|(least, _)| least).or(job.min_available.map(|least| least as usize));
    let of_tasks = job.tasks.iter().map(least_of).fold(0, usize::saturating_add);
    let in_all = stated_least.filter(|&least| least > 0).unwrap_or(of_tasks);
    spec.refuse(mistake(&job, in_all));
    // Volcano goes by the tasks' minimums only if the job's covers them all. Otherwise the pods that come first make it
    // up, and of those first each task's own minimum.
    let mut shares = vec![0; roles.len()];
    let mut left = in_all.min(roles.iter().map(|(task, _)| task.replicas as usize).sum());
    let mut turns = Vec::from_iter(0..roles.len());
    turns.sort_by_key(|&at| roles[at].1.start != Start::AtOnce);
    for (at, in_full) in [false, true].into_iter().flat_map(|in_full| turns.iter().map(move |&at| (at, in_full))) {
        let task = roles[at].0;
        let more = (if in_full { task.replicas as usize } else { least_of(task) }).saturating_sub(shares[at]).min(left);
        (shares[at], left) = (shares[at] + more, left - more);
    }
    let tasks = roles.into_iter().zip(shares).map(|((task, role), least)| branch(task, role, least));
    spec.root = Branch::whole(Least::All, stated(&job.network_topology), tasks.collect());
    (Record::of(spec), metadata)
}

/// What Volcano's webhook and controller would.
fn fill_in_defaults(job: &mut JobSpec, key: &Key) {
    let queue = named(&job.queue).unwrap_or_else(|| "default".into());
    for (at, task) in job.tasks.iter_mut().enumerate() {
        let pod = &mut task.template.spec;
        if task.name.is_empty() {
            task.name = format!("default{at}");
        }
        if pod.scheduler_name.is_empty() {
            pod.scheduler_name = named(&job.scheduler_name).as_deref().unwrap_or("volcano").into();
        }
        if pod.priority_class_name.is_empty() {
            pod.priority_class_name = job.priority_class_name.clone().unwrap_or_default();
        }
        let of_job = [("volcano.sh/job-name", &*key.name), ("volcano.sh/job-namespace", &*key.namespace)];
        label(&mut task.template, &of_job);
        label(&mut task.template, &[(TASK, &task.name), (QUEUE_LABEL, &queue)]);
    }
}

fn role(task: &Task, reader: &mut Reader) -> Option<Role> {
    let is_late = task.depends_on.as_ref().is_some_and(|on| !on.name.is_empty());
    let role = Role::new(&task.name, task.replicas, &task.template, reader)?;
    Some(Role { start: if is_late { Start::AfterReady } else { Start::AtOnce }, ..role })
}

fn least_of(task: &Task) -> usize {
    let by_partitions = task.partition_policy.as_ref().map(|p| p.min_partitions.saturating_mul(p.partition_size));
    task.min_available.or(by_partitions.filter(|&least| least > 0)).unwrap_or(task.replicas) as usize
}

fn branch(task: &Task, role: Role, least: usize) -> Branch {
    let mut branch = Branch::new("task", &task.name, Least::Pods(least), Stated::default());
    let mut runs = None;
    if let Some(partitions) = task.partition_policy.as_ref().filter(|partitions| partitions.partition_size > 0) {
        let (size, mut each) = (partitions.partition_size as usize, stated(&partitions.network_topology));
        let preferred = each.preferred.take().and_then(|preference| match preference {
            Preference::Level(level) => Some((level, false)),
            Preference::None => None,
        });
        let levels = each.required.take().map(|level| (level, true)).into_iter().chain(preferred);
        each.segments = levels.map(|(level, required): (Name, bool)| Segment { size, level, required }).collect();
        runs = Some(Runs { size, least: least.div_ceil(size).max(partitions.min_partitions as usize) });
        (branch.rules, branch.least) = (each, Least::All);
    }
    Branch { filling: Filling::Declared(Box::new(role), runs), ..branch }
}

/// What Volcano's webhook would refuse.
fn mistake(job: &JobSpec, least: usize) -> Option<Reason> {
    if let Some(name) = repeated(job.tasks.iter().map(|task| &*task.name)) {
        return Some(malformed("tasks", format!("Two of its tasks are called `{}`", clipped(name))));
    }
    let names: FxHashSet<_> = job.tasks.iter().map(|task| &task.name).collect();
    for task in &job.tasks {
        let (name, replicas) = (clipped(&task.name), task.replicas);
        if task.network_topology.is_some() {
            let problem =
                format!("Task `{name}` has a networkTopology; it belongs in the Job's spec or a partitionPolicy");
            return Some(malformed("networkTopology", problem));
        }
        let known = ["totalPartitions", "partitionSize", "minPartitions", "networkTopology"];
        if let Some(mistake) =
            task.partition_policy.as_ref().and_then(|it| it.strays.mistake("partitionPolicy", &known))
        {
            return Some(mistake);
        }
        if let Some(&Partitions { total_partitions: total, partition_size: size, min_partitions, .. }) =
            task.partition_policy.as_ref()
        {
            if size == 0 || u64::from(total) * u64::from(size) != u64::from(replicas) {
                let problem =
                    format!("Task `{name}` has {replicas} replicas, which is not {total} partitions of {size}");
                return Some(malformed("partitionPolicy", problem));
            }
            if min_partitions > total {
                let problem = format!("Task `{name}` needs {min_partitions} partitions, but has only {total}");
                return Some(malformed("minPartitions", problem));
            }
        }
        if least_of(task) > replicas as usize {
            let problem = format!("Task `{name}` needs {} pods, but has only {replicas} replicas", least_of(task));
            return Some(malformed("minAvailable", problem));
        }
        if let Some(other) = task.depends_on.iter().flat_map(|on| &on.name).find(|other| !names.contains(other)) {
            let problem = format!("Task `{name}` depends on `{}`, which is not one of its tasks", clipped(other));
            return Some(malformed("dependsOn", problem));
        }
    }
    let size: usize = job.tasks.iter().map(|task| task.replicas as usize).sum();
    if least > size {
        return Some(malformed("minAvailable", format!("It needs {least} pods, but its tasks have only {size}")));
    }
    let stuck = never_created(&job.tasks)?;
    Some(malformed("dependsOn", format!("What task `{}` depends on goes round in a circle", clipped(&stuck.name))))
}

fn never_created(tasks: &[Task]) -> Option<&Task> {
    let (mut awaited, mut followers) = (vec![0; tasks.len()], FxHashMap::<&str, Vec<usize>>::default());
    for (at, on) in tasks.iter().enumerate().filter_map(|(at, task)| Some((at, task.depends_on.as_ref()?))) {
        awaited[at] = if on.iteration == "any" { on.name.len().min(1) } else { on.name.len() };
        on.name.iter().for_each(|name| followers.entry(name).or_default().push(at));
    }
    let mut created: Vec<_> = (0..tasks.len()).filter(|&at| awaited[at] == 0).collect();
    while let Some(at) = created.pop() {
        for follower in followers.remove(&*tasks[at].name).unwrap_or_default() {
            created.extend((awaited[follower] == 1).then_some(follower));
            awaited[follower] = awaited[follower].saturating_sub(1);
        }
    }
    tasks.iter().zip(awaited).find(|&(_, awaited)| awaited > 0).map(|(task, _)| task)
}

/// The controller makes an evicted pod again, unless a policy has it do more.
fn survival(job: &JobSpec) -> Survival {
    let on_eviction = |policy: &&Policy| {
        items(&policy.events).iter().chain([&policy.event]).any(|event| event == "PodEvicted" || event == "*")
    };
    let policies = job.tasks.iter().flat_map(|task| items(&task.policies)).chain(items(&job.policies));
    let actions: Vec<_> = policies.filter(on_eviction).map(|policy| &*policy.action).collect();
    if actions.iter().all(|&action| action == "RestartPod") {
        Survival::Parts
    } else if actions.iter().all(|action| action.starts_with("Restart")) {
        Survival::Whole
    } else {
        Survival::Nothing
    }
}
