//! The tables of `status`.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use anstyle::Style;
use closeranks_engine::text::counted;
use closeranks_engine::{Amounts, Name, Reason, describe, is_accelerator};

use super::why::{repair, victims};
use super::words::{cell, few, hanging, name, relative, sections, span, title};
use super::{BOLD, DIM, ERROR, Table, printable};
use crate::commands::status::overview::{Overview, Queue, Waiting};
use crate::commands::status::racks::{Counts, NodeState, Rack};
use crate::commands::survey::{Reserved, State};
use crate::report::Time;

/// With more racks, they are summed by the narrowest level that has no more domains than this.
const DOMAINS_SHOWN: usize = 32;
const WAITING_SHOWN: usize = 20;
const NAMES_SHOWN: usize = 3;
/// A larger rack is only counted.
const NODES_DRAWN: usize = 36;
const LONGEST_REASON: usize = 90;

pub fn overview(overview: &Overview, wide: bool) -> String {
    let most = |usually: usize| if wide { usize::MAX } else { usually };
    sections([
        queues(&overview.queues),
        nodes(overview, most(DOMAINS_SHOWN)),
        repairs(overview, most(NAMES_SHOWN)),
        kept(overview, most(NAMES_SHOWN)),
        waiting(overview, most(WAITING_SHOWN), most(LONGEST_REASON)),
        overview.warnings.iter().map(|warning| hanging("Warning: ", warning)).collect(),
    ])
}

/// A row for each queue and resource. With one resource in all, as is usual, it is named once.
fn queues(queues: &[Queue]) -> String {
    let resources = |Queue { report: queue, .. }: &Queue| -> BTreeSet<(bool, Name)> {
        let counted = queue.used.iter().chain(&queue.wanted).filter(|(name, n)| is_accelerator(name) && **n > 0);
        let named = queue.described.iter().flat_map(|queue| queue.quota.iter().chain(&queue.limit)).chain(counted);
        named.map(|(name, _)| (!is_accelerator(name), name.clone())).collect()
    };
    let all: BTreeSet<_> = queues.iter().flat_map(resources).collect();
    let is_gpus = all.len() <= 1 && all.iter().all(|(is_other, _)| !is_other);
    let (resource, used) = if is_gpus { ("", "GPUS USED") } else { ("RESOURCE", "USED") };
    // Without Queues there is nothing to measure use against.
    let is_shared = queues.iter().any(|queue| queue.report.described.is_some());
    let [quota, limit, borrowed, weight] = if is_shared { ["QUOTA", "LIMIT", "BORROWED", "WEIGHT"] } else { [""; 4] };
    let shared = |filled: (String, Style)| if is_shared { filled } else { cell("") };
    let mut table =
        Table::new(&["QUEUE", resource, used, quota, limit, borrowed, "WANTED", weight, "RUNNING", "WAITING"]);
    for listed @ Queue { report: queue, depth } in queues {
        let described = queue.described.clone().unwrap_or_default();
        let mut rows: Vec<_> = resources(listed).into_iter().map(|(_, name)| name).collect();
        rows.resize(rows.len().max(1), Name::default());
        for (at, name) in rows.iter().enumerate() {
            let amount =
                |amounts: &Amounts, unset: &str| cell(amounts.get(name).map_or(unset.into(), |&n| bare(name, n)));
            let once = |text: String| cell(if at == 0 { text } else { String::new() });
            let (label, _) = once(format!("{}{}", "  ".repeat(*depth), queue.name));
            table.row([
                (label, if queue.problem.is_some() { ERROR } else { Style::new() }),
                cell(if is_gpus { "" } else { name }),
                amount(&queue.used, "0"),
                shared(amount(&described.quota, "-")),
                shared(amount(&described.limit, "-")),
                shared(amount(&queue.borrowed, "0")),
                amount(&queue.wanted, "0"),
                shared(once(described.weight.to_string())),
                once(queue.running.to_string()),
                once(queue.waiting.to_string()),
            ]);
        }
    }
    let problems: BTreeSet<_> = queues.iter().filter_map(|queue| queue.report.problem.as_ref()).collect();
    table.to_string() + &problems.iter().map(|problem| hanging("! ", &printable(problem))).collect::<String>()
}

/// "64Gi", "1.5": an amount without its resource's name.
fn bare(resource: &str, amount: u64) -> String {
    describe(resource, amount).split(' ').next().unwrap_or_default().to_owned()
}

