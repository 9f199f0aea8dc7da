//! A control plane, with the threads that watch its pods and play its kubelets.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Condvar, Mutex, PoisonError};
use std::thread;

use serde_json::json;
use tempfile::TempDir;

use crate::api::{Api, text};
use crate::control_plane::{ControlPlane, PROGRAMS, log_path};
use crate::credentials::write_kubeconfig;
use crate::error::{Error, cannot};
use crate::kubelet::Kubelet;
use crate::mirror::Mirror;
use crate::process::tail;
use crate::programs::Program;
use crate::sync::{PATIENCE, Stop, lock, wait_for_some};

const CLUSTERS_AT_ONCE: usize = 2;
const START_ATTEMPTS: usize = 5;

/// Dropping it kills the processes and removes their files. During a panic it first prints its pods and logs.
pub struct Cluster {
    api: Api,
    kubeconfig: PathBuf,
    pods: Mirror,
    kubelet: Kubelet,
    stop: Stop,
    // These drop in order: the processes, their files, and then the next cluster may start.
    plane: Mutex<ControlPlane>,
    dir: TempDir,
    _slot: Slot,
}

impl Cluster {
    /// Starts an empty cluster, installing its programs if need be. Waits while this process runs two others.
    pub fn start() -> Result<Self, Error> {
        for program in PROGRAMS {
            program.path()?;
        }
        let slot = Slot::take();
        let (plane, dir) = start_plane()?;
        let (api, kubeconfig, stop) = (plane.api.clone(), plane.kubeconfig.clone(), Stop::default());
        let pods = Mirror::start(&api, &stop);
        let kubelet = Kubelet::start(&api, &pods, &stop);
        Ok(Self { api, kubeconfig, pods, kubelet, stop, plane: Mutex::new(plane), dir, _slot: slot })
    }

    /// A client with every right.
    pub fn api(&self) -> &Api {
        &self.api
    }

    pub fn pods(&self) -> &Mirror {
        &self.pods
    }

    pub fn kubelet(&self) -> &Kubelet {
        &self.kubelet
    }

    /// The administrator's kubeconfig.
    pub fn kubeconfig(&self) -> &Path {
        &self.kubeconfig
    }

    /// The folder of the cluster's keys, logs and data. Tests may put files there too.
    pub fn dir(&self) -> &Path {
        self.dir.path()
    }

    /// A token, good for a day, of a ServiceAccount that exists.
    pub fn token_for(&self, namespace: &str, account: &str) -> Result<String, Error> {
        let path = format!("/api/v1/namespaces/{namespace}/serviceaccounts/{account}/token");
        let request = json!({
            "apiVersion": "authentication.k8s.io/v1",
            "kind": "TokenRequest",
            "spec": {"expirationSeconds": 86_400},
        });
        Ok(text(&self.api.post(&path, &request)?["status"]["token"]).to_owned())
    }

    /// A kubeconfig that has only the rights of a ServiceAccount that exists.
    pub fn kubeconfig_for(&self, namespace: &str, account: &str) -> Result<PathBuf, Error> {
        write_kubeconfig(self.dir(), account, self.api.url(), Some(&self.token_for(namespace, account)?))
    }

    /// Runs kubectl as the administrator, and returns its stdout.
    pub fn kubectl(&self, args: &[&str]) -> Result<String, Error> {
        let mut command = Command::new(Program::Kubectl.path()?);
        command.env("KUBECONFIG", &self.kubeconfig).env("KUBECACHEDIR", self.dir().join("kubectl-cache"));
        let output = command.args(args).output().map_err(cannot("run kubectl"))?;
        if !output.status.success() {
            return Err(cannot(format!("run kubectl {}", args.join(" ")))(String::from_utf8_lossy(&output.stderr)));
        }
        Ok(String::from_utf8_lossy(&output.stdout).into_owned())
    }

    /// Kills the API server without warning. etcd keeps the objects.
    pub fn stop_api_server(&self) {
        lock(&self.plane).stop_api_server();
    }

    /// Starts the API server anew, on the same port and with the same certificate, and waits until it serves.
    pub fn start_api_server(&self) -> Result<(), Error> {
        lock(&self.plane).start_api_server()
    }

    /// Fails if a program has stopped by itself.
    pub fn check_alive(&self) -> Result<(), Error> {
        lock(&self.plane).check_alive()
    }

    /// Waits up to [`PATIENCE`] for `condition`, and panics at once if the control plane dies meanwhile.
    #[track_caller]
    pub fn wait_for(&self, what: &str, mut condition: impl FnMut() -> bool) {
        self.wait_for_some(what, || condition().then_some(()));
    }

    /// Like [`Self::wait_for`], and returns what `probe` found.
    #[track_caller]
    pub fn wait_for_some<T>(&self, what: &str, mut probe: impl FnMut() -> Option<T>) -> T {
        match wait_for_some(what, PATIENCE, || self.check_alive().map(|()| probe()).transpose()) {
            Ok(found) => found,
            Err(error) => panic!("while waiting for: {what}\n{error}"),
        }
    }

    /// The last `lines` of each program's log.
    pub fn log_tails(&self, lines: usize) -> String {
        let section = |program: Program| {
            format!("---- end of the log of {}\n{}\n", program.name(), tail(&log_path(self.dir(), program), lines))
        };
        PROGRAMS.map(section).concat()
    }
}

impl Drop for Cluster {
    fn drop(&mut self) {
        self.stop.request();
        if thread::panicking() {
            let pods = self.pods.all();
            eprintln!("{}---- {} pods", self.log_tails(5), pods.len());
            for pod in pods.iter().take(40) {
                eprintln!("{pod}");
            }
        }
    }
}

fn start_plane() -> Result<(ControlPlane, TempDir), Error> {
    let mut attempt = 1;
    loop {
        // The folder holds the administrator's token.
        let private = Permissions::from_mode(0o700);
        let dir = tempfile::Builder::new().prefix("closeranks-lab-").permissions(private).tempdir();
        let dir = dir.map_err(cannot("make a temporary folder"))?;
        match ControlPlane::start(dir.path()) {
            Err(error) if error.is_lost_port() && attempt < START_ATTEMPTS => attempt += 1,
            outcome => return outcome.map(|plane| (plane, dir)),
        }
    }
}

/// The right to run a cluster. The test runner starts a test on every core, and each cluster can keep two busy.
struct Slot;

static RUNNING: Mutex<usize> = Mutex::new(0);
static SLOT_FREED: Condvar = Condvar::new();

impl Slot {
    fn take() -> Self {
        let running = SLOT_FREED.wait_while(lock(&RUNNING), |running| *running >= CLUSTERS_AT_ONCE);
        *running.unwrap_or_else(PoisonError::into_inner) += 1;
        Self
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        *lock(&RUNNING) -= 1;
        SLOT_FREED.notify_one();
    }
}
