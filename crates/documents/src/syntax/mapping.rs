//! The rules for the keys of a mapping: none twice, and `<<` brings in those of other mappings.

use std::collections::{HashMap, HashSet};

use super::{Stop, hints};
use crate::Error;
use crate::error::quoted;
use crate::source::Source;
use crate::tree::{NodeId, Tree, Value};

/// Up to this many keys, comparing every pair is quicker than hashing.
const FEW_KEYS: usize = 24;

pub(super) fn check_key(source: &Source, key: Value, offset: usize) -> Result<(), Stop> {
    if key.text().is_none() {
        return Err(Stop::Syntax(hints::syntax_error(source, offset, "a key cannot be a list or a mapping")));
    }
    // Indentation pasted from a web page is valid YAML, but every nested key lands at the top under another name.
    if key.plain().is_some_and(|name| name.starts_with('\u{a0}')) {
        return Err(Stop::Syntax(source.error(offset, hints::NO_BREAK_SPACE)));
    }
    Ok(())
}

/// Checks `children`, which are keys and values in turn, and returns what replaces them if there is a merge key.
pub(super) fn resolve(source: &Source, tree: &Tree, children: &[NodeId]) -> Result<Option<Vec<NodeId>>, Error> {
    let entries = children.as_chunks().0;
    if let Some((first, second)) = repeated_key(tree, entries) {
        let (name, line) = (second.name(), source.location(first.offset()).line);
        let hint = if matches!(name, "apiVersion" | "kind") { "; is a `---` missing between two objects?" } else { "" };
        let again = source.location(second.offset());
        let message = format!("the key {} appears twice, on lines {line} and {}{hint}", quoted(name), again.line);
        return Err(Error::at(again, message));
    }
    if !entries.iter().any(|&[key, _]| is_merge(tree.value(key))) {
        return Ok(None);
    }

    // A mapping's own keys win over merged ones, and an earlier source over a later one.
    let (merges, mut resolved): (Vec<[NodeId; 2]>, Vec<[NodeId; 2]>) =
        entries.iter().partition(|&&[key, _]| is_merge(tree.value(key)));
    let mut taken: HashSet<&str> = resolved.iter().map(|&[key, _]| tree.value(key).name()).collect();
    for [merge_key, sources] in merges {
        let sources = tree.value(sources);
        for other in sources.items().chain((!sources.is_list()).then_some(sources)) {
            if !other.is_map() {
                let message = format!("`<<` merges a mapping or a list of mappings, found {}", other.describe());
                return Err(source.error(tree.value(merge_key).offset(), message));
            }
            let new = other.entries().filter(|(key, _)| taken.insert(key.name()));
            resolved.extend(new.map(|(key, value)| [key.id, value.id]));
        }
    }
    Ok(Some(resolved.into_flattened()))
}

fn is_merge(key: Value) -> bool {
    key.plain() == Some("<<")
}

fn repeated_key<'a>(tree: &'a Tree, entries: &[[NodeId; 2]]) -> Option<(Value<'a>, Value<'a>)> {
    let keys = || entries.iter().map(|&[key, _]| tree.value(key));
    let mut ordinary = keys().enumerate().filter(|&(_, key)| !is_merge(key));
    if entries.len() <= FEW_KEYS {
        return ordinary
            .find_map(|(index, key)| Some((keys().take(index).find(|earlier| earlier.name() == key.name())?, key)));
    }
    let mut seen = HashMap::with_capacity(entries.len());
    ordinary.find_map(|(_, key)| Some((seen.insert(key.name(), key)?, key)))
}
