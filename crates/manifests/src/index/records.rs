//! What must outlive the process: written as Reservations and Queue statuses, and taken up again in the first cycle.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{
    Assignment, Cause, Clearing, Gang, GangId, MemberState, Millis, Name, Placement, Plan, Reservation, Victim, check,
};
use rustc_hash::FxHashSet;
use serde_json::{Value, json};

use super::Index;
use crate::api::Time;
use crate::crd::reservation::{ReservationSpec, StoredClearing, StoredGang, StoredReservation, StoredVictim};
use crate::kind::Kind;
use crate::{queue, record};

/// The states of a record. These two change the meaning of its other fields, and need no others, so that a cluster with
/// an older definition stores them too.
const MOVING: &str = "Moving";
const HOLDING: &str = "Holding";

const MINUTE: u64 = 60_000;
/// Idle time is stored in steps of this much for each GPU that is kept, so it changes a record at most this often.
const IDLE_STEP: u64 = 10 * MINUTE;

impl Index {
    /// The Reservation objects that should exist now, whole, by object name.
    pub fn records(&self) -> BTreeMap<Name, Value> {
        let reserved: BTreeMap<_, _> = self.world.reservations().map(|kept| (&kept.gang, kept)).collect();
        let holders: BTreeSet<_> = reserved.keys().copied().chain(self.clearings.keys()).chain(&self.vacant).collect();
        let object = |id: &GangId| {
            let (name, spec) = (record::object_name(id), self.record(id, reserved.get(id).copied())?);
            let (version, kind) = (Kind::Reservation.api_version(), Kind::Reservation.name());
            let object = json!({"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec});
            Some((name, object))
        };
        holders.into_iter().filter_map(object).collect()
    }

    /// The gangs that keep nodes for pods which have gone, the latest to lose one first.
    pub fn vacant_gangs(&self) -> Vec<&GangId> {
        let mut gangs = Vec::from_iter(self.vacant.iter().filter_map(|id| Some((self.held_until(id)?, id))));
        gangs.sort_unstable();
        gangs.into_iter().rev().map(|(_, id)| id).collect()
    }

    /// The names of the Reservation objects that were seen in the cluster, readable or not.
    pub fn stored_records(&self) -> BTreeSet<Name> {
        self.stored.keys().cloned().collect()
    }

    /// The whole `status` that each Queue object should have. Only its `history` changes with time alone.
    pub fn queue_statuses(&self) -> BTreeMap<Name, Value> {
        let reports = if self.queues.is_empty() { Vec::new() } else { self.world.queues() };
        let statuses = reports.iter().filter_map(|report| {
            Some((report.name.clone(), queue::status(report, self.queues.get(&report.name)?.generation)))
        });
        statuses.collect()
    }

    fn record(&self, id: &GangId, reserved: Option<&Reservation>) -> Option<ReservationSpec> {
        let gang = self.world.gang(id)?;
        let is_moving = self.movers.contains(id);
        let victims = self.clearings.get(id).filter(|victims| is_moving || !victims.is_empty());
        let held = self.held(gang);
        let reserved = held.as_ref().or(reserved);
        let clearing = self.world.clearing(id).map(|clearing| &clearing.placement.assignments).zip(victims);
        let kept = clearing.map(|(assignments, _)| assignments).or(reserved.map(|reserved| &reserved.assignments))?;
        Some(ReservationSpec {
            version: record::VERSION,
            gang: self.stored_gang(id),
            state: match clearing {
                _ if held.is_some() => HOLDING,
                Some(_) if is_moving => MOVING,
                Some(_) => "MakingRoom",
                None => "Reserved",
            }
            .into(),
            nodes: kept.iter().map(|assignment| &assignment.node).collect::<FxHashSet<_>>().len() as i64,
            reserved: reserved.map(|reserved| store_reservation(gang, reserved)),
            clearing: clearing.map(|(assignments, victims)| StoredClearing {
                members: record::store_members(gang, assignments),
                victim_count: victims.len() as i64,
                victims: victims.clone(),
            }),
        })
    }

    /// When the last of the holds for a gang's vacancies ends.
    fn held_until(&self, id: &GangId) -> Option<Millis> {
        let entry = self.entries.get(id)?;
        entry.holds.keys().filter_map(|seat| entry.vacancies.get(seat)).max().copied()
    }

    /// All the nodes of a gang that holds some for vacancies. The others tell later whether it is still the same run.
    fn held(&self, gang: &Gang) -> Option<Reservation> {
        let until = self.held_until(&gang.id)?;
        let assignments = gang.bound().map(|(rank, node)| Assignment { rank, node: node.clone() }).collect();
        let since = until.saturating_sub(self.settings.hold_within);
        Some(plain_reservation(gang, assignments, since - since.rem_euclid(1000)))
    }

    fn restore_held(&mut self, Reservation { gang: id, mut assignments, since, .. }: Reservation) {
        let Some((gang, entry)) = self.world.gang(&id).zip(self.entries.get(&id)) else { return };
        let is_same_run = assignments.iter().all(|a| gang.members[a.rank].node().is_none_or(|node| *node == a.node));
        if is_same_run && entry.is_meant_to_run() {
            assignments.retain(|a| matches!(gang.members[a.rank].state, MemberState::Pending | MemberState::Absent));
            self.hold_vacant(&id, &assignments, since.saturating_add(self.settings.hold_within));
            self.stale.insert(id);
        }
    }

    fn stored_gang(&self, id: &GangId) -> StoredGang {
        StoredGang::new(id, self.roster(id).and_then(|roster| roster.owner()?.1))
    }

    /// Taken as its clearing begins, while the ranks still have the pods that were chosen.
    pub(super) fn store_victim(&self, victim: &Victim) -> StoredVictim {
        let roster = self.roster(&victim.gang);
        let pods = victim.ranks.iter().filter_map(|&rank| roster?.pod_of(rank));
        StoredVictim {
            gang: self.stored_gang(&victim.gang),
            whole: victim.whole,
            cause: record::cause_name(victim.cause).into(),
            pods: pods.map(|pod| pod.uid.to_string()).collect(),
        }
    }

    /// Only for the first cycle. What is seen later is this process's own writing, which may lag behind it.
    pub(super) fn restore(&mut self) {
        for (name, described) in &mut self.queues {
            if let Some(history) = described.history.take() {
                self.world.restore_history(name, history);
            }
        }
        let mut records: Vec<_> = self.stored.values_mut().filter_map(Option::take).collect();
        records.retain(|record| self.stored_gang(&record.gang.id()).uid == record.gang.uid);
        for record in &records {
            let reserved = record.reserved.as_ref().zip(self.world.gang(&record.gang.id()));
            if let Some(reservation) = reserved.and_then(|(stored, gang)| read_reservation(gang, stored)) {
                match record.state == HOLDING {
                    true => self.restore_held(reservation),
                    false => self.world.restore_reservation(reservation),
                }
            }
        }
        self.refresh();
        // The checker goes by what the queues use.
        self.world.review();
        let (mut homes, mut clearings) = (BTreeMap::new(), Vec::new());
        for record in records {
            let (id, Some(stored)) = (record.gang.id(), record.clearing) else { continue };
            let assignments = self.world.gang(&id).and_then(|gang| record::assignments(gang, &stored.members));
            let Some(assignments) = assignments else { continue };
            let placement = Placement { gang: id.clone(), assignments, cut_short: false, derived: Vec::new() };
            match record.state == MOVING && stored.victims.is_empty() {
                true => drop(homes.insert(id, placement)),
                false => clearings.push((placement, stored.victims)),
            }
        }
        for (placement, victims) in clearings {
            self.restore_clearing(placement, victims, &homes);
        }
        // The homes of those that have left. The world ignores one whose gang runs, on its old nodes or its new.
        for (id, placement) in homes {
            if self.world.clearing(&id).is_none() {
                self.begin(&Clearing { placement, victims: Vec::new() });
                self.movers.insert(id);
            }
        }
        self.stale.extend(self.movers.iter().cloned());
        self.refresh();
    }

    fn restore_clearing(
        &mut self,
        placement: Placement,
        stored: Vec<StoredVictim>,
        homes: &BTreeMap<GangId, Placement>,
    ) {
        let id = placement.gang.clone();
        let with_home = |(mut victim, has_begun): (Victim, bool)| {
            let needs_home = victim.cause == Cause::Defragment;
            victim.home = homes.get(&victim.gang).filter(|_| needs_home).cloned();
            (has_begun || victim.home.is_some() == needs_home).then_some((victim, has_begun))
        };
        let victims = stored.iter().filter_map(|victim| self.still_to_stop(victim)).filter_map(with_home);
        let (victims, begun): (_, Vec<_>) = victims.unzip();
        let mut plan = Plan { clearings: vec![Clearing { placement, victims }], ..Plan::default() };
        // Priorities, quotas and budgets may have changed since, and no victim is stopped by a right that has lapsed.
        // One that is stopped in part is lost already, and its leaving may be the very thing that ended the right.
        let holds = check(&self.world, &plan).is_empty();
        for clearing in &mut plan.clearings {
            let mut begun = begun.iter();
            clearing.victims.retain(|_| holds || begun.next() == Some(&true));
            self.begin(clearing);
        }
        if stored.iter().any(|victim| victim.gang.id() == id) {
            self.movers.insert(id.clone());
        }
        self.clearings.insert(id, stored);
    }

    /// With whether it has begun to stop. `None` if its pods have left, or it has been started again.
    fn still_to_stop(&self, stored: &StoredVictim) -> Option<(Victim, bool)> {
        let (gang, cause) = (stored.gang.id(), record::cause(&stored.cause)?);
        let roster = self.roster(&gang)?;
        let chosen: FxHashSet<_> = stored.pods.iter().map(String::as_str).filter(|uid| !uid.is_empty()).collect();
        let members = &roster.gang()?.members;
        let (ranks, others): (Vec<_>, Vec<_>) = (0..members.len())
            .filter(|&rank| members[rank].node().is_some())
            .partition(|&rank| roster.pod_of(rank).is_some_and(|pod| chosen.contains(&*pod.uid)));
        let applies = !ranks.is_empty() && (others.is_empty() || !stored.whole);
        let has_begun = roster.is_marked() || ranks.len() < chosen.len();
        applies
            .then(|| (Victim { gang: gang.clone(), ranks, whole: stored.whole, cause, lost: 0, home: None }, has_begun))
    }
}

fn store_reservation(gang: &Gang, reserved: &Reservation) -> StoredReservation {
    let gpus = |kept: &Assignment| gang.members.get(kept.rank).map_or(0, |member| member.shape.requests.accelerators());
    let step = reserved.assignments.iter().map(gpus).fold(0, u64::saturating_add).max(1).saturating_mul(IDLE_STEP);
    let next_minute = |time: i64| time.saturating_add((-time).rem_euclid(MINUTE as i64));
    StoredReservation {
        members: record::store_members(gang, &reserved.assignments),
        since: Time(reserved.since).to_string(),
        start: reserved.start.map(|start| Time(next_minute(start)).to_string()),
        idled_gpu_seconds: (reserved.idled / step * step / 1000) as i64,
        lent: reserved.lent.map(|lent| Time(lent).to_string()),
    }
}

fn read_reservation(gang: &Gang, stored: &StoredReservation) -> Option<Reservation> {
    let time = |text: &String| Time::try_from(text.clone()).ok().map(|time| time.0);
    Some(Reservation {
        idled: u64::try_from(stored.idled_gpu_seconds).ok()?.saturating_mul(1000),
        lent: stored.lent.as_ref().and_then(time),
        ..plain_reservation(gang, record::assignments(gang, &stored.members)?, time(&stored.since)?)
    })
}

fn plain_reservation(gang: &Gang, assignments: Vec<Assignment>, since: Millis) -> Reservation {
    Reservation {
        gang: gang.id.clone(),
        assignments,
        since,
        start: None,
        backfill_until: since,
        behind: Vec::new(),
        behind_others_on: Vec::new(),
        idled: 0,
        lent: None,
    }
}
