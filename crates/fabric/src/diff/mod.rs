//! Where a fabric as it is found differs from how it is declared, or from how such fabrics are built.

mod cabling;
mod places;

use std::hash::Hash;

use closeranks_engine::Name;
use closeranks_engine::text::natural_order;
use rustc_hash::FxHashMap;
use serde::Serialize;

use crate::model::{Fabric, Finder, Flaw};

/// The names never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Kind {
    Moved,
    Missing,
    Unlabelled,
    Miscabled,
    Degraded,
    OddSize,
}

impl Kind {
    pub fn code(self) -> &'static str {
        match self {
            Kind::Moved => "moved",
            Kind::Missing => "missing",
            Kind::Unlabelled => "unlabelled",
            Kind::Miscabled => "miscabled",
            Kind::Degraded => "degraded",
            Kind::OddSize => "odd_size",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize)]
pub struct Drift {
    pub kind: Kind,
    /// As it is declared. `None` for what is about a domain, or about a cable between switches.
    pub node: Option<Name>,
    /// For a node that has moved, the widest at which it has.
    pub level: Option<Name>,
    /// A whole sentence, but for its capital and full stop.
    pub message: String,
}

#[derive(Debug, Default, Serialize)]
pub struct Difference {
    pub drift: Vec<Drift>,
    /// How many nodes both sides place at a level that they share. With none, finding no drift proves nothing.
    pub compared: usize,
    /// What could not be compared.
    pub notes: Vec<String>,
}

/// How much each side claims to cover.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Cover {
    /// Both are the whole fabric.
    Same,
    /// The declared side is a cluster, which need not have every host of the fabric.
    Cluster,
    /// The found side is some hosts' own reports.
    Reports,
}

impl Drift {
    fn new(kind: Kind, node: Option<&Name>, message: String) -> Drift {
        Drift { kind, node: node.cloned(), level: None, message }
    }

    /// The node, if its labels may promise more than it gives.
    pub fn casts_doubt_on(&self) -> Option<&Name> {
        self.node.as_ref().filter(|_| matches!(self.kind, Kind::Moved | Kind::Miscabled | Kind::Degraded))
    }
}

/// Domains are matched by the nodes that they share, so the two sides need not call them the same.
pub fn compare(declared: &Fabric, found: &Fabric, cover: Cover) -> Difference {
    let pairs = Finder::of(&declared.nodes).pair(&found.nodes);
    let mut difference = Difference::default();
    places::compare(declared, found, &pairs, cover, &mut difference);
    let called = Vec::from_iter(
        found.nodes.iter().zip(&pairs).map(|(node, pair)| pair.map_or(&node.name, |at| &declared.nodes[at].name)),
    );
    // What was declared with the same oddity is meant to have it.
    let mut odd = cabling::oddities(found, &called);
    if !odd.is_empty() {
        let names = Vec::from_iter(declared.nodes.iter().map(|node| &node.name));
        let accepted = rustc_hash::FxHashSet::from_iter(cabling::oddities(declared, &names));
        odd.retain(|drift| !accepted.contains(drift));
    }
    let told = rustc_hash::FxHashSet::from_iter(
        odd.iter().chain(&difference.drift).map(|drift| (drift.kind, drift.node.clone())),
    );
    let is_new = |drift: &Drift| {
        let has = |kind: Kind| told.contains(&(kind, drift.node.clone()));
        drift.node.is_none() || !(has(drift.kind) || has(Kind::Moved))
    };
    let changes = Vec::from_iter(cabling::changes(declared, found, &pairs).into_iter().filter(is_new));
    let own = declared.nodes.iter().map(|node| (node, &node.name)).chain(found.nodes.iter().zip(called));
    difference
        .drift
        .extend(odd.into_iter().chain(changes).chain(own.flat_map(|(node, name)| flaws(name, &node.flaws))));
    difference.sorted()
}

/// What is odd about one fabric by itself.
pub fn examine(fabric: &Fabric) -> Difference {
    let mut difference = compare(fabric, fabric, Cover::Same);
    difference.drift.extend(cabling::oddities(fabric, &Vec::from_iter(fabric.nodes.iter().map(|node| &node.name))));
    difference.sorted()
}

fn flaws<'a>(name: &'a Name, flaws: &'a [Flaw]) -> impl Iterator<Item = Drift> + 'a {
    flaws.iter().map(move |flaw| match flaw {
        Flaw::Miscabled(what) => Drift::new(Kind::Miscabled, Some(name), format!("{name}: {what}")),
        Flaw::Degraded(what) => Drift::new(Kind::Degraded, Some(name), format!("{name}: {what}")),
    })
}

impl Difference {
    fn sorted(mut self) -> Difference {
        self.drift.sort_by(|a, b| a.kind.cmp(&b.kind).then_with(|| natural_order(&a.message, &b.message)));
        self.drift.dedup();
        self
    }
}

/// The value that more than half have, of at least three.
fn usual<T: Hash + Eq>(values: impl IntoIterator<Item = T>) -> Option<T> {
    let mut counts = FxHashMap::<T, usize>::default();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    let all: usize = counts.values().sum();
    counts.into_iter().find(|&(_, count)| all >= 3 && 2 * count > all).map(|(value, _)| value)
}
