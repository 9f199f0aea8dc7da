//! The default cut: on nodes whose level has slices, a gang with no rule that tight goes in segments of one slice.

use std::ops::Range;
use std::sync::Arc;

use super::derived::fits;
use super::problem::{Class, Problem, Spares};
use super::rules::{Listed, Rule, Rules};
use super::search::Search;
use crate::fleet::{DomainId, Vantage};
use crate::{Derived, Gang, Implied, MemberState, Shape, Topology};

/// The depth of the level with slices, unless the gang has segments or a rule that tight.
pub(super) fn depth_of_cut(topology: &Topology, rules: &Rules) -> Option<usize> {
    let (depth, _) = topology.slices()?;
    rules.hard.iter().all(|rule| rule.segment.is_none() && rule.depth < depth).then_some(depth)
}

/// Adds the cut, and returns its segments. In a mixed fleet a gang is either cut, or kept to the nodes without the label.
pub(super) fn cut<'g>(search: &mut Search, gang: &'g Gang, rules: &mut Rules<'g>) -> Vec<Derived> {
    let Some(depth) = depth_of_cut(search.tree().topology(), rules) else { return Vec::new() };
    let ties = ties(search, gang, depth);
    let Some(longest) = ties.iter().max_by_key(|tie| tie.len()).cloned() else { return Vec::new() };
    let derived = Some(Listed { kind: Implied::Slice, ties: ties.clone() });
    let sliced = Rule { derived, ..Rule::new(&gang.root, depth, Some(longest.len())) };
    let elsewhere = Rule { ranks: 0..0, off_slices: true, ..Rule::new(&gang.root, 0, None) };

    let all = |ranks: &dyn Fn(usize) -> bool| Vec::from_iter((0..gang.members.len()).map(ranks));
    let is_pending = |rank: usize| gang.members[rank].state == MemberState::Pending;
    let is_cut = if gang.has_bound() {
        // Members that were bound before there were slices stay as they are, and so does what joins them.
        let is_labelled = |node: &str| {
            search.leaf(node).is_none_or(|leaf| search.tree().name(search.tree().ancestor(leaf, depth)).is_some())
        };
        let on_slices =
            ties.iter().flat_map(|tie| &gang.members[tie.clone()]).filter_map(|m| m.node()).all(|n| is_labelled(n));
        if !on_slices || Problem::new(search, gang, std::slice::from_ref(&sliced), &all(&is_pending)).is_err() {
            return Vec::new();
        }
        true
    } else if search.tree().has_unlabelled(depth) {
        let mandatory = gang.mandatory();
        let needed = all(&|rank| is_pending(rank) && mandatory[rank]);
        let tries = [Vantage::Now, Vantage::Soon, Vantage::Idle].into_iter().flat_map(|v| [(v, true), (v, false)]);
        let rule = |is_cut: bool| if is_cut { &sliced } else { &elsewhere };
        let found = tries.into_iter().find(|&(v, is_cut)| fits(search, v, gang, &rules.hard, rule(is_cut), &needed));
        found.is_none_or(|(_, is_cut)| is_cut)
    } else {
        true
    };
    if !is_cut {
        rules.hard.push(elsewhere);
        return Vec::new();
    }
    // Unlike pods may not pack as tightly as their sizes add up.
    let is_alike = gang.members[longest.clone()].chunk_by(|a, b| a.shape == b.shape).count() == 1;
    if !is_alike && !fits(search, Vantage::Ever, gang, &rules.hard, &sliced, &all(&|rank| longest.contains(&rank))) {
        return Vec::new();
    }
    rules.hard.push(sliced);
    ties.iter().map(|tie| Derived { kind: Implied::Slice, ranks: tie.clone() }).collect()
}

/// The runs of several GPU pods that each fill a slice. Empty if some pod could be on no node with the label.
fn ties(search: &mut Search, gang: &Gang, depth: usize) -> Arc<[Range<usize>]> {
    const ROUNDING: f64 = 1e-9;
    let (mut ties, mut start, mut filled, mut rank) = (Vec::new(), 0, 0.0, 0);
    for run in gang.members.chunk_by(|a, b| a.shape == b.shape).filter(|_| gang.members.len() > 1) {
        let has_gpus = run[0].shape.requests.accelerators() > 0;
        let share = if has_gpus { 1.0 / f64::from(pods_in_a_slice(search, &run[0].shape, depth)) } else { 1.0 };
        if share.is_infinite() {
            return Arc::default();
        }
        for _ in run {
            if filled + share > 1.0 + ROUNDING {
                ties.extend((rank - start > 1).then_some(start..rank));
                (start, filled) = (rank, 0.0);
            }
            (filled, rank) = (filled + share, rank + 1);
        }
    }
    ties.extend((rank - start > 1).then_some(start..rank));
    ties.into()
}

/// In the roomiest domain, were it empty and healthy.
fn pods_in_a_slice(search: &mut Search, shape: &Arc<Shape>, depth: usize) -> u32 {
    let labels = u32::from(search.tree().has_unlabelled(depth)) << depth;
    search.from(Vantage::Ever, |search| {
        let id = search.open(&Class { shape: shape.clone(), labels, spares: Spares::LeastUseful, deferred: 0 });
        let (tree, table) = (search.tree(), search.table(id));
        let parents = tree.descendants(DomainId::ROOT, depth - 1, |domain| table.row(domain).fit > 0);
        parents.into_iter().map(|parent| table.row(parent).widest_child).max().unwrap_or(0)
    })
}
