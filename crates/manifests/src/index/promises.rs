//! Nodes that were given to members by a plan, until the cluster shows the pods bound.
//!
//! A member whose pod exists gets a promise on that pod. One whose pod does not gets a hold, which becomes a promise
//! when the pod appears. Both charge the node and count the member as bound. Only the holds of vacancies outlive the
//! process: otherwise the gang is partly bound after a restart, and is finished first.

use std::sync::Arc;

use closeranks_engine::{GangId, Name, Placement, Resources, Shape};

use super::{Hold, Index};
use crate::kind::Key;
use crate::pod::Promise;
use crate::workloads::Workload;

impl Index {
    /// Returns whether it could be promised. If not, the gang is planned again.
    pub(super) fn promise(&mut self, placement: &Placement) -> bool {
        let id = &placement.gang;
        self.stale.insert(id.clone());
        if !(self.choose_volumes(placement) && self.choose_devices(placement)) {
            self.world.reconsider(id);
            return false;
        }
        for assignment in &placement.assignments {
            let Some(member) = self.world.gang(id).map(|gang| gang.members[assignment.rank].clone()) else { break };
            let node = assignment.node.clone();
            if let Some(pod) = self.ungated_pod(id, assignment.rank) {
                self.set_promise(&pod, Some(Promise { node, index: member.index, shape: member.shape }));
            } else if let Some(entry) = self.entries.get_mut(id) {
                self.world.occupy(&node, &member.shape.requests);
                entry.holds.insert((member.role, member.index), Hold { node, shape: member.shape });
            }
        }
        true
    }

    /// Gives up a pod's promise. No bind of it may be under way.
    pub fn withdraw(&mut self, pod: &Key) {
        self.set_promise(pod, None);
    }

    /// Gives up the nodes kept for a gang's pods that do not exist yet.
    pub fn drop_holds(&mut self, id: &GangId) {
        let holds = self.entries.get_mut(id).map(|entry| std::mem::take(&mut entry.holds)).unwrap_or_default();
        for hold in holds.values() {
            self.world.vacate(&hold.node, &hold.shape.requests);
            self.stale.insert(id.clone());
        }
    }

    pub(super) fn drop_holds_of(&mut self, id: &GangId, ranks: &[usize]) {
        for &rank in ranks {
            let seat = self.world.gang(id).and_then(|gang| gang.members.get(rank)).map(|m| (m.role.clone(), m.index));
            if let Some(hold) = seat.and_then(|seat| self.entries.get_mut(id)?.holds.remove(&seat)) {
                self.world.vacate(&hold.node, &hold.shape.requests);
                self.stale.insert(id.clone());
            }
        }
    }

    /// Whether a pod may still be bound as promised: its gang still wants it, and the node is open and has the room.
    pub fn is_sound(&self, pod: &Key) -> bool {
        let Some(pod) = self.pods.get(pod) else { return false };
        let (Some(promise), Some(member)) = (&pod.promise, &pod.member) else { return false };
        let stopped = self
            .entries
            .get(&member.gang)
            .and_then(|entry| entry.workload.as_ref())
            .is_some_and(|w| self.is_stopped(w))
            || self.is_to_stop(&member.gang, &pod.key);
        let wanted = self.world.gang(&member.gang).is_some_and(|gang| !gang.members.is_empty()) && !stopped;
        let is_welcome = |load: &Arc<Resources>| self.is_welcome(pod, &promise.node, &promise.shape.filter, load);
        wanted
            && self.bears(&promise.node, &promise.shape)
            && pod.requests.as_ref().is_some_and(is_welcome)
            && self.has_its_volumes(pod).is_some()
    }

