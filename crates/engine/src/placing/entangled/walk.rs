//! Backtracking one pod at a time, in rank order, each as close to those before it as its relations allow.

use std::cmp::Reverse;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};

use rustc_hash::{FxHashMap, FxHashSet};

use super::watch::Watch;
use crate::MAX_LEVELS;
use crate::fleet::DomainId;
use crate::placing::problem::Problem;
use crate::placing::search::{Miss, Search};
use crate::placing::table::TableId;

const STEPS_PER_POD: usize = 100;
/// So many domains or slots looked at make a step.
const LOOKS_PER_STEP: usize = 4;

pub(super) struct Walk<'s, 'a> {
    search: &'s mut Search<'a>,
    problem: &'s Problem,
    tables: &'s [TableId],
    watches: Vec<Watch>,
    scope: DomainId,
    /// The slots that need a host. The first `placed` have one.
    pending: Vec<usize>,
    placed: usize,
    leaves: Vec<DomainId>,
    /// How many of the gang each domain holds.
    members: FxHashMap<DomainId, u32>,
    /// By slot, the first of the run of slots that it could swap with.
    peers: Vec<usize>,
    /// A hash of where the pods are, the same for any order of peers, and those known to lead nowhere.
    state: u128,
    dead_ends: FxHashSet<u128>,
}

/// What the next pod looks for.
struct Wish {
    slot: usize,
    class: usize,
    /// By depth, the pods of its class that must fit in its domain there.
    tied: [u32; MAX_LEVELS + 2],
    /// For each watch, the last value asked about and the answer.
    known: Vec<Option<(Option<usize>, bool)>>,
    looks: usize,
}

impl<'s, 'a> Walk<'s, 'a> {
    pub fn new(
        search: &'s mut Search<'a>,
        problem: &'s Problem,
        tables: &'s [TableId],
        watches: Vec<Watch>,
        scope: DomainId,
    ) -> Self {
        let Problem { slots, links, .. } = problem;
        let (mut members, mut peers) = (FxHashMap::default(), Vec::<usize>::new());
        for domain in slots.iter().filter_map(|slot| slot.bound).flat_map(|leaf| search.tree().path(leaf)) {
            *members.entry(domain).or_default() += 1;
        }
        for slot in problem.all() {
            let is_tightest = |link: usize| {
                links[link.saturating_sub(1)..links.len().min(link + 2)].iter().max() == Some(&links[link])
            };
            let swaps = slot > 0 && slots[slot].class == slots[slot - 1].class && is_tightest(slot - 1);
            peers.push(if swaps { peers[slot - 1] } else { slot });
        }
        Walk {
            pending: problem.all().filter(|&slot| slots[slot].bound.is_none()).collect(),
            leaves: problem.starting_leaves(),
            search,
            problem,
            tables,
            watches,
            scope,
            placed: 0,
            members,
            peers,
            state: 0,
            dead_ends: FxHashSet::default(),
        }
    }

    /// Whether a placement that keeps every other rule keeps the relations too.
    pub fn accepts(&mut self, leaves: &[DomainId]) -> bool {
        let mut holds = true;
        while let Some(&slot) = self.pending.get(self.placed).filter(|_| holds) {
            let table = self.tables[self.problem.slots[slot].class];
            holds = self.search.table(table).row(leaves[slot]).fit > 0 && self.put(leaves[slot]);
        }
        self.take_back_all();
        holds
    }

    /// Leaves the fleet as it was.
    pub fn run(mut self) -> Result<Vec<DomainId>, Miss> {
        let outcome = loop {
            if self.placed == self.pending.len() {
                break Ok(self.leaves.clone());
            } else if self.search.steps == 0 {
                break Err(Miss::OutOfSteps);
            }
            self.search.spend(STEPS_PER_POD);
            match self.next_host() {
                Some(host) if self.put(host) => {}
                None if self.placed == 0 => break Err(Miss::Certain),
                _ => {
                    self.dead_ends.insert(self.state);
                    self.take_back();
                }
            }
        };
        self.take_back_all();
        outcome
    }

