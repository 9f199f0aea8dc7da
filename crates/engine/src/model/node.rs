//! A machine that runs pods.

use super::{Labels, Name, Resources, Taint};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Node {
    pub name: Name,
    pub labels: Labels,
    pub taints: Vec<Taint>,
    pub allocatable: Resources,
    /// Why no pod at all may be placed here, whatever it tolerates.
    pub closed: Option<Closure>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Closure {
    NotReady,
    /// It runs something whose size is unknown, so what looks free may not be.
    UnknownLoad,
}
