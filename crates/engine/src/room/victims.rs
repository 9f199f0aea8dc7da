//! The gangs that a claimant may evict, priced and cut into lots.

use std::sync::Arc;

use rustc_hash::FxHashMap;

use super::pool::{Column, Lot, LotId, Pool};
use super::rights::Claimant;
use crate::fleet::Fleet;
use crate::placing::{Probe, optional_parts};
use crate::queues::{QueueId, Tally, Ticket};
use crate::{Cause, Disruption, Gang, Millis, Name, Protection, Victim, World, is_accelerator};

pub(crate) struct Candidate {
    pub gang: Arc<Gang>,
    pub ticket: Ticket,
    pub cause: Cause,
    pub shelter: Option<(Millis, Protection)>,
    /// Its bound members that are not leaving already.
    staying: usize,
}

#[derive(PartialEq, Eq, Hash)]
enum Subject {
    Budget(Name),
    Borrowed(QueueId, Name),
    Quota(QueueId, Name),
}

pub(crate) struct Victims {
    pub pool: Pool,
    /// By family.
    pub candidates: Vec<Candidate>,
    columns: FxHashMap<Subject, usize>,
}

impl Victims {
    /// Leaves out those whose going would do nothing for the gang. The lots have no pods until they are
    /// [`locate`](Self::locate)d.
    pub fn gather(world: &World, claimant: &Claimant, gangs: &[&Arc<Gang>], probe: &Probe, pool: Pool) -> Self {
        let mut victims = Victims { pool, candidates: Vec::new(), columns: FxHashMap::default() };
        for &gang in gangs {
            let ticket = world.queues.tree().ticket(gang);
            let helps = probe.is_hindered_by(&world.fleet, &world.tables, gang)
                || victims.pool.eases_bound(world.queues.tree(), ticket.queue);
            if let Some(cause) = helps.then(|| claimant.cause(gang, ticket).ok()).flatten() {
                victims.add(world, claimant, gang, ticket, cause);
            }
        }
        victims
    }

    pub fn locate(&mut self, fleet: &mut Fleet) {
        let mut lots = std::mem::take(&mut self.pool.lots);
        for lot in &mut lots {
            lot.pods = self.pool.pods_of(fleet, &self.candidates[lot.family].gang, &lot.ranks);
        }
        self.pool.lots = lots;
    }

    /// The lots that no shelter protects.
    pub fn exposed(&self) -> Vec<LotId> {
        (0..self.pool.lots.len()).filter(|&lot| self.candidates[self.pool.lots[lot].family].shelter.is_none()).collect()
    }

    /// When the first shelter ends.
    pub fn sheltered_until(&self) -> Option<Millis> {
        self.candidates.iter().filter_map(|candidate| Some(candidate.shelter.as_ref()?.0)).min()
    }

    pub fn budgets(&self) -> impl Iterator<Item = (&Name, usize)> {
        self.columns.iter().filter_map(|(subject, &column)| match subject {
            Subject::Budget(name) => Some((name, column)),
            _ => None,
        })
    }

    /// The lots, with those that go with them, gang by gang.
    pub fn named(&self, lots: &[LotId]) -> Vec<Victim> {
        let mut lots = Vec::from_iter(lots.iter().flat_map(|&lot| self.pool.going_with(lot)));
        lots.sort_unstable();
        lots.dedup();
        let families = lots.chunk_by(|&a, &b| self.pool.lots[a].family == self.pool.lots[b].family).map(|lots| {
            let candidate = &self.candidates[self.pool.lots[lots[0]].family];
            let mut ranks = Vec::from_iter(lots.iter().flat_map(|&lot| &self.pool.lots[lot].ranks).copied());
            ranks.sort_unstable();
            let whole = ranks.len() == candidate.staying;
            let lost = lots.iter().map(|&lot| self.pool.lots[lot].work).sum::<u128>().try_into().unwrap_or(u64::MAX);
            Victim { gang: candidate.gang.id.clone(), ranks, whole, cause: candidate.cause, lost, home: None }
        });
        let mut victims = Vec::from_iter(families);
        victims.sort_by(|a, b| a.gang.cmp(&b.gang));
        victims
    }

