//! `closeranks audit`.

mod benchmarks;
mod cluster;
mod hosts;
mod jobs;
mod levels;
mod logs;
mod present;

use std::io::Write;
use std::path::PathBuf;

use closeranks_cost::{Gpu, LayoutSpec};
use closeranks_engine::Millis;
use closeranks_manifests::Index;
use closeranks_slurm::{Picture, TOPOLOGY};
use serde::Serialize;

use self::hosts::Hosts;
use super::cluster::Login;
use super::format::Format;
use super::output::Output;
use super::slurm;
use crate::report::Time;
use crate::{Error, Verdict, print, print_json};

#[derive(clap::Args)]
#[group(id = "audit")]
#[command(mut_group("partition-flags", |flags| flags.requires("slurm")))]
#[command(after_help = "\
Examples:
  closeranks audit
  kubectl get nodes,pods,jobs -A -o json | closeranks audit -f - --html audit.html
  closeranks audit --slurm --partition gpu
  closeranks audit --fabric topology.conf
  closeranks audit --nccl-log train.log
  closeranks audit --live --nccl-tests all_reduce.txt

It changes nothing. With no dump, log or benchmark, it reads the cluster of your kubeconfig.
Exit status: 0 nothing found; 1 a job is spread too wide, or a log or a benchmark shows a problem; 2 bad input.")]
pub struct Arguments {
    /// `kubectl get -o yaml|json` dumps in place of a cluster: files, folders, or -
    #[arg(value_name = "FILE", conflicts_with_all = ["live", "login"])]
    named: Vec<PathBuf>,
    /// The same as FILE
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1.., conflicts_with_all = ["live", "login"])]
    files: Vec<PathBuf>,
    /// Read the cluster too, to learn where the hosts in logs and benchmarks are
    #[arg(long)]
    live: bool,
    /// Read a Slurm partition in place of a Kubernetes cluster
    #[arg(long, conflicts_with_all = ["named", "files", "live", "login", "topology"])]
    slurm: bool,
    /// Take the levels from these files, in any format that `topology import` reads. No node is labelled
    #[arg(long, value_name = "FILE", num_args = 1..)]
    fabric: Vec<PathBuf>,
    /// Which Topology of the cluster, or of --fabric, to judge every job by. Unset: the default, or the only one
    #[arg(long, value_name = "NAME")]
    topology: Option<String>,
    /// The output of one job that ran with NCCL_DEBUG=INFO: files, folders, or -
    #[arg(long, value_name = "FILE", num_args = 1..)]
    nccl_log: Vec<PathBuf>,
    /// The output of nccl-tests: files, folders, or -
    #[arg(long, value_name = "FILE", num_args = 1..)]
    nccl_tests: Vec<PathBuf>,
    /// For benchmarks that do not name their GPU: a preset, such as H100
    #[arg(long, value_name = "NAME", value_parser = Gpu::parse, requires = "nccl_tests")]
    gpu: Option<Gpu>,
    /// The layout of jobs that state none: fsdp, dp, or degrees such as tp=8,pp=4
    #[arg(long, value_name = "LAYOUT", default_value = "fsdp", value_parser = assumption)]
    assume: jobs::Assumption,
    /// Audit as at this time, such as 2026-01-31T12:00:00Z, rather than by the clock
    #[arg(long, value_name = "TIME")]
    now: Option<jiff::Timestamp>,
    /// `wide` lists every job that spans nodes, and every link
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = Format::bare())]
    output: Format,
    /// Also write a self-contained report
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    #[command(flatten)]
    login: Login,
    #[command(flatten)]
    partition: slurm::Partition,
}

impl Arguments {
    fn dumps(&self) -> Vec<PathBuf> {
        [&self.named[..], &self.files].concat()
    }
}

#[derive(Serialize)]
struct Report {
    now: Time,
    /// A dump is read by the clock, which may be long after it was taken.
    #[serde(skip)]
    may_be_late: bool,
    /// The cluster and the files that were read.
    inputs: Vec<String>,
    #[serde(flatten)]
    cluster: Option<jobs::Cluster>,
    #[serde(skip_serializing_if = "Option::is_none")]
    nccl_log: Option<logs::Log>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    benchmarks: Vec<benchmarks::Benchmark>,
}

