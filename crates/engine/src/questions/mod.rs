//! Answers that are worked out when somebody asks, and that no decision depends on.

mod demand;
mod forecast;
mod obstacles;
mod prospects;
mod queues;

pub(crate) use demand::Cutoffs;
