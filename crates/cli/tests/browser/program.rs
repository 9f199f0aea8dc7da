//! Programs that serve on a port of their own choosing, and stop when dropped.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use crate::BINARY;

pub struct Program {
    child: Child,
    /// `http://127.0.0.1:PORT`.
    pub url: String,
}

impl Program {
    /// Waits for the line in which the port follows `lead`.
    pub fn start(command: &mut Command, lead: &str) -> Program {
        let mut child = command.stdin(Stdio::null()).stdout(Stdio::piped()).spawn().expect("the program starts");
        let mut lines = BufReader::new(child.stdout.take().expect("its output is piped")).lines().map_while(Result::ok);
        let mut program = Program { child, url: String::new() };
        let port = lines.find_map(|line| Some(line.split_once(lead)?.1.trim_end_matches(['.', '/']).to_owned()));
        program.url = format!("http://127.0.0.1:{}", port.expect("the program says where it listens"));
        std::thread::spawn(move || lines.count());
        program
    }

    pub fn demo(flags: &[&str]) -> Program {
        let mut command = Command::new(BINARY);
        Program::start(command.args(["demo", "--serve", "--listen", "127.0.0.1:0"]).args(flags), "http://127.0.0.1:")
    }

    /// The demo's day, standing still at a time.
    pub fn demo_at(time: &str) -> Program {
        Program::demo(&["--speed", "0", "--skip", time])
    }
}

impl Drop for Program {
    fn drop(&mut self) {
        // These fail only if it has gone already.
        let _ = self.child.kill();
        let _ = self.child.wait();
    }
}

/// A client that takes any status for an answer.
pub fn client() -> ureq::Agent {
    ureq::Agent::config_builder().http_status_as_error(false).proxy(None).build().into()
}
