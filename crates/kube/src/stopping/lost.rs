//! Gets the pods on failed nodes out of the way of their replacements.
//!
//! Such a pod is evicted like any other. With no kubelet to confirm that it has stopped, it then stays in Terminating
//! and keeps its node's GPUs, as it must. An owner that waits for it to end is made to [let go](super::disowning) of it.

use std::sync::Arc;
use std::time::Duration;

use closeranks_engine::{Closure, GangId, Name};
use closeranks_manifests::{Index, Phase, Pod, Roster};
use rustc_hash::FxHashMap;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use super::disowning::Disowning;
use super::requests::{Requests, Target};
use super::{CONCURRENT, RETRY, Why};
use crate::api::Failure;
use crate::context::{Context, Reply};
use crate::events::Events;

/// A node that fails under a pod which is terminating already changes no gang, so it is looked for this often.
const LOOK: Duration = Duration::from_secs(5);
/// Failures in a row after which one that might pass is reported.
const TRIES: u32 = 4;
const AFTER_REFUSAL: Duration = Duration::from_secs(30);

/// The longest that a gang's binds wait for a lost pod to be evicted. A budget may allow that only once they are made.
const PATIENCE: Duration = Duration::from_secs(30);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Evict,
    Disown,
}

#[derive(Clone, Copy)]
enum State {
    DueAt(Instant),
    InFlight,
    Done,
    /// Its owner will wait for it.
    Barred,
}

struct Progress {
    step: Step,
    since: Instant,
    state: State,
    failures: u32,
    has_warned: bool,
}

#[derive(Default)]
struct Losses {
    /// By UID.
    pods: FxHashMap<Name, Progress>,
    look_at: Option<Instant>,
}

pub(crate) struct Answer {
    gang: GangId,
    pod: Target,
    step: Step,
    /// An eviction that succeeded is `None`.
    outcome: Result<Option<Disowning>, Failure>,
}

pub(crate) struct Rescuer {
    gangs: FxHashMap<GangId, Losses>,
    turns: Arc<Semaphore>,
    may_disown: bool,
}

impl Rescuer {
    pub fn new(may_disown: bool) -> Self {
        Rescuer { gangs: FxHashMap::default(), turns: Arc::new(Semaphore::new(CONCURRENT)), may_disown }
    }

    /// Whether the gang's owner waits for a pod that nothing will end.
    pub fn is_barred(&self, id: &GangId) -> bool {
        self.gangs.get(id).is_some_and(|losses| losses.pods.values().any(|pod| matches!(pod.state, State::Barred)))
    }

    /// Whether a lost pod may yet be a member again, and so break the rules of binds that were planned without it.
    pub fn is_undecided(&self, id: &GangId) -> bool {
        let mut pods = self.gangs.get(id).into_iter().flat_map(|losses| losses.pods.values());
        pods.any(|pod| pod.step == Step::Evict && pod.since.elapsed() < PATIENCE)
    }

    /// Whether a pod that was lost at the last visit is a member again.
    pub fn has_regained(&self, index: &Index, id: &GangId) -> bool {
        let Some((losses, roster)) = self.gangs.get(id).zip(index.roster(id)) else { return false };
        let (lost, was_lost) = (roster.lost(), |pod: &Pod| losses.pods.contains_key(&pod.uid));
        let mut pods = roster.pods().map(|(pod, _)| pod).filter(|pod| pod.phase == Phase::Active && was_lost(pod));
        pods.any(|pod| lost.iter().all(|(other, _)| other.uid != pod.uid))
    }

