//! `closeranks capacity`.

use anstyle::Style;
use closeranks_cost::availability::{self, Fleet, LARGEST_RACK, MOST_NODES};
use closeranks_engine::text::counted;
use serde::Serialize;

use crate::render::{BOLD, Table};
use crate::{Error, Verdict, print, print_json};

const DEFAULT_UNAVAILABLE: f64 = 0.02;
const DAY_S: f64 = 86_400.0;
/// Beyond this, the rounding of the sums could move the answer.
const MOST_CONFIDENCE: f64 = 0.999_999;

#[derive(clap::Args)]
#[command(
    allow_negative_numbers = true,
    after_help = "\
Examples:
  closeranks capacity --racks 128 --rack-size 18 --unavailable 2% --slice 16,18
  closeranks capacity --unavailable 0.5%,1%,2%,5%
  closeranks capacity --racks 32 --node-mtbi 240d --repair 5d"
)]
pub struct Arguments {
    /// How many racks, or other domains that a slice must fit in
    #[arg(long, value_name = "N", default_value_t = 128)]
    racks: u32,
    /// Nodes in each rack
    #[arg(long, value_name = "NODES", default_value_t = 18)]
    rack_size: u32,
    /// The share of the time that a node is down, such as 2% or 0.02; several give a table each [default: 2%]
    #[arg(long, value_name = "SHARE,…", value_delimiter = ',', value_parser = share)]
    unavailable: Vec<f64>,
    /// Slice sizes in nodes. Unset: a rack, a rack less one or two spares, half a rack, and the two largest powers of 2
    #[arg(long = "slice", value_name = "NODES,…", value_delimiter = ',')]
    slices: Vec<u32>,
    /// The share of the time in which the slices that are counted on must exist
    #[arg(long, value_name = "SHARE", default_value = "99%", value_parser = share)]
    confidence: f64,
    /// The share of the time that a whole rack is down, as when its switch or cooling fails
    #[arg(long, value_name = "SHARE", default_value = "0%", value_parser = share)]
    rack_outage: f64,
    /// One node's mean time between interruptions
    #[arg(long, value_name = "TIME", default_value = "490d", value_parser = seconds)]
    node_mtbi: f64,
    /// A node's mean time to repair, from which its unavailability follows
    #[arg(long, value_name = "TIME,…", value_delimiter = ',', value_parser = seconds, conflicts_with = "unavailable")]
    repair: Vec<f64>,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

fn share(text: &str) -> Result<f64, String> {
    let percent = text.trim().strip_suffix('%');
    match percent.unwrap_or(text).trim().parse::<f64>() {
        Ok(value @ 0.0..=100.0) if percent.is_some() => Ok(value.abs() / 100.0),
        Ok(value @ 0.0..1.0) => Ok(value.abs()),
        Ok(value @ 1.0..=100.0) => Err(format!("write {value}% for a percentage, or a fraction below 1")),
        _ => Err("expected a share from 0% to 100%, such as 2% or 0.02".into()),
    }
}

fn seconds(text: &str) -> Result<f64, &'static str> {
    let count = text.trim().trim_end_matches(char::is_alphabetic);
    let unit_s = match &text.trim()[count.len()..] {
        "s" => 1.0,
        "m" | "min" => 60.0,
        "h" | "hour" | "hours" => 3600.0,
        "d" | "day" | "days" => DAY_S,
        "y" | "year" | "years" => 365.25 * DAY_S,
        _ => f64::NAN,
    };
    let seconds = count.trim().parse().ok().map(|count: f64| count * unit_s);
    seconds.filter(|seconds| (1.0..1e12).contains(seconds)).ok_or("expected a time with its unit, such as 490d or 12h")
}

#[derive(Serialize)]
struct Report {
    racks: u32,
    rack_size: u32,
    nodes: u32,
    rack_outage: f64,
    confidence: f64,
    node_mtbi_s: f64,
    rack_mtbi_s: f64,
    fleet_mtbi_s: f64,
    /// Each size at each unavailability.
    slices: Vec<Slice>,
    scenarios: Vec<Scenario>,
}

