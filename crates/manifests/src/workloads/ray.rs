//! A RayCluster is its head, which is rank 0, and then one role for each worker group.

use closeranks_engine::Survival;
use serde::Deserialize;

use super::stamp::label;
use super::{KUEUE_QUEUE, Progress, Role, Workload};
use crate::api::{Meta, PodTemplate};
use crate::reader::Reader;

pub(crate) const HEAD: &str = "head";
pub(crate) const NODE_TYPE: &str = "ray.io/node-type";
pub(crate) const GROUP: &str = "ray.io/group";
pub(crate) const REPLICA_INDEX: &str = "ray.io/worker-group-replica-index";
pub(crate) const HOST_INDEX: &str = "ray.io/replica-host-index";

#[derive(Deserialize)]
pub(super) struct RayCluster {
    #[serde(default)]
    pub metadata: Meta,
    spec: Spec,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Spec {
    head_group_spec: Head,
    #[serde(default)]
    worker_group_specs: Vec<WorkerGroup>,
    #[serde(default)]
    suspend: bool,
    #[serde(default)]
    enable_in_tree_autoscaling: bool,
    managed_by: Option<String>,
}

#[derive(Deserialize)]
struct Head {
    template: PodTemplate,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WorkerGroup {
    group_name: String,
    replicas: Option<u32>,
    min_replicas: Option<u32>,
    max_replicas: Option<u32>,
    num_of_hosts: Option<u32>,
    #[serde(default)]
    suspend: bool,
    template: PodTemplate,
}

pub(super) fn cluster(RayCluster { metadata: meta, spec }: &mut RayCluster, reader: &mut Reader) -> Option<Workload> {
    let mut role = |name: &str, kind: &str, group: &str, size: u32, pod: &mut PodTemplate| {
        label(pod, &[("ray.io/cluster", &meta.name), ("ray.io/is-ray-node", "yes"), (NODE_TYPE, kind), (GROUP, group)]);
        Role::new(name, size, pod, reader)
    };
    let mut roles = Vec::from_iter(role(HEAD, HEAD, "headgroup", 1, &mut spec.head_group_spec.template));
    for group in &mut spec.worker_group_specs {
        let (floor, hosts) = (group.min_replicas.unwrap_or(0), group.num_of_hosts.unwrap_or(1));
        let wanted = group.replicas.unwrap_or(0).min(group.max_replicas.unwrap_or(u32::MAX)).max(floor);
        let replicas = if group.suspend { 0 } else { wanted as usize };
        // Kueue admits all or none. The autoscaler adds to a cluster that runs, which must not depend on those pods.
        let is_elastic = spec.enable_in_tree_autoscaling || (floor > 0 && !meta.labels.contains_key(KUEUE_QUEUE));
        let least = if is_elastic { replicas.min(floor as usize) } else { replicas };
        let Some(mut role) = role(&group.group_name, "worker", &group.group_name, hosts, &mut group.template) else {
            continue;
        };
        if hosts == 1 {
            role.size = replicas;
            role.rules.minimum = role.rules.minimum.or(Some((least, "minReplicas")).filter(|_| least < replicas));
        } else {
            (role.copies, role.least_copies) = (replicas, Some(least));
        }
        roles.push(role);
    }
    if roles.is_empty() {
        return None;
    }
    // KubeRay replaces a pod that has ended, however it did.
    roles.iter_mut().for_each(|role| role.progress = Progress::Endless);
    let mut workload = Workload::new(meta, spec.suspend, false, roles);
    workload.refuse_repeated_roles("groups");
    workload.set_helpers_aside();
    Some(workload.surviving(Survival::Whole, meta, spec.managed_by.as_deref(), "ray.io/kuberay-operator"))
}
