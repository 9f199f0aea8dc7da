//! Backtracking over every arrangement of pods on the hosts of one domain.
//!
//! Pods are tried in a fixed order, each on the hosts in a fixed order. Of all arrangements that differ only by swapping
//! alike pods, alike parts or alike domains, just the first in that order is visited. A branch ends as soon as some
//! part's remaining pods exceed what its domain has left. The worst case is exponential, as for any bin packing.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashMap;

use super::patch::Patch;
use super::{Answer, Task};
use crate::fleet::{DomainId, Tree};
use crate::placing::cost::Cost;
use crate::placing::search::Search;

/// How many earlier parts a part is compared with to find its like.
const TWIN_WINDOW: usize = 16;

/// Slots that share a domain.
struct Bundle {
    depth: usize,
    parent: Option<usize>,
    /// Its first pod. That pod's host fixes the domain for the rest.
    first: usize,
    /// The hosts that bound members confine it to.
    hosts: Range<usize>,
    /// Pods not placed yet, by class.
    left: Vec<(usize, u32)>,
}

struct Pod {
    slot: usize,
    class: usize,
    /// The tightest bundle that it is in.
    bundle: usize,
    /// An earlier pod that it could swap with, alone or with their parts. It takes no earlier host than that one.
    after: Option<usize>,
    /// How many alike single pods, itself included, are left in its bundle. They too take no earlier host.
    alike_left: u64,
}

struct Backtracker<'a> {
    task: Task<'a>,
    patch: Patch,
    bundles: Vec<Bundle>,
    pods: Vec<Pod>,
    /// The hosts of the pods placed so far.
    chosen: Vec<usize>,
    steps: u64,
}

/// With `beat`, the most compact arrangement that costs less; without, the first. Also tells whether every
/// arrangement was ruled in or out within `steps`.
pub(super) fn search(
    search: &mut Search,
    task: Task,
    domain: DomainId,
    beat: Option<Cost>,
    steps: u64,
) -> (Option<Answer>, bool) {
    let patch = Patch::new(search, task, domain);
    search.spend(patch.cells.len());
    let granted = steps.min(search.steps);
    let cells = patch.cells.iter().map(|cell| (cell.domain, cell.hosts.clone())).collect();
    let everywhere = patch.cells[0].hosts.clone();
    let mut backtracker =
        Backtracker { task, patch, bundles: Vec::new(), pods: Vec::new(), chosen: Vec::new(), steps: granted };
    let layout = Layout { tree: search.tree(), cells };
    backtracker.add_bundle(&layout, task.problem.all(), search.tree().depth(domain), None, everywhere);
    let answer = backtracker.run(beat);
    search.spend((granted - backtracker.steps) as usize);
    (answer, backtracker.steps > 0)
}

struct Layout<'a> {
    tree: &'a Tree,
    cells: FxHashMap<DomainId, Range<usize>>,
}

