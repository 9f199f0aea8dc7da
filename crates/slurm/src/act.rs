//! Carries out orders with `scontrol`, in an order that is safe to be cut off at any point.
//!
//! A node list shrinks a running job without a word. So a job is held first, and its list is set only once Slurm has
//! shown it as waiting and held. A job is released only if its update went through, and its note is written with that
//! update, so that the next round finds what was meant. For that reason a job is marked as left only once it is released.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::{Duration, Instant};

use closeranks_engine::{Millis, Name};
use closeranks_fabric::hostlist;

use crate::read::{is_same_set, jobs};
use crate::{Action, Error, Job, JobState, Note, Order, Stage, output};

/// If the placer dies, a parked job starts after this long wherever Slurm puts it.
pub(crate) const PARKED_FOR: Millis = 30 * 60_000;
const CALLS_AT_ONCE: usize = 4;
/// In one call. A longer argument could pass the system's limit.
const MOST_IDS: usize = 2000;
/// An update of some of an array's waiting tasks makes a record for each, so one of many goes last, when it is of all.
const FEW: usize = 64;
/// slurmd refuses a job that starts in the same second as its last run was ended, and the job then fails.
const BETWEEN_RUNS: Duration = Duration::from_secs(1);

/// The changes, with the job if scontrol takes them only for one.
type Call = (Vec<String>, Option<Name>);

/// Returns the orders that were carried out in full.
pub(crate) fn carry_out<'o, 'a>(orders: &'o [Order<'a>], now: Millis) -> Result<Vec<&'o Order<'a>>, Error> {
    let needs_hold = |order: &Order| !matches!(order.action, Action::Tell | Action::Requeue);
    let (mut orders, began) = (Vec::from_iter(orders), Instant::now());
    if orders.iter().any(|order| needs_hold(order)) {
        each("hold", orders.iter().filter(|order| needs_hold(order)).map(|order| order.job));
        let all = jobs::list(&["--all"], &[])?;
        let is_safe = |job: &&Job| job.priority == 0 && job.state != JobState::Running;
        let held = BTreeSet::from_iter(all.iter().filter(is_safe).map(|job| (&job.id, job.restarts)));
        // A job that started just before the hold would otherwise be held if it is ever requeued.
        let started = BTreeSet::from_iter(all.iter().filter(|job| job.state == JobState::Running).map(|job| &job.id));
        each("release", orders.iter().filter(|it| needs_hold(it) && started.contains(&it.job.id)).map(|it| it.job));
        orders.retain(|order| !needs_hold(order) || held.contains(&(&order.job.id, order.job.restarts)));
    }

    let refused = update_alike(orders.iter().map(|order| (order.job, changes(order, now))));
    orders.retain(|order| !refused.contains(&order.job.id));

    let with = |actions: &'static [Action]| orders.iter().filter(|it| actions.contains(&it.action)).map(|it| it.job);
    if with(&[Action::Start, Action::HandBack]).any(|job| job.restarts > 0) {
        std::thread::sleep(BETWEEN_RUNS.saturating_sub(began.elapsed()));
    }
    each("release", with(&[Action::Start, Action::Park]));
    let mut unfreed = each("release", with(&[Action::HandBack]));
    unfreed.extend(each("uhold", with(&[Action::HandBackHeld])));
    // Without that word, a job that has just ended would be run again.
    each("requeuehold Incomplete", with(&[Action::Requeue]));
    orders.retain(|order| !unfreed.contains(&order.job.id));

    let left = |note: &Note| vec![format!("AdminComment={}", Note { stage: Stage::Left, ..note.clone() })];
    update_alike(orders.iter().filter(|it| it.note.stage == Stage::Leaving).map(|it| (it.job, left(&it.note))));
    Ok(orders)
}

/// With one call for the jobs whose changes are the same. Returns those whose update may not have been made.
fn update_alike<'j>(updates: impl Iterator<Item = (&'j Job, Vec<String>)>) -> BTreeSet<Name> {
    let mut alike = BTreeMap::<Call, Vec<&Job>>::new();
    for (job, changes) in updates.filter(|(_, changes)| !changes.is_empty()) {
        let is_alone =
            changes.iter().any(|change| change.starts_with("ReqNodeList=") || change.starts_with("NumNodes="));
        alike.entry((changes, is_alone.then(|| job.id.clone()))).or_default().push(job);
    }
    let (few, many): (Vec<_>, Vec<_>) = alike.iter().partition(|(_, jobs)| jobs.len() <= FEW);
    [few, many].iter().flat_map(|calls| update_all(calls)).collect()
}

