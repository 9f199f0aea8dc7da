//! Which devices are whose, and what that leaves for each node to offer.

use std::sync::Arc;

use closeranks_engine::{GangId, Node, Placement, Reason, Resources};

use super::Index;
use super::needs::Needs;
use crate::devices::{Claims, Record};
use crate::kind::Key;
use crate::pod::Pod;
use crate::template::Template;

#[derive(Default)]
pub(super) struct Devices {}

impl Devices {
    pub fn are_leaving(&self, _node: &str) -> bool {
        false
    }

    pub fn next_deadline(&self) -> Option<closeranks_engine::Millis> {
        None
    }

    pub fn has_work(&self) -> bool {
        false
    }
}

impl Index {
    pub(super) fn settle_devices(&mut self, _: &mut super::assemble::Assembled) {}

    pub(super) fn set_device_object(&mut self, _key: &Key, _record: Option<Record>) {}

    /// Called before each round of assembling gangs, while `self.stale` holds those that will be.
    pub(super) fn review_devices(&mut self) {}

    /// Adds to a node that the world is about to be told of.
    pub(super) fn equip(&self, _node: &mut Node) {}

    pub(super) fn add_device_needs(
        &self,
        _id: &GangId,
        template: &Template,
        _pod: Option<&Pod>,
        _needs: &mut Needs,
    ) -> Result<(), Reason> {
        match template.traits.claims == Claims::default() {
            true => Ok(()),
            false => Err(Reason::Unsupported {
                culprit: "resourceClaims".into(),
                what: "a resource claim (resourceClaims)".into(),
            }),
        }
    }

    pub(super) fn add_device_load(&self, _pod: &Pod, _load: &mut Arc<Resources>) {}

    /// Called for a placement that has passed the checker, before any of it is promised. `false` drops it, and the gang
    /// is planned again, so something must have changed that keeps the same placement from coming back.
    pub(super) fn choose_devices(&mut self, _placement: &Placement) -> bool {
        true
    }

    /// Called after any change to a pod, or to its promise.
    pub(super) fn track_devices(&mut self, _key: &Key, _before: Option<&Pod>) {}

    pub(super) fn has_its_devices(&self, _pod: &Pod) -> bool {
        true
    }
}
