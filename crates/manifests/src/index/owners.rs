//! Owner objects, and the gangs that they declare.

use closeranks_engine::GangId;

use super::Index;
use crate::kind::Key;
use crate::pod::Pod;
use crate::workloads::Declaration;

#[derive(Default)]
pub(super) struct Owners {}

impl Index {
    /// Every pod as it was read comes through here.
    pub(super) fn adopt_pod(&mut self, key: &Key, pod: Option<Pod>) {
        self.offer_pod(key, pod);
    }

    pub(super) fn set_owner(&mut self, key: &Key, declaration: Option<Declaration>) {
        let id = GangId { name: key.name.clone(), namespace: key.namespace.clone(), kind: key.kind.name().into() };
        self.offer_workload(id, declaration.and_then(|declaration| declaration.workload).map(Box::new));
    }
}
