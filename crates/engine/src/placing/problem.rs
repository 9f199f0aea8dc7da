//! One search's input: some of a gang's members in rank order, and how tightly each is tied to the next.
//!
//! Every rule ties consecutive ranks, so all of them, however they overlap, come down to one depth between each pair
//! of neighbours. A stretch whose links are all at least `d` lies in one domain at depth `d`, and such stretches nest.

use std::ops::Range;
use std::sync::Arc;

use super::rules::Rule;
use super::search::Search;
use crate::fleet::{DomainId, Vantage};
use crate::{Gang, Name, Reason, Shape, is_accelerator};

/// Pods that can use exactly the same places.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Class {
    pub shape: Arc<Shape>,
    /// Bit `d` is set if a rule needs the node to have the label of depth `d`.
    pub labels: u32,
    pub spares: Spares,
    /// Bit `i` is set if other pods that need a node bear on the shape's `i`th wide relation.
    pub deferred: u64,
}

/// In [`Class::labels`]: the node must not have the label of the level with slices.
pub(super) const OFF_SLICES: u32 = 1 << 31;

/// Which hosts are closed to a class as spares.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Spares {
    None,
    /// Those that hold fewest of its pods, which loses no placement.
    LeastUseful,
    /// Those with least free. Several classes must agree on them, or together they could use more than a slice.
    Fullest,
}

#[derive(Clone)]
pub(super) struct Slot {
    pub rank: usize,
    /// An index into [`Problem::classes`].
    pub class: usize,
    /// The host of a member that has one already.
    pub bound: Option<DomainId>,
}

pub(super) struct Problem {
    pub slots: Vec<Slot>,
    /// `links[i]` is the depth down to which slots `i` and `i + 1` share their domains.
    pub links: Vec<u8>,
    pub classes: Vec<Class>,
}

impl Problem {
    /// Takes the `chosen` ranks as unbound and, unless asking what could ever be, the bound ones whose nodes exist.
    pub fn new(search: &Search, gang: &Gang, rules: &[Rule], chosen: &[bool]) -> Result<Self, Reason> {
        let slot = |rank: usize| {
            let stays = !chosen[rank] && search.vantage != Vantage::Ever;
            let bound = gang.members[rank].node().filter(|_| stays).and_then(|node| search.leaf(node));
            (chosen[rank] || bound.is_some()).then_some(Slot { rank, class: 0, bound })
        };
        let slots: Vec<_> = (0..gang.members.len()).filter_map(slot).collect();
        let mut labels = vec![0; slots.len()];
        let mut problem = Problem { links: vec![0; slots.len().saturating_sub(1)], slots, classes: Vec::new() };
        for rule in rules.iter().filter(|rule| rule.depth > 0) {
            // Where every node has the label, asking for it would only make a second table of the same rows.
            let label = u32::from(rule.needs_label && search.tree().has_unlabelled(rule.depth)) << rule.depth;
            for tie in rule.ties() {
                let range = problem.slots_of(&tie);
                if !problem.has_pending(range.clone()) {
                    continue;
                }
                let links = &mut problem.links[range.start..range.end - 1];
                links.iter_mut().for_each(|link| *link = (*link).max(rule.depth as u8));
                labels[range].iter_mut().for_each(|bits| *bits |= label);
            }
        }
        for (slot, labels) in problem.slots.iter_mut().zip(labels) {
            let (shape, classes) = (&gang.members[slot.rank].shape, &mut problem.classes);
            slot.class = classes.iter().rposition(|c| c.labels == labels && c.shape == *shape).unwrap_or_else(|| {
                classes.push(Class { shape: shape.clone(), labels, spares: Spares::None, deferred: 0 });
                classes.len() - 1
            });
        }
        if search.tree().topology().slices().is_some() {
            problem.keep_off_spares(search.may_use_spares, rules.iter().any(|rule| rule.off_slices));
        }
        problem.defer_relations();
        problem.check_bound_agree(search)?;
        Ok(problem)
    }

    /// An easier problem, in which pods with the same GPUs and node filter all ask for the least that any of them does.
    /// If that has no answer, neither has this. `None` if no two classes are so alike.
    pub fn relaxed(&self) -> Option<Problem> {
        let (mut classes, mut merged_into) = (Vec::<Class>::new(), Vec::new());
        for class in &self.classes {
            let Shape { requests, filter } = &*class.shape;
            let is_like = |other: &Class| other.shape.filter == *filter && gpus(&other.shape).eq(gpus(&class.shape));
            let at = classes.iter().position(is_like).unwrap_or(classes.len());
            match classes.get_mut(at) {
                Some(other) => {
                    let least = requests
                        .iter()
                        .map(|(name, amount)| (name.clone(), amount.min(other.shape.requests.get(name))));
                    let shape = Arc::new(Shape { requests: least.collect(), filter: filter.clone() });
                    let (labels, deferred) = (other.labels & class.labels, other.deferred | class.deferred);
                    *other = Class { shape, labels, spares: class.spares, deferred };
                }
                None => classes.push(class.clone()),
            }
            merged_into.push(at);
        }
        (classes.len() < self.classes.len()).then(|| {
            let slots = self.slots.iter().map(|slot| Slot { class: merged_into[slot.class], ..slot.clone() });
            Problem { slots: slots.collect(), links: self.links.clone(), classes }
        })
    }

    /// Whether pods that need a node relate to one another beyond a host.
    pub fn is_entangled(&self) -> bool {
        self.classes.iter().any(|class| class.deferred != 0)
    }

    pub fn all(&self) -> Range<usize> {
        0..self.slots.len()
    }

