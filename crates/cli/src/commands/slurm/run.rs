//! `closeranks slurm run` and `release`.

use std::fs::{File, TryLockError};
use std::path::PathBuf;
use std::time::Duration;

use closeranks_engine::Millis;
use closeranks_engine::text::counted;
use closeranks_slurm::{Options, Placer, Site};

use super::{HEADING, Partition, Steering, now};
use crate::commands::cluster::timeout;
use crate::commands::logging::Logging;
use crate::commands::settings::{self, Span};
use crate::render::{BOLD, complain};
use crate::{Error, Verdict};

/// Three rounds of Slurm's backfill.
pub(super) const START_WITHIN: Millis = 90_000;

#[derive(clap::Args)]
#[group(id = "slurm-run")]
#[command(after_help = "\
Examples:
  closeranks slurm run --partition gpu --nvlink leaf --spares 2@leaf
  sbatch --hold --comment='closeranks: required=leaf' -N4 --gpus-per-node=4 train.sh

Run it as root or as Slurm's own user, once for each partition. It may be killed at any time.")]
pub struct Arguments {
    #[command(flatten)]
    claim: Claim,
    #[command(flatten)]
    steering: Steering,
    /// How often to read Slurm
    #[arg(long, value_name = "DURATION", default_value = "1s", help_heading = HEADING, value_parser = timeout)]
    interval: Duration,
    /// How long a released job may keep its nodes while Slurm does not start it
    #[arg(long, value_name = "DURATION", help_heading = HEADING, default_value_t = Span(START_WITHIN))]
    start_within: Span,
    #[command(flatten)]
    logging: Logging,
    #[command(flatten)]
    config: crate::commands::config::File,
    #[command(flatten)]
    sharing: settings::Arguments,
}

#[derive(clap::Args)]
pub struct Claim {
    #[command(flatten)]
    partition: Partition,
    /// The file that keeps two from steering one partition. Unset: /run/closeranks-PARTITION.lock
    #[arg(long, value_name = "FILE", help_heading = HEADING)]
    lock: Option<PathBuf>,
}

impl Claim {
    /// Two that steered at once could set the node list of a job that the other has just started.
    fn lock(&self, partition: &str) -> Result<File, Error> {
        let path = self.lock.clone().unwrap_or_else(|| format!("/run/closeranks-{partition}.lock").into());
        let fail = |why: String| Error::Usage(format!("cannot lock {}: {why}", path.display()));
        let file = File::options().create(true).append(true).open(&path);
        let file = file.map_err(|why| fail(format!("{why}\nhint: run as root, or name another file with --lock")))?;
        match file.try_lock() {
            Ok(()) => Ok(file),
            Err(TryLockError::WouldBlock) => {
                Err(fail("`closeranks slurm run` is steering this partition; stop it first".into()))
            }
            Err(TryLockError::Error(why)) => Err(fail(why.to_string())),
        }
    }
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    arguments.logging.start();
    let (start_within, settings) = (arguments.start_within.0, arguments.sharing.settings());
    let options = Options { start_within, settings, ..arguments.steering.options(&arguments.claim.partition)? };
    let mut placer = Placer::new(options, now())?;
    let site = placer.site();
    let _lock = arguments.claim.lock(&site.partition)?;
    let levels = Vec::from_iter(site.fabric.levels.iter().map(|level| &*level.name).chain(["host"])).join(", ");
    tracing::info!("steering partition {} of Slurm {}, with the levels {levels}", site.partition, site.version);
    site.notes.iter().map(String::as_str).chain(site.warning()).for_each(|note| tracing::warn!("{note}"));
    let mut last_error = None;
    loop {
        let outcome = placer.round(now).map_err(|error| error.to_string());
        match (&outcome, &last_error) {
            (Err(error), last) if last.as_ref() != Some(error) => tracing::warn!("{error}; trying again"),
            (Ok(_), Some(_)) => tracing::info!("Slurm answers again"),
            _ => {}
        }
        if outcome != Ok(true) {
            std::thread::sleep(arguments.interval);
        }
        last_error = outcome.err();
    }
}

pub fn release(claim: &Claim) -> Result<Verdict, Error> {
    Logging::WARNINGS.start();
    let site = Site::read(&claim.partition.options(&[])?)?;
    let _lock = claim.lock(&site.partition)?;
    let [done, left, pinned] = closeranks_slurm::hand_back(&site, now())?;
    if left > 0 {
        let all = done + left;
        return Err(Error::Usage(format!(
            "only {done} of {all} jobs were handed back\nhint: run this again for the rest"
        )));
    }
    complain(BOLD, "done", &format!("handed {} back to Slurm", counted(done as u64, "job")));
    if pinned > 0 {
        let note =
            format!("running jobs keep their node lists, and there are {pinned}; run this again if one is requeued");
        complain(BOLD, "note", &note);
    }
    Ok(Verdict::Fine)
}
