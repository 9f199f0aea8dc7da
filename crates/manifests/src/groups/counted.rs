//! Groups that are only a number of pods: coscheduling's, in all its spellings, and Kueue's groups of plain pods.

use closeranks_engine::Reason;
use serde::Deserialize;

use super::joins::tag;
use super::{Branch, Family, GroupKind, Join, Least, Record, Spec};
use crate::api::Meta;
use crate::rules::{Stated, malformed, whole_number};

const GROUP_LABELS: [&str; 3] =
    ["scheduling.x-k8s.io/pod-group", "pod-group.scheduling.sigs.k8s.io", "pod-group.scheduling.sigs.k8s.io/name"];
const MIN_AVAILABLE: &str = "pod-group.scheduling.sigs.k8s.io/min-available";

const KUEUE_GROUP: &str = "kueue.x-k8s.io/pod-group-name";
const KUEUE_COUNT: &str = "kueue.x-k8s.io/pod-group-total-count";
const KUEUE_INDEX: &str = "kueue.x-k8s.io/pod-group-pod-index";
const KUEUE_INDEX_LABEL: &str = "kueue.x-k8s.io/pod-group-pod-index-label";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodGroup {
    metadata: Meta,
    spec: GroupSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupSpec {
    min_member: Option<u32>,
}

pub(super) fn read(PodGroup { metadata, spec }: PodGroup) -> (Record, Meta) {
    let least = spec.min_member.map_or(Least::All, |least| Least::Pods(least as usize));
    (Record::of(Spec::of(&metadata, Branch::whole(least, Stated::default(), Vec::new()))), metadata)
}

pub(super) fn join(meta: &Meta) -> Option<Result<Join, Reason>> {
    let Some(name) = GROUP_LABELS.into_iter().find_map(|key| tag(meta, key)) else {
        return tag(meta, KUEUE_GROUP).map(|name| kueue(meta, name));
    };
    Some(match tag(meta, MIN_AVAILABLE) {
        Some(count) => whole_number(MIN_AVAILABLE, count, 0)
            .map(|count| Join { count: Some(count), ..Join::new(Family::Labelled, name) }),
        None => Ok(Join::object(GroupKind::Coscheduling, name, None)),
    })
}

fn kueue(meta: &Meta, name: &str) -> Result<Join, Reason> {
    let count = tag(meta, KUEUE_COUNT).ok_or_else(|| {
        malformed(KUEUE_GROUP, format!("{KUEUE_GROUP} needs {KUEUE_COUNT} beside it, to say how many pods to wait for"))
    })?;
    let index = tag(meta, tag(meta, KUEUE_INDEX_LABEL).unwrap_or(KUEUE_INDEX)).and_then(|index| index.parse().ok());
    Ok(Join { count: Some(whole_number(KUEUE_COUNT, count, 1)?), index, ..Join::new(Family::Kueue, name) })
}

/// The group that has no object, from what its pods and templates say, the oldest first.
pub(crate) fn stated_by<'a>(family: Family, mut joins: impl Iterator<Item = &'a Join>) -> Spec {
    if family == Family::YuniKorn {
        let described = joins.find_map(|join| join.spec.as_deref().cloned());
        return described.unwrap_or_else(|| Spec { is_void: true, ..Spec::default() });
    }
    let mut counts: Vec<_> = joins.filter_map(|join| join.count).collect();
    counts.sort_unstable();
    let (least, most) = (counts.first().copied().unwrap_or(0), counts.last().copied().unwrap_or(0));
    let mut spec = Spec { root: Branch::whole(Least::Pods(least), Stated::default(), Vec::new()), ..Spec::default() };
    let key = if family == Family::Kueue { KUEUE_COUNT } else { MIN_AVAILABLE };
    spec.refuse((least != most).then(|| malformed(key, format!("Its pods disagree on {key}: {least} and {most}"))));
    spec
}
