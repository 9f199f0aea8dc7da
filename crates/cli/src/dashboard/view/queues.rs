//! Each queue's use, against its quota and its limit.

use std::collections::BTreeSet;

use closeranks_engine::{Name, QueueReport, World, is_accelerator};
use serde::Serialize;

use crate::render::printable;

#[derive(Serialize)]
pub struct Queue {
    name: Name,
    /// Its ancestors, the root first, and then itself.
    path: Vec<Name>,
    running: usize,
    waiting: usize,
    problem: Option<String>,
    gauges: Vec<Gauge>,
}

#[derive(Serialize)]
struct Gauge {
    resource: Name,
    used: u64,
    wanted: u64,
    quota: Option<u64>,
    limit: Option<u64>,
}

/// Each parent before its children. The default queue is left out if it is neither described nor used, and not alone.
pub fn of(world: &World) -> Vec<Queue> {
    let reports = world.queues();
    let parents = BTreeSet::from_iter(reports.iter().flat_map(|it| it.path.iter().rev().skip(1)));
    let matters = |it: &&QueueReport| {
        it.described.is_some() || parents.contains(&it.name) || it.running + it.waiting > 0 || reports.len() == 1
    };
    let queue = |report: &QueueReport| {
        let path = report.path.clone();
        let (name, problem) = (report.name.clone(), report.problem.as_deref().map(printable));
        Queue { name, path, running: report.running, waiting: report.waiting, problem, gauges: gauges(report) }
    };
    let mut queues = Vec::from_iter(reports.iter().filter(matters).map(queue));
    queues.sort_by(|a, b| a.path.cmp(&b.path));
    queues
}

/// Of accelerators, and of whatever else the queue has a bound on.
fn gauges(report: &QueueReport) -> Vec<Gauge> {
    let described = report.described.as_ref();
    let bounded = described.into_iter().flat_map(|queue| queue.quota.keys().chain(queue.limit.keys()));
    let in_use = report.used.keys().chain(report.wanted.keys()).filter(|resource| is_accelerator(resource));
    let resources: BTreeSet<_> = bounded.chain(in_use).map(|resource| (!is_accelerator(resource), resource)).collect();
    let gauge = |(_, resource): (bool, &Name)| Gauge {
        resource: resource.clone(),
        used: report.used.get(resource).copied().unwrap_or(0),
        wanted: report.wanted.get(resource).copied().unwrap_or(0),
        quota: described.and_then(|queue| queue.quota.get(resource).copied()),
        limit: described.and_then(|queue| queue.limit.get(resource).copied()),
    };
    resources.into_iter().map(gauge).collect()
}
