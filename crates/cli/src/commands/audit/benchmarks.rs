//! Whether a run of nccl-tests is as fast as its placement allows, and whether a better placement would be faster.

use std::path::PathBuf;

use closeranks_cost::nccl::{self, Known, Reach};
use closeranks_cost::{Fabric, Gpu, Network, Placement, Tier};
use serde::Serialize;

use super::hosts::Hosts;
use crate::Error;

/// The share of what is expected below which a bandwidth is called slow. NVLink's rate is known closely.
const SLOW: f64 = 0.75;
/// The same across a network, whose oversubscription and routing the model does not know: it may be out by a factor of two.
const SLOW_ON_NETWORK: f64 = 0.5;
/// The share of the best placement's bandwidth below which a placement is blamed.
const POOR: f64 = 0.8;

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Verdict {
    AsExpected,
    /// It is as fast as its placement allows, and a better one would be faster.
    Placement,
    /// It is slower than its placement explains.
    Slow,
    /// It does not say enough of its machines.
    Unknown,
    /// It is below what is expected across a network, but within the model's error.
    Inconclusive,
    /// Its own check of the results failed.
    WrongValues,
    /// Its table ends early.
    Incomplete,
}

impl Verdict {
    pub fn is_problem(self) -> bool {
        matches!(self, Verdict::Placement | Verdict::Slow | Verdict::WrongValues)
    }
}

#[derive(Serialize)]
pub struct Benchmark {
    pub file: String,
    pub collective: &'static str,
    pub gpu: Option<&'static str>,
    pub gpus: Option<u64>,
    pub hosts: Option<u64>,
    pub rows: usize,
    pub peak_bus_gb_s: f64,
    /// The size of message with that peak, for which the two figures below hold.
    pub bytes: u64,
    pub expected_bus_gb_s: Option<f64>,
    /// On the most compact placement.
    pub best_bus_gb_s: Option<f64>,
    /// Its hosts were not found in a cluster, so they are taken to be packed.
    pub placement_assumed: bool,
    pub verdict: Verdict,
    pub notes: Vec<String>,
}

pub fn audit(files: &[PathBuf], hosts: Option<&Hosts>, gpu: Option<&Gpu>) -> Result<Vec<Benchmark>, Error> {
    let mut all = Vec::new();
    super::texts(files, &mut |file, text| {
        nccl::read(text)?.iter().try_for_each(|run| judge(file, run, hosts, gpu).map(|judged| all.push(judged)))
    })?;
    Ok(all)
}

fn judge(file: &str, run: &nccl::Benchmark, hosts: Option<&Hosts>, gpu: Option<&Gpu>) -> Result<Benchmark, String> {
    let places = hosts.and_then(|hosts| run.hosts.iter().map(|host| hosts.find(host)).collect::<Option<Vec<_>>>());
    let places = places.filter(|places| run.gpus == Some(places.len() as u64));
    let named = || Gpu::from_product(run.product.as_deref()?);
    let gpu = gpu.cloned().or_else(named).or_else(|| places.as_ref()?.first()?.gpu.clone());
    let row = run.peak_row().ok_or("it has no row with a size and a time")?;
    let mut judged = Benchmark {
        file: file.into(),
        collective: run.collective.name(),
        gpu: gpu.as_ref().map(|gpu| gpu.name),
        gpus: run.gpus,
        hosts: None,
        rows: run.rows.len(),
        peak_bus_gb_s: row.bus_gb_s,
        bytes: row.bytes as u64,
        expected_bus_gb_s: None,
        best_bus_gb_s: None,
        placement_assumed: false,
        verdict: Verdict::Unknown,
        notes: run.notes.clone(),
    };
    if run.has_wrong_values || run.is_cut {
        return Ok(Benchmark {
            verdict: if run.has_wrong_values { Verdict::WrongValues } else { Verdict::Incomplete },
            ..judged
        });
    }
    let Some(gpu) = gpu.filter(|_| run.gpus.is_some()) else {
        judged.notes.push(match run.gpus {
            Some(_) => "it names no GPU that is known; state one with --gpu".into(),
            None => "it does not show how many GPUs ran; keep the lines that list the ranks".into(),
        });
        return Ok(judged);
    };
    let found = nccl::calibrate(run, &Known { gpu: Some(gpu.clone()), ..Known::default() })?;
    let (each, notes) = (found.gpus.div_ceil(found.hosts), &mut judged.notes);
    let crosses_network = match hosts.filter(|_| places.is_some()) {
        Some(hosts) => run.hosts.windows(2).any(|pair| hosts.nvlink_domain(&pair[0]) != hosts.nvlink_domain(&pair[1])),
        None => found.reach == Reach::Network,
    };
    let preset = gpu.name;

    let (fabric, best, actual) = match hosts.zip(places) {
        Some((hosts, places)) => {
            let mut actual = Placement::default();
            places.iter().for_each(|place| actual.push(1, &place.path));
            let sizes = Vec::from_iter(hosts.largest.iter().map(|&nodes| nodes.max(1) * each));
            (
                hosts.topology.fabric_with(gpu, nccl::Benchmark::CONSTANTS),
                Placement::packed(found.gpus, &sizes),
                Some(actual),
            )
        }
        None => {
            notes.extend((found.hosts > 1).then(|| match hosts {
                Some(_) => "its hosts are not all found in the cluster, so they are taken to be packed".into(),
                None => "its hosts are taken to be packed; with --live or -f they are looked up".into(),
            }));
            let rack = u64::from((gpu.domain_gpus / gpu.gpus_per_node.max(1)).max(1)) * each;
            let tiers = vec![Tier::named("cluster"), Tier { nvlink: true, ..Tier::named("rack") }, Tier::named("host")];
            let fabric = Fabric::with(gpu, tiers, Network::Dedicated, nccl::Benchmark::CONSTANTS);
            (fabric, Placement::packed(found.gpus, &[rack, each]), None)
        }
    };
    let expect = |placement: &Placement| run.expected_bus_gb_s(row.bytes, &fabric, placement);
    let expected = expect(actual.as_ref().unwrap_or(&best));
    let best = expect(&best).max(expected);
    let verdict = match row.bus_gb_s {
        measured if measured < expected * if crosses_network { SLOW_ON_NETWORK } else { SLOW } => Verdict::Slow,
        measured if measured.max(expected) < POOR * best => Verdict::Placement,
        measured if measured < SLOW * expected => Verdict::Inconclusive,
        _ => Verdict::AsExpected,
    };
    let may_be_cards =
        run.product.as_ref().is_none_or(|name| name.to_uppercase().contains("PCIE") || name.ends_with("NVL"));
    notes.extend((verdict == Verdict::Slow && may_be_cards).then(|| {
        format!("the preset {preset} assumes that NVSwitch joins a host's GPUs, and a sound host of PCIe cards is far slower")
    }));
    Ok(Benchmark {
        hosts: Some(found.hosts),
        expected_bus_gb_s: Some(expected),
        best_bus_gb_s: Some(best),
        placement_assumed: actual.is_none() && found.hosts > 1,
        verdict,
        ..judged
    })
}
