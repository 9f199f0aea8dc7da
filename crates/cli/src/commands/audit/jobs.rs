//! The running jobs that are spread wider than they need be, and what fragmentation costs.

use std::collections::BTreeSet;

use closeranks_cost::{Gpu, LayoutSpec};
use closeranks_engine::text::counted;
use closeranks_engine::{Audited, GPU_PRODUCT_LABELS, Gang, Lie, Millis, Name, Whole, Work, World};
use serde::Serialize;

use crate::report::Time;

/// A job in as few domains as it needs is listed if the order of its ranks slows it by this factor.
const NOTABLE: f64 = 1.05;
const SHARDED: &str = "fsdp";
/// A common layout that suffers far more from a split, to show how much hangs on the one that is assumed.
pub const TIGHT: &str = "tp=8";
const HOUR: f64 = 3_600_000.0;

#[derive(Clone)]
pub struct Assumption {
    pub name: String,
    /// `None` is sharded over all of a job's GPUs, as is a job whose size the layout does not fit.
    pub layout: Option<LayoutSpec>,
}

#[derive(Serialize)]
pub struct Cluster {
    pub topology: Name,
    /// The most wasteful first.
    pub jobs: Vec<Job>,
    /// The other jobs that span nodes.
    pub compact_jobs: Vec<Job>,
    pub wasted_gpus: f64,
    pub wasted_gpu_hours: f64,
    pub fragmentation: Fragmentation,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Job {
    pub kind: Name,
    pub namespace: Name,
    pub name: Name,
    pub pods: usize,
    pub gpus: u64,
    pub started: Option<Time>,
    /// What it is priced as, if it states no layout.
    pub assumed_layout: Option<String>,
    /// Predicted with the layout [`TIGHT`], if it is taken to be sharded.
    pub slowdown_with_tp8: Option<f64>,
    #[serde(flatten)]
    pub actual: Placement,
    /// The GPUs that it would not need to be as fast on its best placement.
    pub wasted_gpus: f64,
    /// Since it started.
    pub wasted_gpu_hours: Option<f64>,
    pub needs: Option<Placement>,
    /// `None` if it would have waited.
    pub with_closeranks: Option<Placement>,
    pub if_restarted: Option<Placement>,
    pub nodes: Vec<Name>,
}

#[derive(Serialize)]
pub struct Placement {
    /// Widest first.
    pub spread: Vec<Width>,
    /// Predicted.
    pub slowdown: Option<f64>,
}

#[derive(Serialize)]
pub struct Width {
    pub level: Name,
    pub domains: usize,
}

#[derive(Serialize)]
pub struct Fragmentation {
    pub nodes: Fragments,
    pub racks: Option<Fragments>,
}

#[derive(Serialize)]
pub struct Fragments {
    pub level: Name,
    pub total: usize,
    pub free: usize,
    pub possible: usize,
    pub lost: usize,
    pub free_with_closeranks: Option<usize>,
}

/// The load of `running` is on `world`'s nodes already. A gang whose own topology is unknown is judged by `topology`.
pub fn audit(world: &World, topology: &Name, running: Vec<Gang>, assumption: &Assumption, now: Millis) -> Cluster {
    let assumed = |gpus: u64| {
        let sharded = || LayoutSpec::parse(&format!("fsdp={gpus}")).ok();
        Some(Work { layout: assumption.layout.filter(|it| it.resolve(gpus).is_ok()).or_else(sharded)?, model: None })
    };
    let audit = world.audit(running, topology, &assumed);
    let gangs = Vec::from_iter(audit.gangs.iter().map(|audited| &audited.gang));
    let tight = Work { layout: LayoutSpec::parse(TIGHT).expect("it is a layout"), model: None };
    let (mut jobs, mut compact_jobs, mut misfits) = (Vec::new(), Vec::new(), Vec::new());
    for (audited, tight) in audit.gangs.iter().zip(world.predict_as(&gangs, &tight)) {
        let is_wider = audited.least.as_ref().is_some_and(|least| audited.actual.widths() > least.widths());
        let fits = assumption.layout.is_none_or(|layout| layout.resolve(gpus(&audited.gang)).is_ok());
        misfits.extend((audited.is_assumed && !fits).then_some(&*audited.gang.id.name));
        let layout = audited.is_assumed.then_some(if fits { &*assumption.name } else { SHARDED });
        let job = Job {
            assumed_layout: layout.map(Into::into),
            slowdown_with_tp8: tight.filter(|_| layout == Some(SHARDED)).map(|it| it.slowdown()),
            ..job(audited, now)
        };
        if is_wider || job.actual.slowdown > Some(NOTABLE) { &mut jobs } else { &mut compact_jobs }.push(job);
    }
    jobs.sort_by(|a, b| b.wasted_gpus.total_cmp(&a.wasted_gpus));

    let mut notes = Vec::new();
    if world.topology(topology).is_some_and(|it| it.levels().iter().all(|level| level.is_geography())) {
        notes.push(
            "no level tells of racks or switches, so their cost is not seen; --fabric reads them from a file".into(),
        );
    }
    if !misfits.is_empty() {
        let count = counted(misfits.len() as u64, "job");
        notes.push(format!(
            "--assume {} does not fit the size of {count}, priced as {SHARDED} instead: {}",
            assumption.name,
            some_of(misfits)
        ));
    }
    let unknown = BTreeSet::from_iter(gangs.iter().filter_map(|gang| unknown_gpu(world, gang)));
    if !unknown.is_empty() {
        notes.push(format!(
            "GPUs with no preset are priced as {}: {}",
            Gpu::default().name,
            some_of(Vec::from_iter(unknown))
        ));
    }
    let fragments = |level: Name, Whole { all, free, possible, replayed }: Whole| Fragments {
        level,
        total: all,
        free,
        possible,
        lost: possible.saturating_sub(free),
        free_with_closeranks: replayed,
    };
    Cluster {
        topology: topology.clone(),
        wasted_gpus: jobs.iter().fold(0.0, |sum, job| sum + job.wasted_gpus),
        wasted_gpu_hours: jobs.iter().filter_map(|job| job.wasted_gpu_hours).fold(0.0, |sum, hours| sum + hours),
        jobs,
        compact_jobs,
        fragmentation: Fragmentation {
            nodes: fragments("node".into(), audit.nodes),
            racks: audit.racks.map(|(level, whole)| fragments(level, whole)),
        },
        notes,
    }
}

pub fn gpus(gang: &Gang) -> u64 {
    gang.members.iter().fold(0, |sum, member| member.shape.requests.accelerators().saturating_add(sum))
}

/// A gang is priced by the GPU of its first rank.
fn unknown_gpu<'a>(world: &'a World, gang: &Gang) -> Option<&'a str> {
    let (_, node) = gang.bound().find(|&(rank, _)| gang.members[rank].shape.requests.accelerators() > 0)?;
    let labels = &world.node(node)?.node.labels;
    let products = || GPU_PRODUCT_LABELS.iter().filter_map(|label| labels.get(label));
    let is_known = products().any(|product| Gpu::from_product(product).is_some());
    (!is_known).then(|| products().next().map_or("those of nodes with no product label", |product| &**product))
}

