//! Nodes for the jobs that wait, and the reason of each that gets none.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::text::{clock_time, counted};
use closeranks_engine::{Assignment, Clearing, GangId, Millis, Name, Placement, Plan, Reason, Reservation, check};

use super::{Action, Case, Decider, Mode, Order};
use crate::act::PARKED_FOR;
use crate::picture::gang_id;
use crate::{JobState, Note, Stage, words};

/// How long a job that Slurm would not start sits out.
const REST: Millis = 60_000;
/// How long a priority is believed.
const WEIGH_EVERY: Millis = 10 * 60_000;
/// Of one array, in one round.
const TASKS_AT_ONCE: usize = 64;

impl<'a> Decider<'a> {
    pub(super) fn plan(&mut self, cases: Vec<Case<'a>>) {
        let (running, mut waiting): (Vec<_>, Vec<_>) =
            cases.into_iter().partition(|it| it.job.state == JobState::Running);
        waiting.sort_by_key(|case| case.job.task);
        for case in waiting.iter_mut().filter(|case| !case.job.is_held() && case.job.dependency.is_empty()) {
            (case.note.priority, case.note.weighed) = (case.job.priority, Some(self.now));
        }
        let mut admitted = BTreeMap::new();
        let bars = Vec::from_iter(waiting.iter().map(|case| self.bar(case, &mut admitted)));
        let is_contested = self.mode == Mode::Steer && bars.iter().filter(|bar| bar.is_none()).count() > 1;

        let mut open = BTreeMap::new();
        for (case, bar) in waiting.into_iter().zip(bars) {
            let is_unweighed = bar.is_none() && case.note.weighed.is_none() && is_contested;
            if let Some(reason) = bar.as_ref().filter(|_| self.mode == Mode::Steer) {
                self.wait(&case, reason, None);
            } else if is_unweighed {
                let note = Note { is_parked: true, ..case.note.at(Stage::Waiting, "It is new.") };
                self.orders.push(Order { job: case.job, action: Action::Park, note });
            } else {
                self.enter(&case, bar);
                open.insert(gang_id(case.job), case);
            }
        }
        open.extend(running.into_iter().map(|case| (gang_id(case.job), case)));
        self.serve(&mut open);
        for (id, case) in open.iter().filter(|(_, case)| case.job.state == JobState::Pending) {
            let reservation = self.picture.world.reservations().find(|it| it.gang == *id).cloned();
            let unseen = Reason::Awaiting { culprit: Name::default(), what: "its turn".into() };
            self.wait(case, &self.picture.world.reason(id).cloned().unwrap_or(unseen), reservation);
        }
    }

    /// What keeps a job from being planned for at all. `admitted` counts each array's tasks that are.
    fn bar(&self, case: &Case, admitted: &mut BTreeMap<u32, usize>) -> Option<Reason> {
        let (job, note, snapshot) = (case.job, &case.note, self.picture.snapshot);
        // After a requeue or while it is parked, the start time is not its owner's.
        let begins = job.eligible.filter(|&at| at > self.now && job.restarts == 0 && !note.is_parked);
        let what = match &case.rules {
            Err(problem) => return Some(Reason::Malformed { culprit: "comment".into(), problem: problem.clone() }),
            Ok(rules) if rules.is_on_hold => "`hold=true` to be taken out of its comment".into(),
            _ if !self.picture.site.is_up => "its partition, which is down or inactive".into(),
            _ if let Some(at) = begins => format!("its begin time, {}", clock_time(at)),
            _ if !job.dependency.is_empty() => format!("its dependency, {}", words::clipped(&job.dependency)),
            _ if note.stage == Stage::Resting && note.since.is_some_and(|since| self.now - since < REST) => {
                note.text.clone()
            }
            _ => {
                let (array, _) = job.task?;
                let left = admitted.entry(array).or_insert_with(|| {
                    let is_out = |it: &&crate::Job| {
                        it.task.is_some_and(|task| task.0 == array)
                            && (it.state == JobState::Completing || self.picture.world.gang(&gang_id(it)).is_some())
                    };
                    let most = snapshot.throttles.get(&array).copied().filter(|&most| most > 0).unwrap_or(usize::MAX);
                    most.saturating_sub(snapshot.jobs.iter().filter(is_out).count()).min(TASKS_AT_ONCE)
                });
                if std::mem::replace(left, left.saturating_sub(1)) > 0 {
                    return None;
                }
                "earlier tasks of its array".into()
            }
        };
        let culprit = if begins.is_none() && !job.dependency.is_empty() { "dependency" } else { "" };
        Some(Reason::Awaiting { culprit: culprit.into(), what })
    }

