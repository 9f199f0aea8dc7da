//! Reads a model as users write it: a preset, a shape, or a preset with changes.

use super::{Latent, Model, Precision, Recompute, presets};
use crate::words;

const KEYS: [&str; 28] = [
    "layers",
    "hidden",
    "heads",
    "kv-heads",
    "head-dim",
    "ffn",
    "gated",
    "vocab",
    "tied",
    "moe-layers",
    "experts",
    "top-k",
    "expert-ffn",
    "shared-ffn",
    "query-rank",
    "kv-rank",
    "rope-dim",
    "value-dim",
    "params",
    "active-params",
    "seq",
    "batch",
    "micro-batch",
    "recompute",
    "precision",
    "syncs",
    "zero",
    "tp-overlap",
];
const LARGEST: u64 = 1 << 30;

impl Model {
    /// Reads `llama3-70b`, `layers=80,hidden=8192,heads=64` or `llama3-70b,seq=4096,recompute=full`.
    pub fn parse(text: &str) -> Result<Model, String> {
        let mut pairs = words::pairs(text)?;
        let mut model = Model { name: "custom".into(), ..Model::default() };
        match pairs.first() {
            None => return Err("the model is empty; name a preset such as llama3-70b, or give a shape".into()),
            Some((key, name)) if key.is_empty() => {
                let (name, shape) = presets::find(name)?;
                model.name = name.into();
                pairs.splice(..1, words::pairs(shape)?);
            }
            Some(_) => {}
        }
        pairs.iter().try_for_each(|(key, value)| model.set(key, value))?;
        model.completed()
    }

    /// The model with the changes in a list such as `seq=8192,batch=512`.
    pub fn with(mut self, changes: &str) -> Result<Model, String> {
        words::pairs(changes)?.iter().try_for_each(|(key, value)| self.set(key, value))?;
        self.completed()
    }

    pub(crate) fn set(&mut self, key: &str, value: &str) -> Result<(), String> {
        let count = |least| words::whole(key, value, least, LARGEST).map(|count| count as u32);
        match key {
            "layers" => self.layers = count(1)?,
            "hidden" => self.hidden = count(1)?,
            "heads" => self.heads = count(1)?,
            "kv-heads" => self.kv_heads = count(1)?,
            "head-dim" => self.head_dim = count(1)?,
            "ffn" => self.ffn = count(0)?,
            "gated" => self.gated = words::yes_or_no(key, value)?,
            "vocab" => self.vocab = count(0)?,
            "tied" => self.tied = words::yes_or_no(key, value)?,
            "moe-layers" => self.moe_layers = count(0)?,
            "experts" => self.experts = count(0)?,
            "top-k" => self.top_k = count(0)?,
            "expert-ffn" => self.expert_ffn = count(0)?,
            "shared-ffn" => self.shared_ffn = count(0)?,
            "query-rank" => self.latent_mut().query_rank = count(0)?,
            "kv-rank" => self.latent_mut().kv_rank = count(1)?,
            "rope-dim" => self.latent_mut().rope_dim = count(0)?,
            "value-dim" => self.latent_mut().value_dim = count(1)?,
            "params" => self.stated_parameters = Some(parameters(key, value)?),
            "active-params" => self.stated_active_parameters = Some(parameters(key, value)?),
            "seq" => self.training.seq = count(1)?,
            "batch" => self.training.batch = Some(count(1)?),
            "micro-batch" => self.training.micro_batch = count(1)?,
            "syncs" => self.training.syncs = Some(count(1)?),
            "tp-overlap" => self.training.tp_overlap = words::yes_or_no(key, value)?,
            "zero" if value == "3" => return Err("zero=3 is a layout: write fsdp=N in the parallelism".into()),
            "zero" => self.training.sharded_optimizer = words::whole(key, value, 0, 2)? > 0,
            "recompute" => {
                let choices =
                    [("none", Recompute::None), ("selective", Recompute::Selective), ("full", Recompute::Full)];
                self.training.recompute = words::choose("recompute setting", value, &choices)?;
            }
            "precision" => {
                let (wide, narrow) = (Precision::Bf16, Precision::Fp8);
                let choices = [("bf16", wide), ("fp16", wide), ("fp8", narrow), ("mxfp8", narrow)];
                self.training.precision = words::choose("precision", value, &choices)?;
            }
            "" => return Err(format!("{value:?} is not of the form key=value; a preset's name must come first")),
            _ => return Err(words::unknown("key", key, KEYS)),
        }
        Ok(())
    }

