//! The rules that follow from a job's layout: each tensor-parallel and expert-parallel group in one NVLink domain.

use std::ops::Range;
use std::sync::Arc;

use super::problem::Problem;
use super::rules::{Listed, Rule, Rules};
use super::search::{Miss, Search};
use crate::fleet::Vantage;
use crate::{Derived, Gang, Group, Link, Parallelism, Topology};

/// Adds the derived rules that some domain could ever meet, and returns what they are.
pub(super) fn add<'g>(search: &mut Search, gang: &'g Gang, rules: &mut Rules<'g>) -> Vec<Derived> {
    let mut kept = Vec::new();
    for (group, layout) in rules.layouts.iter().filter(|(group, _)| !has_stated_segments(gang, group)) {
        for (kind, span) in [(Parallelism::Tensor, layout.tensor_span()), (Parallelism::Expert, layout.expert_span())] {
            let ties = ties(gang, group, span);
            let Some(longest) = ties.iter().max_by_key(|tie| tie.len()).cloned() else { continue };
            let chosen: Vec<_> = (0..gang.members.len()).map(|rank| longest.contains(&rank)).collect();
            for (depth, needs_label) in nvlink_depths(search.tree().topology()) {
                let derived = Some(Listed { kind, ties: ties.clone() });
                rules.hard.push(Rule { group, depth, segment: Some(longest.len()), needs_label, derived });
                if could_ever_fit(search, gang, &rules.hard, &chosen) {
                    kept.push(Derived { kind, ranks: group.ranks.clone() });
                    break;
                }
                rules.hard.pop();
            }
        }
    }
    kept
}

fn has_stated_segments(gang: &Gang, group: &Group) -> bool {
    let overlaps = |other: &Group| other.ranks.start < group.ranks.end && group.ranks.start < other.ranks.end;
    gang.root.walk().any(|other| overlaps(other) && other.segments.iter().any(|segment| segment.required))
}

/// The runs of several pods that groups of `span` consecutive GPUs join. A pod that two groups share joins both.
fn ties(gang: &Gang, group: &Group, span: u64) -> Arc<[Range<usize>]> {
    let (mut ties, mut start, mut gpus) = (Vec::new(), None, 0u64);
    for rank in group.ranks.clone().filter(|_| span > 1) {
        let own = gang.members[rank].shape.requests.accelerators();
        start = start.or((own > 0).then_some(rank));
        gpus = gpus.saturating_add(own);
        if let Some(first) = start.take_if(|_| gpus.is_multiple_of(span)).filter(|&first| first < rank) {
            ties.push(first..rank + 1);
        }
    }
    ties.into()
}

/// The depths to try, and whether nodes must have that level's label.
///
/// Where only NVLink levels lie below the widest one, an unlabelled node's stand-in there is exactly its own NVLink
/// domain, so one rule serves a mixed fleet. Otherwise the labelled domains are used if they can be, or else hosts.
fn nvlink_depths(topology: &Topology) -> Vec<(usize, bool)> {
    let (levels, host) = (topology.levels(), (topology.host_depth(), false));
    match levels.iter().position(|level| level.link == Link::Nvlink) {
        Some(at) if levels[at..].iter().all(|level| level.link == Link::Nvlink) => vec![(at + 1, false)],
        Some(at) => vec![(at + 1, true), host],
        None => vec![host],
    }
}

fn could_ever_fit(search: &mut Search, gang: &Gang, rules: &[Rule], chosen: &[bool]) -> bool {
    search.from(Vantage::Ever, |search| {
        Problem::new(search, gang, rules, chosen).is_ok_and(|problem| search.fits(&problem) != Err(Miss::Certain))
    })
}
