//! Kueue's ClusterQueues and Cohorts as the engine's queues.
//!
//! Kueue lends only quota, never idle nodes, so the top of each tree is limited to the sum of the quotas in it.

use std::collections::{BTreeMap, BTreeSet};

use closeranks_engine::{Amounts, Customs, Earmark, MAX_QUEUE_DEPTH, Name, Queue, Reclaim, is_accelerator};

use super::faulty;
use super::kueue::Pool;

/// Whether it is a Cohort, and its name.
pub(crate) type Id = (bool, Name);
/// By resource and flavor.
type Sums = BTreeMap<(Name, Name), u64>;

/// Its `parent` is the name of a Cohort. One that is only named exists too.
pub(crate) fn translate(pools: &BTreeMap<Id, Result<&Pool, &str>>) -> BTreeMap<Id, Queue> {
    let pool = |id: &Id| pools.get(id).and_then(|pool| pool.ok());
    let parent = |id: &Id| pool(id)?.cohort.clone().map(|name| (true, name));
    // A cycle is cut off here, and refused by the engine.
    let path = |id: &Id| Vec::from_iter(std::iter::successors(Some(id.clone()), parent).take(MAX_QUEUE_DEPTH));

    let (mut totals, mut reclaimed) = (BTreeMap::<Id, Sums>::new(), BTreeSet::new());
    for id in pools.keys() {
        for above in path(id) {
            let sums = totals.entry(above).or_default();
            for (key, quota) in pool(id).into_iter().flat_map(|pool| &pool.quotas) {
                let sum = sums.entry(key.clone()).or_default();
                *sum = sum.saturating_add(quota.nominal);
            }
        }
        reclaimed.extend(pool(id).filter(|pool| pool.reclaims != Reclaim::Never).and_then(|_| path(id).pop()));
    }
    let queue = |(id, sums): (&Id, &Sums)| {
        let top = path(id).pop().unwrap_or_else(|| id.clone());
        let queue = match pools.get(id) {
            Some(Err(why)) => faulty(why),
            _ => queue(pool(id), sums, totals.get(&top).unwrap_or(sums), reclaimed.contains(&top)),
        };
        (id.clone(), queue)
    };
    totals.iter().map(queue).collect()
}

/// `sums` are its quotas with those below it, and `tree` the same for the top of its tree.
fn queue(pool: Option<&Pool>, sums: &Sums, tree: &Sums, is_reclaimable: bool) -> Queue {
    let parent = pool.and_then(|pool| pool.cohort.clone());
    let (mut quota, mut limit, mut kept) = (Amounts::new(), Amounts::new(), Amounts::new());
    let mut accelerators = BTreeMap::<&Name, (u64, Option<u64>)>::new();
    for (key @ (resource, flavor), &sum) in sums {
        // A resource that has one flavor in the whole tree goes by its plain name.
        let flavors = tree.range((resource.clone(), Name::default())..).take_while(|(key, _)| key.0 == *resource);
        let is_split = flavors.take(2).count() > 1;
        let name = if is_split { Earmark::name(resource, flavor) } else { resource.clone() };
        let stated = pool.and_then(|pool| pool.quotas.get(key).copied()).unwrap_or_default();
        let most = if parent.is_none() { Some(sum) } else { stated.borrowing.map(|more| sum.saturating_add(more)) };
        quota.insert(name.clone(), sum);
        limit.extend(most.map(|most| (name.clone(), most)));
        kept.extend(stated.lending.map(|lent| (name, sum.saturating_sub(lent))));
        if is_split && is_accelerator(resource) {
            let all = accelerators.entry(resource).or_insert((0, Some(0)));
            *all = (all.0.saturating_add(sum), all.1.zip(most).map(|(all, most)| all.saturating_add(most)));
        }
    }
    let customs = Customs {
        kept,
        preempts: pool.is_some_and(|pool| pool.preempts),
        reclaims: pool.map_or(Reclaim::Never, |pool| pool.reclaims),
        is_reclaimable,
        is_sealed: true,
        ..Customs::counting(quota.keys().cloned().collect())
    };
    // The sums over all flavors follow from the rest. They are there for reports, which show accelerators.
    for (resource, (sum, most)) in accelerators {
        quota.insert(resource.clone(), sum);
        limit.extend(most.map(|most| (resource.clone(), most)));
    }
    let weight = pool.map_or(1.0, |pool| pool.weight);
    Queue { parent, quota, limit, weight, customs: Some(customs), ..Queue::default() }
}
