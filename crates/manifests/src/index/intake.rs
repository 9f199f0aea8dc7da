//! Takes objects in. Nodes, pods and workloads are entered here, and every other kind by the module of its subject.

use closeranks_engine::{Closure, GangId, Millis, Name, Node};
use rustc_hash::FxHashSet;

use super::Index;
use super::leaving::departure;
use crate::kind::{Key, Kind};
use crate::node::Signs;
use crate::pod::Pod;
use crate::reader::{Content, Object};
use crate::workloads::Workload;

impl Index {
    pub fn apply(&mut self, object: Object) {
        let key = &object.key;
        if !matches!(key.kind, Kind::Node | Kind::Pod) {
            self.known.entry(key.kind).or_default().insert(key.clone());
        }
        match object.content {
            Content::Nothing if key.kind == Kind::Node => {
                self.remove(key);
                self.health.set_unreadable(&key.name);
            }
            Content::Nothing => self.remove(key),
            Content::Node(node, signs, report) => {
                self.surveyor.set_report(&key.name, report);
                self.set_node(&key.name, Some((node, signs)));
            }
            Content::Pod(pod) => self.adopt_pod(key, Some(pod)),
            Content::Namespace(labels) => self.set_namespace(&key.name, Some(labels)),
            Content::Storage(record) => self.set_storage(key, Some(*record)),
            Content::Owner(declaration) => self.set_owner(key, Some(*declaration)),
            Content::Group(record) => self.set_group(key, Some(*record)),
            Content::Policy(record) => self.set_policy(key, Some(*record)),
            Content::Device(record) => self.set_device_object(key, Some(*record)),
            Content::Topology(declared) => self.set_topology(key, Some(*declared)),
            Content::Priority(class) => self.set_class(&key.name, Some(class)),
            Content::Queue(described) => self.set_queue(&key.name, Some(*described)),
            Content::Record(record) => drop(self.stored.insert(key.name.clone(), record.filter(|_| !self.has_begun))),
            Content::Budget(budget) => self.set_budget(key, Some(budget)),
        }
    }

    pub fn remove(&mut self, key: &Key) {
        self.known.get_mut(&key.kind).map(|known| known.remove(key));
        match key.kind {
            Kind::Node => {
                self.surveyor.set_report(&key.name, None);
                self.set_node(&key.name, None);
            }
            Kind::Pod => self.adopt_pod(key, None),
            Kind::Namespace => self.set_namespace(&key.name, None),
            Kind::Storage(_) => self.set_storage(key, None),
            Kind::Topology | Kind::KaiTopology => self.set_topology(key, None),
            Kind::PriorityClass => self.set_class(&key.name, None),
            Kind::Queue => self.set_queue(&key.name, None),
            Kind::Reservation => drop(self.stored.remove(&key.name)),
            Kind::PodDisruptionBudget => self.set_budget(key, None),
            Kind::Group(_) => self.set_group(key, None),
            Kind::Policy(_) => self.set_policy(key, None),
            Kind::Device(_) => self.set_device_object(key, None),
            _ => self.set_owner(key, None),
        }
    }

    /// Removes the objects of a kind that a fresh list did not have.
    pub fn retain(&mut self, kind: Kind, listed: &FxHashSet<Key>) {
        let unscoped = |name: &Name| Key { kind, namespace: Name::default(), name: name.clone() };
        let known: Vec<Key> = match kind {
            Kind::Node => self.nodes.keys().chain(self.health.unreadable()).map(unscoped).collect(),
            Kind::Pod => self.pods.keys().cloned().collect(),
            _ => self.known.get(&kind).into_iter().flatten().cloned().collect(),
        };
        known.iter().filter(|key| !listed.contains(key)).for_each(|key| self.remove(key));
    }

    /// Says whether the objects of a kind are all known and current, as they are taken to be until then.
    pub fn set_seen(&mut self, kind: Kind, is_seen: bool) {
        if if is_seen { self.unseen.remove(&kind) } else { self.unseen.insert(kind) } {
            self.stale_pending();
        }
    }

    fn set_node(&mut self, name: &Name, node: Option<(Node, Signs)>) {
        let (mut node, signs) = node.unzip();
        self.relabel(name, node.as_mut());
        self.health.set_signs(name, signs);
        let before = self.nodes.remove(name);
        if before.as_ref().map(|node| &node.labels) != node.as_ref().map(|node| &node.labels) {
            before.iter().for_each(|before| self.topologies.counts.count(&before.labels, -1));
            node.iter().for_each(|node| self.topologies.counts.count(&node.labels, 1));
            self.labels_changed = true;
        }
        if before.is_some() != node.is_some() {
            self.stale.extend(self.world.tenants(name).cloned());
        }
        let changed = before != node;
        self.nodes.extend(node.map(|node| (name.clone(), node)));
        if changed {
            self.surveyor.disturb();
            self.publish_node(name);
        }
    }

