//! Volcano's PodGroup, and the phase that its controllers wait for.

use std::collections::BTreeMap;

use closeranks_engine::{MAX_MEMBERS, Name, Reason};
use serde::Deserialize;

use super::joins::{has_uid, tag};
use super::spec::{Split, repeated};
use super::{Branch, Filling, GroupKind, Join, Least, Maker, Record, Sorting, Spec, bounded, items, named};
use crate::api::{LabelSelector, Meta};
use crate::kind::Key;
use crate::rules::volcano::NetworkTopology;
use crate::rules::{Dialect, Stated, clipped, malformed};
use crate::selector;

const GROUP_NAMES: [&str; 2] = ["scheduling.k8s.io/group-name", "scheduling.volcano.sh/group-name"];
pub(super) const TASK: &str = "volcano.sh/task-spec";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodGroup {
    metadata: Meta,
    spec: GroupSpec,
    status: Option<Status>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupSpec {
    min_member: u32,
    min_task_member: Option<BTreeMap<String, u32>>,
    queue: Option<String>,
    priority_class_name: Option<String>,
    network_topology: Option<NetworkTopology>,
    sub_group_policy: Option<Vec<Policy>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Policy {
    name: String,
    label_selector: Option<LabelSelector>,
    match_label_keys: Option<Vec<String>>,
    sub_group_size: Option<u32>,
    min_sub_groups: Option<u32>,
    network_topology: Option<NetworkTopology>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    phase: String,
}

/// The phases of a Volcano PodGroup that its scheduler leads it through.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum GroupPhase {
    Pending,
    /// Its controller may make the pods.
    Inqueue,
    Running,
}

/// A phase that is to be written on one version of a PodGroup.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Greeting {
    pub key: Key,
    pub resource_version: String,
    pub phase: GroupPhase,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Standing {
    pub resource_version: String,
    /// Every later phase counts as `Running`.
    pub phase: GroupPhase,
    /// How many bound pods make it run.
    pub least: usize,
    pub maker: Option<Maker>,
}

pub(super) fn group_name(meta: &Meta) -> Option<&str> {
    GROUP_NAMES.into_iter().filter_map(|key| meta.annotations.get(key)).map(|name| name.trim()).find(|n| !n.is_empty())
}

/// Volcano writes `podgroup-<uid>` on the pods that name no group. Their owners are read instead.
pub(super) fn join(meta: &Meta) -> Option<Join> {
    let name = group_name(meta).filter(|name| !(name.starts_with("podgroup-") && has_uid(name)))?;
    Some(Join::object(GroupKind::Volcano, name, tag(meta, TASK)))
}

pub(super) fn read(PodGroup { metadata, spec: group, status }: PodGroup) -> (Record, Meta) {
    let least = group.min_member as usize;
    let mut spec = Spec::of(&metadata, Branch::whole(Least::Pods(least), stated(&group.network_topology), Vec::new()));
    take_terms(&mut spec.head.rules, &group.queue, &group.priority_class_name);
    match branches(&group) {
        Ok(branches) if branches.is_empty() => {}
        Ok(branches) => {
            let others = Branch { least: Least::Pods(0), ..Branch::default() };
            (spec.root.branches, spec.sorting) = (branches.into_iter().chain([others]).collect(), Sorting::BySelector);
        }
        Err(mistake) => spec.refuse(Some(mistake)),
    }
    let phase = match &*status.unwrap_or_default().phase {
        "" | "Pending" if metadata.deletion_timestamp.is_none() => GroupPhase::Pending,
        "Inqueue" => GroupPhase::Inqueue,
        _ => GroupPhase::Running,
    };
    let (resource_version, maker) = (metadata.resource_version.clone(), spec.maker.clone());
    let standing = Standing { resource_version, phase, least: least.max(1), maker };
    (Record { standing: Some(standing), ..Record::of(spec) }, metadata)
}

pub(super) fn take_terms(terms: &mut Stated, queue: &Option<String>, class: &Option<String>) {
    let stated = named(queue).map(|queue| (Dialect::Volcano, queue)).or(terms.foreign_queue.take());
    terms.foreign_queue = stated.or_else(|| Some((Dialect::Volcano, "default".into())));
    terms.priority_class = named(class).or(terms.priority_class.take());
}

pub(super) fn stated(topology: &Option<NetworkTopology>) -> Stated {
    topology.as_ref().map(NetworkTopology::stated).unwrap_or_default()
}

fn branches(group: &GroupSpec) -> Result<Vec<Branch>, Reason> {
    let policies = items(&group.sub_group_policy);
    if let Some(name) = repeated(policies.iter().map(|policy| &*policy.name)) {
        return Err(malformed("subGroupPolicy", format!("Two of its subGroupPolicies are called `{}`", clipped(name))));
    }
    let mut branches = policies.iter().map(split).collect::<Result<Vec<_>, _>>()?;
    // Volcano goes by the tasks' minimums only if the group's covers them all. The pods of a task that has a policy of
    // the same name are in that policy's subgroups.
    let tasks = group.min_task_member.iter().flatten().filter(|(name, least)| !name.is_empty() && **least > 0);
    if tasks.clone().map(|(_, &least)| u64::from(least)).sum::<u64>() <= group.min_member.into() {
        for (name, &least) in tasks {
            let least = least as usize;
            match branches.iter_mut().find(|branch| *branch.name == **name) {
                Some(Branch { least: Least::Branches(subgroups), filling: Filling::Split(split), .. }) => {
                    *subgroups = least.div_ceil(split.size).max(*subgroups);
                }
                _ => branches.push(Branch::new("task", name, Least::Pods(least), Stated::default())),
            }
        }
    }
    Ok(branches)
}

fn split(policy: &Policy) -> Result<Branch, Reason> {
    let (size, least) =
        (policy.sub_group_size.unwrap_or(1).max(1) as usize, policy.min_sub_groups.unwrap_or(0) as usize);
    if policy.name.is_empty() {
        return Err(malformed("subGroupPolicy", "One of its subGroupPolicies has no name".into()));
    }
    if size.saturating_mul(least) > MAX_MEMBERS {
        let problem = format!("It asks for {least} subgroups of {size}, and a gang may have {MAX_MEMBERS} pods");
        return Err(malformed("minSubGroups", problem));
    }
    let selector = policy.label_selector.as_ref().map_or(Ok(Vec::new()), selector::of_labels).map_err(|why| {
        malformed("subGroupPolicy", format!("In the subGroupPolicy `{}`, the {why}", clipped(&policy.name)))
    })?;
    let keys: Vec<Name> = items(&policy.match_label_keys).iter().map(|key| bounded(key)).collect();
    let split = Split { selector, keys, size, rules: stated(&policy.network_topology) };
    let branch = Branch::new("subGroupPolicy", &policy.name, Least::Branches(least), Stated::default());
    Ok(Branch { filling: Filling::Split(Box::new(split)), ..branch })
}
