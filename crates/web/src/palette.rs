//! One colour for each label.

use std::collections::BTreeMap;

use crate::{Chart, Report};

/// As many as the style sheet defines. Later labels reuse them, with dashed lines.
const COLOURS: usize = 8;

pub struct Palette<'a>(BTreeMap<&'a str, usize>);

impl<'a> Palette<'a> {
    /// Labels are numbered as they first appear.
    pub fn of(report: &'a Report) -> Palette<'a> {
        let mut numbers = BTreeMap::new();
        let mut add = |label: &'a String| {
            let next = numbers.len();
            numbers.entry(label.as_str()).or_insert(next);
        };
        for chart in &report.charts {
            match chart {
                Chart::Bars { bars, .. } => bars.iter().for_each(|(label, _)| add(label)),
                Chart::Lines { series, .. } => series.iter().for_each(|(label, _)| add(label)),
            }
        }
        Palette(numbers)
    }

    /// The CSS classes of a label that some chart has.
    pub fn classes(&self, label: &str) -> Option<String> {
        let number = *self.0.get(label)?;
        Some(format!("c{}{}", number % COLOURS, if number >= COLOURS { " again" } else { "" }))
    }
}
