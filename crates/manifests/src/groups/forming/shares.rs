//! Sorts owners' roles, and loose pods, into the leaves of a group.

use std::collections::BTreeMap;
use std::ops::Range;

use closeranks_engine::{Name, Reason, Tie};
use rustc_hash::FxHashMap;

use super::loose::loose_shares;
use super::roles::{limited, position, role_of, slice, templates};
use super::{Joiner, Party, Place, Setting};
use crate::groups::{Branch, Filling, Sorting, Spec};
use crate::kind::Key;
use crate::membership::Owner;
use crate::pod::Phase;
use crate::rules::{Stated, clipped, malformed, worst};
use crate::selector::selects;
use crate::template::Template;
use crate::workloads::{Progress, Role, Runs, Sizing, Workload};

/// A leaf's name and, below a split, the values that its pods have. `None` is beside the group, outside its rules.
pub(super) type Leaf = Option<(Name, Name)>;

/// Roles that stay together in one leaf.
#[derive(Default)]
pub(super) struct Share {
    pub source: Source,
    /// Its owner's name, and what messages call that.
    pub name: Name,
    pub title: String,
    /// The rules over all its roles.
    pub head: Workload,
    pub roles: Vec<Role>,
    pub runs: Option<Runs>,
    /// Each with its role.
    pub pods: Vec<(Key, usize, Place)>,
    pub has_begun: bool,
    /// For a part of an owner: its party, and its first rank there.
    pub origin: Option<(usize, usize)>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(super) enum Source {
    /// One role, as large as its pods are many.
    #[default]
    Pods,
    Owner,
    Group,
}

/// An owner's rules on ranks of its own that are in several leaves.
pub(super) struct Span {
    pub party: usize,
    pub title: String,
    pub ranks: Range<usize>,
    pub rules: Stated,
    /// By its owner's ranks.
    pub ties: Vec<Tie>,
}

#[derive(Default)]
pub(super) struct Shares {
    pub by_leaf: BTreeMap<Leaf, Vec<Share>>,
    pub spans: Vec<Span>,
    pub obstacle: Option<Reason>,
    pub warnings: Vec<String>,
}

struct Sorter<'a> {
    spec: &'a Spec,
    setting: &'a Setting<'a>,
    leaves: FxHashMap<&'a str, &'a Branch>,
    loose: BTreeMap<Leaf, Vec<(Joiner<'a>, &'a Stated)>>,
    shares: Shares,
}

impl Share {
    pub fn size(&self) -> usize {
        self.roles.iter().map(Role::count).fold(0, usize::saturating_add)
    }

    pub fn seat(&mut self, pod: &Joiner, role: usize, copy: u32, index: Option<u32>) {
        self.has_begun |= pod.has_node && pod.phase == Phase::Active;
        self.pods.push((pod.key.clone(), role, Place { role: Name::default(), copy, index }));
    }
}

impl Shares {
    pub fn sort(spec: &Spec, parties: &[Party], setting: &Setting) -> Shares {
        let leaves = spec.root.walk().filter(|branch| branch.branches.is_empty()).map(|leaf| (&*leaf.name, leaf));
        let mut sorter =
            Sorter { spec, setting, leaves: leaves.collect(), loose: BTreeMap::new(), shares: Shares::default() };
        let none = Stated::default();
        for (at, party) in parties.iter().enumerate() {
            if party.workload.is_some_and(|workload| sorter.add_owner(at, party, workload)) {
                continue;
            }
            for pod in &party.pods {
                let role = party.workload.and_then(|workload| role_of(workload, pod).map(|at| &workload.roles[at]));
                let rules = match &pod.seat.owner {
                    Owner::Pods(tags) => &tags.rules,
                    Owner::Object { .. } => role.map_or(&none, |role| &role.rules),
                };
                // A pod that is on its way out may name a subgroup that has gone already.
                let before = (!pod.is_member()).then(|| sorter.shares.obstacle.clone());
                let leaf = sorter.leaf(&pod.seat.template);
                sorter.shares.obstacle = before.unwrap_or(sorter.shares.obstacle.take());
                sorter.loose.entry(leaf).or_default().push((*pod, rules));
            }
        }
        for branch in spec.root.walk() {
            if let Filling::Declared(role, runs) = &branch.filling {
                sorter.add_declared(branch, role, *runs);
            }
        }
        for (leaf, pods) in std::mem::take(&mut sorter.loose).into_iter().filter(|_| !spec.declares()) {
            sorter.shares.by_leaf.entry(leaf).or_default().extend(loose_shares(pods));
        }
        sorter.shares
    }
}

