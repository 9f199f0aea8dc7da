//! One file or folder for each subcommand, and what several share.

pub mod audit;
pub mod capacity;
mod cluster;
pub mod config;
pub mod crds;
pub mod demo;
mod dry_run;
pub mod estimate;
mod failures;
mod format;
pub mod lint;
pub mod logging;
mod needs;
mod output;
pub mod plan;
pub mod run;
mod serving;
pub mod settings;
pub mod simulate;
pub mod slurm;
pub mod snapshot;
pub mod status;
pub mod survey;
pub mod topology;
pub mod why;
