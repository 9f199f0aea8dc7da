//! Runs the host's own tools, any of which may be missing, fail or hang.

use std::io::{ErrorKind, Read};
use std::path::PathBuf;
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use closeranks_fabric::read::{self, local_ports};
use closeranks_fabric::{Host, Neighbour};

/// Eight GPUs make a fiftieth of this.
const MOST_OUTPUT: u64 = 16 << 20;
const POLL: Duration = Duration::from_millis(10);
/// What chroot ends with if there is no such program.
const NOT_FOUND: i32 = 127;

pub struct Tools {
    timeout: Duration,
    root: Option<PathBuf>,
    /// Of the tools that the host has.
    pub failures: Vec<String>,
}

impl Tools {
    pub fn new(timeout: Duration, root: Option<PathBuf>) -> Self {
        Tools { timeout, root, failures: Vec::new() }
    }

    /// `None` if no tool has answered.
    pub fn examine(&mut self) -> Option<Host> {
        let commands: [&[&str]; 3] =
            [&["nvidia-smi", "topo", "-m"], &["nvidia-smi", "-q", "-x"], &["lldpctl", "-f", "json"]];
        let mut parts = Vec::from_iter(commands.into_iter().filter_map(|command| self.host(command)));
        parts.extend(self.infiniband());
        parts.into_iter().reduce(|mut all, part| {
            all.absorb(part);
            all
        })
    }

    fn host(&mut self, command: &[&str]) -> Option<Host> {
        let source = read::text(&command.join(" "), self.run(command)?, &read::Options::default());
        source.map_err(|error| self.failures.push(format!("cannot read the output of {error}"))).ok()?.hosts.pop()
    }

    /// A port whose switch does not answer would look like a lost link, so then none is reported.
    fn infiniband(&mut self) -> Option<Host> {
        let ports = local_ports::active(&self.run(&["ibstat"])?);
        let neighbour = |port: &local_ports::Port| {
            let (number, route) = (port.number.to_string(), format!("0,{}", port.number));
            let mut ask = |what| self.run(&["smpquery", "-C", &port.adapter, "-P", &number, "-D", what, &route]);
            let description = ask("nodedesc")?;
            let switch =
                local_ports::neighbour(&description, "").or_else(|| local_ports::neighbour("", &ask("nodeinfo")?))?;
            Some(Neighbour { interface: port.name(), switch, port: None, gb_s: port.gb_s })
        };
        Some(Host { neighbours: ports.iter().map(neighbour).collect::<Option<_>>()?, ..Host::default() })
    }

    fn run(&mut self, words: &[&str]) -> Option<String> {
        let start =
            |command: &mut Command| command.stdin(Stdio::null()).stdout(Stdio::piped()).stderr(Stdio::null()).spawn();
        let child = match (start(Command::new(words[0]).args(&words[1..]).env("LC_ALL", "C")), &self.root) {
            (Err(error), None) if error.kind() == ErrorKind::NotFound => return None,
            (Err(error), Some(root)) if error.kind() == ErrorKind::NotFound => {
                start(Command::new("chroot").arg(root).args(words).env("LC_ALL", "C"))
            }
            (child, _) => child,
        };
        let outcome = child.map_err(|error| format!("cannot be started: {error}")).and_then(|child| self.finish(child));
        outcome.map_err(|why| self.failures.push(format!("`{}` {why}", words.join(" ")))).ok()?
    }

    fn finish(&self, mut child: Child) -> Result<Option<String>, String> {
        let (began, stdout, (sender, output)) = (Instant::now(), child.stdout.take(), std::sync::mpsc::channel());
        std::thread::spawn(move || {
            let mut bytes = Vec::new();
            let read = stdout.map(|stdout| stdout.take(MOST_OUTPUT).read_to_end(&mut bytes));
            sender.send(read.and_then(Result::ok).map(|_| String::from_utf8_lossy(&bytes).into_owned()))
        });
        let text = output.recv_timeout(self.timeout).ok().flatten();
        while text.is_some() && began.elapsed() < self.timeout {
            match child.try_wait().map_err(|error| format!("cannot be waited for: {error}"))? {
                Some(status) if status.success() => return Ok(text),
                Some(status) if status.code() == Some(NOT_FOUND) && self.root.is_some() => return Ok(None),
                Some(status) => return Err(format!("failed ({status})")),
                None => std::thread::sleep(POLL),
            }
        }
        // A tool that hangs in a broken driver may outlive even this signal, so nobody waits for it here.
        let _ = child.kill();
        std::thread::spawn(move || child.wait());
        Err(format!("gave no answer within {:?}", self.timeout))
    }
}
