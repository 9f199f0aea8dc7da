//! The event loop.
//!
//! At each instant jobs finish, then nodes come and go, then jobs arrive, and then the policy has one cycle.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::ops::ControlFlow;

use closeranks_engine::{Cause, Millis, World};

use crate::attempt::Ended;
use crate::cluster::NodeId;
use crate::faults::Future;
use crate::floor::{Change, Floor};
use crate::metrics::Meter;
use crate::policy::Scheduler;
use crate::workload::JobId;
use crate::{Error, Event, Metrics, Policy, Scenario, What, seconds};

#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum Turn {
    Up,
    Down { until: Millis },
}

struct Replay<'a> {
    policy: Policy,
    scheduler: Box<dyn Scheduler + 'a>,
    floor: Floor<'a>,
    meter: Meter<'a>,
    observer: &'a mut dyn FnMut(&Event),
    /// The next job to arrive.
    arrival: JobId,
    futures: Vec<Future>,
    /// The next turn of each node that has one.
    turns: BinaryHeap<Reverse<(Millis, NodeId, Turn)>>,
    /// When a job last arrived, finished, or was evicted with something saved.
    last_progress: Millis,
}

/// Replays the scenario under one policy, telling `observer` of each event. The same input gives the same output.
pub fn replay(scenario: &Scenario, policy: Policy, observer: &mut dyn FnMut(&Event)) -> Result<Metrics, Error> {
    run(scenario, policy, observer, &mut |_, _| ControlFlow::Continue(())).map(Replay::close)
}

/// The same, and before each instant shows `watcher` the world as it will stay until then. It may end the replay there,
/// so there are no metrics.
pub fn replay_watched(
    scenario: &Scenario,
    policy: Policy,
    observer: &mut dyn FnMut(&Event),
    watcher: &mut dyn FnMut(&World, Millis) -> ControlFlow<()>,
) -> Result<(), Error> {
    run(scenario, policy, observer, watcher).map(drop)
}

fn run<'a>(
    scenario: &'a Scenario,
    policy: Policy,
    observer: &'a mut dyn FnMut(&Event),
    watcher: &mut dyn FnMut(&World, Millis) -> ControlFlow<()>,
) -> Result<Replay<'a>, Error> {
    let (nodes, patience) = (scenario.cluster.node_count(), scenario.workload.patience());
    scenario.faults.check(nodes, scenario.workload.last_arrival().saturating_add(patience))?;
    let mut replay = Replay {
        policy,
        scheduler: policy.scheduler(scenario),
        floor: Floor::new(scenario, policy.rules())?,
        meter: Meter::new(scenario),
        observer,
        arrival: 0,
        futures: scenario.faults.futures(nodes, scenario.seed),
        turns: BinaryHeap::new(),
        last_progress: 0,
    };
    (0..replay.futures.len()).for_each(|node| replay.expect_fault(node));
    while let Some(time) = replay.next_time(patience)
        && watcher(&replay.floor.world, time).is_continue()
    {
        replay.step(time)?;
    }
    Ok(replay)
}