fn nodes(overview: &Overview, most: usize) -> String {
    let Overview { racks, levels, total, .. } = overview;
    if racks.is_empty() {
        return if overview.warnings.is_empty() { "No node has GPUs.\n".into() } else { String::new() };
    }
    let groups = |depth: usize| racks.chunk_by(move |a, b| a.path[..depth] == b.path[..depth]);
    let depth = (0..=levels.len()).rev().find(|&depth| groups(depth).count() <= most).unwrap_or(0);
    let (is_summed, rack_level) = (depth < levels.len(), levels.last().map_or("", String::as_str));
    let is_drawn = !is_summed && racks.iter().all(|rack| rack.states.len() <= NODES_DRAWN);
    // Wider levels are shown only where they tell rows apart.
    let shown: Vec<_> =
        (0..depth).filter(|&at| at + 1 == depth || racks.iter().any(|r| r.path[at] != racks[0].path[at])).collect();
    let heading = printable(&shown.iter().map(|&at| levels[at].to_uppercase()).collect::<Vec<_>>().join(" / "));
    let whole = if is_summed { printable(&format!("FREE {}S", rack_level.to_uppercase())) } else { String::new() };

    let has_spares = total.spare + total.lent > 0;
    let [spare, lent] = if has_spares { ["SPARE", "LENT"] } else { [""; 2] };

    let mut table =
        Table::new(&[&heading, "NODES", "FREE", "BUSY", "RESERVED", "DOWN", spare, lent, "IDLE GPUS", &whole, ""]);
    let mut row = |name: (String, Style), racks: &[Rack], drawn: String| {
        let mut sum = Counts::default();
        racks.iter().for_each(|rack| sum.add(&rack.counts));
        let free = racks.iter().filter(|rack| rack.counts.free + rack.counts.spare == rack.counts.nodes).count();
        let whole = if is_summed { format!("{free}/{}", racks.len()) } else { String::new() };
        let [nodes, free, busy, reserved, down] = [sum.nodes, sum.free, sum.busy, sum.reserved, sum.down].map(cell);
        let gpus = cell(format!("{}/{}", sum.idle_gpus, sum.gpus));
        let [spare, lent] = [sum.spare, sum.lent].map(|count| if has_spares { cell(count) } else { cell("") });
        table.row([name, nodes, free, busy, reserved, down, spare, lent, gpus, cell(whole), cell(drawn)]);
    };
    for group in groups(depth) {
        let path: Vec<_> = shown.iter().map(|&at| group[0].path[at].as_deref().unwrap_or("(none)")).collect();
        let marks = group[0].states.iter().filter(|_| is_drawn).map(mark).collect();
        row(cell(if path.is_empty() { "all".into() } else { path.join(" / ") }), group, marks);
    }
    if groups(depth).count() > 1 {
        row(("all".into(), BOLD), racks, String::new());
    }

    let mut text = table.to_string();
    if is_drawn {
        let spare = if total.spare > 0 { "  + spare" } else { "" };
        text += &format!("{DIM}Each mark is a node:  . free{spare}  # busy  R reserved  x down or cordoned{DIM:#}\n");
    }
    if is_summed {
        let mut roomiest: Vec<_> = racks.iter().filter(|rack| rack.counts.free > 0).collect();
        roomiest.sort_by_key(|rack| Reverse(rack.counts.free));
        let label = |rack: &Rack| rack.path.last().cloned().flatten().unwrap_or("(none)".into());
        let named: Vec<_> =
            roomiest.iter().take(5).map(|rack| format!("{} ({})", label(rack), rack.counts.free)).collect();
        let best = if total.free > 0 { format!("Most free nodes: {}. ", named.join(", ")) } else { String::new() };
        text += &hanging("", &format!("{best}-o wide lists all {}.", counted(racks.len() as u64, rack_level)));
    }
    text
}

pub(super) fn mark(state: &NodeState) -> char {
    match state {
        NodeState::Free => '.',
        NodeState::Busy => '#',
        NodeState::Spare => '+',
        NodeState::Reserved => 'R',
        NodeState::Down => 'x',
    }
}

fn repairs(overview: &Overview, most: usize) -> String {
    let mut table = Table::new(&["UNDER REPAIR", "STATE"]);
    for under_way in &overview.repairs {
        table.row([cell(title(&under_way.gang)), cell(repair(under_way, most))]);
    }
    table.to_string()
}

