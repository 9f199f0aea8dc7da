//! Manifests in, gangs and reasons out.

mod budgets;
mod clearings;
mod cluster;
mod devices;
mod failures;
mod filters;
mod groups;
mod kinds;
mod levels;
mod limits;
mod mistakes;
mod moves;
mod neighbours;
mod policies;
mod pricing;
mod queues;
mod redacting;
mod requests;
mod stage;
mod support;
mod terms;
mod vacancies;
mod volumes;
mod workloads;
