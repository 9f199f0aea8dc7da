//! Work that starts together: members in rank order, and a tree of groups that carries their rules.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use super::{Millis, Name, NodeFilter, Patience, Resources, Terms, Timing, Work};
use crate::Reason;

pub const MAX_MEMBERS: usize = 100_000;
/// The most kinds of pod in one gang. The search keeps a table over all nodes for each.
pub const MAX_SHAPES: usize = 128;

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct GangId {
    pub name: Name,
    pub namespace: Name,
    pub kind: Name,
}

impl fmt::Display for GangId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}/{}", self.kind, self.namespace, self.name)
    }
}

/// All that placement knows of a pod. Pods of one shape are interchangeable.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Shape {
    pub requests: Resources,
    pub filter: NodeFilter,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum MemberState {
    /// Needs a node, whether or not its pod exists yet.
    Pending,
    /// Has this node. Its requests are told to the world as load, apart from the gang.
    Bound(Name),
    /// Succeeded. It counts toward the minimum and needs nothing.
    Finished,
    /// No room is wanted for it now.
    Absent,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Member {
    pub role: Name,
    /// From 0 within the role.
    pub index: u32,
    pub shape: Arc<Shape>,
    pub state: MemberState,
}

impl Member {
    pub fn node(&self) -> Option<&Name> {
        match &self.state {
            MemberState::Bound(node) => Some(node),
            _ => None,
        }
    }

    /// Whether it is bound or has finished, and so counts toward the minimum.
    pub(crate) fn has_started(&self) -> bool {
        matches!(self.state, MemberState::Bound(_) | MemberState::Finished)
    }
}

/// How much of a group must have nodes for any of it to start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum Minimum {
    /// Every subgroup's minimum; in a group without subgroups, every member.
    #[default]
    All,
    /// This many members, lowest ranks first.
    Members(usize),
    /// The minimum of each of this many subgroups, the first ones first.
    Groups(usize),
    /// The same for whichever subgroups fit.
    AnyGroups(usize),
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Preference {
    /// Be compact at every level down to this one.
    Level(Name),
    /// Fill gaps, however far apart.
    None,
}

/// Each run of `size` consecutive ranks lies in one domain of `level`. The last run may be short.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Segment {
    pub size: usize,
    pub level: Name,
    /// If not, the rule is widened or dropped when it cannot be met.
    pub required: bool,
}

impl Segment {
    /// Reads `16@rack` or `64@block,16@rack`. The error completes the sentence "the value is wrong: …".
    pub fn parse_list(text: &str) -> Result<Vec<Segment>, String> {
        let parse = |part: &str| {
            let (size, level) = part.split_once('@').ok_or("each segment is SIZE@LEVEL, such as 16@rack")?;
            let (size, level) = (size.trim(), level.trim());
            match size.parse() {
                Ok(1..) if level.is_empty() => Err(format!("`{}` names no level", part.trim())),
                Ok(size @ 1..) => Ok(Segment { size, level: level.into(), required: true }),
                _ => Err(format!("`{size}` is not a whole number of pods above 0; write SIZE@LEVEL, such as 16@rack")),
            }
        };
        text.split(',').map(parse).collect()
    }
}

/// Consecutive ranks that lie in one domain of `level`, whatever subgroups they are in.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Tie {
    pub ranks: Range<usize>,
    pub level: Name,
    /// As for a [`Segment`].
    pub required: bool,
}

/// Consecutive ranks and the rules on them. Levels are named as the user named them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Group {
    /// What messages call it, such as "role decode". Empty for the whole gang.
    pub name: Name,
    pub ranks: Range<usize>,
    pub minimum: Minimum,
    pub required: Option<Name>,
    pub preferred: Option<Preference>,
    pub segments: Vec<Segment>,
    /// Within its own ranks.
    pub ties: Vec<Tie>,
    pub work: Option<Arc<Work>>,
    /// Either none, or groups whose ranks follow one another and make up this group's.
    pub groups: Vec<Group>,
}

impl Group {
    /// This group and all below it, parents first.
    pub fn walk(&self) -> impl Iterator<Item = &Group> {
        let mut stack = vec![self];
        std::iter::from_fn(move || {
            let group = stack.pop()?;
            stack.extend(group.groups.iter().rev());
            Some(group)
        })
    }

    /// Whether enough of the members, as told by `counts` for each rank, make up this group's minimum.
    pub fn is_met(&self, counts: &impl Fn(usize) -> bool) -> bool {
        match self.minimum {
            Minimum::All if self.groups.is_empty() => self.ranks.clone().all(counts),
            Minimum::All => self.groups.iter().all(|group| group.is_met(counts)),
            Minimum::Groups(least) | Minimum::AnyGroups(least) => {
                self.groups.iter().filter(|group| group.is_met(counts)).count() >= least
            }
            Minimum::Members(least) => {
                self.ranks.clone().filter(|&rank| counts(rank)).count() >= least
                    && self.groups.iter().all(|group| !group.states_minimum() || group.is_met(counts))
            }
        }
    }

    fn states_minimum(&self) -> bool {
        self.walk().any(|group| group.minimum != Minimum::All)
    }

    /// Its subgroups: those that run, then those that have begun, then those whose pods all want room, then the rest.
    pub(crate) fn by_standing(&self, members: &[Member]) -> Vec<&Group> {
        let is_there = |rank: usize| members[rank].has_started();
        let is_wanted = |rank: usize| members[rank].state != MemberState::Absent;
        let mut groups = Vec::from_iter(&self.groups);
        groups.sort_by_cached_key(|g| [!g.is_met(&is_there), !g.ranks.clone().any(is_there), !g.is_met(&is_wanted)]);
        groups
    }

