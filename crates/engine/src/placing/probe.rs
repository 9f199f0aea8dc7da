//! Whether a gang fits, asked again and again while other work is taken away, and where it is worth taking any.

use rustc_hash::FxHashSet;

use super::Tables;
use super::alike::{self, Run};
use super::problem::{Class, Problem, Spares};
use super::search::{SIDE_STEPS, Search};
use super::table::TableId;
use crate::fleet::{DomainId, Fleet, NodeId, Tree, Vantage};
use crate::{Gang, Name};

/// Valid until the tables are next trimmed.
pub(crate) struct Probe {
    topology: Name,
    vantage: Vantage,
    problem: Problem,
    /// The longest stretch of the largest pods, and whether that is the whole gang. It is quick to rule out.
    run: Option<(Run, bool)>,
    /// Of the class with the largest pods.
    lead: TableId,
    /// Of each class that needs nodes, on an empty cluster; the lead's first.
    idle: Vec<TableId>,
    /// Set if bound members tie every other to one of these domains.
    pinned: Option<FxHashSet<DomainId>>,
    /// What the members that need nodes take.
    pub accelerators: u64,
    /// All of them must share one domain at this depth.
    pub depth: usize,
    /// The depth of its tightest rule above the host, and how many pods that ties together.
    pub granule: Option<(usize, u32)>,
    /// The work done so far, in units of about a microsecond.
    pub effort: u64,
}

impl Probe {
    pub(super) fn new(search: &mut Search, topology: Name, problem: Problem) -> Option<Probe> {
        let mut needs = problem.needs(problem.all());
        needs.sort_by_key(|&(class, pods)| std::cmp::Reverse((problem.size(class), pods)));
        let lead = search.open(&problem.classes[needs.first()?.0]);
        let idle = search.from(Vantage::Idle, |search| {
            let any_host = |class: usize| Class { spares: Spares::None, ..problem.classes[class].clone() };
            needs.iter().map(|&(class, _)| search.open(&any_host(class))).collect()
        });
        let host_depth = search.tree().host_depth();
        let tightest = problem.links.iter().map(|&link| usize::from(link)).filter(|&depth| depth < host_depth).max();
        let granule = tightest.filter(|&depth| depth > 0).and_then(|depth| {
            let pods = problem.parts(problem.all(), depth - 1).flat_map(|part| problem.needs(part));
            Some((depth, pods.filter(|need| need.0 == needs[0].0).map(|need| need.1).max()?))
        });
        let is_single = matches!(needs[..], [(_, 1)]);
        Some(Probe {
            topology,
            vantage: search.vantage,
            run: longest(&problem, needs[0].0),
            lead,
            idle,
            pinned: pinned(search.tree(), &problem),
            accelerators: problem.accelerators(&needs),
            depth: if is_single { host_depth } else { problem.floor(problem.all()) },
            granule,
            effort: 0,
            problem,
        })
    }

    /// A search that runs out of steps counts as a no.
    pub fn fits(&mut self, fleet: &mut Fleet, tables: &mut Tables) -> bool {
        let search = &mut Search::new(fleet, tables, &self.topology, self.vantage, SIDE_STEPS);
        if let Some((run, is_all)) = &self.run {
            self.effort += 2;
            search.catch_up(self.lead);
            let fits = alike::fits(search.tree(), search.table(self.lead), run);
            if *is_all || !fits {
                return fits;
            }
        }
        let fits = search.any(&self.problem).is_ok();
        self.effort += 20 + self.problem.slots.len() as u64 + SIDE_STEPS.saturating_sub(search.steps) / 50;
        fits
    }

