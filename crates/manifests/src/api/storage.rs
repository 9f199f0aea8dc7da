//! Persistent volumes, their claims and classes, and what CSI drivers say of nodes.

use serde::Deserialize;

use super::{LabelSelector, Meta, NodeSelector, Quantities, Requirements};
use crate::quantity::Quantity;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
// The names are Kubernetes' own.
#[allow(clippy::enum_variant_names)]
pub(crate) enum AccessMode {
    ReadWriteOnce,
    ReadOnlyMany,
    ReadWriteMany,
    ReadWriteOncePod,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Deserialize)]
pub(crate) enum VolumeMode {
    #[default]
    Filesystem,
    Block,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct VolumeClaim {
    pub metadata: Meta,
    pub spec: VolumeClaimSpec,
    pub status: VolumeStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct VolumeClaimSpec {
    pub access_modes: Vec<AccessMode>,
    pub resources: Requirements,
    pub selector: Option<LabelSelector>,
    pub storage_class_name: Option<String>,
    pub volume_attributes_class_name: String,
    pub volume_mode: VolumeMode,
    pub volume_name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct VolumeStatus {
    pub phase: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct PersistentVolume {
    pub metadata: Meta,
    pub spec: PersistentVolumeSpec,
    pub status: VolumeStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PersistentVolumeSpec {
    pub access_modes: Vec<AccessMode>,
    pub capacity: Quantities,
    pub claim_ref: Option<ClaimReference>,
    pub csi: Option<CsiSource>,
    pub node_affinity: VolumeAffinity,
    pub storage_class_name: String,
    pub volume_attributes_class_name: String,
    pub volume_mode: VolumeMode,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ClaimReference {
    pub namespace: String,
    pub name: String,
    pub uid: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct CsiSource {
    pub driver: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct VolumeAffinity {
    pub required: Option<NodeSelector>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StorageClass {
    pub metadata: Meta,
    pub provisioner: String,
    pub volume_binding_mode: BindingMode,
    pub allowed_topologies: Vec<TopologyTerm>,
}

#[derive(Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum BindingMode {
    #[default]
    Immediate,
    WaitForFirstConsumer,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct TopologyTerm {
    pub match_label_expressions: Vec<TopologyExpression>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct TopologyExpression {
    pub key: String,
    pub values: Vec<String>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct CsiNode {
    pub metadata: Meta,
    pub spec: CsiNodeSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct CsiNodeSpec {
    pub drivers: Vec<CsiNodeDriver>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CsiNodeDriver {
    pub name: String,
    pub topology_keys: Vec<String>,
    pub allocatable: AttachLimit,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct AttachLimit {
    pub count: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct CsiDriver {
    pub metadata: Meta,
    pub spec: CsiDriverSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CsiDriverSpec {
    pub storage_capacity: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct CsiStorageCapacity {
    pub metadata: Meta,
    pub storage_class_name: String,
    pub node_topology: Option<LabelSelector>,
    pub capacity: Option<Quantity>,
    pub maximum_volume_size: Option<Quantity>,
}
