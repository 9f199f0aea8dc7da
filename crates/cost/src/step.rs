//! A training step: compute, the traffic that compute does not hide, and the pipeline's bubble.

use crate::collective::{Cost, Pricer};
use crate::compute::{Share, compute};
use crate::layout::Axis;
use crate::{Fabric, Layout, Model, Operation, Placement, Precision, Recompute};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Tensor,
    Context,
    Expert,
    Pipeline,
    Fsdp,
    Data,
}

impl Kind {
    /// The key of this kind in a layout.
    pub fn name(self) -> &'static str {
        match self {
            Kind::Tensor => "tp",
            Kind::Context => "cp",
            Kind::Expert => "ep",
            Kind::Pipeline => "pp",
            Kind::Fsdp => "fsdp",
            Kind::Data => "dp",
        }
    }
}

/// One kind of traffic over a whole step, for a GPU of its slowest group.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Traffic {
    pub kind: Kind,
    /// The widest tier crossed, as an index into `Fabric::links`.
    pub tier: usize,
    pub collectives: f64,
    /// The mean size of a collective's message.
    pub message_bytes: f64,
    /// What one GPU sends in all of them.
    pub bytes: f64,
    pub transfer_s: f64,
    pub latency_s: f64,
    /// What is left of the transfer and the latency once compute has hidden what it can.
    pub exposed_s: f64,
}

impl Traffic {
    pub(crate) fn none(kind: Kind) -> Traffic {
        let tier = usize::MAX;
        Traffic {
            kind,
            tier,
            collectives: 0.0,
            message_bytes: 0.0,
            bytes: 0.0,
            transfer_s: 0.0,
            latency_s: 0.0,
            exposed_s: 0.0,
        }
    }

    /// Adds `times` collectives on messages of `bytes`, and leaves them exposed.
    pub(crate) fn add(&mut self, pricer: &mut Pricer<'_>, operation: Operation, axis: Axis, bytes: f64, times: f64) {
        if axis.count < 2 || bytes <= 0.0 || times <= 0.0 {
            return;
        }
        let cost: Cost = pricer.price(operation, axis, bytes);
        self.message_bytes = (self.message_bytes * self.collectives + bytes * times) / (self.collectives + times);
        self.collectives += times;
        self.tier = self.tier.min(cost.tier);
        self.bytes += cost.bytes * times;
        self.transfer_s += cost.transfer_s * times;
        self.latency_s += cost.latency_s * times;
        self.exposed_s += cost.seconds() * times;
    }

    /// The same on a grid: the outer axis handles what the inner one leaves to each rank.
    fn add_grid(&mut self, pricer: &mut Pricer<'_>, operation: Operation, axes: [Axis; 2], bytes: f64, times: f64) {
        self.add(pricer, operation, axes[0], bytes, times);
        self.add(pricer, operation, axes[1], bytes / axes[0].count as f64, times);
    }

    /// Overlap is never perfect: a collective takes processors and memory bandwidth from the kernels beside it.
    fn hide_behind(&mut self, compute_s: f64, overlap: f64) {
        self.exposed_s -= overlap * self.exposed_s.min(compute_s);
    }
}

/// A predicted step. `step_s` is the sum of compute, bubble, optimizer and each traffic's `exposed_s`.
#[derive(Clone, Debug, PartialEq)]
pub struct Estimate {
    pub step_s: f64,
    pub compute_s: f64,
    pub bubble_s: f64,
    pub optimizer_s: f64,
    pub micro_batches: f64,
    pub(crate) traffic: [Traffic; 6],
}

impl Estimate {
    /// The kinds of traffic that the job has.
    pub fn traffic(&self) -> impl Iterator<Item = &Traffic> {
        self.traffic.iter().filter(|traffic| traffic.collectives > 0.0)
    }
}

/// The predicted seconds of one training step: positive and finite.
pub fn step_seconds(model: &Model, layout: &Layout, fabric: &Fabric, placement: &Placement) -> f64 {
    estimate(model, layout, fabric, placement).step_s
}

