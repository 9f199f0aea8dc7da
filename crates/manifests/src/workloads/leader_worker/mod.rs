//! A LeaderWorkerSet is one gang for each group: its leader, which is rank 0, and then its workers.

mod marks;
mod segments;

use closeranks_engine::{GangId, MAX_MEMBERS, Reason, Survival};
use serde::Deserialize;
use serde::de::IgnoredAny;

use self::marks::Marks;
use self::segments::{settle_rules, state_segment_size};
use super::kept::{Json, Kept};
use super::{Handle, Role, Sizing, Start, WORKER, Workload};
use crate::api::{Meta, PodTemplate};
use crate::kind::{Key, Kind};
use crate::limits;
use crate::reader::{Reader, Source};
use crate::rules::malformed;

pub(crate) const LEADER: &str = "leader";
pub(crate) const NAME: &str = "leaderworkerset.sigs.k8s.io/name";
pub(crate) const GROUP_INDEX: &str = "leaderworkerset.sigs.k8s.io/group-index";
pub(crate) const WORKER_INDEX: &str = "leaderworkerset.sigs.k8s.io/worker-index";
pub(crate) const SIZE: &str = "leaderworkerset.sigs.k8s.io/size";
const EXCLUSIVE: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";
const SUBGROUP_EXCLUSIVE: &str = "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology";

/// Every group is a gang whether it has pods or not, so their number has a limit.
pub(super) const MOST_GROUPS: u32 = 10_000;
/// The most groups and subgroups with a domain of their own. Every pod has a part in the rule of each.
const MOST_EXCLUSIVE: usize = 256;
/// Beyond this many subgroups their labels are not foreseen.
const MOST_SUBGROUPS: usize = 128;

