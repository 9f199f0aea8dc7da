//! The sizes that an elastic gang may start at or grow to.

use super::choice::Choice;
use super::problem::Problem;
use super::rules::{Rule, Rules};
use super::search::Search;
use crate::{Gang, Implied, MemberState, Minimum};

/// The sets of pending members that a gang may be given nodes for, each containing the one before.
pub(super) struct Sizes {
    members: usize,
    /// The mandatory ranks, then the optional ones from the lowest.
    ranks: Vec<usize>,
    /// How many of `ranks` each set takes. Past the minimum a set ends only where a segment does, and every set makes up
    /// whole copies of the gang's layouts.
    steps: Vec<usize>,
}

impl Sizes {
    pub fn of(gang: &Gang, rules: &Rules, choice: Option<Choice>) -> Self {
        let pending = (0..gang.members.len()).filter(|&rank| gang.members[rank].state == MemberState::Pending);
        let (mut sets, optional, last) = match choice {
            None => {
                let mandatory = gang.mandatory();
                let (least, optional): (Vec<_>, Vec<_>) = pending.partition(|&rank| mandatory[rank]);
                (vec![least], optional, Vec::new())
            }
            Some(Choice { least, more, is_left_out: mut is_settled, next, .. }) => {
                least.iter().chain(more.iter().flatten()).for_each(|&rank| is_settled[rank] = true);
                ([least].into_iter().chain(more).collect(), pending.filter(|&rank| !is_settled[rank]).collect(), next)
            }
        };
        if !optional.is_empty() {
            let whole = indivisible(gang, &rules.hard);
            sets.extend(optional.chunk_by(|&a, &b| whole[a..b].iter().all(|&joined| joined)).map(<[_]>::to_vec));
        }
        let (mut ranks, mut steps) = (Vec::new(), Vec::new());
        for set in sets.into_iter().chain([last]).filter(|set| !set.is_empty()) {
            ranks.extend(set);
            steps.push(ranks.len());
        }
        let mut sizes = Sizes { members: gang.members.len(), ranks, steps };
        sizes.keep_whole_layouts(gang, rules);
        sizes
    }

    pub fn is_elastic(&self) -> bool {
        self.steps.len() > 1
    }

    /// The ranks of the smallest set.
    pub fn least(&self) -> &[usize] {
        &self.ranks[..self.steps.first().copied().unwrap_or(0)]
    }

    /// Drops the sets from the first that is not allowed, but never the smallest.
    pub fn keep(&mut self, allowed: impl Fn(&[usize]) -> bool) {
        if let Some(larger) = self.steps.get(1..) {
            self.steps.truncate(1 + larger.partition_point(|&count| allowed(&self.ranks[..count])));
        }
    }

    /// The largest set that fits, or the smallest if none does.
    pub fn largest(&self, search: &mut Search, gang: &Gang, rules: &[Rule]) -> Vec<bool> {
        let mut fits = |count: usize| {
            Problem::new(search, gang, rules, &self.chosen(count)).is_ok_and(|problem| search.surely_fits(&problem))
        };
        self.chosen(match self.steps[..] {
            [] => 0,
            [only] => only,
            [.., all] if fits(all) => all,
            [ref rest @ .., _] => rest[rest[1..].partition_point(|&count| fits(count))],
        })
    }

    pub fn chosen(&self, count: usize) -> Vec<bool> {
        let mut chosen = vec![false; self.members];
        self.ranks[..count].iter().for_each(|&rank| chosen[rank] = true);
        chosen
    }

    /// A job can run with a lower data degree, but not with part of one copy of its model.
    fn keep_whole_layouts(&mut self, gang: &Gang, rules: &Rules) {
        if !self.is_elastic() || rules.layouts.is_empty() {
            return;
        }
        // The layout that each rank is in, if any; an inner one hides an outer.
        let mut layout_of = vec![None; self.members];
        rules.layouts.iter().enumerate().for_each(|(at, (group, _))| layout_of[group.ranks.clone()].fill(Some(at)));
        let least =
            |at: usize| rules.layouts[at].0.work.as_ref().map_or(1, |work| work.layout.with_any_dp().least_gpus());
        let (mut remainders, mut partial) = (vec![0; rules.layouts.len()], 0usize);
        let mut add = |rank: usize| {
            if let Some(at) = layout_of[rank] {
                let gpus = gang.members[rank].shape.requests.accelerators();
                partial -= usize::from(remainders[at] > 0);
                remainders[at] = gpus.saturating_add(remainders[at]) % least(at).max(1);
                partial += usize::from(remainders[at] > 0);
            }
            partial == 0
        };
        let is_present = |rank: &usize| gang.members[*rank].has_started();
        (0..self.members).filter(is_present).for_each(|rank| _ = add(rank));
        let is_whole: Vec<_> = self.ranks.iter().map(|&rank| add(rank)).collect();
        self.steps.retain(|&count| count == is_whole.len() || is_whole[count - 1]);
    }
}