    pub fn tree<'f>(&self, fleet: &'f Fleet) -> &'f Tree {
        fleet.tree(&self.topology).expect("a probe is made only on a topology that exists")
    }

    /// The node's place in the tree, if freeing it could be of any use.
    pub fn usable(&self, fleet: &Fleet, tables: &Tables, node: NodeId) -> Option<DomainId> {
        let tree = self.tree(fleet);
        tree.leaf(node).filter(|&leaf| self.could_use(tree, tables, leaf))
    }

    /// Whether a gang has a member on a node that [`usable`](Self::usable) accepts.
    pub fn is_hindered_by(&self, fleet: &Fleet, tables: &Tables, gang: &Gang) -> bool {
        gang.bound().filter_map(|(_, node)| fleet.find(node)).any(|node| self.usable(fleet, tables, node).is_some())
    }

    /// Every host that [`usable`](Self::usable) accepts.
    pub fn usable_hosts(&self, fleet: &Fleet, tables: &Tables) -> Vec<NodeId> {
        let tree = self.tree(fleet);
        let has_room = |domain| self.idle.iter().any(|&table| tables.get(table).row(domain).fit > 0);
        let leaves = tree.descendants(DomainId::ROOT, tree.host_depth(), has_room).into_iter();
        leaves.filter(|&leaf| self.could_use(tree, tables, leaf)).filter_map(|leaf| tree.node(leaf)).collect()
    }

    /// Needed before [`places`](Self::places) and [`free`](Self::free) when load has changed.
    pub fn catch_up(&self, fleet: &Fleet, tables: &mut Tables) {
        tables.catch_up(self.lead, fleet, self.tree(fleet));
    }

    /// How many of its largest pods fit in a domain.
    pub fn places(&self, tables: &Tables, domain: DomainId) -> u32 {
        tables.get(self.lead).row(domain).fit
    }

    /// The accelerators free in a domain.
    pub fn free(&self, tables: &Tables, domain: DomainId) -> u64 {
        tables.get(self.lead).row(domain).free.into()
    }

    /// The busy hosts of the domain that comes closest to holding what must lie together, if enough is free elsewhere.
    pub fn crowded(&self, fleet: &Fleet, tables: &Tables) -> Vec<NodeId> {
        let (tree, now, idle) = (self.tree(fleet), tables.get(self.lead), tables.get(self.idle[0]));
        let (depth, pods) = match self.granule {
            _ if self.pinned.is_none() && self.free(tables, DomainId::ROOT) < self.accelerators => return Vec::new(),
            Some(granule) => granule,
            None if self.depth == tree.host_depth() => (self.depth, self.problem.slots.len() as u32),
            None => (tree.host_depth(), 1),
        };
        let domains = match &self.pinned {
            Some(pinned) => Vec::from_iter(pinned.iter().copied().filter(|&domain| now.row(domain).fit < pods)),
            None => tree.descendants(DomainId::ROOT, depth, |at| now.row(at).free > 0 && idle.row(at).fit >= pods),
        };
        let short = domains.into_iter().filter(|&domain| now.row(domain).fit < pods);
        let closest = short.min_by(|&a, &b| {
            now.row(b).free.cmp(&now.row(a).free).then_with(|| tree.nearest_name(a).cmp(tree.nearest_name(b)))
        });
        let is_crowded = |domain: DomainId| now.row(domain).fit < idle.row(domain).fit;
        let hosts = closest.map(|domain| tree.descendants(domain, tree.host_depth(), is_crowded));
        hosts.into_iter().flatten().filter_map(|leaf| tree.node(leaf)).collect()
    }

    fn could_use(&self, tree: &Tree, tables: &Tables, leaf: DomainId) -> bool {
        self.idle.iter().any(|&table| tables.get(table).row(leaf).fit > 0)
            && self.pinned.as_ref().is_none_or(|pinned| tree.path(leaf).any(|domain| pinned.contains(&domain)))
    }
}

fn longest(problem: &Problem, class: usize) -> Option<(Run, bool)> {
    let mut start = 0;
    let stretches = problem.slots.chunk_by(|a, b| (a.class, a.bound) == (b.class, b.bound)).map(|slots| {
        start += slots.len();
        start - slots.len()..start
    });
    let of_class = stretches.filter(|range| problem.sole_class(range.clone()) == Some(class));
    let range = of_class.max_by_key(|range| range.len())?;
    Run::of(problem, range.clone()).map(|(_, run)| (run, range == problem.all() && !problem.is_entangled()))
}

/// For each slot that needs a host, the narrowest domain that a bound one ties it to. `None` if some slot has none.
fn pinned(tree: &Tree, problem: &Problem) -> Option<FxHashSet<DomainId>> {
    problem.pin(problem.all())?;
    let mut domains = vec![DomainId::ROOT; problem.slots.len()];
    for forward in [true, false] {
        let mut tie = DomainId::ROOT;
        for step in 0..domains.len() {
            let at = if forward { step } else { domains.len() - 1 - step };
            if step > 0 {
                tie = tree.ancestor(tie, problem.links[if forward { at - 1 } else { at }].into());
            }
            tie = problem.slots[at].bound.unwrap_or(tie);
            domains[at] = std::cmp::max_by_key(domains[at], tie, |&domain| tree.depth(domain));
        }
    }
    let pending = problem.slots.iter().zip(domains).filter(|(slot, _)| slot.bound.is_none());
    pending.map(|(_, domain)| (domain != DomainId::ROOT).then_some(domain)).collect()
}
