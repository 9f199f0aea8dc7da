//! The model of a cluster and the decisions made on it.
//!
//! A caller describes nodes, load, topologies and gangs to a [`World`], asks it for a [`Plan`], and has [`check`]
//! judge the plan before carrying it out. Nothing here reads a clock, does I/O or knows a cluster manager, and the
//! same world gives the same plan in whatever order it was described.

mod check;
mod cycle;
mod fleet;
mod model;
mod moving;
mod ordering;
mod placing;
mod plan;
mod questions;
mod queues;
mod reason;
mod repairing;
mod report;
mod reserving;
mod room;
mod tenants;
pub mod text;
mod waiting;
mod world;

pub use check::{Fault, Violation, check};
pub use fleet::{DomainView, NodeView};
pub use model::*;
pub use plan::{Assignment, Cause, Clearing, Derived, Implied, Placement, Plan, Prediction, Spread, Victim, Wait};
pub use questions::{Audit, Audited, Lie, Whole};
pub use reason::{Excess, Exclusion, Few, Hint, Limit, Moves, Reason, Shortfall};
pub use report::{Eviction, Obstacle, Obstacles, Protection, QueueReport, Reservation, Rights};
pub use world::World;
