//! Roles for the pods of a leaf that have no owner which states a gang.

use closeranks_engine::Name;
use closeranks_engine::text::natural_order;
use rustc_hash::FxHashMap;

use super::Joiner;
use super::shares::Share;
use crate::groups::Family;
use crate::rules::Stated;
use crate::workloads::Role;

/// A role of the pods of each controller that have the same rules.
pub(super) fn loose_shares(mut pods: Vec<(Joiner, &Stated)>) -> Vec<Share> {
    let join = |pod: &Joiner| pod.seat.template.joins.group.clone();
    let index = |pod: &Joiner| join(pod).and_then(|join| join.index).or(pod.seat.index);
    let maker = |pod: &Joiner| pod.owner.map(Name::from).or_else(|| Some(join(pod)?.maker.as_ref()?.name.clone()));
    // In Kueue a rule covers the pods that are alike.
    let is_kueues = pods.iter().filter_map(|(pod, _)| join(pod)).any(|join| join.family == Family::Kueue);
    let is_like = |(a, of_a): &(Joiner, &Stated), (b, of_b): &(Joiner, &Stated)| {
        (&of_a.required, &of_a.preferred, &of_a.segments, &of_a.layout, &of_a.hints.pod_set)
            == (&of_b.required, &of_b.preferred, &of_b.segments, &of_b.layout, &of_b.hints.pod_set)
            && !(is_kueues && of_a.places() && a.seat.template.shape.requests != b.seat.template.shape.requests)
    };
    // Those that have ended go last, and begin no role.
    let age = |pod: &Joiner| (!pod.is_member(), index(pod).unwrap_or(0), pod.created);
    pods.sort_by(|(a, _), (b, _)| age(a).cmp(&age(b)).then_with(|| natural_order(&a.key.name, &b.key.name)));
    let (mut roles, mut by_name) = (Vec::<Vec<_>>::new(), FxHashMap::<_, Vec<usize>>::default());
    for pod in pods {
        let candidates = by_name.entry((maker(&pod.0), pod.0.seat.role.clone())).or_default();
        match candidates.iter().rev().find(|&&at| is_like(&roles[at][0], &pod)) {
            Some(&at) => roles[at].push(pod),
            None if pod.0.is_member() => {
                candidates.push(roles.len());
                roles.push(vec![pod]);
            }
            None => {}
        }
    }
    let share = |pods: Vec<(Joiner, &Stated)>| {
        let (first, members) = (&pods[0].0, pods.iter().filter(|(pod, _)| pod.is_member()));
        let mut rules = Stated { minimum: None, ..Stated::merged(members.clone().map(|(_, rules)| *rules), true) };
        // The group says what their owner, of a kind that is not read, would.
        rules.obstacle.take_if(|obstacle| obstacle.culprit().is_some_and(|culprit| culprit == "ownerReferences"));
        let deadline = members.clone().try_fold(0, |all, (pod, _)| Some(pod.seat.template.deadline?.max(all)));
        let role = Role::of(first.seat.role.clone(), members.clone().count(), first.seat.template.clone(), rules);
        let name = maker(first).unwrap_or_else(|| first.seat.role.clone());
        let mut share = Share { name, roles: vec![Role { deadline, ..role }], ..Share::default() };
        pods.iter().for_each(|(pod, _)| share.seat(pod, 0, 0, index(pod).filter(|_| pod.is_member())));
        // A role has no such copy, so they stay in the gang without a seat.
        share.pods.iter_mut().skip(members.count()).for_each(|(_, _, place)| place.copy = u32::MAX);
        share
    };
    roles.into_iter().map(share).collect()
}
