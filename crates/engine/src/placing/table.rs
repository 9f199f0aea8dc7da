//! For one class of pod, how many fit in every domain.
//!
//! A table is built once, in time linear in the nodes. After that it follows the tree's journal, and recomputes only
//! the paths from changed hosts to the root.

use std::cmp::Ordering;

use rustc_hash::FxHashMap;

use super::fit::{Cause, Census, Entry, fit_on};
use super::neighbourhood::Neighbourhood;
use super::problem::{Class, OFF_SLICES, Spares};
use crate::Exclusion;
use crate::fleet::{Demand, DomainId, Fleet, Host, ResourceId, Tree, Vantage};

/// Tables beyond this many rows in all (about 100 MB) are dropped, least recently used first.
const ROWS_KEPT: usize = 3_000_000;
const TABLES_KEPT: std::ops::Range<usize> = 16..512;

#[derive(Clone, Copy)]
pub(super) struct Row {
    /// Pods that fit, with no regard to segments.
    pub fit: u32,
    pub widest_child: u32,
    pub widest_host: u32,
    /// Free accelerators on the hosts where at least one pod fits.
    pub room: u32,
    /// Free accelerators on all hosts.
    pub free: u32,
    /// The host within where one more pod does least harm, if `fit` is not 0.
    pub best: DomainId,
    equipped: bool,
    in_use: bool,
}

impl Row {
    const EMPTY: Row = Row {
        fit: 0,
        widest_child: 0,
        widest_host: 0,
        room: 0,
        free: 0,
        best: DomainId::ROOT,
        equipped: false,
        in_use: false,
    };

    /// It has accelerators, and none is in use.
    pub fn is_whole(&self) -> bool {
        self.equipped && !self.in_use
    }

    /// Smaller is better: a domain that is broken already or would be filled exactly, then the tightest.
    fn harm(&self, pods: u32) -> (bool, u32, u32) {
        (self.is_whole() && self.fit > pods, self.room, self.fit)
    }
}

pub(super) struct Table {
    key: Key,
    pub demand: Demand,
    /// Of one pod.
    accelerators: u64,
    /// The crowds that its pods share no host with.
    pub avoided: Vec<ResourceId>,
    /// For its other relations, in their order.
    pub neighbourhoods: Vec<Neighbourhood>,
    rows: Vec<Row>,
    /// For each host, its entry in `census`.
    causes: Vec<Option<Entry>>,
    census: Census,
    /// Where the tree's journal ended when the rows were last right.
    cursor: Option<u64>,
    last_used: u64,
}

impl Table {
    pub fn row(&self, domain: DomainId) -> &Row {
        &self.rows[domain.index()]
    }

    /// Compares putting `pods` into two domains of one depth, by the domains themselves and then by those above them.
    pub fn harm_order(&self, tree: &Tree, mut a: DomainId, mut b: DomainId, pods: u32) -> Ordering {
        // Hosts differ in size, and a small one that is tighter is not worth breaking a whole rack for.
        if tree.depth(a) == tree.host_depth() {
            let breaks = |host: DomainId| [host, tree.parent(host)].map(|domain| self.row(domain).harm(pods).0);
            if breaks(a) != breaks(b) {
                return breaks(a).cmp(&breaks(b));
            }
        }
        while a != b {
            match self.row(a).harm(pods).cmp(&self.row(b).harm(pods)) {
                Ordering::Equal => (a, b) = (tree.parent(a), tree.parent(b)),
                order => return order,
            }
        }
        Ordering::Equal
    }

    /// Whether `pods` would use up a domain's room, so that no other domain could be harmed less.
    pub fn fits_exactly(&self, domain: DomainId, pods: u32) -> bool {
        let row = self.row(domain);
        row.fit == pods && u64::from(row.room) == self.accelerators.saturating_mul(pods.into())
    }

    pub fn census(&self) -> Vec<(Exclusion, u32)> {
        self.census.totals()
    }

