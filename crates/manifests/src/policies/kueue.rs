//! Kueue's ClusterQueue, Cohort, LocalQueue and ResourceFlavor, in `v1beta1` and `v1beta2`.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{Labels, Name, NodeFilter, Reclaim, Requirement, Subject, Taint, Toleration};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::Remark;
use crate::api::{self, LabelSelector, Meta, PodSpec, PodStatus, Strings};
use crate::node;
use crate::quantity::Quantity;
use crate::reader::Reader;
use crate::rules::clipped;
use crate::selector::of_labels;
use crate::template::{Template, non_empty};

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct PoolSpec {
    #[serde(alias = "cohort", alias = "parentName", alias = "parent")]
    cohort_name: String,
    resource_groups: Vec<GroupSpec>,
    namespace_selector: Option<LabelSelector>,
    stop_policy: StopPolicy,
    queueing_strategy: String,
    preemption: Preemption,
    fair_sharing: FairSharing,
    flavor_fungibility: Fungibility,
    admission_checks: Vec<IgnoredAny>,
    admission_checks_strategy: Checks,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct GroupSpec {
    covered_resources: Vec<String>,
    flavors: Vec<FlavorQuotas>,
}

#[derive(Deserialize)]
struct FlavorQuotas {
    name: String,
    #[serde(default)]
    resources: Vec<QuotaSpec>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct QuotaSpec {
    name: String,
    nominal_quota: Option<Quantity>,
    borrowing_limit: Option<Quantity>,
    lending_limit: Option<Quantity>,
}

#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq, Eq)]
pub(crate) enum StopPolicy {
    #[default]
    None,
    Hold,
    HoldAndDrain,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Preemption {
    within_cluster_queue: Policy,
    reclaim_within_cohort: Policy,
    borrow_within_cohort: Borrowing,
}

#[derive(Clone, Copy, Default, Deserialize, PartialEq, Eq)]
enum Policy {
    #[default]
    #[serde(alias = "")]
    Never,
    LowerPriority,
    LowerOrNewerEqualPriority,
    Any,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Borrowing {
    policy: Policy,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct FairSharing {
    weight: Option<Quantity>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Fungibility {
    when_can_borrow: String,
    when_can_preempt: String,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Checks {
    admission_checks: Vec<IgnoredAny>,
}

/// A ClusterQueue, or a Cohort.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Pool {
    pub cohort: Option<Name>,
    pub groups: Vec<ResourceGroup>,
    /// By resource and flavor.
    pub quotas: BTreeMap<(Name, Name), Quota>,
    /// `None` admits no namespace.
    pub namespaces: Option<Vec<Requirement>>,
    pub stop: StopPolicy,
    pub preempts: bool,
    pub reclaims: Reclaim,
    pub weight: f64,
    /// A later flavor goes before borrowing in an earlier one.
    pub borrows_last: bool,
    pub has_checks: bool,
    pub remarks: Vec<Remark>,
}

/// Resources that a pod set takes from one and the same of these flavors, the first that serves.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct ResourceGroup {
    pub resources: Vec<Name>,
    pub flavors: Vec<Name>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Quota {
    pub nominal: u64,
    pub borrowing: Option<u64>,
    pub lending: Option<u64>,
}

impl Pool {
    pub(super) fn new(spec: PoolSpec) -> Result<Self, String> {
        let (mut groups, mut quotas, mut covered) = (Vec::new(), BTreeMap::new(), BTreeSet::new());
        for group in &spec.resource_groups {
            if let Some(twice) = group.covered_resources.iter().find(|&resource| !covered.insert(resource)) {
                return Err(format!("it covers `{}` twice", clipped(twice)));
            }
            for flavor in &group.flavors {
                let listed = BTreeSet::from_iter(flavor.resources.iter().map(|quota| &quota.name));
                if let Some(odd) = listed.symmetric_difference(&group.covered_resources.iter().collect()).next() {
                    let (flavor, odd) = (clipped(&flavor.name), clipped(odd));
                    return Err(format!("flavor `{flavor}` and its coveredResources disagree on `{odd}`"));
                }
                for stated in &flavor.resources {
                    let read = |quantity: Option<Quantity>| quantity.map(|quantity| quantity.amount_of(&stated.name));
                    let (borrowing, lending) = (read(stated.borrowing_limit), read(stated.lending_limit));
                    let quota = Quota { nominal: read(stated.nominal_quota).unwrap_or(0), borrowing, lending };
                    if quotas.insert((stated.name.as_str().into(), flavor.name.as_str().into()), quota).is_some() {
                        return Err(format!("it lists flavor `{}` twice", clipped(&flavor.name)));
                    }
                }
            }
            groups.push(ResourceGroup {
                resources: group.covered_resources.iter().map(|resource| resource.as_str().into()).collect(),
                flavors: group.flavors.iter().map(|flavor| flavor.name.as_str().into()).collect(),
            });
        }
        Ok(Pool {
            cohort: non_empty(&spec.cohort_name),
            groups,
            quotas,
            namespaces: spec.namespace_selector.as_ref().map(requirements).transpose()?,
            stop: spec.stop_policy,
            preempts: spec.preemption.within_cluster_queue != Policy::Never,
            reclaims: match spec.preemption.reclaim_within_cohort {
                Policy::Never => Reclaim::Never,
                Policy::LowerPriority | Policy::LowerOrNewerEqualPriority => Reclaim::LowerPriority,
                Policy::Any => Reclaim::Any,
            },
            weight: spec.fair_sharing.weight.map_or(1.0, |weight| weight.thousandths() as f64 / 1000.0),
            borrows_last: spec.flavor_fungibility.when_can_borrow == "TryNextFlavor",
            has_checks: !(spec.admission_checks.is_empty()
                && spec.admission_checks_strategy.admission_checks.is_empty()),
            remarks: remarks(&spec),
        })
    }
}

fn remarks(spec: &PoolSpec) -> Vec<Remark> {
    let Preemption { within_cluster_queue, borrow_within_cohort, .. } = &spec.preemption;
    let all = [
        (
            spec.queueing_strategy == "StrictFIFO",
            "queueingStrategy",
            "StrictFIFO is ignored: a gang that does not fit holds others back only by a reservation",
        ),
        (
            spec.stop_policy == StopPolicy::HoldAndDrain,
            "stopPolicy",
            "HoldAndDrain is taken as Hold: running work goes on",
        ),
        (
            *within_cluster_queue == Policy::LowerOrNewerEqualPriority,
            "preemption",
            "LowerOrNewerEqualPriority is taken as LowerPriority",
        ),
        (
            borrow_within_cohort.policy != Policy::Never,
            "preemption",
            "borrowWithinCohort is ignored: a gang that borrows evicts nothing of other queues",
        ),
        (
            matches!(&*spec.flavor_fungibility.when_can_preempt, "Preempt" | "MayStopSearch"),
            "flavorFungibility",
            "whenCanPreempt is ignored: every flavor is tried before anything is evicted",
        ),
    ];
    all.into_iter()
        .filter(|(applies, ..)| *applies)
        .map(|(_, field, text)| Remark { field, text: text.into() })
        .collect()
}

pub(super) fn requirements(selector: &LabelSelector) -> Result<Vec<Requirement>, String> {
    of_labels(selector).map_err(|why| format!("its {why}"))
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct LocalQueue {
    pub cluster_queue: String,
    pub stop_policy: StopPolicy,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct FlavorSpec {
    node_labels: Strings,
    node_taints: Vec<api::Taint>,
    tolerations: Vec<api::Toleration>,
    topology_name: String,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Flavor {
    pub labels: Labels,
    /// What its nodes are said to have, whatever they do have.
    taints: Vec<Taint>,
    /// Given to the pods that get it.
    pub tolerations: Vec<Toleration>,
    pub topology: Option<Name>,
}

impl Flavor {
    pub(super) fn new(spec: FlavorSpec, reader: &mut Reader) -> Result<Self, String> {
        let pod = PodSpec { tolerations: spec.tolerations, ..PodSpec::default() };
        let template = Template::new(&Meta::default(), &pod, &PodStatus::default(), reader);
        if template.obstacle.is_some() {
            return Err("its tolerations may use only Equal and Exists".into());
        }
        Ok(Flavor {
            labels: spec.node_labels.into_iter().collect(),
            taints: spec.node_taints.iter().filter_map(node::taint).collect(),
            tolerations: template.shape.filter.tolerations.clone(),
            topology: non_empty(&spec.topology_name),
        })
    }

    /// Whether a pod tolerates it, and asks for nothing that its labels contradict.
    pub fn suits(&self, filter: &NodeFilter) -> bool {
        let agrees = |requirement: &Requirement| match &requirement.subject {
            Subject::Label(key) if self.labels.get(key).is_some() => requirement.holds("", &self.labels),
            _ => true,
        };
        let is_tolerated = |taint| filter.tolerations.iter().chain(&self.tolerations).any(|own| own.covers(taint));
        filter.all.iter().all(agrees)
            && filter.any.as_ref().is_none_or(|terms| terms.iter().any(|term| term.iter().all(agrees)))
            && self.taints.iter().all(is_tolerated)
    }

    pub fn has_node(&self, labels: &Labels) -> bool {
        self.labels.iter().all(|(key, value)| labels.get(key) == Some(value))
    }
}
