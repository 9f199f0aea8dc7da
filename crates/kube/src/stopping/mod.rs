//! Stops a gang, or some of its members, so that its owner survives.
//!
//! A Job counts every evicted pod against its `backoffLimit`, and backs off before it makes another. So for a whole
//! gang the owner is suspended, which stops its pods without blame, and resumed once they are on their way out. A mark
//! on the owner, set in the same write, lets a restarted scheduler finish that. In every other case pods are evicted
//! one by one, as [`requests`] describes. Whoever gives an [`Order`] repeats it at each visit for as long as it stands.

mod disowning;
pub(crate) mod lost;
mod requests;

use std::sync::Arc;
use std::time::Duration;

use closeranks_engine::GangId;
use closeranks_manifests::{Phase, Pod, Roster};
use rustc_hash::FxHashMap;
use tokio::sync::Semaphore;
use tokio::time::Instant;

use crate::api::{Failure, WRITE_SETTLED};
use crate::context::{Context, Reply};
use requests::{Requests, Target};

/// How long an owner's controller gets to stop the pods before they are evicted.
const CONTROLLER_PATIENCE: Duration = Duration::from_secs(30);
/// The longest that an owner stays suspended for its pods to be gone.
const DRAIN_PATIENCE: Duration = Duration::from_secs(10 * 60);
/// A step is taken again if the cluster does not show its effect by then.
const RETRY: Duration = Duration::from_secs(5);
/// Pods being dealt with at once, over all gangs.
const CONCURRENT: usize = 16;

pub(crate) struct Order {
    pub extent: Extent,
    /// No pod is evicted unless a dry run passes for all.
    pub all_or_none: bool,
    pub why: Why,
}

pub(crate) enum Extent {
    Whole,
    Ranks(Vec<usize>),
}

/// For the pods' `DisruptionTarget` condition.
#[derive(Clone)]
pub(crate) struct Why {
    pub reason: &'static str,
    pub message: String,
}

impl Order {
    /// The pods that it stops, of those that have a node or are being given one.
    pub fn pods<'a>(&self, roster: Roster<'a>) -> Vec<&'a Pod> {
        let mut pods: Vec<_> = match &self.extent {
            Extent::Whole => roster.pods().map(|(pod, _)| pod).collect(),
            Extent::Ranks(ranks) => ranks.iter().filter_map(|&rank| roster.pod_of(rank)).collect(),
        };
        pods.retain(|pod| pod.phase == Phase::Active && pod.holder().is_some());
        pods
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Step {
    Suspend,
    Evict,
    Resume,
}

#[derive(Default)]
struct Progress {
    suspended_since: Option<Instant>,
    /// An owner is suspended once for an order. If that is refused, or undone by a manager such as Kueue, its pods
    /// are evicted from this time on.
    evict_from: Option<Instant>,
    /// The last step, and when it may be taken again; `None` while it is under way.
    last: Option<(Step, Option<Instant>)>,
    /// A suspension that went unanswered may land until then. After the owner is resumed, it would stop the next run.
    in_doubt_until: Option<Instant>,
    /// Until the watch shows the mark gone. Pods that are seen meanwhile belong to the owner's next run.
    is_resuming: bool,
    failures: u32,
}

pub(crate) struct Answer {
    gang: GangId,
    outcome: Result<(), Failure>,
}

pub(crate) struct Stopper {
    gangs: FxHashMap<GangId, Progress>,
    turns: Arc<Semaphore>,
}

impl Stopper {
    pub fn new() -> Self {
        Stopper { gangs: FxHashMap::default(), turns: Arc::new(Semaphore::new(CONCURRENT)) }
    }

    pub fn is_suspending(&self) -> bool {
        self.gangs.values().any(|progress| progress.last == Some((Step::Suspend, None)))
    }

    /// Whether a suspension that went unanswered may yet take effect.
    pub fn is_in_doubt(&self) -> bool {
        self.gangs.values().any(|progress| progress.doubt().is_some())
    }

    /// Whether a suspension may yet land, and stop any pod of the gang that is bound meanwhile.
    pub fn may_suspend(&self, id: &GangId) -> bool {
        self.gangs.get(id).is_some_and(|it| it.last == Some((Step::Suspend, None)) || it.doubt().is_some())
    }

    pub fn visit(&mut self, context: &mut Context, id: &GangId, order: Option<Order>) {
        let roster = context.index.roster(id).filter(|roster| order.is_some() || roster.is_marked());
        if self.gangs.get(id).is_some_and(|progress| matches!(progress.last, Some((_, None)))) {
            return;
        }
        let Some(roster) = roster else {
            if let Some(until) = self.gangs.remove(id).and_then(|progress| progress.doubt()) {
                self.gangs.insert(id.clone(), Progress { in_doubt_until: Some(until), ..Progress::default() });
                context.wake(until, id);
            }
            return;
        };
        let (progress, now) = (self.gangs.entry(id.clone()).or_default(), Instant::now());
        match progress.next(roster, order.as_ref(), now) {
            Some((step, at)) if at <= now => {
                (progress.last, progress.is_resuming) = (Some((step, None)), step == Step::Resume);
                self.take(context, roster, id, step, order);
            }
            Some((_, at)) => context.wake(at, id),
            None => {}
        }
    }

