//! Decides when a gang that is bound in part, and cannot be completed, gives its nodes back.

use std::time::Duration;

use closeranks_engine::{GangId, MemberState, Reason};
use closeranks_manifests::Roster;
use rustc_hash::FxHashMap;
use tokio::time::Instant;

use crate::Settings;
use crate::context::Context;
use crate::events::Events;
use crate::stopping::{Extent, Order, Why};

/// How long nodes are kept for members whose pods do not exist yet, unless those wait for others of the gang.
const HOLD: Duration = Duration::from_secs(5 * 60);
const RELEASED: &str = "GangReleased";

#[derive(Default)]
struct Clocks {
    holding_since: Option<Instant>,
    incomplete_since: Option<Instant>,
    announced: bool,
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
            repair_within: Duration::from_millis(settings.sharing.repair_within.max(0) as u64),
            gangs: FxHashMap::default(),
        }
    }

    /// Has every gang visited, since holding still stops their clocks.
    pub fn wake_all(&self, context: &mut Context) {
        let now = Instant::now();
        self.gangs.keys().for_each(|id| context.wake(now, id));
    }

    /// What is to be stopped of this gang now. `is_barred` says that a lost member's pod will not be made again.
    pub fn visit(&mut self, context: &mut Context, events: &mut Events, id: &GangId, is_barred: bool) -> Option<Order> {
        let Some(roster) = context.index.roster(id) else {
            self.gangs.remove(id);
            return None;
        };
        let (clocks, now) = (self.gangs.entry(id.clone()).or_default(), Instant::now());
        let run = |clock: &mut Option<Instant>, running: bool| {
            *clock = clock.or(Some(now)).filter(|_| running);
            *clock
        };
        let hold_ends = run(&mut clocks.holding_since, roster.has_holds()).map(|since| since + HOLD);
        let incomplete_since =
            run(&mut clocks.incomplete_since, is_incomplete(roster, is_barred) && !context.holds_still);
        clocks.announced &= incomplete_since.is_some();

        let due = incomplete_since
            .filter(|_| is_stuck(roster, is_barred))
            .map(|since| since + if never_ran(roster) { self.finish_within } else { self.repair_within });
        let order = due.filter(|&at| at <= now).map(|_| order(roster, id));
        let is_interrupted = order.is_some() && !clocks.announced && !never_ran(roster);
        if let Some(order) = order.as_ref().filter(|_| !clocks.announced) {
            clocks.announced = true;
            tracing::warn!("{}", order.why.message);
            events.tell(roster, order.pods(roster), true, RELEASED, &order.why.message);
        }
        if is_interrupted {
            context.index.mark_interrupted(id);
        }
        due.filter(|&at| at > now).into_iter().for_each(|at| context.wake(at, id));
        match hold_ends {
            Some(at) if at <= now => context.index.drop_holds(id),
            Some(at) => context.wake(at, id),
            None => {}
        }
        order
    }
}

/// Some pods are bound, too few to run, and others are there to be bound or will never be. Promises do not count.
fn is_incomplete(roster: Roster, is_barred: bool) -> bool {
    let Some(gang) = roster.gang() else { return false };
    let is_bound = |rank: usize| roster.pod_of(rank).is_some_and(|pod| pod.node.is_some());
    (0..gang.members.len()).any(is_bound)
        && (is_barred || roster.members().any(|(pod, _)| pod.is_unbound()))
        && !gang.root.is_met(&|rank| is_bound(rank) || gang.members[rank].state == MemberState::Finished)
}

/// A mistake in its rules, or in a Topology, is no reason to stop running pods: it is reported, and can be mended.
fn is_stuck(roster: Roster, is_barred: bool) -> bool {
    let blocked = roster.reason().is_some_and(|reason| {
        reason.depends_on_nodes()
            || matches!(reason, Reason::BindRefused { .. } | Reason::Reserved { .. })
            || matches!(reason, Reason::OverLimit(_) | Reason::OverQuota(_))
    });
    (blocked || is_barred)
        && roster.clearing().is_none()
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

fn order(roster: Roster, id: &GangId) -> Order {
    let why = roster.reason().map_or("Its owner does not replace a lost member".into(), ToString::to_string);
    let message = format!("{id} cannot be completed, so it gives its nodes back. {why}");
    Order { extent: Extent::Whole, all_or_none: false, why: Why { reason: RELEASED, message } }
}
