//! A PodCliqueSet in files, as the PodGangs that Grove would make of it: one for each replica.
//!
//! Grove makes further gangs of the replicas of a scaling group beyond its minimum, which start only after the first.
//! Here they are optional parts of the first.

use closeranks_engine::{MAX_MEMBERS, Preference, Reason};
use serde::Deserialize;

use super::grove::{CLIQUE, Pack};
use super::spec::repeated;
use super::{Branch, Filling, Least, Record, Sorting, Spec, items, named};
use crate::api::{Meta, PodSpec, PodTemplate, Strings};
use crate::reader::Reader;
use crate::rules::{Stated, clipped, malformed};
use crate::workloads::Role;

#[derive(Deserialize)]
pub(super) struct CliqueSet {
    #[serde(default)]
    metadata: Meta,
    spec: SetSpec,
}

#[derive(Deserialize)]
struct SetSpec {
    replicas: Option<u32>,
    template: SetTemplate,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct SetTemplate {
    cliques: Vec<Clique>,
    priority_class_name: Option<String>,
    topology_constraint: Option<Constraint>,
    pod_clique_scaling_groups: Option<Vec<ScalingGroup>>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Clique {
    name: String,
    labels: Strings,
    annotations: Strings,
    topology_constraint: Option<Constraint>,
    spec: CliqueSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct CliqueSpec {
    replicas: Option<u32>,
    min_available: Option<u32>,
    pod_spec: PodSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct ScalingGroup {
    name: String,
    clique_names: Vec<String>,
    replicas: Option<u32>,
    min_available: Option<u32>,
    topology_constraint: Option<Constraint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Constraint {
    pack: Option<Pack>,
    pack_domain: Option<String>,
}

pub(super) fn read(CliqueSet { metadata, spec: mut set }: CliqueSet, reader: &mut Reader) -> (Record, Meta) {
    let leaves: Vec<_> =
        set.template.cliques.drain(..).filter_map(|clique| leaf(clique, &metadata.name, reader)).collect();
    let mut spec = Spec { sorting: Sorting::ByName(CLIQUE), ..Spec::of(&metadata, Branch::default()) };
    let terms = &mut spec.head.rules;
    *terms = Stated::read(&metadata);
    terms.priority_class = named(&set.template.priority_class_name).or(terms.priority_class.take());
    spec.head.uid = None;
    let gang = |replica: u32| {
        let name = format!("{}-{replica}", metadata.name);
        let root = Branch::whole(Least::All, stated(&set.template.topology_constraint), branches(&name, &set, &leaves));
        (name.into(), Spec { root, ..spec.clone() })
    };
    let held = match mistake(&set, &leaves) {
        Some(mistake) => [(format!("{}-0", metadata.name).into(), spec.clone().refused(mistake))].into(),
        None => (0..set.replicas.unwrap_or(1)).map(gang).collect(),
    };
    (Record { held, ..Record::default() }, metadata)
}

fn leaf(mut clique: Clique, set: &str, reader: &mut Reader) -> Option<Branch> {
    let size = clique.spec.replicas.unwrap_or(1).max(1);
    let least = Least::Pods(clique.spec.min_available.unwrap_or(size) as usize);
    let by_grove = [("app.kubernetes.io/part-of", set), ("app.kubernetes.io/managed-by", "grove-operator")];
    clique.labels.extend(by_grove.map(|(key, value)| (key.to_owned(), value.to_owned())));
    let metadata = Meta { labels: clique.labels, annotations: clique.annotations, ..Meta::default() };
    let role = Role::new(&clique.name, size, &PodTemplate { metadata, spec: clique.spec.pod_spec }, reader)?;
    let branch = Branch::new("clique", &clique.name, least, stated(&clique.topology_constraint));
    Some(Branch { filling: Filling::Declared(Box::new(role), None), ..branch })
}

/// Leaves are named as Grove names its PodCliques, so that any pods in the input find theirs.
fn branches(gang: &str, set: &SetSpec, leaves: &[Branch]) -> Vec<Branch> {
    let groups = items(&set.template.pod_clique_scaling_groups);
    let copy = |leaf: &Branch, within: &str| {
        let (mut copy, name) = (leaf.clone(), format!("{within}{}", leaf.name));
        if let Filling::Declared(role, _) = &mut copy.filling {
            role.name = name.as_str().into();
        }
        Branch { name: format!("{gang}-{name}").into(), title: format!("clique {name}"), ..copy }
    };
    let has = |group: &ScalingGroup, leaf: &Branch| group.clique_names.iter().any(|name| **name == *leaf.name);
    let scaled = |group: &ScalingGroup| {
        let replica = |at: u32| {
            let name = format!("{}-{at}", group.name);
            let cliques = leaves.iter().filter(|leaf| has(group, leaf)).map(|leaf| copy(leaf, &format!("{name}-")));
            let branch = Branch::new("replica", &name, Least::All, stated(&group.topology_constraint));
            Branch { branches: cliques.collect(), ..branch }
        };
        let least = Least::Branches(group.min_available.unwrap_or(1) as usize);
        let branches = (0..group.replicas.unwrap_or(1)).map(replica).collect();
        Branch { branches, ..Branch::new("scaling group", &group.name, least, Stated::default()) }
    };
    let alone = leaves.iter().filter(|leaf| !groups.iter().any(|group| has(group, leaf)));
    alone.map(|leaf| copy(leaf, "")).chain(groups.iter().map(scaled)).collect()
}

fn mistake(set: &SetSpec, leaves: &[Branch]) -> Option<Reason> {
    let groups = items(&set.template.pod_clique_scaling_groups);
    let grouped = || groups.iter().flat_map(|group| group.clique_names.iter().map(String::as_str));
    if let Some(name) = repeated(leaves.iter().map(|leaf| &*leaf.name)).or_else(|| repeated(grouped())) {
        return Some(malformed("cliques", format!("It lists the clique `{}` twice", clipped(name))));
    }
    if let Some(name) = grouped().find(|&name| leaves.iter().all(|leaf| *leaf.name != *name)) {
        return Some(malformed(
            "cliqueNames",
            format!("A scaling group names `{}`, which is no clique", clipped(name)),
        ));
    }
    let too_few = |leaf: &&Branch| match (&leaf.filling, leaf.least) {
        (Filling::Declared(role, _), Least::Pods(least)) => least > role.size,
        _ => false,
    };
    let short = groups.iter().find(|group| group.min_available.unwrap_or(1) > group.replicas.unwrap_or(1));
    if let Some(name) = leaves.iter().find(too_few).map(|leaf| &*leaf.name).or(short.map(|group| &*group.name)) {
        return Some(malformed("minAvailable", format!("`{}` has fewer replicas than minAvailable", clipped(name))));
    }
    let copies = |group: &ScalingGroup| u64::from(group.replicas.unwrap_or(1)) * group.clique_names.len().max(1) as u64;
    let each = groups.iter().map(copies).fold(leaves.len().max(1) as u64, u64::saturating_add);
    (each.saturating_mul(set.replicas.unwrap_or(1).into()) > MAX_MEMBERS as u64)
        .then(|| malformed("replicas", format!("Its replicas have more than {MAX_MEMBERS} cliques between them")))
}

/// Grove's domains are taken for the levels of the same names.
fn stated(constraint: &Option<Constraint>) -> Stated {
    let Some(Constraint { pack, pack_domain }) = constraint else { return Stated::default() };
    Stated {
        required: pack.as_ref().and_then(|pack| named(&pack.required)).or(named(pack_domain)),
        preferred: pack.as_ref().and_then(|pack| named(&pack.preferred)).map(Preference::Level),
        obstacle: pack.as_ref().and_then(Pack::mistake),
        ..Stated::default()
    }
}
