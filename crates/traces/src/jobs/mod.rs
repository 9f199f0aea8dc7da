//! Job traces: any table with a submit time, a run time and GPUs.

mod columns;
mod options;
mod rows;
mod sacct;
mod timing;
mod units;

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::path::Path;

use crate::error::Flaw;
use crate::table::{Row, Source, Table};
use crate::time::{TimeUnit, YEAR_S};
use crate::{Error, Job, Trace};
use columns::{Columns, Role};
pub use options::Options;
use rows::{NO_RUN_TIME, Reader, Record, Skip};
use timing::Timing;

/// Longer than this, a run time is a mark for "unknown" or an error.
const LONGEST_RUN_S: f64 = 10.0 * YEAR_S;

/// Reads the trace at `path`, or standard input for `-`. A trace with no GPU job is an error.
pub fn read_jobs(path: &Path, options: &Options) -> Result<Trace, Error> {
    jobs_of(Source::open(path)?, options)
}

/// The same for what a command has printed.
pub fn read_printed_jobs(command: &str, text: &str, options: &Options) -> Result<Trace, Error> {
    jobs_of(Source::read(command, text.as_bytes())?, options)
}

fn jobs_of(source: Source, options: &Options) -> Result<Trace, Error> {
    let mapped = columns::mapped(options, &source.name)?;
    let mut notes = Vec::new();
    let mut table = find_table(&source, options, &mapped, &mut notes)?;
    drop(source);
    table.decimal = options.decimal;
    let mut columns = Columns::find(&table, &mapped)?;
    let has_units_row = columns.take_units_row(&table);

    let mut skipped = BTreeMap::new();
    let mut records = Vec::with_capacity(table.rows().len());
    let (mut first_flaw, mut flaws) = (None, 0);
    let mut reader = Reader::new(&table, &columns, options);
    let mut rows: Vec<_> = table.rows().skip(usize::from(has_units_row)).collect();
    if columns.at(Role::Submit).is_none()
        && let (Some(_), Some(id)) = (columns.at(Role::Interval), columns.at(Role::Id))
    {
        restore_order(&mut rows, id);
    }
    for row in rows {
        match reader.read(row) {
            Ok(record) => records.push(record),
            Err(Skip::Because(cause)) => *skipped.entry(cause).or_default() += 1,
            Err(Skip::Flaw(Flaw::Ambiguous(error))) => return Err(error),
            Err(Skip::Flaw(Flaw::Unreadable(error))) => {
                first_flaw.get_or_insert(error);
                flaws += 1;
            }
        }
    }
    if let Some(mut error) = first_flaw {
        // So many bad rows mean a misread file, and the rest would be a biased sample of it.
        if records.is_empty() || flaws > 5 && flaws * 10 > table.rows().len() {
            error.cause += &format!(" ({flaws} of {} rows cannot be read)", table.rows().len());
            return Err(error);
        }
        notes.push(format!("the first unreadable row is line {}: {}", error.line.unwrap_or(0), error.cause));
        skipped.insert("unreadable", flaws as u64);
    }

    let timing = Timing::settle(&table, &columns, options, &records)?;
    notes.splice(0..0, timing.notes.iter().cloned().chain([gpu_note(&table, &columns)]));
    let mut jobs = jobs(&records, &timing, &mut skipped, &mut notes);
    let mut skipped: Vec<_> = skipped.into_iter().map(|(cause, rows)| (cause.to_owned(), rows)).collect();
    skipped.sort_by_key(|&(_, rows)| Reverse(rows));
    if jobs.is_empty() {
        let causes: Vec<_> = skipped.iter().map(|(cause, rows)| format!("{cause}: {rows}")).collect();
        return Err(table.error(match &causes[..] {
            [] => "there is a header and no row".to_owned(),
            _ => format!("no row is a job that ran on GPUs ({})", causes.join("; ")),
        }));
    }
    put_in_order(&mut jobs);
    let closing = table.closing_lines.iter().rev().take(5);
    notes.extend(closing.map(|line| format!("line {line} is taken for a total or a footnote, not a job")));
    let trace = Trace { jobs, skipped, notes };
    if !(0.0..=100.0 * YEAR_S).contains(&trace.span_s()) {
        let error = table.error("the submit times span more than a century");
        return Err(error.hint("check `--time-unit`, and look for a stray value"));
    }
    Ok(trace)
}

