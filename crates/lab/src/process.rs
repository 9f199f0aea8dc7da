//! Child processes that log to a file and die with their owner.

use std::fs::{self, File};
use std::hash::{BuildHasher, RandomState};
use std::io::{self, ErrorKind};
use std::net::{Ipv4Addr, TcpListener};
use std::path::{Path, PathBuf};
use std::process::{Child, Command, ExitStatus, Stdio};
use std::sync::LazyLock;
use std::sync::atomic::{AtomicU16, Ordering};

use rustix::process::{Pid, Signal, kill_process};

use crate::error::{Error, cannot};
use crate::sync::{PATIENCE, poll};

/// What a process has used since it started.
#[derive(Clone, Copy, Debug)]
pub struct Usage {
    pub cpu_seconds: f64,
    pub peak_rss_bytes: u64,
}

pub(crate) struct Process {
    name: String,
    child: Child,
    log: PathBuf,
}

impl Process {
    /// Appends to `log`, so that one file tells the story of a program that was restarted.
    pub fn spawn(name: &str, command: &mut Command, log: &Path) -> Result<Self, Error> {
        let open = || File::options().create(true).append(true).open(log).map_err(cannot(format!("open {log:?}")));
        command.stdin(Stdio::null()).stdout(open()?).stderr(open()?);
        let child = spawn(command).map_err(cannot(format!("run {:?}", command.get_program())))?;
        Ok(Self { name: name.to_owned(), child, log: log.to_owned() })
    }

    pub fn id(&self) -> u32 {
        self.child.id()
    }

    pub fn exit_status(&mut self) -> Option<ExitStatus> {
        self.child.try_wait().ok().flatten()
    }

    pub fn check_alive(&mut self) -> Result<(), Error> {
        self.exit_status().map_or(Ok(()), |status| Err(self.failure(format!("stopped ({status})"))))
    }

    /// Waits for `ready`, but not for a process that has stopped.
    pub fn wait_until(&mut self, mut ready: impl FnMut() -> bool) -> Result<(), Error> {
        poll(PATIENCE, || self.check_alive().map(|()| ready().then_some(())).transpose())
            .unwrap_or_else(|| Err(self.failure(format!("was not ready after {PATIENCE:?}"))))
    }

    pub fn kill(&mut self) {
        // These fail only if the process is already gone.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }

    pub fn terminate(&mut self) -> Result<ExitStatus, Error> {
        // Once a child has been waited for, its id may be someone else's.
        if self.exit_status().is_none() {
            kill_process(Pid::from_child(&self.child), Signal::TERM)
                .map_err(cannot(format!("signal {}", self.name)))?;
        }
        poll(PATIENCE, || self.exit_status()).ok_or_else(|| self.failure(format!("ignored SIGTERM for {PATIENCE:?}")))
    }

    pub fn set_frozen(&mut self, is_frozen: bool) -> Result<(), Error> {
        self.check_alive()?;
        let signal = if is_frozen { Signal::STOP } else { Signal::CONT };
        kill_process(Pid::from_child(&self.child), signal).map_err(cannot(format!("signal {}", self.name)))
    }

    pub fn usage(&mut self) -> Result<Usage, Error> {
        self.check_alive()?;
        read_usage(self.child.id()).ok_or_else(|| self.failure("has no readable entry in /proc".to_owned()))
    }

    fn failure(&self, problem: String) -> Error {
        Error::Program { program: self.name.clone(), problem, log: tail(&self.log, 20) }
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.kill();
    }
}

/// A program that was just written is "busy" while another thread's fork still holds the handle that wrote it.
pub(crate) fn spawn(command: &mut Command) -> io::Result<Child> {
    let attempt = || match command.spawn() {
        Err(error) if error.kind() == ErrorKind::ExecutableFileBusy => None,
        outcome => Some(outcome),
    };
    poll(PATIENCE, attempt).unwrap_or_else(|| Err(ErrorKind::ExecutableFileBusy.into()))
}

fn read_usage(pid: u32) -> Option<Usage> {
    let stat = fs::read_to_string(format!("/proc/{pid}/stat")).ok()?;
    // The name, in brackets, may hold spaces. User and system time are the 12th and 13th fields after it.
    let times = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    let ticks: f64 = times.map(|field| field.parse::<f64>().ok()).sum::<Option<_>>()?;
    let status = fs::read_to_string(format!("/proc/{pid}/status")).ok()?;
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?;
    let peak_kib: u64 = peak.split_whitespace().next()?.parse().ok()?;
    Some(Usage { cpu_seconds: ticks / rustix::param::clock_ticks_per_second() as f64, peak_rss_bytes: peak_kib * 1024 })
}

pub(crate) fn read_log(log: &Path) -> String {
    String::from_utf8_lossy(&fs::read(log).unwrap_or_default()).into_owned()
}

pub(crate) fn tail(log: &Path, lines: usize) -> String {
    let text = read_log(log);
    let all: Vec<&str> = text.lines().collect();
    all[all.len().saturating_sub(lines)..].join("\n")
}

/// A loopback port that is free now and that this process has not handed out lately.
///
/// It lies below Linux's ephemeral range, so no outgoing connection takes it while its server restarts.
pub fn free_port() -> u16 {
    const FIRST: u16 = 16_384;
    const COUNT: u16 = 16_384;
    // A random start keeps concurrent test processes apart.
    static NEXT: LazyLock<AtomicU16> = LazyLock::new(|| AtomicU16::new(RandomState::new().hash_one(()) as u16));
    (0..COUNT)
        .map(|_| FIRST + NEXT.fetch_add(1, Ordering::Relaxed) % COUNT)
        .find(|&port| TcpListener::bind((Ipv4Addr::LOCALHOST, port)).is_ok())
        .expect("some loopback port is free")
}
