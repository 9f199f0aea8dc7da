//! The flags of `closeranks simulate`.

use std::path::PathBuf;

use clap::value_parser;
use closeranks_cost::Gpu;
use closeranks_engine::{Disruption, Millis, Patience};
use closeranks_sim::{Layouts, Policy, Preset};
use jiff::{Span, SpanTotal, Unit};

use crate::commands::{settings, slurm};

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  closeranks simulate --generate 5000 --cluster nvl72 --load 0.9
  closeranks simulate --trace jobs.csv.gz --nodes 144 --gpus-per-node 8 --rack-size 16 --html report.html
  closeranks simulate --slurm --partition gpu --since 2026-01-01
  closeranks simulate --trace jobs.csv -f nodes.yaml --mtbf 240d --repair 1d --policy closeranks --policy block")]
#[command(group = clap::ArgGroup::new("source").required(true).multiple(true).args(["trace", "generate", "slurm"]))]
#[command(mut_group("partition-flags", |flags| flags.requires("slurm")))]
pub struct Arguments {
    /// A table of jobs with submit time, run time and GPUs; gzip is fine, and - is standard input
    #[arg(long, value_name = "FILE")]
    pub trace: Option<PathBuf>,
    /// Instead of a trace, this many jobs of a generated LLM-era mix
    #[arg(long, value_name = "JOBS", conflicts_with = "trace", value_parser = value_parser!(u32).range(1..=10_000_000))]
    pub generate: Option<u32>,
    /// Take the nodes and the topology from a Slurm partition, and with no other trace its history from sacct
    #[arg(long, conflicts_with_all = ["files", "cluster", "nodes", "gpus_per_node", "rack_size", "block_size"])]
    #[arg(conflicts_with_all = ["nvlink_racks", "slice_nodes", "oversubscription"])]
    pub slurm: bool,
    /// Where that history begins, in sacct's words
    #[arg(long, value_name = "TIME", default_value = "now-30days", requires = "slurm")]
    #[arg(conflicts_with_all = ["trace", "generate"])]
    pub since: String,
    /// With --slurm, the network in any form that `topology import` reads. Unset: Slurm's own
    #[arg(long, value_name = "FILE", requires = "slurm")]
    pub fabric: Vec<PathBuf>,
    /// May be given several times, or with commas. Unset: all five
    #[arg(long, value_name = "POLICY", value_delimiter = ',')]
    pub policy: Vec<Policy>,
    /// Rescale arrivals so that the work offered is this share of the capacity, such as 0.9 or 90%
    #[arg(long, value_name = "SHARE", value_parser = load, allow_negative_numbers = true)]
    pub load: Option<f64>,
    /// The parallelism of jobs of several pods
    #[arg(long, value_name = "LAYOUTS", default_value = "mixed")]
    pub layouts: Layouts,
    /// The most GPUs in one pod. Unset: a whole node's
    #[arg(long, value_name = "GPUS", value_parser = value_parser!(u32).range(1..))]
    pub pod_gpus: Option<u32>,
    /// Under closeranks, how long a job holds out for its best shape: a duration, or auto. Unset: not at all
    #[arg(long, value_name = "TIME", value_parser = patience)]
    pub wait: Option<Patience>,
    /// Fixes layouts, faults, ties and generated jobs
    #[arg(long, default_value_t = 1)]
    pub seed: u64,
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
    /// Also write a self-contained report with charts
    #[arg(long, value_name = "FILE")]
    pub html: Option<PathBuf>,
    /// Also write every event, as one JSON object a line
    #[arg(long, value_name = "FILE")]
    pub events: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Cluster")]
    pub machines: Machines,
    #[command(flatten)]
    pub partition: slurm::Partition,
    #[command(flatten, next_help_heading = "Faults")]
    pub failures: Failures,
    #[command(flatten, next_help_heading = settings::HEADING)]
    pub sharing: Sharing,
    #[command(flatten)]
    pub settings: settings::Arguments,
    #[command(flatten, next_help_heading = "Reading the trace")]
    pub reading: closeranks_traces::Options,
}

#[derive(clap::Args)]
pub struct Machines {
    /// A cluster to start from; the flags below change it
    #[arg(long, value_name = "PRESET", default_value = "hgx")]
    pub cluster: Preset,
    /// How many nodes there are
    #[arg(long, value_parser = value_parser!(u32).range(1..))]
    pub nodes: Option<u32>,
    /// The GPUs of each node
    #[arg(long, value_name = "GPUS", value_parser = value_parser!(u32).range(1..))]
    pub gpus_per_node: Option<u32>,
    /// The nodes of each rack; the last may be short
    #[arg(long, value_name = "NODES", value_parser = value_parser!(u32).range(1..))]
    pub rack_size: Option<u32>,
    /// The racks of each block, a level above them
    #[arg(long, value_name = "RACKS", value_parser = value_parser!(u32).range(1..))]
    pub block_size: Option<u32>,
    /// Make each rack one NVLink domain, as GB200 and GB300 do
    #[arg(long)]
    pub nvlink_racks: bool,
    /// Under closeranks, the most nodes of a rack that hold work which is not opportunistic; the rest are spares
    #[arg(long, value_name = "NODES", value_parser = value_parser!(u32).range(1..))]
    pub slice_nodes: Option<u32>,
    /// How many times less bandwidth the widest tier has than the NICs below it. Unset: the cost model's default
    #[arg(long, value_name = "RATIO", value_parser = ratio)]
    pub oversubscription: Option<f64>,
    /// The GPU model, such as A100 or GB200
    #[arg(long, value_name = "MODEL", value_parser = Gpu::parse)]
    pub gpu: Option<Gpu>,
    /// Take the nodes and the Topology from manifests or `kubectl get -o yaml|json` dumps
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1..)]
    #[arg(conflicts_with_all = ["cluster", "nodes", "gpus_per_node", "rack_size", "block_size"])]
    #[arg(conflicts_with_all = ["nvlink_racks", "slice_nodes", "oversubscription"])]
    pub files: Vec<PathBuf>,
}

