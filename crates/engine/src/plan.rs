//! What one cycle decided.

use crate::{GangId, Name, Reason};

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Plan {
    /// In the order that the gangs were served.
    pub placements: Vec<Placement>,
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
