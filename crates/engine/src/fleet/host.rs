//! One node's account of resources.

use crate::{Bond, Name, Node, is_accelerator, is_crowd};

/// What every node has of a crowd.
pub(crate) const UNLIMITED: u64 = 1 << 48;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct ResourceId {
    index: u32,
    accelerator: bool,
    crowd: bool,
}

impl ResourceId {
    pub fn new(index: usize, name: &str) -> Self {
        ResourceId { index: index as u32, accelerator: is_accelerator(name), crowd: is_crowd(name) }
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
    /// What runs, and what is held for other gangs.
    Now,
    /// The same once what is leaving has left.
    Soon,
    /// What runs, and no more.
    Bare,
    /// As if all other work had ended, to tell whether waiting can help.
    Idle,
    /// The same with every node in service, to tell whether a rule could ever hold.
    Ever,
}

impl Vantage {
    pub fn sees_load(self) -> bool {
        !matches!(self, Vantage::Idle | Vantage::Ever)
    }
}

/// Amounts that are neither plainly free nor plainly in use.
#[derive(Clone, Copy)]
pub(crate) enum Aside {
    /// A part of the load that will be gone soon.
    Leaving,
    /// Held for gangs whose victims are leaving.
    Claimed,
    /// Kept from the gang being served by reservations.
    Kept,
    /// The part of the load that stays and of the claims which is opportunistic, and so is in no slice.
    Lent,
}

#[derive(Clone)]
struct Stock {
    resource: ResourceId,
    allocatable: u64,
    /// Wide, so that absurd requests can be added and taken off again exactly.
    load: i128,
    trial: i128,
}

impl Stock {
    fn is_empty(&self) -> bool {
        self.allocatable == 0 && self.load == 0 && self.trial == 0
    }
}

#[derive(Clone)]
pub(crate) struct Host {
    name: Name,
    /// `None` while load names a node that is not known.
    node: Option<Node>,
    stocks: Vec<Stock>,
    /// By [`Aside`]. Empty on most hosts.
    asides: Vec<(ResourceId, [i128; 4])>,
}

impl Host {
    pub(super) fn new(name: Name) -> Self {
        Host { name, node: None, stocks: Vec::new(), asides: Vec::new() }
    }

    pub fn name(&self) -> &Name {
        &self.name
    }

    pub fn node(&self) -> Option<&Node> {
        self.node.as_ref()
    }

    pub fn free(&self, resource: ResourceId, vantage: Vantage) -> u64 {
        match self.stock(resource) {
            _ if resource.crowd => UNLIMITED - u64::from(self.crowd(resource, Bond::Apart, vantage)),
            Some(stock) => self.free_of(stock, vantage),
            None => 0,
        }
    }

    /// How many of a crowd a relation sees here. Only what keeps pods apart counts those that are still to come, and a
    /// spread never counts those that are leaving.
    pub fn crowd(&self, crowd: ResourceId, bond: Bond, vantage: Vantage) -> u32 {
        let (load, trial) = self.stock(crowd).map_or((0, 0), |stock| (stock.load, stock.trial));
        let [leaving, claimed, kept, _] = self.aside(crowd);
        let leaving = if vantage == Vantage::Soon || matches!(bond, Bond::Spread(_)) { leaving } else { 0 };
        let coming = if bond == Bond::Apart && vantage != Vantage::Bare { claimed + kept } else { 0 };
        let others = if vantage.sees_load() { (load - leaving).max(0) + coming } else { 0 };
        (others + trial).try_into().unwrap_or(u32::MAX)
    }

    pub(super) fn resources(&self) -> impl Iterator<Item = ResourceId> {
        self.stocks.iter().map(|stock| stock.resource).chain(self.asides.iter().map(|entry| entry.0))
    }

    /// What is left once all that is leaving has left and all claims are met. Below zero if they cannot be.
    pub fn balance(&self, resource: ResourceId) -> i128 {
        let [leaving, claimed, ..] = self.aside(resource);
        let left = self.stock(resource).map(|stock| i128::from(stock.allocatable) - (stock.load - leaving).max(0));
        left.unwrap_or(0) - claimed
    }

    pub fn set_aside(&self, aside: Aside, resource: ResourceId) -> u64 {
        u64::try_from(self.aside(resource)[aside as usize].max(0)).unwrap_or(u64::MAX)
    }

    /// The accelerators that work which is not opportunistic has or is to get, reservations aside.
    pub fn slice_load(&self) -> u64 {
        let loads = self.stocks.iter().filter(|stock| stock.resource.accelerator).map(|stock| {
            let [leaving, claimed, _, lent] = self.aside(stock.resource);
            (stock.load - leaving + claimed - lent).max(0)
        });
        loads.sum::<i128>().try_into().unwrap_or(u64::MAX)
    }

    pub fn is_in_slice(&self, vantage: Vantage) -> bool {
        self.stocks.iter().any(|stock| stock.resource.accelerator && stock.trial > 0)
            || (vantage.sees_load() && self.slice_load() > 0)
    }

