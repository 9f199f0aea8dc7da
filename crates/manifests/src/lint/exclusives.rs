//! Owners that want a domain for each of their Jobs or groups, against the domains that there are.

use closeranks_engine::HOST_LABEL;
use closeranks_engine::text::counted;
use rustc_hash::FxHashSet;
use serde_json::Value;

use super::{Code, Flaw};
use crate::index::Index;
use crate::kind::Kind;
use crate::rules::clipped;

const OF_JOBS: &str = "alpha.jobset.sigs.k8s.io/exclusive-topology";
const OF_GROUPS: &str = "leaderworkerset.sigs.k8s.io/exclusive-topology";
const OF_SUBGROUPS: &str = "leaderworkerset.sigs.k8s.io/subgroup-exclusive-topology";

/// So many of `what` each want a value of this node label to themselves.
pub(super) struct Demand {
    label: String,
    count: u64,
    what: &'static str,
}

/// Each with the path of its annotation.
pub(super) fn demands(kind: Kind, object: &Value) -> Vec<(Vec<String>, Demand)> {
    let demand = |holder: &Value, path: &[&str], key: &str, count: u64, what: &'static str| {
        let label = holder["metadata"]["annotations"][key].as_str().filter(|label| !label.trim().is_empty())?;
        let path = [path, &["metadata", "annotations", key]].concat().into_iter().map(String::from).collect();
        Some((path, Demand { label: label.into(), count, what }))
    };
    let (spec, replicas) = (&object["spec"], |of: &Value| of["replicas"].as_u64().unwrap_or(1));
    match kind {
        Kind::JobSet => {
            let jobs = || spec["replicatedJobs"].as_array().into_iter().flatten();
            let is_plain = |job: &&Value| {
                job["dependsOn"].is_null() && job["template"]["metadata"]["annotations"][OF_JOBS].is_null()
            };
            let all = jobs().filter(is_plain).map(replicas).fold(0, u64::saturating_add);
            let own = jobs().enumerate().map(|(at, job)| {
                demand(
                    &job["template"],
                    &["spec", "replicatedJobs", &at.to_string(), "template"],
                    OF_JOBS,
                    replicas(job),
                    "Job",
                )
            });
            own.chain([demand(object, &[], OF_JOBS, all, "Job")]).flatten().collect()
        }
        Kind::LeaderWorkerSet => {
            let templates = &spec["leaderWorkerTemplate"];
            let (size, step) = (templates["size"].as_u64(), templates["subGroupPolicy"]["subGroupSize"].as_u64());
            let each = size.zip(step).and_then(|(size, step)| size.checked_div(step)).unwrap_or(0);
            let groups = demand(object, &[], OF_GROUPS, replicas(spec), "group");
            let subgroups = demand(object, &[], OF_SUBGROUPS, replicas(spec).saturating_mul(each), "subgroup");
            groups.into_iter().chain(subgroups).collect()
        }
        _ => Vec::new(),
    }
}

impl Demand {
    pub fn judge(&self, index: &Index) -> Option<Flaw> {
        let values = FxHashSet::from_iter(index.nodes().filter_map(|node| node.labels.get(&self.label))).len();
        let domains = if self.label == HOST_LABEL { index.node_count() } else { values } as u64;
        let (label, what) = (clipped(&self.label), self.what);
        if domains == 0 {
            let fix = format!("Label the nodes with `{label}`, or name a label that they have.");
            return Some(Flaw::new(Code::UnlabelledLevel, &[], format!("no node has the label `{label}`"), fix));
        }
        let (wanted, there) = (counted(self.count, what), counted(domains, "value"));
        let message = format!("{wanted} each need a value of `{label}` to themselves, and the nodes have {there}");
        let fix = format!("Ask for at most {}, or name a narrower level.", counted(domains, what));
        (self.count > domains).then(|| Flaw::new(Code::NeverFits, &[], message, fix))
    }
}
