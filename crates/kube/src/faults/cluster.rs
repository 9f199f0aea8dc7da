//! The state of the model cluster, and what the script does to it.

use super::objects::{self, Job, Life, Node, Phase, Pod};
use super::scenario::{Ailment, Happening, Millis, NODE_GPUS, Scenario};
use super::store::Store;

/// Something with work to do, after a delay of its own.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Controller {
    Job(usize),
    Kubelet(usize),
}

#[derive(Default)]
pub struct Cluster {
    pub now: Millis,
    pub store: Store,
    pub nodes: Vec<Node>,
    pub jobs: Vec<Job>,
    pub pods: Vec<Pod>,
    pub woken: Vec<Controller>,
}

impl Cluster {
    pub fn new(scenario: &Scenario) -> Cluster {
        let mut cluster = Cluster::default();
        cluster.store.put("topologies", "default", objects::topology);
        for at in 0..scenario.racks * scenario.nodes_in_rack {
            let rack = at / scenario.nodes_in_rack;
            cluster.nodes.push(Node { name: format!("r{rack}-n{at}"), rack, ailment: None, since: 0 });
            cluster.set_ailment(at, None);
        }
        cluster
    }

    pub fn play(&mut self, happening: Happening) {
        match happening {
            Happening::Submit(ask) => {
                let (name, created, life) = (format!("job{}", self.jobs.len()), self.now, Life::Live);
                self.jobs.push(Job { name, ask, created, version: 0, life, is_suspended: false, is_marked: false });
                self.save_job(self.jobs.len() - 1);
            }
            Happening::End(job) if self.runs_whole(job) => {
                self.change_pods(|pod| pod.job == Some(job) && pod.is_active(), |pod| pod.phase = Phase::Succeeded);
                self.jobs[job].life = Life::Complete;
                self.save_job(job);
            }
            Happening::End(job) | Happening::Delete(job) => {
                self.jobs[job].life = Life::Deleted;
                self.store.remove("jobs", &self.jobs[job].name);
                self.woken.push(Controller::Job(job));
            }
            Happening::Intrude { node, gpus } => {
                if self.nodes[node].ailment.is_none() && self.load(node, |_| true) + gpus <= NODE_GPUS {
                    self.create_pod("other", Pod { gpus, node: Some(node), phase: Phase::Running, ..Pod::default() });
                }
            }
            Happening::Withdraw(node) => self.delete_pods(|pod| pod.job.is_none() && pod.node == Some(node)),
            Happening::Fail(node, ailment) => self.set_ailment(node, Some(ailment)),
            Happening::Recover(node) => self.set_ailment(node, None),
        }
    }

    fn runs_whole(&self, job: usize) -> bool {
        self.members(job).filter(|pod| pod.phase == Phase::Running).count() == self.jobs[job].ask.pods
    }

    /// The job's pods that have neither ended nor been deleted.
    pub fn members(&self, job: usize) -> impl Iterator<Item = &Pod> {
        self.pods.iter().filter(move |pod| pod.job == Some(job) && pod.is_active())
    }

    /// The GPUs that those pods hold on the node.
    pub fn load(&self, node: usize, counts: impl Fn(&Pod) -> bool) -> u32 {
        self.pods
            .iter()
            .filter(|pod| pod.node == Some(node) && !pod.has_ended() && counts(pod))
            .map(|pod| pod.gpus)
            .sum()
    }

    fn set_ailment(&mut self, at: usize, ailment: Option<Ailment>) {
        let node = &mut self.nodes[at];
        (node.ailment, node.since) = (ailment, self.now);
        match ailment {
            Some(Ailment::Deleted) => drop(self.store.remove("nodes", &node.name)),
            _ => self.store.put("nodes", &node.name, |version| node.text(version)),
        }
        self.woken.push(Controller::Kubelet(at));
    }

    pub fn save_job(&mut self, at: usize) {
        let job = &mut self.jobs[at];
        job.version = self.store.version() + 1;
        self.store.put("jobs", &job.name, |_| job.text());
        self.woken.push(Controller::Job(at));
    }

    pub fn create_pod(&mut self, stem: &str, pod: Pod) {
        let first_version = self.store.version() + 1;
        self.pods.push(Pod { name: format!("{stem}-v{first_version}"), created: self.now, first_version, ..pod });
        self.save_pod(self.pods.len() - 1);
    }

    /// A pod that is deleted goes once it has no finalizer and no kubelet runs it.
    pub fn save_pod(&mut self, at: usize) {
        let pod = &mut self.pods[at];
        self.woken.extend(pod.job.map(Controller::Job).into_iter().chain(pod.node.map(Controller::Kubelet)));
        pod.version = self.store.version() + 1;
        self.store.put("pods", &pod.name, |_| pod.text(&self.nodes));
        if pod.deleted.is_some() && !pod.is_tracked && (pod.node.is_none() || pod.has_ended()) {
            self.store.remove("pods", &self.pods.remove(at).name);
        }
    }

    pub fn change_pods(&mut self, is_concerned: impl Fn(&Pod) -> bool, change: impl Fn(&mut Pod)) {
        for at in (0..self.pods.len()).rev() {
            if is_concerned(&self.pods[at]) {
                change(&mut self.pods[at]);
                self.save_pod(at);
            }
        }
    }

    pub fn delete_pods(&mut self, is_concerned: impl Fn(&Pod) -> bool) {
        let now = self.now;
        self.change_pods(|pod| pod.deleted.is_none() && is_concerned(pod), |pod| pod.deleted = Some(now));
    }
}
