//! Time and memory to replay a trace. Run with `cargo bench -p closeranks-sim -- [FILE] [FLAGS]`.
//!
//! Without a file it replays a generated trace with as many jobs as the Venus one. Peak memory is the process's, so
//! name one policy to measure that one. CPU time and memory are read from `/proc`, and are missing elsewhere.

use std::error::Error;
use std::path::PathBuf;
use std::time::Instant;

use clap::Parser;
use closeranks_sim::{Policy, Preset, Scenario, Shaping, Uniform, replay};
use closeranks_traces::{Job, Options, generate_llm_mix, read_jobs};

const VENUS_JOBS: usize = 125_303;
const SEED: u64 = 1;

#[derive(Parser)]
struct Arguments {
    /// An absolute path, since cargo runs a benchmark in its crate's folder
    trace: Option<PathBuf>,
    #[arg(long, default_value = "hgx")]
    cluster: Preset,
    #[arg(long, default_value_t = 0.9)]
    load: f64,
    /// Play the trace this many times, end to end
    #[arg(long, default_value_t = 1)]
    repeat: u32,
    #[arg(long)]
    policy: Vec<Policy>,
    #[arg(long, hide = true)]
    bench: bool,
}

fn main() -> Result<(), Box<dyn Error>> {
    if !std::env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let arguments = Arguments::parse();
    let watch = Watch::start();
    let shape = Uniform::from(arguments.cluster);
    let cluster = shape.build()?;
    let trace = match &arguments.trace {
        Some(path) => read_jobs(path, &Options::default())?,
        None => {
            let (rack_gpus, gpus) = (shape.rack_size as u32 * shape.gpus_per_node, cluster.gpu_count() as u32);
            generate_llm_mix(VENUS_JOBS, rack_gpus, gpus, SEED)
        }
    };
    let lap = |lap: u32| {
        let shift = f64::from(lap) * trace.span_s();
        trace.jobs.iter().map(move |job| Job { submit_s: job.submit_s + shift, ..job.clone() })
    };
    let jobs = (0..arguments.repeat).flat_map(lap).collect();
    let scenario = Scenario::new(cluster, jobs, Shaping { load: Some(arguments.load), ..Shaping::default() }, SEED)?;
    drop(trace);
    println!("{:<10}  {}  {} jobs", "reading", watch.read(), scenario.workload.replayed());
    for &policy in if arguments.policy.is_empty() { &Policy::ALL[..] } else { &arguments.policy } {
        let watch = Watch::start();
        let run = replay(&scenario, policy, &mut |_| {})?;
        println!(
            "{policy:<10}  {}  {} finished, goodput {:.3}, slowdown {:.4}, mean completion {:.0} s",
            watch.read(),
            run.finished,
            run.goodput,
            run.slowdown,
            run.mean_completion_s
        );
    }
    Ok(())
}

struct Watch {
    wall: Instant,
    cpu_s: f64,
}

impl Watch {
    fn start() -> Self {
        Watch { wall: Instant::now(), cpu_s: cpu_s().unwrap_or(f64::NAN) }
    }

    fn read(&self) -> String {
        let (wall_s, cpu_s) = (self.wall.elapsed().as_secs_f64(), cpu_s().unwrap_or(f64::NAN) - self.cpu_s);
        format!("{wall_s:7.2} s wall {cpu_s:7.2} s CPU {:5.0} MiB peak", peak_mib().unwrap_or(f64::NAN))
    }
}

/// User and system time, which Linux reports in hundredths of a second.
fn cpu_s() -> Option<f64> {
    let stat = std::fs::read_to_string("/proc/self/stat").ok()?;
    let ticks = stat.rsplit_once(')')?.1.split_whitespace().skip(11).take(2);
    Some(ticks.filter_map(|ticks| ticks.parse::<f64>().ok()).sum::<f64>() / 100.0)
}

fn peak_mib() -> Option<f64> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:"))?.split_whitespace().next()?;
    Some(kib.parse::<f64>().ok()? / 1024.0)
}
