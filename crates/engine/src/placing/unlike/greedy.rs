//! Places a gang one piece at a time, the most constrained first, and undoes what leads nowhere.
//!
//! A piece of identical pods is placed exactly, given the pieces before it. The order can still be wrong: two roles of
//! two pods may take the racks that a role of three needed. A piece that fails is moved to the front a few times.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::FxHashSet;

use super::{Answer, Task};
use crate::fleet::DomainId;
use crate::placing::alike::{self, Run, Scene, Touched};
use crate::placing::cost::Cost;
use crate::placing::search::{Miss, Search};

const REORDERINGS: usize = 2;
/// What placing one piece is charged, beside a step for each pod.
const STEPS_PER_PIECE: usize = 100;
/// How many earlier pieces a part is compared with to find its like.
const MERGE_WINDOW: usize = 16;

enum Piece {
    /// Stretches that are copies of one run, placed in one go.
    Alike { class: usize, run: Run, parts: Vec<Range<usize>> },
    /// A stretch of unlike or partly bound slots that share a domain.
    Mixed(Range<usize>),
}

pub(super) struct Greedy<'s, 'a> {
    search: &'s mut Search<'a>,
    task: Task<'s>,
    leaves: Vec<DomainId>,
    touched: Touched,
    /// What to undo: pods tried as (host, class, count), and domains first touched.
    tried: Vec<(DomainId, usize, i32)>,
    entered: Vec<DomainId>,
}

impl<'s, 'a> Greedy<'s, 'a> {
    pub fn new(search: &'s mut Search<'a>, task: Task<'s>) -> Self {
        let leaves = task.problem.starting_leaves();
        let mut greedy =
            Greedy { search, task, leaves, touched: Touched::default(), tried: Vec::new(), entered: Vec::new() };
        for slot in &task.problem.slots {
            slot.bound.into_iter().for_each(|leaf| greedy.touch(leaf, slot.rank));
        }
        greedy
    }

    /// Tries with and without each sketch of the whole gang, and leaves the fleet as it was.
    pub fn attempt(mut self, domain: DomainId) -> Result<Answer, Miss> {
        let mut best = self.attempt_from(&[], domain);
        if !matches!(best, Err(Miss::Certain)) && self.search.tree().depth(domain) < self.task.weights.preferred {
            for sketch in self.task.sketches(self.search, domain, &self.touched) {
                match (self.attempt_from(&sketch, domain), &best) {
                    (Ok(other), Ok(so_far)) if other.spread >= so_far.spread => {}
                    (Ok(other), _) => best = Ok(other),
                    (Err(_), _) => {}
                }
            }
        }
        best
    }

    fn attempt_from(&mut self, sketch: &[DomainId], domain: DomainId) -> Result<Answer, Miss> {
        let before = (self.tried.len(), self.entered.len());
        sketch.iter().for_each(|&host| self.touch(host, usize::MAX));
        let placed = self.place_parts(self.task.problem.all(), domain);
        self.undo(before);
        placed?;
        let tree = self.search.tree();
        let used: FxHashSet<_> = self.leaves.iter().flat_map(|&leaf| tree.path(leaf)).collect();
        let spread = used.into_iter().map(|domain| self.task.weights.spread(tree.depth(domain))).sum();
        Ok(Answer { spread, leaves: self.leaves.clone() })
    }

    /// Places a stretch inside `domain`. On failure nothing of it stays placed.
    fn place_parts(&mut self, range: Range<usize>, domain: DomainId) -> Result<(), Miss> {
        let mut pieces = self.pieces(range, domain);
        let before = (self.tried.len(), self.entered.len());
        for _ in 0..=REORDERINGS {
            let failed =
                pieces.iter().enumerate().find_map(|(at, piece)| Some((at, self.place_piece(piece, domain).err()?)));
            let Some((at, miss)) = failed else { return Ok(()) };
            self.undo(before);
            if at == 0 {
                return Err(miss);
            }
            if self.search.steps == 0 {
                break;
            }
            pieces[..=at].rotate_right(1);
        }
        Err(Miss::OutOfSteps)
    }

