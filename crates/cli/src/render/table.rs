//! Borderless columns, as kubectl prints them.

use std::fmt;

use anstyle::Style;
use unicode_width::UnicodeWidthStr;

use super::BOLD;

pub struct Table<const COLUMNS: usize>(Vec<[(String, Style); COLUMNS]>);

impl<const COLUMNS: usize> Table<COLUMNS> {
    pub fn new(headings: &[&str; COLUMNS]) -> Self {
        Table(vec![headings.map(|heading| (heading.to_owned(), BOLD))])
    }

    pub fn row(&mut self, cells: [(String, Style); COLUMNS]) {
        self.0.push(cells);
    }
}

/// A table with no rows prints nothing, not even its headings.
impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let widths: [usize; COLUMNS] =
            std::array::from_fn(|at| self.0.iter().map(|row| row[at].0.width()).max().unwrap_or(0));
        for row in self.0.iter().filter(|_| self.0.len() > 1) {
            let mut gap = 0;
            for ((text, style), width) in row.iter().zip(widths).filter(|&(_, width)| width > 0) {
                if !text.is_empty() {
                    write!(
                        f,
                        "{:gap$}{style}{text}{style:#}",
                        "",
                        gap = std::mem::take(&mut gap).min(usize::from(u16::MAX))
                    )?;
                }
                gap += width - text.width() + 2;
            }
            writeln!(f)?;
        }
        Ok(())
    }
}
