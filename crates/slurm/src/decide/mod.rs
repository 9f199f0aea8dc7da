//! What to do about each job, worked out from one snapshot and with no I/O.
//!
//! Jobs that have been given nodes are seen to first, in `keeping`; then the rest are planned for, in `planning`.

mod keeping;
mod planning;

use std::collections::BTreeSet;

use closeranks_engine::{Gang, Millis, Name, Placement, World};
use closeranks_fabric::hostlist;

use crate::comment::Rules;
use crate::read::{Job, JobState, Site, Snapshot};
use crate::{Error, MARK, Note, Options, Picture, Stage, ask};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Mode {
    /// For the jobs that are closeranks'.
    Steer,
    /// As if every waiting job of the partition were.
    Try,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Action {
    /// Only write its note.
    Tell,
    /// Hold it so that its owner cannot release it, and take away any node list.
    Hold,
    /// Release it with a start time in the future. See [`Note::is_parked`].
    Park,
    /// Give it the nodes of its note, and release it.
    Start,
    Requeue,
    /// Release it as it was submitted.
    HandBack,
    /// The same, but under a hold that its owner can release.
    HandBackHeld,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Order<'a> {
    pub job: &'a Job,
    pub action: Action,
    pub note: Note,
}

pub struct Decision<'a> {
    /// As it will be once the orders have been carried out.
    pub world: World,
    pub orders: Vec<Order<'a>>,
    /// In the order that the gangs were served.
    pub placements: Vec<Placement>,
    pub spares: BTreeSet<Name>,
}

/// One of closeranks' jobs.
struct Case<'a> {
    job: &'a Job,
    /// As it stands on the job. A new job has none, and gets this one.
    note: Note,
    is_new: bool,
    rules: Result<Rules, String>,
}

struct Decider<'a> {
    picture: Picture<'a>,
    options: &'a Options,
    mode: Mode,
    now: Millis,
    orders: Vec<Order<'a>>,
    placements: Vec<Placement>,
}

pub fn decide<'a>(
    site: &'a Site,
    snapshot: &'a Snapshot,
    options: &'a Options,
    mode: Mode,
    now: Millis,
) -> Result<Decision<'a>, Error> {
    let picture = Picture::of(site, snapshot, options, now)?;
    let mut decider = Decider { picture, options, mode, now, orders: Vec::new(), placements: Vec::new() };
    let mut cases = Vec::from_iter(snapshot.jobs.iter().filter_map(|job| Case::of(job, site, mode)));
    cases.retain(|case| !decider.gives_up(case));
    let in_use = cases.iter().filter(|case| case.job.state != JobState::Pending).flat_map(|case| &case.note.nodes);
    let in_use = in_use.cloned().collect();
    let waiting = decider.keep(cases);
    let spares = match &options.spares {
        Some(spares) => spares.choose(&decider.picture, &in_use),
        None if mode == Mode::Try => decider.picture.spares.clone(),
        None => BTreeSet::new(),
    };
    decider.picture.set_spares(spares.clone());
    decider.plan(waiting);
    Ok(Decision { world: decider.picture.world, orders: decider.orders, placements: decider.placements, spares })
}

/// Orders that give Slurm every job that waits for closeranks.
pub(crate) fn hand_back<'a>(site: &Site, snapshot: &'a Snapshot) -> Vec<Order<'a>> {
    let cases = snapshot.jobs.iter().filter_map(|job| Case::of(job, site, Mode::Steer));
    let waits = |case: &Case| {
        case.note.stage == Stage::Leaving
            || case.job.state == JobState::Pending
            || (case.job.state == JobState::Completing && case.was_requeued())
    };
    let order = |case: Case<'a>| match case.note.stage {
        Stage::Leaving => case.finish_leaving(),
        _ => Order { action: case.last_action(), ..case.leave("it was handed back") },
    };
    cases.filter(waits).map(order).collect()
}

