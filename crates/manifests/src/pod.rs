//! A pod: the load that it puts on a node and, if it is ours to place, its part in a gang.

use std::sync::Arc;

use closeranks_engine::{Millis, Name, Resources, Shape};

use crate::kind::Key;
use crate::membership::{Membership, membership};
use crate::reader::Reader;
use crate::template::{Traits, non_empty};
use crate::{api, requests};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    Active,
    /// Being deleted. It keeps its resources until it is gone, but is no longer a member.
    Terminating,
    Succeeded,
    Failed,
}

impl Phase {
    /// Whether the pod runs or may still, and so keeps what it has been given.
    pub(crate) fn is_live(self) -> bool {
        matches!(self, Phase::Active | Phase::Terminating)
    }
}

/// A node that a pod is about to be bound to. The node is charged from before the request until the outcome is seen.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Promise {
    pub node: Name,
    /// The pod's index within its role.
    pub index: u32,
    /// What it was planned with.
    pub(crate) shape: Arc<Shape>,
}

#[derive(Clone, Debug)]
pub struct Pod {
    pub key: Key,
    pub uid: Name,
    pub node: Option<Name>,
    pub promise: Option<Promise>,
    pub phase: Phase,
    pub member: Option<Box<Membership>>,
    /// The kind of its controller.
    pub owner_kind: Option<Name>,
    /// If it is terminating, its deletionTimestamp: when its grace period ends.
    pub(crate) deleted: Millis,
    /// What its spec asks for. `None` if its size could not be read.
    pub(crate) asked: Option<Arc<Resources>>,
    /// That with its devices, volumes and crowds, as the index has worked them out.
    pub(crate) requests: Option<Arc<Resources>>,
    pub(crate) traits: Traits,
}

impl Pod {
    /// The node whose resources it holds.
    pub fn holder(&self) -> Option<&Name> {
        let node = self.node.as_ref().or(self.promise.as_ref().map(|promise| &promise.node));
        node.filter(|_| self.phase.is_live())
    }

    /// Whether it still needs a bind, promised or not.
    pub fn is_unbound(&self) -> bool {
        self.phase == Phase::Active && self.node.is_none()
    }
}

/// `None` for a pod that no longer matters. `unreadable` says why most of it could not be read.
pub(crate) fn translate(pod: &api::Pod, key: Key, unreadable: Option<&str>, reader: &mut Reader) -> Option<Pod> {
    let phase = match pod.status.phase.as_str() {
        "Succeeded" => Phase::Succeeded,
        "Failed" => Phase::Failed,
        _ if pod.metadata.deletion_timestamp.is_some() => Phase::Terminating,
        _ => Phase::Active,
    };
    let node = non_empty(&pod.spec.node_name).map(|name| reader.names.text(&name));
    let member = membership(pod, &key, unreadable, reader).map(Box::new);
    let holds_resources = node.is_some() && phase.is_live();
    if member.is_none() && !holds_resources {
        return None;
    }
    let requests = match &member {
        Some(member) => member.seat.template.shape.requests.clone(),
        None => requests::of_pod(&pod.spec, &pod.status),
    };
    let asked = unreadable.is_none().then(|| reader.requests.value(requests));
    let traits = match &member {
        Some(member) => member.seat.template.traits.clone(),
        None => Traits::read(&pod.metadata, &pod.spec, &pod.status, reader),
    };
    Some(Pod {
        uid: pod.metadata.uid.as_str().into(),
        node,
        promise: None,
        phase,
        member,
        owner_kind: pod.metadata.owner().map(|owner| reader.names.text(&owner.kind)),
        deleted: pod.metadata.deletion_timestamp.map_or(Millis::MAX, |time| time.0),
        requests: asked.clone(),
        asked,
        traits,
        key,
    })
}
