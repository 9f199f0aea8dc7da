//! Seats whose pods have gone while their gang should be running, and which its owner is expected to fill again.
//!
//! For a bounded time such a seat is treated as if its next pod existed. If its node is healthy it keeps that, as a
//! hold; otherwise it is pending, and the engine repairs it. So a gang whose owner makes all its pods again returns to
//! its nodes with only the failed ones swapped, in whatever order the old pods go and the new ones come.

use std::collections::BTreeMap;

use closeranks_engine::{Assignment, Gang, GangId, MemberState, Millis, Name};

use super::{Entry, Hold, Index};
use crate::kind::Key;
use crate::pod::{Phase, Pod};
use crate::scope::Scope;

/// When each is given up on, by role and index.
pub(super) type Vacancies = BTreeMap<(Name, u32), Millis>;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Departure {
    /// Its node failed, or refused it.
    Lost,
    /// It failed or was deleted.
    Ended,
}

/// How far a gang is in giving its nodes back after a failure.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Interruption {
    /// It has not been seen without its minimum yet.
    Stopping,
    Stopped,
}

impl Index {
    /// The gang is giving its nodes back after a failure. It goes before the others of its priority until it runs.
    pub fn mark_interrupted(&mut self, id: &GangId) {
        let Some(entry) = self.entries.get_mut(id).filter(|entry| entry.interruption.is_none()) else { return };
        entry.interruption = Some(Interruption::Stopping);
        self.close_vacancies(id, Millis::MAX);
        self.stale.insert(id.clone());
    }

    /// Notes a member that was bound and is no longer active.
    pub(super) fn watch_departure(&mut self, before: &Pod, after: Option<&Pod>) {
        let Some(member) = before.member.as_ref().filter(|_| before.phase == Phase::Active) else { return };
        let after = after.filter(|after| after.uid == before.uid);
        if before.holder().is_some()
            && after.is_none_or(|after| matches!(after.phase, Phase::Terminating | Phase::Failed))
        {
            let was_refused = after.and_then(|after| after.member.as_ref()).is_some_and(|member| member.rejected);
            match was_refused {
                true => self.note_departure(&member.gang, &before.key, Departure::Lost),
                false if before.node.is_some() => self.note_departure(&member.gang, &before.key, Departure::Ended),
                false => {}
            }
        }
    }

    pub(super) fn note_departure(&mut self, id: &GangId, pod: &Key, departure: Departure) {
        if let Some(entry) = self.entries.get_mut(id).filter(|_| self.scope != Scope::Files) {
            entry.departures.entry(pod.clone()).or_insert(departure);
        }
    }

