//! A PodDisruptionBudget: which pods it covers, and how many more of them may be evicted.

use closeranks_engine::{Labels, Requirement};

use crate::api::{self, Portion};
use crate::selector;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Budget {
    /// `None` covers no pod, and an empty one every pod of the namespace.
    pub selector: Option<Vec<Requirement>>,
    pub allowance: Allowance,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Allowance {
    /// What the cluster's controller worked out.
    Reported(u32),
    /// These two are for files that have no status.
    MinAvailable(Portion),
    MaxUnavailable(Portion),
}

impl Budget {
    /// `written` tells that it comes from a file. The error says why the selector cannot be evaluated.
    pub fn read(budget: &api::PodDisruptionBudget, written: bool) -> Result<Budget, String> {
        let api::PodDisruptionBudget { metadata, spec, status } = budget;
        let selector =
            spec.selector.as_ref().map(|labels| selector::of_labels(labels).map_err(|why| format!("its {why}")));
        // `kubectl create --dry-run` prints a status of zeros that no controller has seen.
        let is_blank = status.disruptions_allowed.is_none()
            || (status.observed_generation.is_none() && status.expected_pods == Some(0));
        let allowance = match (spec.max_unavailable, spec.min_available) {
            (Some(most), _) if written && is_blank => Allowance::MaxUnavailable(most),
            (_, Some(least)) if written && is_blank => Allowance::MinAvailable(least),
            _ if status.observed_generation.unwrap_or(0) < metadata.generation => Allowance::Reported(0),
            _ => Allowance::Reported(status.disruptions_allowed.unwrap_or(0).max(0).unsigned_abs()),
        };
        Ok(Budget { selector: selector.transpose()?, allowance })
    }

    /// One that cannot be understood protects its whole namespace.
    pub fn broken() -> Budget {
        Budget { selector: Some(Vec::new()), allowance: Allowance::Reported(0) }
    }

    pub fn covers(&self, labels: &Labels) -> bool {
        self.selector.as_ref().is_some_and(|all| selector::selects(all, labels))
    }
}

impl Allowance {
    /// `health` tells for each pod that the budget covers whether it is healthy.
    pub fn left(self, health: impl Iterator<Item = bool>) -> u32 {
        let count = || health.fold((0, 0), |(all, healthy): (u32, u32), is| (all + 1, healthy + u32::from(is)));
        match self {
            Allowance::Reported(allowed) => allowed,
            Allowance::MinAvailable(least) => {
                let (all, healthy) = count();
                healthy.saturating_sub(least.of(all))
            }
            Allowance::MaxUnavailable(most) => {
                let (all, healthy) = count();
                healthy.saturating_sub(all.saturating_sub(most.of(all)))
            }
        }
    }
}
