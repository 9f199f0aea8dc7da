//! Plain values that describe a cluster and its work.

mod filter;
mod gang;
mod node;
mod queue;
mod relation;
mod resources;
mod settings;
mod topology;
mod work;

pub use filter::{Confinement, Effect, Labels, NodeFilter, Requirement, Subject, Taint, Test, Toleration};
pub use gang::{
    Gang, GangId, Group, MAX_MEMBERS, MAX_SHAPES, Member, MemberState, Minimum, Preference, Segment, Shape, Tie,
};
pub use node::{Closure, GPU_PRODUCT_LABELS, Node};
pub use queue::{
    Amounts, Customs, DEFAULT_QUEUE, DEFAULT_QUEUE_ALIAS, Disruption, Earmark, Guard, History, MAX_QUEUE_DEPTH, Queue,
    Reclaim, Survival, Terms,
};
pub use relation::{Bond, Relation, Skew, crowd, is_crowd};
pub use resources::{CPU, MEMORY, POD_SLOTS, Resources, describe, is_accelerator};
pub use settings::{Defragment, Settings};
pub use topology::{Figures, HOST, HOST_LABEL, IN_DOUBT, Level, Link, MAX_LEVELS, Topology, TopologyError};
pub use work::{Patience, Timing, Work};

/// A shared, immutable string.
pub type Name = std::sync::Arc<str>;

/// Milliseconds since the Unix epoch, or since the start of a simulation.
pub type Millis = i64;
