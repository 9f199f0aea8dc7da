//! The tree that another scheduler's group puts over a workload's roles.

use std::ops::Range;
use std::sync::Arc;

use closeranks_engine::{Group, Minimum, Reason, Tie};

use super::{Role, Workload};
use crate::rules::Stated;

/// Without one, the workload's own rules make its tree.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Grouping(Option<Arc<(Node, Vec<Stated>)>>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Node {
    pub name: String,
    /// As they were when it was made. The last role may have changed size since.
    pub ranks: Range<usize>,
    pub rules: Stated,
    pub minimum: Minimum,
    pub ties: Vec<Tie>,
    pub body: Body,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Body {
    Parts(Vec<Node>),
    /// The workload's next `count` roles, under the rules of the owner that they came from.
    Roles {
        head: Box<Workload>,
        count: usize,
        runs: Option<Runs>,
    },
}

/// Each run of `size` pods of a role starts whole, and any `least` of them are its minimum.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Runs {
    pub size: usize,
    pub least: usize,
}

/// The roles that have no group yet.
struct Rest<'a> {
    roles: &'a [Role],
    free: &'a [bool],
    rank: usize,
    /// How many pods so far may start one by one for now.
    free_pods: usize,
}

impl Grouping {
    /// `others` are rules that bear on the gang and are at no node.
    pub fn new(root: Node, others: Vec<Stated>) -> Self {
        Grouping(Some(Arc::new((root, others))))
    }

    pub fn rules(&self) -> impl Iterator<Item = &Stated> + Clone {
        let mut stack = Vec::from_iter(self.0.as_deref().map(|(root, _)| root));
        let at_nodes = std::iter::from_fn(move || {
            let node = stack.pop()?;
            match &node.body {
                Body::Parts(parts) => stack.extend(parts.iter().rev()),
                Body::Roles { head, .. } => return Some(&head.rules),
            }
            Some(&node.rules)
        });
        at_nodes.chain(self.0.iter().flat_map(|tree| &tree.1))
    }

    pub(super) fn groups(&self, workload: &Workload, free: &[bool]) -> Option<Result<Group, Reason>> {
        let mut rest = Rest { roles: &workload.roles, free, rank: 0, free_pods: 0 };
        let (root, _) = self.0.as_deref().filter(|_| !workload.roles.is_empty())?;
        Some(root.group(workload, &mut rest).map(|group| Group { name: Default::default(), ..group }))
    }
}

impl Node {
    /// A node with these rules whose one part is this.
    pub fn within(self, name: String, rules: Stated) -> Node {
        let ranks = self.ranks.clone();
        Node { name, ranks, rules, minimum: Minimum::All, ties: Vec::new(), body: Body::Parts(vec![self]) }
    }

    /// Puts rules on the node below this that has just these ranks, if there is one.
    pub fn wrap(&mut self, ranks: &Range<usize>, name: &str, rules: &Stated) -> bool {
        if self.ranks == *ranks {
            *self = self.clone().within(name.into(), rules.clone());
            return true;
        }
        let Body::Parts(parts) = &mut self.body else { return false };
        let part = parts.iter_mut().find(|part| part.ranks.start <= ranks.start && ranks.end <= part.ranks.end);
        part.is_some_and(|part| part.wrap(ranks, name, rules))
    }

    fn group(&self, workload: &Workload, rest: &mut Rest) -> Result<Group, Reason> {
        let (first, free_before) = (rest.rank, rest.free_pods);
        let groups = match &self.body {
            Body::Parts(parts) => parts.iter().map(|part| part.group(workload, rest)).collect::<Result<_, _>>()?,
            Body::Roles { head, count, runs } => vec![rest.take(head, *count, *runs)?],
        };
        let mut group = Group { groups, ..self.rules.group(self.name.clone(), first..rest.rank) };
        group.work = workload.work(&workload.roles, &self.rules, None);
        group.ties.extend(self.ties.iter().filter(|tie| tie.ranks.end <= rest.rank).cloned());
        group.minimum = match self.minimum {
            Minimum::Members(least) => {
                let (size, free) = (group.ranks.len(), rest.free_pods - free_before);
                let is_elastic = group.walk().any(|group| group.minimum != Minimum::All);
                // Where some pods come and go one by one, each role's own minimum is all that can be asked.
                if free > 0 || (least >= size && !is_elastic) {
                    Minimum::All
                } else {
                    Minimum::Members(least.min(size))
                }
            }
            minimum => minimum,
        };
        Ok(collapsed(group))
    }
}

impl Rest<'_> {
    fn take(&mut self, head: &Workload, count: usize, runs: Option<Runs>) -> Result<Group, Reason> {
        let count = count.min(self.roles.len()).min(self.free.len());
        let ((roles, later), (free, later_free)) = (self.roles.split_at(count), self.free.split_at(count));
        let mut group = head.own_groups(roles, free, self.rank)?;
        if let (Some(Runs { size, least }), [role]) = (runs, &mut group.groups[..])
            && least.saturating_mul(size) < role.ranks.len()
        {
            let end = role.ranks.end;
            let run = |(at, start): (usize, usize)| Group {
                name: format!("partition {at} of {}", role.name).into(),
                ranks: start..end.min(start + size),
                ..Group::default()
            };
            role.groups = role.ranks.clone().step_by(size.max(1)).enumerate().map(run).collect();
            role.minimum = Minimum::AnyGroups(least);
        }
        self.free_pods +=
            roles.iter().zip(free).filter(|(_, free)| **free).map(|(role, _)| role.count()).sum::<usize>();
        (self.roles, self.free, self.rank) = (later, later_free, group.ranks.end);
        Ok(collapsed(group))
    }
}

/// A group that adds nothing to its one part is that part.
fn collapsed(mut group: Group) -> Group {
    let parts = std::mem::take(&mut group.groups);
    let is_plain = group == Group { name: group.name.clone(), ranks: group.ranks.clone(), ..Group::default() };
    match <[Group; 1]>::try_from(parts) {
        Ok([part]) if is_plain && part.name.is_empty() => Group { name: group.name, ..part },
        Ok([part]) if is_plain => part,
        Ok(parts) => Group { groups: parts.into(), ..group },
        Err(groups) => Group { groups, ..group },
    }
}
