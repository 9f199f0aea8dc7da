//! `closeranks plan`.

use std::path::PathBuf;

use closeranks_manifests::files::Loader;

use crate::render::{self, WARNING, complain};
use crate::report::Report;
use crate::{Error, Verdict, print, print_json};

/// More warnings than this are counted, not listed.
const WARNINGS_SHOWN: usize = 20;

#[derive(clap::Args)]
#[command(after_help = "\
Examples:
  closeranks plan -f examples/four-plus-four.yaml
  kubectl get nodes,pods,jobs -A -o json | closeranks plan -f - -f job.yaml")]
pub struct Arguments {
    /// Manifests or `kubectl get -o yaml|json` dumps: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required = true, num_args = 1..)]
    files: Vec<PathBuf>,
    /// Plan as at this time, such as 2026-01-31T12:00:00Z, rather than by the clock
    #[arg(long, value_name = "TIME")]
    now: Option<jiff::Timestamp>,
    #[command(flatten)]
    display: Display,
}

#[derive(clap::Args)]
pub struct Display {
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
}

#[derive(Clone, Copy, PartialEq, Eq, clap::ValueEnum)]
pub enum Format {
    /// A table, a map of the racks, and reasons
    Text,
    /// The same, with every member's node and every rack
    Wide,
    Json,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let mut loader = Loader::default();
    loader.index.set_time(arguments.now.unwrap_or_else(jiff::Timestamp::now).as_millisecond());
    let read = arguments.files.iter().try_for_each(|file| loader.read_path(file));
    let warnings = loader.warnings.iter().cloned().chain(loader.closing_warnings().filter(|_| read.is_ok()));
    warn(warnings.map(|warning| warning.to_string()).collect());
    read?;
    if loader.index.node_count() == 0 {
        return Err(Error::Usage(
            "the input has no Node, so there is nowhere to place anything\n\
             hint: add the cluster, as in `kubectl get nodes,pods -A -o json | closeranks plan -f - -f job.yaml`"
                .into(),
        ));
    }
    show(loader, &arguments.display)
}

/// Plans what has been loaded, and prints the outcome.
pub fn show(mut loader: Loader, display: &Display) -> Result<Verdict, Error> {
    let report = Report::make(&mut loader);
    let warnings = report.workloads.iter().flat_map(|workload| {
        let place = workload.source.as_ref().map_or(String::new(), |source| format!("{source}: "));
        workload.warnings.iter().map(move |warning| render::printable(&format!("{place}{}: {warning}", workload.id)))
    });
    warn(warnings.collect());
    match display.output {
        Format::Json => print_json(&report)?,
        format => print(&render::plan(&report, &mut loader.index, format == Format::Wide))?,
    }
    // The process is about to end, and freeing a large cluster piece by piece would only delay that.
    std::mem::forget(loader);
    Ok(if report.workloads.iter().any(|workload| workload.state.is_stuck()) { Verdict::Found } else { Verdict::Fine })
}

fn warn(warnings: Vec<String>) {
    warnings.iter().take(WARNINGS_SHOWN).for_each(|warning| complain(WARNING, "warning", warning));
    if warnings.len() > WARNINGS_SHOWN {
        complain(WARNING, "warning", &format!("and {} more", warnings.len() - WARNINGS_SHOWN));
    }
}
