//! A Node, as the engine sees it.

use std::sync::Arc;

use closeranks_engine::{Closure, Effect, HOST_LABEL, Millis, Name, Node, POD_SLOTS, Taint};
use closeranks_fabric::labels::PLACEHOLDERS;
use closeranks_fabric::{Host, REPORT};

use crate::api;
use crate::reader::Interner;
use crate::requests::amounts;

const CORDON: &str = "node.kubernetes.io/unschedulable";
/// The taints by which autoscalers and clouds announce that a node is about to be drained or taken back.
const LEAVING_TAINTS: [&str; 10] = [
    "ToBeDeletedByClusterAutoscaler",
    "karpenter.sh/disrupted",
    "karpenter.sh/disruption",
    "aws-node-termination-handler/spot-itn",
    "aws-node-termination-handler/scheduled-maintenance",
    "aws-node-termination-handler/asg-lifecycle-termination",
    "aws-node-termination-handler/rebalance-recommendation",
    "cloud.google.com/impending-node-termination",
    "remediator.kubernetes.azure.com/unschedulable",
    "remediator.aks.microsoft.com/unschedulable",
];
/// Azure's scheduled events that end a node's pods. A freeze only pauses them for seconds.
const LEAVING_CONDITIONS: [&str; 4] =
    ["PreemptScheduled", "TerminateScheduled", "RedeployScheduled", "RebootScheduled"];
/// The kubelet's default, for nodes written by hand.
const DEFAULT_POD_SLOTS: u64 = 110;

/// Kubernetes sets these itself on a node that is not ready.
pub(crate) const UNREADY_TAINTS: [&str; 2] = ["node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable"];

/// What a node says of its health.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Signs {
    /// Set if it is not ready: since when, if it says.
    pub unready: Option<Option<Millis>>,
    /// The conditions that are either true or false.
    pub conditions: Box<[(Name, bool)]>,
}

pub(crate) fn signs(node: &api::Node, names: &mut Interner<str>) -> Signs {
    let ready = node.status.conditions.iter().find(|condition| condition.r#type == "Ready");
    let changed = ready.and_then(|ready| ready.last_transition_time).map(|time| time.0);
    let mut taints = node.spec.taints.iter().filter(|taint| matches!(taint.effect, api::Effect::NoExecute));
    let tainted = taints.find(|taint| UNREADY_TAINTS.contains(&taint.key.as_str()));
    // The EKS agent also reports that it cannot reach DCGM, which says nothing about the GPUs.
    let is_about_dcgm = |c: &api::Condition| c.r#type == "AcceleratedHardwareReady" && c.reason.starts_with("DCGM");
    let is_known = |c: &&api::Condition| (c.is_true() || c.status.eq_ignore_ascii_case("false")) && !is_about_dcgm(c);
    let conditions = node.status.conditions.iter().filter(is_known);
    Signs {
        unready: match ready {
            Some(ready) if !ready.is_true() => Some(changed),
            // The taint outlasts a node's return for a moment.
            _ => tainted.map(|taint| taint.time_added.map(|added| changed.map_or(added.0, |back| back.max(added.0)))),
        },
        conditions: conditions.map(|condition| (names.text(&condition.r#type), condition.is_true())).collect(),
    }
}

/// What its agent says. A report that cannot be read costs the node nothing, and `topology diff` names it.
pub(crate) fn report(node: &api::Node, name: &Name) -> Option<Arc<Host>> {
    let host = Host::from_report(node.metadata.annotations.get(REPORT)?).ok()?;
    Some(Arc::new(Host { name: Some(name.clone()), ..host.slim() }))
}

/// `written` tells that the node comes from a file, where it may lack what every kubelet reports.
pub(crate) fn translate(node: &api::Node, name: &Name, written: bool, names: &mut Interner<str>) -> Node {
    let api::NodeStatus { capacity, allocatable, conditions } = &node.status;
    let stated = if allocatable.is_empty() { capacity } else { allocatable };
    let mut allocatable = amounts(stated);
    if written && !stated.contains_key(POD_SLOTS) {
        allocatable.set(&POD_SLOTS.into(), DEFAULT_POD_SLOTS);
    }

    let mut taints: Vec<_> = node.spec.taints.iter().filter_map(taint).collect();
    if node.spec.unschedulable && !taints.iter().any(|taint| &*taint.key == CORDON) {
        taints.push(Taint { key: CORDON.into(), value: Name::default(), effect: Effect::NoSchedule });
    }

    let labels = node.metadata.labels.iter().filter(|(_, value)| !PLACEHOLDERS.contains(&value.as_str()));
    let labels = labels.map(|(key, value)| (key.as_str(), value.as_str()));
    let hostname = (written && !node.metadata.labels.contains_key(HOST_LABEL)).then_some((HOST_LABEL, &**name));
    // One member on a dead node stalls its whole gang, so not even a pod that tolerates everything is sent there.
    let not_ready = conditions.iter().any(|condition| condition.r#type == "Ready" && !condition.is_true());
    let leaving = node.metadata.deletion_timestamp.is_some()
        || node.spec.taints.iter().any(|taint| LEAVING_TAINTS.contains(&taint.key.as_str()))
        || conditions.iter().any(|condition| condition.is_true() && LEAVING_CONDITIONS.contains(&&*condition.r#type));
    Node {
        name: name.clone(),
        labels: labels.chain(hostname).map(|(key, value)| (names.text(key), names.text(value))).collect(),
        taints,
        allocatable: allocatable.iter().map(|(resource, amount)| (names.text(resource), amount)).collect(),
        closed: not_ready.then_some(Closure::NotReady).or(leaving.then_some(Closure::Leaving)),
    }
}

/// `None` for one that never filters.
pub(crate) fn taint(taint: &api::Taint) -> Option<Taint> {
    let effect = match taint.effect {
        api::Effect::NoSchedule | api::Effect::Any => Effect::NoSchedule,
        api::Effect::NoExecute => Effect::NoExecute,
        api::Effect::PreferNoSchedule => return None,
    };
    Some(Taint { key: taint.key.as_str().into(), value: taint.value.as_str().into(), effect })
}
