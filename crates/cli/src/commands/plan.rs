//! `closeranks plan`.

use std::collections::HashSet;
use std::path::PathBuf;

use closeranks_engine::GangId;
use closeranks_manifests::Index;
use closeranks_manifests::files::Loader;

use super::cluster::{self, Access, Cluster, read_files};
use super::format::Format;
use super::snapshot::{Recorded, Replay};
use super::{dry_run, settings, slurm};
use crate::render::{self, warn};
use crate::report::Report;
use crate::{Error, Verdict, print, print_json};

#[derive(clap::Args)]
#[command(mut_group("login", |flags| flags.requires("live")))]
#[command(mut_group("steering", |flags| flags.requires("slurm")))]
#[command(mut_group("partition-flags", |flags| flags.requires("slurm")))]
#[command(after_help = "\
Examples:
  closeranks plan -f examples/four-plus-four.yaml
  closeranks plan --live -f job.yaml
  closeranks plan -f snapshot.json -f job.yaml
  closeranks plan --slurm --partition gpu
  kubectl get nodes,pods,jobs -A -o json | closeranks plan -f - -f job.yaml")]
pub struct Arguments {
    /// Manifests, `kubectl get -o yaml|json` dumps or a snapshot: files, folders, or - for standard input
    #[arg(short = 'f', long = "filename", value_name = "FILE", required_unless_present_any = ["live", "slurm"], num_args = 1..)]
    files: Vec<PathBuf>,
    /// Plan on top of the cluster of your kubeconfig. Nothing in it is changed
    #[arg(long)]
    live: bool,
    /// Plan for every waiting job of a Slurm partition. Nothing in it is changed
    #[arg(long, conflicts_with_all = ["files", "live"])]
    slurm: bool,
    /// With --live or a snapshot, for the objects that name none. Unset: the context's
    #[arg(short, long, value_name = "NAME", value_parser = cluster::namespace)]
    namespace: Option<String>,
    /// Plan as at this time, such as 2026-01-31T12:00:00Z, rather than by the clock
    #[arg(long, value_name = "TIME")]
    now: Option<jiff::Timestamp>,
    #[command(flatten)]
    display: Display,
    #[command(flatten)]
    access: Access,
    #[command(flatten)]
    partition: slurm::Partition,
    #[command(flatten)]
    steering: slurm::Steering,
    #[command(flatten)]
    sharing: Recorded<settings::Foretelling>,
}

#[derive(clap::Args)]
pub struct Display {
    #[arg(short, long, value_name = "FORMAT", default_value = "text")]
    pub output: Format,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let Arguments { access, display, namespace, sharing, .. } = arguments;
    let (replay, files) = Replay::among(&arguments.files, access, sharing)?;
    let (now, settings, detection) = Replay::conditions(replay.as_ref(), arguments.now, sharing);
    let cluster: Option<&dyn Cluster> = match (&replay, arguments.live) {
        (Some(_), true) => return Err(Error::Usage("a snapshot cannot be used with --live".into())),
        (Some(replay), false) => Some(replay),
        (None, true) => Some(access),
        (None, false) => None,
    };
    if let (None, Some(flag)) = (cluster, access.serving.given().or(namespace.as_ref().map(|_| "--namespace"))) {
        return Err(Error::Usage(format!("{flag} needs --live, or a snapshot")));
    }
    if arguments.slurm {
        let flags = (&arguments.partition, &arguments.steering);
        return slurm::plan::run(flags, settings, now, display.output);
    }
    let mut loader = Loader::default();
    if let Some(cluster) = cluster.filter(|_| files.is_empty()) {
        loader.index = Index::new(cluster.scope());
    }
    loader.index.set_time(now);
    loader.index.set_settings(settings);
    loader.index.set_detection(detection);

    let Some(cluster) = cluster else {
        read_files(&mut loader, &files, &Loader::read_path)?;
        if loader.index.node_count() == 0 {
            return Err(Error::Usage(
                "the input has no Node, so there is nowhere to place anything\n\
                 hint: add --live to plan on top of your cluster, or give a dump of it with another -f"
                    .into(),
            ));
        }
        return show(loader, display);
    };
    if files.is_empty() {
        cluster.read(None, &mut |object, _| loader.add_object(object))?.require_whole()?;
        return show(loader, display);
    }
    let overlay = dry_run::read_cluster(&mut loader, cluster, namespace.as_deref())?;
    read_files(&mut loader, &files, &|loader, path| overlay.read_path(loader, path))?;
    overlay.finish(&mut loader);
    let mut report = Report::make(&mut loader);
    narrow(&mut report, &loader);
    present(&report, loader, display)
}

/// Keeps the files' workloads and their victims. Files with no workload, such as a changed Queue, are about all.
fn narrow(report: &mut Report, loader: &Loader) {
    let is_own = |id: &GangId| loader.locate(id, None).is_some();
    if report.workloads.iter().any(|workload| is_own(&workload.id)) {
        report.evictions.retain(|eviction| is_own(&eviction.for_gang) || is_own(&eviction.gang));
        let victims: HashSet<_> = report.evictions.iter().map(|eviction| &eviction.gang).collect();
        report.workloads.retain(|workload| is_own(&workload.id) || victims.contains(&workload.id));
    }
}

/// Plans what has been loaded, and prints the outcome.
pub fn show(mut loader: Loader, display: &Display) -> Result<Verdict, Error> {
    present(&Report::make(&mut loader), loader, display)
}

fn present(report: &Report, mut loader: Loader, display: &Display) -> Result<Verdict, Error> {
    let warnings = report.workloads.iter().flat_map(|workload| {
        let place = workload.source.as_ref().map_or(String::new(), |source| format!("{source}: "));
        workload.warnings.iter().map(move |warning| render::printable(&format!("{place}{}: {warning}", workload.id)))
    });
    warn(&Vec::from_iter(report.warnings.iter().cloned().chain(warnings)));
    match display.output {
        Format::Json => print_json(report)?,
        format => {
            let default = loader.index.default_topology();
            print(&render::plan::text(report, loader.index.world(), default, "PODS", format == Format::Wide))?;
        }
    }
    // The process is about to end, and freeing a large cluster piece by piece would only delay that.
    std::mem::forget(loader);
    Ok(if report.workloads.iter().any(|workload| workload.state.is_stuck()) { Verdict::Found } else { Verdict::Fine })
}
