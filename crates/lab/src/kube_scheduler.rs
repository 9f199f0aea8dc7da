//! Runs the real kube-scheduler against a cluster, as a baseline for benchmarks.

use std::process::Command;

use crate::cluster::Cluster;
use crate::control_plane::log_path;
use crate::error::Error;
use crate::process::{Process, Usage};
use crate::programs::Program;

/// It serves `default-scheduler`, as the administrator and without leader election. Dropping it kills the process.
pub struct KubeScheduler(Process);

impl KubeScheduler {
    /// Returns at once. A pod that gets bound shows that it is ready.
    pub fn spawn(cluster: &Cluster, args: &[&str]) -> Result<Self, Error> {
        let program = Program::KubeScheduler;
        let mut command = Command::new(program.path()?);
        command.arg("--kubeconfig").arg(cluster.kubeconfig());
        command.args(["--leader-elect=false", "--secure-port=0"]).args(args);
        Process::spawn(program.name(), &mut command, &log_path(cluster.dir(), program)).map(Self)
    }

    /// Fails, with the end of its log, if it has stopped.
    pub fn usage(&mut self) -> Result<Usage, Error> {
        self.0.usage()
    }
}
