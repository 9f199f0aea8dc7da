//! Turns promises into binds.
//!
//! A bind cannot be undone and any request may end unknown, so a promise is withdrawn only when no request for it can
//! still arrive. Until then the node stays charged, and the only bind ever tried for the pod is to that same node.

mod request;

use std::collections::VecDeque;
use std::time::Duration;

use closeranks_engine::{GangId, Name, Reason};
use closeranks_manifests::{Index, Key, Pod, Promise};
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::api::{Failure, WRITE_SETTLED};
use crate::context::{Context, Reply};
use crate::events::Event;
use request::{Outcome, Step};

/// Failures in a row, some six seconds' worth, after which a pod counts as refused.
const TRIES: u32 = 6;
/// Being told to slow down is no refusal, unless it goes on for this long.
const LONGEST_THROTTLING: Duration = Duration::from_secs(60);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
/// A refused gang is planned again after this long, doubling each time up to the second.
const REST: (Duration, Duration) = (Duration::from_secs(5), Duration::from_secs(120));

#[derive(Clone, Copy, PartialEq, Eq)]
enum State {
    /// Some claim or volume of the gang is not ready yet, a lost pod of it has not been evicted, or it may be suspended.
    Preparing,
    Queued,
    InFlight,
    RetryAt(Instant),
    /// Its dry run passed; it waits for those of the rest of the gang.
    Rehearsed,
    /// Nothing more to send. The watch will end it.
    Answered,
}

struct Attempt {
    serial: u64,
    uid: Name,
    promise: Promise,
    rehearsing: bool,
    state: State,
    failures: u32,
    /// When it began to fail, and how it last did.
    trouble: Option<(Instant, Failure)>,
    /// Set while a request with an unknown outcome may have bound it: the time by which that is decided.
    uncertain_until: Option<Instant>,
    /// Its plan was abandoned while its request was under way, so it is not sent again.
    called_off: bool,
}

impl Attempt {
    fn is_refused(&self) -> bool {
        self.failures >= TRIES || self.trouble.as_ref().is_some_and(|(since, _)| since.elapsed() > LONGEST_THROTTLING)
    }

    /// Whether its pod has been seen bound or gone, or has lost this promise.
    fn has_ended(&self, index: &Index, pod: &Key) -> bool {
        !index.pod(pod).is_some_and(|pod| pod.uid == self.uid && pod.promise.as_ref() == Some(&self.promise))
    }

    fn may_be_withdrawn(&self) -> bool {
        self.uncertain_until.is_none()
            && self.state != State::Answered
            && (self.state != State::InFlight || self.rehearsing)
    }
}

#[derive(Default)]
struct GangBinds {
    attempts: FxHashMap<Key, Attempt>,
    refusals: u32,
    resting_until: Option<Instant>,
}

impl GangBinds {
    /// Whether a pod of the gang is bound, or may be.
    fn has_begun(&self, index: &Index, id: &GangId) -> bool {
        self.attempts.values().any(|attempt| !attempt.may_be_withdrawn() && !attempt.rehearsing)
            || index.roster(id).is_some_and(|roster| roster.members().any(|(pod, _)| pod.node.is_some()))
    }

    /// Whether the gang's first bind would start a plan that cannot be finished.
    fn is_false_start(&self, index: &Index, id: &GangId) -> bool {
        !self.has_begun(index, id) && !self.attempts.keys().all(|pod| index.is_sound(pod))
    }
}

pub(crate) struct Answer {
    gang: GangId,
    pod: Key,
    serial: u64,
    step: Step,
    sent: Instant,
    outcome: Outcome,
    /// What to announce if it was bound.
    event: Event,
}

pub(crate) struct Binder {
    gangs: FxHashMap<GangId, GangBinds>,
    queue: VecDeque<(GangId, Key)>,
    in_flight: usize,
    concurrent: usize,
    serials: u64,
    last_active: Instant,
}

impl Binder {
    pub fn new(concurrent: usize) -> Self {
        let (gangs, queue) = Default::default();
        Binder { gangs, queue, in_flight: 0, concurrent, serials: 0, last_active: Instant::now() }
    }

    pub fn is_idle(&self) -> bool {
        self.in_flight == 0 && self.queue.is_empty()
    }

    /// Whether a bind that went unanswered may yet take effect.
    pub fn is_in_doubt(&self) -> bool {
        let mut attempts = self.gangs.values().flat_map(|binds| binds.attempts.values());
        attempts.any(|attempt| {
            attempt.state != State::Answered && attempt.uncertain_until.is_some_and(|until| until > Instant::now())
        })
    }

    /// Whether the watch has shown every bind that may have been made.
    pub fn has_seen_all(&self, index: &Index) -> bool {
        let mut attempts = self.gangs.values().flat_map(|binds| &binds.attempts);
        attempts.all(|(pod, attempt)| attempt.may_be_withdrawn() || attempt.has_ended(index, pod))
    }

