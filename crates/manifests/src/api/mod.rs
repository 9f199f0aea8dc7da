//! The fields of other projects' objects that scheduling needs, and no others.
//!
//! Skipping the rest unread is what keeps the scheduler's CPU and memory independent of the size of pod specs.

mod budget;
mod owners;
mod pod;
mod storage;

use std::collections::BTreeMap;
use std::fmt;

use closeranks_engine::Millis;
use serde::Deserialize;

pub(crate) use budget::*;
pub(crate) use owners::*;
pub(crate) use pod::*;
pub(crate) use storage::*;

use crate::quantity::Quantity;

pub(crate) type Strings = BTreeMap<String, String>;
pub(crate) type Quantities = BTreeMap<String, Quantity>;

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Meta {
    pub name: String,
    pub generate_name: String,
    pub namespace: String,
    pub uid: String,
    pub resource_version: String,
    pub generation: i64,
    pub creation_timestamp: Option<Time>,
    pub deletion_timestamp: Option<Time>,
    pub labels: Strings,
    pub annotations: Strings,
    pub owner_references: Vec<OwnerReference>,
}

impl Meta {
    pub fn owner(&self) -> Option<&OwnerReference> {
        self.owner_references.iter().find(|owner| owner.controller).or(self.owner_references.first())
    }

    /// A label, or else an annotation.
    pub fn tag(&self, key: &str) -> Option<&str> {
        self.labels.get(key).or_else(|| self.annotations.get(key)).map(String::as_str)
    }

    pub fn created(&self) -> Option<Millis> {
        self.creation_timestamp.map(|time| time.0)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct OwnerReference {
    pub api_version: String,
    pub kind: String,
    pub name: String,
    pub uid: String,
    pub controller: bool,
}

#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Time(pub Millis);

impl TryFrom<String> for Time {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        let time = text.parse::<jiff::Timestamp>();
        time.map(|time| Time(time.as_millisecond()))
            .map_err(|_| format!("`{text}` is not a time such as 2026-01-31T12:00:00Z"))
    }
}

/// A time beyond the calendar is written as its end.
impl fmt::Display for Time {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        jiff::Timestamp::from_millisecond(self.0).unwrap_or(jiff::Timestamp::MAX).fmt(f)
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
    pub last_transition_time: Option<Time>,
}

impl Condition {
    pub fn is_true(&self) -> bool {
        self.status.eq_ignore_ascii_case("true")
    }
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Node {
    pub metadata: Meta,
    pub spec: NodeSpec,
    pub status: NodeStatus,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeSpec {
    pub unschedulable: bool,
    pub taints: Vec<Taint>,
}

#[derive(Debug, Deserialize)]
pub(crate) struct Taint {
    pub key: String,
    #[serde(default)]
    pub value: String,
    pub effect: Effect,
    #[serde(default, rename = "timeAdded")]
    pub time_added: Option<Time>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize)]
pub(crate) enum Effect {
    #[default]
    #[serde(rename = "")]
    Any,
    NoSchedule,
    NoExecute,
    PreferNoSchedule,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct NodeStatus {
    pub capacity: Quantities,
    pub allocatable: Quantities,
    pub conditions: Vec<Condition>,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct PriorityClass {
    pub metadata: Meta,
    pub value: i32,
    pub global_default: bool,
    pub preemption_policy: Option<PreemptionPolicy>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize)]
pub(crate) enum PreemptionPolicy {
    #[serde(alias = "")]
    PreemptLowerPriority,
    Never,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct KaiTopology {
    pub metadata: Meta,
    pub spec: KaiTopologySpec,
}

#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct KaiTopologySpec {
    pub levels: Vec<KaiLevel>,
}

#[derive(Debug, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct KaiLevel {
    pub node_label: String,
    pub alias: Option<String>,
}

/// What the API server guarantees of any object, for when the rest cannot be read.
#[derive(Debug, Default, Deserialize)]
#[serde(default)]
pub(crate) struct Bare {
    pub metadata: Meta,
}
