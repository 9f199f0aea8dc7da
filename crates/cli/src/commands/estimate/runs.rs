//! `estimate --runs`: a prediction for each row of a table, and how wrong it is.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use closeranks_cost::runs::{self, Run, Score};
use closeranks_traces::table::{self, Row, Table as Rows};
use serde::Serialize;

use super::show::{digits, seconds};
use super::{Arguments, Format, about, warn};
use crate::render::words::sections;
use crate::render::{Table, plain, printable};
use crate::{Error, print, print_json};

#[derive(Serialize)]
struct Report<'a> {
    runs: Vec<RunReport<'a>>,
    /// Empty if nothing was measured.
    scores: Vec<ScoreReport<'a>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    validation: Option<Validation<'a>>,
}

#[derive(Serialize)]
struct RunReport<'a> {
    id: &'a str,
    step_s: f64,
    measured_s: Option<f64>,
    /// Predicted over measured, less one.
    error: Option<f64>,
}

#[derive(Serialize)]
struct ScoreReport<'a> {
    /// None for all the runs together, which come last.
    source: Option<&'a str>,
    measured: usize,
    median_error: f64,
    p90_error: f64,
    pairs: usize,
    in_order: Option<f64>,
}

#[derive(Serialize)]
struct Validation<'a> {
    /// Fitted to all the runs.
    constants: BTreeMap<&'static str, f64>,
    /// Empty unless there are two sources.
    held_out: Vec<ScoreReport<'a>>,
    constant_mfu: Vec<ScoreReport<'a>>,
}

pub fn run(file: &Path, arguments: &Arguments) -> Result<(), Error> {
    let runs = read(file)?;
    let constants = arguments.constants.unwrap_or_default();
    let predicted: Vec<f64> = runs.iter().map(|run| run.predict(&constants)).collect();
    let rows = runs.iter().zip(&predicted).map(|(run, &step_s)| RunReport {
        id: &run.id,
        step_s,
        measured_s: run.measured_s,
        error: run.measured_s.map(|measured| step_s / measured - 1.0),
    });
    let validation = arguments.validate.then(|| validate(&runs).map_err(|cause| about(file, cause))).transpose()?;
    let report = Report { runs: rows.collect(), scores: scores(&runs, &predicted), validation };
    match arguments.output {
        Format::Json => print_json(&report),
        Format::Text => print(&text(&report)),
    }
}

fn read(file: &Path) -> Result<Vec<Run>, Error> {
    let usage = |error: closeranks_traces::Error| Error::Usage(error.to_string());
    let known: Vec<String> = Run::columns().map(table::key).collect();
    let is_header = |cells: &[&str]| cells.iter().filter(|cell| known.contains(&table::key(cell))).count() >= 2;
    let rows = table::read(file, is_header).map_err(usage)?;
    for needed in [&["gpu"][..], &["gpus"], &["model", "layers", "params_b"]] {
        if needed.iter().all(|name| rows.column(name).is_none()) {
            return Err(usage(rows.error(format!("there is no column {}", needed.join(" or ")))));
        }
    }
    for (heading, name) in rows.header.iter().filter_map(|heading| Some((heading, Run::column_near(heading)?))) {
        if rows.column(name).is_none() {
            warn(&format!("{}: the column {heading:?} is ignored; did you mean {name:?}?", rows.file));
        }
    }
    let columns = columns(&rows);
    let runs = rows.rows().map(|row| read_row(row, &columns)).collect::<Result<Vec<_>, _>>().map_err(usage)?;
    if runs.is_empty() { Err(about(file, "it has a header, but no runs")) } else { Ok(runs) }
}

fn columns(rows: &Rows) -> Vec<(&'static str, usize)> {
    Run::columns().filter_map(|name| Some((name, rows.column(name)?))).collect()
}

