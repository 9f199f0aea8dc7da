//! `cargo lab`: a local cluster with fake GPU racks and the scheduler, to try with kubectl.

use std::error::Error;
use std::fs::{self, File};
use std::io::{self, Write};
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitCode, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, thread};

use clap::{Args, Parser, Subcommand, value_parser};
use closeranks_lab::objects::{self, RACK, REGION, Rack};
use closeranks_lab::programs::{Installer, Program};
use closeranks_lab::{Cluster, Scheduler, install_crds};
use serde_json::Value;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const REGIONS: [&str; 2] = ["east", "west"];

/// Runs a local Kubernetes cluster with two regions of fake GPU racks and the closeranks scheduler, until Ctrl-C
#[derive(Parser)]
#[command(bin_name = "cargo lab", args_conflicts_with_subcommands = true)]
struct Cli {
    #[command(subcommand)]
    task: Option<Task>,
    #[command(flatten)]
    options: Options,
}

#[derive(Subcommand)]
enum Task {
    /// Only fetch the pinned Kubernetes programs into the cache, and print their folder
    Install,
}

#[derive(Args)]
struct Options {
    /// Racks in each region
    #[arg(long, value_name = "N", default_value_t = 2, value_parser = value_parser!(u32).range(1..))]
    racks: u32,
    /// Nodes in each rack
    #[arg(long, value_name = "N", default_value_t = 4, value_parser = value_parser!(u32).range(1..))]
    nodes_per_rack: u32,
    /// GPUs in each node
    #[arg(long, value_name = "N", default_value_t = 8)]
    gpus_per_node: u32,
    /// A schedulerName to serve; repeat it for several
    #[arg(long = "scheduler-name", value_name = "NAME", default_values = ["closeranks", "kai-scheduler"])]
    scheduler_names: Vec<String>,
    /// Run this closeranks binary instead of building one
    #[arg(long, value_name = "PATH")]
    bin: Option<PathBuf>,
    /// Start no scheduler. With --bin, closeranks' definitions and Topology are still installed
    #[arg(long)]
    no_scheduler: bool,
}

fn main() -> ExitCode {
    let cli = Cli::parse();
    let outcome = match cli.task {
        Some(Task::Install) => install(),
        None => run(&cli.options),
    };
    match outcome {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            note(&format!("error: {error}"));
            ExitCode::FAILURE
        }
    }
}

fn install() -> Result<()> {
    let folder = Installer::from_env().install(&Program::ALL)?;
    Ok(writeln!(io::stdout(), "{}", folder.display())?)
}

fn run(options: &Options) -> Result<()> {
    let binary = match &options.bin {
        Some(path) => Some(fs::canonicalize(path).map_err(|error| format!("--bin {}: {error}", path.display()))?),
        None if options.no_scheduler => None,
        None => Some(build_scheduler()?),
    };
    // The slow steps come before signals are caught, so that Ctrl-C ends them at once.
    for program in [Program::Etcd, Program::ApiServer, Program::ControllerManager, Program::Kubectl] {
        program.path()?;
    }
    let stopping = Arc::new(AtomicBool::new(false));
    for signal in [SIGINT, SIGTERM, SIGHUP] {
        signal_hook::flag::register(signal, stopping.clone())?;
    }
    let outcome = serve(options, binary.as_deref(), &stopping);
    // Ctrl-C reaches our children too, and their exit is then no error.
    if stopping.load(Ordering::SeqCst) { Ok(()) } else { outcome }
}

fn serve(options: &Options, binary: Option<&Path>, stopping: &AtomicBool) -> Result<()> {
    note("Starting etcd, kube-apiserver and kube-controller-manager");
    let cluster = Cluster::start()?;
    populate(&cluster, options, binary)?;
    let names = options.scheduler_names.iter().flat_map(|name| ["--scheduler-name", name]);
    let mut scheduler = match binary {
        Some(binary) if !options.no_scheduler => Some(Scheduler::builder(&cluster, binary).args(names).start()?),
        _ => None,
    };
    greet(&cluster, options, binary, scheduler.as_ref())?;

    let mut log = scheduler.as_ref().map(|scheduler| File::open(scheduler.log_path())).transpose()?;
    while !stopping.load(Ordering::SeqCst) {
        // Asked first, so that the scheduler's last words are copied before we leave.
        let exit = scheduler.as_mut().and_then(Scheduler::exit_status);
        if let Some(log) = &mut log {
            io::copy(log, &mut io::stderr())?;
        }
        if let Some(status) = exit {
            return Err(format!("the scheduler stopped ({status})").into());
        }
        cluster.check_alive()?;
        thread::sleep(Duration::from_millis(100));
    }
    Ok(())
}

