//! Reserving: room kept for a gang that has waited long, as the work in its way ends.
//!
//! A reservation keeps the nodes that will be free [`soonest`], and its gang's share of each limit that it is under. A
//! gang that waits for a limit keeps only that. It moves to other nodes when their [`outlook`] is better. [`access`]
//! says who may use the room meanwhile.

mod access;
mod held;
mod horizon;
mod outlook;
mod review;
mod soonest;

use std::collections::BTreeMap;
use std::sync::Arc;

use rustc_hash::FxHashSet;

pub(crate) use access::Closed;
pub(crate) use held::Mode;

use crate::fleet::NodeId;
use crate::placing::Request;
use crate::queues::{Tally, Ticket};
use crate::{Assignment, Disruption, Gang, GangId, Millis, Name, Reservation, World, ordering};
use held::Held;
use horizon::Horizon;
use outlook::Outlook;

/// The most reservations that have nodes at once, lent or not.
const MOST: usize = 16;
/// Looking for sooner nodes may take one part in this many of the time.
const DUTY: u64 = 50;

#[derive(Clone, Default)]
pub(crate) struct Reservations {
    held: BTreeMap<GangId, Held>,
    nodes: FxHashSet<NodeId>,
    /// Something has changed on one of those, or about a holder.
    disturbed: bool,
    /// A node or a holder has been described anew.
    shaken: bool,
    /// Since the last review: the latest promised end of the gangs that have given up nodes, and by how many the pods
    /// that left exceed their members. Room that was to come in time anyway is no reason to look for other nodes.
    cut_short: Option<Millis>,
    unexplained: i64,
    /// When one last ended or was lent, which let the next gang reserve.
    last_ended: Option<Millis>,
}

impl Reservations {
    /// The resources that they take of nodes.
    pub fn resources(&self) -> impl Iterator<Item = crate::fleet::ResourceId> {
        self.held.values().flat_map(|held| &held.outlook.seats).flat_map(|seat| &seat.full).map(|need| need.0)
    }

    pub fn of(&self, gang: &GangId) -> Option<&Reservation> {
        self.held.get(gang).map(|held| &held.public)
    }

    pub fn is_empty(&self) -> bool {
        self.held.is_empty()
    }

    pub fn is_disturbed(&self) -> bool {
        self.disturbed && !self.held.is_empty()
    }

    pub fn touch(&mut self, node: NodeId) {
        self.disturbed |= self.nodes.contains(&node);
    }

    pub fn touch_all(&mut self) {
        (self.disturbed, self.shaken) = (true, true);
    }

    pub fn pod_left(&mut self) {
        self.unexplained += 1;
    }

    pub fn members_left(&mut self, gang: &Gang, members: usize) {
        self.unexplained -= members as i64;
        self.cut_short = self.cut_short.max((members > 0).then(|| gang.timing.promised_end().unwrap_or(Millis::MAX)));
    }

    fn index(&mut self) {
        self.nodes = self.held.values().flat_map(|held| &held.outlook.seats).map(|seat| seat.node).collect();
    }
}

impl World {
    pub fn reservations(&self) -> impl Iterator<Item = &Reservation> {
        self.reservations.held.values().map(|held| &held.public)
    }

    /// Takes `gang`, `assignments`, `since`, `idled` and `lent` from what an earlier process stored, and works the rest
    /// out afresh. The gang must have been set. A reservation that no longer applies is ignored.
    pub fn restore_reservation(&mut self, stored: Reservation) {
        self.open_accounts();
        let Some(gang) = self.gangs.get(&stored.gang).cloned() else { return };
        let ticket = self.queues.tree().ticket(&gang);
        if self.ripe_at(&gang, ticket).is_none() || self.claims.clearings.contains_key(&gang.id) {
            return;
        }
        let (need, since) = (Tally::of(&gang, gang.missing()), stored.since.min(self.now));
        let mut held = Held::new(gang.clone(), ticket, need, (since, self.not_before(&gang, ticket, since)), self.now);
        (held.public.assignments, held.public.idled, held.public.lent) =
            (stored.assignments, stored.idled, stored.lent);
        if !held.has_nodes() || held.is_sound(self) {
            self.drop_reservation(&gang.id);
            self.reservations.held.insert(gang.id.clone(), held);
            self.refile(&gang);
            self.review_reservation(&gang.id, false);
        }
    }

