//! Dividing a share among a domain's children at the least cost.
//!
//! Taking the roomiest children gives the fewest children, but not the fewest grandchildren: of two blocks that both
//! suffice, the tighter may need more racks. So each child offers a *curve*, the most pods it takes at each cost, and a
//! dynamic programme combines the curves, keeping only the combinations that no other beats in both pods and cost.
//!
//! What keeps this fast is that the number of children is known beforehand. With no child to spare, each chosen one
//! must be nearly filled, so only the top of its curve matters and small children are never looked at. The work is at
//! worst the product of the share and the free places. When that exceeds the budget, the roomiest-first answer stands:
//! it is still a valid placement with the fewest children, but may use more of the narrower domains than it need.

use std::cmp::Reverse;

use super::run::Room;
use super::{Placer, Scene, Share};
use crate::fleet::DomainId;
use crate::placing::cost::Cost;

pub(super) struct Budget(pub u64);

impl Budget {
    fn spend(&mut self, steps: usize) -> Option<()> {
        self.0 = self.0.checked_sub(steps as u64)?;
        Some(())
    }
}

struct Child {
    domain: DomainId,
    room: Room,
    cost: Cost,
}

/// The children with room: those that the gang is in already, which are free to use, then the roomiest first.
struct Children {
    list: Vec<Child>,
    free: usize,
    /// `sums[i]` is the plain room of the first `i`.
    sums: Vec<u64>,
    /// Whether one of them must take a short share.
    tail: bool,
}

impl Children {
    /// The room, from child `from` on, of all the free children and `paid` others.
    fn reach(&self, from: usize, paid: usize) -> u64 {
        self.sums[(from.max(self.free) + paid).min(self.list.len())] - self.sums[from]
    }

    /// The fewest paid children that hold `pods`. They are the first so many, and the one named for the tail.
    fn fewest(&self, pods: u32) -> Fewest {
        let first = |pods: u64| self.sums.partition_point(|&sum| sum < pods);
        let with_tail = |(at, child): (usize, &Child)| {
            let rest = u64::from(pods.saturating_sub(child.room.tail));
            let count = if at < first(rest) { first(rest + u64::from(child.room.plain)) } else { first(rest) };
            let paid = count.saturating_sub(self.free) + usize::from(at >= count.max(self.free));
            (child.room.tail > 0 && count <= self.list.len()).then_some(Fewest { paid, count, tail: Some(at) })
        };
        let tails = self.list.iter().enumerate().filter(|_| self.tail).filter_map(with_tail);
        tails.min_by_key(|fewest| fewest.paid).unwrap_or_else(|| {
            let count = first(pods.into());
            Fewest { paid: count.saturating_sub(self.free), count, tail: None }
        })
    }
}

struct Fewest {
    paid: usize,
    count: usize,
    tail: Option<usize>,
}

/// A way to place `pods` in the children seen so far.
#[derive(Clone, Copy)]
struct State {
    cost: Cost,
    pods: u32,
    paid: u32,
    /// Where in the trail its last share is; for a state of this round, where the share before that is.
    step: Option<u32>,
    /// For a state of this round, what the round's child takes.
    taken: Option<(u32, bool)>,
}

/// Each share, with the position of the one before it in the same state.
type Trail = Vec<(Share, Option<u32>)>;

