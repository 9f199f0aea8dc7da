//! The Queue's schema. Objects are read by [`crate::queue`], which explains what a schema cannot.

use std::collections::BTreeMap;

use kube::CustomResource;
use schemars::{JsonSchema, Schema, SchemaGenerator, json_schema};
use serde::{Deserialize, Serialize};

/// A team's share of the cluster.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "closeranks.dev", version = "v1alpha1", kind = "Queue", category = "closeranks", status = "QueueStatus")]
#[kube(doc = "A team's share of the cluster. Jobs name it in the label closeranks.dev/queue.")]
#[kube(printcolumn = r#"{"name": "Parent", "type": "string", "jsonPath": ".spec.parent"}"#)]
#[kube(printcolumn = r#"{"name": "GPU-Quota", "type": "integer", "jsonPath": ".status.gpus.quota"}"#)]
#[kube(printcolumn = r#"{"name": "Limit", "type": "integer", "jsonPath": ".status.gpus.limit"}"#)]
#[kube(printcolumn = r#"{"name": "Used", "type": "integer", "jsonPath": ".status.gpus.used"}"#)]
#[kube(printcolumn = r#"{"name": "Borrowed", "type": "integer", "jsonPath": ".status.gpus.borrowed", "priority": 1}"#)]
#[kube(printcolumn = r#"{"name": "Wanted", "type": "integer", "jsonPath": ".status.gpus.wanted", "priority": 1}"#)]
#[kube(printcolumn = r#"{"name": "Running", "type": "integer", "jsonPath": ".status.running"}"#)]
#[kube(printcolumn = r#"{"name": "Waiting", "type": "integer", "jsonPath": ".status.waiting"}"#)]
#[kube(printcolumn = r#"{"name": "State", "type": "string", "jsonPath": ".status.state"}"#)]
#[kube(printcolumn = r#"{"name": "Problem", "type": "string", "jsonPath": ".status.problem", "priority": 1}"#)]
#[serde(rename_all = "camelCase")]
pub(crate) struct QueueSpec {
    /// The queue whose quota and limit this one's use also counts toward.
    parent: Option<String>,
    /// Guaranteed amounts by resource, which are lent while unused. Unset: 0.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    quota: BTreeMap<String, String>,
    /// Amounts by resource that are never exceeded. Unset: no limit.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    #[schemars(schema_with = "quantities")]
    limit: BTreeMap<String, String>,
    /// Its share of the surplus against its siblings'. Unset: 1.
    #[schemars(range(min = 0))]
    weight: Option<f64>,
    /// The namespaces that may submit to it and to the queues below it. A final * matches any ending. Unset: all.
    namespaces: Option<Vec<String>>,
    /// A higher priority counts as this one.
    max_priority: Option<i32>,
    /// The most protection that its jobs may claim in closeranks.dev/disruption.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(schema_with = "disruption")]
    max_protection: String,
    /// What may be done to its jobs that do not say. Unset: the parent's, else preemptible.
    #[serde(default, skip_serializing_if = "String::is_empty")]
    #[schemars(schema_with = "disruption")]
    disruption: String,
    /// How long its jobs run before they may be evicted, such as "30m". Unset: the parent's, else no time.
    min_runtime: Option<String>,
    /// Makes past use count toward its share, fading by half in this time, such as "7d". Unset: the parent's.
    usage_half_life: Option<String>,
}

fn quantities(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "object",
        "additionalProperties": {
            "x-kubernetes-int-or-string": true,
            "minimum": 0,
            "pattern": r"^\+?([0-9]+(\.[0-9]*)?|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$",
        },
    })
}

fn disruption(_: &mut SchemaGenerator) -> Schema {
    json_schema!({
        "type": "string",
        "enum": ["opportunistic", "preemptible,movable", "movable,preemptible", "preemptible", "movable", "never"],
    })
}

/// Written by the scheduler. Amounts and counts include the queues below this one.
#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct QueueStatus {
    /// Active, or Invalid if its jobs cannot start.
    pub state: String,
    /// Why it is invalid.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub problem: Option<String>,
    /// The condition Ready, which says the same.
    pub conditions: Vec<super::Condition>,
    pub observed_generation: i64,
    /// What its running jobs hold, of accelerators and of every resource that some quota or limit names.
    pub used: BTreeMap<String, String>,
    /// The part of that above its quota.
    pub borrowed: BTreeMap<String, String>,
    /// What the minimums of its waiting jobs ask for.
    pub wanted: BTreeMap<String, String>,
    /// The same for accelerators of all kinds together.
    pub gpus: Gpus,
    pub running: i64,
    pub waiting: i64,
    /// Its past use, which a restarted scheduler reads back.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub history: Option<StoredHistory>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub(crate) struct Gpus {
    pub quota: i64,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<i64>,
    pub used: i64,
    pub borrowed: i64,
    pub wanted: i64,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub(crate) struct StoredHistory {
    /// Of this format.
    pub version: i64,
    /// When the means were taken.
    pub at: String,
    /// By resource, with CPU in thousandths of a core.
    pub mean: BTreeMap<String, f64>,
}
