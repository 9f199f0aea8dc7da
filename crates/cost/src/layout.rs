//! How a job divides its GPUs among the kinds of parallelism, and which ranks therefore talk to each other.

use std::fmt;

use crate::words;

const KEYS: [&str; 9] = ["tp", "cp", "ep", "etp", "pp", "vp", "dp", "fsdp", "order"];
/// Small enough that the product of five degrees fits in 128 bits.
const LARGEST_DEGREE: u64 = 1 << 24;

/// A layout as written, before the job's size is known.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct LayoutSpec {
    /// Its `dp` counts only if `dp_stated`.
    layout: Layout,
    dp_stated: bool,
}

/// A layout whose degrees multiply to the job's GPUs.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Layout {
    pub(crate) tp: u64,
    pub(crate) cp: u64,
    pub(crate) ep: u64,
    pub(crate) etp: u64,
    pub(crate) pp: u64,
    pub(crate) vp: u64,
    pub(crate) dp: u64,
    pub(crate) fsdp: u64,
    pipeline_before_data: bool,
}

/// Groups of `count` ranks that are `stride` apart. Each aligned run of `stride * count` ranks holds `stride` groups.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Axis {
    pub stride: u64,
    pub count: u64,
}

impl Default for LayoutSpec {
    fn default() -> Self {
        let layout = Layout { tp: 1, cp: 1, ep: 1, etp: 1, pp: 1, vp: 1, dp: 1, fsdp: 1, pipeline_before_data: false };
        LayoutSpec { layout, dp_stated: false }
    }
}

impl LayoutSpec {
    /// Reads a list such as `tp=8,pp=4,dp=16`.
    pub fn parse(text: &str) -> Result<LayoutSpec, String> {
        let mut spec = LayoutSpec::default();
        let pairs = words::pairs(text)?;
        if pairs.is_empty() {
            return Err("the layout is empty; write degrees such as tp=8,pp=4".into());
        }
        for (key, value) in &pairs {
            let layout = &mut spec.layout;
            let degree = match key.as_str() {
                "tp" => &mut layout.tp,
                "cp" => &mut layout.cp,
                "ep" => &mut layout.ep,
                "etp" => &mut layout.etp,
                "pp" => &mut layout.pp,
                "vp" => &mut layout.vp,
                "dp" => &mut layout.dp,
                "fsdp" => &mut layout.fsdp,
                "order" => {
                    layout.pipeline_before_data = pipeline_before_data(value)?;
                    continue;
                }
                "" => return Err(format!("{value:?} is not of the form key=degree, such as tp=8")),
                _ => return Err(words::unknown("key", key, KEYS)),
            };
            *degree = words::whole(key, value, 1, LARGEST_DEGREE)?;
            spec.dp_stated |= key == "dp";
        }
        Ok(spec)
    }

    /// The same with `dp` left to follow from the job's size, as it does for an elastic job.
    pub fn with_any_dp(self) -> LayoutSpec {
        LayoutSpec { layout: Layout { dp: 1, ..self.layout }, dp_stated: false }
    }

    /// The fewest GPUs that the layout can run on.
    pub fn least_gpus(&self) -> u64 {
        let Layout { tp, cp, ep, etp, pp, dp, fsdp, .. } = self.layout;
        let stage = [cp, dp, fsdp].into_iter().fold(tp, u64::saturating_mul);
        if self.dp_stated { stage } else { common_multiple(stage, ep * etp) }.saturating_mul(pp)
    }

    /// The layout on a job of `gpus` GPUs. An omitted `dp` is whatever remains.
    pub fn resolve(&self, gpus: u64) -> Result<Layout, String> {
        let mut layout = self.layout;
        let Layout { tp, cp, ep, etp, pp, dp, fsdp, .. } = layout;
        let factors = [("tp", tp), ("cp", cp), ("pp", pp), ("dp", dp), ("fsdp", fsdp)];
        let product: u128 = factors.iter().map(|(_, degree)| u128::from(*degree)).product();
        let stated = || {
            let shown = factors.iter().filter(|(key, degree)| *degree > 1 || (*key == "dp" && self.dp_stated));
            shown.map(|(key, degree)| format!("{key}={degree}")).collect::<Vec<_>>().join(" x ")
        };
        let unit = if product == 1 { "GPU" } else { "GPUs" };
        if gpus == 0 && product == 1 {
            return Err("a layout needs at least 1 GPU, but the job has 0".into());
        } else if product > u128::from(gpus) || (self.dp_stated && product != u128::from(gpus)) {
            return Err(format!("{} is {product} {unit}, but the job has {gpus}", stated()));
        } else if !gpus.is_multiple_of(product as u64) {
            return Err(format!("{} needs a multiple of {product} GPUs, but the job has {gpus}", stated()));
        }
        layout.dp *= gpus / product as u64;
        if !(gpus / pp).is_multiple_of(ep * etp) {
            let group = if etp > 1 { format!("ep={ep} x etp={etp}") } else { format!("ep={ep}") };
            let whole = if pp > 1 { "each pipeline stage" } else { "the job" };
            return Err(format!("{group} needs a multiple of {} GPUs, but {whole} has {}", ep * etp, gpus / pp));
        }
        Ok(layout)
    }
}

