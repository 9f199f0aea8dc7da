//! `closeranks topology`.

mod agent;
mod diff;
mod export;
mod import;
mod label;
mod show;
mod sources;

use clap::Subcommand;

use crate::{Error, Verdict};

#[derive(clap::Args)]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(Subcommand)]
enum Command {
    /// Read what ibnetdiscover, LLDP, Slurm, a cloud or nvidia-smi says of a fabric or a host
    Import(import::Arguments),
    /// Draw the tree, with its free, busy and down nodes
    Show(show::Arguments),
    /// Write a fabric for Kubernetes, Slurm or Graphviz
    Export(export::Arguments),
    /// Label a cluster's nodes by a fabric, after showing the change
    Label(label::Arguments),
    /// Compare what is declared with what is found
    Diff(diff::Arguments),
    /// Report this host's NVLink clique, GPU links and neighbours on its Node
    Agent(agent::Arguments),
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    match &arguments.command {
        Command::Import(arguments) => import::run(arguments),
        Command::Show(arguments) => show::run(arguments),
        Command::Export(arguments) => export::run(arguments),
        Command::Label(arguments) => label::run(arguments),
        Command::Diff(arguments) => diff::run(arguments),
        Command::Agent(arguments) => agent::run(arguments),
    }
}
