//! How the rules on a LeaderWorkerSet and its templates fall on the ranks of a group.

use closeranks_engine::{Segment, Tie};

use super::{LeaderWorkerSet, SubGroupPolicy, SubGroupType, leader_is_extra};
use crate::api::Meta;
use crate::rules::{Dialect, Stated, malformed};
use crate::workloads::Workload;

const KAI_SEGMENT_SIZE: &str = "kai.scheduler/segment-size";

/// KAI takes the size of a segment from the subgroups, else from the set, else from the worker template.
pub(super) fn state_segment_size(set: &mut LeaderWorkerSet) {
    let templates = &mut set.spec.leader_worker_template;
    let of_subgroups = templates.sub_group_policy.map(|policy| policy.sub_group_size.to_string());
    let of_set = set.metadata.annotations.get(KAI_SEGMENT_SIZE).cloned();
    let of_workers = templates.worker_template.metadata.annotations.get(KAI_SEGMENT_SIZE).cloned();
    let Some(size) = of_subgroups.or(of_set).or(of_workers) else { return };
    let pods = templates.leader_template.iter_mut().chain([&mut templates.worker_template]);
    let mut metas: Vec<_> = pods.map(|pod| &mut pod.metadata).chain([&mut set.metadata]).collect();
    let places = |meta: &Meta| meta.annotations.keys().any(|key| key.starts_with("kai.scheduler/segment-topology-"));
    if metas.iter().any(|meta| places(meta)) {
        for meta in &mut metas {
            meta.annotations.remove(KAI_SEGMENT_SIZE);
            meta.annotations.extend(places(meta).then(|| (KAI_SEGMENT_SIZE.to_owned(), size.clone())));
        }
    }
}

pub(super) fn settle_rules(workload: &mut Workload, has_one_template: bool, policy: Option<SubGroupPolicy>) {
    let size = workload.size();
    let Workload { rules, roles, ties, .. } = workload;
    let [leader, workers] = &mut roles[..] else { return };
    if has_one_template {
        // Its rules are about all the pods that are made of it.
        let mut own = std::mem::take(&mut workers.rules);
        leader.rules = Stated::default();
        rules.minimum = rules.minimum.or(own.minimum);
        if rules.places() {
            ties.extend(own.required.take().map(|level| Tie { ranks: 0..size, level, required: true }));
            rules.segments.append(&mut own.segments);
            rules.preferred = own.preferred.take().or(rules.preferred.take());
        }
        rules.inherit(&own);
    } else if workers.rules.dialect == Dialect::Kai && !workers.rules.segments.is_empty() {
        leader.rules.segments.clear();
        rules.segments.append(&mut workers.rules.segments);
        if !rules.places() || rules.topology.is_none() {
            (rules.dialect, rules.topology) = (Dialect::Kai, rules.topology.take().or(workers.rules.topology.clone()));
        }
    }

    let excluded = policy.is_some_and(|policy| policy.sub_group_policy_type == SubGroupType::LeaderExcluded);
    let step = policy.map(|policy| policy.sub_group_size as usize);
    // KAI's segments are subgroups, as are any of their size.
    let subgroups = rules.segments.iter().find(|it| rules.dialect == Dialect::Kai || step == Some(it.size));
    match subgroups.map(|segment| segment.size) {
        Some(step) if step > size => {
            let problem = format!("Its segments of {step} pods are larger than a group, which has {size}");
            rules.refuse(malformed(KAI_SEGMENT_SIZE, problem));
        }
        Some(step) if excluded || leader_is_extra(size, step) => {
            let first = |Segment { size: step, level, required }: &Segment| Tie {
                ranks: 0..size.min(step + 1),
                level: level.clone(),
                required: *required,
            };
            ties.extend(rules.segments.iter().filter(|_| !excluded).map(first));
            workers.rules.segments.append(&mut rules.segments);
            if workers.rules.topology.is_none() {
                workers.rules.dialect = rules.dialect;
            }
        }
        Some(_) => {}
        None if excluded => workload.helpers = usize::from(!rules.segments.is_empty()),
        None => workload.set_helpers_aside(),
    }
}
