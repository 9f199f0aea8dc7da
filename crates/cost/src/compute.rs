//! The time that a GPU spends on its own work.

use crate::model::Counts;
use crate::{Fabric, Layout, Model, Precision, Recompute};

/// Adam reads and writes the master weights and two moments, reads the gradient and writes the working weights.
const OPTIMIZER_BYTES: f64 = 30.0;

/// Two reads of a 16-bit weight, and a read and a write of its 32-bit gradient.
const WEIGHT_BYTES: f64 = 12.0;

/// One GPU of the slowest pipeline stage.
pub(crate) struct Compute {
    /// One micro-batch, forward and backward.
    pub micro_s: f64,
    /// The same on the mean stage.
    pub mean_micro_s: f64,
    /// The part of that in attention.
    pub attention_s: f64,
    pub optimizer_s: f64,
}

/// What one GPU holds of the model.
pub(crate) struct Share {
    pub layers: f64,
    pub moe_layers: f64,
    /// Tokens of one micro-batch.
    pub tokens: f64,
    pub dense_parameters: f64,
    pub expert_parameters: f64,
    /// How many GPUs hold the same dense parameters, and the same experts.
    pub dense_copies: u64,
    pub expert_copies: u64,
}

impl Share {
    pub fn new(model: &Model, counts: &Counts, layout: &Layout) -> Share {
        let (tp, pp) = (layout.tp as f64, layout.pp as f64);
        Share {
            layers: f64::from(model.layers.max(1)) / pp,
            moe_layers: if model.is_moe() { f64::from(model.moe_layers) / pp } else { 0.0 },
            tokens: f64::from(model.training.micro_batch.max(1)) * f64::from(model.training.seq.max(1))
                / layout.cp as f64,
            dense_parameters: (counts.dense + counts.head + counts.lookup) / (tp * pp),
            expert_parameters: counts.experts / ((layout.ep * layout.etp) as f64 * pp),
            dense_copies: layout.stage_gpus() / layout.tp,
            expert_copies: layout.stage_gpus() / (layout.ep * layout.etp),
        }
    }

    /// The parameters whose optimizer state this GPU keeps.
    pub fn optimized_parameters(&self, model: &Model, layout: &Layout) -> f64 {
        let shards = |copies: u64| match (model.training.sharded_optimizer, layout.fsdp) {
            (true, 1) => copies as f64,
            (false, 1) => 1.0,
            _ => self.weight_shards(copies, layout) as f64,
        };
        self.dense_parameters / shards(self.dense_copies) + self.expert_parameters / shards(self.expert_copies)
    }

    /// Among how many of its `copies` FSDP divides a weight.
    pub fn weight_shards(&self, copies: u64, layout: &Layout) -> u64 {
        if layout.fsdp > 1 { (copies / layout.dp).max(1) } else { 1 }
    }
}

/// What the model's precision gains in the weights' matrix multiplications, if the GPU has it.
pub(crate) fn matmul_speedup(model: &Model, fabric: &Fabric) -> f64 {
    if fabric.gpu.fp8 && model.training.precision == Precision::Fp8 { fabric.constants.fp8_speedup } else { 1.0 }
}

pub(crate) fn compute(model: &Model, counts: &Counts, share: &Share, layout: &Layout, fabric: &Fabric) -> Compute {
    let Fabric { gpu, constants, .. } = fabric;
    let (tp, pp) = (layout.tp as f64, layout.pp as f64);
    let (again, attention_again) = match model.training.recompute {
        Recompute::None => (1.0, 1.0),
        Recompute::Selective => (1.0, 4.0 / 3.0),
        Recompute::Full => (4.0 / 3.0, 4.0 / 3.0),
    };
    let speedup = matmul_speedup(model, fabric);
    if let Some(share_of_peak) = constants.share_of_peak {
        let flops = 6.0 * (counts.dense + counts.active_experts + counts.head) * again * share.tokens / (tp * pp);
        let micro_s = flops / (gpu.tflops * 1e12 * speedup * share_of_peak.max(1e-9));
        return Compute { micro_s, mean_micro_s: micro_s, attention_s: 0.0, optimizer_s: 0.0 };
    }
    let best = gpu.tflops * 1e12 * gpu.matmul_share;
    let memory = gpu.memory_gb_s * 1e9;
    let tokens = share.tokens / tp;

    let matmul = best * constants.matmul_efficiency;
    let all_layers = f64::from(model.layers.max(1));
    // Each micro-batch reads the weights forward and backward and adds to their gradients, however few its tokens.
    let weights = counts.dense / tp + counts.experts / (layout.ep * layout.etp) as f64;
    let weights_s = weights * WEIGHT_BYTES / memory;
    let matmuls_s = 6.0 * (counts.dense + counts.active_experts) * tokens / (matmul * speedup);
    let attention_s =
        model.attention_flops_per_token() * tokens / (best * constants.attention_efficiency) * attention_again;
    let routed = share.moe_layers * pp * f64::from(model.top_k);
    let passes = all_layers * constants.memory_passes + routed * constants.routing_passes;
    let memory_s = 2.0 * f64::from(model.hidden) * tokens * passes / memory;
    let kernels_s = (matmuls_s + weights_s + memory_s) * again + attention_s;
    // The host launches kernels ahead of the GPU, so the slower of the two mostly sets the pace.
    let layer_s = (kernels_s / all_layers).hypot(constants.layer_launch_us * 1e-6 * again);

    let logits_s = 2.0 * f64::from(model.vocab) * tokens * constants.logit_passes / memory;
    let head_s = 6.0 * counts.head * tokens / matmul + logits_s;
    // The last stage has the output layer too, and is the one that is given a layer less when they do not divide.
    let slowest_s = (share.layers.ceil() * layer_s).max(share.layers.floor() * layer_s + head_s);
    Compute {
        micro_s: slowest_s,
        mean_micro_s: share.layers * layer_s + head_s / pp,
        attention_s: attention_s / pp,
        optimizer_s: share.optimized_parameters(model, layout) * OPTIMIZER_BYTES / memory,
    }
}
