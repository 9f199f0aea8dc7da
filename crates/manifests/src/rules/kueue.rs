//! Kueue's labels on a job, and its annotations on a pod set.

use closeranks_engine::text::nearest;
use closeranks_engine::{Name, Preference, Reason, Segment};
use serde::Deserialize;

use super::{Dialect, Stated, bad_value, boolean, clipped, malformed, name, whole_number};
use crate::api::Meta;

pub(crate) const QUEUE: &str = "kueue.x-k8s.io/queue-name";
pub(crate) const PRIORITY_CLASS: &str = "kueue.x-k8s.io/priority-class";
const MAX_EXEC_TIME: &str = "kueue.x-k8s.io/max-exec-time-seconds";
const MIN_PARALLELISM: &str = "kueue.x-k8s.io/job-min-parallelism";
const INDEX_OFFSET: &str = "kueue.x-k8s.io/pod-index-offset";

const POD_SET: &str = "kueue.x-k8s.io/podset-";
const REQUIRED: &str = "kueue.x-k8s.io/podset-required-topology";
const PREFERRED: &str = "kueue.x-k8s.io/podset-preferred-topology";
const UNCONSTRAINED: &str = "kueue.x-k8s.io/podset-unconstrained-topology";
const SLICE_LEVEL: &str = "kueue.x-k8s.io/podset-slice-required-topology";
pub(crate) const SLICE_SIZE: &str = "kueue.x-k8s.io/podset-slice-size";
const SLICE_LAYERS: &str = "kueue.x-k8s.io/podset-slice-required-topology-constraints";
pub(crate) const GROUP: &str = "kueue.x-k8s.io/podset-group-name";
const KEYS: [&str; 7] = [REQUIRED, PREFERRED, UNCONSTRAINED, SLICE_LEVEL, SLICE_SIZE, SLICE_LAYERS, GROUP];
const MOST_LAYERS: usize = 3;

/// What a pod set says that takes the rest of its workload to understand.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct PodSet {
    pub group: Option<Name>,
    /// The level of slices that have no stated size.
    pub unsized_slices: Option<Name>,
}

#[derive(Deserialize)]
struct Layer {
    topology: String,
    size: u32,
}

pub(super) fn read(meta: &Meta) -> Stated {
    let mut stated = Stated { dialect: Dialect::Kueue, ..Stated::default() };
    if meta.labels.keys().chain(meta.annotations.keys()).any(|key| key.starts_with("kueue.")) {
        let outcome = [take_terms(&mut stated, meta), take_topology(&mut stated, meta)];
        outcome.into_iter().filter_map(Result::err).for_each(|reason| stated.refuse(reason));
    }
    stated
}

fn take_terms(stated: &mut Stated, meta: &Meta) -> Result<(), Reason> {
    let named = |key: &str| meta.tag(key).and_then(|value| name(key, value).ok());
    stated.foreign_queue = named(QUEUE).map(|queue| (Dialect::Kueue, queue));
    stated.hints.workload_class = named(PRIORITY_CLASS);
    let number = |key: &str, least| meta.tag(key).map(|value| whole_number(key, value, least)).transpose();
    stated.max_runtime = number(MAX_EXEC_TIME, 1)?.map(|seconds| seconds as i64 * 1000);
    stated.minimum = number(MIN_PARALLELISM, 1)?.map(|least| (least, MIN_PARALLELISM));
    // Ranks are counted from the first pod of each role anyway.
    number(INDEX_OFFSET, 0).map(drop)
}

