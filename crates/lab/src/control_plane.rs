//! The three processes of a control plane, and their flags.

use std::env;
use std::net::{Ipv4Addr, TcpStream};
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use crate::api::Api;
use crate::credentials::{self, Credentials, write_kubeconfig};
use crate::error::Error;
use crate::process::{Process, free_port};
use crate::programs::Program;

pub(crate) const PROGRAMS: [Program; 3] = [Program::Etcd, Program::ApiServer, Program::ControllerManager];

// Fields drop in this order: each client before its server.
pub(crate) struct ControlPlane {
    controllers: Option<Process>,
    api_server: Option<Process>,
    etcd: Process,
    etcd_url: String,
    port: u16,
    dir: PathBuf,
    pub api: Api,
    pub kubeconfig: PathBuf,
}

impl ControlPlane {
    pub fn start(dir: &Path) -> Result<Self, Error> {
        let Credentials { admin_token, tls } = Credentials::generate(dir)?;
        let port = free_port();
        let url = format!("https://127.0.0.1:{port}");
        let kubeconfig = write_kubeconfig(dir, "admin", &url, Some(&admin_token))?;
        let api = Api::new(url, Some(admin_token), tls);
        let (etcd, etcd_url) = start_etcd(dir)?;
        let mut plane =
            Self { controllers: None, api_server: None, etcd, etcd_url, port, dir: dir.to_owned(), api, kubeconfig };
        plane.start_api_server()?;
        plane.start_controllers()?;
        Ok(plane)
    }

    pub fn start_api_server(&mut self) -> Result<(), Error> {
        self.stop_api_server();
        let mut command = Command::new(Program::ApiServer.path()?);
        command.args([
            format!("--etcd-servers={}", self.etcd_url),
            format!("--secure-port={}", self.port),
            format!("--tls-cert-file={}", credentials::SERVING_CERTIFICATE),
            format!("--tls-private-key-file={}", credentials::SERVING_KEY),
            format!("--token-auth-file={}", credentials::TOKENS),
            format!("--service-account-key-file={}", credentials::VERIFYING_KEY),
            format!("--service-account-signing-key-file={}", credentials::SIGNING_KEY),
        ]);
        command.args([
            "--allow-privileged",
            "--authorization-mode=RBAC",
            "--bind-address=127.0.0.1",
            "--service-account-issuer=https://localhost",
            "--service-cluster-ip-range=10.96.0.0/24",
            // A loopback address may be advertised only if no Endpoints are kept for it.
            "--advertise-address=127.0.0.1",
            "--endpoint-reconciler-type=none",
            // These two need controllers that we leave out: to make the default account, and to untaint new nodes.
            "--disable-admission-plugins=ServiceAccount,TaintNodesByCondition",
        ]);
        let mut server = launch(Program::ApiServer, command, &self.dir)?;
        let serving = || ["/readyz", "/api/v1/namespaces/default"].iter().all(|path| self.api.get(path).is_ok());
        let started = server.wait_until(|| self.etcd.exit_status().is_some() || serving());
        // If etcd lost its port, that is the cause of whatever else happened.
        self.etcd.check_alive().and(started)?;
        self.api_server = Some(server);
        Ok(())
    }

    pub fn stop_api_server(&mut self) {
        self.api_server = None;
    }

    /// Nothing waits for the controllers, because they catch up with whatever was created before they started.
    fn start_controllers(&mut self) -> Result<(), Error> {
        let mut command = Command::new(Program::ControllerManager.path()?);
        command.arg("--kubeconfig").arg(&self.kubeconfig).args([
            "--controllers=job-controller,garbage-collector-controller,disruption-controller,cronjob-controller,\
             deployment-controller,replicaset-controller,statefulset-controller,resourceclaim-controller,\
             persistentvolume-binder-controller,ephemeral-volume-controller",
            "--leader-elect=false",
            "--secure-port=0",
            "--kube-api-qps=5000",
            "--kube-api-burst=5000",
        ]);
        self.controllers = Some(launch(Program::ControllerManager, command, &self.dir)?);
        Ok(())
    }

    pub fn check_alive(&mut self) -> Result<(), Error> {
        self.etcd.check_alive()?;
        self.api_server.iter_mut().chain(&mut self.controllers).try_for_each(Process::check_alive)
    }
}

fn start_etcd(dir: &Path) -> Result<(Process, String), Error> {
    const NO_FSYNC: &str = "--unsafe-no-fsync";
    let program = Program::Etcd.path()?;
    let etcd = || {
        let mut command = Command::new(&program);
        // etcd refuses a flag that its environment also sets.
        for (name, _) in env::vars_os().filter(|(name, _)| name.as_encoded_bytes().starts_with(b"ETCD_")) {
            command.env_remove(name);
        }
        if env::consts::ARCH == "aarch64" {
            // Before 3.5, etcd runs on Arm only when told to.
            command.env("ETCD_UNSUPPORTED_ARCH", "arm64");
        }
        command
    };
    let probe = etcd().args([NO_FSYNC, "--version"]).stdout(Stdio::null()).stderr(Stdio::null()).status();

    let port = free_port();
    let (clients, peers) = (format!("http://127.0.0.1:{port}"), format!("http://127.0.0.1:{}", free_port()));
    let mut command = etcd();
    command
        .args(probe.is_ok_and(|status| status.success()).then_some(NO_FSYNC))
        // A lone member still waits out an election.
        .args(["--heartbeat-interval=10", "--election-timeout=100"])
        .args(["--name=lab", "--data-dir=etcd"])
        .args(["--listen-client-urls", &clients, "--advertise-client-urls", &clients])
        .args(["--listen-peer-urls", &peers, "--initial-advertise-peer-urls", &peers])
        .arg(format!("--initial-cluster=lab={peers}"));
    let mut process = launch(Program::Etcd, command, dir)?;
    // An API server that finds the port closed backs off for a second.
    process.wait_until(|| TcpStream::connect((Ipv4Addr::LOCALHOST, port)).is_ok())?;
    Ok((process, clients))
}

fn launch(program: Program, mut command: Command, dir: &Path) -> Result<Process, Error> {
    // Trades memory for a start that spends less time collecting garbage.
    command.current_dir(dir).env("GOGC", "200");
    Process::spawn(program.name(), &mut command, &log_path(dir, program))
}

pub(crate) fn log_path(dir: &Path, program: Program) -> PathBuf {
    dir.join(format!("{}.log", program.name()))
}
