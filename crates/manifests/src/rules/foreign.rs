//! Other schedulers' keys that belong to no dialect's file.

use closeranks_engine::Reason;

use crate::api::Meta;

/// KAI's annotations for sharing a GPU. They have no prefix, so people's own labels and longer keys look like them.
const FRACTIONS: [&str; 3] = ["gpu-fraction", "gpu-memory", "gpu-fraction-num-devices"];
const GROUP_MIN_MEMBER: &str = "scheduling.volcano.sh/group-min-member";

/// A rule that is recognised only so that it is never silently ignored, or a minimum that is no number.
pub(super) fn unsupported(meta: &Meta) -> Option<Reason> {
    let fraction = FRACTIONS.into_iter().find(|&key| meta.annotations.contains_key(key));
    let fraction =
        fraction.map(|key| Reason::Unsupported { culprit: key.into(), what: format!("a fraction of a GPU ({key})") });
    min_member(meta).and_then(Result::err).or(fraction)
}

/// The size of the group that Volcano would make of an owner's pods.
pub(super) fn minimum(meta: &Meta) -> Option<(usize, &'static str)> {
    Some((min_member(meta)?.ok()?.max(1), GROUP_MIN_MEMBER))
}

fn min_member(meta: &Meta) -> Option<Result<usize, Reason>> {
    meta.annotations.get(GROUP_MIN_MEMBER).map(|value| super::whole_number(GROUP_MIN_MEMBER, value, 0))
}
