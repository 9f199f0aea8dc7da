//! Pods that ask for accelerators as a plain resource, where some nodes offer them only to claims.
//!
//! The kubelet does not check a resource that its node lacks, so such a pod would start there without its GPUs.

use std::sync::Arc;

use closeranks_engine::{
    Confinement, MemberState, Name, Node, Reason, Requirement, Resources, Shape, Subject, Test, is_accelerator,
};

use super::Index;
use crate::index::assemble::Assembled;

/// By this and a class's name, a container asks for devices of that class.
const BY_CLASS: &str = "deviceclass.resource.kubernetes.io/";

/// No real label has a space in its key.
fn label(resource: &str) -> Name {
    format!("claims only {resource}").into()
}

/// Labels a node for each accelerator that it offers as devices, and that no device plugin advertises.
pub(super) fn mark(node: &mut Node, offer: &Resources) {
    let lacking = offer.iter().filter(|(resource, _)| is_accelerator(resource) && node.allocatable.get(resource) == 0);
    let marks: Vec<_> = lacking.map(|(resource, _)| (label(resource), Name::default())).collect();
    if !marks.is_empty() {
        node.labels = node.labels.iter().map(|(key, value)| (key.clone(), value.clone())).chain(marks).collect();
    }
}

impl Index {
    /// Notes that a node's offer has changed.
    pub(super) fn count_offer(&mut self, before: &Resources, after: &Resources) {
        let offered = &mut self.devices.offered;
        let mut is_new = false;
        for (resource, _) in after.iter().filter(|(resource, _)| is_accelerator(resource)) {
            is_new |= !offered.contains_key(resource);
            *offered.entry(resource.clone()).or_default() += 1;
        }
        before.iter().for_each(|(resource, _)| offered.get_mut(resource).into_iter().for_each(|nodes| *nodes -= 1));
        offered.retain(|_, nodes| *nodes > 0);
        if is_new {
            self.stale.extend(self.entries.keys().cloned());
        }
    }

    /// Keeps the members that need a device plugin to the nodes that have one.
    pub(super) fn require_plugins(&mut self, assembled: &mut Assembled) -> Option<Reason> {
        if self.devices.offered.is_empty() && self.devices.catalogue.classes.is_empty() {
            return None;
        }
        let (mut last, mut obstacle): (Option<(Arc<Shape>, Arc<Shape>)>, _) = (None, None);
        let mut judged = None;
        for (member, pod) in assembled.gang.members.iter_mut().zip(&assembled.pods) {
            if member.state == MemberState::Pending
                && judged.replace(member.shape.clone()).as_ref() != Some(&member.shape)
            {
                obstacle =
                    obstacle.or_else(|| member.shape.requests.iter().find_map(|(name, _)| self.refuse_backed(name)));
            }
            if let Some((_, after)) = last.as_ref().filter(|(before, _)| Arc::ptr_eq(before, &member.shape)) {
                member.shape = after.clone();
                continue;
            }
            let before = member.shape.clone();
            let asked = pod.as_ref().and_then(|pod| self.pods.get(pod)?.asked.as_deref()).unwrap_or(&before.requests);
            for resource in self.devices.offered.keys().filter(|resource| asked.get(resource) > 0) {
                let unmarked = Requirement { subject: Subject::Label(label(resource)), test: Test::DoesNotExist };
                let what = format!("a device plugin for {resource} (theirs are given only to resource claims)").into();
                Arc::make_mut(&mut member.shape)
                    .filter
                    .confinements
                    .push(Confinement { what, terms: vec![vec![unmarked]] });
            }
            last = Some((before, member.shape.clone()));
        }
        obstacle
    }

    fn refuse_backed(&mut self, resource: &Name) -> Option<Reason> {
        let backs = |(name, class): &(&Name, &crate::devices::Class)| {
            class.resource.as_ref() == Some(resource) || resource.strip_prefix(BY_CLASS) == Some(name)
        };
        let class = self.devices.catalogue.classes.iter().filter(backs).map(|(name, _)| name).min()?;
        if !self.devices.refused.contains(resource)
            && self.nodes.values().any(|node| node.allocatable.get(resource) > 0)
        {
            return None;
        }
        self.devices.refused.insert(resource.clone());
        let what = format!("{resource} as an extended resource backed by the DeviceClass `{class}`");
        Some(Reason::Unsupported { culprit: resource.clone(), what })
    }
}
