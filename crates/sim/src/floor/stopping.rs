//! Every way in which pods leave their nodes: an end, a fault, an eviction, a move.

use closeranks_engine::{Clearing, Millis, Victim};

use super::{Change, Floor};
use crate::Resumption;
use crate::attempt::Ended;
use crate::cluster::NodeId;
use crate::workload::{JobId, Rules};

/// A job that has lost some pods, and holds the others without computing.
pub(super) struct Stall {
    /// How many it had.
    pods: usize,
    moved: bool,
}

impl Stall {
    pub fn ends_with(&self, pods: usize) -> Resumption {
        match self.moved {
            true => Resumption::Moved,
            false if pods < self.pods => Resumption::Smaller,
            false => Resumption::InPlace,
        }
    }
}

impl Floor<'_> {
    /// Takes all of a job's pods off their nodes. If it was running and has not finished, it keeps what it had saved.
    pub fn stop(&mut self, job: JobId) -> Option<Ended> {
        self.world.remove_gang(&self.workload.gang_id(job));
        for node in Vec::from_iter(self.nodes_of(job)) {
            self.world.vacate(&self.cluster.node(node).name, &self.workload.kind(job).shape.requests);
        }
        self.unseat(job, |_| true);
        self.stalls.remove(&job);
        self.end(job, false)
    }

    /// Takes the pods off a node that has failed, and returns the jobs that are left with none.
    pub fn empty(&mut self, node: NodeId) -> Vec<JobId> {
        let (mut evicted, repairs) = (Vec::new(), self.rules == Rules::Derived && !self.scenario.requeue);
        while let Some(&job) = self.tenants[node].first() {
            let pods = self.nodes_of(job).len();
            let lost = Vec::from_iter(self.held[&job].iter().filter(|&&(_, at)| at == node).map(|&(rank, _)| rank));
            let change = if repairs && lost.len() < pods {
                self.stop_ranks(job, &lost);
                self.stalls.entry(job).or_insert(Stall { pods, moved: false });
                Change::Stalled { job, ended: self.end(job, false), node, pods: lost.len() }
            } else {
                evicted.push(job);
                match (self.stalls.contains_key(&job), self.stop(job)) {
                    (false, None) => Change::Released(job),
                    (_, ended) => Change::Evicted { job, ended, node },
                }
            };
            self.changes.push(change);
        }
        evicted
    }

    pub(super) fn clear(&mut self, clearing: &Clearing) {
        let workload = self.workload;
        let known = |id| workload.job_of(id).expect("the checker passes only gangs that were announced");
        self.world.begin(clearing);
        for Victim { gang, ranks, whole, cause, .. } in &clearing.victims {
            let (job, for_job) = (known(gang), known(&clearing.placement.gang));
            let pods = self.nodes_of(job).len();
            self.stop_ranks(job, ranks);
            let whole = *whole || ranks.len() == pods;
            if !whole && !cause.is_move() {
                if self.has_enough(job) {
                    self.run(job);
                }
                continue;
            }
            let ended = self.end(job, false);
            if whole {
                self.stalls.remove(&job);
                self.announce(job);
            } else {
                self.stalls.entry(job).or_insert(Stall { pods, moved: false }).moved = true;
            }
            self.changes.push(Change::Displaced { job, ended, for_job, cause: *cause, pods: ranks.len(), whole });
        }
    }

    /// The GPUs that are held by jobs which stand still.
    pub fn stalled_gpus(&self) -> u64 {
        let gpus = |&job: &JobId| self.nodes_of(job).len() as u64 * u64::from(self.workload.demand(job).pod_gpus);
        self.stalls.keys().map(gpus).sum()
    }

    /// When the engine next has a job that stands still give its nodes back.
    pub fn next_giving_up(&self) -> Option<Millis> {
        self.stalls.keys().filter_map(|&job| self.world.gives_up_at(&self.workload.gang_id(job))).min()
    }

    /// Once the engine has repaired what it can: one job that still stands goes on smaller, or gives its nodes back
    /// if its time is up. False if there is none.
    pub fn end_a_stall(&mut self) -> bool {
        let is_overdue = |job| self.world.gives_up_at(&self.workload.gang_id(job)).is_some_and(|at| at <= self.now);
        match self.stalls.keys().copied().find(|&job| self.has_enough(job) || is_overdue(job)) {
            None => return false,
            Some(job) if self.has_enough(job) => self.run(job),
            Some(job) => {
                self.stop(job);
                let mut gang = self.describe(job);
                gang.timing.interrupted = true;
                self.world.set_gang(gang);
                self.changes.push(Change::GaveUp(job));
            }
        }
        true
    }

    /// `ranks` are ascending.
    fn stop_ranks(&mut self, job: JobId, ranks: &[usize]) {
        self.world.stop(&self.workload.gang_id(job), ranks);
        self.unseat(job, |rank| ranks.binary_search(&rank).is_ok());
    }

    /// Frees the GPUs of some of a job's pods. The world is told apart from this.
    fn unseat(&mut self, job: JobId, goes: impl Fn(usize) -> bool) {
        let pod_gpus = self.workload.demand(job).pod_gpus;
        let mut staying = self.held.remove(&job).unwrap_or_default();
        for (_, node) in Vec::from_iter(staying.extract_if(.., |&mut (rank, _)| goes(rank))) {
            if let Some(at) = self.tenants[node].iter().position(|&tenant| tenant == job) {
                self.tenants[node].remove(at);
                self.busy_nodes -= usize::from(self.tenants[node].is_empty());
            }
            self.held_gpus -= u64::from(pod_gpus);
            if !self.down[node] {
                self.set_free(node, self.free[node] + pod_gpus);
            }
        }
        self.held.extend((!staying.is_empty()).then_some((job, staying)));
        self.reliefs += 1;
    }
}
