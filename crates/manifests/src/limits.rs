//! How much one pod may ask, so that no manifest can keep the scheduler busy. `docs/limits.md` states the same figures.
//!
//! Kubernetes bounds these lists only by the size of an object, and each is gone through for every node or every pod.

use std::collections::BTreeSet;

use closeranks_engine::Reason;

use crate::api::{Expression, LabelSelector, Meta, PodAffinityTerm, PodSpec, PodTemplate, Strings};
use crate::rules::malformed;

const MOST_RESOURCES: usize = 64;
/// In the node selector and the required node affinity together. A test may list many values.
const MOST_NODE_TESTS: usize = 4096;
const MOST_TOLERATIONS: usize = 1024;
/// Of required affinity, required anti-affinity and topology spread together.
pub(crate) const MOST_TERMS: usize = 64;
/// Keys, values and namespaces in one such term.
const LARGEST_TERM: usize = 1024;
const MOST_PORTS: usize = 1024;
const MOST_VOLUMES: usize = 256;
pub(crate) const MOST_CLAIMS: usize = 32;
/// For an owner: the sum over its pods of their templates' [`weight`].
pub(crate) const MOST_WEIGHT: usize = 10_000_000;

/// The first limit that a pod is over.
pub(crate) fn excess(spec: &PodSpec) -> Option<Reason> {
    let containers = || spec.containers.iter().chain(&spec.init_containers);
    let amounts = containers().map(|container| &container.resources).chain([&spec.resources]);
    let resources = amounts.flat_map(|it| it.requests.keys().chain(it.limits.keys())).chain(spec.overhead.keys());
    let resources = match resources.clone().count() {
        few @ ..=MOST_RESOURCES => few,
        _ => BTreeSet::from_iter(resources).len(),
    };
    let node_terms = spec.affinity.node_affinity.required.iter().flat_map(|it| &it.node_selector_terms);
    let node_tests = node_terms.map(|term| (term.match_expressions.len() + term.match_fields.len()).max(1));
    let ports = containers().flat_map(|it| &it.ports).filter(|port| port.host_port > 0 || spec.host_network);
    let counts = [
        (resources, MOST_RESOURCES, "", "kinds of resource"),
        (spec.node_selector.len() + node_tests.sum::<usize>(), MOST_NODE_TESTS, "", "tests of a node's labels"),
        (spec.tolerations.len(), MOST_TOLERATIONS, "tolerations", "tolerations"),
        (term_sizes(spec).count(), MOST_TERMS, "", "terms of pod affinity, anti-affinity and spread"),
        (term_sizes(spec).max().unwrap_or(0), LARGEST_TERM, "", "keys and values in one term on other pods"),
        (ports.count(), MOST_PORTS, "", "host ports"),
        (spec.volumes.iter().filter(|it| it.is_read()).count(), MOST_VOLUMES, "", "persistent volumes"),
        (spec.resource_claims.len(), MOST_CLAIMS, "resourceClaims", "resource claims"),
    ];
    let (count, most, culprit, what) = counts.into_iter().find(|(count, most, ..)| count > most)?;
    Some(malformed(culprit, format!("One of its pods has {count} {what}, and a pod may have {most}")))
}

pub(crate) fn is_too_large(term: &PodAffinityTerm) -> bool {
    term_size(term) > LARGEST_TERM
}

/// About how many entries are copied for each pod that is made of a template.
pub(crate) fn weight(PodTemplate { metadata, spec }: &PodTemplate) -> usize {
    let containers = spec.containers.iter().chain(&spec.init_containers);
    let node_terms = spec.affinity.node_affinity.required.iter().flat_map(|it| &it.node_selector_terms);
    let node_tests = node_terms.map(|term| 1 + tests(&term.match_expressions) + tests(&term.match_fields));
    weight_of_tags(metadata)
        + containers
            .map(|it| 1 + it.ports.len() + it.resources.requests.len() + it.resources.limits.len())
            .sum::<usize>()
        + pairs(&spec.node_selector)
        + node_tests.sum::<usize>()
        + spec.tolerations.iter().map(|it| text(&it.key) + it.value.len() / BYTES_AN_ENTRY).sum::<usize>()
        + term_sizes(spec).sum::<usize>()
        + spec.volumes.len()
        + spec.resource_claims.len()
        + spec.scheduling_gates.len()
}

pub(crate) fn weight_of_tags(meta: &Meta) -> usize {
    pairs(&meta.labels) + pairs(&meta.annotations)
}

pub(crate) fn too_heavy(weight: usize) -> Option<Reason> {
    (weight > MOST_WEIGHT).then(|| {
        let what = "labels, tests, values and other entries";
        malformed("", format!("Its pods have {weight} {what} in all, and a workload may have {MOST_WEIGHT}"))
    })
}

const BYTES_AN_ENTRY: usize = 1024;

fn text(text: &str) -> usize {
    1 + text.len() / BYTES_AN_ENTRY
}

fn texts(all: &[String]) -> usize {
    all.iter().map(|one| text(one)).sum()
}

fn pairs(all: &Strings) -> usize {
    all.iter().map(|(key, value)| text(key) + value.len() / BYTES_AN_ENTRY).sum()
}

fn tests(all: &[Expression]) -> usize {
    all.iter().map(|test| text(&test.key) + texts(&test.values)).sum()
}

fn selector(it: &Option<LabelSelector>) -> usize {
    it.as_ref().map_or(0, |it| pairs(&it.match_labels) + tests(&it.match_expressions))
}

fn term_size(term: &PodAffinityTerm) -> usize {
    let lists = texts(&term.namespaces) + texts(&term.match_label_keys) + texts(&term.mismatch_label_keys);
    text(&term.topology_key) + selector(&term.label_selector) + selector(&term.namespace_selector) + lists
}

fn term_sizes(spec: &PodSpec) -> impl Iterator<Item = usize> {
    let terms = spec.affinity.pod_affinity.required.iter().chain(&spec.affinity.pod_anti_affinity.required);
    let spread = spec.topology_spread_constraints.iter();
    (terms.map(term_size))
        .chain(spread.map(|it| text(&it.topology_key) + selector(&it.label_selector) + texts(&it.match_label_keys)))
}
