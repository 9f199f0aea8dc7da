//! A trace fitted to a cluster: pods, layouts and arrival times, the same for every policy.

mod kind;
mod layouts;

use std::collections::BTreeSet;
use std::sync::LazyLock;

use closeranks_engine::{
    Disruption, Gang, GangId, Group, Member, MemberState, Millis, Minimum, Name, Segment, Terms, Timing,
};
use rustc_hash::FxHashMap;

use crate::cluster::{Cluster, TOPOLOGY};
use crate::room::Demand;
use crate::{Error, LONGEST, YEAR, millis};
pub(crate) use kind::Kind;
pub use layouts::Layouts;

static NAMESPACE: LazyLock<Name> = LazyLock::new(|| "default".into());
static TOPOLOGY_NAME: LazyLock<Name> = LazyLock::new(|| TOPOLOGY.into());
static OWNER: LazyLock<Name> = LazyLock::new(|| "Job".into());
static ROLE: LazyLock<Name> = LazyLock::new(|| "worker".into());

/// A job's position in the order of submission.
pub(crate) type JobId = usize;

/// How a trace is fitted to a cluster.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Shaping {
    /// Stretch or squeeze arrivals until the work offered is this share of the capacity.
    pub load: Option<f64>,
    pub layouts: Layouts,
    /// The most GPUs in one pod. Unset: a node's.
    pub pod_gpus: Option<u32>,
}

/// Which rules a policy's gangs carry, and so are checked against.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Rules {
    /// The engine gets the layout and derives them.
    Derived,
    /// The same rules, as segments.
    Stated,
    /// None, but that all pods start together.
    Ignored,
    /// Not even that.
    PodByPod,
}

pub(crate) struct Job {
    pub id: Box<str>,
    pub submit: Millis,
    /// At full speed.
    pub duration: Millis,
    pub limit: Option<Millis>,
    pub kind: usize,
    sharing: Option<Box<Sharing>>,
}

/// What the trace says of a job's place among others. Only closeranks reads it.
struct Sharing {
    queue: Option<Name>,
    priority: i32,
    disruption: Option<Disruption>,
    least_pods: u32,
}

impl Sharing {
    fn new(stated: closeranks_traces::Sharing, job: &str, kind: &Kind) -> Result<Box<Self>, Error> {
        let disruption = stated.disruption.map(|text| {
            Disruption::parse(&text).map_err(|why| Error::BadDisruption { job: job.to_owned(), text, why })
        });
        Ok(Box::new(Sharing {
            queue: stated.queue.map(Name::from),
            priority: stated.priority,
            disruption: disruption.transpose()?,
            least_pods: stated.min_gpus.map_or(kind.demand.pods, |gpus| kind.pods_for(gpus)),
        }))
    }
}

pub struct Workload {
    jobs: Vec<Job>,
    kinds: Vec<Kind>,
    too_large: usize,
    load: Option<f64>,
    /// Set if gangs are called as their jobs are.
    by_name: Option<FxHashMap<Name, JobId>>,
}

impl Workload {
    /// Jobs that ask for no GPU are left out and not counted.
    pub fn new(
        mut trace: Vec<closeranks_traces::Job>,
        cluster: &Cluster,
        shaping: Shaping,
        seed: u64,
    ) -> Result<Self, Error> {
        trace.retain(|job| job.gpus > 0);
        trace.sort_by(|a, b| a.submit_s.total_cmp(&b.submit_s));
        let full_pod = shaping.pod_gpus.unwrap_or(u32::MAX).clamp(1, cluster.gpus_per_node());
        let (mut kinds, mut known) = (Vec::new(), FxHashMap::default());
        let mut kind_of = |gpus: u32, style: Layouts| {
            *known.entry((gpus, style as u8)).or_insert_with(|| {
                let kind = |style| Kind::new(cluster, gpus, full_pod, style);
                kinds.push(kind(style).or_else(|| kind(Layouts::Dp))?);
                Some(kinds.len() - 1)
            })
        };
        let (in_trace, smallest) = (trace.len(), trace.iter().map(|job| job.gpus).min());
        let fitting: Vec<_> = (trace.into_iter().enumerate())
            .filter_map(|(at, job)| Some((kind_of(job.gpus, shaping.layouts.draw(seed, at, job.gpus))?, job)))
            .collect();
        let (Some((_, first)), Some((_, last))) = (fitting.first(), fitting.last()) else {
            let gpus = cluster.gpu_count();
            return Err(smallest.map_or(Error::NoJobs, |smallest| Error::NothingFits { smallest, gpus }));
        };

        let (origin, span_s) = (first.submit_s, last.submit_s - first.submit_s);
        let work_s: f64 = fitting.iter().map(|(_, job)| f64::from(job.gpus) * job.duration_s).sum();
        let recorded = (span_s > 0.0).then(|| work_s / (cluster.gpu_count() as f64 * span_s));
        let stretch = match shaping.load {
            Some(load) => recorded.ok_or(Error::NoSpan)? / load,
            None => 1.0,
        };
        let longest_s = fitting.iter().map(|(_, job)| job.duration_s).fold(span_s * stretch, f64::max);
        if !stretch.is_finite() || stretch < 0.0 || millis(longest_s) >= LONGEST {
            return Err(Error::TooLong { years: longest_s / crate::seconds(YEAR) });
        }
        let jobs = fitting.into_iter().map(|(kind, job)| {
            Ok(Job {
                sharing: job.sharing.map(|stated| Sharing::new(*stated, &job.id, &kinds[kind])).transpose()?,
                id: job.id.into(),
                submit: millis((job.submit_s - origin) * stretch),
                duration: millis(job.duration_s).max(1),
                limit: job.limit_s.map(millis),
                kind,
            })
        });
        let jobs = jobs.collect::<Result<Vec<_>, Error>>()?;
        Ok(Workload { too_large: in_trace - jobs.len(), jobs, kinds, load: shaping.load.or(recorded), by_name: None })
    }

