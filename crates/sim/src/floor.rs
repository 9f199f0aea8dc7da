//! The state of a replay that policies see and act on: who holds which GPUs.
//!
//! Every placement enters through [`Floor::carry_out`], which has the engine's checker judge it first.

use std::collections::BTreeSet;

use closeranks_engine::{Assignment, Closure, Millis, Placement, Plan, World, check};
use rustc_hash::FxHashMap;

use crate::attempt::Attempt;
use crate::cluster::{Cluster, NodeId, TOPOLOGY};
use crate::workload::{JobId, Rules, Workload};
use crate::{Error, Scenario};

/// What a policy did in a cycle, for the replay to record.
pub(crate) enum Change {
    Started(JobId),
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
    reliefs: u64,
    /// The nodes of each job's bound pods, by rank.
    held: FxHashMap<JobId, Vec<NodeId>>,
    attempts: FxHashMap<JobId, Attempt>,
    ends: BTreeSet<(Millis, JobId)>,
    /// The work that evicted jobs still have to do, in milliseconds at full speed.
    remainders: FxHashMap<JobId, f64>,
}

impl<'a> Floor<'a> {
    pub fn new(scenario: &'a Scenario, rules: Rules) -> Self {
        let (cluster, mut world) = (&scenario.cluster, World::default());
        world.set_topology(TOPOLOGY.into(), cluster.topology(matches!(rules, Rules::Derived | Rules::Stated)));
        let mut census = vec![0; cluster.capacity().iter().max().map_or(1, |&most| most as usize + 1)];
        for (node, &gpus) in cluster.capacity().iter().enumerate() {
            world.set_node(cluster.node(node).clone());
            census[gpus as usize] += 1;
        }
        Floor {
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
            reliefs: 0,
            held: FxHashMap::default(),
            attempts: FxHashMap::default(),
            ends: BTreeSet::new(),
            remainders: FxHashMap::default(),
        }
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

    /// How many pods of this size fit now, rules aside.
    pub fn places(&self, pod_gpus: u32) -> u32 {
        (0..).zip(&self.census).skip(pod_gpus as usize).map(|(free, nodes): (u32, _)| free / pod_gpus * nodes).sum()
    }

    /// A number that changes whenever GPUs come free. While it stands, what did not fit still does not.
    pub fn reliefs(&self) -> u64 {
        self.reliefs
    }

    pub fn nodes_of(&self, job: JobId) -> &[NodeId] {
        self.held.get(&job).map_or(&[], Vec::as_slice)
    }

    pub fn tenants(&self, node: NodeId) -> &[JobId] {
        &self.tenants[node]
    }

    pub fn attempt(&self, job: JobId) -> Option<&Attempt> {
        self.attempts.get(&job)
    }

    /// The running job that finishes first, and when.
    pub fn next_end(&self) -> Option<(Millis, JobId)> {
        self.ends.first().copied()
    }

    /// What a scheduler is told of the job's run time: its limit, or failing that the truth at full speed.
    pub fn promise(&self, job: JobId) -> Millis {
        let entry = self.workload.job(job);
        let truth = match self.remainders.get(&job) {
            Some(work) => (work.ceil() as Millis).saturating_add(self.scenario.recovery.restart),
            None => entry.duration,
        };
        truth.max(entry.limit.unwrap_or(0))
    }

    /// Tells the world of a job that wants nodes.
    pub fn announce(&mut self, job: JobId) {
        let mut gang = self.workload.gang(job, self.cluster, self.rules);
        gang.timing.wait = self.scenario.wait.filter(|_| self.rules == Rules::Derived && gang.members.len() > 1);
        gang.timing.max_runtime = Some(self.promise(job));
        self.world.set_gang(gang);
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

    /// Checks a plan, binds its pods, and starts each job that then has them all.
    pub fn carry_out(&mut self, plan: &Plan) -> Result<(), Error> {
        if let Some(violation) = check(&self.world, plan).into_iter().next() {
            return Err(Error::BadPlan { at_s: self.now / 1000, violation: Box::new(violation) });
        }
        for placement in &plan.placements {
            let job = Workload::job_of(&placement.gang).expect("the checker passes only gangs that were announced");
            let demand = self.workload.demand(job);
            self.world.apply(placement);
            for assignment in &placement.assignments {
                let node = self.cluster.find(&assignment.node).expect("the checker passes only known nodes");
                self.set_free(node, self.free[node] - demand.pod_gpus);
                self.tenants[node].push(job);
                self.held.entry(job).or_default().push(node);
                self.held_gpus += u64::from(demand.pod_gpus);
            }
            if self.nodes_of(job).len() == demand.pods as usize {
                self.start(job);
            }
        }
        Ok(())
    }

    fn start(&mut self, job: JobId) {
        let remainder = self.remainders.get(&job).copied();
        let work = remainder.unwrap_or(self.workload.job(job).duration as f64);
        let speed = self.workload.kind(job).speed(self.cluster, self.nodes_of(job));
        let attempt = Attempt::new(self.now, work, speed, self.scenario.recovery, remainder.is_some());
        self.ends.insert((attempt.end, job));
        self.attempts.insert(job, attempt);
        self.changes.push(Change::Started(job));
    }

    /// Takes a job's pods off their nodes. If it was running and has not finished, it keeps what it had saved.
    pub fn stop(&mut self, job: JobId) -> Option<Attempt> {
        let kind = self.workload.kind(job);
        self.world.remove_gang(&self.workload.gang_id(job));
        for node in self.held.remove(&job).unwrap_or_default() {
            self.world.vacate(&self.cluster.node(node).name, &kind.shape.requests);
            self.tenants[node].retain(|&tenant| tenant != job);
            self.held_gpus -= u64::from(kind.demand.pod_gpus);
            if !self.down[node] {
                self.set_free(node, self.free[node] + kind.demand.pod_gpus);
            }
        }
        self.reliefs += 1;
        let attempt = self.attempts.remove(&job)?;
        self.ends.remove(&(attempt.end, job));
        let work = self.remainders.remove(&job).unwrap_or(self.workload.job(job).duration as f64);
        if self.now < attempt.end {
            self.remainders.insert(job, work - attempt.kept_by(self.now) as f64 * attempt.speed);
        }
        Some(attempt)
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