/// Reservations, and rooms that are being cleared.
fn kept(overview: &Overview, most: usize) -> String {
    let (now, mut table) = (overview.now, Table::new(&["NODES KEPT FOR", "NODES", "HELD", "FREE", "STATE"]));
    for room in &overview.clearings {
        table.row([
            cell(title(&room.gang)),
            cell(room.nodes.len()),
            cell("-"),
            cell("soon"),
            cell(victims(room, most)),
        ]);
    }
    for reserved @ Reserved(held) in &overview.reservations {
        let others = counted(held.behind_others_on.len() as u64, "node");
        let others = (!held.behind_others_on.is_empty()).then(|| format!("other pods on {others}"));
        let behind: Vec<_> = others.into_iter().chain(held.behind.iter().map(name)).collect();
        let lent = if held.lent.is_some() { " and lent" } else { "" };
        let behind = if behind.is_empty() { String::new() } else { format!(", behind {}", few(behind.iter(), most)) };
        table.row([
            cell(name(&held.gang)),
            cell(reserved.nodes().len()),
            cell(span(now.0.saturating_sub(held.since))),
            cell(held.start.map_or("unknown".into(), |start| relative(Time(start), now))),
            cell(format!("reserved{lent}{behind}")),
        ]);
    }
    table.to_string()
}

fn waiting(overview: &Overview, most: usize, longest: usize) -> String {
    if overview.waiting.is_empty() {
        return "Nothing waits.\n".into();
    }
    let mut table = Table::new(&["WAITING", "QUEUE", "PRIORITY", "GPUS", "AGE", "STARTS", "REASON"]);
    for gang in overview.waiting.iter().take(most) {
        let starts = match gang.expected_start {
            Some(start) if start.0 <= overview.now.0 && gang.state != State::Startable => "soon".into(),
            Some(start) => relative(start, overview.now),
            None if gang.needs_change => "-".into(),
            None => "unknown".into(),
        };
        let mut reason = brief(gang);
        if let Some((at, _)) = reason.char_indices().nth(longest) {
            reason.replace_range(at.., "…");
        }
        let (age, style) = (span(overview.now.0.saturating_sub(gang.submitted.0)), Style::new());
        let reason = (printable(&reason), if gang.state == State::Invalid { ERROR } else { style });
        let name = title(&gang.gang);
        table.row([
            cell(name),
            cell(&gang.queue),
            cell(gang.priority),
            cell(gang.gpus),
            cell(age),
            cell(starts),
            reason,
        ]);
    }
    let rest = overview.waiting.len().saturating_sub(most);
    let rest = if rest > 0 { format!("And {rest} more; -o wide lists all. ") } else { String::new() };
    format!("{table}{DIM}{rest}For the whole reason: {} why NAME -n NAMESPACE{DIM:#}\n", crate::program())
}

/// A few words; `why` has the rest.
fn brief(gang: &Waiting) -> String {
    let Some(reason) = &gang.cause else {
        return if gang.state == State::Startable { "fits, and is not placed yet" } else { "has no pods" }.into();
    };
    match reason {
        Reason::NoRoom(shortfall) => {
            let (limit, never) = (shortfall.ceiling.as_ref().unwrap_or(&shortfall.limit), gang.needs_change);
            let limit = limit.to_string();
            let need = limit.split(", and ").next().unwrap_or_default().trim_start_matches("needs ");
            format!("{} {need}", if never { "never enough room for" } else { "no room for" })
        }
        Reason::OverLimit(excess) => format!("over the limit of queue {}", excess.queue),
        Reason::OverQuota(excess) => format!("over the quota of queue {}, and may not borrow", excess.queue),
        Reason::Reserved { holder, .. } => format!("nodes are reserved for {}", name(holder)),
        Reason::MakingRoom { .. } => "room is being made".into(),
        Reason::Evicted { cause, .. } if cause.is_move() => "being moved".into(),
        Reason::Evicted { for_gang, .. } => format!("evicted for {}", name(for_gang)),
        Reason::HoldingOut { .. } => "holds out for a better placement".into(),
        Reason::SearchLimit { .. } => "the search found no placement in time".into(),
        Reason::Suspended => "suspended".into(),
        other => other.to_string().split(". ").next().unwrap_or_default().trim_end_matches('.').to_owned(),
    }
}
