//! closeranks' own JSON, which `topology import -o json` prints.

use closeranks_documents::Error;
use closeranks_engine::{MAX_LEVELS, Name};
use rustc_hash::FxHashSet;
use serde::{Deserialize, Serialize, Serializer};

use super::{Input, Source};
use crate::model::{Blocks, Fabric, Level, Node, Trunks};
use crate::{Host, clipped};

const VERSION: u32 = 1;

#[derive(Deserialize)]
struct Saved {
    fabric: Option<Stored<Vec<Node>, Trunks>>,
    host: Option<Host>,
}

#[derive(Serialize, Deserialize)]
struct Stored<N, T> {
    version: Option<u32>,
    levels: Vec<Name>,
    #[serde(default)]
    nvlink_levels: Vec<Name>,
    /// For each level, the node label that it was read from.
    #[serde(default)]
    labels: Vec<Option<Name>>,
    nodes: N,
    #[serde(skip_serializing_if = "Option::is_none")]
    trunks: Option<T>,
    #[serde(skip_serializing_if = "Option::is_none")]
    blocks: Option<Blocks>,
}

impl Serialize for Fabric {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let stored = Stored {
            version: Some(VERSION),
            levels: self.levels.iter().map(|level| level.name.clone()).collect(),
            nvlink_levels: self.levels.iter().filter(|level| level.is_nvlink).map(|level| level.name.clone()).collect(),
            labels: self.levels.iter().map(|level| level.label.clone()).collect(),
            nodes: &self.nodes,
            trunks: Some(&self.trunks).filter(|trunks| !trunks.switches.is_empty()),
            blocks: self.blocks.clone(),
        };
        stored.serialize(serializer)
    }
}

fn lists_each_block(blocks: &Blocks, nodes: &[Node]) -> bool {
    let listed = FxHashSet::from_iter(&blocks.order);
    let is_listed = |node: &Node| node.path.last().and_then(Option::as_ref).is_some_and(|it| listed.contains(it));
    listed.len() == blocks.order.len() && nodes.iter().all(is_listed)
}

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let saved: Saved = serde_json::from_str(input.text).map_err(|error| {
        let cause = error.to_string();
        let cause = if error.is_eof() {
            "the JSON ends too early, so the file is cut short"
        } else {
            cause.split(" at line ").next().unwrap_or_default()
        };
        input.error(error.line() as u32, clipped(cause))
    })?;
    let Some(Stored { version, levels, nvlink_levels, labels, nodes, trunks, blocks }) = saved.fabric else {
        return saved
            .host
            .map(Source::of_host)
            .ok_or_else(|| input.error(0, "it has no `fabric` and no `host` at its top"));
    };
    let (trunks, mut seen) = (trunks.unwrap_or_default(), FxHashSet::default());
    let problem = if let Some(other) = version.filter(|&version| version != VERSION) {
        format!("its format has version {other}, and this release reads version {VERSION}")
    } else if levels.len() > MAX_LEVELS || FxHashSet::from_iter(&levels).len() < levels.len() {
        format!("there may be {MAX_LEVELS} levels, each with a name of its own")
    } else if let Some(node) = nodes.iter().find(|node| node.path.len() != levels.len() || !seen.insert(&node.name)) {
        format!(
            "`{}` must be listed once, with one step in its path for each of the {} levels",
            clipped(&node.name),
            levels.len()
        )
    } else if trunks.cables.iter().any(|trunk| trunk.0.max(trunk.1) as usize >= trunks.switches.len()) {
        "a trunk leads to a switch that is not listed".into()
    } else if blocks.as_ref().is_some_and(|blocks| !lists_each_block(blocks, &nodes)) {
        "the order in `blocks` must have each node's narrowest domain once".into()
    } else {
        let level = |(at, name): (usize, Name)| Level {
            is_nvlink: nvlink_levels.contains(&name),
            label: labels.get(at).cloned().flatten(),
            name,
        };
        let fabric =
            Fabric { trunks, blocks, ..Fabric::new(levels.into_iter().enumerate().map(level).collect(), nodes) };
        return Ok(Source { fabric: Some(fabric), ..Source::default() });
    };
    Err(input.error(0, problem))
}
