//! Manifests in, gangs and reasons out.

mod cluster;
mod filters;
mod levels;
mod mistakes;
mod pricing;
mod requests;
mod support;
mod workloads;