fn take_topology(stated: &mut Stated, meta: &Meta) -> Result<(), Reason> {
    for key in meta.annotations.keys().filter(|key| !KEYS.contains(&key.as_str())) {
        let meant = key.starts_with("kueue.").then(|| intended(key)).flatten();
        if meant.is_some() || key.starts_with(POD_SET) {
            let hint = meant.map_or(String::new(), |meant| format!("; did you mean `{meant}`?"));
            return Err(malformed(key, format!("`{}` is not one of Kueue's keys{hint}", clipped(key))));
        }
    }
    if let Some(key) = KEYS.iter().find(|&&key| meta.labels.contains_key(key) && !meta.annotations.contains_key(key)) {
        return Err(malformed(key, format!("{key} is a label here; it must be an annotation")));
    }
    let get = |key: &str| meta.annotations.get(key).filter(|value| !value.trim().is_empty());
    let named = |key: &str| get(key).map(|value| name(key, value)).transpose();
    let is_free = get(UNCONSTRAINED)
        .map(|value| boolean(value).ok_or_else(|| bad_value(UNCONSTRAINED, value, "it must be true or false")));
    let is_free = is_free.transpose()? == Some(true);
    (stated.required, stated.preferred) = (named(REQUIRED)?, named(PREFERRED)?.map(Preference::Level));
    if usize::from(is_free) + usize::from(stated.required.is_some()) + usize::from(stated.preferred.is_some()) > 1 {
        let culprit = if is_free { UNCONSTRAINED } else { PREFERRED };
        return Err(malformed(
            culprit,
            "A pod set's topology is only one of required, preferred and unconstrained".into(),
        ));
    }
    stated.hints.pod_set.group = named(GROUP)?;
    if stated.hints.pod_set.group.is_some() && !stated.places() {
        return Err(malformed(GROUP, format!("{GROUP} needs {REQUIRED} or {PREFERRED} beside it")));
    }
    stated.preferred = stated.preferred.take().or(is_free.then_some(Preference::None));

    let size = get(SLICE_SIZE).map(|value| whole_number(SLICE_SIZE, value, 1)).transpose()?;
    match (get(SLICE_LAYERS), named(SLICE_LEVEL)?, size) {
        (None, None, None) => {}
        (None, Some(level), Some(size)) => stated.segments.push(Segment { size, level, required: true }),
        (None, Some(level), None) => stated.hints.pod_set.unsized_slices = Some(level),
        (None, None, Some(_)) => {
            return Err(malformed(SLICE_SIZE, format!("{SLICE_SIZE} needs {SLICE_LEVEL} beside it")));
        }
        (Some(text), None, None) => stated.segments = layers(text).map_err(|why| bad_value(SLICE_LAYERS, text, why))?,
        (Some(_), ..) => {
            return Err(malformed(SLICE_LAYERS, format!("{SLICE_LAYERS} excludes {SLICE_LEVEL} and {SLICE_SIZE}")));
        }
    }
    Ok(())
}

fn intended(key: &str) -> Option<&'static str> {
    let word = key.split_once('/')?.1;
    let stem = |key: &'static str| &key[POD_SET.len()..];
    let meant = nearest(word.trim_start_matches("podset-").trim_start_matches("pod-set-"), KEYS.map(stem))?;
    KEYS.into_iter().find(|&key| stem(key) == meant)
}

fn layers(text: &str) -> Result<Vec<Segment>, &'static str> {
    let layers: Vec<Layer> = (text.len() <= 4096)
        .then(|| serde_json::from_str(text).ok())
        .flatten()
        .ok_or(r#"it must be a JSON list such as [{"topology": "example.com/rack", "size": 4}]"#)?;
    if !(1..=MOST_LAYERS).contains(&layers.len()) {
        return Err("it must have from 1 to 3 layers");
    }
    if layers.iter().any(|layer| layer.size == 0 || layer.topology.is_empty()) {
        return Err("each layer needs a topology and a size above 0");
    }
    if layers.windows(2).any(|pair| !pair[0].size.is_multiple_of(pair[1].size)) {
        return Err("each size must divide the one before it");
    }
    if (1..layers.len()).any(|at| layers[..at].iter().any(|other| other.topology == layers[at].topology)) {
        return Err("it names a level twice");
    }
    let segment = |layer: Layer| Segment { size: layer.size as usize, level: layer.topology.into(), required: true };
    Ok(layers.into_iter().map(segment).collect())
}
