//! The one reader of users' delimited files.
//!
//! It takes gzip; UTF-8, UTF-16 and Windows-1252; commas, semicolons, tabs, bars or blanks between cells; titles above
//! the header; comments, blank rows, rules, repeated headers and a closing total; decimal commas and grouped thousands.
//!
//! ```
//! use closeranks_traces::table::{Source, key};
//!
//! let source = Source::read("runs.csv", "Runs of May\nid;Step (s)\na;1,5\n".as_bytes())?;
//! let table = source.table(|cells| cells.iter().any(|cell| key(cell) == "id"))?;
//! let step = table.column("step_s").expect("the header has it");
//! for row in table.rows() {
//!     assert_eq!((row.line(), row.number(step)?), (3, Some(1.5)));
//! }
//! # Ok::<(), closeranks_traces::Error>(())
//! ```

mod layout;
mod number;
mod source;
mod split;

use std::cell::OnceCell;
use std::ops::Range;
use std::path::Path;

use crate::Error;
use crate::error::{Flaw, quoted};
pub use number::Decimal;
use number::Reading;
pub use source::Source;
use split::Cells;

/// How programs and people write that there is no value.
const MISSING: [&str; 12] = ["", "-", "–", "—", "na", "n/a", "#n/a", "nan", "nat", "null", "none", "unknown"];

/// Reads the file at `path`, or standard input for `-`. The header is the first row whose cells `is_header` accepts.
pub fn read(path: &Path, is_header: impl Fn(&[&str]) -> bool) -> Result<Table, Error> {
    Source::open(path)?.table(is_header)
}

/// A heading without its case, blanks and punctuation: `Submit Time` and `submit_time` have one key.
pub fn key(heading: &str) -> String {
    heading.chars().filter(|c| c.is_alphanumeric()).flat_map(char::to_lowercase).collect()
}

pub struct Table {
    pub file: String,
    pub header: Vec<String>,
    /// None where the file has no header.
    pub header_line: Option<u64>,
    pub separator: char,
    /// Settles numbers such as `1,234`. Unset, the file's other numbers do.
    pub decimal: Option<Decimal>,
    /// The lines at the end that were taken for totals or footnotes, from the last.
    pub closing_lines: Vec<u64>,
    cells: Cells,
    rows: Vec<(u64, Range<usize>)>,
    /// For each column, worked out when a cell first needs it.
    marks: OnceCell<Vec<Option<Decimal>>>,
}

impl Table {
    /// The first column whose heading has the [`key`] of `name`.
    pub fn column(&self, name: &str) -> Option<usize> {
        let exact = self.header.iter().position(|heading| heading == name);
        exact.or_else(|| self.header.iter().position(|heading| !key(name).is_empty() && key(heading) == key(name)))
    }

    pub fn rows(&self) -> impl ExactSizeIterator<Item = Row<'_>> + Clone {
        self.rows.iter().map(|(line, cells)| Row { table: self, line: *line, first: cells.start, len: cells.len() })
    }

    /// An error about the header.
    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(&self.file, self.header_line, cause)
    }

    pub(crate) fn heading(&self, column: usize) -> String {
        quoted(self.header.get(column).map_or("", String::as_str))
    }

    /// The first headings, for a message.
    pub(crate) fn headings(&self) -> String {
        let shown: Vec<_> = (0..self.header.len().min(24)).map(|column| self.heading(column)).collect();
        shown.join(", ") + if shown.len() < self.header.len() { ", …" } else { "" }
    }

    /// A column's own numbers decide its decimal mark; failing that, those of the other columns do.
    fn mark(&self, column: usize) -> Option<Decimal> {
        let marks = self.marks.get_or_init(|| {
            let mut seen = vec![[false; 2]; self.header.len()];
            for row in self.rows() {
                for (column, seen) in seen.iter_mut().enumerate().take(row.len) {
                    if let Reading::Only(mark, _) = number::read(row.cell(column)) {
                        seen[mark as usize] = true;
                    }
                }
            }
            let anywhere = seen.iter().fold([false; 2], |all, one| [all[0] || one[0], all[1] || one[1]]);
            let decide = |own: &[bool; 2]| match if *own == [false; 2] { anywhere } else { *own } {
                [true, false] => Some(Decimal::Point),
                [false, true] => Some(Decimal::Comma),
                _ => None,
            };
            seen.iter().map(decide).collect()
        });
        marks.get(column).copied().flatten()
    }
}

