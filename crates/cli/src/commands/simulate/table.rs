//! The table that compares the policies.

use closeranks_sim::Metrics;

use crate::render::{Table, plain};

pub struct Column {
    pub heading: &'static str,
    pub cell: fn(&Metrics) -> String,
    /// It is shown only if this holds of some run.
    matters: fn(&Metrics) -> bool,
}

const fn always(heading: &'static str, cell: fn(&Metrics) -> String) -> Column {
    Column { heading, cell, matters: |_| true }
}

const COLUMNS: [Column; 13] = [
    always("Policy", |run| run.policy.to_string()),
    always("Finished", |run| run.finished.to_string()),
    always("Goodput", |run| percent(run.goodput)),
    always("Occupancy", |run| percent(run.occupancy)),
    always("Slowdown", |run| format!("{:.3}x", run.slowdown)),
    always("Fragmented", |run| percent(run.fragmentation)),
    always("Mean completion", |run| length(run.mean_completion_s)),
    always("p99 wait", |run| length(run.p99_wait_s)),
    always("Large p95 wait", |run| if run.large_jobs == 0 { "-".into() } else { length(run.large_p95_wait_s) }),
    always("Evictions", |run| run.evictions.to_string()),
    Column { heading: "Repairs", cell: |run| repairs(run).to_string(), matters: |run| repairs(run) > 0 },
    Column { heading: "Moves", cell: |run| run.moves.to_string(), matters: |run| run.moves > 0 },
    Column {
        heading: "Lost GPU-h",
        cell: |run| format!("{:.0}", run.lost_gpu_hours),
        matters: |run| run.lost_gpu_hours > 0.0,
    },
];

impl Column {
    fn is_shown(&self, runs: &[Metrics]) -> bool {
        runs.iter().any(self.matters)
    }
}

pub fn columns(runs: &[Metrics]) -> Vec<Column> {
    COLUMNS.into_iter().filter(|column| column.is_shown(runs)).collect()
}

/// With the columns whose headings are `wanted`.
pub fn text(runs: &[Metrics], wanted: impl Fn(&str) -> bool) -> String {
    // A column that is blank throughout takes no room.
    let row = |cell: &dyn Fn(&Column) -> String| {
        COLUMNS
            .map(|column| if column.is_shown(runs) && wanted(column.heading) { cell(&column) } else { String::new() })
    };
    let mut table = Table::new(&row(&|column| column.heading.to_uppercase()).each_ref().map(String::as_str));
    runs.iter().for_each(|run| table.row(plain(row(&|column| (column.cell)(run)))));
    table.to_string()
}

fn repairs(run: &Metrics) -> usize {
    run.repairs + run.repair_moves
}

fn percent(share: f64) -> String {
    format!("{:.1}%", 100.0 * share)
}

/// Hours go on without end, so that the long times of one column can be compared at a glance.
pub fn length(seconds: f64) -> String {
    match seconds {
        ..120.0 => format!("{seconds:.0} s"),
        ..3600.0 => format!("{:.0} min", seconds / 60.0),
        _ => format!("{:.1} h", seconds / 3600.0),
    }
}
