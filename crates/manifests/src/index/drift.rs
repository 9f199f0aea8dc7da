//! Compares the nodes' labels with their agents' reports and with one another, and marks the nodes that are in doubt.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use closeranks_engine::text::counted;
use closeranks_engine::{IN_DOUBT, Name, Node, Topology};
use closeranks_fabric::diff::{self, Cover, Drift};
use closeranks_fabric::{Fabric, Host, Level};
use rustc_hash::FxHashMap;
use serde_json::{Value, json};

use super::Index;
use crate::crd::Condition;
use crate::crd::topology_status::{DriftStatus, LevelStatus, TopologyStatus};
use crate::kind::{Key, Kind};
use crate::rules::Dialect;

const LISTED_IN_STATUS: usize = 50;

#[derive(Default)]
pub(super) struct Surveyor {
    reports: BTreeMap<Name, Arc<Host>>,
    is_stale: bool,
    /// A review has been made that [`Index::take_drift`] has not given.
    has_news: bool,
    findings: Vec<Finding>,
    statuses: BTreeMap<Name, Value>,
    /// For each node in doubt, its value of [`IN_DOUBT`].
    doubts: FxHashMap<Name, Name>,
}

/// Drift, with the object that it is about: a Node, or else the Topology.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Finding {
    pub about: Key,
    /// That of a Topology. Kubernetes' own events give a Node's name in its place.
    pub uid: Name,
    pub message: String,
}

impl Surveyor {
    pub fn disturb(&mut self) {
        self.is_stale = true;
    }

    pub fn set_report(&mut self, node: &Name, report: Option<Arc<Host>>) {
        self.is_stale |= self.reports.remove(node) != report;
        self.reports.extend(report.map(|report| (node.clone(), report)));
    }

    pub fn mark(&self, node: &mut Node) {
        if let Some(labels) = self.doubts.get(&node.name) {
            let own = node.labels.iter().map(|(key, value)| (key.clone(), value.clone()));
            node.labels = own.chain([(IN_DOUBT.into(), labels.clone())]).collect();
        }
    }
}

impl Index {
    /// The nodes as their labels place them.
    pub fn fabric(&self, topology: &Topology) -> Fabric {
        let levels = Vec::from_iter(topology.levels().iter().map(Level::from));
        let nodes = self.nodes.values().map(|node| {
            // GPUs that a driver offers as devices are in the world's copy alone.
            let equipped = self.world.node(&node.name).map_or(node, |view| view.node);
            let without_gpus = equipped.allocatable.accelerators() == 0;
            let bare = closeranks_fabric::Node { without_gpus, name: node.name.clone(), ..Default::default() };
            bare.labelled(&levels, &node.labels)
        });
        let nodes = nodes.collect();
        Fabric::new(levels, nodes)
    }

    /// Whether [`take_drift`](Self::take_drift) may have something new to say.
    pub fn may_have_drifted(&self) -> bool {
        self.surveyor.is_stale || self.surveyor.has_news
    }

    /// All the drift that there is now. Costs the number of nodes.
    pub fn take_drift(&mut self) -> &[Finding] {
        self.review_drift();
        self.surveyor.has_news = false;
        &self.surveyor.findings
    }

    /// As of the last review, which [`take_drift`](Self::take_drift) makes if one is due.
    pub fn topology_statuses(&self) -> BTreeMap<Name, Value> {
        self.surveyor.statuses.clone()
    }

    /// Whether a review cannot wait, since placements depend on it.
    pub(super) fn has_doubts_to_review(&self) -> bool {
        self.surveyor.is_stale
            && (!self.surveyor.doubts.is_empty() || self.topologies.own().any(|(_, it)| it.avoids_nodes_in_doubt))
    }

