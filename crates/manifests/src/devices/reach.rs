//! The nodes from which a device, or all the devices of an allocation, can be used.

use closeranks_engine::{Confinement, Labels, Name, Requirement, Subject, Test};
use serde_json::{Value, json};

use crate::api::{NodeSelector, NodeSelectorTerm};
use crate::selector::label_requirement;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Reach {
    Node(Name),
    /// One term must hold in full.
    Terms(Vec<Vec<Requirement>>),
    Everywhere,
}

impl Reach {
    /// A term that is empty or not understood matches no node.
    pub fn of(selector: &NodeSelector) -> Reach {
        let term = |term: &NodeSelectorTerm| {
            let fields = term.match_fields.iter().map(|field| {
                let requirement = label_requirement(field).ok().filter(|_| field.key == "metadata.name")?;
                Some(Requirement { subject: Subject::NodeName, ..requirement })
            });
            let labels = term.match_expressions.iter().map(|expression| label_requirement(expression).ok());
            labels.chain(fields).collect::<Option<Vec<_>>>().filter(|term| !term.is_empty())
        };
        let terms: Vec<_> = selector.node_selector_terms.iter().filter_map(term).collect();
        match &terms[..] {
            [term]
                if let [Requirement { subject: Subject::NodeName, test: Test::In(names) }] = &term[..]
                    && let [name] = &names[..] =>
            {
                Reach::Node(name.clone())
            }
            _ => Reach::Terms(terms),
        }
    }

    pub fn node(&self) -> Option<&Name> {
        if let Reach::Node(node) = self { Some(node) } else { None }
    }

    pub fn is_nowhere(&self) -> bool {
        matches!(self, Reach::Terms(terms) if terms.is_empty())
    }

    pub fn includes(&self, node: &str, labels: &Labels) -> bool {
        match self {
            Reach::Node(only) => **only == *node,
            Reach::Terms(terms) => terms.iter().any(|term| term.iter().all(|test| test.holds(node, labels))),
            Reach::Everywhere => true,
        }
    }

    /// The nodes in both, given that `node` is one.
    pub fn and(self, other: &Reach, node: &Name) -> Reach {
        match (self, other) {
            (Reach::Everywhere, other) => other.clone(),
            (own, Reach::Everywhere) => own,
            (Reach::Terms(mut own), Reach::Terms(other)) if own.len() == 1 && other.len() == 1 => {
                own[0].extend(other[0].iter().cloned());
                own[0].sort();
                own[0].dedup();
                Reach::Terms(own)
            }
            _ => Reach::Node(node.clone()),
        }
    }

    pub fn confinement(&self, what: String) -> Option<Confinement> {
        Some(Confinement { what: what.into(), terms: self.terms()? })
    }

    /// As a node selector.
    pub fn to_json(&self) -> Option<Value> {
        let term = |term: &Vec<Requirement>| {
            let (fields, labels): (Vec<_>, Vec<_>) = term.iter().partition(|test| test.subject == Subject::NodeName);
            let lists = [("matchFields", fields), ("matchExpressions", labels)].into_iter();
            let lists = lists.filter(|(_, list)| !list.is_empty());
            Value::from_iter(lists.map(|(key, list)| (key, Value::from_iter(list.into_iter().map(expression)))))
        };
        Some(json!({"nodeSelectorTerms": Value::from_iter(self.terms()?.iter().map(term))}))
    }

    fn terms(&self) -> Option<Vec<Vec<Requirement>>> {
        match self {
            Reach::Node(node) => {
                Some(vec![vec![Requirement { subject: Subject::NodeName, test: Test::In(vec![node.clone()]) }]])
            }
            Reach::Terms(terms) => Some(terms.clone()),
            Reach::Everywhere => None,
        }
    }
}

fn expression(Requirement { subject, test }: &Requirement) -> Value {
    let (operator, values) = match test {
        Test::In(values) => ("In", json!(values)),
        Test::NotIn(values) => ("NotIn", json!(values)),
        Test::Exists => ("Exists", json!([])),
        Test::DoesNotExist => ("DoesNotExist", json!([])),
        Test::Above(bound) => ("Gt", json!([bound.to_string()])),
        Test::Below(bound) => ("Lt", json!([bound.to_string()])),
    };
    let key = if let Subject::Label(key) = subject { key } else { "metadata.name" };
    json!({"key": key, "operator": operator, "values": values})
}
