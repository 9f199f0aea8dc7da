//! The sets of pods that rules are about. Each is a crowd to the engine.

use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::sync::Arc;

use closeranks_engine::{Labels, Name, Requirement, Subject, Test, crowd};

use crate::selector::selects;
use crate::storage::Mount;
use crate::template::Traits;

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Matcher {
    /// With none of these and no selector of them, the namespace of the pod that has the term.
    pub(super) namespaces: Vec<Name>,
    pub(super) namespace_selector: Option<Vec<Requirement>>,
    /// `None` matches no pod.
    pub(super) selector: Option<Vec<Requirement>>,
    /// Set if `selector` matches just the pods with another value of this label than the pod that has the term.
    pub(super) rivals: Option<Name>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Selection {
    Pods {
        namespace: Name,
        matchers: Arc<[Matcher]>,
    },
    /// With no address, on any.
    Port {
        number: u32,
        protocol: Name,
        address: Option<Name>,
    },
    Disk {
        name: Name,
        writers_only: bool,
    },
    /// The pods that mount a PersistentVolumeClaim by name.
    Claim {
        namespace: Name,
        name: Name,
    },
}

/// Something that a pod must have to be in a selection, by which the few that it may be in are found.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Anchor {
    None,
    Label(Name, Name),
    Port(u32),
    Named(Name),
}

impl Anchor {
    pub fn all_of(traits: &Traits) -> impl Iterator<Item = Anchor> {
        let labels = traits.labels.iter().map(|(key, value)| Anchor::Label(key.clone(), value.clone()));
        let others = traits.manners.iter().flat_map(|manners| {
            let claims = manners.mounts.iter().filter_map(Mount::shared_name);
            let named = manners.disks.iter().map(|disk| &disk.name).chain(claims).cloned().map(Anchor::Named);
            named.chain(manners.ports.iter().map(|port| Anchor::Port(port.number)))
        });
        labels.chain(others).chain([Anchor::None])
    }
}

impl Selection {
    /// Named by what it is, so that the order in which objects arrive does not matter.
    pub fn crowd(&self) -> Name {
        crowd(&format!("{:x}", BuildHasherDefault::<DefaultHasher>::new().hash_one(self)))
    }

    /// The crowd of the pods whose anti-affinity keeps this selection off their value of `key`.
    pub fn repellers(crowd: &Name, key: &str) -> Name {
        format!("{crowd} {key}").into()
    }

    pub fn anchor(&self) -> Anchor {
        match self {
            Selection::Pods { matchers, .. } => {
                let mut tests = matchers.iter().flat_map(|matcher| matcher.selector.iter().flatten());
                let exact = tests.find_map(|Requirement { subject, test }| match (subject, test) {
                    (Subject::Label(key), Test::In(values)) if values.len() == 1 => Some((key, &values[0])),
                    _ => None,
                });
                exact.map_or(Anchor::None, |(key, value)| Anchor::Label(key.clone(), value.clone()))
            }
            Selection::Port { number, .. } => Anchor::Port(*number),
            Selection::Disk { name, .. } | Selection::Claim { name, .. } => Anchor::Named(name.clone()),
        }
    }

    /// `labels` gives the namespace's. While they are not known it counts as selected, which keeps pods apart.
    pub fn covers(&self, namespace: &Name, labels: &dyn Fn() -> Option<Labels>) -> bool {
        match self {
            Selection::Pods { namespace: own, matchers } => {
                matchers.iter().all(|matcher| match &matcher.namespace_selector {
                    _ if matcher.namespaces.contains(namespace) => true,
                    Some(tests) => tests.is_empty() || labels().is_none_or(|labels| selects(tests, &labels)),
                    None => matcher.namespaces.is_empty() && own == namespace,
                })
            }
            Selection::Claim { namespace: own, .. } => own == namespace,
            Selection::Port { .. } | Selection::Disk { .. } => true,
        }
    }

    /// Whether it has a pod of a namespace that it covers.
    pub fn has(&self, traits: &Traits) -> bool {
        match (self, traits.manners.as_deref()) {
            (Selection::Pods { matchers, .. }, _) => matchers
                .iter()
                .all(|matcher| matcher.selector.as_ref().is_some_and(|tests| selects(tests, &traits.labels))),
            (_, None) => false,
            (Selection::Port { number, protocol, address }, Some(manners)) => manners.ports.iter().any(|port| {
                (port.number, &port.protocol) == (*number, protocol)
                    && address.as_ref().is_none_or(|a| *a == port.address)
            }),
            (Selection::Disk { name, writers_only }, Some(manners)) => {
                manners.disks.iter().any(|disk| disk.name == *name && (disk.is_written || !writers_only))
            }
            (Selection::Claim { name, .. }, Some(manners)) => {
                manners.mounts.iter().any(|m| m.shared_name() == Some(name))
            }
        }
    }
}
