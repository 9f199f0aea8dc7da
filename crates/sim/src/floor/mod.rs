//! The state of a replay that policies see and act on: who holds which GPUs.
//!
//! Every placement enters through [`Floor::carry_out`], which has the engine's checker judge it first.

mod attempts;
mod stopping;

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{Assignment, Cause, Closure, Gang, Millis, Placement, Plan, World, check};
use rustc_hash::FxHashMap;

use crate::attempt::{Attempt, Ended};
use crate::cluster::{Cluster, NodeId};
use crate::workload::{JobId, Rules, Workload};
use crate::{Error, Resumption, Scenario};

/// What a fault or a policy did, for the replay to record. A job that was not computing has no `ended`.
pub(crate) enum Change {
    Started {
        job: JobId,
        nodes: Vec<NodeId>,
        speed: f64,
    },
    Resized {
        job: JobId,
        ended: Ended,
        nodes: Vec<NodeId>,
        speed: f64,
    },
    /// It was preempted or moved. Only a move may be of less than the whole.
    Displaced {
        job: JobId,
        ended: Option<Ended>,
        for_job: JobId,
        cause: Cause,
        pods: usize,
        whole: bool,
    },
    /// A fault took all its pods.
    Evicted {
        job: JobId,
        ended: Option<Ended>,
        node: NodeId,
    },
    Stalled {
        job: JobId,
        ended: Option<Ended>,
        node: NodeId,
        pods: usize,
    },
    Resumed {
        job: JobId,
        how: Resumption,
        nodes: Vec<NodeId>,
        speed: f64,
    },
    GaveUp(JobId),
    /// A job that had only some of its pods gave them back.
    Released(JobId),
}

pub(crate) struct Floor<'a> {
    pub cluster: &'a Cluster,
    pub workload: &'a Workload,
    pub scenario: &'a Scenario,
    pub world: World,
    pub now: Millis,
    pub changes: Vec<Change>,
    rules: Rules,
    /// By node. A node that is down has none free.
    free: Vec<u32>,
    down: Vec<bool>,
    /// By node, a job for each pod.
    tenants: Vec<Vec<JobId>>,
    /// How many nodes have each number of GPUs free.
    census: Vec<u32>,
    free_gpus: u64,
    held_gpus: u64,
    busy_nodes: usize,
    reliefs: u64,
    /// The ranks and nodes of each job's bound pods, in order.
    held: FxHashMap<JobId, Vec<(usize, NodeId)>>,
    attempts: FxHashMap<JobId, Attempt>,
    ends: BTreeSet<(Millis, JobId)>,
    /// The work that evicted jobs still have to do, in milliseconds at full speed.
    remainders: FxHashMap<JobId, f64>,
    stalls: BTreeMap<JobId, stopping::Stall>,
}

impl<'a> Floor<'a> {
    pub fn new(scenario: &'a Scenario, rules: Rules) -> Result<Self, Error> {
        let (cluster, mut world) = (&scenario.cluster, scenario.cluster.world(rules));
        let mut census = vec![0; cluster.capacity().iter().max().map_or(1, |&most| most as usize + 1)];
        cluster.capacity().iter().for_each(|&gpus| census[gpus as usize] += 1);
        if rules == Rules::Derived {
            world.set_settings(scenario.settings);
            scenario.queues.iter().for_each(|(name, queue)| world.set_queue(name.clone(), queue.clone()));
            let unknown = Vec::from_iter(scenario.workload.queues().into_iter().filter(|name| !world.has_queue(name)));
            unknown.into_iter().for_each(|name| world.set_queue(name.clone(), Default::default()));
            if let Some(problem) = world.queues().into_iter().find_map(|queue| queue.problem) {
                return Err(Error::BadQueue(problem));
            }
        }
        Ok(Floor {
            cluster,
            workload: &scenario.workload,
            scenario,
            world,
            now: 0,
            changes: Vec::new(),
            rules,
            free: cluster.capacity().to_vec(),
            down: vec![false; cluster.node_count()],
            tenants: vec![Vec::new(); cluster.node_count()],
            census,
            free_gpus: cluster.gpu_count(),
            held_gpus: 0,
            busy_nodes: 0,
            reliefs: 0,
            held: FxHashMap::default(),
            attempts: FxHashMap::default(),
            ends: BTreeSet::new(),
            remainders: FxHashMap::default(),
            stalls: BTreeMap::new(),
        })
    }

    pub fn free(&self) -> &[u32] {
        &self.free
    }

    pub fn free_gpus(&self) -> u64 {
        self.free_gpus
    }

