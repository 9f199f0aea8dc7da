//! One gang's wish for nodes, made ready to be tried.

use std::ops::Range;

use super::probe::Probe;
use super::problem::Problem;
use super::rules::Rules;
use super::search::{Miss, Search};
use super::sizes::Sizes;
use super::{Moment, STEPS, Solution, Tables, choice, derived, explain, patience, slices, solve};
use crate::fleet::{Fleet, Vantage};
use crate::queues::{Tally, Ticket};
use crate::{Assignment, Derived, Disruption, Gang, MemberState, Placement, Reason, Shortfall};

pub(crate) struct Request<'g> {
    pub gang: &'g Gang,
    rules: Rules<'g>,
    derived: Vec<Derived>,
    sizes: Sizes,
    may_use_spares: bool,
    /// Other subgroups than those of its sizes may fit.
    is_doubtful: bool,
    /// The steps of backtracking that placing it has taken.
    pub steps: u64,
}

pub(crate) enum Refusal {
    /// Not even its smallest size fits. [`Request::shortfall`] says why.
    NoRoom,
    Other(Reason),
}

impl<'g> Request<'g> {
    /// `barred` is why its queue will not have it.
    pub fn new(
        fleet: &mut Fleet,
        tables: &mut Tables,
        gang: &'g Gang,
        ticket: Ticket,
        barred: Option<Reason>,
    ) -> Result<Self, Reason> {
        let rules = fleet.tree(&gang.topology).map(|tree| Rules::resolve(gang, tree.topology()));
        // A mistake is reported at once, even while the gang is held back for something that will pass.
        let mut rules = match (rules, &gang.blocked, barred) {
            (_, Some(reason), _) if reason.is_invalid() => Err(reason.clone()),
            (Some(Err(mistake)), ..) => Err(mistake),
            (.., Some(reason)) => Err(reason),
            (_, Some(reason), None) => Err(reason.clone()),
            (None, None, None) => Err(Reason::UnknownTopology { name: gang.topology.clone(), nearest: None }),
            (Some(Ok(rules)), None, None) => Ok(rules),
        }?;
        let search = &mut Search::new(fleet, tables, &gang.topology, Vantage::Now, STEPS);
        let may_use_spares = ticket.disruption == Disruption::Opportunistic;
        search.may_use_spares = may_use_spares;
        let mut derived = derived::add(search, gang, &mut rules);
        derived.extend(slices::cut(search, gang, &mut rules));
        let choice = choice::choose(search, gang, &rules.hard);
        let (is_doubtful, sizes) =
            (choice.as_ref().is_some_and(|choice| choice.is_doubtful), Sizes::of(gang, &rules, choice));
        // Its pending members are all in subgroups that lack others.
        if gang.has_choice() && sizes.least().is_empty() {
            let count = |state| gang.members.iter().filter(|member| member.state == state).count();
            let (present, absent) = (count(MemberState::Pending), count(MemberState::Absent));
            return Err(Reason::MembersMissing { present, needed: present + absent });
        }
        Ok(Request { gang, sizes, rules, derived, may_use_spares, is_doubtful, steps: 0 })
    }

    /// The ranks of the smallest size that it may start at or grow by.
    pub fn least(&self) -> &[usize] {
        self.sizes.least()
    }

    /// What those ranks take.
    pub fn need(&self) -> Tally {
        Tally::of(self.gang, self.least().iter().copied())
    }

    /// Rules out the larger sizes from the first whose ranks are not allowed.
    pub fn keep_sizes(&mut self, allowed: impl Fn(&[usize]) -> bool) {
        self.sizes.keep(allowed);
    }

    /// With a `moment`, a gang that could start may hold out for a better placement.
    pub fn place(
        &mut self,
        fleet: &mut Fleet,
        tables: &mut Tables,
        vantage: Vantage,
        moment: Option<Moment>,
    ) -> Result<Placement, Refusal> {
        let search = &mut self.search(fleet, tables, vantage);
        let placement = self.place_with(search, moment);
        self.steps += STEPS.saturating_sub(search.steps);
        placement
    }

