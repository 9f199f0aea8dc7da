//! What must end before a gang can have the nodes that it reserved, or the room under its queue's limit.

use std::collections::BTreeMap;
use std::sync::Arc;

use super::horizon::Horizon;
use crate::fleet::{Demand, NodeId, Vantage};
use crate::queues::{Tally, Ticket};
use crate::room::Claimant;
use crate::{Assignment, Gang, GangId, Millis, Name, World, is_accelerator, is_crowd};

/// What a reservation takes of one node.
#[derive(Clone, PartialEq, Eq)]
pub(super) struct Seat {
    pub node: NodeId,
    pub full: Demand,
    /// The part that the work which ends in time will not provide, and that must so be kept free.
    pub kept: Demand,
}

#[derive(Clone, Default)]
pub(super) struct Outlook {
    pub seats: Vec<Seat>,
    /// The last to end first.
    pub behind: Vec<(Horizon, Arc<Gang>)>,
    pub others_on: Vec<Name>,
    /// The latest end that those in the way have promised and not passed. The gang cannot start sooner.
    pub promised: Option<Millis>,
    /// The same with the expected ends of those that have overrun.
    pub expected: Option<Millis>,
    /// The accelerators that it keeps from other work now.
    pub idle: u64,
}

impl Outlook {
    /// With no assignments, for the bounds of its queue. `None` if a node is gone or has too little.
    pub fn of(world: &World, gang: &Gang, ticket: Ticket, need: &Tally, assignments: &[Assignment]) -> Option<Outlook> {
        let claimant = Claimant::new(world, gang, ticket, &Tally::default());
        let mut builder =
            Builder { world, own: &gang.id, claimant, behind: BTreeMap::new(), outlook: Outlook::default() };
        if assignments.is_empty() {
            builder.under_bounds(ticket, need);
            return Some(builder.finish());
        }
        let mut needs = BTreeMap::<&Name, Tally>::new();
        for assignment in assignments {
            let requests = &gang.members.get(assignment.rank)?.shape.requests;
            needs.entry(&assignment.node).or_default().add_pods(requests, 1);
        }
        let nodes = needs.iter().map(|(node, need)| builder.on_node(node, need)).collect::<Option<Vec<_>>>()?;
        let mut outlook = builder.finish();
        for ((node, tenants), need) in nodes.into_iter().zip(needs.values()) {
            outlook.seat(world, node, need, &tenants)?;
        }
        Some(outlook)
    }

    /// Whether all in the way have promised an end that is still to come.
    pub fn is_certain(&self) -> bool {
        let is_sure = |horizon: &Horizon| matches!(horizon, Horizon::Evictable | Horizon::Due { overrun: false, .. });
        self.others_on.is_empty() && self.promised.is_some() && self.behind.iter().all(|(horizon, _)| is_sure(horizon))
    }

    /// Whether some in the way have promised nothing.
    pub fn is_open_ended(&self) -> bool {
        !self.others_on.is_empty() || matches!(self.behind.first(), Some((Horizon::Unknown { .. }, _)))
    }

    /// How many gangs in the way have promised nothing.
    pub fn unknowns(&self) -> usize {
        self.behind.iter().take_while(|(horizon, _)| matches!(horizon, Horizon::Unknown { .. })).count()
    }

    /// Smaller is sooner.
    pub fn lateness(&self) -> (usize, i128, Millis) {
        let (mut unknown, mut due) = (0, Millis::MIN);
        for (horizon, _) in &self.behind {
            match *horizon {
                Horizon::Evictable => {}
                Horizon::Due { at, .. } => due = due.max(at),
                Horizon::Unknown { guess } => unknown += i128::from(guess),
            }
        }
        (self.others_on.len(), unknown, due)
    }

    fn seat(&mut self, world: &World, node: NodeId, need: &Tally, tenants: &[Tenant]) -> Option<()> {
        let in_time =
            |horizon: Horizon| matches!(horizon, Horizon::Due { at, overrun: false } if Some(at) <= self.expected);
        let ending = tenants.iter().filter(|tenant| tenant.is_in_the_way || in_time(tenant.horizon));
        let mut kept = need.clone();
        ending.for_each(|tenant| kept.add(&tenant.takes, -1));
        let demand = |tally: &Tally| -> Option<Demand> {
            let known = tally.iter().filter(|(name, _)| !is_crowd(name) || world.fleet.find_resource(name).is_some());
            known.map(|(resource, amount)| Some((world.fleet.find_resource(resource)?, amount))).collect()
        };
        let seat = Seat { node, full: demand(need)?, kept: demand(&kept)? };
        for &(resource, amount) in seat.kept.iter().filter(|(resource, _)| resource.is_accelerator()) {
            self.idle = self.idle.saturating_add(amount.min(world.fleet.host(node).free(resource, Vantage::Bare)));
        }
        self.seats.push(seat);
        Some(())
    }
}

