//! The Topology objects that exist, and which of them a gang means.

use std::borrow::Cow;
use std::collections::BTreeMap;

use closeranks_engine::text::nearest;
use closeranks_engine::{Figures, Level, Link, Name, Reason, Topology};
use closeranks_fabric::labels::LabelCounts;

use crate::api::{KaiTopologySpec, Meta};
use crate::crd::{FiguresSpec, LevelSpec, LinkSpec, TopologySpec};
use crate::rules::{Dialect, clipped, malformed};

/// The name of the one topology that Volcano's HyperNodes make.
pub(crate) const HYPERNODES: &str = "hypernodes";
const DEFAULT: &str = "default";
/// No object's name has spaces, so this cannot clash with one.
const INFERRED: &str = "inferred from node labels";

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Declared {
    /// The error completes the sentence "the Topology is invalid: …".
    pub levels: Result<Topology, String>,
    pub avoids_nodes_in_doubt: bool,
    /// Known for closeranks' own.
    pub uid: Name,
    pub generation: i64,
}

impl From<Result<Topology, String>> for Declared {
    fn from(levels: Result<Topology, String>) -> Self {
        Declared { levels, avoids_nodes_in_doubt: false, uid: Name::default(), generation: 0 }
    }
}

impl Declared {
    pub fn native(meta: &Meta, spec: &TopologySpec) -> Self {
        let level = |level: &LevelSpec| {
            let name = level.name.as_deref().unwrap_or(&level.node_label);
            let LevelSpec { bandwidth, oversubscription, efficiency, .. } = *level;
            let stated = FiguresSpec { bandwidth, latency: level.latency.clone(), oversubscription, efficiency };
            Ok(Level {
                required: level.required.unwrap_or(false),
                link: match level.link {
                    Some(LinkSpec::Nvlink) => Link::Nvlink,
                    Some(LinkSpec::Efa) => Link::Efa,
                    _ => Link::Network,
                },
                figures: figures(&stated).map_err(|why| format!("in level `{}`, {why}", clipped(name)))?,
                slice_nodes: level.slice_nodes,
                ..Level::new(name, level.node_label.as_str())
            })
        };
        let levels = spec.levels.iter().map(level).collect::<Result<_, String>>().and_then(|levels| {
            let cluster =
                figures(&spec.cluster.clone().unwrap_or_default()).map_err(|why| format!("in cluster, {why}"))?;
            Ok(Declared::of(levels).levels?.with_cluster_figures(cluster))
        });
        let avoids_nodes_in_doubt = spec.avoid_nodes_in_doubt.unwrap_or(false);
        Declared { levels, avoids_nodes_in_doubt, uid: meta.uid.as_str().into(), generation: meta.generation }
    }

    pub fn kai(spec: &KaiTopologySpec) -> Self {
        let levels = spec.levels.iter().map(|level| {
            let alias = level.alias.as_deref().filter(|alias| !alias.is_empty());
            Level::new(alias.unwrap_or(&level.node_label), level.node_label.as_str())
        });
        Declared::of(levels.collect())
    }

    pub fn broken(why: &str) -> Self {
        Err(why.to_owned()).into()
    }

    fn of(levels: Vec<Level>) -> Self {
        Topology::new(levels).map_err(|error| error.to_string()).into()
    }
}

fn figures(level: &FiguresSpec) -> Result<Figures, String> {
    let within = |what: &str, value: Option<f64>, least: f64, most: f64| match value {
        Some(value) if !(least..=most).contains(&value) => {
            Err(format!("{what} must be from {least} to {most}, not {value}"))
        }
        _ => Ok(value),
    };
    let latency = level.latency.as_deref().map(|text| {
        let micros = text.trim().parse::<jiff::SignedDuration>().map(|latency| latency.as_secs_f64() * 1e6);
        let micros = micros.ok().filter(|micros| (0.0..=60e6).contains(micros));
        micros.ok_or_else(|| format!("latency must be a duration such as 5us or 75ms, not `{}`", clipped(text)))
    });
    Ok(Figures {
        bandwidth_gb_s: within("bandwidth, in GB/s for each GPU,", level.bandwidth, 0.001, 1e6)?,
        latency_us: latency.transpose()?,
        oversubscription: within("oversubscription", level.oversubscription, 1.0, 1e6)?,
        efficiency: within("efficiency", level.efficiency, 0.001, 1.0)?,
    })
}

