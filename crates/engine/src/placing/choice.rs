//! Which subgroups a gang starts with, where any so many of them will do, and in what order it takes the others.
//!
//! The first ones are taken if they fit. Otherwise combinations are tried, one of each set of alike subgroups. If none
//! fits now, the gang waits, evicts and reserves for the first that would fit on an empty cluster.

use super::problem::Problem;
use super::rules::Rule;
use super::search::{Miss, Search};
use crate::fleet::Vantage;
use crate::{Gang, Group, MemberState};

/// How many combinations are tried.
const TRIES: u32 = 300;

pub(super) struct Choice {
    /// The pending ranks of the minimum.
    pub least: Vec<usize>,
    /// Those of the minimum of each further subgroup that fits, or may.
    pub more: Vec<Vec<usize>>,
    /// By rank: it is in a subgroup that does not.
    pub is_left_out: Vec<bool>,
    /// The minimum of the first such subgroup, which is what the gang waits for next.
    pub next: Vec<usize>,
    /// A combination that was not tried may fit.
    pub is_doubtful: bool,
}

#[derive(Clone, Default)]
struct Draft<'g> {
    ranks: Vec<bool>,
    /// Subgroups to choose from, and how many of them.
    open: Vec<(Vec<&'g Group>, usize)>,
    passed_over: Vec<&'g Group>,
}

struct Chooser<'g> {
    gang: &'g Gang,
    rules: &'g [Rule<'g>],
    tries: u32,
    is_doubtful: bool,
}

/// `None` if the gang leaves no choice.
pub(super) fn choose(search: &mut Search, gang: &Gang, rules: &[Rule]) -> Option<Choice> {
    gang.has_choice().then_some(())?;
    let mut chooser = Chooser { gang, rules, tries: TRIES, is_doubtful: false };
    let empty = Draft { ranks: vec![false; gang.members.len()], open: Vec::new(), passed_over: Vec::new() };
    let start = chooser.with(empty, &gang.root);
    let now = chooser.complete(search, start.clone());
    let (fits_now, is_doubtful) = (now.is_some(), now.is_none() && chooser.is_doubtful);
    chooser.tries = TRIES;
    let later = || search.from(Vantage::Idle, |search| chooser.complete(search, start.clone()));
    let mut draft = now.or_else(later).unwrap_or_else(|| chooser.with_first(start));

    let least = Vec::from_iter((0..draft.ranks.len()).filter(|&rank| draft.ranks[rank]));
    let is_left_out = vec![false; gang.members.len()];
    let mut choice = Choice { least, more: Vec::new(), is_left_out, next: Vec::new(), is_doubtful };
    let (mut at, mut misfits) = (0, Vec::<&Group>::new());
    draft
        .passed_over
        .sort_by_key(|group| (!group.ranks.clone().any(|r| gang.members[r].node().is_some()), group.ranks.start));
    while let Some(&group) = draft.passed_over.get(at) {
        at += 1;
        let is_whole = group.is_met(&|rank| gang.members[rank].state != MemberState::Absent);
        // There may be a subgroup for every rank, so the whole draft is copied only for the few that are tried.
        let untaken = Vec::from_iter(group.ranks.clone().filter(|&rank| !draft.ranks[rank]));
        let new_in = |after: &Draft| Vec::from_iter(untaken.iter().copied().filter(|&rank| after.ranks[rank]));
        let fitting = match () {
            () if !is_whole || !fits_now || misfits.iter().any(|misfit| chooser.are_alike(misfit, group)) => None,
            // The search for the largest size judges the rest.
            () if chooser.tries == 0 => Some(chooser.with_first(chooser.with(std::mem::take(&mut draft), group))),
            () => chooser.complete(search, chooser.with(draft.clone(), group)),
        };
        match fitting {
            Some(fitting) => {
                choice.more.push(new_in(&fitting));
                draft = fitting;
            }
            None => {
                choice.is_left_out[group.ranks.clone()].fill(true);
                if is_whole && choice.next.is_empty() {
                    choice.next = new_in(&chooser.with_first(chooser.with(draft.clone(), group)));
                }
                misfits.extend((is_whole && misfits.len() < TRIES as usize).then_some(group));
            }
        }
    }
    Some(choice)
}