    fn enter(&mut self, case: &Case, blocked: Option<Reason>) {
        let (note, (weight, ripe)) = (&case.note, self.picture.site.age);
        // A held job does not age in Slurm's books.
        let age = (self.now - case.job.submitted).clamp(0, ripe) as f64 / ripe.max(1) as f64;
        let own = u64::from(note.priority) + if self.mode == Mode::Steer { (weight as f64 * age) as u64 } else { 0 };
        let priority = (own.min(u32::MAX.into()) as i64 + i64::from(i32::MIN)) as i32;
        let gang = closeranks_engine::Gang { priority, blocked, ..case.gang(&self.picture) };
        self.picture.world.set_gang(gang);
        if let Some(since) = note.since.filter(|_| note.stage == Stage::Reserved) {
            self.picture.world.restore_reservation(Reservation {
                gang: gang_id(case.job),
                assignments: (0..)
                    .zip(&note.nodes)
                    .map(|(rank, node)| Assignment { rank, node: node.clone() })
                    .collect(),
                since,
                start: None,
                backfill_until: since,
                behind: Vec::new(),
                behind_others_on: Vec::new(),
                idled: 0,
                lent: None,
            });
        }
    }

    /// Takes the jobs that get nodes out of `open`.
    fn serve(&mut self, open: &mut BTreeMap<GangId, Case<'a>>) {
        for _ in 0..=4 * open.len() {
            let world = &mut self.picture.world;
            if !world.has_work() {
                return;
            }
            let Plan { placements, clearings, .. } = world.plan();
            let plan = Plan { placements, clearings, waits: Vec::new() };
            let faults = BTreeMap::from_iter(check(world, &plan).into_iter().map(|it| (it.gang, it.fault)));
            for (id, fault) in &faults {
                self.block(id, Reason::FailedCheck { fault: fault.to_string() });
            }
            for placement in plan.placements.into_iter().filter(|it| !faults.contains_key(&it.gang)) {
                self.place(placement, open);
            }
            for clearing in plan.clearings.iter().filter(|it| !faults.contains_key(&it.placement.gang)) {
                self.clear(clearing, open);
            }
        }
    }

    fn block(&mut self, id: &GangId, reason: Reason) {
        if let Some(gang) = self.picture.world.gang(id).cloned() {
            self.picture.world.set_gang(closeranks_engine::Gang { blocked: Some(reason), ..gang });
        }
    }

    fn place(&mut self, placement: Placement, open: &mut BTreeMap<GangId, Case<'a>>) {
        let (id, nodes) = (&placement.gang, nodes_of(&placement));
        let Some((case, gang)) = open.get(id).zip(self.picture.world.gang(id).cloned()) else { return };
        if let Some(most) = self.picture.most_leaves(case.job).filter(|&most| self.leaves(&nodes) > most) {
            let what = format!("room under {}, as --switches asks", counted(most as u64, "switch"));
            return self.block(id, Reason::Awaiting { culprit: Name::default(), what });
        }
        // A job of Slurm's does not grow.
        self.picture.world.apply(&placement);
        let bound = self.picture.world.gang(id).cloned().unwrap_or(gang);
        self.picture.world.set_gang(crate::picture::resized(bound, nodes.len()));
        if let Some(case) = open.remove(id) {
            self.start(&case, "Placed on", nodes);
        }
        self.placements.push(placement);
    }

