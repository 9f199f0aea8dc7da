//! Node faults: a JSON list of events as InfiniteHBD published them, or a table of node, start and end.

use std::collections::BTreeMap;
use std::path::Path;

use serde::Deserialize;

use crate::table::{Source, Table, key};
use crate::time::{Clock, DAY_S, SPREADSHEET_DAYS, Time, TimeUnit, YEAR_S, epoch_unit, unit_after};
use crate::{Error, Options};

const NODE: &str = "node nodeid nodename host hostname server machine";
const START: &str = "start starttime timestart faultstart down downat failedat from begin";
const END: &str = "end endtime timeend faultend up upat repairedat to until";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Faults {
    /// The distinct nodes seen. A trace does not show the nodes that never failed.
    pub nodes: u32,
    /// To the last event, from the trace's own zero or, where its times are dates, from the first event.
    pub span_s: f64,
    /// Sorted by start. Those of one node do not overlap. One of no length still interrupts a job.
    pub outages: Vec<Outage>,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Outage {
    /// From 0, in the order of the nodes' names.
    pub node: u32,
    pub start_s: f64,
    pub end_s: f64,
}

/// Each node's outages; one that never ends has an infinite end.
type ByNode = BTreeMap<String, Vec<(f64, f64)>>;

/// Reads the fault trace at `path`, or standard input for `-`.
pub fn read_faults(path: &Path) -> Result<Faults, Error> {
    read_faults_with(path, &Options::default())
}

/// Of `options`, the order of dates and the decimal mark apply.
pub fn read_faults_with(path: &Path, options: &Options) -> Result<Faults, Error> {
    let source = Source::open(path)?;
    let by_node = if source.is_json() {
        from_events(&source)?
    } else {
        let mut table = source
            .table(|cells| [NODE, START, END].iter().all(|names| cells.iter().any(|cell| fits(cell, names).is_some())))
            .map_err(|error| error.hint("a table of faults has the columns `node`, `start` and `end`"))?;
        table.decimal = options.decimal;
        from_table(&table, options)?
    };
    let faults = merge(by_node);
    if faults.outages.is_empty() {
        return Err(Error::new(&source.name, None, "it holds no fault"));
    }
    if !(0.0..=100.0 * YEAR_S).contains(&faults.span_s) {
        return Err(Error::new(&source.name, None, "the faults span more than a century")
            .hint("`event_time` is in days; in a table, name the unit in the heading, as in `start_ms`"));
    }
    Ok(faults)
}

fn fits(heading: &str, names: &str) -> Option<Option<TimeUnit>> {
    names.split(' ').find_map(|name| unit_after(&key(heading), name))
}

#[derive(Deserialize)]
struct Event {
    node_id: serde_json::Value,
    /// In days.
    event_time: f64,
    event_type: Kind,
}

#[derive(Clone, Copy, Deserialize, PartialEq, Eq, PartialOrd, Ord)]
#[serde(rename_all = "snake_case")]
enum Kind {
    FaultStart,
    FaultEnd,
}

fn from_events(source: &Source) -> Result<ByNode, Error> {
    let mut events: Vec<Event> = serde_json::from_str(&source.text).map_err(|error| {
        let cause = error.to_string();
        Error::new(&source.name, Some(error.line() as u64), cause.split(" at line ").next().unwrap_or_default())
            .hint("faults in JSON are a list of objects with `node_id`, `event_time` in days, and `event_type`")
    })?;
    events.sort_by(|a, b| a.event_time.total_cmp(&b.event_time).then(a.event_type.cmp(&b.event_type)));
    let first_s = events.first().map_or(0.0, |event| event.event_time * DAY_S).min(0.0);
    let (mut by_node, mut open) = (ByNode::new(), BTreeMap::<String, u64>::new());
    for event in events {
        let name = event.node_id.as_str().map_or_else(|| event.node_id.to_string(), str::to_owned);
        let (open, outages) = (open.entry(name.clone()).or_default(), by_node.entry(name).or_default());
        let at_s = event.event_time * DAY_S;
        // A node may have several faults at once, and is up when the last has ended.
        match (event.event_type, *open, outages.last_mut()) {
            (Kind::FaultStart, 0, _) => outages.push((at_s, f64::INFINITY)),
            (Kind::FaultEnd, 0, None) => outages.push((first_s, at_s)),
            (Kind::FaultEnd, 1, Some(outage)) => outage.1 = at_s,
            _ => {}
        }
        *open = if event.event_type == Kind::FaultStart { *open + 1 } else { open.saturating_sub(1) };
    }
    Ok(by_node)
}

fn from_table(table: &Table, options: &Options) -> Result<ByNode, Error> {
    let find = |names| {
        let found = table.header.iter().enumerate().find_map(|(at, heading)| Some((at, fits(heading, names)?)));
        found.expect("the header was chosen for having it")
    };
    let (node, start, end) = (find(NODE).0, find(START), find(END));
    let clock = Clock::new(table, vec![start.0, end.0], options.date_order);
    let counts = || table.rows().map(|row| row.number(start.0).ok().flatten().unwrap_or(0.0));
    if start.1.is_none()
        && counts().all(|count| SPREADSHEET_DAYS.contains(&count))
        && counts().any(|count| count.fract() != 0.0)
    {
        let error =
            table.error("the times are ambiguous: they could be seconds, or dates as a spreadsheet counts days");
        return Err(error.hint("name the unit in the heading, as in `start_s` or `start_days`"));
    }
    let mut by_node = ByNode::new();
    for row in table.rows() {
        if row.is_too_long() {
            return Err(row.error("the row has more cells than the header"));
        }
        let seconds = |(at, unit): (usize, Option<TimeUnit>)| {
            let unit = |time: Time| unit.or(start.1).or(time.bare().and_then(epoch_unit)).unwrap_or(TimeUnit::Seconds);
            clock.instant(row, at).map(|time| time.map(|time| time.seconds(unit(time))))
        };
        let (name, Some(start_s)) = (row.cell(node), seconds(start)?) else {
            return Err(row.error("the fault has no start"));
        };
        let end_s = seconds(end)?.unwrap_or(f64::INFINITY);
        if name.is_empty() || end_s < start_s {
            return Err(row.error(if name.is_empty() {
                "the fault has no node"
            } else {
                "the fault ends before it starts"
            }));
        }
        by_node.entry(name.to_owned()).or_default().push((start_s, end_s));
    }
    Ok(by_node)
}

fn merge(by_node: ByNode) -> Faults {
    let all = || by_node.values().flatten();
    let first_s = all().map(|outage| outage.0).fold(f64::INFINITY, f64::min);
    let last_s = all().map(|&(start, end)| if end.is_finite() { end } else { start }).fold(f64::MIN, f64::max);
    // A first fault decades after zero is a date.
    let zero_s = if (0.0..20.0 * YEAR_S).contains(&first_s) { 0.0 } else { first_s };
    let mut faults = Faults { nodes: by_node.len() as u32, span_s: last_s - zero_s, outages: Vec::new() };
    for (node, mut outages) in (0..).zip(by_node.into_values()) {
        outages.sort_by(|a, b| a.0.total_cmp(&b.0));
        for (start_s, end_s) in outages.into_iter().map(|(start, end)| (start - zero_s, end.min(last_s) - zero_s)) {
            match faults.outages.last_mut() {
                Some(last) if last.node == node && start_s <= last.end_s => last.end_s = last.end_s.max(end_s),
                _ => faults.outages.push(Outage { node, start_s, end_s }),
            }
        }
    }
    faults.outages.sort_by(|a, b| a.start_s.total_cmp(&b.start_s).then(a.node.cmp(&b.node)));
    faults
}