/// Only what is not so already.
fn changes(Order { job, action, note }: &Order, now: Millis) -> Vec<String> {
    let mut changes = Vec::from_iter((note.to_string() != job.admin_comment).then(|| format!("AdminComment={note}")));
    let old = job.note();
    let is_pinned = old.as_ref().is_some_and(|old| !job.required_nodes.is_empty() && !job.has_own_nodes(old));
    match action {
        Action::Tell | Action::Requeue => return changes,
        Action::Start if is_same_set(&job.required_nodes, &note.nodes) => {}
        Action::Start => changes.push(format!("ReqNodeList={}", hostlist::compress(&note.nodes))),
        _ if is_pinned => changes.push("ReqNodeList=".into()),
        _ => {}
    }
    // With a shorter list than its range allows, Slurm would add nodes of its own choice.
    let count = note.nodes.len() as u32;
    let range = note.range.map(|own| if *action == Action::Start { (count, count) } else { own });
    changes.extend(
        range.filter(|&range| range != job.wants.nodes).map(|(least, most)| format!("NumNodes={least}-{most}")),
    );
    if *action == Action::Start && note.is_wide && job.wants.switches.is_some() {
        changes.push("Switches=0".into());
    }
    let is_put_off = job.eligible.is_some_and(|at| at > now);
    if *action == Action::Park && job.eligible.is_none_or(|at| at - now < PARKED_FOR / 2) {
        changes.push(format!("StartTime=now+{}", PARKED_FOR / 1000));
    } else if *action != Action::Park && old.is_some_and(|old| old.is_parked || (job.restarts > 0 && is_put_off)) {
        changes.push("StartTime=now".into());
    }
    changes
}

/// Returns the jobs whose update may not have been made.
fn update_all(calls: &[(&Call, &Vec<&Job>)]) -> Vec<Name> {
    let next = AtomicUsize::new(0);
    let work = || {
        let mut refused = Vec::new();
        while let Some(((changes, _), jobs)) = calls.get(next.fetch_add(1, Ordering::Relaxed)) {
            // One that has just been cancelled fails the call for all.
            let singly = |job: &&&Job| jobs.len() == 1 || jobs.len() > FEW || !update(&[**job], changes);
            if !update(jobs, changes) {
                refused.extend(jobs.iter().filter(singly).map(|job| job.id.clone()));
            }
        }
        refused
    };
    std::thread::scope(|scope| {
        let workers = Vec::from_iter((0..CALLS_AT_ONCE.min(calls.len())).map(|_| scope.spawn(work)));
        workers.into_iter().flat_map(|it| it.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))).collect()
    })
}

fn update(jobs: &[&Job], changes: &[String]) -> bool {
    let call = |ids: &String| scontrol(&[&["update".into(), format!("JobId={ids}")], changes].concat());
    lists(jobs.iter().copied()).iter().all(call)
}

/// A failure for one job does not stop the rest, and the next round sees what came of each. Returns all the jobs if
/// there was one.
fn each<'j>(verb: &str, jobs: impl Iterator<Item = &'j Job>) -> BTreeSet<Name> {
    let (jobs, mut has_failed) = (Vec::from_iter(jobs), false);
    for ids in lists(jobs.iter().copied()) {
        has_failed |= !scontrol(&Vec::from_iter(verb.split(' ').map(String::from).chain([ids])));
    }
    jobs.iter().filter(|_| has_failed).map(|job| job.id.clone()).collect()
}

fn scontrol(arguments: &[String]) -> bool {
    output("scontrol", arguments).inspect_err(|error| tracing::warn!("{error}")).is_ok()
}

/// Such as `7,8,9_[0-3,5]`.
fn lists<'j>(jobs: impl Iterator<Item = &'j Job>) -> Vec<String> {
    let (mut ids, mut arrays) = (Vec::new(), BTreeMap::<u32, BTreeSet<u32>>::new());
    for job in jobs {
        match job.task {
            Some((array, index)) => drop(arrays.entry(array).or_default().insert(index)),
            None => ids.push(job.id.to_string()),
        }
    }
    ids.extend(arrays.iter().map(|(array, tasks)| hostlist::compress(tasks.iter().map(|it| format!("{array}_{it}")))));
    ids.chunks(MOST_IDS).map(|ids| ids.join(",")).collect()
}
