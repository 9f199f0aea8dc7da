//! Layouts, models and GPUs as users write them.

use super::*;

#[test]
fn a_layout_knows_its_spans() {
    let spans = |text, gpus| layout(text, gpus).spans();
    assert_eq!(spans(" TP = 4, cp=2 pp=4", 128), [4, 8, 32]);
    assert_eq!(spans("tp=4,pp=4,order=tp-cp-ep-pp-dp", 128), [4, 16]);
    assert_eq!(spans("tp=2,ep=8,etp=2,fsdp=16", 128), [2, 16, 32]);
    assert_eq!(layout("dp=256,ep=64", 256).expert_span(), 64);
    assert_eq!(layout("tp=8,fsdp=2", 64).to_string(), "tp=8,dp=4,fsdp=2");
    assert_eq!(LayoutSpec::default().resolve(5), Ok(layout("dp=5", 5)));
    assert_eq!(LayoutSpec::parse("tp=4,ep=6,pp=2").unwrap().least_gpus(), 24);
}

#[test]
fn a_bad_layout_says_what_is_wrong() {
    for (text, gpus, message) in [
        ("tp=8,dp=8", 32, "tp=8 x dp=8 is 64 GPUs, but the job has 32"),
        ("tp=8", 12, "tp=8 needs a multiple of 8 GPUs, but the job has 12"),
        ("ep=64,pp=4", 128, "ep=64 needs a multiple of 64 GPUs, but each pipeline stage has 32"),
        ("fdsp=8", 8, "did you mean \"fsdp\"?"),
        ("tp=0", 8, "tp must be a whole number"),
        ("tp=99999999999999999999", 8, "tp must be a whole number"),
        ("tp=2,tp=4", 8, "given twice"),
        ("tp8", 8, "key=degree"),
        ("", 8, "empty"),
        ("order=dp-tp", 8, "not supported"),
        ("tp=1", 0, "at least 1 GPU"),
    ] {
        let error = LayoutSpec::parse(text).and_then(|spec| spec.resolve(gpus)).unwrap_err();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn presets_have_the_sizes_in_their_names() {
    for name in Model::preset_names() {
        let billions = match name {
            "deepseek-v3" => 671.0,
            "mixtral-8x7b" => 46.7,
            "mixtral-8x22b" => 141.0,
            "llama3-1b" => 1.24,
            _ => name.split('-').find_map(|word| word.strip_suffix('b')?.parse().ok()).unwrap(),
        };
        assert_near(model(name).parameters(), billions * 1e9, 0.04);
    }
    assert_near(model("DeepSeek_V3").active_parameters(), 37.6e9, 0.002);
    assert_eq!(model("Llama-3.1-70B, seq=512").training.seq, 512);
    assert_near(model("params=70B").parameters(), 70e9, 1e-9);
}

#[test]
fn both_stated_totals_hold() {
    for (text, total, active, experts) in [
        ("params=671B,active-params=37B", 671e9, 37e9, 256),
        ("params=235B,active-params=22B,experts=128,top-k=8", 235e9, 22e9, 128),
        ("mixtral-8x7b,params=100B,active-params=30B", 100e9, 30e9, 8),
        ("params=8B,active-params=8B", 8e9, 8e9, 0),
    ] {
        let model = model(text);
        assert_near(model.parameters(), total, 0.001);
        assert_near(model.active_parameters(), active, 0.001);
        assert_eq!(model.experts, experts, "{text}");
    }
}

#[test]
fn a_run_keeps_what_its_cells_state() {
    let run = |cells: &[(&str, &'static str)]| {
        let cells = [cells, &[("gpu", "H100"), ("gpus", "64")]].concat();
        closeranks_cost::runs::Run::from_row(|name| Some(cells.iter().find(|cell| cell.0 == name)?.1)).unwrap()
    };
    let sparse = run(&[("params_b", "671"), ("active_params_b", "37")]).model;
    assert_near(sparse.parameters(), 671e9, 0.001);
    assert_near(sparse.active_parameters(), 37e9, 0.001);
    let named = run(&[("model", "llama3-8b,params=16B,zero=0")]).model;
    assert_near(named.parameters(), 16e9, 0.001);
    assert!(!named.training.sharded_optimizer);
    assert_eq!(run(&[("model", "llama3-8b"), ("fsdp", "8")]).layout, layout("fsdp=8,dp=8", 64));
}

#[test]
fn a_bad_model_says_what_is_wrong() {
    for (text, message) in [
        ("lama3-70b", "did you mean \"llama3-70b\"?"),
        ("llama3-70b,sequ=1", "did you mean \"seq\"?"),
        ("layers=80", "needs layers and hidden"),
        ("mixtral-8x7b,top-k=9", "only 8 experts"),
        ("llama3-8b,recompute=ful", "did you mean \"full\"?"),
        ("params=nan", "a count such as 70B"),
        ("params=8B,active-params=37B", "more than params"),
        ("mixtral-8x7b,params=100B,active-params=5B", "cannot both hold"),
        ("mixtral-8x7b,top-k=8,params=100B,active-params=50B", "cannot both hold"),
        ("seq=1,llama3-8b", "must come first"),
    ] {
        let error = Model::parse(text).unwrap_err();
        assert!(error.contains(message), "{text}: {error}");
    }
}

#[test]
fn configs_of_several_families_give_their_parameters() {
    for (json, total, active) in [
        (
            r#"{"model_type": "gpt2", "n_layer": 12, "n_embd": 768, "n_head": 12, "n_inner": null,
                "vocab_size": 50257}"#,
            123.5e6,
            123.5e6,
        ),
        (
            r#"{"model_type": "falcon", "num_hidden_layers": 32, "hidden_size": 4544, "num_attention_heads": 71,
                "multi_query": true, "vocab_size": 65024}"#,
            6.92e9,
            6.92e9,
        ),
        (
            r#"{"model_type": "dbrx", "n_layers": 40, "d_model": 6144, "n_heads": 48, "vocab_size": 100352,
                "attn_config": {"kv_n_heads": 8},
                "ffn_config": {"ffn_hidden_size": 10752, "moe_num_experts": 16, "moe_top_k": 4}}"#,
            131.6e9,
            36.5e9,
        ),
        (
            r#"{"text_config": {"model_type": "llama4_text", "num_hidden_layers": 48, "hidden_size": 5120,
                "num_attention_heads": 40, "num_key_value_heads": 8, "intermediate_size": 8192, "vocab_size": 202048,
                "intermediate_size_mlp": 16384, "num_local_experts": 128, "num_experts_per_tok": 1,
                "interleave_moe_layer_step": 2}}"#,
            400.7e9,
            17.2e9,
        ),
        (
            r#"{"model_type": "qwen", "num_hidden_layers": 32, "hidden_size": 4096, "num_attention_heads": 32,
                "intermediate_size": 22016, "kv_channels": 128, "vocab_size": 151936}"#,
            7.72e9,
            7.72e9,
        ),
        (
            r#"{"model_type": "RefinedWeb", "n_layer": 60, "hidden_size": 8192, "n_head": 128, "n_head_kv": 8,
                "vocab_size": 65024}"#,
            41.3e9,
            41.3e9,
        ),
        (
            r#"{"text_config": {"model_type": "gemma3_text", "num_hidden_layers": 34, "hidden_size": 2560,
                "intermediate_size": 10240}}"#,
            3.88e9,
            3.88e9,
        ),
        (r#"{"model_type": "llava", "text_config": {"model_type": "llama", "vocab_size": 32064}}"#, 6.74e9, 6.74e9),
        (
            r#"{"model_type": "ernie4_5_moe", "num_hidden_layers": 54, "hidden_size": 8192, "num_attention_heads": 64,
                "num_key_value_heads": 8, "intermediate_size": 28672, "moe_intermediate_size": 3584, "moe_k": 8,
                "moe_num_experts": 64, "moe_layer_start_index": 3, "vocab_size": 103424}"#,
            299.5e9,
            47.9e9,
        ),
    ] {
        let model = Model::from_hf_config(json).unwrap();
        assert_near(model.parameters(), total, 0.005);
        assert_near(model.active_parameters(), active, 0.005);
    }
    for (json, message) in [
        ("{", "not JSON"),
        ("[]", "not a JSON object"),
        (r#"{"hidden_size": 8}"#, "no num_hidden_layers"),
        (r#"{"n_layer": 2, "n_embd": -8}"#, "n_embd must be a whole number"),
        (r#"{"n_layer": [], "n_embd": 8}"#, "n_layer must be a whole number"),
        (r#"{"is_encoder_decoder": true}"#, "encoder-decoder"),
    ] {
        assert!(Model::from_hf_config(json).unwrap_err().contains(message), "{json}");
    }
}

#[test]
fn product_labels_name_their_gpu() {
    for (label, name) in [
        ("NVIDIA-H100-80GB-HBM3", Some("H100")),
        ("NVIDIA-A100-SXM4-40GB", Some("A100-40")),
        ("NVIDIA-A100-SXM4-80GB-MIG-3g.40gb", Some("A100")),
        ("Tesla-V100-SXM2-16GB", Some("V100")),
        ("NVIDIA-GB200", Some("GB200")),
        ("AMD_Instinct_MI300X_OAM", Some("MI300X")),
        ("NVIDIA-RTX-A1000", None),
    ] {
        assert_eq!(Gpu::from_product(label).map(|gpu| gpu.name), name, "{label}");
    }
}

#[test]
fn experts_with_no_count_for_each_token_are_refused_rather_than_guessed() {
    let json = r#"{"num_hidden_layers": 4, "hidden_size": 512, "num_attention_heads": 4, "num_local_experts": 8}"#;
    assert!(Model::from_hf_config(json).unwrap_err().contains("num_experts_per_tok"));
}
