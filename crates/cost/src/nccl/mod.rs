//! Turns the output of nccl-tests into the figures of one tier, and reads NCCL's own logs.

mod expect;
pub mod log;
mod read;

pub use read::{Benchmark, Collective, Row, read};

use crate::{Constants, Gpu};

/// About the size of the messages of a training step.
const TRAINING_BYTES: f64 = (128 << 20) as f64;
/// Up to here a message's time is all latency.
const SMALL_BYTES: f64 = (64 << 10) as f64;
/// More than any NIC carries for one GPU.
const BEYOND_NICS_GB_S: f64 = 125.0;

/// What a benchmark's traffic crossed.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Host,
    /// Several hosts of one NVLink domain.
    NvlinkDomain,
    Network,
}

/// What the user knows of the machines, which overrides the benchmark's own lines.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Known {
    pub gpu: Option<Gpu>,
    pub gpus: Option<u64>,
    pub gpus_per_node: Option<u64>,
}

#[derive(Clone, Debug, PartialEq)]
pub struct Calibration {
    pub gpus: u64,
    pub hosts: u64,
    pub reach: Reach,
    pub peak_bus_gb_s: f64,
    /// For each GPU, at the best size.
    pub bandwidth_gb_s: f64,
    /// The share of that which messages of about 128 MiB reach.
    pub efficiency: f64,
    /// One way. `None` if the benchmark cannot tell.
    pub latency_us: Option<f64>,
    /// What was assumed, and what the figures cannot show.
    pub notes: Vec<String>,
}

pub fn calibrate(benchmark: &Benchmark, known: &Known) -> Result<Calibration, String> {
    let mut notes = benchmark.notes.clone();
    let gpus = known.gpus.or(benchmark.gpus).ok_or("it does not show how many GPUs ran; state them with --gpus")?;
    if gpus < 2 {
        return Err("it ran on one GPU, so it crossed no link".into());
    }
    let gpu = known.gpu.clone().or_else(|| Gpu::from_product(benchmark.product.as_deref()?));
    let per_host = known.gpus_per_node.or(benchmark.gpus_per_host).unwrap_or_else(|| {
        let usual = gpus.min(gpu.as_ref().map_or(8, |gpu| gpu.gpus_per_node.into()));
        notes.push(format!("it names no hosts, so {usual} GPUs a node are assumed; --gpus-per-node changes that"));
        usual
    });
    let per_host = per_host.clamp(1, gpus);
    let rate = |row: &Row| row.bytes / row.time_us / 1e3;
    let best = benchmark
        .timed_rows()
        .max_by(|a, b| rate(a).total_cmp(&rate(b)))
        .ok_or("it has no row with a size and a time")?;
    if best.bytes < 16.0 * SMALL_BYTES {
        return Err("its messages are too small to show a bandwidth; run it with -e 1G or more".into());
    }

    let leaving = |members: u64| share_leaving(benchmark.collective, gpus, members);
    let rack_gpus = match &gpu {
        Some(gpu) if gpu.domain_gpus > gpu.gpus_per_node => gpu.domain_gpus.into(),
        None if gpus > per_host && rate(best) * leaving(per_host) > BEYOND_NICS_GB_S => {
            notes.push("it is faster than any NIC, so its hosts are taken to share an NVLink domain".into());
            gpus
        }
        _ => per_host,
    };
    let (reach, members) = match gpus {
        _ if gpus == per_host => (Reach::Host, 1),
        _ if gpus <= rack_gpus => (Reach::NvlinkDomain, 1),
        _ => (Reach::Network, gpus / gpus.div_ceil(rack_gpus.max(1))),
    };
    let bandwidth_gb_s = rate(best) * leaving(members);
    if members > 1 && matches!(benchmark.collective, Collective::AllReduce | Collective::Gather) {
        notes.push(format!(
            "the NICs of {members} GPUs shared this traffic, so the bandwidth is a lower bound; alltoall_perf, or one \
             GPU a node, measures a NIC itself"
        ));
    }
    if benchmark.collective == Collective::AllReduce {
        let ring = (gpus - 1) as f64 / (gpus - members).max(1) as f64;
        if ring > 1.15 {
            notes.push(format!(
                "all-reduces are priced as flat rings, so with these figures one like this is predicted to move its \
                 bytes {ring:.1} times as slowly as it did; a benchmark on more hosts closes the gap"
            ));
        }
    }
    if reach != Reach::Network && gpu.is_some_and(|gpu| bandwidth_gb_s > gpu.nvlink_gb_s) {
        notes.push("it beats NVLink's line rate by reducing in the switch, which helps all-reduce only".into());
    }

    let mut small: Vec<f64> =
        benchmark.timed_rows().filter(|row| row.bytes <= SMALL_BYTES).map(|row| row.time_us).collect();
    small.sort_by(f64::total_cmp);
    let fixed_us = small.get(small.len() / 2).copied();
    let domains = (gpus / members) as f64;
    let steps = match benchmark.collective {
        Collective::AllReduce if reach == Reach::Network => 2.0 * domains.log2().ceil(),
        Collective::AllReduce => 2.0 * (domains - 1.0),
        Collective::Gather => domains - 1.0,
        Collective::AllToAll | Collective::Send => 1.0,
    };
    // The model charges its fixed cost to every collective, so only the rest is this tier's.
    let latency_us = fixed_us.map(|fixed| (fixed - Constants::FITTED.collective_us) / steps).filter(|us| *us > 0.0);
    if fixed_us.is_none() {
        notes.push("it has no small messages, so it shows no latency; run it with -b 8".into());
    }

    let typical = benchmark.typical_row().unwrap_or(*best);
    let moving_us = (typical.time_us - fixed_us.unwrap_or(0.0)).max(f64::MIN_POSITIVE);
    Ok(Calibration {
        gpus,
        hosts: gpus.div_ceil(per_host),
        reach,
        peak_bus_gb_s: benchmark.timed_rows().map(|row| row.bus_gb_s).fold(0.0, f64::max),
        bandwidth_gb_s,
        efficiency: (typical.bytes / moving_us / 1e3 / rate(best)).clamp(0.01, 1.0),
        latency_us,
        notes,
    })
}

/// The share of a message that must pass through each GPU's link, where `members` GPUs share a faster one.
fn share_leaving(collective: Collective, gpus: u64, members: u64) -> f64 {
    let (gpus, members) = (gpus as f64, members as f64);
    match collective {
        // NCCL reduces inside a domain first, so two domains exchange half of what a flat ring would.
        Collective::AllReduce => 2.0 * (1.0 - members / gpus) / members,
        Collective::Gather => (1.0 - 1.0 / gpus) / members,
        Collective::AllToAll => 1.0 - members / gpus,
        Collective::Send => 1.0,
    }
}
