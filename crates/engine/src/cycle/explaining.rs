//! Which of the things that keep a gang waiting it is told.

use std::collections::BTreeSet;

use super::serving::{Server, Setback};
use crate::fleet::Vantage;
use crate::reserving::Mode;
use crate::room::Denial;
use crate::{Few, GangId, Reason, repairing};

impl Server<'_> {
    /// A bound of its queue comes first, since no number of nodes would help with that.
    pub(super) fn explain(&mut self, setback: Setback, denial: Denial) -> Option<Reason> {
        let (world, gang) = (&mut *self.world, self.gang);
        let Setback { request, need, bounds, closed, doubt } = setback;
        if let Some(reason) = world.queues.excess(&bounds, &need, gang.has_bound()).or(doubt) {
            return Some(reason);
        }
        let mut probe = request.probe(&mut world.fleet, &mut world.tables, Vantage::Now);
        if let Some(probe) = probe.as_mut().filter(|_| !closed.is_empty()) {
            closed.show(world, Mode::Lifted);
            if probe.fits(&mut world.fleet, &mut world.tables) {
                return closed.reason(world, gang, &bounds);
            }
        }
        closed.show(world, Mode::Kept);
        let mut shortfall = match request.shortfall(&mut world.fleet, &mut world.tables) {
            Ok(shortfall) => shortfall,
            Err(reason) => return Some(reason),
        };
        let in_the_way: Few<GangId> = match world.reservations.of(&gang.id).filter(|held| !held.assignments.is_empty())
        {
            Some(reservation) => {
                let nodes = BTreeSet::from_iter(reservation.assignments.iter().map(|assignment| &assignment.node));
                shortfall.reserved = Some((nodes.len(), reservation.start));
                reservation.behind.iter().cloned().collect()
            }
            None => {
                let hosts = probe.filter(|_| shortfall.waiting_helps != Some(false)).map(|probe| {
                    probe.catch_up(&world.fleet, &mut world.tables);
                    probe.crowded(&world.fleet, &world.tables)
                });
                let tenants =
                    hosts.into_iter().flatten().flat_map(|host| world.tenants.on(world.fleet.host(host).name()));
                let others =
                    BTreeSet::from_iter(tenants.map(|(other, _)| &other.id).filter(|other| **other != gang.id));
                others.into_iter().cloned().collect()
            }
        };
        shortfall.in_the_way = Some(in_the_way).filter(|few| few.count > 0);
        (shortfall.protection, shortfall.moves) = (denial.protection, denial.moves.map(|moves| *moves));
        if gang.is_unfinished() && repairing::may_move(world, gang, self.ticket) {
            let bound = Vec::from_iter(gang.bound().map(|(rank, _)| rank));
            shortfall.unmoved = Some(world.claims.broken_budget(gang, &bound).cloned());
            shortfall.waiting_helps = shortfall.waiting_helps.filter(|&helps| helps);
        }
        Some(Reason::NoRoom(Box::new(shortfall)))
    }
}
