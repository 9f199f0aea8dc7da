//! What lint needs to know of a gang, beyond what the engine does.

use closeranks_engine::{Gang, GangId, Reason};

use super::Index;
use crate::kind::Key;
use crate::workloads::{self, Workload};

impl Index {
    /// Of all objects but nodes and pods.
    pub(crate) fn keys(&self) -> impl Iterator<Item = &Key> {
        self.known.values().flatten()
    }

    /// What its owner, its group or its pods declare.
    pub(crate) fn workload_of(&self, id: &GangId) -> Option<Workload> {
        let from_pods = || workloads::from_pods(&Vec::from_iter(self.roster(id)?.members().map(|(_, member)| member)));
        self.entries.get(id)?.workload.as_deref().cloned().or_else(from_pods)
    }

    pub(crate) fn impediments(&mut self, gang: &Gang, with_nodes: bool) -> Vec<Reason> {
        self.world.impediments(gang, with_nodes)
    }
}