    fn place_with(&self, search: &mut Search, moment: Option<Moment>) -> Result<Placement, Refusal> {
        let Request { gang, rules, sizes, .. } = self;
        let chosen = sizes.largest(search, gang, &rules.hard);
        let found = match solve(search, gang, rules, &chosen).map_err(Refusal::Other)? {
            Ok(found) => found,
            Err((Miss::Certain, _)) if self.is_doubtful && search.vantage == Vantage::Now => {
                return Err(Refusal::Other(Reason::SearchLimit { steps: STEPS }));
            }
            Err((Miss::Certain, _)) => return Err(Refusal::NoRoom),
            // If a side search found this very placement possible, the same search with its steps renewed finds it again.
            Err((Miss::OutOfSteps, problem)) => {
                let was_probed = !rules.soft.is_empty() || sizes.is_elastic() || search.vantage == Vantage::Soon;
                let retry = was_probed.then(|| search.renew(STEPS).any(&problem)).and_then(Result::ok);
                Solution { leaves: retry.ok_or(Refusal::Other(Reason::SearchLimit { steps: STEPS }))?, problem }
            }
        };
        if let Some(reason) =
            moment.and_then(|moment| patience::holding_out(search, moment, gang, rules, sizes, &found))
        {
            return Err(Refusal::Other(reason));
        }
        let pending = found.problem.slots.iter().zip(found.leaves).filter(|(slot, _)| slot.bound.is_none());
        let assignments =
            pending.map(|(slot, leaf)| Assignment { rank: slot.rank, node: search.node_name(leaf) }).collect();
        Ok(Placement { gang: gang.id.clone(), assignments, cut_short: search.cut_short, derived: self.derived.clone() })
    }

    /// After [`Refusal::NoRoom`].
    pub fn shortfall(&self, fleet: &mut Fleet, tables: &mut Tables) -> Result<Shortfall, Reason> {
        let search = &mut self.search(fleet, tables, Vantage::Now);
        let chosen = self.sizes.chosen(self.least().len());
        let problem = Problem::new(search, self.gang, &self.rules.hard, &chosen)?;
        Ok(explain::shortfall(search, self.gang, &self.rules.hard, &chosen, &problem))
    }

    /// Why its smallest size would not fit even on an empty cluster with every node in service, if it certainly would not.
    pub fn lasting_shortfall(&self, fleet: &mut Fleet, tables: &mut Tables) -> Option<Reason> {
        let search = &mut self.search(fleet, tables, Vantage::Ever);
        let problem = self.smallest(search).ok()?;
        let is_short = search.fits(&problem) == Err(Miss::Certain);
        is_short.then(|| Reason::NoRoom(Box::new(explain::lasting(search, &self.rules.hard, &problem))))
    }

    /// For asking many times whether its smallest size fits.
    pub fn probe(&self, fleet: &mut Fleet, tables: &mut Tables, vantage: Vantage) -> Option<Probe> {
        let search = &mut self.search(fleet, tables, vantage);
        let problem = self.smallest(search).ok()?;
        Probe::new(search, self.gang.topology.clone(), problem)
    }

    /// For each level of its rules, the tightest first: the ranks of each segment that has both bound and lost members.
    pub fn broken_segments(&self, fleet: &mut Fleet, tables: &mut Tables) -> Vec<Vec<Range<usize>>> {
        let search = &self.search(fleet, tables, Vantage::Now);
        let Ok(problem) = self.smallest(search) else { return Vec::new() };
        let depths = std::collections::BTreeSet::from_iter(problem.links.iter().filter(|&&link| link > 0));
        let at_depth = |&depth: &u8| {
            let parts = problem.parts(problem.all(), usize::from(depth) - 1);
            let broken = parts.filter(|part| problem.has_pending(part.clone()) && problem.pin(part.clone()).is_some());
            Vec::from_iter(broken.map(|part| problem.slots[part.start].rank..problem.slots[part.end - 1].rank + 1))
        };
        depths.into_iter().rev().map(at_depth).filter(|segments| !segments.is_empty()).collect()
    }

    fn smallest(&self, search: &Search) -> Result<Problem, Reason> {
        Problem::new(search, self.gang, &self.rules.hard, &self.sizes.chosen(self.least().len()))
    }

    fn search<'a>(&self, fleet: &'a mut Fleet, tables: &'a mut Tables, vantage: Vantage) -> Search<'a>
    where
        'g: 'a,
    {
        let mut search = Search::new(fleet, tables, &self.gang.topology, vantage, STEPS);
        search.may_use_spares = self.may_use_spares;
        search
    }
}