    fn pieces(&mut self, range: Range<usize>, domain: DomainId) -> Vec<Piece> {
        let problem = self.task.problem;
        let mut groups: Vec<Vec<Range<usize>>> = Vec::new();
        for part in problem.parts(range, self.search.tree().depth(domain)).filter(|p| problem.has_pending(p.clone())) {
            let mut recent = groups.iter_mut().rev().take(MERGE_WINDOW);
            match recent.find(|group| problem.interchangeable(group[0].clone(), part.clone())) {
                Some(group) => group.push(part),
                None => groups.push(vec![part]),
            }
        }
        self.task.tables.iter().for_each(|&table| self.search.catch_up(table));
        groups.sort_by_cached_key(|group| self.urgency(group[0].clone(), domain));

        let mut pieces = Vec::new();
        for parts in groups {
            let Some((class, run)) = Run::of(problem, parts[0].clone()) else {
                pieces.extend(parts.into_iter().map(Piece::Mixed));
                continue;
            };
            match run.repeated(parts.len() as u32).filter(|_| parts.len() > 1) {
                Some(run) => pieces.push(Piece::Alike { class, run, parts }),
                None => {
                    pieces.extend(parts.into_iter().map(|p| Piece::Alike { class, run: run.clone(), parts: vec![p] }))
                }
            }
        }
        pieces
    }

    /// Smaller goes first: parts that bound members pin, then tighter rules, larger pods, more pods and scarcer room.
    fn urgency(&self, part: Range<usize>, domain: DomainId) -> impl Ord + use<> {
        let problem = self.task.problem;
        let needs = problem.needs(part.clone());
        let size = needs.iter().map(|&(class, _)| problem.size(class)).max();
        let room = needs.iter().map(|&(class, _)| self.search.table(self.task.tables[class]).row(domain).fit).min();
        let pinned = problem.pin(part.clone()).is_some();
        (Reverse((pinned, problem.floor(part.clone()), size, part.len())), room)
    }

    fn place_piece(&mut self, piece: &Piece, within: DomainId) -> Result<(), Miss> {
        self.search.spend(STEPS_PER_PIECE);
        match piece {
            Piece::Alike { class, run, parts } => self.place_alike(*class, run, parts, within),
            Piece::Mixed(range) => self.place_mixed(range.clone(), within),
        }
    }

    fn place_alike(&mut self, class: usize, run: &Run, parts: &[Range<usize>], within: DomainId) -> Result<(), Miss> {
        let table = self.task.tables[class];
        self.search.catch_up(table);
        self.search.spend(run.count as usize);
        let (tree, weights) = (self.search.tree(), self.task.weights);
        let scene = Scene { tree, table: self.search.table(table), weights, touched: &self.touched };
        let found = alike::place(scene, run, within).ok_or(Miss::Certain)?;
        self.search.cut_short |= found.cut_short;
        for (slot, leaf) in parts.iter().cloned().flatten().zip(found.hosts()) {
            self.leaves[slot] = leaf;
            self.touch(leaf, self.task.problem.slots[slot].rank);
        }
        for (leaf, pods) in found.picks {
            self.search.try_on(leaf, table, pods as i32);
            self.tried.push((leaf, class, pods as i32));
        }
        Ok(())
    }

    fn place_mixed(&mut self, range: Range<usize>, within: DomainId) -> Result<(), Miss> {
        let depth = self.task.problem.floor(range.clone());
        if let Some(leaf) = self.task.problem.pin(range.clone()) {
            return self.place_parts(range, self.search.tree().ancestor(leaf, depth));
        }
        let mut candidates = self.task.candidates(self.search, range.clone(), within, depth);
        self.search.spend(candidates.len());
        candidates.sort_by_cached_key(|&domain| self.cost_to_enter(domain));
        let mut verdict = Miss::Certain;
        for domain in candidates {
            match self.place_parts(range.clone(), domain) {
                Ok(()) => return Ok(()),
                Err(_) if self.search.steps == 0 => return Err(Miss::OutOfSteps),
                Err(Miss::OutOfSteps) => verdict = Miss::OutOfSteps,
                Err(Miss::Certain) => {}
            }
        }
        Err(verdict)
    }

    fn cost_to_enter(&self, domain: DomainId) -> Cost {
        let tree = self.search.tree();
        let new = tree.path(domain).take_while(|domain| !self.touched.contains_key(domain));
        new.map(|domain| self.task.weights.spread(tree.depth(domain))).sum()
    }

    fn touch(&mut self, leaf: DomainId, rank: usize) {
        for domain in self.search.tree().path(leaf).chain([DomainId::ROOT]) {
            if self.touched.contains_key(&domain) {
                break;
            }
            self.touched.insert(domain, rank);
            self.entered.push(domain);
        }
    }

    fn undo(&mut self, (tried, entered): (usize, usize)) {
        for (leaf, class, pods) in self.tried.drain(tried..) {
            self.search.try_on(leaf, self.task.tables[class], -pods);
        }
        for domain in self.entered.drain(entered..) {
            self.touched.remove(&domain);
        }
    }
}
