//! Persistent volumes, and the claims and classes that lead to them.

mod claim;
mod volume;

use closeranks_engine::{Name, Requirement};

pub(crate) use claim::{Ask, Claim, Mount, SELECTED_NODE};
pub(crate) use volume::{Terms, Volume, admits, merged};

use crate::api::{self, BindingMode, Meta};
use crate::kind::Names;
use crate::reader::{Reader, Source};
use crate::scope::Scope;
use crate::selector::{self, one_of};
use crate::template::non_empty;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum StorageKind {
    Claim,
    Volume,
    Class,
    CsiNode,
    CsiDriver,
    Capacity,
}

impl StorageKind {
    pub(crate) const ALL: [Self; 6] =
        [Self::Claim, Self::Volume, Self::Class, Self::CsiNode, Self::CsiDriver, Self::Capacity];

    pub(crate) fn names(self) -> Names {
        const STORAGE: &[&str] = &["storage.k8s.io/v1"];
        match self {
            Self::Claim => Names::namespaced(&["v1"], "PersistentVolumeClaim", "persistentvolumeclaims"),
            Self::Volume => Names::global(&["v1"], "PersistentVolume", "persistentvolumes"),
            Self::Class => Names::global(STORAGE, "StorageClass", "storageclasses"),
            Self::CsiNode => Names::global(STORAGE, "CSINode", "csinodes"),
            Self::CsiDriver => Names::global(STORAGE, "CSIDriver", "csidrivers"),
            Self::Capacity => Names::namespaced(STORAGE, "CSIStorageCapacity", "csistoragecapacities"),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Class {
    /// `None` if its volumes are all made by hand.
    pub provisioner: Option<Name>,
    pub waits_for_pods: bool,
    pub is_default: bool,
    /// Where it may provision. `None` is anywhere.
    pub topologies: Option<Terms>,
}

/// What a CSI driver says of one node.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct NodeDriver {
    pub name: Name,
    pub most_volumes: Option<u32>,
    pub topology_keys: Vec<Name>,
}

/// The largest volume of a class that can be made for some nodes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Capacity {
    pub class: Name,
    pub nodes: Vec<Requirement>,
    pub bytes: u64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Record {
    Claim(Claim),
    Volume(Volume),
    Class(Class),
    CsiNode(Vec<NodeDriver>),
    /// A CSIDriver that publishes its capacity.
    TracksCapacity,
    Capacity(Capacity),
    /// It says nothing that matters, or cannot be read, and counts as missing.
    Nothing,
}

impl Record {
    pub fn read<S: Source>(kind: StorageKind, source: &mut S, reader: &mut Reader) -> Result<(Record, Meta), S::Error> {
        let is_written = reader.scope == Scope::Files;
        Ok(match kind {
            StorageKind::Claim => {
                let claim: api::VolumeClaim = source.parse()?;
                (Record::Claim(Claim::read(&claim, is_written)), claim.metadata)
            }
            StorageKind::Volume => {
                let volume: api::PersistentVolume = source.parse()?;
                (Record::Volume(Volume::read(&volume, reader)), volume.metadata)
            }
            StorageKind::Class => {
                let class: api::StorageClass = source.parse()?;
                (Record::Class(Class::read(&class)), class.metadata)
            }
            StorageKind::CsiNode => {
                let api::CsiNode { metadata, spec } = source.parse()?;
                let drivers = spec.drivers.iter().map(|driver| NodeDriver {
                    name: reader.names.text(&driver.name),
                    most_volumes: driver.allocatable.count,
                    topology_keys: driver.topology_keys.iter().map(|key| reader.names.text(key)).collect(),
                });
                (Record::CsiNode(drivers.collect()), metadata)
            }
            StorageKind::CsiDriver => {
                let api::CsiDriver { metadata, spec } = source.parse()?;
                (if spec.storage_capacity { Record::TracksCapacity } else { Record::Nothing }, metadata)
            }
            StorageKind::Capacity => {
                let object: api::CsiStorageCapacity = source.parse()?;
                (Capacity::read(&object).map_or(Record::Nothing, Record::Capacity), object.metadata)
            }
        })
    }
}

impl Class {
    fn read(class: &api::StorageClass) -> Class {
        let terms = class.allowed_topologies.iter().map(|term| &term.match_label_expressions);
        let terms = terms.filter(|term| !term.is_empty()).map(|term| {
            term.iter()
                .map(|expression| one_of(&expression.key, expression.values.iter().map(String::as_str)))
                .collect()
        });
        Class {
            provisioner: non_empty(&class.provisioner).filter(|name| &**name != "kubernetes.io/no-provisioner"),
            waits_for_pods: class.volume_binding_mode == BindingMode::WaitForFirstConsumer,
            is_default: class.metadata.tag("storageclass.kubernetes.io/is-default-class") == Some("true"),
            topologies: (!class.allowed_topologies.is_empty()).then(|| terms.collect()),
        }
    }
}

impl Capacity {
    fn read(object: &api::CsiStorageCapacity) -> Option<Capacity> {
        Some(Capacity {
            class: object.storage_class_name.as_str().into(),
            nodes: selector::of_labels(object.node_topology.as_ref()?).ok()?,
            bytes: object.maximum_volume_size.or(object.capacity)?.units(),
        })
    }
}