    fn add(&mut self, world: &World, claimant: &Claimant, gang: &Arc<Gang>, ticket: Ticket, cause: Cause) {
        let staying = Vec::from_iter(world.staying(gang));
        let Some(queue) = ticket.queue.filter(|_| !staying.is_empty()) else { return };
        let all = Tally::of(gang, staying.iter().copied());
        // A gang is reclaimed for something that it holds and that its queue has borrowed.
        let mut borrowed = Vec::new();
        for guard in claimant.guards(queue).filter(|_| cause == Cause::Quota) {
            let held = world.queues.borrowed(guard).filter(|(resource, _)| all.get(resource) > 0);
            let Some((resource, excess)) = held.min_by_key(|(resource, _)| !is_accelerator(resource)) else { return };
            borrowed
                .push((self.column(Subject::Borrowed(guard, resource.clone()), Column::UntilSpent(excess)), resource));
        }

        let (family, first) = (self.candidates.len(), self.pool.lots.len());
        let stays = |rank: usize| staying.binary_search(&rank).is_ok();
        let mut parts = if cause.is_move() { Vec::new() } else { optional_parts(gang, stays) };
        let mut optional = parts.concat();
        optional.sort_unstable();
        parts.push(staying.iter().copied().filter(|rank| optional.binary_search(rank).is_err()).collect());
        // A gang that shrinks loses a restart, and by a hair least for its highest ranks.
        // One that is stopped also loses all its work since it last saved.
        let [unsaved, restart] = [gang.timing.unsaved(world.now), world.settings.restart].map(|t| t.max(0) as u128);
        let core = parts.len() - 1;
        for (at, ranks) in parts.into_iter().enumerate().filter(|(_, ranks)| !ranks.is_empty()) {
            let part = (ranks.len() < staying.len()).then(|| Tally::of(gang, ranks.iter().copied()));
            let tally = part.as_ref().unwrap_or(&all);
            let lost = if at == core { u128::from(all.accelerators()) * unsaved } else { at as u128 };
            let mut draws = self.pool.easing(world.queues.tree(), queue, tally);
            draws.extend(borrowed.iter().map(|&(column, resource)| (column, tally.get(resource))));
            if matches!(cause, Cause::Priority | Cause::Quota) {
                self.draw_on_quota(world, queue, tally, &mut draws);
            }
            self.draw_on_budgets(world, gang, &ranks, &mut draws);
            self.pool.lots.push(Lot {
                family,
                first: if at == core { first } else { self.pool.lots.len() },
                ranks,
                pods: Vec::new(),
                is_lent: ticket.disruption == Disruption::Opportunistic,
                tier: if matches!(cause, Cause::Priority | Cause::Quota) { ticket.priority.into() } else { i64::MIN },
                work: (lost + u128::from(tally.accelerators()) * restart).clamp(1, 1 << 100),
                draws,
            });
        }
        let shelter = claimant.shelter(gang, ticket, cause);
        self.candidates.push(Candidate { gang: gang.clone(), ticket, cause, shelter, staying: staying.len() });
    }

    fn draw_on_quota(&mut self, world: &World, queue: QueueId, tally: &Tally, draws: &mut Vec<(usize, u64)>) {
        let quotas = world.queues.tree().branches[queue].own.quota.iter();
        for (resource, &quota) in quotas.filter(|(resource, quota)| **quota > 0 && tally.get(resource) > 0) {
            let spare = Column::Spare(world.queues.used(queue).get(resource).saturating_sub(quota));
            draws.push((self.column(Subject::Quota(queue, resource.clone()), spare), tally.get(resource)));
        }
    }

    fn draw_on_budgets(&mut self, world: &World, gang: &Gang, ranks: &[usize], draws: &mut Vec<(usize, u64)>) {
        for guard in &gang.terms.guards {
            let pods = ranks.iter().filter(|rank| guard.ranks.binary_search(rank).is_ok()).count() as u64;
            if let Some(left) = world.claims.budget_left(&guard.budget).filter(|_| pods > 0) {
                draws.push((self.column(Subject::Budget(guard.budget.clone()), Column::AtMost(left)), pods));
            }
        }
    }

    fn column(&mut self, subject: Subject, column: Column) -> usize {
        *self.columns.entry(subject).or_insert_with(|| {
            self.pool.columns.push(column);
            self.pool.columns.len() - 1
        })
    }
}
