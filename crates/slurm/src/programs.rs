//! Runs Slurm's commands. Every word is an argument of its own, and no shell sees any.

use std::process::{Command, Stdio};

use crate::Error;

/// A user's defaults for the commands could hide jobs or change the form of the output.
const DEFAULTS: [&str; 3] = ["SQUEUE_", "SCONTROL_", "SACCT_"];

/// What a command prints, if it succeeds. Times are in seconds since the epoch.
pub fn output<T: AsRef<str>>(program: &str, arguments: &[T]) -> Result<String, Error> {
    let mut command = Command::new(program);
    for (name, _) in std::env::vars_os() {
        if DEFAULTS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command.args(arguments.iter().map(AsRef::as_ref)).stdin(Stdio::null());
    command.envs([("SLURM_TIME_FORMAT", "%s"), ("SLURM_BITSTR_LEN", "0"), ("LC_ALL", "C")]);
    let ran = command.output().map_err(|cause| Error::Missing { program: program.into(), cause })?;
    let (out, err) = (String::from_utf8_lossy(&ran.stdout), String::from_utf8_lossy(&ran.stderr));
    // squeue succeeds without a field that it does not know.
    if ran.status.success() && !err.contains("Invalid job format") {
        return Ok(out.into_owned());
    }
    let words = [program].into_iter().chain(arguments.iter().map(AsRef::as_ref).take(2));
    let answer = err.lines().chain(out.lines()).filter(|line| !line.trim().is_empty()).take(3);
    Err(Error::Failed {
        command: Vec::from_iter(words.map(crate::words::clipped)).join(" "),
        answer: Vec::from_iter(answer.map(crate::words::clipped)).join("; "),
    })
}
