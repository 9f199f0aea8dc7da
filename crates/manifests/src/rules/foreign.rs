//! Other schedulers' gang and topology rules, which are recognised only so that they are never silently ignored.

use closeranks_engine::Reason;

use crate::api::Meta;

/// The start of a label's or annotation's key, and what it stands for.
const MARKS: [(&str, &str); 15] = [
    ("kai.scheduler/subgroup-name", "a KAI PodGroup"),
    ("kai.scheduler/skip-podgrouper", "a KAI PodGroup"),
    ("gpu-fraction", "a fraction of a GPU"),
    ("gpu-memory", "a fraction of a GPU"),
    ("kueue.x-k8s.io/podset-required-topology", "a Kueue topology rule"),
    ("kueue.x-k8s.io/podset-slice-", "a Kueue topology rule"),
    ("kueue.x-k8s.io/pod-group-name", "a Kueue pod group"),
    ("scheduling.k8s.io/group-name", "a Volcano PodGroup"),
    ("scheduling.volcano.sh/group-", "a Volcano PodGroup"),
    ("scheduling.x-k8s.io/pod-group", "a coscheduling PodGroup"),
    ("pod-group.scheduling.sigs.k8s.io", "a coscheduling PodGroup"),
    ("yunikorn.apache.org/task-group", "a YuniKorn task group"),
    ("grove.io/podgang", "a Grove PodGang"),
    ("leaderworkerset.sigs.k8s.io/name", "a LeaderWorkerSet"),
    ("alpha.jobset.sigs.k8s.io/exclusive-topology", "JobSet's exclusive topology"),
];

pub(super) fn unsupported(meta: &Meta) -> Option<Reason> {
    meta.annotations.keys().chain(meta.labels.keys()).find_map(|key| {
        let (_, what) = MARKS.iter().find(|(start, _)| key.starts_with(start))?;
        Some(Reason::Unsupported { culprit: key.as_str().into(), what: format!("{what} ({key})") })
    })
}
