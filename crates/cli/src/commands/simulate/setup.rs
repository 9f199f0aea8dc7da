//! From flags and files to a scenario.

use std::collections::BTreeMap;
use std::path::PathBuf;

use closeranks_engine::text::counted;
use closeranks_engine::{Name, Queue, Settings};
use closeranks_manifests::files::Loader;
use closeranks_sim::{Cluster, Faults, Promises, Recovery, Scenario, Shaping, Uniform};
use closeranks_traces::{Trace, generate_llm_mix, read_faults_with, read_jobs, read_printed_jobs};

use super::arguments::{Arguments, Machines};
use super::usage;
use crate::Error;
use crate::commands::slurm;
use crate::render::{DIM, WARNING, complain};

/// The GPUs of a rack that generated jobs are sized for, that of NVL72.
const MIX_RACK_GPUS: u32 = 72;
/// More warnings about manifests than this are left to `plan`.
const WARNINGS_SHOWN: usize = 5;

pub struct Setup {
    pub scenario: Scenario,
    /// The rows of the trace that are not jobs, by cause.
    pub skipped: Vec<(String, u64)>,
}

pub fn prepare(arguments: &Arguments) -> Result<Setup, Error> {
    let (cluster, partition) = match arguments.slurm {
        true => from_slurm(arguments).map(|(cluster, partition)| (cluster, Some(partition)))?,
        false => (cluster(&arguments.machines)?, None),
    };
    if let Some(gpus) = arguments.pod_gpus.filter(|&gpus| gpus > cluster.gpus_per_node()) {
        return Err(usage(format!("--pod-gpus is {gpus}, and a node has {}", counted(cluster.gpus_per_node(), "GPU"))));
    }
    let faults = faults(arguments)?;
    let Trace { jobs, skipped, notes } = match (&arguments.trace, arguments.generate) {
        (Some(path), _) => read_jobs(path, &arguments.reading).map_err(usage)?,
        (None, None) if let Some(partition) = &partition => {
            let history = closeranks_slurm::read::history(partition, &arguments.since)?;
            read_printed_jobs("sacct", &history, &arguments.reading).map_err(usage)?
        }
        (None, jobs) => {
            let gpus = u32::try_from(cluster.gpu_count()).unwrap_or(u32::MAX);
            generate_llm_mix(jobs.unwrap_or(0) as usize, MIX_RACK_GPUS, gpus, arguments.seed)
        }
    };
    notes.iter().for_each(|note| complain(DIM, "note", note));
    for (cause, rows) in &skipped {
        complain(WARNING, "warning", &format!("skipped {}: {cause}", counted(*rows, "row")));
    }

    let shaping = Shaping { load: arguments.load, layouts: arguments.layouts, pod_gpus: arguments.pod_gpus };
    let plain = Scenario::new(cluster, jobs, shaping, arguments.seed).map_err(usage)?;
    if plain.workload.too_large() > 0 {
        let jobs = counted(plain.workload.too_large() as u64, "job");
        complain(WARNING, "warning", &format!("left out {jobs} that even the empty cluster could not hold"));
    }
    let failures = &arguments.failures;
    let recovery = Recovery {
        checkpoint_every: Some(failures.checkpoint).filter(|&every| every > 0),
        checkpoint_pause: failures.checkpoint_pause,
        restart: failures.restart,
    };
    let sharing = &arguments.sharing;
    let scenario = Scenario {
        faults,
        recovery,
        wait: arguments.wait,
        settings: Settings { repair_within: failures.repair_within, ..arguments.settings.settings() },
        requeue: failures.requeue,
        promises: Promises { share: sharing.promising, factors: sharing.promise_factor },
        queues: queues(&sharing.queues)?,
        disruption: sharing.disruption,
        ..plain
    };
    Ok(Setup { scenario, skipped })
}

fn queues(files: &[PathBuf]) -> Result<BTreeMap<Name, Queue>, Error> {
    let mut loader = Loader::default();
    files.iter().try_for_each(|file| loader.read_path(file))?;
    let described = loader.index.world().queues().into_iter().filter_map(|queue| Some((queue.name, queue.described?)));
    match BTreeMap::from_iter(described) {
        queues if queues.is_empty() && !files.is_empty() => Err(usage("--queues names files that hold no Queue")),
        queues => Ok(queues),
    }
}

fn cluster(machines: &Machines) -> Result<Cluster, Error> {
    if !machines.files.is_empty() {
        return from_manifests(machines);
    }
    let preset = Uniform::from(machines.cluster);
    let gpu = machines.gpu.clone().unwrap_or(preset.gpu);
    let uniform = Uniform {
        nodes: machines.nodes.map_or(preset.nodes, |nodes| nodes as usize),
        gpus_per_node: machines.gpus_per_node.unwrap_or(gpu.gpus_per_node),
        rack_size: machines.rack_size.map_or(preset.rack_size, |nodes| nodes as usize),
        block_size: machines.block_size.map(|racks| racks as usize).or(preset.block_size),
        nvlink_racks: machines.nvlink_racks || gpu.domain_gpus > gpu.gpus_per_node,
        slice_nodes: machines.slice_nodes,
        oversubscription: machines.oversubscription,
        gpu,
    };
    uniform.build().map_err(usage)
}

/// With the partition's name.
fn from_slurm(arguments: &Arguments) -> Result<(Cluster, String), Error> {
    let options = arguments.partition.options(&arguments.fabric)?;
    let (site, snapshot) = slurm::look(&options)?;
    let world = closeranks_slurm::Picture::of(&site, &snapshot, &options, slurm::now())?.world;
    let cluster = Cluster::from_world(&world, closeranks_slurm::TOPOLOGY, arguments.machines.gpu.clone());
    Ok((cluster.map_err(usage)?, site.partition))
}

fn from_manifests(machines: &Machines) -> Result<Cluster, Error> {
    let mut loader = Loader::default();
    machines.files.iter().try_for_each(|file| loader.read_path(file))?;
    for warning in loader.warnings.iter().cloned().chain(loader.closing_warnings()).take(WARNINGS_SHOWN) {
        complain(WARNING, "warning", &warning);
    }
    let invalid = || usage("the default Topology is invalid\nhint: `closeranks plan` on the same files says why");
    let topology = loader.index.default_topology().ok_or_else(invalid)?;
    Cluster::from_world(loader.index.world(), &topology, machines.gpu.clone()).map_err(usage)
}

fn faults(arguments: &Arguments) -> Result<Faults, Error> {
    let failures = &arguments.failures;
    let Some(path) = &failures.faults else {
        return Ok(failures.mtbf.map_or(Faults::None, |between| Faults::Rate { between, repair: failures.repair }));
    };
    let trace = read_faults_with(path, &arguments.reading).map_err(usage)?;
    let named = counted(trace.nodes, "server");
    match failures.fault_servers {
        Some(servers) if servers < trace.nodes => {
            return Err(usage(format!("--fault-servers is {servers}, and the fault trace names {named}")));
        }
        Some(_) => {}
        None => {
            let note = format!("the fault trace names {named}; if others never failed, count all in --fault-servers");
            complain(DIM, "note", &note);
        }
    }
    Ok(Faults::recorded(&trace, failures.fault_servers.unwrap_or(trace.nodes) as usize))
}
