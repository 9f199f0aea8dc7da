//! Pods and their templates.

use serde::Deserialize;

use super::{Condition, Effect, Meta, PreemptionPolicy, Quantities, Strings, Time, VolumeClaim};

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Pod {
    pub metadata: Meta,
    pub spec: PodSpec,
    pub status: PodStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodTemplate {
    pub metadata: Meta,
    pub spec: PodSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodSpec {
    pub scheduler_name: String,
    pub node_name: String,
    pub priority: Option<i32>,
    pub priority_class_name: String,
    pub preemption_policy: Option<PreemptionPolicy>,
    pub active_deadline_seconds: Option<i64>,
    pub containers: Vec<Container>,
    pub init_containers: Vec<Container>,
    pub resources: Requirements,
    pub overhead: Quantities,
    pub node_selector: Strings,
    pub affinity: Affinity,
    pub tolerations: Vec<Toleration>,
    pub scheduling_gates: Vec<Named>,
    pub host_network: bool,
    pub volumes: Vec<Volume>,
    pub topology_spread_constraints: Vec<SpreadConstraint>,
    pub resource_claims: Vec<crate::devices::PodClaim>,
    pub scheduling_group: Option<crate::groups::SchedulingGroup>,
    pub workload_ref: Option<crate::groups::WorkloadRef>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Named {
    pub name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Container {
    pub name: String,
    pub resources: Requirements,
    pub restart_policy: String,
    pub ports: Vec<Port>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Requirements {
    pub requests: Quantities,
    pub limits: Quantities,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Port {
    pub container_port: u32,
    pub host_port: u32,
    pub protocol: String,
    #[serde(rename = "hostIP")]
    pub host_ip: String,
}

/// The sources that tie a pod to some nodes, or count against a node's limit.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Volume {
    pub name: String,
    pub persistent_volume_claim: Option<ClaimSource>,
    pub ephemeral: Option<Box<EphemeralSource>>,
    pub aws_elastic_block_store: Option<Box<DiskSource>>,
    pub gce_persistent_disk: Option<Box<DiskSource>>,
    pub rbd: Option<Box<DiskSource>>,
    pub iscsi: Option<Box<DiskSource>>,
}

impl Volume {
    /// Whether it has one of those sources.
    pub fn is_read(&self) -> bool {
        let disks = [&self.aws_elastic_block_store, &self.gce_persistent_disk, &self.rbd, &self.iscsi];
        self.persistent_volume_claim.is_some() || self.ephemeral.is_some() || disks.into_iter().any(Option::is_some)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ClaimSource {
    pub claim_name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct EphemeralSource {
    pub volume_claim_template: VolumeClaim,
}

/// What names the disk in each kind of source.
#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct DiskSource {
    pub pd_name: String,
    #[serde(rename = "volumeID")]
    pub volume_id: String,
    pub iqn: String,
    pub pool: Option<String>,
    pub image: String,
    pub read_only: bool,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SpreadConstraint {
    pub max_skew: u32,
    pub topology_key: String,
    pub when_unsatisfiable: Unsatisfiable,
    pub label_selector: Option<LabelSelector>,
    pub match_label_keys: Vec<String>,
    pub min_domains: Option<u32>,
    pub node_affinity_policy: Option<InclusionPolicy>,
    pub node_taints_policy: Option<InclusionPolicy>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum Unsatisfiable {
    #[default]
    DoNotSchedule,
    ScheduleAnyway,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum InclusionPolicy {
    Honor,
    Ignore,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Toleration {
    pub key: String,
    pub operator: TolerationOperator,
    pub value: String,
    pub effect: Effect,
    #[serde(rename = "tolerationSeconds")]
    pub seconds: Option<i64>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) enum TolerationOperator {
    #[default]
    #[serde(alias = "")]
    Equal,
    Exists,
    Lt,
    Gt,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Affinity {
    pub node_affinity: NodeAffinity,
    pub pod_affinity: PodAffinity,
    pub pod_anti_affinity: PodAffinity,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Option<NodeSelector>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeSelector {
    pub node_selector_terms: Vec<NodeSelectorTerm>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct NodeSelectorTerm {
    pub match_expressions: Vec<Expression>,
    pub match_fields: Vec<Expression>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Expression {
    pub key: String,
    pub operator: Operator,
    #[serde(default)]
    pub values: Vec<String>,
}

#[derive(Clone, Copy, Debug, Deserialize)]
pub(crate) enum Operator {
    In,
    NotIn,
    Exists,
    DoesNotExist,
    Gt,
    Lt,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct PodAffinity {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    pub required: Vec<PodAffinityTerm>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodAffinityTerm {
    pub label_selector: Option<LabelSelector>,
    pub namespaces: Vec<String>,
    pub namespace_selector: Option<LabelSelector>,
    pub match_label_keys: Vec<String>,
    pub mismatch_label_keys: Vec<String>,
    pub topology_key: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LabelSelector {
    pub match_labels: Strings,
    pub match_expressions: Vec<Expression>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PodStatus {
    pub phase: String,
    pub reason: String,
    pub start_time: Option<Time>,
    pub conditions: Vec<Condition>,
    pub resource_claim_statuses: Vec<crate::devices::PodClaimStatus>,
    pub container_statuses: Vec<ContainerStatus>,
    pub init_container_statuses: Vec<ContainerStatus>,
    /// What the whole pod has been given, which differs from its spec during a resize.
    pub resources: Option<Requirements>,
    pub allocated_resources: Quantities,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ContainerStatus {
    pub name: String,
    pub resources: Option<Requirements>,
    pub allocated_resources: Quantities,
}

/// Whose a pod is and where it runs, for when the rest cannot be read.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct BarePod {
    metadata: Meta,
    spec: BarePodSpec,
    status: BarePodStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct BarePodSpec {
    scheduler_name: String,
    node_name: String,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
struct BarePodStatus {
    phase: String,
    conditions: Vec<Condition>,
}

impl From<BarePod> for Pod {
    fn from(BarePod { metadata, spec, status }: BarePod) -> Pod {
        Pod {
            metadata,
            spec: PodSpec { scheduler_name: spec.scheduler_name, node_name: spec.node_name, ..PodSpec::default() },
            status: PodStatus { phase: status.phase, conditions: status.conditions, ..PodStatus::default() },
        }
    }
}
