//! Which of the kinds that could not be listed bear on an answer.

use std::collections::BTreeSet;

use closeranks_manifests::Kind;

const KINDS_SHOWN: usize = 6;

/// A word that some pod or owner contains if the kinds of an API group matter.
const SIGNS: [(&str, &[&str]); 14] = [
    ("apps", &["\"StatefulSet\"", "\"ReplicaSet\""]),
    ("batch", &["\"CronJob\""]),
    ("leaderworkerset.x-k8s.io", &["leaderworkerset."]),
    ("kubeflow.org", &["training.kubeflow.org/"]),
    ("trainer.kubeflow.org", &["trainer.kubeflow.org/"]),
    ("ray.io", &["ray.io/"]),
    ("kueue.x-k8s.io", &["kueue.x-k8s.io/"]),
    ("scheduling.run.ai", &["kai.scheduler/", "pod-group-name"]),
    ("volcano.sh", &["volcano", "scheduling.k8s.io/group-name"]),
    ("scheduling.x-k8s.io", &["scheduling.x-k8s.io/"]),
    ("scheduling.k8s.io", &["\"schedulingGroup\"", "\"workloadRef\""]),
    ("grove.io", &["grove.io/"]),
    ("resource.k8s.io", &["\"resourceClaims\""]),
    ("storage.k8s.io", &["\"persistentVolumeClaim\"", "\"ephemeral\""]),
];

pub struct Needs {
    groups: BTreeSet<&'static str>,
    /// Quoted. With none, every scheduler is.
    served: Vec<String>,
}

impl Needs {
    pub fn of(schedulers: &[String]) -> Self {
        Needs { groups: BTreeSet::new(), served: schedulers.iter().map(|name| format!("\"{name}\"")).collect() }
    }

    /// Other schedulers' pods are only load, whoever owns them.
    pub fn notice(&mut self, kind: Kind, json: &str) {
        let is_ours = || {
            self.served.is_empty()
                || json.contains("kueue.x-k8s.io/")
                || self.served.iter().any(|name| json.contains(name))
        };
        if (kind == Kind::Pod || kind.is_workload()) && is_ours() {
            let shown = SIGNS.iter().filter(|(_, words)| words.iter().any(|word| json.contains(word)));
            self.groups.extend(shown.map(|&(group, _)| group));
        }
    }

    pub fn includes(&self, kind: Kind) -> bool {
        let group = match kind {
            Kind::Job | Kind::PriorityClass => return true,
            Kind::Namespace => return false,
            Kind::Storage(_) => "storage.k8s.io",
            _ => kind.group(),
        };
        let sign = SIGNS.iter().filter(|(known, _)| group.ends_with(known)).max_by_key(|(known, _)| known.len());
        sign.is_none_or(|(known, _)| self.groups.contains(known))
    }
}

pub fn listed(mut kinds: Vec<String>) -> String {
    let rest = kinds.split_off(kinds.len().min(KINDS_SHOWN));
    kinds.join(", ") + &if rest.is_empty() { String::new() } else { format!(" and {} more", rest.len()) }
}