fn assumption(text: &str) -> Result<jobs::Assumption, String> {
    let layout = match text {
        "fsdp" => None,
        "dp" => Some(LayoutSpec::default()),
        degrees => Some(LayoutSpec::parse(degrees)?),
    };
    Ok(jobs::Assumption { name: text.into(), layout })
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let now = arguments.now.unwrap_or_else(jiff::Timestamp::now).as_millisecond();
    let mut index = if arguments.slurm { None } else { cluster::load(arguments, now)? };
    let audited = index.as_mut().map(|index| audit_cluster(index, arguments, now));
    let (cluster, hosts) =
        audited.or_else(|| arguments.slurm.then(|| audit_slurm(arguments, now))).transpose()?.unzip();
    let (hosts, dumps) = (hosts.flatten(), arguments.dumps());
    let files = [&dumps[..], &arguments.fabric, &arguments.nccl_log, &arguments.nccl_tests].concat();
    let live = if arguments.slurm { "Slurm" } else { "the cluster of the kubeconfig" };
    let live = (cluster.is_some() && dumps.is_empty()).then(|| live.to_owned());
    let named =
        |file: &PathBuf| if file.as_os_str() == "-" { "standard input".into() } else { file.display().to_string() };
    let report = Report {
        now: Time(now),
        may_be_late: !dumps.is_empty() && arguments.now.is_none(),
        inputs: live.into_iter().chain(files.iter().map(named)).collect(),
        cluster,
        nccl_log: (!arguments.nccl_log.is_empty())
            .then(|| logs::audit(&arguments.nccl_log, hosts.as_ref()))
            .transpose()?,
        benchmarks: benchmarks::audit(&arguments.nccl_tests, hosts.as_ref(), arguments.gpu.as_ref())?,
    };
    // The process is about to end, and freeing a large cluster piece by piece would only delay that.
    std::mem::forget(index);

    if let Some(path) = &arguments.html {
        let mut page = Output::create(path, files.iter())?;
        page.write(|file| file.write_all(present::html(&report).as_bytes()));
        page.close()?;
    }
    match arguments.output {
        Format::Json => print_json(&report)?,
        format => print(&present::text(&report, format == Format::Wide))?,
    }
    let has_found = report.cluster.iter().any(|cluster| !cluster.jobs.is_empty())
        || report.nccl_log.iter().any(|log| !log.findings.is_empty())
        || report.benchmarks.iter().any(|benchmark| benchmark.verdict.is_problem());
    Ok(if has_found { Verdict::Found } else { Verdict::Fine })
}

fn audit_cluster(
    index: &mut Index,
    arguments: &Arguments,
    now: Millis,
) -> Result<(jobs::Cluster, Option<Hosts>), Error> {
    let levels::View { world, topology, notes } = match &arguments.fabric[..] {
        [] => levels::declared(index, arguments.topology.as_deref())?,
        files => levels::imported(index.world(), files, arguments.topology.as_deref())?,
    };
    let (default, mut running) = (index.default_topology(), index.running_gangs());
    let is_imposed = arguments.topology.is_some() || !arguments.fabric.is_empty();
    for gang in running.iter_mut().filter(|gang| is_imposed || default.as_ref() == Some(&gang.topology)) {
        gang.topology = topology.clone();
    }
    let left_out = cluster::left_out(index, &running);
    let mut cluster = jobs::audit(&world, &topology, running, &arguments.assume, now);
    cluster.notes.extend(notes.into_iter().chain(left_out));
    let pods = index.pods().filter_map(|pod| Some((&pod.key.name, pod.holder()?)));
    Ok((cluster, Hosts::of(&world, &topology, pods)))
}

fn audit_slurm(arguments: &Arguments, now: Millis) -> Result<(jobs::Cluster, Option<Hosts>), Error> {
    let options = arguments.partition.options(&arguments.fabric)?;
    let (site, snapshot) = slurm::look(&options)?;
    let (world, topology) = (Picture::of(&site, &snapshot, &options, now)?.world, TOPOLOGY.into());
    let cluster = jobs::audit(&world, &topology, world.gangs().cloned().collect(), &arguments.assume, now);
    Ok((cluster, Hosts::of(&world, &topology, std::iter::empty())))
}

/// Each file's name, and its text without what a terminal has added.
fn texts(paths: &[PathBuf], each: &mut dyn FnMut(&str, &str) -> Result<(), String>) -> Result<(), Error> {
    for path in paths {
        for file in closeranks_documents::visible_files(path)? {
            let (name, text) = closeranks_documents::read_whole(&file)?;
            each(&name, &closeranks_fabric::pasted::clean(text))
                .map_err(|why| Error::Usage(format!("{name}: {why}")))?;
        }
    }
    Ok(())
}
