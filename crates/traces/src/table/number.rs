//! Numbers as different countries write them.

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// What a cell means under each convention.
pub enum Reading {
    None,
    /// The same under both.
    Plain(f64),
    Only(Decimal, f64),
    Either {
        point: f64,
        comma: f64,
    },
}

pub fn read(cell: &str) -> Reading {
    if cell.bytes().all(|byte| byte.is_ascii_digit()) {
        return finite(cell).map_or(Reading::None, Reading::Plain);
    }
    // As an East Asian keyboard types them.
    if cell.contains(|c| ('０'..='９').contains(&c)) {
        let narrow = |c: char| if ('！'..='～').contains(&c) { char::from((u32::from(c) - 0xfee0) as u8) } else { c };
        return read(&cell.chars().map(narrow).collect::<String>());
    }
    match (under(cell, '.', ','), under(cell, ',', '.')) {
        (None, None) => Reading::None,
        (Some(value), None) => Reading::Only(Decimal::Point, value),
        (None, Some(value)) => Reading::Only(Decimal::Comma, value),
        (Some(point), Some(comma)) if point == comma => Reading::Plain(point),
        (Some(point), Some(comma)) => Reading::Either { point, comma },
    }
}

fn finite(text: &str) -> Option<f64> {
    text.parse().ok().filter(|value: &f64| value.is_finite())
}

fn under(cell: &str, mark: char, grouping: char) -> Option<f64> {
    // A leading apostrophe is a spreadsheet's mark for a number kept as text.
    let cell = cell.strip_prefix('\'').unwrap_or(cell);
    let (sign, digits) = match cell.strip_prefix(['-', '−']) {
        Some(digits) => (-1.0, digits),
        None => (1.0, cell.strip_prefix('+').unwrap_or(cell)),
    };
    if !digits.starts_with(|c: char| c.is_ascii_digit() || c == mark) {
        return None;
    }
    let groups = [grouping, ' ', '\u{a0}', '\u{202f}', '\u{2009}', '\'', '’', '_'];
    let (whole, fraction) = digits.split_once(mark).unwrap_or((digits, ""));
    if fraction.contains(groups) {
        return None;
    }
    let value = match whole.split_once(groups) {
        None if mark == '.' => finite(digits),
        None => finite(&digits.replace(mark, ".")),
        Some((first, rest)) => {
            let in_threes =
                rest.split(groups).all(|group| group.len() == 3 && group.bytes().all(|b| b.is_ascii_digit()));
            let grouped = in_threes && (1..=3).contains(&first.len()) && !first.starts_with('0');
            grouped.then(|| finite(&format!("{}.{fraction}", whole.replace(groups, ""))))?
        }
    };
    value.map(|value| sign * value)
}
