//! The report with charts.

use closeranks_sim::{Metrics, Sample};
use closeranks_web::{Axis, Chart, Report, Table, Unit, render};

use super::summary::Summary;
use super::table::columns;

const TERMS: [(&str, &str); 12] = [
    (
        "Window",
        "From the first arrival to the last. Goodput, occupancy and fragmentation are shares of all GPU time in it.",
    ),
    ("Goodput", "Work that was kept, counted at full speed. Slow placements, lost work and restarts lower it."),
    ("Occupancy", "GPU time that was allocated, whether or not it gave any work."),
    ("Slowdown", "GPU time spent computing, over what the same work takes on each job's packed placement."),
    ("Fragmented", "Healthy GPUs that were free while a waiting job asked for no more than were free."),
    ("Completion", "From a job's submission to its end, over all jobs, in the window or after it."),
    ("Wait", "The part of that in which the job was not running."),
    ("Evictions", "How often a job lost all its GPUs: to a fault, to another job, or to be moved."),
    ("Repairs", "How often a job that lost a node was made whole without waiting again, in place or by a move."),
    ("Moves", "How often a job was restarted elsewhere, to bring free room together or to run faster."),
    ("Lost GPU-h", "GPU time that went to lost work, restarts, checkpoint pauses and standing still for a repair."),
    ("Layouts", "Traces record none, so each job draws one from a seeded mix, the same under every policy."),
];

pub fn page(summary: &Summary) -> String {
    let bars = |title: &str, unit, value: fn(&Metrics) -> f64| Chart::Bars {
        title: title.into(),
        unit,
        bars: summary.runs.iter().map(|run| (run.policy.to_string(), value(run))).collect(),
    };
    let lines = |label: &str, unit, value: fn(&Sample) -> f64| {
        let points = |run: &Metrics| run.timeline.iter().map(|sample| (sample.middle_s, value(sample))).collect();
        Chart::Lines {
            title: format!("{label} over time"),
            x: Axis { label: "Since the first arrival".into(), unit: Unit::Seconds },
            y: Axis { label: label.into(), unit },
            series: summary.runs.iter().map(|run| (run.policy.to_string(), points(run))).collect(),
        }
    };
    let mut charts = vec![
        bars("Goodput", Unit::Share, |run| run.goodput),
        bars("Occupancy", Unit::Share, |run| run.occupancy),
        bars("Slowdown", Unit::Ratio, |run| run.slowdown),
        bars("Mean completion time", Unit::Seconds, |run| run.mean_completion_s),
        bars("Wait, p99", Unit::Seconds, |run| run.p99_wait_s),
        bars("Wait of large jobs, p95", Unit::Seconds, |run| run.large_p95_wait_s),
    ];
    if summary.runs.iter().any(|run| run.lost_gpu_hours > 0.0) {
        charts.push(bars("Lost GPU-hours", Unit::Count, |run| run.lost_gpu_hours));
    }
    if summary.runs.iter().any(|run| !run.timeline.is_empty()) {
        charts.push(lines("Occupancy", Unit::Share, |sample| sample.occupancy));
        charts.push(lines("Waiting jobs", Unit::Count, |sample| sample.waiting_jobs));
    }
    let columns = columns(&summary.runs);
    let terms = TERMS.map(|(term, meaning)| (term.to_owned(), meaning.to_owned()));
    render(&Report {
        title: "closeranks simulation".into(),
        facts: summary.facts.iter().map(|(name, value)| (name.to_string(), value.clone())).collect(),
        table: Table {
            headings: columns.iter().map(|column| column.heading.into()).collect(),
            rows: summary.runs.iter().map(|run| columns.iter().map(|column| (column.cell)(run)).collect()).collect(),
        },
        charts,
        sections: Vec::new(),
        notes: [("About".to_owned(), summary.notes().join(" "))].into_iter().chain(terms).collect(),
    })
}
