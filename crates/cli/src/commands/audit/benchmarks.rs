//! Whether a run of nccl-tests is as fast as its placement allows, and whether a better placement would be faster.

use std::path::PathBuf;

use closeranks_cost::nccl::{self, Known};
use closeranks_cost::{Fabric, Gpu, Placement, Tier};
use serde::Serialize;

use super::hosts::Hosts;
use crate::Error;

/// The share of what is expected below which a bandwidth is called slow.
const SLOW: f64 = 0.6;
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
}

#[derive(Serialize)]
pub struct Benchmark {
    pub file: String,
    pub collective: &'static str,
    pub gpu: &'static str,
    pub gpus: u64,
    pub hosts: u64,
    pub rows: usize,
    pub peak_bus_gb_s: f64,
    /// The size of message at which the three figures below are compared.
    pub bytes: u64,
    pub measured_bus_gb_s: f64,
    pub expected_bus_gb_s: f64,
    /// On the most compact placement.
    pub best_bus_gb_s: f64,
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
    let gpu = gpu.ok_or("it names no GPU that is known, so nothing can be expected of it; state one with --gpu")?;
    run.gpus.ok_or("it does not show how many GPUs ran; keep the lines that list the ranks")?;
    let found = nccl::calibrate(run, &Known { gpu: Some(gpu.clone()), ..Known::default() })?;
    let row = run.typical_row().ok_or("it has no row with a size and a time")?;
    let (name, each, mut notes) = (gpu.name, found.gpus.div_ceil(found.hosts), run.notes.clone());

    let (fabric, best, actual) = match hosts.zip(places) {
        Some((hosts, places)) => {
            let mut actual = Placement::default();
            places.iter().for_each(|place| actual.push(1, &place.path));
            let sizes = Vec::from_iter(hosts.largest.iter().map(|&nodes| nodes.max(1) * each));
            (hosts.topology.fabric(gpu), Placement::packed(found.gpus, &sizes), Some(actual))
        }
        None => {
            notes.extend((found.hosts > 1).then(|| match hosts {
                Some(_) => "its hosts are not all found in the cluster, so they are taken to be packed".into(),
                None => "its hosts are taken to be packed; with --live or -f they are looked up".into(),
            }));
            let rack = u64::from((gpu.domain_gpus / gpu.gpus_per_node.max(1)).max(1)) * each;
            let tiers = vec![Tier::named("cluster"), Tier { nvlink: true, ..Tier::named("rack") }, Tier::named("host")];
            (Fabric::new(gpu, tiers), Placement::packed(found.gpus, &[rack, each]), None)
        }
    };
    let expect = |placement: &Placement| run.expected_bus_gb_s(row.bytes, &fabric, placement);
    let expected = expect(actual.as_ref().unwrap_or(&best));
    let best = expect(&best).max(expected);
    Ok(Benchmark {
        file: file.into(),
        collective: run.collective.name(),
        gpu: name,
        gpus: found.gpus,
        hosts: found.hosts,
        rows: run.rows.len(),
        peak_bus_gb_s: found.peak_bus_gb_s,
        bytes: row.bytes as u64,
        measured_bus_gb_s: row.bus_gb_s,
        expected_bus_gb_s: expected,
        best_bus_gb_s: best,
        placement_assumed: actual.is_none() && found.hosts > 1,
        verdict: match row.bus_gb_s {
            measured if measured < SLOW * expected => Verdict::Slow,
            measured if measured.max(expected) < POOR * best => Verdict::Placement,
            _ => Verdict::AsExpected,
        },
        notes,
    })
}