    fn latent_mut(&mut self) -> &mut Latent {
        self.latent.get_or_insert(Latent { query_rank: 0, kv_rank: 0, rope_dim: 0, value_dim: 0 })
    }

    /// Fills in the sizes that were left out with their usual values, and checks the rest.
    pub(crate) fn completed(mut self) -> Result<Model, String> {
        if let (Some(total), 0, 0) =
            (self.stated_active_parameters.or(self.stated_parameters), self.layers, self.hidden)
        {
            // A dense layer has 12 h^2 parameters, and published models are about 100 times as wide as deep.
            let layers = (total as f64 / 120_000.0).cbrt().round().max(1.0);
            (self.layers, self.hidden) = (layers as u32, (layers * 100.0 / 128.0).ceil() as u32 * 128);
        }
        if self.layers == 0 || self.hidden == 0 {
            return Err(
                "a shape needs layers and hidden, as in layers=80,hidden=8192, or a size such as params=70B".into()
            );
        }
        let or = |size: &mut u32, usual: u32| *size = if *size == 0 { usual } else { *size };
        or(&mut self.heads, self.hidden.div_ceil(128));
        or(&mut self.kv_heads, self.heads);
        or(&mut self.head_dim, self.hidden.div_ceil(self.heads));
        or(&mut self.ffn, if self.gated { self.hidden / 3 } else { self.hidden / 2 }.saturating_mul(8));
        if let Some(latent) = &mut self.latent {
            or(&mut latent.value_dim, self.head_dim);
            if latent.kv_rank == 0 {
                return Err("latent attention needs kv-rank".into());
            }
        }
        let totals =
            self.stated_parameters.zip(self.stated_active_parameters).filter(|(total, active)| total != active);
        if let Some((total, active)) = totals {
            if active > total {
                return Err("active-params is more than params".into());
            }
            if self.experts == 0 {
                // Published models have at most about 60% of their active parameters in routed experts.
                or(&mut self.top_k, 8);
                let experts = f64::from(self.top_k) * (1.0 + (total - active) as f64 / (0.6 * active as f64));
                self.experts = (experts.ceil() as u64).min(LARGEST).next_power_of_two() as u32;
            }
        }
        if self.experts > 0 {
            or(&mut self.moe_layers, self.layers);
            or(&mut self.top_k, self.experts.min(2));
            or(&mut self.expert_ffn, self.ffn);
            self.moe_layers = self.moe_layers.min(self.layers);
            if self.top_k > self.experts {
                return Err(format!("top-k is {}, but there are only {} experts", self.top_k, self.experts));
            }
        }
        if let Some((total, active)) = totals {
            self.size_experts(total as f64, active as f64)?;
        }
        Ok(self)
    }

    /// Makes the experts as wide as it takes for those that a token does not use to be the gap between the totals.
    fn size_experts(&mut self, total: f64, active: f64) -> Result<(), String> {
        let matrices = if self.gated { 3.0 } else { 2.0 };
        let unused = f64::from(self.moe_layers) * f64::from(self.experts.saturating_sub(self.top_k));
        let width = (total - active) / (unused * matrices * f64::from(self.hidden));
        self.expert_ffn = width.round().clamp(1.0, LARGEST as f64) as u32;
        if (self.parameters() / total - 1.0).abs() > 0.02 {
            let (top_k, experts) = (self.top_k, self.experts);
            return Err(format!(
                "params and active-params cannot both hold when a token uses {top_k} of {experts} experts"
            ));
        }
        Ok(())
    }
}

/// A count such as `70B`, `350M` or `7e9`.
fn parameters(key: &str, value: &str) -> Result<u64, String> {
    let lower = value.to_ascii_lowercase();
    let scaled =
        [('m', 1e6), ('b', 1e9), ('t', 1e12)].iter().find_map(|&(unit, by)| Some((lower.strip_suffix(unit)?, by)));
    let (digits, scale) = scaled.unwrap_or((&lower, 1.0));
    let count = digits.parse::<f64>().ok().map(|count| count * scale).filter(|count| (1e3..=1e15).contains(count));
    count
        .map(|count| count.round() as u64)
        .ok_or_else(|| format!("{key} must be a count such as 70B or 350M, not {value:?}"))
}
