//! Keeps the engine's world in step with a changing set of objects.
//!
//! Objects may come in any order. Nodes and load reach the world at once; a gang is assembled again in the next
//! [`cycle`](Index::cycle) after something about it changed.

mod assemble;
mod budgets;
mod crowds;
mod devices;
mod drift;
mod evictions;
mod groups;
mod health;
mod leaving;
mod linting;
mod needs;
mod owners;
mod policies;
mod promises;
mod records;
mod roster;
mod running;
mod seating;
mod storage;
mod terms;
mod topology;
mod vacancies;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use closeranks_engine::{
    Closure, GangId, Labels, Millis, Name, Node, Obstacles, Plan, Prediction, Reason, Settings, Shape, Violation,
    World, check,
};
use rustc_hash::{FxHashMap, FxHashSet};

pub use drift::Finding as DriftFinding;
pub use evictions::{EvictedPod, Outcome};
pub use roster::Roster;
pub use storage::VolumeChore;
pub(crate) use terms::Class;

use self::budgets::Budgets;
use self::health::Health;
use self::leaving::{Leaving, STUCK_AFTER, departure};
use self::vacancies::{Departure, Interruption, Vacancies};
use crate::crd::reservation::{ReservationSpec, StoredVictim};
use crate::kind::{Key, Kind};
use crate::node::Signs;
use crate::pod::Pod;
use crate::queue::Described;
use crate::reader::{Content, Object};
use crate::rules::Dialect;
use crate::scope::Scope;
use crate::topologies::Topologies;
use crate::workloads::Workload;

/// All that is known of one gang.
#[derive(Default)]
struct Entry {
    workload: Option<Box<Workload>>,
    pods: FxHashSet<Key>,
    /// Nodes kept for members whose pods do not exist yet, by role and index.
    holds: BTreeMap<(Name, u32), Hold>,
    vacancies: Vacancies,
    /// The members that have gone since it was last assembled.
    departures: FxHashMap<Key, Departure>,
    /// It lost its nodes to a failure, and has not run since.
    interruption: Option<Interruption>,
    /// Set by the driver while the gang should not be planned.
    held_back: Option<Reason>,
    /// The pod of each rank, as last assembled.
    seated: Vec<Option<Key>>,
    /// For its latest placement.
    prediction: Option<Prediction>,
    /// Set once it has been evicted in a plan that is played out.
    evicted: Option<Reason>,
    warnings: Vec<String>,
}

struct Hold {
    node: Name,
    shape: Arc<Shape>,
}

/// What one cycle did.
#[derive(Debug, Default)]
pub struct Cycle {
    /// Its placements have passed the checker and are promised, and its clearings have passed and begun.
    pub plan: Plan,
    /// Placements and clearings that did not pass, and were dropped whole. Any of these is a bug in the engine.
    pub violations: Vec<Violation>,
    /// The gangs whose pods, rules, promises, reasons, clearings or evictions may have changed, some of which may be gone.
    pub changed: Vec<GangId>,
}

pub struct Index {
    scope: Scope,
    world: World,
    /// As the operator gave them.
    settings: Settings,
    /// As described, before any is closed for its health or for load of unknown size.
    nodes: FxHashMap<Name, Node>,
    health: Health,
    unsized_pods: FxHashMap<Name, u32>,
    pods: FxHashMap<Key, Pod>,
    entries: FxHashMap<GangId, Entry>,
    topologies: Topologies,
    priorities: FxHashMap<Name, Class>,
    queues: BTreeMap<Name, Described>,
    budgets: Budgets,
    leaving: Leaving,
    /// The Reservation objects in the cluster; until the first cycle, with what they say.
    stored: BTreeMap<Name, Option<Box<ReservationSpec>>>,
    has_begun: bool,
    /// The gangs that room is being made for, with their victims as they were chosen.
    clearings: FxHashMap<GangId, Vec<StoredVictim>>,
    victims: FxHashSet<GangId>,
    /// The gangs whose clearings are the homes that they move to.
    movers: FxHashSet<GangId>,
    /// The gangs that have vacancies, and when those may end.
    vacant: FxHashSet<GangId>,
    timers: BTreeSet<(Millis, GangId)>,
    namespaces: FxHashMap<Name, Labels>,
    crowds: crowds::Crowds,
    storage: storage::Storage,
    owners: owners::Owners,
    groups: groups::Groups,
    policies: policies::Policies,
    devices: devices::Devices,
    surveyor: drift::Surveyor,
    /// The objects of the kinds whose keys are kept nowhere else.
    known: FxHashMap<Kind, FxHashSet<Key>>,
    /// The kinds whose objects may be missing or out of date.
    unseen: FxHashSet<Kind>,
    stale: FxHashSet<GangId>,
    /// Gangs whose pods changed in ways that do not bear on placement.
    noticed: FxHashSet<GangId>,
    labels_changed: bool,
    now: Option<Millis>,
    stuck_after: Millis,
}

