//! The answer of `why`.

use anstyle::{AnsiColor, Style};
use closeranks_engine::text::counted;

use super::words::{cell, few, hanging, indented, moment, place, relative, sections, span, title};
use super::{BOLD, DIM, ERROR, Table, WARNING, printable};
use crate::commands::survey::{Reserved, Room, State, Victim};
use crate::commands::why::answer::{Answer, Eviction, Terms};
use crate::commands::why::changes::Effect;
use crate::report::{Repair, Time};

const NAMES_SHOWN: usize = 4;
const OBSTACLES_SHOWN: usize = 12;

pub fn answer(answer: &Answer, wide: bool) -> String {
    let most = |usually: usize| if wide { usize::MAX } else { usually };
    let warnings = answer.warnings.iter().map(|warning| hanging("Warning: ", warning));
    sections([
        heading(answer),
        facts(answer, most(NAMES_SHOWN)),
        in_the_way(answer, most(OBSTACLES_SHOWN), most(NAMES_SHOWN)),
        changes(answer),
        warnings.chain(answer.notes.iter().map(|note| hanging("Note: ", note))).collect(),
    ])
}

fn heading(answer: &Answer) -> String {
    let (verb, state, style) = match answer.state {
        State::Running if answer.eviction.as_ref().is_some_and(|e| !e.to.is_empty() && e.since.is_some()) => {
            ("is", "being moved", WARNING)
        }
        State::Waiting => ("is", "waiting", WARNING),
        State::Startable => ("could", "start now", WARNING),
        State::Invalid => ("is", "invalid", ERROR),
        State::Running if answer.eviction.as_ref().is_some_and(|e| e.whole && e.since.is_some()) => {
            ("is", "being evicted", WARNING)
        }
        State::Running => ("is", "running", AnsiColor::Green.on_default()),
        State::Foreign => ("is", "another scheduler's", WARNING),
        State::Finished => ("has", "finished", Style::new()),
    };
    let rule = answer.rule.as_ref().map_or(String::new(), |rule| hanging("  ", &printable(rule)));
    format!("{BOLD}{}{BOLD:#} {verb} {style}{state}{style:#}.\n{rule}", printable(&answer.gang.0.to_string()))
}

fn facts(answer: &Answer, most: usize) -> String {
    let (now, is_running) = (answer.now, answer.state == State::Running);
    let size = answer.pods.as_ref().filter(|pods| pods.wanted > 0).map(|pods| {
        let gpus = answer.gpus.map_or(String::new(), |gpus| format!(" with {}", counted(gpus, "GPU")));
        let minimum = pods.minimum.map_or(String::new(), |least| format!(", at least {least} to run"));
        let bound = if pods.bound == 0 || pods.bound == pods.wanted {
            String::new()
        } else {
            format!("; {} bound", pods.bound)
        };
        format!("{}{gpus}{minimum}{bound}", counted(pods.wanted as u64, "pod"))
    });
    let line = answer.line.as_ref().map(|line| match line.ahead.len() {
        0 => format!("1 of {} waiting in its queue", line.of),
        _ => format!("{} of {} in its queue, behind {}", line.place, line.of, few(line.ahead.iter().map(title), most)),
    });
    let start = match (answer.expected_start, &answer.start_unknown_because) {
        _ if answer.state == State::Startable => None,
        (Some(start), _) if start.0 <= now.0 => Some("as soon as its nodes are free".into()),
        (Some(start), _) => Some(format!("{}, if all work keeps its promise and no more arrives", moment(start, now))),
        (None, cause) => cause.as_ref().map(|cause| format!("unknown: {cause}")),
    };
    let slowdown = answer.predicted.map(|predicted| match predicted.model_assumed {
        true => format!("about {:.2}x against the best placement, predicted for a typical model", predicted.slowdown()),
        false => format!(
            "{:.2}x against the best placement, at a predicted {:.2} s a step",
            predicted.slowdown(),
            predicted.step_s
        ),
    });
    let facts = [
        ("Size", size),
        ("Queue", answer.terms.as_ref().map(terms)),
        ("Submitted", answer.submitted.filter(|_| !is_running).map(|time| moment(time, now))),
        ("Place in line", line),
        ("Where", Some(place(&answer.spread)).filter(|place| !place.is_empty())),
        ("Nodes", Some(few(answer.nodes.iter(), most)).filter(|nodes| !nodes.is_empty())),
        ("Slowdown", slowdown),
        ("Started", answer.started.filter(|_| is_running).map(|time| moment(time, now))),
        ("Promised end", answer.promised_end.filter(|_| is_running).map(|time| moment(time, now))),
        ("Eviction", answer.eviction.as_ref().map(|under_way| eviction(under_way, now, most))),
        ("Repair", answer.repair.as_ref().map(|under_way| repair(under_way, most))),
        ("Last eviction", answer.last_eviction.clone().filter(|_| answer.eviction.is_none())),
        ("Below full size", answer.growth.clone()),
        ("Reservation", answer.reservation.as_ref().map(|held| reservation(held, now, most))),
        (
            "Making room",
            answer
                .clearing
                .as_ref()
                .filter(|room| !room.is_home || answer.eviction.is_none())
                .map(|room| clearing(room, most)),
        ),
        ("Expected start", start),
    ];
    let facts: Vec<_> = facts.into_iter().filter_map(|(label, text)| Some((format!("{label}:"), text?))).collect();
    let column = facts.iter().map(|(label, _)| label.len()).max().unwrap_or(0) + 2;
    facts.iter().map(|(label, text)| hanging(&format!("{label:column$}"), text)).collect()
}