    /// Calls each gang by its job's id, for a world that people are to see, unless two jobs share one. Jobs that arrive
    /// at one instant are then served in the order of their ids, and not in that of the trace.
    pub fn name_gangs(&mut self) {
        let by_name: FxHashMap<_, _> = self.jobs.iter().map(|job| Name::from(&*job.id)).zip(0..).collect();
        self.by_name = Some(by_name).filter(|by_name| by_name.len() == self.jobs.len());
    }

    pub fn replayed(&self) -> usize {
        self.jobs.len()
    }

    /// How many jobs are left out because the empty cluster could not hold them.
    pub fn too_large(&self) -> usize {
        self.too_large
    }

    /// The work offered, over the capacity between the first and last arrival. `None` if those coincide.
    pub fn load(&self) -> Option<f64> {
        self.load
    }

    /// The first is at 0.
    pub fn last_arrival(&self) -> Millis {
        self.jobs.last().map_or(0, |job| job.submit)
    }

    /// How long a replay goes on while no job gets anywhere, before it gives the rest up.
    pub(crate) fn patience(&self) -> Millis {
        self.jobs.iter().map(|job| 10 * job.duration).fold(YEAR, Millis::max)
    }

    pub(crate) fn job(&self, job: JobId) -> &Job {
        &self.jobs[job]
    }

    pub(crate) fn kind(&self, job: JobId) -> &Kind {
        &self.kinds[self.jobs[job].kind]
    }

    pub(crate) fn demand(&self, job: JobId) -> Demand {
        self.kind(job).demand
    }

    /// The fewest pods that the job can run with.
    pub(crate) fn least_pods(&self, job: JobId) -> u32 {
        self.jobs[job].sharing.as_ref().map_or(self.demand(job).pods, |sharing| sharing.least_pods)
    }

    /// The queues that jobs name.
    pub fn queues(&self) -> BTreeSet<&Name> {
        self.jobs.iter().filter_map(|job| job.sharing.as_ref()?.queue.as_ref()).collect()
    }

    /// Numbers are of one length, because the engine breaks ties between equally old gangs on them.
    pub(crate) fn gang_id(&self, job: JobId) -> GangId {
        let name = if self.by_name.is_some() { (*self.jobs[job].id).into() } else { format!("{job:010}").into() };
        GangId { name, namespace: NAMESPACE.clone(), kind: OWNER.clone() }
    }

    pub(crate) fn job_of(&self, id: &GangId) -> Option<JobId> {
        match &self.by_name {
            Some(by_name) => by_name.get(&id.name).copied(),
            None => id.name.parse().ok(),
        }
    }

    pub(crate) fn gang(&self, job: JobId, cluster: &Cluster, rules: Rules) -> Gang {
        let kind = self.kind(job);
        let member =
            |index| Member { role: ROLE.clone(), index, shape: kind.shape.clone(), state: MemberState::Pending };
        let mut root = Group { ranks: 0..kind.demand.pods as usize, ..Group::default() };
        match rules {
            Rules::Derived => root.work = kind.work().cloned(),
            Rules::Stated if kind.demand.segment > 1 => {
                let (size, level) = (kind.demand.segment as usize, cluster.nvlink_level().into());
                root.segments.push(Segment { size, level, required: true });
            }
            Rules::PodByPod => root.minimum = Minimum::Members(1),
            Rules::Stated | Rules::Ignored => {}
        }
        let (mut terms, mut priority) = (Terms::default(), 0);
        if let Some(sharing) = self.jobs[job].sharing.as_ref().filter(|_| rules == Rules::Derived) {
            terms.queue = sharing.queue.clone().unwrap_or(terms.queue);
            (terms.disruption, priority) = (sharing.disruption, sharing.priority);
            if sharing.least_pods < kind.demand.pods {
                root.minimum = Minimum::Members(sharing.least_pods as usize);
            }
        }
        Gang {
            id: self.gang_id(job),
            priority,
            submitted: self.jobs[job].submit,
            topology: TOPOLOGY_NAME.clone(),
            members: (0..kind.demand.pods).map(member).collect(),
            root,
            blocked: None,
            timing: Timing::default(),
            terms,
        }
    }
}
