//! Reads a Hugging Face `config.json`. Each family has its own names for the same few sizes.

use serde_json::{Map, Value};

use super::{Latent, Model};

const LAYERS: &[&str] = &["num_hidden_layers", "n_layer", "n_layers", "num_layers"];
const HIDDEN: &[&str] = &["hidden_size", "n_embd", "d_model", "n_embed", "dim"];
const EXPERTS: &[&str] = &["num_local_experts", "n_routed_experts", "num_experts", "moe_num_experts"];
/// Where multimodal models keep their language model.
const NESTS: [&str; 4] = ["text_config", "llm_config", "language_config", "thinker_config"];
/// Families whose MLP has two matrices. Nearly all newer ones have three.
const UNGATED: &[&str] = &[
    "gpt2",
    "gptj",
    "gpt_neo",
    "gpt_neox",
    "gpt_bigcode",
    "opt",
    "bloom",
    "falcon",
    "mpt",
    "phi",
    "starcoder2",
    "bert",
    "roberta",
    "nemotron",
    "codegen",
    "persimmon",
    "apertus",
    "arcee",
    "RefinedWeb",
    "RefinedWebModel",
    "distilbert",
    "xlm-roberta",
    "vit",
];
/// Families that tie their embeddings unless they say otherwise.
const TIED: &[&str] = &[
    "gpt2",
    "gpt_neo",
    "gpt_bigcode",
    "opt",
    "bloom",
    "falcon",
    "mpt",
    "starcoder2",
    "bert",
    "roberta",
    "gemma",
    "gemma2",
    "gemma3_text",
    "cohere",
    "cohere2",
    "RefinedWeb",
    "RefinedWebModel",
    "distilbert",
    "xlm-roberta",
];
/// A nested config omits the sizes that are its family's defaults: layers, hidden, heads, KV heads, a head's width, the
/// MLP's, and the vocabulary. Zero follows from the others.
const OMITTED: [(&str, [u32; 7]); 3] = [
    ("llama", [32, 4096, 32, 0, 0, 11_008, 32_000]),
    ("mistral", [32, 4096, 32, 8, 0, 14_336, 32_000]),
    ("gemma3_text", [26, 2304, 8, 4, 256, 9216, 262_208]),
];

struct Config<'a>(&'a Map<String, Value>);

