//! A transformer's shape, and how it is trained.

mod config;
mod parse;
mod presets;

use crate::Layout;

/// A transformer. Every size is a count; zero stands for "none" where that makes sense.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Model {
    pub name: String,
    pub layers: u32,
    pub hidden: u32,
    pub heads: u32,
    pub kv_heads: u32,
    pub head_dim: u32,
    /// The width of a dense layer's MLP.
    pub ffn: u32,
    /// Three MLP matrices instead of two.
    pub gated: bool,
    pub vocab: u32,
    /// The output layer reuses the embeddings.
    pub tied: bool,
    pub moe_layers: u32,
    pub experts: u32,
    pub top_k: u32,
    pub expert_ffn: u32,
    /// The width of the experts that every token uses, together.
    pub shared_ffn: u32,
    pub latent: Option<Latent>,
    /// Stated totals, which replace the counts from the shape.
    pub stated_parameters: Option<u64>,
    pub stated_active_parameters: Option<u64>,
    pub training: Training,
}

/// Attention whose queries, keys and values pass through low-rank projections.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Latent {
    /// Zero if queries are projected directly.
    pub query_rank: u32,
    pub kv_rank: u32,
    /// The part of a head that carries positions, on top of `head_dim`.
    pub rope_dim: u32,
    pub value_dim: u32,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Training {
    pub seq: u32,
    /// Sequences in a step. Unset: four micro-batches for each pipeline stage.
    pub batch: Option<u32>,
    pub micro_batch: u32,
    pub recompute: Recompute,
    pub precision: Precision,
    /// Gradient all-reduces in a step. Unset: one for each layer of a stage.
    pub syncs: Option<u32>,
    /// The optimizer's state is divided among the data-parallel ranks (ZeRO-1).
    pub sharded_optimizer: bool,
    pub tp_overlap: bool,
}

