//! The unit of each column of times: from a flag, else the heading, else the values.

use super::Options;
use super::columns::{Columns, Role};
use super::rows::{Record, Run};
use super::units::{self, Doubt};
use crate::Error;
use crate::table::Table;
use crate::time::{Time, TimeUnit};

pub struct Timing {
    pub submit: TimeUnit,
    start: TimeUnit,
    end: TimeUnit,
    duration: TimeUnit,
    pub limit: Option<TimeUnit>,
    pub notes: Vec<String>,
}

impl Timing {
    pub fn run_s(&self, run: Run) -> f64 {
        match run {
            Run::Stated(time) => time.seconds(self.duration),
            Run::Between(start, end) => end.seconds(self.end) - start.seconds(self.start),
        }
    }

    pub fn settle(
        table: &Table,
        columns: &Columns,
        options: &Options,
        records: &[Record<'_>],
    ) -> Result<Timing, Error> {
        let named = |role| columns.get(role).and_then(|column| column.unit);
        let heading = |role| columns.at(role).map_or(String::new(), |at| table.heading(at));
        let in_doubt = |role, doubt: Doubt| {
            let cause = format!("the unit of the times in {} is ambiguous: {}", heading(role), doubt.cause);
            table.error(cause).hint(doubt.hint)
        };
        let stated = options.duration_unit.or(named(Role::Duration));
        let under = |submit: TimeUnit| Timing {
            submit,
            start: options.time_unit.or(named(Role::Start)).unwrap_or(submit),
            end: options.time_unit.or(named(Role::End)).unwrap_or(submit),
            duration: stated.unwrap_or(TimeUnit::Seconds),
            limit: named(Role::Limit).or(stated),
            notes: Vec::new(),
        };

        let source = [Role::Submit, Role::Interval].into_iter().find(|&role| columns.at(role).is_some());
        let source = source.unwrap_or(Role::Start);
        let counts: Vec<_> = records.iter().filter_map(|record| record.submit.bare()).collect();
        if !counts.is_empty() && records.iter().any(|record| matches!(record.submit, Time::Date(_))) {
            let error = table.error(format!("{} holds both dates and plain numbers", heading(source)));
            return Err(error.hint("write every submit time the same way"));
        }
        let work = |unit| {
            let timing = under(unit);
            let (run_s, gpu_s) = records.iter().fold((0.0, 0.0), |(run_s, gpu_s), record| {
                let one = timing.run_s(record.run).max(0.0);
                (run_s + one, gpu_s + one * f64::from(record.gpus))
            });
            (run_s / records.len().max(1) as f64, gpu_s)
        };
        let (unit, why) = match options.time_unit.or(named(source)) {
            Some(unit) => (unit, String::new()),
            None => units::of_instants(&counts, work).map_err(|doubt| in_doubt(source, doubt))?,
        };
        let mut timing = under(unit);
        let lengths = records.iter().filter_map(|record| match record.run {
            Run::Stated(time) => time.bare(),
            Run::Between(..) => None,
        });
        let lengths: Vec<_> = lengths.collect();
        let run_unit = if lengths.is_empty() { String::new() } else { format!(", in {}", timing.duration.name()) };
        if stated.is_none() {
            units::check_lengths(lengths, unit).map_err(|doubt| in_doubt(Role::Duration, doubt))?;
        }

        let submit = match source {
            Role::Interval => format!("the running sum of {}", heading(source)),
            Role::Start => format!("{}, for want of a submit time", heading(source)),
            _ => heading(source),
        };
        let submit_unit = if counts.is_empty() { String::new() } else { format!(", in {}{why}", unit.name()) };
        let run = match (columns.at(Role::Duration), columns.at(Role::Start)) {
            (Some(_), _) => heading(Role::Duration) + &run_unit,
            (None, Some(_)) => format!("{} less {}", heading(Role::End), heading(Role::Start)),
            (None, None) => format!("{} less the submit time, so it includes any wait", heading(Role::End)),
        };
        timing.notes = vec![format!("submit time: {submit}{submit_unit}"), format!("run time: {run}")];
        Ok(timing)
    }
}
