//! Tables of a plan's queues, evictions and reservations.

use closeranks_engine::text::{clock_time, counted};
use closeranks_engine::{Amounts, Few, is_accelerator};

use super::gang_title;
use crate::commands::survey::distinct;
use crate::render::{ERROR, Table, plain, printable};
use crate::report::{Eviction, Report};

/// Nothing unless the input has a Queue.
pub(super) fn queues(report: &Report) -> String {
    let gpus = |amounts: &Amounts, unset: &str| {
        let counts = amounts.iter().filter(|(resource, _)| is_accelerator(resource)).map(|(_, &count)| count);
        counts.reduce(u64::saturating_add).map_or(unset.to_owned(), |sum| sum.to_string())
    };
    let mut table =
        Table::new(&["QUEUE", "PARENT", "GPU QUOTA", "LIMIT", "USED", "BORROWED", "RUNNING", "WAITING", ""]);
    let any_described = report.queues.iter().any(|queue| queue.is_described);
    for queue in report.queues.iter().filter(|q| any_described && (q.is_described || q.running + q.waiting > 0)) {
        let state = if queue.is_described { "invalid" } else { "unknown" };
        let mut cells = plain([
            printable(&queue.name),
            printable(queue.parent.as_deref().unwrap_or("-")),
            gpus(&queue.quota, "0"),
            gpus(&queue.limit, "-"),
            gpus(&queue.used, "0"),
            gpus(&queue.borrowed, "0"),
            queue.running.to_string(),
            queue.waiting.to_string(),
            queue.problem.as_ref().map_or("", |_| state).to_owned(),
        ]);
        cells[8].1 = ERROR;
        table.row(cells);
    }
    table.to_string()
}

/// A line for each victim, or if `wide` for each pod.
pub(super) fn evictions(report: &Report, wide: bool) -> String {
    let mut table = Table::new(&["EVICTED", if wide { "POD" } else { "PODS" }, "FOR", "BECAUSE"]);
    for pods in victims(report, wide).filter(|pods| !pods[0].right.is_move()) {
        let first = &pods[0];
        let which = match (wide, first.whole) {
            (true, _) => printable(&first.pod),
            (_, true) if pods.len() == 1 => "1".to_owned(),
            (_, true) => format!("all {}", pods.len()),
            (_, false) => format!("{} optional", pods.len()),
        };
        table.row(plain([gang_title(&first.gang), which, gang_title(&first.for_gang), first.right.to_string()]));
    }
    table.to_string()
}

fn victims(report: &Report, wide: bool) -> impl Iterator<Item = &[Eviction]> {
    report
        .evictions
        .chunk_by(move |a, b| !wide && (&a.gang, &a.for_gang, &a.failure) == (&b.gang, &b.for_gang, &b.failure))
}

fn destination(pods: &[Eviction]) -> String {
    let nodes = distinct(pods.iter().filter_map(|pod| pod.to.as_ref()));
    if nodes.is_empty() { "-".into() } else { printable(&nodes.iter().collect::<Few<_>>().to_string()) }
}

/// The pods on failed nodes.
pub(super) fn losses(report: &Report) -> String {
    let mut table = Table::new(&["LOST POD", "OF", "REPLACED ON", "BECAUSE"]);
    for (pod, failure) in report.evictions.iter().filter_map(|pod| Some((pod, pod.failure.as_ref()?))) {
        let to = destination(std::slice::from_ref(pod));
        table.row(plain([printable(&pod.pod), gang_title(&pod.gang), to, printable(failure)]));
    }
    table.to_string()
}

/// A line for each gang that moves, or if `wide` for each pod.
pub(super) fn moves(report: &Report, wide: bool) -> String {
    let mut table = Table::new(&["MOVED", if wide { "POD" } else { "PODS" }, "TO", "FOR", "GPU-HOURS", "BECAUSE"]);
    for pods in victims(report, wide).filter(|pods| pods[0].right.is_move() && pods[0].failure.is_none()) {
        let first = &pods[0];
        table.row(plain([
            gang_title(&first.gang),
            if wide { printable(&first.pod) } else { pods.len().to_string() },
            destination(pods),
            if first.gang == first.for_gang { "itself".into() } else { gang_title(&first.for_gang) },
            format!("{:.1}", pods.iter().map(|pod| pod.lost_gpu_hours).sum::<f64>()),
            first.right.to_string(),
        ]));
    }
    table.to_string()
}

pub(super) fn reservations(report: &Report) -> String {
    let mut table = Table::new(&["RESERVED FOR", "NODES", "FREE BY", "BEHIND"]);
    for reservation in &report.reservations {
        let others = reservation.behind_others_on.len() as u64;
        let others = (others > 0).then(|| format!("other work on {}", counted(others, "node")));
        table.row(plain([
            gang_title(&reservation.gang),
            printable(&reservation.nodes.iter().collect::<Few<_>>().to_string()),
            reservation.start.map_or("unknown".to_owned(), clock_time),
            reservation.behind.iter().map(gang_title).chain(others).collect::<Few<_>>().to_string(),
        ]));
    }
    table.to_string()
}
