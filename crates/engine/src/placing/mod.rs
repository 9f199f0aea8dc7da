//! Choosing nodes for one gang.
//!
//! In order of importance: every hard rule holds; a placement that exists is found; an elastic gang is as large as
//! fits; it spans the fewest domains, widest level first; it does the least harm to later gangs; and each domain holds
//! consecutive ranks.
//!
//! [`rules`] resolves the gang's tree of groups, and [`problem`] flattens it for a chosen set of members. Identical
//! pods go to [`alike`], which is exact; anything else goes to [`unlike`], which builds on it and backtracks.

mod alike;
mod cost;
mod explain;
mod problem;
mod rules;
mod search;
mod table;
mod unlike;

pub(crate) use table::{Tables, fits_any};

use crate::fleet::{Fleet, Vantage};
use crate::{Assignment, Gang, MemberState, Placement, Reason};
use problem::Problem;
use rules::{Rule, Rules};
use search::{Miss, Search};

/// What all the backtracking for one gang may take. Some tens of milliseconds.
const STEPS: u64 = 2_000_000;
/// The most preferences on parts of one gang that are tried, since each costs a search.
const SOFT_RULES: usize = 16;

pub(crate) fn place(fleet: &mut Fleet, tables: &mut Tables, gang: &Gang) -> Result<Placement, Reason> {
    let tree = fleet.tree(&gang.topology);
    let rules = tree.map(|tree| Rules::resolve(gang, tree.topology()));
    // A mistake is reported at once, even while the gang is held back for something that will pass.
    let rules = match (rules, &gang.blocked) {
        (_, Some(reason)) if reason.is_invalid() => return Err(reason.clone()),
        (Some(Err(mistake)), _) => return Err(mistake),
        (_, Some(reason)) => return Err(reason.clone()),
        (None, None) => return Err(Reason::UnknownTopology { name: gang.topology.clone(), nearest: None }),
        (Some(Ok(rules)), None) => rules,
    };

    let mut search = Search::new(fleet, tables, &gang.topology, Vantage::Now, STEPS);
    let sizes = Sizes::of(gang, &rules.hard);
    let chosen = sizes.chosen(sizes.largest(&mut search, gang, &rules.hard));
    let held = with_preferences(&mut search, gang, &rules, &chosen);
    let problem = Problem::new(&search, gang, &held, &chosen)?;
    let found = search.best(&problem, rules.preferred).or_else(|miss| match miss {
        Miss::Certain => Err(miss),
        Miss::OutOfSteps if held.len() == rules.hard.len() && sizes.steps.len() == 1 => Err(miss),
        // The sizing found this very placement possible, so the same search with its steps renewed finds it again.
        Miss::OutOfSteps => search.renew(STEPS).any(&problem),
    });
    match found {
        Ok(leaves) => {
            let pending = problem.slots.iter().zip(leaves).filter(|(slot, _)| slot.bound.is_none());
            let assignments = pending.map(|(slot, leaf)| Assignment { rank: slot.rank, node: search.node_name(leaf) });
            Ok(Placement { gang: gang.id.clone(), assignments: assignments.collect(), cut_short: search.cut_short })
        }
        Err(Miss::OutOfSteps) => Err(Reason::SearchLimit { steps: STEPS }),
        Err(Miss::Certain) => {
            Err(Reason::NoRoom(Box::new(explain::shortfall(fleet, tables, gang, &rules.hard, &chosen, &problem))))
        }
    }
}

/// The sets of pending members that a gang may be given nodes for, each containing the one before.
struct Sizes {
    members: usize,
    /// The mandatory ranks, then the optional ones from the lowest.
    ranks: Vec<usize>,
    /// How many of `ranks` each set takes. Past the minimum, a set ends only where a segment does.
    steps: Vec<usize>,
}

impl Sizes {
    fn of(gang: &Gang, rules: &[Rule]) -> Self {
        let pending = (0..gang.members.len()).filter(|&rank| gang.members[rank].state == MemberState::Pending);
        let mandatory = gang.mandatory();
        let (mut ranks, optional): (Vec<_>, Vec<_>) = pending.partition(|&rank| mandatory[rank]);
        let mut steps: Vec<_> = Some(ranks.len()).filter(|&count| count > 0).into_iter().collect();
        if !optional.is_empty() {
            let whole = rules::indivisible(gang, rules);
            for run in optional.chunk_by(|&a, &b| whole[a..b].iter().all(|&joined| joined)) {
                ranks.extend(run);
                steps.push(ranks.len());
            }
        }
        Sizes { members: gang.members.len(), ranks, steps }
    }

    /// How many members the largest set that fits has, or the smallest set if none does.
    fn largest(&self, search: &mut Search, gang: &Gang, rules: &[Rule]) -> usize {
        let mut fits = |count: usize| {
            Problem::new(search, gang, rules, &self.chosen(count)).is_ok_and(|problem| search.surely_fits(&problem))
        };
        match self.steps[..] {
            [] => 0,
            [only] => only,
            [.., all] if fits(all) => all,
            [ref rest @ .., _] => rest[rest[1..].partition_point(|&count| fits(count))],
        }
    }

    fn chosen(&self, count: usize) -> Vec<bool> {
        let mut chosen = vec![false; self.members];
        self.ranks[..count].iter().for_each(|&rank| chosen[rank] = true);
        chosen
    }
}

/// The hard rules, and each preference on a part of the gang at the tightest level that it can be met at.
fn with_preferences<'g>(search: &mut Search, gang: &Gang, rules: &Rules<'g>, chosen: &[bool]) -> Vec<Rule<'g>> {
    let mut held = rules.hard.clone();
    for soft in rules.soft.iter().take(SOFT_RULES) {
        for depth in (1..=soft.depth).rev() {
            held.push(Rule { depth, ..soft.clone() });
            if Problem::new(search, gang, &held, chosen).is_ok_and(|problem| search.surely_fits(&problem)) {
                break;
            }
            held.pop();
        }
    }
    held
}
