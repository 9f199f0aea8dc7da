//! Finds a table's header and separator, and tells its rows from what surrounds them.

use std::cell::OnceCell;

use super::split::{Cells, SEPARATORS};
use super::{Source, Table, key};
use crate::Error;
use crate::error::quoted;

/// How far down the header may be.
const LINES_SEARCHED: usize = 500;
/// A longer line, such as a whole JSON document, is not a header.
const LONGEST_HEADER: usize = 1 << 16;

/// A line that may be the header, or the first row.
struct Line<'a> {
    number: u64,
    text: &'a str,
    /// From its start to the end of the file.
    rest: &'a str,
}

impl Source {
    /// The header is the first row whose cells `is_header` accepts, under any separator. One behind `#` counts only if
    /// there is no other.
    pub fn table(&self, is_header: impl Fn(&[&str]) -> bool) -> Result<Table, Error> {
        let attempt = |line: &Line<'_>, separator: char| {
            let start = line.rest.trim_start_matches(if is_comment(line.text) { &['#', '/', ' '][..] } else { &[] });
            let (header, rest) = first_row(start, separator);
            if header.len() < 2 || !is_header(&header.iter().map(String::as_str).collect::<Vec<_>>()) {
                return None;
            }
            let next_line = line.number + newlines(&start[..start.len() - rest.len()]);
            Some(self.rows(header, Some(line.number), separator, rest, next_line))
        };
        // Blanks come last, since a title's words are separated by them too.
        let (marks, blanks) = SEPARATORS.split_at(SEPARATORS.len() - 1);
        for (separators, commented) in [(marks, false), (marks, true), (blanks, false), (blanks, true)] {
            let mut lines = self.lines().filter(|line| is_comment(line.text) == commented);
            if let Some(table) = lines.find_map(|line| separators.iter().find_map(|&mark| attempt(&line, mark))) {
                return Ok(table);
            }
        }
        Err(match self.widest_line() {
            Some((line, _)) => {
                let cause = format!("no row is the header that was expected; the likeliest is {}", quoted(line.text));
                Error::new(&self.name, Some(line.number), cause)
            }
            None => self.not_a_table(),
        })
    }

    /// The table under the likeliest header, whatever it says.
    pub(crate) fn any_table(&self) -> Result<Table, Error> {
        let (line, separator) = self.widest_line().ok_or_else(|| self.not_a_table())?;
        let (header, rest) = first_row(line.rest, separator);
        Ok(self.rows(header, Some(line.number), separator, rest, line.number + 1))
    }

    /// For a file with no header. Columns beyond `names` are named by their number, from 1.
    pub(crate) fn bare_table(&self, names: &[String]) -> Result<Table, Error> {
        let (line, separator) = self.widest_line().ok_or_else(|| self.not_a_table())?;
        let numbers = (names.len()..first_row(line.rest, separator).0.len()).map(|at| (at + 1).to_string());
        Ok(self.rows(names.iter().cloned().chain(numbers).collect(), None, separator, line.rest, line.number))
    }

    pub(crate) fn is_json(&self) -> bool {
        let text = self.text.trim();
        text.starts_with('{') || text.strip_prefix('[').is_some_and(|rest| rest.trim_start().starts_with(['{', ']']))
    }

    fn not_a_table(&self) -> Error {
        Error::new(&self.name, None, "it is not a table: no line has cells between commas, semicolons, tabs or bars")
    }

    fn lines(&self) -> impl Iterator<Item = Line<'_>> {
        let mut at = 0;
        let lines = self.text.split_inclusive('\n').take(LINES_SEARCHED).zip(1..).map(move |(text, number)| {
            let rest = &self.text[at..];
            at += text.len();
            Line { number, text: text.trim_end(), rest }
        });
        lines.filter(|line| !line.text.is_empty() && line.text.len() <= LONGEST_HEADER)
    }

    /// The first line of the commonest shape, weighing each by its cells so that titles count for little.
    fn widest_line(&self) -> Option<(Line<'_>, char)> {
        let lines = || self.lines().filter(|line| !is_comment(line.text));
        let shapes = SEPARATORS.iter().rev().filter(|&&separator| separator != ' ').flat_map(|&separator| {
            let widths: Vec<_> = lines().map(|line| first_row(line.rest, separator).0.len()).collect();
            let weight = |width: usize| widths.iter().filter(|&&other| other == width).count() * (width - 1);
            let best = widths.iter().copied().filter(|&width| width > 1).max_by_key(|&width| weight(width));
            best.map(|width| (weight(width), separator, width))
        });
        let (_, separator, width) = shapes.max_by_key(|&(weight, ..)| weight)?;
        let fills_it = |line: &Line<'_>| {
            let (cells, _) = first_row(line.rest, separator);
            cells.len() >= width && cells.iter().filter(|cell| !cell.is_empty()).count() > 1
        };
        lines().find(fills_it).map(|line| (line, separator))
    }

    fn rows(&self, header: Vec<String>, header_line: Option<u64>, separator: char, text: &str, line: u64) -> Table {
        let (mut cells, mut rows, mut text, mut line) = (Cells::default(), Vec::new(), text, line);
        // Where most rows begin like `#12`, that is their name and not a comment.
        let sample = || text.lines().filter(|line| !line.is_empty() && !line.starts_with("# ")).take(LINES_SEARCHED);
        let has_hashed_names = sample().filter(|line| line.starts_with('#')).count() * 2 > sample().count();
        while !text.is_empty() {
            let first = cells.len();
            let mut rest = cells.push_row(text, separator);
            let row = || (first..cells.len()).map(|at| cells.get(at));
            let is_named = has_hashed_names && row().len() >= header.len() && !text.starts_with("# ");
            let is_remark = is_comment(text) && !is_named;
            let is_rule = row().all(|cell| cell.bytes().all(|byte| b"-=:+`".contains(&byte)));
            if is_remark {
                rest = text.split_once('\n').map_or("", |(_, rest)| rest);
            }
            if is_remark || is_rule || row().eq(header.iter().map(String::as_str)) {
                cells.truncate(first);
            } else {
                rows.push((line, first..cells.len()));
            }
            line += newlines(&text[..text.len() - rest.len()]);
            text = rest;
        }
        let mut closing_lines = Vec::new();
        // Totals and footnotes close a report; a footnote fills one cell.
        while rows.last().is_some_and(|(_, range)| {
            let mut filled = range.clone().map(|at| cells.get(at)).filter(|cell| !cell.is_empty());
            let first = filled.next().unwrap_or_default();
            let is_footnote = header.len() > 2 && first.contains(' ') && first.starts_with(|c: char| !c.is_numeric());
            ["total", "totals", "sum", "grandtotal"].contains(&key(first).as_str())
                || is_footnote && filled.count() == 0
        }) {
            closing_lines.extend(rows.pop().map(|(line, _)| line));
        }
        let file = self.name.clone();
        Table {
            file,
            header,
            header_line,
            separator,
            decimal: None,
            closing_lines,
            cells,
            rows,
            marks: OnceCell::new(),
        }
    }
}

fn is_comment(line: &str) -> bool {
    line.starts_with('#') || line.starts_with("//")
}

fn newlines(text: &str) -> u64 {
    text.bytes().filter(|&byte| byte == b'\n').count() as u64
}

fn first_row(text: &str, separator: char) -> (Vec<String>, &str) {
    let mut cells = Cells::default();
    let rest = cells.push_row(text, separator);
    ((0..cells.len()).map(|at| cells.get(at).to_owned()).collect(), rest)
}
