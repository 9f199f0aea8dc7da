//! What is made of a dialect's rules once the whole workload is known: above all Kueue's groups and slices.

use std::collections::BTreeMap;

use closeranks_engine::{Gang, Name, Preference, Reason, Tie};

use super::role_ranks;
use crate::rules::kueue::{GROUP, SLICE_SIZE};
use crate::rules::{Dialect, clipped, malformed};
use crate::workloads::{Role, Workload};

pub(super) fn settle(gang: &mut Gang, workload: &Workload, warnings: &mut Vec<String>) -> Result<(), Reason> {
    let states = |dialect| workload.all_rules().any(|rules| rules.dialect == dialect && rules.places());
    let is_job = workload.source.is_some() && &*gang.id.kind == "Job";
    if is_job
        && gang.members.len() > 1
        && states(Dialect::Kai)
        && workload.all_rules().all(|rules| rules.minimum.is_none())
    {
        let warning =
            "it has no kai.scheduler/batch-min-member, so KAI would start its pods one by one; they are one gang";
        warnings.push(warning.into());
    }
    if workload.all_rules().all(|rules| rules.dialect != Dialect::Kueue) {
        return Ok(());
    }
    let has_templates =
        workload.source.is_some() && ["Job", "JobSet", "PyTorchJob", "MPIJob"].contains(&&*gang.id.kind);
    if has_templates && workload.rules.dialect == Dialect::Kueue && workload.rules.places() {
        let warning = "Kueue reads its topology annotations only on a pod template; here they hold for the whole gang";
        warnings.push(warning.into());
    }
    let ranks: BTreeMap<_, _> = role_ranks(gang).into_iter().collect();
    let mut groups = BTreeMap::<&Name, Vec<_>>::new();
    for (role, ranks) in workload.roles.iter().filter_map(|role| Some((role, ranks.get(&role.name)?.clone()))) {
        let pod_set = &role.rules.hints.pod_set;
        let too_large = role.rules.segments.first().filter(|slice| has_templates && slice.size > role.count());
        if let Some(slice) = too_large.filter(|_| role.rules.dialect == Dialect::Kueue) {
            let (name, count) = (&role.name, role.count());
            return Err(malformed(
                SLICE_SIZE,
                format!("Role {name} has {count} pods, fewer than a slice of {}", slice.size),
            ));
        }
        if let Some(level) = pod_set.unsized_slices.as_ref().filter(|_| &*gang.id.kind == "JobSet") {
            let (size, end) = (role.size.max(1), ranks.end);
            let slice =
                |start: usize| Tie { ranks: start..end.min(start + size), level: level.clone(), required: true };
            gang.root.ties.extend(ranks.clone().step_by(size).map(slice));
        }
        pod_set.group.iter().for_each(|name| groups.entry(name).or_default().push((role, ranks.clone())));
    }
    let lacks_size = |rules: &crate::rules::Stated| rules.hints.pod_set.unsized_slices.is_some();
    let is_sized =
        |role: &Role| !lacks_size(&role.copy_rules) && (&*gang.id.kind == "JobSet" || !lacks_size(&role.rules));
    if lacks_size(&workload.rules) || !workload.roles.iter().all(is_sized) {
        return Err(malformed(
            SLICE_SIZE,
            format!("Its slices need {SLICE_SIZE}, which only a JobSet's pods may leave out"),
        ));
    }
    for (name, members) in groups {
        let (name, level) = (clipped(name), level_of(members[0].0));
        if members.len() == 1 && workload.roles.len() > 1 {
            warnings.push(format!("role {} is alone in its pod set group `{name}`", members[0].0.name));
        }
        if members.iter().any(|(role, _)| level_of(role) != level) {
            return Err(malformed(
                GROUP,
                format!("The pod sets of group `{name}` must require or prefer the same level"),
            ));
        }
        if members.windows(2).any(|pair| pair[0].1.end != pair[1].1.start) {
            let what = format!("the pod set group `{name}`, whose roles are not next to one another");
            return Err(Reason::Unsupported { culprit: GROUP.into(), what });
        }
        let ranks = members[0].1.start..members[members.len() - 1].1.end;
        gang.root.ties.extend(level.map(|(level, required)| Tie { ranks, level: level.clone(), required }));
    }
    Ok(())
}

/// With whether it is required.
fn level_of(role: &Role) -> Option<(&Name, bool)> {
    match (&role.rules.required, &role.rules.preferred) {
        (Some(level), _) => Some((level, true)),
        (None, Some(Preference::Level(level))) => Some((level, false)),
        _ => None,
    }
}
