//! One node's account of resources.

use crate::{Name, Node};

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ResourceId {
    index: u32,
    accelerator: bool,
}

impl ResourceId {
    pub fn new(index: usize, accelerator: bool) -> Self {
        ResourceId { index: index as u32, accelerator }
    }

    pub fn index(self) -> usize {
        self.index as usize
    }

    pub fn is_accelerator(self) -> bool {
        self.accelerator
    }
}

/// [`Resources`](crate::Resources) with the names interned, in the same order. No amount is zero.
pub(crate) type Demand = Vec<(ResourceId, u64)>;

/// Which load a search sees.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Vantage {
    Now,
    /// As if all other work had ended, to tell whether waiting can help.
    Idle,
    /// The same with every node in service, to tell whether a rule could ever hold.
    Ever,
}

struct Stock {
    resource: ResourceId,
    allocatable: u64,
    /// Wide, so that absurd requests can be added and taken off again exactly.
    load: i128,
    trial: i128,
}

impl Stock {
    fn free(&self, vantage: Vantage) -> u64 {
        let taken = self.trial + if vantage == Vantage::Now { self.load.max(0) } else { 0 };
        u64::try_from(i128::from(self.allocatable) - taken).unwrap_or(0)
    }
}

pub(crate) struct Host {
    name: Name,
    /// `None` while load names a node that is not known.
    node: Option<Node>,
    stocks: Vec<Stock>,
}

impl Host {
    pub(super) fn new(name: Name) -> Self {
        Host { name, node: None, stocks: Vec::new() }
    }

    pub fn name(&self) -> &Name {
        &self.name
    }

    pub fn node(&self) -> Option<&Node> {
        self.node.as_ref()
    }

    pub fn free(&self, resource: ResourceId, vantage: Vantage) -> u64 {
        self.stock(resource).map_or(0, |stock| stock.free(vantage))
    }

    pub fn load(&self, resource: ResourceId) -> u64 {
        self.stock(resource).map_or(0, |stock| u64::try_from(stock.load.max(0)).unwrap_or(u64::MAX))
    }

    /// How many accelerators it has, and how many of them are free.
    pub fn accelerators(&self, vantage: Vantage) -> (u64, u64) {
        self.stocks.iter().filter(|stock| stock.resource.accelerator).fold((0, 0), |(all, free): (u64, u64), stock| {
            (all.saturating_add(stock.allocatable), free.saturating_add(stock.free(vantage)))
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.stocks.iter().all(|stock| stock.load == 0)
    }

    pub(super) fn describe(&mut self, node: Option<Node>, allocatable: &Demand) {
        self.node = node;
        self.stocks.iter_mut().for_each(|stock| stock.allocatable = 0);
        self.stocks.reserve_exact(allocatable.len().saturating_sub(self.stocks.len()));
        for &(resource, amount) in allocatable {
            self.stock_mut(resource).allocatable = amount;
        }
    }

    pub(super) fn add_load(&mut self, demand: &Demand, pods: i32) {
        for &(resource, amount) in demand {
            self.stock_mut(resource).load += i128::from(amount) * i128::from(pods);
        }
    }

    pub(super) fn add_trial(&mut self, demand: &Demand, pods: i32) {
        for &(resource, amount) in demand {
            self.stock_mut(resource).trial += i128::from(amount) * i128::from(pods);
        }
    }

    fn stock(&self, resource: ResourceId) -> Option<&Stock> {
        self.stocks.iter().find(|stock| stock.resource == resource)
    }

    fn stock_mut(&mut self, resource: ResourceId) -> &mut Stock {
        let at = self.stocks.iter().position(|stock| stock.resource == resource).unwrap_or_else(|| {
            self.stocks.push(Stock { resource, allocatable: 0, load: 0, trial: 0 });
            self.stocks.len() - 1
        });
        &mut self.stocks[at]
    }
}
