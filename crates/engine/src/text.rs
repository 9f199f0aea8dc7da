//! Small helpers for names and messages.

use std::cmp::Ordering;

/// The candidate that `word` was most likely meant to be, if any is close.
pub fn nearest<'a>(word: &str, candidates: impl IntoIterator<Item = &'a str>) -> Option<&'a str> {
    const LONGEST_COMPARED: usize = 320;
    if word.len() > LONGEST_COMPARED {
        return None;
    }
    let word = word.to_lowercase();
    let tolerated = (word.chars().count() / 3).clamp(1, 4);
    candidates
        .into_iter()
        .map(|candidate| (strsim::osa_distance(&word, &candidate.to_lowercase()), candidate))
        .filter(|&(distance, _)| distance <= tolerated)
        .min()
        .map(|(_, candidate)| candidate)
}

/// "1 pod", "2 pods".
pub fn counted(count: impl Into<u64>, noun: &str) -> String {
    match count.into() {
        1 => format!("1 {noun}"),
        count if let Some(stem) = noun.strip_suffix("leaf") => format!("{count} {stem}leaves"),
        count if noun.ends_with("switch") => format!("{count} {noun}es"),
        count => format!("{count} {noun}s"),
    }
}

/// "2026-01-01 12:30 UTC", rounded up to the minute.
pub fn clock_time(time: crate::Millis) -> String {
    match jiff::Timestamp::from_millisecond(time.saturating_add(59_999)) {
        Ok(time) => time.strftime("%Y-%m-%d %H:%M UTC").to_string(),
        Err(_) => "a time beyond the calendar".to_owned(),
    }
}

/// `30m`, `1h30m` or `2d`.
pub fn duration(value: &str) -> Option<crate::Millis> {
    let span = if value.trim() == "0" { jiff::Span::new() } else { value.trim().parse().ok()? };
    let duration = span.to_duration(jiff::SpanRelativeTo::days_are_24_hours()).ok()?;
    crate::Millis::try_from(duration.as_millis()).ok().filter(|&millis| millis >= 0)
}

/// Orders names as people do: `r2` comes before `r10`. Only equal strings compare equal.
pub fn natural_order(left: &str, right: &str) -> Ordering {
    let (mut a, mut b) = (left.as_bytes(), right.as_bytes());
    while let (Some(x), Some(y)) = (a.first(), b.first()) {
        let order = if x.is_ascii_digit() && y.is_ascii_digit() {
            let (m, n) = (take_number(&mut a), take_number(&mut b));
            m.len().cmp(&n.len()).then_with(|| m.cmp(n))
        } else {
            (a, b) = (&a[1..], &b[1..]);
            x.cmp(y)
        };
        if order.is_ne() {
            return order;
        }
    }
    a.len().cmp(&b.len()).then_with(|| left.cmp(right))
}

/// Removes the leading digits from `text` and returns them without leading zeros.
fn take_number<'a>(text: &mut &'a [u8]) -> &'a [u8] {
    let (digits, rest) = text.split_at(text.iter().take_while(|byte| byte.is_ascii_digit()).count());
    *text = rest;
    &digits[digits.iter().take_while(|&&byte| byte == b'0').count()..]
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn numbers_sort_by_value() {
        let mut names = ["r10", "r2", "r02", "r", "r2a", "q99"];
        names.sort_by(|a, b| natural_order(a, b));
        assert_eq!(names, ["q99", "r", "r02", "r2", "r2a", "r10"]);
    }

    #[test]
    fn only_close_words_are_offered() {
        assert_eq!(nearest("rakc", ["zone", "rack"]), Some("rack"));
        assert_eq!(nearest("Zone", ["zone", "rack"]), Some("zone"));
        assert_eq!(nearest("spine", ["zone", "rack"]), None);
    }
}