    pub fn slots_of(&self, ranks: &Range<usize>) -> Range<usize> {
        let at = |rank: usize| self.slots.partition_point(|slot| slot.rank < rank);
        at(ranks.start)..at(ranks.end)
    }

    pub fn links_in(&self, range: Range<usize>) -> &[u8] {
        if range.is_empty() { &[] } else { &self.links[range.start..range.end - 1] }
    }

    /// The depth down to which all these slots share their domains. For a single slot, 0.
    pub fn floor(&self, range: Range<usize>) -> usize {
        self.links_in(range).iter().min().map_or(0, |&link| link.into())
    }

    /// The stretches that are tied more tightly than `depth`, and the single slots between them.
    pub fn parts(&self, range: Range<usize>, depth: usize) -> impl Iterator<Item = Range<usize>> {
        let mut start = range.start;
        self.links_in(range).split(move |&link| usize::from(link) <= depth).map(move |inner| {
            let part = start..start + inner.len() + 1;
            start = part.end;
            part
        })
    }

    pub fn has_pending(&self, range: Range<usize>) -> bool {
        self.slots[range].iter().any(|slot| slot.bound.is_none())
    }

    /// The host of some bound slot, which fixes the domain of the whole stretch.
    pub fn pin(&self, range: Range<usize>) -> Option<DomainId> {
        self.slots[range].iter().find_map(|slot| slot.bound)
    }

    /// How many of these slots need a node, by class, in the order of their first slots.
    pub fn needs(&self, range: Range<usize>) -> Vec<(usize, u32)> {
        let mut needs: Vec<(usize, u32)> = Vec::new();
        for slot in self.slots[range].iter().filter(|slot| slot.bound.is_none()) {
            match needs.iter_mut().rfind(|(class, _)| *class == slot.class) {
                Some((_, count)) => *count += 1,
                None => needs.push((slot.class, 1)),
            }
        }
        needs
    }

    /// The accelerators of one pod of a class.
    pub fn size(&self, class: usize) -> u64 {
        self.classes[class].shape.requests.accelerators()
    }

    /// The accelerators of all the pods in `needs`.
    pub fn accelerators(&self, needs: &[(usize, u32)]) -> u64 {
        needs.iter().map(|&(class, pods)| self.size(class).saturating_mul(pods.into())).fold(0, u64::saturating_add)
    }

    /// The need with the largest pods, and of those the most.
    pub fn lead(&self, needs: &[(usize, u32)]) -> Option<(usize, u32)> {
        needs.iter().copied().max_by_key(|&(class, pods)| (self.size(class), pods))
    }

    /// What a search starts from: by slot, the host of a bound one, and the root for the others.
    pub fn starting_leaves(&self) -> Vec<DomainId> {
        self.slots.iter().map(|slot| slot.bound.unwrap_or(DomainId::ROOT)).collect()
    }

    /// The class of these slots, if they are all of one and none is bound.
    pub fn sole_class(&self, range: Range<usize>) -> Option<usize> {
        let class = self.slots[range.clone()].first()?.class;
        self.slots[range].iter().all(|slot| slot.class == class && slot.bound.is_none()).then_some(class)
    }

    /// Whether two stretches could swap their nodes.
    pub fn interchangeable(&self, a: Range<usize>, b: Range<usize>) -> bool {
        let alike = |(x, y): (&Slot, &Slot)| x.class == y.class && x.bound.is_none() && y.bound.is_none();
        self.links_in(a.clone()) == self.links_in(b.clone()) && self.slots[a].iter().zip(&self.slots[b]).all(alike)
    }

    fn defer_relations(&mut self) {
        if self.classes.iter().all(|class| class.shape.filter.relations.is_empty()) {
            return;
        }
        let needs = self.needs(self.all());
        for &(class, _) in &needs {
            let has_others = |crowd: &Name| {
                let members = needs.iter().filter(|need| self.classes[need.0].shape.requests.get(crowd) > 0);
                members.into_iter().any(|&(other, pods)| other != class || pods > 1)
            };
            let relations = self.classes[class].shape.filter.wide_relations().enumerate();
            let deferred = relations.filter(|(_, relation)| has_others(&relation.crowd)).map(|(at, _)| 1 << at).sum();
            self.classes[class].deferred = deferred;
        }
    }

    fn keep_off_spares(&mut self, may_use_spares: bool, off_slices: bool) {
        let has_gpus = |class: &Class| class.shape.requests.accelerators() > 0;
        let kinds = self.needs(self.all()).into_iter().filter(|&(class, _)| has_gpus(&self.classes[class])).count();
        for class in self.classes.iter_mut().filter(|class| has_gpus(class)) {
            class.labels |= if off_slices { OFF_SLICES } else { 0 };
            class.spares = match kinds {
                _ if may_use_spares => Spares::None,
                0 | 1 => Spares::LeastUseful,
                _ => Spares::Fullest,
            };
        }
    }

    fn check_bound_agree(&self, search: &Search) -> Result<(), Reason> {
        let tree = search.tree();
        let bound: Vec<_> = self.slots.iter().enumerate().filter_map(|(at, slot)| Some((at, slot.bound?))).collect();
        for (&(i, a), &(j, b)) in bound.iter().zip(bound.iter().skip(1)) {
            let depth = self.floor(i..j + 1);
            if tree.ancestor(a, depth) != tree.ancestor(b, depth) {
                let level = tree.topology().level_name(depth).into();
                return Err(Reason::AlreadySplit { level, nodes: [search.node_name(a), search.node_name(b)] });
            }
        }
        Ok(())
    }
}

fn gpus(shape: &Shape) -> impl Iterator<Item = (&Name, u64)> {
    shape.requests.iter().filter(|(name, _)| is_accelerator(name))
}
