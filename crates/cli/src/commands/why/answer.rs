//! All that is said of one gang, as `why -o json` prints it. Fields may be added, and are never renamed.

use closeranks_engine::text::{clock_time, counted};
use closeranks_engine::{
    Gang, GangId, MemberState, Millis, Name, Obstacle, Prediction, Protection, Reason, Shortfall, Spread,
};
use closeranks_manifests::Phase;
use serde::{Serialize, Serializer};
use serde_json::json;

use super::changes::{self, Change};
use crate::commands::survey::{Reserved, Room, State, Survey, distinct, gpus, never_starts};
use crate::report::{Repair, Time, Who, predicted};

#[derive(Serialize)]
pub struct Answer {
    #[serde(flatten)]
    pub gang: Who,
    pub state: State,
    pub now: Time,
    reason: Option<String>,
    reason_code: Option<String>,
    /// The reason, without what other fields say at more length.
    #[serde(skip)]
    pub rule: Option<String>,
    pub pods: Option<Pods>,
    pub gpus: Option<u64>,
    pub submitted: Option<Time>,
    pub terms: Option<Terms>,
    pub line: Option<Line>,
    pub in_the_way: Vec<InTheWay>,
    /// The nodes on which load that is no gang's is in the way.
    pub others_on: Vec<Name>,
    pub reservation: Option<Reserved>,
    pub clearing: Option<Room>,
    pub repair: Option<Repair>,
    pub expected_start: Option<Time>,
    pub start_unknown_because: Option<String>,
    /// The smallest first.
    pub changes: Vec<Change>,
    pub started: Option<Time>,
    pub promised_end: Option<Time>,
    pub nodes: Vec<Name>,
    #[serde(serialize_with = "levels")]
    pub spread: Vec<Spread>,
    #[serde(serialize_with = "predicted")]
    pub predicted: Option<Prediction>,
    pub eviction: Option<Eviction>,
    /// What its evicted pods were told, for as long as any of them exists.
    pub last_eviction: Option<String>,
    /// Why the optional members of a gang that runs have no nodes.
    pub growth: Option<String>,
    /// What the user may not list, if that cut the answer short.
    pub forbidden: Vec<String>,
    pub warnings: Vec<String>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Pods {
    pub bound: usize,
    pub wanted: usize,
    /// For an elastic gang.
    pub minimum: Option<usize>,
}

/// What holds for it, and what it asked for.
#[derive(Serialize)]
pub struct Terms {
    pub queue: Name,
    pub priority: i32,
    pub disruption: String,
    pub stated_queue: Name,
    pub stated_priority: i32,
    pub stated_disruption: Option<String>,
}

/// Among the gangs that wait in its queue.
#[derive(Serialize)]
pub struct Line {
    /// From 1.
    pub place: usize,
    pub of: usize,
    pub ahead: Vec<Who>,
}

#[derive(Serialize)]
pub struct InTheWay {
    #[serde(flatten)]
    pub gang: Who,
    pub queue: Name,
    pub priority: i32,
    pub gpus: u64,
    pub promised_end: Option<Time>,
    /// Why it cannot be evicted; null if it can, though that alone makes too little room.
    pub protection: Option<String>,
    protection_code: Option<&'static str>,
}

#[derive(Serialize)]
pub struct Eviction {
    #[serde(rename = "for")]
    pub for_gang: Who,
    cause: &'static str,
    pub because: String,
    pub pods: usize,
    pub whole: bool,
    /// The nodes that it moves to, if it is moved.
    pub to: Vec<Name>,
    /// Null if the scheduler has yet to begin.
    pub since: Option<Time>,
}

impl Answer {
    pub fn bare(id: GangId, state: State, now: Millis) -> Answer {
        Answer {
            gang: Who(id),
            state,
            now: Time(now),
            reason: None,
            reason_code: None,
            rule: None,
            pods: None,
            gpus: None,
            submitted: None,
            terms: None,
            line: None,
            in_the_way: Vec::new(),
            others_on: Vec::new(),
            reservation: None,
            clearing: None,
            repair: None,
            expected_start: None,
            start_unknown_because: None,
            changes: Vec::new(),
            started: None,
            promised_end: None,
            nodes: Vec::new(),
            spread: Vec::new(),
            predicted: None,
            eviction: None,
            last_eviction: None,
            growth: None,
            forbidden: Vec::new(),
            warnings: Vec::new(),
            notes: Vec::new(),
        }
    }

