//! A workload's rules as the engine's tree of groups.

use std::ops::Range;
use std::sync::Arc;

use closeranks_engine::{Group, Minimum, Preference, Reason, Segment, Tie, Work};

use super::{Role, Start, Workload};
use crate::rules::{Stated, malformed};

impl Workload {
    /// `unbound_by_minimum` tells, for each role, that its pods may start one by one for now.
    pub fn groups(&self, unbound_by_minimum: &[bool]) -> Result<Group, Reason> {
        let grouped = self.grouping.groups(self, unbound_by_minimum);
        grouped.unwrap_or_else(|| self.own_groups(&self.roles, unbound_by_minimum, 0))
    }

    /// All that it says but its roles.
    pub fn without_roles(&self) -> Workload {
        Workload { roles: Vec::new(), ..self.clone() }
    }

    /// The tree that its own rules make of these roles, from the rank `first` on.
    pub(super) fn own_groups(
        &self,
        roles: &[Role],
        unbound_by_minimum: &[bool],
        first: usize,
    ) -> Result<Group, Reason> {
        let (mut groups, mut next) = (Vec::new(), first);
        for (role, &free) in roles.iter().zip(unbound_by_minimum) {
            let mut group = self.role_group(roles, role, next..next + role.count())?;
            if free {
                group.minimum = Minimum::Members(0);
                group.groups.iter_mut().for_each(|copy| copy.minimum = Minimum::All);
            }
            next = group.ranks.end;
            groups.push(group);
        }

        let mut root = self.rules.group(String::new(), first..next);
        let moved = |tie: &Tie| Tie { ranks: first + tie.ranks.start..first + tie.ranks.end, ..tie.clone() };
        root.ties.extend(self.ties.iter().map(moved).filter(|tie| tie.ranks.end <= next));
        root.work = self.work(roles, &self.rules, None);
        let in_turn = roles.iter().any(|role| role.start != Start::AtOnce);
        root.minimum = match self.rules.minimum {
            Some((least, _)) if self.minimum_in_roles && !in_turn && least < groups.len() => Minimum::AnyGroups(least),
            Some((least, _)) if self.minimum_in_roles => Minimum::Groups(least.min(groups.len())),
            _ if unbound_by_minimum.iter().all(|&free| free) => Minimum::All,
            _ => minimum(&self.rules, next - first)?,
        };
        if self.helpers > 0 && self.helpers < groups.len() {
            let computing = groups.split_off(self.helpers);
            let (ranks, segments) = (computing[0].ranks.start..next, std::mem::take(&mut root.segments));
            groups.push(Group { ranks, segments, groups: computing, ..Group::default() });
        }
        Ok(Group { groups, ..root })
    }

    fn role_group(&self, roles: &[Role], role: &Role, ranks: Range<usize>) -> Result<Group, Reason> {
        let mut group = role.rules.group(format!("role {}", role.name), ranks.clone());
        group.work = self.work(roles, &role.rules, Some(role));
        let copy_work = self.work(roles, &role.copy_rules, Some(role));
        group.minimum = minimum(&role.rules, role.count())?;
        let (each, least) = (&role.copy_rules, minimum(&role.copy_rules, role.size)?);
        if role.size == 0 {
            return Ok(group);
        }
        // Segments would replace the rules derived from a layout, which a rule on each Job does not.
        let has_work = self.rules_over(roles).any(|rules| rules.layout.is_some() || rules.model.is_some());
        let plain = least == Minimum::All && each.segments.is_empty() && role.rules.segments.is_empty() && !has_work;
        let any_copies = role.least_copies.filter(|&least| least < role.copies);
        if plain && role.copies > 1 && any_copies.is_none() {
            // A rule on each of many like Jobs is a rule on segments, and reads best as one in reasons.
            let required = each.required.iter().map(|level| (level, true));
            let preferred = each.preferred.iter().filter_map(|preference| match preference {
                Preference::Level(level) => Some((level, false)),
                Preference::None => None,
            });
            let segment = |(level, required): (&closeranks_engine::Name, bool)| Segment {
                size: role.size,
                level: level.clone(),
                required,
            };
            group.segments.extend(required.chain(preferred).map(segment));
        } else if each.places() || least != Minimum::All || copy_work.is_some() || any_copies.is_some() {
            let word = if role.least_copies.is_some() { "replica" } else { "Job" };
            group.minimum = any_copies.map_or(group.minimum, Minimum::AnyGroups);
            let copy = |(at, start): (usize, usize)| Group {
                minimum: least,
                work: copy_work.clone(),
                ..each.group(format!("{word} {}-{at}", role.name), start..start + role.size)
            };
            group.groups = ranks.step_by(role.size).enumerate().map(copy).collect();
        }
        Ok(group)
    }

    /// The work that these rules state. A layout takes the nearest model, and a model stands alone, as data parallelism,
    /// only where the workload has no layout at all.
    pub(super) fn work(&self, roles: &[Role], rules: &Stated, role: Option<&Role>) -> Option<Arc<Work>> {
        let alone = || rules.model.is_some() && self.rules_over(roles).all(|other| other.layout.is_none());
        let layout = rules.layout.or_else(|| alone().then(Default::default))?;
        let roles = roles.iter().filter(|other| role.is_none_or(|role| role.name == other.name));
        let mut nearest =
            [rules].into_iter().chain(roles.flat_map(|role| [&role.rules, &role.copy_rules])).chain([&self.rules]);
        Some(Arc::new(Work { layout, model: nearest.find_map(|rules| rules.model.clone()) }))
    }

    fn rules_over<'a>(&'a self, roles: &'a [Role]) -> impl Iterator<Item = &'a Stated> {
        [&self.rules].into_iter().chain(roles.iter().flat_map(|role| [&role.rules, &role.copy_rules]))
    }
}

fn minimum(rules: &Stated, size: usize) -> Result<Minimum, Reason> {
    match rules.minimum {
        Some((least, key)) if least > size && size > 0 => {
            Err(malformed(key, format!("{key} asks for at least {least} pods, but there are only {size}")))
        }
        Some((least, _)) if least < size => Ok(Minimum::Members(least)),
        _ => Ok(Minimum::All),
    }
}
