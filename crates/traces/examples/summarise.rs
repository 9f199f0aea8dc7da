//! Prints how a trace is read: `cargo run -p closeranks-traces --example summarise -- FILE`.

use std::path::PathBuf;
use std::process::ExitCode;

use clap::Parser;
use closeranks_traces::{Error, Options, Trace, generate_llm_mix, read_faults_with, read_jobs};

#[derive(Parser)]
struct Arguments {
    /// Unset: 20,000 generated jobs for racks of 72 GPUs
    file: Option<PathBuf>,
    /// The file is a fault trace
    #[arg(long)]
    faults: bool,
    #[command(flatten)]
    options: Options,
}

fn main() -> ExitCode {
    let Err(error) = run(&Arguments::parse()) else { return ExitCode::SUCCESS };
    eprintln!("error: {error}");
    ExitCode::from(2)
}

fn run(arguments: &Arguments) -> Result<(), Error> {
    match &arguments.file {
        None => summarise(&generate_llm_mix(20_000, 72, 2304, 1)),
        Some(file) if arguments.faults => {
            let faults = read_faults_with(file, &arguments.options)?;
            let down_s: f64 = faults.outages.iter().map(|outage| outage.end_s - outage.start_s).sum();
            let (outages, days, down) = (faults.outages.len(), faults.span_s / 86_400.0, down_s / faults.span_s);
            println!("{outages} outages of {} nodes over {days:.3} days; {down:.2} down on average", faults.nodes);
        }
        Some(file) => summarise(&read_jobs(file, &arguments.options)?),
    }
    Ok(())
}

fn summarise(trace: &Trace) {
    let (jobs, span_s) = (trace.jobs.len(), trace.span_s());
    println!("{jobs} jobs over {:.3} days; mean demand {:.1} GPUs", span_s / 86_400.0, trace.gpu_seconds() / span_s);
    spread("GPUs", trace.jobs.iter().map(|job| f64::from(job.gpus)).collect());
    spread("run time (s)", trace.jobs.iter().map(|job| job.duration_s).collect());
    trace.skipped.iter().for_each(|(cause, rows)| println!("skipped {rows}: {cause}"));
    trace.notes.iter().for_each(|note| eprintln!("{note}"));
}

fn spread(name: &str, mut values: Vec<f64>) {
    values.sort_by(f64::total_cmp);
    let (median, mean) = (values[values.len() / 2], values.iter().sum::<f64>() / values.len() as f64);
    println!("{name}: median {median}, mean {mean:.1}, largest {}", values[values.len() - 1]);
}
