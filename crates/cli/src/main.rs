//! The `closeranks` command: arguments in, reports out.

mod commands;
mod render;
mod report;

use std::io::ErrorKind;
use std::process::ExitCode;

use clap::{Parser, Subcommand, ValueEnum};

use commands::{capacity, crds, demo, estimate, plan, run, simulate};

/// A topology-aware gang scheduler for GPU clusters.
#[derive(Parser)]
#[command(version, after_help = "Exit status: 0 fine; 1 a gang waits or is invalid; 2 bad input.")]
struct Arguments {
    #[command(subcommand)]
    command: Command,
    /// When to colour the output. `auto` does on a terminal, unless NO_COLOR is set
    #[arg(long, global = true, value_name = "WHEN", default_value = "auto", display_order = 99)]
    color: When,
}

#[derive(Subcommand)]
enum Command {
    /// Schedule a built-in NVL72 cluster and show the result
    Demo(demo::Arguments),
    /// Show what would happen to the workloads in manifests and cluster dumps
    Plan(plan::Arguments),
    /// Run the Kubernetes scheduler
    Run(run::Arguments),
    /// Print the custom resource definitions
    Crds(crds::Arguments),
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
    #[error("cannot write the output: {0}")]
    Output(std::io::Error),
}

/// Whether a command that ran has found something that its user must look at.
enum Verdict {
    Fine,
    Found,
}

fn main() -> ExitCode {
    let arguments = Arguments::parse();
    match arguments.color {
        When::Auto => {}
        When::Always => anstream::ColorChoice::Always.write_global(),
        When::Never => anstream::ColorChoice::Never.write_global(),
    }
    let outcome = match arguments.command {
        Command::Demo(arguments) => demo::run(&arguments),
        Command::Plan(arguments) => plan::run(&arguments),
        Command::Run(arguments) => run::run(arguments),
        Command::Crds(arguments) => crds::run(&arguments),
        Command::Estimate(arguments) => estimate::run(&arguments),
        Command::Capacity(arguments) => capacity::run(&arguments),
        Command::Simulate(arguments) => simulate::run(&arguments),
    };
    match outcome {
        Ok(Verdict::Fine) => ExitCode::SUCCESS,
        Ok(Verdict::Found) => ExitCode::from(1),
        Err(error) => {
            render::complain(render::ERROR, "error", &error);
            ExitCode::from(if matches!(error, Error::Scheduler(closeranks_kube::Error::LostLease)) { 1 } else { 2 })
        }
    }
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