    /// Makes vacancies of the departures since the gang was last assembled, and ends those whose time is up.
    pub(super) fn open_vacancies(&mut self, id: &GangId) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        let (departures, now) = (std::mem::take(&mut entry.departures), self.now.unwrap_or(0));
        if departures.is_empty() && entry.vacancies.is_empty() {
            return;
        }
        let eviction = self.world.eviction(id);
        if !entry.is_meant_to_run() || eviction.is_some_and(|eviction| eviction.whole) {
            return self.close_vacancies(id, Millis::MAX);
        }
        let Some(gang) = self.world.gang(id) else { return };
        let (until, mut held) = (now.saturating_add(self.settings.hold_within), Vec::new());
        // Nothing says that a bare pod will be made again, and a gang of one has nothing to wait for.
        let returns = entry.workload.is_some() && gang.members.len() > 1;
        for (rank, (member, pod)) in gang.members.iter().zip(&entry.seated).enumerate() {
            let departure = pod.as_ref().and_then(|pod| departures.get(pod));
            let is_evicted = eviction.is_some_and(|eviction| eviction.ranks.binary_search(&rank).is_ok());
            if !is_evicted && departure.is_some_and(|&departure| returns || departure == Departure::Lost) {
                entry.vacancies.insert((member.role.clone(), member.index), until);
                self.timers.insert((until, id.clone()));
                let node = member.node().filter(|_| departure == Some(&Departure::Ended));
                held.extend(node.map(|node| Assignment { rank, node: node.clone() }));
            }
        }
        self.hold_vacant(id, &held, until);
        self.close_vacancies(id, now);
    }

    /// The last pod may still be there. Its room counts as leaving, so the hold takes nothing from anyone else.
    pub(super) fn hold_vacant(&mut self, id: &GangId, seats: &[Assignment], until: Millis) {
        for Assignment { rank, node } in seats {
            let member = self.world.gang(id).and_then(|gang| gang.members.get(*rank)).cloned();
            let Some((member, entry)) = member.zip(self.entries.get_mut(id)) else { continue };
            let seat = (member.role, member.index);
            if !entry.holds.contains_key(&seat) {
                self.world.occupy(node, &member.shape.requests);
                entry.vacancies.insert(seat.clone(), until);
                entry.holds.insert(seat, Hold { node: node.clone(), shape: member.shape });
                self.timers.insert((until, id.clone()));
            }
        }
    }

    /// Ends those that last no longer than this, with their holds.
    pub(super) fn close_vacancies(&mut self, id: &GangId, by: Millis) {
        let Some(entry) = self.entries.get_mut(id) else { return };
        for (seat, _) in entry.vacancies.extract_if(.., |_, until| *until <= by) {
            if let Some(hold) = entry.holds.remove(&seat) {
                self.world.vacate(&hold.node, &hold.shape.requests);
            }
        }
    }

    /// Brings the vacancies, and the mark of having been interrupted, in line with the gang as just assembled.
    pub(super) fn settle_vacancies(&mut self, gang: &mut Gang, unseen: &[usize]) {
        let Some(entry) = self.entries.get_mut(&gang.id) else { return };
        let until = self.now.unwrap_or(0).saturating_add(self.settings.hold_within);
        for member in unseen.iter().map(|&rank| &gang.members[rank]) {
            entry.vacancies.insert((member.role.clone(), member.index), until);
            self.timers.insert((until, gang.id.clone()));
        }
        if !entry.vacancies.is_empty() {
            let mut before = std::mem::take(&mut entry.vacancies);
            for (member, pod) in gang.members.iter().zip(&entry.seated).filter(|_| gang.has_bound()) {
                let has_node = pod.as_ref().and_then(|pod| self.pods.get(pod)).and_then(Pod::holder).is_some();
                let vacancy = before.remove_entry(&(member.role.clone(), member.index));
                entry.vacancies.extend(vacancy.filter(|_| !has_node && member.state != MemberState::Finished));
            }
        }
        let lost_all = !gang.has_bound() && entry.pods.iter().any(|pod| self.health.why_lost(pod).is_some());
        let runs = gang.has_bound() && gang.is_running();
        entry.interruption = match entry.interruption {
            Some(Interruption::Stopped) if runs => None,
            Some(_) if !runs => Some(Interruption::Stopped),
            unchanged => unchanged.or(lost_all.then_some(Interruption::Stopped)),
        };
        gang.timing.interrupted = entry.interruption.is_some();
        match entry.vacancies.is_empty() {
            true => self.vacant.remove(&gang.id),
            false => self.vacant.insert(gang.id.clone()),
        };
    }

    /// Has the gangs that hold this node for a vacancy look at it again.
    pub(super) fn disturb_vacancies(&mut self, node: &str) {
        let holds_it = |entry: &Entry| entry.holds.values().any(|hold| *hold.node == *node);
        self.stale.extend(self.vacant.iter().filter(|id| self.entries.get(id).is_some_and(holds_it)).cloned());
    }

    pub(super) fn wake_vacancies(&mut self, now: Millis) {
        while self.timers.first().is_some_and(|(at, _)| *at <= now) {
            self.stale.extend(self.timers.pop_first().map(|(_, id)| id).filter(|id| self.vacant.contains(id)));
        }
    }
}

impl Entry {
    /// Nobody has asked for it to stop.
    pub(super) fn is_meant_to_run(&self) -> bool {
        self.interruption.is_none()
            && self.workload.as_ref().is_none_or(|owner| !(owner.suspended || owner.marked || owner.ended))
    }
}
