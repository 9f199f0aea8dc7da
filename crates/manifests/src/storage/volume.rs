//! A PersistentVolume: the claims that it could serve, and the nodes that can reach it.

use std::collections::BTreeMap;

use closeranks_engine::{HOST_LABEL, Labels, Name, Node, Requirement, Subject, Test};

use super::claim::{Ask, OLD_CLASS};
use crate::api::{self, AccessMode, VolumeMode};
use crate::reader::Reader;
use crate::selector::{self, one_of, selects};
use crate::template::non_empty;

/// Each label, with the one that a node may have in its place.
const ZONE_LABELS: [(&str, Option<&str>); 4] = [
    ("topology.kubernetes.io/zone", None),
    ("topology.kubernetes.io/region", None),
    ("failure-domain.beta.kubernetes.io/zone", Some("topology.kubernetes.io/zone")),
    ("failure-domain.beta.kubernetes.io/region", Some("topology.kubernetes.io/region")),
];

/// The nodes on which one term holds in full.
pub(crate) type Terms = Vec<Vec<Requirement>>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Volume {
    pub resource_version: Name,
    pub class: Name,
    pub bytes: u64,
    pub driver: Option<Name>,
    /// The namespace, name and UID of the claim that it is for. The UID may be empty.
    pub claim: Option<[Name; 3]>,
    /// By its node affinity. `None` is every node.
    pub reach: Option<Terms>,
    /// By its zone and region labels, which count only once it is bound. Each must hold.
    pub zones: Vec<Terms>,
    is_available: bool,
    modes: Vec<AccessMode>,
    mode: VolumeMode,
    attributes: Option<Name>,
    labels: Labels,
}

impl Volume {
    pub(super) fn read(volume: &api::PersistentVolume, reader: &mut Reader) -> Volume {
        let api::PersistentVolume { metadata: meta, spec, status } = volume;
        // An affinity that cannot be read admits no node, and neither does an empty term.
        let reach = spec.node_affinity.required.as_ref().map(|nodes| selector::of_nodes(nodes).unwrap_or_default());
        Volume {
            resource_version: meta.resource_version.as_str().into(),
            class: reader.names.text(meta.tag(OLD_CLASS).unwrap_or(&spec.storage_class_name)),
            bytes: spec.capacity.get("storage").map_or(0, |size| size.units()),
            driver: spec.csi.as_ref().map(|csi| reader.names.text(&csi.driver)),
            claim: spec
                .claim_ref
                .as_ref()
                .map(|to| [&to.namespace, &to.name, &to.uid].map(|text| text.as_str().into())),
            reach: reach.map(|terms| terms.into_iter().filter(|term| !term.is_empty()).collect()),
            zones: ZONE_LABELS
                .iter()
                .filter_map(|&(key, other)| Some(zone(key, other, meta.labels.get(key)?)))
                .collect(),
            is_available: meta.deletion_timestamp.is_none() && matches!(&*status.phase, "" | "Available"),
            modes: spec.access_modes.clone(),
            mode: spec.volume_mode,
            attributes: non_empty(&spec.volume_attributes_class_name),
            labels: reader.labels(meta),
        }
    }

    /// Whether a claim of its class that it is set aside for could have it.
    pub fn suits(&self, ask: &Ask) -> bool {
        self.bytes >= ask.bytes && self.mode == ask.mode && self.attributes == ask.attributes
    }

    /// Whether any such claim could.
    pub fn is_free_for(&self, ask: &Ask) -> bool {
        self.is_available
            && self.claim.is_none()
            && self.suits(ask)
            && ask.modes.iter().all(|mode| self.modes.contains(mode))
            && ask.selector.as_ref().is_ok_and(|tests| selects(tests, &self.labels))
    }

    pub fn is_reached_from(&self, node: &Node) -> bool {
        admits(self.reach.as_ref(), node)
    }

    /// The hostname of the one node that can reach it.
    pub fn host(&self) -> Option<&Name> {
        let [term] = &self.reach.as_ref()?[..] else { return None };
        match &term[..] {
            [Requirement { subject: Subject::Label(key), test: Test::In(values) }] if &**key == HOST_LABEL => {
                values.first().filter(|_| values.len() == 1)
            }
            _ => None,
        }
    }
}

/// `None` admits every node.
pub(crate) fn admits(terms: Option<&Terms>, node: &Node) -> bool {
    let holds = |term: &Vec<Requirement>| term.iter().all(|test| test.holds(&node.name, &node.labels));
    terms.is_none_or(|terms| terms.iter().any(holds))
}

/// A node with no zone or region label at all passes.
fn zone(key: &str, other: Option<&str>, listed: &str) -> Terms {
    let lacks = |key: &str| Requirement { subject: Subject::Label(key.into()), test: Test::DoesNotExist };
    let values = || listed.split("__").map(str::trim);
    let mut terms = vec![vec![one_of(key, values())], ZONE_LABELS.iter().map(|(key, _)| lacks(key)).collect()];
    terms.extend(other.map(|other| vec![lacks(key), one_of(other, values())]));
    terms
}

/// The same nodes in fewer terms, so that a volume on each of many nodes costs one test.
pub(crate) fn merged(terms: impl Iterator<Item = Vec<Requirement>>) -> Terms {
    let (mut lists, mut others) = (BTreeMap::<Subject, Vec<Name>>::new(), Vec::new());
    for term in terms {
        match &term[..] {
            [Requirement { subject, test: Test::In(values) }] => {
                lists.entry(subject.clone()).or_default().extend_from_slice(values)
            }
            _ => others.push(term),
        }
    }
    others.extend(lists.into_iter().map(|(subject, mut values)| {
        values.sort();
        values.dedup();
        vec![Requirement { subject, test: Test::In(values) }]
    }));
    others.sort();
    others.dedup();
    others
}