impl<'a> Case<'a> {
    fn of(job: &'a Job, site: &Site, mode: Mode) -> Option<Self> {
        let (note, is_here) = (Note::read(&job.admin_comment).ok()?, job.partitions.contains(&site.partition));
        // Slurm holds a job that keeps failing, for an administrator to look at.
        let has_failed =
            job.is_held() && ["MaxRequeue", "failed", "SpecialExit"].iter().any(|it| job.reason.contains(it));
        let is_ours = match &note {
            _ if has_failed || job.state == JobState::Over => false,
            // Somebody has stopped it with `scontrol requeuehold`.
            Some(note)
                if note.stage == Stage::Released
                    && job.restarts > note.restarts
                    && job.priority == 0
                    && job.reason.contains("held state") =>
            {
                false
            }
            Some(note) => note.partition == site.partition && note.stage != Stage::Left,
            None if mode == Mode::Try => is_here && job.state == JobState::Pending,
            None => is_here && job.is_held() && job.comment.starts_with(MARK),
        };
        let first = || Note {
            before: job.admin_comment.clone(),
            partition: site.partition.clone(),
            restarts: job.restarts,
            ..Note::default()
        };
        is_ours.then(|| Case {
            job,
            is_new: note.is_none(),
            note: note.unwrap_or_else(first),
            rules: Rules::read(&job.comment),
        })
    }

    fn was_requeued(&self) -> bool {
        self.job.restarts > self.note.restarts
    }

    fn leave(&self, why: &str) -> Order<'a> {
        let note = Note { is_parked: false, ..self.note.at(Stage::Leaving, format!("Left to Slurm, because {why}.")) };
        Order { job: self.job, action: Action::HandBack, note }
    }

    fn last_action(&self) -> Action {
        if self.rules.as_ref().is_ok_and(|rules| rules.is_on_hold) { Action::HandBackHeld } else { Action::HandBack }
    }

    /// For a job whose handing back was cut short.
    fn finish_leaving(&self) -> Order<'a> {
        let job = self.job;
        if job.priority == 0 && job.state != JobState::Running && job.reason != "JobHeldUser" {
            Order { job, action: self.last_action(), note: self.note.clone() }
        } else {
            Order { job, action: Action::Tell, note: Note { stage: Stage::Left, ..self.note.clone() } }
        }
    }

    fn gang(&self, picture: &Picture) -> Gang {
        let (range, none) = (self.note.range.unwrap_or(self.job.wants.nodes), Rules::default());
        picture.gang(self.job, self.rules.as_ref().unwrap_or(&none), range)
    }
}

impl<'a> Decider<'a> {
    /// Whether it leaves a job to Slurm.
    fn gives_up(&mut self, case: &Case<'a>) -> bool {
        if case.note.stage == Stage::Leaving {
            self.orders.push(case.finish_leaving());
            return true;
        }
        let job = case.job;
        let why = match ask::obstacle(job, job.has_own_nodes(&case.note)) {
            _ if job.state != JobState::Pending => None,
            _ if !job.partitions.contains(&self.picture.site.partition) => Some("it has changed its partition"),
            _ if !case.is_new && !job.comment.starts_with(MARK) => Some("its comment no longer asks for closeranks"),
            _ if job.reason == "BadConstraints" && case.note.stage == Stage::Released => {
                Some("Slurm refused the nodes that were chosen, as topology/block does")
            }
            _ if case.rules.as_ref().is_ok_and(|rules| rules.is_on_hold) => None,
            obstacle => obstacle,
        };
        self.orders.extend(why.map(|why| case.leave(why)));
        why.is_some()
    }

    /// A note that gives a job these nodes.
    fn giving(&self, case: &Case, stage: Stage, text: String, nodes: Vec<Name>) -> Note {
        let (least, most) = case.job.wants.nodes;
        Note {
            since: Some(self.now),
            restarts: case.job.restarts,
            is_parked: false,
            is_wide: case.job.wants.switches.is_some_and(|(most, _)| self.leaves(&nodes) > most),
            range: case.note.range.or((least < most).then_some((least, most))),
            nodes,
            ..case.note.at(stage, text)
        }
    }

    /// Its gang has these nodes in the world already.
    fn start(&mut self, case: &Case<'a>, how: &str, nodes: Vec<Name>) {
        let world = &self.picture.world;
        let spread = world.gang(&crate::picture::gang_id(case.job)).map(|gang| world.spread(gang)).unwrap_or_default();
        let spread = Vec::from_iter(spread.iter().rev().skip(1).map(|level| format!(", {level}"))).concat();
        let text = format!("{how} {}{spread}.", crate::words::clipped(&hostlist::compress(&nodes)));
        let note = self.giving(case, Stage::Released, crate::words::reworded(&text), nodes);
        self.orders.push(Order { job: case.job, action: Action::Start, note });
    }
}