    pub fn is_kept(&self) -> bool {
        self.asides.iter().any(|(resource, amounts)| resource.accelerator && amounts[Aside::Kept as usize] > 0)
    }

    pub fn is_being_left(&self) -> bool {
        self.asides.iter().any(|(resource, amounts)| resource.accelerator && amounts[Aside::Leaving as usize] > 0)
    }

    pub fn has_asides(&self) -> bool {
        !self.asides.is_empty()
    }

    /// The load that is not leaving.
    pub fn staying(&self) -> Demand {
        let staying = |id: ResourceId| (id, self.load(id).saturating_sub(self.set_aside(Aside::Leaving, id)));
        self.stocks.iter().map(|stock| staying(stock.resource)).filter(|&(_, amount)| amount > 0).collect()
    }

    pub(super) fn leaving(&self) -> Demand {
        let amounts = self.asides.iter().map(|&(resource, _)| (resource, self.set_aside(Aside::Leaving, resource)));
        amounts.filter(|&(_, amount)| amount > 0).collect()
    }

    pub(super) fn allocatable(&self) -> impl Iterator<Item = (ResourceId, u64)> {
        self.stocks.iter().map(|stock| (stock.resource, stock.allocatable))
    }

    pub fn load(&self, resource: ResourceId) -> u64 {
        self.stock(resource).map_or(0, |stock| u64::try_from(stock.load.max(0)).unwrap_or(u64::MAX))
    }

    /// How many accelerators it has, and how many of them are free.
    pub fn accelerators(&self, vantage: Vantage) -> (u64, u64) {
        self.stocks.iter().filter(|stock| stock.resource.accelerator).fold((0, 0), |(all, free): (u64, u64), stock| {
            (all.saturating_add(stock.allocatable), free.saturating_add(self.free_of(stock, vantage)))
        })
    }

    pub(super) fn is_idle(&self) -> bool {
        self.asides.is_empty() && self.stocks.iter().all(|stock| stock.load == 0)
    }

    pub(super) fn describe(&mut self, node: Option<Node>, allocatable: &Demand) {
        self.node = node;
        self.stocks.iter_mut().for_each(|stock| stock.allocatable = 0);
        self.stocks.reserve_exact(allocatable.len().saturating_sub(self.stocks.len()));
        for &(resource, amount) in allocatable {
            self.change(resource, |stock| stock.allocatable = amount);
        }
        self.stocks.retain(|stock| !stock.is_empty());
    }

    pub(super) fn add_load(&mut self, demand: &Demand, pods: i32) {
        for &(resource, amount) in demand {
            self.change(resource, |stock| stock.load += i128::from(amount) * i128::from(pods));
        }
    }

    pub(super) fn add_trial(&mut self, demand: &Demand, pods: i32) {
        for &(resource, amount) in demand {
            self.change(resource, |stock| stock.trial += i128::from(amount) * i128::from(pods));
        }
    }

    pub(super) fn add_aside(&mut self, aside: Aside, demand: &Demand, pods: i32) {
        for &(resource, amount) in demand {
            let at = self.asides.iter().position(|entry| entry.0 == resource).unwrap_or_else(|| {
                self.asides.push((resource, [0; 4]));
                self.asides.len() - 1
            });
            self.asides[at].1[aside as usize] += i128::from(amount) * i128::from(pods);
            if self.asides[at].1 == [0; 4] {
                self.asides.swap_remove(at);
            }
        }
    }

    fn free_of(&self, stock: &Stock, vantage: Vantage) -> u64 {
        let taken = match vantage {
            Vantage::Idle | Vantage::Ever => 0,
            Vantage::Now | Vantage::Soon if !self.asides.is_empty() => {
                let [leaving, claimed, kept, _] = self.aside(stock.resource);
                (stock.load - if vantage == Vantage::Soon { leaving } else { 0 }).max(0) + claimed + kept
            }
            Vantage::Now | Vantage::Soon | Vantage::Bare => stock.load.max(0),
        };
        u64::try_from(i128::from(stock.allocatable) - stock.trial - taken).unwrap_or(0)
    }

    fn aside(&self, resource: ResourceId) -> [i128; 4] {
        self.asides.iter().find(|entry| entry.0 == resource).map_or([0; 4], |entry| entry.1)
    }

    fn stock(&self, resource: ResourceId) -> Option<&Stock> {
        self.stocks.iter().find(|stock| stock.resource == resource)
    }

    fn change(&mut self, resource: ResourceId, change: impl FnOnce(&mut Stock)) {
        let at = self.stocks.iter().position(|stock| stock.resource == resource).unwrap_or_else(|| {
            self.stocks.push(Stock { resource, allocatable: 0, load: 0, trial: 0 });
            self.stocks.len() - 1
        });
        change(&mut self.stocks[at]);
        if self.stocks[at].is_empty() {
            self.stocks.remove(at);
        }
    }
}
