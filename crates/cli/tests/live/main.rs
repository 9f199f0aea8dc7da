//! `closeranks run` against a real control plane, with only the rights that the chart gives it.
//!
//! A cluster takes seconds to start, so a test runs several related checks in one, each in a region of its own.

mod asking;
mod auditing;
mod devices;
mod difference;
mod drifting;
mod election;
mod faults;
mod groups;
mod installing;
mod kinds;
mod moving;
mod operating;
mod outages;
mod owners;
mod placing;
mod policies;
mod preempting;
mod queues;
mod recovering;
mod refusals;
mod reserving;
mod restarts;
mod snapshots;
mod stage;
mod upgrading;
mod user;
mod volumes;
mod workloads;
