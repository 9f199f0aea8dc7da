//! `closeranks demo`: a made-up day on NVL72 racks, through the simulator and the real engine.

mod day;
mod racks;
mod serve;
mod story;

use closeranks_engine::Millis;
use closeranks_manifests::files::Loader;
use closeranks_sim::{Metrics, Policy, Scenario, replay};
use serde::Serialize;

use super::format::Format;
use super::plan::{self, Display};
use super::simulate::table;
use crate::render::{BOLD, DIM};
use crate::report::Report;
use crate::{Error, Verdict, print, print_json};
use story::{Entry, Story};

const EXAMPLE: &str = include_str!("../../../../../examples/nvl72.yaml");
/// 2026-01-01T09:05:00Z, when the last of its jobs is submitted.
const NOW: Millis = 1_767_258_300_000;

const COLUMNS: [&str; 6] = ["Policy", "Goodput", "Occupancy", "Slowdown", "Large p95 wait", "Lost GPU-h"];
const NOTES: &str = "\
Goodput is work that was kept, as a share of all GPU time. spread and greedy are our models of a
default scheduler and of a topology-aware one. Both use all 18 nodes and requeue a job on a fault.
The day is made up to show these cases. To replay your own: closeranks simulate --trace jobs.csv";

#[derive(clap::Args)]
#[command(mut_arg("output", |flag| flag.value_parser(Format::bare()).help(FORMATS)))]
pub struct Arguments {
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    served: serve::Arguments,
}

const FORMATS: &str = "wide and json also have the plan of examples/nvl72.yaml, pod by pod";

#[derive(Serialize)]
struct Everything {
    #[serde(flatten)]
    plan: Report,
    day: Vec<Entry>,
    runs: Vec<Metrics>,
}

/// That a gang waits is part of the show, so the exit status is 0.
pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    if arguments.served.serve {
        return serve::run(&arguments.served);
    }
    let played = day::scenario().and_then(|scenario| play(&scenario));
    let (day, runs) = played.map_err(|error| Error::Usage(error.to_string()))?;
    match arguments.display.output {
        Format::Json => print_json(&Everything { plan: Report::make(&mut example()?), day, runs })?,
        Format::Text => print(&text(&day, &runs))?,
        Format::Wide => {
            print(&format!("{BOLD}One moment: closeranks plan -f examples/nvl72.yaml{BOLD:#}\n\n"))?;
            plan::show(example()?, &arguments.display)?;
            print(&format!("\n{}", text(&day, &runs)))?;
        }
    }
    Ok(Verdict::Fine)
}

fn example() -> Result<Loader, Error> {
    let mut loader = Loader::default();
    loader.index.set_time(NOW);
    loader.read_str("examples/nvl72.yaml", EXAMPLE)?;
    Ok(loader)
}

fn play(scenario: &Scenario) -> Result<(Vec<Entry>, Vec<Metrics>), closeranks_sim::Error> {
    let mut story = Story::default();
    let mut runs = vec![replay(scenario, Policy::Closeranks, &mut |event| story.hear(event))?];
    for policy in [Policy::Spread, Policy::Greedy] {
        runs.push(replay(scenario, policy, &mut |_| {})?);
    }
    Ok((story.close(), runs))
}

fn text(day: &[Entry], runs: &[Metrics]) -> String {
    let timeline: String = day.iter().map(Entry::to_string).collect();
    let table = table::text(runs, |heading| COLUMNS.contains(&heading));
    format!(
        "{BOLD}A simulated day on NVL72 racks{BOLD:#}\n{}\n{timeline}\n\
         {BOLD}The same jobs and faults under three schedulers, simulated{BOLD:#}\n{table}\n{DIM}{NOTES}{DIM:#}\n",
        day::introduction()
    )
}
