//! Matches the pods that exist to the members that the owner declares.

use std::borrow::Cow;
use std::collections::BTreeSet;

use closeranks_engine::MAX_MEMBERS;
use rustc_hash::FxHashMap;

use crate::membership::{Membership, Owner};
use crate::pod::{Phase, Pod};
use crate::workloads::{Progress, Role, Sizing, Workload};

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

/// The workload at the size that its pods show it to have, where that is not its owner's to say.
pub(super) fn fitted<'a>(workload: &'a Workload, pods: &[(&Pod, &Membership)]) -> Cow<'a, Workload> {
    let mut fitted = Cow::Borrowed(workload);
    let size = match workload.sizing {
        Sizing::Owner => None,
        Sizing::Leader => pods.iter().find_map(|(_, member)| member.seat.size).map(|size| size as usize),
        Sizing::Surge => {
            // Once it runs, neither a rollout nor more replicas may cost it the pods that it has.
            let least = if pods.iter().any(|(pod, _)| pod.node.is_some()) { 1 } else { workload.size() };
            fitted.to_mut().rules.minimum.get_or_insert((least, "replicas"));
            Some(pods.len().max(workload.size()))
        }
    };
    if let Some(size) = size.filter(|&size| size != workload.size() && size <= MAX_MEMBERS)
        && let Some(last) = fitted.to_mut().roles.last_mut()
    {
        last.size = (last.size + size).saturating_sub(workload.size());
    }
    fitted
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
        let pods = by_role.remove(&folded(&role.name)).unwrap_or_default();
        let loose = role.least_copies.map(|_| loose_copies(role, &pods));
        for (at, (pod, member)) in pods.into_iter().enumerate() {
            let copy = loose.as_ref().map_or(member.seat.copy as usize, |loose| loose[at]);
            // Where only the order of the pods tells their seats, a lost one must keep the others in theirs.
            let is_left_out = is_lost(pod) && member.seat.index.or(member.seat.assigned).is_some();
            if let Some(copy) = copies.get_mut(copy).filter(|_| !is_left_out) {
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

/// The copy of each pod, where the owner numbers its copies with gaps or not at all.
fn loose_copies(role: &Role, pods: &[(&Pod, &Membership)]) -> Vec<usize> {
    let number = |member: &Membership| member.seat.index.map(|_| member.seat.copy as usize);
    let numbered: BTreeSet<_> = pods.iter().filter_map(|(_, member)| number(member)).collect();
    let unused = (0..role.copies).filter(|copy| !numbered.contains(copy));
    let moved: FxHashMap<_, _> = numbered.range(role.copies..).copied().zip(unused).collect();
    let known = |(pod, member): &(&Pod, &Membership)| match number(member) {
        Some(copy) => Some(moved.get(&copy).copied().unwrap_or(copy)),
        None => (given_index(pod, member)? as usize).checked_div(role.size).filter(|&copy| copy < role.copies),
    };
    let mut taken = vec![0; if role.size == 0 { 0 } else { role.copies }];
    pods.iter().filter_map(known).for_each(|copy| taken.get_mut(copy).into_iter().for_each(|pods| *pods += 1));
    let mut free = (0..).zip(taken).flat_map(|(copy, pods)| std::iter::repeat_n(copy, role.size.saturating_sub(pods)));
    pods.iter().map(|pod| known(pod).or_else(|| free.next()).unwrap_or(usize::MAX)).collect()
}

fn given_index(pod: &Pod, member: &Membership) -> Option<u32> {
    pod.promise.as_ref().map(|promise| promise.index).or(member.seat.assigned)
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
    pods.retain(|(pod, _)| matches!(role.progress, Progress::Indexed { .. }) || pod.phase == Phase::Active);
    // Of two pods that claim one seat, the one with a node keeps it.
    pods.sort_by_key(|(pod, member)| (pod.holder().is_none(), rank(member), member.seat.index));

    let mut unseated = Vec::new();
    for (pod, member) in pods {
        let given = given_index(pod, member).and_then(|index| (index as usize).checked_sub(first));
        let own = member
            .seat
            .index
            .map(|index| index.wrapping_sub(role.first_index) as usize)
            .or(rank(member).filter(|_| only_role));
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
        Progress::Endless => {}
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
