//! Other schedulers' groups.

mod changes;
mod churn;
mod kai;
mod others;
mod serving;
mod volcano;

use crate::support::{Planned, WHOLE, object, pod};

const RACK: &str = "nvidia.com/gpu.clique";
const IN_RACK: &str = "topologyConstraint: {requiredTopologyLevel: rack}";

/// Bare pods `name-0`, `name-1` and so on, that take a node each.
fn pods(name: &str, count: usize, metadata: &str, spec: &str) -> Vec<String> {
    (0..count).map(|at| pod(&format!("{name}-{at}"), metadata, &format!("{WHOLE}, {spec}"), "")).collect()
}

fn named_job(name: &str, pods: usize, annotations: &str, template: &str) -> String {
    let spec = format!("spec: {{parallelism: {pods}, template: {{metadata: {{{template}}}, spec: {{{WHOLE}}}}}}}");
    object("batch/v1", "Job", name, &format!("annotations: {{{annotations}}}"), &spec)
}

/// KAI's PodGroup `g`.
fn kai_group(spec: &str) -> String {
    object("scheduling.run.ai/v2alpha2", "PodGroup", "g", "", &format!("spec: {{{spec}}}"))
}

/// The metadata of a pod in that group.
fn in_subgroup(name: &str) -> String {
    format!("annotations: {{pod-group-name: g}}, labels: {{kai.scheduler/subgroup-name: '{name}'}}")
}

/// Each role with the racks of its members, as in `decode:aa prefill:b-`.
fn roles(planned: &Planned, name: &str) -> String {
    let (members, racks) = (&planned.gang(name).members, planned.racks(name));
    let placed: Vec<_> = members.iter().map(|member| &member.role).zip(racks.chars()).collect();
    let role = |run: &[(&closeranks_engine::Name, char)]| {
        format!("{}:{}", run[0].0, run.iter().map(|(_, rack)| rack).collect::<String>())
    };
    placed.chunk_by(|a, b| a.0 == b.0).map(role).collect::<Vec<_>>().join(" ")
}

/// Every gang, as in `Job j, PodGroup g`.
fn gangs(planned: &Planned) -> String {
    let mut all: Vec<_> =
        planned.0.index.world().gangs().map(|gang| format!("{} {}", gang.id.kind, gang.id.name)).collect();
    all.sort();
    all.join(", ")
}
