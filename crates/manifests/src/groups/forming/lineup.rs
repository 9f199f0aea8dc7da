//! Puts a draft's roles in rank order, names them, and gives each pod its seat.

use std::ops::Range;

use closeranks_engine::{Minimum, Name, Preference, Reason, Tie};
use rustc_hash::{FxHashMap, FxHashSet};

use super::Place;
use super::draft::Draft;
use super::shares::{Share, Source, Span};
use crate::groups::{Least, Spec};
use crate::kind::Key;
use crate::rules::Stated;
use crate::workloads::{Body, Grouping, Node, Role};

#[derive(Default)]
pub(super) struct Lineup {
    pub roles: Vec<Role>,
    pub grouping: Grouping,
    pub places: Vec<(Key, Place)>,
    pub obstacle: Option<Reason>,
    /// Its roles are one owner's, as that declared them.
    pub is_one_owners: bool,
    size: usize,
    shares: usize,
    /// In lower case, as seating compares them.
    names: FxHashSet<String>,
    /// For each party: runs of its own ranks, each with the rank that it begins at here.
    moved: FxHashMap<usize, Vec<(Range<usize>, usize)>>,
    has_one_party: bool,
}

impl Lineup {
    pub fn of(mut draft: Draft, spec: &Spec, spans: Vec<Span>, has_one_party: bool) -> Lineup {
        if !spans.is_empty() {
            order_as_owners(&mut draft);
        }
        let mut lineup = Lineup { has_one_party, ..Lineup::default() };
        let mut root = lineup.node(draft);
        let mut others = Vec::new();
        for span in spans {
            others.extend(lineup.apply(span, &mut root));
        }
        lineup.is_one_owners = lineup.shares == 1;
        lineup.grouping = Grouping::new(root.within(String::new(), spec.head.rules.clone()), others);
        lineup
    }

    fn node(&mut self, draft: Draft) -> Node {
        let (first, is_only_share) = (self.size, draft.shares.len() == 1);
        let minimum = match draft.least {
            Least::Pods(least) => in_whole_gangs(&draft.shares, least).unwrap_or(Minimum::Members(least)),
            Least::Branches(least) if least < draft.parts.len() => Minimum::AnyGroups(least),
            Least::Branches(_) | Least::All => Minimum::All,
        };
        let mut parts: Vec<_> = draft.parts.into_iter().map(|part| self.node(part)).collect();
        for share in draft.shares {
            parts.push(self.share(share, &draft.name, is_only_share, self.size - first));
        }
        let (ranks, body) = (first..self.size, Body::Parts(parts));
        Node { name: draft.title, ranks, rules: draft.rules, minimum, ties: Vec::new(), body }
    }

    /// `before` pods of its leaf come before it.
    fn share(&mut self, mut share: Share, leaf: &Name, is_only_share: bool, before: usize) -> Node {
        let (ranks, count) = (self.size..self.size + share.size(), share.roles.len());
        if share.source == Source::Pods {
            number(&mut share, before);
        }
        for role in &mut share.roles {
            let name = match share.source {
                Source::Group => role.name.to_string(),
                Source::Owner if self.has_one_party => role.name.to_string(),
                _ if is_only_share && count == 1 && !leaf.is_empty() => leaf.to_string(),
                Source::Owner if count > 1 || share.head.source.is_none() => format!("{}-{}", share.name, role.name),
                Source::Pods if !leaf.is_empty() && share.name == role.name => leaf.to_string(),
                Source::Owner | Source::Pods => share.name.to_string(),
            };
            // The number is of all roles so far, so the search is short however many share a name.
            let numbered = (self.names.len() + 1..).map(|number| format!("{name}-{number}"));
            let free = [name.clone()].into_iter().chain(numbered).find(|name| self.names.insert(name.to_lowercase()));
            role.name = free.unwrap_or(name).into();
        }
        let place =
            |(key, role, place): (Key, usize, Place)| (key, Place { role: share.roles[role].name.clone(), ..place });
        self.places.extend(share.pods.into_iter().map(place));
        if let Some((party, from)) = share.origin {
            self.moved.entry(party).or_default().push((from..from + ranks.len(), ranks.start));
        }
        (self.size, self.shares) = (ranks.end, self.shares + 1);
        self.roles.extend(share.roles);
        let name = if self.has_one_party { String::new() } else { share.title };
        let body = Body::Roles { head: Box::new(share.head), count, runs: share.runs };
        Node { name, ranks, rules: Stated::default(), minimum: Minimum::All, ties: Vec::new(), body }
    }

