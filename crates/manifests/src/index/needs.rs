//! All that a pod asks of a node: what its own spec says, and what follows from other objects.

use std::sync::Arc;

use closeranks_engine::{Gang, Reason, Resources, Shape};

use super::Index;
use crate::kind::Key;
use crate::pod::Pod;
use crate::template::Template;

/// A shape that is copied only if something is added to it, since most pods need nothing added.
pub(super) type Needs = Arc<Shape>;

impl Index {
    /// The shape of the gang's next member, and what would keep it from being placed.
    ///
    /// `pod` is `None` if it does not exist yet, and `template` may then be a sibling's.
    pub(super) fn shape_of(&self, gang: &Gang, template: &Template, pod: Option<&Pod>) -> (Arc<Shape>, Option<Reason>) {
        let mut shape = template.shape.clone();
        let obstacle = (template.obstacle.clone().map_or(Ok(()), Err))
            .and(self.add_relations(&gang.id.namespace, &template.traits, &mut shape))
            .and(self.add_storage_needs(gang, &template.traits, pod, &mut shape));
        self.add_crowds(&gang.id.namespace, &template.traits, |crowd| Arc::make_mut(&mut shape).requests.set(crowd, 1));
        // What an eviction frees must be what was charged.
        if let Some(load) = pod.filter(|pod| pod.holder().is_some()).and_then(|pod| pod.requests.as_ref())
            && **load != shape.requests
        {
            Arc::make_mut(&mut shape).requests = Resources::clone(load);
        }
        let before = gang.members.last().map(|member| &member.shape).filter(|before| **before == shape);
        (before.cloned().unwrap_or(shape), obstacle.err())
    }

    /// What a pod takes from the node that it holds, or would.
    pub(super) fn load_of(&self, pod: &Pod) -> Option<Arc<Resources>> {
        let mut load = pod.asked.clone()?;
        self.add_device_load(pod, &mut load);
        self.storage.add_load(pod, &mut load);
        self.add_crowds(&pod.key.namespace, &pod.traits, |crowd| Arc::make_mut(&mut load).set(crowd, 1));
        Some(load)
    }

    /// Works a pod's load out again.
    pub(super) fn recharge(&mut self, key: &Key) {
        if let Some(pod) = self.pods.get(key).filter(|pod| self.load_of(pod) != pod.requests) {
            self.set_pod(key, Some(pod.clone()));
        }
    }

    /// Whether every claim and volume of a pod is ready for the node that it is promised.
    pub fn is_prepared(&self, pod: &Pod) -> bool {
        self.has_its_devices(pod) && self.has_its_volumes(pod) == Some(true)
    }
}

/// Changes the shapes of some members. Neighbours that shared a shape still do.
pub(super) fn reshape(gang: &mut Gang, ranks: impl IntoIterator<Item = usize>, change: impl Fn(&mut Shape)) {
    let mut last: Option<(Arc<Shape>, Arc<Shape>)> = None;
    for rank in ranks {
        let shape = &mut gang.members[rank].shape;
        match &last {
            Some((before, after)) if Arc::ptr_eq(before, shape) => *shape = after.clone(),
            _ => {
                let before = shape.clone();
                change(Arc::make_mut(shape));
                last = Some((before, shape.clone()));
            }
        }
    }
}
