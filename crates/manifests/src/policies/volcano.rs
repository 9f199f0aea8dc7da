//! Volcano's Queue.

use std::collections::BTreeSet;

use closeranks_engine::{self as engine, Amounts, Customs, Name, is_accelerator};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::{Remark, amounts, within_limit};
use crate::api::Quantities;
use crate::template::non_empty;

/// The parent of every queue that names none.
pub(crate) const ROOT: &str = "root";

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    weight: u32,
    capability: Quantities,
    deserved: Quantities,
    guarantee: Guarantee,
    reclaimable: Option<bool>,
    parent: String,
    priority: i32,
    affinity: Option<Affinity>,
    /// Where early releases had it.
    state: String,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Guarantee {
    resource: Quantities,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Affinity {
    node_group_affinity: Groups,
    node_group_anti_affinity: Groups,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Groups {
    #[serde(rename = "requiredDuringSchedulingIgnoredDuringExecution")]
    required: Vec<String>,
    #[serde(rename = "preferredDuringSchedulingIgnoredDuringExecution")]
    preferred: Vec<IgnoredAny>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Status {
    state: String,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Queue {
    pub parent: Option<Name>,
    pub is_closed: bool,
    /// What it deserves or is guaranteed, whichever is more.
    pub quota: Amounts,
    pub guarantee: Amounts,
    /// The node groups that its work must be in, if any, and must not be in.
    pub node_groups: [Vec<Name>; 2],
    capability: Amounts,
    weight: u32,
    priority: i32,
    keeps_loans: bool,
    pub remarks: Vec<Remark>,
}

impl Queue {
    pub(super) fn new(spec: Spec, status: &Status) -> Self {
        let (mut quota, guarantee) = (amounts(&spec.deserved), amounts(&spec.guarantee.resource));
        for (resource, &least) in &guarantee {
            quota.entry(resource.clone()).and_modify(|amount| *amount = least.max(*amount)).or_insert(least);
        }
        let Affinity { node_group_affinity, node_group_anti_affinity } = spec.affinity.unwrap_or_default();
        let groups = [node_group_affinity, node_group_anti_affinity];
        let remark = groups
            .iter()
            .any(|groups| !groups.preferred.is_empty())
            .then(|| Remark { field: "affinity", text: "its preferred node groups are ignored".into() });
        let state = if status.state.is_empty() { &spec.state } else { &status.state };
        Queue {
            parent: non_empty(&spec.parent),
            is_closed: !matches!(state.as_str(), "" | "Open"),
            quota,
            guarantee,
            node_groups: groups.map(|groups| groups.required.into_iter().map(Name::from).collect()),
            capability: amounts(&spec.capability),
            weight: spec.weight,
            priority: spec.priority,
            keeps_loans: spec.reclaimable == Some(false),
            remarks: remark.into_iter().collect(),
        }
    }

    /// `shared` are the resources that Volcano's queues share between them.
    pub fn translate(&self, shared: &BTreeSet<Name>) -> engine::Queue {
        let is_counted = |name: &&Name| self.quota.is_empty() || self.quota.contains_key(*name) || is_accelerator(name);
        // A capability of no CPU or memory is one that was not set.
        let limit = self.capability.iter().filter(|&(resource, &amount)| amount > 0 || resource.contains('/'));
        within_limit(engine::Queue {
            parent: self.parent.clone(),
            quota: self.quota.clone(),
            limit: limit.map(|(resource, &amount)| (resource.clone(), amount)).collect(),
            weight: self.weight.max(1).into(),
            customs: Some(Customs {
                kept: self.guarantee.clone(),
                priority: self.priority,
                is_reclaimable: !self.keeps_loans,
                protected_may_borrow: true,
                ..Customs::counting(shared.iter().filter(is_counted).cloned().collect())
            }),
            ..engine::Queue::default()
        })
    }
}
