//! The state of sharing, for whoever shows or stores it.

use crate::{Amounts, Assignment, Cause, Disruption, GangId, History, Millis, Name, Queue};

#[derive(Clone, Debug, PartialEq)]
pub struct QueueReport {
    pub name: Name,
    /// Its ancestors, the root first, and then itself. Only itself if a parent is missing or they form a cycle.
    pub path: Vec<Name>,
    /// `None` for the default queue if it is not described, and for a queue that gangs name but that does not exist.
    pub described: Option<Queue>,
    /// Why its gangs cannot start: it does not exist, or it or an ancestor is invalid. A whole sentence.
    pub problem: Option<String>,
    /// Of accelerators and of every resource that some quota or limit names. Like the counts, with its descendants'.
    pub used: Amounts,
    /// The part of that above its quota, for the resources that quotas count.
    pub borrowed: Amounts,
    /// What the minimums of its waiting gangs ask for.
    pub wanted: Amounts,
    pub running: usize,
    pub waiting: usize,
    /// Set if it has a half-life.
    pub history: Option<History>,
}

/// What holds for a gang once its queue has had its say.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rights {
    /// The queue that its use counts toward.
    pub queue: Name,
    pub priority: i32,
    pub disruption: Disruption,
}

/// Nodes kept for a waiting gang as the work on them ends.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reservation {
    pub gang: GangId,
    /// For its minimum, by rank.
    pub assignments: Vec<Assignment>,
    pub since: Millis,
    /// When the nodes will be free, if all work in the way has promised an end and none has overrun.
    pub start: Option<Millis>,
    /// Work that promises to end by then may use the nodes.
    pub backfill_until: Millis,
    /// The gangs that must end first, the last to end first.
    pub behind: Vec<GangId>,
    /// The nodes on which other load, such as another scheduler's pods, must end too.
    pub behind_others_on: Vec<Name>,
    /// The GPU-milliseconds that it has kept idle behind work with no known end.
    pub idled: u64,
    /// When that reached its bound, and the nodes were opened to work that the gang may evict.
    pub lent: Option<Millis>,
}

/// The members of a victim that have yet to leave.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Eviction {
    /// Ascending.
    pub ranks: Vec<usize>,
    /// If not, the gang shrinks and keeps running, or a repair moves some of its segments.
    pub whole: bool,
    pub cause: Cause,
    pub for_gang: GangId,
    pub since: Millis,
}

/// The least work that would have to end for a gang to start.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Obstacles {
    pub gangs: Vec<Obstacle>,
    /// The nodes on which other load, such as another scheduler's pods, is in the way.
    pub others_on: Vec<Name>,
    /// The lowest priority with which the gang would evict its way in now, if its queue allows one.
    pub priority_needed: Option<i32>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Obstacle {
    pub gang: GangId,
    pub rights: Rights,
    pub accelerators: u64,
    /// Its promised end, which may have passed.
    pub ends: Option<Millis>,
    /// `None` if the waiting gang may evict it, though that alone makes too little room.
    pub protection: Option<Protection>,
}

/// Why one gang may not evict another.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Protection {
    /// The waiting gang never preempts, or is opportunistic and the other is not.
    NoRight,
    /// The other is marked so.
    Marked(Disruption),
    /// They share a queue, and the other's priority is no lower.
    Priority,
    /// The other's queue, or this ancestor of it, is within its quota.
    WithinQuota(Name),
    /// The waiting gang would be above its own queue's quota.
    Borrowing,
    /// The other's queue is invalid or gone.
    QueueUnusable,
    MinRuntime {
        until: Millis,
    },
    Budget(Name),
    /// Room was made for it a moment ago.
    JustStarted,
    /// It did not stop when it was last evicted.
    Unresponsive,
}
