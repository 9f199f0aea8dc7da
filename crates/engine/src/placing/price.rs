//! The predicted step time of a placement, and the choice of the faster among equally compact ones.

use closeranks_cost::{Gpu, Layout, Model, Placement as Ranks, step_seconds};

use super::alike::Run;
use super::problem::Problem;
use super::rules::{Rule, Rules};
use super::search::Search;
use crate::fleet::{DomainId, Tree};
use crate::{GPU_PRODUCT_LABELS, Gang, Group, Level};

/// A placement that does more harm to later gangs must be faster by this factor to be taken.
const WORTHWHILE: f64 = 1.005;
/// How many of a layout's natural block sizes are tried at each level, and how many halvings toward even shares.
const SPANS_TRIED: usize = 2;
const HALVINGS: usize = 5;

/// A host for each slot of a problem.
pub(super) struct Solution {
    pub problem: Problem,
    pub leaves: Vec<DomainId>,
}

impl Solution {
    /// For each rank, whether this gives it a host that it did not have.
    pub fn placed(&self, gang: &Gang) -> Vec<bool> {
        let mut placed = vec![false; gang.members.len()];
        self.problem.slots.iter().for_each(|slot| placed[slot.rank] = slot.bound.is_none());
        placed
    }

    /// How many domains it uses at each depth, from 0.
    pub fn spread(&self, search: &Search, deepest: usize) -> Vec<usize> {
        (0..=deepest).map(|depth| self.shares(search, depth, self.problem.all()).len()).collect()
    }

    fn shares(&self, search: &Search, depth: usize, slots: std::ops::Range<usize>) -> Vec<usize> {
        let mut domains: Vec<_> =
            self.leaves[slots].iter().map(|&leaf| search.tree().ancestor(leaf, depth).index()).collect();
        domains.sort_unstable();
        domains.chunk_by(|a, b| a == b).map(<[_]>::len).collect()
    }

    /// Seconds a step. A job that states no model is priced as one that would need its layout. `None` if the members
    /// present do not make up the layout.
    pub fn step_seconds(&self, search: &Search, gang: &Gang, group: &Group) -> Option<f64> {
        let (tree, work, slots) = (search.tree(), group.work.as_ref()?, self.problem.slots_of(&group.ranks));
        let gpus = |slot: usize| gang.members[self.problem.slots[slot].rank].shape.requests.accelerators();
        let computing: Vec<_> =
            slots.filter(|&slot| gpus(slot) > 0).map(|slot| (self.leaves[slot], gpus(slot))).collect();
        let layout =
            work.layout.with_any_dp().resolve(computing.iter().fold(0, |sum, pod| pod.1.saturating_add(sum))).ok()?;

        let (mut ranks, mut path) = (Ranks::default(), Vec::new());
        for pods in computing.chunk_by(|a, b| a.0 == b.0) {
            path.clear();
            path.extend(tree.path(pods[0].0).map(|domain| priced_as(tree, domain).index() as u32));
            path.reverse();
            ranks.push(u32::try_from(pods.iter().fold(0, |sum, pod| pod.1.saturating_add(sum))).ok()?, &path);
        }
        let node = search.fleet().host(tree.node(computing.first()?.0)?).node()?;
        let product = GPU_PRODUCT_LABELS.iter().find_map(|label| Gpu::from_product(node.labels.get(label)?));
        let fabric = tree.topology().fabric(product.unwrap_or_default());
        Some(match &work.model {
            Some(model) => step_seconds(model, &layout, &fabric, &ranks),
            None => step_seconds(&Model::typical_for(&layout), &layout, &fabric, &ranks),
        })
    }
}

/// Nodes that lack a region or zone label are not priced as an ocean apart: they count as sharing one.
fn priced_as(tree: &Tree, domain: DomainId) -> DomainId {
    let level = tree.depth(domain).checked_sub(1).and_then(|at| tree.topology().levels().get(at));
    let is_geography = level.is_some_and(Level::is_geography);
    if is_geography && tree.name(domain).is_none() { priced_as(tree, tree.parent(domain)) } else { domain }
}

/// Looks for a faster placement in as few domains.
///
/// Level by level, it tries keeping the layout's own blocks (a pipeline stage, a context group) whole, and evening out
/// the shares, since a collective leaves a domain through as many NICs as its smallest share has. Each try is one more
/// segment rule and one more search. It is a local search, and may miss a faster placement that needs two changes at once.
pub(super) fn fastest<'g>(
    search: &mut Search,
    gang: &Gang,
    rules: &Rules<'g>,
    held: &[Rule<'g>],
    found: Solution,
) -> Solution {
    if rules.layouts.is_empty() {
        return found;
    }
    let spread = found.spread(search, rules.preferred);
    let chosen = found.placed(gang);
    let mut tuner = Tuner { search, gang, held: held.to_vec(), chosen, spread, best: found };
    for (group, layout) in &rules.layouts {
        for depth in 1..=rules.preferred {
            if tuner.spread[depth] > tuner.spread[depth - 1] {
                tuner.tune(group, layout, depth);
            }
        }
    }
    tuner.best
}