    pub fn set_reason(&mut self, reason: String, code: Option<String>) {
        (self.rule, self.reason, self.reason_code) = (Some(reason.clone()), Some(reason), code);
    }

    pub fn work_out(survey: &mut Survey, id: GangId, is_live: bool) -> Answer {
        let Some(gang) = survey.world().gang(&id).cloned() else {
            return Answer::bare(id, State::Finished, survey.now);
        };
        let mut answer = Answer::bare(id, survey.state(&gang), survey.now);
        answer.describe(survey, &gang);
        let reason = survey.world().reason(&gang.id).cloned();
        match (answer.state, reason) {
            (State::Startable, _) => answer.explain_delay(survey, &gang, is_live),
            (State::Waiting | State::Invalid, Some(reason)) => answer.explain_wait(survey, &gang, &reason),
            (State::Waiting | State::Invalid, None) => {
                answer.set_reason("It has no pod that wants a node now.".into(), Some("members_missing".into()))
            }
            (State::Running, reason) => answer.explain_run(survey, &gang, reason.as_ref()),
            (State::Finished | State::Foreign, _) => {}
        }
        answer
    }

    fn describe(&mut self, survey: &Survey, gang: &Gang) {
        let (world, found) = (survey.world(), survey.as_found(gang));
        let rights = world.rights(gang);
        self.terms = Some(Terms {
            queue: rights.queue,
            priority: rights.priority,
            disruption: rights.disruption.to_string(),
            stated_queue: gang.terms.queue.clone(),
            stated_priority: gang.priority,
            stated_disruption: gang.terms.disruption.map(|disruption| disruption.to_string()),
        });
        let unfinished =
            || found.members.iter().zip(gang.mandatory()).filter(|(m, _)| m.state != MemberState::Finished);
        let (wanted, minimum) = (unfinished().count(), unfinished().filter(|&(_, mandatory)| mandatory).count());
        let nodes = found.members.iter().filter_map(|member| member.node());
        self.pods = Some(Pods { bound: nodes.clone().count(), wanted, minimum: (minimum < wanted).then_some(minimum) });
        (self.gpus, self.nodes) = (Some(gpus(gang)), distinct(nodes));
        self.submitted = Some(Time(gang.submitted));
        if found.has_bound() {
            self.spread = world.spread(&found);
            (self.started, self.promised_end) = (gang.timing.started.map(Time), gang.timing.promised_end().map(Time));
        }
        self.eviction = world.eviction(&gang.id).map(|eviction| Eviction {
            for_gang: Who(eviction.for_gang.clone()),
            cause: eviction.cause.code(),
            because: eviction.cause.to_string(),
            pods: eviction.ranks.len(),
            whole: eviction.whole,
            to: survey.home(&gang.id),
            since: survey.has_begun(&eviction.for_gang).then_some(Time(eviction.since)),
        });
        self.clearing = world.clearing(&gang.id).map(|clearing| survey.room(clearing));
        self.warnings = survey.index.roster(&gang.id).map(|roster| roster.warnings().to_vec()).unwrap_or_default();
        self.warnings.extend(survey.index.suspicion());
        self.repair = Repair::of(survey, gang);
    }

    /// It could start, and has not.
    fn explain_delay(&mut self, survey: &Survey, gang: &Gang, is_live: bool) {
        let spread = crate::render::words::place(&survey.world().spread(gang));
        let pods = counted(survey.placeable(&gang.id) as u64, "pod");
        let reason = format!("Nothing keeps it waiting: closeranks would give {pods} nodes now ({spread}).");
        self.set_reason(reason, Some("not_placed_yet".into()));
        self.expected_start = Some(self.now);
        let pods = survey.index.roster(&gang.id).into_iter().flat_map(|roster| roster.pods());
        let told = pods.filter(|(pod, _)| pod.is_unbound()).filter_map(|(_, member)| member.waiting.as_ref()).min();
        let check = match is_live {
            true => {
                "check that `closeranks run` is running, holds its lease and serves the schedulerName of these pods"
            }
            false => "check that `closeranks run` is running, and that the pods' schedulerName is one that it serves",
        };
        self.notes.push(format!("If it has been submitted and does not start within seconds, {check}."));
        self.notes.extend(told.map(|(_, message)| format!("Its pods were last told: {message}")));
    }

