//! Serving: one forward pass, and the hand-over of a prompt's keys and values from prefill to decode.
//!
//! It reuses the constants of training, and has not been checked against measurements.

use crate::collective::Pricer;
use crate::compute::{Share, matmul_speedup};
use crate::step::layer_traffic;
use crate::{Estimate, Fabric, Kind, Layout, Link, Memory, Model, Operation, Placement, Precision, Traffic};

/// Sequences that one copy of the model decodes at once, unless the model states a `batch`.
const DECODE_BATCH: u32 = 32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Phase {
    /// Whole prompts of `seq` tokens: the time to the first token.
    Prefill,
    /// One token for each sequence, after `seq` earlier ones: the time between tokens.
    Decode,
}

impl Phase {
    /// The sequences in one pass of one copy of the model.
    pub fn sequences(self, model: &Model) -> f64 {
        f64::from(model.training.batch.unwrap_or(if self == Phase::Decode { DECODE_BATCH } else { 1 }).max(1))
    }

    /// The tokens in one pass of one copy of the model.
    pub fn tokens(self, model: &Model) -> f64 {
        self.sequences(model) * if self == Phase::Prefill { f64::from(model.training.seq.max(1)) } else { 1.0 }
    }
}

/// The latency of one forward pass through all the stages. Nothing hides its traffic.
pub fn forward(phase: Phase, model: &Model, layout: &Layout, fabric: &Fabric, placement: &Placement) -> Estimate {
    let Fabric { gpu, constants, .. } = fabric;
    let counts = model.counts();
    let (tp, cp, pp) = (layout.tp as f64, layout.cp as f64, layout.pp as f64);
    let share = Share::new(model, &counts, layout);
    let tokens = phase.tokens(model) / cp;
    let whole = Share { layers: share.layers * pp, moe_layers: share.moe_layers * pp, tokens, ..share };

    let speedup = matmul_speedup(model, fabric);
    let matmul_flops = 2.0 * (counts.dense + counts.active_experts + counts.head) * tokens / tp / speedup;
    let flops_s = match constants.share_of_peak {
        Some(share_of_peak) => matmul_flops / (gpu.tflops * 1e12 * share_of_peak.max(1e-9)),
        None => {
            // A prompt's tokens see half of it on average, and a decoded token all of it.
            let seen = if phase == Phase::Decode { 2.0 } else { 1.0 };
            let attention_flops = model.attention_flops_per_token() / 3.0 * seen * tokens / tp;
            (matmul_flops / constants.matmul_efficiency + attention_flops / constants.attention_efficiency)
                / (gpu.tflops * 1e12 * gpu.matmul_share)
        }
    };
    // An expert is read only if some token of its group chose it.
    let group_tokens = tokens * (layout.expert_span() as f64 / tp).max(1.0);
    let unchosen = (1.0 - f64::from(model.top_k) / f64::from(model.experts.max(1))).max(0.0).powf(group_tokens);
    let read = (counts.dense + counts.head) / tp + share.expert_parameters * pp * (1.0 - unchosen);
    let cache = if phase == Phase::Decode { memory(phase, model, layout).kv_cache * pp } else { 0.0 };
    let compute_s = flops_s.max((read * weight_bytes(model) + cache) / (gpu.memory_gb_s * 1e9));

    let pricer = &mut Pricer::new(fabric, placement);
    let [tensor, expert] = layer_traffic(model, layout, pricer, &whole, 1.0);
    let mut context = Traffic::none(Kind::Context);
    let block = 2.0 * tokens * kv_width_per_gpu(model, layout);
    context.add(pricer, Operation::Send, layout.context_axis(), block, (cp - 1.0) * whole.layers);
    let mut pipeline = Traffic::none(Kind::Pipeline);
    pipeline.add(
        pricer,
        Operation::Send,
        layout.pipeline_axis(),
        2.0 * tokens * f64::from(model.hidden) / tp,
        pp - 1.0,
    );

    let traffic = [tensor, context, expert, pipeline, Traffic::none(Kind::Fsdp), Traffic::none(Kind::Data)];
    let step_s = (compute_s + traffic.iter().map(|traffic| traffic.exposed_s).sum::<f64>()).max(1e-9);
    Estimate { step_s, compute_s, bubble_s: 0.0, optimizer_s: 0.0, micro_batches: 1.0, traffic }
}

/// The weights and the cache of the sequences in one pass.
pub fn memory(phase: Phase, model: &Model, layout: &Layout) -> Memory {
    let share = Share::new(model, &model.counts(), layout);
    Memory {
        weights: (share.dense_parameters + share.expert_parameters) * weight_bytes(model),
        kv_cache: phase.sequences(model) * kv_bytes_per_gpu(model, layout),
        ..Memory::default()
    }
}

/// What each GPU holds of one sequence's 16-bit cache.
pub fn kv_bytes_per_gpu(model: &Model, layout: &Layout) -> f64 {
    let layer_tokens = f64::from(model.layers) * f64::from(model.training.seq) / (layout.pp * layout.cp) as f64;
    2.0 * layer_tokens * kv_width_per_gpu(model, layout)
}

/// The time to hand one prompt's cache over `link` to a decoder of the same layout, each GPU to its counterpart.
pub fn kv_transfer_seconds(model: &Model, layout: &Layout, link: &Link) -> f64 {
    let rate = link.bandwidth_gb_s * 1e9 * link.efficiency / link.oversubscription;
    link.latency_us * 1e-6 + kv_bytes_per_gpu(model, layout) / rate
}

/// A cache divides by its heads and no further, and a latent one not at all.
fn kv_width_per_gpu(model: &Model, layout: &Layout) -> f64 {
    let parts = if model.latent.is_some() { 1 } else { layout.tp.min(model.kv_heads.max(1).into()) };
    model.kv_width() / parts as f64
}

fn weight_bytes(model: &Model) -> f64 {
    if model.training.precision == Precision::Fp8 { 1.0 } else { 2.0 }
}
