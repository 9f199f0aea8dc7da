//! A compact copy of one domain's usable hosts, which backtracking changes and restores cheaply.

use std::cmp::Reverse;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

use super::Task;
use crate::MAX_MEMBERS;
use crate::fleet::{DomainId, ResourceId, UNLIMITED};
use crate::placing::cost::Cost;
use crate::placing::search::Search;

/// A domain of the patch.
pub(super) struct Cell {
    pub domain: DomainId,
    /// Hosts are numbered so that each cell's are consecutive.
    pub hosts: Range<usize>,
    /// The nearest earlier sibling that no pod could tell from this one.
    twin: Option<usize>,
    /// The gang's members in it, counting all that were bound beforehand as one.
    members: u32,
    weight: Cost,
    /// Pods that fit, by class.
    pub fit: Vec<u64>,
    /// By resource.
    pub free: Vec<u128>,
}

pub(super) struct Patch {
    pub cells: Vec<Cell>,
    /// The depth of the first cell, which holds all others.
    top: usize,
    /// For each host, its cells from the top down to itself.
    paths: Vec<Vec<usize>>,
    /// For each host and class, whether the filters admit it.
    admits: Vec<Vec<bool>>,
    /// By class, then by resource.
    pub demands: Vec<Vec<u64>>,
    /// By class, the resources that are crowds which it shares no host with.
    avoided: Vec<Vec<usize>>,
    /// The cost of the domains that the gang is in, here and elsewhere.
    pub spread: Cost,
}

pub(super) fn usable_hosts(search: &mut Search, task: Task, domain: DomainId) -> Vec<DomainId> {
    task.tables.iter().for_each(|&table| search.catch_up(table));
    search.tree().descendants(domain, search.tree().host_depth(), |inner| room(search, task, inner) > 0)
}

fn room(search: &Search, task: Task, domain: DomainId) -> u64 {
    task.tables.iter().map(|&table| u64::from(search.table(table).row(domain).fit)).sum()
}

struct Builder<'a> {
    search: &'a Search<'a>,
    task: Task<'a>,
    resources: Vec<ResourceId>,
    occupied: FxHashSet<DomainId>,
    /// Numbers the distinct contents of cells.
    kinds: FxHashMap<Vec<u128>, usize>,
    patch: Patch,
}

impl Patch {
    pub fn new(search: &mut Search, task: Task, domain: DomainId) -> Self {
        task.tables.iter().for_each(|&table| search.catch_up(table));
        let (tree, demands) = (search.tree(), task.tables.iter().map(|&table| &search.table(table).demand));
        let mut resources: Vec<_> = demands.clone().flatten().map(|&(resource, _)| resource).collect();
        let avoided = task.tables.iter().map(|&table| &search.table(table).avoided);
        resources.extend(avoided.clone().flatten());
        resources.sort_by_key(|&resource| search.fleet().resource_name(resource));
        resources.dedup();
        let amounts = |demand: &Vec<(ResourceId, u64)>| {
            resources.iter().map(|&r| demand.iter().find(|need| need.0 == r).map_or(0, |need| need.1)).collect()
        };
        let bound = task.problem.slots.iter().filter_map(|slot| slot.bound);
        let occupied: FxHashSet<_> = bound.flat_map(|leaf| tree.path(leaf)).chain(tree.path(domain)).collect();
        let patch = Patch {
            cells: Vec::new(),
            top: tree.depth(domain),
            paths: Vec::new(),
            admits: Vec::new(),
            demands: demands.map(amounts).collect(),
            avoided: avoided
                .map(|ids| (0..resources.len()).filter(|&at| ids.contains(&resources[at])).collect())
                .collect(),
            spread: occupied.iter().map(|&domain| task.weights.spread(tree.depth(domain))).sum(),
        };
        let mut builder = Builder { search, task, resources, occupied, kinds: FxHashMap::default(), patch };
        builder.add(domain, &mut Vec::new());
        builder.patch
    }

    /// The cell at `depth` that holds a host.
    pub fn cell_at(&self, host: usize, depth: usize) -> &Cell {
        &self.cells[self.paths[host][depth.saturating_sub(self.top)]]
    }

    pub fn host(&self, host: usize) -> &Cell {
        self.cell_at(host, self.top + self.paths[host].len() - 1)
    }