    /// Turns each hold whose pod has appeared into a promise, and drops those that no longer serve.
    pub(super) fn hand_over_holds(&mut self, id: &GangId) {
        let (Some(entry), Some(gang)) = (self.entries.get_mut(id), self.world.gang(id)) else { return };
        if entry.holds.is_empty() {
            return;
        }
        let mut holds = std::mem::take(&mut entry.holds);
        let (mut kept, mut ended) = (Vec::new(), Vec::new());
        let Some(entry) = self.entries.get(id) else { return };
        let stopped = entry.workload.as_ref().is_some_and(|workload| self.is_stopped(workload));
        // A gang that is made anew starts only once its failed nodes have been replaced.
        let may_start =
            gang.is_running() || self.roster(id).is_some_and(|r| r.members().any(|(pod, _)| pod.node.is_some()));
        for (rank, member) in gang.members.iter().enumerate().filter(|_| !stopped) {
            let Some((seat, hold)) = holds.remove_entry(&(member.role.clone(), member.index)) else { continue };
            let pod = self.ungated_pod(id, rank).and_then(|key| self.pods.get(&key));
            let is_vacant = entry.vacancies.contains_key(&seat);
            let is_open = || self.world.node(&hold.node).is_some_and(|view| view.node.admits(&hold.shape.filter));
            let is_apart = || self.world.is_apart(&hold.node, &hold.shape.filter, &hold.shape.requests);
            let is_full = is_vacant && !(self.bears(&hold.node, &hold.shape) && is_apart());
            match pod.and_then(|pod| Some((pod, &pod.member.as_ref()?.seat.template))) {
                _ if is_full && !(is_open() && self.is_being_left(&hold.node)) => ended.push((None, hold)),
                Some((pod, _)) if is_vacant && pod.holder().is_none() && (is_full || !may_start) => {
                    kept.push((seat, hold))
                }
                None if member.node() == Some(&hold.node) && self.world.node(&hold.node).is_some() => {
                    kept.push((seat, hold))
                }
                Some((pod, template))
                    if pod.holder().is_none()
                        && template.obstacle.is_none()
                        && member.shape.requests.real().eq(hold.shape.requests.real())
                        && self.bears(&hold.node, &member.shape)
                        && self.is_welcome(pod, &hold.node, &member.shape.filter, &hold.shape.requests) =>
                {
                    ended.push((Some((pod.key.clone(), member.index, member.shape.clone())), hold));
                }
                _ => ended.push((None, hold)),
            }
        }
        for (heir, hold) in ended.into_iter().chain(holds.into_values().map(|hold| (None, hold))) {
            if let Some((pod, index, shape)) = heir {
                self.set_promise(&pod, Some(Promise { node: hold.node.clone(), index, shape }));
            }
            self.world.vacate(&hold.node, &hold.shape.requests);
            self.stale.insert(id.clone());
        }
        if let Some(entry) = self.entries.get_mut(id) {
            entry.holds.extend(kept);
        }
    }

    pub(super) fn is_stopped(&self, workload: &Workload) -> bool {
        workload.suspended && !self.admits(workload)
    }

    pub(super) fn ungated_pod(&self, id: &GangId, rank: usize) -> Option<Key> {
        let key = self.entries.get(id)?.seated.get(rank)?.as_ref()?;
        (!self.pods.get(key)?.member.as_ref()?.is_gated()).then(|| key.clone())
    }

    /// Whether a node that is charged for a pod of this shape is open to it, and not overcommitted.
    fn bears(&self, node: &Name, shape: &Shape) -> bool {
        self.world.node(node).is_some_and(|view| {
            view.node.admits(&shape.filter)
                && shape.requests.real().all(|(resource, _)| view.load(resource) <= view.node.allocatable.get(resource))
        })
    }

    fn set_promise(&mut self, key: &Key, promise: Option<Promise>) {
        let Some(mut pod) = self.pods.remove(key) else { return };
        let before = (pod.is_unbound() && pod.promise != promise).then(|| pod.clone());
        if before.is_some() {
            self.charge(&pod, false);
            pod.promise = promise;
            pod.requests = self.load_of(&pod);
            self.charge(&pod, true);
            self.stale.extend(pod.member.as_ref().map(|member| member.gang.clone()));
        }
        self.pods.insert(key.clone(), pod);
        before.iter().for_each(|before| self.track_devices(key, Some(before)));
    }
}