    fn next_host(&mut self) -> Option<DomainId> {
        let (Problem { slots, links, .. }, tree) = (self.problem, self.search.tree());
        let slot = self.pending[self.placed];
        let (class, known) = (slots[slot].class, vec![None; self.watches.len()]);
        let mut wish = Wish { slot, class, tied: [1; MAX_LEVELS + 2], known, looks: 0 };
        let mut within = self.scope;
        let mut narrow = |host: DomainId, depth: usize| {
            within = std::cmp::max_by_key(within, tree.ancestor(host, depth), |&domain| tree.depth(domain));
        };
        slot.checked_sub(1).into_iter().for_each(|before| narrow(self.leaves[before], links[before].into()));
        let mut depth = usize::MAX;
        for (later, &link) in slots[slot + 1..].iter().zip(&links[slot..]) {
            depth = depth.min(link.into());
            wish.looks += 1;
            match later.bound {
                _ if depth <= tree.depth(self.scope) => break,
                Some(host) => narrow(host, depth),
                None => wish.tied[..=depth].iter_mut().for_each(|pods| *pods += u32::from(later.class == class)),
            }
        }
        let host = self.descend(within, &mut wish);
        self.search.spend(wish.looks / LOOKS_PER_STEP);
        host
    }

    fn descend(&mut self, domain: DomainId, wish: &mut Wish) -> Option<DomainId> {
        let (tree, table) = (self.search.tree(), self.search.table(self.tables[wish.class]));
        let has_room = |domain: DomainId| table.row(domain).fit >= wish.tied[tree.depth(domain)];
        if tree.depth(domain) == tree.host_depth() {
            return (has_room(domain) && self.allows(domain, wish)).then_some(domain);
        }
        let mut children = Vec::from_iter(tree.children(domain).iter().copied().filter(|&child| has_room(child)));
        // Those that the gang is in, then the tightest that could hold the rest, then the roomiest.
        let rest = (self.pending.len() - self.placed) as u32;
        children.sort_by_cached_key(|child| {
            let row = table.row(*child);
            (!self.members.contains_key(child), Reverse(row.fit.min(rest)), row.is_whole(), row.room)
        });
        wish.looks += tree.children(domain).len();
        children.into_iter().find_map(|child| self.descend(child, wish))
    }

    fn allows(&mut self, host: DomainId, wish: &mut Wish) -> bool {
        let is_dead_end = self.dead_ends.contains(&self.state.wrapping_add(self.hash(wish.slot, host)));
        !is_dead_end
            && self.watches.iter_mut().zip(&mut wish.known).all(|(watch, known)| {
                let value = watch.value(self.search, host, wish.class);
                let answer = known.filter(|known| known.0 == value).map(|known| known.1).unwrap_or_else(|| {
                    watch.add(value, wish.class, 1);
                    let is_viable = watch.is_viable(false);
                    watch.add(value, wish.class, -1);
                    is_viable
                });
                known.insert((value, answer)).1
            })
    }

    /// Returns whether the rest may still fit.
    fn put(&mut self, host: DomainId) -> bool {
        let slot = self.pending[self.placed];
        (self.leaves[slot], self.placed) = (host, self.placed + 1);
        self.state = self.state.wrapping_add(self.hash(slot, host));
        let (turned, is_finished) = (self.change(slot, 1), self.placed == self.pending.len());
        self.search.spend(turned.iter().map(|&at| self.watches[at].size()).sum::<usize>() / LOOKS_PER_STEP);
        self.watches.iter().all(|watch| watch.is_viable(is_finished))
            && turned.iter().all(|&at| self.watches[at].shortage().is_none())
    }

    fn take_back(&mut self) {
        self.placed -= 1;
        let slot = self.pending[self.placed];
        self.state = self.state.wrapping_sub(self.hash(slot, self.leaves[slot]));
        self.change(slot, -1);
    }

    fn take_back_all(&mut self) {
        while self.placed > 0 {
            self.take_back();
        }
    }

    /// Returns the watches whose room is worth counting again.
    fn change(&mut self, slot: usize, pods: i32) -> Vec<usize> {
        let (host, class) = (self.leaves[slot], self.problem.slots[slot].class);
        for domain in self.search.tree().path(host) {
            let members = self.members.remove(&domain).unwrap_or(0).saturating_add_signed(pods);
            self.members.extend((members > 0).then_some((domain, members)));
        }
        self.search.try_on(host, self.tables[class], pods);
        self.tables.iter().for_each(|&table| self.search.catch_up(table));
        let watches = self.watches.iter_mut().enumerate();
        watches
            .filter_map(|(at, watch)| watch.add(watch.value(self.search, host, class), class, pods).then_some(at))
            .collect()
    }

    fn hash(&self, slot: usize, host: DomainId) -> u128 {
        let half = |half: u8| BuildHasherDefault::<DefaultHasher>::new().hash_one((half, self.peers[slot], host));
        u128::from(half(0)) << 64 | u128::from(half(1))
    }
}