impl<'g> Chooser<'g> {
    /// Adds what a group's minimum certainly takes, and notes what is left to choose.
    fn with(&self, mut draft: Draft<'g>, group: &'g Group) -> Draft<'g> {
        let members = &self.gang.members;
        let mut open = Vec::new();
        group.mark_needed(members, &mut draft.ranks, &mut |group, least| {
            open.push((group.by_standing(members), least));
            Vec::new()
        });
        draft.open.extend(open);
        group.ranks.clone().for_each(|rank| draft.ranks[rank] &= members[rank].state == MemberState::Pending);
        draft
    }

    fn with_first(&self, mut draft: Draft<'g>) -> Draft<'g> {
        while let Some((groups, least)) = draft.open.pop() {
            let (first, rest) = groups.split_at(least.min(groups.len()));
            draft.passed_over.extend(rest);
            draft = first.iter().fold(draft, |draft, group| self.with(draft, group));
        }
        draft
    }

    fn complete(&mut self, search: &mut Search, draft: Draft<'g>) -> Option<Draft<'g>> {
        let first = self.with_first(draft.clone());
        if self.fits(search, &first) {
            return Some(first);
        }
        let is_one_kind = |groups: &[&Group]| groups.iter().all(|g| !g.has_choice() && self.are_alike(groups[0], g));
        if draft.open.iter().all(|(groups, _)| is_one_kind(groups)) {
            return None;
        }
        self.branch(search, draft)
    }

    fn branch(&mut self, search: &mut Search, mut draft: Draft<'g>) -> Option<Draft<'g>> {
        while let Some((groups, _)) = draft.open.pop_if(|(groups, least)| *least == 0 || groups.is_empty()) {
            draft.passed_over.extend(groups);
        }
        if !self.fits(search, &draft) {
            return None;
        }
        let Some((groups, least)) = draft.open.pop() else { return Some(draft) };
        let is_wanted = |rank: usize| self.gang.members[rank].state != MemberState::Absent;
        let whole = groups.iter().filter(|group| group.is_met(&is_wanted)).count();
        for at in 0..(whole + 1).saturating_sub(least) {
            if self.tries == 0 {
                self.is_doubtful = true;
                break;
            } else if groups[..at].iter().any(|earlier| self.are_alike(earlier, groups[at])) {
                continue;
            }
            let mut next = draft.clone();
            next.passed_over.extend(&groups[..at]);
            next.open.push((groups[at + 1..].to_vec(), least - 1));
            if let Some(found) = self.branch(search, self.with(next, groups[at])) {
                return Some(found);
            }
        }
        None
    }

    fn fits(&mut self, search: &mut Search, draft: &Draft) -> bool {
        self.tries = self.tries.saturating_sub(1);
        !draft.ranks.contains(&true)
            || Problem::new(search, self.gang, self.rules, &draft.ranks).is_ok_and(|problem| {
                let answer = search.optionally(|search| search.fits(&problem));
                self.is_doubtful |= answer == Err(Miss::OutOfSteps);
                answer.is_ok()
            })
    }

    /// Whether the one fits wherever the other does.
    fn are_alike(&self, a: &Group, b: &Group) -> bool {
        let members = |group: &Group| self.gang.members[group.ranks.clone()].iter().map(|m| (&m.shape, &m.state));
        let same_rules = |(x, y): (&Group, &Group)| {
            (x.ranks.len(), x.minimum, &x.required, &x.segments, &x.work, x.groups.len(), x.ties.is_empty())
                == (y.ranks.len(), y.minimum, &y.required, &y.segments, &y.work, y.groups.len(), true)
                && y.ties.is_empty()
        };
        members(a).eq(members(b)) && a.walk().zip(b.walk()).all(same_rules)
    }
}
