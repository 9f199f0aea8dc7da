//! The fields of `resource.k8s.io` that allocation needs. The beta versions, which files still use, nest some otherwise.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::api::{Meta, Named, NodeSelector};
use crate::quantity::Quantity;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Object<Spec: Default> {
    pub metadata: Meta,
    pub spec: Spec,
}

/// An entry of a pod's `spec.resourceClaims`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodClaim {
    pub name: String,
    pub resource_claim_name: Option<String>,
    pub resource_claim_template_name: Option<String>,
}

/// An entry of its `status.resourceClaimStatuses`.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodClaimStatus {
    pub name: String,
    pub resource_claim_name: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct SliceSpec {
    pub driver: String,
    pub pool: Pool,
    pub node_name: String,
    pub node_selector: Option<NodeSelector>,
    pub all_nodes: bool,
    pub devices: Vec<Device>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Pool {
    pub name: String,
    pub generation: i64,
    pub resource_slice_count: usize,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Device {
    pub name: String,
    pub basic: Option<Box<Device>>,
    pub attributes: BTreeMap<String, Attribute>,
    pub capacity: BTreeMap<String, Capacity>,
    pub node_name: String,
    pub node_selector: Option<NodeSelector>,
    pub all_nodes: bool,
    pub taints: Vec<Taint>,
    pub binds_to_node: bool,
    pub binding_conditions: Vec<IgnoredAny>,
    pub consumes_counters: Vec<IgnoredAny>,
    pub allow_multiple_allocations: bool,
    pub node_allocatable_resource_mappings: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Attribute {
    pub int: Option<i64>,
    pub bool: Option<bool>,
    pub string: Option<String>,
    pub version: Option<String>,
    pub ints: Vec<i64>,
    pub bools: Vec<bool>,
    pub strings: Vec<String>,
    pub versions: Vec<String>,
}

#[derive(Deserialize)]
pub(super) struct Capacity {
    pub value: Quantity,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(default)]
pub(crate) struct Taint {
    pub key: String,
    pub value: String,
    pub effect: String,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Toleration {
    pub key: String,
    #[serde(skip_serializing_if = "String::is_empty")]
    pub operator: String,
    pub value: String,
    pub effect: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub toleration_seconds: Option<i64>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClassSpec {
    pub selectors: Vec<Selector>,
    pub config: Vec<Config>,
    pub extended_resource_name: String,
}

#[derive(Deserialize)]
pub(super) struct Selector {
    pub cel: Cel,
}

#[derive(Deserialize)]
pub(super) struct Cel {
    pub expression: String,
}

/// Parameters for a driver, which are passed on unread.
#[derive(Clone, Debug, Default, PartialEq, Deserialize)]
#[serde(default)]
pub(crate) struct Config {
    pub requests: Vec<String>,
    pub opaque: Value,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct TemplateSpec {
    pub spec: ClaimSpec,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Claim {
    pub metadata: Finalizers,
    pub spec: ClaimSpec,
    pub status: ClaimStatus,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Finalizers {
    pub finalizers: Vec<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct ClaimSpec {
    pub devices: DeviceClaim,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct DeviceClaim {
    pub requests: Vec<Request>,
    pub constraints: Vec<Constraint>,
    pub config: Vec<Config>,
}

/// A request, what it asks for `exactly`, or one of its alternatives.
#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Request {
    pub name: String,
    pub exactly: Option<Box<Request>>,
    pub first_available: Vec<Request>,
    pub device_class_name: String,
    pub selectors: Vec<Selector>,
    pub allocation_mode: String,
    pub count: Option<i64>,
    pub admin_access: bool,
    pub tolerations: Vec<Toleration>,
    pub capacity: CapacityRequests,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct CapacityRequests {
    pub requests: BTreeMap<String, IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Constraint {
    pub requests: Vec<String>,
    pub match_attribute: Option<String>,
    pub distinct_attribute: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct ClaimStatus {
    pub allocation: Option<Allocation>,
    pub reserved_for: Vec<Consumer>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Allocation {
    pub devices: Results,
    pub node_selector: Option<NodeSelector>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Results {
    pub results: Vec<Granted>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Granted {
    pub request: String,
    pub driver: String,
    pub pool: String,
    pub device: String,
    pub admin_access: bool,
}

#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Consumer {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub api_group: String,
    pub resource: String,
    pub name: String,
    pub uid: String,
}

impl Consumer {
    pub fn is_pod(&self) -> bool {
        self.api_group.is_empty() && self.resource == "pods"
    }
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct DomainSpec {
    pub channel: Channel,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Channel {
    pub resource_claim_template: Named,
}
