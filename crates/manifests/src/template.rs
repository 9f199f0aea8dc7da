//! What a pod, or a template of pods, asks of a node.

use std::sync::Arc;

use closeranks_engine::{
    Effect, Labels, Millis, Name, NodeFilter, Reason, Requirement, Resources, Shape, Subject, Test, Toleration,
    is_accelerator,
};

use crate::api::{self, Expression, Meta, Operator, PodSpec, PodStatus, PreemptionPolicy, TolerationOperator};
use crate::devices::Claims;
use crate::groups::Joins;
use crate::reader::Reader;
use crate::requests;
use crate::rules::{clipped, malformed};

/// The fields that a template's obstacle may name.
pub(crate) const UNSUPPORTED_FIELDS: [&str; 11] = [
    "podAffinity",
    "podAntiAffinity",
    "topologySpreadConstraints",
    "hostPort",
    "hostNetwork",
    "resourceClaims",
    "workloadRef",
    "schedulingGroup",
    "persistentVolumeClaim",
    "volumes",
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
}

impl Traits {
    pub fn read(meta: &Meta, spec: &PodSpec, status: &PodStatus, reader: &mut Reader) -> Self {
        Traits { labels: reader.labels(meta), claims: Claims::read(spec, status) }
    }
}

impl Template {
    pub fn new(meta: &Meta, spec: &PodSpec, status: &PodStatus, reader: &mut Reader) -> Self {
        let filter = filter(spec);
        let requests = requests::of_pod(spec, status);
        let joins = Joins::read(meta, spec);
        let obstacle = filter
            .as_ref()
            .err()
            .cloned()
            .or_else(|| impossible_request(spec, &requests))
            .or_else(|| joins.clone().err())
            .or_else(|| unsupported(spec));
        let shape = Shape { requests, filter: filter.unwrap_or_default() };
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
            traits: Traits::read(meta, spec, status, reader),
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
    let term = |term: &api::NodeSelectorTerm| -> Result<Vec<_>, Reason> {
        term.match_expressions
            .iter()
            .map(label_requirement)
            .chain(term.match_fields.iter().map(field_requirement))
            .collect()
    };
    let required = spec.affinity.node_affinity.required.as_ref();
    let tolerations = spec.tolerations.iter().filter_map(|toleration| self::toleration(toleration).transpose());
    Ok(NodeFilter {
        all: exact_matches(&spec.node_selector).collect(),
        any: required.map(|selector| selector.node_selector_terms.iter().map(term).collect()).transpose()?,
        tolerations: tolerations.collect::<Result<_, _>>()?,
        ..NodeFilter::default()
    })
}

pub(crate) fn exact_matches(labels: &api::Strings) -> impl Iterator<Item = Requirement> {
    labels.iter().map(|(key, value)| Requirement {
        subject: Subject::Label(key.as_str().into()),
        test: Test::In(vec![value.as_str().into()]),
    })
}

pub(crate) fn label_requirement(expression: &Expression) -> Result<Requirement, Reason> {
    let Expression { key, operator, values } = expression;
    let listed = || values.iter().map(|value| value.as_str().into()).collect();
    let bound = || match &values[..] {
        [value] if let Ok(number) = value.parse() => Ok(number),
        _ => Err(Reason::Malformed {
            culprit: key.as_str().into(),
            problem: format!(
                "The node affinity compares `{key}` by {operator:?}, which needs exactly one whole number"
            ),
        }),
    };
    // The API server refuses these, and `NotIn` with no values would let every node pass.
    if matches!(operator, Operator::In | Operator::NotIn) && values.is_empty() {
        return Err(malformed(key, format!("The node affinity tests `{key}` by {operator:?}, which needs `values`")));
    }
    let test = match operator {
        Operator::In => Test::In(listed()),
        Operator::NotIn => Test::NotIn(listed()),
        Operator::Exists => Test::Exists,
        Operator::DoesNotExist => Test::DoesNotExist,
        Operator::Gt => Test::Above(bound()?),
        Operator::Lt => Test::Below(bound()?),
    };
    Ok(Requirement { subject: Subject::Label(key.as_str().into()), test })
}

fn field_requirement(expression: &Expression) -> Result<Requirement, Reason> {
    if expression.key != "metadata.name" {
        let problem = format!("The node affinity matches the field `{}`; only `metadata.name` can be", expression.key);
        return Err(Reason::Malformed { culprit: expression.key.as_str().into(), problem });
    }
    Ok(Requirement { subject: Subject::NodeName, ..label_requirement(expression)? })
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

/// The first thing in the spec that the default scheduler would enforce and this one cannot.
fn unsupported(spec: &PodSpec) -> Option<Reason> {
    let ports = spec.containers.iter().chain(&spec.init_containers).flat_map(|container| &container.ports);
    let is_tied = |v: &&api::Volume| {
        [
            &v.persistent_volume_claim,
            &v.ephemeral,
            &v.aws_elastic_block_store,
            &v.gce_persistent_disk,
            &v.azure_disk,
            &v.rbd,
            &v.iscsi,
        ]
        .iter()
        .any(|source| source.is_some())
    };
    let (field, what) = if !spec.affinity.pod_affinity.required.is_empty() {
        ("podAffinity", "required pod affinity".to_owned())
    } else if !spec.affinity.pod_anti_affinity.required.is_empty() {
        ("podAntiAffinity", "required pod anti-affinity".to_owned())
    } else if spec.topology_spread_constraints.iter().any(|spread| spread.when_unsatisfiable != "ScheduleAnyway") {
        ("topologySpreadConstraints", "a topology spread constraint with DoNotSchedule".to_owned())
    } else if ports.clone().any(|port| port.host_port > 0) {
        ("hostPort", "a host port".to_owned())
    } else if spec.host_network && ports.count() > 0 {
        ("hostNetwork", "a container port that is a host port".to_owned())
    } else {
        let volume = spec.volumes.iter().find(is_tied)?;
        let claimed = volume.persistent_volume_claim.is_some();
        (if claimed { "persistentVolumeClaim" } else { "volumes" }, format!("the persistent volume `{}`", volume.name))
    };
    Some(Reason::Unsupported { culprit: field.into(), what: format!("{what} ({field})") })
}
