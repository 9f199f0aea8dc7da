//! The report of `plan`: a table of workloads, a map of the racks, and the reasons of those that wait.

mod map;
mod sharing;

use anstyle::{Ansi256Color, AnsiColor, Style};
use closeranks_engine::text::{clock_time, counted};
use closeranks_engine::{DEFAULT_QUEUE, DEFAULT_QUEUE_ALIAS, GangId, Name, Prediction, World};
use unicode_width::UnicodeWidthStr;

use super::words::{place, sections};
use super::{BOLD, ERROR, Table, WARNING, plain, printable, width};
use crate::report::{Report, State, Workload};

const KEYS: &str = "ABCDEFGHIJKLMNOPQRSTUVWYZ0123456789";
/// Far apart in hue, and readable on dark and on light backgrounds.
const COLOURS: [u8; 10] = [33, 208, 35, 170, 178, 37, 203, 105, 106, 131];
/// Past this many, gangs that were running already are counted rather than listed.
const RUNNING_LISTED: usize = 12;

/// How a gang is marked in the table and on the map.
#[derive(Clone, Copy, PartialEq, Eq)]
struct Key {
    letter: char,
    style: Style,
}

impl Key {
    fn nth(n: usize) -> Key {
        let style = Ansi256Color(COLOURS[n % COLOURS.len()]).on_default().bold();
        Key { letter: KEYS.chars().nth(n).unwrap_or('*'), style }
    }
}

/// `default` names the topology to draw if no workload has one, and `members_are` heads the count of members.
pub fn text(report: &Report, world: &World, default: Option<Name>, members_are: &str, wide: bool) -> String {
    let running = report.workloads.iter().filter(|workload| workload.state == State::Running).count();
    let listed = report.workloads.iter().filter(|w| wide || running <= RUNNING_LISTED || w.state != State::Running);
    let mut keys = (0..).map(Key::nth);
    let has_nodes = |workload: &Workload| workload.members.iter().any(|member| member.node.is_some());
    let keyed: Vec<_> = listed.map(|workload| (workload, has_nodes(workload).then(|| keys.next()).flatten())).collect();

    let mut parts = vec![overview(&keyed, members_are), map::draw(world, default, &keyed, wide)];
    parts.extend(wide.then(|| members(&keyed)));
    parts.extend([sharing::queues(report), sharing::losses(report), sharing::moves(report, wide)]);
    parts.extend([sharing::evictions(report, wide), sharing::reservations(report)]);
    parts.extend(keyed.iter().map(|(workload, _)| explanation(workload)));
    parts.push(summary(report));
    sections(parts)
}

fn title(workload: &Workload) -> String {
    gang_title(&workload.id)
}

fn gang_title(id: &GangId) -> String {
    printable(&if &*id.namespace == "default" { id.name.to_string() } else { format!("{}/{}", id.namespace, id.name) })
}

fn state_word(state: State) -> (&'static str, Style) {
    match state {
        State::Placed => ("placed", AnsiColor::Green.on_default()),
        State::Running => ("running", Style::new()),
        State::Waiting => ("waiting", WARNING),
        State::Invalid => ("invalid", ERROR),
    }
}

