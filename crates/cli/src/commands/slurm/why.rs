//! `closeranks why` for a job of Slurm's. It tells what the placer has written on the job, so any user can ask.

use closeranks_fabric::hostlist;
use closeranks_slurm::{JobState, MARK, Note, Stage};
use serde_json::json;

use crate::commands::format::Format;
use crate::render::BOLD;
use crate::render::words::hanging;
use crate::{Error, Verdict, print, print_json};

pub fn is_meant(name: &str) -> bool {
    let paths = std::env::var_os("PATH").unwrap_or_default();
    super::is_job_id(name) && std::env::split_paths(&paths).any(|folder| folder.join("squeue").is_file())
}

pub fn run(id: &str, format: Format) -> Result<Verdict, Error> {
    let job = super::find(id)?;
    let note = Note::read(&job.admin_comment).map_err(|why| Error::Usage(format!("job {}: {why}", job.id)))?;
    let state = match job.state {
        JobState::Pending if note.as_ref().is_some_and(|note| note.stage == Stage::Invalid) => "invalid",
        JobState::Pending => "waiting",
        JobState::Running => "running",
        JobState::Completing if note.as_ref().is_some_and(|note| job.restarts > note.restarts) => "requeued",
        JobState::Completing | JobState::Over => "finished",
    };
    let (waits, slurms) = (job.state == JobState::Pending, format!("Slurm's own reason is {}.", job.reason));
    let text = match &note {
        Some(note) if waits && matches!(note.stage, Stage::Released | Stage::Left) => format!("{} {slurms}", note.text),
        Some(note) => note.text.clone(),
        None if job.is_held() && job.comment.starts_with(MARK) => {
            let run = format!("closeranks slurm run --partition {}", job.partitions.join(","));
            format!("closeranks has not seen it yet. If that lasts, check that `{run}` is running.")
        }
        None if waits => format!(
            "It is not closeranks' to place: that takes --hold and a comment that begins with `{MARK}`. {slurms}"
        ),
        None => format!("Slurm placed it, on {}.", hostlist::compress(&job.nodes)),
    };
    if format == Format::Json {
        print_json(&json!({
            "kind": "job",
            "namespace": job.user,
            "name": job.id,
            "state": state,
            "reason": waits.then_some(&text),
            "reason_code": note.as_ref().map(|note| &note.code).filter(|code| waits && !code.is_empty()),
            "stage": note.as_ref().map(|note| note.stage.name()),
            "nodes": note.as_ref().map(|note| &note.nodes).filter(|nodes| !nodes.is_empty()).unwrap_or(&job.nodes),
        }))?;
    } else {
        print(&format!("{BOLD}Job {}{BOLD:#} is {state}.\n{}", job.id, hanging("  ", &text)))?;
    }
    Ok(if waits { Verdict::Found } else { Verdict::Fine })
}
