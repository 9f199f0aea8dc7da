//! Which pods are ours to place.

use crate::api::{Meta, PodSpec};

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Scope {
    /// Every workload given, whatever scheduler it names, as if its pods all existed.
    Files,
    Cluster(Served),
}

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Served {
    /// The pods that name one of these schedulers.
    pub names: Vec<String>,
}

impl Scope {
    pub fn cluster(names: Vec<String>) -> Scope {
        Scope::Cluster(Served { names })
    }

    /// Empty for files.
    pub fn names(&self) -> &[String] {
        match self {
            Scope::Files => &[],
            Scope::Cluster(served) => &served.names,
        }
    }

    /// Whether a scheduling gate holds a pod for closeranks, rather than from it.
    pub(crate) fn lifts(&self, _gate: &str) -> bool {
        false
    }

    pub(crate) fn serves(&self, _meta: &Meta, spec: &PodSpec) -> bool {
        *self == Scope::Files || self.names().contains(&spec.scheduler_name)
    }
}
