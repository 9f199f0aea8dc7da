//! One self-contained HTML report from plain data: no script, no network, light and dark. And the files of the live
//! [`dashboard`].
//!
//! A report knows nothing of what the figures mean. Every string is treated as a user's and escaped, and a value
//! that is not finite is left out of its chart.

mod bars;
pub mod dashboard;
mod lines;
mod page;
mod palette;
mod scale;
mod text;
mod thin;

pub use page::render;

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Report {
    pub title: String,
    /// What was run: names and values.
    pub facts: Vec<(String, String)>,
    pub table: Table,
    pub charts: Vec<Chart>,
    /// After the charts.
    pub sections: Vec<Section>,
    /// Terms and their definitions. Text between backticks is set as code.
    pub notes: Vec<(String, String)>,
}

/// A heading, with a table, then problems, which stand out, and then remarks.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Section {
    pub title: String,
    pub table: Table,
    pub problems: Vec<String>,
    pub remarks: Vec<String>,
}

/// A row whose first cell is a chart's label is marked with that label's colour.
#[derive(Clone, Debug, Default, PartialEq)]
pub struct Table {
    pub headings: Vec<String>,
    pub rows: Vec<Vec<String>>,
}

/// A label has one colour in every chart.
#[derive(Clone, Debug, PartialEq)]
pub enum Chart {
    Bars { title: String, unit: Unit, bars: Vec<(String, f64)> },
    Lines { title: String, x: Axis, y: Axis, series: Vec<(String, Vec<(f64, f64)>)> },
}

#[derive(Clone, Debug, PartialEq)]
pub struct Axis {
    pub label: String,
    pub unit: Unit,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Unit {
    /// 0.5 is shown as 50%.
    Share,
    /// Shown in seconds, minutes, hours or days.
    Seconds,
    Count,
    /// 1.5 is shown as 1.50×.
    Ratio,
}
