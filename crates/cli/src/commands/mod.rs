//! One file or folder for each subcommand, and what several share.

pub mod capacity;
mod cluster;
pub mod crds;
pub mod demo;
mod dry_run;
pub mod estimate;
pub mod lint;
mod needs;
pub mod plan;
pub mod run;
mod serving;
pub mod settings;
pub mod simulate;
pub mod status;
pub mod survey;
pub mod why;