    pub fn has_backlog(&self) -> bool {
        !self.queue.is_empty()
    }

    pub fn last_active(&self) -> Instant {
        if self.is_idle() { self.last_active } else { Instant::now() }
    }

    /// Brings the attempts in line with the gang's promises, and queues those that are due. New ones wait for `may_begin`.
    pub fn visit(&mut self, context: &mut Context, id: &GangId, may_begin: bool) {
        self.forget_ended(context, id);
        let Some(roster) = context.index.roster(id) else { return drop(self.gangs.remove(id)) };
        let binds = self.gangs.entry(id.clone()).or_default();

        // A dry run doubles the requests, so it is kept for gangs where a refusal midway is likely or would lose pods.
        let several = roster.gang().is_some_and(|gang| gang.members.len() > 1);
        let rehearsing = several && (binds.refusals > 0 || roster.owner().is_none());
        for (pod, _) in roster.members().chain(roster.pods()) {
            let Some(promise) = pod.promise.as_ref().filter(|_| !binds.attempts.contains_key(&pod.key)) else {
                continue;
            };
            self.serials += 1;
            let attempt = Attempt {
                serial: self.serials,
                uid: pod.uid.clone(),
                promise: promise.clone(),
                rehearsing,
                state: State::Preparing,
                failures: 0,
                trouble: None,
                uncertain_until: None,
                called_off: false,
            };
            binds.attempts.insert(pod.key.clone(), attempt);
        }

        let is_preparing = |pod: &&Pod| binds.attempts.get(&pod.key).is_some_and(|a| a.state == State::Preparing);
        let preparing = Vec::from_iter(roster.members().chain(roster.pods()).map(|(pod, _)| pod).filter(is_preparing));
        if may_begin && preparing.iter().all(|pod| context.index.is_prepared(pod)) {
            for pod in preparing {
                if let Some(attempt) = binds.attempts.get_mut(&pod.key).filter(|a| a.state == State::Preparing) {
                    attempt.state = State::Queued;
                    self.queue.push_back((id.clone(), pod.key.clone()));
                }
            }
        } else if !preparing.iter().all(|pod| context.index.is_sound(&pod.key)) {
            return self.call_off(context, id, None);
        }

        let (now, all_rehearsed) = (Instant::now(), binds.attempts.values().all(|attempt| !attempt.rehearsing));
        for (key, attempt) in &mut binds.attempts {
            if matches!(attempt.state, State::RetryAt(at) if at <= now)
                || (attempt.state == State::Rehearsed && all_rehearsed)
            {
                attempt.state = State::Queued;
                self.queue.push_back((id.clone(), key.clone()));
            }
        }
        if binds.resting_until.take_if(|until| *until <= now).is_some() {
            context.index.hold_back(id, None);
        }
    }

    /// Drops the attempts whose pods are bound or gone. A gang that loses a pod before its first bind does not start.
    fn forget_ended(&mut self, context: &mut Context, id: &GangId) {
        let Some(binds) = self.gangs.get_mut(id) else { return };
        let ended = binds.attempts.extract_if(|pod, attempt| attempt.has_ended(&context.index, pod));
        if let Some((pod, _)) = ended.last()
            && !binds.has_begun(&context.index, id)
        {
            self.abandon(context, id, &pod);
        }
    }

    pub fn pump(&mut self, context: &mut Context) {
        while self.in_flight < self.concurrent {
            let Some((gang, pod)) = self.queue.pop_front() else { return };
            let Some(binds) = self.gangs.get_mut(&gang) else { continue };
            let is_binding = binds.attempts.get(&pod).is_some_and(|attempt| !attempt.rehearsing);
            let false_start = is_binding && binds.is_false_start(&context.index, &gang);
            let Some(attempt) = binds.attempts.get_mut(&pod).filter(|attempt| attempt.state == State::Queued) else {
                continue;
            };
            let wanted = !false_start && !attempt.called_off && !attempt.is_refused() && context.index.is_sound(&pod);
            let step = match (wanted, attempt.uncertain_until) {
                (true, _) if attempt.rehearsing => Step::Rehearse,
                (true, _) => Step::Bind,
                (false, Some(until)) if until > Instant::now() => {
                    attempt.state = State::RetryAt(until);
                    context.wake(until, &gang);
                    continue;
                }
                (false, Some(_)) => Step::Look,
                (false, None) => {
                    self.abandon(context, &gang, &pod);
                    continue;
                }
            };
            attempt.state = State::InFlight;
            self.in_flight += 1;
            let (serial, uid, promise) = (attempt.serial, attempt.uid.clone(), attempt.promise.clone());
            let prediction = context.index.roster(&gang).and_then(|roster| roster.prediction());
            let price = prediction.map_or(String::new(), |prediction| format!("; {prediction}"));
            let note =
                format!("Assigned {}/{} to {} as a member of {gang}{price}", pod.namespace, pod.name, promise.node);
            context.spawn(|api| async move {
                let sent = Instant::now();
                let outcome = request::attempt(&api, &pod, &uid, &promise, step).await;
                let event = Event { about: pod.clone(), uid, is_warning: false, reason: "Scheduled", note };
                Reply::Bind(Box::new(Answer { gang, pod, serial, step, sent, outcome, event }))
            });
        }
    }

