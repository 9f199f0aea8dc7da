//! A Job controller and a kubelet, as far as a scheduler can tell.

use super::cluster::{Cluster, Controller};
use super::objects::{Life, Phase, Pod};
use super::scenario::NODE_GPUS;

/// So a larger gang appears in parts.
const CREATED_AT_ONCE: usize = 3;

impl Cluster {
    pub fn run(&mut self, controller: Controller) {
        match controller {
            Controller::Job(job) => self.sync_job(job),
            Controller::Kubelet(node) if self.nodes[node].has_kubelet() => self.sync_node(node),
            Controller::Kubelet(_) => {}
        }
    }

    /// A pod is replaced as soon as it is terminating, with no back-off and no limit.
    fn sync_job(&mut self, at: usize) {
        let job = &self.jobs[at];
        let (is_wanted, ask) = (job.life == Life::Live && !job.is_suspended, job.ask.clone());
        let is_done_with = |pod: &Pod| pod.job == Some(at) && !(is_wanted && pod.is_active());
        self.change_pods(|pod| pod.is_tracked && is_done_with(pod), |pod| pod.is_tracked = false);
        if !is_wanted {
            return self.delete_pods(|pod| pod.job == Some(at) && !pod.has_ended());
        }
        let missing = (0..ask.pods).filter(|&index| self.members(at).all(|pod| pod.index != index));
        for index in Vec::from_iter(missing.take(CREATED_AT_ONCE)) {
            let (gpus, priority) = (ask.gpus, ask.priority);
            let pod = Pod { job: Some(at), index, gpus, priority, is_tracked: true, ..Pod::default() };
            self.create_pod(&format!("job{at}-{index}"), pod);
        }
    }

    fn sync_node(&mut self, node: usize) {
        let is_here = |pod: &Pod| pod.node == Some(node) && !pod.has_ended();
        self.change_pods(|pod| is_here(pod) && pod.deleted.is_some(), |pod| pod.phase = Phase::Failed);
        while let Some(at) = self.pods.iter().position(|pod| is_here(pod) && pod.phase == Phase::Pending) {
            let fits = self.load(node, |pod| pod.phase == Phase::Running) + self.pods[at].gpus <= NODE_GPUS;
            self.pods[at].phase = if fits { Phase::Running } else { Phase::Rejected };
            if fits {
                self.pods[at].affirm("Ready", self.now);
            }
            self.save_pod(at);
        }
    }
}
