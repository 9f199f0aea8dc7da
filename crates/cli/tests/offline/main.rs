//! The commands that need no cluster, run as a user runs them.

mod agent;
mod audit;
mod commands;
mod examples;
mod lint;
mod manual;
mod nccl;
mod settings;
mod sharing;
mod snapshots;
mod support;
mod text;
mod topology;
