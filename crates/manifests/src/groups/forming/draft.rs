//! A group's tree with the shares in its leaves, while its minimums are fitted to what is there.

use closeranks_engine::Name;
use closeranks_engine::text::natural_order;

use super::shares::{Share, Shares, Source};
use crate::groups::{Branch, Filling, Least, Spec};
use crate::rules::Stated;
use crate::template::Template;
use crate::workloads::{Role, Start};

#[derive(Default)]
pub(super) struct Draft<'a> {
    pub name: Name,
    pub title: String,
    pub rules: Stated,
    pub least: Least,
    /// One of these two is empty.
    pub parts: Vec<Draft<'a>>,
    pub shares: Vec<Share>,
    stand_in: Option<&'a Template>,
}

impl<'a> Draft<'a> {
    /// Its first part is the group. Any other is what came with an owner without naming the group.
    pub fn of(spec: &'a Spec, shares: &mut Shares) -> Self {
        let mut group = Draft::branch(&spec.root, shares);
        // Something must start for the gang to have started.
        group.least = match group.least {
            Least::Pods(0) => Least::Pods(1),
            Least::Branches(0) => Least::Branches(1),
            least => least,
        };
        let beside = shares.by_leaf.remove(&None).map(|shares| Draft { shares, ..Draft::default() });
        Draft { parts: [group].into_iter().chain(beside).collect(), ..Draft::default() }
    }

    fn branch(branch: &'a Branch, shares: &mut Shares) -> Self {
        let Branch { name, title, rules, least, .. } = branch;
        let mut draft =
            Draft { name: name.clone(), title: title.clone(), rules: rules.clone(), least: *least, ..Draft::default() };
        let own = Some((name.clone(), Name::default()));
        match &branch.filling {
            _ if !branch.branches.is_empty() => {
                draft.parts = branch.branches.iter().map(|branch| Draft::branch(branch, shares)).collect();
            }
            Filling::Split(split) => {
                let leaves = shares.by_leaf.range(own..).filter_map(|(leaf, _)| leaf.clone());
                let mut leaves: Vec<_> = leaves.take_while(|(of, _)| of == name).collect();
                leaves.sort_by(|a, b| natural_order(&a.1, &b.1));
                let subgroup = |values: &str, shares| {
                    let name = if values.is_empty() { name.to_string() } else { format!("{name}-{values}") };
                    let (title, rules, least) =
                        (format!("subgroup {name}"), split.rules.clone(), Least::Pods(split.size));
                    Draft { name: name.into(), title, rules, least, shares, ..Draft::default() }
                };
                for leaf in leaves {
                    let shares = shares.by_leaf.remove(&Some(leaf.clone())).unwrap_or_default();
                    draft.parts.push(subgroup(&leaf.1, shares));
                }
                if let Least::Branches(least) = *least {
                    draft.parts.extend((draft.parts.len()..least).map(|_| subgroup("", Vec::new())));
                }
            }
            filling => {
                draft.shares = shares.by_leaf.remove(&own).unwrap_or_default();
                draft.stand_in = if let Filling::StandIn(template) = filling { Some(template) } else { None };
            }
        }
        draft
    }

    pub fn has_begun(&self) -> bool {
        self.shares.iter().any(|share| share.has_begun) || self.parts.iter().any(Draft::has_begun)
    }

    pub fn size(&self) -> usize {
        self.shares.iter().map(Share::size).chain(self.parts.iter().map(Draft::size)).fold(0, usize::saturating_add)
    }

    /// With a seat for each pod that its minimums lack.
    pub fn padded_size(&self) -> usize {
        match self.least {
            Least::Pods(least) if self.parts.is_empty() => self.size().max(least),
            _ if self.parts.is_empty() => self.size(),
            _ => self.parts.iter().map(Draft::padded_size).fold(0, usize::saturating_add),
        }
    }

    /// Lowers each minimum to what is there.
    pub fn ask_no_more(&mut self) {
        if let Least::Pods(least) = self.least {
            self.least = Least::Pods(least.min(self.size()));
        }
        self.parts.iter_mut().for_each(Draft::ask_no_more);
    }

