//! Joins workloads and pods to the groups that they name, before they become gangs.

use closeranks_engine::GangId;

use super::Index;
use crate::groups::Record;
use crate::kind::Key;
use crate::pod::Pod;
use crate::workloads::Workload;

#[derive(Default)]
pub(super) struct Groups {}

impl Groups {
    pub fn has_work(&self) -> bool {
        false
    }
}

impl Index {
    pub(super) fn set_group(&mut self, _key: &Key, _record: Option<Record>) {}

    /// Every workload that an owner declares comes through here.
    pub(super) fn offer_workload(&mut self, id: GangId, workload: Option<Box<Workload>>) {
        self.set_workload(id, workload);
    }

    /// And every pod as it was read.
    pub(super) fn offer_pod(&mut self, key: &Key, pod: Option<Pod>) {
        self.set_pod(key, pod);
    }

    /// Called before each round of assembling gangs.
    pub(super) fn review_groups(&mut self) {}
}
