//! The topology that a gang is placed by.

use std::borrow::Cow;
use std::collections::BTreeSet;

use closeranks_engine::{Gang, GangId, HOST_LABEL, Level, Name, Reason, Topology};
use rustc_hash::FxHashSet;

use super::Index;
use crate::kind::{Key, Kind};
use crate::rules::{Dialect, Stated, clipped, malformed};
use crate::topologies::{Choice, Declared, HYPERNODES};
use crate::workloads::Workload;

impl Index {
    /// Those of every dialect, by their names in the world, or why each is invalid.
    pub fn declared_topologies(&mut self) -> Vec<(Name, Result<Topology, String>)> {
        self.refresh();
        self.topologies.all().map(|(name, levels)| (name, levels.clone())).collect()
    }

    /// The name in the world of the topology of gangs that name none, unless that Topology is invalid.
    pub fn default_topology(&mut self) -> Option<Name> {
        self.refresh();
        let choice = self.topologies.choose(Dialect::Native, None).ok()?;
        self.world.set_topology(choice.name.clone(), choice.topology.into_owned());
        Some(choice.name)
    }

    pub(super) fn set_topology(&mut self, key: &Key, declared: Option<Declared>) {
        let dialect = if key.kind == Kind::KaiTopology { Dialect::Kai } else { Dialect::Native };
        self.declare_topology(dialect, &key.name, declared);
    }

    pub(super) fn declare_topology(&mut self, dialect: Dialect, name: &Name, declared: Option<Declared>) {
        if let Some(name) = self.topologies.set(dialect, name, declared) {
            self.topology_changed(&name);
        }
    }

    pub(super) fn topology_changed(&mut self, name: &Name) {
        self.world.remove_topology(name);
        self.surveyor.disturb();
        self.stale.extend(self.entries.keys().cloned());
    }

    /// The gang comes with the `topology` of its ResourceFlavor, if it has one.
    pub(super) fn topology_for(
        &self,
        gang: &Gang,
        workload: &Workload,
        warnings: &mut Vec<String>,
    ) -> Result<Choice<'_>, Reason> {
        let mut named = workload.all_rules().filter_map(|rules| Some((rules.dialect, rules.topology.as_ref()?)));
        let Some((dialect, name)) = named.next() else { return self.implied_topology(gang, workload, warnings) };
        match named.find(|(_, other)| *other != name) {
            Some((_, other)) => {
                Err(malformed(other, format!("It names two topologies, `{name}` and `{other}`; a gang has one")))
            }
            None => self.topologies.choose(dialect, Some(name)),
        }
    }

    fn implied_topology(
        &self,
        gang: &Gang,
        workload: &Workload,
        warnings: &mut Vec<String>,
    ) -> Result<Choice<'_>, Reason> {
        let dialect = workload.all_rules().filter(|rules| rules.has_placement()).map(|rules| rules.dialect).max();
        let unsized_slices = workload.all_rules().filter_map(|rules| rules.hints.pod_set.unsized_slices.as_ref());
        let levels = BTreeSet::from_iter(workload.all_rules().flat_map(Stated::levels).chain(unsized_slices));
        let has_all = |choice: &Choice| levels.iter().all(|level| choice.topology.depth_of(level).is_some());
        let default =
            self.topologies.choose(if dialect == Some(Dialect::Kai) { Dialect::Kai } else { Dialect::Native }, None);
        // It knows of links and spares, which other schedulers' topologies do not.
        let prefers_own = self.topologies.has_own_default() && default.as_ref().is_ok_and(has_all);
        let hypernodes = || self.topologies.find(Dialect::Volcano, &HYPERNODES.into());
        let is_volcanos = || workload.roles.iter().any(|role| &*role.template.scheduler == "volcano");
        match dialect {
            Some(Dialect::Volcano) => return hypernodes().unwrap_or(default),
            _ if prefers_own => {}
            None | Some(Dialect::Kueue) if !gang.topology.is_empty() => {
                return self.topologies.choose(Dialect::Kueue, Some(&gang.topology));
            }
            None if is_volcanos() => return hypernodes().unwrap_or(default),
            Some(Dialect::Kueue) => {
                let names = self.topologies.names(Dialect::Kueue);
                let listed = names.filter_map(|name| self.topologies.find(Dialect::Kueue, name)?.ok()).find(has_all);
                let found = listed.or(default.ok().filter(has_all));
                let choice = found.map_or_else(|| self.topology_of_labels(&gang.id, &levels), Ok)?;
                if !levels.is_empty() {
                    let name = &choice.name;
                    warnings.push(format!("it has no ResourceFlavor with a topologyName; the topology {name} is used"));
                }
                return Ok(choice);
            }
            Some(Dialect::Labels) if !default.as_ref().is_ok_and(has_all) => {
                return self.topology_of_labels(&gang.id, &levels);
            }
            _ => {}
        }
        let choice = default?;
        if dialect == Some(Dialect::Kai) {
            warnings.push(format!(
                "it names a level but no kai.scheduler/topology, which KAI would ignore; topology `{}` is used",
                choice.name
            ));
        }
        let unknown = levels.iter().find(|level| choice.topology.depth_of(level).is_none());
        if let Some((level, other)) = unknown.and_then(|level| Some((level, self.topologies.having(level)?))) {
            warnings.push(format!(
                "Topology `{other}` has the level `{level}`; call it `default`, or name it in closeranks.dev/topology"
            ));
        }
        Ok(choice)
    }

    /// These node labels as levels. The fewer values one has, the wider it is taken to be.
    fn topology_of_labels(&self, id: &GangId, labels: &BTreeSet<&Name>) -> Result<Choice<'_>, Reason> {
        let mut counted = Vec::new();
        for &label in labels.iter().filter(|label| ****label != *HOST_LABEL) {
            let values = self.nodes.values().filter_map(|node| node.labels.get(label));
            // One label has nothing to be ordered against.
            let values = FxHashSet::from_iter(values.take(if labels.len() > 1 { usize::MAX } else { 1 })).len();
            if values == 0 {
                self.policies.on_labels.borrow_mut().insert(id.clone());
                let what = format!("nodes with the label `{}`, which no node has", clipped(label));
                return Err(Reason::Awaiting { culprit: label.clone(), what });
            }
            counted.push((values, label));
        }
        counted.sort();
        let levels = counted.iter().map(|&(_, label)| Level::new(label.clone(), label.clone())).collect();
        let topology =
            Topology::new(levels).map_err(|why| malformed("", format!("Its levels make no topology: {why}")))?;
        let names = Vec::from_iter(counted.iter().map(|(_, label)| &***label));
        Ok(Choice { name: format!("of the labels {}", names.join(", ")).into(), topology: Cow::Owned(topology) })
    }
}
