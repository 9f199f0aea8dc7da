//! Times, names, lists and paragraphs, as every command writes them.

use anstyle::Style;
use closeranks_engine::text::clock_time;
use closeranks_engine::{GangId, Millis, Spread};
use unicode_width::UnicodeWidthStr;

use super::{printable, width};
use crate::report::{Time, Who};

/// "45s", "12m", "3h05m", "2d4h".
pub fn span(millis: Millis) -> String {
    let (seconds, minutes) = (millis.max(0) / 1000, millis.max(0).saturating_add(30_000) / 60_000);
    match (minutes / 1440, minutes / 60 % 24, minutes % 60) {
        _ if seconds < 60 => format!("{seconds}s"),
        (0, 0, minutes) => format!("{minutes}m"),
        (0, hours, 0) => format!("{hours}h"),
        (0, hours, minutes) => format!("{hours}h{minutes:02}m"),
        (days, 0, _) => format!("{days}d"),
        (days, hours, _) => format!("{days}d{hours}h"),
    }
}

/// "in 2h", "5m ago", "now".
pub fn relative(time: Time, now: Time) -> String {
    match time.0.saturating_sub(now.0) {
        -999..1000 => "now".into(),
        ahead @ 0.. => format!("in {}", span(ahead)),
        behind => format!("{} ago", span(behind.saturating_neg())),
    }
}

/// "2026-01-01 14:00 UTC (in 2h)". What is to come is rounded up to the minute, as in reasons, and what is past down.
pub fn moment(time: Time, now: Time) -> String {
    let shown = if time.0 > now.0 { time.0 } else { time.0.saturating_sub(59_999) };
    format!("{} ({})", clock_time(shown), relative(time, now))
}

/// "a, b, c and 4 more".
pub fn few(names: impl ExactSizeIterator<Item = impl ToString>, most: usize) -> String {
    let more = names.len().saturating_sub(most);
    let mut shown: Vec<_> = names.take(most).map(|name| name.to_string()).collect();
    let last = if more > 0 { Some(format!("{more} more")) } else { shown.pop() };
    match last {
        Some(last) if !shown.is_empty() => format!("{} and {last}", shown.join(", ")),
        last => last.unwrap_or_default(),
    }
}

pub fn title(Who(id): &Who) -> String {
    name(id)
}

/// The kind is left out for a Job, and the namespace if it is `default`.
pub fn name(id: &GangId) -> String {
    let namespace = if &*id.namespace == "default" { String::new() } else { format!("{}/", id.namespace) };
    let kind = if &*id.kind == "Job" { String::new() } else { format!(" ({})", id.kind) };
    format!("{namespace}{}{kind}", id.name)
}

/// The narrowest domain that holds a whole gang, and how far it spreads within.
pub fn place(spread: &[Spread]) -> String {
    let levels: Vec<_> = spread.iter().filter(|level| !level.domains.is_empty()).collect();
    let enclosing = levels.iter().rposition(|level| level.domains.len() == 1 && level.unlabelled == 0).unwrap_or(0);
    levels[enclosing..].iter().map(ToString::to_string).collect::<Vec<_>>().join(", ")
}

/// A table's cell, of text that may be a user's.
pub fn cell(text: impl ToString) -> (String, Style) {
    (printable(&text.to_string()), Style::new())
}

/// Text that may be a user's, wrapped so that every line starts where the first does, after `lead`.
pub fn hanging(lead: &str, text: &str) -> String {
    let room = width().saturating_sub(lead.width());
    let mut lines: Vec<String> = Vec::new();
    for word in text.split(' ').map(printable) {
        match lines.last_mut() {
            Some(line) if line.width() + 1 + word.width() <= room => *line += &format!(" {word}"),
            _ => lines.push(word),
        }
    }
    format!("{lead}{}\n", lines.join(&format!("\n{}", " ".repeat(lead.width()))))
}

pub fn indented(text: &str) -> String {
    text.lines().map(|line| format!("  {line}\n")).collect()
}

/// Those that are not empty, with a blank line between them.
pub fn sections(sections: impl IntoIterator<Item = String>) -> String {
    sections.into_iter().filter(|section| !section.is_empty()).collect::<Vec<_>>().join("\n")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spans_have_at_most_two_units() {
        let minutes = [0, 1, 59, 60, 185, 1440, 3125].map(|minutes| span(minutes * 60_000));
        assert_eq!(minutes, ["0s", "1m", "59m", "1h", "3h05m", "1d", "2d4h"]);
        assert_eq!(relative(Time(Millis::MIN), Time(Millis::MAX)).rsplit(' ').next(), Some("ago"));
    }

    #[test]
    fn lists_are_cut_and_counted() {
        let lists = [0, 1, 2, 3, 5].map(|count| few(0..count, 3));
        assert_eq!(lists, ["", "0", "0 and 1", "0, 1 and 2", "0, 1, 2 and 2 more"]);
    }
}
