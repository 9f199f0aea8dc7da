//! Kubernetes objects, translated into the engine's model.
//!
//! A [`Reader`] turns one object into a compact [`Object`]. An [`Index`] takes those in any order and keeps the engine's
//! world current. `closeranks plan` feeds it from [`files`], and `closeranks run` from watches. The [`Scope`]
//! tells which, since what files leave out must be assumed.

mod api;
mod budget;
mod crd;
mod detection;
pub mod devices;
pub mod files;
pub mod groups;
mod index;
mod kind;
mod limits;
pub mod lint;
mod membership;
mod neighbours;
mod node;
mod pod;
pub mod policies;
mod quantity;
mod queue;
mod reader;
mod record;
mod redact;
mod requests;
mod rules;
mod scope;
mod selector;
pub mod storage;
mod template;
mod topologies;
pub mod workloads;

pub use crd::definitions;
pub use detection::Detection;
pub use index::{Cycle, DriftFinding, EvictedPod, Index, Outcome, Roster, VolumeChore};
pub use kind::{Key, Kind};
pub use membership::Membership;
pub use pod::{Phase, Pod, Promise};
pub use reader::{Object, Reader};
pub use record::object_name as record_name;
pub use rules::{ASSIGNED_INDEX, CLAIMED, SUSPENDED};
pub use scope::Scope;

/// The `schedulerName` served unless another is asked for.
pub const SCHEDULER_NAME: &str = "closeranks";