impl Sorter<'_> {
    fn refuse(&mut self, reason: Reason) {
        self.shares.obstacle = worst([self.shares.obstacle.take(), Some(reason)]);
    }

    fn leaf(&mut self, template: &Template) -> Leaf {
        let join = template.joins.group.as_deref();
        let (key, name) = match self.spec.sorting {
            Sorting::Flat => return Some((self.spec.root.name.clone(), Name::default())),
            Sorting::ByName(key) => (key, join?.leaf.clone().unwrap_or_default()),
            Sorting::ByGroup => ("schedulingGroup", join?.name.clone()),
            Sorting::BySelector => return Some(self.selected(template)),
        };
        if self.leaves.contains_key(&*name) {
            return Some((name, Name::default()));
        }
        // Grove and Volcano remove the pods of a part that they have removed.
        if !self.spec.declares() {
            let problem = match self.spec.root.walk().find(|branch| branch.name == name) {
                _ if name.is_empty() => format!("It has subgroups, so each of its pods needs {key} to name one"),
                Some(inner) => format!("A pod's {key} names {}, which has subgroups; it must name one", inner.title),
                None => format!("A pod's {key} names `{}`, which is not a part of its group", clipped(&name)),
            };
            self.refuse(malformed(key, problem));
        }
        None
    }

    fn selected(&mut self, template: &Template) -> (Name, Name) {
        let labels = &template.traits.labels;
        for branch in &self.spec.root.branches {
            let Filling::Split(split) = &branch.filling else { continue };
            if !selects(&split.selector, labels) {
                continue;
            }
            match split.keys.iter().map(|key| labels.get(key).map(|v| &**v).ok_or(key)).collect::<Result<Vec<_>, _>>() {
                Ok(values) => return (branch.name.clone(), values.join(",").into()),
                Err(key) if !split.selector.is_empty() => {
                    let warning = format!("pods without the label {key} are in no subgroup of {}", branch.title);
                    self.shares.warnings.extend(Some(warning).filter(|new| self.shares.warnings.last() != Some(new)));
                }
                Err(_) => {}
            }
        }
        let is_task = |name: &Name| self.leaves.get(&**name).is_some_and(|leaf| leaf.filling == Filling::Joined);
        let task = template.joins.group.as_ref().and_then(|join| join.leaf.clone()).filter(is_task);
        (task.unwrap_or_default(), Name::default())
    }

    /// Returns whether its roles could be sorted whole, or in runs. If not, its pods must be taken one by one.
    fn add_owner(&mut self, at: usize, party: &Party, workload: &Workload) -> bool {
        let mut workload = workload.clone();
        let mut pods = vec![Vec::new(); workload.roles.len()];
        party.pods.iter().for_each(|pod| role_of(&workload, pod).into_iter().for_each(|role| pods[role].push(pod)));
        if let (Sizing::Surge, Some(role), Some(pods)) = (workload.sizing, workload.roles.last_mut(), pods.last()) {
            role.size = role.size.max(pods.iter().filter(|pod| pod.phase == Phase::Active).count());
            // Once it runs, only its group says how many pods it needs.
            let runs = pods.iter().any(|pod| pod.has_node);
            workload.rules.minimum = workload.rules.minimum.or(runs.then_some((1, "replicas")));
        }
        let is_named = workload.roles.iter().flat_map(templates).any(|(_, template)| template.joins.group.is_some());
        let cuts = workload.roles.iter().zip(&pods).map(|(role, pods)| self.cut(role, pods, is_named));
        let cuts = cuts.collect::<Option<Vec<_>>>().filter(|_| !party.is_divided || party.pods.is_empty());
        let (name, title) = (party.id.name.clone(), format!("{} {}", party.id.kind, party.id.name));
        let span = |ranks, rules: &Stated, ties: &[Tie]| {
            let rules = Stated { minimum: None, ..rules.clone() };
            Span { party: at, title: title.clone(), ranks, rules, ties: ties.to_vec() }
        };
        let Some(cuts) = cuts.filter(|_| !self.spec.declares()) else {
            self.shares.spans.push(span(0..workload.size(), &workload.rules, &workload.ties));
            return false;
        };

        let share = |first| Share {
            source: Source::Owner,
            name: name.clone(),
            title: title.clone(),
            origin: Some((at, first)),
            ..Share::default()
        };
        let mut leaves = cuts.iter().flatten().map(|(_, leaf)| leaf);
        let leaf = leaves.next().cloned().flatten();
        if !party.is_divided && leaves.all(|other| *other == leaf) {
            let mut whole = Share { head: workload.without_roles(), ..share(0) };
            for (role, pod) in pods.iter().enumerate().flat_map(|(role, pods)| pods.iter().map(move |pod| (role, pod)))
            {
                whole.seat(pod, role, pod.seat.copy, pod.seat.index);
            }
            whole.roles = limited(workload);
            self.shares.by_leaf.entry(leaf).or_default().push(whole);
            return true;
        }

        let (mut first, mut spans) = (0, vec![span(0..workload.size(), &workload.rules, &workload.ties)]);
        for ((role, pods), cuts) in limited(workload).iter().zip(&pods).zip(cuts) {
            if cuts.len() > 1 {
                spans.push(span(first..first + role.count(), &role.rules, &[]));
            }
            if cuts.len() > 1 && role.copies == 1 {
                spans.push(span(first..first + role.count(), &role.copy_rules, &[]));
            }
            for (ranks, leaf) in cuts.into_iter().filter(|(_, leaf)| leaf.is_some() || !party.is_divided) {
                let mut part = Share { roles: vec![slice(role, &ranks)], ..share(first + ranks.start) };
                let is_here = |pod: &&&Joiner| ranks.len() == role.count() || ranks.contains(&position(role, pod));
                for pod in pods.iter().filter(is_here) {
                    let copies_before = if role.copies > 1 { ranks.start / role.size.max(1) } else { 0 };
                    part.seat(pod, 0, pod.seat.copy.saturating_sub(copies_before as u32), pod.seat.index);
                }
                self.shares.by_leaf.entry(leaf).or_default().push(part);
            }
            first += role.count();
        }
        self.shares.spans.extend(spans);
        true
    }

    /// The runs of a role that are in one leaf each. Its pods tell that best, since controllers add labels.
    fn cut(&mut self, role: &Role, pods: &[&Joiner], is_named: bool) -> Option<Vec<(Range<usize>, Leaf)>> {
        let mut of_pods = BTreeMap::new();
        for pod in pods.iter().filter(|pod| pod.is_member() && (self.setting.names_it)(&pod.seat.template)) {
            let leaf = self.leaf(&pod.seat.template);
            if *of_pods.entry(role.variant_at(position(role, pod))).or_insert_with(|| leaf.clone()) != leaf {
                return None;
            }
        }
        let mut cuts: Vec<(Range<usize>, Leaf)> = Vec::new();
        for (variant, (from, template)) in templates(role).enumerate() {
            let to = role.variants.get(variant).map_or(role.count(), |(to, _)| role.count().min(*to));
            if from >= to && role.count() > 0 {
                continue;
            }
            // Where a controller names the group on the pods alone, those still to come will name it too.
            let joins = (self.setting.names_it)(template) || !is_named;
            let leaf = of_pods.remove(&variant).unwrap_or_else(|| joins.then(|| self.leaf(template)).flatten());
            match cuts.last_mut() {
                Some((ranks, last)) if *last == leaf => ranks.end = to,
                _ => cuts.push((from..to, leaf)),
            }
        }
        let is_indexed = !matches!(role.progress, Progress::Counted { .. });
        let in_copies = cuts.iter().all(|(ranks, _)| ranks.start.is_multiple_of(role.size));
        (cuts.len() == 1 || if role.copies == 1 { is_indexed } else { in_copies }).then_some(cuts)
    }

    fn add_declared(&mut self, branch: &Branch, role: &Role, runs: Option<Runs>) {
        let leaf = Some((branch.name.clone(), Name::default()));
        let mut share = Share { source: Source::Group, roles: vec![role.clone()], runs, ..Share::default() };
        for (pod, _) in self.loose.remove(&leaf).unwrap_or_default() {
            let Some(join) = &pod.seat.template.joins.group else { continue };
            let uids = join.maker.as_ref().and_then(|maker| maker.uid.as_ref()).zip(self.spec.head.uid.as_ref());
            // Those of an earlier owner of the same name are no members.
            if uids.is_none_or(|(stated, own)| stated == own) {
                share.seat(&pod, 0, 0, join.index);
            }
        }
        self.shares.by_leaf.entry(leaf).or_default().push(share);
    }
}
