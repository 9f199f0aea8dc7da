//! A machine that runs pods.

use super::{Labels, Name, NodeFilter, Resources, Taint};

/// The labels that tell a node's GPU model.
pub const GPU_PRODUCT_LABELS: [&str; 2] = ["nvidia.com/gpu.product", "amd.com/gpu.product-name"];

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    /// Why no pod at all may be placed here, whatever it tolerates.
    pub closed: Option<Closure>,
}

impl Node {
    /// Whether it counts toward its domain's slice.
    pub fn is_healthy(&self) -> bool {
        matches!(self.closed, None | Some(Closure::UnknownLoad))
    }

    /// Whether it is neither closed, nor cordoned or tainted by Kubernetes for its state.
    pub fn is_in_service(&self) -> bool {
        self.closed.is_none() && !self.taints.iter().any(Taint::is_of_state)
    }

    /// Whether a pod with this filter may be placed here, resources aside.
    pub fn admits(&self, filter: &NodeFilter) -> bool {
        self.closed.is_none()
            && filter.selects(&self.name, &self.labels)
            && filter.out_of_reach(&self.name, &self.labels).is_none()
            && filter.untolerated(&self.taints).is_none()
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Closure {
    NotReady,
    /// A health check has failed, or its kubelet keeps rejecting pods.
    Unhealthy,
    /// It is back, but has failed too often of late to be trusted yet.
    Flapping,
    /// It is about to be drained, or taken back by its provider.
    Leaving,
    /// It runs something whose size is unknown, so what looks free may not be.
    UnknownLoad,
}
