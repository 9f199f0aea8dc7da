//! Users' text and numbers, as they appear on the page.

use crate::Unit;

pub const TIME_UNITS: [(f64, &str); 4] = [(86_400.0, "d"), (3600.0, "h"), (60.0, "min"), (1.0, "s")];

/// Safe in an element and in a quoted attribute. Characters that reorder or hide text are made visible.
pub fn escaped(text: &str) -> String {
    let mut safe = String::with_capacity(text.len());
    for c in text.chars() {
        match c {
            '&' => safe += "&amp;",
            '<' => safe += "&lt;",
            '>' => safe += "&gt;",
            '"' => safe += "&quot;",
            '\'' => safe += "&#39;",
            '\n' | '\t' => safe.push(c),
            '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}' => safe.push('\u{fffd}'),
            _ => safe.push(if c.is_control() { '\u{fffd}' } else { c }),
        }
    }
    safe
}

/// Escaped, with text between backticks set as code.
pub fn prose(text: &str) -> String {
    if text.matches('`').count() % 2 == 1 {
        return escaped(text);
    }
    let part = |(at, part)| if at % 2 == 1 { format!("<code>{}</code>", escaped(part)) } else { escaped(part) };
    text.split('`').enumerate().map(part).collect()
}

/// A measured value, to about three figures.
pub fn value(value: f64, unit: Unit) -> String {
    let figures = |value: f64| number(value, if value.abs() < 99.95 && value.fract() != 0.0 { 1 } else { 0 });
    match unit {
        _ if !value.is_finite() => "–".to_owned(),
        Unit::Share => format!("{}%", number(value * 100.0, 1)),
        Unit::Ratio => format!("{}×", number(value, if value.abs() < 10.0 { 2 } else { 1 })),
        Unit::Count => figures(value),
        Unit::Seconds if value.abs() < 1.0 => format!("{} s", trimmed(value, 3)),
        Unit::Seconds => {
            let (size, name) = TIME_UNITS.into_iter().find(|unit| value.abs() >= 2.0 * unit.0).unwrap_or(TIME_UNITS[3]);
            format!("{} {name}", figures(value / size))
        }
    }
}

/// A round value, with no needless zeros.
pub fn trimmed(value: f64, decimals: usize) -> String {
    let text = number(value, decimals);
    if text.contains('.') && !text.contains('e') {
        text.trim_end_matches('0').trim_end_matches('.').into()
    } else {
        text
    }
}

fn number(value: f64, decimals: usize) -> String {
    if value.abs() >= 1e12 {
        return format!("{value:.1e}");
    }
    let mut text = format!("{:.decimals$}", value.abs());
    let mut end = text.find('.').unwrap_or(text.len());
    while end > 3 {
        end -= 3;
        text.insert(end, ',');
    }
    if value < 0.0 && text.contains(|c| ('1'..='9').contains(&c)) { format!("−{text}") } else { text }
}
