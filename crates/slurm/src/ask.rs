//! A job's request, as a number of nodes and what it takes on each.

use closeranks_engine::{CPU, MAX_MEMBERS, MEMORY, Name, POD_SLOTS, Resources};

use crate::read::{Job, JobState, Node, Site, gres};
use crate::{GPUS, features};

/// Each node has this many slots. A job takes one, or all if it does not share.
pub const SLOTS: u64 = 1 << 20;

pub struct Ask {
    pub least: u32,
    pub most: u32,
    pub each: Resources,
}

/// What the partition's nodes have at most.
#[derive(Default)]
pub struct Largest {
    has: Resources,
    threads: u64,
}

impl Largest {
    pub fn of(nodes: &[Node]) -> Largest {
        let mut largest = Largest { threads: 1, ..Largest::default() };
        for node in nodes {
            largest.has.raise_to(&node.has);
            largest.threads = largest.threads.max(node.threads);
        }
        largest
    }
}

impl Ask {
    /// What is stated for the whole job is spread evenly, and rounded up. `range` is its numbers of nodes as it
    /// was submitted; Slurm's totals follow the number that it has now.
    pub fn of(job: &Job, range: (u32, u32), site: &Site, largest: &Largest) -> Ask {
        let wants = &job.wants;
        let total = |key: &str| gres::tracked(&wants.total, key);
        let mut in_all = wants.per_job.clone();
        in_all
            .raise_to(&wants.per_task.iter().map(|(name, n)| (name.clone(), n.saturating_mul(wants.tasks))).collect());
        let needed = in_all.iter().map(|(name, amount)| amount.div_ceil(largest.has.get(name).max(1)));
        // With no number of nodes stated, Slurm shows 1.
        let nodes = needed.fold(u64::from(wants.nodes.0), u64::max).clamp(1, MAX_MEMBERS as u64);
        let tasks = wants.tasks.div_ceil(nodes).max(1);

        let mut each = wants.per_node.clone();
        each.raise_to(&wants.per_job.iter().map(|(name, amount)| (name.clone(), amount.div_ceil(nodes))).collect());
        each.raise_to(&wants.per_task.iter().map(|(name, n)| (name.clone(), n.saturating_mul(tasks))).collect());
        let gpus = each.get(GPUS);
        let or = |own: u64, default: u64| gpus.saturating_mul(if own > 0 { own } else { default });
        let cpus = [
            wants.cpus_per_node,
            tasks.saturating_mul(wants.cpus_per_task),
            total("cpu").div_ceil(nodes),
            or(wants.cpus_per_gpu, if wants.cpus_per_task > 1 { 0 } else { site.cpus_per_gpu }),
        ];
        // Slurm gives out whole cores.
        let cpus = cpus.into_iter().fold(1, u64::max).min(u32::MAX.into()).next_multiple_of(largest.threads.max(1));
        let is_near = |a: u64, b: u64| a.abs_diff(b) <= b / 100;
        let memory = match wants.memory {
            _ if !site.counts_memory => 0,
            _ if wants.memory_per_gpu > 0 => or(wants.memory_per_gpu, 0),
            _ if job.state != JobState::Pending => total("mem") / nodes,
            0 => or(0, site.memory_per_gpu),
            own if total("cpu") > total("node") && is_near(own.saturating_mul(total("cpu")), total("mem")) => {
                own.saturating_mul(cpus)
            }
            own => own,
        };
        // `--mem=0` is all of a node's memory.
        let is_whole = wants.is_exclusive || site.is_exclusive || (site.counts_memory && memory == 0);
        let own = [(CPU, cpus * 1000), (MEMORY, memory), (POD_SLOTS, if is_whole { SLOTS } else { 1 })];
        each.add(&own.into_iter().map(|(name, amount)| (Name::from(name), amount)).collect());
        // With more nodes, a total would be spread anew.
        let is_elastic = in_all == Resources::default() && (tasks == 1 || wants.cpus_per_node >= tasks);
        let (least, most) =
            if is_elastic { (range.0, range.1.min(site.most_nodes.unwrap_or(u32::MAX))) } else { (nodes as u32, 0) };
        Ask { least, most: most.max(least), each }
    }

    /// Whether some node could hold two of its members.
    pub fn could_double(&self, largest: &Largest) -> bool {
        let has = |name: &str| if name == POD_SLOTS { SLOTS } else { largest.has.get(name) };
        self.most > 1 && self.each.iter().all(|(name, amount)| amount <= has(name) / 2)
    }
}

/// Why a job's nodes cannot be chosen for it. Completes the sentence "it is left to Slurm, because …".
pub fn obstacle(job: &Job, has_own_nodes: bool) -> Option<&'static str> {
    let wants = &job.wants;
    let obstacles = [
        (job.is_heterogeneous, "it is heterogeneous"),
        (job.partitions.len() > 1, "it names several partitions"),
        (has_own_nodes, "it names its own nodes"),
        (!wants.reservation.is_empty(), "it runs in a reservation"),
        (wants.is_contiguous, "it asks for contiguous nodes"),
        (wants.per_socket != Resources::default(), "it asks for resources by the socket"),
        (features::meets(&wants.features, &[]).is_none(), "its constraint has counts, brackets or a negation"),
    ];
    obstacles.into_iter().find(|(holds, _)| *holds).map(|(_, why)| why)
}
