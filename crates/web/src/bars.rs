//! Horizontal bars from zero, each with its value beside it.

use crate::Unit;
use crate::palette::Palette;
use crate::scale::is_drawn;
use crate::text::{escaped, values};

pub fn draw(title: &str, unit: Unit, bars: &[(String, f64)], palette: &Palette<'_>) -> String {
    let longest = bars.iter().map(|bar| bar.1).filter(|&length| is_drawn(length)).fold(0.0, f64::max);
    // A share's track stands for the whole, so what is missing shows too.
    let (full, class) = if unit == Unit::Share && longest <= 1.0 { (1.0, "bars of-whole") } else { (longest, "bars") };
    let row = |((label, length), value): (&(String, f64), String)| {
        let width = if is_drawn(*length) && *length > 0.0 { length / full * 100.0 } else { 0.0 };
        format!(
            "<span title=\"{name}\">{name}</span><svg class=\"{}\" aria-hidden=\"true\">\
             <rect width=\"{width:.2}%\" height=\"100%\" rx=\"2\"/></svg><b>{}</b>\n",
            palette.classes(label).unwrap_or_default(),
            escaped(&value),
            name = escaped(label),
        )
    };
    let values = values(&bars.iter().map(|bar| bar.1).collect::<Vec<_>>(), unit);
    let rows: String = bars.iter().zip(values).map(row).collect();
    let body =
        if bars.is_empty() { crate::page::NO_DATA.into() } else { format!("<div class=\"{class}\">\n{rows}</div>") };
    format!("<figure><figcaption>{}</figcaption>{body}</figure>\n", escaped(title))
}
