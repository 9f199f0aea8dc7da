//! The nodes that running pods keep a new pod away from, by their own required anti-affinity.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{Labels, Name, Requirement, Subject, Test, World};

use crate::api::PodSpec;
use crate::template::{exact_matches, label_requirement};

/// One term: pods that match may not share the holder's value of `topology_key`.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Repulsion {
    /// `None` is every namespace. A namespace selector is read so too, which errs on the side of staying away.
    namespaces: Option<Vec<Name>>,
    selector: Vec<Requirement>,
    topology_key: Name,
}

impl Repulsion {
    pub fn of_pod(spec: &PodSpec, namespace: &Name) -> Box<[Repulsion]> {
        let terms = spec.affinity.pod_anti_affinity.required.iter().filter_map(|term| {
            let selector = term.label_selector.as_ref()?;
            let expressions = selector.match_expressions.iter().filter_map(|e| label_requirement(e).ok());
            let namespaces = match &term.namespaces[..] {
                _ if term.namespace_selector.is_some() => None,
                [] => Some(vec![namespace.clone()]),
                listed => Some(listed.iter().map(|name| name.as_str().into()).collect()),
            };
            let selector = exact_matches(&selector.match_labels).chain(expressions).collect();
            Some(Repulsion { namespaces, selector, topology_key: term.topology_key.as_str().into() })
        });
        terms.collect()
    }
}

/// For each distinct term, how many pods hold it on each node.
#[derive(Default)]
pub(crate) struct Repulsions(BTreeMap<Repulsion, BTreeMap<Name, u32>>);

impl Repulsions {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn add(&mut self, term: &Repulsion, node: &Name) {
        *self.0.entry(term.clone()).or_default().entry(node.clone()).or_default() += 1;
    }

    pub fn remove(&mut self, term: &Repulsion, node: &Name) {
        let Some(nodes) = self.0.get_mut(term) else { return };
        match nodes.get_mut(node) {
            Some(pods @ 2..) => *pods -= 1,
            _ => drop(nodes.remove(node)),
        }
        if nodes.is_empty() {
            self.0.remove(term);
        }
    }

    /// What a node must meet to take a pod with these labels.
    pub fn against(&self, namespace: &Name, labels: &Labels, world: &World) -> Vec<Requirement> {
        let mut barred: BTreeMap<&Name, BTreeSet<&Name>> = BTreeMap::new();
        for (term, nodes) in &self.0 {
            if term.namespaces.as_ref().is_none_or(|listed| listed.contains(namespace))
                && term.selector.iter().all(|requirement| requirement.holds("", labels))
            {
                let values = nodes.keys().filter_map(|name| world.node(name)?.node.labels.get(&term.topology_key));
                barred.entry(&term.topology_key).or_default().extend(values);
            }
        }
        let requirement = |(key, values): (&Name, BTreeSet<&Name>)| Requirement {
            subject: Subject::Label(key.clone()),
            test: Test::NotIn(values.into_iter().cloned().collect()),
        };
        barred.into_iter().map(requirement).collect()
    }
}
