//! A cluster as its scheduler sees it: what `why` and `status` both need to know.
//!
//! Reasons come from running the scheduler's cycles on a private index. Those may also place gangs and choose victims,
//! which has not happened in the cluster, so a survey keeps that apart.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet, HashMap};

use closeranks_engine::{
    Clearing, Gang, GangId, MemberState, Millis, Name, QueueReport, Reason, Reservation, Wait, World,
};
use closeranks_manifests::Index;
use serde::{Serialize, Serializer};

use crate::report::{Who, gpu_hours};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum State {
    Waiting,
    /// It has no nodes, but the scheduler's next cycle would give it some.
    Startable,
    Invalid,
    Running,
    Finished,
    /// Its pods name another scheduler.
    Foreign,
}

impl State {
    pub fn is_stuck(self) -> bool {
        !matches!(self, State::Running | State::Finished)
    }
}

pub struct Survey {
    pub index: Index,
    pub now: Millis,
    /// As they were found.
    pub queues: Vec<QueueReport>,
    /// The gangs that are stuck, in the order that they are served.
    pub line: Vec<GangId>,
    /// The ranks that the cycles gave nodes.
    placed: BTreeMap<GangId, BTreeSet<usize>>,
    /// The gangs for which the cycles began to make room.
    cleared: BTreeSet<GangId>,
}

impl Survey {
    pub fn take(mut index: Index, now: Millis) -> Survey {
        // This assembles the gangs, without planning for them.
        index.default_topology();
        let queues = index.world().queues();
        let (placed, cleared) = Default::default();
        let mut survey = Survey { index, now, queues, line: Vec::new(), placed, cleared };
        let mut served = Vec::new();
        while survey.index.has_work() {
            survey.cycle(&mut served);
        }
        // A gang that was tried early does not know of the nodes that were given out or reserved after it.
        survey.index.reconsider_all();
        let waits = survey.cycle(&mut served);
        survey.line = survey.order(&served, waits.iter().map(|wait| &wait.gang));
        survey
    }

    fn cycle(&mut self, served: &mut Vec<GangId>) -> Vec<Wait> {
        let plan = self.index.cycle().plan;
        for placement in plan.placements {
            served.push(placement.gang.clone());
            self.placed.entry(placement.gang).or_default().extend(placement.assignments.iter().map(|a| a.rank));
        }
        let victims = plan.clearings.iter().flat_map(|clearing| &clearing.victims);
        self.cleared.extend(victims.filter(|victim| victim.home.is_some()).map(|victim| victim.gang.clone()));
        self.cleared.extend(plan.clearings.into_iter().map(|clearing| clearing.placement.gang));
        plan.waits
    }

    pub fn world(&self) -> &World {
        self.index.world()
    }

    /// Those that could start come first, and last those that the scheduler passes over. Within a queue the rest go by
    /// priority and age, and the queues take turns as they did in the last cycle.
    fn order<'a>(&self, served: &'a [GangId], tried: impl Iterator<Item = &'a GangId>) -> Vec<GangId> {
        let world = self.world();
        let mut turns = HashMap::new();
        for (turn, id) in served.iter().chain(tried).enumerate() {
            turns.entry(id).or_insert(turn);
        }
        let stuck = world.gangs().filter(|gang| self.state(gang).is_stuck());
        let mut line: Vec<_> = stuck.map(|gang| (gang, world.rights(gang))).collect();
        line.sort_by_cached_key(|(gang, rights)| (Reverse(rights.priority), gang.submitted, &gang.id));

