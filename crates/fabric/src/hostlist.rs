//! Slurm's short form for lists of names, such as `r[1-2]n[01-18]`.

use std::fmt::Write;

use crate::{MAX_NODES, clipped};

/// Slurm's own limit.
const MOST_IN_RANGE: u64 = 65_536;
const LONGEST_NAME: usize = 253;

enum Piece<'a> {
    Text(&'a str),
    /// The first and last number of each range, and its width.
    Ranges(Vec<(u64, u64, usize)>),
}

/// The names in the order written, repeats included. At most [`MAX_NODES`], which is checked before any is made.
pub fn expand(list: &str) -> Result<Vec<String>, String> {
    let items = split(list)?.into_iter().map(pieces).collect::<Result<Vec<_>, _>>()?;
    let total = items.iter().map(|item| item.iter().map(Piece::count).fold(1, u64::saturating_mul));
    if total.fold(0, u64::saturating_add) > MAX_NODES as u64 {
        return Err(format!("`{}` expands past the limit of {MAX_NODES} names", clipped(list)));
    }
    let mut all = Vec::new();
    for item in items {
        let mut names = vec![String::new()];
        for piece in item {
            match piece {
                Piece::Text(text) => names.iter_mut().for_each(|name| *name += text),
                Piece::Ranges(ranges) => {
                    let numbers =
                        || ranges.iter().flat_map(|&(first, last, width)| (first..=last).map(move |n| (n, width)));
                    names = names
                        .iter()
                        .flat_map(|name| numbers().map(move |(n, width)| format!("{name}{n:0width$}")))
                        .collect();
                }
            }
        }
        all.append(&mut names);
    }
    Ok(all)
}

impl Piece<'_> {
    fn count(&self) -> u64 {
        match self {
            Piece::Text(_) => 1,
            Piece::Ranges(ranges) => {
                ranges.iter().map(|(first, last, _)| last - first + 1).fold(0, u64::saturating_add)
            }
        }
    }

    fn longest(&self) -> usize {
        match self {
            Piece::Text(text) => text.len(),
            Piece::Ranges(ranges) => {
                ranges.iter().map(|&(_, last, width)| last.to_string().len().max(width)).max().unwrap_or(0)
            }
        }
    }
}

/// At the commas and blanks that are outside brackets.
fn split(list: &str) -> Result<Vec<&str>, String> {
    let (mut items, mut start, mut is_inside) = (Vec::new(), 0, false);
    for (at, c) in list.char_indices() {
        match c {
            '[' | ']' if is_inside == (c == '[') => {
                return Err(format!("`{}` has a `{c}` too many", clipped(&list[start..])));
            }
            '[' | ']' => is_inside = c == '[',
            _ if !is_inside && (c == ',' || c.is_whitespace()) => {
                items.push(&list[start..at]);
                start = at + c.len_utf8();
            }
            _ => {}
        }
    }
    if is_inside {
        return Err(format!("`{}` lacks a `]`; it may be cut short", clipped(&list[start..])));
    }
    Ok(items.into_iter().chain([&list[start..]]).filter(|item| !item.is_empty()).collect())
}

fn pieces(item: &str) -> Result<Vec<Piece<'_>>, String> {
    let piece = |(at, text): (usize, _)| match at % 2 {
        0 => Ok(Piece::Text(text)),
        _ => str::split(text, ',').map(range).collect::<Result<_, _>>().map(Piece::Ranges),
    };
    let pieces = item.split(['[', ']']).enumerate().map(piece).collect::<Result<Vec<_>, String>>();
    let pieces = pieces.map_err(|why| format!("in `{}`, {why}", clipped(item)))?;
    match pieces.iter().map(Piece::longest).sum::<usize>() > LONGEST_NAME {
        true => Err(format!("`{}` makes names of more than {LONGEST_NAME} characters", clipped(item))),
        false => Ok(pieces),
    }
}

fn range(text: &str) -> Result<(u64, u64, usize), String> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let number = |digits: &str| digits.parse::<u64>().ok().filter(|_| digits.bytes().all(|byte| byte.is_ascii_digit()));
    match (number(first), number(last)) {
        (Some(low), Some(high)) if low > high => Err(format!("the range `{}` runs backwards", clipped(text))),
        (Some(low), Some(high)) if high - low >= MOST_IN_RANGE => {
            Err(format!("the range `{}` is past the limit of {MOST_IN_RANGE} names in one range", clipped(text)))
        }
        (Some(low), Some(high)) => Ok((low, high, first.len())),
        _ => Err(format!("`{}` is not a number or a range such as 01-18", clipped(text))),
    }
}

/// Whether a hostlist, and a line of Slurm's files around it, can hold this name.
pub fn can_hold(name: &str) -> bool {
    (1..=LONGEST_NAME).contains(&name.len()) && name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.:+/".contains(c))
}

/// Folds the number at the end of each name, and keeps the order. Every Slurm reads that.
pub fn compress<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let names = Vec::from_iter(names);
    let parts = Vec::from_iter(names.iter().map(|name| {
        let name = name.as_ref();
        let (stem, digits) = name.split_at(name.trim_end_matches(|c: char| c.is_ascii_digit()).len());
        let number = digits.parse::<u32>().ok().filter(|_| !stem.is_empty());
        number.map_or((name, None), |number| (stem, Some((u64::from(number), digits))))
    }));
    let mut text = String::new();
    for run in parts.chunk_by(|a, b| a.0 == b.0 && a.1.is_some() && b.1.is_some()) {
        let mut ranges: Vec<(u64, &str, u64, &str)> = Vec::new();
        for (number, digits) in run.iter().filter_map(|part| part.1) {
            match ranges.last_mut() {
                Some((first, low, last, high))
                    if number == *last + 1
                        && number - *first < MOST_IN_RANGE
                        && format!("{number:0width$}", width = low.len().min(LONGEST_NAME)) == digits =>
                {
                    (*last, *high) = (number, digits);
                }
                _ => ranges.push((number, digits, number, digits)),
            }
        }
        let ranges = ranges
            .iter()
            .map(|&(first, low, last, high)| if first == last { low.into() } else { format!("{low}-{high}") });
        let (ranges, comma) = (Vec::from_iter(ranges).join(","), if text.is_empty() { "" } else { "," });
        let _ = if run.len() > 1 {
            write!(text, "{comma}{}[{ranges}]", run[0].0)
        } else {
            write!(text, "{comma}{}{ranges}", run[0].0)
        };
    }
    text
}
