//! Why a gang waits, as values. Every place that shows a reason renders the same value with [`Display`](std::fmt).

mod render;
mod sharing;

use crate::{Cause, Closure, GangId, Implied, Millis, Name, Protection, Resources};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Reason {
    /// No placement exists now.
    NoRoom(Box<Shortfall>),
    /// It could start, but waits up to `wait` after its submission for a better placement. `wider` is the widest level
    /// at which it would span more than it need: its name, the domains that it would use now, and the fewest.
    HoldingOut {
        wait: Millis,
        wider: Option<(Name, u32, u32)>,
        slowdown_percent: Option<u32>,
    },
    /// The search stopped looking, which is not the same as "does not fit".
    SearchLimit {
        steps: u64,
    },
    /// Members that must share a domain are bound in different ones, so no other can join them.
    AlreadySplit {
        level: Name,
        nodes: [Name; 2],
    },
    UnknownLevel {
        level: Name,
        topology: Name,
        nearest: Option<Name>,
        known: Vec<Name>,
    },
    UnknownTopology {
        name: Name,
        nearest: Option<Name>,
    },
    /// `culprit` is the key or value to point at in the user's file.
    Malformed {
        culprit: Name,
        problem: String,
    },
    /// A hard constraint that cannot be evaluated yet.
    Unsupported {
        culprit: Name,
        what: String,
    },
    /// It needs another object, which is missing or not ready. `what` completes "It waits for …".
    Awaiting {
        culprit: Name,
        what: String,
    },
    MembersMissing {
        present: usize,
        needed: usize,
    },
    Gated {
        pods: usize,
        gate: Name,
    },
    Suspended,
    OwnerMissing {
        kind: Name,
        name: Name,
    },
    BindRefused {
        pod: Name,
        node: Name,
        answer: String,
    },
    /// Its bound members are being stopped, so that it can start again whole.
    Releasing,
    UnknownQueue {
        name: Name,
        nearest: Option<Name>,
    },
    /// `queue` is the gang's own or an ancestor.
    InvalidQueue {
        queue: Name,
        problem: String,
    },
    NotAdmitted {
        queue: Name,
        namespace: Name,
    },
    OverLimit(Box<Excess>),
    /// It cannot be preempted, so it may not borrow.
    OverQuota(Box<Excess>),
    /// It would fit but for a reservation. `start` is the holder's.
    Reserved {
        holder: GangId,
        start: Option<Millis>,
        /// It could have the nodes if it promised to end by then.
        backfill_until: Option<Millis>,
    },
    /// Its nodes are chosen and held, and these gangs are leaving them.
    MakingRoom {
        victims: Few<GangId>,
    },
    Evicted {
        for_gang: GangId,
        cause: Cause,
    },
    /// The checker rejected the placement that the search found.
    FailedCheck {
        fault: String,
    },
}

/// The first of some names, and how many there are in all.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Few<T> {
    pub first: Vec<T>,
    pub count: usize,
}

