//! Kubernetes' own groups: the Workload of 1.35, the PodGroup of 1.36 and 1.37, and the CompositePodGroup.

use closeranks_engine::Reason;
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Branch, GroupKind, Join, Least, Record, Spec, bounded, by_label, items, named};
use crate::api::{Meta, PodSpec};
use crate::rules::{Stated, malformed};

/// A pod's `spec.schedulingGroup`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SchedulingGroup {
    pod_group_name: Option<String>,
}

/// A pod's `spec.workloadRef`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct WorkloadRef {
    name: Option<String>,
    pod_group: Option<String>,
    pod_group_replica_key: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Object<T> {
    metadata: Meta,
    spec: T,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct GroupSpec {
    scheduling_policy: Policy,
    scheduling_constraints: Option<Constraints>,
    parent_composite_pod_group_name: Option<String>,
    priority_class_name: Option<String>,
    resource_claims: Option<Vec<IgnoredAny>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct WorkloadSpec {
    pod_groups: Option<Vec<HeldGroup>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct HeldGroup {
    name: String,
    policy: Policy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Policy {
    basic: Option<IgnoredAny>,
    gang: Option<GangPolicy>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GangPolicy {
    min_count: u32,
    min_group_count: u32,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Constraints {
    topology: Option<Vec<TopologyKey>>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct TopologyKey {
    key: Option<String>,
}

pub(super) fn join(pod: &PodSpec) -> Option<Result<Join, Reason>> {
    if let Some(group) = &pod.scheduling_group {
        let join = named(&group.pod_group_name).map(|name| Join::object(GroupKind::Upstream, &name, None));
        return Some(
            join.ok_or_else(|| malformed("schedulingGroup", "Its schedulingGroup has no podGroupName".into())),
        );
    }
    let reference = pod.workload_ref.as_ref()?;
    let join = named(&reference.name).zip(named(&reference.pod_group)).map(|(name, group)| {
        let replica = named(&reference.pod_group_replica_key).unwrap_or_default();
        Join { within: Some((group, replica)), ..Join::object(GroupKind::Workload, &name, None) }
    });
    Some(join.ok_or_else(|| malformed("workloadRef", "Its workloadRef needs a name and a podGroup".into())))
}

pub(super) fn read_group(Object { metadata, spec: group }: Object<GroupSpec>, kind: GroupKind) -> (Record, Meta) {
    let mut spec = spec(&metadata, &group.scheduling_policy, kind == GroupKind::Composite);
    let keys = group.scheduling_constraints.as_ref().map_or(&[][..], |constraints| items(&constraints.topology));
    match keys {
        [] => {}
        [only] if let Some(label) = named(&only.key) => spec.root.rules = by_label(Some(label), None),
        _ => spec.refuse(Some(malformed("topology", "Its schedulingConstraints may have one topology key".into()))),
    }
    if !items(&group.resource_claims).is_empty() {
        let what = "a claim that a whole PodGroup shares (resourceClaims)".into();
        spec.refuse(Some(Reason::Unsupported { culprit: "resourceClaims".into(), what }));
    }
    let terms = &mut spec.head.rules;
    terms.priority_class = named(&group.priority_class_name).or(terms.priority_class.take());
    spec.is_void &= keys.is_empty() && terms.obstacle.is_none();
    (Record { parent: named(&group.parent_composite_pod_group_name), ..Record::of(spec) }, metadata)
}

/// In later releases a Workload holds only templates, and the PodGroups that are made of them count.
pub(super) fn read_workload(Object { metadata, spec: workload }: Object<WorkloadSpec>) -> (Record, Meta) {
    let held =
        items(&workload.pod_groups).iter().map(|held| (bounded(&held.name), spec(&metadata, &held.policy, false)));
    (Record { held: held.collect(), ..Record::default() }, metadata)
}

fn spec(meta: &Meta, policy: &Policy, is_composite: bool) -> Spec {
    let (least, key): (fn(usize) -> Least, _) =
        if is_composite { (Least::Branches, "minGroupCount") } else { (Least::Pods, "minCount") };
    let count = policy.gang.as_ref().map(|gang| if is_composite { gang.min_group_count } else { gang.min_count });
    let spec = Spec::of(meta, Branch::whole(least(count.unwrap_or(0) as usize), Stated::default(), Vec::new()));
    match (policy.basic, count) {
        (Some(_), None) => Spec { is_void: spec.head.rules == Stated::default(), ..spec },
        (None, Some(1..)) => spec,
        (None, Some(0)) => spec.refused(malformed(key, format!("Its gang policy needs a {key} above 0"))),
        _ => spec.refused(malformed("schedulingPolicy", "Its policy must be one of basic and gang".into())),
    }
}
