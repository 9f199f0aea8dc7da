//! Which nodes a pod may use, resources aside.

use std::sync::Arc;

use super::{Name, Relation};

/// Key-value labels, sorted by key. Copies share them.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Labels(Arc<[(Name, Name)]>);

impl Labels {
    pub fn get(&self, key: &str) -> Option<&Name> {
        self.0.binary_search_by(|(name, _)| (**name).cmp(key)).ok().map(|at| &self.0[at].1)
    }

    pub fn iter(&self) -> impl Iterator<Item = (&Name, &Name)> {
        self.0.iter().map(|(key, value)| (key, value))
    }
}

impl<K: Into<Name>, V: Into<Name>> FromIterator<(K, V)> for Labels {
    fn from_iter<I: IntoIterator<Item = (K, V)>>(pairs: I) -> Self {
        let mut pairs: Vec<(Name, Name)> = pairs.into_iter().map(|(key, value)| (key.into(), value.into())).collect();
        pairs.sort();
        pairs.dedup_by(|a, b| a.0 == b.0);
        Labels(pairs.into())
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Effect {
    NoSchedule,
    NoExecute,
}

/// Keeps pods off a node unless they tolerate it.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Taint {
    pub key: Name,
    pub value: Name,
    pub effect: Effect,
}

impl Taint {
    pub(crate) fn is_of_state(&self) -> bool {
        self.key.starts_with("node.kubernetes.io/")
    }
}

/// Each `None` matches anything.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Toleration {
    pub key: Option<Name>,
    pub value: Option<Name>,
    pub effect: Option<Effect>,
}

impl Toleration {
    pub fn covers(&self, taint: &Taint) -> bool {
        self.key.as_ref().is_none_or(|key| *key == taint.key)
            && self.value.as_ref().is_none_or(|value| *value == taint.value)
            && self.effect.is_none_or(|effect| effect == taint.effect)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Subject {
    Label(Name),
    NodeName,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum Test {
    In(Vec<Name>),
    NotIn(Vec<Name>),
    Exists,
    DoesNotExist,
    Above(i64),
    Below(i64),
}

impl Test {
    pub fn passes(&self, value: Option<&str>) -> bool {
        let among = |values: &[Name]| value.is_some_and(|value| values.iter().any(|listed| **listed == *value));
        let number = || value.and_then(|value| value.parse::<i64>().ok());
        match self {
            Test::In(values) => among(values),
            Test::NotIn(values) => !among(values),
            Test::Exists => value.is_some(),
            Test::DoesNotExist => value.is_none(),
            Test::Above(bound) => number().is_some_and(|number| number > *bound),
            Test::Below(bound) => number().is_some_and(|number| number < *bound),
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Requirement {
    pub subject: Subject,
    pub test: Test,
}

impl Requirement {
    pub fn holds(&self, node: &str, labels: &Labels) -> bool {
        match &self.subject {
            Subject::Label(key) => self.test.passes(labels.get(key).map(|value| &**value)),
            Subject::NodeName => self.test.passes(Some(node)),
        }
    }
}

/// The nodes from which something that a pod uses can be reached: those where one term holds in full.
#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Confinement {
    /// Completes "3 nodes out of reach of …".
    pub what: Name,
    pub terms: Vec<Vec<Requirement>>,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct NodeFilter {
    /// Every one must hold.
    pub all: Vec<Requirement>,
    /// If present, one term must hold in full. An empty term matches no node.
    pub any: Option<Vec<Vec<Requirement>>>,
    pub confinements: Vec<Confinement>,
    pub tolerations: Vec<Toleration>,
    /// These depend on load, so [`Node::admits`](super::Node::admits) does not judge them.
    pub relations: Vec<Relation>,
}

impl NodeFilter {
    pub fn selects(&self, node: &str, labels: &Labels) -> bool {
        let holds = |term: &[Requirement]| term.iter().all(|requirement| requirement.holds(node, labels));
        holds(&self.all) && self.any.as_ref().is_none_or(|terms| terms.iter().any(|t| !t.is_empty() && holds(t)))
    }

    /// The relations that reach beyond a host.
    pub fn wide_relations(&self) -> impl Iterator<Item = &Relation> {
        self.relations.iter().filter(|relation| !relation.is_on_host())
    }

    pub fn out_of_reach(&self, node: &str, labels: &Labels) -> Option<&Confinement> {
        let holds = |term: &Vec<Requirement>| term.iter().all(|requirement| requirement.holds(node, labels));
        self.confinements.iter().find(|confinement| !confinement.terms.iter().any(holds))
    }

    pub fn untolerated<'a>(&self, taints: impl IntoIterator<Item = &'a Taint>) -> Option<&'a Taint> {
        taints.into_iter().find(|taint| !self.tolerations.iter().any(|toleration| toleration.covers(taint)))
    }
}
