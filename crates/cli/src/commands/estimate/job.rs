//! One job on several placements.

use std::path::Path;

use closeranks_cost::serving::{self, Phase};
use closeranks_cost::{Constants, Estimate, Fabric, Gpu, Layout, LayoutSpec, Memory, Model, Tier};
use serde::Serialize;

use super::placements::{self, LEVELS, Sizes};
use super::{Arguments, Format, MOST_GPUS, Serve, about, read_text, show, warn};
use crate::{Error, print, print_json};

#[derive(Serialize)]
pub struct Report {
    pub model: ModelReport,
    pub parallelism: String,
    pub gpu: &'static str,
    pub gpus: u64,
    /// `train`, `prefill` or `decode`.
    pub phase: &'static str,
    pub micro_batches: f64,
    pub tokens_per_step: f64,
    pub memory: MemoryReport,
    pub placements: Vec<PlacementReport>,
    /// Empty for training.
    pub kv_transfers: Vec<KvTransfer>,
}

#[derive(Serialize)]
pub struct ModelReport {
    pub name: String,
    pub parameters: f64,
    pub active_parameters: f64,
    pub flops_per_token: f64,
}

/// Of one GPU.
#[derive(Serialize)]
pub struct MemoryReport {
    pub needed_bytes: f64,
    pub available_bytes: f64,
    pub fits: bool,
}

#[derive(Serialize)]
pub struct PlacementReport {
    pub name: String,
    pub step_s: f64,
    pub slowdown: f64,
    pub tokens_s_gpu: f64,
    pub compute_s: f64,
    pub bubble_s: f64,
    pub optimizer_s: f64,
    pub traffic: Vec<TrafficReport>,
}

#[derive(Serialize)]
pub struct TrafficReport {
    pub kind: &'static str,
    /// The narrowest level that holds the slowest group.
    pub within: String,
    pub collectives: f64,
    pub message_bytes: f64,
    pub bytes: f64,
    pub transfer_s: f64,
    pub latency_s: f64,
    pub exposed_s: f64,
    /// What this kind alone does to the first placement's step.
    pub slowdown: f64,
}

#[derive(Serialize)]
pub struct KvTransfer {
    pub within: String,
    pub bytes: f64,
    pub seconds: f64,
}

pub fn run(arguments: &Arguments) -> Result<(), Error> {
    let fabric = fabric(arguments).map_err(Error::Usage)?;
    let gpu = fabric.gpu();
    let layout = layout(arguments, gpu).map_err(Error::Usage)?;
    let model = model(arguments, &layout)?;
    let gpus = layout.gpus();
    let phase = arguments.serve.map(|serve| if serve == Serve::Prefill { Phase::Prefill } else { Phase::Decode });

    let node_gpus = u64::from(gpu.gpus_per_node);
    let usual_rack = match u64::from(gpu.domain_gpus) {
        domain if domain <= node_gpus => 16,
        domain if gpus <= domain && gpus > gpu.usable_domain_gpus() => domain / node_gpus,
        _ => (gpu.usable_domain_gpus() / node_gpus).max(1),
    };
    let sizes = Sizes { node_gpus, rack_nodes: arguments.rack_size.map_or(usual_rack, u64::from) };
    let names = if arguments.placements.is_empty() { &placements::usual(gpus, sizes) } else { &arguments.placements };
    let estimates = names.iter().map(|name| {
        let (title, placement) = placements::parse(name, gpus, sizes).map_err(Error::Usage)?;
        Ok((
            title,
            match phase {
                Some(phase) => serving::forward(phase, &model, &layout, &fabric, &placement),
                None => closeranks_cost::estimate(&model, &layout, &fabric, &placement),
            },
        ))
    });
    let estimates = estimates.collect::<Result<Vec<_>, Error>>()?;
    let first = &estimates[0].1;

    let memory =
        phase.map_or_else(|| Memory::training(&model, &layout), |phase| serving::memory(phase, &model, &layout));
    let tokens =
        phase.map_or(model.tokens_per_step(&layout), |phase| phase.tokens(&model) * layout.data_degree() as f64);
    let report = Report {
        model: ModelReport {
            name: model.name.clone(),
            parameters: model.parameters(),
            active_parameters: model.active_parameters(),
            flops_per_token: model.flops_per_token(),
        },
        parallelism: layout.to_string(),
        gpu: gpu.name,
        gpus,
        phase: phase.map_or("train", |phase| if phase == Phase::Prefill { "prefill" } else { "decode" }),
        micro_batches: first.micro_batches,
        tokens_per_step: tokens,
        memory: MemoryReport {
            needed_bytes: memory.total(),
            available_bytes: gpu.memory_gb * 1e9,
            fits: memory.total() <= gpu.memory_gb * 1e9,
        },
        placements: estimates
            .iter()
            .map(|(title, it)| compare(title, it, first, tokens / gpus as f64, &fabric))
            .collect(),
        kv_transfers: if phase.is_some() { kv_transfers(&model, &layout, &fabric) } else { Vec::new() },
    };
    if !report.memory.fits {
        warn(&too_large(&memory, gpu));
    }
    model.misfits(&layout, phase.is_none()).iter().for_each(|misfit| warn(misfit));
    match arguments.output {
        Format::Json => print_json(&report),
        Format::Text => print(&show::job(&report)),
    }
}

