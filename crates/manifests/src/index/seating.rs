//! Matches the pods that exist to the members that the owner declares.

use rustc_hash::FxHashMap;

use crate::membership::{Membership, Owner};
use crate::pod::{Phase, Pod};
use crate::workloads::{Progress, Role, Workload};

#[derive(Clone, Copy)]
pub(super) enum Occupant<'a> {
    Nobody,
    Pod(&'a Pod, &'a Membership),
    Finished,
}

pub(super) struct SeatedRole<'a> {
    /// By index within the role.
    pub seats: Vec<Occupant<'a>>,
    /// It has more completions than places and some have succeeded, so its pods now come and go one by one.
    pub in_later_wave: bool,
}

/// `pods` are active or succeeded, in a stable order. A pod that finds no seat is left out; its owner will remove it.
/// A lost pod leaves its seat empty.
pub(super) fn seat<'a>(
    workload: &Workload,
    pods: &[(&'a Pod, &'a Membership)],
    is_lost: &impl Fn(&Pod) -> bool,
) -> Vec<SeatedRole<'a>> {
    // The training operator writes its role names on pods in lower case.
    let is_owned = pods.first().is_some_and(|(_, member)| matches!(member.seat.owner, Owner::Object { .. }));
    let folded = |role: &str| if is_owned { role.to_ascii_lowercase() } else { role.to_owned() };
    let mut by_role: FxHashMap<String, Vec<_>> = FxHashMap::default();
    for run in pods.chunk_by(|a, b| a.1.seat.role == b.1.seat.role) {
        by_role.entry(folded(&run[0].1.seat.role)).or_default().extend_from_slice(run);
    }
    let seat_role = |role: &Role| {
        let mut copies = vec![Vec::new(); if role.size == 0 { 0 } else { role.copies }];
        for (pod, member) in by_role.remove(&folded(&role.name)).unwrap_or_default() {
            // Where only the order of the pods tells their seats, a lost one must keep the others in theirs.
            let is_left_out = is_lost(pod) && member.seat.index.or(member.seat.assigned).is_some();
            if let Some(copy) = copies.get_mut(member.seat.copy as usize).filter(|_| !is_left_out) {
                copy.push((pod, member));
            }
        }
        let mut seated = SeatedRole { seats: Vec::with_capacity(role.count()), in_later_wave: false };
        for pods in copies {
            seat_copy(role, workload.roles.len() == 1, pods, &mut seated);
        }
        for seat in seated.seats.iter_mut().filter(|seat| matches!(seat, Occupant::Pod(pod, _) if is_lost(pod))) {
            *seat = Occupant::Nobody;
        }
        seated
    };
    workload.roles.iter().map(seat_role).collect()
}

fn seat_copy<'a>(role: &Role, only_role: bool, mut pods: Vec<(&'a Pod, &'a Membership)>, seated: &mut SeatedRole<'a>) {
    let first = seated.seats.len();
    seated.seats.resize(first + role.size, Occupant::Nobody);
    let seats = &mut seated.seats[first..];
    let rank = |member: &Membership| match &member.seat.owner {
        Owner::Pods(tags) => tags.rank,
        Owner::Object { .. } => None,
    };
    let counted = matches!(role.progress, Progress::Counted { .. });
    let succeeded = pods.iter().filter(|(pod, _)| pod.phase == Phase::Succeeded).count();
    pods.retain(|(pod, _)| !counted || pod.phase == Phase::Active);
    // Of two pods that claim one seat, the one with a node keeps it.
    pods.sort_by_key(|(pod, member)| (pod.holder().is_none(), rank(member), member.seat.index));

    let mut unseated = Vec::new();
    for (pod, member) in pods {
        let given = pod.promise.as_ref().map(|promise| promise.index).or(member.seat.assigned);
        let given = given.and_then(|index| (index as usize).checked_sub(first));
        let own = member.seat.index.map(|index| index as usize).or(rank(member).filter(|_| only_role));
        let fixed = own.filter(|_| !counted);
        let occupant = if pod.phase == Phase::Succeeded { Occupant::Finished } else { Occupant::Pod(pod, member) };
        match fixed.or(given).or(own).and_then(|at| seats.get_mut(at)) {
            Some(seat @ Occupant::Nobody) => *seat = occupant,
            _ if fixed.is_some() => {}
            _ => unseated.push(occupant),
        }
    }
    let empty = |seat: &&mut Occupant| matches!(seat, Occupant::Nobody);
    seats.iter_mut().filter(empty).zip(unseated).for_each(|(seat, occupant)| *seat = occupant);

    match role.progress {
        Progress::Indexed { ref done } => {
            for run in done {
                let run = seats.iter_mut().take((*run.end() as usize).saturating_add(1)).skip(*run.start() as usize);
                run.filter(empty).for_each(|seat| *seat = Occupant::Finished);
            }
        }
        Progress::Counted { completions, succeeded: reported } => {
            let succeeded = succeeded.max(reported as usize);
            let to_come = match completions {
                Some(completions) => (completions as usize).saturating_sub(succeeded).min(role.size),
                None if succeeded > 0 => 0,
                None => role.size,
            };
            seats.iter_mut().rev().filter(empty).take(role.size - to_come).for_each(|seat| *seat = Occupant::Finished);
            seated.in_later_wave |= succeeded > role.size - to_come;
        }
    }
}
