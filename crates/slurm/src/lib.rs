//! Reads a running Slurm, and steers its jobs onto the nodes that the engine chooses.
//!
//! Each round takes a [`Snapshot`], works out a [`Decision`] from that alone, and carries out its orders. All that must
//! outlive a round is in a [`Note`] on each job, so a placer that is killed and one that goes on are alike.

mod act;
mod ask;
mod comment;
mod decide;
mod features;
mod note;
mod picture;
mod placer;
mod programs;
pub mod read;
mod spares;
pub mod words;

pub use decide::{Action, Decision, Mode, Order, decide};
pub use note::{Note, Stage};
pub use picture::{Picture, TOPOLOGY};
pub use placer::{Placer, hand_back};
pub use read::{Job, JobState, Node, Site, Snapshot};
pub use spares::Spares;

use closeranks_engine::{Millis, Name, Settings};

use programs::output;

/// What a job's comment begins with if the job is for closeranks.
pub const MARK: &str = "closeranks:";
/// The resource that counts a node's GPUs of all types.
pub const GPUS: &str = "gres/gpu";

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error(
        "cannot run {program}: {cause}\nhint: run this where Slurm's commands work, such as on the controller or a login node"
    )]
    Missing { program: String, cause: std::io::Error },
    #[error("`{command}` failed: {answer}")]
    Failed { command: String, answer: String },
    #[error("cannot read the output of `{command}`: {problem}")]
    Unreadable { command: &'static str, problem: String },
    #[error("{0}")]
    Setting(String),
}

/// What an operator chooses.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `None` is Slurm's default partition.
    pub partition: Option<String>,
    /// In place of the one that Slurm has loaded.
    pub fabric: Option<closeranks_fabric::Fabric>,
    /// The level whose domains are joined by NVLink.
    pub nvlink: Option<Name>,
    /// The model of GPU, in place of what each node's type of GRES suggests.
    pub gpu: Option<Name>,
    pub spares: Option<Spares>,
    /// How long a released job may keep its nodes without starting.
    pub start_within: Millis,
    pub settings: Settings,
}