fn terms(terms: &Terms) -> String {
    let capped = |stated: Option<String>, holds: &str| match stated.filter(|stated| stated != holds) {
        Some(stated) => format!("{holds} (it asks for {stated})"),
        None => holds.to_owned(),
    };
    format!(
        "{}, priority {}, disruption {}",
        capped(Some(terms.stated_queue.to_string()), &terms.queue),
        capped(Some(terms.stated_priority.to_string()), &terms.priority.to_string()),
        capped(terms.stated_disruption.clone(), &terms.disruption),
    )
}

fn eviction(eviction: &Eviction, now: Time, most: usize) -> String {
    let noun = if eviction.to.is_empty() { "optional pod" } else { "pod" };
    let mut what = if eviction.whole { "all its pods".into() } else { counted(eviction.pods as u64, noun) };
    if !eviction.to.is_empty() {
        what += &format!(", to restart on {}", few(eviction.to.iter(), most));
    }
    let when = eviction.since.map_or("about to begin".into(), |since| format!("began {}", relative(since, now)));
    format!("{what}, for {}, because {}; {when}", eviction.for_gang.0, eviction.because)
}

/// "1 member to replace, on a-16; pod train-3 is lost, because its node a-3 is not ready".
pub(super) fn repair(repair: &Repair, most: usize) -> String {
    let room = match &repair.nodes[..] {
        [] => "with no room yet".into(),
        nodes => format!("on {}", few(nodes.iter(), most)),
    };
    let lost = repair.lost.iter().take(most).map(|pod| format!("; pod {} is lost, because {}", pod.pod, pod.because));
    printable(&format!("{} to replace, {room}{}", counted(repair.missing as u64, "member"), lost.collect::<String>()))
}

fn reservation(held: &Reserved, now: Time, most: usize) -> String {
    let lent = if held.0.lent.is_some() { "; lent meanwhile to work that it may evict" } else { "" };
    let nodes = held.nodes();
    let what = match nodes.len() {
        0 => "room under its queue's bounds".to_owned(),
        count => format!("{} ({})", counted(count as u64, "node"), few(nodes.iter(), most)),
    };
    format!("{what}, held for {}{lent}", span(now.0.saturating_sub(held.0.since)))
}

fn clearing(room: &Room, most: usize) -> String {
    let (count, nodes) = (counted(room.nodes.len() as u64, "node"), few(room.nodes.iter(), most));
    format!("on {count} ({nodes}), {}", victims(room, most))
}