    fn catch_up(&mut self, fleet: &Fleet, tree: &Tree) {
        let journal = tree.journal(self.key.vantage);
        if self.cursor == Some(journal.end()) {
            return;
        }
        let mut stale = vec![Vec::new(); tree.host_depth() + 1];
        match self.cursor.and_then(|cursor| journal.since(cursor)) {
            Some(changes) => changes.iter().for_each(|&domain| stale[tree.depth(domain)].push(domain)),
            None => {
                self.rows.clear();
                self.causes.clear();
                self.census = Census::default();
                self.neighbourhoods.iter_mut().for_each(Neighbourhood::clear);
                stale[tree.host_depth()] = tree.descendants(DomainId::ROOT, tree.host_depth(), |_| true);
            }
        }
        self.rows.resize(tree.size(), Row::EMPTY);
        self.causes.resize(tree.size(), None);
        if !self.neighbourhoods.is_empty() {
            let (changed, Key { class, vantage, .. }) = (stale.concat(), &self.key);
            for neighbourhood in &mut self.neighbourhoods {
                stale[tree.host_depth()].extend(neighbourhood.follow(
                    (fleet, tree),
                    &class.shape.filter,
                    *vantage,
                    &changed,
                ));
            }
        }
        let mut sliced = self.sliced_domains(tree, &mut stale);
        while let Some(mut level) = stale.pop() {
            level.sort_unstable_by_key(|domain| domain.index());
            level.dedup();
            for &domain in &level {
                self.recompute(fleet, tree, domain);
            }
            sliced.drain(..).for_each(|domain| self.close_spares(fleet, tree, domain));
            if let Some(above) = stale.last_mut() {
                above.extend(level.iter().map(|&domain| tree.parent(domain)));
                above.dedup();
            }
        }
        self.cursor = Some(journal.end());
    }

    /// The domains with slices in which something has changed. All their hosts become stale, since any may be a spare.
    fn sliced_domains(&self, tree: &Tree, stale: &mut [Vec<DomainId>]) -> Vec<DomainId> {
        let Some((depth, _)) = tree.topology().slices().filter(|_| self.key.class.spares != Spares::None) else {
            return Vec::new();
        };
        let mut domains = Vec::from_iter(stale[depth..].iter().flatten().map(|&domain| tree.ancestor(domain, depth)));
        domains.sort_unstable_by_key(|domain| domain.index());
        domains.dedup();
        let hosts = domains.iter().flat_map(|&domain| tree.descendants(domain, tree.host_depth(), |_| true));
        stale[tree.host_depth()].extend(hosts);
        domains
    }

    fn close_spares(&mut self, fleet: &Fleet, tree: &Tree, domain: DomainId) {
        let worth = |leaf| if self.key.class.spares == Spares::LeastUseful { self.row(leaf).fit } else { 0 };
        for leaf in fleet.spares_in(tree, domain, self.key.vantage, worth) {
            let row = &mut self.rows[leaf.index()];
            if row.fit > 0 {
                let before = self.causes[leaf.index()].replace(self.census.count(Cause::Spare));
                before.into_iter().for_each(|cause| self.census.uncount(cause));
            }
            *row = Row { fit: 0, widest_host: 0, room: 0, free: 0, ..*row };
        }
    }

    fn recompute(&mut self, fleet: &Fleet, tree: &Tree, domain: DomainId) {
        if let Some(cause) = self.causes[domain.index()].take() {
            self.census.uncount(cause);
        }
        self.rows[domain.index()] = match tree.node(domain) {
            Some(node) => self.host_row(fleet, tree, domain, fleet.host(node)),
            None => self.sum_of_children(tree, domain),
        };
    }

    fn host_row(&mut self, fleet: &Fleet, tree: &Tree, domain: DomainId, host: &Host) -> Row {
        let Key { class, vantage, .. } = &self.key;
        let (mut fit, mut cause) = fit_on(fleet, host, &class.shape, &self.demand, *vantage);
        if let Some(node) = host.node().filter(|_| fit > 0) {
            let levels = (1..).zip(tree.topology().levels());
            let mut needed = levels.filter(|(depth, _)| class.labels >> depth & 1 == 1).map(|(_, level)| level);
            if let Some(level) = needed.find(|level| level.value(&node.labels).is_none()) {
                let is_doubted = level.is_doubted(&node.labels);
                (fit, cause) = (0, Some(if is_doubted { Cause::InDoubt } else { Cause::MissingLabel(&level.label) }));
            }
            let sliced = (class.labels & OFF_SLICES != 0).then(|| tree.topology().slices()).flatten();
            if sliced.is_some_and(|(depth, _)| tree.name(tree.ancestor(domain, depth)).is_some()) {
                (fit, cause) = (0, Some(Cause::Sliced));
            }
            if let Some(closed) = self.neighbourhoods.iter().find(|neighbourhood| !neighbourhood.admits(domain)) {
                (fit, cause) = (0, Some(Cause::Related(&closed.relation.what)));
            }
        }
        let (all, free) = host.accelerators(*vantage);
        self.causes[domain.index()] = cause.map(|cause| self.census.count(cause));
        let (equipped, in_use, free) = (all > 0, free < all, u32::try_from(free).unwrap_or(u32::MAX));
        let room = if fit > 0 { free } else { 0 };
        Row { fit, widest_child: 0, widest_host: fit, room, free, best: domain, equipped, in_use }
    }

