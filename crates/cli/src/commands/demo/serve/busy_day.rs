//! A generated day for any number of racks: a full cluster at midnight, steady arrivals, and nodes that fail.

use closeranks_engine::{Amounts, Millis, Queue};
use closeranks_sim::{Error, Faults, Preset, Promises, Scenario, Shaping, Uniform};
use closeranks_traces::{Job, Sharing, generate_llm_mix};

use crate::commands::demo::day::{GPU, LENGTH_S, NODE_GPUS, RACK_NODES, SLICE_NODES};

const SEED: u64 = 1;
const HOUR: Millis = 3_600_000;
/// The share of the slices that is asked for at midnight, and the work that arrives over what they can do.
const FULL: f64 = 1.03;
const LOAD: f64 = 1.35;
/// The mix's jobs are made this much longer, or most would be over between two frames.
const STRETCH: f64 = 5.0;
/// More than a day's arrivals.
const JOBS_PER_RACK: usize = 40;

/// Each queue, its parent, and its quota as a percentage of the slices.
const QUEUES: [(&str, Option<&str>, u64); 6] = [
    ("research", None, 80),
    ("foundation", Some("research"), 50),
    ("multimodal", Some("research"), 20),
    ("alignment", Some("research"), 10),
    ("product", None, 15),
    ("experiments", None, 5),
];

pub fn scenario(racks: u32) -> Result<Scenario, Error> {
    let gpus = racks * SLICE_NODES * NODE_GPUS;
    let block_size = Some(if racks > 256 { 64 } else { 16 }).filter(|&size| racks as usize > size);
    let cluster = Uniform {
        nodes: racks as usize * RACK_NODES,
        block_size,
        oversubscription: block_size.map(|_| 4.0),
        slice_nodes: Some(SLICE_NODES),
        ..Preset::Nvl72Large.into()
    };
    let queues = QUEUES.map(|(name, parent, percent)| {
        let quota = Amounts::from([(GPU.into(), u64::from(gpus) * percent / 100 / 4 * 4)]);
        (name.into(), Queue { parent: parent.map(Into::into), quota, ..Queue::default() })
    });
    let plain = Scenario::new(cluster.build()?, jobs(racks as usize, gpus), Shaping::default(), SEED)?;
    let faults = Faults::Rate { between: 40 * 24 * HOUR, repair: 6 * HOUR };
    // A job that is slowed would overrun an exact promise, and then nothing behind it has an expected start.
    let promises = Promises { share: 1.0, factors: (1.2, 1.5) };
    Ok(Scenario { faults, promises, queues: queues.into(), ..plain })
}

fn jobs(racks: usize, gpus: u32) -> Vec<Job> {
    let mix = generate_llm_mix(JOBS_PER_RACK * racks.max(16), SLICE_NODES * NODE_GPUS, gpus / 4, SEED).jobs;
    let mut jobs = Vec::from_iter(mix.into_iter().enumerate().filter_map(|(number, job)| adapt(number, job)));
    // A larger cluster trains larger models, and not only more of them.
    let growth = 1 << (racks / 128).max(1).ilog2();
    jobs.iter_mut().filter(|job| job.id.contains("train")).for_each(|job| job.gpus *= growth);
    let work_s: f64 = jobs.iter().map(|job| f64::from(job.gpus) * job.duration_s).sum();
    let gap_s = work_s / jobs.len() as f64 / (LOAD * f64::from(gpus));
    let (mut room, mut clock_s) = (FULL * f64::from(gpus), 0.0);
    for job in &mut jobs {
        room -= f64::from(job.gpus);
        clock_s += if room < 0.0 { gap_s } else { 0.0 };
        job.submit_s = clock_s;
    }
    // One arrival beyond the day keeps the replay going until its end.
    jobs.truncate(jobs.partition_point(|job| job.submit_s < LENGTH_S) + 1);
    jobs
}

/// Gives a job its queue and its rights, by its class. Two of three evaluations are dropped.
fn adapt(number: usize, job: Job) -> Option<Job> {
    let (queue, disruption) = match job.id.split('-').next()? {
        "eval" if !number.is_multiple_of(3) => return None,
        "eval" => ("experiments", "opportunistic"),
        "debug" => ("experiments", "preemptible"),
        "tune" => ("product", "preemptible,movable"),
        "pretrain" if number.is_multiple_of(3) => ("multimodal", "preemptible"),
        "pretrain" => ("foundation", "preemptible"),
        _ => ("alignment", "preemptible"),
    };
    let sharing = Sharing { queue: Some(queue.into()), disruption: Some(disruption.into()), ..Sharing::default() };
    let duration_s = (job.duration_s * STRETCH + 1800.0).min(LENGTH_S);
    Some(Job { duration_s, sharing: Some(Box::new(sharing)), ..job })
}
