//! Instants and lengths of time in a table's cells.

mod date;

use std::cell::OnceCell;

use crate::error::Flaw;
use crate::table::{Row, Table};

pub(crate) const DAY_S: f64 = 86_400.0;
pub(crate) const YEAR_S: f64 = 365.25 * DAY_S;
/// The years 2000 to 2100 as spreadsheets count days.
pub(crate) const SPREADSHEET_DAYS: std::ops::Range<f64> = 36_526.0..73_051.0;

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum TimeUnit {
    #[value(name = "ns", alias = "nanoseconds")]
    Nanoseconds,
    #[value(name = "us", alias = "microseconds")]
    Microseconds,
    #[value(name = "ms", alias = "milliseconds")]
    Milliseconds,
    #[value(name = "s", alias = "seconds")]
    Seconds,
    #[value(name = "min", alias = "minutes")]
    Minutes,
    #[value(name = "h", alias = "hours")]
    Hours,
    #[value(name = "d", alias = "days")]
    Days,
}

impl TimeUnit {
    pub(crate) fn named(word: &str) -> Option<TimeUnit> {
        Some(match word.to_lowercase().as_str() {
            "ns" | "nsec" | "nanos" | "nanoseconds" => TimeUnit::Nanoseconds,
            "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => TimeUnit::Microseconds,
            "ms" | "msec" | "millis" | "milliseconds" => TimeUnit::Milliseconds,
            "s" | "sec" | "secs" | "second" | "seconds" => TimeUnit::Seconds,
            "m" | "min" | "mins" | "minute" | "minutes" => TimeUnit::Minutes,
            "h" | "hr" | "hrs" | "hour" | "hours" => TimeUnit::Hours,
            "d" | "day" | "days" => TimeUnit::Days,
            _ => return None,
        })
    }

    pub(crate) fn name(self) -> &'static str {
        ["nanoseconds", "microseconds", "milliseconds", "seconds", "minutes", "hours", "days"][self as usize]
    }

    /// Small units are divided, since multiplying by 1e-6 would leave whole seconds a little off.
    pub(crate) fn to_seconds(self, count: f64) -> f64 {
        match self {
            TimeUnit::Nanoseconds => count / 1e9,
            TimeUnit::Microseconds => count / 1e6,
            TimeUnit::Milliseconds => count / 1e3,
            TimeUnit::Seconds => count,
            TimeUnit::Minutes => count * 60.0,
            TimeUnit::Hours => count * 3600.0,
            TimeUnit::Days => count * DAY_S,
        }
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum DateOrder {
    /// 31/01/2026
    Dmy,
    /// 01/31/2026
    Mdy,
    /// 26/01/31
    Ymd,
}

/// A cell's value. A bare number waits for its unit, which may depend on the whole column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Time {
    Bare(f64),
    /// Seconds from 1970.
    Date(f64),
    Seconds(f64),
}

impl Time {
    pub fn seconds(self, unit: TimeUnit) -> f64 {
        match self {
            Time::Bare(count) => unit.to_seconds(count),
            Time::Date(seconds) | Time::Seconds(seconds) => seconds,
        }
    }

    pub fn bare(self) -> Option<f64> {
        if let Time::Bare(count) = self { Some(count) } else { None }
    }
}

/// Reads the times of one table.
pub(crate) struct Clock<'a> {
    table: &'a Table,
    /// The columns of instants, which are taken to spell their dates alike.
    columns: Vec<usize>,
    order: OnceCell<Option<DateOrder>>,
}

