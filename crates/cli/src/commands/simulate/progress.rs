//! A bar on standard error, drawn only on a terminal.

use std::io::{IsTerminal, Write, stderr};

use closeranks_sim::Policy;

const WIDTH: usize = 30;

pub struct Progress {
    policy: Policy,
    jobs: usize,
    finished: usize,
    visible: bool,
    /// How many characters are on the screen.
    drawn: usize,
}

impl Progress {
    pub fn new(policy: Policy, jobs: usize) -> Self {
        let mut progress =
            Progress { policy, jobs: jobs.max(1), finished: 0, visible: stderr().is_terminal(), drawn: 0 };
        progress.draw();
        progress
    }

    pub fn job_finished(&mut self) {
        self.finished += 1;
        if self.finished * 100 / self.jobs != (self.finished - 1) * 100 / self.jobs {
            self.draw();
        }
    }

    fn draw(&mut self) {
        if self.visible {
            let bar = "#".repeat(self.finished * WIDTH / self.jobs);
            let line = format!("{:<10} [{bar:<WIDTH$}] {} of {} jobs", self.policy, self.finished, self.jobs);
            self.drawn = line.len();
            let _ = write!(stderr(), "\r{line}");
        }
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if self.visible {
            let _ = write!(stderr(), "\r{:1$}\r", "", self.drawn);
        }
    }
}