impl Index {
    pub fn new(scope: Scope) -> Self {
        Index {
            scope,
            world: World::default(),
            settings: Settings::default(),
            nodes: FxHashMap::default(),
            health: Health::new(),
            unsized_pods: FxHashMap::default(),
            pods: FxHashMap::default(),
            entries: FxHashMap::default(),
            topologies: Topologies::default(),
            priorities: FxHashMap::default(),
            queues: BTreeMap::new(),
            budgets: Budgets::default(),
            leaving: Leaving::new(),
            stored: BTreeMap::new(),
            has_begun: false,
            clearings: FxHashMap::default(),
            victims: FxHashSet::default(),
            movers: FxHashSet::default(),
            vacant: FxHashSet::default(),
            timers: BTreeSet::new(),
            namespaces: FxHashMap::default(),
            crowds: Default::default(),
            storage: Default::default(),
            owners: Default::default(),
            groups: Default::default(),
            policies: Default::default(),
            devices: Default::default(),
            surveyor: Default::default(),
            known: FxHashMap::default(),
            unseen: FxHashSet::default(),
            stale: FxHashSet::default(),
            noticed: FxHashSet::default(),
            labels_changed: false,
            now: None,
            stuck_after: STUCK_AFTER,
        }
    }

    /// Every timer goes by this, and gangs that state no creation time are taken to be submitted then.
    pub fn set_time(&mut self, now: Millis) {
        self.now = Some(now);
        self.world.set_time(now);
        self.give_up_on_stuck(now);
        self.budgets.set_time(now);
        self.health.set_time(now);
        self.wake_vacancies(now);
    }

    /// When a cycle will next have something to do, if nothing else happens.
    pub fn next_deadline(&self) -> Option<Millis> {
        let for_failures = [self.health.next_deadline(), self.timers.first().map(|(at, _)| *at)];
        let others =
            [self.world.next_deadline(), self.next_stuck(), self.budgets.lag_ends, self.devices.next_deadline()];
        for_failures.into_iter().chain(others).flatten().min()
    }

    pub fn set_settings(&mut self, settings: Settings) {
        self.settings = settings;
        self.publish_settings();
    }

    /// What is in the way of a waiting gang.
    pub fn obstacles(&mut self, id: &GangId) -> Option<Obstacles> {
        self.refresh();
        self.world.obstacles(id)
    }

    /// What the cost model expects of a gang where it is.
    pub fn predict(&mut self, id: &GangId) -> Option<Prediction> {
        self.world.predict(id)
    }

    pub fn world(&self) -> &World {
        &self.world
    }

    pub fn node_count(&self) -> usize {
        self.nodes.len()
    }

    pub(crate) fn nodes(&self) -> impl Iterator<Item = &Node> {
        self.nodes.keys().filter_map(|name| Some(self.world.node(name)?.node))
    }

    pub fn pod(&self, key: &Key) -> Option<&Pod> {
        self.pods.get(key)
    }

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
            Kind::Node => self.nodes.keys().map(unscoped).collect(),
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

    /// Plans for what has changed, checks the plan, and promises each placement and begins each clearing that passes.
    pub fn cycle(&mut self) -> Cycle {
        self.refresh();
        if !std::mem::replace(&mut self.has_begun, true) {
            self.restore();
        }
        let mut plan = self.world.plan();
        let violations = check(&self.world, &plan);
        let has_passed = |id: &GangId| violations.iter().all(|violation| violation.gang != *id);
        plan.placements.retain(|placement| has_passed(&placement.gang));
        plan.clearings.retain(|clearing| has_passed(&clearing.placement.gang));
        for Violation { gang, fault } in &violations {
            self.world.park(gang, Reason::FailedCheck { fault: fault.to_string() });
            self.noticed.insert(gang.clone());
        }
        plan.placements.retain(|placement| self.promise(placement));
        self.refresh();
        plan.clearings.iter().for_each(|clearing| self.begin(clearing));
        self.refresh();
        self.notice_endings();
        for placement in &plan.placements {
            if let Some(entry) = self.entries.get_mut(&placement.gang) {
                entry.prediction = self.world.predict(&placement.gang);
            }
        }
        self.noticed.extend(plan.waits.iter().map(|wait| wait.gang.clone()));
        let mut changed: Vec<_> = self.noticed.drain().collect();
        // Binds are sent in this order, and the gangs that were served first should start first.
        let turns: FxHashMap<_, _> = plan.placements.iter().map(|placement| &placement.gang).zip(0..).collect();
        changed.sort_by_cached_key(|id| (turns.get(id).copied().unwrap_or(usize::MAX), id.clone()));
        Cycle { plan, violations, changed }
    }

