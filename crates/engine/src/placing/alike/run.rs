//! Identical pods in regular segments, and how many of them a domain holds.
//!
//! A domain holds whole segments of every level at or below its own, so its share is a multiple of one *granule*. The
//! exception is the domain with the last rank, the *tail*, whose share leaves the same remainder as the whole run does.
//! Counting both kinds of share from the hosts upward decides exactly whether a run fits.

use std::ops::Range;

use rustc_hash::FxHashMap;

use crate::MAX_LEVELS;
use crate::fleet::{DomainId, Tree};
use crate::placing::problem::Problem;
use crate::placing::table::Table;

#[derive(Clone)]
pub(in crate::placing) struct Run {
    pub count: u32,
    /// All pods share their domains down to this depth.
    pub floor: usize,
    /// By depth, with one entry to spare below the deepest host.
    granules: [u32; MAX_LEVELS + 3],
}

impl Run {
    /// The class and the run of a stretch of slots, if they are alike and their links are regular.
    pub fn of(problem: &Problem, range: Range<usize>) -> Option<(usize, Run)> {
        let class = problem.sole_class(range.clone())?;
        let links = problem.links_in(range.clone());
        let floor = links.first().map_or(0, |&link| usize::from(link));
        let mut run = Run { floor, ..Run::loose(range.len() as u32) };
        // A link looser than all before it ends the first segment of the level that they had in common.
        for (position, link) in (1u32..).zip(links.iter().map(|&link| usize::from(link))) {
            if link < run.floor {
                if !position.is_multiple_of(run.granules[0]) {
                    return None;
                }
                run.granules[..=run.floor].fill(position);
                run.floor = link;
            } else if (link > run.floor && position.is_multiple_of(run.granules[link]))
                || !position.is_multiple_of(run.granules[link + 1])
            {
                return None;
            }
        }
        Some((class, run.tied_together()))
    }

    /// Pods with no rule at all.
    pub fn loose(count: u32) -> Run {
        Run { count, floor: 0, granules: [1; MAX_LEVELS + 3] }
    }

    /// Another number of pods in the same segments, leaving out those at `depth` and above.
    pub fn stretched(mut self, count: u32, depth: usize) -> Run {
        let inner = self.granules[depth + 1];
        self.granules[..=depth].fill(inner);
        Run { count, floor: 0, ..self }
    }

    /// `copies` of this run, each in its own domain or sharing one, if its segments are whole.
    pub fn repeated(&self, copies: u32) -> Option<Run> {
        let whole = self.count.is_multiple_of(self.granules[0]);
        whole.then(|| Run { count: self.count * copies, floor: 0, granules: self.granules })
    }

    /// Writes the floor as one more segment that holds the entire run.
    fn tied_together(mut self) -> Self {
        if self.floor > 0 {
            let size = self.count.next_multiple_of(self.granules[0]);
            self.granules[..=self.floor].fill(size);
        }
        self
    }

    pub fn granule(&self, depth: usize) -> u32 {
        self.granules[depth]
    }

    /// The least that the tail's domain at `depth` holds. If 0, that domain is like any other.
    pub fn remainder(&self, depth: usize) -> u32 {
        self.count % self.granules[depth]
    }

    /// The largest share up to `pods` that a domain at `depth` can have, or 0.
    pub fn round(&self, depth: usize, pods: u64, tail: bool) -> u32 {
        let pods = pods.min(self.count.into()) as u32;
        if self.granules[depth] == 1 {
            return pods;
        }
        let remainder = if tail { self.remainder(depth) } else { 0 };
        pods.checked_sub(remainder).map_or(0, |rest| pods - rest % self.granules[depth])
    }
}

/// The largest share that a domain can take, without and with the tail.
#[derive(Clone, Copy, Default)]
pub(super) struct Room {
    pub plain: u32,
    pub tail: u32,
}

impl Room {
    pub fn with(self, tail: bool) -> u32 {
        if tail { self.tail } else { self.plain }
    }
}

pub(super) struct Capacity<'a> {
    tree: &'a Tree,
    table: &'a Table,
    run: &'a Run,
    known: FxHashMap<DomainId, Room>,
}

impl<'a> Capacity<'a> {
    pub fn new(tree: &'a Tree, table: &'a Table, run: &'a Run) -> Self {
        Capacity { tree, table, run, known: FxHashMap::default() }
    }

    pub fn holds_all(&mut self, domain: DomainId) -> bool {
        self.of(domain).tail == self.run.count
    }

    /// Constant time where no segment lies below the domain; otherwise one visit to each domain down to the segments.
    pub fn of(&mut self, domain: DomainId) -> Room {
        let (run, depth, row) = (self.run, self.tree.depth(domain), self.table.row(domain));
        let room =
            |plain: u64, tail: u64| Room { plain: run.round(depth, plain, false), tail: run.round(depth, tail, true) };
        if row.fit == 0 {
            return Room::default();
        }
        if run.granule(depth + 1) == 1 {
            return room(row.fit.into(), row.fit.into());
        }
        let least = Some(run.remainder(depth + 1)).filter(|&pods| pods > 0).unwrap_or(run.granule(depth + 1));
        if row.widest_child < least {
            return Room::default();
        }
        if let Some(&known) = self.known.get(&domain) {
            return known;
        }
        let (mut plain, mut gain) = (0, None);
        for &child in self.tree.children(domain) {
            let child = self.of(child);
            plain += u64::from(child.plain);
            gain = gain.max((child.tail > 0).then(|| i64::from(child.tail) - i64::from(child.plain)));
            // No share exceeds the run, so further children would change nothing.
            let with_tail = gain.map_or(0, |gain| plain.saturating_add_signed(gain));
            if with_tail >= run.count.into() && plain >= run.round(depth, u64::MAX, false).into() {
                break;
            }
        }
        let found = room(plain, gain.map_or(0, |gain| plain.saturating_add_signed(gain)));
        self.known.insert(domain, found);
        found
    }
}