impl<'a> Clock<'a> {
    pub fn new(table: &'a Table, columns: Vec<usize>, order: Option<DateOrder>) -> Clock<'a> {
        Clock { table, columns, order: order.map_or_else(OnceCell::new, |order| OnceCell::from(Some(order))) }
    }

    pub fn instant(&self, row: Row<'_>, column: usize) -> Result<Option<Time>, Flaw> {
        let Some(text) = row.text(column) else { return Ok(None) };
        // 20260131120000 is a date, not a count.
        let is_packed = text.len() == 14 && text.starts_with("20") && date::read(text, DateOrder::Ymd).is_some();
        if !is_packed && let Some(count) = row.as_number(column, text)? {
            return Ok(Some(Time::Bare(count)));
        }
        let year_is_first = text.as_bytes().get(..4).is_some_and(|year| year.iter().all(u8::is_ascii_digit));
        let date = match if year_is_first { Some(DateOrder::Ymd) } else { *self.order.get_or_init(|| self.infer()) } {
            Some(order) => date::read(text, order),
            None => match (date::read(text, DateOrder::Dmy), date::read(text, DateOrder::Mdy)) {
                (Some(one), Some(other)) if one != other => {
                    let hint = "pass `--date-order dmy` or `--date-order mdy`, or write the year first";
                    return Err(row.ambiguous(column, "day first or month first", hint));
                }
                (one, other) => one.or(other),
            },
        };
        let time = date.map(Time::Date).or_else(|| spelled(row, column, text, Some(60.0)).map(Time::Seconds));
        time.map(Some).ok_or_else(|| row.unreadable(column, "a time"))
    }

    /// The one order under which every date is a date.
    fn infer(&self) -> Option<DateOrder> {
        let (mut day_first, mut month_first, mut dotted) = (false, false, true);
        for text in self.table.rows().flat_map(|row| self.columns.iter().filter_map(move |&column| row.text(column))) {
            match (date::read(text, DateOrder::Dmy), date::read(text, DateOrder::Mdy)) {
                (Some(_), None) => day_first = true,
                (None, Some(_)) => month_first = true,
                (Some(_), Some(_)) => dotted &= text.trim_start_matches(char::is_numeric).starts_with('.'),
                (None, None) => {}
            }
        }
        match (day_first, month_first) {
            (true, false) => Some(DateOrder::Dmy),
            (false, true) => Some(DateOrder::Mdy),
            // Those who write 01.02.2026 put the day first.
            (false, false) if dotted => Some(DateOrder::Dmy),
            _ => None,
        }
    }
}

/// A length of time. `unit` also settles `1:30`: hours make it H:MM, and minutes or seconds M:SS.
pub(crate) fn length(row: Row<'_>, column: usize, unit: Option<TimeUnit>) -> Result<Option<Time>, Flaw> {
    let Some(text) = row.text(column) else { return Ok(None) };
    if let Some(count) = row.as_number(column, text)? {
        return Ok(Some(Time::Bare(count)));
    }
    match spelled(row, column, text, unit.map(|unit| if unit == TimeUnit::Hours { 60.0 } else { 1.0 })) {
        Some(seconds) => Ok(Some(Time::Seconds(seconds))),
        None if spelled(row, column, text, Some(1.0)).is_some() => Err(row.ambiguous(
            column,
            "hours and minutes, or minutes and seconds",
            "pass `--duration-unit h` or `--duration-unit min`",
        )),
        None => Err(row.unreadable(column, "a length of time")),
    }
}

/// `1-02:03:04`, `02:03:04`, `1h30m`, `90 s`, `2 days, 3:00:00` or `PT1H30M`. `pair_s` is the worth of the second part
/// of `1:30`.
fn spelled(row: Row<'_>, column: usize, text: &str, pair_s: Option<f64>) -> Option<f64> {
    let mut rest = text.strip_prefix("PT").or(text.strip_prefix('P')).unwrap_or(text);
    let mut total = None;
    while !rest.is_empty() {
        let (count, after) = rest.split_at(rest.find(|c: char| !c.is_ascii_digit() && c != '.' && c != ',')?);
        if after.starts_with(':') {
            let parts: Option<Vec<f64>> = rest.split(':').map(|part| part.replace(',', ".").parse().ok()).collect();
            let seconds = match parts?[..] {
                [hours, minutes @ 0.0..60.0, seconds @ 0.0..60.0] => hours * 3600.0 + minutes * 60.0 + seconds,
                [hours, minutes @ 0.0..60.0] if total.is_some() => hours * 3600.0 + minutes * 60.0,
                [large, small @ 0.0..60.0] => (large * 60.0 + small) * pair_s?,
                _ => return None,
            };
            return Some(total.unwrap_or(0.0) + seconds);
        }
        let after = after.trim_start();
        let (unit, after) = match after.strip_prefix('-').filter(|clock| clock.contains(':') && !clock.contains('-')) {
            Some(clock) => (TimeUnit::Days, clock),
            None => {
                let (word, after) = after.split_at(after.find(|c: char| !c.is_alphabetic()).unwrap_or(after.len()));
                (TimeUnit::named(if word == "DT" { "d" } else { word })?, after)
            }
        };
        total = Some(total.unwrap_or(0.0) + unit.to_seconds(row.as_number(column, count).ok()??));
        rest = after.trim_start_matches([' ', ',']);
    }
    total
}

/// The unit in which `count` is a date between 2000 and 2100, counted from 1970.
pub(crate) fn epoch_unit(count: f64) -> Option<TimeUnit> {
    let units = [TimeUnit::Seconds, TimeUnit::Milliseconds, TimeUnit::Microseconds, TimeUnit::Nanoseconds];
    units.into_iter().find(|unit| (30.0 * YEAR_S..130.0 * YEAR_S).contains(&unit.to_seconds(count)))
}

/// The rest of a heading's key after one of `names`: nothing, or a unit, as in `duration_s` and `Run time (hours)`.
pub(crate) fn unit_after(key: &str, name: &str) -> Option<Option<TimeUnit>> {
    match key.strip_prefix(name)? {
        "" | "utc" | "epoch" | "unix" | "ts" | "hhmmss" => Some(None),
        rest => TimeUnit::named(rest.strip_prefix("in").unwrap_or(rest)).map(Some),
    }
}

/// The unit that is a heading's last word.
pub(crate) fn unit_of_heading(heading: &str) -> Option<TimeUnit> {
    heading.rsplit(|c: char| !c.is_alphanumeric()).find(|word| !word.is_empty()).and_then(TimeUnit::named)
}

/// For messages.
pub(crate) fn roughly(seconds: f64) -> String {
    let units = [(YEAR_S, "years"), (DAY_S, "days"), (3600.0, "hours"), (60.0, "minutes")];
    let (size, name) = units.into_iter().find(|&(size, _)| seconds >= 2.0 * size).unwrap_or((1.0, "seconds"));
    if seconds > 1e6 * YEAR_S { "millions of years".to_owned() } else { format!("{:.0} {name}", seconds / size) }
}
