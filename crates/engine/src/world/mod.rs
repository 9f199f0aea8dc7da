//! Everything the engine knows, kept current one event at a time.

mod books;
mod crowds;
mod reading;

use std::cell::RefCell;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use rustc_hash::{FxHashMap, FxHashSet};

use crate::fleet::{Aside, Demand, Fleet, NodeId};
use crate::moving::Moved;
use crate::placing::{self, Tables};
use crate::questions::Cutoffs;
use crate::queues::Queues;
use crate::reserving::Reservations;
use crate::room::Claims;
use crate::tenants::Tenants;
use crate::waiting::{Verdict, Waiting};
use crate::{
    Gang, GangId, History, MemberState, Millis, Name, Node, Placement, Plan, Prediction, Queue, Reason, Resources,
    Settings, Topology, cycle,
};

#[derive(Clone, Default)]
pub struct World {
    pub(crate) fleet: Fleet,
    pub(crate) tables: Tables,
    pub(crate) gangs: BTreeMap<GangId, Arc<Gang>>,
    pub(crate) ends: BTreeSet<(Millis, GangId)>,
    pub(crate) tenants: Tenants,
    pub(crate) waiting: Waiting,
    pub(crate) queues: Queues,
    pub(crate) claims: Claims,
    pub(crate) reservations: Reservations,
    pub(crate) moved: Moved,
    /// Since when each gang that is bound in part has been so.
    pub(crate) unfinished_since: FxHashMap<GangId, Millis>,
    /// What is marked as lent for each opportunistic gang.
    lent: FxHashMap<GangId, Vec<(NodeId, Demand)>>,
    pub(crate) settings: Settings,
    pub(crate) now: Millis,
    /// Nodes that may offer more than they did in the last cycle.
    pub(crate) relieved: FxHashSet<NodeId>,
    /// Since the last cycle, what queues use or who may be evicted has changed in a way that could help some gang.
    pub(crate) shifted: bool,
    /// A cache for [`wants_nodes`](Self::wants_nodes), emptied by each review and each change of a gang.
    pub(crate) bounded: RefCell<Cutoffs>,
}

impl World {
    /// Changes that are told from now on happen at this time.
    pub fn set_time(&mut self, now: Millis) {
        if self.queues.has_histories() {
            self.open_accounts();
            self.queues.pass_time(now);
        }
        self.now = now;
        self.waiting.wake_overdue(now);
    }

    /// When a cycle is next due, if nothing else happens.
    pub fn next_deadline(&self) -> Option<Millis> {
        let for_claims = self.claims.next_deadline(self.settings.stop_within);
        [self.waiting.next_deadline(), for_claims, self.moved.tighten_at, self.next_reservation_deadline()]
            .into_iter()
            .flatten()
            .min()
    }

    pub fn set_settings(&mut self, settings: Settings) {
        if std::mem::replace(&mut self.settings, settings) != settings {
            self.reconsider_all();
            self.moved.tighten_at = settings.tighten.then_some(self.now);
        }
    }

    pub fn set_queue(&mut self, name: Name, queue: Queue) {
        self.queues.describe(name, Some(queue));
    }

    pub fn remove_queue(&mut self, name: &str) {
        self.queues.describe(name.into(), None);
    }

    /// Sets a queue's past use to what an earlier process stored. The time since then counts as idle.
    pub fn restore_history(&mut self, queue: &Name, history: History) {
        self.queues.restore_history(queue, history, self.now);
    }

    /// How many more of the members that name this budget in a [`Guard`](crate::Guard) may be evicted. Members that
    /// are under an [`Eviction`](crate::Eviction) and still bound are taken off that here. `None` removes the budget.
    pub fn set_budget(&mut self, name: &Name, allowed: Option<u32>) {
        self.shifted |= self.claims.set_budget(name, allowed);
    }

    pub fn set_topology(&mut self, name: Name, topology: Topology) {
        if self.fleet.set_topology(name, topology) {
            self.reconsider_all();
        }
    }

    pub fn remove_topology(&mut self, name: &str) {
        if self.fleet.remove_topology(name) {
            self.moved.relabelled_at = Some(self.now);
            self.reconsider_all();
        }
    }

    pub fn set_node(&mut self, node: Node) {
        let name = node.name.clone();
        if self.settings.tighten && self.fleet.would_move(&node) {
            self.moved.relabelled_at = Some(self.now);
        }
        if let Some(id) = self.fleet.set_node(node) {
            self.relieved.insert(id);
            self.touch(&name);
            self.waiting.wake_related(None, self.now);
            self.reservations.touch_all();
            self.admit_input();
        }
    }

    /// The node's load stays until it is vacated, and counts again if the node returns.
    pub fn remove_node(&mut self, name: &str) {
        self.touch(name);
        self.reservations.touch_all();
        self.relieved.extend(self.fleet.slice_mates(self.fleet.find(name).into_iter()));
        self.waiting.wake_related(None, self.now);
        self.fleet.remove_node(name);
    }

    /// Counts one pod's requests against a node, which need not be known yet.
    pub fn occupy(&mut self, node: &Name, requests: &Resources) {
        let (id, demand) = (self.fleet.find_or_add(node), self.fleet.demand(requests));
        self.fleet.add_load(id, &demand, 1);
        self.stir(requests);
        self.touch(node);
    }

