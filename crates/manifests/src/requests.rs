//! What a pod takes from its node, summed as the kubelet sums it.

use closeranks_engine::{CPU, MEMORY, Name, POD_SLOTS, Resources};

use crate::api::{Container, ContainerStatus, PodSpec, PodStatus, Quantities, Requirements};

pub(crate) fn amounts(quantities: &Quantities) -> Resources {
    quantities.iter().map(|(name, &quantity)| (name.as_str(), quantity.amount_of(name))).collect()
}

pub(crate) fn of_pod(spec: &PodSpec, status: &PodStatus) -> Resources {
    let infeasible = status.conditions.iter().any(|c| c.r#type == "PodResizePending" && c.reason == "Infeasible");
    let (mut running, mut peak) = (Resources::default(), Resources::default());
    // Init containers run one at a time, each beside the sidecars that were started before it.
    for container in &spec.init_containers {
        if container.restart_policy == "Always" {
            running.add(&resized(container, &status.init_container_statuses, infeasible));
        } else {
            let mut meanwhile = requested(&container.resources);
            meanwhile.add(&running);
            peak.raise_to(&meanwhile);
        }
    }
    for container in &spec.containers {
        running.add(&resized(container, &status.container_statuses, infeasible));
    }
    peak.raise_to(&running);

    // A request for the whole pod replaces the sum. A limit for the whole pod stands in only where the sum is nothing.
    let whole_pod = |name: &str| name == CPU || name == MEMORY || name.starts_with("hugepages-");
    let wanted = requested(&spec.resources);
    let size = during_resize(&wanted, status.resources.as_ref(), &status.allocated_resources, infeasible);
    for (name, _) in wanted.iter().filter(|(name, _)| whole_pod(name)) {
        if spec.resources.requests.contains_key(&**name) || peak.get(name) == 0 {
            peak.set(name, size.get(name));
        }
    }
    peak.add(&amounts(&spec.overhead));
    peak.set(&Name::from(POD_SLOTS), 1);
    peak
}

/// A missing request defaults to the limit. The API server does this for pods, but not for templates.
fn requested(requirements: &Requirements) -> Resources {
    let mut resources = amounts(&requirements.requests);
    for (name, limit) in amounts(&requirements.limits).iter() {
        if !requirements.requests.contains_key(&**name) {
            resources.set(name, limit);
        }
    }
    resources
}

fn resized(container: &Container, statuses: &[ContainerStatus], infeasible: bool) -> Resources {
    let wanted = requested(&container.resources);
    match statuses.iter().find(|status| status.name == container.name) {
        Some(status) => during_resize(&wanted, status.resources.as_ref(), &status.allocated_resources, infeasible),
        None => wanted,
    }
}

/// What is being resized counts at the largest of its sizes, unless the node has refused the new one.
fn during_resize(
    wanted: &Resources,
    actual: Option<&Requirements>,
    allocated: &Quantities,
    infeasible: bool,
) -> Resources {
    let Some(actual) = actual else { return wanted.clone() };
    let mut size = amounts(&actual.requests);
    size.raise_to(&amounts(allocated));
    // Only CPU and memory can be resized, so any other request stands whatever the status lists.
    let stands = |name: &str| !infeasible || (name != CPU && name != MEMORY);
    size.raise_to(
        &wanted.iter().filter(|(name, _)| stands(name)).map(|(name, amount)| (name.clone(), amount)).collect(),
    );
    size
}
