//! What one cycle decided.

use std::fmt;
use std::ops::Range;

use crate::text::counted;
use crate::{GangId, Name, Reason};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// In the order that the gangs were served.
    pub placements: Vec<Placement>,
    /// Room to be made, in the same order. Each gang is placed by a later cycle, once its victims have left.
    pub clearings: Vec<Clearing>,
    /// The gangs that were tried and got nothing.
    pub waits: Vec<Wait>,
}

/// Nodes for members of one gang, to be given all together.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Placement {
    pub gang: GangId,
    /// By rank.
    pub assignments: Vec<Assignment>,
    /// The search ran out of steps before it could rule out a larger or more compact placement.
    pub cut_short: bool,
    /// The rules that were derived from the gang's layout or the topology's slices, and kept.
    pub derived: Vec<Derived>,
}

/// A placement that will fit once its victims, and what is leaving already, have gone.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Clearing {
    pub placement: Placement,
    /// By name. There may be none.
    pub victims: Vec<Victim>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Victim {
    pub gang: GangId,
    /// The bound members that go, ascending.
    pub ranks: Vec<usize>,
    /// If not, the rest keep their nodes: these are optional members, or segments that a repair moves.
    pub whole: bool,
    pub cause: Cause,
    /// The GPU-milliseconds that it is expected to lose: its work since it last saved, and a restart.
    pub lost: u64,
    /// For [`Cause::Defragment`], the nodes that are held for it. A gang that is its own victim moves to its clearing's.
    pub home: Option<Placement>,
}

/// The right by which a victim is evicted.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Cause {
    /// It has a lower priority in the same queue.
    Priority,
    /// Its queue is above its quota, and the other gang stays within its own.
    Quota,
    Opportunistic,
    /// It was let onto reserved nodes, and has overrun its promise.
    Overrun,
    /// It was lent reserved nodes.
    Lent,
    /// It is opportunistic, and a repair needs its nodes.
    Spare,
    /// It is moved, to bring free room together.
    Defragment,
    /// It moves itself, or some of its segments, to where a lost member can be replaced.
    Repair,
    /// It moves itself to a faster placement.
    Tighten,
}

impl Cause {
    /// What the room is made for, as programs are told. These never change.
    pub fn code(self) -> &'static str {
        match self {
            Cause::Priority | Cause::Opportunistic => "preempt",
            Cause::Quota | Cause::Overrun | Cause::Lent => "reclaim",
            Cause::Defragment | Cause::Tighten => "defragment",
            Cause::Spare | Cause::Repair => "repair",
        }
    }

    /// Whether nodes are held for the victim.
    pub fn is_move(self) -> bool {
        matches!(self, Cause::Defragment | Cause::Repair | Cause::Tighten)
    }
}

/// Why a rule that nobody stated holds.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Implied {
    Tensor,
    Expert,
    Slice,
}

/// Each tensor or expert group in the layout over these ranks lies in one NVLink domain, or the ranks lie in one slice.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Derived {
    pub kind: Implied,
    pub ranks: Range<usize>,
}

/// What the cost model expects of a gang where it is, and on the placement that an empty cluster would give it.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Prediction {
    pub step_s: f64,
    pub best_step_s: f64,
    /// Its model is not stated, so only the ratio means anything.
    pub model_assumed: bool,
}

impl Prediction {
    pub fn slowdown(&self) -> f64 {
        self.step_s / self.best_step_s
    }
}

/// "predicted slowdown 1.17x, 1.463 s a step".
impl fmt::Display for Prediction {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "predicted slowdown {:.2}x", self.slowdown())?;
        match self.model_assumed {
            true => f.write_str(" for a typical model"),
            false => write!(f, ", {:.3} s a step", self.step_s),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Assignment {
    pub rank: usize,
    pub node: Name,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Wait {
    pub gang: GangId,
    pub reason: Reason,
}

/// The domains of one level that a gang's bound members lie in.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Spread {
    pub level: Name,
    /// In the order of their lowest ranks. A name may repeat, under different parents.
    pub domains: Vec<Name>,
    /// The members whose nodes lack the level's label.
    pub unlabelled: usize,
}

/// "rack r3", "2 racks", "1 rack and 3 pods in none".
impl fmt::Display for Spread {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.domains[..], self.unlabelled) {
            ([], _) => write!(f, "no {}", self.level),
            ([only], 0) => write!(f, "{} {only}", self.level),
            (several, 0) => f.write_str(&counted(several.len() as u64, &self.level)),
            (some, pods) => {
                write!(f, "{} and {} in none", counted(some.len() as u64, &self.level), counted(pods as u64, "pod"))
            }
        }
    }
}
