//! Common models, by name.

use super::Model;
use crate::{Layout, words};

/// Shapes in the syntax that users write. The first name of each is the one shown.
const PRESETS: [(&[&str], &str); 17] = [
    (&["gpt3-1.3b"], "layers=24,hidden=2048,heads=16,vocab=50257,tied=yes,seq=2048"),
    (&["gpt3-13b"], "layers=40,hidden=5120,heads=40,vocab=50257,tied=yes,seq=2048"),
    (&["gpt3-175b", "gpt3"], "layers=96,hidden=12288,heads=96,vocab=50257,tied=yes,seq=2048"),
    (&["llama2-7b"], "layers=32,hidden=4096,heads=32,ffn=11008,gated=yes,vocab=32000"),
    (&["llama2-13b"], "layers=40,hidden=5120,heads=40,ffn=13824,gated=yes,vocab=32000"),
    (&["llama2-70b"], "layers=80,hidden=8192,heads=64,kv-heads=8,ffn=28672,gated=yes,vocab=32000"),
    (
        &["llama3-1b", "llama3.2-1b"],
        "layers=16,hidden=2048,heads=32,kv-heads=8,ffn=8192,gated=yes,vocab=128256,tied=yes",
    ),
    (
        &["llama3-8b", "llama3.1-8b", "llama-8b"],
        "layers=32,hidden=4096,heads=32,kv-heads=8,ffn=14336,gated=yes,vocab=128256,seq=8192",
    ),
    (
        &["llama3-70b", "llama3.1-70b", "llama3.3-70b", "llama-70b"],
        "layers=80,hidden=8192,heads=64,kv-heads=8,ffn=28672,gated=yes,vocab=128256,seq=8192",
    ),
    (
        &["llama3-405b", "llama3.1-405b", "llama-405b"],
        "layers=126,hidden=16384,heads=128,kv-heads=8,ffn=53248,gated=yes,vocab=128256,seq=8192",
    ),
    (&["qwen3-32b"], "layers=64,hidden=5120,heads=64,kv-heads=8,head-dim=128,ffn=25600,gated=yes,vocab=151936"),
    (&["mixtral-8x7b"], "layers=32,hidden=4096,heads=32,kv-heads=8,ffn=14336,gated=yes,vocab=32000,experts=8,top-k=2"),
    (&["mixtral-8x22b"], "layers=56,hidden=6144,heads=48,kv-heads=8,ffn=16384,gated=yes,vocab=32768,experts=8,top-k=2"),
    (
        &["qwen3-30b-a3b"],
        "layers=48,hidden=2048,heads=32,kv-heads=4,head-dim=128,gated=yes,vocab=151936,experts=128,top-k=8,\
         expert-ffn=768",
    ),
    (
        &["qwen3-235b-a22b", "qwen3-235b"],
        "layers=94,hidden=4096,heads=64,kv-heads=4,head-dim=128,gated=yes,vocab=151936,experts=128,top-k=8,\
         expert-ffn=1536",
    ),
    (
        &["gpt-oss-120b"],
        "layers=36,hidden=2880,heads=64,kv-heads=8,head-dim=64,gated=yes,vocab=201088,experts=128,top-k=4,\
         expert-ffn=2880",
    ),
    (
        &["deepseek-v3", "deepseek-r1"],
        "layers=61,hidden=7168,heads=128,head-dim=128,ffn=18432,gated=yes,vocab=129280,moe-layers=58,experts=256,\
         top-k=8,expert-ffn=2048,shared-ffn=2048,query-rank=1536,kv-rank=512,rope-dim=64",
    ),
];

/// The name and shape of the preset that `name` means.
pub(super) fn find(name: &str) -> Result<(&'static str, &'static str), String> {
    let wanted = words::squeezed(name);
    let found = PRESETS.iter().find(|(names, _)| names.iter().any(|name| words::squeezed(name) == wanted));
    found.map(|(names, shape)| (names[0], *shape)).ok_or_else(|| words::unknown("model", name, Model::preset_names()))
}

impl Model {
    pub fn preset_names() -> impl Iterator<Item = &'static str> {
        PRESETS.iter().map(|(names, _)| names[0])
    }

    /// A plausible model for a job that states only its layout: one that needs about that many GPUs for each copy.
    pub fn typical_for(layout: &Layout) -> Model {
        let name = match (layout.ep > 1, layout.pp * layout.tp.max(layout.expert_span())) {
            (true, ..=16) => "qwen3-30b-a3b",
            (true, ..=64) if layout.ep <= 128 => "qwen3-235b-a22b",
            (true, _) => "deepseek-v3",
            (false, 1) if layout.gpus() < 4 => "llama3-1b",
            (false, ..=4) => "llama3-8b",
            (false, ..=16) => "qwen3-32b",
            (false, ..=63) => "llama3-70b",
            (false, _) => "llama3-405b",
        };
        let mut model = Model::parse(name).expect("the presets parse");
        // Context parallelism exists for long sequences.
        model.training.seq = model.training.seq.max(u32::try_from(4096 * layout.cp).unwrap_or(u32::MAX));
        model
    }
}
