//! A network as a tree of domains, with the cables behind it where those are known.

use closeranks_engine::Name;
use closeranks_engine::text::natural_order;
use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};

/// The name of the level of NVLink domains.
pub(crate) const RACK: &str = "rack";
/// The name of Slurm's base block.
pub(crate) const BLOCK: &str = "block";

#[derive(Clone, Debug, Default, PartialEq)]
pub struct Fabric {
    /// Widest first.
    pub levels: Vec<Level>,
    /// In the natural order of their names, each once.
    pub nodes: Vec<Node>,
    pub trunks: Trunks,
    /// Set if it was read from Slurm's blocks.
    pub blocks: Option<Blocks>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Level {
    pub name: Name,
    pub is_nvlink: bool,
    /// The node label that it was read from.
    pub label: Option<Name>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Node {
    pub name: Name,
    /// Its domain at each level. A domain is its whole path, so one name may stand for several.
    pub path: Vec<Option<Name>>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub cables: Vec<Cable>,
    /// What the node itself says is wrong.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub flaws: Vec<Flaw>,
    /// Its provider's name for it, such as an instance's id.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub alias: Option<Name>,
    /// It is known to have no GPU, and so need not be on the fabric.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_gpus: bool,
    /// Its GPUs say that they are in no NVLink domain of several hosts.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub without_clique: bool,
    /// Of its GPUs, if a label gives it.
    #[serde(skip)]
    pub model: Option<Name>,
}

/// From a node to a switch.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Cable {
    pub adapter: Name,
    pub switch: Name,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub gb_s: Option<u16>,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Flaw {
    Miscabled(String),
    Degraded(String),
}

/// The cables between switches.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Trunks {
    pub switches: Vec<Name>,
    pub cables: Vec<Trunk>,
}

/// Two positions in [`Trunks::switches`], and the speed in Gb/s.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Trunk(pub u32, pub u32, pub Option<u16>);

/// What Slurm makes its larger blocks from.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct Blocks {
    pub sizes: Vec<u32>,
    pub order: Vec<Name>,
}

impl Level {
    pub fn named(name: &str) -> Level {
        Level { name: name.into(), is_nvlink: false, label: None }
    }

    /// `tier` counts switches from 0 at the node.
    pub(crate) fn of_switches(tier: usize) -> Level {
        ["leaf", "spine", "core"].get(tier).map_or_else(|| Level::named(&format!("tier-{tier}")), |it| Level::named(it))
    }
}

impl Node {
    pub fn new(name: Name, path: Vec<Option<Name>>) -> Node {
        Node { name, path, ..Node::default() }
    }
}

/// A number for each node's domain at one level.
pub(crate) type Column = Vec<Option<u32>>;

impl Fabric {
    pub fn new(levels: Vec<Level>, mut nodes: Vec<Node>) -> Fabric {
        nodes.sort_unstable_by(|a, b| natural_order(&a.name, &b.name));
        Fabric { levels, nodes, ..Fabric::default() }
    }

    pub fn depth_of(&self, level: &str) -> Option<usize> {
        self.levels.iter().position(|known| *known.name == *level)
    }

    /// For each level. Nodes have one number if their paths agree down to it.
    pub(crate) fn columns(&self) -> Vec<Column> {
        let mut above = vec![0; self.nodes.len()];
        let column = |depth: usize| {
            let mut ids = FxHashMap::default();
            let of_node = self.nodes.iter().zip(&mut above).map(|(node, above)| {
                let next = ids.len() as u32;
                *above = *ids.entry((*above, &node.path[depth])).or_insert(next);
                node.path[depth].as_ref().map(|_| *above)
            });
            of_node.collect()
        };
        (0..self.levels.len()).map(column).collect()
    }

    /// How many domains each level has.
    pub fn domain_counts(&self) -> Vec<usize> {
        let count = |column: Column| rustc_hash::FxHashSet::from_iter(column.into_iter().flatten()).len();
        self.columns().into_iter().map(count).collect()
    }

    /// The nodes with every domain's together, and those that lack a level after those that have it.
    pub fn in_tree_order(&self) -> Vec<&Node> {
        let order = |(a, b): (&Option<Name>, &Option<Name>)| match (a, b) {
            (Some(a), Some(b)) if a == b => std::cmp::Ordering::Equal,
            (Some(a), Some(b)) => natural_order(a, b),
            _ => b.is_some().cmp(&a.is_some()),
        };
        let mut nodes = Vec::from_iter(&self.nodes);
        nodes.sort_by(|a, b| {
            a.path.iter().zip(&b.path).map(order).find(|order| order.is_ne()).unwrap_or(std::cmp::Ordering::Equal)
        });
        nodes
    }
}

/// Finds nodes by the names that other sources give them: the same, the same but for case and domain, or an alias.
pub struct Finder {
    exact: FxHashMap<Name, usize>,
    /// `None` where several have it.
    short: FxHashMap<String, Option<usize>>,
}

impl Finder {
    pub fn of(nodes: &[Node]) -> Finder {
        let mut finder = Finder { exact: FxHashMap::default(), short: FxHashMap::default() };
        for (at, node) in nodes.iter().enumerate() {
            finder.exact.insert(node.name.clone(), at);
            finder.short.entry(short(&node.name)).and_modify(|only| *only = None).or_insert(Some(at));
        }
        for (at, alias) in nodes.iter().enumerate().filter_map(|(at, node)| Some((at, node.alias.clone()?))) {
            finder.exact.entry(alias).or_insert(at);
        }
        finder
    }

    pub fn find(&self, name: &str) -> Option<usize> {
        self.exact.get(name).copied().or_else(|| *self.short.get(&short(name))?)
    }

    /// For each of `others`, the node that it is. No node is given twice, and the same name goes first.
    pub fn pair(&self, others: &[Node]) -> Vec<Option<usize>> {
        let (mut pairs, mut taken) = (vec![None; others.len()], rustc_hash::FxHashSet::default());
        let ways: [fn(&Finder, &Node) -> Option<usize>; 2] = [
            |own, node| own.exact.get(&node.name).copied(),
            |own, node| own.find(&node.name).or_else(|| own.exact.get(node.alias.as_ref()?).copied()),
        ];
        for way in ways {
            for (pair, other) in pairs.iter_mut().zip(others).filter(|(pair, _)| pair.is_none()) {
                *pair = way(self, other).filter(|&at| taken.insert(at));
            }
        }
        pairs
    }
}

/// An address has no domain to leave out.
fn short(name: &str) -> String {
    let first = name.split('.').next().filter(|first| !first.bytes().all(|byte| byte.is_ascii_digit()));
    first.unwrap_or(name).to_ascii_lowercase()
}