impl Backtracker<'_> {
    /// Lists a stretch's pods, the most constrained parts first, and keeps each part's pods together.
    fn add_bundle(
        &mut self,
        layout: &Layout,
        range: Range<usize>,
        depth: usize,
        parent: Option<usize>,
        hosts: Range<usize>,
    ) {
        let (problem, bundle) = (self.task.problem, self.bundles.len());
        let pin = problem.pin(range.clone()).map(|leaf| layout.tree.ancestor(leaf, depth));
        let hosts = pin.map_or(hosts, |domain| layout.cells.get(&domain).cloned().unwrap_or(0..0));
        let left = problem.needs(range.clone());
        self.bundles.push(Bundle { depth, parent, first: self.pods.len(), hosts: hosts.clone(), left });

        let mut parts: Vec<_> = problem.parts(range, depth).filter(|part| problem.has_pending(part.clone())).collect();
        parts.sort_by_cached_key(|part| {
            let class = problem.slots[part.start].class;
            let (size, pinned) = (problem.size(class), problem.pin(part.clone()).is_some());
            let weight = size.saturating_mul(part.len() as u64);
            (Reverse((pinned, problem.floor(part.clone()), weight)), self.patch.cells[0].fit[class], class)
        });
        let mut firsts = Vec::with_capacity(parts.len());
        for (at, part) in parts.iter().enumerate() {
            firsts.push(self.pods.len());
            if part.len() > 1 {
                self.add_bundle(layout, part.clone(), problem.floor(part.clone()), Some(bundle), hosts.clone());
            } else {
                let class = problem.slots[part.start].class;
                self.pods.push(Pod { slot: part.start, class, bundle, after: None, alike_left: 1 });
            }
            let mut earlier = (0..at).rev().take(TWIN_WINDOW);
            let twin = earlier.find(|&other| problem.interchangeable(parts[other].clone(), part.clone()));
            self.pods[firsts[at]].after = twin.map(|twin| firsts[twin]);
        }
        for (_, &pod) in parts.iter().zip(&firsts).rev().filter(|(part, _)| part.len() == 1) {
            if let Some(earlier) = self.pods[pod].after {
                self.pods[earlier].alike_left = self.pods[pod].alike_left + 1;
            }
        }
    }

    fn run(&mut self, mut beat: Option<Cost>) -> Option<Answer> {
        let (mut best, mut from) = (None, 0);
        while self.steps > 0 {
            if self.chosen.len() == self.pods.len() {
                best = Some(self.answer());
                beat = Some(beat.map_or(0, |_| self.patch.spread));
                if beat == Some(0) {
                    break;
                }
            } else if let Some(host) = self.next_host(from) {
                self.put(host);
                if beat.is_none_or(|beat| self.patch.spread < beat) && self.rest_may_fit() {
                    from = 0;
                    continue;
                }
            }
            match self.take_back() {
                Some(host) => from = host + 1,
                None => break,
            }
        }
        best
    }

    /// The first host from `from` on that the next pod may take.
    fn next_host(&mut self, from: usize) -> Option<usize> {
        let at = self.chosen.len();
        let pod = &self.pods[at];
        let mut hosts = self.bundles[pod.bundle].hosts.clone();
        if let Some(begun) = self.bundles_of(at).map(|bundle| &self.bundles[bundle]).find(|bundle| bundle.first < at) {
            let shared = &self.patch.cell_at(self.chosen[begun.first], begun.depth).hosts;
            hosts = hosts.start.max(shared.start)..hosts.end.min(shared.end);
        }
        let mut host = hosts.start.max(from).max(pod.after.map_or(0, |earlier| self.chosen[earlier]));
        while host < hosts.end {
            self.steps = self.steps.saturating_sub(1);
            match self.patch.skip(host, pod.class) {
                Some(next) => host = next,
                // Having passed over a host, make sure that those after it still hold the alike pods.
                None if from > 0 && pod.alike_left > 1 => {
                    let mut room = 0;
                    let enough = (host..hosts.end).position(|later| {
                        room += self.patch.host(later).fit[pod.class];
                        room >= pod.alike_left
                    });
                    self.steps = self.steps.saturating_sub(enough.unwrap_or(hosts.end - host) as u64 / 8);
                    return enough.map(|_| host);
                }
                None => return Some(host),
            }
        }
        None
    }

    fn bundles_of(&self, pod: usize) -> impl Iterator<Item = usize> {
        std::iter::successors(Some(self.pods[pod].bundle), |&bundle| self.bundles[bundle].parent)
    }

    fn put(&mut self, host: usize) {
        self.change(self.chosen.len(), host, true);
        self.chosen.push(host);
    }

    fn take_back(&mut self) -> Option<usize> {
        let host = self.chosen.pop()?;
        self.change(self.chosen.len(), host, false);
        Some(host)
    }

    fn change(&mut self, pod: usize, host: usize, add: bool) {
        let (class, mut bundle) = (self.pods[pod].class, Some(self.pods[pod].bundle));
        self.patch.change(host, class, add);
        self.steps = self.steps.saturating_sub(self.patch.demands.len() as u64 / 2);
        while let Some(Bundle { left, parent, .. }) = bundle.map(|bundle| &mut self.bundles[bundle]) {
            for (_, pods) in left.iter_mut().filter(|(other, _)| *other == class) {
                *pods = if add { *pods - 1 } else { *pods + 1 };
            }
            bundle = *parent;
        }
    }

    /// Whether each bundle of the pod just placed has room for its rest, by class and by resource.
    fn rest_may_fit(&self) -> bool {
        let at = self.chosen.len() - 1;
        self.bundles_of(at).map(|bundle| &self.bundles[bundle]).all(|bundle| {
            let cell = self.patch.cell_at(self.chosen[at], bundle.depth);
            let wanted = |resource: usize| -> u128 {
                let amount =
                    |&(class, pods): &(usize, u32)| u128::from(self.patch.demands[class][resource]) * u128::from(pods);
                bundle.left.iter().map(amount).sum()
            };
            bundle.left.iter().all(|&(class, pods)| cell.fit[class] >= pods.into())
                && cell.free.iter().enumerate().all(|(resource, &free)| free >= wanted(resource))
        })
    }

    fn answer(&self) -> Answer {
        let mut leaves = self.task.problem.starting_leaves();
        for (pod, &host) in self.pods.iter().zip(&self.chosen) {
            leaves[pod.slot] = self.patch.host(host).domain;
        }
        Answer { spread: self.patch.spread, leaves }
    }
}
