//! Grove's PodGang. Grove itself lifts its pods' gates, and those of a scaled gang only once the base gang has nodes.

use closeranks_engine::Reason;
use serde::Deserialize;

use super::joins::tag;
use super::spec::repeated;
use super::{Branch, GroupKind, Join, Least, Record, Sorting, Spec, by_label, items, named};
use crate::api::Meta;
use crate::rules::{Stated, Strays, clipped, malformed};

const GANG: &str = "grove.io/podgang";
pub(super) const CLIQUE: &str = "grove.io/podclique";

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct PodGang {
    metadata: Meta,
    spec: GangSpec,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GangSpec {
    podgroups: Option<Vec<Clique>>,
    topology_constraint: Option<Constraint>,
    topology_constraint_group_configs: Option<Vec<Config>>,
    priority_class_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Clique {
    name: String,
    min_replicas: u32,
    topology_constraint: Option<Constraint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Config {
    name: String,
    pod_group_names: Vec<String>,
    topology_constraint: Option<Constraint>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Constraint {
    pack_constraint: Option<Pack>,
    #[serde(flatten)]
    strays: Strays,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Pack {
    pub required: Option<String>,
    pub preferred: Option<String>,
    #[serde(flatten)]
    strays: Strays,
}

impl Pack {
    pub fn mistake(&self) -> Option<Reason> {
        self.strays.mistake("topologyConstraint", &["required", "preferred"])
    }
}

pub(super) fn join(meta: &Meta) -> Option<Join> {
    Some(Join::object(GroupKind::PodGang, tag(meta, GANG)?, tag(meta, CLIQUE)))
}

pub(super) fn read(PodGang { metadata, spec: gang }: PodGang) -> (Record, Meta) {
    let mut spec = Spec::of(&metadata, Branch::default());
    // Grove passes the PodCliqueSet's queue on in the labels. Its rules name node labels, and so need no Topology.
    let own = Stated::read(&metadata);
    spec.head.rules = Stated { topology: own.topology.clone().filter(|_| own.places()), ..own };
    spec.head.rules.priority_class = named(&gang.priority_class_name).or(spec.head.rules.priority_class.take());
    match branches(&gang) {
        Ok(branches) => {
            spec.root = Branch::whole(Least::All, stated(&gang.topology_constraint), branches);
            spec.sorting = Sorting::ByName(CLIQUE);
        }
        Err(mistake) => spec.refuse(Some(mistake)),
    }
    (Record::of(spec), metadata)
}

fn branches(gang: &GangSpec) -> Result<Vec<Branch>, Reason> {
    let cliques = items(&gang.podgroups);
    if cliques.is_empty() {
        return Err(Reason::Awaiting { culprit: "podgroups".into(), what: "its PodGang to list podgroups".into() });
    }
    if let Some(name) = repeated(cliques.iter().map(|clique| &*clique.name)) {
        return Err(malformed("podgroups", format!("Two of its podgroups are called `{}`", clipped(name))));
    }
    let leaf = |clique: &Clique| {
        Branch::new(
            "clique",
            &clique.name,
            Least::Pods(clique.min_replicas as usize),
            stated(&clique.topology_constraint),
        )
    };
    let mut alone: Vec<_> = cliques.iter().map(leaf).collect();
    let mut together = Vec::new();
    for config in items(&gang.topology_constraint_group_configs) {
        let mut branch = Branch::new("group", &config.name, Least::All, stated(&config.topology_constraint));
        for name in &config.pod_group_names {
            let at = alone.iter().position(|leaf| *leaf.name == **name).ok_or_else(|| {
                let (config, name) = (clipped(&config.name), clipped(name));
                let problem =
                    format!("Its group `{config}` names `{name}`, which is no podgroup or is in another group");
                malformed("podGroupNames", problem)
            })?;
            branch.branches.push(alone.remove(at));
        }
        together.extend(Some(branch).filter(|branch| !branch.branches.is_empty()));
    }
    alone.extend(together);
    Ok(alone)
}

fn stated(constraint: &Option<Constraint>) -> Stated {
    let Some(Constraint { pack_constraint: pack, strays }) = constraint else { return Stated::default() };
    let obstacle = strays.mistake("topologyConstraint", &["packConstraint"]).or_else(|| pack.as_ref()?.mistake());
    let stated = pack.as_ref().map(|pack| by_label(named(&pack.required), named(&pack.preferred)));
    Stated { obstacle, ..stated.unwrap_or_default() }
}
