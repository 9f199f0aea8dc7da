//! `pack` and `greedy`: whole gangs, oldest first, where one that does not fit holds nobody up.

use super::Scheduler;
use super::backlog::Backlog;
use crate::cluster::NodeId;
use crate::floor::Floor;
use crate::room::{Demand, Room};
use crate::workload::JobId;
use crate::{Error, Scenario};

enum Placer<'a> {
    /// Each pod on the fullest node that has room. Ties go to the first in `order`.
    Fullest {
        order: Vec<NodeId>,
    },
    Tightest(Room<'a>),
}

pub(super) struct Gangs<'a> {
    backlog: Backlog,
    placer: Placer<'a>,
}

impl<'a> Gangs<'a> {
    pub fn packing(scenario: &'a Scenario) -> Self {
        Gangs { backlog: Backlog::new(&scenario.workload), placer: Placer::Fullest { order: scenario.blind_order() } }
    }

    pub fn greedy(scenario: &'a Scenario) -> Self {
        Gangs { backlog: Backlog::new(&scenario.workload), placer: Placer::Tightest(Room::new(&scenario.cluster)) }
    }
}

impl Scheduler for Gangs<'_> {
    fn submit(&mut self, job: JobId, floor: &mut Floor) {
        self.backlog.insert(job, floor.promise(job));
    }

    fn cycle(&mut self, floor: &mut Floor) -> Result<(), Error> {
        let mut first = 0;
        loop {
            let next = self.backlog.heads_from(first).find(|&(_, line)| self.backlog.may_fit(line, floor));
            let Some((job, line)) = next else { return Ok(()) };
            first = job + 1;
            let demand = self.backlog.demand(line);
            let nodes = match &mut self.placer {
                Placer::Fullest { order } => fullest(demand, order, floor.free()),
                Placer::Tightest(room) => room.tightest(demand, floor.free()),
            };
            match nodes {
                Some(nodes) => {
                    self.backlog.remove(job);
                    floor.bind(job, &nodes)?;
                }
                None => self.backlog.refuse(line, floor),
            }
        }
    }
}

/// A node that takes a pod is still the fullest, so it takes all that it can before the next is looked at.
fn fullest(demand: Demand, order: &[NodeId], free: &[u32]) -> Option<Vec<NodeId>> {
    let open = order.iter().copied().filter(|&node| free[node] >= demand.pod_gpus);
    if demand.pods == 1 {
        return open.min_by_key(|&node| free[node]).map(|node| vec![node]);
    }
    let mut open: Vec<_> = open.collect();
    open.sort_by_key(|&node| free[node]);
    let places = open.into_iter().flat_map(|node| std::iter::repeat_n(node, (free[node] / demand.pod_gpus) as usize));
    Some(places.take(demand.pods as usize).collect::<Vec<_>>()).filter(|nodes| nodes.len() == demand.pods as usize)
}
