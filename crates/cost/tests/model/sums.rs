//! Figures that can be worked out on paper.

use closeranks_cost::serving::{self, Phase};
use closeranks_cost::{Constants, Memory, Network, estimate, step_seconds};

use super::*;

const SEVENTY: &str = "params=70B,layers=80,hidden=8192,seq=8192,batch=1";

fn textbook(gpu: Gpu, names: &[&str]) -> Fabric {
    Fabric::with(gpu, tiers(names), Network::Dedicated, Constants::TEXTBOOK)
}

fn one_nic() -> Gpu {
    Gpu { nic_gb_s: 50.0 / 8.0, gpus_per_nic: 8, ..Gpu::default() }
}

#[test]
fn a_split_tensor_group_has_the_nics_of_its_smaller_side() {
    let cases: [(Gpu, &[u32], f64, f64); 6] = [
        (Gpu::default(), &[8], 0.167, 1.254),
        (Gpu::default(), &[4, 4], 0.376, 1.463),
        (Gpu::default(), &[6, 2], 0.752, 1.839),
        (Gpu::default(), &[7, 1], 1.503, 2.590),
        (one_nic(), &[4, 4], 1.503, 2.590),
        (one_nic(), &[7, 1], 1.503, 2.590),
    ];
    for (gpu, hosts, traffic_s, step_s) in cases {
        let step =
            estimate(&model(SEVENTY), &layout("tp=8", 8), &textbook(gpu, &["cluster", "host"]), &on_hosts(hosts));
        let tensor = traffic(&step, Kind::Tensor);
        assert_eq!(tensor.collectives, 320.0);
        assert_near(tensor.message_bytes, 134e6, 0.002);
        assert_near(tensor.bytes / tensor.collectives, 235e6, 0.001);
        assert_near(tensor.exposed_s, traffic_s, 0.001);
        assert_near(step.compute_s, 1.087, 0.001);
        assert_near(step.step_s, step_s, 0.001);
    }
}

#[test]
fn the_forward_pass_alone_is_half_of_the_traffic() {
    let fabric = textbook(one_nic(), &["cluster", "host"]);
    for (hosts, seconds) in [(&[8][..], 0.0835), (&[4, 4], 0.752)] {
        let pass = serving::forward(Phase::Prefill, &model(SEVENTY), &layout("tp=8", 8), &fabric, &on_hosts(hosts));
        let tensor = traffic(&pass, Kind::Tensor);
        assert_eq!(tensor.collectives, 160.0);
        assert_near(tensor.bytes, 37.6e9, 0.001);
        assert_near(tensor.exposed_s, seconds, 0.001);
    }
}

#[test]
fn between_regions_each_synchronisation_costs_one_round_trip() {
    let fabric = textbook(gpu("A100"), &["cluster", "region", "host"]);
    let data = |gpus: u32| {
        let placement = in_racks(1, &[(gpus / 2, 0), (gpus / 2, 1)]);
        traffic(&estimate(&model("params=2B,syncs=100"), &layout("tp=1", gpus.into()), &fabric, &placement), Kind::Data)
    };
    assert_near(data(2).transfer_s, 0.32, 1e-9);
    assert_near(data(2).exposed_s, 15.32, 1e-9);
    assert_near(data(64).latency_s, 15.0, 1e-9);
}

#[test]
fn leaving_the_node_with_tp_16_costs_a_small_model_25_to_55_percent() {
    let model = model("layers=28,hidden=3072,heads=32,ffn=8192,gated=yes,vocab=131072,micro-batch=16,batch=16");
    let gpu_seconds = |tp: u64| {
        tp as f64 * step_seconds(&model, &layout(&format!("tp={tp}"), tp), &racked(), &Placement::packed(tp, &[64, 8]))
    };
    let drop = 1.0 - gpu_seconds(8) / gpu_seconds(16);
    assert!((0.25..0.55).contains(&drop), "{drop}");
}

#[test]
fn all_to_all_sends_all_but_its_own_nodes_share_through_one_nic() {
    let model = model("layers=1,hidden=1000,experts=16,top-k=2,seq=1000,batch=16");
    let step =
        estimate(&model, &layout("ep=16", 16), &textbook(Gpu::default(), &["cluster", "host"]), &on_hosts(&[8, 8]));
    let expert = traffic(&step, Kind::Expert);
    assert_eq!((expert.collectives, expert.message_bytes), (4.0, 4e6));
    assert_near(expert.transfer_s, 4.0 * 4e6 * 0.5 / 50e9, 1e-9);
}

#[test]
fn the_terms_add_up_and_the_bubble_shrinks_with_virtual_stages() {
    let step =
        |text| estimate(&model("mixtral-8x7b"), &layout(text, 128), &racked(), &Placement::packed(128, &[32, 8]));
    let (plain, interleaved) = (step("tp=2,cp=2,ep=4,pp=4,fsdp=4"), step("tp=2,cp=2,ep=4,pp=4,fsdp=4,vp=4"));
    assert_eq!(plain.traffic().count(), 6);
    let exposed: f64 = plain.traffic().map(|traffic| traffic.exposed_s).sum();
    assert_near(plain.compute_s + exposed + plain.bubble_s + plain.optimizer_s, plain.step_s, 1e-12);
    assert_near(interleaved.bubble_s, plain.bubble_s / 4.0, 0.02);
}

#[test]
fn adam_takes_16_bytes_a_parameter_until_it_is_sharded() {
    let state =
        |text, gpus| Memory { activations: 0.0, ..Memory::training(&model(SEVENTY), &layout(text, gpus)) }.total();
    assert_near(state("tp=8", 8), 70e9 * 16.0 / 8.0, 1e-9);
    assert_near(state("tp=8,dp=4", 32), 70e9 * (4.0 + 12.0 / 4.0) / 8.0, 1e-9);
    assert_near(state("fsdp=64", 64), 70e9 * 16.0 / 64.0, 1e-9);
}

#[test]
fn decoding_reads_the_weights_and_a_cache_divides_by_its_heads() {
    let (model, fabric) = (model("llama3-70b,seq=1000,batch=1"), racked());
    let pass = serving::forward(Phase::Decode, &model, &layout("tp=8", 8), &fabric, &on_hosts(&[8]));
    assert_near(pass.compute_s, 70e9 * 2.0 / 8.0 / 3350e9, 0.01);
    let cache = |text, gpus| serving::kv_bytes_per_gpu(&model, &layout(text, gpus));
    assert_eq!(cache("tp=1", 1), 1000.0 * 80.0 * 2.0 * 8.0 * 128.0 * 2.0);
    assert_eq!([cache("tp=8", 8), cache("tp=16", 16)], [cache("tp=1", 1) / 8.0; 2]);
    let fabric = textbook(Gpu::default(), &["cluster", "host"]);
    assert_near(serving::kv_transfer_seconds(&model, &layout("tp=8", 8), &fabric.links()[0]), 40.96e6 / 50e9, 1e-9);
}
