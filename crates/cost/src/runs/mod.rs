//! Training runs described by the rows of a table: predicting them, scoring the predictions, and fitting constants.

mod fit;
mod score;

pub use fit::{fit, leave_one_source_out};
pub use score::{Score, constant_mfu};

use crate::{Constants, Fabric, Gpu, Layout, LayoutSpec, Model, Network, Placement, Tier, step_seconds, words};

/// Columns that set the key of the same name in a model.
const MODEL_COLUMNS: [&str; 19] = [
    "layers",
    "hidden",
    "heads",
    "kv_heads",
    "head_dim",
    "ffn",
    "gated",
    "vocab",
    "moe_layers",
    "experts",
    "top_k",
    "expert_ffn",
    "shared_ffn",
    "seq_len",
    "global_batch",
    "micro_batch",
    "precision",
    "recompute",
    "tp_overlap",
];
const MOST_GPUS: u64 = 1 << 20;

/// One job on one cluster. Its placement is taken to be packed, since published runs do not give it.
#[derive(Clone, Debug, PartialEq)]
pub struct Run {
    pub id: String,
    /// Who measured it. Validation leaves out one source at a time.
    pub source: String,
    /// Runs of one source that share this label are one job under different layouts or hardware.
    pub same_job: String,
    pub model: Model,
    pub layout: Layout,
    pub gpu: Gpu,
    pub network: Network,
    pub measured_s: Option<f64>,
    placement: Placement,
}

