//! A pod's required affinity and anti-affinity to other pods, and its hard topology spread.

use std::sync::Arc;

use closeranks_engine::{Bond, Name, Reason, Requirement, Skew, Subject, Test};

use super::selection::{Matcher, Selection};
use crate::api::{InclusionPolicy, LabelSelector, Meta, PodAffinityTerm, PodSpec, SpreadConstraint, Unsatisfiable};
use crate::limits;
use crate::rules::{clipped, malformed};
use crate::selector::{self, one_of};

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Term {
    pub bond: Bond,
    pub key: Name,
    /// A pod must match them all.
    matchers: Arc<[Matcher]>,
}

impl Term {
    /// The pods that it is about, for a pod of this namespace.
    pub fn selection(&self, namespace: &Name) -> Selection {
        Selection::Pods { namespace: namespace.clone(), matchers: self.matchers.clone() }
    }

    /// Whether it keeps a pod of `namespace` from all the pods that repel `selection`, given that the pod is in that.
    ///
    /// So it is between the Jobs of exclusive JobSets, of which each would otherwise need a rule for every other.
    pub fn mirrors(&self, namespace: &Name, selection: &Selection, key: &Name) -> bool {
        let Selection::Pods { namespace: theirs, matchers } = selection else { return false };
        let ([own], [other]) = (&self.matchers[..], &matchers[..]) else { return false };
        let reaches = match &own.namespace_selector {
            Some(tests) => tests.is_empty(),
            None => own.namespaces.is_empty() && namespace == theirs,
        };
        self.bond == Bond::Apart && self.key == *key && own.rivals.is_some() && own.rivals == other.rivals && reaches
    }

    pub fn field(&self) -> &'static str {
        field(self.bond)
    }

    pub fn what(&self) -> Name {
        let rule = match self.bond {
            Bond::Apart => "pod anti-affinity",
            Bond::Near => "pod affinity",
            Bond::Spread(_) => "topology spread",
        };
        format!("its {rule} on {}", clipped(&self.key)).into()
    }

    pub fn needs_namespace_labels(&self) -> bool {
        self.matchers.iter().any(|matcher| matcher.namespace_selector.as_ref().is_some_and(|tests| !tests.is_empty()))
    }
}

fn field(bond: Bond) -> &'static str {
    match bond {
        Bond::Apart => "podAntiAffinity",
        Bond::Near => "podAffinity",
        Bond::Spread(_) => "topologySpreadConstraints",
    }
}

/// The terms that can be read, and the first mistake in the others.
pub(super) fn read(meta: &Meta, spec: &PodSpec) -> (Vec<Term>, Option<Reason>) {
    let (near, apart) = (&spec.affinity.pod_affinity.required, &spec.affinity.pod_anti_affinity.required);
    // A pod counts toward affinity only if it matches every one of the terms.
    let near = near.iter().map(|own| term(Bond::Near, &own.topology_key, near.iter().map(|all| matcher(meta, all))));
    let apart = apart.iter().map(|own| term(Bond::Apart, &own.topology_key, [matcher(meta, own)]));
    let hard = spec.topology_spread_constraints.iter().filter(|c| c.when_unsatisfiable == Unsatisfiable::DoNotSchedule);
    let (mut terms, mut mistake) = (Vec::new(), None);
    for outcome in near.chain(apart).chain(hard.map(|constraint| spread(meta, constraint))) {
        match outcome {
            Ok(term) => terms.push(term),
            Err(reason) => mistake = mistake.or(Some(reason)),
        }
    }
    (terms, mistake)
}

/// As much of the anti-affinity of a pod that is over a limit as any pod may have.
pub(super) fn first_repelling(meta: &Meta, spec: &PodSpec) -> Vec<Term> {
    let all = spec.affinity.pod_anti_affinity.required.iter().filter(|own| !limits::is_too_large(own));
    all.take(limits::MOST_TERMS)
        .filter_map(|own| term(Bond::Apart, &own.topology_key, [matcher(meta, own)]).ok())
        .collect()
}

fn term(bond: Bond, key: &str, matchers: impl IntoIterator<Item = Result<Matcher, String>>) -> Result<Term, Reason> {
    let mistake = |why: String| malformed(field(bond), format!("In its {}, a term's {why}", field(bond)));
    if key.is_empty() {
        return Err(mistake("topologyKey must name a node label".into()));
    }
    Ok(Term { bond, key: key.into(), matchers: matchers.into_iter().collect::<Result<_, _>>().map_err(mistake)? })
}

fn matcher(meta: &Meta, term: &PodAffinityTerm) -> Result<Matcher, String> {
    let selector =
        with_own_labels(meta, term.label_selector.as_ref(), &term.match_label_keys, &term.mismatch_label_keys)?;
    Ok(Matcher {
        rivals: selector.as_deref().and_then(|tests| rivals(meta, tests)),
        namespaces: term.namespaces.iter().map(|name| name.as_str().into()).collect(),
        namespace_selector: term.namespace_selector.as_ref().map(selector::of_labels).transpose()?,
        selector,
    })
}

/// The label, if these tests select just the pods with another value of it than the pod's own.
fn rivals(meta: &Meta, tests: &[Requirement]) -> Option<Name> {
    let [a, b] = tests else { return None };
    let (Subject::Label(label), Test::NotIn(values), Test::Exists) = (&a.subject, &a.test, &b.test) else {
        return None;
    };
    let is_own = matches!(&values[..], [value] if meta.labels.get(&**label).is_some_and(|own| **own == **value));
    (is_own && a.subject == b.subject).then(|| label.clone())
}

fn spread(meta: &Meta, constraint: &SpreadConstraint) -> Result<Term, Reason> {
    let bond = Bond::Spread(Skew {
        most: constraint.max_skew,
        least_domains: constraint.min_domains.unwrap_or(1),
        selected_only: constraint.node_affinity_policy != Some(InclusionPolicy::Ignore),
        tolerated_only: constraint.node_taints_policy == Some(InclusionPolicy::Honor),
    });
    let matcher = match constraint.max_skew {
        0 => Err("maxSkew must be 1 or more".to_owned()),
        _ => with_own_labels(meta, constraint.label_selector.as_ref(), &constraint.match_label_keys, &[]),
    };
    // Here, unlike anywhere else, the default scheduler counts no pod for an empty selector.
    let matcher =
        matcher.map(|selector| Matcher { selector: selector.filter(|tests| !tests.is_empty()), ..Matcher::default() });
    term(bond, &constraint.topology_key, [matcher])
}

/// The API server merges the keys into a pod's selector, but not into a template's.
fn with_own_labels(
    meta: &Meta,
    selector: Option<&LabelSelector>,
    same: &[String],
    other: &[String],
) -> Result<Option<Vec<Requirement>>, String> {
    let Some(mut tests) = selector.map(selector::of_labels).transpose()? else { return Ok(None) };
    let own = |key: &String| Some(one_of(key, [meta.labels.get(key)?.as_str()]));
    let negated = |Requirement { subject, test }| match test {
        Test::In(values) => Requirement { subject, test: Test::NotIn(values) },
        test => Requirement { subject, test },
    };
    tests.extend(same.iter().filter_map(own).chain(other.iter().filter_map(own).map(negated)));
    tests.sort();
    tests.dedup();
    Ok(Some(tests))
}