struct Tuner<'s, 'a, 'g> {
    search: &'s mut Search<'a>,
    gang: &'s Gang,
    held: Vec<Rule<'g>>,
    chosen: Vec<bool>,
    spread: Vec<usize>,
    best: Solution,
}

impl<'g> Tuner<'_, '_, 'g> {
    fn tune(&mut self, group: &'g Group, layout: &Layout, depth: usize) {
        let ranks = self.computing(group);
        let slots = self.best.problem.slots_of(&ranks);
        let shares = self.best.shares(self.search, depth, slots.clone());
        let largest = shares.iter().copied().max().unwrap_or(0);
        if shares.len() < 2 || largest < 2 {
            return;
        }
        let each = self.gang.members[ranks.end - 1].shape.requests.accelerators().max(1);
        let whole_pods = layout
            .spans()
            .into_iter()
            .rev()
            .filter(|span| span.is_multiple_of(each))
            .map(|span| (span / each) as usize);
        let is_cut = |&size: &usize| {
            let domain = |leaf: &DomainId| self.search.tree().ancestor(*leaf, depth);
            self.best.leaves[slots.clone()]
                .chunks(size)
                .any(|block| block.iter().any(|leaf| domain(leaf) != domain(&block[0])))
        };
        let mut sizes: Vec<_> =
            whole_pods.filter(|size| (2..=largest).contains(size)).filter(is_cut).take(SPANS_TRIED).collect();

        // The smallest share that the largest can be brought down to: the even one if it can, or else by halving.
        let step = Run::of(&self.best.problem, slots.clone()).map_or(1, |(_, run)| run.granule(depth) as usize);
        let (mut low, mut high) = (slots.len().div_ceil(shares.len()).div_ceil(step), largest.div_ceil(step));
        let mut tried = Vec::new();
        for halving in 0..=HALVINGS {
            if low >= high {
                break;
            }
            let middle = if halving == 0 { low } else { (low + high) / 2 };
            sizes.retain(|&size| size != middle * step);
            match self.with_segments(group, depth, middle * step) {
                Some(found) => {
                    high = middle;
                    tried = vec![found];
                }
                None => low = middle + 1,
            }
        }
        tried.extend(sizes.into_iter().filter_map(|size| self.with_segments(group, depth, size)));

        if tried.is_empty() {
            return;
        }
        let seconds = |solution: &Solution| solution.step_seconds(self.search, self.gang, group);
        let Some(before) = seconds(&self.best) else { return };
        let priced = tried.into_iter().filter_map(|(rule, solution)| Some((seconds(&solution)?, rule, solution)));
        if let Some((_, rule, solution)) =
            priced.filter(|new| new.0 * WORTHWHILE < before).min_by(|a, b| a.0.total_cmp(&b.0))
        {
            self.held.push(rule);
            self.best = solution;
        }
    }

    /// The group's ranks without the launchers and the like at either end, which would put every block out of step.
    fn computing(&self, group: &Group) -> std::ops::Range<usize> {
        let mut ranks = group.ranks.clone().filter(|&rank| self.gang.members[rank].shape.requests.accelerators() > 0);
        ranks.next().map_or(group.ranks.clone(), |first| first..ranks.next_back().unwrap_or(first) + 1)
    }

    /// The placement with one more rule, if it is as compact.
    fn with_segments(&mut self, group: &'g Group, depth: usize, size: usize) -> Option<(Rule<'g>, Solution)> {
        let rule = Rule { ranks: self.computing(group), needs_label: false, ..Rule::new(group, depth, Some(size)) };
        let rules: Vec<_> = self.held.iter().cloned().chain([rule.clone()]).collect();
        let problem = Problem::new(self.search, self.gang, &rules, &self.chosen).ok()?;
        let is_regular = |problem: &Problem| Run::of(problem, problem.all()).is_some();
        if is_regular(&self.best.problem) && !is_regular(&problem) {
            return None;
        }
        let leaves = self.search.optionally(|search| search.best(&problem, self.spread.len() - 1)).ok()?;
        let solution = Solution { problem, leaves };
        (solution.spread(self.search, self.spread.len() - 1) <= self.spread).then_some((rule, solution))
    }
}
