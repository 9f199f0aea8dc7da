//! Which pods are ours to place.

use crate::api::{Meta, PodSpec};
use crate::kind::Kind;
use crate::policies::Selection;
use crate::policies::claim::{self, ADMISSION_GATE, DEFAULT_LOCAL_QUEUE, GATES, TOPOLOGY_GATE};
use crate::rules::kueue::QUEUE;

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
    /// The jobs that are taken over from Kueue.
    pub kueue: Vec<Selection>,
}

impl Scope {
    pub fn cluster(names: Vec<String>) -> Scope {
        Scope::claiming(names, Vec::new())
    }

    pub fn claiming(names: Vec<String>, kueue: Vec<Selection>) -> Scope {
        Scope::Cluster(Served { names, kueue })
    }

    /// Empty for files.
    pub fn names(&self) -> &[String] {
        match self {
            Scope::Files => &[],
            Scope::Cluster(served) => &served.names,
        }
    }

    /// Whether closeranks admits any of Kueue's jobs. If not, Kueue's queues are Kueue's business.
    pub(crate) fn reads_kueue(&self) -> bool {
        !matches!(self, Scope::Cluster(served) if served.kueue.is_empty())
    }

    /// Whether the jobs of a LocalQueue are to be taken over.
    pub(crate) fn claims(&self, namespace: &str, queue: &str) -> bool {
        matches!(self, Scope::Cluster(served) if served.kueue.iter().any(|some| some.covers(namespace, queue)))
    }

    pub(crate) fn claims_object(&self, meta: &Meta) -> bool {
        self.claims(&meta.namespace, meta.tag(QUEUE).unwrap_or(DEFAULT_LOCAL_QUEUE))
    }

    /// Whether a scheduling gate holds a pod for closeranks, rather than from it.
    pub(crate) fn lifts(&self, gate: &str) -> bool {
        self.reads_kueue() && GATES.contains(&gate)
    }

    pub(crate) fn serves(&self, meta: &Meta, spec: &PodSpec) -> bool {
        let is_named = *self == Scope::Files || self.names().contains(&spec.scheduler_name);
        if *self == Scope::Files || !self.reads_kueue() {
            return is_named;
        }
        let is_gated = |name: &str| spec.scheduling_gates.iter().any(|gate| gate.name == name);
        // The pod of an owner that is read would wait for that owner to be ours.
        let is_plain = || {
            meta.owner()
                .is_none_or(|owner| Kind::find(&owner.api_version, &owner.kind).is_none() && owner.kind != "ReplicaSet")
        };
        let is_free = || is_named || (spec.scheduler_name == claim::DEFAULT_SCHEDULER && is_plain());
        match is_gated(ADMISSION_GATE) {
            _ if claim::is_marked(meta) => true,
            // Any other pod that Kueue holds is not ours until Kueue lets it go.
            true => self.claims_object(meta) && is_free(),
            false => is_named && !is_gated(TOPOLOGY_GATE),
        }
    }
}
