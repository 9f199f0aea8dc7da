//! Tells waiting pods why they wait, in their `PodScheduled` condition and in events, and which nodes are being
//! cleared for them.

use std::collections::VecDeque;
use std::time::Duration;

use closeranks_engine::{GangId, Name, Reason};
use closeranks_manifests::{Key, Membership, Pod, Roster};
use http::Method;
use rustc_hash::FxHashMap;
use serde_json::json;
use tokio::time::Instant;

use crate::api::{Failure, STRATEGIC_PATCH, object_path};
use crate::context::{Context, Reply};
use crate::events::{Event, Events, subject};

const CONCURRENT: usize = 4;
/// Pods and their owner appear over a moment, which is not worth a write to each.
const SETTLING: Duration = Duration::from_secs(3);
/// When only a reason's numbers change, it is rewritten after this long, doubling each time up to the second.
const REWRITE: (Duration, Duration) = (Duration::from_secs(1), Duration::from_secs(300));
/// Events expire after an hour by default, and `kubectl describe` shows a reason only through them.
const REPEAT_EVENTS: Duration = Duration::from_secs(30 * 60);
const RETRY: Duration = Duration::from_secs(2);

struct Notice {
    code: &'static str,
    /// The condition's reason and message.
    text: (String, String),
    at: Instant,
    rewrites: u32,
}

#[derive(Default)]
struct Report {
    notice: Option<Notice>,
    /// Since when it has had a reason that is not published yet.
    waiting_since: Option<Instant>,
    /// For each pod with a write queued or sent, the version that it was meant for.
    written: FxHashMap<Key, String>,
    /// The node that is being cleared for each pod.
    nominations: FxHashMap<Key, Name>,
    /// Those that were last sent. A clearing that ends changes the reason, so none outlives its condition.
    nominated: FxHashMap<Key, Name>,
    warned: Vec<String>,
    /// After a write has failed, none is queued until then.
    resting_until: Option<Instant>,
}

pub(crate) struct Answer {
    gang: GangId,
    event: Event,
    outcome: Result<(), Failure>,
}

#[derive(Default)]
pub(crate) struct Reporter {
    gangs: FxHashMap<GangId, Report>,
    queue: VecDeque<(GangId, Key)>,
    in_flight: usize,
}

impl Reporter {
    pub fn visit(&mut self, context: &mut Context, events: &mut Events, id: &GangId) {
        let Some(roster) = context.index.roster(id) else { return drop(self.gangs.remove(id)) };
        let report = self.gangs.entry(id.clone()).or_default();
        report.warn(roster, id, events);
        let Some(reason) = roster.reason() else {
            *report = Report { warned: std::mem::take(&mut report.warned), ..Report::default() };
            return;
        };
        let later = report.publish(reason, condition_reason(reason, context.index.world().wants_nodes(id)), id);
        let assignments = roster.clearing().into_iter().flat_map(|clearing| &clearing.placement.assignments);
        report.nominations =
            assignments.filter_map(|to| Some((roster.pod_of(to.rank)?.key.clone(), to.node.clone()))).collect();
        let resting_until = report.resting_until.filter(|&until| until > Instant::now());
        if let Some(notice) = report.notice.as_mut().filter(|_| resting_until.is_none()) {
            let repeat = notice.at.elapsed() > REPEAT_EVENTS;
            notice.at = if repeat { Instant::now() } else { notice.at };
            report.written.retain(|key, _| context.index.pod(key).is_some());
            report.nominated.retain(|key, _| context.index.pod(key).is_some());
            for (pod, member) in roster.pods().filter(|(pod, member)| is_waiting(pod, member)) {
                let is_nominated = report.nominated.get(&pod.key) == report.nominations.get(&pod.key);
                if is_nominated && member.waiting.as_ref() == Some(&notice.text) {
                    repeat.then(|| events.push(failed_scheduling(pod, notice)));
                } else if report.written.get(&pod.key) != Some(&member.resource_version) {
                    report.written.insert(pod.key.clone(), member.resource_version.clone());
                    self.queue.push_back((id.clone(), pod.key.clone()));
                }
            }
        }
        later.into_iter().chain(resting_until).for_each(|at| context.wake(at, id));
    }