#[derive(Serialize)]
struct Slice {
    size: u32,
    unavailable: f64,
    usable_nodes: f64,
    idle_healthy_nodes: f64,
    most_slices: u32,
    slices_counted_on: u32,
    chance_of_all_slices: f64,
    slice_mtbi_s: f64,
    /// Of a job on every slice.
    job_mtbi_s: Option<f64>,
    share_without_spare: Option<f64>,
    time_between_moves_s: Option<f64>,
}

#[derive(Serialize)]
struct Scenario {
    unavailable: f64,
    repair_s: Option<f64>,
    healthy_nodes: f64,
    mixed_usable_nodes: f64,
    /// Of the sizes compared.
    best_size: Option<u32>,
    /// Of all sizes above half a rack. Among smaller ones too, single nodes would always win.
    best_large_size: Option<u32>,
    /// Where the largest size compared loses its lead over `best_size`.
    break_even_unavailable: Option<f64>,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let report = report(arguments)?;
    match arguments.output {
        Format::Json => print_json(&report)?,
        Format::Text => print(&text(&report))?,
    }
    Ok(Verdict::Fine)
}

fn report(arguments: &Arguments) -> Result<Report, Error> {
    let &Arguments { racks, rack_size, rack_outage, confidence, node_mtbi, .. } = arguments;
    if !(confidence > 0.0 && confidence <= MOST_CONFIDENCE + f64::EPSILON) {
        return Err(Error::Usage("--confidence must be above 0% and at most 99.9999%".into()));
    }
    let mut shares = arguments.unavailable.clone();
    shares.extend(arguments.repair.iter().map(|&repair| availability::unavailability(node_mtbi, repair)));
    shares.extend(shares.is_empty().then_some(DEFAULT_UNAVAILABLE));
    let fleet = |&share: &f64| Some((share, Fleet::new(racks, rack_size, share, rack_outage)?));
    let fleets: Vec<_> = distinct(shares).iter().map(fleet).collect::<Option<_>>().ok_or_else(|| {
        Error::Usage(format!(
            "cannot work with --racks {racks} and --rack-size {rack_size}: \
             a rack has 1 to {} nodes, and the cluster 1 to {}",
            whole(LARGEST_RACK),
            whole(MOST_NODES as f64)
        ))
    })?;
    let sizes = sizes(arguments)?;

    let mut report = Report {
        racks,
        rack_size,
        nodes: racks * rack_size,
        rack_outage,
        confidence,
        node_mtbi_s: node_mtbi,
        rack_mtbi_s: node_mtbi / f64::from(rack_size),
        fleet_mtbi_s: node_mtbi / f64::from(racks * rack_size),
        slices: Vec::new(),
        scenarios: Vec::new(),
    };
    for (unavailable, fleet) in &fleets {
        report.slices.extend(sizes.iter().map(|&size| slice(arguments, fleet, *unavailable, size)));
        let best_size = fleet.best_size(sizes.iter().copied()).filter(|&size| fleet.usable_nodes(size) > 0.0);
        let rivals = best_size.zip(sizes.iter().max());
        report.scenarios.push(Scenario {
            unavailable: *unavailable,
            repair_s: Some(availability::repair_time(node_mtbi, *unavailable)).filter(|time| time.is_finite()),
            healthy_nodes: fleet.healthy_nodes(),
            mixed_usable_nodes: fleet.usable_nodes_mixed(&sizes),
            best_size,
            best_large_size: fleet
                .best_size(rack_size / 2 + 1..=rack_size)
                .filter(|&size| fleet.usable_nodes(size) > 0.0),
            break_even_unavailable: rivals
                .filter(|&(best, &largest)| rack_size / largest * largest > rack_size / best * best)
                .and_then(|(best, &largest)| availability::break_even(rack_size, best, largest)),
        });
    }
    Ok(report)
}

