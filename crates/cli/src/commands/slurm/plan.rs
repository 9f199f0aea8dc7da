//! `closeranks plan --slurm`.

use closeranks_engine::{Millis, Settings};
use closeranks_fabric::hostlist;
use closeranks_slurm::{Action, Mode, Options, TOPOLOGY, decide, words};

use super::{Partition, Steering};
use crate::commands::format::Format;
use crate::render::{self, warn};
use crate::report::{Report, State};
use crate::{Error, Verdict, print, print_json};

pub fn run(flags: (&Partition, &Steering), settings: Settings, now: Millis, format: Format) -> Result<Verdict, Error> {
    let options = Options { settings, ..flags.1.options(flags.0)? };
    let (site, snapshot) = super::look(&options)?;
    let mut decision = decide(&site, &snapshot, &options, Mode::Try, now)?;
    let mut report = Report::of_world(&decision.world, &decision.placements, None);
    for workload in &mut report.workloads {
        workload.reason = workload.reason.as_deref().map(words::reworded);
        let is_started = |job: &str| decision.orders.iter().any(|it| it.action == Action::Start && *it.job.id == *job);
        if workload.state == State::Running && is_started(&workload.id.name) {
            workload.state = State::Placed;
        }
    }
    report.predict(|id| decision.world.predict(id));
    report.spares = decision.spares;
    report.warnings.extend(decision.orders.iter().filter_map(|order| match order.action {
        Action::HandBack => Some(format!("job {}: {}", order.job.id, order.note.text)),
        Action::Requeue => {
            Some(format!("job {} would be requeued onto {}", order.job.id, hostlist::compress(&order.note.nodes)))
        }
        _ => None,
    }));
    warn(&report.warnings);
    match format {
        Format::Json => print_json(&report)?,
        format => print(&render::plan::text(
            &report,
            &decision.world,
            Some(TOPOLOGY.into()),
            "NODES",
            format == Format::Wide,
        ))?,
    }
    Ok(if report.workloads.iter().any(|workload| workload.state.is_stuck()) { Verdict::Found } else { Verdict::Fine })
}
