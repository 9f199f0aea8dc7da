//! topology.conf and topology.yaml, as a tree or as blocks. Comments keep what those have no place for.

use std::collections::BTreeMap;
use std::fmt::Write;

use closeranks_engine::Name;
use rustc_hash::{FxHashMap, FxHashSet};
use serde::{Deserialize, Serialize};
use serde_json::json;

use super::plain;
use crate::model::{BLOCK, Fabric, Level, Node};
use crate::{clipped, hostlist};

const REMARK: &str = "# closeranks-v1 ";

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Plugin {
    /// With a switch above all others, if it is so told and there is none.
    Tree {
        adds_root: bool,
    },
    Block,
}

/// A fabric in Slurm's terms.
pub struct Layout {
    /// Each name, with its hostlist and whether that is of switches.
    entries: Vec<(String, String, bool)>,
    /// `None` for a tree.
    sizes: Option<Vec<u32>>,
    remarks: Vec<Remarks>,
    /// What Slurm will make of it that its user may not expect.
    pub notes: Vec<String>,
}

/// What a file would otherwise lose. Several add up.
#[derive(Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Remarks {
    /// Widest first. An empty name is the root that was added.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    levels: Vec<Name>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    nvlink: Vec<Name>,
    /// What a switch stands for. `null` is the nodes that lack its level.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    names: BTreeMap<String, Option<Name>>,
}

impl Remarks {
    /// Returns whether the text had any that still fit it.
    pub fn restore(text: &str, fabric: &mut Fabric, notes: &mut Vec<String>) -> bool {
        let mut all = Remarks::default();
        for line in text.lines().filter_map(|line| line.trim().strip_prefix(REMARK)) {
            let Ok(Remarks { levels, nvlink, names }) = serde_json::from_str(line) else {
                notes.push(format!("the comment `{}` cannot be read, so Slurm's own names are used", clipped(line)));
                return false;
            };
            all.levels.extend(levels);
            all.nvlink.extend(nvlink);
            all.names.extend(names);
        }
        if all.levels.is_empty() {
            return false;
        } else if all.levels.len() != fabric.levels.len() || FxHashSet::from_iter(&all.levels).len() < all.levels.len()
        {
            notes.push("its comments name other levels than it has, so Slurm's own names are used".into());
            return false;
        }
        let added = usize::from(all.levels[0].is_empty());
        let level = |name: &Name| Level { is_nvlink: all.nvlink.contains(name), ..Level::named(name) };
        fabric.levels = all.levels[added..].iter().map(level).collect();
        for node in &mut fabric.nodes {
            let meant =
                |name: Option<Name>| name.as_deref().and_then(|name| all.names.get(name).cloned()).unwrap_or(name);
            node.path = node.path.drain(added..).map(meant).collect();
        }
        if !all.names.is_empty() {
            fabric.blocks = None;
        }
        true
    }
}

impl Layout {
    /// The error says what Slurm cannot take.
    pub fn of(fabric: &Fabric, plugin: Plugin) -> Result<Layout, String> {
        if let Some(node) = fabric.nodes.iter().find(|node| !hostlist::can_hold(&node.name)) {
            return Err(format!("Slurm cannot have a node called `{}`", clipped(&node.name)));
        } else if fabric.levels.is_empty() {
            return Err("the fabric has no levels, so there is nothing to tell Slurm".into());
        }
        let mut layout =
            Layout { entries: Vec::new(), sizes: None, remarks: vec![Remarks::default()], notes: Vec::new() };
        let levels = match plugin {
            Plugin::Tree { adds_root } => layout.add_switches(fabric, adds_root),
            Plugin::Block => layout.add_blocks(fabric),
        };
        layout.remarks[0].nvlink =
            levels.iter().filter(|level| level.is_nvlink).map(|level| level.name.clone()).collect();
        layout.remarks[0].levels = levels.into_iter().map(|level| level.name).collect();
        if layout.remarks.iter().flat_map(|remarks| remarks.names.values()).any(Option::is_none) {
            layout.notes.push("nodes that lack a level are put together under `unlabelled`, since Slurm cannot use a node that is left out".into());
        }
        Ok(layout)
    }

    /// Slurm's names are of one kind for all levels, so the narrower domain keeps one that two have.
    fn name_all(&mut self, names: &[(usize, Option<&Name>)]) -> Vec<String> {
        let (mut given, mut taken, mut suffixes) =
            (vec![String::new(); names.len()], FxHashSet::default(), FxHashMap::default());
        let mut turns = Vec::from_iter(0..names.len());
        turns.sort_by_key(|&at| std::cmp::Reverse(names[at].0));
        for at in turns {
            let stem = names[at].1.map_or("unlabelled".into(), |name| plain(name));
            given[at].clone_from(&stem);
            while !taken.insert(given[at].clone()) {
                let suffix = suffixes.entry(stem.clone()).or_insert(1);
                *suffix += 1;
                given[at] = format!("{stem}_{suffix}");
            }
            if names[at].1.is_none_or(|name| **name != given[at]) {
                self.remarks
                    .push(Remarks { names: [(given[at].clone(), names[at].1.cloned())].into(), ..Remarks::default() });
            }
        }
        given
    }