fn overview(keyed: &[(&Workload, Option<Key>)], members_are: &str) -> String {
    let is_priced = keyed.iter().any(|(workload, _)| workload.predicted.is_some());
    let priced = if is_priced { "PREDICTED SLOWDOWN" } else { "" };
    let is_shared = keyed.iter().any(|(workload, _)| ![DEFAULT_QUEUE, DEFAULT_QUEUE_ALIAS].contains(&&*workload.queue));
    let queue = if is_shared { "QUEUE" } else { "" };
    let mut table = Table::new(&["", "WORKLOAD", "KIND", queue, "STATE", members_are, "GPUS", priced, "WHERE"]);
    for &(workload, key) in keyed {
        let (all, bound) = (workload.members.iter(), workload.members.iter().filter(|member| member.node.is_some()));
        let gpus = if workload.state.is_stuck() { all.fold(0, add_gpus) } else { bound.clone().fold(0, add_gpus) };
        let (state, style) = state_word(workload.state);
        table.row([
            key.map_or_else(Default::default, |key| (key.letter.to_string(), key.style)),
            (title(workload), Style::new()),
            (workload.id.kind.to_string(), Style::new()),
            (if is_shared { printable(&workload.queue) } else { String::new() }, Style::new()),
            (state.to_owned(), style),
            (format!("{}/{}", bound.count(), workload.members.len()), Style::new()),
            (gpus.to_string(), Style::new()),
            (workload.predicted.map_or(String::new(), slowdown), Style::new()),
            (printable(&place(&workload.spread)), Style::new()),
        ]);
    }
    table.to_string()
}

fn slowdown(prediction: Prediction) -> String {
    match prediction.model_assumed {
        true => format!("about {:.2}x", prediction.slowdown()),
        false => format!("{:.2}x, {:.2} s a step", prediction.slowdown(), prediction.step_s),
    }
}

fn add_gpus(sum: u64, member: &crate::report::Member) -> u64 {
    sum.saturating_add(member.accelerators)
}

fn members(keyed: &[(&Workload, Option<Key>)]) -> String {
    let mut table = Table::new(&["WORKLOAD", "RANK", "ROLE", "INDEX", "NODE"]);
    for (workload, _) in keyed.iter().filter(|(_, key)| key.is_some()) {
        for (rank, member) in workload.members.iter().enumerate() {
            let node = printable(member.node.as_deref().unwrap_or("-"));
            let cells = [title(workload), rank.to_string(), printable(&member.role), member.index.to_string(), node];
            table.row(plain(cells));
        }
    }
    table.to_string()
}

fn explanation(workload: &Workload) -> String {
    let (state, style) = state_word(workload.state);
    let (heading, text) = match (&workload.reason, &workload.growth) {
        (Some(reason), _) => (format!("is {style}{state}{style:#}"), reason),
        (None, Some(growth)) => ("runs below its full size".to_owned(), growth),
        (None, None) => return String::new(),
    };
    let source = workload.source.as_ref().filter(|_| workload.is_about_source);
    let source = source.map_or(String::new(), |source| format!(" ({})", printable(source)));
    let start = workload.expected_start.map(|start| format!("should start by {}", clock_time(start)));
    // A gang that holds a reservation says so in its reason.
    let start = start.filter(|start| !text.contains(&format!("and {start}")));
    let start = start.map_or(String::new(), |start| format!(", and {start}"));
    format!("{BOLD}{}{BOLD:#} {heading}{start}{source}:\n{}", title(workload), wrapped(&printable(text), width()))
}

fn wrapped(text: &str, width: usize) -> String {
    let mut lines = vec![String::from(" ")];
    for word in text.split(' ') {
        match lines.last_mut() {
            Some(line) if line.len() == 1 || line.width() + 1 + word.width() <= width => *line += &format!(" {word}"),
            _ => lines.push(format!("  {word}")),
        }
    }
    lines.join("\n") + "\n"
}

fn summary(report: &Report) -> String {
    let count = |state: State| report.workloads.iter().filter(|workload| workload.state == state).count();
    let states =
        [State::Placed, State::Waiting, State::Invalid, State::Running].into_iter().filter(|&state| count(state) > 0);
    let parts: Vec<_> = states.map(|state| format!("{} {}", count(state), state_word(state).0)).collect();
    match report.workloads.len() {
        0 => "The input has no workload to place.\n".to_owned(),
        all => {
            let evicted = match report.evictions.len() {
                0 => String::new(),
                pods => format!(" {} evicted.", counted(pods as u64, "pod")),
            };
            format!("{}: {}.{evicted}\n", counted(all as u64, "workload"), parts.join(", "))
        }
    }
}
