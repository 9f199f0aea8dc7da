//! Keeps in the cluster what a restart could not work out again, and what `kubectl get` shows.

pub(crate) mod records;
pub(crate) mod statuses;

pub(crate) use records::Records;
pub(crate) use statuses::Statuses;