/// A gang's members on one node.
struct Tenant<'w> {
    gang: &'w Arc<Gang>,
    horizon: Horizon,
    takes: Tally,
    is_in_the_way: bool,
}

struct Builder<'w> {
    world: &'w World,
    own: &'w GangId,
    claimant: Claimant<'w>,
    behind: BTreeMap<&'w GangId, (Horizon, Arc<Gang>)>,
    outlook: Outlook,
}

impl<'w> Builder<'w> {
    fn on_node(&mut self, name: &Name, need: &Tally) -> Option<(NodeId, Vec<Tenant<'w>>)> {
        let world = self.world;
        let node = world.fleet.find(name)?;
        let (host, mut short) = (world.fleet.host(node), Vec::new());
        for (resource, amount) in need.iter().filter(|(resource, _)| !is_crowd(resource)) {
            if host.node()?.allocatable.get(resource) < amount {
                return None;
            }
            short.push((resource, i128::from(amount) - host.balance(world.fleet.find_resource(resource)?)));
        }
        let gangs = world
            .tenants
            .on(name)
            .chunk_by(|a, b| Arc::ptr_eq(&a.0, &b.0))
            .filter(|members| members[0].0.id != *self.own);
        let mut tenants = Vec::from_iter(gangs.map(|members| {
            let gang = &members[0].0;
            self.tenant(gang, members.iter().map(|member| member.1).filter(|&rank| world.stays(gang, rank)))
        }));
        if !self.wait_for(&mut tenants, short) {
            self.outlook.others_on.push(name.clone());
        }
        Some((node, tenants))
    }

    fn under_bounds(&mut self, ticket: Ticket, need: &Tally) {
        let (world, tree, mut usable) = (self.world, self.world.queues.tree(), 1f64);
        for bound in world.queues.bounds(ticket, need).iter().filter(|bound| bound.shortage(need) > 0) {
            let is_under =
                |gang: &&Arc<Gang>| tree.ticket(gang).queue.is_some_and(|own| tree.is_within(own, bound.queue));
            let under = world.tenants.gangs().filter(is_under);
            let mut tenants = Vec::from_iter(under.map(|gang| self.tenant(gang, world.staying(gang))));
            self.wait_for(&mut tenants, vec![(&bound.resource, bound.shortage(need).into())]);
            if is_accelerator(&bound.resource) {
                usable = usable.min(1.0 - bound.shortage(need) as f64 / need.get(&bound.resource) as f64);
            }
        }
        self.outlook.idle = (need.accelerators() as f64 * usable).round() as u64;
    }

    fn tenant(&self, gang: &'w Arc<Gang>, ranks: impl Iterator<Item = usize>) -> Tenant<'w> {
        let horizon = Horizon::of(self.world, &self.claimant, gang);
        Tenant { gang, horizon, takes: Tally::of(gang, ranks), is_in_the_way: false }
    }

    /// Marks the tenants that must end to make up what is short, the soonest first. Returns whether they do.
    fn wait_for(&mut self, tenants: &mut [Tenant<'w>], mut short: Vec<(&Name, i128)>) -> bool {
        tenants.sort_by(|a, b| (a.horizon, &a.gang.id).cmp(&(b.horizon, &b.gang.id)));
        for tenant in tenants.iter_mut() {
            tenant.is_in_the_way = short.iter().any(|&(resource, lack)| lack > 0 && tenant.takes.get(resource) > 0);
            if tenant.is_in_the_way {
                short.iter_mut().for_each(|(resource, lack)| *lack -= i128::from(tenant.takes.get(resource)));
            }
        }
        let is_enough = short.iter().all(|&(_, lack)| lack <= 0);
        // A large tenant that ends late can make small ones that end early beside the point.
        for tenant in tenants.iter_mut().rev().filter(|tenant| tenant.is_in_the_way) {
            let freed = |resource: &Name| i128::from(tenant.takes.get(resource));
            if is_enough && short.iter().all(|&(resource, lack)| lack + freed(resource) <= 0) {
                short.iter_mut().for_each(|(resource, lack)| *lack += freed(resource));
                tenant.is_in_the_way = false;
            } else {
                self.behind.entry(&tenant.gang.id).or_insert_with(|| (tenant.horizon, tenant.gang.clone()));
            }
        }
        is_enough
    }

    fn finish(self) -> Outlook {
        let mut behind = Vec::from_iter(self.behind.into_values());
        behind.sort_by_key(|(horizon, _)| std::cmp::Reverse(*horizon));
        let promised = behind.iter().find_map(|(horizon, _)| match *horizon {
            Horizon::Due { at, overrun: false } => Some(at),
            _ => None,
        });
        let expected = behind.iter().find_map(|(horizon, _)| match *horizon {
            Horizon::Due { at, .. } => Some(at),
            _ => None,
        });
        Outlook { behind, promised, expected, ..self.outlook }
    }
}
