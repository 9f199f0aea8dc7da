//! Users' text and numbers, as they appear on the page.

use crate::Unit;
use crate::scale::is_drawn;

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

/// Writes the values of one chart alike, so that they compare at a glance. Times share the unit of the longest, unless
/// they would all but vanish in it.
pub fn values(values: &[f64], unit: Unit) -> Vec<String> {
    let largest = values.iter().map(|value| value.abs()).filter(|&size| is_drawn(size)).fold(0.0, f64::max);
    let unit_of = |seconds: f64| {
        // Waits are thought of in hours until they last for weeks.
        let suits = |&(size, name): &(f64, &str)| seconds >= size * if name == "d" { 30.0 } else { 1.0 };
        TIME_UNITS.into_iter().find(suits).unwrap_or(TIME_UNITS[3])
    };
    let figures = |value: f64| match value.abs() {
        0.0 => "0".to_owned(),
        ..0.005 => "< 0.01".to_owned(),
        ..0.995 => number(value, 2),
        _ => number(value, usize::from(value.abs() < 999.95 && value.fract() != 0.0)),
    };
    let one = |&value: &f64| match unit {
        _ if !is_drawn(value) => "–".to_owned(),
        Unit::Share => format!("{}%", number(value * 100.0, 1)),
        Unit::Ratio => format!("{}×", number(value, if largest < 1.2 { 3 } else { 2 })),
        Unit::Count if largest < 10.0 && values.iter().any(|it| it.fract() != 0.0) && value.abs() >= 0.005 => {
            number(value, 2)
        }
        Unit::Count => figures(value),
        Unit::Seconds => {
            let (size, name) = unit_of(if value.abs() < unit_of(largest).0 / 10.0 { value.abs() } else { largest });
            format!("{} {name}", figures(value / size))
        }
    };
    values.iter().map(one).collect()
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
