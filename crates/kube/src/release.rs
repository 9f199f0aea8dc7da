//! Gives back the nodes of a gang that is bound in part and cannot be completed.
//!
//! A Job counts every evicted pod against its `backoffLimit`, so an owner is suspended instead, which stops its pods
//! without blame, and resumed once they are on their way out. A mark on the owner, set in the same write, lets a
//! restarted scheduler finish that. Pods with no such owner are evicted.

use std::time::Duration;

use closeranks_engine::{GangId, MemberState, Reason};
use closeranks_manifests::{Key, Kind, Phase, Roster, SUSPENDED};
use http::Method;
use rustc_hash::FxHashMap;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::Settings;
use crate::api::{JSON, MERGE_PATCH, object_path};
use crate::events::{Event, Events};
use crate::scheduler::{Context, Reply};

/// How long nodes are kept for members whose pods do not exist yet.
const HOLD: Duration = Duration::from_secs(5 * 60);
/// How long an owner's controller gets to stop the pods before they are evicted.
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(30);
/// A step is taken again if the cluster does not show its effect by then.
const RETRY: Duration = Duration::from_secs(5);

#[derive(Clone, Copy, PartialEq, Eq)]
enum Step {
    Suspend,
    Evict,
    Resume,
}

#[derive(Default)]
struct Clocks {
    holding_since: Option<Instant>,
    incomplete_since: Option<Instant>,
    suspended_since: Option<Instant>,
    /// The last step, and when it ended; `None` while it is under way.
    last: Option<(Step, Option<Instant>)>,
}

pub(crate) struct Releaser {
    finish_within: Duration,
    repair_within: Duration,
    gangs: FxHashMap<GangId, Clocks>,
}

impl Releaser {
    pub fn new(settings: &Settings) -> Self {
        Releaser {
            finish_within: settings.finish_within,
            repair_within: settings.repair_within,
            gangs: FxHashMap::default(),
        }
    }

    pub fn visit(&mut self, context: &mut Context, events: &mut Events, id: &GangId) {
        let Some(roster) = context.index.roster(id) else {
            self.gangs.remove(id);
            return;
        };
        let (clocks, now) = (self.gangs.entry(id.clone()).or_default(), Instant::now());
        let run = |clock: &mut Option<Instant>, running: bool| {
            *clock = clock.or(Some(now)).filter(|_| running);
            *clock
        };
        let hold_ends = run(&mut clocks.holding_since, roster.has_holds()).map(|since| since + HOLD);
        let incomplete_since = run(&mut clocks.incomplete_since, is_incomplete(roster));
        let suspended_since = run(&mut clocks.suspended_since, roster.is_marked() && roster.is_suspended());

        let next = match (suspended_since, incomplete_since) {
            (Some(since), _) if roster.pods().any(|(pod, _)| pod.phase == Phase::Active) => {
                Some((Step::Evict, since + CONTROLLER_PATIENCE))
            }
            _ if roster.is_marked() => Some((Step::Resume, now)),
            (_, Some(since)) if is_stuck(roster) => {
                let patience = if never_ran(roster) { self.finish_within } else { self.repair_within };
                Some((if roster.owner().is_some() { Step::Suspend } else { Step::Evict }, since + patience))
            }
            _ => None,
        };
        let next = next.and_then(|(step, at)| match clocks.last {
            Some((_, None)) => None,
            Some((last, Some(ended))) if last == step => Some((step, at.max(ended + RETRY))),
            _ => Some((step, at)),
        });
        match next {
            Some((step, at)) if at <= now => {
                if suspended_since.is_none() && step != Step::Resume {
                    announce(roster, id, events);
                }
                clocks.last = Some((step, None));
                take(context, roster, id, step);
            }
            Some((_, at)) => context.wake(at, id),
            None => {}
        }
        match hold_ends {
            Some(at) if at <= now => context.index.drop_holds(id),
            Some(at) => context.wake(at, id),
            None => {}
        }
    }

