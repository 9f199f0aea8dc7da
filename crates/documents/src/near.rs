//! Telling which name a mistyped one was meant to be.

use crate::error::quoted;

/// Kubernetes fields that stand side by side in one object and are spelled almost alike.
const LOOKALIKES: &[&[&str]] = &[
    &["hostIP", "hostIPs", "hostIPC", "hostPID"],
    &["podIP", "podIPs"],
    &["podCIDR", "podCIDRs"],
    &["clusterIP", "clusterIPs"],
    &["podAffinity", "nodeAffinity"],
    &["podSelector", "nodeSelector"],
    &["availableReplicas", "unavailableReplicas"],
    &["availableDevices", "unavailableDevices"],
    &["externalTrafficPolicy", "internalTrafficPolicy"],
    &["attachError", "detachError"],
    &["bool", "bools"],
    &["string", "strings"],
    &["version", "versions"],
];

/// The candidate closest to `written`, if one is close enough to offer in an error.
pub fn near_match<'c>(written: &str, candidates: impl IntoIterator<Item = &'c str>) -> Option<&'c str> {
    let written: String = folded(written).collect();
    let length = written.chars().count();
    let allowed = (length / 3).clamp(1, 3);
    candidates
        .into_iter()
        .filter_map(|candidate| {
            let name: String = folded(candidate).collect();
            if name.chars().count().abs_diff(length) > allowed {
                return None;
            }
            let distance = strsim::damerau_levenshtein(&written, &name);
            (distance <= allowed && distance < length).then_some((distance, candidate))
        })
        .min()
        .map(|(_, candidate)| candidate)
}

/// "; did you mean `x`?", or nothing.
pub(crate) fn did_you_mean(near: Option<&str>) -> String {
    near.map(|name| format!("; did you mean {}?", quoted(name))).unwrap_or_default()
}

/// Whether `key` can hardly be anything but a slip for `field`. Stricter than [`near_match`], because it judges
/// input that is otherwise valid, and most unknown keys are real fields that the caller has no use for.
pub(crate) fn is_evident_typo(key: &str, field: &str) -> bool {
    let allowed = match field.len() {
        0..5 => 0,
        5..10 => 1,
        _ => 2,
    };
    // This runs for every ignored key of a dump, so cheap tests go first. An edit changes at most two letters' bits.
    if (letters(key) ^ letters(field)).count_ones() as usize > 2 * allowed {
        return false;
    }
    folded(key).eq(folded(field))
        || (key.len().abs_diff(field.len()) <= allowed
            && !are_both_real(key, field)
            && strsim::damerau_levenshtein(key, field) <= allowed)
}

fn are_both_real(key: &str, field: &str) -> bool {
    let bounds =
        |low: &str, high: &str| low.strip_prefix("min").is_some_and(|rest| high.strip_prefix("max") == Some(rest));
    bounds(key, field)
        || bounds(field, key)
        || LOOKALIKES.iter().any(|group| group.contains(&key) && group.contains(&field))
}

/// One bit for each letter that occurs, in either case.
fn letters(name: &str) -> u32 {
    name.bytes().filter(u8::is_ascii_alphabetic).fold(0, |bits, letter| bits | 1 << (letter & 31))
}

fn folded(name: &str) -> impl Iterator<Item = char> {
    name.chars().filter(|c| !matches!(c, '_' | '-')).map(|c| c.to_ascii_lowercase())
}