/// The topology that a gang is placed by.
pub(crate) struct Choice<'a> {
    /// Its name in the world.
    pub name: Name,
    pub topology: Cow<'a, Topology>,
}

#[derive(Default)]
pub(crate) struct Topologies {
    declared: BTreeMap<(Dialect, Name), Declared>,
    pub counts: LabelCounts,
    inferred: Topology,
}

impl Topologies {
    /// Adds, replaces or removes one. If that changed anything, returns its name in the world.
    pub fn set(&mut self, dialect: Dialect, name: &Name, declared: Option<Declared>) -> Option<Name> {
        let key = (dialect, name.clone());
        let before = match declared.clone() {
            Some(declared) => self.declared.insert(key, declared),
            None => self.declared.remove(&key),
        };
        (before != declared).then(|| world_name(dialect, name))
    }

    pub fn names(&self, dialect: Dialect) -> impl Iterator<Item = &Name> {
        self.declared.keys().filter(move |key| key.0 == dialect).map(|key| &key.1)
    }

    /// closeranks' own.
    pub fn own(&self) -> impl Iterator<Item = (&Name, &Declared)> {
        self.declared.iter().filter(|(key, _)| key.0 == Dialect::Native).map(|(key, declared)| (&key.1, declared))
    }

    /// Of every dialect, by their names in the world.
    pub fn all(&self) -> impl Iterator<Item = (Name, &Result<Topology, String>)> {
        self.declared.iter().map(|((dialect, name), declared)| (world_name(*dialect, name), &declared.levels))
    }

    /// The name of a Topology that has this level.
    pub fn having(&self, level: &str) -> Option<&Name> {
        let has_it =
            |declared: &Declared| declared.levels.as_ref().is_ok_and(|levels| levels.depth_of(level).is_some());
        self.declared.iter().find(|(_, declared)| has_it(declared)).map(|(key, _)| &key.1)
    }

    /// Infers the levels again from the counts. If they changed, returns their name in the world.
    pub fn infer(&mut self) -> Option<Name> {
        let inferred = self.counts.topology();
        (std::mem::replace(&mut self.inferred, inferred) != self.inferred).then(|| INFERRED.into())
    }

    pub fn has_own_default(&self) -> bool {
        self.names(Dialect::Native).any(|name| &**name == DEFAULT)
    }

    pub fn find(&self, dialect: Dialect, name: &Name) -> Option<Result<Choice<'_>, Reason>> {
        Some(match &self.declared.get(&(dialect, name.clone()))?.levels {
            Ok(topology) => Ok(Choice { name: world_name(dialect, name), topology: Cow::Borrowed(topology) }),
            Err(why) => Err(malformed("", format!("Topology `{name}` is invalid: {why}"))),
        })
    }

    /// A name means the Topology of the rule's own dialect, else another's. With no name: closeranks' or KAI's that is
    /// called `default`, else KAI's only one, else the inferred levels.
    pub fn choose(&self, dialect: Dialect, name: Option<&Name>) -> Result<Choice<'_>, Reason> {
        let wanted = name.cloned().unwrap_or_else(|| DEFAULT.into());
        let others = [Dialect::Kueue, Dialect::Volcano].into_iter().filter(|_| &*wanted != DEFAULT);
        let mut dialects = [dialect, Dialect::Native, Dialect::Kai].into_iter().chain(others);
        let only = self.names(Dialect::Kai).next().filter(|_| name.is_none() && self.names(Dialect::Kai).count() == 1);
        match dialects.find_map(|dialect| self.find(dialect, &wanted)).or_else(|| self.find(Dialect::Kai, only?)) {
            Some(found) => found,
            None if &*wanted == DEFAULT => {
                Ok(Choice { name: INFERRED.into(), topology: Cow::Borrowed(&self.inferred) })
            }
            None => {
                let nearest = nearest(&wanted, self.declared.keys().map(|key| &*key.1)).map(Name::from);
                Err(Reason::UnknownTopology { name: wanted, nearest })
            }
        }
    }
}

fn world_name(dialect: Dialect, name: &Name) -> Name {
    match dialect {
        Dialect::Native | Dialect::Labels => name.clone(),
        Dialect::Kai => format!("kai.scheduler/{name}").into(),
        Dialect::Kueue => format!("kueue.x-k8s.io/{name}").into(),
        Dialect::Volcano => format!("topology.volcano.sh/{name}").into(),
    }
}
