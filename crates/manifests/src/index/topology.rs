//! The topology that a gang is placed by.

use closeranks_engine::{GangId, Reason};

use super::Index;
use crate::kind::{Key, Kind};
use crate::rules::{Dialect, Stated, malformed};
use crate::topologies::{Choice, Declared};
use crate::workloads::Workload;

impl Index {
    pub(super) fn set_topology(&mut self, key: &Key, declared: Option<Declared>) {
        let dialect = if key.kind == Kind::KaiTopology { Dialect::Kai } else { Dialect::Native };
        if let Some(name) = self.topologies.set(dialect, &key.name, declared) {
            self.topology_changed(&name);
        }
    }

    pub(super) fn topology_for(
        &self,
        _id: &GangId,
        workload: &Workload,
        warnings: &mut Vec<String>,
    ) -> Result<Choice<'_>, Reason> {
        let mut named = workload.all_rules().filter_map(|rules| Some((rules.dialect, rules.topology.as_ref()?)));
        let Some((dialect, name)) = named.next() else {
            let dialect = workload.all_rules().filter(|rules| rules.places()).map(|rules| rules.dialect).max();
            let choice = self.topologies.choose(dialect.unwrap_or_default(), None)?;
            if dialect == Some(Dialect::Kai) {
                warnings.push(format!(
                    "it names a level but no kai.scheduler/topology, which KAI would ignore; topology `{}` is used",
                    choice.name
                ));
            }
            let unknown =
                workload.all_rules().flat_map(Stated::levels).find(|level| choice.topology.depth_of(level).is_none());
            if let Some((level, other)) = unknown.and_then(|level| Some((level, self.topologies.having(level)?))) {
                warnings.push(format!(
                    "Topology `{other}` has the level `{level}`; call it `default`, or name it in closeranks.dev/topology"
                ));
            }
            return Ok(choice);
        };
        match named.find(|(_, other)| *other != name) {
            Some((_, other)) => {
                Err(malformed(other, format!("It names two topologies, `{name}` and `{other}`; a gang has one")))
            }
            None => self.topologies.choose(dialect, Some(name)),
        }
    }
}