    /// Returns the event to announce, if the pod was bound.
    pub fn on_reply(&mut self, context: &mut Context, answer: Answer) -> Option<Event> {
        let Answer { gang, pod, serial, step, sent, outcome, event } = answer;
        let (now, event) = (Instant::now(), matches!(outcome, Outcome::Bound).then_some(event));
        (self.in_flight, self.last_active) = (self.in_flight - 1, now);
        context.metrics.binds.inc_by(event.is_some().into());
        context.metrics.bind_failures.inc_by((step != Step::Look && matches!(outcome, Outcome::Failed(_))).into());
        let attempt = self.gangs.get_mut(&gang).and_then(|binds| binds.attempts.get_mut(&pod));
        let Some(attempt) = attempt.filter(|attempt| attempt.serial == serial) else { return event };
        let next = match outcome {
            Outcome::Bound | Outcome::Overtaken => {
                attempt.state = State::Answered;
                return event;
            }
            Outcome::Rehearsed => {
                (attempt.state, attempt.rehearsing, attempt.failures, attempt.trouble) =
                    (State::Rehearsed, false, 0, None);
                context.wake(now, &gang);
                return None;
            }
            Outcome::Unbound => {
                attempt.uncertain_until = None;
                now
            }
            Outcome::Failed(failure) => {
                tracing::debug!("{step:?} of {pod} failed: {failure}");
                if step == Step::Bind && failure.is_uncertain() {
                    attempt.uncertain_until = Some(sent + WRITE_SETTLED);
                }
                let delay = failure.delay(attempt.failures, LONGEST_RETRY);
                attempt.failures += u32::from(failure.code() != Some(429));
                attempt.trouble = Some((attempt.trouble.take().map_or(now, |(since, _)| since), failure));
                now + delay
            }
        };
        attempt.state = State::RetryAt(next);
        context.wake(next, &gang);
        None
    }

    /// Failures during an outage say nothing about the pods that met them.
    pub fn forgive(&mut self) {
        for attempt in self.gangs.values_mut().flat_map(|binds| binds.attempts.values_mut()) {
            (attempt.failures, attempt.trouble) = (0, None);
        }
    }

    /// Drops the queued binds of gangs that have none under way or done, so that stopping leaves no gang half bound.
    pub fn drop_unbegun(&mut self, context: &Context) {
        let begun = |id: &GangId| self.gangs.get(id).is_some_and(|binds| binds.has_begun(&context.index, id));
        let mut verdicts = FxHashMap::default();
        self.queue.retain(|(id, _)| *verdicts.entry(id.clone()).or_insert_with(|| begun(id)));
    }

    /// Calls a gang's binds off, since this pod's promise cannot be kept.
    fn abandon(&mut self, context: &mut Context, id: &GangId, culprit: &Key) {
        let refused = self.gangs.get(id).and_then(|binds| binds.attempts.get(culprit)).filter(|a| a.is_refused());
        let reason = refused.and_then(|Attempt { promise, trouble, .. }| {
            let answer = trouble.as_ref()?.1.to_string();
            tracing::warn!("binding {culprit} to {} is refused: {answer}", promise.node);
            Some(Reason::BindRefused { pod: culprit.name.clone(), node: promise.node.clone(), answer })
        });
        self.call_off(context, id, reason);
    }

    /// Withdraws all of a gang's promises that can be. The gang is planned again, around whatever is bound already: at
    /// once, or with a reason after a rest.
    pub fn call_off(&mut self, context: &mut Context, id: &GangId, reason: Option<Reason>) {
        let Some(binds) = self.gangs.get_mut(id) else { return };
        if reason.is_some() {
            context.index.hold_back(id, reason);
            let until = Instant::now() + (REST.0 * 2u32.pow(binds.refusals.min(8))).min(REST.1);
            (binds.refusals, binds.resting_until) = (binds.refusals + 1, Some(until));
            context.wake(until, id);
        }
        for (pod, _) in binds.attempts.extract_if(|_, attempt| attempt.may_be_withdrawn()) {
            context.index.withdraw(&pod);
        }
        binds.attempts.values_mut().for_each(|attempt| attempt.called_off = true);
        context.index.drop_holds(id);
        context.wake(Instant::now(), id);
    }
}