#[derive(clap::Args)]
pub struct Failures {
    /// The mean time that a node stays up, such as 240d. Unset: nodes do not fail
    #[arg(long, value_name = "TIME", value_parser = positive_time, conflicts_with = "faults")]
    pub mtbf: Option<Millis>,
    /// The mean time that it then stays down
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "1d", requires = "mtbf")]
    #[arg(conflicts_with = "faults")]
    pub repair: Millis,
    /// Replay a trace of node faults
    #[arg(long, value_name = "FILE")]
    pub faults: Option<PathBuf>,
    /// How many servers that trace watched. Unset: those that it names
    #[arg(long, value_name = "SERVERS", requires = "faults", conflicts_with = "mtbf")]
    #[arg(value_parser = value_parser!(u32).range(1..=1_000_000))]
    pub fault_servers: Option<u32>,
    /// Computing time between a job's checkpoints; 0 is never
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "30m")]
    pub checkpoint: Millis,
    /// How long each checkpoint stops the job
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "0")]
    pub checkpoint_pause: Millis,
    /// How long an evicted job holds its new GPUs before it computes again
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "5m")]
    pub restart: Millis,
    /// Under closeranks, how long a job that has lost a node keeps its others if nothing can replace it
    #[arg(long, value_name = "TIME", value_parser = time, default_value = "10m", conflicts_with = "requeue")]
    pub repair_within: Millis,
    /// Under closeranks too, have a job that loses a node give all its nodes back and wait again
    #[arg(long)]
    pub requeue: bool,
}

/// These bear on the closeranks policy alone.
#[derive(clap::Args)]
#[group(id = "jobs_terms")]
pub struct Sharing {
    /// Manifests with Queues, for the jobs of `--column queue=HEADER`
    #[arg(long, value_name = "FILE", num_args = 1..)]
    pub queues: Vec<PathBuf>,
    /// What may be done to jobs for which the trace does not say, such as never or preemptible,movable
    #[arg(long, value_name = "WORD", value_parser = Disruption::parse)]
    pub disruption: Option<Disruption>,
    /// The share of jobs that tell closeranks a run time
    #[arg(long, value_name = "SHARE", value_parser = share, default_value = "100%")]
    pub promising: f64,
    /// Each such job tells its run time multiplied by a number drawn between these, such as 1..3 or 0.8..2
    #[arg(long, value_name = "LOW..HIGH", value_parser = factors, default_value = "1..1")]
    pub promise_factor: (f64, f64),
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    Text,
    Json,
}

fn fraction(text: &str) -> Option<f64> {
    match text.strip_suffix('%') {
        Some(percent) => percent.parse().ok().map(|percent: f64| percent / 100.0),
        None => text.parse().ok(),
    }
}

fn load(text: &str) -> Result<f64, String> {
    let in_range = fraction(text).filter(|share| (0.001..=20.0).contains(share));
    in_range.ok_or_else(|| "write a share of the capacity from 0.001 to 20, such as 0.9 or 90%".into())
}

fn share(text: &str) -> Result<f64, String> {
    fraction(text).filter(|share| (0.0..=1.0).contains(share)).ok_or_else(|| "write a share such as 0.2 or 20%".into())
}

fn factors(text: &str) -> Result<(f64, f64), String> {
    let (low, high) = text.split_once("..").unwrap_or((text, text));
    let in_range =
        low.parse().ok().zip(high.parse().ok()).filter(|&(low, high)| 0.01 <= low && low <= high && high <= 1000.0);
    in_range.ok_or_else(|| "write two rising numbers from 0.01 to 1000, such as 1..3".into())
}

fn ratio(text: &str) -> Result<f64, String> {
    let in_range = text.parse().ok().filter(|ratio| (1.0..=1000.0).contains(ratio));
    in_range.ok_or_else(|| "write a number from 1 to 1000, such as 4".into())
}

fn time(text: &str) -> Result<Millis, String> {
    const CENTURY: f64 = 100.0 * 365.0 * 86_400_000.0;
    let total = |span: Span| span.total(SpanTotal::from(Unit::Millisecond).days_are_24_hours()).ok();
    let length = if text == "0" { Some(0.0) } else { text.parse().ok().and_then(total) };
    let in_range = length.filter(|length| (0.0..=CENTURY).contains(length));
    in_range.map(|length| length as Millis).ok_or_else(|| "write a duration such as 90s, 30m, 4h or 10d".into())
}

fn positive_time(text: &str) -> Result<Millis, String> {
    Some(time(text)?).filter(|&length| length > 0).ok_or_else(|| "it must be longer than 0".into())
}

fn patience(text: &str) -> Result<Patience, String> {
    if text == "auto" { Ok(Patience::Auto) } else { time(text).map(Patience::For).map_err(|hint| hint + ", or auto") }
}
