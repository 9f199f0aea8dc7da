//! Nodes that are in other domains than declared, or in none; and racks of odd size.

use std::cmp::Reverse;

use closeranks_engine::Name;
use closeranks_engine::text::counted;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cover, Difference, Drift, Kind, usual};
use crate::model::{BLOCK, Column, Fabric, Level, Node, RACK};
use crate::some_of;

/// How a clique's label begins on a host that has no NVLink to others.
const NO_CLUSTER: &str = "00000000-0000-0000-0000-000000000000";

/// One level of each side.
struct Match {
    declared: usize,
    found: usize,
    /// For each found domain, the declared one that it is.
    same: FxHashMap<u32, u32>,
    /// The share of the nodes that are where they are declared.
    agreement: f64,
    /// For each domain that is found under the name of another, a node of it: declared, then found.
    renamed: Vec<(usize, usize)>,
}

struct Sides<'a> {
    declared: (&'a Fabric, Vec<Column>),
    found: (&'a Fabric, Vec<Column>),
    /// The positions of each node that both have: declared, then found.
    both: Vec<(usize, usize)>,
}

pub(super) fn compare(declared: &Fabric, found: &Fabric, pairs: &[Option<usize>], cover: Cover, out: &mut Difference) {
    let both = Vec::from_iter(pairs.iter().enumerate().filter_map(|(at, pair)| Some(((*pair)?, at))));
    let sides = Sides { declared: (declared, bridged_columns(declared)), found: (found, bridged_columns(found)), both };
    let matches = sides.match_levels(&mut out.notes);
    let mut lacking = vec![Vec::new(); declared.nodes.len()];
    out.notes.extend(matches.iter().filter_map(|it| sides.renaming(it)));
    let cliques = sides.declared_cliques(&matches);
    for &(own, other) in &sides.both {
        let lost = sides.lost_clique(&cliques, own, other);
        let is_placed = |it: &Match| sides.domains(it.declared, it.found, own, other).is_some();
        out.compared += usize::from(lost.is_some() || matches.iter().any(is_placed));
        out.drift.extend(sides.moved(&matches, own, other).into_iter().chain(lost));
        let lacks = |it: &&Match| {
            declared.nodes[own].path[it.declared].is_none() && found.nodes[other].path[it.found].is_some()
        };
        lacking[own].extend(matches.iter().filter(lacks).map(|it| it.declared));
    }
    // A node with GPUs should have the labels that most have. A fleet may mix NVLink racks with others, so at such a
    // level only the nodes of its model count.
    for (depth, level) in declared.levels.iter().enumerate().filter(|(_, level)| level.label.is_some()) {
        let mut peers = FxHashMap::<Option<&Name>, Vec<usize>>::default();
        for (at, node) in declared.nodes.iter().enumerate() {
            if !node.without_gpus && (node.model.is_some() || !level.is_nvlink) {
                peers.entry(node.model.as_ref().filter(|_| level.is_nvlink)).or_default().push(at);
            }
        }
        let has = |&at: &usize| declared.nodes[at].path[depth].is_some();
        for nodes in peers.values().filter(|nodes| usual(nodes.iter().map(has)) == Some(true)) {
            nodes.iter().filter(|at| !has(at)).for_each(|&at| lacking[at].push(depth));
        }
    }
    for (node, mut depths) in declared.nodes.iter().zip(lacking).filter(|(_, depths)| !depths.is_empty()) {
        depths.sort_unstable();
        depths.dedup();
        let names = Vec::from_iter(depths.iter().map(|&depth| &*declared.levels[depth].name)).join(", no ");
        let drift = Drift::new(Kind::Unlabelled, Some(&node.name), format!("{} is declared in no {names}", node.name));
        out.drift.push(Drift { level: Some(declared.levels[depths[0]].name.clone()), ..drift });
    }

    let strangers =
        Vec::from_iter(found.nodes.iter().zip(pairs).filter(|(_, pair)| pair.is_none()).map(|(node, _)| &node.name));
    match cover {
        Cover::Same => out.drift.extend(
            strangers
                .iter()
                .map(|&name| Drift::new(Kind::Unlabelled, Some(name), format!("{name} is found, but not declared"))),
        ),
        _ if strangers.is_empty() => {}
        Cover::Cluster => out.notes.push(format!("found, but not nodes of the cluster: {}", some_of(strangers))),
        Cover::Reports => out.notes.push(format!("left out, as no declared nodes: {}", some_of(strangers))),
    }
    let present = FxHashSet::from_iter(sides.both.iter().map(|pair| pair.0));
    for (_, node) in
        declared.nodes.iter().enumerate().filter(|(at, _)| cover != Cover::Reports && !present.contains(at))
    {
        let is_on_fabric =
            matches.iter().any(|it| node.path[it.declared].is_some()) || (matches.is_empty() && !node.without_gpus);
        out.drift.extend(
            is_on_fabric.then(|| {
                Drift::new(Kind::Missing, Some(&node.name), format!("{} is declared, but not found", node.name))
            }),
        );
    }

    let is_rack = |level: &Level| level.is_nvlink || [RACK, BLOCK].contains(&&*level.name);
    let is_by_found = cover != Cover::Reports && found.levels.iter().any(is_rack);
    let (whole, columns) = if is_by_found { &sides.found } else { &sides.declared };
    if let Some(depth) =
        whole.levels.iter().position(|level| level.is_nvlink).or(whole.levels.iter().rposition(is_rack))
    {
        // Either side may know that a node has no GPU.
        let mut column = columns[depth].clone();
        whole.nodes.iter().zip(&mut column).filter(|(node, _)| node.without_gpus).for_each(|(_, id)| *id = None);
        for &(own, other) in &sides.both {
            if declared.nodes[own].without_gpus || found.nodes[other].without_gpus {
                column[if is_by_found { other } else { own }] = None;
            }
        }
        out.drift.extend(odd_sizes(whole, depth, &column));
    }
}

/// As [`Fabric::columns`], but a node that lacks a wider level is still with the others that name its narrower domain.
/// If several domains have that name, its own is unknown.
fn bridged_columns(fabric: &Fabric) -> Vec<Column> {
    let mut columns = fabric.columns();
    for (depth, column) in columns.iter_mut().enumerate() {
        let has_gap = |node: &Node| node.path[..depth].contains(&None);
        let mut homes = FxHashMap::<&Option<Name>, Vec<(&Node, u32)>>::from_iter(
            fabric.nodes.iter().filter(|node| has_gap(node)).map(|node| (&node.path[depth], Vec::new())),
        );
        let mut seen = FxHashSet::default();
        for (node, id) in fabric.nodes.iter().zip(&*column).filter_map(|(node, id)| Some((node, (*id)?))) {
            if let Some(homes) = homes.get_mut(&node.path[depth]).filter(|_| !has_gap(node) && seen.insert(id)) {
                homes.push((node, id));
            }
        }
        let mut settled = FxHashMap::default();
        for (node, id) in fabric.nodes.iter().zip(column).filter(|(node, id)| id.is_some() && has_gap(node)) {
            let agrees = |home: &Node| node.path[..depth].iter().zip(&home.path).all(|(a, b)| a.is_none() || a == b);
            *id = *settled.entry(*id).or_insert_with(|| {
                let mut fitting = homes[&node.path[depth]].iter().filter(|(home, _)| agrees(home));
                fitting.next().map_or(*id, |&(_, home)| fitting.next().is_none().then_some(home))
            });
        }
    }
    columns
}

impl Sides<'_> {
    /// By name, then NVLink with NVLink, then by which divide the nodes most alike.
    fn match_levels(&self, notes: &mut Vec<String>) -> Vec<Match> {
        let (own, other) = (&self.declared.0.levels, &self.found.0.levels);
        let mut matches = Vec::<Match>::new();
        let ways: [fn(&Level, &Level) -> bool; 3] = [
            |a, b| a.name == b.name,
            |a, b| a.is_nvlink && b.is_nvlink,
            |a, b| !b.is_nvlink || !a.name.ends_with("zone"),
        ];
        for (way, may_match) in ways.iter().enumerate() {
            for found in (0..other.len()).rev() {
                let is_free = |&declared: &usize| matches.iter().all(|it| it.declared != declared && it.found != found);
                let candidates =
                    (0..own.len()).filter(is_free).filter(|&declared| may_match(&own[declared], &other[found]));
                let best = candidates
                    .map(|declared| self.match_domains(declared, found))
                    .max_by(|a, b| a.agreement.total_cmp(&b.agreement));
                matches.extend(best.filter(|best| way < 2 || best.agreement > 0.75));
            }
        }
        let left = Vec::from_iter(
            (0..other.len()).filter(|&at| matches.iter().all(|it| it.found != at)).map(|at| &other[at].name),
        );
        if !left.is_empty() {
            notes.push(format!(
                "no declared level has the name or the shape of these, so they are not compared: {}",
                some_of(left)
            ));
        }
        matches.sort_by_key(|it| it.declared);
        matches
    }

    /// A node's domain on each side, if it has both.
    fn domains(&self, declared: usize, found: usize, own: usize, other: usize) -> Option<(u32, u32)> {
        self.declared.1[declared][own].zip(self.found.1[found][other])
    }

    /// How many nodes each declared domain of a level has.
    fn sizes(&self, depth: usize) -> FxHashMap<u32, usize> {
        let mut sizes = FxHashMap::default();
        self.declared.1[depth].iter().flatten().for_each(|&id| *sizes.entry(id).or_default() += 1);
        sizes
    }

    /// One to one: first those of one name, then those that share most nodes. A found domain that has the name of one
    /// declared domain is taken for another only if it has most of that one's nodes.
    fn match_domains(&self, declared: usize, found: usize) -> Match {
        let (own_name, other_name) =
            (|at: usize| &self.declared.0.nodes[at].path[declared], |at: usize| &self.found.0.nodes[at].path[found]);
        let mut shared = FxHashMap::<(u32, u32), (usize, (usize, usize))>::default();
        for &(own, other) in &self.both {
            if let Some(pair) = self.domains(declared, found, own, other) {
                shared.entry(pair).or_insert((0, (own, other))).0 += 1;
            }
        }
        let is_namesake = |(own, other): (usize, usize)| own_name(own) == other_name(other);
        let mut shared = Vec::from_iter(shared);
        shared.sort_unstable_by_key(|&(pair, (nodes, first))| (Reverse((is_namesake(first), nodes)), pair));
        let (names, sizes) =
            (FxHashSet::from_iter((0..self.declared.0.nodes.len()).map(own_name)), self.sizes(declared));
        let (mut same, mut taken, mut renamed, mut agreeing) =
            (FxHashMap::default(), FxHashSet::default(), Vec::new(), 0);
        for &((own, other), (nodes, first)) in &shared {
            let is_borrowed = !is_namesake(first) && names.contains(other_name(first.1));
            if (!is_borrowed || 2 * nodes > sizes[&own]) && !same.contains_key(&other) && taken.insert(own) {
                same.insert(other, own);
                renamed.extend(is_borrowed.then_some(first));
                agreeing += nodes;
            }
        }
        renamed.sort_unstable();
        let all: usize = shared.iter().map(|(_, (nodes, _))| nodes).sum();
        Match { declared, found, same, agreement: agreeing as f64 / all.max(1) as f64, renamed }
    }

    fn renaming(&self, levels: &Match) -> Option<String> {
        let pairs = levels.renamed.iter().filter_map(|&(own, other)| {
            let declared = self.declared.0.nodes[own].path[levels.declared].as_ref()?;
            Some(format!("{declared} as {}", self.found.0.nodes[other].path[levels.found].as_ref()?))
        });
        let level = &self.declared.0.levels[levels.declared].name;
        (!levels.renamed.is_empty()).then(|| {
            format!(
                "{level} domains are found with the nodes declared, but under one another's names: {}",
                some_of(pairs)
            )
        })
    }

    /// The level and the number of each declared domain of several nodes that is said, or found, to be joined by NVLink.
    fn declared_cliques(&self, matches: &[Match]) -> FxHashSet<(usize, u32)> {
        let mut cliques = FxHashSet::default();
        for (depth, _) in self.declared.0.levels.iter().enumerate().filter(|(_, level)| level.is_nvlink) {
            cliques.extend(self.sizes(depth).into_iter().filter(|&(_, size)| size > 1).map(|(id, _)| (depth, id)));
        }
        // By its shape alone a level of switches may match, and other machines may share those with an NVLink rack.
        let is_rack = |it: &&Match| {
            let (own, other) = (&self.declared.0.levels[it.declared], &self.found.0.levels[it.found]);
            other.is_nvlink && own.name == other.name
        };
        cliques.extend(matches.iter().filter(is_rack).flat_map(|it| it.same.values().map(|&id| (it.declared, id))));
        cliques
    }

    fn lost_clique(&self, cliques: &FxHashSet<(usize, u32)>, own: usize, other: usize) -> Option<Drift> {
        let node = Some(&self.declared.0.nodes[own]).filter(|_| self.found.0.nodes[other].without_clique)?;
        let is_clique = |&depth: &usize| self.declared.1[depth][own].is_some_and(|id| cliques.contains(&(depth, id)));
        let depth = (0..node.path.len()).find(is_clique)?;
        let domain = node.path[depth].as_ref().filter(|name| !name.starts_with(NO_CLUSTER))?;
        let level = &self.declared.0.levels[depth].name;
        let message = format!("{} is declared in {level} {domain}, but its GPUs are in no NVLink clique", node.name);
        Some(Drift { level: Some(level.clone()), ..Drift::new(Kind::Degraded, Some(&node.name), message) })
    }

    fn moved(&self, matches: &[Match], own: usize, other: usize) -> Option<Drift> {
        let (declared, found) = (&self.declared.0.nodes[own], &self.found.0.nodes[other]);
        let has_moved = |it: &&Match| {
            let domains = self.domains(it.declared, it.found, own, other);
            domains.is_some_and(|(declared, found)| it.same.get(&found) != Some(&declared))
        };
        let moves = Vec::from_iter(matches.iter().filter(has_moved));
        let level = |it: &Match| self.declared.0.levels[it.declared].name.clone();
        let widest = level(moves.first()?);
        let place = |name: &dyn Fn(&Match) -> Option<Name>| {
            Vec::from_iter(moves.iter().map(|it| format!("{} {}", level(it), name(it).unwrap_or_default()))).join(", ")
        };
        let (from, to) = (place(&|it| declared.path[it.declared].clone()), place(&|it| found.path[it.found].clone()));
        let drift = Drift::new(
            Kind::Moved,
            Some(&declared.name),
            format!("{} is declared in {from}, but found in {to}", declared.name),
        );
        Some(Drift { level: Some(widest), ..drift })
    }
}

fn odd_sizes(fabric: &Fabric, depth: usize, column: &Column) -> Vec<Drift> {
    let mut sizes = FxHashMap::default();
    for (node, id) in fabric.nodes.iter().zip(column).filter_map(|(node, id)| Some((node, (*id)?))) {
        sizes.entry(id).or_insert((&node.path[depth], 0u64)).1 += 1;
    }
    let Some(usual) = usual(sizes.values().map(|(_, size)| *size)) else { return Vec::new() };
    let level = &fabric.levels[depth].name;
    let drift = |(name, size): (&Option<_>, u64)| {
        let message = format!(
            "{level} {} has {}, and most have {usual}",
            Option::as_deref(name).unwrap_or_default(),
            counted(size, "node")
        );
        Drift { level: Some(level.clone()), ..Drift::new(Kind::OddSize, None, message) }
    };
    sizes.into_values().filter(|(_, size)| *size != usual).map(drift).collect()
}
