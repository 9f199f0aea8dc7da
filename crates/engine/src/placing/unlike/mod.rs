//! Placing a gang whose pods differ, whose rules are irregular, or which is partly bound.
//!
//! It looks for the deepest single domain that holds the gang. In each candidate, [`greedy`] places one part after
//! another with the exact method for identical pods. Where that fails and proves nothing, [`exhaustive`] backtracks over
//! every arrangement, so a placement that exists is found unless the steps run out. For small gangs the backtracking
//! also looks for a more compact answer; for large ones the greedy answer stands, and may span more than it need.

mod exhaustive;
mod greedy;
mod patch;
mod ranks;
mod sketch;

use super::alike::Touched;
use super::cost::{Cost, Weights};
use super::problem::Problem;
use super::search::{Miss, Search};
use super::table::TableId;
use crate::fleet::DomainId;
use greedy::Greedy;
pub(super) use ranks::put_in_order;

/// What may be spent at each depth on compactness alone.
const COMPACTNESS_STEPS: u64 = 60_000;
/// Each candidate gets this many steps before any gets more, so that one hard case does not hide an easy one.
const FIRST_LOOK_STEPS: u64 = 5_000;
/// How many candidates that hold the gang are compared.
const COMPARED: usize = 8;
/// Backtracking rarely improves on a greedy answer for more pods than this, or in more room.
const IMPROVABLE_PODS: usize = 32;
const IMPROVABLE_HOSTS: usize = 256;

/// A host for each slot, and the cost of the domains used.
struct Answer {
    spread: Cost,
    leaves: Vec<DomainId>,
}

/// What both methods read.
#[derive(Clone, Copy)]
struct Task<'a> {
    problem: &'a Problem,
    weights: &'a Weights,
    /// By class.
    tables: &'a [TableId],
}

pub(super) fn place(search: &mut Search, problem: &Problem, weights: &Weights) -> Result<Vec<DomainId>, Miss> {
    let tables: Vec<_> = problem.classes.iter().map(|class| search.open(class)).collect();
    let task = Task { problem, weights, tables: &tables };
    let mut leaves = search.with_own_load(problem, &tables, |search| task.in_deepest_domain(search))?.leaves;
    put_in_order(search.tree(), problem, &mut leaves);
    Ok(leaves)
}

