//! What follows when the pods that others relate to come and go.

use super::World;
use crate::{Bond, NodeFilter, Relation, Resources, is_crowd};

impl World {
    /// Whether a pod that is charged to this node, with the requests `charged`, has none beside it that it must be apart
    /// from.
    pub fn is_apart(&self, node: &str, filter: &NodeFilter, charged: &Resources) -> bool {
        let Some(own) = self.node(node) else { return false };
        let crowd = |relation: &Relation| match relation.value(&own.node.labels) {
            _ if relation.is_on_host() => own.load(&relation.crowd),
            None => 0,
            value => {
                let beside = self.nodes().filter(|view| relation.value(&view.node.labels) == value);
                beside.map(|view| view.load(&relation.crowd)).sum()
            }
        };
        let mut apart = filter.relations.iter().filter(|relation| relation.bond == Bond::Apart);
        apart.all(|relation| crowd(relation) <= charged.get(&relation.crowd))
    }

    /// A pod with these requests has come, gone or begun to, which can matter on nodes other than its own.
    pub(super) fn stir(&mut self, requests: &Resources) {
        // Crowds sort before every real resource.
        if requests.iter().next().is_some_and(|(resource, _)| is_crowd(resource)) {
            self.waiting.wake_related(Some(requests), self.now);
            self.claims.touch_all();
        }
    }
}