fn sizes(arguments: &Arguments) -> Result<Vec<u32>, Error> {
    let rack = arguments.rack_size;
    if let Some(size) = arguments.slices.iter().find(|size| !(1..=rack).contains(size)) {
        return Err(Error::Usage(format!(
            "a slice of {size} nodes cannot be cut from a rack of {rack}\n\
             hint: --slice counts nodes, not GPUs, from 1 to --rack-size"
        )));
    }
    if !arguments.slices.is_empty() {
        return Ok(distinct(arguments.slices.clone()));
    }
    let power = 1 << rack.ilog2();
    let usual = [rack, rack - 1, rack.saturating_sub(2), power, rack / 2, power / 2];
    Ok((1..=rack).rev().filter(|size| usual.contains(size)).collect())
}

fn distinct<T: PartialEq + Copy>(values: Vec<T>) -> Vec<T> {
    values.iter().enumerate().filter(|&(at, value)| !values[..at].contains(value)).map(|(_, &value)| value).collect()
}

fn slice(arguments: &Arguments, fleet: &Fleet, unavailable: f64, size: u32) -> Slice {
    let usable_nodes = fleet.usable_nodes(size);
    let job_mtbi_s = Some(arguments.node_mtbi / usable_nodes).filter(|time| time.is_finite());
    let share_without_spare = fleet.share_without_spare(size);
    let between_moves = job_mtbi_s.zip(share_without_spare).map(|(time, share)| time / share);
    Slice {
        size,
        unavailable,
        usable_nodes,
        idle_healthy_nodes: (fleet.healthy_nodes() - usable_nodes).max(0.0),
        most_slices: fleet.most_slices(size),
        slices_counted_on: fleet.slices_counted_on(size, arguments.confidence),
        chance_of_all_slices: fleet.chance_of_all_slices(size),
        slice_mtbi_s: arguments.node_mtbi / f64::from(size),
        job_mtbi_s,
        share_without_spare,
        time_between_moves_s: between_moves.filter(|time| time.is_finite()),
    }
}

fn text(report: &Report) -> String {
    let (racks, rack) = (counted(report.racks, "rack"), counted(report.rack_size, "node"));
    let mut text = format!("{BOLD}{racks} of {rack}: {} in all.{BOLD:#}", whole(report.nodes));
    if report.rack_outage > 0.0 {
        text += &format!(" A whole rack is down {} of the time.", percent(report.rack_outage, 4));
    }
    let [node, rack, fleet] = [report.node_mtbi_s, report.rack_mtbi_s, report.fleet_mtbi_s].map(|s| time(Some(s)));
    text += &format!("\nA node is interrupted every {node}, a rack every {rack}, and some rack every {fleet}.\n");
    for (scenario, slices) in
        report.scenarios.iter().zip(report.slices.chunks(report.slices.len() / report.scenarios.len()))
    {
        let (share, healthy) = (percent(scenario.unavailable, 4), nodes(scenario.healthy_nodes));
        let repair = scenario.repair_s.filter(|&repair| repair > 0.0);
        let repair = repair.map_or(String::new(), |repair| format!(", as when a repair takes {}", time(Some(repair))));
        text += &format!("\n{BOLD}At {share} unavailable{BOLD:#}{repair}, {healthy} nodes are healthy.\n\n");
        text += &format!("{}\n{}", table(report, scenario, slices), advice(scenario, slices));
    }
    text + &format!(
        "\nUSABLE is the mean count of nodes in whole slices; IDLE, of healthy nodes outside them.\n\
         The slices AT {0} exist {0} of the time, and ALL UP is how often every slice does.\n\
         A job on every slice is HIT by a fault this often, and MOVES a slice when the rack has no spare.\n",
        percent(report.confidence, 4)
    )
}

