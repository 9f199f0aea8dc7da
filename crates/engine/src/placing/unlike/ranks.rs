//! Orders alike parts among the hosts that they were given, so that ranks run on from one role into the next.
//!
//! Parts are placed by how constrained they are, not by rank, so a leader may end up in its workers' last rack. Swapping
//! alike neighbours breaks no rule. This makes each domain's ranks consecutive wherever neighbouring roles meet in one
//! domain of each level; where two roles share several racks, no order can.

use rustc_hash::FxHashMap;

use crate::fleet::{DomainId, Tree};
use crate::placing::problem::Problem;

pub(in crate::placing) fn put_in_order(tree: &Tree, problem: &Problem, leaves: &mut [DomainId]) {
    let mut stretches = vec![problem.all()];
    while !stretches.is_empty() {
        // The first and the last slot in each domain.
        let mut spans = FxHashMap::<DomainId, (usize, usize)>::default();
        for (slot, &leaf) in leaves.iter().enumerate() {
            tree.path(leaf).for_each(|domain| spans.entry(domain).or_insert((slot, slot)).1 = slot);
        }
        for stretch in std::mem::take(&mut stretches) {
            let parts: Vec<_> = problem.parts(stretch.clone(), problem.floor(stretch)).collect();
            for run in parts.chunk_by(|a, b| problem.interchangeable(a.clone(), b.clone())).filter(|run| run.len() > 1)
            {
                let slots = run[0].start..run[run.len() - 1].end;
                let mut hosts: Vec<_> = run.iter().map(|part| leaves[part.clone()].to_vec()).collect();
                // Domains with lower ranks first, those with higher ranks last, and the others as they were.
                hosts.sort_by_cached_key(|hosts| {
                    let key = |(first, last): (usize, usize)| (first >= slots.start, last >= slots.end, first);
                    let mut path: Vec<_> = tree.path(hosts[0]).map(|domain| key(spans[&domain])).collect();
                    path.reverse();
                    path
                });
                leaves[slots].copy_from_slice(&hosts.concat());
            }
            stretches.extend(parts.into_iter().filter(|part| part.len() > 1 && problem.has_pending(part.clone())));
        }
    }
}
