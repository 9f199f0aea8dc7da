//! The life of a clearing: begun, kept while its room will come, and dropped with its victims let off if not.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::claims::{Claims, is_for};
use crate::check::{When, keeps_relations, keeps_rules};
use crate::fleet::Vantage;
use crate::queues::Tally;
use crate::{Cause, Clearing, Eviction, Gang, GangId, Millis, Name, Victim, World, is_crowd};

/// A victim that did not stop is left alone for this many times as long as it was given.
const SPARED_FOR: Millis = 5;

impl World {
    /// Carries out a clearing that has passed [`check`](crate::check), or restores one that an earlier process stored:
    /// holds its nodes and its victims' homes, and puts the victims under an [`Eviction`]. What no longer applies is
    /// ignored.
    pub fn begin(&mut self, clearing: &Clearing) {
        let id = &clearing.placement.gang;
        let own = clearing.victims.iter().find(|victim| victim.gang == *id);
        let leaving = own.map_or(self.claims.leaving(id), |victim| &victim.ranks);
        if !self.gangs.get(id).is_some_and(|gang| is_for(clearing, gang, leaving)) {
            return;
        }
        clearing.victims.iter().for_each(|victim| self.evict(victim, id));
        if clearing.victims.iter().any(|victim| matches!(victim.cause, Cause::Quota | Cause::Overrun | Cause::Lent)) {
            self.claims.reclaimers.insert(id.clone());
        }
        self.claim(clearing.clone());
        for home in clearing.victims.iter().filter_map(|victim| victim.home.clone()) {
            self.claim(Clearing { placement: home, victims: Vec::new() });
        }
    }

    fn claim(&mut self, clearing: Clearing) {
        let id = clearing.placement.gang.clone();
        let Some(gang) = self.gangs.get(&id).filter(|gang| is_for(&clearing, gang, self.claims.leaving(&id))).cloned()
        else {
            return;
        };
        self.drop_reservation(&id);
        self.amend(&gang, |world| drop(world.claims.clearings.insert(id.clone(), clearing)));
        let claims = &mut self.claims;
        _ = if claims.is_ready(&gang) { claims.homes.remove(&id) } else { claims.homes.insert(id.clone()) };
        claims.lapses.insert(id, self.now.saturating_add(self.settings.hold_within.max(1)));
        claims.disturbed = true;
    }

    fn evict(&mut self, victim: &Victim, for_gang: &GangId) {
        let Some(gang) = self.gangs.get(&victim.gang).cloned() else { return };
        let is_bound = |rank: &usize| gang.members.get(*rank).is_some_and(|member| member.node().is_some());
        let earlier = self.claims.evictions.get(&gang.id);
        let mut ranks = Vec::from_iter(victim.ranks.iter().copied().filter(is_bound));
        if ranks.is_empty() {
            return;
        }
        ranks.extend(earlier.iter().flat_map(|earlier| &earlier.ranks));
        ranks.sort_unstable();
        ranks.dedup();
        let whole = victim.whole || earlier.is_some_and(|earlier| earlier.whole);
        let eviction = Eviction { ranks, whole, cause: victim.cause, for_gang: for_gang.clone(), since: self.now };
        if matches!(victim.cause, Cause::Defragment | Cause::Tighten) {
            let accelerators = Tally::of(&gang, eviction.ranks.iter().copied()).accelerators();
            self.moved.record(&gang.id, accelerators, &self.settings, self.now);
        }
        if self.claims.reclaimers.contains(&gang.id) {
            self.claims.barred.insert(gang.id.clone());
        }
        self.amend(&gang, |world| {
            if whole {
                world.claims.clearings.remove(&gang.id);
            }
            world.claims.evictions.insert(gang.id.clone(), eviction);
        });
    }