    /// Undoes one [`occupy`](Self::occupy) with the same arguments.
    pub fn vacate(&mut self, node: &str, requests: &Resources) {
        if let Some(id) = self.fleet.find(node) {
            let demand = self.fleet.demand(requests);
            self.touch(node);
            self.reservations.pod_left();
            self.fleet.add_load(id, &demand, -1);
            self.stir(requests);
            self.relieved.insert(id);
        }
    }

    /// Says that load which was told through [`occupy`](Self::occupy) is on its way out, or takes that back, which must
    /// be done once for each time. Not for a victim's members while they are bound: the world knows of those.
    pub fn set_leaving(&mut self, node: &Name, requests: &Resources, leaving: bool) {
        self.mark_leaving(node, requests, if leaving { 1 } else { -1 });
        self.shifted |= leaving;
        self.stir(requests);
        self.relieved.extend(self.fleet.slice_mates(self.fleet.find(node).filter(|_| leaving).into_iter()));
    }

    fn mark_leaving(&mut self, node: &Name, requests: &Resources, pods: i32) {
        let (id, demand) = (self.fleet.find_or_add(node), self.fleet.demand(requests));
        self.touch(node);
        self.fleet.add_aside(Aside::Leaving, id, &demand, pods);
    }

    /// Adds or replaces a gang. The load of its bound members is told through [`occupy`](Self::occupy).
    ///
    /// # Panics
    /// If the gang's groups do not cover its members exactly.
    pub fn set_gang(&mut self, gang: Gang) {
        assert!(gang.is_well_formed(), "the groups of {} must cover its members exactly", gang.id);
        if self.gang(&gang.id) != Some(&gang) && self.replace(&gang.id.clone(), Some(Arc::new(gang))).is_none() {
            self.admit_input();
        }
    }

    pub fn remove_gang(&mut self, id: &GangId) -> Option<Gang> {
        let gang = self.replace(id, None)?;
        self.admit_input();
        Some(Arc::unwrap_or_clone(gang))
    }

    /// Has the next cycle try every waiting gang, which brings the numbers in their reasons up to date.
    pub fn reconsider_all(&mut self) {
        self.waiting.wake_all();
        self.claims.touch_all();
        self.reservations.touch_all();
    }

    /// Has the next cycle try one gang again.
    pub fn reconsider(&mut self, id: &GangId) {
        self.waiting.wake_gang(id);
    }

    /// Whether a cycle now would have something to look at. One cycle may leave work for the next.
    pub fn has_work(&self) -> bool {
        self.waiting.has_work()
            || !self.relieved.is_empty()
            || self.shifted
            || !self.queues.is_open()
            || self.claims.is_disturbed()
            || self.reservations.is_disturbed()
            || self.next_deadline().is_some_and(|deadline| deadline <= self.now)
    }

    /// Leaves a gang and those like it out of cycles, with this reason, until it changes or something could help it.
    pub fn park(&mut self, id: &GangId, reason: Reason) {
        if let Some(cohort) = self.waiting.cohort_of(id) {
            self.waiting.park(cohort, Verdict { shared: Some(reason), ..Verdict::default() });
        }
    }

    /// Decides for the gangs that are new, changed, or could be helped by what happened since the last cycle.
    ///
    /// Nodes and gangs are left as they were. The caller carries out each placement, or sets the gang again, and
    /// [`begin`](Self::begin)s each clearing.
    pub fn plan(&mut self) -> Plan {
        cycle::run(self, true)
    }

    /// The same decisions, without the waits and the work of explaining them.
    pub fn plan_briefly(&mut self) -> Plan {
        cycle::run(self, false)
    }

    /// Brings the queues' accounts and all that is held for gangs in line with what has happened, as each cycle does.
    pub fn review(&mut self) {
        self.bounded.get_mut().clear();
        let forgotten = self.fleet.forget_resources(self.reservations.resources());
        self.tables.forget(&forgotten);
        self.open_accounts();
        self.review_claims();
        self.review_reservations();
    }

    /// What the cost model expects of a gang's bound members, if it states its work.
    pub fn predict(&mut self, id: &GangId) -> Option<Prediction> {
        let prediction = placing::predict(&mut self.fleet, &mut self.tables, self.gangs.get(id)?);
        self.tables.trim();
        prediction
    }

    /// Carries out a placement that has passed [`check`](crate::check), for callers with no cluster to do it for them.
    pub fn apply(&mut self, placement: &Placement) {
        let Some(mut gang) = self.gang(&placement.gang).cloned() else { return };
        for assignment in &placement.assignments {
            let member = &mut gang.members[assignment.rank];
            member.state = MemberState::Bound(assignment.node.clone());
            self.occupy(&assignment.node, &member.shape.requests);
        }
        gang.timing.started = gang.timing.started.or(Some(self.now));
        self.replace(&placement.gang, Some(Arc::new(gang)));
    }

    /// Takes members off their nodes at once and has them wait again, for the same callers.
    pub fn stop(&mut self, id: &GangId, ranks: &[usize]) {
        let Some(mut gang) = self.gang(id).cloned() else { return };
        for &rank in ranks {
            let Some(member) = gang.members.get_mut(rank) else { continue };
            if let Some(node) = member.node().cloned() {
                self.vacate(&node, &member.shape.requests);
                member.state = MemberState::Pending;
            }
        }
        if !gang.has_bound() {
            (gang.timing.started, gang.timing.checkpoint) = (None, None);
        }
        self.replace(id, Some(Arc::new(gang)));
    }
}
