//! Choosing the one domain that a run goes into: the deepest that holds it, then the one in which it spans least, then
//! the one that it harms least.

use std::cmp::Ordering;

use super::split::Budget;
use super::{Placer, SPLIT_STEPS, Scene};
use crate::fleet::DomainId;
use crate::placing::cost::{Cost, without_harm};

/// A domain that holds the run, and the spread within it or a lower bound on that.
type Candidate = (Cost, DomainId);

impl Placer<'_> {
    pub(super) fn enclosing(&mut self, within: DomainId) -> Option<DomainId> {
        let Scene { tree, table, weights, .. } = self.scene;
        let mut first = None;
        self.most_promising(within, &mut first);
        let (bound, domain) = first?;
        let (count, depth) = (self.run.count, tree.depth(domain));
        if depth >= weights.preferred || domain == within {
            return Some(domain);
        }

        // It usually meets its bound, which rules out all the others unseen.
        let mut budget = Budget(SPLIT_STEPS);
        let Some(spread) = self.spread_in(domain, &mut budget).filter(|&spread| spread > bound) else {
            return Some(domain);
        };
        let mut best = (spread, domain);
        let others = tree.descendants(within, depth, |other| other != domain && table.row(other).fit >= count);
        let mut others: Vec<_> = others.into_iter().map(|other| (self.least_spread(other), other)).collect();
        others.retain(|other| self.order(other, &best).is_lt());
        others.sort_by(|a, b| self.order(a, b));
        for (bound, other) in others {
            if self.order(&(bound, other), &best).is_ge() {
                break;
            }
            if !self.capacity.holds_all(other)
                || weights.spread(depth + 1) * Cost::from(self.fewest_children(self.everything(other))) > best.0
            {
                continue;
            }
            let Some(spread) = self.spread_in(other, &mut budget) else { break };
            best = std::cmp::min_by(best, (spread, other), |a, b| self.order(a, b));
        }
        Some(best.1)
    }

    fn order(&self, a: &Candidate, b: &Candidate) -> Ordering {
        a.0.cmp(&b.0).then_with(|| self.scene.table.harm_order(self.scene.tree, a.1, b.1, self.run.count))
    }

    /// Leaves in `best` the first in order, by its lower bound, of the deepest candidates.
    fn most_promising(&mut self, domain: DomainId, best: &mut Option<Candidate>) {
        let Scene { tree, table, .. } = self.scene;
        let (count, depth, row) = (self.run.count, tree.depth(domain), table.row(domain));
        if depth < self.deepest()
            && row.widest_child >= count
            && !best.is_some_and(|best| self.outdoes_all_in(best, domain))
        {
            for &child in tree.children(domain).iter().filter(|&&child| table.row(child).fit >= count) {
                self.most_promising(child, best);
            }
        }
        if depth < best.map_or(self.run.floor, |best| tree.depth(best.1)) || row.fit < count {
            return;
        }
        let candidate = (self.least_spread(domain), domain);
        let improves = best.is_none_or(|best| depth > tree.depth(best.1) || self.order(&candidate, &best).is_lt());
        if improves && self.capacity.holds_all(domain) {
            *best = Some(candidate);
        }
    }

    /// Being in one domain deeper than this is neither required nor preferred.
    fn deepest(&self) -> usize {
        self.scene.weights.preferred.max(self.run.floor)
    }

    /// No child can do less harm than an exact fit, and a tie goes to the less harmful parent.
    fn outdoes_all_in(&self, (bound, best): Candidate, parent: DomainId) -> bool {
        let Scene { tree, table, weights, .. } = self.scene;
        let (count, depth, widest) = (self.run.count, tree.depth(best), table.row(parent).widest_host);
        let needs_as_many_hosts = || {
            depth + 1 == tree.host_depth()
                && widest < count
                && weights.spread(depth + 1) * Cost::from(count.div_ceil(widest)) >= bound
        };
        depth == tree.depth(parent) + 1
            && table.fits_exactly(best, count)
            && table.harm_order(tree, parent, tree.parent(best), count).is_ge()
            && (depth == self.deepest() || needs_as_many_hosts())
    }

    /// A lower bound, in constant time, on the cost of the domains that the run needs inside this one.
    fn least_spread(&self, domain: DomainId) -> Cost {
        let Scene { tree, table, weights, .. } = self.scene;
        let row = table.row(domain);
        let level = |depth: usize| {
            let widest = if depth == tree.host_depth() { row.widest_host } else { row.widest_child };
            weights.spread(depth) * Cost::from(self.run.count.div_ceil(widest.max(1)))
        };
        (tree.depth(domain) + 1..=weights.preferred).map(level).sum()
    }

    fn spread_in(&mut self, domain: DomainId, budget: &mut Budget) -> Option<Cost> {
        let cost = self.split_exactly(self.everything(domain), budget).map(|(cost, _)| without_harm(cost));
        self.found.cut_short |= cost.is_none();
        cost
    }
}
