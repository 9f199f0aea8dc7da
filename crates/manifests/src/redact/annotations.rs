//! The annotations that are read. Any other may hold anything.

use serde_json::{Map, Value};

use crate::api::Meta;
use crate::groups::{TASK_GROUPS, redacted_task_groups};
use crate::rules::Stated;
use crate::workloads::SiteKind;

/// What schedulers and the controllers of gangs write, and are told, about scheduling.
const PREFIXES: [&str; 11] = [
    "closeranks.dev/",
    "kai.scheduler/",
    "kueue.x-k8s.io/",
    "volcano.sh/",
    "scheduling.volcano.sh/",
    "scheduling.k8s.io/",
    "scheduling.x-k8s.io/",
    "pod-group.scheduling.sigs.k8s.io",
    "jobset.sigs.k8s.io/",
    "alpha.jobset.sigs.k8s.io/",
    "leaderworkerset.sigs.k8s.io/",
];

const KEYS: [&str; 29] = [
    "applicationId",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
    "gpu-fraction",
    "gpu-fraction-num-devices",
    "gpu-memory",
    "grove.io/podclique",
    "grove.io/podclique-pod-index",
    "grove.io/podgang",
    "pod-group-name",
    "pv.kubernetes.io/bind-completed",
    "ray.io/cluster",
    "ray.io/group",
    "ray.io/node-type",
    "ray.io/replica-host-index",
    "ray.io/worker-group-replica-index",
    "resource.kubernetes.io/extended-resource-claim",
    "spark-app-selector",
    "storageclass.kubernetes.io/is-default-class",
    "training.kubeflow.org/job-name",
    "training.kubeflow.org/job-role",
    "training.kubeflow.org/operator-name",
    "training.kubeflow.org/replica-index",
    "training.kubeflow.org/replica-type",
    "volume.beta.kubernetes.io/storage-class",
    "volume.kubernetes.io/selected-node",
    "yunikorn.apache.org/app-id",
    "yunikorn.apache.org/schedulingPolicyParameters",
    "yunikorn.apache.org/task-group-name",
];

pub(super) fn retain_read(annotations: &mut Map<String, Value>) {
    annotations.retain(|key, value| {
        if key == TASK_GROUPS {
            *value = redacted_task_groups(value.as_str().unwrap_or_default()).into();
        } else if !is_read(key) {
            *value = "".into();
            return is_misspelt(key);
        }
        true
    });
}

fn is_read(key: &str) -> bool {
    KEYS.contains(&key)
        || PREFIXES.iter().any(|prefix| key.starts_with(prefix))
        || SiteKind::all().any(|kind| kind.tags_pods_with(key))
}

/// Such a key makes its gang invalid, whatever its value.
fn is_misspelt(key: &str) -> bool {
    let meta = Meta { annotations: [(key.to_owned(), String::new())].into(), ..Meta::default() };
    Stated::read(&meta).obstacle.is_some()
}