impl<T> FromIterator<T> for Few<T> {
    fn from_iter<I: IntoIterator<Item = T>>(all: I) -> Self {
        const SHOWN: usize = 3;
        let mut all = all.into_iter().fuse();
        let first: Vec<_> = all.by_ref().take(SHOWN).collect();
        Few { count: first.len() + all.count(), first }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Moves {
    pub gangs: Few<GangId>,
    pub accelerators: u64,
    /// If not, they would exceed the hour's budget.
    pub is_dry_run: bool,
}

/// A gang that would take a queue past a bound.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Excess {
    pub queue: Name,
    pub resource: Name,
    pub need: u64,
    pub used: u64,
    pub bound: u64,
    /// The gang has its minimum, and these are further members.
    pub growing: bool,
}

/// The rule that binds, with its numbers.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Shortfall {
    /// The group that the rule is on; empty for the whole gang.
    pub group: Name,
    pub limit: Limit,
    /// For a gang that can never fit, what would bind on an empty cluster, if that is something else.
    pub ceiling: Option<Limit>,
    /// Set if the rule was not stated, but follows from the gang's layout or the topology's slices.
    pub derived: Option<Implied>,
    /// What each of the pods in question requests, if they are alike.
    pub pod: Option<Resources>,
    /// How many nodes are of no use to those pods, or of less than their accelerators suggest, by cause.
    pub exclusions: Vec<(Exclusion, u32)>,
    /// Whether the gang would fit if all other work ended; `None` if the search could not tell.
    pub waiting_helps: Option<bool>,
    pub hint: Option<Hint>,
    /// The gang has its minimum, and these are further members.
    pub growing: bool,
    /// The gangs on the nodes that it has reserved, or else in the domain that comes closest to holding it.
    pub in_the_way: Option<Few<GangId>>,
    /// What alone keeps it from evicting its way in.
    pub protection: Option<Protection>,
    /// For a gang that is bound in part and could otherwise move: the budget that forbids it, if that is why it does not.
    pub unmoved: Option<Option<Name>>,
    /// The moves that would start it, and that are not made.
    pub moves: Option<Moves>,
    /// If it holds a reservation: on how many nodes, and when they should be free.
    pub reserved: Option<(usize, Option<Millis>)>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Limit {
    Cluster {
        need: u32,
        fits: u32,
    },
    /// `best` is the roomiest domain of the level and the pods that it fits; `total` counts all such domains.
    Domain {
        level: Name,
        need: u32,
        best: Option<(Name, u32)>,
        total: u32,
    },
    /// Bound members fix the domain. `domain` is `None` if their node has lost the level's label.
    Pinned {
        level: Name,
        domain: Option<Name>,
        need: u32,
        fits: u32,
    },
    /// Counts segments. `within` is the wider level that all must share, and its best domain.
    Segments {
        level: Name,
        size: u32,
        need: u32,
        fits: u32,
        within: Option<(Name, Name)>,
    },
    /// Counts the GPUs of unlike pods, against those free in the cluster or in the best domain of the level `within`.
    Accelerators {
        need: u64,
        free: u64,
        within: Option<Name>,
    },
    /// A relation among its own pods, which says what it is, lets only so many of them be placed.
    Related {
        need: u32,
        fits: u32,
        what: Name,
    },
    /// Each role and rule can be met alone, but not all at once.
    Combination {
        pods: u32,
        within: Option<Name>,
    },
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Exclusion {
    Selector,
    Closed(Closure),
    Taint(Name),
    /// By a [`Relation`](crate::Relation), which says what it is.
    Related(Name),
    /// It takes one pod, and a relation of that to the next bars more.
    OnePod(Name),
    /// By a [`Confinement`](crate::Confinement), likewise.
    Confined(Name),
    MissingLabel(Name),
    /// Its labels are not believed.
    InDoubt,
    /// Its domain has a slice in use without it.
    Spare,
    /// It is in a domain with slices, and the gang goes to the nodes that are in none.
    Sliced,
    /// It has room, which is kept for another gang.
    Held,
    /// Too little of this resource for even one pod.
    Short(Name),
    /// Some pods fit, but this resource runs out before the accelerators do.
    Limited(Name),
}

/// The smallest change found that would start the gang now.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Hint {
    /// Ask for `to` in place of `from`; for no level if `to` is `None`.
    Widen {
        from: Name,
        to: Option<Name>,
    },
    Shrink {
        members: usize,
    },
}

impl Reason {
    /// A name for programs to match on. These never change.
    pub fn code(&self) -> &'static str {
        match self {
            Reason::NoRoom(shortfall) => match shortfall.limit {
                _ if shortfall.waiting_helps == Some(false) => "never_fits",
                Limit::Cluster { .. } | Limit::Accelerators { within: None, .. } => "insufficient_capacity",
                Limit::Domain { need, total, .. } if total < need => "insufficient_capacity",
                Limit::Pinned { .. } => "domain_full",
                Limit::Domain { .. } | Limit::Segments { .. } | Limit::Accelerators { .. } => "fragmented",
                Limit::Combination { .. } | Limit::Related { .. } => "no_arrangement",
            },
            Reason::HoldingOut { .. } => "holding_out",
            Reason::SearchLimit { .. } => "search_limit",
            Reason::AlreadySplit { .. } => "already_split",
            Reason::UnknownLevel { .. } => "unknown_level",
            Reason::UnknownTopology { .. } => "unknown_topology",
            Reason::Malformed { .. } => "malformed",
            Reason::Unsupported { .. } => "unsupported",
            Reason::Awaiting { .. } => "awaiting",
            Reason::MembersMissing { .. } => "members_missing",
            Reason::Gated { .. } => "gated",
            Reason::Suspended => "suspended",
            Reason::OwnerMissing { .. } => "owner_missing",
            Reason::BindRefused { .. } => "bind_refused",
            Reason::Releasing => "releasing",
            Reason::UnknownQueue { .. } => "unknown_queue",
            Reason::InvalidQueue { .. } => "invalid_queue",
            Reason::NotAdmitted { .. } => "not_admitted",
            Reason::OverLimit(_) => "queue_limit",
            Reason::OverQuota(_) => "queue_quota",
            Reason::Reserved { .. } => "reserved",
            Reason::MakingRoom { .. } => "making_room",
            Reason::Evicted { .. } => "evicted",
            Reason::FailedCheck { .. } => "failed_check",
        }
    }

    /// Whether the gang's description is at fault, rather than the state of the cluster.
    pub fn is_invalid(&self) -> bool {
        matches!(self, Reason::UnknownLevel { .. } | Reason::UnknownTopology { .. } | Reason::Malformed { .. })
    }

    /// Whether more nodes, or different ones, could change the answer.
    pub fn depends_on_nodes(&self) -> bool {
        matches!(self, Reason::NoRoom(_) | Reason::SearchLimit { .. } | Reason::AlreadySplit { .. })
    }

    pub(crate) fn may_pass_with_room(&self) -> bool {
        self.depends_on_nodes()
            || matches!(self, Reason::HoldingOut { .. } | Reason::Reserved { .. } | Reason::MakingRoom { .. })
    }

    /// The key or value in the user's description that the reason is about.
    pub fn culprit(&self) -> Option<&str> {
        match self {
            Reason::UnknownLevel { level: word, .. }
            | Reason::UnknownTopology { name: word, .. }
            | Reason::UnknownQueue { name: word, .. }
            | Reason::Malformed { culprit: word, .. }
            | Reason::Awaiting { culprit: word, .. }
            | Reason::Unsupported { culprit: word, .. } => Some(word),
            _ => None,
        }
    }
}
