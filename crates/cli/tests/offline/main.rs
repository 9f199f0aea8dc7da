//! The commands that need no cluster, run as a user runs them.

mod agent;
mod audit;
mod commands;
mod examples;
mod lint;
mod nccl;
mod sharing;
mod support;
mod text;
mod topology;
