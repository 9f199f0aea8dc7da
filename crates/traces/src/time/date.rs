//! Dates and times of day, as seconds from 1970. One with no zone is taken as UTC.

use super::DateOrder;

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
/// Hours east of UTC. `CST` and `IST` name several zones; a trace keeps to one, and only its gaps matter.
const ZONES: [(&str, f64); 21] = [
    ("pst", -8.0),
    ("pdt", -7.0),
    ("mst", -7.0),
    ("mdt", -6.0),
    ("cst", -6.0),
    ("cdt", -5.0),
    ("est", -5.0),
    ("edt", -4.0),
    ("bst", 1.0),
    ("cet", 1.0),
    ("cest", 2.0),
    ("eet", 2.0),
    ("eest", 3.0),
    ("msk", 3.0),
    ("ist", 5.5),
    ("hkt", 8.0),
    ("sgt", 8.0),
    ("jst", 9.0),
    ("kst", 9.0),
    ("aest", 10.0),
    ("aedt", 11.0),
];

/// The instant that `text` names. `order` matters only where the year is not first and the month is a number.
pub fn read(text: &str, order: DateOrder) -> Option<f64> {
    let mut scanner = Scanner(text);
    // Each with its count of digits.
    let mut numbers: Vec<(i32, usize)> = Vec::with_capacity(3);
    let (mut month, mut clock, mut zone, mut named_zone) = (None, None, None, None);
    loop {
        scanner.0 = scanner.0.trim_start_matches(|c: char| c.is_whitespace() || c == ',');
        let has_date = numbers.len() + usize::from(month.is_some()) == 3;
        match scanner.0.bytes().next() {
            None => break,
            Some(b'+' | b'-') if clock.is_some() => zone = Some(scanner.zone()?),
            Some(b':') if has_date && clock.is_none() => scanner.0 = &scanner.0[1..],
            Some(b'-' | b'/' | b'.' | b'_') if clock.is_none() => scanner.0 = &scanner.0[1..],
            Some(b'0'..=b'9') => match scanner.digits() {
                digits if digits.len() <= 2 && scanner.0.starts_with(':') && clock.is_none() => {
                    clock = Some(scanner.clock(digits)?)
                }
                digits if digits.len() == 6 && has_date && clock.is_none() => clock = Some(packed_clock(digits)?),
                digits if matches!(digits.len(), 8 | 14) && numbers.is_empty() => {
                    for part in [&digits[..4], &digits[4..6], &digits[6..8]] {
                        numbers.push((part.parse().ok()?, part.len()));
                    }
                    clock = if digits.len() == 14 { Some(packed_clock(&digits[8..])?) } else { clock };
                }
                digits if !has_date => numbers.push((digits.parse().ok()?, digits.len())),
                _ => return None,
            },
            Some(_) => match scanner.word()?.as_str() {
                "t" | "z" | "utc" | "gmt" | "at" | "of" | "st" | "nd" | "rd" | "th" => {}
                half @ ("am" | "pm") => {
                    let seconds = clock.filter(|&seconds| seconds < 13.0 * 3600.0)?;
                    clock = Some(seconds % 43_200.0 + if half == "pm" { 43_200.0 } else { 0.0 });
                }
                word if abbreviates(word, &WEEKDAYS).is_some() => {}
                word => match ZONES.iter().find(|(name, _)| *name == word) {
                    Some((_, hours)) => named_zone = Some(hours * 3600.0),
                    None => month = Some(abbreviates(word, &MONTHS)? as i32 + 1),
                },
            },
        }
    }
    let (year, month, day) = match (month, &numbers[..], order) {
        (Some(month), &[year @ (_, 4), (day, _)] | &[(day, _), year], _) => (year, month, day),
        (None, &[year @ (_, 4), (month, _), (day, _)], _)
        | (None, &[year, (month, _), (day, _)], DateOrder::Ymd)
        | (None, &[(day, _), (month, _), year], DateOrder::Dmy)
        | (None, &[(month, _), (day, _), year], DateOrder::Mdy) => (year, month, day),
        _ => return None,
    };
    let year = match year {
        (year @ 0..70, 2) => 2000 + year,
        (year, 2) => 1900 + year,
        (year @ 1900..2200, 4) => year,
        _ => return None,
    };
    let date = jiff::civil::Date::new(year.try_into().ok()?, month.try_into().ok()?, day.try_into().ok()?).ok()?;
    let zone = zone.or(named_zone).unwrap_or(0.0);
    Some(date.duration_since(jiff::civil::date(1970, 1, 1)).as_secs_f64() + clock.unwrap_or(0.0) - zone)
}

fn abbreviates(word: &str, names: &[&str]) -> Option<usize> {
    names.iter().position(|name| word.len() >= 3 && name.starts_with(word))
}

fn seconds(hours: &str, minutes: &str, seconds: f64) -> Option<f64> {
    let (hours, minutes) = (hours.parse::<u8>().ok()?, minutes.parse::<u8>().ok()?);
    (hours <= 24 && minutes < 60 && seconds < 61.0)
        .then(|| f64::from(hours) * 3600.0 + f64::from(minutes) * 60.0 + seconds)
}

/// `HHMMSS`.
fn packed_clock(digits: &str) -> Option<f64> {
    seconds(&digits[..2], &digits[2..4], digits[4..].parse().ok()?)
}

struct Scanner<'a>(&'a str);

impl<'a> Scanner<'a> {
    fn take(&mut self, wanted: impl Fn(&u8) -> bool) -> &'a str {
        let (taken, rest) = self.0.split_at(self.0.bytes().take_while(wanted).count());
        self.0 = rest;
        taken
    }

    fn digits(&mut self) -> &'a str {
        self.take(u8::is_ascii_digit)
    }

    fn word(&mut self) -> Option<String> {
        Some(self.take(u8::is_ascii_alphabetic).to_ascii_lowercase()).filter(|word| !word.is_empty())
    }

    /// The digits after one of `marks`, if such come next.
    fn digits_after(&mut self, marks: &[char]) -> Option<&'a str> {
        self.0 = self.0.strip_prefix(marks).filter(|rest| rest.starts_with(|c: char| c.is_ascii_digit()))?;
        Some(self.digits())
    }

    fn clock(&mut self, hours: &str) -> Option<f64> {
        let minutes = self.digits_after(&[':'])?;
        let whole = self.digits_after(&[':']).unwrap_or("0");
        let second = match self.digits_after(&['.', ',']) {
            Some(fraction) => format!("{whole}.{fraction}").parse(),
            None => whole.parse(),
        };
        seconds(hours, minutes, second.ok()?)
    }

    /// `+08:00`, `+0800` or `+8`.
    fn zone(&mut self) -> Option<f64> {
        let sign = if self.0.starts_with('-') { -1.0 } else { 1.0 };
        let (hours, minutes) = match self.digits_after(&['+', '-'])? {
            digits if digits.len() == 4 => digits.split_at(2),
            digits => (digits, self.digits_after(&[':']).unwrap_or("0")),
        };
        Some(sign * seconds(hours, minutes, 0.0)?)
    }
}