/// A training step, term by term. The placement should hold the layout's GPUs; ranks that it lacks cost no distance.
pub fn estimate(model: &Model, layout: &Layout, fabric: &Fabric, placement: &Placement) -> Estimate {
    let counts = model.counts();
    let share = Share::new(model, &counts, layout);
    let work = compute(model, &counts, &share, layout, fabric);
    let pricer = &mut Pricer::new(fabric, placement);
    let overlap = fabric.constants.overlap;
    let micro_batches = model.micro_batches(layout);
    let compute_s = work.micro_s * micro_batches;
    let tp = layout.tp as f64;
    // A stage cannot be cut into more pieces than it has layers.
    let vp = if layout.pp > 1 { (layout.vp as f64).min(share.layers.ceil()) } else { 1.0 };
    let activations = 2.0 * share.tokens * f64::from(model.hidden);
    // Forward, backward, and forward again if it is recomputed.
    let passes = if model.training.recompute == Recompute::Full { 3.0 } else { 2.0 };

    let [mut tensor, expert] = layer_traffic(model, layout, pricer, &share, passes * micro_batches);
    if model.training.tp_overlap {
        tensor.hide_behind(compute_s - work.attention_s * micro_batches, overlap);
    }

    let mut context = Traffic::none(Kind::Context);
    let block = 4.0 * share.tokens * f64::from(model.kv_heads) * f64::from(model.head_dim) / tp;
    let sends = (passes + 1.0) * (layout.cp - 1) as f64 * share.layers * micro_batches;
    context.add(pricer, Operation::Send, layout.context_axis(), block, sends);
    context.hide_behind(work.attention_s * micro_batches, overlap);

    let mut pipeline = Traffic::none(Kind::Pipeline);
    pipeline.add(pricer, Operation::Send, layout.pipeline_axis(), activations / tp, 2.0 * vp * micro_batches);
    pipeline.hide_behind(compute_s, overlap);

    let (mut fsdp, mut data) = (Traffic::none(Kind::Fsdp), Traffic::none(Kind::Data));
    let buckets = model.training.syncs.map_or(share.layers.ceil(), |syncs| f64::from(syncs.max(1)));
    for (parameters, stride, copies) in [
        (share.dense_parameters, layout.tp, share.dense_copies),
        (share.expert_parameters, layout.ep * layout.etp, share.expert_copies),
    ] {
        let (bytes, shards) = (2.0 * parameters, share.weight_shards(copies, layout));
        let layers = share.layers.ceil();
        let gathers = 3.0 * layers * micro_batches;
        fsdp.add_grid(pricer, Operation::Gather, layout.stage_axes(stride, shards), bytes / layers, gathers);
        let replicas = layout.stage_axes(stride * shards, copies / shards);
        data.add_grid(pricer, Operation::AllReduce, replicas, bytes / shards as f64 / buckets, buckets);
    }
    fsdp.hide_behind(compute_s, overlap);
    let busy_s = compute_s + [tensor, context, expert, pipeline, fsdp].iter().map(|kind| kind.exposed_s).sum::<f64>();
    // Gradients are final only in the backward pass of the last micro-batch.
    data.hide_behind(busy_s / micro_batches * 2.0 / 3.0, overlap);

    let traffic = [tensor, context, expert, pipeline, fsdp, data];
    // Filling and draining the pipeline passes through every stage, not only the slowest.
    let mean_stage_s = (busy_s - compute_s) / micro_batches + work.mean_micro_s;
    let bubble_s = mean_stage_s * (layout.pp - 1) as f64 / vp;
    let step_s = (busy_s + bubble_s + data.exposed_s + work.optimizer_s).max(1e-9);
    Estimate { step_s, compute_s, bubble_s, optimizer_s: work.optimizer_s, micro_batches, traffic }
}

/// The tensor and the expert traffic of `passes` passes over a share's layers. Each has two collectives a layer.
pub(crate) fn layer_traffic(
    model: &Model,
    layout: &Layout,
    pricer: &mut Pricer<'_>,
    share: &Share,
    passes: f64,
) -> [Traffic; 2] {
    let activations = 2.0 * share.tokens * f64::from(model.hidden);
    let routed = f64::from(model.top_k) * activations / layout.tp as f64;

    let mut tensor = Traffic::none(Kind::Tensor);
    // An expert layer's MLP is divided by `etp`, not by `tp`.
    let reductions = passes * (2.0 * share.layers - share.moe_layers);
    tensor.add(pricer, Operation::AllReduce, Axis { stride: 1, count: layout.tp }, activations, reductions);
    let gathered = routed * layout.etp as f64;
    tensor.add(
        pricer,
        Operation::AllReduce,
        Axis { stride: 1, count: layout.etp },
        gathered,
        passes * share.moe_layers,
    );

    let mut expert = Traffic::none(Kind::Expert);
    let copies = if pricer.fabric.constants.is_textbook() { 1 } else { model.top_k };
    // FP8 halves the dispatch, and leaves the combine as it is.
    let bytes = routed * if model.training.precision == Precision::Fp8 { 0.75 } else { 1.0 };
    let axis = Axis { stride: layout.etp, count: layout.ep };
    expert.add(pricer, Operation::AllToAll { copies }, axis, bytes, 2.0 * passes * share.moe_layers);
    [tensor, expert]
}
