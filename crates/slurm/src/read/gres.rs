//! Lists of generic and trackable resources.

use closeranks_engine::{Name, Resources};

/// The resources in `gpu:h100:4(S:0-1),nic:2`, `gres:gpu:4`, `gres/gpu:h100=2` and the like. One with a type counts
/// both as `gres/gpu:h100` and as `gres/gpu`.
pub fn parse(text: &str) -> Resources {
    let mut depth = 0u32;
    let bare = String::from_iter(text.chars().filter(|&c| {
        depth += u32::from(c == '(');
        let is_outside = depth == 0;
        depth = depth.saturating_sub(u32::from(c == ')'));
        is_outside
    }));
    let mut all = Resources::default();
    for entry in bare.split(',').map(|entry| entry.trim_start_matches("gres/").trim_start_matches("gres:")) {
        let mut parts = Vec::from_iter(entry.split([':', '=']));
        let count = parts.last().filter(|_| parts.len() > 1).and_then(|last| amount(last));
        parts.truncate(parts.len() - usize::from(count.is_some()));
        if ["", "N/A", "cpu"].contains(&parts[0]) || parts.contains(&"no_consume") {
            continue;
        }
        let names = (1..=parts.len().min(2)).map(|length| Name::from(format!("gres/{}", parts[..length].join(":"))));
        all.add(&names.map(|name| (name, count.unwrap_or(1))).collect());
    }
    all
}

/// The value of a key in `cpu=16,mem=4G,node=4,gres/gpu=8`, or 0.
pub fn tracked(list: &str, key: &str) -> u64 {
    list.split(',').find_map(|entry| amount(entry.strip_prefix(key)?.strip_prefix('=')?)).unwrap_or(0)
}

/// `4`, `500M` or `1.50G`, where each letter is 1024 times the last.
pub fn amount(text: &str) -> Option<u64> {
    let power = text.chars().last().and_then(|unit| "KMGTP".find(unit.to_ascii_uppercase())).map_or(0, |at| at + 1);
    let digits = &text[..text.len() - usize::from(power > 0)];
    let number = digits.parse::<f64>().ok().filter(|_| digits.bytes().all(|it| it.is_ascii_digit() || it == b'.'))?;
    Some((number * 1024f64.powi(power as i32)) as u64)
}
