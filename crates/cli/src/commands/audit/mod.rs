//! `closeranks audit`.

mod benchmarks;
mod hosts;
mod jobs;
mod logs;
mod present;

use std::io::Write;
use std::path::PathBuf;

use closeranks_cost::{Gpu, LayoutSpec};
use closeranks_manifests::files::Loader;
use closeranks_manifests::{Index, Scope};
use serde::Serialize;

use self::hosts::Hosts;
use super::cluster::Login;
use super::output::Output;
use super::plan::{Format, read_files};
use super::survey::Time;
use crate::{Error, Verdict, print, print_json};

#[derive(clap::Args)]
#[group(id = "audit")]
#[command(after_help = "\
Examples:
  closeranks audit
  kubectl get nodes,pods,jobs -A -o json | closeranks audit -f - --html audit.html
  closeranks audit --nccl-log train.log
  closeranks audit --live --nccl-tests all_reduce.txt

It changes nothing. With no file of any kind, it reads the cluster of your kubeconfig.
Exit status: 0 nothing found; 1 a job is spread too wide, or a log or a benchmark shows a problem; 2 bad input.")]
pub struct Arguments {
    /// `kubectl get -o yaml|json` dumps in place of a cluster: files, folders, or -
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1.., conflicts_with_all = ["live", "login"])]
    files: Vec<PathBuf>,
    /// Read the cluster too, to learn where the hosts in logs and benchmarks are
    #[arg(long)]
    live: bool,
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
}

#[derive(Serialize)]
struct Report {
    now: Time,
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
    let mut index = load(arguments, now)?;
    let cluster = index.as_mut().map(|index| jobs::audit(index, &arguments.assume, now)).transpose()?;
    let hosts = index.as_mut().and_then(Hosts::of);
    let report = Report {
        now: Time(now),
        cluster,
        nccl_log: (!arguments.nccl_log.is_empty())
            .then(|| logs::audit(&arguments.nccl_log, hosts.as_ref()))
            .transpose()?,
        benchmarks: benchmarks::audit(&arguments.nccl_tests, hosts.as_ref(), arguments.gpu.as_ref())?,
    };
    // The process is about to end, and freeing a large cluster piece by piece would only delay that.
    std::mem::forget(index);

    if let Some(path) = &arguments.html {
        let inputs = arguments.files.iter().chain(&arguments.nccl_log).chain(&arguments.nccl_tests);
        let mut page = Output::create(path, inputs)?;
        page.write(|file| file.write_all(present::html(&report).as_bytes()));
        page.close()?;
    }
    match arguments.output {
        Format::Json => print_json(&report)?,
        format => print(&present::text(&report, format == Format::Wide))?,
    }
    let has_found = report.cluster.iter().any(|cluster| !cluster.jobs.is_empty())
        || report.nccl_log.iter().any(|log| !log.findings.is_empty())
        || report.benchmarks.iter().any(|benchmark| matches!(benchmark.verdict, benchmarks::Verdict::Slow | benchmarks::Verdict::Placement));
    Ok(if has_found { Verdict::Found } else { Verdict::Fine })
}

/// Every workload counts, whatever scheduler it names.
fn load(arguments: &Arguments, now: closeranks_engine::Millis) -> Result<Option<Index>, Error> {
    let mut loader = Loader::default();
    loader.index.set_time(now);
    if !arguments.files.is_empty() {
        read_files(&mut loader, &arguments.files, &Loader::read_path)?;
    } else if arguments.live
        || arguments.login.is_stated()
        || (arguments.nccl_log.is_empty() && arguments.nccl_tests.is_empty())
    {
        arguments.login.read(Scope::Files, None, &mut |object, _| loader.add_object(object))?.require_whole()?;
    } else {
        return Ok(None);
    }
    if loader.index.node_count() == 0 {
        return Err(Error::Usage(
            "there is no Node to audit\nhint: dump all with `kubectl get nodes,pods,jobs -A -o json`".into(),
        ));
    }
    Ok(Some(loader.index))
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
