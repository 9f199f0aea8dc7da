//! The commands that need no cluster, run as a user runs them.

mod commands;
mod examples;
mod lint;
mod sharing;
mod support;
mod text;
