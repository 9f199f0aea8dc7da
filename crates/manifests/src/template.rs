//! What a pod, or a template of pods, asks of a node.

use std::sync::Arc;

use closeranks_engine::{
    Effect, Labels, Millis, Name, NodeFilter, Reason, Resources, Shape, Toleration, is_accelerator,
};

use crate::api::{self, Meta, PodSpec, PodStatus, PreemptionPolicy, TolerationOperator};
use crate::devices::Claims;
use crate::groups::Joins;
use crate::neighbours::Manners;
use crate::reader::Reader;
use crate::rules::{clipped, malformed};
use crate::selector::{self, exact_matches};
use crate::{limits, requests};

/// The fields of a pod's spec that a reason may name.
pub(crate) const BLAMED_FIELDS: [&str; 9] = [
    "podAffinity",
    "podAntiAffinity",
    "topologySpreadConstraints",
    "resourceClaims",
    "workloadRef",
    "schedulingGroup",
    "persistentVolumeClaim",
    "ephemeral",
    "tolerations",
];

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Template {
    pub shape: Arc<Shape>,
    /// A mistake, or a hard constraint that cannot be evaluated.
    pub obstacle: Option<Reason>,
    pub gate: Option<Name>,
    pub scheduler: Name,
    pub priority: Option<i32>,
    pub priority_class: Option<Name>,
    pub never_preempts: Option<bool>,
    /// How long the kubelet lets each pod run.
    pub deadline: Option<Millis>,
    pub traits: Traits,
    pub joins: Joins,
}

/// What matters of any scheduler's pod, beside its requests.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Traits {
    pub labels: Labels,
    pub claims: Claims,
    pub manners: Option<Arc<Manners>>,
}

impl Traits {
    pub fn read(meta: &Meta, spec: &PodSpec, status: &PodStatus, reader: &mut Reader) -> Self {
        Traits {
            labels: reader.labels(meta),
            claims: Claims::read(spec, status),
            manners: Manners::read(meta, spec).map(Arc::new),
        }
    }
}

impl Template {
    pub fn new(meta: &Meta, spec: &PodSpec, status: &PodStatus, reader: &mut Reader) -> Self {
        let excess = limits::excess(spec);
        // One that holds a node is load, however large.
        let is_void = excess.is_some() && spec.node_name.is_empty();
        let filter = excess.map_or_else(|| filter(spec), Err);
        let requests = if is_void { Resources::default() } else { requests::of_pod(spec, status) };
        let joins = Joins::read(meta, spec, reader);
        let obstacle = filter
            .as_ref()
            .err()
            .cloned()
            .or_else(|| impossible_request(spec, &requests))
            .or_else(|| joins.clone().err());
        let shape = Shape { requests, filter: filter.unwrap_or_default() };
        let blank = PodSpec::default();
        Template {
            shape: reader.shapes.value(shape),
            obstacle,
            gate: spec
                .scheduling_gates
                .iter()
                .find(|gate| !reader.scope.lifts(&gate.name))
                .map(|gate| gate.name.as_str().into()),
            scheduler: reader.names.text(&spec.scheduler_name),
            priority: spec.priority,
            priority_class: non_empty(&spec.priority_class_name),
            never_preempts: spec.preemption_policy.map(|policy| policy == PreemptionPolicy::Never),
            deadline: deadline(spec.active_deadline_seconds),
            traits: Traits::read(meta, if is_void { &blank } else { spec }, status, reader),
            joins: joins.unwrap_or_default(),
        }
    }
}

/// An `activeDeadlineSeconds`.
pub(crate) fn deadline(seconds: Option<i64>) -> Option<Millis> {
    seconds.filter(|&seconds| seconds > 0).map(|seconds| seconds.saturating_mul(1000))
}

pub(crate) fn non_empty(text: &str) -> Option<Name> {
    (!text.is_empty()).then(|| text.into())
}

/// A request that could only be honoured by changing it.
fn impossible_request(spec: &PodSpec, requests: &Resources) -> Option<Reason> {
    if let Some((name, _)) = requests.iter().find(|&(_, amount)| amount == u64::MAX) {
        return Some(malformed(name, format!("Its pods ask for more {} than can be counted", clipped(name))));
    }
    let containers = spec.containers.iter().chain(&spec.init_containers);
    let mut stated =
        containers.flat_map(|container| container.resources.requests.iter().chain(&container.resources.limits));
    let (name, _) = stated.find(|(name, quantity)| is_accelerator(name) && !quantity.is_whole())?;
    Some(malformed(
        name,
        format!("Its pods ask for a fraction of a {}; Kubernetes takes only whole devices", clipped(name)),
    ))
}

fn filter(spec: &PodSpec) -> Result<NodeFilter, Reason> {
    let required = spec.affinity.node_affinity.required.as_ref();
    let tolerations = spec.tolerations.iter().filter_map(|toleration| self::toleration(toleration).transpose());
    Ok(NodeFilter {
        all: exact_matches(&spec.node_selector).collect(),
        any: required.map(selector::of_nodes).transpose()?,
        tolerations: tolerations.collect::<Result<_, _>>()?,
        ..NodeFilter::default()
    })
}

/// `None` for one that covers only taints which never filter, or that runs out: a member must be able to stay.
fn toleration(toleration: &api::Toleration) -> Result<Option<Toleration>, Reason> {
    let effect = match toleration.effect {
        api::Effect::Any => None,
        api::Effect::NoSchedule => Some(Effect::NoSchedule),
        api::Effect::NoExecute if toleration.seconds.is_some() => return Ok(None),
        api::Effect::NoExecute => Some(Effect::NoExecute),
        api::Effect::PreferNoSchedule => return Ok(None),
    };
    let value = match toleration.operator {
        TolerationOperator::Equal => Some(toleration.value.as_str().into()),
        TolerationOperator::Exists => None,
        TolerationOperator::Lt | TolerationOperator::Gt => {
            return Err(Reason::Unsupported {
                culprit: "tolerations".into(),
                what: "a toleration with Lt or Gt".into(),
            });
        }
    };
    Ok(Some(Toleration { key: non_empty(&toleration.key), value, effect }))
}
