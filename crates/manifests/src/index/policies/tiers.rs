//! Keeps nodes labelled by the HyperNodes that they are in, and gives Volcano's rules the levels that they mean.

use std::collections::BTreeMap;

use closeranks_engine::{Gang, Group, Name, Node, Preference, Reason};

use super::{Index, awaiting};
use crate::policies::hypernodes::{LABEL, Tree};
use crate::policies::{PolicyKind, Record};
use crate::rules::volcano::LOWEST_TIER;
use crate::rules::{Dialect, Stated, malformed};
use crate::topologies::{Declared, HYPERNODES};
use crate::workloads::Workload;

#[derive(Default)]
pub(super) struct Tiers {
    pub is_stale: bool,
    /// Empty if there is a fault.
    tree: Tree,
    fault: Option<String>,
    /// The nodes that are in two HyperNodes.
    contested: BTreeMap<Name, String>,
}

impl Tiers {
    pub fn place(&mut self, name: &Name, node: Option<&mut Node>) {
        let before = self.contested.remove(name);
        if let Some(node) = node {
            let own = || node.labels.iter().filter(|(key, _)| !key.starts_with(LABEL));
            let added = self.tree.labels(name, &node.labels).unwrap_or_else(|why| {
                self.contested.insert(name.clone(), why);
                Vec::new()
            });
            if !added.is_empty() || own().count() < node.labels.iter().count() {
                node.labels = own().map(|(key, value)| (key.clone(), value.clone())).chain(added).collect();
            }
        }
        self.is_stale |= before.as_ref() != self.contested.get(name);
    }

    fn is_usable(&self) -> bool {
        self.fault().is_none() && !self.tree.is_empty()
    }

    fn fault(&self) -> Option<&String> {
        self.fault.as_ref().or(self.contested.values().next())
    }
}

impl Index {
    /// A change of HyperNodes costs a pass over the nodes, once a cycle. A change of a node costs only itself.
    pub(super) fn review_tiers(&mut self) {
        if !self.policies.tiers.is_stale {
            return;
        }
        let hypernodes = self.policies.all(PolicyKind::HyperNode).filter_map(|(key, record)| match record {
            Record::HyperNode(hypernode) => Some(Ok((&key.name, hypernode))),
            Record::Broken(why) => Some(Err(format!("in `{}`, {why}", key.name))),
            _ => None,
        });
        let tree = hypernodes.collect::<Result<_, _>>().and_then(|all| Tree::new(&all));
        let fault = tree.as_ref().map_err(String::clone).and_then(Tree::topology).err();
        let tree = tree.ok().filter(|_| fault.is_none()).unwrap_or_default();
        let (mut tiers, mut moved) = (Tiers { tree, fault, ..Tiers::default() }, Vec::new());
        for (name, node) in &mut self.nodes {
            let before = node.labels.clone();
            tiers.place(name, Some(node));
            moved.extend((node.labels != before).then(|| name.clone()));
        }
        moved.sort();
        moved.iter().for_each(|name| self.publish_node(name));
        let declared = tiers.is_usable().then(|| Declared::from(tiers.tree.topology()));
        self.policies.tiers = Tiers { is_stale: false, ..tiers };
        self.declare_topology(Dialect::Volcano, &HYPERNODES.into(), declared);
        self.stale_pending();
    }

    pub(super) fn settle_tiers(
        &self,
        gang: &mut Gang,
        workload: &Workload,
        warnings: &mut Vec<String>,
    ) -> Result<(), Reason> {
        let rules = workload.all_rules().filter(|rules| rules.dialect == Dialect::Volcano);
        let words = Vec::from_iter(rules.flat_map(Stated::levels));
        if words.is_empty() {
            return Ok(());
        }
        let tiers = &self.policies.tiers;
        let is_usable = tiers.is_usable();
        let default = self.topologies.choose(Dialect::Native, None);
        let is_level = |word: &Name| default.as_ref().is_ok_and(|choice| choice.topology.depth_of(word).is_some());
        rename(&mut gang.root, &|word| match words.contains(&word) {
            true if is_usable => tiers.tree.level(word).or(Some(word.clone())),
            // With no tiers, a soft rule asks for nothing that is not done anyway, and a hard one holds the gang back.
            true if !is_level(word) => None,
            _ => Some(word.clone()),
        });
        let is_known = |word: &Name| **word == *LOWEST_TIER || is_level(word);
        match (tiers.fault(), words.iter().find(|word| !is_usable && !is_known(word))) {
            (why, None) => {
                warnings.extend(why.map(|why| format!("the HyperNodes are invalid, and are not used: {why}")));
                Ok(())
            }
            (Some(why), Some(_)) => Err(malformed("", format!("The HyperNodes are invalid: {why}"))),
            (None, Some(word)) => Err(awaiting(word, format!("HyperNodes, without which there is no {word}"))),
        }
    }
}

/// A rule whose level gets no new name is dropped.
fn rename(group: &mut Group, new_name: &impl Fn(&Name) -> Option<Name>) {
    let renamed = |level: &mut Name| new_name(level).map(|name| *level = name).is_some();
    group.required = group.required.as_ref().and_then(new_name);
    group.preferred.take_if(|preference| match preference {
        Preference::Level(level) => !renamed(level),
        Preference::None => false,
    });
    group.segments.retain_mut(|segment| renamed(&mut segment.level));
    group.ties.retain_mut(|tie| renamed(&mut tie.level));
    group.groups.iter_mut().for_each(|group| rename(group, new_name));
}