    /// Whether a cycle now would have something to do.
    pub fn has_work(&self) -> bool {
        !self.stale.is_empty()
            || !self.noticed.is_empty()
            || self.labels_changed
            || self.has_doubts_to_review()
            || (self.health.has_work() && self.now.is_some())
            || self.budgets.is_stale()
            || self.groups.has_work()
            || self.policies.has_work()
            || self.devices.has_work()
            || self.crowds.has_work()
            || self.storage.has_work()
            || self.world.has_work()
    }

    /// Has the next cycle bring every waiting gang's reason up to date.
    pub fn reconsider_all(&mut self) {
        self.world.reconsider_all();
    }

    /// Keeps a gang from being planned, and has it report this reason, until called with `None`.
    pub fn hold_back(&mut self, id: &GangId, reason: Option<Reason>) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.held_back != reason) {
            entry.held_back = reason;
            self.stale.insert(id.clone());
        }
    }

    /// The name in the world of the topology of gangs that name none, unless that Topology is invalid.
    pub fn default_topology(&mut self) -> Option<Name> {
        self.refresh();
        let choice = self.topologies.choose(Dialect::Native, None).ok()?;
        self.world.set_topology(choice.name.clone(), choice.topology.into_owned());
        Some(choice.name)
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    fn refresh(&mut self) {
        self.publish_budgets();
        self.review_health();
        self.review_policies();
        if std::mem::take(&mut self.labels_changed) {
            self.disturb_storage();
            let inferred = self.topologies.infer();
            inferred.into_iter().for_each(|name| self.topology_changed(&name));
        }
        if self.has_doubts_to_review() {
            self.review_drift();
        }
        loop {
            self.review_groups();
            self.review_devices();
            self.review_crowds();
            self.review_storage();
            if self.stale.is_empty() {
                return;
            }
            for id in std::mem::take(&mut self.stale) {
                let claims = self.open_volumes(&id);
                self.reassemble(&id);
                self.crowds.settle(&id);
                self.settle_volumes(&id, claims);
                self.noticed.insert(id);
            }
        }
    }

    fn reassemble(&mut self, id: &GangId) {
        self.open_vacancies(id);
        let Some(entry) = self.entries.get(id) else { return };
        let Some(mut assembled) = self.assemble(id, entry) else {
            self.close_vacancies(id, Millis::MAX);
            self.vacant.remove(id);
            self.drop_holds(id);
            self.world.remove_gang(id);
            match self.entries.get_mut(id) {
                Some(entry) if entry.workload.is_some() || !entry.pods.is_empty() => entry.seated.clear(),
                _ => drop(self.entries.remove(id)),
            }
            return;
        };
        // A tree costs memory for every node, so only the topologies that gangs use have one.
        if let Some(topology) = assembled.new_topology.take() {
            self.world.set_topology(assembled.gang.topology.clone(), topology);
        }
        self.settle_devices(&mut assembled);
        if let Some(entry) = self.entries.get_mut(id) {
            (entry.seated, entry.warnings) = (assembled.pods, assembled.warnings);
        }
        self.settle_vacancies(&mut assembled.gang, &assembled.unseen);
        self.world.set_gang(assembled.gang);
        self.hand_over_holds(id);
    }

    fn stale_pending(&mut self) {
        self.stale.extend(self.world.gangs().filter(|gang| gang.has_pending()).map(|gang| gang.id.clone()));
    }

    fn topology_changed(&mut self, name: &Name) {
        self.world.remove_topology(name);
        self.surveyor.disturb();
        self.stale.extend(self.entries.keys().cloned());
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
        let changed = before != node;
        self.nodes.extend(node.map(|node| (name.clone(), node)));
        if changed {
            self.surveyor.disturb();
            self.publish_node(name);
        }
    }

    fn publish_node(&mut self, name: &Name) {
        self.disturb_vacancies(name);
        let Some(mut node) = self.nodes.get(name).cloned() else { return self.world.remove_node(name) };
        let by_load = self.unsized_pods.contains_key(name).then_some(Closure::UnknownLoad);
        node.closed = node.closed.or(self.health.closure(name)).or(by_load);
        self.equip(&mut node);
        self.storage.equip(&mut node);
        self.surveyor.mark(&mut node);
        self.world.set_node(node);
    }

    fn set_workload(&mut self, id: GangId, workload: Option<Box<Workload>>) {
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

    fn set_pod(&mut self, key: &Key, mut pod: Option<Pod>) {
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
    fn charge(&mut self, pod: &Pod, add: bool) {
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
