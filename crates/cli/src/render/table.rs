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

impl<const COLUMNS: usize> fmt::Display for Table<COLUMNS> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&columns(&self.0))
    }
}

/// A row with no styles. Nothing in it is escaped.
pub fn plain<const COLUMNS: usize>(cells: [String; COLUMNS]) -> [(String, Style); COLUMNS] {
    cells.map(|cell| (cell, Style::new()))
}

/// The first row is the headings. A table with no other prints nothing.
pub fn columns(rows: &[impl AsRef<[(String, Style)]>]) -> String {
    let [headings, _, ..] = rows else { return String::new() };
    let width = |at: usize| rows.iter().filter_map(|row| row.as_ref().get(at)).map(|cell| cell.0.width()).max();
    let (widths, mut lines) = (Vec::from_iter((0..headings.as_ref().len()).filter_map(width)), String::new());
    for row in rows {
        let mut gap = 0;
        for ((text, style), &width) in row.as_ref().iter().zip(&widths).filter(|&(_, &width)| width > 0) {
            if !text.is_empty() {
                lines += &format!("{}{style}{text}{style:#}", " ".repeat(std::mem::take(&mut gap)));
            }
            gap += width - text.width() + 2;
        }
        lines.push('\n');
    }
    lines
}
