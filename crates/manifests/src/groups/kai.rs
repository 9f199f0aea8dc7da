//! KAI's PodGroup: a flat list of subgroups that name their parents.

use closeranks_engine::{Preference, Reason};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::Deserialize;

use super::joins::{has_uid, tag};
use super::spec::repeated;
use super::{Branch, GroupKind, Join, Least, Record, Sorting, Spec, named};
use crate::api::Meta;
use crate::rules::{Dialect, Stated, Strays, clipped, malformed};

const GROUP: &str = "pod-group-name";
const SUBGROUP: &str = "kai.scheduler/subgroup-name";
const DEEPEST: usize = 32;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodGroup {
    metadata: Meta,
    spec: GroupSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupSpec {
    min_member: Option<u32>,
    min_sub_group: Option<u32>,
    queue: Option<String>,
    priority_class_name: Option<String>,
    preemptibility: Option<String>,
    topology_constraint: Option<Constraint>,
    sub_groups: Option<Vec<SubGroup>>,
    /// As KAI's own guide has spelt it.
    subgroups: Option<Vec<SubGroup>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SubGroup {
    name: String,
    parent: Option<String>,
    min_member: Option<u32>,
    min_sub_group: Option<u32>,
    topology_constraint: Option<Constraint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Constraint {
    topology: Option<String>,
    required_topology_level: Option<String>,
    preferred_topology_level: Option<String>,
    #[serde(flatten)]
    strays: Strays,
}

/// KAI writes `pg-<owner>-<uid>` on the pods that it groups itself. Their owners are read instead.
pub(super) fn join(meta: &Meta) -> Option<Join> {
    let name = meta.annotations.get(GROUP)?.trim();
    let is_written = !(name.is_empty() || (name.starts_with("pg-") && has_uid(name)));
    is_written.then(|| Join::object(GroupKind::Kai, name, tag(meta, SUBGROUP)))
}

pub(super) fn read(PodGroup { metadata, spec: group }: PodGroup) -> (Record, Meta) {
    let mut spec = Spec::of(&metadata, Branch::default());
    let terms = &mut spec.head.rules;
    terms.foreign_queue = named(&group.queue).map(|queue| (Dialect::Kai, queue)).or(terms.foreign_queue.take());
    terms.priority_class = named(&group.priority_class_name).or(terms.priority_class.take());
    match named(&group.preemptibility).as_deref() {
        Some("preemptible") => terms.preemptible = Some(true),
        Some("non-preemptible") => terms.preemptible = Some(false),
        Some(other) => terms.warnings.push(format!(
            "its preemptibility `{}` is ignored; there are preemptible and non-preemptible",
            clipped(other)
        )),
        None => {}
    }
    if group.sub_groups.is_none() && group.subgroups.is_some() {
        terms.warnings.push("`subgroups` is read as `subGroups`; a cluster keeps only that spelling".into());
    }
    // What an API server has stored has passed the checks of its own release of KAI.
    let mut tree = Tree { is_stored: !metadata.resource_version.is_empty(), ..Tree::default() };
    match tree.root(&group) {
        Ok(root) => {
            spec.sorting = if root.branches.is_empty() { Sorting::Flat } else { Sorting::ByName(SUBGROUP) };
            spec.root = root;
        }
        Err(mistake) => spec.refuse(Some(mistake)),
    }
    spec.head.rules.warnings.extend(tree.warnings);
    (Record::of(spec), metadata)
}

#[derive(Default)]
struct Tree<'a> {
    /// By the name of their parent, which is empty for the root.
    children: FxHashMap<&'a str, Vec<&'a SubGroup>>,
    is_stored: bool,
    warnings: Vec<String>,
}

impl<'a> Tree<'a> {
    fn root(&mut self, group: &'a GroupSpec) -> Result<Branch, Reason> {
        let all = group.sub_groups.as_deref().or(group.subgroups.as_deref()).unwrap_or_default();
        if let Some(name) = repeated(all.iter().map(|sub| &*sub.name)) {
            return Err(malformed("subGroups", format!("Two of its subgroups are called `{}`", clipped(name))));
        }
        let names: FxHashSet<_> = all.iter().map(|sub| &*sub.name).collect();
        for sub in all {
            let (name, parent) = (clipped(&sub.name), sub.parent.as_deref().unwrap_or_default());
            if sub.name.is_empty() || !(self.is_stored || is_dns_label(&sub.name)) {
                let problem =
                    format!("A subgroup's name has only lower-case letters, digits and dashes, unlike `{name}`");
                return Err(malformed("subGroups", problem));
            }
            if !parent.is_empty() && !names.contains(parent) {
                let problem = format!("Subgroup `{name}` has the parent `{}`, which is no subgroup", clipped(parent));
                return Err(malformed("parent", problem));
            }
            self.children.entry(parent).or_default().push(sub);
        }
        let branches = self.below("", 0)?;
        if let Some(stranded) = self.children.keys().min() {
            let problem = format!("The parents of subgroup `{}` go round in a circle", clipped(stranded));
            return Err(malformed("parent", problem));
        }
        let least = match (group.min_member, group.min_sub_group) {
            (Some(1..), Some(_)) => {
                return Err(malformed("minSubGroup", "It has both minMember and minSubGroup; it may have one".into()));
            }
            (_, Some(least)) => self.any("it", least, &branches),
            (Some(least), None) if branches.is_empty() => Least::Pods(least as usize),
            // With subgroups, KAI goes by their minimums alone.
            _ => Least::All,
        };
        Ok(Branch::whole(least, stated(&group.topology_constraint), branches))
    }

    fn below(&mut self, parent: &str, depth: usize) -> Result<Vec<Branch>, Reason> {
        if depth > DEEPEST {
            return Err(malformed("parent", format!("Its subgroups are nested more than {DEEPEST} deep")));
        }
        let children = self.children.remove(parent).unwrap_or_default();
        children.into_iter().map(|sub| self.branch(sub, depth)).collect()
    }

    fn branch(&mut self, sub: &SubGroup, depth: usize) -> Result<Branch, Reason> {
        let (branches, name) = (self.below(&sub.name, depth + 1)?, clipped(&sub.name));
        let is_leaf = branches.is_empty();
        let mistake = match (sub.min_member, sub.min_sub_group) {
            (_, Some(_)) if is_leaf => Some(("minSubGroup", "has no subgroups, so it may not have minSubGroup")),
            (None, _) if is_leaf => Some(("subGroups", "has no subgroups, so it needs minMember")),
            (Some(1..), _) if !is_leaf => {
                Some(("minMember", "has subgroups, so it may have minSubGroup but not minMember"))
            }
            _ => None,
        };
        match mistake {
            Some((_, what)) if self.is_stored => self.warnings.push(format!("subgroup `{name}` {what}")),
            Some((key, what)) => return Err(malformed(key, format!("Subgroup `{name}` {what}"))),
            None => {}
        }
        let least = match sub.min_sub_group {
            _ if is_leaf => Least::Pods(sub.min_member.unwrap_or(1) as usize),
            Some(least) => self.any(&format!("subgroup `{name}`"), least, &branches),
            None => Least::All,
        };
        Ok(Branch { branches, ..Branch::new("subgroup", &sub.name, least, stated(&sub.topology_constraint)) })
    }

    fn any(&mut self, who: &str, least: u32, branches: &[Branch]) -> Least {
        let has = branches.len();
        if least as usize > has {
            self.warnings.push(format!("{who} has minSubGroup {least} and only {has} subgroups, so it needs them all"));
        }
        if least as usize >= has { Least::All } else { Least::Branches(least as usize) }
    }
}

fn stated(constraint: &Option<Constraint>) -> Stated {
    let Some(constraint) = constraint else { return Stated::default() };
    Stated {
        dialect: Dialect::Kai,
        topology: named(&constraint.topology),
        required: named(&constraint.required_topology_level),
        preferred: named(&constraint.preferred_topology_level).map(Preference::Level),
        obstacle: constraint
            .strays
            .mistake("topologyConstraint", &["topology", "requiredTopologyLevel", "preferredTopologyLevel"]),
        ..Stated::default()
    }
}

fn is_dns_label(name: &str) -> bool {
    let is_plain = |byte: u8| byte.is_ascii_lowercase() || byte.is_ascii_digit() || byte == b'-';
    name.len() <= 63 && name.trim_matches('-') == name && name.bytes().all(is_plain)
}
