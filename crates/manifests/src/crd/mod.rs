//! closeranks' own resources. Their comments become the descriptions that `kubectl explain` shows.

pub(crate) mod queue;
pub(crate) mod reservation;
pub(crate) mod topology_status;

use k8s_openapi::apiextensions_apiserver::pkg::apis::apiextensions::v1::CustomResourceDefinition;
use kube::{CustomResource, CustomResourceExt};
use schemars::JsonSchema;
use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use self::topology_status::TopologyStatus;
use crate::api::Meta;

/// The definitions to install in a cluster.
pub fn definitions() -> Vec<CustomResourceDefinition> {
    // Every field of a Queue is optional, and so its spec is too.
    let mut queue = queue::Queue::crd();
    let versions = queue.spec.versions.iter_mut();
    versions.filter_map(|version| version.schema.as_mut()?.open_api_v3_schema.as_mut()).for_each(|s| s.required = None);
    vec![Topology::crd(), queue, reservation::Reservation::crd()]
}

/// Refuses what another release stored in another format.
pub(crate) fn expect_version(stored: &serde_json::Value, known: i64) -> Result<(), String> {
    match stored.get("version").and_then(serde_json::Value::as_i64) {
        Some(version) if version == known => Ok(()),
        Some(version) => Err(format!("its format has version {version}, and this release reads version {known}")),
        None => Err("it does not state the version of its format".into()),
    }
}

/// The levels of the cluster's network.
#[derive(Clone, Debug, CustomResource, Deserialize, Serialize, JsonSchema)]
#[kube(group = "closeranks.dev", version = "v1alpha1", kind = "Topology", category = "closeranks")]
#[kube(status = "TopologyStatus")]
#[kube(printcolumn = r#"{"name": "Nodes", "type": "integer", "jsonPath": ".status.nodes"}"#)]
#[kube(printcolumn = r#"{"name": "Reporting", "type": "integer", "jsonPath": ".status.reporting"}"#)]
#[kube(printcolumn = r#"{"name": "Drift", "type": "integer", "jsonPath": ".status.driftCount"}"#)]
#[kube(printcolumn = r#"{"name": "In-Doubt", "type": "integer", "jsonPath": ".status.inDoubt"}"#)]
#[kube(printcolumn = r#"{"name": "State", "type": "string", "jsonPath": ".status.state"}"#)]
#[kube(doc = "The levels of a cluster's network. Gangs use the Topology called default unless they name another.")]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct TopologySpec {
    /// From the widest to the narrowest. The level "host" is always implied last.
    #[schemars(length(max = 16))]
    pub levels: Vec<LevelSpec>,
    /// The links between the domains of the widest level, such as those between regions.
    pub cluster: Option<FiguresSpec>,
    /// Keep nodes that have moved, are miscabled or have a degraded link out of required rules.
    pub avoid_nodes_in_doubt: Option<bool>,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
pub(crate) struct Condition {
    pub r#type: String,
    pub status: String,
    pub reason: String,
    pub message: String,
}

#[derive(Clone, Debug, Default, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub(crate) struct FiguresSpec {
    /// GB/s for each GPU, in each direction.
    #[schemars(range(min = 0.001))]
    pub bandwidth: Option<f64>,
    /// One way, as a duration such as "75ms".
    pub latency: Option<String>,
    /// The ratio by which these links carry less than the nodes below them can send.
    #[schemars(range(min = 1))]
    pub oversubscription: Option<f64>,
    /// The share of the bandwidth that large collectives reach.
    #[schemars(range(min = 0.001, max = 1))]
    pub efficiency: Option<f64>,
}

#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct LevelSpec {
    /// What rules call this level, such as "rack". Unset: the node label.
    pub name: Option<String>,
    /// The node label whose value names a node's domain at this level.
    #[schemars(length(min = 1))]
    pub node_label: String,
    /// Keep every gang that names no required level of its own inside one domain of this level.
    pub required: Option<bool>,
    /// What connects the nodes of one domain.
    pub link: Option<LinkSpec>,
    /// GB/s for each GPU, in each direction, between nodes whose narrowest common domain is of this level.
    #[schemars(range(min = 0.001))]
    pub bandwidth: Option<f64>,
    /// One way between such nodes, as a duration such as "5us" or "75ms".
    pub latency: Option<String>,
    /// The ratio by which this level's links carry less than the nodes below them can send.
    #[schemars(range(min = 1))]
    pub oversubscription: Option<f64>,
    /// The share of the bandwidth that large collectives reach.
    #[schemars(range(min = 0.001, max = 1))]
    pub efficiency: Option<f64>,
    /// How many nodes of each domain make one slice. Its other healthy nodes are spares. One level may have it.
    #[schemars(range(min = 1))]
    pub slice_nodes: Option<u32>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub(crate) enum LinkSpec {
    Nvlink,
    Infiniband,
    Roce,
    Efa,
    Ethernet,
}

/// A Topology as it is read: the same spec, with the slim metadata.
#[derive(Debug, Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct TopologyObject {
    #[serde(default)]
    pub metadata: Meta,
    pub spec: TopologySpec,
    #[serde(rename = "apiVersion")]
    _api_version: Option<IgnoredAny>,
    #[serde(rename = "kind")]
    _kind: Option<IgnoredAny>,
    #[serde(rename = "status")]
    _status: Option<IgnoredAny>,
}
