//! The objects that own a gang's pods.

use std::collections::BTreeMap;

use serde::Deserialize;

use super::{Condition, Meta, PodTemplate};

#[derive(Debug, Deserialize)]
pub(crate) struct Job {
    #[serde(default)]
    pub metadata: Meta,
    pub spec: JobSpec,
    #[serde(default)]
    pub status: JobStatus,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobSpec {
    pub parallelism: Option<u32>,
    pub completions: Option<u32>,
    pub active_deadline_seconds: Option<i64>,
    pub completion_mode: Option<CompletionMode>,
    pub managed_by: Option<String>,
    #[serde(default)]
    pub suspend: bool,
    pub template: PodTemplate,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum CompletionMode {
    NonIndexed,
    Indexed,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JobStatus {
    pub succeeded: u32,
    pub completed_indexes: String,
    pub failed_indexes: String,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct JobSet {
    #[serde(default)]
    pub metadata: Meta,
    pub spec: JobSetSpec,
    #[serde(default)]
    pub status: JobSetStatus,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct JobSetSpec {
    pub replicated_jobs: Vec<ReplicatedJob>,
    pub managed_by: Option<String>,
    #[serde(default)]
    pub suspend: bool,
    #[serde(default)]
    pub startup_policy: StartupPolicy,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct StartupPolicy {
    pub startup_policy_order: StartupOrder,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum StartupOrder {
    #[default]
    #[serde(alias = "")]
    AnyOrder,
    InOrder,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct ReplicatedJob {
    pub name: String,
    pub replicas: Option<u32>,
    pub template: JobTemplate,
    #[serde(default)]
    pub depends_on: Vec<Dependency>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Dependency {
    pub name: String,
    pub status: Awaited,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum Awaited {
    Ready,
    Complete,
}

#[derive(Debug, Deserialize)]
pub(crate) struct JobTemplate {
    #[serde(default)]
    pub metadata: Meta,
    pub spec: JobSpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct JobSetStatus {
    pub conditions: Vec<Condition>,
    pub replicated_jobs_status: Vec<ReplicatedJobStatus>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct ReplicatedJobStatus {
    pub name: String,
    pub succeeded: u32,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KubeflowJob {
    #[serde(default)]
    pub api_version: String,
    #[serde(default)]
    pub metadata: Meta,
    pub spec: KubeflowJobSpec,
    #[serde(default)]
    pub status: KubeflowJobStatus,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KubeflowJobSpec {
    #[serde(rename = "pytorchReplicaSpecs", alias = "mpiReplicaSpecs", alias = "tfReplicaSpecs")]
    #[serde(alias = "jaxReplicaSpecs", alias = "xgbReplicaSpecs")]
    #[serde(alias = "paddleReplicaSpecs", alias = "mxReplicaSpecs")]
    pub replica_specs: BTreeMap<String, ReplicaSpec>,
    #[serde(default)]
    pub run_launcher_as_worker: bool,
    #[serde(default)]
    pub launcher_creation_policy: LauncherPolicy,
    #[serde(default)]
    pub run_policy: RunPolicy,
    #[serde(default)]
    pub elastic_policy: ElasticPolicy,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub(crate) enum LauncherPolicy {
    #[default]
    #[serde(alias = "")]
    AtStartup,
    WaitForWorkersReady,
}

#[derive(Debug, Deserialize)]
pub(crate) struct ReplicaSpec {
    pub replicas: Option<u32>,
    pub template: PodTemplate,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct RunPolicy {
    pub managed_by: Option<String>,
    pub suspend: bool,
    pub active_deadline_seconds: Option<i64>,
    pub scheduling_policy: SchedulingPolicy,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct SchedulingPolicy {
    pub min_available: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct ElasticPolicy {
    pub min_replicas: Option<u32>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct KubeflowJobStatus {
    pub conditions: Vec<Condition>,
}