    pub fn on_reply(&mut self, context: &mut Context, Answer { gang, outcome }: Answer) {
        let now = Instant::now();
        context.wake(now, &gang);
        let Some(progress) = self.gangs.get_mut(&gang) else { return };
        let Some((step, again)) = &mut progress.last else { return };
        *again = Some(now + RETRY);
        match outcome {
            Ok(()) if *step == Step::Suspend => (progress.evict_from, progress.failures) = (Some(now + RETRY), 0),
            Ok(()) => progress.failures = 0,
            Err(failure) if *step == Step::Suspend && failure.is_refusal() => {
                tracing::warn!("{gang} cannot be suspended, so its pods are evicted: {failure}");
                progress.evict_from = Some(now);
            }
            Err(failure) => {
                tracing::warn!("a step in stopping {gang} failed, and will be taken again: {step:?}: {failure}");
                *again = Some(now + failure.delay(progress.failures + 1, RETRY));
                if *step == Step::Suspend && failure.is_uncertain() {
                    context.wake(*progress.in_doubt_until.insert(now + WRITE_SETTLED), &gang);
                }
                progress.failures += 1;
            }
        }
    }

    fn take(&self, context: &Context, roster: Roster, id: &GangId, step: Step, order: Option<Order>) {
        let owner = roster.handle().cloned();
        // While the mark is there, it is the order, and outlives the process that gave it.
        let order = order.filter(|_| !roster.is_marked()).unwrap_or_else(|| Order {
            extent: Extent::Whole,
            all_or_none: false,
            why: Why { reason: "GangReleased", message: format!("{id} was suspended so that it can start again") },
        });
        let pods = match step {
            Step::Evict if roster.is_marked() => active(roster).collect(),
            _ => order.pods(roster),
        };
        let pods = pods.into_iter().map(|pod| Target { key: pod.key.clone(), uid: pod.uid.clone() }).collect();
        let (gang, turns) = (id.clone(), self.turns.clone());
        context.spawn(|api| async move {
            let requests = Requests { api, turns, why: order.why };
            let outcome = match (step, owner) {
                (Step::Suspend, Some(owner)) => requests.suspend(&owner, pods).await,
                (Step::Resume, Some(owner)) => requests.resume(&owner).await,
                _ => requests.evict(pods, order.all_or_none).await,
            };
            Reply::Stopped(Box::new(Answer { gang, outcome }))
        });
    }
}

impl Progress {
    fn doubt(&self) -> Option<Instant> {
        self.in_doubt_until.filter(|&until| until > Instant::now())
    }

    /// The step that is due next, and when.
    fn next(&mut self, roster: Roster, order: Option<&Order>, now: Instant) -> Option<(Step, Instant)> {
        let suspended = roster.is_marked() && roster.is_suspended();
        self.suspended_since = self.suspended_since.or(Some(now)).filter(|_| suspended);
        self.is_resuming &= roster.is_marked();
        let (step, at) = match (self.suspended_since, order) {
            _ if self.is_resuming => (Step::Resume, now),
            (Some(since), _) if active(roster).next().is_some() => (Step::Evict, since + CONTROLLER_PATIENCE),
            (Some(since), _) if would_blame_leavers(roster) => (Step::Resume, since + DRAIN_PATIENCE),
            _ if roster.is_marked() => (Step::Resume, now),
            // Its user has suspended it, which stops its pods. A mark would have it resumed against their will.
            (_, Some(_)) if roster.is_suspended() => (Step::Evict, *self.evict_from.get_or_insert(now + RETRY)),
            (_, Some(Order { extent: Extent::Whole, .. })) if has_switch(roster) => {
                self.evict_from.map_or((Step::Suspend, now), |from| (Step::Evict, from))
            }
            (_, Some(_)) => (Step::Evict, now),
            (_, None) => return None,
        };
        let at = self.doubt().filter(|_| step == Step::Resume).map_or(at, |until| until.max(at));
        match self.last {
            Some((last, Some(again))) if last == step => Some((step, at.max(again))),
            _ => Some((step, at)),
        }
    }
}

fn active(roster: Roster<'_>) -> impl Iterator<Item = &Pod> {
    roster.pods().map(|(pod, _)| pod).filter(|pod| pod.phase == Phase::Active)
}

fn has_switch(roster: Roster) -> bool {
    roster.handle().is_some_and(|handle| handle.switch.is_some())
}

fn would_blame_leavers(roster: Roster) -> bool {
    roster.handle().is_some_and(|handle| handle.blames_leavers) && roster.pods().next().is_some()
}
