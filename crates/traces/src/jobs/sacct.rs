//! What is peculiar to `sacct -P`: steps, trackable resources, and output with no header.

use crate::table::{Row, Table, key};
use crate::time::{Clock, Time, TimeUnit, length};

pub const COMMAND: &str = "sacct -a -X -P -o JobID,Submit,Start,End,ElapsedRaw,AllocTRES,NNodes,TimelimitRaw";

pub fn is_sacct(table: &Table) -> bool {
    let has = |names: &[&str]| table.header.iter().any(|heading| names.contains(&key(heading).as_str()));
    let has_id = table.header.iter().any(|heading| heading.starts_with("JobID"));
    has(&["alloctres", "reqtres", "allocgres", "reqgres", "elapsedraw"]) || has_id && table.separator == '|'
}

/// `123.batch`, `123_4.0`. A step's resources are its job's.
pub fn is_step(id: &str) -> bool {
    id.split_once('.').is_some_and(|(job, _)| is_job_id(job))
}

/// `123`, the array task `123_4`, the waiting tasks `123_[5-9%2]`, or the component `123+1`.
fn is_job_id(id: &str) -> bool {
    id.starts_with(|c: char| c.is_ascii_digit()) && id.chars().all(|c| c.is_ascii_digit() || "_+[]-,%:".contains(c))
}

/// The GPUs in `cpu=8,gres/gpu:a100=2,gres/gpu=2` or `gpu:v100:4`; None if it is not such a list.
pub fn gpus(resources: &str) -> Option<f64> {
    let (mut total, mut typed) = (None, 0.0);
    // `(IDX:0,2)` may follow an entry.
    for entry in resources.split(',').filter(|entry| entry.contains('(') || !entry.ends_with(')')) {
        let entry = entry.split('(').next().unwrap_or_default().trim();
        let Some((name, count)) = entry.rsplit_once(['=', ':']) else {
            if entry.is_empty() || entry.starts_with(|c: char| c.is_ascii_digit()) && resources.contains('(') {
                continue;
            }
            return None;
        };
        let count = || count.parse::<u32>().ok().map(f64::from);
        match name.trim_start_matches("gres/").trim_start_matches("gres:") {
            "gpu" => total = Some(count()?),
            name if name.starts_with("gpu:") => typed += count()?,
            _ => {}
        }
    }
    // The entry without a type already sums those with one.
    Some(total.unwrap_or(typed))
}

pub fn is_bare_record(cells: &[String]) -> bool {
    cells.iter().any(|cell| is_timestamp(cell))
}

fn is_timestamp(cell: &str) -> bool {
    cell.len() == 19 && cell.as_bytes()[10] == b'T' && cell.starts_with(|c: char| c.is_ascii_digit())
}

/// Names the fields of `sacct -P -n` from their contents, where these leave no doubt. Returns a note of what it found.
pub fn name_fields(table: &mut Table) -> Option<String> {
    let named = recognise(table)?;
    named.iter().for_each(|&(at, name)| table.header[at] = name.to_owned());
    let list: Vec<_> = named.iter().map(|(at, name)| format!("{} is {name}", at + 1)).collect();
    Some(format!("no header, so sacct's fields were told by their contents: field {}", list.join(", ")))
}

fn recognise(table: &Table) -> Option<Vec<(usize, &'static str)>> {
    let columns = || 0..table.header.len();
    let whole = || table.rows().filter(|row| !row.is_too_long());
    let holds = |at: usize, fits: &dyn Fn(&str) -> bool| {
        let mut cells = whole().filter_map(|row| row.text(at)).peekable();
        cells.peek().is_some() && cells.all(fits)
    };
    // Without steps or arrays an id looks like any count, so only the first field is believed.
    let is_id = |at| holds(at, &|cell| is_job_id(cell) || is_step(cell));
    let has_steps = |at| whole().any(|row| row.cell(at).ends_with(".batch") || row.cell(at).ends_with(".extern"));
    let id = columns().find(|&at| is_id(at) && has_steps(at)).or(is_id(0).then_some(0))?;
    let jobs = || whole().filter(|row| !is_step(row.cell(id)));
    let is_resources =
        |at| holds(at, &|cell| cell.contains("cpu=")) && jobs().any(|row| row.cell(at).contains("node="));
    // AllocTRES is empty for a job that never ran, and ReqTRES is not.
    let resources = columns().filter(|&at| is_resources(at));
    let resources = resources.min_by_key(|&at| jobs().filter_map(|row| row.text(at)).count())?;

    let mut times: Vec<_> = columns().filter(|&at| holds(at, &is_timestamp)).collect();
    let clock = Clock::new(table, Vec::new(), None);
    let instant = |row: Row<'_>, at| clock.instant(row, at).ok().flatten().map(|time| time.seconds(TimeUnit::Seconds));
    let finished: Vec<_> = jobs().filter(|&row| times.iter().all(|&at| instant(row, at).is_some())).collect();
    times.sort_by_cached_key(|&at| finished.iter().filter_map(|&row| instant(row, at)).sum::<f64>() as i64);
    let (&[submit, .., start, end], false) = (&times[..], finished.is_empty()) else { return None };

    let ran_s = |row: Row<'_>| instant(row, end).zip(instant(row, start)).map(|(end, start)| end - start);
    let is_elapsed = |at: usize| {
        let agrees = |&&row: &&Row<'_>| {
            let stated = length(row, at, Some(TimeUnit::Seconds)).ok().flatten();
            stated.map(|time: Time| time.seconds(TimeUnit::Seconds)) == ran_s(row)
        };
        // Suspension and changes of the clock part the two for a few jobs.
        finished.iter().filter(agrees).count() * 10 >= finished.len() * 9
    };
    let mut named = vec![(id, "JobID"), (submit, "Submit"), (start, "Start"), (end, "End"), (resources, "AllocTRES")];
    named.extend(columns().find(|&at| at != id && is_elapsed(at)).map(|at| (at, "Elapsed")));
    named.sort_unstable();
    Some(named)
}