    pub fn on_reply(&mut self, context: &mut Context, id: &GangId) {
        if let Some((_, ended)) = self.gangs.get_mut(id).and_then(|clocks| clocks.last.as_mut()) {
            *ended = Some(Instant::now());
        }
        context.wake(Instant::now(), id);
    }
}

/// Some pods are bound, too few to run, and others are there to be bound. Promises do not count.
fn is_incomplete(roster: Roster) -> bool {
    let Some(gang) = roster.gang() else { return false };
    let is_bound = |rank: usize| roster.pod_of(rank).is_some_and(|pod| pod.node.is_some());
    (0..gang.members.len()).any(is_bound)
        && roster.members().any(|(pod, _)| pod.is_unbound())
        && !gang.root.is_met(&|rank| is_bound(rank) || gang.members[rank].state == MemberState::Finished)
}

/// A mistake in its rules, or in a Topology, is no reason to stop running pods: it is reported, and can be mended.
fn is_stuck(roster: Roster) -> bool {
    let blocked =
        roster.reason().is_some_and(|reason| reason.depends_on_nodes() || matches!(reason, Reason::BindRefused { .. }));
    blocked
        && (roster.may_be_disrupted() || never_ran(roster))
        && roster.members().all(|(pod, _)| pod.promise.is_none())
}

/// Whether an unbound pod is as old as the gang's first bind, rather than a replacement made since.
fn never_ran(roster: Roster) -> bool {
    let first_bind = roster.members().filter_map(|(_, member)| member.bound_at).min();
    let oldest_unbound =
        roster.members().filter(|(pod, _)| pod.is_unbound()).filter_map(|(_, member)| member.created).min();
    oldest_unbound.zip(first_bind).is_some_and(|(created, bound)| created <= bound)
}

fn announce(roster: Roster, id: &GangId, events: &mut Events) {
    let why = roster.reason().map(ToString::to_string).unwrap_or_default();
    let note = format!("{id} cannot be completed, so it gives its nodes back. {why}");
    tracing::warn!("{note}");
    let bound =
        roster.members().filter(|(pod, _)| pod.node.is_some()).map(|(pod, _)| (pod.key.clone(), pod.uid.clone()));
    let owner = roster.owner().map(|(key, uid)| (key, uid.unwrap_or_default().into()));
    for (about, uid) in owner.into_iter().chain(bound) {
        events.push(Event { about, uid, is_warning: true, reason: "GangReleased", note: note.clone() });
    }
}

fn take(context: &Context, roster: Roster, id: &GangId, step: Step) {
    let writes: Vec<_> = match (step, roster.owner()) {
        (Step::Suspend | Step::Resume, Some((key, uid))) => {
            vec![(Method::PATCH, object_path(&key), MERGE_PATCH, suspension(&key, uid, step == Step::Suspend))]
        }
        (_, owner) => {
            let leaving =
                roster.pods().filter(|(pod, _)| pod.phase == Phase::Active && (owner.is_some() || pod.node.is_some()));
            let eviction = |key: &Key, uid: &str| {
                let body = json!({
                    "apiVersion": "policy/v1",
                    "kind": "Eviction",
                    "metadata": {"name": key.name},
                    "deleteOptions": {"preconditions": {"uid": uid}},
                });
                (Method::POST, format!("{}/eviction", object_path(key)), JSON, body)
            };
            leaving.map(|(pod, _)| eviction(&pod.key, &pod.uid)).collect()
        }
    };
    let id = id.clone();
    context.spawn(|api| async move {
        for (method, path, content_type, body) in writes {
            if let Err(failure) = api.write(method, &path, content_type, &body).await {
                tracing::warn!("a step in releasing {id} failed, and will be taken again: {failure}");
            }
        }
        Reply::Released(id)
    });
}

/// The UID cannot be changed, so naming it keeps the patch off a new owner of the same name.
fn suspension(owner: &Key, uid: Option<&str>, suspend: bool) -> Value {
    let switch = json!({"suspend": suspend});
    json!({
        "metadata": {"uid": uid, "annotations": {SUSPENDED: suspend.then_some("v1")}},
        "spec": if owner.kind == Kind::PyTorchJob { json!({"runPolicy": switch}) } else { switch },
    })
}