    pub(super) fn publish_node(&mut self, name: &Name) {
        self.disturb_vacancies(name);
        let Some(mut node) = self.nodes.get(name).cloned() else { return self.world.remove_node(name) };
        let by_load = self.unsized_pods.contains_key(name).then_some(Closure::UnknownLoad);
        node.closed = node.closed.or(self.health.closure(name)).or(by_load);
        self.equip(&mut node);
        self.storage.equip(&mut node);
        self.surveyor.mark(&mut node);
        self.world.set_node(node);
    }

    pub(super) fn set_workload(&mut self, id: GangId, workload: Option<Box<Workload>>) {
        if self.entries.get(&id).and_then(|entry| entry.workload.as_ref()) != workload.as_ref() {
            let entry = self.entries.entry(id.clone()).or_default();
            let before = std::mem::replace(&mut entry.workload, workload);
            if before.is_some_and(|before| entry.workload.as_ref().is_none_or(|after| after.uid != before.uid)) {
                // The pods that are seated were another owner's.
                entry.seated.clear();
                entry.interruption = None;
                self.close_vacancies(&id, Millis::MAX);
            }
            self.stale.insert(id);
        }
    }

    pub(super) fn set_pod(&mut self, key: &Key, mut pod: Option<Pod>) {
        let before = self.pods.remove(key);
        if let (Some(before), Some(pod)) = (&before, &mut pod)
            && before.uid == pod.uid
            && pod.is_unbound()
        {
            pod.promise.clone_from(&before.promise);
        }
        pod.iter().for_each(|pod| self.crowds.count_pod(pod, 1));
        before.iter().for_each(|before| self.crowds.count_pod(before, -1));
        self.follow_claims(before.as_ref(), pod.as_ref());
        pod.iter_mut().for_each(|pod| pod.requests = self.load_of(pod));
        let load = |pod: &Option<Pod>| pod.as_ref().map(|pod| (pod.holder().cloned(), pod.requests.clone()));
        let departure_changed = before.as_ref().and_then(departure) != pod.as_ref().and_then(departure);
        before.iter().filter(|_| departure_changed).for_each(|before| self.stop_leaving(before));
        if load(&before) != load(&pod) {
            pod.iter().for_each(|pod| self.charge(pod, true));
            before.iter().for_each(|before| self.charge(before, false));
            before.iter().chain(&pod).filter_map(Pod::holder).for_each(|node| self.disturb_vacancies(node));
        }
        before.iter().for_each(|before| self.watch_departure(before, pod.as_ref()));
        self.health.set_pod(before.as_ref(), pod.as_ref(), self.now);
        pod.iter().filter(|_| departure_changed).for_each(|pod| self.start_leaving(pod));
        self.account_for(before.as_ref(), pod.as_ref());

        let same_seat = before.as_ref().zip(pod.as_ref()).is_some_and(|(a, b)| {
            let seats = a.member.as_ref().zip(b.member.as_ref());
            (&a.uid, a.phase, a.holder(), &a.requests) == (&b.uid, b.phase, b.holder(), &b.requests)
                && seats.is_some_and(|(a, b)| {
                    (&a.gang, &a.seat, &a.checkpoint) == (&b.gang, &b.seat, &b.checkpoint)
                        && (a.bound_at == b.bound_at || self.entries.get(&a.gang).is_some_and(|entry| entry.has_run))
                        && (a.healthy == b.healthy || !self.budgets.any_in(&key.namespace))
                })
        });
        for (record, present) in [(&before, false), (&pod, true)] {
            let Some(member) = record.as_ref().and_then(|pod| pod.member.as_ref()) else { continue };
            let pods = &mut self.entries.entry(member.gang.clone()).or_default().pods;
            let _ = if present { pods.insert(key.clone()) } else { pods.remove(key) };
            if same_seat { &mut self.noticed } else { &mut self.stale }.insert(member.gang.clone());
        }
        self.pods.extend(pod.map(|pod| (key.clone(), pod)));
        self.track_devices(key, before.as_ref());
    }

    /// Counts a pod against the node that it holds, or stops doing so.
    pub(super) fn charge(&mut self, pod: &Pod, add: bool) {
        let Some(node) = pod.holder() else { return };
        match (&pod.requests, add) {
            (Some(requests), true) => self.world.occupy(node, requests),
            (Some(requests), false) => self.world.vacate(node, requests),
            (None, _) => {
                let pods = self.unsized_pods.remove(node).unwrap_or(0).saturating_add_signed(if add { 1 } else { -1 });
                self.unsized_pods.extend((pods > 0).then(|| (node.clone(), pods)));
                self.publish_node(node);
            }
        }
    }
}