#[derive(Clone, Copy)]
pub struct Row<'a> {
    table: &'a Table,
    line: u64,
    first: usize,
    len: usize,
}

impl<'a> Row<'a> {
    /// The line on which it starts, from 1.
    pub fn line(&self) -> u64 {
        self.line
    }

    /// Trimmed; empty past the row's end.
    pub fn cell(&self, column: usize) -> &'a str {
        if column < self.len { self.table.cells.get(self.first + column) } else { "" }
    }

    /// None for an empty cell and for `NA`, `null`, `-` and the like.
    pub fn text(&self, column: usize) -> Option<&'a str> {
        Some(self.cell(column)).filter(|cell| !MISSING.iter().any(|word| word.eq_ignore_ascii_case(cell)))
    }

    /// Whether it has values beyond the header's last column, as when a cell holds a separator that is not quoted. Its
    /// cells may then be in the wrong columns.
    pub fn is_too_long(&self) -> bool {
        (self.table.header.len()..self.len).any(|column| !self.cell(column).is_empty())
    }

    /// Whether it ends before `column`, as the last row of a file that was cut off does.
    pub fn lacks(&self, column: usize) -> bool {
        column >= self.len
    }

    /// A finite number, or None where [`Row::text`] is.
    pub fn number(&self, column: usize) -> Result<Option<f64>, Error> {
        let Some(text) = self.text(column) else { return Ok(None) };
        Ok(Some(self.as_number(column, text)?.ok_or_else(|| self.unreadable(column, "a number"))?))
    }

    pub fn error(&self, cause: impl Into<String>) -> Error {
        Error::new(&self.table.file, Some(self.line), cause)
    }

    /// Reads `text`, which is a cell or part of one, by the column's convention. None if it is not a number.
    pub(crate) fn as_number(&self, column: usize, text: &str) -> Result<Option<f64>, Flaw> {
        match number::read(text) {
            Reading::None => Ok(None),
            Reading::Plain(value) | Reading::Only(_, value) => Ok(Some(value)),
            Reading::Either { point, comma } => match self.table.decimal.or_else(|| self.table.mark(column)) {
                Some(Decimal::Point) => Ok(Some(point)),
                Some(Decimal::Comma) => Ok(Some(comma)),
                // Programs write points; it is spreadsheets that write 1.234 for 1234, and they use semicolons.
                None if text.contains('.') && self.table.separator != ';' => Ok(Some(point)),
                None => Err(self.ambiguous(
                    column,
                    &format!("{} or {}", point.min(comma), point.max(comma)),
                    "write it with no thousands separator and, for a fraction, a fourth decimal; \
                     for a trace, pass `--decimal point` or `--decimal comma`",
                )),
            },
        }
    }

    pub(crate) fn unreadable(&self, column: usize, wanted: &str) -> Flaw {
        let (cell, heading) = (quoted(self.cell(column)), self.table.heading(column));
        Flaw::Unreadable(self.error(format!("{cell} in column {heading} is not {wanted}")))
    }

    pub(crate) fn ambiguous(&self, column: usize, readings: &str, hint: &str) -> Flaw {
        let (cell, heading) = (quoted(self.cell(column)), self.table.heading(column));
        Flaw::Ambiguous(
            self.error(format!("{cell} in column {heading} is ambiguous: it could be {readings}")).hint(hint),
        )
    }
}