fn fabric(arguments: &Arguments) -> Result<Fabric, String> {
    let mut gpu = arguments.gpu.clone().unwrap_or_default();
    if let Some(gpus) = arguments.gpus_per_node {
        gpu = gpu.in_nodes_of(gpus);
    }
    if let Some((count, gbps)) = arguments.nics {
        gpu.nic_gb_s = f64::from(count) * gbps / 8.0 / f64::from(gpu.gpus_per_node);
        gpu.gpus_per_nic = (gpu.gpus_per_node / count).max(1);
    }
    gpu.tflops = arguments.tflops.unwrap_or(gpu.tflops);
    gpu.memory_gb = arguments.memory.unwrap_or(gpu.memory_gb);

    let nvlink_racks = gpu.domain_gpus > gpu.gpus_per_node;
    let mut tiers = LEVELS.map(|name| Tier { nvlink: nvlink_racks && name == "rack", ..Tier::named(name) });
    for level in &arguments.levels {
        let tier = level.split_once(':').and_then(|(name, figures)| {
            Some((tiers.iter_mut().find(|tier| tier.name.eq_ignore_ascii_case(name.trim()))?, figures))
        });
        let (tier, figures) = tier.ok_or_else(|| {
            format!("--level {level:?} must start with one of {}, as in rack:bandwidth=25", LEVELS.join(", "))
        })?;
        *tier = tier.clone().with(figures).map_err(|error| format!("--level {}: {error}", tier.name))?;
    }
    let textbook = arguments.textbook.map(|share| Constants { share_of_peak: Some(share), ..Constants::TEXTBOOK });
    let constants = textbook.or(arguments.constants).unwrap_or_default();
    Ok(Fabric::with(gpu, tiers.into(), arguments.network.unwrap_or_default(), constants))
}

fn layout(arguments: &Arguments, gpu: &Gpu) -> Result<Layout, String> {
    let spec = match arguments.parallelism {
        Some(spec) => spec,
        None => {
            let node = u64::from(gpu.gpus_per_node);
            let tp = (1..=node).rev().find(|tp| arguments.gpus.unwrap_or(node).is_multiple_of(*tp));
            LayoutSpec::parse(&format!("tp={}", tp.unwrap_or(1)))?
        }
    };
    match arguments.gpus.unwrap_or(spec.least_gpus()) {
        gpus if gpus > MOST_GPUS => Err(format!("the layout needs more than {MOST_GPUS} GPUs")),
        gpus => spec.resolve(gpus),
    }
}

fn model(arguments: &Arguments, layout: &Layout) -> Result<Model, Error> {
    let model = match arguments.model.as_deref() {
        None => Model::typical_for(layout),
        Some(text) => match (Model::parse(text), Path::new(text)) {
            (Ok(model), _) => model,
            (Err(_), path) if text == "-" || text.ends_with(".json") || text.contains('/') || path.exists() => {
                let file = if path.is_dir() { path.join("config.json") } else { path.to_owned() };
                Model::from_hf_config(&read_text(&file)?).map_err(|error| about(&file, error))?
            }
            (Err(error), _) => return Err(Error::Usage(format!("--model: {error}"))),
        },
    };
    let changed = arguments.set.iter().try_fold(model, |model, changes| model.with(changes));
    changed.map_err(|error| Error::Usage(format!("--set: {error}")))
}

fn compare(
    title: &str,
    estimate: &Estimate,
    first: &Estimate,
    tokens_per_gpu: f64,
    fabric: &Fabric,
) -> PlacementReport {
    // Every placement of a job has the same kinds of traffic, in the same order.
    let traffic = estimate.traffic().zip(first.traffic()).map(|(traffic, before)| TrafficReport {
        kind: traffic.kind.name(),
        within: fabric.links()[traffic.tier].name.clone(),
        collectives: traffic.collectives,
        message_bytes: traffic.message_bytes,
        bytes: traffic.bytes,
        transfer_s: traffic.transfer_s,
        latency_s: traffic.latency_s,
        exposed_s: traffic.exposed_s,
        slowdown: 1.0 + (traffic.exposed_s - before.exposed_s) / first.step_s,
    });
    PlacementReport {
        name: title.into(),
        step_s: estimate.step_s,
        slowdown: estimate.step_s / first.step_s,
        tokens_s_gpu: tokens_per_gpu / estimate.step_s,
        compute_s: estimate.compute_s,
        bubble_s: estimate.bubble_s,
        optimizer_s: estimate.optimizer_s,
        traffic: traffic.collect(),
    }
}

fn kv_transfers(model: &Model, layout: &Layout, fabric: &Fabric) -> Vec<KvTransfer> {
    let transfers = fabric.links().iter().rev().map(|link| KvTransfer {
        within: link.name.clone(),
        bytes: serving::kv_bytes_per_gpu(model, layout),
        seconds: serving::kv_transfer_seconds(model, layout, link),
    });
    transfers.collect()
}

fn too_large(memory: &Memory, gpu: &Gpu) -> String {
    let parts = [
        ("weights", memory.weights),
        ("gradients", memory.gradients),
        ("optimizer", memory.optimizer),
        ("activations", memory.activations),
        ("KV cache", memory.kv_cache),
    ];
    let parts =
        parts.iter().filter(|(_, bytes)| *bytes > 0.0).map(|(name, bytes)| format!("{name} {}", show::bytes(*bytes)));
    let remedy = if memory.kv_cache > 0.0 {
        "raise tp, ep or pp, or lower batch or seq"
    } else if memory.total() - memory.activations < gpu.memory_gb * 1e9 {
        "try --set recompute=full, a smaller micro-batch, or more tp or cp"
    } else {
        "divide it further with tp, pp, ep or fsdp"
    };
    format!(
        "the model does not fit in memory: each GPU needs at least {} ({}), and one {} has {} GB\nhint: {remedy}",
        show::bytes(memory.total()),
        parts.collect::<Vec<_>>().join(", "),
        gpu.name,
        gpu.memory_gb
    )
}
