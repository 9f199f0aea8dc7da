//! A Slurm cluster, and what the tests do and ask there.

use std::ops::Deref;

use closeranks_lab::slurm::{Layout, Slurm};

pub struct Site(Slurm);

/// Ends the test if this machine cannot run Slurm.
macro_rules! site {
    ($layout:expr) => {
        match $crate::site::Site::start(&$layout) {
            Some(site) => site,
            None => return,
        }
    };
}
pub(crate) use site;

impl Deref for Site {
    type Target = Slurm;

    fn deref(&self) -> &Slurm {
        &self.0
    }
}

impl Site {
    pub fn start(layout: &Layout) -> Option<Site> {
        Slurm::start(layout, env!("CARGO_BIN_EXE_closeranks")).expect("Slurm starts").map(Site)
    }

    /// Starts the placer. It finds programs in the folder `first` before Slurm's own.
    pub fn steer(&self, flags: &str) {
        let run = format!("closeranks slurm run --interval 300ms --log-level debug {flags}");
        self.sh(&format!("PATH=$PWD/first:$PATH {run} >> closeranks.log 2>&1 & echo $! > closeranks.pid"));
    }

    pub fn kill_placer(&self) {
        self.sh("kill -9 $(cat closeranks.pid)");
        self.wait_for_its_death();
    }

    pub fn wait_for_its_death(&self) {
        self.wait_for("the placer to be gone", || self.try_sh("flock -n /run/closeranks-p.lock true").0 == 0);
    }

    /// Has the placer's scontrol run `script` before each call. Slurm's own is `$real`.
    pub fn intercept(&self, script: &str) {
        let text = format!("#!/bin/bash\nreal=/usr/bin/scontrol\n{script}\nexec $real \"$@\"\n");
        let write = "mkdir -p first; printf %s \"$0\" > first/new; chmod +x first/new; mv first/new first/scontrol";
        assert!(self.command(write).arg(text).status().expect("nsenter starts").success());
    }

    /// Returns the job's id.
    pub fn sbatch(&self, flags: &str) -> String {
        self.sh(&format!("sbatch --parsable --output=/dev/null --wrap 'sleep 3000' {flags}"))
    }

    /// A job for closeranks that takes all GPUs of its nodes.
    pub fn submit(&self, nodes: u32, rules: &str, flags: &str) -> String {
        self.sbatch(&format!("--hold -N{nodes} --gres=gpu:4 --comment='closeranks: {rules}' {flags}"))
    }

    /// Runs a job of Slurm's own on these nodes.
    pub fn fill(&self, nodes: &str, flags: &str) -> String {
        let id = self.sbatch(&format!("-w '{nodes}' --gres=gpu:4 {flags}"));
        self.nodes_of(&id);
        id
    }

    pub fn field(&self, id: &str, field: &str) -> String {
        self.sh(&format!("squeue -h -r -t all -j {id} -O {field}:"))
    }

    /// Waits until it runs.
    #[track_caller]
    pub fn nodes_of(&self, id: &str) -> String {
        self.wait_for(&format!("job {id} to run"), || self.field(id, "State") == "RUNNING");
        self.field(id, "NodeList")
    }

    /// Waits until its note has these words, and returns the note.
    #[track_caller]
    pub fn told(&self, id: &str, words: &str) -> String {
        let mut note = String::new();
        self.wait_for(&format!("job {id} to be told {words:?}"), || {
            note = self.field(id, "admin_comment");
            note.contains(words)
        });
        note
    }

    pub fn clear(&self) {
        self.sh("scancel --partition=p");
        self.wait_for("all jobs to end", || self.sh("squeue -h").is_empty());
    }
}

#[track_caller]
pub fn assert_says((status, text): (i32, String), expected: i32, phrases: &[&str]) {
    let text = Vec::from_iter(text.split_whitespace()).join(" ");
    phrases.iter().for_each(|phrase| assert!(text.contains(phrase), "{phrase:?} is not in: {text}"));
    assert_eq!(status, expected, "{text}");
}