    fn explain_run(&mut self, survey: &mut Survey, gang: &Gang, reason: Option<&Reason>) {
        let members = gang.members.iter();
        let absent = members.filter(|member| member.state == MemberState::Absent).count();
        self.growth = match (survey.placeable(&gang.id), reason) {
            (0, Some(reason)) => Some(reason.to_string()),
            (0, None) if absent == 0 => None,
            (0, None) => {
                Some(format!("It waits for its owner to create or release {}.", counted(absent as u64, "pod")))
            }
            (pods, _) => Some(format!("There is room now for {}.", counted(pods as u64, "more pod"))),
        };
        // The index has it on more nodes than the cluster does, so a prediction would be for another placement.
        if survey.placeable(&gang.id) == 0 {
            self.predicted = survey.index.predict(&gang.id);
        }
    }

    fn explain_wait(&mut self, survey: &mut Survey, gang: &Gang, reason: &Reason) {
        self.set_reason(reason.to_string(), Some(reason.code().into()));
        if !survey.is_in_line(gang) {
            let pods = survey.index.roster(&gang.id).into_iter().flat_map(|roster| roster.pods());
            let stopping = pods.filter(|(pod, _)| pod.phase == Phase::Terminating).count();
            if stopping > 0 {
                let pods = counted(stopping as u64, "pod");
                self.notes.push(format!(
                    "It has {pods} still stopping, which its owner may wait for before it makes new ones."
                ));
            }
            return;
        }
        self.line = Some(line(survey, gang));
        let has_room = matches!(reason, Reason::HoldingOut { .. } | Reason::MakingRoom { .. } | Reason::Evicted { .. });
        let obstacles = if has_room { None } else { survey.index.obstacles(&gang.id) }.unwrap_or_default();
        self.in_the_way = obstacles.gangs.iter().map(InTheWay::new).collect();
        if obstacles.gangs.iter().any(|other| survey.placeable(&other.gang) > 0) {
            let note = "Some of the work in its way goes before it but has no nodes yet. If that lasts, check that \
                        `closeranks run` is running.";
            self.notes.push(note.into());
        }
        self.others_on.clone_from(&obstacles.others_on);
        let held = survey.world().reservations().find(|reservation| reservation.gang == gang.id);
        self.reservation = held.cloned().map(Reserved);
        self.expected_start = survey.starts().remove(&gang.id).map(Time);
        if self.expected_start.is_none() {
            self.start_unknown_because = Some(self.why_unknown(reason));
        }
        self.changes = changes::find(survey, gang, reason, &obstacles);

        if let Reason::NoRoom(shortfall) = reason {
            let in_the_way = shortfall.in_the_way.clone().filter(|_| self.in_the_way.is_empty());
            let protection = shortfall.protection.clone().filter(|_| self.in_the_way.is_empty());
            let rule = Shortfall { hint: None, reserved: None, in_the_way, protection, ..Shortfall::clone(shortfall) };
            self.rule = Some(rule.to_string());
        }
        if let Reason::Reserved { .. } = reason {
            // The rest is advice, which the changes give.
            self.rule = reason.to_string().split_once(". ").map(|(rule, _)| format!("{rule}.")).or(self.rule.take());
        }
        if let Some(room) = self.clearing.as_ref().filter(|room| !room.begun) {
            self.rule = Some(format!(
                "It can start by {} {}, which closeranks has not begun to do.",
                if room.victims.iter().all(|victim| victim.to.is_empty()) { "evicting" } else { "moving" },
                counted(room.victims.len() as u64, "gang")
            ));
            self.notes.push("If that does not begin within seconds, check that `closeranks run` is running.".into());
        }
    }

