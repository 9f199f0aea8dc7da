//! A Topology, and the node labels that it refers to.

use std::collections::BTreeMap;

use closeranks_engine::Name;
use serde_json::{Value, json};

use super::plain;
use crate::model::{Fabric, Level, Node};

/// closeranks writes no label but these.
pub const OWN_PREFIX: &str = "topology.closeranks.dev/";
/// An annotation of the Topology: for each label value that had to be changed, the name that it stands for, as JSON.
pub(crate) const NAMES: &str = "closeranks.dev/domain-names";

impl Level {
    /// The label that it was read from, or else closeranks' own.
    pub fn key(&self) -> Name {
        self.label.clone().unwrap_or_else(|| format!("{OWN_PREFIX}{}", plain(&self.name)).into())
    }
}

impl Fabric {
    /// Has every level use closeranks' own label.
    pub fn forget_labels(&mut self) {
        self.levels.iter_mut().for_each(|level| level.label = None);
    }
}

/// `keys` are those of the fabric's levels.
pub fn labels(keys: &[Name], node: &Node) -> BTreeMap<Name, Name> {
    keys.iter().zip(&node.path).filter_map(|(key, name)| Some((key.clone(), plain(name.as_ref()?).into()))).collect()
}

pub fn topology(fabric: &Fabric, name: &str) -> Value {
    let level = |level: &Level| {
        let mut spec = json!({"name": level.name, "nodeLabel": level.key()});
        if level.is_nvlink {
            spec["link"] = "nvlink".into();
        }
        spec
    };
    let names = rustc_hash::FxHashSet::from_iter(fabric.nodes.iter().flat_map(|node| node.path.iter().flatten()));
    let changed = BTreeMap::from_iter(
        names.into_iter().map(|name| (plain(name), name)).filter(|(value, name)| **value != ***name),
    );
    let mut metadata = json!({"name": name});
    if !changed.is_empty() {
        metadata["annotations"] = json!({NAMES: json!(changed).to_string()});
    }
    let spec = json!({"levels": Vec::from_iter(fabric.levels.iter().map(level))});
    json!({"apiVersion": "closeranks.dev/v1alpha1", "kind": "Topology", "metadata": metadata, "spec": spec})
}

/// The Topology, and then each Node with nothing but its labels.
pub fn objects<'a>(fabric: &'a Fabric, name: &str) -> impl Iterator<Item = Value> + use<'a> {
    let keys = Vec::from_iter(fabric.levels.iter().map(Level::key));
    let node = move |node: &Node| json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": node.name, "labels": labels(&keys, node)}});
    [topology(fabric, name)].into_iter().chain(fabric.nodes.iter().map(node))
}
