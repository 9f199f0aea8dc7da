//! Reads a trace from bytes, with flags as a user types them.

use std::io::Write;

use clap::Parser;
use closeranks_traces::{Error, Options, Trace, read_jobs};
use tempfile::NamedTempFile;

#[derive(Parser)]
struct Flags {
    #[command(flatten)]
    options: Options,
}

pub fn file(bytes: impl AsRef<[u8]>) -> NamedTempFile {
    let mut file = NamedTempFile::new().expect("a temporary file can be made");
    file.write_all(bytes.as_ref()).expect("it can be written");
    file
}

pub fn read(bytes: impl AsRef<[u8]>, flags: &str) -> Result<Trace, Error> {
    read_jobs(file(bytes).path(), &Flags::parse_from(["test"].into_iter().chain(flags.split_whitespace())).options)
}

#[track_caller]
pub fn trace(text: &str, flags: &str) -> Trace {
    read(text, flags).unwrap_or_else(|error| panic!("{error}\nin:\n{text}"))
}

/// Each job's submit time, run time and GPUs.
pub fn shape(trace: &Trace) -> Vec<(f64, f64, u32)> {
    trace.jobs.iter().map(|job| (job.submit_s, job.duration_s, job.gpus)).collect()
}

#[track_caller]
pub fn jobs(text: &str, flags: &str) -> Vec<(f64, f64, u32)> {
    shape(&trace(text, flags))
}

pub fn skipped(trace: &Trace) -> Vec<(&str, u64)> {
    trace.skipped.iter().map(|(cause, rows)| (cause.as_str(), *rows)).collect()
}

#[track_caller]
pub fn assert_refused(bytes: impl AsRef<[u8]>, flags: &str, line: Option<u64>, words: &[&str]) {
    let error = read(bytes, flags).expect_err("the trace is refused");
    assert_eq!(error.line, line, "{error}");
    assert!(words.iter().all(|word| error.to_string().contains(word)), "{error}");
}
