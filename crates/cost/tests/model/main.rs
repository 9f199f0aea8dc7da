//! The cost model through its public interface. All the inputs here were written for these tests.

mod calibration;
mod nccl_fuzz;
mod parsing;
mod placements;
mod sums;

use closeranks_cost::{Estimate, Fabric, Gpu, Kind, Layout, LayoutSpec, Model, Placement, Tier, Traffic};

fn layout(text: &str, gpus: u64) -> Layout {
    LayoutSpec::parse(text).and_then(|spec| spec.resolve(gpus)).expect("the layout is valid")
}

fn model(text: &str) -> Model {
    Model::parse(text).expect("the model is valid")
}

fn gpu(name: &str) -> Gpu {
    Gpu::preset(name).expect("the preset exists")
}

/// Tiers by name; the one called `clique` is NVLink.
fn tiers(names: &[&str]) -> Vec<Tier> {
    names.iter().map(|name| Tier { nvlink: *name == "clique", ..Tier::named(*name) }).collect()
}

fn racked() -> Fabric {
    Fabric::new(Gpu::default(), tiers(&["cluster", "rack", "host"]))
}

/// So many GPUs on each host.
fn on_hosts(gpus: &[u32]) -> Placement {
    let mut placement = Placement::default();
    gpus.iter().zip(0..).for_each(|(gpus, host)| placement.push(*gpus, &[host]));
    placement
}

/// Runs of whole hosts, each with its rack.
fn in_racks(gpus_per_host: u32, runs: &[(u32, u32)]) -> Placement {
    let mut placement = Placement::default();
    let racks = runs.iter().flat_map(|&(hosts, rack)| (0..hosts).map(move |_| rack));
    racks.zip(0..).for_each(|(rack, host)| placement.push(gpus_per_host, &[rack, host]));
    placement
}

fn traffic(estimate: &Estimate, kind: Kind) -> Traffic {
    *estimate.traffic().find(|traffic| traffic.kind == kind).expect("the job has this traffic")
}

#[track_caller]
fn assert_near(got: f64, wanted: f64, share: f64) {
    assert!((got / wanted - 1.0).abs() <= share, "{got} is not within {share} of {wanted}");
}