impl Placer<'_> {
    /// `None` if the budget ran out.
    pub(super) fn split_exactly(&mut self, share: Share, budget: &mut Budget) -> Option<(Cost, Vec<Share>)> {
        let (states, trail) = self.combine(share, share.pods, budget)?;
        let best = states.first()?;
        let steps = std::iter::successors(best.step, |&step| trail[step as usize].1);
        let mut shares: Vec<_> = steps.map(|step| trail[step as usize].0).collect();
        shares.reverse();
        Some((best.cost, self.trimmed(share, shares)))
    }

    pub(super) fn split_roomiest_first(&mut self, share: Share) -> Vec<Share> {
        let children = self.children(share);
        let Fewest { count, tail, .. } = children.fewest(share.pods);
        let shares = children.list.iter().enumerate().filter(|&(at, _)| at < count || tail == Some(at));
        let shares = shares.map(|(at, child)| {
            let tail = tail == Some(at);
            Share { domain: child.domain, pods: child.room.with(tail), tail }
        });
        self.trimmed(share, shares.collect())
    }

    pub(super) fn fewest_children(&mut self, share: Share) -> u32 {
        self.children(share).fewest(share.pods).paid as u32
    }

    /// Takes what the shares hold too much from the last, which are the smallest.
    fn trimmed(&self, whole: Share, mut shares: Vec<Share>) -> Vec<Share> {
        let remainder = self.run.remainder(self.scene.tree.depth(whole.domain) + 1);
        let mut excess = shares.iter().map(|share| u64::from(share.pods)).sum::<u64>() - u64::from(whole.pods);
        for share in shares.iter_mut().rev() {
            let cut = excess.min((share.pods - if share.tail { remainder } else { 0 }).into());
            share.pods -= cut as u32;
            excess -= cut;
        }
        shares.retain(|share| share.pods > 0);
        shares
    }

    fn children(&mut self, share: Share) -> Children {
        let Scene { tree, table, weights, touched } = self.scene;
        let depth = tree.depth(share.domain) + 1;
        let tail = share.tail && self.run.remainder(depth) > 0;
        let (mut list, mut free) = (Vec::new(), 0);
        for &domain in tree.children(share.domain) {
            let room = self.capacity.of(domain);
            let limited = |tail: bool| self.run.round(depth, room.with(tail).min(share.pods).into(), tail);
            let room = Room { plain: limited(false), tail: if tail { limited(true) } else { 0 } };
            if room.plain > 0 || room.tail > 0 {
                let is_free = touched.contains_key(&domain);
                free += usize::from(is_free);
                list.push(Child {
                    domain,
                    room,
                    cost: if is_free { 0 } else { weights.of_domain(depth, table.row(domain)) },
                });
            }
        }
        list.sort_by_key(|child| (child.cost > 0, Reverse(child.room.plain), child.cost));
        let mut sums = Vec::with_capacity(list.len() + 1);
        sums.push(0);
        for child in &list {
            sums.push(sums[sums.len() - 1] + u64::from(child.room.plain));
        }
        Children { list, free, sums, tail }
    }

    /// For each share from `least` to `most.pods`, the cheapest way among the children, as states with falling pods.
    fn combine(&mut self, most: Share, least: u32, budget: &mut Budget) -> Option<(Vec<State>, Trail)> {
        let children = self.children(most);
        budget.spend(children.list.len())?;
        let allowed = children.fewest(most.pods).paid;
        let gain =
            children.list.iter().map(|child| child.room.tail.saturating_sub(child.room.plain)).max().unwrap_or(0);
        let is_last_level = self.scene.tree.depth(most.domain) + 1 >= self.scene.weights.preferred;

        // The states whose tail is placed, or that have none to place, and those that still owe it.
        let start = vec![State { cost: 0, pods: 0, paid: 0, step: None, taken: None }];
        let mut states = if children.tail { [Vec::new(), start] } else { [start, Vec::new()] };
        let (mut next, mut scratch, mut curve) = ([Vec::new(), Vec::new()], Vec::new(), Vec::new());
        let (mut trail, mut equals) = (Trail::new(), 0);
        for (at, child) in children.list.iter().enumerate() {
            let paid = at >= children.free;
            let same_room = at > children.free && children.list[at - 1].room.plain == child.room.plain;
            equals = if same_room { equals + 1 } else { 0 };
            // With nothing below to tell equally roomy children apart, only the cheapest of them can be chosen.
            if paid && (allowed == 0 || (is_last_level && !children.tail && equals >= allowed)) {
                continue;
            }
            let others = if at < children.free + allowed {
                children.reach(0, allowed) - u64::from(child.room.plain)
            } else {
                children.reach(0, allowed - 1)
            };

            next.iter_mut().zip(&states).for_each(|(next, states)| next.clone_from(states));
            for tail in [false, true] {
                let needed = u64::from(least).saturating_sub(others + if tail { 0 } else { gain.into() }).max(1) as u32;
                self.curve(child, needed, tail, &mut curve, budget)?;
                let moves: &[(usize, usize)] = if tail { &[(1, 0)] } else { &[(0, 0), (1, 1)] };
                for (&(pods, cost), &(from, to)) in
                    curve.iter().rev().flat_map(|point| moves.iter().map(move |m| (point, m)))
                {
                    let grown = states[from].iter().map(|state| State {
                        cost: state.cost + cost,
                        pods: (state.pods + pods).min(most.pods),
                        paid: state.paid + u32::from(paid),
                        step: state.step,
                        taken: Some((pods, tail)),
                    });
                    budget.spend(states[from].len() + next[to].len())?;
                    keep_unbeaten(&next[to], grown.filter(|state| state.paid as usize <= allowed), &mut scratch);
                    std::mem::swap(&mut next[to], &mut scratch);
                }
            }
            for (owes, next) in next.iter_mut().enumerate() {
                let hope = u64::from(gain) * owes as u64;
                next.retain(|state| {
                    u64::from(state.pods) + hope + children.reach(at + 1, allowed - state.paid as usize) >= least.into()
                });
                for state in next {
                    if let Some((pods, tail)) = state.taken.take() {
                        trail.push((Share { domain: child.domain, pods, tail }, state.step));
                        state.step = Some(trail.len() as u32 - 1);
                    }
                }
            }
            std::mem::swap(&mut states, &mut next);
        }
        let [mut states, _] = states;
        states.retain(|state| state.pods >= least);
        Some((states, trail))
    }

    /// Fills `curve` with the most pods that a child takes at each cost, for shares of at least `least`.
    fn curve(
        &mut self,
        child: &Child,
        least: u32,
        tail: bool,
        curve: &mut Vec<(u32, Cost)>,
        budget: &mut Budget,
    ) -> Option<()> {
        let (depth, most) = (self.scene.tree.depth(child.domain), child.room.with(tail));
        curve.clear();
        if most >= least && depth >= self.scene.weights.preferred {
            curve.push((most, child.cost));
        } else if most >= least {
            let (states, _) = self.combine(Share { domain: child.domain, pods: most, tail }, least, budget)?;
            for state in states {
                let pods = self.run.round(depth, state.pods.into(), tail);
                curve.pop_if(|costlier| costlier.0 == pods);
                curve.extend((pods >= least).then_some((pods, state.cost + child.cost)));
            }
        }
        Some(())
    }
}

/// Merges two lists by falling pods into `kept`, leaving out each state that another matches or beats in both pods and
/// cost. On a full tie the old state wins, which fills the earlier children first.
fn keep_unbeaten(old: &[State], new: impl Iterator<Item = State>, kept: &mut Vec<State>) {
    kept.clear();
    let mut keep = |state: State| match kept.last_mut() {
        Some(last) if last.cost <= state.cost => {}
        Some(last) if last.pods == state.pods => *last = state,
        _ => kept.push(state),
    };
    let mut old = old.iter().copied().peekable();
    for state in new {
        while let Some(earlier) = old.next_if(|earlier| earlier.pods >= state.pods) {
            keep(earlier);
        }
        keep(state);
    }
    old.for_each(keep);
}
