//! Other schedulers' queues, topologies and annotations.

mod claims;
mod hypernodes;
mod kai;
mod kueue;
mod pod_sets;
mod volcano;

use crate::support::*;

/// An Indexed Job of `pods` whole nodes. `pod` ends with a comma unless it is empty.
fn sized(name: &str, pods: usize, metadata: &str, notes: &str, pod: &str) -> String {
    let template = template(notes, &format!("{pod} {WHOLE}"));
    let spec = format!("spec: {{parallelism: {pods}, completions: {pods}, completionMode: Indexed, {template}}}");
    object("batch/v1", "Job", name, metadata, &spec)
}

/// A pod that has a whole node, since an hour before [`played`] plans.
fn running(name: &str, node: &str, metadata: &str, priority: i32) -> String {
    let spec = format!("schedulerName: closeranks, nodeName: {node}, priority: {priority}, {WHOLE}");
    pod(name, metadata, &spec, "phase: Running, startTime: '2026-01-01T11:00:00Z'")
}

fn waiting(name: &str, metadata: &str, priority: i32) -> String {
    pod(name, metadata, &format!("priority: {priority}, {WHOLE}"), "")
}

/// The plan once its victims have left, and their names.
fn played(cluster: &[String], objects: &[String]) -> (Planned, Vec<String>) {
    let mut loader = load(&[objects, cluster].concat()).expect("the objects are readable");
    loader.index.set_time(crate::stage::NOON);
    let evictions = loader.index.play_out().evictions;
    (Planned(loader), evictions.iter().map(|evicted| evicted.pod.name.to_string()).collect())
}

fn class(name: &str, value: i32) -> String {
    object("scheduling.k8s.io/v1", "PriorityClass", name, "", &format!("value: {value}"))
}