impl Run {
    /// Every column that a run is read from.
    pub fn columns() -> impl Iterator<Item = &'static str> {
        let others = [
            "id",
            "source",
            "same_job",
            "model",
            "params_b",
            "active_params_b",
            "gpu",
            "gpus",
            "gpus_per_node",
            "domain_gpus",
            "node_nic_gbps",
            "fabric",
            "tp",
            "cp",
            "ep",
            "etp",
            "pp",
            "vp",
            "dp",
            "fsdp",
            "zero",
            "step_s",
            "tokens_s_gpu",
        ];
        others.into_iter().chain(MODEL_COLUMNS)
    }

    /// The column that a heading may be a misspelling of.
    pub fn column_near(heading: &str) -> Option<&'static str> {
        let heading = words::squeezed(heading);
        if heading.len() < 4 || Run::columns().any(|name| words::squeezed(name) == heading) {
            return None;
        }
        let aliases = [("batch", "global_batch"), ("batchsize", "global_batch"), ("seqlength", "seq_len")];
        let alias = aliases.into_iter().find(|(alias, _)| *alias == heading).map(|(_, name)| name);
        alias.or_else(|| Run::columns().find(|name| strsim::damerau_levenshtein(&words::squeezed(name), &heading) == 1))
    }

    /// Whether a column of `columns` holds a number.
    pub fn is_numeric(column: &str) -> bool {
        let words =
            ["id", "source", "same_job", "model", "gpu", "fabric", "precision", "recompute", "gated", "tp_overlap"];
        !words.contains(&column)
    }

    /// Reads a row, given as the text of each column that it has. Empty cells take defaults.
    pub fn from_row<'a>(cell: impl Fn(&str) -> Option<&'a str>) -> Result<Run, String> {
        let cell = |column: &str| cell(column).map(str::trim).filter(|text| !text.is_empty());
        let number = |column: &str| {
            let parsed = cell(column).map(|text| {
                let number = text.parse::<f64>().ok().filter(|number| (1e-9..1e12).contains(number));
                number.ok_or_else(|| format!("{column} must be a number above zero, not {text:?}"))
            });
            parsed.transpose()
        };
        let whole = |column: &str| cell(column).map(|text| words::whole(column, text, 1, MOST_GPUS)).transpose();

        let mut model = match (cell("layers"), cell("model")) {
            (None, Some(name)) if cell("params_b").is_none() => Model::parse(name)?,
            (_, name) => Model { name: name.unwrap_or("custom").into(), ..Model::default() },
        };
        for (column, text) in MODEL_COLUMNS.iter().filter_map(|column| Some((*column, cell(column)?))) {
            let key = match column {
                "seq_len" => "seq".into(),
                "global_batch" => "batch".into(),
                _ => column.replace('_', "-"),
            };
            model.set(&key, text).map_err(|error| error.replacen(&key, column, 1))?;
        }
        let (total_b, active_b) = (number("params_b")?, number("active_params_b")?);
        model.stated_parameters = total_b.map(|billions| (billions * 1e9) as u64).or(model.stated_parameters);
        // Totals this far apart mean experts, even if the row describes none.
        if let Some((_, active)) =
            total_b.zip(active_b).filter(|(total, active)| model.experts == 0 && *active < 0.8 * total)
        {
            model.stated_active_parameters = Some((active * 1e9) as u64);
        }
        let zero = cell("zero").map(|text| words::whole("zero", text, 0, 3)).transpose()?;
        model.training.sharded_optimizer = zero.map_or(model.training.sharded_optimizer, |stage| stage > 0);
        let mut model = model.completed()?;
        settle_totals(&mut model, active_b);

        let mut gpu = Gpu::parse(cell("gpu").ok_or("gpu is missing")?)?;

        if let Some(gpus) = whole("gpus_per_node")? {
            gpu = gpu.in_nodes_of(gpus as u32);
        }
        gpu.domain_gpus = whole("domain_gpus")?.map_or(gpu.domain_gpus, |gpus| gpus as u32);
        gpu.nic_gb_s = number("node_nic_gbps")?.map_or(gpu.nic_gb_s, |gbps| gbps / 8.0 / f64::from(gpu.gpus_per_node));

        let gpus = whole("gpus")?.ok_or("gpus is missing")?;
        let degrees = ["tp", "cp", "ep", "etp", "pp", "vp", "fsdp", "dp"]
            .map(|key| Ok(format!("{key}={}", whole(key)?.unwrap_or(1))));
        let degrees = degrees.into_iter().collect::<Result<Vec<String>, String>>()?;
        let stated = if cell("dp").is_some() { &degrees[..] } else { &degrees[..7] };
        let mut layout = LayoutSpec::parse(&stated.join(","))?.resolve(gpus)?;
        if zero == Some(3) && layout.fsdp == 1 {
            (layout.dp, layout.fsdp) = (1, layout.dp);
        }

        let tokens_per_gpu = model.tokens_per_step(&layout) / gpus as f64;
        let text = |column| cell(column).unwrap_or_default().to_owned();
        Ok(Run {
            id: text("id"),
            source: text("source"),
            same_job: text("same_job"),
            network: cell("fabric").map_or(Ok(Network::Dedicated), Network::parse)?,
            measured_s: number("step_s")?.or(number("tokens_s_gpu")?.map(|rate| tokens_per_gpu / rate)),
            // Only NVLink domains are told apart, so each can stand as one large host.
            placement: Placement::packed(gpus, &[gpu.usable_domain_gpus()]),
            model,
            layout,
            gpu,
        })
    }

    pub fn predict(&self, constants: &Constants) -> f64 {
        let tiers = vec![Tier::named("cluster"), Tier::named("domain")];
        let fabric = Fabric::with(self.gpu.clone(), tiers, self.network, *constants);
        step_seconds(&self.model, &self.layout, &fabric, &self.placement)
    }
}

/// The totals of a table are rounded, so they count only where they say something that the shape does not: tied
/// embeddings, or attention of another kind.
fn settle_totals(model: &mut Model, active_billions: Option<f64>) {
    let stated = model.stated_parameters.take().map(|total| total as f64);
    let stated_active = active_billions.map(|billions| billions * 1e9);
    let count: fn(&Model) -> f64 = if stated_active.is_some() { Model::active_parameters } else { Model::parameters };
    let Some(total) = stated_active.or(stated) else { return };
    for tied in [model.tied, !model.tied] {
        let candidate = Model { tied, ..model.clone() };
        if (count(&candidate) - total).abs() < 0.01e9 {
            *model = candidate;
            return;
        }
    }
    model.stated_parameters = stated.map(|total| total as u64);
    model.stated_active_parameters = stated_active.map(|total| total as u64);
}
