//! The `closeranks.dev/` annotations. They are our own, so a key that is not known is a mistake.

use closeranks_cost::{LayoutSpec, Model};
pub(crate) use closeranks_engine::text::duration;
use closeranks_engine::text::nearest;
use closeranks_engine::{
    DEFAULT_QUEUE, DEFAULT_QUEUE_ALIAS, Disruption, MAX_LEVELS, Patience, Preference, Reason, Segment,
};

use super::{
    ASSIGNED_INDEX, CLAIMED, Checkpoint, SUSPENDED, Stated, bad_value, clipped, malformed, name, whole_number,
};
use crate::api::Meta;

pub(crate) const GANG: &str = "closeranks.dev/gang";
pub(crate) const GANG_SIZE: &str = "closeranks.dev/gang-size";
pub(crate) const ROLE: &str = "closeranks.dev/role";
pub(crate) const RANK: &str = "closeranks.dev/rank";
pub(crate) const QUEUE: &str = "closeranks.dev/queue";
const CHECKPOINTED: &str = "closeranks.dev/checkpointed";
const MIN_MEMBERS: &str = "closeranks.dev/min-members";

const DOMAIN: &str = "closeranks.dev";
/// These may be labels as well, so that pods can be selected by them.
const LABELS: [&str; 5] = ["queue", "gang", "gang-size", "role", "rank"];
const ANNOTATIONS: [&str; 12] = [
    "checkpoint-every",
    "checkpointed",
    "required",
    "preferred",
    "segments",
    "min-members",
    "topology",
    "disruption",
    "max-runtime",
    "model",
    "parallelism",
    "wait",
];

pub(super) fn read(meta: &Meta) -> Stated {
    let mut stated = Stated { checkpoint: checkpoint(meta), ..Stated::default() };
    let entries =
        meta.annotations.iter().map(|entry| (entry, false)).chain(meta.labels.iter().map(|entry| (entry, true)));
    for ((key, value), is_label) in
        entries.filter(|((key, _), _)| ![ASSIGNED_INDEX, SUSPENDED, CLAIMED].contains(&key.as_str()))
    {
        // A dot is the usual slip for the slash.
        let Some((domain, word)) = key.split_once('/').or_else(|| key.rsplit_once('.')) else { continue };
        let known = || LABELS.into_iter().chain(ANNOTATIONS);
        let outcome = if domain == DOMAIN && key.contains('/') && known().any(|known| known == word) {
            match is_label && !LABELS.contains(&word) {
                true => Err(malformed(key, format!("{key} is a label here; it must be an annotation"))),
                false => take(&mut stated, key, word, value),
            }
        } else if domain == DOMAIN || (domain.starts_with(['c', 'C']) && is_misspelt(domain, word)) {
            let hint =
                nearest(word, known()).map_or(String::new(), |meant| format!("; did you mean `{DOMAIN}/{meant}`?"));
            Err(malformed(key, format!("`{}` is not one of closeranks' keys{hint}", clipped(key))))
        } else {
            Ok(())
        };
        if outcome.is_err() && nearest(word, known()) == Some("disruption") {
            stated.disruption = Some(Disruption::Never);
        }
        outcome.unwrap_or_else(|reason| stated.refuse(reason));
    }
    stated
}

fn is_misspelt(domain: &str, word: &str) -> bool {
    let stem = domain.split('.').next().unwrap_or(domain);
    // Someone else's keys may name the product, as `closeranks.example.com/role` does.
    let is_ours = domain.split('.').count() <= 2;
    is_ours && (ANNOTATIONS.contains(&word) || LABELS.contains(&word)) && nearest(stem, ["closeranks"]).is_some()
}

fn take(stated: &mut Stated, key: &str, word: &str, value: &str) -> Result<(), Reason> {
    match word {
        "required" => stated.required = Some(name(key, value)?),
        "preferred" if value.trim() == "none" => stated.preferred = Some(Preference::None),
        "preferred" => stated.preferred = Some(Preference::Level(name(key, value)?)),
        "topology" => stated.topology = Some(name(key, value)?),
        "min-members" => stated.minimum = Some((whole_number(key, value, 1)?, MIN_MEMBERS)),
        "segments" if value.split(',').count() > MAX_LEVELS || value.len() > 4096 => {
            return Err(bad_value(key, value, "it lists more segments than a topology can have levels"));
        }
        "segments" => stated.segments = Segment::parse_list(value).map_err(|why| bad_value(key, value, &why))?,
        "disruption" => stated.disruption = Some(Disruption::parse(value).map_err(|why| bad_value(key, value, &why))?),
        "parallelism" | "model" if value.len() > 4096 => return Err(bad_value(key, value, "it is too long")),
        "parallelism" => stated.layout = Some(LayoutSpec::parse(value).map_err(|why| bad_value(key, value, &why))?),
        "model" => stated.model = Some(Model::parse(value).map_err(|why| bad_value(key, value, &why))?),
        "wait" if value.trim() == "auto" => stated.wait = Some(Patience::Auto),
        "wait" => {
            let wait =
                duration(value).ok_or_else(|| bad_value(key, value, "it must be a duration such as 30m, or auto"))?;
            stated.wait = Some(Patience::For(wait));
        }
        "max-runtime" => {
            let promise = duration(value).filter(|&promise| promise > 0);
            stated.max_runtime =
                Some(promise.ok_or_else(|| bad_value(key, value, "it must be a duration such as 90m or 4h"))?);
        }
        "checkpoint-every" => {
            let every = duration(value).filter(|&every| every > 0);
            stated.checkpoint_every =
                Some(every.ok_or_else(|| bad_value(key, value, "it must be a duration such as 30m"))?);
        }
        "queue" => {
            let queue = name(key, value)?;
            if !is_same_queue(stated.queue.get_or_insert_with(|| queue.clone()), &queue) {
                return Err(malformed(key, format!("{key} is both a label and an annotation here, and they differ")));
            }
        }
        _ => {}
    }
    Ok(())
}

pub(crate) fn is_same_queue(a: &str, b: &str) -> bool {
    a == b || [a, b].iter().all(|name| [DEFAULT_QUEUE, DEFAULT_QUEUE_ALIAS].contains(name))
}

/// Jobs write this as they run, so a slip in it must not make them invalid.
pub(crate) fn checkpoint(meta: &Meta) -> Option<Checkpoint> {
    let value = meta.annotations.get(CHECKPOINTED)?;
    let time = value.trim().parse::<jiff::Timestamp>().map(|time| time.as_millisecond());
    Some(time.map_err(|_| {
        format!("{CHECKPOINTED} is ignored: `{}` is not a time such as 2026-01-31T12:00:00Z", clipped(value)).into()
    }))
}
