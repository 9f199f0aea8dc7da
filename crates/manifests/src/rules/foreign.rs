//! Other schedulers' gang and topology rules, which are recognised only so that they are never silently ignored.

use closeranks_engine::Reason;

use crate::api::Meta;

/// The start of a label's or annotation's key, and what it stands for.
const MARKS: [(&str, &str); 9] = [
    ("kai.scheduler/subgroup-name", "a KAI PodGroup"),
    ("kai.scheduler/skip-podgrouper", "a KAI PodGroup"),
    ("kueue.x-k8s.io/pod-group-name", "a Kueue pod group"),
    ("scheduling.k8s.io/group-name", "a Volcano PodGroup"),
    ("scheduling.volcano.sh/group-", "a Volcano PodGroup"),
    ("scheduling.x-k8s.io/pod-group", "a coscheduling PodGroup"),
    ("pod-group.scheduling.sigs.k8s.io", "a coscheduling PodGroup"),
    ("yunikorn.apache.org/task-group", "a YuniKorn task group"),
    ("grove.io/podgang", "a Grove PodGang"),
];

/// KAI's annotations for sharing a GPU. They have no prefix, so people's own labels and longer keys look like them.
const FRACTIONS: [&str; 3] = ["gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"];

pub(super) fn unsupported(meta: &Meta) -> Option<Reason> {
    let marked =
        meta.annotations.keys().chain(meta.labels.keys()).find_map(|key| {
            MARKS.iter().find(|(start, _)| key.starts_with(start)).map(|&(_, what)| (key.as_str(), what))
        });
    let fraction = || FRACTIONS.into_iter().find(|&key| meta.annotations.contains_key(key));
    let (key, what) = marked.or_else(|| Some((fraction()?, "a fraction of a GPU")))?;
    Some(Reason::Unsupported { culprit: key.into(), what: format!("{what} ({key})") })
}