/// "evicting a and 2 pods of b", "moving c to r1-0, at a cost of 2.7 GPU-hours".
pub(super) fn victims(room: &Room, most: usize) -> String {
    if room.victims.is_empty() {
        return if room.is_home { "held while it is moved there" } else { "waiting for pods that are leaving" }.into();
    }
    let name = |victim: &&Victim| {
        let to = if victim.to.is_empty() { String::new() } else { format!(" to {}", few(victim.to.iter(), most)) };
        match victim.whole {
            true => format!("{}{to}", title(&victim.gang)),
            false => format!("{} of {}{to}", counted(victim.pods as u64, "pod"), title(&victim.gang)),
        }
    };
    let (evicted, moved): (Vec<_>, Vec<_>) = room.victims.iter().partition(|victim| victim.to.is_empty());
    let [evict, move_] = if room.begun { ["evicting", "moving"] } else { ["about to evict", "about to move"] };
    let mut parts = Vec::new();
    if !moved.is_empty() {
        let cost = moved.iter().map(|victim| victim.lost_gpu_hours).sum::<Option<f64>>();
        let cost = cost.map_or(String::new(), |hours| format!(", at a cost of {hours:.1} GPU-hours"));
        parts.push(format!("{move_} {}{cost}", few(moved.iter().map(name), most)));
    }
    if !evicted.is_empty() {
        parts.push(format!("{evict} {}", few(evicted.iter().map(name), most)));
    }
    parts.join("; ")
}

fn in_the_way(answer: &Answer, most: usize, names: usize) -> String {
    if answer.in_the_way.is_empty() && answer.others_on.is_empty() {
        return String::new();
    }
    let mut table = Table::new(&["WORKLOAD", "QUEUE", "PRIORITY", "GPUS", "ENDS", "WHY IT IS NOT EVICTED"]);
    for other in answer.in_the_way.iter().take(most) {
        let ends = match other.promised_end {
            Some(end) if end.0 <= answer.now.0 => format!("{} overdue", span(answer.now.0.saturating_sub(end.0))),
            Some(end) => relative(end, answer.now),
            None => "unknown".into(),
        };
        let protection = other.protection.as_deref().unwrap_or("it could be, but the rest cannot");
        let title = title(&other.gang);
        table.row([
            cell(title),
            cell(&other.queue),
            cell(other.priority),
            cell(other.gpus),
            cell(ends),
            cell(protection),
        ]);
    }
    let mut text = format!("{BOLD}In the way:{BOLD:#}\n{}", indented(&table.to_string()));
    if answer.in_the_way.len() > most {
        text += &format!("  {DIM}and {} more; -o wide lists all{DIM:#}\n", answer.in_the_way.len() - most);
    }
    if !answer.others_on.is_empty() {
        let nodes = few(answer.others_on.iter(), names);
        text += &hanging("  ", &format!("Pods that closeranks did not place and never evicts, on {nodes}."));
    }
    text
}

fn changes(answer: &Answer) -> String {
    let helps = answer.changes.iter().any(|change| matches!(change.effect, Effect::Starts | Effect::Evicts));
    let heading = match answer.changes.len() {
        0 if answer.line.is_none() || answer.clearing.is_some() => return String::new(),
        0 => return "No single change was found that would start it now.\n".into(),
        _ if answer.state == State::Foreign => "To have closeranks place it:",
        _ if !helps => "A first step:",
        1 => "To start it now:",
        _ => "To start it now, any one of these, the smallest first:",
    };
    let items = answer.changes.iter().map(|change| {
        let effect = match &change.effect {
            Effect::Starts | Effect::Untried => String::new(),
            Effect::Evicts => " It would then evict other work.".into(),
            Effect::Waits(reason) => format!(" That alone would not start it: {reason}"),
        };
        hanging("  - ", &printable(&format!("{}{effect}", change.text)))
    });
    format!("{BOLD}{heading}{BOLD:#}\n{}", items.collect::<String>())
}