fn pipeline_before_data(order: &str) -> Result<bool, String> {
    let places = [("tp", 0), ("cp", 1), ("ep", 2), ("dp", 3), ("fsdp", 3), ("pp", 4)];
    let named = order.split('-').map(|axis| words::choose("axis", axis, &places)).collect::<Result<Vec<u8>, _>>()?;
    let data_last = |place: &u8| if *place == 3 { 5 } else { *place };
    if named.is_sorted() {
        Ok(false)
    } else if named.iter().map(data_last).is_sorted() {
        Ok(true)
    } else {
        Err(format!("the order {order:?} is not supported; use tp-cp-ep-dp-pp or tp-cp-ep-pp-dp, fastest axis first"))
    }
}

fn common_multiple(a: u64, b: u64) -> u64 {
    let (mut divisor, mut rest) = (a, b);
    while rest > 0 {
        (divisor, rest) = (rest, divisor % rest);
    }
    (a / divisor).saturating_mul(b)
}

impl Layout {
    pub fn gpus(&self) -> u64 {
        self.tp * self.cp * self.pp * self.data_degree()
    }

    /// How many copies of the model see different data: `dp` times `fsdp`.
    pub fn data_degree(&self) -> u64 {
        self.dp * self.fsdp
    }

    /// The length of the aligned runs of consecutive GPUs that are tensor-parallel groups.
    pub fn tensor_span(&self) -> u64 {
        self.tp
    }

    /// The length of the aligned runs of consecutive GPUs that hold whole expert-parallel groups.
    pub fn expert_span(&self) -> u64 {
        if self.ep > 1 { self.ep * self.etp } else { 1 }
    }

    /// The lengths of the aligned runs at which an axis ends, ascending, without 1 and the whole job.
    pub fn spans(&self) -> Vec<u64> {
        let shards = self.stage_axes(self.tp, self.cp * self.fsdp).map(|axis| axis.stride.saturating_mul(axis.count));
        let shard =
            if self.fsdp > 1 { shards[usize::from(self.tp * self.cp * self.fsdp > self.stage_run())] } else { 1 };
        let run = self.stage_run();
        let mut spans = vec![self.tp, self.tp * self.cp, self.expert_span(), shard, run, run * self.pp];
        spans.retain(|&span| span > 1 && span < self.gpus() && self.gpus().is_multiple_of(span));
        spans.sort_unstable();
        spans.dedup();
        spans
    }

    pub(crate) fn stage_gpus(&self) -> u64 {
        self.gpus() / self.pp
    }

    /// How many consecutive ranks belong to one pipeline stage.
    fn stage_run(&self) -> u64 {
        if self.pipeline_before_data && self.pp > 1 {
            common_multiple(self.tp * self.cp, self.ep * self.etp)
        } else {
            self.stage_gpus()
        }
    }

    pub(crate) fn context_axis(&self) -> Axis {
        Axis { stride: self.tp, count: self.cp }
    }

    pub(crate) fn pipeline_axis(&self) -> Axis {
        Axis { stride: self.stage_run(), count: self.pp }
    }

    /// Groups of `count` GPUs that are `stride` apart among the GPUs of one stage. Where the other stages lie in
    /// between, such a group is a grid: the inner axis comes first, then the outer one.
    pub(crate) fn stage_axes(&self, stride: u64, count: u64) -> [Axis; 2] {
        let run = self.stage_run();
        let inner = (run / stride).clamp(1, count.max(1));
        let outer = Axis { stride: stride.max(run).saturating_mul(self.pp), count: count.div_ceil(inner) };
        [Axis { stride, count: inner }, outer]
    }
}

impl fmt::Display for Layout {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let degrees = [self.tp, self.cp, self.ep, self.etp, self.pp, self.vp, self.dp, self.fsdp];
        let shown = KEYS.iter().zip(degrees).filter(|(key, degree)| *degree > 1 || (**key == "dp" && self.gpus() == 1));
        f.write_str(&shown.map(|(key, degree)| format!("{key}={degree}")).collect::<Vec<_>>().join(","))?;
        if self.pipeline_before_data { f.write_str(",order=tp-cp-ep-pp-dp") } else { Ok(()) }
    }
}