/// The runs of bound members that a running gang can give up, together or apart, the highest ranks first. Each is
/// whole segments and whole copies of its layout. `stays` tells the members that are bound and not leaving already.
pub(crate) fn optional_parts(gang: &Gang, stays: impl Fn(usize) -> bool) -> Vec<Vec<usize>> {
    if gang.root.walk().all(|group| group.minimum == Minimum::All) {
        return Vec::new();
    }
    let stated = gang.root.walk().flat_map(|group| {
        group.segments.iter().filter(|segment| segment.required).map(move |s| Rule::new(group, 0, Some(s.size)))
    });
    let mut joined = indivisible(gang, &stated.collect::<Vec<_>>());
    for (group, work) in gang.root.walk().filter_map(|group| Some((group, group.work.as_ref()?))) {
        let (copy, mut gpus) = (work.layout.with_any_dp().least_gpus().max(1), 0u64);
        for rank in group.ranks.clone() {
            gpus = gpus.saturating_add(gang.members[rank].shape.requests.accelerators());
            joined[rank] |= !gpus.is_multiple_of(copy) && rank + 1 < group.ranks.end;
        }
    }
    let (mandatory, ranks) = (gang.mandatory(), Vec::from_iter(0..gang.members.len()));
    let runs = ranks.chunk_by(|&rank, _| joined[rank]).filter(|run| run.iter().all(|&rank| !mandatory[rank]));
    let runs = runs.rev().map(|run| run.iter().copied().filter(|&rank| stays(rank)).collect::<Vec<_>>());
    let mut parts: Vec<_> = runs.filter(|run| !run.is_empty()).collect();

    // Where a mandatory member is missing, the lowest optional ones stand in for it.
    let is_met_without = |count: usize| {
        let mut gone = vec![false; gang.members.len()];
        parts[..count].iter().flatten().for_each(|&rank| gone[rank] = true);
        gang.root.is_met(&|rank| (stays(rank) && !gone[rank]) || gang.members[rank].state == MemberState::Finished)
    };
    let counts = Vec::from_iter(1..=parts.len());
    let spare = if is_met_without(parts.len()) { parts.len() } else { counts.partition_point(|&n| is_met_without(n)) };
    parts.truncate(spare);
    parts
}

/// For each rank, whether it and the next are only of use together: they share the smallest of a group's segments, a
/// tensor or expert group, or a subgroup's minimum.
pub(super) fn indivisible(gang: &Gang, rules: &[Rule]) -> Vec<bool> {
    let is_smallest = |rule: &&Rule| {
        let stated = rule.group.segments.iter().filter(|segment| segment.required).map(|segment| segment.size);
        rule.segment.is_some()
            && rule.derived.as_ref().map_or(rule.segment == stated.min(), |listed| listed.kind != Implied::Slice)
    };
    let segments = rules.iter().filter(is_smallest).flat_map(Rule::ties);
    let elastic = gang.root.walk().filter(|group| matches!(group.minimum, Minimum::Groups(_) | Minimum::AnyGroups(_)));
    let subgroups = elastic.flat_map(|parent| &parent.groups).map(|group| match group.minimum {
        Minimum::Members(least) => group.ranks.start..group.ranks.end.min(group.ranks.start.saturating_add(least)),
        Minimum::All | Minimum::Groups(_) | Minimum::AnyGroups(_) => group.ranks.clone(),
    });
    let mut joined = vec![false; gang.members.len()];
    for ranks in segments.chain(subgroups).filter(|ranks| !ranks.is_empty()) {
        joined[ranks.start..ranks.end - 1].fill(true);
    }
    joined
}
