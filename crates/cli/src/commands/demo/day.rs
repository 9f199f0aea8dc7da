//! What arrives and what breaks. What comes of it is the scheduler's doing.

use closeranks_engine::{Amounts, Millis, Queue};
use closeranks_sim::{Error, Faults, Layouts, Outage, Preset, Scenario, Shaping, Uniform};
use closeranks_traces::{Job, Sharing};

pub const RACKS: usize = 6;
pub const RACK_NODES: usize = 18;
pub const SLICE_NODES: u32 = 16;
pub const NODE_GPUS: u32 = 4;
pub const GPU: &str = "nvidia.com/gpu";
pub const LENGTH_S: f64 = 86_400.0;

/// Jobs that differ only in a number after their name, if there are several.
pub struct Batch {
    pub name: &'static str,
    /// On the map.
    pub mark: char,
    copies: u32,
    nodes: u32,
    /// In minutes, as are all times here.
    submit: u32,
    duration: u32,
    disruption: &'static str,
}

const fn job(name: &'static str, mark: char, nodes: u32, submit: u32, duration: u32) -> Batch {
    Batch { name, mark, copies: 1, nodes, submit, duration, disruption: "preemptible" }
}

const fn movable(batch: Batch) -> Batch {
    Batch { disruption: "movable", ..batch }
}

const fn at(hour: u32, minute: u32) -> u32 {
    hour * 60 + minute
}

pub const JOBS: [Batch; 13] = [
    job("pretrain", 'P', 32, 0, at(30, 0)),
    job("rlhf", 'R', 16, 0, at(15, 40)),
    movable(job("tune-a", 'A', 8, 0, at(19, 0))),
    movable(job("tune-b", 'B', 8, 0, at(9, 20))),
    movable(job("tune-c", 'C', 8, 0, at(20, 0))),
    movable(job("tune-d", 'D', 8, 0, at(9, 50))),
    job("vision", 'V', 16, 0, at(26, 0)),
    Batch { copies: 11, disruption: "opportunistic", ..job("sweep", 's', 1, at(3, 0), at(5, 0)) },
    job("longctx", 'L', 16, at(10, 10), at(16, 0)),
    job("distill", 'T', 16, at(20, 5), at(6, 0)),
    movable(job("eval", 'E', 8, at(21, 0), at(2, 0))),
    Batch { copies: 4, disruption: "opportunistic", ..job("probe", 'p', 1, at(21, 0), at(4, 0)) },
    // The last arrival ends the time that the figures are taken over.
    job("tomorrow", 'N', 1, at(24, 0), 1),
];

/// For the dashboard: each queue, its quota in GPUs, and its jobs.
const QUEUES: [(&str, u64, &[&str]); 4] = [
    ("foundation", 128, &["pretrain", "longctx", "tomorrow"]),
    ("alignment", 128, &["rlhf", "vision", "distill"]),
    ("product", 128, &["tune", "eval"]),
    ("experiments", 0, &["sweep", "probe"]),
];

/// The rack, the node in it, and from when until when it is down.
const OUTAGES: [(usize, usize, u32, u32); 5] = [
    (0, 5, at(1, 42), at(13, 0)),
    (1, 9, at(4, 56), at(13, 0)),
    (0, 1, at(16, 8), at(20, 0)),
    (0, 2, at(16, 8), at(20, 0)),
    (0, 3, at(16, 8), at(20, 0)),
];

pub fn introduction() -> String {
    format!(
        "{RACKS} racks of {RACK_NODES} nodes with {NODE_GPUS} GPUs each. A rack is one NVLink domain: {SLICE_NODES} nodes \
         make a slice, and {} are spares.\n\
         The jobs train mixture-of-experts models. tune jobs may be moved; sweep and probe jobs may borrow spares.\n\
         Every decision is made by the engine of `closeranks run`.\n",
        RACK_NODES as u32 - SLICE_NODES
    )
}

/// The batch that a job belongs to, and its position among them.
pub fn batch_of(job: &str) -> Option<(usize, &'static Batch)> {
    JOBS.iter().enumerate().find(|(_, batch)| job.starts_with(batch.name))
}

pub fn scenario() -> Result<Scenario, Error> {
    with_jobs(jobs())
}

/// The same day, with the jobs in queues.
pub fn in_queues() -> Result<Scenario, Error> {
    let mut jobs = jobs();
    for (turn, job) in jobs.iter_mut().enumerate() {
        let queue = QUEUES.iter().find(|(.., names)| names.iter().any(|name| job.id.starts_with(name)));
        job.sharing.get_or_insert_default().queue = queue.map(|&(name, ..)| name.into());
        // Queues would take turns among jobs that arrive together, and so give them other racks.
        job.submit_s += turn as f64 / 1000.0;
    }
    let queues = QUEUES
        .map(|(name, gpus, _)| (name.into(), Queue { quota: Amounts::from([(GPU.into(), gpus)]), ..Queue::default() }));
    Ok(Scenario { queues: queues.into(), ..with_jobs(jobs)? })
}

fn jobs() -> Vec<Job> {
    let copies = JOBS.iter().flat_map(|batch| (1..=batch.copies).map(move |copy| (batch, copy)));
    let jobs = copies.map(|(batch, copy)| Job {
        id: if batch.copies > 1 { format!("{}-{copy}", batch.name) } else { batch.name.into() },
        submit_s: f64::from(60 * batch.submit),
        duration_s: f64::from(60 * batch.duration),
        gpus: batch.nodes * NODE_GPUS,
        nodes: None,
        limit_s: None,
        sharing: Some(Box::new(Sharing { disruption: Some(batch.disruption.into()), ..Sharing::default() })),
    });
    jobs.collect()
}

fn with_jobs(jobs: Vec<Job>) -> Result<Scenario, Error> {
    let millis = |minutes| 60_000 * Millis::from(minutes);
    let outages = OUTAGES.map(|(rack, node, from, until)| {
        (rack * RACK_NODES + node, Outage { start: millis(from), end: millis(until) })
    });
    let cluster = Uniform {
        nodes: RACKS * RACK_NODES,
        rack_size: RACK_NODES,
        gpus_per_node: NODE_GPUS,
        slice_nodes: Some(SLICE_NODES),
        ..Preset::Nvl72.into()
    };
    let shaping = Shaping { layouts: Layouts::Ep, ..Shaping::default() };
    let plain = Scenario::new(cluster.build()?, jobs, shaping, 1)?;
    Ok(Scenario { faults: Faults::Listed(outages.into()), ..plain })
}