    /// Whether it, or a group below it, may choose among subgroups.
    pub(crate) fn has_choice(&self) -> bool {
        matches!(self.minimum, Minimum::AnyGroups(_)) || self.groups.iter().any(Group::has_choice)
    }

    /// Marks the ranks of its minimum. `choose` gives the subgroups of a group that needs any so many of them.
    pub(crate) fn mark_needed<'g>(
        &'g self,
        members: &[Member],
        needed: &mut [bool],
        choose: &mut dyn FnMut(&'g Group, usize) -> Vec<&'g Group>,
    ) {
        let groups = match self.minimum {
            Minimum::All if self.groups.is_empty() => return needed[self.ranks.clone()].fill(true),
            Minimum::All => return self.groups.iter().for_each(|group| group.mark_needed(members, needed, choose)),
            Minimum::Groups(least) => self.groups.iter().take(least).collect(),
            Minimum::AnyGroups(least) => choose(self, least),
            Minimum::Members(least) => {
                let finished = |rank: &usize| members[*rank].state == MemberState::Finished;
                let lacking = least.saturating_sub(self.ranks.clone().filter(finished).count());
                self.ranks.clone().filter(|rank| !finished(rank)).take(lacking).for_each(|rank| needed[rank] = true);
                self.groups.iter().filter(|group| group.states_minimum()).collect()
            }
        };
        groups.into_iter().for_each(|group| group.mark_needed(members, needed, choose));
    }

    fn is_well_formed(&self) -> bool {
        let end = self.groups.iter().try_fold(self.ranks.start, |next, group| {
            (group.ranks.start == next && group.is_well_formed()).then_some(group.ranks.end)
        });
        self.ranks.start <= self.ranks.end
            && self.segments.iter().all(|segment| segment.size > 0)
            && self.ties.iter().all(|Tie { ranks, .. }| {
                self.ranks.start <= ranks.start && ranks.start <= ranks.end && ranks.end <= self.ranks.end
            })
            && (self.groups.is_empty() || end == Some(self.ranks.end))
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Gang {
    pub id: GangId,
    pub priority: i32,
    pub submitted: Millis,
    pub timing: Timing,
    pub terms: Terms,
    /// The name that the world knows its topology by.
    pub topology: Name,
    /// A member's position here is its rank.
    pub members: Vec<Member>,
    pub root: Group,
    /// Set when something that the engine cannot see keeps the gang from being placed.
    pub blocked: Option<Reason>,
}

impl Gang {
    /// Whether its bound and finished members make up its minimum.
    pub fn is_running(&self) -> bool {
        self.root.is_met(&|rank| self.members[rank].has_started())
    }

    pub fn has_bound(&self) -> bool {
        self.members.iter().any(|member| member.node().is_some())
    }

    /// Whether it has some nodes, and too few to run.
    pub fn is_unfinished(&self) -> bool {
        self.has_bound() && !self.is_running()
    }

    /// Until when it holds out for its best placement, if that is a stated time.
    pub(crate) fn holds_out_until(&self) -> Option<Millis> {
        let Some(Patience::For(wait)) = self.timing.wait else { return None };
        Some(self.submitted.saturating_add(wait))
    }

    /// The rank and node of each bound member.
    pub fn bound(&self) -> impl Iterator<Item = (usize, &Name)> {
        self.members.iter().enumerate().filter_map(|(rank, member)| Some((rank, member.node()?)))
    }

    pub fn has_pending(&self) -> bool {
        self.members.iter().any(|member| member.state == MemberState::Pending)
    }

    /// For each rank, whether it is among the lowest that make up the minimum.
    pub fn mandatory(&self) -> Vec<bool> {
        let mut mandatory = vec![false; self.members.len()];
        let mut first = |group, least| Group::by_standing(group, &self.members).into_iter().take(least).collect();
        self.root.mark_needed(&self.members, &mut mandatory, &mut first);
        mandatory
    }

    /// Whether other ranks than the [`mandatory`](Self::mandatory) ones could make up its minimum.
    pub fn has_choice(&self) -> bool {
        self.root.has_choice()
    }

    /// The pending ranks among the mandatory ones.
    pub fn missing(&self) -> impl Iterator<Item = usize> {
        let needed = (0..).zip(self.mandatory()).filter(|&(_, needed)| needed).map(|(rank, _)| rank);
        needed.filter(|&rank: &usize| self.members[rank].state == MemberState::Pending)
    }

    /// Whether it wants the same room on the same terms, so that what is held for the one serves the other.
    pub(crate) fn asks_as(&self, other: &Gang) -> bool {
        let terms = |gang: &'_ Gang| (gang.priority, gang.submitted, gang.terms.disruption, gang.terms.never_preempts);
        (terms(self), &self.terms.queue, &self.topology, &self.root)
            == (terms(other), &other.terms.queue, &other.topology, &other.root)
            && self.members.iter().zip(&other.members).all(|(a, b)| a.shape.requests.real().eq(b.shape.requests.real()))
    }

    /// Whether the groups cover the members exactly, which everything else relies on.
    pub(crate) fn is_well_formed(&self) -> bool {
        self.root.ranks == (0..self.members.len()) && self.root.is_well_formed()
    }
}
