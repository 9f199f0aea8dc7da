//! How fast jobs are steered on a real Slurm of 504 nodes. Run as root with `cargo bench -p closeranks --bench steering`.

use std::time::{Duration, Instant};

use closeranks_lab::slurm::{Layout, Slurm};

const JOBS: usize = 250;
const SAMPLES: u32 = 30;
const SBATCH: &str =
    "sbatch --parsable -o /dev/null --hold -N2 --gres=gpu:4 --comment='closeranks: required=leaf' --wrap 'sleep 3000'";

fn wait_until(slurm: &Slurm, script: &str, answer: &str) {
    slurm.wait_for(script, || {
        std::thread::sleep(Duration::from_millis(50));
        slurm.sh(script) == answer
    });
}

fn main() {
    let slurm = Slurm::start(&Layout::of(&[18; 28]), env!("CARGO_BIN_EXE_closeranks")).expect("Slurm starts");
    let Some(slurm) = slurm else { return };
    slurm.sh(&format!("for job in $(seq {JOBS}); do {SBATCH}; done"));
    let began = Instant::now();
    slurm.sh("closeranks slurm run > closeranks.log 2>&1 &");
    wait_until(&slurm, "grep -c 'Placed on' closeranks.log || true", &JOBS.to_string());
    let steered = began.elapsed().as_secs_f64();
    wait_until(&slurm, "squeue -h -t running | wc -l", &JOBS.to_string());
    let (rate, running) = (JOBS as f64 / steered, began.elapsed().as_secs_f64());
    println!("{JOBS} jobs were steered in {steered:.1} s, {rate:.0} a second, and all ran after {running:.1} s");
    std::thread::sleep(Duration::from_secs(20));

    let start_one = |sample: u32| {
        // Submissions fall at every phase of the placer's polling.
        std::thread::sleep(Duration::from_millis(u64::from(sample) * 137 % 1000));
        let (began, id) = (Instant::now(), slurm.sh(SBATCH));
        wait_until(&slurm, &format!("squeue -h -j {id} -o %T"), "RUNNING");
        let waited = began.elapsed();
        slurm.sh(&format!("scancel {id}"));
        wait_until(&slurm, "squeue -h | wc -l", &JOBS.to_string());
        waited
    };
    let mut waits = Vec::from_iter((0..SAMPLES).map(start_one));
    waits.sort();
    println!(
        "beside those, a job ran {:.1?} after its submission, and at worst {:.1?}",
        waits[waits.len() / 2],
        waits[waits.len() - 1]
    );
    println!("placed elsewhere than planned: {}", slurm.sh("grep -c 'the plan was' closeranks.log || true"));
}
