//! Dynamic resource allocation.

mod choices;
mod domains;
mod lifetimes;
mod objects;
mod selectors;
