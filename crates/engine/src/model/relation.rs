//! Where a pod may be, given where other pods are.
//!
//! A *crowd* is a set of pods, such as those that a selector matches or those that use a host port. A pod says that it
//! is in one by requesting 1 of a resource that [`crowd`] names. Nodes have no limit on those, and count them like any
//! load, so a crowd follows every placement, eviction and reservation with no bookkeeping of its own.

use super::{HOST_LABEL, Labels, Name};

const PREFIX: char = '#';

/// The resource that stands for a set of pods. No real resource has such a name.
pub fn crowd(name: &str) -> Name {
    format!("{PREFIX}{name}").into()
}

pub fn is_crowd(resource: &str) -> bool {
    resource.starts_with(PREFIX)
}

/// A rule between a pod and a crowd, over the nodes that share a label's value.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Relation {
    pub bond: Bond,
    pub crowd: Name,
    /// A node label. If it is empty, all nodes share one value.
    pub key: Name,
    /// Completes "3 nodes barred by …".
    pub what: Name,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Bond {
    /// None of the crowd may share the value. A node without the label passes.
    ///
    /// The rule binds only the pod that has it, so whoever describes pods gives the crowd the reverse rule.
    Apart,
    /// One of the crowd must. The first of a crowd may be on any node with the label.
    Near,
    Spread(Skew),
}

/// With the pod added, its value may have at most `most` more of the crowd than the value with the fewest.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Skew {
    pub most: u32,
    /// With fewer values than this, the fewest counts as 0.
    pub least_domains: u32,
    /// Only the nodes that the pod's selector and node affinity admit are counted.
    pub selected_only: bool,
    /// Only those whose taints it tolerates.
    pub tolerated_only: bool,
}

impl Relation {
    /// It only keeps pods off one another's node, whatever its labels.
    pub fn is_on_host(&self) -> bool {
        self.bond == Bond::Apart && &*self.key == HOST_LABEL
    }

    pub fn value<'a>(&'a self, labels: &'a Labels) -> Option<&'a Name> {
        if self.key.is_empty() { Some(&self.key) } else { labels.get(&self.key) }
    }
}
