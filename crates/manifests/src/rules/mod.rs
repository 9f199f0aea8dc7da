//! The rules that users state in annotations, in any dialect, read into one form.

mod foreign;
mod kai;
pub(crate) mod kueue;
mod merging;
mod native;
pub(crate) mod volcano;

use std::collections::BTreeMap;

use closeranks_cost::{LayoutSpec, Model};
use closeranks_engine::text::nearest;
use closeranks_engine::{Disruption, Group, Millis, Name, Patience, Preference, Reason, Segment};
use serde::Deserialize;
use serde::de::IgnoredAny;

pub(crate) use native::{GANG, GANG_SIZE, QUEUE, RANK, ROLE, checkpoint, duration, is_same_queue};

use crate::api::Meta;

/// Written on a pod as it is bound: its index within its role, so that a restarted scheduler seats it as before.
pub const ASSIGNED_INDEX: &str = "closeranks.dev/assigned-index";
/// Written on an owner while closeranks has it suspended. The value is the version of this convention, `v1`.
pub const SUSPENDED: &str = "closeranks.dev/suspended";
/// A label on the pods of a job that closeranks has taken over from Kueue, with the same value. It is also the name of
/// the scheduling gate that keeps other schedulers off them.
pub const CLAIMED: &str = "closeranks.dev/claimed";

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Dialect {
    #[default]
    Native,
    /// Its levels are node labels, which no Topology need list.
    Labels,
    Kai,
    Kueue,
    Volcano,
}

impl Dialect {
    /// "KAI's".
    pub fn owner(self) -> &'static str {
        match self {
            Dialect::Native => "closeranks'",
            Dialect::Labels => "Kubernetes'",
            Dialect::Kai => "KAI's",
            Dialect::Kueue => "Kueue's",
            Dialect::Volcano => "Volcano's",
        }
    }
}

/// When a job says that it last saved its work, or a warning that this is not understood.
pub(crate) type Checkpoint = Result<Millis, Name>;

/// What has a meaning only beside other objects, or other parts of the workload.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Hints {
    /// Kueue's WorkloadPriorityClass.
    pub workload_class: Option<Name>,
    /// KAI's labels for a class and a queue. They have no prefix, so they may be anybody's.
    pub kai_class: Option<Name>,
    pub project: Option<Name>,
    pub pod_set: kueue::PodSet,
}

/// What one object's metadata says.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Stated {
    pub dialect: Dialect,
    pub topology: Option<Name>,
    pub required: Option<Name>,
    pub preferred: Option<Preference>,
    pub segments: Vec<Segment>,
    /// With the key that stated it.
    pub minimum: Option<(usize, &'static str)>,
    pub layout: Option<LayoutSpec>,
    pub model: Option<Model>,
    pub wait: Option<Patience>,
    pub max_runtime: Option<Millis>,
    pub checkpoint_every: Option<Millis>,
    pub queue: Option<Name>,
    /// Another scheduler's queue. For Kueue that is a LocalQueue.
    pub foreign_queue: Option<(Dialect, Name)>,
    /// A PriorityClass for the whole gang, which goes before its pods' own.
    pub priority_class: Option<Name>,
    /// In another scheduler's words; `disruption` goes before it.
    pub preemptible: Option<bool>,
    pub hints: Hints,
    /// `Never` if it is malformed, so that a slip gets nothing evicted.
    pub disruption: Option<Disruption>,
    pub checkpoint: Option<Checkpoint>,
    /// The first mistake; failing that, the first rule that is not supported.
    pub obstacle: Option<Reason>,
    pub warnings: Vec<String>,
}

impl Stated {
    pub fn read(meta: &Meta) -> Stated {
        let mut stated = native::read(meta);
        for other in [kai::read(meta), kueue::read(meta), volcano::read(meta)] {
            if other.has_placement() && stated.has_placement() {
                let [first, second] = [stated.dialect, other.dialect].map(Dialect::owner);
                stated
                    .warnings
                    .push(format!("it has both {first} and {second} topology annotations; {first} are used"));
            }
            stated.minimum = stated.minimum.or(other.minimum);
            stated.inherit(&other);
        }
        stated.minimum = stated.minimum.or(foreign::minimum(meta));
        stated.refuse(foreign::unsupported(meta));
        stated
    }

