//! The rules that follow from a job's layout: each tensor-parallel and expert-parallel group in one NVLink domain.

use std::ops::Range;
use std::sync::Arc;

use super::problem::Problem;
use super::rules::{Listed, Rule, Rules};
use super::search::{Miss, Search};
use crate::fleet::Vantage;
use crate::{Derived, Gang, Group, Implied, Link, MemberState, Topology};

/// Adds the derived rules that some domain could ever meet, and returns what they are.
pub(super) fn add<'g>(search: &mut Search, gang: &'g Gang, rules: &mut Rules<'g>) -> Vec<Derived> {
    let mut kept = Vec::new();
    for (group, Listed { kind, ties }) in wanted(gang, rules) {
        let Some(longest) = ties.iter().max_by_key(|tie| tie.len()).cloned() else { continue };
        let chosen: Vec<_> = (0..gang.members.len()).map(|rank| longest.contains(&rank)).collect();
        let derived = Some(Listed { kind, ties });
        let options = nvlink_depths(search.tree().topology()).into_iter().map(|(depth, needs_label)| Rule {
            needs_label,
            derived: derived.clone(),
            ..Rule::new(group, depth, Some(longest.len()))
        });
        let mut options: Vec<_> =
            options.filter(|rule| fits(search, Vantage::Ever, gang, &rules.hard, rule, &chosen)).collect();
        if options.len() > 1 {
            let pending = gang.members.iter().map(|member| member.state == MemberState::Pending);
            let needed: Vec<_> = pending.zip(gang.mandatory()).map(|(pending, needed)| pending && needed).collect();
            options.sort_by_cached_key(|rule| {
                [Vantage::Now, Vantage::Idle].map(|v| !fits(search, v, gang, &rules.hard, rule, &needed))
            });
        }
        if let Some(rule) = options.into_iter().next() {
            rules.hard.push(rule);
            kept.push(Derived { kind, ranks: group.ranks.clone() });
        }
    }
    kept
}

/// The ties that each group's layout asks for, whether or not a domain could hold them.
pub(super) fn wanted<'g>(gang: &Gang, rules: &Rules<'g>) -> Vec<(&'g Group, Listed)> {
    let free = rules.layouts.iter().filter(|(group, _)| !has_stated_segments(gang, group));
    let spans = free.flat_map(|(group, layout)| {
        [(*group, Implied::Tensor, layout.tensor_span()), (*group, Implied::Expert, layout.expert_span())]
    });
    spans.map(|(group, kind, span)| (group, Listed { kind, ties: ties(gang, group, span) })).collect()
}

/// Whether the user has put any of the group's GPUs into segments.
fn has_stated_segments(gang: &Gang, group: &Group) -> bool {
    let shares_gpus = |other: &Group| {
        let shared = other.ranks.start.max(group.ranks.start)..other.ranks.end.min(group.ranks.end);
        shared.into_iter().any(|rank| gang.members[rank].shape.requests.accelerators() > 0)
    };
    gang.root.walk().any(|other| other.segments.iter().any(|segment| segment.required) && shares_gpus(other))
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
/// domain, so one rule serves a mixed fleet. Otherwise a gang uses either the labelled domains or single hosts.
fn nvlink_depths(topology: &Topology) -> Vec<(usize, bool)> {
    let (levels, host) = (topology.levels(), (topology.host_depth(), false));
    match levels.iter().position(|level| level.link == Link::Nvlink) {
        Some(at) if levels[at..].iter().all(|level| level.link == Link::Nvlink) => vec![(at + 1, false)],
        Some(at) => vec![(at + 1, true), host],
        None => vec![host],
    }
}

pub(super) fn fits<'g>(
    search: &mut Search,
    vantage: Vantage,
    gang: &Gang,
    rules: &[Rule<'g>],
    rule: &Rule<'g>,
    chosen: &[bool],
) -> bool {
    let rules: Vec<_> = rules.iter().chain([rule]).cloned().collect();
    search.from(vantage, |search| {
        Problem::new(search, gang, &rules, chosen).is_ok_and(|problem| search.fits(&problem) != Err(Miss::Certain))
    })
}