fn read_row(row: Row<'_>, columns: &[(&'static str, usize)]) -> Result<Run, closeranks_traces::Error> {
    if row.is_too_long() {
        return Err(row.error("the row has more cells than the header; quote any cell that holds the separator"));
    }
    let mut cells = BTreeMap::new();
    for &(name, column) in columns {
        // Numbers are written again plainly, whatever marks the file uses. An id may well be "none" or "NA".
        let text = match name {
            "id" => Some(row.cell(column).to_owned()),
            _ if Run::is_numeric(name) => row.number(column)?.map(|number| number.to_string()),
            _ => row.text(column).map(str::to_owned),
        };
        cells.extend(text.map(|text| (name, text)));
    }
    let mut run = Run::from_row(|name| cells.get(name).map(String::as_str)).map_err(|cause| row.error(cause))?;
    if run.id.is_empty() {
        run.id = format!("line {}", row.line());
    }
    Ok(run)
}

fn validate(runs: &[Run]) -> Result<Validation<'_>, &'static str> {
    let sources: BTreeSet<&str> = runs.iter().filter(|run| run.measured_s.is_some()).map(|run| &*run.source).collect();
    let (held_out, constant_mfu) = match sources.len() {
        0 => return Err("there is nothing to fit: no row has step_s or tokens_s_gpu"),
        1 => {
            warn("the runs have one source, so none can be left out, and the fit is not validated");
            (Vec::new(), Vec::new())
        }
        _ => (scores(runs, &runs::leave_one_source_out(runs)), scores(runs, &runs::constant_mfu(runs))),
    };
    let constants = runs::fit(runs).each_mut().into_iter().map(|(name, value, _)| (name, *value)).collect();
    Ok(Validation { constants, held_out, constant_mfu })
}

fn scores<'a>(runs: &'a [Run], predicted: &[f64]) -> Vec<ScoreReport<'a>> {
    let sources: BTreeSet<&str> = runs.iter().map(|run| &*run.source).collect();
    let several = sources.len() > 1;
    let scores = sources.into_iter().filter(|_| several).map(Some).chain([None]).filter_map(|source| {
        let chosen = runs.iter().zip(predicted.iter().copied());
        let score = Score::of(chosen.filter(|(run, _)| source.is_none_or(|source| run.source == source)))?;
        let Score { measured, median_error, p90_error, pairs, .. } = score;
        Some(ScoreReport { source, measured, median_error, p90_error, pairs, in_order: score.share_in_order() })
    });
    scores.collect()
}

fn text(report: &Report<'_>) -> String {
    let titled = |title: &str, scores: &[ScoreReport<'_>]| {
        let mut table = Table::new(&["SOURCE", "RUNS", "MEDIAN ERROR", "90TH PERCENTILE", "PAIRS", "IN ORDER"]);
        let percent = |share: f64| format!("{:.1}%", share * 100.0);
        for score in scores {
            table.row(plain([
                score.source.map_or("(all)".into(), printable),
                score.measured.to_string(),
                percent(score.median_error),
                percent(score.p90_error),
                score.pairs.to_string(),
                score.in_order.map_or("-".into(), percent),
            ]));
        }
        if scores.is_empty() { String::new() } else { format!("{title}\n{table}") }
    };
    let in_use = titled("With the constants in use:", &report.scores);
    let Some(validation) = &report.validation else {
        let mut table = Table::new(&["RUN", "PREDICTED", "MEASURED", "ERROR"]);
        for run in &report.runs {
            let error = run.error.map_or("-".into(), |error| format!("{:+.1}%", error * 100.0));
            table.row(plain([
                printable(run.id),
                seconds(run.step_s),
                run.measured_s.map_or("-".into(), seconds),
                error,
            ]));
        }
        return sections([table.to_string(), in_use]);
    };
    let constants = validation.constants.iter().map(|(name, value)| format!("{name}={}", digits(*value, 3)));
    sections([
        titled("Each source, by a fit that leaves it out:", &validation.held_out),
        titled("For comparison, the median MFU of the other sources:", &validation.constant_mfu),
        in_use,
        format!("The fit to all the runs:\n--constants {}\n", constants.collect::<Vec<_>>().join(",")),
    ])
}
