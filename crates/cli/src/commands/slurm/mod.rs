//! `closeranks slurm`, and what other commands need to read a Slurm cluster.

mod hosts;
pub mod plan;
mod run;
pub mod why;

use std::path::PathBuf;

use closeranks_engine::Millis;
use closeranks_fabric::{Survey, read};
use closeranks_slurm::{Options, Site, Snapshot, Spares};

use crate::render::{BOLD, WARNING, complain};
use crate::{Error, Verdict};

const HEADING: &str = "Slurm";

#[derive(clap::Args)]
#[group(id = "slurm-command")]
pub struct Arguments {
    #[command(subcommand)]
    command: Command,
}

#[derive(clap::Subcommand)]
enum Command {
    /// Place the held jobs whose comment begins with `closeranks:`
    Run(Box<run::Arguments>),
    /// Inside a job, print its hosts in the planned order of ranks
    Hosts(hosts::Arguments),
    /// Hand every job that waits for closeranks back to Slurm, and free the spares
    Release(run::Claim),
}

#[derive(clap::Args)]
#[group(id = "partition-flags", multiple = true)]
pub struct Partition {
    /// Unset: Slurm's default
    #[arg(short, long, value_name = "NAME", help_heading = HEADING)]
    partition: Option<String>,
    /// Say that a level's domains are NVLink domains, such as `leaf` or `block`
    #[arg(long, value_name = "LEVEL", help_heading = HEADING)]
    nvlink: Option<String>,
}

/// What `plan --slurm` must be told to plan as `slurm run` would.
#[derive(clap::Args)]
#[group(id = "steering", multiple = true)]
pub struct Steering {
    /// The network, in any form that `topology import` reads. Unset: the topology that Slurm has loaded
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    fabric: Vec<PathBuf>,
    /// The model of GPU, such as GB200. Unset: what the type of each node's GRES says
    #[arg(long, value_name = "MODEL", help_heading = HEADING, value_parser = closeranks_cost::Gpu::parse)]
    gpu: Option<closeranks_cost::Gpu>,
    /// Keep so many idle nodes in each domain for repairs, such as 2@leaf
    #[arg(long, value_name = "COUNT@LEVEL", help_heading = HEADING)]
    spares: Option<Spares>,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    match &arguments.command {
        Command::Run(arguments) => run::run(arguments),
        Command::Hosts(arguments) => hosts::run(arguments),
        Command::Release(claim) => run::release(claim),
    }
}

impl Partition {
    pub fn options(&self, fabric: &[PathBuf]) -> Result<Options, Error> {
        let sources = fabric.iter().map(|file| read::path(file, &read::Options::default()));
        let survey = Survey::of(&mut sources.collect::<Result<Vec<_>, _>>()?, &[]).map_err(Error::Usage)?;
        survey.notes.iter().for_each(|note| complain(BOLD, "note", note));
        if survey.fabric.is_none() && !fabric.is_empty() {
            return Err(Error::Usage("--fabric describes one host, and no network".into()));
        }
        let (partition, nvlink) = (self.partition.clone(), self.nvlink.as_deref().map(Into::into));
        Ok(Options { partition, nvlink, fabric: survey.fabric, start_within: run::START_WITHIN, ..Options::default() })
    }
}

impl Steering {
    fn options(&self, partition: &Partition) -> Result<Options, Error> {
        let (gpu, spares) = (self.gpu.as_ref().map(|gpu| gpu.name.into()), self.spares.clone());
        Ok(Options { gpu, spares, ..partition.options(&self.fabric)? })
    }
}

/// Reads Slurm once, and changes nothing.
pub fn look(options: &Options) -> Result<(Site, Snapshot), Error> {
    let site = Site::read(options)?;
    site.notes.iter().for_each(|note| complain(BOLD, "note", note));
    site.warning().iter().for_each(|warning| complain(WARNING, "warning", warning));
    let snapshot = Snapshot::take(&site, &Default::default())?;
    Ok((site, snapshot))
}

pub fn now() -> Millis {
    jiff::Timestamp::now().as_millisecond()
}

/// The one job of that id, or the first task of an array.
fn find(id: &str) -> Result<closeranks_slurm::Job, Error> {
    if !is_job_id(id) {
        return Err(Error::Usage(format!("`{id}` is not a job's id, such as 1234 or 1234_7")));
    }
    let jobs = closeranks_slurm::read::jobs::list(&["--all", "--states=all", &format!("--jobs={id}")], &[]);
    let jobs =
        jobs.or_else(|error| if error.to_string().contains("Invalid job id") { Ok(Vec::new()) } else { Err(error) })?;
    let first = jobs.into_iter().min_by_key(|job| (job.state != closeranks_slurm::JobState::Pending, job.task));
    first.ok_or_else(|| Error::Usage(format!("Slurm has no job {id}")))
}

fn is_job_id(text: &str) -> bool {
    text.splitn(2, '_').all(|part| part.parse::<u32>().is_ok())
}
