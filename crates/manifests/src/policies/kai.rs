//! KAI Scheduler's Queue.

use closeranks_engine::{self as engine, CPU, Customs, MEMORY, Millis, Name};
use serde::Deserialize;

use super::{Remark, within_limit};
use crate::rules::{clipped, duration};
use crate::template::non_empty;

/// The resources that KAI counts as GPUs.
pub(crate) const GPUS: [&str; 2] = ["nvidia.com/gpu", "amd.com/gpu"];
const DEFAULT_PRIORITY: i32 = 100;
/// Work of this priority or higher is not preemptible, unless it says so.
pub(crate) const PROTECTED_FROM: i32 = 100;

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Spec {
    parent_queue: String,
    priority: Option<i32>,
    preempt_min_runtime: Option<String>,
    reclaim_min_runtime: Option<String>,
    resources: Shares,
}

#[derive(Clone, Debug, Default, Deserialize, PartialEq)]
#[serde(default)]
struct Shares {
    gpu: Share,
    cpu: Share,
    memory: Share,
}

/// In GPUs, thousandths of a core or megabytes. -1 is unlimited.
#[derive(Clone, Copy, Debug, Default, Deserialize, PartialEq)]
#[serde(default, rename_all = "camelCase")]
struct Share {
    quota: f64,
    limit: Option<f64>,
    over_quota_weight: f64,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Queue {
    pub parent: Option<Name>,
    /// Unset, it is the parent's.
    pub reclaim_min_runtime: Option<Millis>,
    preempt_min_runtime: Option<Millis>,
    priority: i32,
    shares: Shares,
    pub remarks: Vec<Remark>,
}

impl Queue {
    pub(super) fn new(spec: Spec) -> Result<Self, String> {
        let time = |field: &str, text: &Option<String>| {
            let read = |text: &String| {
                duration(text)
                    .ok_or_else(|| format!("`{field}` is `{}`, but must be a duration such as 5m", clipped(text)))
            };
            text.as_ref().map(read).transpose()
        };
        let mut unset = Vec::new();
        let Shares { gpu, cpu, memory } = spec.resources;
        for (name, share) in [("gpu", gpu), ("cpu", cpu), ("memory", memory)] {
            if [share.quota, share.limit.unwrap_or(0.0)].iter().any(|&amount| !(amount >= 0.0 || amount == -1.0)) {
                return Err(format!("its quota and limit of {name} must be -1, or from 0 up"));
            }
            unset.extend(share.limit.is_none().then_some(name));
        }
        let text = format!("it has no limit of {}, which KAI takes as 0; -1 is no limit", unset.join(" or "));
        let remarks = Vec::from_iter((!unset.is_empty()).then_some(Remark { field: "resources", text }));
        Ok(Queue {
            parent: non_empty(&spec.parent_queue),
            reclaim_min_runtime: time("reclaimMinRuntime", &spec.reclaim_min_runtime)?,
            preempt_min_runtime: time("preemptMinRuntime", &spec.preempt_min_runtime)?,
            priority: spec.priority.unwrap_or(DEFAULT_PRIORITY),
            shares: spec.resources,
            remarks,
        })
    }

    /// `gpus` are those of [`GPUS`] that the cluster has, and `for_reclaim` the minimum run time that it inherits.
    pub fn translate(&self, gpus: &[&str], for_reclaim: Millis) -> engine::Queue {
        let Shares { gpu, cpu, memory } = self.shares;
        let mut queue = engine::Queue {
            parent: self.parent.clone(),
            weight: gpu.over_quota_weight,
            min_runtime: self.preempt_min_runtime,
            ..engine::Queue::default()
        };
        for (resource, share, unit) in
            gpus.iter().map(|&name| (name, gpu, 1.0)).chain([(CPU, cpu, 1.0), (MEMORY, memory, 1e6)])
        {
            let bounded = |amount: f64| (amount >= 0.0).then_some((amount * unit) as u64);
            // Unlimited CPU and memory are not counted, so that they entitle no gang to another's GPUs.
            let quota = bounded(share.quota).or(GPUS.contains(&resource).then_some(Customs::UNLIMITED));
            queue.quota.extend(quota.map(|quota| (resource.into(), quota)));
            queue.limit.extend(bounded(share.limit.unwrap_or(0.0)).map(|limit| (resource.into(), limit)));
        }
        queue.customs = Some(Customs {
            priority: self.priority.saturating_sub(DEFAULT_PRIORITY),
            min_runtime_for_reclaim: Some(for_reclaim),
            ..Customs::counting(queue.quota.keys().cloned().collect())
        });
        within_limit(queue)
    }
}

/// The classes that KAI installs, for files that do not have them.
pub(crate) fn shipped_class(name: &str) -> Option<i32> {
    let classes = [("train", 50), ("build-preemptible", 75), ("build", 100), ("inference", 125)];
    classes.into_iter().find(|&(class, _)| class == name).map(|(_, value)| value)
}

/// The class of a workload of this kind that names none.
pub(crate) fn default_class(kind: &str) -> &'static str {
    if kind == "Deployment" { "inference" } else { "train" }
}
