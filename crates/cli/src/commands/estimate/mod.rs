//! `closeranks estimate`.

mod job;
mod nccl;
mod placements;
mod runs;
mod show;

use std::path::{Path, PathBuf};

use closeranks_cost::{Constants, Gpu, LayoutSpec, Network};

use crate::render::{WARNING, complain};
use crate::{Error, Verdict};

const MOST_GPUS: u64 = 1 << 20;
const JOB: &str = "The job";
const HARDWARE: &str = "The hardware";
const CHECKING: &str = "Checking and calibrating";

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  closeranks estimate --model llama3-8b --parallelism tp=8
  closeranks estimate --model deepseek-v3 --parallelism ep=64,pp=4 --gpu GB200
  closeranks estimate --model config.json --parallelism tp=8 --serve decode
  closeranks estimate --runs runs.csv --validate
  closeranks estimate --nccl-tests all_reduce.log")]
#[command(group = clap::ArgGroup::new("job").multiple(true).conflicts_with_all(["runs", "nccl_tests"]).args([
    "model", "set", "parallelism", "serve", "placements", "nics", "network", "rack_size", "levels", "tflops",
    "memory", "textbook",
]))]
pub struct Arguments {
    /// A preset such as llama3-70b, a shape such as layers=80,hidden=8192, or a Hugging Face config.json (- for
    /// standard input). Unset: a model that suits the layout
    #[arg(long, value_name = "MODEL", help_heading = JOB)]
    model: Option<String>,
    /// Changes to the model, such as seq=8192,batch=512,micro-batch=2,recompute=full,precision=fp8
    #[arg(long, value_name = "LIST", help_heading = JOB)]
    set: Vec<String>,
    /// The layout, such as tp=8,pp=4,dp=16; also cp, ep, etp, vp, fsdp and order. Unset: tensor parallel in a node
    #[arg(long, alias = "layout", value_name = "LIST", value_parser = LayoutSpec::parse, help_heading = JOB)]
    parallelism: Option<LayoutSpec>,
    /// The job's GPUs. Unset: the fewest that the layout needs
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..=MOST_GPUS), help_heading = JOB)]
    gpus: Option<u64>,
    /// Predict serving instead of training
    #[arg(long, value_name = "PHASE", help_heading = JOB)]
    serve: Option<Serve>,
    /// Where the GPUs are: packed, half-nodes, racks, zones, regions, or parts such as 6+2 or 120+8@rack. Repeat it to
    /// compare; slowdowns are against the first
    #[arg(long = "placement", value_name = "PLACEMENT", value_delimiter = ',', help_heading = JOB)]
    placements: Vec<String>,

    /// V100, A100, A100-40, H100, H200, B200, B300, GB200, GB300 or MI300X. Unset: H100
    #[arg(long, value_name = "NAME", value_parser = Gpu::parse, help_heading = HARDWARE)]
    gpu: Option<Gpu>,
    /// Unset: the GPU's usual node
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u32).range(1..=1024), help_heading = HARDWARE)]
    gpus_per_node: Option<u32>,
    /// A node's NICs and the Gb/s of each, such as 8x400
    #[arg(long, value_name = "NxGBPS", value_parser = nics, help_heading = HARDWARE)]
    nics: Option<(u32, f64)>,
    /// ib or roce; or efa or congested, where collectives slow down as they grow
    #[arg(long, value_name = "KIND", value_parser = Network::parse, help_heading = HARDWARE)]
    network: Option<Network>,
    /// The nodes that the job may use in one rack. Unset: 16, or 18 if that makes it fit one NVL72 rack
    #[arg(long, value_name = "NODES", value_parser = clap::value_parser!(u32).range(1..), help_heading = HARDWARE)]
    rack_size: Option<u32>,
    /// Figures for the traffic inside a host, rack, zone, region or the cluster, such as
    /// zone:bandwidth=25,latency=20us,oversubscription=4,efficiency=0.8
    #[arg(long = "level", value_name = "LEVEL:LIST", help_heading = HARDWARE)]
    levels: Vec<String>,
    /// The GPU's dense 16-bit peak
    #[arg(long, value_name = "TFLOPS", value_parser = positive, help_heading = HARDWARE)]
    tflops: Option<f64>,
    /// The GPU's memory
    #[arg(long, value_name = "GB", value_parser = positive, help_heading = HARDWARE)]
    memory: Option<f64>,

    /// Use the back of an envelope: line rates, no overlap, no attention, and this share of the peak. Unset: 40%
    #[arg(long, value_name = "SHARE", num_args = 0..=1, default_missing_value = "40%",
          value_parser = share, help_heading = CHECKING)]
    textbook: Option<f64>,
    /// Changes to the fitted constants, as --validate prints them
    #[arg(long, value_name = "LIST", value_parser = |list: &str| Constants::FITTED.with(list),
          conflicts_with_all = ["textbook", "nccl_tests"], help_heading = CHECKING)]
    constants: Option<Constants>,
    /// Predict each row of a table, and report the error where it has measurements
    #[arg(long, value_name = "FILE", conflicts_with_all = ["nccl_tests", "gpu", "gpus",
          "gpus_per_node"], help_heading = CHECKING)]
    runs: Option<PathBuf>,
    /// Fit the constants to the runs, and score each source by a fit that leaves it out
    #[arg(long, requires = "runs", help_heading = CHECKING)]
    validate: bool,
    /// Work out the fields of a Topology's level from the output of nccl-tests
    #[arg(long, value_name = "FILE", num_args = 1.., help_heading = CHECKING)]
    nccl_tests: Vec<PathBuf>,

    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Serve {
    /// The time to the first token, for prompts of `seq` tokens
    Prefill,
    /// The time between tokens, for `batch` sequences
    Decode,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
enum Format {
    Text,
    Json,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    match &arguments.runs {
        Some(file) => runs::run(file, arguments)?,
        None if arguments.nccl_tests.is_empty() => job::run(arguments)?,
        None => nccl::run(arguments)?,
    }
    Ok(Verdict::Fine)
}

fn warn(warning: &str) {
    complain(WARNING, "warning", &warning);
}

fn read_text(path: &Path) -> Result<String, Error> {
    Ok(closeranks_documents::read_whole(path)?.1)
}

fn about(path: &Path, cause: impl std::fmt::Display) -> Error {
    Error::Usage(format!("{}: {cause}", path.display()))
}

fn positive(text: &str) -> Result<f64, String> {
    text.parse()
        .ok()
        .filter(|number| (1e-6..=1e9).contains(number))
        .ok_or_else(|| "expected a number above zero".into())
}

fn share(text: &str) -> Result<f64, String> {
    let share = text.strip_suffix('%').map_or_else(|| positive(text), |percent| Ok(positive(percent)? / 100.0));
    share.ok().filter(|share| *share <= 1.0).ok_or_else(|| "expected a share such as 40% or 0.4".into())
}

fn nics(text: &str) -> Result<(u32, f64), String> {
    let read = |(count, gbps): (&str, &str)| Some((count.trim().parse().ok()?, positive(gbps.trim()).ok()?));
    let nics = text.split_once(['x', 'X', '×']).and_then(read).filter(|(count, _)| *count > 0);
    nics.ok_or_else(|| "expected a count and a speed in Gb/s, such as 8x400".into())
}
