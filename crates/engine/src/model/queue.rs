//! How teams share a cluster, and the terms on which a gang takes part.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::ops::Range;
use std::sync::LazyLock;

use super::{Millis, Name};
use crate::text::nearest;

/// The queue of gangs that name none. It exists without being described.
pub const DEFAULT_QUEUE: &str = "default";
/// Another name for [`DEFAULT_QUEUE`], unless a queue of this name is described.
pub const DEFAULT_QUEUE_ALIAS: &str = "default-queue";
pub const MAX_QUEUE_DEPTH: usize = 16;

/// Amounts by resource, in the units of [`Resources`](super::Resources). Here 0 is not the same as unset.
pub type Amounts = BTreeMap<Name, u64>;

#[derive(Clone, Debug, PartialEq)]
pub struct Queue {
    pub parent: Option<Name>,
    /// Guaranteed, and lent while unused.
    pub quota: Amounts,
    pub limit: Amounts,
    /// Its share of the surplus against its siblings'. With 0 it gets only what no sibling wants.
    pub weight: f64,
    /// Who may submit, if its ancestors agree. A name that ends in `*` is a prefix.
    pub namespaces: Option<Vec<Name>>,
    /// A higher priority counts as this one. The lowest among its ancestors holds.
    pub max_priority: Option<i32>,
    /// The same for what gangs claim in [`Terms::disruption`].
    pub max_protection: Option<Disruption>,
    /// For gangs that state none. This and the fields below come from the nearest ancestor if unset.
    pub disruption: Option<Disruption>,
    /// How long its gangs run before they may be evicted.
    pub min_runtime: Option<Millis>,
    /// If set, past use counts toward its share, and fades by half in this time.
    pub half_life: Option<Millis>,
    /// Why its description could not be read. Completes the sentence "the queue is invalid: …".
    pub fault: Option<String>,
    /// Set for a queue that keeps another scheduler's meaning.
    pub customs: Option<Customs>,
}

/// Where other schedulers' queues differ from closeranks' own. Nothing here is inherited.
#[derive(Clone, Debug, PartialEq)]
pub struct Customs {
    /// All that its quota and its share count. What its quota names counts for no other queue.
    pub counts: BTreeSet<Name>,
    /// The part of its quota that is never lent: it counts as used against its ancestors' limits.
    pub kept: Amounts,
    /// Among siblings that have their quota, the highest is served first, whatever the weights. Others have 0.
    pub priority: i32,
    /// Takes the place of `min_runtime` against other queues.
    pub min_runtime_for_reclaim: Option<Millis>,
    /// Whether its gangs evict those of lower priority in it.
    pub preempts: bool,
    pub reclaims: Reclaim,
    /// Whether its gangs give back what they borrowed.
    pub is_reclaimable: bool,
    /// It neither reclaims nor is reclaimed from outside the tree that it is in.
    pub is_sealed: bool,
    /// Whether work that cannot be preempted may go beyond the quota.
    pub protected_may_borrow: bool,
}

impl Customs {
    /// A quota that is never exceeded. Reports leave it out.
    pub const UNLIMITED: u64 = u64::MAX;

    /// With the rights of closeranks' own queues.
    pub fn counting(counts: BTreeSet<Name>) -> Self {
        Customs {
            counts,
            kept: Amounts::new(),
            priority: 0,
            min_runtime_for_reclaim: None,
            preempts: true,
            reclaims: Reclaim::Any,
            is_reclaimable: true,
            is_sealed: false,
            protected_may_borrow: false,
        }
    }
}

/// Which borrowers a gang that stays within its quota may evict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reclaim {
    Never,
    LowerPriority,
    Any,
}

/// What some members take of a resource also counts under another name, on which queues may have quotas and limits.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Earmark {
    pub ranks: Range<usize>,
    pub resource: Name,
    /// Made by [`Earmark::name`].
    pub name: Name,
}

impl Earmark {
    /// "nvidia.com/gpu (spot)".
    pub fn name(resource: &str, pool: &str) -> Name {
        format!("{resource} ({pool})").into()
    }