    /// Gives up on victims that have not stopped and on room that will not come, and wakes the gangs whose room has.
    pub(crate) fn review_claims(&mut self) {
        let (now, stop_within) = (self.now, self.settings.stop_within);
        let spared = self.claims.spared.len();
        self.claims.spared.retain(|_, until| *until > now);
        self.shifted |= self.claims.spared.len() < spared;
        let overdue = self.claims.evictions.iter().filter(|(_, e)| e.since.saturating_add(stop_within) <= now);
        for gang in Vec::from_iter(overdue.filter_map(|(id, _)| self.gangs.get(id).cloned())) {
            self.claims
                .spared
                .insert(gang.id.clone(), now.saturating_add(stop_within.saturating_mul(SPARED_FOR).max(1)));
            self.amend(&gang, |world| drop(world.claims.evictions.remove(&gang.id)));
        }
        for (id, _) in Vec::from_iter(self.claims.lapses.extract_if(.., |_, at| *at <= now)) {
            if let Some(gang) = self.gangs.get(&id).filter(|gang| !self.claims.is_ready(gang)).cloned() {
                self.amend(&gang, |world| drop(world.claims.clearings.remove(&id)));
            } else if self.claims.clearings.contains_key(&id) {
                self.claims.lapses.insert(id, now.saturating_add(self.settings.hold_within.max(1)));
            }
        }
        while self.claims.disturbed {
            self.review_clearings();
        }
        let Claims { clearings, lapses, homes, .. } = &mut self.claims;
        if lapses.len() > clearings.len() {
            lapses.retain(|id, _| clearings.contains_key(id));
            homes.retain(|id| clearings.contains_key(id));
        }
    }

    fn review_clearings(&mut self) {
        // Where two claims no longer both fit on a node, the later gang loses its own.
        let mut gangs: Vec<Arc<Gang>> =
            self.claims.clearings.keys().filter_map(|id| self.gangs.get(id).cloned()).collect();
        gangs.sort_by_key(|gang| (gang.priority, std::cmp::Reverse(gang.submitted)));
        for gang in gangs {
            if !self.room_will_come(&gang) {
                self.amend(&gang, |world| drop(world.claims.clearings.remove(&gang.id)));
            } else if self.claims.is_ready(&gang) && self.room_has_come(&gang) {
                self.waiting.wake_gang(&gang.id);
            }
        }
        self.claims.disturbed = false;
        // A victim that has not begun to leave is let off if its gang no longer needs it to, or its own home is gone.
        let is_needless = |gang: &&Arc<Gang>, eviction: &Eviction| {
            let is_held = |id: &GangId| self.claims.clearings.contains_key(id);
            let has_begun = self.claims.departed.contains_key(&gang.id)
                || (gang.is_unfinished() && eviction.cause != Cause::Repair);
            !has_begun && (!is_held(&eviction.for_gang) || (eviction.cause.is_move() && !is_held(&gang.id)))
        };
        let victims = self.claims.evictions.iter();
        let needless =
            victims.filter_map(|(id, eviction)| self.gangs.get(id).filter(|gang| is_needless(gang, eviction)));
        for gang in Vec::from_iter(needless.cloned()) {
            self.amend(&gang, |world| drop(world.claims.evictions.remove(&gang.id)));
        }
    }

    fn room_will_come(&self, gang: &Gang) -> bool {
        let Some(Clearing { placement, .. }) = self.claims.clearings.get(&gang.id) else { return false };
        let is_covered = |node: &Name, resource: &Name| {
            let ids = self.fleet.find(node).zip(self.fleet.find_resource(resource));
            ids.is_some_and(|(node, resource)| self.fleet.host(node).balance(resource) >= 0)
        };
        keeps_rules(self, gang, placement)
            && keeps_relations(self, gang, placement, When::Soon)
            && placement.assignments.iter().all(|assignment| {
                let mut requests = gang.members[assignment.rank].shape.requests.real();
                requests.all(|(resource, _)| is_covered(&assignment.node, resource))
            })
    }

    /// Whether all that a gang has claimed is free now.
    pub(crate) fn room_has_come(&self, gang: &Gang) -> bool {
        let Some(Clearing { placement, .. }) = self.claims.clearings.get(&gang.id) else { return false };
        let mut needs = FxHashMap::<&Name, Tally>::default();
        for assignment in &placement.assignments {
            needs.entry(&assignment.node).or_default().add_pods(&gang.members[assignment.rank].shape.requests, 1);
        }
        needs.iter().all(|(node, need)| {
            need.iter().filter(|(resource, _)| !is_crowd(resource)).all(|(resource, amount)| {
                let ids = self.fleet.find(node).zip(self.fleet.find_resource(resource));
                ids.is_some_and(|(node, resource)| self.fleet.host(node).free(resource, Vantage::Bare) >= amount)
            })
        }) && keeps_relations(self, gang, placement, When::Now)
    }
}