    pub fn held_gpus(&self) -> u64 {
        self.held_gpus
    }

    pub fn busy_nodes(&self) -> usize {
        self.busy_nodes
    }

    /// How many pods of this size fit now, rules aside.
    pub fn places(&self, pod_gpus: u32) -> u32 {
        (0..).zip(&self.census).skip(pod_gpus as usize).map(|(free, nodes): (u32, _)| free / pod_gpus * nodes).sum()
    }

    /// A number that changes whenever GPUs come free. While it stands, what did not fit still does not.
    pub fn reliefs(&self) -> u64 {
        self.reliefs
    }

    pub fn nodes_of(&self, job: JobId) -> impl ExactSizeIterator<Item = NodeId> {
        self.held.get(&job).map_or(&[][..], Vec::as_slice).iter().map(|&(_, node)| node)
    }

    /// Tells the world of a job that wants nodes.
    pub fn announce(&mut self, job: JobId) {
        self.world.set_gang(self.describe(job));
    }

    /// The job as a gang that has no nodes.
    pub fn describe(&self, job: JobId) -> Gang {
        let mut gang = self.workload.gang(job, self.cluster, self.rules);
        if self.rules == Rules::Derived {
            gang.timing.wait = self.scenario.wait.filter(|_| gang.members.len() > 1);
            gang.terms.disruption = gang.terms.disruption.or(self.scenario.disruption);
            gang.timing.max_runtime = self.stated_promise(job, 0);
            let recovery = self.scenario.recovery;
            gang.timing.checkpoint_every = recovery.checkpoint_every.map(|every| every + recovery.checkpoint_pause);
        }
        gang
    }

    /// A baseline's way in: gives these nodes to the job's next ranks.
    pub fn bind(&mut self, job: JobId, nodes: &[NodeId]) -> Result<(), Error> {
        let bound = self.nodes_of(job).len();
        if bound == 0 {
            self.announce(job);
        }
        let assign = |(rank, &node)| Assignment { rank, node: self.cluster.node(node).name.clone() };
        let assignments = (bound..).zip(nodes).map(assign).collect();
        let placement = Placement { gang: self.workload.gang_id(job), assignments, cut_short: false, derived: vec![] };
        self.carry_out(&Plan { placements: vec![placement], ..Plan::default() })
    }

    /// Checks a plan, binds its pods, starts each job that then has enough, and stops its victims at once.
    pub fn carry_out(&mut self, plan: &Plan) -> Result<(), Error> {
        if let Some(violation) = check(&self.world, plan).into_iter().next() {
            return Err(Error::BadPlan { at_s: self.now / 1000, violation: Box::new(violation) });
        }
        for placement in &plan.placements {
            let job = self.workload.job_of(&placement.gang).expect("the checker passes only gangs that were announced");
            let demand = self.workload.demand(job);
            self.world.apply(placement);
            for assignment in &placement.assignments {
                let node = self.cluster.find(&assignment.node).expect("the checker passes only known nodes");
                self.set_free(node, self.free[node] - demand.pod_gpus);
                self.busy_nodes += usize::from(self.tenants[node].is_empty());
                self.tenants[node].push(job);
                self.held.entry(job).or_default().push((assignment.rank, node));
                self.held_gpus += u64::from(demand.pod_gpus);
            }
            self.held.entry(job).or_default().sort_unstable();
            if self.has_enough(job) {
                self.run(job);
            }
        }
        plan.clearings.iter().for_each(|clearing| self.clear(clearing));
        Ok(())
    }

    fn has_enough(&self, job: JobId) -> bool {
        let all = self.workload.demand(job).pods;
        self.nodes_of(job).len()
            >= if self.rules == Rules::Derived { self.workload.least_pods(job) } else { all } as usize
    }

    /// A node that goes down keeps its tenants until they are stopped, and must have none when it comes up.
    pub fn set_down(&mut self, node: NodeId, down: bool) {
        self.down[node] = down;
        self.set_free(node, if down { 0 } else { self.cluster.capacity()[node] });
        self.reliefs += 1;
        let mut described = self.cluster.node(node).clone();
        described.closed = down.then_some(Closure::NotReady);
        self.world.set_node(described);
    }

    fn set_free(&mut self, node: NodeId, gpus: u32) {
        let before = std::mem::replace(&mut self.free[node], gpus);
        self.census[before as usize] -= 1;
        self.census[gpus as usize] += 1;
        self.free_gpus = self.free_gpus + u64::from(gpus) - u64::from(before);
    }
}
