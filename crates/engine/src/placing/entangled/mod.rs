//! Placing pods whose relations to one another reach beyond a host: one to a rack, all in a zone, spread evenly.
//!
//! Counting first rules out what cannot be. The placement that ignores those relations is then tried, since it is the
//! most compact and often keeps them. Failing that, pods are placed one at a time with backtracking. That finds a
//! placement unless the steps run out, but not always the most compact.

mod walk;
mod watch;

use super::problem::Problem;
use super::search::{Miss, Search};
use super::table::TableId;
use super::unlike;
use crate::fleet::DomainId;
use crate::{Limit, Name};
use walk::Walk;
use watch::Watch;

pub(super) fn place(search: &mut Search, problem: &Problem, preferred: usize) -> Result<Vec<DomainId>, Miss> {
    let loose = match search.optionally(|search| search.untangled(problem, preferred)) {
        Err(Miss::Certain) => return Err(Miss::Certain),
        found => found.ok(),
    };
    let tables = Vec::from_iter(problem.classes.iter().map(|class| search.open(class)));
    let mut leaves = search.with_own_load(problem, &tables, |search| {
        let mut scopes = scopes(search, problem, &tables);
        let home = loose.as_ref().map(|leaves| search.tree().ancestor(leaves[0], problem.floor(problem.all())));
        scopes.sort_by_key(|&scope| Some(scope) != home);
        for scope in scopes {
            let watches = Watch::all(search, problem, &tables, scope);
            search.spend(watches.iter().map(Watch::size).sum::<usize>() / 8);
            if search.steps == 0 {
                return Err(Miss::OutOfSteps);
            } else if watches.iter().any(|watch| watch.shortage().is_some()) {
                continue;
            }
            let mut walk = Walk::new(search, problem, &tables, watches, scope);
            if let Some(leaves) = loose.as_ref().filter(|leaves| Some(scope) == home && walk.accepts(leaves)) {
                return Ok(leaves.clone());
            }
            match walk.run() {
                Err(Miss::Certain) => {}
                outcome => return outcome.inspect(|_| search.cut_short |= preferred > 0),
            }
        }
        Err(Miss::Certain)
    })?;
    unlike::put_in_order(search.tree(), problem, &mut leaves);
    Ok(leaves)
}

/// The relation that by itself leaves too little room, and the class that it binds.
pub(super) fn shortage(search: &mut Search, problem: &Problem) -> Option<(Limit, usize)> {
    let tables = Vec::from_iter(problem.classes.iter().map(|class| search.open(class)));
    search.with_own_load(problem, &tables, |search| {
        let mut best: Option<(usize, u32, u32, Name)> = None;
        for scope in scopes(search, problem, &tables) {
            let found = Watch::all(search, problem, &tables, scope).iter().find_map(Watch::shortage)?;
            best = best.filter(|best| best.2 >= found.2).or(Some(found));
        }
        best.map(|(class, need, fits, what)| (Limit::Related { need, fits, what }, class))
    })
}

/// The domains that could hold the whole gang, the least harmful first.
fn scopes(search: &Search, problem: &Problem, tables: &[TableId]) -> Vec<DomainId> {
    let (tree, floor, needs) = (search.tree(), problem.floor(problem.all()), problem.needs(problem.all()));
    let within = problem.pin(problem.all()).map_or(DomainId::ROOT, |leaf| tree.ancestor(leaf, floor));
    let has_room = |domain| needs.iter().all(|&(class, pods)| search.table(tables[class]).row(domain).fit >= pods);
    let mut scopes = tree.descendants(within, floor, has_room);
    if let Some(&(class, pods)) = needs.first() {
        scopes.sort_by(|&a, &b| search.table(tables[class]).harm_order(tree, a, b, pods));
    }
    scopes
}
