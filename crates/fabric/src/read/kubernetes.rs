//! Nodes, by a Topology among them or else by their well-known labels.

use std::collections::BTreeMap;

use closeranks_documents::{Error, read_str};
use closeranks_engine::{GPU_PRODUCT_LABELS, HOST_LABEL, Labels, Link, MAX_LEVELS, Name, is_accelerator};
use serde::Deserialize;
use serde_json::Value;

use super::text_map::TextMap;
use super::{Input, Names, Source};
use crate::labels::{LabelCounts, PLACEHOLDERS, names_nvlink, names_switch};
use crate::model::{Fabric, Flaw, Level, Node};
use crate::write::kubernetes::{NAMES, OWN_PREFIX};
use crate::{Host, REPORT, clipped, some_of};

const TIER: &str = "fabric.topograph.run/tier-";
const SUB_DOMAIN: &str = "accelerator.topograph.run/sub-domain";

#[derive(Default, Deserialize)]
#[serde(default)]
pub struct Object {
    metadata: Meta,
    spec: Spec,
    status: Status,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Meta {
    name: String,
    labels: TextMap,
    annotations: BTreeMap<String, String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Spec {
    #[serde(rename = "providerID")]
    provider_id: String,
    levels: Vec<LevelSpec>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct LevelSpec {
    #[serde(alias = "alias")]
    name: String,
    node_label: String,
    link: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Status {
    allocatable: BTreeMap<String, Value>,
}

struct Declared {
    name: String,
    levels: Vec<Level>,
    /// For each label value that had to be changed, the name that it stands for.
    names: BTreeMap<String, String>,
}

/// Gathers the Nodes and Topologies of a cluster, in any order.
#[derive(Default)]
pub struct Cluster {
    nodes: BTreeMap<Name, (Node, Labels)>,
    topologies: Vec<Declared>,
    reports: Vec<Host>,
    unreadable_reports: Vec<(Name, String)>,
    names: Names,
}

impl Cluster {
    pub fn add_node(&mut self, Object { metadata, spec, status }: Object) {
        let name = Name::from(metadata.name);
        match metadata.annotations.get(REPORT).map(|text| Host::from_report(text)) {
            Some(Ok(host)) => self.reports.push(Host { name: Some(name.clone()), ..host }),
            Some(Err(why)) => self.unreadable_reports.push((name.clone(), why)),
            None => {}
        }
        let has_gpus = status
            .allocatable
            .iter()
            .any(|(resource, amount)| is_accelerator(resource) && *amount != "0" && *amount != 0);
        let alias = spec.provider_id.rsplit('/').next().filter(|id| !id.is_empty() && **id != *name).map(Name::from);
        let node =
            Node { alias, without_gpus: !status.allocatable.is_empty() && !has_gpus, ..Node::new(name, Vec::new()) };
        self.add_labelled(node, metadata.labels.iter());
    }

    pub(super) fn add_labelled<'a>(&mut self, node: Node, labels: impl Iterator<Item = (&'a str, &'a str)>) {
        // Feature discovery writes dozens for each node, and none is about the network.
        let labels = labels.filter(|(key, value)| !key.starts_with("feature.node.") && !PLACEHOLDERS.contains(value));
        let labels = labels.map(|(key, value)| (self.names.of(key), self.names.of(value))).collect();
        self.nodes.insert(node.name.clone(), (node, labels));
    }

    /// closeranks' own, KAI's or Kueue's.
    pub fn add_topology(&mut self, Object { metadata, spec, .. }: Object, is_own: bool) {
        let level = |level: LevelSpec| Level {
            name: if level.name.is_empty() { &level.node_label } else { &level.name }.as_str().into(),
            // The others' Topologies have no way to say so.
            is_nvlink: if is_own { level.link == "nvlink" } else { names_nvlink(&level.node_label) },
            label: Some(level.node_label.into()),
        };
        let levels = spec.levels.into_iter().filter(|level| level.node_label != HOST_LABEL).map(level).collect();
        let names =
            metadata.annotations.get(NAMES).and_then(|text| serde_json::from_str(text).ok()).unwrap_or_default();
        self.topologies
            .insert(if is_own { 0 } else { self.topologies.len() }, Declared { name: metadata.name, levels, names });
    }

    pub fn has_topology(&self, name: &str) -> bool {
        self.topologies.iter().any(|it| it.name == name)
    }

    /// A node's labels under closeranks' own prefix.
    pub fn own_labels(&self, node: &str) -> BTreeMap<Name, Name> {
        let labels = self.nodes.get(node).into_iter().flat_map(|(_, labels)| labels.iter());
        labels.filter(|(key, _)| key.starts_with(OWN_PREFIX)).map(|(key, value)| (key.clone(), value.clone())).collect()
    }

    /// With no paths, in the order of their names.
    pub fn nodes(&self) -> Vec<Node> {
        Fabric::new(Vec::new(), self.nodes.values().map(|(node, _)| node.clone()).collect()).nodes
    }

    /// By the Topology of that name; or else the one called `default`, the only one, or the well-known labels.
    pub fn finish(self, wanted: Option<&str>) -> Result<Source, String> {
        let mut source = Source { reports: self.reports, ..Source::default() };
        let named = self.topologies.iter().find(|it| it.name == wanted.unwrap_or("default"));
        let names = || some_of(self.topologies.iter().map(|it| &it.name));
        let declared = match (named, wanted, &self.topologies[..]) {
            (Some(declared), ..) | (None, None, [declared]) => Some(declared),
            (None, Some(name), [_, ..]) => {
                return Err(format!("there is no Topology `{}`, only {}", clipped(name), names()));
            }
            (None, None, [_, ..]) => {
                source.notes.push(format!(
                    "no Topology is called `default`, so well-known labels are used; --topology chooses among {}",
                    names()
                ));
                None
            }
            (None, _, []) => None,
        };
        declared.iter().for_each(|it| source.tell("topology", &it.name));
        let levels =
            declared.map_or_else(|| well_known(self.nodes.values().map(|(_, labels)| labels)), |it| it.levels.clone());
        if levels.len() > MAX_LEVELS
            || (1..levels.len()).any(|at| levels[..at].iter().any(|it| it.name == levels[at].name))
        {
            return Err(format!("there may be {MAX_LEVELS} levels, each with a name of its own"));
        } else if levels.is_empty() {
            source
                .notes
                .push("no node has a label that is known to describe the network, and there is no Topology".into());
        }
        if let Some((_, why)) = self.unreadable_reports.first() {
            source.notes.push(format!(
                "the report of {} is ignored: {why}",
                some_of(self.unreadable_reports.iter().map(|it| &it.0))
            ));
        }
        let nodes = self.nodes.into_values().map(|(node, labels)| {
            let mut node = node.labelled(&levels, &labels);
            for name in node.path.iter_mut().flatten() {
                declared
                    .and_then(|it| it.names.get(&**name))
                    .into_iter()
                    .for_each(|meant| *name = meant.as_str().into());
            }
            node
        });
        let nodes = nodes.collect();
        Ok(Source { fabric: Some(Fabric::new(levels, nodes)), ..source })
    }
}

impl Node {
    /// With the path that these labels give it, and what CoreWeave's say is wrong with its links.
    pub fn labelled(self, levels: &[Level], labels: &Labels) -> Node {
        let path =
            levels.iter().map(|level| labels.get(level.label.as_ref()?).filter(|value| !value.is_empty()).cloned());
        let differs = |what: &str, current: &str, expected: &str| {
            let (current, expected) = (labels.get(current)?, labels.get(expected)?);
            (current != expected)
                .then(|| format!("its labels give its {what} as {current}, where {expected} is expected"))
        };
        let flaws = [
            differs("leaves", "ib.coreweave.cloud/leaves.current", "ib.coreweave.cloud/leaves.expected")
                .map(Flaw::Miscabled),
            differs("ports", "ib.coreweave.cloud/ports.current", "ib.coreweave.cloud/ports.expected")
                .map(Flaw::Degraded),
            differs("speed", "ib.coreweave.cloud/speed.current", "ib.coreweave.cloud/speed.expected")
                .map(Flaw::Degraded),
        ];
        let model = GPU_PRODUCT_LABELS.iter().find_map(|key| labels.get(key)).cloned();
        Node { path: path.collect(), flaws: flaws.into_iter().flatten().collect(), model, ..self }
    }
}

/// Those that the scheduler would infer, with Topograph's at any depth, and the switches named from the node outward.
fn well_known<'a>(nodes: impl Iterator<Item = &'a Labels>) -> Vec<Level> {
    let mut counts = LabelCounts::default();
    let mut keys = rustc_hash::FxHashSet::<&str>::default();
    for labels in nodes {
        counts.count(labels, 1);
        keys.extend(labels.iter().map(|(key, _)| &**key).filter(|key| key.starts_with(TIER) || *key == SUB_DOMAIN));
    }
    let mut levels = Vec::from_iter(counts.topology().levels().iter().map(Level::from));
    let has = |label: &str| keys.contains(label);
    let label = |level: &Level| level.label.clone().unwrap_or_default();
    if let Some(top) = levels.iter().position(|level| label(level).starts_with(TIER)) {
        let deeper = (0..MAX_LEVELS).map(|tier| format!("{TIER}{tier}")).filter(|key| !names_switch(key) && has(key));
        deeper.for_each(|key| levels.insert(top, Level { label: Some(key.into()), ..Level::named("") }));
    }
    let switches = levels.iter_mut().rev().filter(|level| level.name.is_empty() || names_switch(&label(level)));
    switches.enumerate().for_each(|(tier, level)| level.name = Level::of_switches(tier).name);
    levels.extend(has(SUB_DOMAIN).then(|| Level {
        name: "sub-domain".into(),
        is_nvlink: true,
        label: Some(SUB_DOMAIN.into()),
    }));
    levels
}

impl From<&closeranks_engine::Level> for Level {
    fn from(level: &closeranks_engine::Level) -> Level {
        Level { name: level.name.clone(), is_nvlink: level.link == Link::Nvlink, label: Some(level.label.clone()) }
    }
}

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let mut cluster = Cluster::default();
    read_str(input.file, input.text, &mut |document| {
        match (document.kind(), document.api_version()) {
            ("Node", "v1") => cluster.add_node(document.parse(&mut Vec::new())?),
            ("Topology", version) => {
                cluster.add_topology(document.parse(&mut Vec::new())?, version.starts_with("closeranks.dev/"))
            }
            _ => {}
        }
        Ok(())
    })?;
    cluster.finish(input.options.topology.as_deref()).map_err(|why| input.error(0, why))
}
