//! Placing identical pods.
//!
//! Whether they fit is decided exactly by [`run`]. They go into the [`enclosing`] domain, the deepest that holds them
//! all. [`split`] divides them among a domain's children down to the preferred level, and [`fill`] below it.

mod enclosing;
mod fill;
mod run;
mod split;

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

pub(super) use run::Run;

use super::cost::Weights;
use super::table::Table;
use crate::fleet::{DomainId, Tree};
use run::Capacity;
use split::Budget;

/// What one exact division may take before the roomiest-first answer stands in. Some tens of milliseconds.
const SPLIT_STEPS: u64 = 8_000_000;
const LEAST_SPLIT_STEPS: u64 = 2_000;

/// The domains that the gang is in already, each with a rank that it holds. Using them again costs nothing.
pub(super) type Touched = FxHashMap<DomainId, usize>;

#[derive(Clone, Copy)]
pub(super) struct Scene<'a> {
    pub tree: &'a Tree,
    pub table: &'a Table,
    pub weights: &'a Weights,
    pub touched: &'a Touched,
}

pub(super) struct Found {
    /// Hosts and their pods, in rank order.
    pub picks: Vec<(DomainId, u32)>,
    pub cut_short: bool,
}

impl Found {
    /// One host for each pod.
    pub fn hosts(&self) -> impl Iterator<Item = DomainId> {
        self.picks.iter().flat_map(|&(host, pods)| std::iter::repeat_n(host, pods as usize))
    }
}

/// The pods that one domain takes.
#[derive(Clone, Copy)]
struct Share {
    domain: DomainId,
    pods: u32,
    tail: bool,
}

struct Placer<'a> {
    scene: Scene<'a>,
    run: &'a Run,
    capacity: Capacity<'a>,
    found: Found,
    /// The narrowest domain that has a short share. It must get the last ranks.
    last: DomainId,
}

pub(super) fn fits(tree: &Tree, table: &Table, run: &Run) -> bool {
    Capacity::new(tree, table, run).holds_all(DomainId::ROOT)
}

pub(super) fn place(scene: Scene, run: &Run, within: DomainId) -> Option<Found> {
    let started = scene.touched.contains_key(&within);
    if run.count == 1 && !started {
        let row = scene.table.row(within);
        return (row.fit > 0).then(|| Found { picks: vec![(row.best, 1)], cut_short: false });
    }
    let (capacity, found) =
        (Capacity::new(scene.tree, scene.table, run), Found { picks: Vec::new(), cut_short: false });
    let mut placer = Placer { scene, run, capacity, found, last: DomainId::ROOT };
    let domain = if started { placer.capacity.holds_all(within).then_some(within) } else { placer.enclosing(within) }?;
    placer.assign(placer.everything(domain), SPLIT_STEPS);
    placer.put_in_rank_order();
    Some(placer.found)
}

impl Placer<'_> {
    fn everything(&self, domain: DomainId) -> Share {
        Share { domain, pods: self.run.count, tail: self.run.remainder(self.scene.tree.depth(domain)) > 0 }
    }

    fn assign(&mut self, share: Share, steps: u64) {
        let Scene { tree, weights, .. } = self.scene;
        if share.tail {
            self.last = share.domain;
        }
        let depth = tree.depth(share.domain);
        let shares = if depth == tree.host_depth() {
            return self.found.picks.push((share.domain, share.pods));
        } else if depth >= weights.preferred {
            self.fill(share)
        } else if let Some((_, shares)) = self.split_exactly(share, &mut Budget(steps)) {
            shares
        } else {
            self.found.cut_short = true;
            self.split_roomiest_first(share)
        };
        let steps = (steps / shares.len().max(1) as u64).max(LEAST_SPLIT_STEPS);
        shares.into_iter().for_each(|share| self.assign(share, steps));
    }

    /// Walks the tree so that each domain's ranks are consecutive. Among siblings the domains that the gang is in
    /// already come first, in the order of their ranks, then the others by name, and the tail's last.
    fn put_in_rank_order(&mut self) {
        let Scene { tree, touched, .. } = self.scene;
        let tail: Vec<_> = tree.path(self.last).collect();
        let key = |domain: DomainId| (tail.contains(&domain), touched.get(&domain).copied().unwrap_or(usize::MAX));
        self.found.picks.sort_by(|&(mut a, _), &(mut b, _)| {
            if a == b {
                return Ordering::Equal;
            }
            while tree.parent(a) != tree.parent(b) {
                (a, b) = (tree.parent(a), tree.parent(b));
            }
            key(a).cmp(&key(b)).then_with(|| tree.sibling_order(a, b))
        });
    }
}