    fn add_switches(&mut self, fabric: &Fabric, adds_root: bool) -> Vec<Level> {
        let branches = fabric.branches();
        let names = self.name_all(&Vec::from_iter(branches.iter().map(|branch| (branch.depth, branch.name))));
        let mut below = FxHashMap::<Option<usize>, Vec<&str>>::default();
        branches.iter().zip(&names).for_each(|(branch, name)| below.entry(branch.parent).or_default().push(name));
        let (tops, mut levels) = (below.remove(&None).unwrap_or_default(), fabric.levels.clone());
        if tops.len() > 1 && adds_root {
            let root = (0..).map(|n| format!("root{}", "_".repeat(n))).find(|name| !names.contains(name));
            self.entries.push((root.unwrap_or_default(), hostlist::compress(&tops), true));
            levels.insert(0, Level::named(""));
        } else if tops.len() > 1 {
            self.notes.push(format!(
                "nothing joins the {} top switches, so Slurm will run no job across them; --root adds a switch that does",
                tops.len()
            ));
        }
        for (at, (branch, name)) in branches.iter().zip(&names).enumerate() {
            let list = below.get(&Some(at)).map_or_else(|| nodes(&branch.nodes), hostlist::compress);
            self.entries.push((name.clone(), list, below.contains_key(&Some(at))));
        }
        levels
    }

    /// Those that it was read from; or else its NVLink domains, or its narrowest.
    fn add_blocks(&mut self, fabric: &Fabric) -> Vec<Level> {
        let depth = fabric
            .levels
            .iter()
            .position(|level| level.is_nvlink && fabric.blocks.is_none())
            .unwrap_or(fabric.levels.len() - 1);
        let branches = Vec::from_iter(fabric.branches().into_iter().filter(|branch| branch.depth == depth));
        let mut blocks = Vec::from_iter(branches.iter().map(|branch| (branch.name, &branch.nodes[..])));
        let smallest =
            branches.iter().filter(|branch| branch.name.is_some()).map(|branch| branch.nodes.len() as u32).min();
        let levels = match &fabric.blocks {
            Some(read) => {
                let own = FxHashMap::from_iter(blocks);
                blocks = read
                    .order
                    .iter()
                    .map(|name| (Some(name), own.get(&Some(name)).copied().unwrap_or_default()))
                    .collect();
                self.sizes = Some(read.sizes.clone());
                fabric.levels.clone()
            }
            None => {
                self.sizes = Some(vec![smallest.unwrap_or(1)]);
                let level = &fabric.levels[depth];
                if fabric.levels.len() > 1 {
                    self.notes
                        .push(format!("each {} is one {BLOCK}; blocks have no place for the other levels", level.name));
                }
                vec![level.clone()]
            }
        };
        let names = self.name_all(&Vec::from_iter(blocks.iter().map(|(name, _)| (0, *name))));
        self.entries.extend(names.into_iter().zip(blocks).map(|(name, (_, own))| (name, nodes(own), false)));
        levels
    }

    fn comments(&self) -> String {
        let lines = self.remarks.iter().map(|remarks| format!("{REMARK}{}\n", json!(remarks)));
        "# Slurm passes over these comments. They let closeranks read its own names back.\n".to_owned()
            + &String::from_iter(lines)
    }

    pub fn conf(&self) -> String {
        let (mut text, kind) = (self.comments(), if self.sizes.is_some() { "BlockName" } else { "SwitchName" });
        for (name, list, is_upper) in &self.entries {
            let key = if *is_upper { " Switches=" } else { " Nodes=" };
            let _ = writeln!(text, "{kind}={name}{}{list}", if list.is_empty() { "" } else { key });
        }
        if let Some(sizes) = self.sizes.as_ref().filter(|sizes| !sizes.is_empty()) {
            let _ = writeln!(text, "BlockSizes={}", Vec::from_iter(sizes.iter().map(u32::to_string)).join(","));
        }
        text
    }

    pub fn yaml(&self, name: &str) -> String {
        let mut text = format!("{}- topology: {}\n  cluster_default: true\n", self.comments(), json!(name));
        let _ = match &self.sizes {
            Some(sizes) if sizes.is_empty() => writeln!(text, "  block:\n    blocks:"),
            Some(sizes) => writeln!(text, "  block:\n    block_sizes: {sizes:?}\n    blocks:"),
            None => writeln!(text, "  tree:\n    switches:"),
        };
        for (name, list, is_upper) in &self.entries {
            let (kind, key) =
                (if self.sizes.is_some() { "block" } else { "switch" }, if *is_upper { "children" } else { "nodes" });
            let _ = writeln!(text, "      - {kind}: {}\n        {key}: {}", json!(name), json!(list));
        }
        text
    }
}

fn nodes(nodes: &[&Node]) -> String {
    hostlist::compress(nodes.iter().map(|node| &node.name))
}