    /// As [`places`](Self::places), or with a size still to come.
    pub fn has_placement(&self) -> bool {
        self.places() || self.hints.pod_set.unsized_slices.is_some()
    }

    /// Whether it says anything about where pods go.
    pub fn places(&self) -> bool {
        self.required.is_some() || self.preferred.is_some() || !self.segments.is_empty()
    }

    /// The levels that it names.
    pub fn levels(&self) -> impl Iterator<Item = &Name> {
        let preferred = self.preferred.iter().filter_map(|preference| match preference {
            Preference::Level(level) => Some(level),
            Preference::None => None,
        });
        self.required.iter().chain(preferred).chain(self.segments.iter().map(|segment| &segment.level))
    }

    /// A group with these placement rules.
    pub fn group(&self, name: String, ranks: std::ops::Range<usize>) -> Group {
        let (required, preferred, segments) = (self.required.clone(), self.preferred.clone(), self.segments.clone());
        Group { name: name.into(), ranks, required, preferred, segments, ..Group::default() }
    }

    /// Keeps the [`worst`] of its obstacle and this one.
    pub fn refuse(&mut self, reason: impl Into<Option<Reason>>) {
        self.obstacle = worst([self.obstacle.take(), reason.into()]);
    }
}

/// The fields that a block of rules has beside those that are read.
#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
pub(crate) struct Strays(BTreeMap<String, Option<IgnoredAny>>);

impl Strays {
    pub fn mistake(&self, block: &str, known: &[&str]) -> Option<Reason> {
        let (key, _) = self.0.iter().find(|(_, value)| value.is_some())?;
        let begins_alike = |known: &&str| key.get(..5).is_some_and(|start| known.starts_with(start));
        let hint = match nearest(key, known.iter().copied()).or_else(|| known.iter().copied().find(begins_alike)) {
            Some(meant) => format!("did you mean `{meant}`?"),
            None => format!("there are {}", known.join(", ")),
        };
        Some(malformed(block, format!("Its {block} has no field `{}`; {hint}", clipped(key))))
    }
}

/// The first mistake, or else the first reason of any kind.
pub(crate) fn worst(reasons: impl IntoIterator<Item = Option<Reason>>) -> Option<Reason> {
    reasons.into_iter().flatten().min_by_key(|reason| !reason.is_invalid())
}

pub(crate) fn malformed(culprit: &str, problem: String) -> Reason {
    Reason::Malformed { culprit: culprit.into(), problem }
}

fn bad_value(key: &str, value: &str, why: &str) -> Reason {
    malformed(key, format!("The annotation {key} has the value `{}`: {why}", clipped(value)))
}

pub(crate) fn whole_number(key: &str, value: &str, least: usize) -> Result<usize, Reason> {
    let number = value.trim().parse::<u32>().ok().map(|number| number as usize).filter(|&number| number >= least);
    number.ok_or_else(|| bad_value(key, value, &format!("it must be a whole number from {least} up")))
}

/// As Go's `ParseBool`.
fn boolean(value: &str) -> Option<bool> {
    match value.trim() {
        "1" | "t" | "T" | "true" | "True" | "TRUE" => Some(true),
        "0" | "f" | "F" | "false" | "False" | "FALSE" => Some(false),
        _ => None,
    }
}

/// Values end up in conditions and events, which are small.
pub(crate) fn clipped(value: &str) -> String {
    const SHOWN: usize = 80;
    let ellipsis = if value.chars().count() > SHOWN { "…" } else { "" };
    value.chars().take(SHOWN).chain(ellipsis.chars()).collect()
}

fn name(key: &str, value: &str) -> Result<Name, Reason> {
    // A label key, which is the longest thing that can name a level or a topology, has at most 317 characters.
    match value.trim() {
        "" => Err(bad_value(key, value, "it must not be empty")),
        name if name.len() > 317 => Err(bad_value(key, value, "it is too long to be a name")),
        name => Ok(name.into()),
    }
}
