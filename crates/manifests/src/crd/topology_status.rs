//! The status of a Topology.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Condition;

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub(crate) struct TopologyStatus {
    /// InStep, Drifted or Invalid.
    pub state: String,
    pub conditions: Vec<Condition>,
    pub observed_generation: i64,
    pub nodes: i64,
    /// The nodes whose agent has made a report.
    pub reporting: i64,
    /// The nodes that have moved, are miscabled or have a degraded link.
    pub in_doubt: i64,
    /// How many findings there are.
    pub drift_count: i64,
    /// The first 50 of them.
    pub drift: Vec<DriftStatus>,
    /// Widest first.
    pub levels: Vec<LevelStatus>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub(crate) struct DriftStatus {
    /// moved, unlabelled, miscabled, degraded or odd_size.
    pub kind: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub node: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub level: Option<String>,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub(crate) struct LevelStatus {
    pub name: String,
    pub domains: i64,
}
