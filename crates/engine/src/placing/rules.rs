//! A gang's rules, with the names of levels resolved to depths.

use std::ops::Range;
use std::sync::Arc;

use closeranks_cost::Layout;

use crate::text::nearest;
use crate::{Gang, Group, HOST, Implied, MAX_MEMBERS, MAX_SHAPES, Name, Patience, Preference, Reason, Topology};

/// Each has a bit in a class.
const MAX_RELATIONS: usize = 64;

/// Ranks that must share a domain at `depth`: all of the group's, or each run of `segment` of them.
#[derive(Clone)]
pub(super) struct Rule<'g> {
    pub group: &'g Group,
    /// The group's, or the part of them that segments are counted over.
    pub ranks: Range<usize>,
    pub depth: usize,
    pub segment: Option<usize>,
    /// Whether a node without the level's label is ruled out, rather than a domain of its own.
    pub needs_label: bool,
    pub derived: Option<Listed>,
    /// It ties nothing, and keeps GPU pods off the nodes that have the label of the level with slices.
    pub off_slices: bool,
}

/// The segments of a derived rule, which follow GPUs and so need not be of one length in pods.
#[derive(Clone)]
pub(super) struct Listed {
    pub kind: Implied,
    pub ties: Arc<[Range<usize>]>,
}

impl<'g> Rule<'g> {
    pub fn new(group: &'g Group, depth: usize, segment: Option<usize>) -> Self {
        Rule { group, ranks: group.ranks.clone(), depth, segment, needs_label: true, derived: None, off_slices: false }
    }

    pub fn ties(&self) -> impl Iterator<Item = Range<usize>> {
        let (ranks, size) = (self.ranks.clone(), self.segment.unwrap_or(usize::MAX));
        let starts = if self.derived.is_some() { 0..0 } else { ranks.clone() };
        let regular = starts.step_by(size).map(move |start| start..start.saturating_add(size).min(ranks.end));
        regular.chain(self.derived.iter().flat_map(|listed| listed.ties.iter().cloned()))
    }
}

pub(super) struct Rules<'g> {
    pub hard: Vec<Rule<'g>>,
    /// Preferences on segments and on parts of the gang.
    pub soft: Vec<Rule<'g>>,
    /// The gang as a whole is compact down to this depth.
    pub preferred: usize,
    /// The groups that state their work, each with its layout at full size.
    pub layouts: Vec<(&'g Group, Layout)>,
}

impl<'g> Rules<'g> {
    pub fn resolve(gang: &'g Gang, topology: &Topology) -> Result<Self, Reason> {
        check_size(gang)?;
        let depth_of = |level: &Name| topology.depth_of(level).ok_or_else(|| unknown_level(gang, topology, level));
        let (mut hard, mut soft, mut preferred) = (Vec::new(), Vec::new(), None);
        for group in gang.root.walk() {
            if let Some(level) = &group.required {
                hard.push(Rule::new(group, depth_of(level)?, None));
            }
            for tie in group.ties.iter().filter(|tie| !tie.ranks.is_empty()) {
                let rule = Rule { ranks: tie.ranks.clone(), ..Rule::new(group, depth_of(&tie.level)?, None) };
                if tie.required { &mut hard } else { &mut soft }.push(rule);
            }
            let first_segment = hard.len();
            for segment in &group.segments {
                let rule = Rule::new(group, depth_of(&segment.level)?, Some(segment.size));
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
                soft.push(Rule::new(group, depth, None));
            }
        }
        let names_a_level = hard.iter().any(|rule| rule.segment.is_none() && rule.ranks == gang.root.ranks);
        if !names_a_level && topology.default_required() > 0 {
            hard.insert(0, Rule::new(&gang.root, topology.default_required(), None));
        }
        Ok(Rules { hard, soft, preferred: preferred.unwrap_or(topology.host_depth()), layouts: layouts(gang)? })
    }
}

fn layouts(gang: &Gang) -> Result<Vec<(&Group, Layout)>, Reason> {
    let mut layouts = Vec::new();
    for (group, work) in gang.root.walk().filter_map(|group| Some((group, group.work.as_ref()?))) {
        let gpus = gang.members[group.ranks.clone()].iter().map(|member| member.shape.requests.accelerators());
        let layout = work.layout.resolve(gpus.fold(0, u64::saturating_add)).map_err(|why| Reason::Malformed {
            culprit: "parallelism".into(),
            problem: format!("Its parallelism does not add up: {why}"),
        })?;
        layouts.push((group, layout));
    }
    if layouts.is_empty() && gang.timing.wait == Some(Patience::Auto) {
        let problem = "A wait of `auto` needs the job's parallelism or model, to price its placements by".into();
        return Err(Reason::Malformed { culprit: "wait".into(), problem });
    }
    Ok(layouts)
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
            if member.shape.filter.wide_relations().count() > MAX_RELATIONS {
                return too_many(format!(
                    "A pod has more than {MAX_RELATIONS} rules on other pods beyond its own node"
                ));
            }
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
                culprit: "segments".into(),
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