    /// Leaves no minimum in pods above the leaves. If it cannot be met, returns how many pods are there and are needed.
    pub fn fit(&mut self, warnings: &mut Vec<String>) -> Option<(usize, usize)> {
        let group = self.parts.first_mut()?;
        let in_all = match group.least {
            Least::Pods(least) if !group.parts.is_empty() => {
                group.least = Least::All;
                least
            }
            _ => 0,
        };
        if group.usable() >= in_all {
            group.leave_out_short(warnings);
        }
        let wanted = in_all.saturating_sub(group.needs().0);
        let rest =
            [false, true].into_iter().fold(wanted, |rest, at_least| rest.saturating_sub(group.raise(rest, at_least)));
        if let Some(Draft { least: Least::Pods(least), .. }) = group.parts.last_mut() {
            *least += rest;
        }
        let (needed, missing) = self.needs();
        (missing > 0).then(|| (needed - missing, needed))
    }

    /// How many pods make up its minimum, and how many of those are missing.
    fn needs(&self) -> (usize, usize) {
        let mut parts: Vec<_> = self.parts.iter().map(Draft::needs).collect();
        match self.least {
            Least::Pods(least) if self.stand_in.is_some() => return (least, 0),
            Least::Pods(least) if parts.is_empty() => return (least, least.saturating_sub(self.size())),
            Least::All if parts.is_empty() => return (self.size(), 0),
            Least::Branches(least) => {
                parts.sort_by_key(|&(_, missing)| missing);
                parts.truncate(least);
            }
            Least::All | Least::Pods(_) => {}
        }
        parts.into_iter().fold((0, 0), |all, part| (all.0.saturating_add(part.0), all.1.saturating_add(part.1)))
    }

    fn is_complete(&self) -> bool {
        self.needs().1 == 0
    }

    /// The pods that could start.
    fn usable(&self) -> usize {
        match self.parts.is_empty() {
            true if self.is_complete() => self.size(),
            _ => self.parts.iter().map(Draft::usable).fold(0, usize::saturating_add),
        }
    }

    /// A subgroup starts whole, so one that lacks pods has no seats while the others can do without it.
    fn leave_out_short(&mut self, warnings: &mut Vec<String>) {
        if let Least::Branches(_) = self.least
            && self.is_complete()
        {
            for part in self.parts.extract_if(.., |part| !part.is_complete() && !part.has_begun()) {
                let (needed, missing) = part.needs();
                let warning =
                    format!("{} has {} of its {needed} pods, so it is left out", part.title, needed - missing);
                warnings.extend(Some(warning).filter(|_| part.size() > 0));
            }
        }
        self.parts.iter_mut().for_each(|part| part.leave_out_short(warnings));
    }

    /// Asks for more of the pods that are there, and returns how many. With `at_least`, a whole subgroup may be more
    /// than is wanted.
    fn raise(&mut self, wanted: usize, at_least: bool) -> usize {
        let (size, mut gained, mut needed) = (self.size(), 0, self.parts.len());
        match &mut self.least {
            Least::Pods(least) => {
                gained = size.saturating_sub(*least).min(wanted);
                *least += gained;
            }
            Least::Branches(least) => {
                while let Some((next, _)) = self.parts.get(*least).map(Draft::needs)
                    && gained < wanted
                    && (at_least || next <= wanted - gained)
                {
                    (gained, *least) = (gained.saturating_add(next), *least + 1);
                }
                needed = *least;
            }
            Least::All => {}
        }
        let parts = self.parts.iter_mut().take(needed);
        parts.fold(gained, |gained, part| gained + part.raise(wanted.saturating_sub(gained), at_least))
    }

    /// Gives each leaf the seats that its minimum lacks, and drops the parts that have none.
    pub fn pad(&mut self, blank: &Template) {
        self.parts.iter_mut().for_each(|part| part.pad(blank));
        let empty = self.parts.extract_if(.., |part| part.size() == 0).count();
        match self.least {
            Least::Branches(least) => self.least = Least::Branches(least.saturating_sub(empty)),
            Least::Pods(least) if self.size() < least => self.add_seats(least - self.size(), blank),
            _ => {}
        }
    }

    fn add_seats(&mut self, seats: usize, blank: &Template) {
        if self.shares.last().is_none_or(|share| share.source != Source::Pods) {
            let role = Role::of("missing".into(), 0, self.stand_in.unwrap_or(blank).clone(), Stated::default());
            self.shares.push(Share { name: role.name.clone(), roles: vec![role], ..Share::default() });
        }
        for role in self.shares.last_mut().into_iter().flat_map(|share| &mut share.roles) {
            role.size += seats;
            if self.stand_in.is_some() {
                role.start = Start::AfterReady;
            }
        }
    }
}
