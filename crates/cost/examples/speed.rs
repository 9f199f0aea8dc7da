//! Times `step_seconds` on jobs of several sizes: `cargo run --release -p closeranks-cost --example speed`.

use std::hint::black_box;
use std::time::Instant;

use closeranks_cost::{Fabric, Gpu, LayoutSpec, Model, Placement, Tier, step_seconds};

fn main() -> Result<(), String> {
    let fabric = Fabric::new(Gpu::default(), ["cluster", "block", "rack", "host"].map(Tier::named).into());
    for (layout, gpus) in
        [("tp=8", 8), ("tp=8", 32), ("tp=8,pp=4", 1024), ("tp=8,pp=16", 16384), ("ep=64,pp=16", 16384)]
    {
        let layout = LayoutSpec::parse(layout)?.resolve(gpus)?;
        let (model, placement) = (Model::typical_for(&layout), Placement::packed(gpus, &[1024, 128, 8]));
        let (calls, start) = (4_000_000 / gpus, Instant::now());
        for _ in 0..calls {
            black_box(step_seconds(black_box(&model), &layout, &fabric, &placement));
        }
        println!("{gpus:6} GPUs  {:8.2} us  {layout}", start.elapsed().as_secs_f64() * 1e6 / calls as f64);
    }
    Ok(())
}