    fn why_unknown(&self, reason: &Reason) -> String {
        let endless = self.in_the_way.iter().filter(|other| other.promised_end.is_none());
        let overdue = self.in_the_way.iter().filter(|other| other.promised_end.is_some_and(|end| end.0 <= self.now.0));
        let named = |mut gangs: Vec<&InTheWay>, one: &str, several: &str| match gangs.len() {
            0 => None,
            1 => gangs.pop().map(|other| format!("{} {one}", other.gang.0)),
            count => Some(format!("{count} gangs in its way {several}")),
        };
        let others = (!self.others_on.is_empty()).then(|| "other schedulers' pods in its way have no known end".into());
        let causes = [
            named(endless.collect(), "states no max-runtime", "state no max-runtime"),
            named(overdue.collect(), "has overrun its max-runtime", "have overrun their max-runtime"),
            others,
        ];
        let causes: Vec<String> = causes.into_iter().flatten().collect();
        match reason {
            _ if never_starts(reason) => "no end of other work would start it".into(),
            _ if !causes.is_empty() => causes.join(", and "),
            Reason::Reserved { holder, start: None, .. } => format!("that of {holder}, which goes first, is unknown"),
            Reason::Reserved { holder, .. } => format!("{holder} goes first, and it or what follows has no known end"),
            Reason::OverLimit(excess) | Reason::OverQuota(excess) => {
                format!("too little of the work in queue {} has a known end", excess.queue)
            }
            Reason::MakingRoom { .. } => "that depends on how soon the pods on its nodes stop".into(),
            Reason::Evicted { .. } => "it is planned again only once its pods have left".into(),
            _ if self.in_the_way.is_empty() => "it depends on work that has no known end".into(),
            _ => "gangs ahead of it take the room first, and they have no known end or are too many to play out".into(),
        }
    }
}

fn line(survey: &Survey, gang: &Gang) -> Line {
    let world = survey.world();
    let queue = world.rights(gang).queue;
    let waiting = survey.line.iter().filter_map(|id| world.gang(id));
    let peers: Vec<_> = waiting.filter(|peer| survey.is_in_line(peer) && world.rights(peer).queue == queue).collect();
    let ahead: Vec<_> = peers.iter().take_while(|peer| peer.id != gang.id).map(|peer| Who(peer.id.clone())).collect();
    Line { place: ahead.len() + 1, of: peers.len(), ahead }
}

impl InTheWay {
    fn new(obstacle: &Obstacle) -> InTheWay {
        let (code, words) = obstacle.protection.as_ref().map(protection).unzip();
        InTheWay {
            gang: Who(obstacle.gang.clone()),
            queue: obstacle.rights.queue.clone(),
            priority: obstacle.rights.priority,
            gpus: obstacle.accelerators,
            promised_end: obstacle.ends.map(Time),
            protection: words,
            protection_code: code,
        }
    }
}

/// A name for programs, and words that are said of the protected gang.
fn protection(protection: &Protection) -> (&'static str, String) {
    match protection {
        Protection::NoRight => ("no_right", "the waiting gang does not preempt it".into()),
        Protection::Marked(disruption) => ("marked", format!("its disruption is `{disruption}`")),
        Protection::Priority => ("priority", "its priority is no lower".into()),
        Protection::WithinQuota(queue) => ("within_quota", format!("queue {queue} is within its quota")),
        Protection::Borrowing => ("borrowing", "the waiting gang would be above quota".into()),
        Protection::QueueUnusable => ("queue_unusable", "its queue is invalid or gone".into()),
        Protection::MinRuntime { until } => ("min_runtime", format!("minimum run time, to {}", clock_time(*until))),
        Protection::Budget(budget) => ("budget", format!("disruption budget {budget}")),
        Protection::JustStarted => ("just_started", "room has only just been made for it".into()),
        Protection::Unresponsive => ("unresponsive", "it did not stop when last evicted".into()),
    }
}

fn levels<S: Serializer>(spread: &[Spread], serializer: S) -> Result<S::Ok, S::Error> {
    let level = |s: &Spread| json!({"level": s.level, "domains": s.domains, "unlabelled_members": s.unlabelled});
    serializer.collect_seq(spread.iter().map(level))
}
