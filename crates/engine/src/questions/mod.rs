//! Answers that are worked out when somebody asks, and that no decision depends on.

mod audit;
mod demand;
mod forecast;
mod fragments;
mod obstacles;
mod prospects;
mod queues;

pub use audit::{Audit, Audited, Lie, Whole};
pub(crate) use demand::Cutoffs;