    /// The resource and the pool, if this is such a name.
    pub fn split(name: &str) -> Option<(&str, &str)> {
        name.strip_suffix(')')?.split_once(" (")
    }
}

impl Default for Queue {
    fn default() -> Self {
        Queue {
            parent: None,
            quota: Amounts::new(),
            limit: Amounts::new(),
            weight: 1.0,
            namespaces: None,
            max_priority: None,
            max_protection: None,
            disruption: None,
            min_runtime: None,
            half_life: None,
            fault: None,
            customs: None,
        }
    }
}

/// What may be done to a running gang, from the least protected to the most.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Disruption {
    Opportunistic,
    PreemptibleMovable,
    #[default]
    Preemptible,
    Movable,
    Never,
}

impl Disruption {
    /// Reads what [`Display`](fmt::Display) writes. The error completes the sentence "the value is wrong: …".
    pub fn parse(text: &str) -> Result<Disruption, String> {
        const WORDS: [&str; 4] = ["preemptible", "movable", "never", "opportunistic"];
        let words: Vec<_> = text.split(',').map(str::trim).collect();
        match words[..] {
            ["opportunistic"] => Ok(Disruption::Opportunistic),
            ["preemptible", "movable"] | ["movable", "preemptible"] => Ok(Disruption::PreemptibleMovable),
            ["preemptible"] => Ok(Disruption::Preemptible),
            ["movable"] => Ok(Disruption::Movable),
            ["never"] => Ok(Disruption::Never),
            _ => Err(match words.iter().filter(|word| !WORDS.contains(word)).find_map(|word| nearest(word, WORDS)) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "it must be preemptible, movable, both with a comma, never or opportunistic".into(),
            }),
        }
    }

    pub fn is_preemptible(self) -> bool {
        self <= Disruption::Preemptible
    }

    pub fn is_movable(self) -> bool {
        matches!(self, Disruption::Opportunistic | Disruption::PreemptibleMovable | Disruption::Movable)
    }

    /// The most of this that `cap` allows. A gang that agreed to be moved still does.
    pub fn capped(self, cap: Disruption) -> Disruption {
        match (self, cap) {
            (Disruption::Movable, Disruption::Preemptible) => Disruption::PreemptibleMovable,
            _ => self.min(cap),
        }
    }
}

/// As users write it.
impl fmt::Display for Disruption {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(match self {
            Disruption::Opportunistic => "opportunistic",
            Disruption::PreemptibleMovable => "preemptible,movable",
            Disruption::Preemptible => "preemptible",
            Disruption::Movable => "movable",
            Disruption::Never => "never",
        })
    }
}

/// What a gang says of sharing. Its queue may allow less.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Terms {
    pub queue: Name,
    pub disruption: Option<Disruption>,
    /// It waits rather than evict.
    pub never_preempts: bool,
    pub guards: Vec<Guard>,
    pub survives: Survival,
    /// Gangs of one shape and queue must have the same.
    pub earmarks: Vec<Earmark>,
}

/// What a gang's owner comes back from. Only that is done to it for a move.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub enum Survival {
    Nothing,
    /// All its members being stopped together.
    Whole,
    /// That, or any of them being stopped.
    #[default]
    Parts,
}

impl Default for Terms {
    fn default() -> Self {
        static DEFAULT: LazyLock<Name> = LazyLock::new(|| DEFAULT_QUEUE.into());
        Terms {
            queue: DEFAULT.clone(),
            disruption: None,
            never_preempts: false,
            guards: Vec::new(),
            survives: Survival::default(),
            earmarks: Vec::new(),
        }
    }
}

/// Bound members that a disruption budget counts.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Guard {
    /// As told to [`World::set_budget`](crate::World::set_budget), such as `namespace/name`.
    pub budget: Name,
    /// Ascending.
    pub ranks: Vec<usize>,
}

/// A queue's past use: for each resource, a mean over time in which older moments weigh less.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct History {
    pub at: Millis,
    pub mean: BTreeMap<Name, f64>,
}
