//! What a job keeps on each GPU. It is a floor: buffers, fragmentation and the framework come on top.

use crate::compute::Share;
use crate::{Layout, Model, Recompute};

/// Adam's master weights and two moments, in 32 bits.
const OPTIMIZER_BYTES: f64 = 12.0;

/// Bytes on one GPU.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Memory {
    pub weights: f64,
    pub gradients: f64,
    pub optimizer: f64,
    pub activations: f64,
    pub kv_cache: f64,
}

impl Memory {
    /// The first pipeline stage, which holds the most micro-batches.
    pub fn training(model: &Model, layout: &Layout) -> Memory {
        let share = Share::new(model, &model.counts(), layout);
        let held = share.dense_parameters / share.weight_shards(share.dense_copies, layout) as f64
            + share.expert_parameters / share.weight_shards(share.expert_copies, layout) as f64;

        let hidden = f64::from(model.hidden);
        let moe = share.moe_layers / share.layers;
        let routed = f64::from(model.top_k) * f64::from(model.expert_ffn) + f64::from(model.shared_ffn);
        let mlp_width = moe * routed + (1.0 - moe) * f64::from(model.ffn);
        // With fused attention and sequence parallelism. For an MLP of 4 h this is the usual 34 h bytes a token.
        let layer = 18.0 * hidden + if model.gated { 6.0 } else { 4.0 } * mlp_width;
        let in_flight = share.layers * model.micro_batches(layout).min(layout.pp as f64);
        let per_token = match model.training.recompute {
            Recompute::None | Recompute::Selective => in_flight * layer,
            Recompute::Full => in_flight * 2.0 * hidden + layer,
        };
        Memory {
            weights: 2.0 * held,
            gradients: 2.0 * held,
            optimizer: OPTIMIZER_BYTES * share.optimized_parameters(model, layout),
            activations: per_token * share.tokens / layout.tp as f64,
            kv_cache: 0.0,
        }
    }

    pub fn total(&self) -> f64 {
        self.weights + self.gradients + self.optimizer + self.activations + self.kv_cache
    }
}
