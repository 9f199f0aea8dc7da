//! One Kubernetes object, as the caller sees it.

use std::fmt;

use serde::de::DeserializeOwned;

use crate::source::Source;
use crate::tree::Value;
use crate::{Error, Location, Warning, de};

/// One Kubernetes object. It borrows from the reader, which reuses the memory for the next one.
#[derive(Clone, Copy)]
pub struct Document<'a> {
    pub(crate) source: &'a Source<'a>,
    pub(crate) root: Value<'a>,
    pub(crate) api_version: &'a str,
    pub(crate) kind: &'a str,
}

impl Document<'_> {
    /// The object's own `apiVersion`, or that of the typed list around it.
    pub fn api_version(&self) -> &str {
        self.api_version
    }

    /// The object's own `kind`, or the one that the typed list around it implies.
    pub fn kind(&self) -> &str {
        self.kind
    }

    pub fn location(&self) -> Location {
        self.source.location(self.root.offset())
    }

    /// The position of the deepest key on `path` that exists. List positions are written as decimal strings.
    pub fn locate(&self, path: &[&str]) -> Location {
        let (mut found, mut current) = (self.root, self.root);
        for step in path {
            let item = || current.items().nth(step.parse().ok()?).map(|item| (item, item));
            let Some(next) = current.entry(step).or_else(item) else { break };
            (found, current) = next;
        }
        self.source.location(found.offset())
    }

    /// The position of each item of the list at `path`.
    pub fn items_at(&self, path: &[&str]) -> Vec<Location> {
        let list = path.iter().try_fold(self.root, |at, step| at.get(step));
        list.iter().flat_map(|list| list.items()).map(|item| self.source.location(item.offset())).collect()
    }

    /// The keys of the mappings at `path`, with their positions. The step `*` is every item or value.
    pub fn keys_at(&self, path: &[&str]) -> Vec<(&str, Location)> {
        let mut reached = vec![self.root];
        for &step in path {
            reached = match step {
                "*" => reached.iter().flat_map(|at| at.items().chain(at.entries().map(|(_, value)| value))).collect(),
                _ => reached.iter().filter_map(|at| at.get(step)).collect(),
            };
        }
        let keys = reached.iter().flat_map(|at| at.entries());
        keys.map(|(key, _)| (key.name(), self.source.location(key.offset()))).collect()
    }

    /// The key, text and position (of the key) of each entry with a wanted key, at any depth. A list or mapping has no text.
    pub fn find_entries(&self, wanted: &dyn Fn(&str) -> bool) -> Vec<(String, String, Location)> {
        let mut found = Vec::new();
        self.collect_entries(self.root, wanted, &mut found);
        found
    }

    fn collect_entries(&self, at: Value, wanted: &dyn Fn(&str) -> bool, found: &mut Vec<(String, String, Location)>) {
        for item in at.items() {
            self.collect_entries(item, wanted, found);
        }
        for (key, value) in at.entries() {
            if wanted(key.name()) {
                let text = value.string().unwrap_or_default().to_owned();
                found.push((key.name().to_owned(), text, self.source.location(key.offset())));
            }
            self.collect_entries(value, wanted, found);
        }
    }

    /// Reads the object as a `T`, adding a warning for each ignored key that is an evident typo of a field.
    ///
    /// A struct field set to null takes its default if it has one, as in Kubernetes, and is empty otherwise.
    /// `deserialize_any` gives a fraction as an `f64` only if that prints back as the same number, else as its text.
    /// `T` sees only what is written: an `apiVersion` or `kind` inherited from a list is not among the keys.
    pub fn parse<T: DeserializeOwned>(&self, warnings: &mut Vec<Warning>) -> Result<T, Error> {
        de::parse(self.source, self.root, warnings)
    }
}

impl fmt::Debug for Document<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?} {:?} at {}", self.api_version, self.kind, self.location())
    }
}
