//! Pods with no owner that states a gang. Each is a gang of one, unless its annotations join it to others.

use std::collections::BTreeMap;

use closeranks_engine::{Name, Reason};

use super::{Role, Workload};
use crate::api::Meta;
use crate::membership::{Membership, Owner};
use crate::rules::{GANG, GANG_SIZE, RANK, Stated, malformed, whole_number, worst};

/// What one pod says of its gang.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Tags {
    /// It names a gang, rather than being one on its own.
    pub named: bool,
    pub size: usize,
    pub rank: Option<usize>,
    pub rules: Stated,
}

impl Tags {
    pub fn read(meta: &Meta, mut rules: Stated, obstacle: Option<Reason>) -> Self {
        let named = meta.tag(GANG).is_some();
        let size = match meta.tag(GANG_SIZE) {
            Some(size) if named => whole_number(GANG_SIZE, size, 1),
            Some(_) => Err(malformed(
                GANG_SIZE,
                format!("{GANG_SIZE} needs {GANG} beside it, to say which pods belong together"),
            )),
            None if named => {
                Err(malformed(GANG, format!("{GANG} needs {GANG_SIZE} beside it, to say how many pods to wait for")))
            }
            None => Ok(1),
        };
        let rank = match meta.tag(RANK) {
            Some(_) if !named => Err(malformed(RANK, format!("{RANK} needs {GANG} beside it, to say of which gang"))),
            rank => rank.map(|rank| whole_number(RANK, rank, 0)).transpose(),
        };
        rules.obstacle = worst([rules.obstacle.take(), size.clone().err(), rank.clone().err(), obstacle]);
        Tags { named, size: size.unwrap_or(1), rank: rank.unwrap_or(None), rules }
    }
}

/// The gang that these pods describe between them. They come in a stable order.
///
/// A rule that every role states alike covers the whole gang; any other covers the role that states it. Pods beyond the
/// stated size are optional members.
pub(crate) fn from_pods(pods: &[&Membership]) -> Option<Workload> {
    let mut by_role: BTreeMap<&Name, Vec<(&Membership, &Tags)>> = BTreeMap::new();
    for &pod in pods {
        if let Owner::Pods(tags) = &pod.seat.owner {
            by_role.entry(&pod.seat.role).or_default().push((pod, tags));
        }
    }
    let mut by_role: Vec<_> = by_role.into_values().collect();
    by_role.sort_by_key(|pods| pods.iter().map(|(_, tags)| tags.rank.unwrap_or(usize::MAX)).min());
    let all = || by_role.iter().flatten().map(|&(_, tags)| tags);
    let size = all().next()?.size;

    let mut gang = Stated::merged(all().map(|tags| &tags.rules), false);
    if let Some(other) = all().find(|tags| tags.size != size) {
        let problem = format!("Its pods disagree on {GANG_SIZE}: {size} and {}", other.size);
        gang.refuse(malformed(GANG_SIZE, problem));
    }
    let role = |pods: &Vec<(&Membership, &Tags)>| {
        let (seat, stated) = (&pods[0].0.seat, Stated::merged(pods.iter().map(|(_, tags)| &tags.rules), true));
        let deadline = pods.iter().try_fold(0, |longest, (pod, _)| Some(pod.seat.template.deadline?.max(longest)));
        let rules = Stated { minimum: None, ..stated };
        Role { deadline, ..Role::of(seat.role.clone(), pods.len(), seat.template.clone(), rules) }
    };
    let mut roles: Vec<_> = by_role.iter().map(role).collect();
    gang.required = hoist(&mut roles, |rules| &mut rules.required);
    gang.preferred = hoist(&mut roles, |rules| &mut rules.preferred);
    gang.segments = hoist(&mut roles, |rules| &mut rules.segments);
    gang.layout = hoist(&mut roles, |rules| &mut rules.layout);
    gang.model = hoist(&mut roles, |rules| &mut rules.model);
    let segmented = !gang.segments.is_empty() || gang.layout.is_some();
    gang.refuse(rank_mistake(&by_role, size.max(pods.len()), segmented));

    roles.last_mut()?.size += size.saturating_sub(pods.len());
    if pods.len() > size {
        gang.minimum = gang.minimum.or(Some((size, GANG_SIZE)));
    }
    let created = pods.iter().filter_map(|pod| pod.created).min();
    let mut workload = Workload { created, roles, rules: gang, ..Workload::default() };
    workload.refuse_if_too_large();
    Some(workload)
}

/// Takes a rule off the roles if all state it alike.
fn hoist<T: Default + PartialEq + Clone>(roles: &mut [Role], rule: impl Fn(&mut Stated) -> &mut T) -> T {
    let first = roles.first_mut().map(|role| rule(&mut role.rules).clone()).unwrap_or_default();
    if !roles.iter_mut().all(|role| *rule(&mut role.rules) == first) {
        return T::default();
    }
    roles.iter_mut().for_each(|role| *rule(&mut role.rules) = T::default());
    first
}

/// Ranks may count through the whole gang, or from 0 in each role.
fn rank_mistake(by_role: &[Vec<(&Membership, &Tags)>], size: usize, segmented: bool) -> Option<Reason> {
    let mut all = Vec::new();
    for pods in by_role {
        let mut ranks: Vec<_> = pods.iter().filter_map(|(_, tags)| tags.rank).collect();
        ranks.sort_unstable();
        if let Some(pair) = ranks.windows(2).find(|pair| pair[0] == pair[1]) {
            return Some(malformed(RANK, format!("Two of its pods have the rank {}", pair[0])));
        }
        if let Some(rank) = ranks.last().filter(|&&rank| rank >= size) {
            return Some(malformed(RANK, format!("The rank {rank} is beyond a gang of {size}; ranks count from 0")));
        }
        all.extend(ranks);
    }
    let through_the_gang = all.iter().collect::<std::collections::BTreeSet<_>>().len() == all.len();
    (segmented && through_the_gang && !all.is_sorted())
        .then(|| malformed(RANK, "Its segments run across roles, so each role's ranks must be consecutive".into()))
}