    pub fn pump(&mut self, context: &Context) {
        while self.in_flight < CONCURRENT {
            let Some((gang, key)) = self.queue.pop_front() else { return };
            let Some(report) = self.gangs.get_mut(&gang) else { continue };
            let pod = context.index.pod(&key).and_then(|pod| Some((pod, pod.member.as_deref()?)));
            let Some((notice, (pod, member))) = report.notice.as_ref().zip(pod) else { continue };
            let node = report.nominations.get(&key);
            let is_told = member.waiting.as_ref() == Some(&notice.text) && report.nominated.get(&key) == node;
            if !is_waiting(pod, member) || is_told {
                continue;
            }
            match node {
                Some(node) => report.nominated.insert(key.clone(), node.clone()),
                None => report.nominated.remove(&key),
            };
            let mut condition =
                json!({"type": "PodScheduled", "status": "False", "reason": notice.text.0, "message": notice.text.1});
            if member.waiting.is_none() {
                condition["lastTransitionTime"] = json!(format!("{:.0}", crate::clock::now()));
            }
            // The version keeps a slow write from marking a pod that has been bound meanwhile.
            let patch = json!({
                "metadata": {"resourceVersion": member.resource_version},
                "status": {"conditions": [condition], "nominatedNodeName": node},
            });
            let (path, event) = (format!("{}/status", object_path(&key)), failed_scheduling(pod, notice));
            self.in_flight += 1;
            context.spawn(|api| async move {
                let outcome = api.write(Method::PATCH, &path, STRATEGIC_PATCH, &patch).await.map(drop);
                Reply::Condition(Box::new(Answer { gang, event, outcome }))
            });
        }
    }

    pub fn on_reply(&mut self, context: &mut Context, events: &mut Events, Answer { gang, event, outcome }: Answer) {
        self.in_flight -= 1;
        let Err(failure) = outcome else { return events.push(event) };
        if !failure.is_stale() {
            tracing::warn!("cannot write the condition of {}: {failure}", event.about);
        }
        if let Some(report) = self.gangs.get_mut(&gang) {
            report.written.remove(&event.about);
            report.nominated.remove(&event.about);
            let refused = matches!(failure.code(), Some(400 | 403 | 422));
            let again = Instant::now() + if refused { 30 * RETRY } else { failure.delay(u32::MAX, RETRY) };
            // A newer version of the pod is worth a try as soon as it is seen.
            report.resting_until = report.resting_until.max(Some(again).filter(|_| !failure.is_stale() && !refused));
            context.wake(again, &gang);
        }
        // The write may have arrived, in which case no later one would bring its event.
        if failure.is_uncertain() {
            events.push(event);
        }
    }
}

impl Report {
    /// Makes the reason the notice, or returns when that may be done.
    fn publish(&mut self, reason: &Reason, word: String, id: &GangId) -> Option<Instant> {
        let (now, code, message) = (Instant::now(), reason.code(), format!("{id} is waiting. {reason}"));
        let (due, rewrites) = match &self.notice {
            Some(notice) if notice.text.0 == word && notice.text.1 == message => {
                self.waiting_since = None;
                return None;
            }
            Some(notice) if notice.code == code && notice.text.0 == word => {
                (notice.at + (REWRITE.0 * 2u32.pow(notice.rewrites.min(10))).min(REWRITE.1), notice.rewrites + 1)
            }
            _ if is_passing(reason) => (*self.waiting_since.get_or_insert(now) + SETTLING, 0),
            _ => (now, 0),
        };
        if due > now {
            return Some(due);
        }
        if rewrites == 0 {
            tracing::info!("{message}");
        }
        self.notice = Some(Notice { code, text: (word, message), at: now, rewrites });
        self.waiting_since = None;
        self.written.clear();
        None
    }

    fn warn(&mut self, roster: Roster, id: &GangId, events: &mut Events) {
        if roster.warnings() == self.warned {
            return;
        }
        let Some((about, uid)) = subject(roster) else { return };
        for warning in roster.warnings().iter().filter(|warning| !self.warned.contains(warning)) {
            tracing::warn!("{id}: {warning}");
            events.push(Event {
                about: about.clone(),
                uid: uid.clone(),
                is_warning: true,
                reason: "RuleWarning",
                note: warning.clone(),
            });
        }
        self.warned = roster.warnings().to_vec();
    }
}

/// A gated pod has a condition from the API server already.
fn is_waiting(pod: &Pod, member: &Membership) -> bool {
    pod.is_unbound() && pod.promise.is_none() && !member.is_gated()
}

fn is_passing(reason: &Reason) -> bool {
    matches!(
        reason,
        Reason::MembersMissing { .. }
            | Reason::OwnerMissing { .. }
            | Reason::Gated { .. }
            | Reason::Suspended
            | Reason::Releasing
            | Reason::Evicted { .. }
    )
}

/// Autoscalers buy nodes for exactly `Unschedulable`, so any other wait goes by its own code, in camel case.
fn condition_reason(reason: &Reason, wants_nodes: bool) -> String {
    if wants_nodes {
        return "Unschedulable".into();
    }
    reason.code().split('_').map(|word| word[..1].to_uppercase() + &word[1..]).collect()
}

fn failed_scheduling(pod: &Pod, notice: &Notice) -> Event {
    Event {
        about: pod.key.clone(),
        uid: pod.uid.clone(),
        is_warning: true,
        reason: "FailedScheduling",
        note: notice.text.1.clone(),
    }
}
