//! A whole cluster, as `status -o json` prints it. Fields may be added, and are never renamed.

use std::collections::BTreeMap;

use closeranks_engine::{Gang, GangId, MemberState, Millis, Name, QueueReport, Reason};
use serde::{Serialize, Serializer};

use super::racks::{Census, Counts, Rack};
use crate::commands::survey::{Reserved, Room, State, Survey, gpus, never_starts};
use crate::report::{Repair, Time, Who};

#[derive(Serialize)]
pub struct Overview {
    pub now: Time,
    /// Each parent before its children.
    pub queues: Vec<Queue>,
    /// The names of the levels in a rack's path.
    pub levels: Vec<String>,
    pub racks: Vec<Rack>,
    pub total: Counts,
    pub reservations: Vec<Reserved>,
    pub clearings: Vec<Room>,
    pub repairs: Vec<Repair>,
    /// In the order that they are served.
    pub waiting: Vec<Waiting>,
    pub warnings: Vec<String>,
}

/// In JSON, a queue as `plan` prints it.
pub struct Queue {
    pub report: QueueReport,
    pub depth: usize,
}

impl Serialize for Queue {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        crate::report::Queue::from(self.report.clone()).serialize(serializer)
    }
}

#[derive(Serialize)]
pub struct Waiting {
    #[serde(flatten)]
    pub gang: Who,
    pub state: State,
    pub queue: Name,
    pub priority: i32,
    pods: usize,
    pub gpus: u64,
    pub submitted: Time,
    pub expected_start: Option<Time>,
    reason: Option<String>,
    reason_code: Option<&'static str>,
    #[serde(skip)]
    pub cause: Option<Reason>,
    /// It waits for something other than the end of other work.
    #[serde(skip)]
    pub needs_change: bool,
}

impl Overview {
    pub fn make(survey: &mut Survey, namespace: Option<&str>) -> Overview {
        let name = survey.index.default_topology();
        let (survey, world) = (&*survey, survey.world());
        let reservations: Vec<_> = world.reservations().cloned().map(Reserved).collect();
        let clearings: Vec<_> = world.clearings().map(|clearing| survey.room(clearing)).collect();
        let census = Census { promised: survey.promised(), ..Census::of(world, name.as_deref()) };

        let (mut levels, mut racks, mut total, mut warnings) = (Vec::new(), Vec::new(), Counts::default(), Vec::new());
        match name.and_then(|name| world.topology(&name).zip(world.domains(&name))) {
            Some((topology, root)) => {
                levels.extend((1..topology.host_depth()).map(|depth| topology.level_name(depth).to_owned()));
                racks = census.racks(topology, root);
                racks.iter().for_each(|rack| total.add(&rack.counts));
            }
            None => warnings.push("The Topology `default` is invalid, so the nodes cannot be shown by rack.".into()),
        }

        warnings.extend(survey.index.suspicion());
        let repairs = world.gangs().filter_map(|gang| Repair::of(survey, gang)).collect();
        let starts = survey.starts();
        let listed = survey.line.iter().filter(|id| namespace.is_none_or(|namespace| *id.namespace == *namespace));
        let waiting = listed.filter_map(|id| world.gang(id)).map(|gang| Waiting::new(survey, gang, &starts)).collect();
        let queues = tree(&survey.queues);
        Overview {
            now: Time(survey.now),
            queues,
            levels,
            racks,
            total,
            reservations,
            clearings,
            repairs,
            waiting,
            warnings,
        }
    }
}

impl Waiting {
    fn new(survey: &Survey, gang: &Gang, starts: &BTreeMap<GangId, Millis>) -> Waiting {
        let (state, rights) = (survey.state(gang), survey.world().rights(gang));
        let reason = survey.world().reason(&gang.id).filter(|_| state != State::Startable);
        Waiting {
            gang: Who(gang.id.clone()),
            state,
            queue: rights.queue,
            priority: rights.priority,
            pods: gang.members.iter().filter(|member| member.state != MemberState::Finished).count(),
            gpus: gpus(gang),
            submitted: Time(gang.submitted),
            expected_start: starts.get(&gang.id).copied().map(Time),
            reason: reason.map(Reason::to_string),
            reason_code: reason.map(Reason::code).or((state == State::Startable).then_some("not_placed_yet")),
            cause: reason.cloned(),
            needs_change: !survey.is_in_line(gang) || reason.is_some_and(never_starts),
        }
    }
}

/// A queue whose parent is missing, or that is in a cycle or below one, comes last.
fn tree(reports: &[QueueReport]) -> Vec<Queue> {
    let mut queues = Vec::from_iter(reports.iter().map(|it| Queue { report: it.clone(), depth: it.path.len() - 1 }));
    let is_cut_off = |it: &Queue| it.depth == 0 && it.report.described.as_ref().is_some_and(|own| own.parent.is_some());
    queues.sort_by_cached_key(|it| (is_cut_off(it), it.report.path.clone()));
    queues
}