    pub fn visit(&mut self, context: &mut Context, events: &mut Events, id: &GangId) {
        let Some(roster) = context.index.roster(id) else { return drop(self.gangs.remove(id)) };
        let (lost, leaving) = (roster.lost(), leaving(roster));
        if lost.is_empty() && leaving.is_empty() {
            return drop(self.gangs.remove(id));
        }
        let (losses, now) = (self.gangs.entry(id.clone()).or_default(), Instant::now());
        let mut wakeups = Vec::new();
        if losses.look_at.is_none_or(|at| at <= now) {
            wakeups.push(*losses.look_at.insert(now + LOOK));
        }
        let stranded = leaving.into_iter().filter(|pod| !context.holds_still && is_stranded(&context.index, pod));
        let steps = lost.into_iter().map(|(pod, why)| (pod, Step::Evict, why));
        let steps = steps.chain(stranded.map(|pod| (pod, Step::Disown, String::new())));

        let mut before = std::mem::take(&mut losses.pods);
        for (pod, step, why) in steps {
            let why = Why { reason: "NodeFailed", message: format!("{id} lost its member {}: {why}", pod.key.name) };
            let mut progress = before.remove(&pod.uid).filter(|progress| progress.step == step).unwrap_or_else(|| {
                if step == Step::Evict {
                    tracing::warn!("{}", why.message);
                    events.tell(roster, vec![pod], true, "MemberLost", &why.message);
                }
                Progress { step, since: now, state: State::DueAt(now), failures: 0, has_warned: false }
            });
            match progress.state {
                State::DueAt(at) if at <= now => {
                    progress.state = State::InFlight;
                    let (gang, pod) = (id.clone(), Target { key: pod.key.clone(), uid: pod.uid.clone() });
                    let (turns, may_disown) = (self.turns.clone(), self.may_disown);
                    context.spawn(|api| async move {
                        let _turn = turns.clone().acquire_owned().await;
                        let requests = Requests { api, turns, why };
                        let outcome = match step {
                            Step::Evict => requests.evict_lost(&pod).await.map(|()| None),
                            Step::Disown => requests.disown(&pod, may_disown).await.map(Some),
                        };
                        Reply::Rescued(Box::new(Answer { gang, pod, step, outcome }))
                    });
                }
                State::DueAt(at) => wakeups.push(at),
                State::InFlight | State::Done | State::Barred => {}
            }
            losses.pods.insert(pod.uid.clone(), progress);
        }
        wakeups.into_iter().for_each(|at| context.wake(at, id));
    }

    pub fn on_reply(
        &mut self,
        context: &mut Context,
        events: &mut Events,
        Answer { gang, pod, step, outcome }: Answer,
    ) {
        let (now, name) = (Instant::now(), &pod.key.name);
        let (state, news) = match &outcome {
            Ok(None) => (State::DueAt(now + RETRY), None),
            Ok(Some(Disowning::NotYet(left))) => (State::DueAt(now + *left), None),
            Ok(Some(Disowning::Needless)) => (State::Done, None),
            Ok(Some(Disowning::Done)) => {
                let note = format!(
                    "{name} stays in Terminating on a failed node, so its Job is made to let go of it and make another. \
                     It keeps that node's GPUs until it is gone"
                );
                (State::Done, Some(("MemberDisowned", note)))
            }
            Ok(Some(Disowning::Barred(why))) => {
                let note = format!(
                    "{name} stays in Terminating on a failed node, and is not replaced until it is gone, because {why}. \
                     Once the node is switched off, delete it or give it the taint node.kubernetes.io/out-of-service"
                );
                (State::Barred, Some(("MemberStuck", note)))
            }
            Err(failure) => {
                let note = format!("{name} is on a failed node and cannot be replaced yet: {failure}");
                (State::DueAt(now + AFTER_REFUSAL), Some(("MemberStuck", note)))
            }
        };
        let progress = self.gangs.get_mut(&gang).and_then(|losses| losses.pods.get_mut(&pod.uid));
        let mut is_quiet = outcome.is_err();
        if let Some(progress) = progress.filter(|progress| progress.step == step) {
            progress.state = state;
            if let Err(failure) = &outcome {
                if !failure.is_refusal() {
                    progress.state = State::DueAt(now + failure.delay(progress.failures, RETRY));
                }
                progress.failures += 1;
                let will_last = failure.is_refusal() || failure.code() == Some(429) || progress.failures >= TRIES;
                is_quiet = !will_last || std::mem::replace(&mut progress.has_warned, true);
            }
        }
        if let Some(((reason, note), roster)) = news.filter(|_| !is_quiet).zip(context.index.roster(&gang)) {
            tracing::warn!("{gang}: {note}");
            events.tell(roster, context.index.pod(&pod.key).into_iter().collect(), true, reason, &note);
        }
        context.wake(now, &gang);
    }
}

/// The terminating pods that an owner may be waiting for.
fn leaving(roster: Roster<'_>) -> Vec<&Pod> {
    let pods = roster.pods().map(|(pod, _)| pod).filter(|pod| pod.phase == Phase::Terminating && pod.node.is_some());
    if roster.owner().is_some() { pods.collect() } else { Vec::new() }
}

fn is_stranded(index: &Index, pod: &Pod) -> bool {
    let node = pod.node.as_ref().and_then(|node| index.world().node(node));
    node.is_none_or(|view| matches!(view.node.closed, Some(Closure::NotReady | Closure::Unhealthy)))
}
