//! Finds a pod in its owner's roles, and takes roles apart.

use std::ops::Range;

use super::Joiner;
use crate::membership::Owner;
use crate::rules::Stated;
use crate::template::Template;
use crate::workloads::{Progress, Role, Workload};

/// `None` for a pod of an earlier owner of the same name.
pub(super) fn role_of(workload: &Workload, pod: &Joiner) -> Option<usize> {
    match (&pod.seat.owner, &workload.uid) {
        (Owner::Object { uid: Some(stated) }, Some(own)) if stated != own => None,
        _ => workload.roles.iter().position(|role| role.name.eq_ignore_ascii_case(&pod.seat.role)),
    }
}

pub(super) fn position(role: &Role, pod: &Joiner) -> usize {
    let index = pod.seat.index.map_or(0, |index| index.saturating_sub(role.first_index));
    (pod.seat.copy as usize).saturating_mul(role.size).saturating_add(index as usize)
}

/// Each with the first index that it is for.
pub(super) fn templates(role: &Role) -> impl Iterator<Item = (usize, &Template)> {
    std::iter::once((0, &role.template)).chain(role.variants.iter().map(|(from, template)| (*from, template)))
}

/// Its roles, each with the owner's limit on their run time.
pub(super) fn limited(workload: Workload) -> Vec<Role> {
    let limit = |role: Role| Role { deadline: role.deadline.into_iter().chain(workload.deadline).min(), ..role };
    workload.roles.into_iter().map(limit).collect()
}

/// Some whole copies of a role, or a run of its only one. The rules on the whole role are left to a span.
pub(super) fn slice(role: &Role, ranks: &Range<usize>) -> Role {
    if ranks.len() == role.count() {
        return role.clone();
    }
    let later = role.variants.iter().filter(|(from, _)| ranks.start < *from && *from < ranks.end);
    let part = Role {
        name: role.name.clone(),
        template: role.template_at(ranks.start).clone(),
        variants: later.map(|(from, template)| (from - ranks.start, template.clone())).collect(),
        rules: Stated::default(),
        copy_rules: role.copy_rules.clone(),
        progress: role.progress.clone(),
        least_copies: None,
        ..*role
    };
    if role.copies > 1 {
        return Role { copies: ranks.len() / role.size, ..part };
    }
    let (skipped, start) = (ranks.start as u32, role.start_at(ranks.start));
    let mut progress = role.progress.clone();
    if let Progress::Indexed { done } = &mut progress {
        done.retain(|run| *run.end() >= skipped);
        done.iter_mut().for_each(|run| *run = run.start().saturating_sub(skipped)..=run.end() - skipped);
    }
    Role {
        size: ranks.len(),
        first_index: role.first_index.saturating_add(skipped),
        start,
        copy_rules: Stated::default(),
        progress,
        ..part
    }
}
