//! Choosing nodes for one gang.
//!
//! In order of importance: every hard rule holds; a placement that exists is found; an elastic gang is as large as
//! fits; it spans the fewest domains, widest level first; it does the least harm to later gangs; and each domain holds
//! consecutive ranks.
//!
//! A [`Request`] is the way in. [`rules`] resolves the gang's tree of groups, [`derived`] adds the rules that follow
//! from its work and [`slices`] those that follow from the topology's slices. [`choice`] picks subgroups where any will
//! do, and [`problem`] flattens it all for a chosen set of members. Identical pods go to [`alike`], which is exact;
//! anything else goes to [`unlike`], which builds on it and backtracks. [`entangled`] wraps both for pods that relate
//! to one another beyond a host. Last, [`price`] picks the faster of equally compact placements, and [`patience`] may
//! have the gang wait for a better one.

mod alike;
mod anchors;
mod choice;
mod cost;
mod derived;
mod entangled;
mod explain;
mod fit;
mod neighbourhood;
mod patience;
mod price;
mod probe;
mod problem;
mod request;
mod rules;
mod search;
mod sizes;
mod slices;
mod table;
mod unlike;

pub(crate) use fit::fits_any;
pub(crate) use patience::Moment;
pub(crate) use probe::Probe;
pub(crate) use request::{Refusal, Request};
pub(crate) use sizes::optional_parts;
pub(crate) use table::Tables;

use crate::fleet::{Fleet, Vantage};
use crate::{Gang, Prediction, Reason};
use price::Solution;
use problem::Problem;
use rules::{Rule, Rules};
use search::{Miss, Search};

/// What all the backtracking for one gang may take. Some tens of milliseconds.
const STEPS: u64 = 2_000_000;
/// The most preferences on parts of one gang that are tried, since each costs a search.
const SOFT_RULES: usize = 16;

/// The best placement of the chosen members, or why there is none and what was asked.
fn solve(
    search: &mut Search,
    gang: &Gang,
    rules: &Rules,
    chosen: &[bool],
) -> Result<Result<Solution, (Miss, Problem)>, Reason> {
    let held = with_preferences(search, gang, rules, chosen);
    let problem = Problem::new(search, gang, &held, chosen)?;
    Ok(match search.best(&problem, rules.preferred) {
        Ok(leaves) => Ok(price::fastest(search, gang, rules, &held, Solution { problem, leaves })),
        Err(miss) => Err((miss, problem)),
    })
}

/// For the bound members of a gang that states its work; of several layouts, the one that is slowed most.
pub(crate) fn predict(fleet: &mut Fleet, tables: &mut Tables, gang: &Gang) -> Option<Prediction> {
    let mut rules =
        Rules::resolve(gang, fleet.tree(&gang.topology)?.topology()).ok().filter(|r| !r.layouts.is_empty())?;
    let search = &mut Search::new(fleet, tables, &gang.topology, Vantage::Now, STEPS);
    let problem = Problem::new(search, gang, &[], &vec![false; gang.members.len()]).ok()?;
    let actual = Solution { leaves: problem.slots.iter().filter_map(|slot| slot.bound).collect(), problem };

    derived::add(search, gang, &mut rules);
    // A gang that asked to fill gaps is still compared with the best that it could have had.
    rules.preferred = search.tree().host_depth();
    let chosen: Vec<_> = gang.members.iter().map(|member| member.node().is_some()).collect();
    let best = search.from(Vantage::Idle, |search| {
        chosen.contains(&true).then(|| solve(search, gang, &rules, &chosen).ok()?.ok())?
    });
    let predictions = rules.layouts.iter().filter_map(|(group, _)| {
        let step_s = actual.step_seconds(search, gang, group).filter(|&seconds| seconds > 0.0)?;
        let best_step_s =
            best.as_ref().and_then(|best| best.step_seconds(search, gang, group)).unwrap_or(step_s).min(step_s);
        Some(Prediction { step_s, best_step_s, model_assumed: group.work.as_ref()?.model.is_none() })
    });
    predictions.max_by(|a, b| a.slowdown().total_cmp(&b.slowdown()))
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