    /// If no pod of the class should be tried on this host, the next host worth a look. A cell is passed over when it
    /// has no room, or when it and an earlier twin are both unused, since whatever works in one works in the other.
    pub fn skip(&self, host: usize, class: usize) -> Option<usize> {
        let redundant = |cell: &Cell| cell.members == 0 && cell.twin.is_some_and(|twin| self.cells[twin].members == 0);
        let mut path = self.paths[host].iter().map(|&cell| &self.cells[cell]);
        path.find(|cell| cell.fit[class] == 0 || redundant(cell)).map(|cell| cell.hosts.end)
    }

    /// Puts one pod on a host, or takes it off.
    pub fn change(&mut self, host: usize, class: usize, add: bool) {
        let Some(&own) = self.paths[host].last() else { return };
        for &cell in &self.paths[host] {
            let cell = &mut self.cells[cell];
            for (free, &amount) in cell.free.iter_mut().zip(&self.demands[class]) {
                *free = if add { *free - u128::from(amount) } else { *free + u128::from(amount) };
            }
            cell.members = if add { cell.members + 1 } else { cell.members - 1 };
            match (add, cell.members) {
                (true, 1) => self.spread += cell.weight,
                (false, 0) => self.spread -= cell.weight,
                _ => {}
            }
        }
        for other in (0..self.demands.len()).filter(|&other| self.admits[host][other]) {
            let (before, after) =
                (self.cells[own].fit[other], fit(&self.cells[own].free, &self.demands[other], &self.avoided[other]));
            for &cell in &self.paths[host] {
                self.cells[cell].fit[other] = self.cells[cell].fit[other] + after - before;
            }
        }
    }
}

fn fit(free: &[u128], demand: &[u64], avoided: &[usize]) -> u64 {
    let fits = free.iter().zip(demand).filter_map(|(&free, &amount)| (free as u64).checked_div(amount));
    let apart = avoided.iter().map(|&crowd| match free[crowd] < UNLIMITED.into() {
        true => 0,
        false if demand[crowd] > 0 => 1,
        false => u64::MAX,
    });
    fits.chain(apart).fold(MAX_MEMBERS as u64, u64::min)
}

impl Builder<'_> {
    /// Adds a domain and what lies in it, roomiest first. Returns its kind, which its twins share.
    fn add(&mut self, domain: DomainId, path: &mut Vec<usize>) -> usize {
        let (search, task, tree) = (self.search, self.task, self.search.tree());
        let (at, first_host, occupied) =
            (self.patch.cells.len(), self.patch.paths.len(), self.occupied.contains(&domain));
        let mut cell = Cell {
            domain,
            hosts: first_host..first_host,
            twin: None,
            members: occupied.into(),
            weight: task.weights.spread(tree.depth(domain)),
            fit: vec![0; task.tables.len()],
            free: vec![0; self.resources.len()],
        };
        self.patch.cells.push(Cell { fit: Vec::new(), free: Vec::new(), hosts: 0..0, ..cell });
        path.push(at);
        // Bound members make a cell unlike any other.
        let mut contents = vec![tree.depth(domain) as u128, if occupied { at as u128 + 1 } else { 0 }];
        if let Some(host) = tree.node(domain).map(|node| search.fleet().host(node)) {
            cell.free = self.resources.iter().map(|&resource| host.free(resource, search.vantage).into()).collect();
            cell.fit = task.tables.iter().map(|&table| search.table(table).row(domain).fit.into()).collect();
            self.patch.admits.push(cell.fit.iter().map(|&fit| fit > 0).collect());
            self.patch.paths.push(path.clone());
            contents.extend(cell.free.iter().copied().chain(cell.fit.iter().map(|&fit| fit.into())));
        }
        let mut children: Vec<_> = tree.children(domain).iter().map(|&c| (room(search, task, c), c)).collect();
        children.retain(|&(room, _)| room > 0);
        children.sort_by_key(|&(room, child)| (!self.occupied.contains(&child), Reverse(room)));
        let (mut latest, mut kinds) = (FxHashMap::default(), Vec::new());
        for (_, child) in children {
            let child_at = self.patch.cells.len();
            let kind = self.add(child, path);
            kinds.push(kind as u128);
            let child = &mut self.patch.cells[child_at];
            child.twin = latest.insert(kind, child_at);
            cell.fit.iter_mut().zip(&child.fit).for_each(|(sum, fit)| *sum += fit);
            cell.free.iter_mut().zip(&child.free).for_each(|(sum, free)| *sum += free);
        }
        kinds.sort_unstable();
        contents.extend(kinds);
        path.pop();
        cell.hosts.end = self.patch.paths.len();
        self.patch.cells[at] = cell;
        let fresh = self.kinds.len();
        *self.kinds.entry(contents).or_insert(fresh)
    }
}
