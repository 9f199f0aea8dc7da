//! Runs a closeranks binary against a cluster.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::process::{Command, ExitStatus};
use std::thread;

use serde_json::Value;
use ureq::tls::RootCerts;

use crate::api::{Api, ApiError, take_items};
use crate::cluster::Cluster;
use crate::credentials::{new_file, tls_config};
use crate::error::{Error, cannot};
use crate::process::{Process, Usage, free_port, read_log, tail};

const NAME: &str = "closeranks";

/// Creates the definitions that `binary crds` prints, and waits until they are served.
pub fn install_crds(cluster: &Cluster, binary: impl AsRef<Path>) -> Result<(), Error> {
    let action = format!("run {} crds", binary.as_ref().display());
    let output = Command::new(binary.as_ref()).args(["crds", "-o", "json"]).output().map_err(cannot(&action))?;
    if !output.status.success() {
        return Err(cannot(action)(format!("{}\n{}", output.status, String::from_utf8_lossy(&output.stderr))));
    }
    let mut list: Value = serde_json::from_slice(&output.stdout).map_err(cannot(action))?;
    Ok(cluster.api().define(&take_items(&mut list))?)
}

/// By default: as the administrator, without leader election.
pub struct SchedulerBuilder {
    binary: PathBuf,
    kubeconfig: PathBuf,
    dir: PathBuf,
    leader_election: bool,
    args: Vec<OsString>,
    env: Vec<(OsString, OsString)>,
}

impl SchedulerBuilder {
    pub fn kubeconfig(mut self, path: impl Into<PathBuf>) -> Self {
        self.kubeconfig = path.into();
        self
    }

    pub fn leader_election(mut self) -> Self {
        self.leader_election = true;
        self
    }

    pub fn args(mut self, args: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        self.args.extend(args.into_iter().map(Into::into));
        self
    }

    pub fn env(mut self, name: impl Into<OsString>, value: impl Into<OsString>) -> Self {
        self.env.push((name.into(), value.into()));
        self
    }

    /// Starts the scheduler and waits until it is ready.
    pub fn start(self) -> Result<Scheduler, Error> {
        let mut scheduler = self.spawn()?;
        scheduler.wait_until_ready()?;
        Ok(scheduler)
    }

    /// Starts the scheduler and returns at once.
    pub fn spawn(self) -> Result<Scheduler, Error> {
        let log = new_file(&self.dir, NAME, ".log")?;
        let (process, http) = self.launch(&log)?;
        Ok(Scheduler { settings: self, process, http, log })
    }

    fn launch(&self, log: &Path) -> Result<(Process, Api), Error> {
        let address = format!("127.0.0.1:{}", free_port());
        let mut command = Command::new(&self.binary);
        command
            .args(["run", "--kubeconfig"])
            .arg(&self.kubeconfig)
            .args(["--listen", &address])
            .args((!self.leader_election).then_some("--no-leader-election"))
            .args(&self.args)
            .envs(self.env.iter().cloned());
        let http = Api::new(format!("http://{address}"), None, tls_config(RootCerts::WebPki));
        Ok((Process::spawn(NAME, &mut command, log)?, http))
    }
}

/// Dropping it kills the process. During a panic it first prints the end of the log.
pub struct Scheduler {
    settings: SchedulerBuilder,
    process: Process,
    http: Api,
    log: PathBuf,
}

impl Scheduler {
    pub fn builder(cluster: &Cluster, binary: impl Into<PathBuf>) -> SchedulerBuilder {
        SchedulerBuilder {
            binary: binary.into(),
            kubeconfig: cluster.kubeconfig().to_owned(),
            dir: cluster.dir().to_owned(),
            leader_election: false,
            args: Vec::new(),
            env: Vec::new(),
        }
    }

    /// Waits until `/readyz` gives 200.
    pub fn wait_until_ready(&mut self) -> Result<(), Error> {
        let wait = |process: &mut Process, http: &Api| process.wait_until(|| http.get("/readyz").is_ok());
        match wait(&mut self.process, &self.http) {
            Err(error) if error.is_lost_port() => {
                self.respawn()?;
                wait(&mut self.process, &self.http)
            }
            outcome => outcome,
        }
    }

    /// SIGKILL.
    pub fn kill(&mut self) {
        self.process.kill();
    }

    /// SIGSTOP or SIGCONT.
    pub fn set_frozen(&mut self, is_frozen: bool) -> Result<(), Error> {
        self.process.set_frozen(is_frozen)
    }

    /// SIGTERM, and waits for the exit.
    pub fn terminate(&mut self) -> Result<ExitStatus, Error> {
        self.process.terminate()
    }

    /// Kills the process if it still runs, starts another, and waits until that one is ready.
    pub fn restart(&mut self) -> Result<(), Error> {
        self.respawn()?;
        self.wait_until_ready()
    }

    /// Like [`Self::restart`], but returns at once.
    pub fn respawn(&mut self) -> Result<(), Error> {
        self.kill();
        (self.process, self.http) = self.settings.launch(&self.log)?;
        Ok(())
    }

    pub fn is_alive(&mut self) -> bool {
        self.exit_status().is_none()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.process.exit_status()
    }

    pub fn usage(&mut self) -> Result<Usage, Error> {
        self.process.usage()
    }

    /// Where it listens, as `http://127.0.0.1:PORT`. A restart changes the port.
    pub fn url(&self) -> &str {
        self.http.url()
    }

    /// Fetches one of its own pages. One that is not JSON comes back as a string.
    pub fn get(&self, path: &str) -> Result<Value, ApiError> {
        self.http.get(path)
    }

    /// Its stdout and stderr, across restarts.
    pub fn log(&self) -> String {
        read_log(&self.log)
    }

    pub fn log_path(&self) -> &Path {
        &self.log
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        if thread::panicking() {
            let state = self.exit_status().map_or("running".to_owned(), |status| status.to_string());
            eprintln!("---- end of the log of {NAME} ({state})\n{}", tail(&self.log, 60));
        }
    }
}
