//! Objects as text, with versions, lists, and the history that watches read.

use std::collections::BTreeMap;

/// Objects of one kind.
#[derive(Default)]
struct Shelf {
    objects: BTreeMap<String, String>,
    /// Each event's version and line.
    history: Vec<(u64, String)>,
}

/// Kinds go by their plurals, and there is one namespace.
#[derive(Default)]
pub struct Store {
    shelves: BTreeMap<&'static str, Shelf>,
    version: u64,
    /// No watch can start before this version.
    compacted: u64,
}

impl Store {
    pub fn version(&self) -> u64 {
        self.version
    }

    /// `text` is given the object's new version.
    pub fn put(&mut self, kind: &'static str, name: &str, text: impl FnOnce(u64) -> String) {
        self.version += 1;
        let (shelf, text) = (self.shelves.entry(kind).or_default(), text(self.version));
        let change = if shelf.objects.contains_key(name) { "MODIFIED" } else { "ADDED" };
        shelf.history.push((self.version, event(change, &text)));
        shelf.objects.insert(name.to_owned(), text);
    }

    /// Returns whether it was there.
    pub fn remove(&mut self, kind: &'static str, name: &str) -> bool {
        const VERSION: &str = r#""resourceVersion":""#;
        let shelf = self.shelves.entry(kind).or_default();
        let Some(text) = shelf.objects.remove(name) else { return false };
        self.version += 1;
        let (before, after) = text.split_once(VERSION).expect("an object has a version");
        let after = after.trim_start_matches(|it: char| it.is_ascii_digit());
        shelf.history.push((self.version, event("DELETED", &format!("{before}{VERSION}{}{after}", self.version))));
        true
    }

    pub fn get(&self, kind: &str, name: &str) -> Option<&str> {
        self.shelves.get(kind)?.objects.get(name).map(String::as_str)
    }

    pub fn all(&self, kind: &str) -> impl Iterator<Item = &str> {
        self.shelves.get(kind).into_iter().flat_map(|shelf| shelf.objects.values().map(String::as_str))
    }

    pub fn list<'a>(&self, items: impl IntoIterator<Item = &'a str>) -> String {
        let items = Vec::from_iter(items).join(",");
        format!(r#"{{"metadata":{{"resourceVersion":"{}"}},"items":[{items}]}}"#, self.version)
    }

    pub fn history(&self, kind: &str) -> &[(u64, String)] {
        self.shelves.get(kind).map_or(&[], |shelf| &shelf.history)
    }

    /// Where in the history a watch from this version starts. `None` is 410.
    pub fn resume(&self, kind: &str, version: u64) -> Option<usize> {
        (version >= self.compacted).then(|| self.history(kind).partition_point(|(at, _)| *at <= version))
    }

    pub fn compact(&mut self) {
        self.compacted = self.version;
    }
}

pub fn event(change: &str, object: &str) -> String {
    format!("{{\"type\":\"{change}\",\"object\":{object}}}\n")
}
