//! Volcano's HyperNodes, and the tree that they make, as levels and node labels.
//!
//! At the level of a tier, a node is in the highest HyperNode above it whose tier is no higher. So "one domain of that
//! level" is "under one HyperNode of that tier or a lower", also where a branch skips the tier.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{HOST, Labels, Level, Name, Requirement, Topology};
use regex::RegexBuilder;
use rustc_hash::FxHashMap;
use serde::Deserialize;

use super::kueue::requirements;
use crate::api::{LabelSelector, Named};
use crate::rules::clipped;
use crate::rules::volcano::{HIGHEST_LEVEL, LOWEST_TIER, tier_level};
use crate::template::non_empty;

/// With a tier's number, the label that nodes are given inside closeranks.
pub(crate) const LABEL: &str = "topology.volcano.sh/tier-";
const LARGEST_REGEX: usize = 1 << 20;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    tier: u32,
    tier_name: String,
    members: Vec<MemberSpec>,
}

#[derive(Deserialize)]
struct MemberSpec {
    r#type: MemberType,
    #[serde(default)]
    selector: SelectorSpec,
}

#[derive(Clone, Copy, Debug, Deserialize, PartialEq, Eq)]
enum MemberType {
    Node,
    HyperNode,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SelectorSpec {
    exact_match: Option<Named>,
    regex_match: Option<PatternSpec>,
    label_match: Option<LabelSelector>,
}

#[derive(Deserialize)]
struct PatternSpec {
    pattern: String,
}

#[derive(Clone, Debug)]
struct Pattern(regex::Regex);

impl PartialEq for Pattern {
    fn eq(&self, other: &Self) -> bool {
        self.0.as_str() == other.0.as_str()
    }
}

#[derive(Clone, Debug, PartialEq)]
enum Selector {
    Exact(Name),
    Pattern(Pattern),
    Labels(Vec<Requirement>),
}

impl Selector {
    fn matches(&self, name: &str, labels: &Labels) -> bool {
        match self {
            Selector::Exact(exact) => **exact == *name,
            Selector::Pattern(pattern) => pattern.0.is_match(name),
            Selector::Labels(all) => all.iter().all(|requirement| requirement.holds(name, labels)),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct HyperNode {
    tier: u32,
    tier_name: Option<Name>,
    members: Vec<(MemberType, Selector)>,
}

impl HyperNode {
    pub(super) fn new(spec: Spec) -> Result<Self, String> {
        let member = |MemberSpec { r#type, selector }| {
            let selector = match (selector.exact_match, selector.regex_match, selector.label_match) {
                (Some(exact), None, None) => Selector::Exact(exact.name.into()),
                (None, Some(PatternSpec { pattern }), None) => {
                    let regex = RegexBuilder::new(&pattern).size_limit(LARGEST_REGEX).build();
                    let why = |_| format!("`{}` is not a regular expression, or is too large", clipped(&pattern));
                    Selector::Pattern(Pattern(regex.map_err(why)?))
                }
                (None, None, Some(labels)) if r#type == MemberType::Node => Selector::Labels(requirements(&labels)?),
                (None, None, Some(_)) => return Err("labelMatch selects only members of type Node".to_owned()),
                _ => return Err("each member needs exactly one of exactMatch, regexMatch and labelMatch".into()),
            };
            Ok((r#type, selector))
        };
        let members = spec.members.into_iter().map(member).collect::<Result<_, _>>()?;
        Ok(HyperNode { tier: spec.tier, tier_name: non_empty(&spec.tier_name), members })
    }
}

/// HyperNodes go by their positions in the order of their names.
#[derive(Default)]
pub(crate) struct Tree {
    /// With their tiers.
    names: Vec<(Name, u32)>,
    parents: Vec<Option<usize>>,
    /// The label of each tier's level.
    tiers: BTreeMap<u32, Name>,
    tier_names: BTreeMap<Name, u32>,
    by_node_name: FxHashMap<Name, Vec<usize>>,
    by_selector: Vec<(Selector, usize)>,
}

impl Tree {
    /// The error completes the sentence "they are invalid: …".
    pub fn new(all: &BTreeMap<&Name, &HyperNode>) -> Result<Tree, String> {
        let names = Vec::from_iter(all.iter().map(|(&name, hypernode)| (name.clone(), hypernode.tier)));
        let mut tree = Tree { parents: vec![None; names.len()], names, ..Tree::default() };
        for (at, hypernode) in all.values().enumerate() {
            let tier = hypernode.tier;
            tree.tiers.entry(tier).or_insert_with(|| format!("{LABEL}{tier}").into());
            if let Some(name) = &hypernode.tier_name
                && let Some(other) = tree.tier_names.insert(name.clone(), tier).filter(|&other| other != tier)
            {
                return Err(format!("tiers {other} and {tier} are both called `{}`", clipped(name)));
            }
            for (kind, selector) in &hypernode.members {
                match (kind, selector) {
                    (MemberType::Node, Selector::Exact(node)) => {
                        tree.by_node_name.entry(node.clone()).or_default().push(at)
                    }
                    (MemberType::Node, _) => tree.by_selector.push((selector.clone(), at)),
                    (MemberType::HyperNode, _) => tree.adopt(at, selector)?,
                }
            }
        }
        Ok(tree)
    }

    fn adopt(&mut self, parent: usize, selector: &Selector) -> Result<(), String> {
        let (name, tier) = &self.names[parent];
        let children: Vec<_> = match selector {
            Selector::Exact(child) => self.names.binary_search_by(|(name, _)| name.cmp(child)).into_iter().collect(),
            _ => {
                let is_child = |(name, below): &(Name, u32)| below < tier && selector.matches(name, &Labels::default());
                (0..self.names.len()).filter(|&child| is_child(&self.names[child])).collect()
            }
        };
        for child in children {
            let (child_name, below) = &self.names[child];
            // This rules out cycles as well.
            if below >= tier {
                return Err(format!(
                    "`{name}` of tier {tier} contains `{child_name}` of tier {below}; a member's tier must be lower, \
                     and there can be no cycle"
                ));
            }
            if let Some(other) = self.parents[child].replace(parent).filter(|&other| other != parent) {
                return Err(format!("`{child_name}` has two parents, `{}` and `{name}`", self.names[other].0));
            }
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.names.is_empty()
    }

    pub fn topology(&self) -> Result<Topology, String> {
        let level = |(&tier, label): (&u32, &Name)| Level::new(self.level_name(tier), label.clone());
        Topology::new(self.tiers.iter().rev().map(level).collect()).map_err(|error| error.to_string())
    }

    fn level_name(&self, tier: u32) -> Name {
        let is_free = |name: &str| name != HOST && !name.starts_with("tier-") && !name.contains('/');
        let named = self.tier_names.iter().find(|&(name, &named)| named == tier && is_free(name));
        named.map_or_else(|| tier_level(tier), |(name, _)| name.clone())
    }

    /// The level that a rule means by a tier's name or number, if there is one.
    pub fn level(&self, word: &str) -> Option<Name> {
        let most = match word {
            LOWEST_TIER => *self.tiers.keys().next()?,
            HIGHEST_LEVEL => u32::MAX,
            _ => self.tier_names.get(word).copied().or_else(|| word.strip_prefix("tier-")?.parse().ok())?,
        };
        self.tiers.range(..=most).next_back().map(|(&tier, _)| self.level_name(tier))
    }

    /// The labels that place a node in the tree. An error if it is in two HyperNodes and neither is above the other.
    pub fn labels(&self, node: &str, labels: &Labels) -> Result<Vec<(Name, Name)>, String> {
        let selected = self.by_selector.iter().filter(|(selector, _)| selector.matches(node, labels));
        let homes = self.by_node_name.get(node).into_iter().flatten().chain(selected.map(|(_, at)| at));
        let homes = BTreeSet::from_iter(homes.map(|&at| (self.names[at].1, at)));
        let path = Vec::from_iter(std::iter::successors(homes.first().map(|home| home.1), |&at| self.parents[at]));
        if let Some(&(_, other)) = homes.iter().find(|(_, at)| !path.contains(at)) {
            let [one, other] = [path[0], other].map(|at| &self.names[at].0);
            return Err(format!("node {node} has two parents, `{one}` and `{other}`"));
        }
        let label = |(&tier, label): (&u32, &Name)| {
            let (name, _) = path.iter().map(|&at| &self.names[at]).rfind(|(_, own)| *own <= tier)?;
            Some((label.clone(), name.clone()))
        };
        Ok(self.tiers.iter().filter_map(label).collect())
    }
}
