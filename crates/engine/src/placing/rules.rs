//! A gang's rules, with the names of levels resolved to depths.

use std::ops::Range;

use crate::text::nearest;
use crate::{Gang, Group, HOST, MAX_MEMBERS, MAX_SHAPES, Minimum, Name, Preference, Reason, Topology};

/// Ranks that must share a domain at `depth`: all of the group's, or each run of `segment` of them.
#[derive(Clone)]
pub(super) struct Rule<'g> {
    pub group: &'g Group,
    pub depth: usize,
    pub segment: Option<usize>,
}

impl Rule<'_> {
    pub fn ties(&self) -> impl Iterator<Item = Range<usize>> + use<> {
        let (ranks, size) = (self.group.ranks.clone(), self.segment.unwrap_or(usize::MAX));
        ranks.clone().step_by(size).map(move |start| start..start.saturating_add(size).min(ranks.end))
    }
}

pub(super) struct Rules<'g> {
    pub hard: Vec<Rule<'g>>,
    /// Preferences on segments and on parts of the gang.
    pub soft: Vec<Rule<'g>>,
    /// The gang as a whole is compact down to this depth.
    pub preferred: usize,
}

impl<'g> Rules<'g> {
    pub fn resolve(gang: &'g Gang, topology: &Topology) -> Result<Self, Reason> {
        check_size(gang)?;
        let depth_of = |level: &Name| topology.depth_of(level).ok_or_else(|| unknown_level(gang, topology, level));
        let (mut hard, mut soft, mut preferred) = (Vec::new(), Vec::new(), None);
        for group in gang.root.walk() {
            if let Some(level) = &group.required {
                hard.push(Rule { group, depth: depth_of(level)?, segment: None });
            }
            let first_segment = hard.len();
            for segment in &group.segments {
                let rule = Rule { group, depth: depth_of(&segment.level)?, segment: Some(segment.size) };
                if segment.required { &mut hard } else { &mut soft }.push(rule);
            }
            check_nesting(&hard[first_segment..], topology)?;
            let depth = match &group.preferred {
                Some(Preference::Level(level)) => depth_of(level)?,
                Some(Preference::None) => 0,
                None => continue,
            };
            if group.ranks == gang.root.ranks {
                preferred = preferred.max(Some(depth));
            } else {
                soft.push(Rule { group, depth, segment: None });
            }
        }
        let names_a_level = hard.iter().any(|rule| rule.segment.is_none() && rule.group.ranks == gang.root.ranks);
        if !names_a_level && topology.default_required() > 0 {
            hard.insert(0, Rule { group: &gang.root, depth: topology.default_required(), segment: None });
        }
        Ok(Rules { hard, soft, preferred: preferred.unwrap_or(topology.host_depth()) })
    }
}

/// For each rank, whether it and the next are only of use together: they share a segment, or a subgroup's minimum.
pub(super) fn indivisible(gang: &Gang, rules: &[Rule]) -> Vec<bool> {
    let segments = rules.iter().filter(|rule| rule.segment.is_some()).flat_map(Rule::ties);
    let elastic = gang.root.walk().filter(|group| matches!(group.minimum, Minimum::Groups(_)));
    let subgroups = elastic.flat_map(|parent| &parent.groups).map(|group| match group.minimum {
        Minimum::Members(least) => group.ranks.start..group.ranks.end.min(group.ranks.start.saturating_add(least)),
        Minimum::All | Minimum::Groups(_) => group.ranks.clone(),
    });
    let mut joined = vec![false; gang.members.len()];
    for ranks in segments.chain(subgroups).filter(|ranks| !ranks.is_empty()) {
        joined[ranks.start..ranks.end - 1].fill(true);
    }
    joined
}

fn check_size(gang: &Gang) -> Result<(), Reason> {
    let too_many = |problem: String| Err(Reason::Malformed { culprit: Name::default(), problem });
    if gang.members.len() > MAX_MEMBERS {
        return too_many(format!("It has {} members, and a gang may have {MAX_MEMBERS}", gang.members.len()));
    }
    let mut shapes = Vec::new();
    for member in &gang.members {
        if !shapes.iter().rev().any(|&shape| shape == &member.shape) {
            shapes.push(&member.shape);
        }
        if shapes.len() > MAX_SHAPES {
            return too_many(format!("Its pods are of more than {MAX_SHAPES} kinds, by requests and node filters"));
        }
    }
    Ok(())
}

/// Segments that straddle each other would chain into one long segment, which nobody means.
fn check_nesting(segments: &[Rule], topology: &Topology) -> Result<(), Reason> {
    for (a, b) in segments.iter().flat_map(|a| segments.iter().map(move |b| (a, b))) {
        if let (Some(small), Some(large)) = (a.segment, b.segment)
            && small < large
            && large < a.group.ranks.len()
            && !large.is_multiple_of(small)
        {
            let (inner, outer) = (topology.level_name(a.depth), topology.level_name(b.depth));
            return Err(Reason::Malformed {
                culprit: format!("{large}@").into(),
                problem: format!(
                    "Segments must nest, and {large}@{outer} does not hold a whole number of {small}@{inner}"
                ),
            });
        }
    }
    Ok(())
}

fn unknown_level(gang: &Gang, topology: &Topology, level: &Name) -> Reason {
    let synonym = ["node", "hostname"].contains(&&**level).then_some(HOST);
    Reason::UnknownLevel {
        level: level.clone(),
        topology: gang.topology.clone(),
        nearest: nearest(level, topology.words()).or(synonym).map(Name::from),
        known: (1..=topology.host_depth()).map(|depth| topology.level_name(depth).into()).collect(),
    }
}