fn table(report: &Report, scenario: &Scenario, slices: &[Slice]) -> String {
    let counted_on = format!("SLICES AT {}", percent(report.confidence, 4));
    let mut table =
        Table::new(&["SLICE", "USABLE", "SHARE", "IDLE", &counted_on, "ALL UP", "HIT EVERY", "MOVES EVERY"]);
    for slice in slices {
        let style = if slices.len() > 1 && scenario.best_size == Some(slice.size) { BOLD } else { Style::new() };
        let cells = [
            slice.size.to_string(),
            nodes(slice.usable_nodes),
            format!("{:.1}%", slice.usable_nodes / f64::from(report.nodes) * 100.0),
            nodes(slice.idle_healthy_nodes),
            format!("{} of {}", whole(slice.slices_counted_on), whole(slice.most_slices)),
            percent(slice.chance_of_all_slices, 1),
            time(slice.job_mtbi_s),
            time(slice.time_between_moves_s),
        ];
        table.row(cells.map(|cell| (cell, style)));
    }
    table.to_string()
}

fn advice(scenario: &Scenario, slices: &[Slice]) -> String {
    let best = slices.iter().find(|slice| Some(slice.size) == scenario.best_size);
    let (Some(best), Some(largest)) = (best, slices.iter().max_by_key(|slice| slice.size)) else {
        return "No slice of these sizes ever exists.\n".into();
    };
    let mut text = String::new();
    if slices.len() > 1 {
        text += &format!("Best of these: {BOLD}slices of {}{BOLD:#}", best.size);
        let (gain, size) = (best.usable_nodes / largest.usable_nodes - 1.0, largest.size);
        if (0.0005..10.0).contains(&gain) {
            text += &format!(", with {} more usable nodes than slices of {size}", percent(gain, 1));
        }
        if let Some(share) = scenario.break_even_unavailable {
            text += &format!(". Slices of {size} lead below {}", percent(share, if share < 0.001 { 5 } else { 2 }));
        }
        text += ".\n";
    }
    if let Some(size) = scenario.best_large_size.filter(|&size| slices.iter().all(|slice| slice.size != size)) {
        text += &format!("Of all sizes above half a rack, {size} gives the most usable nodes.\n");
    }
    if scenario.mixed_usable_nodes >= best.usable_nodes + 0.5 {
        text += &format!("Mixing these sizes, rack by rack, uses {} nodes.\n", nodes(scenario.mixed_usable_nodes));
    }
    if best.idle_healthy_nodes >= 0.5 && best.idle_healthy_nodes < 10.0 * best.usable_nodes {
        let (idle, gain) = (nodes(best.idle_healthy_nodes), percent(best.idle_healthy_nodes / best.usable_nodes, 1));
        text += &format!("Lending the {idle} idle nodes to preemptible work adds {gain} to slices of {}.\n", best.size);
    }
    text
}

fn whole(value: impl Into<f64>) -> String {
    let mut text = format!("{:.0}", value.into());
    (1..text.len()).rev().skip(2).step_by(3).for_each(|at| text.insert(at, ','));
    text
}

/// A mean count of nodes.
fn nodes(mean: f64) -> String {
    if mean < 99.95 { format!("{mean:.1}") } else { whole(mean) }
}

fn percent(share: f64, decimals: usize) -> String {
    format!("{}%", format!("{:.decimals$}", share * 100.0).trim_end_matches('0').trim_end_matches('.'))
}

fn time(seconds: Option<f64>) -> String {
    let units = [(1000.0 * DAY_S, 365.25 * DAY_S, "years"), (2.0 * DAY_S, DAY_S, "days"), (7200.0, 3600.0, "hours")];
    let Some(seconds) = seconds.filter(|&seconds| seconds < 1e6 * DAY_S) else { return "never".into() };
    let small = if seconds < 120.0 { (0.0, 1.0, "seconds") } else { (0.0, 60.0, "minutes") };
    let (_, size, name) = units.into_iter().find(|unit| seconds >= unit.0).unwrap_or(small);
    format!("{} {name}", nodes(seconds / size).trim_end_matches(".0"))
}
