//! `closeranks simulate`.

mod arguments;
mod html;
mod progress;
mod setup;
mod summary;
pub mod table;

use std::fmt::Display;
use std::io::Write;

use closeranks_engine::text::counted;
use closeranks_sim::{Metrics, Policy, Scenario, What, replay};

use super::output::Output;
use crate::render::{WARNING, complain};
use crate::{Error, Verdict, print, print_json};
pub use arguments::Arguments;
use arguments::Format;
use progress::Progress;
use summary::Summary;

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let setup = setup::prepare(arguments)?;
    let manifests = || arguments.machines.files.iter().chain(&arguments.sharing.queues);
    let inputs =
        || arguments.trace.iter().chain(&arguments.failures.faults).chain(&arguments.fabric).chain(manifests());
    // A path that cannot be written should fail before the replays, not after them.
    let mut events = arguments.events.as_deref().map(|path| Output::create(path, inputs())).transpose()?;
    let page = arguments.html.as_deref().map(|path| Output::create(path, inputs())).transpose()?;

    let mut runs = Vec::<Metrics>::new();
    for &policy in if arguments.policy.is_empty() { &Policy::ALL[..] } else { &arguments.policy } {
        if runs.iter().all(|run| run.policy != policy) {
            runs.push(play(&setup.scenario, policy, events.as_mut())?);
        }
    }
    let summary = Summary::new(arguments, &setup, runs);
    events.map(Output::close).transpose()?;
    if let Some(mut page) = page {
        page.write(|file| file.write_all(html::page(&summary).as_bytes()));
        page.close()?;
    }
    match arguments.output {
        Format::Json => print_json(&summary)?,
        Format::Text => print(&summary.text())?,
    }
    Ok(if summary.runs.iter().any(|run| run.unfinished > 0) { Verdict::Found } else { Verdict::Fine })
}

fn play(scenario: &Scenario, policy: Policy, mut events: Option<&mut Output>) -> Result<Metrics, Error> {
    let mut progress = Progress::new(policy, scenario.workload.replayed());
    let run = replay(scenario, policy, &mut |event| {
        if matches!(event.what, What::Finish { .. } | What::TooLarge { .. }) {
            progress.job_finished();
        }
        if let Some(events) = &mut events {
            events.write(|file| {
                serde_json::to_writer(&mut *file, event).map_err(Into::into).and_then(|()| writeln!(file))
            });
        }
    });
    drop(progress);
    let run = run.map_err(usage)?;
    if run.too_large > scenario.workload.too_large() {
        let jobs = counted((run.too_large - scenario.workload.too_large()) as u64, "job");
        complain(WARNING, "warning", &format!("under {policy}, left out {jobs} that the slices could never hold"));
    }
    if run.unfinished > 0 {
        let jobs = counted(run.unfinished as u64, "job");
        complain(WARNING, "warning", &format!("under {policy}, gave up on {jobs} that made no progress"));
    }
    Ok(run)
}

fn usage(problem: impl Display) -> Error {
    Error::Usage(problem.to_string())
}
