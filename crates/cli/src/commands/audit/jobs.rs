//! The running jobs that are spread wider than they need be, and what fragmentation costs.

use closeranks_cost::LayoutSpec;
use closeranks_engine::{Audited, Lie, Millis, Name, Whole, Work};
use closeranks_manifests::Index;
use serde::Serialize;

use crate::Error;
use crate::commands::survey::Time;

/// A job in as few domains as it needs is listed if the order of its ranks slows it by this factor.
const NOTABLE: f64 = 1.05;
const HOUR: f64 = 3_600_000.0;

#[derive(Clone)]
pub struct Assumption {
    pub name: String,
    /// `None` is sharded over all of a job's GPUs, as is a job whose size the layout does not fit.
    pub layout: Option<LayoutSpec>,
}

#[derive(Serialize)]
pub struct Cluster {
    /// The most wasteful first.
    pub jobs: Vec<Job>,
    /// The other jobs that span nodes.
    pub compact_jobs: Vec<Job>,
    pub assumed_layout: String,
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
    pub layout_assumed: bool,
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

pub fn audit(index: &mut Index, assumption: &Assumption, now: Millis) -> Result<Cluster, Error> {
    let invalid = || Error::Usage("the Topology `default` is invalid; `closeranks lint` says why".into());
    let (topology, running) = (index.default_topology().ok_or_else(invalid)?, index.running_gangs());
    let assumed = |gpus: u64| {
        let sharded = || LayoutSpec::parse(&format!("fsdp={gpus}")).ok();
        Some(Work { layout: assumption.layout.filter(|it| it.resolve(gpus).is_ok()).or_else(sharded)?, model: None })
    };
    let audit = index.world().audit(running, &topology, &assumed);
    let (mut jobs, mut compact_jobs) = (Vec::new(), Vec::new());
    for audited in &audit.gangs {
        let is_wider = audited.least.as_ref().is_some_and(|least| audited.actual.widths() > least.widths());
        let job = job(audited, now);
        if is_wider || job.actual.slowdown > Some(NOTABLE) { &mut jobs } else { &mut compact_jobs }.push(job);
    }
    jobs.sort_by(|a, b| b.wasted_gpus.total_cmp(&a.wasted_gpus));

    let mut notes = Vec::new();
    if index.world().topology(&topology).is_some_and(|it| it.levels().iter().all(|level| level.is_geography())) {
        notes.push("no Topology or known node label tells of racks or switches, so their cost is not seen; `topology import` can learn them".into());
    }
    if index.pods().next().is_none() {
        notes.push("no pod runs in the input; a dump needs `kubectl get nodes,pods,jobs -A`".into());
    }
    let fragments = |level: Name, Whole { all, free, possible, replayed }: Whole| Fragments {
        level,
        total: all,
        free,
        possible,
        lost: possible.saturating_sub(free),
        free_with_closeranks: replayed,
    };
    Ok(Cluster {
        assumed_layout: assumption.name.clone(),
        wasted_gpus: jobs.iter().fold(0.0, |sum, job| sum + job.wasted_gpus),
        wasted_gpu_hours: jobs.iter().filter_map(|job| job.wasted_gpu_hours).fold(0.0, |sum, hours| sum + hours),
        jobs,
        compact_jobs,
        fragmentation: Fragmentation {
            nodes: fragments("node".into(), audit.nodes),
            racks: audit.racks.map(|(level, whole)| fragments(level, whole)),
        },
        notes,
    })
}

fn job(Audited { gang, is_assumed, actual, least, replayed, restarted }: &Audited, now: Millis) -> Job {
    let placement = |lie: &Lie| Placement {
        spread: lie
            .spread
            .iter()
            .zip(lie.widths())
            .map(|(it, domains)| Width { level: it.level.clone(), domains })
            .collect(),
        slowdown: lie.prediction.map(|prediction| prediction.slowdown()),
    };
    let gpus = gang.members.iter().fold(0, |sum, member| member.shape.requests.accelerators().saturating_add(sum));
    let wasted_gpus = gpus as f64 * (1.0 - 1.0 / actual.prediction.map_or(1.0, |prediction| prediction.slowdown()));
    Job {
        kind: gang.id.kind.clone(),
        namespace: gang.id.namespace.clone(),
        name: gang.id.name.clone(),
        pods: gang.members.len(),
        gpus,
        started: gang.timing.started.map(Time),
        layout_assumed: *is_assumed,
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