#[derive(Deserialize)]
pub(super) struct LeaderWorkerSet {
    #[serde(default)]
    pub metadata: Meta,
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Spec {
    replicas: Option<u32>,
    #[serde(default)]
    startup_policy: StartupPolicy,
    leader_worker_template: Templates,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
enum StartupPolicy {
    #[default]
    #[serde(alias = "")]
    LeaderCreated,
    LeaderReady,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Templates {
    size: Option<u32>,
    leader_template: Option<PodTemplate>,
    worker_template: PodTemplate,
    sub_group_policy: Option<SubGroupPolicy>,
    #[serde(default)]
    restart_policy: String,
    #[serde(default)]
    volume_claim_templates: Vec<IgnoredAny>,
}

#[derive(Clone, Copy, Deserialize)]
#[serde(rename_all = "camelCase")]
struct SubGroupPolicy {
    sub_group_size: u32,
    #[serde(default)]
    sub_group_policy_type: SubGroupType,
}

#[derive(Clone, Copy, Default, PartialEq, Eq, Deserialize)]
enum SubGroupType {
    #[default]
    LeaderWorker,
    LeaderExcluded,
}

pub(crate) fn gang(set: &Key, group: u32) -> GangId {
    GangId { name: format!("{}-{group}", set.name).into(), ..set.gang() }
}

pub(super) fn replicas(set: &Kept) -> u32 {
    set.object()["spec"]["replicas"].as_u64().map_or(1, |replicas| u32::try_from(replicas).unwrap_or(u32::MAX))
}

/// The groups that it declares, and any others that have pods, as in a surge.
pub(crate) fn gangs(key: &Key, kept: &Kept, with_pods: impl Iterator<Item = u32>) -> (Vec<(GangId, Workload)>, u32) {
    let Ok(mut set) = Json(&kept.object()).parse::<LeaderWorkerSet>() else { return (Vec::new(), 0) };
    set.metadata.name = key.name.to_string();
    let declared = set.spec.replicas.unwrap_or(1);
    let declared = if excess(&set).is_some() { declared.min(1) } else { declared };
    let (mut reader, source) = (kept.reader(false), Some(Handle::of(key.clone(), &set.metadata)));
    let gangs = (0..declared).chain(with_pods.filter(|&at| at >= declared)).filter_map(|at| {
        Some((gang(key, at), Workload { source: source.clone(), ..group(&mut set, at, &mut reader)? }))
    });
    (gangs.collect(), declared)
}

pub(super) fn group(set: &mut LeaderWorkerSet, at: u32, reader: &mut Reader) -> Option<Workload> {
    state_segment_size(set);
    let excess = excess(set);
    let LeaderWorkerSet { metadata: meta, spec } = set;
    let templates = &mut spec.leader_worker_template;
    let (size, policy) = (templates.size.unwrap_or(1).max(1) as usize, templates.sub_group_policy);
    let leader = templates.leader_template.as_ref().unwrap_or(&templates.worker_template);
    let mut leader = Role::new(LEADER, 1, leader, reader);
    let mut workers = Role::new(WORKER, size as u32 - 1, &templates.worker_template, reader).filter(|_| size > 1);
    leader.as_ref().or(workers.as_ref())?;
    if let Some(reason) = excess.or_else(|| mistake(size, policy, meta)) {
        return Some(Workload::refused(meta, reason));
    }

    let marks = Marks::new(meta, at, &reader.key(Kind::LeaderWorkerSet, meta));
    let excluded = policy.is_some_and(|policy| policy.sub_group_policy_type == SubGroupType::LeaderExcluded);
    if let Some(leader) = &mut leader {
        let pod = templates.leader_template.as_mut().unwrap_or(&mut templates.worker_template);
        leader.template = marks.stamp(pod, true, policy.filter(|_| !excluded).map(|_| 0), reader);
    }
    if let Some(workers) = &mut workers {
        let pod = &mut templates.worker_template;
        workers.template = marks.stamp(pod, false, None, reader);
        let step = policy.map(|policy| policy.sub_group_size as usize).filter(|step| size / step <= MOST_SUBGROUPS);
        if let Some(step) = step {
            let subgroup = |index: usize| if leader_is_extra(size, step) { index / step } else { (index + 1) / step };
            let starts = (0..size - 1).filter(|&index| index == 0 || subgroup(index) != subgroup(index - 1));
            workers.variants = starts.map(|at| (at, marks.stamp(pod, false, Some(subgroup(at)), reader))).collect();
        }
        workers.first_index = 1;
        workers.has_own_volumes = !templates.volume_claim_templates.is_empty();
        if spec.startup_policy == StartupPolicy::LeaderReady || marks.exclusive.is_some() {
            workers.start = Start::AfterReady;
        }
    }

    let is_whole = leader.is_some() && workers.is_some();
    let mut workload = Workload::new(meta, false, false, leader.into_iter().chain(workers).collect());
    if is_whole {
        workload.sizing = Sizing::Leader;
        settle_rules(&mut workload, templates.leader_template.is_none(), policy);
    }
    let survives = if templates.restart_policy == "None" { Survival::Parts } else { Survival::Whole };
    Some(workload.surviving(survives, meta, None, ""))
}

fn leader_is_extra(size: usize, step: usize) -> bool {
    (size - 1).is_multiple_of(step) && !size.is_multiple_of(step)
}

/// Why it is too large for its groups to be made.
fn excess(LeaderWorkerSet { metadata: meta, spec }: &LeaderWorkerSet) -> Option<Reason> {
    let templates = &spec.leader_worker_template;
    let (groups, size) = (spec.replicas.unwrap_or(1) as usize, templates.size.unwrap_or(1).max(1) as usize);
    let subgroups = templates.sub_group_policy.map_or(1, |policy| size / policy.sub_group_size.max(1) as usize);
    let (pods, has) = (groups.saturating_mul(size), |key| meta.annotations.get(key).is_some_and(|it| !it.is_empty()));
    let exclusive = groups.saturating_mul(if has(SUBGROUP_EXCLUSIVE) { subgroups } else { has(EXCLUSIVE).into() });
    let problem = if groups > MOST_GROUPS as usize {
        format!("It has {groups} groups, and may have {MOST_GROUPS}")
    } else if size > MAX_MEMBERS {
        format!("It has {size} pods in a group, and a gang may have {MAX_MEMBERS}")
    } else if pods > MAX_MEMBERS {
        format!("It has {pods} pods in all its groups, and may have {MAX_MEMBERS}")
    } else if exclusive > MOST_EXCLUSIVE {
        format!("It has {exclusive} groups or subgroups with an exclusive topology, and may have {MOST_EXCLUSIVE}")
    } else {
        let heaviest = templates.leader_template.iter().chain([&templates.worker_template]).map(limits::weight).max();
        return limits::too_heavy(pods * heaviest.unwrap_or(0) + groups * limits::weight_of_tags(meta));
    };
    Some(malformed("", problem))
}

fn mistake(size: usize, policy: Option<SubGroupPolicy>, meta: &Meta) -> Option<Reason> {
    let step = policy.map(|policy| (policy.sub_group_size as usize, policy.sub_group_policy_type));
    let (culprit, problem) = match step {
        Some((step, _)) if step == 0 || step > size => {
            ("", format!("Its subGroupSize is {step}; it must be from 1 to the size of a group, {size}"))
        }
        Some((step, SubGroupType::LeaderExcluded)) if !(size - 1).is_multiple_of(step) => {
            ("", format!("With LeaderExcluded, its subGroupSize of {step} must divide its {} workers", size - 1))
        }
        None if meta.annotations.contains_key(SUBGROUP_EXCLUSIVE) => {
            (SUBGROUP_EXCLUSIVE, format!("{SUBGROUP_EXCLUSIVE} needs a subGroupPolicy, to say what the subgroups are"))
        }
        _ => return None,
    };
    Some(malformed(culprit, problem))
}
