//! Each kind of workload: its size, roles and ranks in files, and its pods as they come in a cluster.

mod arrivals;
mod files;
mod serving;
mod site;

use crate::support::{Planned, WHOLE, object};

const RACK: &str = "nvidia.com/gpu.clique";
const IN_A_RACK: &str = "annotations: {closeranks.dev/required: nvidia.com/gpu.clique}";
const SMALL: &str = "containers: [{name: main, resources: {limits: {cpu: 1}}}]";

/// A template whose pods take a whole node.
fn whole(annotations: &str) -> String {
    format!("{{metadata: {{annotations: {{{annotations}}}}}, spec: {{{WHOLE}}}}}")
}

fn small() -> String {
    format!("{{spec: {{{SMALL}}}}}")
}

/// The object `j`.
fn owner(api_version: &str, kind: &str, metadata: &str, spec: &str) -> String {
    object(api_version, kind, "j", metadata, &format!("spec: {{{spec}}}"))
}

impl Planned {
    /// Such as `Job: worker 0, worker 1`.
    fn seats(&self, name: &str) -> String {
        let gang = self.gang(name);
        let seats: Vec<_> = gang.members.iter().map(|member| format!("{} {}", member.role, member.index)).collect();
        format!("{}: {}", gang.id.kind, seats.join(", "))
    }
}