impl Config<'_> {
    /// The first of `keys` that is set, here or in the sections that MPT and DBRX use.
    fn get(&self, keys: &[&'static str]) -> Option<(&'static str, &Value)> {
        let sections = ["attn_config", "ffn_config"].map(|name| self.0.get(name).and_then(Value::as_object));
        let maps = || std::iter::once(self.0).chain(sections.into_iter().flatten());
        keys.iter()
            .find_map(|key| maps().find_map(|map| map.get(*key).filter(|value| !value.is_null())).map(|v| (*key, v)))
    }

    /// Zero if none of `keys` is set. A list has a size for each layer, and counts as their mean.
    fn size(&self, keys: &[&'static str]) -> Result<u32, String> {
        let Some((key, value)) = self.get(keys) else { return Ok(0) };
        let size = match value {
            Value::Array(each) => {
                each.iter().map(Value::as_f64).sum::<Option<f64>>().map(|sum| (sum / each.len() as f64).round())
            }
            value => value.as_f64(),
        };
        let size = size.filter(|size| size.fract() == 0.0 && (0.0..=1e9).contains(size));
        size.map(|size| size as u32).ok_or_else(|| format!("{key} must be a whole number up to a billion, not {value}"))
    }

    fn flag(&self, key: &'static str) -> Option<bool> {
        self.get(&[key])?.1.as_bool()
    }
}

impl Model {
    /// The language model of a Hugging Face `config.json`. Norms, biases and vision towers are not counted.
    pub fn from_hf_config(json: &str) -> Result<Model, String> {
        let root: Value =
            serde_json::from_str(json.trim_start_matches('\u{feff}')).map_err(|error| format!("not JSON: {error}"))?;
        let top = Config(root.as_object().ok_or("not a model's config.json: it is not a JSON object")?);
        let mut config = Config(top.0);
        while let Some(nested) = NESTS.iter().find_map(|nest| config.0.get(*nest)?.as_object()) {
            config = Config(nested);
        }
        if config.flag("is_encoder_decoder") == Some(true) {
            return Err("encoder-decoder models are not supported; give a shape such as params=11B instead".into());
        }
        let family = config.0.get("model_type").and_then(Value::as_str).unwrap_or("custom");
        let one_kv_head =
            config.flag("multi_query") == Some(true) && config.flag("new_decoder_architecture") != Some(true);
        let mut model = Model {
            name: family.into(),
            layers: config.size(LAYERS)?,
            hidden: config.size(HIDDEN)?,
            heads: config.size(&["num_attention_heads", "n_head", "n_heads", "num_heads"])?,
            kv_heads: match one_kv_head {
                true => 1,
                false => config.size(&[
                    "num_key_value_heads",
                    "num_kv_heads",
                    "n_kv_heads",
                    "kv_n_heads",
                    "n_head_kv",
                    "multi_query_group_num",
                ])?,
            },
            head_dim: config.size(&["qk_nope_head_dim", "head_dim", "kv_channels"])?,
            ffn: config.size(&[
                "intermediate_size_mlp",
                "intermediate_size",
                "n_inner",
                "ffn_dim",
                "ffn_hidden_size",
                "d_ff",
            ])?,
            gated: !UNGATED.contains(&family),
            vocab: config.size(&["vocab_size", "padded_vocab_size"])?,
            tied: config
                .flag("tie_word_embeddings")
                .or(top.flag("tie_word_embeddings"))
                .unwrap_or(TIED.contains(&family)),
            ..Model::default()
        };
        if !std::ptr::eq(config.0, top.0) {
            fill_omitted(family, &mut model);
        }
        for (size, keys) in [(model.layers, LAYERS), (model.hidden, HIDDEN)] {
            if size == 0 {
                return Err(format!("the config has no {} (nor {})", keys[0], keys[1..].join(", ")));
            }
        }
        // The first Qwen states the width of its gate and its up projection together.
        if family == "qwen" {
            model.ffn /= 2;
        }
        if let kv_rank @ 1.. = config.size(&["kv_lora_rank"])? {
            model.latent = Some(Latent {
                query_rank: config.size(&["q_lora_rank"])?,
                kv_rank,
                rope_dim: config.size(&["qk_rope_head_dim"])?,
                value_dim: config.size(&["v_head_dim"])?,
            });
        }
        if let experts @ 2.. = config.size(EXPERTS)? {
            model.experts = experts;
            read_experts(&config, family, &mut model)?;
        }
        model.completed()
    }
}

fn fill_omitted(family: &str, model: &mut Model) {
    let Some((_, defaults)) = OMITTED.iter().find(|(name, _)| *name == family) else { return };
    let Model { layers, hidden, heads, kv_heads, head_dim, ffn, vocab, .. } = model;
    for (size, default) in [layers, hidden, heads, kv_heads, head_dim, ffn, vocab].into_iter().zip(defaults) {
        if *size == 0 {
            *size = *default;
        }
    }
}

fn read_experts(config: &Config<'_>, family: &str, model: &mut Model) -> Result<(), String> {
    model.top_k = config.size(&[
        "num_experts_per_tok",
        "num_experts_per_token",
        "experts_per_token",
        "moe_top_k",
        "moe_topk",
        "moe_k",
        "top_k_experts",
        "num_selected_experts",
    ])?;
    if model.top_k == 0 {
        return Err("it has experts but does not say how many a token visits; add num_experts_per_tok".into());
    }
    model.expert_ffn = config.size(&["moe_intermediate_size", "intermediate_size", "ffn_hidden_size"])?;
    // Llama 4 always has one shared expert, and does not say so.
    let shared = config.size(&["n_shared_experts", "num_shared_experts", "moe_num_shared_experts"])?;
    let shared = shared.max(family.starts_with("llama4").into());
    model.shared_ffn = match config.size(&["shared_expert_intermediate_size", "shared_intermediate_size"])? {
        0 => shared.saturating_mul(model.expert_ffn),
        width => width,
    };
    let listed = config.0.get("mlp_only_layers").and_then(Value::as_array).map_or(0, |layers| layers.len() as u32);
    let dense =
        config.size(&["first_k_dense_replace", "num_dense_layers", "moe_layer_start_index"])?.saturating_add(listed);
    let every = config.size(&[
        "decoder_sparse_step",
        "interleave_moe_layer_step",
        "expert_layer_period",
        "moe_layer_interval",
        "moe_layer_freq",
    ])?;
    model.moe_layers = match config.0.get("moe_layer_freq").and_then(Value::as_array) {
        Some(marks) => marks.iter().filter(|mark| mark.as_u64() == Some(1)).count() as u32,
        None => model.layers.saturating_sub(dense) / every.max(1),
    };
    if model.moe_layers == 0 {
        model.experts = 0;
    }
    Ok(())
}
