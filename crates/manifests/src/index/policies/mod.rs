//! Other schedulers' queues and topologies, as they bear on nodes and gangs.

use closeranks_engine::{Gang, GangId, Name, Node, Reason};

use super::Index;
use super::needs::Needs;
use crate::kind::Key;
use crate::policies::Record;
use crate::template::Template;
use crate::workloads::Workload;

#[derive(Default)]
pub(super) struct Policies {}

impl Policies {
    pub fn has_work(&self) -> bool {
        false
    }
}

impl Index {
    pub(super) fn set_policy(&mut self, _key: &Key, _record: Option<Record>) {}

    /// Called before gangs are assembled.
    pub(super) fn review_policies(&mut self) {}

    /// Sees each node as it was read, before it is kept.
    pub(super) fn relabel(&mut self, _name: &Name, _node: Option<&mut Node>) {}

    pub(super) fn add_policy_needs(
        &self,
        _id: &GangId,
        _workload: &Workload,
        _template: &Template,
        _needs: &mut Needs,
    ) -> Result<(), Reason> {
        Ok(())
    }

    /// Called once the gang has its members, its tree and its priority.
    pub(super) fn settle_dialect(
        &self,
        _gang: &mut Gang,
        _workload: &Workload,
        _warnings: &mut Vec<String>,
    ) -> Option<Reason> {
        None
    }

    /// Whether a suspended workload only waits for an admission that is closeranks' to give.
    pub(super) fn admits(&self, _workload: &Workload) -> bool {
        false
    }
}
