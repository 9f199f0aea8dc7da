//! The outcome of the replays, as JSON and as a table.

use closeranks_engine::text::counted;
use closeranks_sim::{Faults, LARGE_NODES, Metrics, Policy};
use serde::Serialize;

use super::arguments::Arguments;
use super::setup::Setup;
use super::table::{self, length};
use crate::render::{BOLD, DIM, printable};

#[derive(Serialize)]
pub struct Summary {
    pub runs: Vec<Metrics>,
    cluster: Machines,
    /// The work offered, as a share of the capacity.
    load: Option<f64>,
    seed: u64,
    skipped_rows: Vec<Skipped>,
    /// What was replayed, in words.
    #[serde(skip)]
    pub facts: Vec<(&'static str, String)>,
}

#[derive(Serialize)]
struct Machines {
    nodes: usize,
    gpus: u64,
    gpu: &'static str,
}

#[derive(Serialize)]
struct Skipped {
    cause: String,
    rows: u64,
}

impl Summary {
    pub fn new(arguments: &Arguments, setup: &Setup, runs: Vec<Metrics>) -> Self {
        let (scenario, cluster) = (&setup.scenario, &setup.scenario.cluster);
        Summary {
            runs,
            cluster: Machines { nodes: cluster.node_count(), gpus: cluster.gpu_count(), gpu: cluster.gpu().name },
            load: scenario.workload.load(),
            seed: scenario.seed,
            skipped_rows: setup.skipped.iter().cloned().map(|(cause, rows)| Skipped { cause, rows }).collect(),
            facts: vec![
                ("Jobs", jobs(arguments, setup)),
                ("Cluster", machines(setup)),
                ("Faults", faults(arguments, setup)),
                ("Seed", scenario.seed.to_string()),
            ],
        }
    }

    pub fn notes(&self) -> Vec<String> {
        let baselines = self.runs.iter().any(|run| run.policy != Policy::Closeranks);
        let models = baselines.then(|| "Policies other than closeranks are our models of those schedulers.".into());
        let general = format!("All figures are simulated. Large jobs need {LARGE_NODES} nodes or more.");
        [general].into_iter().chain(models).collect()
    }

    pub fn text(&self) -> String {
        let table = table::text(&self.runs, |_| true);
        let facts = self.facts.iter().map(|(name, value)| format!("{BOLD}{name:<8}{BOLD:#} {}\n", printable(value)));
        let notes = self.notes().into_iter().map(|note| format!("{DIM}{note}{DIM:#}\n"));
        format!("{}\n{table}\n{}", facts.collect::<String>(), notes.collect::<String>())
    }
}

fn days(milliseconds: i64) -> String {
    match milliseconds as f64 / 1000.0 {
        seconds @ ..172_800.0 => length(seconds),
        seconds => format!("{:.1} days", seconds / 86_400.0),
    }
}

fn jobs(arguments: &Arguments, setup: &Setup) -> String {
    let workload = &setup.scenario.workload;
    let source = match &arguments.trace {
        None if arguments.generate.is_none() => format!("sacct, since {}", arguments.since).into(),
        Some(path) if path.as_os_str() == "-" => "standard input".into(),
        Some(path) => path.file_name().unwrap_or(path.as_os_str()).to_string_lossy(),
        None => "the generated mix".into(),
    };
    let mut text = format!("{} from {source}", counted(workload.replayed() as u64, "job"));
    text += &match workload.load() {
        Some(load) => format!(", over {} at load {load:.2}", days(workload.last_arrival())),
        None => ", all at once".into(),
    };
    if workload.too_large() > 0 {
        text += &format!("; {} more too large for the cluster", workload.too_large());
    }
    match setup.skipped.iter().map(|(_, rows)| rows).sum::<u64>() {
        0 => text,
        rows => format!("{text}; {} skipped", counted(rows, "row")),
    }
}

fn machines(setup: &Setup) -> String {
    let cluster = &setup.scenario.cluster;
    let nodes = counted(cluster.node_count() as u64, "node");
    let gpus = counted(cluster.gpu_count(), &format!("{} GPU", cluster.gpu().name));
    let levels = cluster.levels().filter(|&(_, domains)| domains > 1);
    let levels = levels.map(|(level, domains)| format!(", {}", counted(domains as u64, level)));
    let slices =
        cluster.slices().map(|(level, nodes)| format!("; under closeranks, slices of {nodes} in each {level}"));
    let levels = levels.chain(slices);
    format!("{gpus} in {nodes}{}", levels.collect::<String>())
}

fn faults(arguments: &Arguments, setup: &Setup) -> String {
    let source = match &setup.scenario.faults {
        Faults::None => return "none".into(),
        Faults::Rate { between, repair } => {
            format!("a node is up for {} and down for {}", days(*between), days(*repair))
        }
        Faults::Recorded { histories, .. } => format!("as recorded on {}", counted(histories.len() as u64, "server")),
        Faults::Listed(outages) => counted(outages.len() as u64, "outage"),
    };
    let every = setup.scenario.recovery.checkpoint_every;
    let saving = every.map_or("no checkpoints".into(), |every| format!("a checkpoint every {}", days(every)));
    let requeue = if setup.scenario.requeue { "; closeranks requeues whole jobs" } else { "" };
    format!("{source}; {saving}; a restart takes {}{requeue}", days(arguments.failures.restart))
}