    /// Puts an owner's rules on the ranks that its pods have come to. Returns them if no node holds them now.
    fn apply(&mut self, span: Span, root: &mut Node) -> Option<Stated> {
        let Span { title, rules, .. } = &span;
        let mut ties = span.ties.clone();
        let whole = self.ranks_of(span.party, &span.ranks);
        let kept = match &whole {
            Some(ranks) if root.wrap(ranks, title, rules) => None,
            _ => {
                ties.extend(as_ties(rules, &span.ranks));
                Some(rules.clone())
            }
        };
        let mut is_lost = kept.is_some() && rules.layout.is_some();
        for tie in ties {
            match self.ranks_of(span.party, &tie.ranks) {
                Some(ranks) => root.ties.push(Tie { ranks, ..tie }),
                None => is_lost |= tie.required,
            }
        }
        if is_lost {
            let what = format!("a rule of {title} on pods that its group's subgroups take apart");
            self.obstacle = Some(Reason::Unsupported { culprit: "subGroups".into(), what });
        }
        kept
    }

    /// Where some of a party's ranks are, if they still follow one another.
    fn ranks_of(&self, party: usize, own: &Range<usize>) -> Option<Range<usize>> {
        let Some(runs) = self.moved.get(&party) else {
            // Its pods were taken one by one, so only a rule on all of them can be placed, and only if they are all.
            return (self.has_one_party && own.start == 0 && own.end >= self.size).then_some(0..self.size);
        };
        let runs = runs.iter().filter(|(run, _)| run.start < own.end && own.start < run.end);
        let mut moved =
            runs.map(|(run, to)| to + own.start.saturating_sub(run.start)..to + run.end.min(own.end) - run.start);
        let first = moved.next().unwrap_or_default();
        moved.try_fold(first, |all, next| (all.end == next.start).then_some(all.start..next.end))
    }
}

/// Orders the parts by the first of an owner's ranks in each, which it returns, so that an owner's stay in order.
fn order_as_owners(draft: &mut Draft) -> Option<(usize, usize)> {
    let mut parts: Vec<_> = draft.parts.drain(..).map(|mut part| (order_as_owners(&mut part), part)).collect();
    parts.sort_by_key(|(first, _)| (first.is_none(), *first));
    let first = parts.first().and_then(|(first, _)| *first);
    draft.parts = parts.into_iter().map(|(_, part)| part).collect();
    first.or_else(|| draft.shares.iter().filter_map(|share| share.origin).min())
}

/// The replicas of a LeaderWorkerSet, say, each start whole.
fn in_whole_gangs(shares: &[Share], least: usize) -> Option<Minimum> {
    let size = shares.first()?.size();
    let is_gang = |share: &Share| {
        let is_fixed =
            share.head.rules.minimum.is_none() && share.roles.iter().all(|role| role.rules.minimum.is_none());
        share.source == Source::Owner && share.size() == size && is_fixed
    };
    let gangs = least.checked_div(size).filter(|&gangs| gangs * size == least && gangs < shares.len())?;
    (size > 1 && shares.len() > 1 && shares.iter().all(is_gang)).then_some(Minimum::AnyGroups(gangs))
}

/// Turns the indexes that loose pods carry into seats. Indexes may count through their leaf, or from any number.
fn number(share: &mut Share, before: usize) {
    let size = share.size();
    let mut members: Vec<_> =
        share.pods.iter_mut().map(|(_, _, place)| place).filter(|place| place.copy == 0).collect();
    // They are sorted by index.
    let indexes: Option<Vec<_>> = members.iter().map(|place| Some(place.index? as usize)).collect();
    let indexes = indexes.filter(|indexes| indexes.is_sorted_by(|a, b| a < b)).unwrap_or_default();
    let base = indexes.first().zip(indexes.last()).and_then(|(&lowest, &highest)| {
        [before, 0, lowest].into_iter().find(|&base| base <= lowest && highest - base < size)
    });
    for (at, place) in members.iter_mut().enumerate() {
        place.index = indexes.get(at).map(|index| base.map_or(at, |base| index - base) as u32);
    }
}

fn as_ties(rules: &Stated, ranks: &Range<usize>) -> Vec<Tie> {
    let tie = |ranks, level: &Name, required| Tie { ranks, level: level.clone(), required };
    let mut ties = Vec::from_iter(rules.required.iter().map(|level| tie(ranks.clone(), level, true)));
    if let Some(Preference::Level(level)) = &rules.preferred {
        ties.push(tie(ranks.clone(), level, false));
    }
    for segment in &rules.segments {
        let run = |start: usize| start..ranks.end.min(start.saturating_add(segment.size));
        let starts = ranks.clone().step_by(segment.size.max(1));
        ties.extend(starts.map(|start| tie(run(start), &segment.level, segment.required)));
    }
    ties
}
