//! Jobs that have been given nodes: those that run, are about to, move, or have lost one.

use std::collections::BTreeSet;

use closeranks_engine::{Disruption, MemberState, Millis, Name, Plan, Settings, check};
use closeranks_fabric::hostlist;

use super::{Action, Case, Decider, Order};
use crate::picture::{gang_id, open_spares, resized};
use crate::read::is_same_set;
use crate::{JobState, Note, Stage};

const HOUR: Millis = 3_600_000;
/// What Slurm says of a released job that is about to start, or that its backfill will come to.
const PASSING: [&str; 8] =
    ["None", "Resources", "Priority", "BeginTime", "Cleaning", "ReqNodeNotAvail", "Nodes required", "JobHeld"];

impl<'a> Decider<'a> {
    /// Returns the jobs that want nodes, with those that run and may be moved.
    pub(super) fn keep(&mut self, cases: Vec<Case<'a>>) -> Vec<Case<'a>> {
        let recent = cases.iter().filter(|case| case.note.moved.is_some_and(|at| self.now - at < HOUR));
        let gpus = |case: &Case| {
            case.gang(&self.picture).members[0].shape.requests.accelerators() * case.note.nodes.len() as u64
        };
        let (settings, spent) = (self.options.settings, recent.map(gpus).sum());
        self.picture
            .world
            .set_settings(Settings { move_budget: settings.move_budget.saturating_sub(spent), ..settings });

        let is_leaving = |case: &&Case| case.note.stage == Stage::Moving && case.job.state != JobState::Pending;
        let leaving =
            BTreeSet::from_iter(cases.iter().filter(is_leaving).flat_map(|case| case.job.nodes.iter().cloned()));
        let (mut rest, mut broken) = (Vec::new(), Vec::new());
        for case in cases {
            let has_nodes = matches!(case.note.stage, Stage::Released | Stage::Promised | Stage::Moving);
            match case.job.state {
                JobState::Running => rest.extend(self.watch(case)),
                JobState::Completing if has_nodes && case.was_requeued() => self.set_aside(&case),
                JobState::Completing | JobState::Over => {}
                JobState::Pending if !has_nodes || !case.rules.as_ref().is_ok_and(|it| !it.is_on_hold) => {
                    rest.push(case)
                }
                JobState::Pending if case.note.stage == Stage::Released && case.was_requeued() => broken.push(case),
                JobState::Pending if self.honour(&case, &leaving) => {}
                // It was requeued before its node was seen to have failed.
                JobState::Pending if case.note.stage == Stage::Released && case.job.restarts > 0 => broken.push(case),
                JobState::Pending => rest.push(case),
            }
        }
        rest.extend(broken.into_iter().filter(|case| !self.repair(case)));
        rest
    }

    /// Checks a running job against its plan. Returns it if it may be moved.
    fn watch(&mut self, case: Case<'a>) -> Option<Case<'a>> {
        let (job, note, settings) = (case.job, &case.note, &self.options.settings);
        let is_fresh = note.since.is_some_and(|since| self.now - since < settings.stop_within);
        let mut tell = |action, note| self.orders.push(Order { job, action, note });
        match note.stage {
            Stage::Moving if !case.was_requeued() && is_fresh => {
                tell(Action::Requeue, note.clone());
                self.set_aside(&case);
            }
            Stage::Moving if !case.was_requeued() => {
                let stays = note.at(Stage::Released, "It could not be requeued, so it stays where it is.");
                tell(Action::Tell, Note { nodes: job.nodes.clone(), ..stays });
            }
            Stage::Astray => {}
            // A job may give back some of its nodes.
            _ if job.nodes.len() < note.nodes.len() && job.nodes.iter().all(|node| note.nodes.contains(node)) => {}
            _ if !is_same_set(&note.nodes, &job.nodes) => {
                let planned = Some(hostlist::compress(&note.nodes)).filter(|it| !it.is_empty());
                let (given, planned) = (hostlist::compress(&job.nodes), planned.unwrap_or("none yet".into()));
                tell(
                    Action::Tell,
                    note.at(Stage::Astray, format!("Slurm started it on {given}; the plan was {planned}.")),
                );
            }
            // Slurm has requeued it and started it again on the same nodes.
            _ if case.was_requeued() => {
                tell(Action::Tell, Note { stage: Stage::Released, restarts: job.restarts, ..note.clone() })
            }
            _ => {
                let has_rested = note.moved.is_none_or(|at| self.now - at >= settings.move_cooldown);
                let is_movable = has_rested && job.can_be_requeued && case.rules.as_ref().is_ok_and(|it| it.is_movable);
                let mut gang = self.picture.world.gang(&gang_id(job)).filter(|_| is_movable)?.clone();
                gang.terms.disruption = Some(Disruption::Movable);
                self.picture.world.set_gang(gang);
                return Some(case);
            }
        }
        None
    }

    /// Keeps other jobs off the nodes of its note.
    fn set_aside(&mut self, case: &Case) {
        let shape = case.gang(&self.picture).members[0].shape.clone();
        case.note.nodes.iter().for_each(|node| self.picture.world.occupy(node, &shape.requests));
    }

    /// Gives a waiting job the nodes of its note, or keeps them for it. False if it has lost them.
    fn honour(&mut self, case: &Case<'a>, leaving: &BTreeSet<Name>) -> bool {
        let (job, gang, nodes) = (case.job, case.gang(&self.picture), case.note.nodes.clone());
        let waited = self.now - case.note.since.unwrap_or(0);
        let lacking = Vec::from_iter(nodes.iter().filter(|node| !self.picture.has_room(node, &gang.members[0].shape)));
        if nodes.is_empty() || !lacking.is_empty() {
            let will_be_free = |node: &&Name| leaving.contains(*node) && self.picture.is_open(node);
            let holds = case.note.stage != Stage::Released && waited < self.options.settings.hold_within;
            let holds = holds && !nodes.is_empty() && lacking.iter().all(will_be_free);
            if holds {
                self.set_aside(case);
            }
            return holds;
        }
        let is_out = case.note.stage == Stage::Released && !job.is_held();
        if is_out && (waited > self.options.start_within || !PASSING.iter().any(|it| job.reason.starts_with(it))) {
            let text = format!("Slurm did not start it ({}), so it will be tried again.", job.reason);
            let note = Note { since: Some(self.now), code: "not_started".into(), ..case.note.at(Stage::Resting, text) };
            self.orders.push(Order { job, action: Action::Hold, note });
            return true;
        }
        self.picture.bind(gang, &nodes);
        if !is_out && case.note.stage == Stage::Released && waited < self.options.start_within / 2 {
            self.orders.push(Order { job, action: Action::Start, note: case.note.clone() });
        } else if !is_out {
            self.start(case, if case.note.stage == Stage::Moving { "Moved to" } else { "Placed on" }, nodes);
        }
        true
    }

    /// Returns a requeued job to those of its nodes that are left, with others for the rest, spares included.
    fn repair(&mut self, case: &Case<'a>) -> bool {
        let mut gang = resized(case.gang(&self.picture), case.note.nodes.len());
        let Some(shape) = gang.members.first().map(|member| open_spares(&member.shape)) else { return false };
        for (member, node) in gang.members.iter_mut().zip(&case.note.nodes) {
            member.shape = shape.clone();
            if self.picture.has_room(node, &shape) {
                member.state = MemberState::Bound(node.clone());
                self.picture.world.occupy(node, &shape.requests);
            }
        }
        (gang.timing.wait, gang.timing.started) = (None, Some(self.now));
        let (id, world) = (gang.id.clone(), &mut self.picture.world);
        world.set_gang(gang);
        let plan = Plan { placements: world.plan_briefly().placements, ..Plan::default() };
        if check(world, &plan).is_empty() {
            plan.placements.iter().for_each(|placement| world.apply(placement));
        }
        let nodes = Vec::from_iter(world.gang(&id).into_iter().flat_map(|it| it.bound()).map(|(_, node)| node.clone()));
        if nodes.len() < case.note.nodes.len() {
            world.remove_gang(&id);
            nodes.iter().for_each(|node| world.vacate(node, &shape.requests));
            return false;
        }
        self.placements.extend(plan.placements);
        self.start(case, "Restarted on", nodes);
        true
    }
}
