//! What Slurm's commands print, as values. The forms are those of 22.05 to 26.05.

mod fields;
pub mod gres;
pub mod jobs;
pub mod nodes;
mod site;

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{Millis, Name};
use closeranks_fabric::hostlist;

use self::fields::Fields;
pub use self::jobs::{Job, JobState};
pub use self::nodes::Node;
pub use self::site::Site;
use crate::{Error, MARK, output};

/// Slurm's state at about one moment.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Snapshot {
    /// Of the partition.
    pub nodes: Vec<Node>,
    /// Of every partition, each task of an array apart.
    pub jobs: Vec<Job>,
    pub reservations: Vec<Reservation>,
    /// For arrays, the most tasks that may run at once.
    pub throttles: BTreeMap<u32, usize>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Reservation {
    pub name: String,
    pub nodes: Vec<Name>,
    pub start: Millis,
    pub end: Millis,
}

impl Snapshot {
    /// Nodes are read before jobs, so that a job which starts in between does not seem to have lost its nodes to another.
    ///
    /// `throttles` are those known already, with 0 for none.
    pub fn take(site: &Site, throttles: &BTreeMap<u32, usize>) -> Result<Snapshot, Error> {
        let mut nodes = nodes::parse(&output("scontrol", &["-a", "-d", "-o", "show", "nodes"])?);
        nodes.retain(|node| node.partitions.contains(&site.partition));
        let mut jobs = jobs::list(&["--all"], &site.columns)?;
        if !site.columns.contains(&"ExcNodes") {
            jobs::add_exclusions(&mut jobs)?;
        }
        let mut own = BTreeMap::new();
        let is_wanted = |job: &&Job| job.state == JobState::Pending && job.comment.starts_with(MARK);
        for (array, _) in jobs.iter().filter(is_wanted).filter_map(|job| job.task) {
            own.entry(array).or_insert_with(|| throttles.get(&array).copied().unwrap_or_else(|| throttle(array)));
        }
        Ok(Snapshot { nodes, jobs, reservations: reservations()?, throttles: own })
    }
}

/// Only what comes before the job's name is read, since that may hold anything.
fn throttle(array: u32) -> usize {
    let text = output("scontrol", &["-o", "show", "job", &array.to_string()]).unwrap_or_default();
    Fields::of(text.split("JobName=").next().unwrap_or_default()).number("ArrayTaskThrottle") as usize
}

/// Every user's jobs from a time on, as a table that can be replayed.
pub fn history(partition: &str, since: &str) -> Result<String, Error> {
    let (partition, since) = (format!("--partition={partition}"), format!("--starttime={since}"));
    let fields = "--format=JobID,Submit,Start,End,ElapsedRaw,AllocTRES,NNodes,TimelimitRaw";
    output("sacct", &["--allusers", "--allocations", "--parsable2", &partition, &since, "--endtime=now", fields])
}

fn reservations() -> Result<Vec<Reservation>, Error> {
    let text = output("scontrol", &["-o", "show", "reservations"])?;
    let reservation = |fields: Fields| {
        let [start, end] = ["StartTime", "EndTime"].map(|key| seconds(fields.text(key)).unwrap_or(Millis::MAX));
        let nodes = names(fields.text("Nodes"))
            .map_err(|problem| Error::Unreadable { command: "scontrol show reservations", problem })?;
        Ok(Reservation { name: fields.text("ReservationName").into(), nodes, start, end })
    };
    Fields::records(&text, "ReservationName=").map(reservation).collect()
}

pub(crate) fn names(list: &str) -> Result<Vec<Name>, String> {
    Ok(hostlist::expand(list)?.into_iter().map(Name::from).collect())
}

pub(crate) fn is_same_set(a: &[Name], b: &[Name]) -> bool {
    BTreeSet::from_iter(a) == BTreeSet::from_iter(b)
}

/// A time since the epoch.
pub(crate) fn seconds(text: &str) -> Option<Millis> {
    text.parse::<u32>().ok().map(|seconds| Millis::from(seconds) * 1000)
}

/// `2-03:04:05`, `03:04:05` or `4:05`.
fn span(text: &str) -> Option<Millis> {
    let (days, clock) = text.split_once('-').unwrap_or(("0", text));
    let number = |text: &str| text.parse::<u32>().ok().map(Millis::from);
    let clock = clock.splitn(3, ':').try_fold(0, |sum, part| Some(sum * 60 + number(part)?))?;
    Some((number(days)? * 86_400 + clock) * 1000)
}