impl Default for Training {
    fn default() -> Self {
        Training {
            seq: 4096,
            batch: None,
            micro_batch: 1,
            recompute: Recompute::None,
            precision: Precision::Bf16,
            syncs: None,
            sharded_optimizer: true,
            tp_overlap: false,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Recompute {
    None,
    /// Attention only.
    Selective,
    Full,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Precision {
    /// Or FP16, which costs the same.
    Bf16,
    Fp8,
}

/// Parameters, by where they are.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Counts {
    /// In the layers, outside the routed experts.
    pub dense: f64,
    pub experts: f64,
    pub active_experts: f64,
    /// In the output layer.
    pub head: f64,
    /// In embeddings that are only looked up.
    pub lookup: f64,
}

impl Model {
    pub fn parameters(&self) -> f64 {
        let counts = self.counts();
        counts.dense + counts.experts + counts.head + counts.lookup
    }

    /// The parameters that one token uses, embeddings included.
    pub fn active_parameters(&self) -> f64 {
        let counts = self.counts();
        counts.dense + counts.active_experts + counts.head + counts.lookup
    }

    /// Forward and backward, with causal attention and no recompute.
    pub fn flops_per_token(&self) -> f64 {
        let counts = self.counts();
        6.0 * (counts.dense + counts.active_experts + counts.head) + self.attention_flops_per_token()
    }

    pub fn is_moe(&self) -> bool {
        self.moe_layers > 0 && self.experts > 0
    }

    /// The micro-batches that each copy of the model works through in a step.
    pub fn micro_batches(&self, layout: &Layout) -> f64 {
        let at_once = layout.data_degree() as f64 * f64::from(self.training.micro_batch.max(1));
        self.training.batch.map_or(4.0 * layout.pp as f64, |batch| (f64::from(batch) / at_once).ceil().max(1.0))
    }

    pub fn tokens_per_step(&self, layout: &Layout) -> f64 {
        let at_once = layout.data_degree() as f64 * f64::from(self.training.micro_batch.max(1));
        self.training.batch.map_or(self.micro_batches(layout) * at_once, f64::from) * f64::from(self.training.seq)
    }

    /// What a framework would refuse about this model in `layout`, although a time can be predicted for it.
    pub fn misfits(&self, layout: &Layout, training: bool) -> Vec<String> {
        let Layout { tp, ep, pp, .. } = *layout;
        let at_once = layout.data_degree().saturating_mul(self.training.micro_batch.into());
        let uneven_batch = self.training.batch.filter(|batch| training && !u64::from(*batch).is_multiple_of(at_once));
        let misfits = [
            (!u64::from(self.heads).is_multiple_of(tp))
                .then(|| format!("tp={tp} does not divide the {} heads", self.heads)),
            (pp > self.layers.into()).then(|| format!("pp={pp} is more than the {} layers", self.layers)),
            (ep > 1 && !self.is_moe()).then(|| format!("ep={ep} does nothing, since the model has no experts")),
            (self.is_moe() && !u64::from(self.experts).is_multiple_of(ep))
                .then(|| format!("ep={ep} does not divide the {} experts", self.experts)),
            uneven_batch
                .map(|batch| format!("batch={batch} is not a multiple of the {at_once} sequences that run at once")),
        ];
        misfits.into_iter().flatten().collect()
    }

    pub(crate) fn attention_flops_per_token(&self) -> f64 {
        let dim = f64::from(self.head_dim);
        let widths =
            self.latent.map_or(2.0 * dim, |latent| dim + f64::from(latent.rope_dim) + f64::from(latent.value_dim));
        3.0 * f64::from(self.layers) * f64::from(self.training.seq) * f64::from(self.heads) * widths
    }

    /// The numbers that one layer keeps of a token's keys and values.
    pub(crate) fn kv_width(&self) -> f64 {
        let plain = 2.0 * f64::from(self.kv_heads) * f64::from(self.head_dim);
        self.latent.map_or(plain, |latent| f64::from(latent.kv_rank) + f64::from(latent.rope_dim))
    }

    pub(crate) fn counts(&self) -> Counts {
        let [layers, hidden, heads, dim] = [self.layers, self.hidden, self.heads, self.head_dim].map(f64::from);
        let attention = match self.latent {
            None => hidden * (2.0 * heads * dim + self.kv_width()),
            Some(Latent { query_rank, kv_rank, rope_dim, value_dim }) => {
                let [query, kv, rope, value] = [query_rank, kv_rank, rope_dim, value_dim].map(f64::from);
                let queries = heads * (dim + rope);
                let queries = if query_rank > 0 { query * (hidden + queries) } else { hidden * queries };
                queries + hidden * (kv + rope) + kv * heads * (dim + value) + heads * value * hidden
            }
        };
        let mlp = |width: u32| if self.gated { 3.0 } else { 2.0 } * hidden * f64::from(width);
        let moe_layers = if self.is_moe() { f64::from(self.moe_layers).min(layers) } else { 0.0 };
        let router = hidden * f64::from(self.experts);
        let head = hidden * f64::from(self.vocab);
        let mut counts = Counts {
            dense: layers * attention
                + (layers - moe_layers) * mlp(self.ffn)
                + moe_layers * (mlp(self.shared_ffn) + router),
            experts: moe_layers * f64::from(self.experts) * mlp(self.expert_ffn),
            active_experts: moe_layers * f64::from(self.top_k.min(self.experts)) * mlp(self.expert_ffn),
            head,
            lookup: if self.tied { 0.0 } else { head },
        };
        // What a stated total has beyond the shape is taken to be attention that the shape does not describe.
        let stated = [(self.stated_active_parameters, counts.active_experts), (self.stated_parameters, counts.experts)];
        if let Some((total, experts)) = stated.into_iter().find_map(|(total, experts)| Some((total? as f64, experts))) {
            let rest = experts + counts.head + counts.lookup;
            let shrink = (0.99 * total / rest.max(1.0)).min(1.0);
            counts = Counts {
                dense: total - rest * shrink,
                experts: counts.experts * shrink,
                active_experts: counts.active_experts * shrink,
                head: counts.head * shrink,
                lookup: counts.lookup * shrink,
            };
        }
        counts
    }
}
