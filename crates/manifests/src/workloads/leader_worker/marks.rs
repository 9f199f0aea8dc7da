//! What the controller and its webhook put on the pods of one group.

use super::{EXCLUSIVE, GROUP_INDEX, NAME, SUBGROUP_EXCLUSIVE, WORKER_INDEX};
use crate::api::{Meta, PodTemplate};
use crate::kind::Key;
use crate::reader::Reader;
use crate::template::Template;
use crate::workloads::stamp::{Exclusive, hash, stamped};

const GROUP_KEY: &str = "leaderworkerset.sigs.k8s.io/group-key";
const SUBGROUP_INDEX: &str = "leaderworkerset.sigs.k8s.io/subgroup-index";
const SUBGROUP_KEY: &str = "leaderworkerset.sigs.k8s.io/subgroup-key";

pub(super) struct Marks<'a> {
    set: &'a str,
    group: String,
    leader: String,
    key: String,
    pub exclusive: Option<&'a str>,
    subgroup_exclusive: Option<&'a str>,
}

impl<'a> Marks<'a> {
    pub fn new(meta: &'a Meta, group: u32, key: &Key) -> Self {
        let leader = format!("{}-{group}", key.name);
        let stated = |key: &str| meta.annotations.get(key).map(String::as_str).filter(|value| !value.is_empty());
        Marks {
            set: &meta.name,
            group: group.to_string(),
            key: hash(&key.namespace, &leader),
            leader,
            exclusive: stated(EXCLUSIVE),
            subgroup_exclusive: stated(SUBGROUP_EXCLUSIVE),
        }
    }

    /// Real workers are pinned to their leader's domain by a selector, which comes to the same as its affinity.
    pub fn stamp(&self, pod: &mut PodTemplate, leads: bool, subgroup: Option<usize>, reader: &mut Reader) -> Template {
        let exclusive = |label, value, topology_key| Exclusive { label, value, topology_key, across_namespaces: false };
        let subgroup = subgroup.map(|at| (at.to_string(), hash(&self.leader, &at.to_string())));
        let mut labels = vec![(NAME, self.set), (GROUP_INDEX, &self.group), (GROUP_KEY, &self.key)];
        labels.extend(leads.then_some((WORKER_INDEX, "0")));
        let mut exclusives = Vec::from_iter(self.exclusive.map(|level| exclusive(GROUP_KEY, &self.key, level)));
        if let Some((index, key)) = &subgroup {
            labels.extend([(SUBGROUP_INDEX, index.as_str()), (SUBGROUP_KEY, key)]);
            exclusives.extend(self.subgroup_exclusive.map(|level| exclusive(SUBGROUP_KEY, key, level)));
        }
        stamped(pod, &labels, &exclusives, reader)
    }
}
