//! What the engine is told after the devices of a placement could not be found, so that it does not come back.

use std::collections::BTreeSet;
use std::sync::Arc;

use closeranks_engine::{
    Bond, Confinement, GangId, HOST_LABEL, Name, Placement, Relation, Requirement, Shape, Subject, Test, crowd,
};

use super::gauges::{Need, selections};
use super::{Devices, Index};
use crate::devices::{Ask, Device, Reach};

type Asks = Vec<Arc<Ask>>;

/// Of one gang. They last until it is placed, or devices are freed or change.
#[derive(Default)]
pub(super) struct Bars {
    /// The nodes on which its pods with these claims did not fit.
    nodes: Vec<(Asks, BTreeSet<Name>)>,
    /// Its pods with these two sets of claims wanted the same devices, so they get different nodes.
    clashes: Vec<[Asks; 2]>,
}

/// A node, the member that did not fit there, and all the members that were to be there.
pub(super) struct Failure<'a> {
    pub node: &'a Name,
    pub need: &'a Need,
    pub all: Vec<&'a Need>,
}

impl Bars {
    /// Told of a freed device's node, or `None` if it has several. Returns whether any bar has ended.
    pub fn lift(&mut self, freed_on: Option<&Name>) -> bool {
        let before = self.nodes.len() + std::mem::take(&mut self.clashes).len();
        self.nodes.retain(|(_, nodes)| freed_on.is_some_and(|node| !nodes.contains(node)));
        self.nodes.len() < before
    }

    pub fn is_empty(&self) -> bool {
        self.nodes.is_empty() && self.clashes.is_empty()
    }

    pub fn apply(&self, id: &GangId, asks: &Asks, shape: &mut Shape) {
        for (_, nodes) in self.nodes.iter().filter(|(own, _)| own == asks) {
            let others = Requirement { subject: Subject::NodeName, test: Test::NotIn(nodes.iter().cloned().collect()) };
            let what = "enough free devices for all the claims of its pods".into();
            shape.filter.confinements.push(Confinement { what, terms: vec![vec![others]] });
        }
        for (at, clash) in self.clashes.iter().enumerate() {
            let Some(side) = clash.iter().position(|own| own == asks) else { continue };
            let [own, other] = [side, 1 - side].map(|side| crowd(&format!("{id} clash {at}.{side}")));
            let what = "its other pods, which want the same devices".into();
            shape.requests.set(&own, 1);
            shape.filter.relations.push(Relation { bond: Bond::Apart, crowd: other, key: HOST_LABEL.into(), what });
        }
    }
}

impl Index {
    /// Every node counts the devices that it shares with others as its own. So where those ran out, the other nodes that
    /// reach them are taken out too, except those that were served.
    pub(super) fn bar(&mut self, placement: &Placement, failures: &[Failure]) {
        let Devices { gangs, catalogue, .. } = &mut self.devices;
        let Some(bars) = gangs.get_mut(&placement.gang).map(|claimant| &mut claimant.bars) else { return };
        let matches = |need: &Need, device: &Device| {
            selections(&need.asks).any(|own| catalogue.selected.get(own).is_some_and(|s| s.verdict(device).is_some()))
        };
        let (known, mut exhausted) = (bars.clashes.len(), Vec::<(Reach, usize)>::new());
        for Failure { node, need, all } in failures {
            let mut devices = self.nodes.get(*node).map(|own| catalogue.on(node, &own.labels)).unwrap_or_default();
            devices.retain(|device| matches(need, device));
            let (local, far): (Vec<_>, Vec<_>) = devices.iter().partition(|device| device.reach.node().is_some());
            let rivals = all.iter().filter(|other| other.asks != need.asks && local.iter().any(|d| matches(other, d)));
            let mut clashes = rivals.map(|other| [need.asks.clone(), other.asks.clone()]);
            if let Some(clash) = clashes.find(|clash| !bars.clashes[..known].contains(clash)) {
                bars.clashes.extend(Some(clash).filter(|clash| !bars.clashes.contains(clash)));
                continue;
            }
            let at = bars.nodes.iter().position(|(asks, _)| *asks == need.asks).unwrap_or_else(|| {
                bars.nodes.push((need.asks.clone(), BTreeSet::new()));
                bars.nodes.len() - 1
            });
            bars.nodes[at].1.insert(Name::clone(node));
            for device in far {
                exhausted.extend(Some((device.reach.clone(), at)).filter(|own| !exhausted.contains(own)));
            }
        }
        let placed: BTreeSet<_> = placement.assignments.iter().map(|assignment| &assignment.node).collect();
        for (reach, at) in exhausted {
            let others = self.nodes.values().filter(|node| !placed.contains(&node.name));
            let reaching = others.filter(|node| reach.includes(&node.name, &node.labels));
            bars.nodes[at].1.extend(reaching.map(|node| node.name.clone()));
        }
    }
}
