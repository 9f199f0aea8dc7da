//! The resources and labels that the nodes have, for telling a slip from something that the cluster lacks.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::text::nearest;
use closeranks_engine::{Name, Node, Shape, Subject, Test, is_accelerator};

use crate::devices::BY_CLAIM;
use crate::rules::clipped;

pub(super) struct Vocabulary {
    resources: BTreeSet<Name>,
    labels: BTreeMap<Name, BTreeSet<Name>>,
}

impl Vocabulary {
    pub fn of<'a>(nodes: impl Iterator<Item = &'a Node>) -> Self {
        let mut known = Vocabulary { resources: BTreeSet::new(), labels: BTreeMap::new() };
        for node in nodes {
            known.resources.extend(node.allocatable.iter().map(|(resource, _)| resource.clone()));
            for (key, value) in node.labels.iter() {
                known.labels.entry(key.clone()).or_default().insert(value.clone());
            }
        }
        known
    }

    /// Says so if no node has the label, with the nearest that some node has.
    pub fn lacks_label(&self, key: &str) -> Option<String> {
        let missing = !self.labels.contains_key(key);
        missing.then(|| format!("no node has the label `{}`{}", clipped(key), suggestion(key, self.labels.keys())))
    }

    pub fn lacks_resource(&self, name: &str) -> Option<String> {
        let missing = !self.resources.contains(name);
        missing.then(|| format!("no node has the resource `{}`{}", clipped(name), suggestion(name, &self.resources)))
    }

    /// The first thing that these pods ask for and no node has.
    pub fn lacks(&self, shape: &Shape) -> Option<String> {
        // What claims come to is counted in devices, which no node lists as its own.
        let has_claims = shape.requests.real().any(|(name, _)| name.contains(BY_CLAIM));
        let mut own = shape
            .requests
            .real()
            .filter(|(name, _)| !(has_claims && (name.contains(BY_CLAIM) || is_accelerator(name))));
        if let Some(slip) = own.find_map(|(name, _)| self.lacks_resource(name)) {
            return Some(slip);
        }
        // Of several terms one may be meant for another cluster, so only a lone term is judged.
        let lone_term = shape.filter.any.iter().filter(|terms| terms.len() == 1).flatten().flatten();
        shape.filter.all.iter().chain(lone_term).find_map(|requirement| {
            let (Subject::Label(key), Test::In(wanted)) = (&requirement.subject, &requirement.test) else {
                return None;
            };
            let Some(values) = self.labels.get(key) else { return self.lacks_label(key) };
            let first = wanted.first().filter(|_| !wanted.iter().any(|value| values.contains(value)))?;
            Some(format!("no node has `{}` as its `{}`{}", clipped(first), clipped(key), suggestion(first, values)))
        })
    }
}

fn suggestion<'a>(word: &str, known: impl IntoIterator<Item = &'a Name>) -> String {
    let near = nearest(word, known.into_iter().map(|name| &**name));
    near.map_or(String::new(), |meant| format!("; did you mean `{meant}`?"))
}