impl Replay<'_> {
    /// None once every job has finished, nothing more can happen, or faults have kept all jobs from getting anywhere.
    fn next_time(&self, patience: Millis) -> Option<Millis> {
        let workload = self.floor.workload;
        let arrival = (self.arrival < workload.replayed()).then(|| workload.job(self.arrival).submit);
        let is_stuck = arrival.is_none() && self.floor.now - self.last_progress > patience;
        let end = self.floor.next_end().map(|(end, _)| end);
        let turn = self.turns.peek().map(|Reverse((time, ..))| *time);
        let deadline = self.scheduler.deadline(&self.floor).filter(|&deadline| deadline > self.floor.now);
        let next = [arrival, end, turn, deadline].into_iter().flatten().min();
        let next = next.filter(|&next| self.floor.scenario.until.is_none_or(|until| next <= until));
        next.filter(|_| self.meter.settled() < workload.replayed() && !is_stuck)
    }

    fn step(&mut self, now: Millis) -> Result<(), Error> {
        self.meter.pass(&self.floor, now);
        self.floor.now = now;
        self.floor.world.set_time(now);
        while let Some((_, job)) = self.floor.next_end().filter(|&(end, _)| end <= now) {
            self.finish(job);
        }
        while self.turns.peek().is_some_and(|Reverse((time, ..))| *time <= now) {
            match self.turns.pop() {
                Some(Reverse((_, node, Turn::Down { until }))) => self.fail(node, until),
                Some(Reverse((_, node, Turn::Up))) => self.mend(node),
                None => {}
            }
        }
        while self.arrival < self.floor.workload.replayed() && self.floor.workload.job(self.arrival).submit <= now {
            self.arrive(self.arrival);
            self.arrival += 1;
        }
        self.scheduler.cycle(&mut self.floor)?;
        self.record_changes();
        Ok(())
    }

    fn arrive(&mut self, job: JobId) {
        let (entry, kind) = (self.floor.workload.job(job), self.floor.workload.kind(job));
        self.tell(What::Submit {
            job: &entry.id,
            gpus: kind.demand.gpus(),
            pods: kind.demand.pods,
            layout: &kind.layout,
        });
        self.last_progress = self.floor.now;
        if self.scheduler.could_hold(job, &self.floor) {
            self.meter.queued(job);
            self.scheduler.submit(job, &mut self.floor);
        } else {
            self.meter.left_out(job);
            self.tell(What::TooLarge { job: &entry.id });
        }
    }

    fn record_changes(&mut self) {
        std::mem::take(&mut self.floor.changes).into_iter().for_each(|change| self.record(change));
    }

    fn record(&mut self, change: Change) {
        let (workload, cluster) = (self.floor.workload, self.floor.cluster);
        let (id, name) = (|job| &*workload.job(job).id, |node| &*cluster.node(node).name);
        let names = |nodes: Vec<NodeId>| nodes.into_iter().map(name).collect();
        self.meter.count(&change);
        let what = match change {
            Change::Started { job, nodes, speed } => What::Start { job: id(job), nodes: names(nodes), speed },
            Change::Resized { job, ended, nodes, speed } => {
                self.meter.stopped(job, &ended, self.floor.now);
                What::Resize { job: id(job), nodes: names(nodes), speed }
            }
            Change::Displaced { job, ended, for_job, cause, pods, whole } => {
                let ((kept_s, lost_s), for_job) = (self.salvage(job, ended), id(for_job));
                let (job, gpus) = (id(job), pods as u32 * workload.demand(job).pod_gpus);
                let code = if cause == Cause::Tighten { "tighten" } else { cause.code() };
                match cause.is_move() {
                    true => What::Move { job, for_job, cause: code, gpus, whole, kept_s, lost_s },
                    false => What::Preempt { job, for_job, cause: code, kept_s, lost_s },
                }
            }
            Change::Evicted { job, ended, node } => {
                let (kept_s, lost_s) = self.salvage(job, ended);
                What::Evict { job: id(job), node: name(node), kept_s, lost_s }
            }
            Change::Stalled { job, ended, node, pods } => {
                let (kept_s, lost_s) = self.salvage(job, ended);
                What::Stall { job: id(job), node: name(node), pods, kept_s, lost_s }
            }
            Change::Resumed { job, how, nodes, speed } => {
                What::Resume { job: id(job), how, nodes: names(nodes), speed }
            }
            Change::GaveUp(job) => What::GiveUp { job: id(job) },
            Change::Released(job) => What::Release { job: id(job) },
        };
        self.tell(what);
    }

    /// Books an attempt that was cut short. Returns the work that it kept and lost, in seconds at full speed.
    fn salvage(&mut self, job: JobId, ended: Option<Ended>) -> (f64, f64) {
        let Some(ended) = ended else { return (0.0, 0.0) };
        self.meter.stopped(job, &ended, self.floor.now);
        if ended.kept > 0 {
            self.last_progress = self.floor.now;
        }
        let work = |time| seconds(time) * ended.attempt.speed;
        (work(ended.kept), work(ended.computed - ended.kept))
    }

    fn finish(&mut self, job: JobId) {
        if let Some(ended) = self.floor.stop(job) {
            self.meter.stopped(job, &ended, self.floor.now);
        }
        self.scheduler.stopped(job, self.floor.now);
        self.last_progress = self.floor.now;
        self.tell(What::Finish { job: &self.floor.workload.job(job).id });
    }

    fn fail(&mut self, node: NodeId, until: Millis) {
        self.floor.set_down(node, true);
        self.scheduler.nodes_changed();
        self.turns.push(Reverse((until, node, Turn::Up)));
        self.tell(What::Down { node: &self.floor.cluster.node(node).name });
        for job in self.floor.empty(node) {
            self.scheduler.stopped(job, self.floor.now);
            self.scheduler.submit(job, &mut self.floor);
        }
        self.record_changes();
    }

    fn mend(&mut self, node: NodeId) {
        self.floor.set_down(node, false);
        self.scheduler.nodes_changed();
        self.expect_fault(node);
        self.tell(What::Up { node: &self.floor.cluster.node(node).name });
    }

    fn expect_fault(&mut self, node: NodeId) {
        if let Some(outage) = self.futures[node].next() {
            self.turns.push(Reverse((outage.start, node, Turn::Down { until: outage.end })));
        }
    }

    fn tell(&mut self, what: What) {
        (self.observer)(&Event { policy: self.policy, time_s: seconds(self.floor.now), what });
    }

    fn close(mut self) -> Metrics {
        while let Some((_, job)) = self.floor.next_end() {
            if let Some(ended) = self.floor.stop(job) {
                self.meter.stopped(job, &ended, self.floor.now);
            }
        }
        self.meter.close(self.policy, self.floor.now)
    }
}
