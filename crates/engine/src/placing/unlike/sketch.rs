//! A guess at the domains that a whole gang should use.
//!
//! Placing one role at a time puts the first into the tightest domains that hold it alone, and the next spills over. So
//! the gang is also imagined as copies of its largest pod, with as many GPUs in all, and placed exactly. The greedy
//! method then treats the domains of that sketch as paid for.

use super::Task;
use crate::fleet::DomainId;
use crate::placing::alike::{self, Run, Scene, Touched};
use crate::placing::search::Search;

impl Task<'_> {
    /// The hosts of each sketch that fits within `domain`: one with no segments, and one with those of the largest role.
    pub(super) fn sketches(self, search: &mut Search, domain: DomainId, touched: &Touched) -> Vec<Vec<DomainId>> {
        let problem = self.problem;
        let needs = problem.needs(problem.all());
        let Some((lead, _)) = problem.lead(&needs) else { return Vec::new() };
        let count = match problem.size(lead) {
            0 => needs.iter().map(|need| u64::from(need.1)).sum(),
            each => problem.accelerators(&needs).div_ceil(each),
        } as u32;

        let first = problem.slots.iter().position(|slot| slot.class == lead && slot.bound.is_none()).unwrap_or(0);
        let length =
            problem.slots[first..].iter().take_while(|slot| slot.class == lead && slot.bound.is_none()).count();
        let depth = search.tree().depth(domain);
        let segmented = Run::of(problem, first..first + length).map(|(_, run)| run.stretched(count, depth));
        let runs = [Run::loose(count)].into_iter().chain(segmented.filter(|run| run.granule(depth + 1) > 1));

        search.catch_up(self.tables[lead]);
        let scene =
            Scene { tree: search.tree(), table: search.table(self.tables[lead]), weights: self.weights, touched };
        runs.filter_map(|run| alike::place(scene, &run, domain))
            .map(|found| found.picks.iter().map(|pick| pick.0).collect())
            .collect()
    }
}