    pub(super) fn leaves(&self, nodes: &[Name]) -> usize {
        let (fabric, nodes) = (&self.picture.site.fabric, BTreeSet::from_iter(nodes));
        let end = fabric.depth_of("leaf").map_or(fabric.levels.len(), |depth| depth + 1);
        BTreeSet::from_iter(fabric.nodes.iter().filter(|it| nodes.contains(&it.name)).map(|it| &it.path[..end])).len()
    }

    /// Jobs are only ever moved. Preempting is Slurm's affair.
    fn clear(&mut self, clearing: &Clearing, open: &mut BTreeMap<GangId, Case<'a>>) {
        let id = &clearing.placement.gang;
        if clearing.victims.is_empty()
            || !clearing.victims.iter().all(|it| it.cause.is_move() && open.contains_key(&it.gang))
        {
            let what = "jobs that have overrun their time limits to end".into();
            return self.block(id, Reason::Awaiting { culprit: Name::default(), what });
        }
        self.picture.world.begin(clearing);
        for victim in &clearing.victims {
            let Some(case) = open.remove(&victim.gang) else { continue };
            let (home, text) = match &victim.home {
                Some(home) => (home, format!("It is being moved, to make room for job {}.", id.name)),
                None => (&clearing.placement, "It is being moved to a faster placement.".into()),
            };
            let note = Note { moved: Some(self.now), ..self.giving(&case, Stage::Moving, text, nodes_of(home)) };
            self.orders.push(Order { job: case.job, action: Action::Requeue, note });
        }
        if let Some(case) = open.remove(id) {
            let moved = Vec::from_iter(clearing.victims.iter().map(|victim| &*victim.gang.name)).join(", ");
            let text = format!("Its nodes are held for it while these jobs move off them: {moved}.");
            let note = self.giving(&case, Stage::Promised, text, nodes_of(&clearing.placement));
            self.orders.push(Order {
                job: case.job,
                action: Action::Hold,
                note: Note { code: "making_room".into(), ..note },
            });
        }
    }

    fn wait(&mut self, case: &Case<'a>, reason: &Reason, reservation: Option<Reservation>) {
        let (job, old) = (case.job, &case.note);
        let mut note =
            old.at(if reason.is_invalid() { Stage::Invalid } else { Stage::Waiting }, words::explain(reason));
        (note.code, note.restarts) = (reason.code().into(), job.restarts);
        if let Some(Reservation { assignments, since, .. }) = reservation {
            (note.stage, note.since) = (Stage::Reserved, Some(since));
            note.nodes = assignments.into_iter().map(|it| it.node).collect();
        } else if old.stage == Stage::Resting && matches!(reason, Reason::Awaiting { what, .. } if *what == old.text) {
            note = old.clone();
        }
        let depends = reason.culprit().is_some_and(|culprit| culprit == "dependency");
        let is_in_line = !reason.is_invalid() && !matches!(reason, Reason::Awaiting { .. });
        let is_stale = is_in_line && old.weighed.is_none_or(|at| self.now - at > WEIGH_EVERY);
        note.is_parked = depends || is_stale;
        let is_running_out = job.eligible.is_none_or(|at| at - self.now < PARKED_FOR / 2);
        let is_pinned = !job.required_nodes.is_empty() && !job.has_own_nodes(old);
        let action = match note.is_parked {
            true if job.is_held() || !old.is_parked || (is_running_out && job.eligible.is_some()) => Action::Park,
            false if case.is_new || old.is_parked || !job.is_held() || is_pinned => Action::Hold,
            _ if note.to_string() == job.admin_comment => return,
            _ => Action::Tell,
        };
        self.orders.push(Order { job, action, note });
    }
}

fn nodes_of(placement: &Placement) -> Vec<Name> {
    placement.assignments.iter().map(|assignment| assignment.node.clone()).collect()
}
