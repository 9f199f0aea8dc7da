//! The `closeranks` command: arguments in, reports out.

mod commands;
mod dashboard;
mod render;
mod report;

use std::io::ErrorKind;
use std::path::PathBuf;
use std::process::ExitCode;

use clap::{CommandFactory, FromArgMatches, Parser, Subcommand, ValueEnum};
use closeranks_manifests::workloads::SiteKinds;

use commands::{audit, capacity, crds, demo, estimate, lint, plan, run, simulate, slurm, status, topology, why};

/// A topology-aware gang scheduler for GPU clusters.
#[derive(Parser)]
#[command(
    version,
    after_help = "Exit status: 0 fine; 1 a gang waits or is invalid, or lint, audit or diff finds something; 2 bad input."
)]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// When to colour the output. `auto` does on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 99)]
    color: When,
    /// A file that describes workload kinds of your own
    #[arg(long, global = true, value_name = "FILE", display_order = 98)]
    kinds: Option<PathBuf>,
}

#[derive(Subcommand)]
enum Command {
    /// Play a simulated day on NVL72 racks, with failures, spares and moves
    Demo(demo::Arguments),
    /// Find running jobs that are spread too wide, under any scheduler, and read NCCL's logs
    Audit(Box<audit::Arguments>),
    /// Show what would happen to the workloads in manifests, on a cluster or a dump of one
    Plan(Box<plan::Arguments>),
    /// Find rules that would enforce nothing or can never hold, in manifests or a cluster
    Lint(lint::Arguments),
    /// Say why a workload waits and what would start it, or where it runs
    Why(why::Arguments),
    /// Show a cluster's queues, racks, reservations and waiting gangs
    Status(status::Arguments),
    /// Save a cluster, without its secrets, as a file that plan, why and status replay
    Snapshot(commands::snapshot::Arguments),
    /// Learn the network from its own tools, draw it, export it, and catch stale labels
    Topology(Box<topology::Arguments>),
    /// Run the Kubernetes scheduler
    Run(run::Arguments),
    /// Place the jobs of a Slurm cluster
    Slurm(slurm::Arguments),
    /// Print the custom resource definitions
    Crds(crds::Arguments),
    /// Print a script that completes this command in a shell
    Completions { shell: clap_complete::Shell },
    /// Predict a job's step time on several placements
    Estimate(Box<estimate::Arguments>),
    /// Work out how many nodes are usable, by slice size
    Capacity(capacity::Arguments),
    /// Replay a job trace under several policies
    Simulate(Box<simulate::Arguments>),
}

#[derive(Clone, Copy, ValueEnum)]
enum When {
    Auto,
    Always,
    Never,
}

#[derive(Debug, thiserror::Error)]
enum Error {
    #[error(transparent)]
    Input(#[from] closeranks_documents::Error),
    #[error("{0}")]
    Usage(String),
    #[error(transparent)]
    Scheduler(#[from] closeranks_kube::Error),
    #[error(transparent)]
    Cluster(#[from] closeranks_kube::snapshot::Error),
    #[error(transparent)]
    Slurm(#[from] closeranks_slurm::Error),
    #[error("cannot write the output: {0}")]
    Output(std::io::Error),
}

/// Whether a command that ran has found something that its user must look at.
enum Verdict {
    Fine,
    Found,
}

fn main() -> ExitCode {
    let arguments = parse();
    match arguments.color {
        When::Auto => {}
        When::Always => anstream::ColorChoice::Always.write_global(),
        When::Never => anstream::ColorChoice::Never.write_global(),
    }
    let kinds = arguments.kinds.iter().try_for_each(|file| SiteKinds::read_path(file).map(SiteKinds::install));
    let outcome = kinds.map_err(Error::from).and_then(|()| match arguments.command {
        Command::Demo(arguments) => demo::run(&arguments),
        Command::Audit(arguments) => audit::run(&arguments),
        Command::Topology(arguments) => topology::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Lint(arguments) => lint::run(&arguments),
        Command::Why(arguments) => why::run(arguments),
        Command::Status(arguments) => status::run(&arguments),
        Command::Snapshot(arguments) => commands::snapshot::run(&arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Slurm(arguments) => slurm::run(&arguments),
        Command::Crds(arguments) => crds::run(&arguments),
        Command::Completions { shell } => complete(shell),
        Command::Estimate(arguments) => estimate::run(&arguments),
        Command::Capacity(arguments) => capacity::run(&arguments),
        Command::Simulate(arguments) => simulate::run(&arguments),
    });
    match outcome {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Found) => ExitCode::from(1),
        Err(error) => {
            if commands::logging::is_json() {
                tracing::error!("{error}");
            } else {
                render::complain(render::ERROR, "error", &error);
            }
            ExitCode::from(if matches!(error, Error::Scheduler(closeranks_kube::Error::LostLease)) { 1 } else { 2 })
        }
    }
}

/// The command as its user types it. kubectl runs a program called `kubectl-closeranks` as a subcommand of its own.
fn program() -> &'static str {
    let path = std::env::args_os().next().map(PathBuf::from).unwrap_or_default();
    if path.file_stem().is_some_and(|name| name == "kubectl-closeranks") { "kubectl closeranks" } else { "closeranks" }
}

fn parse() -> Arguments {
    fn in_examples(command: clap::Command) -> clap::Command {
        match command.get_after_help().map(ToString::to_string) {
            Some(text) => command.after_help(text.replace(" closeranks ", &format!(" {} ", program()))),
            None => command.mut_subcommands(in_examples),
        }
    }
    let mut command = Arguments::command().bin_name(program()).mut_subcommands(in_examples);
    let mut matches = command.get_matches_mut();
    match commands::config::flags(&command, &matches) {
        Ok(more) if more.is_empty() => {}
        Ok(more) => {
            matches = command.clone().get_matches_from(std::env::args_os().chain(more.into_iter().map(Into::into)))
        }
        Err(error) => {
            render::complain(render::ERROR, "error", &error);
            std::process::exit(2);
        }
    }
    Arguments::from_arg_matches(&matches).unwrap_or_else(|error| error.format(&mut command).exit())
}

fn complete(shell: clap_complete::Shell) -> Result<Verdict, Error> {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Arguments::command(), "closeranks", &mut script);
    print(&String::from_utf8_lossy(&script)).map(|()| Verdict::Fine)
}

/// Writes to standard output. A reader that has seen enough, such as `head`, is no error.
fn print(text: &str) -> Result<(), Error> {
    use std::io::Write;
    let mut stdout = anstream::stdout().lock();
    match stdout.write_all(text.as_bytes()).and_then(|()| stdout.flush()) {
        Err(error) if error.kind() != ErrorKind::BrokenPipe => Err(Error::Output(error)),
        _ => Ok(()),
    }
}

fn print_json(value: &impl serde::Serialize) -> Result<(), Error> {
    let json = serde_json::to_string_pretty(value).map_err(|error| Error::Output(error.into()))?;
    // JSON lets these control characters stand raw in a string, and some terminals act on them.
    let mut safe = String::with_capacity(json.len() + 1);
    for c in json.chars() {
        match c {
            '\u{7f}'..='\u{9f}' | '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => {
                safe += &format!("\\u{:04x}", u32::from(c))
            }
            _ => safe.push(c),
        }
    }
    print(&(safe + "\n"))
}