    /// Has each holder look for sooner nodes when it is next tried. Only work that ends prompts that otherwise, though
    /// work that starts or ages changes the outlook too.
    pub fn reconsider_reserved_nodes(&mut self) {
        self.reservations.held.values_mut().for_each(|held| held.is_stale = true);
    }

    /// From when a gang may reserve, if it ever may.
    pub(crate) fn ripe_at(&self, gang: &Gang, ticket: Ticket) -> Option<Millis> {
        let may = gang.blocked.is_none() && !gang.has_bound() && ticket.disruption != Disruption::Opportunistic;
        Some(gang.submitted.saturating_add(self.settings.reserve_after.filter(|_| may)?))
    }

    /// Whether it is a gang's turn to reserve nodes: it outranks each holder whose nodes it could use.
    pub(crate) fn may_reserve_nodes(&self, gang: &Gang, ticket: Ticket) -> bool {
        let mut rivals = self.rivals(&gang.id);
        self.reservations.held.get(&gang.id).is_some_and(Held::has_nodes)
            || (self.reservations.held.values().filter(|held| held.has_nodes()).count() < MOST
                && rivals.all(|held| ordering::outranks(self, ticket, held.ticket) || !held.is_of_use_to(self, gang)))
    }

    /// Whether a gang has no nodes reserved, or should look for sooner ones.
    pub(crate) fn wants_other_nodes(&self, gang: &GangId) -> bool {
        let held = self.reservations.held.get(gang);
        held.is_none_or(|held| !held.has_nodes() || (held.is_stale && held.rest_until <= self.now))
    }

    /// Gives a gang the nodes that will be free soonest, unless it has some that are no worse. Returns whether it has any.
    pub(crate) fn reserve_nodes(&mut self, gang: &Arc<Gang>, request: &mut Request, ticket: Ticket) -> bool {
        let (need, id) = (request.need(), &gang.id);
        let lent = self.reservations.held.values().filter(|held| held.public.lent.is_some() && held.gang.id != *id);
        let stubborn =
            lent.flat_map(|held| &held.outlook.behind).filter(|(_, other)| other.timing.promised_end().is_none());
        let endless = stubborn.map(|(_, other)| other.id.clone()).collect();
        let had_nodes = self.reservations.held.get(id).is_some_and(Held::has_nodes);
        let outranked = self.rivals(id).filter(|held| !had_nodes && ordering::outranks(self, ticket, held.ticket));
        let outranked = Vec::from_iter(outranked.map(|held| held.gang.id.clone()));

        // Nodes that free up in the last quarter of the slack are not counted on, so that some stand open to short work.
        let since = self.since(gang, ticket);
        let not_before = since.saturating_add(self.not_before(gang, ticket, since).saturating_sub(since) / 4 * 3);
        self.show_rivals(id, &[]);
        let (mut found, effort) = soonest::soonest(self, request, ticket, &endless, not_before);
        if found.is_none() && !outranked.is_empty() {
            self.show_rivals(id, &outranked);
            found = soonest::soonest(self, request, ticket, &endless, not_before).0;
            outranked.iter().filter(|_| found.is_some()).for_each(|other| self.drop_reservation(other));
        }
        let found = found.and_then(|placement| {
            Some((Outlook::of(self, gang, ticket, &need, &placement.assignments)?, placement.assignments))
        });
        let now_has = |held: &Held| Outlook::of(self, gang, ticket, &need, &held.public.assignments);
        let current = self.reservations.held.get(id).filter(|_| had_nodes).and_then(now_has);
        let better =
            found.filter(|(outlook, _)| current.as_ref().is_none_or(|now| outlook.lateness() < now.lateness()));
        let has_nodes = had_nodes || better.is_some();
        if let Some((outlook, assignments)) = better {
            self.hold(gang, ticket, need, assignments, outlook);
        }
        if let Some(held) = self.reservations.held.get_mut(id) {
            (held.is_stale, held.rest_until) = (false, self.now.saturating_add((effort * DUTY / 1000) as Millis));
        }
        has_nodes
    }