fn populate(cluster: &Cluster, options: &Options, binary: Option<&Path>) -> Result<()> {
    cluster.api().define(&objects::stand_in_crds())?;
    let mut contents = vec![objects::kai_topology("default"), objects::kai_topology("cluster-topology")];
    if let Some(binary) = binary {
        install_crds(cluster, binary)?;
        contents.push(objects::topology("default"));
    }
    for region in REGIONS {
        for index in 0..options.racks {
            let rack = Rack::new(&format!("{region}-r{index}"), options.nodes_per_rack);
            let block = format!("{region}-b{}", index / 2);
            contents.extend(rack.region(region).block(&block).gpus(options.gpus_per_node).nodes());
        }
    }
    cluster.api().create_all(&contents)?;
    Ok(())
}

fn greet(cluster: &Cluster, options: &Options, binary: Option<&Path>, scheduler: Option<&Scheduler>) -> Result<()> {
    // A folder of its own, so that the user's PATH gains these two programs and nothing else.
    let tools = cluster.dir().join("bin");
    fs::create_dir(&tools)?;
    symlink(Program::Kubectl.path()?, tools.join("kubectl"))?;
    if let Some(binary) = binary {
        symlink(binary, tools.join("closeranks"))?;
    }

    let Options { racks, nodes_per_rack, gpus_per_node, .. } = options;
    note(&format!("Ready: {} regions x {racks} racks x {nodes_per_rack} nodes x {gpus_per_node} GPUs", REGIONS.len()));
    if let Some(scheduler) = scheduler {
        note(&format!(
            "The scheduler serves {} and listens at {}",
            options.scheduler_names.join(", "),
            scheduler.url()
        ));
    }
    note("In another terminal:\n");
    writeln!(io::stdout(), "export KUBECONFIG={} PATH={}:\"$PATH\"", quote(cluster.kubeconfig()), quote(&tools))?;
    note(&format!(
        "kubectl get nodes -L {REGION},{RACK}\n\
         kubectl apply -f examples/cluster/kai-region-job.yaml\n\
         kubectl get pods -o wide\n\
         kubectl describe pods\n\n\
         Ctrl-C stops the cluster and removes its files."
    ));
    Ok(())
}

fn build_scheduler() -> Result<PathBuf> {
    let mut cargo = Command::new(env::var_os("CARGO").unwrap_or_else(|| "cargo".into()));
    cargo.args(["build", "--package", "closeranks", "--message-format=json-render-diagnostics"]);
    // `cargo run` describes this package in the environment, and build scripts that watch those variables would rerun.
    for (name, _) in env::vars_os() {
        if name.to_str().is_some_and(|name| name.starts_with("CARGO_PKG_") || name.starts_with("CARGO_MANIFEST_")) {
            cargo.env_remove(name);
        }
    }
    let output = cargo.stderr(Stdio::inherit()).output().map_err(|error| format!("cannot run cargo: {error}"))?;
    let executable = String::from_utf8_lossy(&output.stdout)
        .lines()
        .filter_map(|line| serde_json::from_str::<Value>(line).ok())
        .filter(|message| message["target"]["name"] == "closeranks")
        .find_map(|message| message["executable"].as_str().map(PathBuf::from));
    let failure = "the scheduler did not build\nhint: --bin PATH runs one that is built, and --no-scheduler runs none";
    Ok(executable.filter(|_| output.status.success()).ok_or(failure)?)
}

/// For a POSIX shell.
fn quote(path: &Path) -> String {
    format!("'{}'", path.to_string_lossy().replace('\'', r"'\''"))
}

/// `eprintln!` would panic once the terminal is closed.
fn note(message: &str) {
    let _ = writeln!(io::stderr(), "{message}");
}
