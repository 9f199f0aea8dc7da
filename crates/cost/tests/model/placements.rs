//! Which of two placements is the faster.

use closeranks_cost::serving::{self, Phase};
use closeranks_cost::{Memory, estimate, step_seconds};

use super::*;

fn seconds(text: &str, fabric: &Fabric, placement: &Placement) -> f64 {
    let layout = layout(text, placement.gpus());
    step_seconds(&Model::typical_for(&layout), &layout, fabric, placement)
}

#[test]
fn eight_and_eight_nodes_beat_fifteen_and_one() {
    let nvl72 = Fabric::new(gpu("GB200"), tiers(&["cluster", "clique", "host"]));
    for (text, fabric, gpus) in
        [("tp=8", &racked(), 8), ("tp=4", &nvl72, 4), ("fsdp=64", &nvl72, 4), ("ep=32", &nvl72, 4)]
    {
        let [even, uneven] =
            [8, 15].map(|first| seconds(text, fabric, &in_racks(gpus, &[(first, 0), (16 - first, 1)])));
        assert!(even < uneven, "{text}: {even} against {uneven}");
    }
}

#[test]
fn a_stage_aligned_to_a_rack_beats_one_that_straddles_unless_the_order_differs() {
    let [aligned, straddling] = [8, 10].map(|first| in_racks(8, &[(first, 0), (16 - first, 1)]));
    assert!(seconds("tp=8,pp=2", &racked(), &aligned) < seconds("tp=8,pp=2", &racked(), &straddling));
    let crossed = |text| {
        let step = estimate(&model("llama3-70b"), &layout(text, 128), &racked(), &aligned);
        [Kind::Tensor, Kind::Pipeline, Kind::Data].map(|kind| traffic(&step, kind).tier)
    };
    assert_eq!(crossed("tp=8,pp=2"), [2, 0, 1]);
    assert_eq!(crossed("tp=8,pp=2,order=tp-cp-ep-pp-dp"), [2, 1, 0]);
}

#[test]
fn a_shuffled_ring_leaves_its_racks_more_often_than_a_sorted_one() {
    let shuffled: Vec<(u32, u32)> = (0..16).map(|host| (1, host % 2)).collect();
    let [sorted, shuffled] =
        [&[(8, 0), (8, 1)], &shuffled[..]].map(|runs| seconds("tp=8", &racked(), &in_racks(8, runs)));
    assert!(sorted < shuffled);
}

#[test]
fn a_host_that_recurs_is_one_host() {
    let mut alternating = Placement::default();
    (0..8).for_each(|rank| alternating.push(1, &[rank % 2]));
    assert_eq!(seconds("tp=8", &racked(), &alternating), seconds("tp=8", &racked(), &on_hosts(&[4, 4])));
}

#[test]
fn a_wider_tier_is_never_faster_by_default() {
    for (gpu, figures) in
        Gpu::presets().iter().flat_map(|gpu| ["", "oversubscription=16", "bandwidth=1"].map(|it| (gpu, it)))
    {
        let mut tiers = tiers(&["cluster", "region", "zone", "block", "rack", "host"]);
        tiers[3] = tiers[3].clone().with(figures).unwrap();
        let fabric = Fabric::new(gpu.clone(), tiers);
        let times = [5, 4, 3, 2, 1, 0].map(|shared| {
            let mut placement = Placement::default();
            placement.push(4, &[0; 5]);
            placement.push(4, &[0, 1, 2, 3, 4].map(|tier| u32::from(tier >= shared)));
            seconds("tp=8", &fabric, &placement)
        });
        assert!(times.is_sorted(), "{} with {figures:?}: {times:?}", gpu.name);
    }
}

#[test]
fn a_mesh_gives_a_small_group_only_its_own_links() {
    let rate = |tp: u32| {
        let (layout, fabric) = (layout(&format!("tp={tp}"), tp.into()), Fabric::new(gpu("MI300X"), Vec::new()));
        let tensor = traffic(&estimate(&model("llama3-8b"), &layout, &fabric, &on_hosts(&[tp])), Kind::Tensor);
        tensor.bytes / tensor.transfer_s
    };
    assert_near(rate(8) / rate(2), 7.0, 1e-9);
}

#[test]
fn packing_fills_each_domain_before_the_next() {
    let mut expected = Placement::default();
    for (gpus, path) in [(8, [0, 0]), (4, [0, 1]), (8, [1, 2]), (1, [1, 3])] {
        expected.push(gpus, &path);
    }
    assert_eq!(Placement::packed(21, &[12, 8]), expected);
}

#[test]
fn absurd_input_gives_a_finite_time() {
    let huge = 1 << 24;
    let layouts = [
        layout("tp=1", 1),
        layout("tp=1", u64::MAX),
        layout("tp=3,cp=5,ep=7,pp=2,fsdp=7,order=tp-pp-dp", 3 * 5 * 7 * 2 * 11),
        layout(&format!("tp={huge},pp={huge},vp={huge},ep={huge},fsdp=1024,order=tp-pp-dp"), 1 << 63),
    ];
    let largest = "layers=1073741824,hidden=1073741824,seq=1073741824,experts=1073741824,micro-batch=1073741824";
    let models =
        [Model::default(), model("layers=1,hidden=1,params=1000"), model(largest), model("deepseek-v3,params=1M")];
    let odd = |figure| Tier {
        bandwidth_gb_s: Some(figure),
        latency_us: Some(figure),
        oversubscription: Some(figure),
        efficiency: Some(figure),
        ..Tier::default()
    };
    let figures = [f64::NAN, f64::INFINITY, -1.0, 0.0, 1e-300, 1e300];
    let mut fabrics: Vec<Fabric> =
        figures.map(|it| Fabric::new(Gpu { tflops: it, nic_gb_s: it, ..gpu("MI300X") }, vec![odd(it); 3])).into();
    fabrics.extend([Vec::new(), tiers(&["clique"])].map(|tiers| Fabric::new(Gpu::default(), tiers)));
    let mut ragged = on_hosts(&[u32::MAX, 0, 3]);
    ragged.push(5, &[]);
    ragged.push(5, &[1, 2, 3, 4]);
    let placements = [Placement::default(), ragged, Placement::packed(50, &[0, 7]), Placement::packed(9, &[])];
    for (layout, model) in layouts.iter().flat_map(|layout| models.iter().map(move |model| (layout, model))) {
        assert!(layout.spans().is_sorted() && Model::typical_for(layout).parameters() > 0.0);
        assert!(Memory::training(model, layout).total().is_finite());
        for (fabric, placement) in fabrics.iter().flat_map(|fabric| placements.iter().map(move |it| (fabric, it))) {
            let decode = serving::forward(Phase::Decode, model, layout, fabric, placement).step_s;
            let step = estimate(model, layout, fabric, placement);
            let finite = (step.step_s + step.compute_s + step.bubble_s + decode).is_finite();
            assert!(finite && step.step_s > 0.0, "{layout} {model:?} {step:?}");
        }
    }
}