    pub(super) fn review_drift(&mut self) {
        if !std::mem::take(&mut self.surveyor.is_stale) {
            return;
        }
        let found = Fabric::of_hosts(self.surveyor.reports.values().map(|host| &**host), &mut Vec::new());
        let (mut findings, mut statuses) = (Vec::new(), BTreeMap::new());
        let mut doubts = BTreeMap::<Name, BTreeSet<&str>>::new();
        let about_node = |drift: &Drift| {
            let about = Key { kind: Kind::Node, namespace: Name::default(), name: drift.node.clone()? };
            Some(Finding { uid: about.name.clone(), about, message: drift.message.clone() })
        };
        for (name, declared) in self.topologies.own() {
            let base = TopologyStatus {
                observed_generation: declared.generation,
                nodes: self.nodes.len() as i64,
                reporting: self.surveyor.reports.len() as i64,
                ..TopologyStatus::default()
            };
            let topology = match &declared.levels {
                Ok(topology) => topology,
                Err(why) => {
                    statuses.insert(name.clone(), json!(in_state(base, "Invalid", why.clone())));
                    continue;
                }
            };
            let fabric = self.fabric(topology);
            let drift = diff::compare(&fabric, &found, Cover::Reports).drift;
            let about = Key { kind: Kind::Topology, namespace: Name::default(), name: name.clone() };
            findings.extend(drift.iter().map(|drift| {
                let on_topology =
                    || Finding { about: about.clone(), uid: declared.uid.clone(), message: drift.message.clone() };
                about_node(drift).unwrap_or_else(on_topology)
            }));
            // No cable or rack puts a node in another zone.
            let labels = topology.levels().iter().filter(|level| !level.is_geography()).map(|level| &*level.label);
            for node in drift.iter().filter_map(Drift::casts_doubt_on).filter(|_| declared.avoids_nodes_in_doubt) {
                doubts.entry(node.clone()).or_default().extend(labels.clone());
            }
            statuses.insert(name.clone(), json!(status(base, &fabric, &drift)));
        }
        if let Some(choice) =
            self.topologies.choose(Dialect::Native, None).ok().filter(|_| !self.topologies.has_own_default())
        {
            let drift = diff::compare(&self.fabric(&choice.topology), &found, Cover::Reports).drift;
            findings.extend(drift.iter().filter_map(about_node));
        }

        let joined = |(node, labels): (Name, BTreeSet<&str>)| (node, Name::from(Vec::from_iter(labels).join(",")));
        let doubts = FxHashMap::from_iter(doubts.into_iter().map(joined));
        let before = std::mem::replace(&mut self.surveyor.doubts, doubts);
        let now = &self.surveyor.doubts;
        let changed = before.keys().chain(now.keys()).filter(|node| before.get(*node) != now.get(*node));
        BTreeSet::from_iter(changed.cloned()).iter().for_each(|node| self.publish_node(node));
        (self.surveyor.findings, self.surveyor.statuses, self.surveyor.has_news) = (findings, statuses, true);
    }
}

fn status(base: TopologyStatus, fabric: &Fabric, drift: &[Drift]) -> TopologyStatus {
    let listed = drift.iter().take(LISTED_IN_STATUS).map(|drift| DriftStatus {
        kind: drift.kind.code().into(),
        node: drift.node.as_deref().map(str::to_owned),
        level: drift.level.as_deref().map(str::to_owned),
        message: drift.message.chars().take(500).collect(),
    });
    let levels = fabric.levels.iter().zip(fabric.domain_counts());
    let status = TopologyStatus {
        in_doubt: BTreeSet::from_iter(drift.iter().filter_map(Drift::casts_doubt_on)).len() as i64,
        drift_count: drift.len() as i64,
        drift: listed.collect(),
        levels: levels
            .map(|(level, count)| LevelStatus { name: level.name.to_string(), domains: count as i64 })
            .collect(),
        ..base
    };
    match status.drift.first() {
        None => in_state(status, "InStep", String::new()),
        Some(first) => {
            let message = format!("{}; the first: {}", counted(drift.len() as u64, "finding"), first.message);
            in_state(status, "Drifted", message)
        }
    }
}

fn in_state(status: TopologyStatus, state: &str, message: String) -> TopologyStatus {
    let holds = if state == "InStep" { "True" } else { "False" };
    let condition = Condition { r#type: "InStep".into(), status: holds.into(), reason: state.into(), message };
    TopologyStatus { state: state.into(), conditions: vec![condition], ..status }
}
