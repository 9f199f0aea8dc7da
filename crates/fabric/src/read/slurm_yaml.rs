//! Slurm's topology.yaml: a list of topologies, of which one is taken.

use closeranks_documents::{Document, Error, Location};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;

use super::slurm::{self, Entry};
use super::{Input, Source};
use crate::{clipped, some_of};

/// Slurm passes over a key that it does not know, which leaves a switch empty; so here it is an error.
#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Topology {
    topology: String,
    #[serde(default)]
    cluster_default: bool,
    tree: Option<Tree>,
    block: Option<Blocks>,
    flat: Option<serde_json::Value>,
    ring: Option<Shapes>,
    torus3d: Option<Shapes>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Tree {
    switches: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Blocks {
    #[serde(default)]
    block_sizes: Vec<u32>,
    blocks: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Shapes {
    #[serde(alias = "toruses")]
    rings: Vec<Part>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Part {
    #[serde(alias = "block", alias = "ring", alias = "name")]
    switch: String,
    #[serde(default)]
    nodes: String,
    #[serde(default)]
    children: String,
    #[serde(rename = "dims", alias = "regions")]
    _dims: Option<IgnoredAny>,
    #[serde(rename = "placements")]
    _placements: Option<IgnoredAny>,
}

struct Described {
    name: String,
    is_default: bool,
    kind: &'static str,
    entries: Vec<Entry>,
    sizes: Vec<u32>,
    location: Location,
}

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let (mut all, mut warnings) = (Vec::new(), Vec::new());
    input.documents(&mut |document| describe(document.parse(&mut warnings)?, &document).map(|one| all.push(one)))?;
    let names = || some_of(all.iter().map(|one: &Described| &one.name));
    let chosen = match &input.options.topology {
        Some(name) => all.iter().find(|one| one.name == *name),
        None => all.iter().find(|one| one.is_default).or(all.first()),
    };
    let Some(Described { name, kind, entries, sizes, location, .. }) = chosen else {
        let wanted = clipped(input.options.topology.as_deref().unwrap_or_default());
        return Err(input.error(0, format!("it has no topology `{wanted}`, only {}", names())));
    };
    let mut source = match *kind {
        "flat" => {
            return Err(Error::at(
                location.clone(),
                format!("`{}` is flat, and so lists no nodes; choose another with --topology", clipped(name)),
            ));
        }
        "tree" => slurm::tree(input, entries)?,
        _ => slurm::blocks(input, entries, Some((sizes.clone(), location.clone())))?,
    };
    if ["ring", "torus3d"].contains(kind) {
        source.notes.push(format!("each {kind} is taken as one block; the positions within it are not kept"));
    }
    if all.len() > 1 && input.options.topology.is_none() {
        source.notes.push(format!(
            "of its {} topologies, `{}` is taken; --topology chooses among {}",
            all.len(),
            clipped(name),
            names()
        ));
    }
    source.tell("topologies", Vec::from_iter(all.iter().map(|one| json!({"name": one.name, "kind": one.kind}))));
    Ok(source)
}

fn describe(topology: Topology, document: &Document) -> Result<Described, Error> {
    let Topology { topology: name, cluster_default: is_default, tree, block, flat, ring, torus3d } = topology;
    let sizes = block.as_ref().map(|block| block.block_sizes.clone()).unwrap_or_default();
    let mut kinds = [
        tree.map(|tree| ("tree", "switches", tree.switches)),
        block.map(|block| ("block", "blocks", block.blocks)),
        flat.filter(|flat| *flat != false).map(|_| ("flat", "", Vec::new())),
        ring.map(|shapes| ("ring", "rings", shapes.rings)),
        torus3d.map(|shapes| ("torus3d", "toruses", shapes.rings)),
    ]
    .into_iter()
    .flatten();
    let (Some((kind, list, parts)), None) = (kinds.next(), kinds.next()) else {
        return Err(Error::at(
            document.location(),
            format!("`{}` must have exactly one of tree, block, flat, ring and torus3d", clipped(&name)),
        ));
    };
    let entry = |(part, location): (Part, Location)| match !part.children.is_empty()
        && (kind != "tree" || !part.nodes.is_empty())
    {
        true => Err(Error::at(
            location,
            format!("`{}` may have children only if it is a switch with no nodes", clipped(&part.switch)),
        )),
        false => Ok(Entry { name: part.switch.into(), nodes: part.nodes, switches: part.children, location }),
    };
    let entries = parts.into_iter().zip(document.items_at(&[kind, list])).map(entry).collect::<Result<_, _>>()?;
    Ok(Described { name, is_default, kind, entries, sizes, location: document.location() })
}
