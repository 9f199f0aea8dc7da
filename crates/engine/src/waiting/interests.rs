//! Which cohorts a node could be of use to, found without a look at the others.

use rustc_hash::{FxHashMap, FxHashSet};

use super::{Cohort, CohortId};
use crate::fleet::{Fleet, Host, NodeId, Vantage};
use crate::{Name, NodeFilter, Resources};

#[derive(Clone, Default)]
pub(super) struct Interests {
    /// By the shapes of their pending members.
    by_shape: FxHashMap<NodeFilter, FxHashMap<Resources, FxHashSet<CohortId>>>,
    /// By the nodes of their bound members.
    by_node: FxHashMap<Name, FxHashSet<CohortId>>,
    /// By the crowds that their pending members relate to beyond a host.
    pub by_crowd: FxHashMap<Name, FxHashSet<CohortId>>,
}

impl Interests {
    pub fn set(&mut self, id: CohortId, cohort: &Cohort, is_present: bool) {
        for (shape, ..) in cohort.ask.members.iter().filter(|run| run.1) {
            shape.filter.wide_relations().for_each(|r| mark(&mut self.by_crowd, &r.crowd, id, is_present));
            let of_filter = self.by_shape.entry(shape.filter.clone()).or_default();
            mark(of_filter, &shape.requests, id, is_present);
            if of_filter.is_empty() {
                self.by_shape.remove(&shape.filter);
            }
        }
        cohort.bound.iter().for_each(|node| mark(&mut self.by_node, node, id, is_present));
    }

    /// In no order, and perhaps more than once.
    pub fn helped_by(&self, fleet: &Fleet, relieved: &FxHashSet<NodeId>) -> Vec<CohortId> {
        let hosts = Vec::from_iter(relieved.iter().map(|&node| fleet.host(node)));
        let mut helped =
            Vec::from_iter(hosts.iter().filter_map(|host| self.by_node.get(host.name())).flatten().copied());
        for (filter, by_requests) in &self.by_shape {
            let open = Vec::from_iter(hosts.iter().filter(|host| host.node().is_some_and(|node| node.admits(filter))));
            for (requests, cohorts) in by_requests.iter().take_while(|_| !open.is_empty()) {
                let has_room = |host: &Host| {
                    let free = |resource| fleet.find_resource(resource).map_or(0, |id| host.free(id, Vantage::Bare));
                    requests.real().all(|(resource, amount)| free(resource) >= amount)
                };
                if open.iter().any(|host| has_room(host)) {
                    helped.extend(cohorts);
                }
            }
        }
        helped
    }
}

fn mark<K: Clone + Eq + std::hash::Hash>(
    map: &mut FxHashMap<K, FxHashSet<CohortId>>,
    key: &K,
    id: CohortId,
    add: bool,
) {
    if add {
        map.entry(key.clone()).or_default().insert(id);
    } else if map.get_mut(key).is_some_and(|cohorts| cohorts.remove(&id) && cohorts.is_empty()) {
        map.remove(key);
    }
}
