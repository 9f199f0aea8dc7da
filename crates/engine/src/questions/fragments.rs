//! How many domains are wholly free, beside how many the idle GPUs would make up.

use std::collections::BTreeMap;

use super::audit::Whole;
use crate::{DomainView, GPU_PRODUCT_LABELS, NodeView, World};

impl World {
    /// Counts the domains at `depth` by their nodes that have GPUs and are in service. `replay` has the same nodes.
    pub(super) fn whole(&self, topology: &str, depth: usize, replay: Option<&World>) -> Whole {
        let mut domains = Vec::from_iter(self.domains(topology));
        for _ in 0..depth {
            domains = domains.iter().flat_map(DomainView::children).collect();
        }
        let gpus = |view: &NodeView| view.node.allocatable.accelerators();
        let is_free = |view: &NodeView| view.free_accelerators() == gpus(view);
        let mut whole = Whole { replayed: replay.map(|_| 0), ..Whole::default() };
        let mut by_model = BTreeMap::<_, (u64, Vec<u64>)>::new();
        for domain in domains.into_iter().filter(|domain| domain.name().is_some()) {
            let mut nodes = nodes_of(domain);
            nodes.retain(|view| gpus(view) > 0 && view.node.is_in_service());
            let Some(first) = nodes.first() else { continue };
            let model = GPU_PRODUCT_LABELS.iter().find_map(|key| first.node.labels.get(key));
            let (idle, sizes) = by_model.entry((model, gpus(first))).or_default();
            *idle = nodes.iter().map(NodeView::free_accelerators).fold(*idle, u64::saturating_add);
            sizes.push(nodes.iter().map(gpus).fold(0, u64::saturating_add));
            whole.all += 1;
            whole.free += usize::from(nodes.iter().all(is_free));
            let is_free_then =
                |view: &NodeView| replay.and_then(|it| it.node(&view.node.name)).is_some_and(|it| is_free(&it));
            whole.replayed = whole.replayed.map(|count| count + usize::from(nodes.iter().all(is_free_then)));
        }
        for (idle, mut sizes) in by_model.into_values() {
            sizes.sort_unstable();
            let left = |left: &mut u64, size: u64| left.checked_sub(size).map(|rest| *left = rest);
            whole.possible += sizes.into_iter().scan(idle, left).count();
        }
        whole
    }
}

fn nodes_of(domain: DomainView<'_>) -> Vec<NodeView<'_>> {
    domain.node().into_iter().chain(domain.children().flat_map(nodes_of)).collect()
}