fn some_of(names: Vec<&str>) -> String {
    match names.split_at_checked(3) {
        Some((first, rest)) if !rest.is_empty() => format!("{} and {} more", first.join(", "), rest.len()),
        _ => names.join(", "),
    }
}

fn job(Audited { gang, actual, least, replayed, restarted, .. }: &Audited, now: Millis) -> Job {
    let placement = |lie: &Lie| Placement {
        spread: lie
            .spread
            .iter()
            .zip(lie.widths())
            .map(|(it, domains)| Width { level: it.level.clone(), domains })
            .collect(),
        slowdown: lie.prediction.map(|prediction| prediction.slowdown()),
    };
    let gpus = gpus(gang);
    let wasted_gpus = gpus as f64 * (1.0 - 1.0 / actual.prediction.map_or(1.0, |prediction| prediction.slowdown()));
    Job {
        kind: gang.id.kind.clone(),
        namespace: gang.id.namespace.clone(),
        name: gang.id.name.clone(),
        pods: gang.members.len(),
        gpus,
        started: gang.timing.started.map(Time),
        assumed_layout: None,
        slowdown_with_tp8: None,
        actual: placement(actual),
        wasted_gpus,
        wasted_gpu_hours: gang
            .timing
            .started
            .map(|started| wasted_gpus * now.saturating_sub(started).max(0) as f64 / HOUR),
        needs: least.as_ref().map(placement),
        with_closeranks: replayed.as_ref().map(placement),
        if_restarted: restarted.as_ref().map(placement),
        nodes: gang.bound().map(|(_, node)| node.clone()).collect(),
    }
}