    /// Has a gang that waits for a limit keep its share of that, and no nodes.
    pub(crate) fn reserve_headroom(&mut self, gang: &Arc<Gang>, ticket: Ticket, need: &Tally) {
        if self.reservations.held.get(&gang.id).is_none_or(Held::has_nodes) {
            let outlook = Outlook::of(self, gang, ticket, need, &[]).unwrap_or_default();
            self.hold(gang, ticket, need.clone(), Vec::new(), outlook);
        }
    }

    /// The gangs and the other load that must end for a gang to start, by its reservation or by the one it would make.
    pub(crate) fn in_the_way(
        &mut self,
        request: &mut Request,
        ticket: Ticket,
        is_bounded: bool,
    ) -> Option<(Vec<Arc<Gang>>, Vec<Name>)> {
        let (gang, need) = (request.gang, request.need());
        let assignments = match self.reservations.of(&gang.id).filter(|held| !held.assignments.is_empty()) {
            _ if is_bounded => Vec::new(),
            Some(reservation) => reservation.assignments.clone(),
            None => {
                Closed::default().show(self, Mode::Lifted);
                soonest::soonest(self, request, ticket, &FxHashSet::default(), self.now).0?.assignments
            }
        };
        let outlook = Outlook::of(self, gang, ticket, &need, &assignments)?;
        Some((outlook.behind.into_iter().map(|(_, gang)| gang).collect(), outlook.others_on))
    }

    fn hold(&mut self, gang: &Arc<Gang>, ticket: Ticket, need: Tally, assignments: Vec<Assignment>, outlook: Outlook) {
        let since = self.since(gang, ticket);
        let times = (since, self.not_before(gang, ticket, since));
        let held = self.reservations.held.entry(gang.id.clone());
        let held = held.or_insert_with(|| Held::new(gang.clone(), ticket, need, times, self.now));
        if std::mem::replace(&mut held.public.assignments, assignments).len() > held.public.assignments.len() {
            self.waiting.wake_ripe(self.now, &self.settings);
        }
        self.take_outlook(&gang.id, outlook);
    }

    /// When a gang's reservation began, or would have. A process that has seen none end takes it to have begun on time.
    fn since(&self, gang: &Gang, ticket: Ticket) -> Millis {
        let ripe = self.ripe_at(gang, ticket).unwrap_or(self.now);
        let fresh = ripe.max(self.reservations.last_ended.unwrap_or(ripe)).min(self.now);
        self.reservations.of(&gang.id).map_or(fresh, |held| held.since)
    }

    /// Back to back, reservations would take every node as it frees, and work of minutes would wait for days. So a gang
    /// that had to queue for its reservation leaves short work a quarter of that time.
    fn not_before(&self, gang: &Gang, ticket: Ticket, since: Millis) -> Millis {
        let queued = since.saturating_sub(self.ripe_at(gang, ticket).unwrap_or(since)).max(0);
        since.saturating_add((queued / 4).min(self.settings.reserve_slack))
    }

    /// Whether a holder may have rights of its own over some work in its way.
    pub(crate) fn holder_may_evict(&self, gang: &GangId) -> bool {
        let held = self.reservations.held.get(gang);
        let is_guest = |(horizon, other): &(Horizon, Arc<Gang>)| match horizon {
            Horizon::Due { overrun: true, .. } => !other.terms.guards.is_empty(),
            _ => *horizon == Horizon::Evictable,
        };
        held.is_some_and(|held| held.public.lent.is_some() || held.outlook.behind.iter().any(is_guest))
    }

    /// The reservations of other gangs that keep nodes.
    fn rivals(&self, gang: &GangId) -> impl Iterator<Item = &Held> {
        let others = self.reservations.held.values().filter(move |held| held.gang.id != *gang);
        others.filter(|held| held.has_nodes() && held.public.lent.is_none())
    }

    fn show_rivals(&mut self, gang: &GangId, except: &[GangId]) {
        for (id, held) in &mut self.reservations.held {
            let binds = id != gang && held.public.lent.is_none() && !except.contains(id);
            held.set_mode(&mut self.fleet, if binds { Mode::Full } else { Mode::Lifted });
        }
    }
}