impl Task<'_> {
    fn in_deepest_domain(self, search: &mut Search) -> Result<Answer, Miss> {
        let (tree, floor) = (search.tree(), self.problem.floor(self.problem.all()));
        let anchor = self.problem.slots.iter().filter_map(|slot| slot.bound).reduce(|mut common, leaf| {
            while tree.ancestor(leaf, tree.depth(common)) != common {
                common = tree.parent(common);
            }
            common
        });
        let deepest = anchor.map_or(usize::MAX, |anchor| tree.depth(anchor)).min(self.weights.preferred);
        let units = self.unit_needs(floor);
        for depth in (floor + 1..=deepest).rev() {
            let lent = search.steps.min(COMPACTNESS_STEPS);
            let kept = std::mem::replace(&mut search.steps, lent) - lent;
            let answer = self.at_depth(search, depth, anchor, &units);
            search.steps += kept;
            match answer {
                Ok(answer) => return Ok(answer),
                Err(miss) => search.cut_short |= miss == Miss::OutOfSteps,
            }
        }
        self.at_depth(search, floor, anchor, &units)
    }

    fn at_depth(
        self,
        search: &mut Search,
        depth: usize,
        anchor: Option<DomainId>,
        units: &[Units],
    ) -> Result<Answer, Miss> {
        let within = anchor.map_or(DomainId::ROOT, |anchor| search.tree().ancestor(anchor, depth));
        let mut candidates = self.candidates(search, self.problem.all(), within, depth);
        candidates.retain(|&domain| units.iter().all(|units| units.fit_in(search, self, domain)));

        // Only a few candidates are compared, so those that a sketch of the whole gang would choose must be among them.
        if candidates.len() > COMPARED && depth < self.weights.preferred {
            for sketch in self.sketches(search, within, &Touched::default()) {
                let chosen = sketch.first().map(|&host| search.tree().ancestor(host, depth));
                if let Some(at) =
                    candidates.iter().position(|&domain| Some(domain) == chosen).filter(|&at| at >= COMPARED)
                {
                    candidates[COMPARED - 2..=at].rotate_right(1);
                }
            }
        }

        let (mut best, mut open, mut answers) = (None::<Answer>, Vec::new(), 0);
        let wanted = if depth >= self.weights.preferred { 1 } else { COMPARED };
        for &domain in &candidates {
            match Greedy::new(search, self).attempt(domain) {
                Ok(answer) => {
                    answers += 1;
                    best = best.into_iter().chain([answer]).min_by_key(|answer| answer.spread);
                }
                Err(Miss::Certain) => continue,
                Err(Miss::OutOfSteps) => {}
            }
            open.push(domain);
            if answers == wanted || search.steps == 0 {
                break;
            }
        }
        if best.is_none() {
            best = Some(self.backtrack_for_any(search, open.clone())?);
        }
        if depth < self.weights.preferred {
            self.backtrack_for_better(search, &open, &mut best);
        }
        best.ok_or(Miss::Certain)
    }

    fn backtrack_for_any(self, search: &mut Search, mut open: Vec<DomainId>) -> Result<Answer, Miss> {
        for steps in [FIRST_LOOK_STEPS, u64::MAX] {
            let mut undecided = Vec::new();
            for domain in open {
                if search.steps == 0 {
                    return Err(Miss::OutOfSteps);
                }
                match exhaustive::search(search, self, domain, None, steps) {
                    (Some(answer), _) => return Ok(answer),
                    (None, finished) => undecided.extend((!finished).then_some(domain)),
                }
            }
            open = undecided;
        }
        Err(if open.is_empty() { Miss::Certain } else { Miss::OutOfSteps })
    }

    fn backtrack_for_better(self, search: &mut Search, open: &[DomainId], best: &mut Option<Answer>) {
        let pods = self.problem.slots.iter().filter(|slot| slot.bound.is_none()).count();
        for &domain in open.iter().take(COMPARED) {
            if pods > IMPROVABLE_PODS || patch::usable_hosts(search, self, domain).len() > IMPROVABLE_HOSTS {
                search.cut_short = true;
                continue;
            }
            let steps = COMPACTNESS_STEPS / open.len().min(COMPARED) as u64;
            let (better, finished) = exhaustive::search(search, self, domain, best.as_ref().map(|b| b.spread), steps);
            search.cut_short |= !finished;
            *best = better.or(best.take());
        }
    }

    /// The domains at `depth` that have room for a stretch by the totals, the least harmful first.
    fn candidates(
        self,
        search: &mut Search,
        range: std::ops::Range<usize>,
        within: DomainId,
        depth: usize,
    ) -> Vec<DomainId> {
        let needs = self.problem.needs(range);
        needs.iter().for_each(|&(class, _)| search.catch_up(self.tables[class]));
        let Some((lead, lead_pods)) = self.problem.lead(&needs) else { return Vec::new() };
        let accelerators = u32::try_from(self.problem.accelerators(&needs)).unwrap_or(u32::MAX);
        let (tree, table) = (search.tree(), search.table(self.tables[lead]));
        let mut found = tree.descendants(within, depth, |domain| {
            table.row(domain).free >= accelerators
                && needs.iter().all(|&(class, pods)| search.table(self.tables[class]).row(domain).fit >= pods)
        });
        found.sort_by(|&a, &b| table.harm_order(tree, a, b, lead_pods));
        found
    }

    /// Counts that any placement must meet: a part of 8 pods in one rack uses up two of the racks' places for 4.
    fn unit_needs(self, floor: usize) -> Vec<Units> {
        const SIZES_CHECKED: usize = 32;
        let mut depths: Vec<_> =
            self.problem.links.iter().map(|&link| usize::from(link)).filter(|&d| d > floor).collect();
        depths.sort_unstable();
        depths.dedup();
        let mut units = Vec::new();
        for depth in depths {
            let parts = self.problem.parts(self.problem.all(), depth - 1);
            let needs: Vec<_> = parts.flat_map(|part| self.problem.needs(part)).filter(|&(_, pods)| pods > 1).collect();
            let sizes: std::collections::BTreeSet<_> = needs.iter().copied().collect();
            units.extend(sizes.into_iter().take(SIZES_CHECKED).map(|(class, size)| {
                let count = needs.iter().filter(|need| need.0 == class).map(|need| need.1 / size).sum();
                Units { class, depth, size, count }
            }));
        }
        units
    }
}

/// `count` times, a domain at `depth` must take `size` pods of a class.
struct Units {
    class: usize,
    depth: usize,
    size: u32,
    count: u32,
}

impl Units {
    fn fit_in(&self, search: &Search, task: Task, domain: DomainId) -> bool {
        let table = search.table(task.tables[self.class]);
        let inner = search.tree().descendants(domain, self.depth, |inner| table.row(inner).fit >= self.size);
        inner.iter().map(|&inner| u64::from(table.row(inner).fit / self.size)).sum::<u64>() >= self.count.into()
    }
}