        // A cycle reports alike gangs together, so none is let past one that goes before it in its own queue.
        let mut latest = HashMap::new();
        let mut keyed = Vec::new();
        for (gang, rights) in line {
            let turn = turns.get(&gang.id).copied().unwrap_or(0);
            let key = if self.placed.contains_key(&gang.id) {
                (0, turn)
            } else if !self.is_in_line(gang) {
                (3, 0)
            } else if gang.has_bound() || world.clearing(&gang.id).is_some() {
                (1, turn)
            } else {
                (2, *latest.entry(rights.queue).and_modify(|latest| *latest = turn.max(*latest)).or_insert(turn))
            };
            keyed.push((key, gang.id.clone()));
        }
        keyed.sort_by_key(|&(key, _)| key);
        keyed.into_iter().map(|(_, id)| id).collect()
    }

    /// Whether it competes for nodes at all.
    pub fn is_in_line(&self, gang: &Gang) -> bool {
        let is_refused = |reason: &Reason| {
            reason.is_invalid()
                || matches!(
                    reason,
                    Reason::UnknownQueue { .. } | Reason::InvalidQueue { .. } | Reason::NotAdmitted { .. }
                )
        };
        gang.blocked.is_none() && !self.world().reason(&gang.id).is_some_and(is_refused)
    }

    pub fn state(&self, gang: &Gang) -> State {
        let ranks = 0..gang.members.len();
        let is_finished = |rank: usize| gang.members[rank].state == MemberState::Finished;
        let is_bound = |rank: usize| self.node_of(gang, rank).is_some();
        let runs = ranks.clone().any(is_bound) && gang.root.is_met(&|rank| is_bound(rank) || is_finished(rank));
        match self.world().reason(&gang.id) {
            Some(reason) if reason.is_invalid() => State::Invalid,
            _ if runs => State::Running,
            _ if self.placed.contains_key(&gang.id) => State::Startable,
            Some(_) => State::Waiting,
            None if ranks.clone().all(is_finished) => State::Finished,
            None if gang.has_bound() => State::Running,
            None => State::Waiting,
        }
    }

    /// The node that a member has in the cluster.
    pub fn node_of<'a>(&self, gang: &'a Gang, rank: usize) -> Option<&'a Name> {
        let pod = self.index.roster(&gang.id).and_then(|roster| roster.pod_of(rank));
        gang.members[rank].node().filter(|_| pod.is_some_and(|pod| pod.node.is_some()))
    }

    /// Whether it has some nodes in the cluster, and too few to run.
    pub fn is_partly_bound(&self, gang: &Gang) -> bool {
        let is_bound = |rank: usize| self.node_of(gang, rank).is_some();
        (0..gang.members.len()).any(is_bound)
            && !gang.root.is_met(&|rank| is_bound(rank) || gang.members[rank].state == MemberState::Finished)
    }

    /// The gang with only the nodes that it has in the cluster.
    pub fn as_found(&self, gang: &Gang) -> Gang {
        let mut found = gang.clone();
        for (rank, _) in gang.bound().filter(|&(rank, _)| self.node_of(gang, rank).is_none()) {
            found.members[rank].state = MemberState::Pending;
        }
        found
    }

    /// How many of its members the next cycle would give nodes.
    pub fn placeable(&self, id: &GangId) -> usize {
        self.placed.get(id).map_or(0, BTreeSet::len)
    }

    /// By node, the GPUs that are free in the cluster but that the cycles gave out.
    pub fn promised(&self) -> HashMap<&Name, u64> {
        let mut promised = HashMap::new();
        for (gang, ranks) in self.placed.iter().filter_map(|(id, ranks)| Some((self.world().gang(id)?, ranks))) {
            for member in ranks.iter().filter_map(|&rank| gang.members.get(rank)) {
                let Some(node) = member.node() else { continue };
                let gpus: &mut u64 = promised.entry(node).or_default();
                *gpus = gpus.saturating_add(member.shape.requests.accelerators());
            }
        }
        promised
    }

    /// Whether the scheduler is making room for the gang already, rather than about to.
    pub fn has_begun(&self, id: &GangId) -> bool {
        !self.cleared.contains(id)
    }

    /// When waiting gangs should start, for those of which that can be told.
    pub fn starts(&self) -> BTreeMap<GangId, Millis> {
        let mut starts = self.world().forecast();
        for reservation in self.world().reservations() {
            reservation.start.map(|start| starts.entry(reservation.gang.clone()).or_insert(start));
        }
        starts.extend(self.placed.keys().map(|id| (id.clone(), self.now)));
        starts
    }

    /// The nodes that are held for a gang that is being moved.
    pub fn home(&self, id: &GangId) -> Vec<Name> {
        let home = self.index.roster(id).and_then(|roster| roster.home());
        distinct(home.into_iter().flat_map(|home| &home.assignments).map(|assignment| &assignment.node))
    }

    pub fn room(&self, clearing: &Clearing) -> Room {
        let id = &clearing.placement.gang;
        let victims = clearing.victims.iter().map(|victim| Victim {
            gang: Who(victim.gang.clone()),
            pods: victim.ranks.len(),
            whole: victim.whole,
            cause: victim.cause.code(),
            because: victim.cause.to_string(),
            to: if victim.cause.is_move() { self.home(&victim.gang) } else { Vec::new() },
            lost_gpu_hours: (victim.lost > 0).then(|| gpu_hours(victim.lost)),
        });
        Room {
            gang: Who(id.clone()),
            nodes: distinct(clearing.placement.assignments.iter().map(|assignment| &assignment.node)),
            victims: victims.collect(),
            is_home: self.index.roster(id).is_some_and(|roster| roster.home().is_some()),
            begun: self.has_begun(id) || clearing.victims.is_empty(),
        }
    }
}

/// Whether it would still wait if all other work ended.
pub fn never_starts(reason: &Reason) -> bool {
    match reason {
        Reason::NoRoom(shortfall) => shortfall.waiting_helps == Some(false),
        Reason::OverLimit(excess) | Reason::OverQuota(excess) => excess.need > excess.bound,
        _ => false,
    }
}

/// In the order of their first appearance.
pub fn distinct<'a>(names: impl Iterator<Item = &'a Name>) -> Vec<Name> {
    let mut seen = BTreeSet::new();
    names.filter(|&name| seen.insert(name)).cloned().collect()
}

/// The GPUs of the members that are not finished.
pub fn gpus(gang: &Gang) -> u64 {
    let members = gang.members.iter().filter(|member| member.state != MemberState::Finished);
    members.fold(0, |sum, member| sum.saturating_add(member.shape.requests.accelerators()))
}

/// In JSON, a reservation as `plan` prints it.
pub struct Reserved(pub Reservation);

impl Reserved {
    pub fn nodes(&self) -> Vec<Name> {
        distinct(self.0.assignments.iter().map(|assignment| &assignment.node))
    }
}

impl Serialize for Reserved {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        crate::report::Reservation::from(&self.0).serialize(serializer)
    }
}

/// Nodes that are being cleared for a gang.
#[derive(Serialize)]
pub struct Room {
    #[serde(flatten)]
    pub gang: Who,
    pub nodes: Vec<Name>,
    pub victims: Vec<Victim>,
    /// The gang is moving to these nodes.
    pub is_home: bool,
    pub begun: bool,
}

#[derive(Serialize)]
pub struct Victim {
    #[serde(flatten)]
    pub gang: Who,
    pub pods: usize,
    pub whole: bool,
    pub cause: &'static str,
    pub because: String,
    /// The nodes that it moves to, if it is moved.
    pub to: Vec<Name>,
    /// Known only until the scheduler has begun.
    pub lost_gpu_hours: Option<f64>,
}
