//! The Graphviz files that closeranks writes. Others' say nothing of which box is what.

use closeranks_documents::Error;
use closeranks_engine::{MAX_LEVELS, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Input, Source};
use crate::clipped;
use crate::model::{Fabric, Level, Node};
use crate::write::graphviz::{HEAD, unquote};

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let mut lines = input.lines();
    let (start, _) = lines.next().filter(|(_, line)| *line == HEAD).ok_or_else(|| {
        input.error(
            input.lines().next().map_or(0, |(number, _)| number),
            "only the Graphviz files that `topology export` writes can be read",
        )
    })?;
    let (mut levels, mut nodes, mut seen) = (Vec::new(), Vec::new(), FxHashSet::default());
    // Each box is declared, and then joined to the one above it.
    let (mut paths, mut declared) = (FxHashMap::<&str, Vec<Option<Name>>>::default(), None::<(&str, Option<Name>)>);
    paths.insert("cluster", Vec::new());
    for (number, line) in lines {
        let label = || unquote(line.split_once("label=")?.1).map(Name::from);
        let words = Vec::from_iter(line.trim_end_matches(';').split_whitespace().take(3));
        let is_understood = match words[..] {
            ["}"] => return Ok(Source { fabric: Some(Fabric::new(levels, nodes)), ..Source::default() }),
            ["graph" | "node" | "edge" | "cluster", attributes, ..] if attributes.starts_with('[') => true,
            [id, ..]
                if id.starts_with("level") && paths.len() == 1 && nodes.is_empty() && levels.len() < MAX_LEVELS =>
            {
                let level = label().filter(|name| levels.iter().all(|it: &Level| it.name != *name));
                level
                    .map(|name| {
                        levels.push(Level { is_nvlink: words.get(1) == Some(&"[class=nvlink"), name, label: None })
                    })
                    .is_some()
            }
            [above, "->", below] => match (paths.get(above), declared.take().filter(|(id, _)| *id == below)) {
                (Some(path), Some((_, Some(name)))) if path.len() == levels.len() && seen.insert(name.clone()) => {
                    nodes.push(Node::new(name, path.clone()));
                    true
                }
                (Some(path), Some((id, name))) if path.len() < levels.len() => {
                    paths.insert(id, [&path[..], &[name]].concat());
                    true
                }
                _ => false,
            },
            [id, attributes, ..] if declared.is_none() => {
                declared = label().map(|name| (id, Some(name).filter(|_| attributes != "[class=none")));
                declared.is_some()
            }
            _ => false,
        };
        if !is_understood {
            return Err(input.error(number, format!("`{}` is not as `topology export` writes it", clipped(line))));
        }
    }
    Err(input.error(start, format!("this graph has not ended by line {}, so the file is cut short", input.last_line())))
}
