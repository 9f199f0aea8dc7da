//! Replays a job trace on a cluster, under the real engine or under our models of other schedulers.
//!
//! A [`Scenario`] fixes the cluster, the jobs and the faults; [`replay`] plays it under one [`Policy`]. Every
//! placement of every policy passes the engine's checker, and is priced by the same cost model. None of closeranks'
//! own decisions is made here. `docs/simulate.md` states the assumptions and defines the metrics.

mod attempt;
mod cluster;
mod event;
mod faults;
mod floor;
mod metrics;
mod policy;
mod promises;
mod random;
mod replay;
mod room;
mod workload;

use std::collections::BTreeMap;

use closeranks_engine::{Disruption, Millis, Name, Patience, Queue, Settings, Violation};

pub use attempt::Recovery;
pub use cluster::{Cluster, Preset, TOPOLOGY, Uniform};
pub use event::{Event, Resumption, What};
pub use faults::{Faults, Outage};
pub use metrics::{LARGE_NODES, Metrics, Sample};
pub use policy::Policy;
pub use promises::Promises;
pub use replay::{replay, replay_watched};
pub use workload::{Layouts, Shaping, Workload};

const YEAR: Millis = 365 * 86_400_000;
/// No time or length of time is taken to be longer, so that sums of them cannot overflow.
const LONGEST: Millis = 1000 * YEAR;

/// Everything that a replay depends on but the policy.
pub struct Scenario {
    pub cluster: Cluster,
    /// Fitted to `cluster`.
    pub workload: Workload,
    pub faults: Faults,
    pub recovery: Recovery,
    /// How long the engine lets each job hold out for its best shape.
    pub wait: Option<Patience>,
    /// This and the four below bear on closeranks alone.
    pub settings: Settings,
    pub promises: Promises,
    /// A queue that jobs name and that is not here has no quota, no limit and a weight of 1.
    pub queues: BTreeMap<Name, Queue>,
    /// Of the jobs that state none.
    pub disruption: Option<Disruption>,
    /// A fault takes all of a job's pods, as under the baselines, and not only those on the failed node.
    pub requeue: bool,
    /// Nothing happens after this time, and the jobs that are left count as unfinished.
    pub until: Option<Millis>,
    pub seed: u64,
}

impl Scenario {
    /// With no faults, and no holding out.
    pub fn new(
        cluster: Cluster,
        jobs: Vec<closeranks_traces::Job>,
        shaping: Shaping,
        seed: u64,
    ) -> Result<Self, Error> {
        let workload = Workload::new(jobs, &cluster, shaping, seed)?;
        Ok(Scenario {
            cluster,
            workload,
            faults: Faults::None,
            recovery: Recovery::default(),
            wait: None,
            settings: Settings::default(),
            promises: Promises::default(),
            queues: BTreeMap::new(),
            disruption: None,
            requeue: false,
            until: None,
            seed,
        })
    }

    /// The order in which policies that are blind to topology break ties. That of the nodes would give them the racks.
    fn blind_order(&self) -> Vec<cluster::NodeId> {
        random::Random::new(self.seed, random::Purpose::Ties, 0).permutation(self.cluster.node_count())
    }
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("the cluster has no node with a GPU")]
    NoGpus,
    #[error("the cluster cannot be simulated: {0}")]
    Cluster(String),
    #[error("the trace has no job that asks for a GPU")]
    NoJobs,
    #[error("no job of the trace fits the cluster: the smallest asks for {smallest} GPUs, and the cluster has {gpus}")]
    NothingFits { smallest: u32, gpus: u64 },
    #[error("job {job} has the disruption `{text}`: {why}")]
    BadDisruption { job: String, text: String, why: String },
    #[error("{0}")]
    BadQueue(String),
    #[error("every job arrives at the same time, so arrivals cannot be rescaled to a load")]
    NoSpan,
    #[error("the replay would last {years:.1e} years, and 1,000 are allowed\nhint: check the load and the units")]
    TooLong { years: f64 },
    #[error("nodes would fail about {outages:.1e} times, too many to replay\nhint: check the unit of their times")]
    TooManyFaults { outages: f64 },
    #[error("the checker refused a placement {at_s} s into the replay, which is a bug in closeranks: {violation}")]
    BadPlan { at_s: i64, violation: Box<Violation> },
}

fn millis(seconds: f64) -> Millis {
    ((seconds * 1000.0).round() as Millis).clamp(0, LONGEST)
}

fn seconds(time: Millis) -> f64 {
    time as f64 / 1000.0
}
