//! The outcome of planning, as `plan -o json` prints it. Fields may be added, and are never renamed.

mod repair;
mod sharing;
mod values;

use std::collections::{BTreeSet, HashMap};

use closeranks_engine::{Gang, GangId, MemberState, Millis, Name, Placement, Prediction, Reason, Spread, World};
use closeranks_manifests::files::Loader;
use serde::{Serialize, Serializer};

pub use self::repair::Repair;
pub use self::sharing::{Eviction, Queue, Reservation, gpu_hours};
pub use self::values::{Time, Who, predicted};

#[derive(Serialize)]
pub struct Report {
    /// Gangs that were placed, in the order that they were served; then the rest by state and name.
    pub workloads: Vec<Workload>,
    /// One for each pod.
    pub evictions: Vec<Eviction>,
    pub reservations: Vec<Reservation>,
    pub queues: Vec<Queue>,
    /// In the default topology, idle or lent.
    pub spares: BTreeSet<Name>,
    /// About the whole cluster.
    pub warnings: Vec<String>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum State {
    Placed,
    Waiting,
    Invalid,
    Running,
}

impl State {
    pub fn is_stuck(self) -> bool {
        matches!(self, State::Waiting | State::Invalid)
    }
}

#[derive(Serialize)]
pub struct Workload {
    #[serde(skip)]
    pub id: GangId,
    kind: Name,
    namespace: Name,
    name: Name,
    pub queue: Name,
    pub state: State,
    pub reason: Option<String>,
    reason_code: Option<&'static str>,
    /// When a waiting gang would start, if all work kept its promise and nothing more arrived.
    #[serde(serialize_with = "sharing::time")]
    pub expected_start: Option<Millis>,
    /// Why the optional members of a gang that runs have no nodes.
    pub growth: Option<String>,
    /// The line that the reason is about, or else the object's.
    pub source: Option<String>,
    pub topology: Name,
    #[serde(serialize_with = "levels")]
    pub spread: Vec<Spread>,
    #[serde(serialize_with = "predicted")]
    pub predicted: Option<Prediction>,
    /// A search ran out of steps before it could rule out a larger or more compact placement.
    search_cut_short: bool,
    pub warnings: Vec<String>,
    pub members: Vec<Member>,
    /// Whether the user's file, rather than the cluster, is what keeps it waiting.
    #[serde(skip)]
    pub is_about_source: bool,
}

#[derive(Serialize)]
pub struct Member {
    pub role: Name,
    pub index: u32,
    pub node: Option<Name>,
    #[serde(skip)]
    pub accelerators: u64,
}

impl Report {
    pub fn make(loader: &mut Loader) -> Report {
        // First, since a topology that is new to the world makes it forget why gangs wait.
        let topology = loader.index.default_topology();
        let outcome = loader.index.play_out();
        let mut report = Report::of_world(loader.index.world(), &outcome.placements, topology.as_ref());
        report.predict(|id| loader.index.predict(id));
        report.workloads.iter_mut().for_each(|workload| workload.trace(loader));
        report.evictions = outcome.evictions.into_iter().map(Eviction::from).collect();
        report.warnings.extend(loader.index.suspicion());
        report
    }

    pub fn predict(&mut self, mut predict: impl FnMut(&GangId) -> Option<Prediction>) {
        for workload in self.workloads.iter_mut().filter(|workload| !workload.state.is_stuck()) {
            workload.predicted = predict(&workload.id);
        }
    }

    /// The `placements` have been carried out in it.
    pub fn of_world(world: &World, placements: &[Placement], topology: Option<&Name>) -> Report {
        let mut served: HashMap<&GangId, (usize, bool)> = HashMap::new();
        for placement in placements {
            let turn = served.len();
            served.entry(&placement.gang).or_insert((turn, false)).1 |= placement.cut_short;
        }
        let gangs = world.gangs().filter(|gang| !is_over(gang));
        let mut workloads: Vec<_> =
            gangs.map(|gang| Workload::new(world, gang, served.get(&gang.id).map(|s| s.1))).collect();
        workloads.sort_by_key(|workload| (workload.state, served.get(&workload.id).map(|served| served.0)));
        if workloads.iter().any(|workload| workload.state == State::Waiting) {
            let starts = world.forecast();
            for workload in workloads.iter_mut().filter(|workload| workload.state == State::Waiting) {
                workload.expected_start = starts.get(&workload.id).copied();
            }
        }
        Report {
            workloads,
            evictions: Vec::new(),
            reservations: world.reservations().map(Reservation::from).collect(),
            queues: world.queues().into_iter().map(Queue::from).collect(),
            spares: topology.iter().flat_map(|name| world.spares(name)).collect(),
            warnings: Vec::new(),
        }
    }
}

/// Whether all its members have finished, and nothing is wrong with it.
pub fn is_over(gang: &Gang) -> bool {
    gang.blocked.is_none() && gang.members.iter().all(|member| member.state == MemberState::Finished)
}

impl Workload {
    /// `cut_short` is present if the plan gave it nodes.
    fn new(world: &World, gang: &Gang, cut_short: Option<bool>) -> Self {
        let reason = world.reason(&gang.id);
        let has_minimum = gang.has_bound() && gang.is_running();
        let state = match reason {
            _ if cut_short.is_some() => State::Placed,
            Some(reason) if reason.is_invalid() => State::Invalid,
            Some(_) if !has_minimum => State::Waiting,
            _ => State::Running,
        };
        let (reason, growth) = if state.is_stuck() { (reason, None) } else { (None, reason) };
        let member = |member: &closeranks_engine::Member| Member {
            role: member.role.clone(),
            index: member.index,
            node: member.node().cloned(),
            accelerators: member.shape.requests.accelerators(),
        };
        let GangId { kind, namespace, name } = gang.id.clone();
        Workload {
            id: gang.id.clone(),
            kind,
            namespace,
            name,
            queue: gang.terms.queue.clone(),
            state,
            expected_start: None,
            reason: reason.map(Reason::to_string),
            reason_code: reason.map(Reason::code),
            growth: growth.map(Reason::to_string),
            source: None,
            topology: gang.topology.clone(),
            spread: if gang.has_bound() { world.spread(gang) } else { Vec::new() },
            predicted: None,
            search_cut_short: cut_short.unwrap_or(false),
            warnings: Vec::new(),
            members: gang.members.iter().map(member).collect(),
            is_about_source: reason.is_some_and(|reason| reason.culprit().is_some()),
        }
    }

    /// Adds what the files and objects behind it have to say.
    fn trace(&mut self, loader: &Loader) {
        let world = loader.index.world();
        let reason = world.reason(&self.id).filter(|_| self.state.is_stuck());
        self.source = loader.locate(&self.id, reason).map(ToString::to_string);
        self.warnings = loader.index.roster(&self.id).map(|roster| roster.warnings().to_vec()).unwrap_or_default();
        if let Some(gang) = world.gang(&self.id).filter(|_| matches!(reason, Some(Reason::NoRoom(_)))) {
            self.warnings.extend(loader.slips(gang));
        }
    }
}

fn levels<S: Serializer>(spread: &[Spread], serializer: S) -> Result<S::Ok, S::Error> {
    #[derive(Serialize)]
    struct Level<'a> {
        level: &'a str,
        domains: &'a [Name],
        unlabelled_members: usize,
    }
    let levels =
        spread.iter().map(|s| Level { level: &s.level, domains: &s.domains, unlabelled_members: s.unlabelled });
    serializer.collect_seq(levels)
}
