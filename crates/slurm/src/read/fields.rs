//! The `Key=value` words of `scontrol show`.

use rustc_hash::FxHashMap;

pub(super) struct Fields<'a>(FxHashMap<&'a str, &'a str>);

impl<'a> Fields<'a> {
    /// Free text, such as the reason that a node is drained, comes last. So the first value of a key holds.
    pub fn of(text: &'a str) -> Self {
        let mut fields = FxHashMap::default();
        for (key, value) in text.split_whitespace().filter_map(|word| word.split_once('=')) {
            fields.entry(key).or_insert(value);
        }
        Fields(fields)
    }

    /// Each begins on a line that begins with `first`, and may go on over several.
    pub fn records(text: &'a str, first: &str) -> impl Iterator<Item = Fields<'a>> {
        let begins_line =
            |&at: &usize| matches!(text[..at].trim_end_matches(' ').chars().next_back(), None | Some('\n'));
        let starts =
            Vec::from_iter(text.match_indices(first).map(|(at, _)| at).filter(begins_line).chain([text.len()]));
        (1..starts.len()).map(move |at| Fields::of(&text[starts[at - 1]..starts[at]]))
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    /// Empty if it is unset.
    pub fn text(&self, key: &str) -> &'a str {
        self.0.get(key).map_or("", |value| set(value))
    }

    /// 0 if it is unset.
    pub fn number(&self, key: &str) -> u64 {
        self.text(key).parse().unwrap_or(0)
    }

    pub fn list(&self, key: &str) -> Vec<String> {
        self.text(key).split(',').filter(|item| !item.is_empty()).map(String::from).collect()
    }
}

pub(super) fn set(value: &str) -> &str {
    if ["(null)", "N/A", "n/a"].contains(&value) { "" } else { value }
}
