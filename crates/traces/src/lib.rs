//! Job and fault traces, read as they are published, and a generator of job mixes.
//!
//! This crate knows nothing of clusters or policies. What a file does not settle is an error that names the flag which
//! would; what was inferred is said in [`Trace::notes`].

mod error;
mod faults;
mod generate;
mod jobs;
pub mod table;
mod time;

pub use error::Error;
pub use faults::{Faults, Outage, read_faults, read_faults_with};
pub use generate::generate_llm_mix;
pub use jobs::{Options, read_jobs, read_printed_jobs};
pub use time::{DateOrder, TimeUnit};

#[derive(Clone, Debug, PartialEq)]
pub struct Job {
    /// The trace's own name for it, which need not be unique; else `job-N`, in order of submission.
    pub id: String,
    /// From 0 at the first submission.
    pub submit_s: f64,
    /// Above 0.
    pub duration_s: f64,
    /// Of the whole job; at least 1.
    pub gpus: u32,
    /// The nodes that it ran on, or the workers that it asked for.
    pub nodes: Option<u32>,
    /// The time limit that its user stated.
    pub limit_s: Option<f64>,
    /// Read only from columns that are named for it with `--column`.
    pub sharing: Option<Box<Sharing>>,
}

/// A job's place among others.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Sharing {
    pub queue: Option<String>,
    pub priority: i32,
    /// As written in the trace.
    pub disruption: Option<String>,
    /// The fewest GPUs that it can run on.
    pub min_gpus: Option<u32>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Trace {
    /// Sorted by submit time; ties are in an order that does not depend on the order of the rows.
    pub jobs: Vec<Job>,
    /// Each cause with its count of rows, the commonest first.
    pub skipped: Vec<(String, u64)>,
    /// Which columns and units were used, and what was inferred.
    pub notes: Vec<String>,
}

impl Trace {
    /// From the first submission to the last.
    pub fn span_s(&self) -> f64 {
        self.jobs.last().map_or(0.0, |job| job.submit_s)
    }

    pub fn gpu_seconds(&self) -> f64 {
        self.jobs.iter().map(|job| f64::from(job.gpus) * job.duration_s).sum()
    }
}
