//! KAI Scheduler's annotations for topology, minimum and segments, and its labels for the queue and the priority.

use closeranks_engine::text::nearest;
use closeranks_engine::{Preference, Reason, Segment};

use super::{Dialect, Stated, clipped, malformed, name, whole_number};
use crate::api::Meta;

const TOPOLOGY: &str = "kai.scheduler/topology";
const REQUIRED: &str = "kai.scheduler/topology-required-placement";
const PREFERRED: &str = "kai.scheduler/topology-preferred-placement";
const MIN_MEMBER: &str = "kai.scheduler/batch-min-member";
const SEGMENT_SIZE: &str = "kai.scheduler/segment-size";
const SEGMENT_REQUIRED: &str = "kai.scheduler/segment-topology-required-placement";
const SEGMENT_PREFERRED: &str = "kai.scheduler/segment-topology-preferred-placement";
const KEYS: [&str; 7] = [TOPOLOGY, REQUIRED, PREFERRED, MIN_MEMBER, SEGMENT_SIZE, SEGMENT_REQUIRED, SEGMENT_PREFERRED];
const QUEUE: &str = "kai.scheduler/queue";
const PREEMPTIBILITY: &str = "kai.scheduler/preemptibility";
const NODE_POOL: &str = "kai.scheduler/node-pool";
const CLASSES: [&str; 2] = ["priorityClassName", "ray.io/priority-class-name"];
const PREFIX: &str = "kai.scheduler/";

pub(super) fn read(meta: &Meta) -> Stated {
    let mut stated = Stated { dialect: Dialect::Kai, ..Stated::default() };
    take(&mut stated, meta).unwrap_or_else(|reason| stated.refuse(reason));
    stated.foreign_queue = meta.labels.get(QUEUE).and_then(|queue| Some((Dialect::Kai, name(QUEUE, queue).ok()?)));
    let label = |key: &str| name(key, meta.labels.get(key)?).ok();
    stated.hints.kai_class = CLASSES.into_iter().find_map(label);
    stated.hints.project = label("project")
        .map(|project| label(NODE_POOL).map_or(project.clone(), |pool| format!("{project}-{pool}").into()));
    stated.preemptible = match label(PREEMPTIBILITY).as_deref() {
        Some("preemptible") => Some(true),
        Some("non-preemptible") => Some(false),
        Some(other) => {
            let other = clipped(other);
            stated
                .warnings
                .push(format!("{PREEMPTIBILITY} is ignored: `{other}` is not preemptible or non-preemptible"));
            None
        }
        None => None,
    };
    stated
}

/// KAI has many keys that say nothing of placement, so only one that looks like a rule's is taken for a mistake.
fn intended(key: &str) -> Option<&'static str> {
    let mut words = KEYS.map(|key| &key[PREFIX.len()..]).into_iter();
    let (domain, word) = key.split_once('/')?;
    if key.starts_with(PREFIX) {
        let shortened = word.contains("required") || word.contains("preferred") || word == "min-member";
        nearest(word, words.clone()).or_else(|| words.find(|known| shortened && known.contains(word)))
    } else {
        words.find(|&known| known == word).filter(|_| nearest(domain, [&PREFIX[..PREFIX.len() - 1]]).is_some())
    }
}

fn take(stated: &mut Stated, meta: &Meta) -> Result<(), Reason> {
    for key in meta.annotations.keys().filter(|key| !KEYS.contains(&key.as_str())) {
        if let Some(meant) = intended(key) {
            let problem = format!("`{}` is not one of KAI's keys; did you mean `{PREFIX}{meant}`?", clipped(key));
            return Err(malformed(key, problem));
        }
    }
    if let Some(key) =
        KEYS.into_iter().find(|&key| meta.labels.contains_key(key) && !meta.annotations.contains_key(key))
    {
        return Err(malformed(key, format!("{key} is a label here; it must be an annotation")));
    }
    // Charts often render an unset rule as an empty string, which KAI takes as no rule.
    let get = |key: &str| meta.annotations.get(key).filter(|value| !value.trim().is_empty());
    let named = |key: &str| get(key).map(|value| name(key, value)).transpose();
    stated.topology = named(TOPOLOGY)?;
    stated.required = named(REQUIRED)?;
    stated.preferred = named(PREFERRED)?.map(Preference::Level);
    stated.minimum =
        get(MIN_MEMBER).map(|value| whole_number(MIN_MEMBER, value, 0)).transpose()?.map(|n| (n.max(1), MIN_MEMBER));

    let size = get(SEGMENT_SIZE).map(|value| whole_number(SEGMENT_SIZE, value, 1)).transpose()?;
    for (key, required) in [(SEGMENT_REQUIRED, true), (SEGMENT_PREFERRED, false)] {
        let Some(level) = named(key)? else { continue };
        let size = size.ok_or_else(|| malformed(key, format!("{key} needs {SEGMENT_SIZE} beside it")))?;
        stated.segments.push(Segment { size, level, required });
    }
    if size.is_some() && stated.segments.is_empty() {
        stated.warnings.push(format!("{SEGMENT_SIZE} has no segment placement beside it, so it places nothing"));
    }
    Ok(())
}
