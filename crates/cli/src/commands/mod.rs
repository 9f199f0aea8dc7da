//! One file for each subcommand.

pub mod crds;
pub mod demo;
pub mod plan;
pub mod run;
