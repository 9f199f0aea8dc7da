//! Keeps the engine's world in step with a changing set of objects.
//!
//! Objects may come in any order. Nodes and load reach the world at once; a gang is assembled again in the next
//! [`cycle`](Index::cycle) after something about it changed.
//!
//! This file has the state. `intake.rs` is where objects come in, and `cycle.rs` where plans come out.

mod assemble;
mod budgets;
mod crowds;
mod cycle;
mod devices;
mod drift;
mod evictions;
mod groups;
mod health;
mod intake;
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

use closeranks_engine::{GangId, Labels, Millis, Name, Node, Obstacles, Prediction, Reason, Settings, Shape, World};
use rustc_hash::{FxHashMap, FxHashSet};

pub use cycle::Cycle;
pub use drift::Finding as DriftFinding;
pub use evictions::{EvictedPod, Outcome};
pub use roster::Roster;
pub use storage::VolumeChore;
pub(crate) use terms::Class;

use self::budgets::Budgets;
use self::health::Health;
use self::leaving::{Leaving, STUCK_AFTER};
use self::vacancies::{Departure, Interruption, Vacancies};
use crate::crd::reservation::{ReservationSpec, StoredVictim};
use crate::kind::{Key, Kind};
use crate::pod::Pod;
use crate::queue::Described;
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
    /// A pod of its current run has been seen bound. Until then the time of its promise stands in for its start.
    has_run: bool,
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
    /// The gangs that must be assembled again.
    stale: FxHashSet<GangId>,
    /// Those that the next cycle reports as changed, whether or not that bears on their placement.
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

    /// The resource version of each pod that is a member of some gang.
    pub fn member_versions(&self) -> impl Iterator<Item = &str> {
        self.pods.values().filter_map(|pod| Some(pod.member.as_ref()?.resource_version.as_str()))
    }

    pub fn pod(&self, key: &Key) -> Option<&Pod> {
        self.pods.get(key)
    }

    /// Keeps a gang from being planned, and has it report this reason, until called with `None`.
    pub fn hold_back(&mut self, id: &GangId, reason: Option<Reason>) {
        if let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.held_back != reason) {
            entry.held_back = reason;
            self.stale.insert(id.clone());
        }
    }

    pub fn scope(&self) -> &Scope {
        &self.scope
    }

    fn stale_pending(&mut self) {
        self.stale.extend(self.world.gangs().filter(|gang| gang.has_pending()).map(|gang| gang.id.clone()));
    }
}