fn find_table(
    source: &Source,
    options: &Options,
    mapped: &[(Role, &str)],
    notes: &mut Vec<String>,
) -> Result<Table, Error> {
    if source.is_json() {
        return Err(Error::new(&source.name, None, "it is JSON, and a job trace is a table")
            .hint("give CSV with a submit time, a run time and GPUs, or the output of `sacct -P`"));
    }
    if !options.fields.is_empty() {
        // `sacct -o` takes a width after each name.
        let names = options.fields.iter().map(|field| field.split('%').next().unwrap_or_default().trim().to_owned());
        return source.bare_table(&names.collect::<Vec<_>>());
    }
    let table = match source.table(|cells| columns::needs_named(cells, mapped) == 3) {
        Ok(table) => table,
        Err(_) => source.any_table()?,
    };
    if table.separator == ' ' && sacct::is_sacct(&table) {
        let error = table.error("this is sacct's aligned output, which cuts long values short");
        return Err(error.hint(format!("export it with `{}`", sacct::COMMAND)));
    }
    let is_record = sacct::is_bare_record(&table.header);
    if !is_record && table.header.iter().all(|heading| heading.parse::<f64>().is_err())
        || columns::needs_named(&table.header.iter().map(String::as_str).collect::<Vec<_>>(), &[]) > 0
    {
        return Ok(table);
    }
    let mut bare = source.bare_table(&[])?;
    match (mapped.is_empty() && is_record).then(|| sacct::name_fields(&mut bare)).flatten() {
        Some(note) => notes.push(note),
        None if mapped.is_empty() => {
            return Err(table.error("the file has no header, so its columns cannot be told apart").hint(
                "list them in order, as in `--fields id,submit,duration,gpus` or `--fields JobID,Submit,Elapsed,AllocTRES`",
            ));
        }
        None => {}
    }
    Ok(bare)
}

/// Intervals mean something only in their first order, which ids that number the rows without a gap preserve.
fn restore_order(rows: &mut [Row<'_>], id: usize) {
    let number = |row: &Row<'_>| row.cell(id).parse::<u64>().ok();
    let Some(mut numbers) = rows.iter().map(number).collect::<Option<Vec<_>>>() else { return };
    numbers.sort_unstable();
    if numbers.windows(2).all(|pair| pair[1] - pair[0] == 1) {
        rows.sort_by_cached_key(number);
    }
}

fn gpu_note(table: &Table, columns: &Columns) -> String {
    let workers = columns.at(Role::Workers).or(columns.at(Role::Nodes));
    let factors = match columns.at(Role::Gpus) {
        Some(at) => [Some(at), None],
        None => [columns.at(Role::GpusPerWorker), workers],
    };
    format!("GPUs: {}", factors.into_iter().flatten().map(|at| table.heading(at)).collect::<Vec<_>>().join(" times "))
}

fn jobs(
    records: &[Record<'_>],
    timing: &Timing,
    skipped: &mut BTreeMap<&'static str, u64>,
    notes: &mut Vec<String>,
) -> Vec<Job> {
    let mut jobs = Vec::with_capacity(records.len());
    let (mut fractions, mut unfinished) = (0, 0);
    for record in records {
        let duration_s = timing.run_s(record.run);
        if !(duration_s > 0.0 && duration_s <= LONGEST_RUN_S) {
            let cause = if duration_s > 0.0 { "a run time of over ten years" } else { NO_RUN_TIME };
            *skipped.entry(cause).or_default() += 1;
            continue;
        }
        fractions += u64::from(record.has_fraction);
        unfinished += u64::from(record.is_unfinished);
        let limit_s = record.limit.map(|limit| limit.seconds(timing.limit.unwrap_or(TimeUnit::Seconds)));
        jobs.push(Job {
            id: record.id.to_owned(),
            submit_s: record.submit.seconds(timing.submit),
            duration_s,
            gpus: record.gpus,
            nodes: record.nodes,
            limit_s: limit_s.filter(|&limit_s| limit_s > 0.0 && limit_s <= LONGEST_RUN_S),
            sharing: record.sharing.clone(),
        });
    }
    if fractions > 0 {
        notes.push(format!("jobs with a share of a GPU, which counts as a whole one: {fractions}"));
    }
    if unfinished > 0 {
        notes.push(format!("jobs that had not ended, and run for the time recorded so far: {unfinished}"));
    }
    // A policy that backfills would know the future.
    if jobs.len() > 1 && jobs.iter().all(|job| job.limit_s == Some(job.duration_s)) {
        jobs.iter_mut().for_each(|job| job.limit_s = None);
        notes.push("time limits: not used, since each is a copy of the run time".to_owned());
    }
    jobs
}

/// Ties go by id, with 9 before 10, since ids usually count submissions.
fn put_in_order(jobs: &mut [Job]) {
    jobs.sort_by(|a, b| {
        let rest = |job: &Job| (job.duration_s.to_bits(), job.gpus, job.nodes, job.limit_s.map(f64::to_bits));
        let by_id = || (a.id.len(), &a.id).cmp(&(b.id.len(), &b.id));
        a.submit_s
            .total_cmp(&b.submit_s)
            .then_with(by_id)
            .then_with(|| (rest(a), &a.sharing).cmp(&(rest(b), &b.sharing)))
    });
    let first = jobs.first().map_or(0.0, |job| job.submit_s);
    for (at, job) in jobs.iter_mut().enumerate() {
        job.submit_s -= first;
        if job.id.is_empty() {
            job.id = format!("job-{}", at + 1);
        }
    }
}