    fn sum_of_children(&self, tree: &Tree, domain: DomainId) -> Row {
        let mut sum = Row::EMPTY;
        for row in tree.children(domain).iter().map(|&child| self.row(child)) {
            if row.fit > 0 && (sum.fit == 0 || self.harm_order(tree, row.best, sum.best, 1).is_lt()) {
                sum.best = row.best;
            }
            sum.fit = sum.fit.saturating_add(row.fit);
            sum.widest_child = sum.widest_child.max(row.fit);
            sum.widest_host = sum.widest_host.max(row.widest_host);
            sum.room = sum.room.saturating_add(row.room);
            sum.free = sum.free.saturating_add(row.free);
            sum.equipped |= row.equipped;
            sum.in_use |= row.in_use;
        }
        sum
    }
}

#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    tree: u64,
    class: Class,
    vantage: Vantage,
}

/// Valid until the next [`Tables::trim`].
#[derive(Clone, Copy)]
pub(super) struct TableId(usize);

#[derive(Default)]
pub(crate) struct Tables {
    tables: Vec<Table>,
    by_key: FxHashMap<Key, usize>,
    uses: u64,
}

/// Tables are a cache, so a copy starts empty.
impl Clone for Tables {
    fn clone(&self) -> Self {
        Tables::default()
    }
}

impl Tables {
    pub(super) fn open(&mut self, fleet: &mut Fleet, tree: u64, class: &Class, vantage: Vantage) -> TableId {
        let at = *self.by_key.entry(Key { tree, class: class.clone(), vantage }).or_insert_with_key(|key| {
            let (shape, on_host) = (&class.shape, class.shape.filter.relations.iter().filter(|r| r.is_on_host()));
            let wide = shape.filter.wide_relations().enumerate();
            self.tables.push(Table {
                avoided: on_host.map(|relation| fleet.intern(&relation.crowd)).collect(),
                neighbourhoods: wide
                    .map(|(at, r)| Neighbourhood::new(fleet, shape, r, class.deferred >> at & 1 == 1))
                    .collect(),
                key: key.clone(),
                demand: fleet.demand(&class.shape.requests),
                accelerators: class.shape.requests.accelerators(),
                rows: Vec::new(),
                causes: Vec::new(),
                census: Census::default(),
                cursor: None,
                last_used: 0,
            });
            self.tables.len() - 1
        });
        self.uses += 1;
        self.tables[at].last_used = self.uses;
        TableId(at)
    }

    pub(super) fn catch_up(&mut self, id: TableId, fleet: &Fleet, tree: &Tree) {
        self.tables[id.0].catch_up(fleet, tree);
    }

    pub(super) fn get(&self, id: TableId) -> &Table {
        &self.tables[id.0]
    }

    /// Drops the tables that use any of these.
    pub fn forget(&mut self, resources: &[ResourceId]) {
        if resources.is_empty() {
            return;
        }
        self.tables.retain(|table| {
            let used = table.demand.iter().map(|need| need.0).chain(table.avoided.iter().copied());
            !used.chain(table.neighbourhoods.iter().map(Neighbourhood::crowd)).any(|id| resources.contains(&id))
        });
        self.by_key = self.tables.iter().map(|table| table.key.clone()).zip(0..).collect();
    }

    pub fn trim(&mut self) {
        while self.tables.len() > TABLES_KEPT.start
            && (self.tables.len() > TABLES_KEPT.end
                || self.tables.iter().map(|table| table.rows.len()).sum::<usize>() > ROWS_KEPT)
        {
            let Some(oldest) = (0..self.tables.len()).min_by_key(|&at| self.tables[at].last_used) else { return };
            self.by_key.remove(&self.tables.swap_remove(oldest).key);
            if let Some(moved) = self.tables.get(oldest) {
                self.by_key.insert(moved.key.clone(), oldest);
            }
        }
    }
}
