//! Whether a gang that could start should hold out for a better placement.

use std::collections::BTreeMap;

use super::price::Solution;
use super::rules::Rules;
use super::search::Search;
use crate::fleet::Vantage;
use crate::{Gang, GangId, Millis, Patience, Reason};

/// The run time that `auto` assumes of a gang that promises none.
const ASSUMED_RUNTIME: Millis = 4 * 3_600_000;
/// Less of a slowdown than this is not worth any wait.
const NEGLIGIBLE: f64 = 1.01;

/// What a cycle knows of time.
#[derive(Clone, Copy)]
pub(crate) struct Moment<'a> {
    pub now: Millis,
    pub gangs: &'a BTreeMap<GangId, Gang>,
}

/// With slowdown `x` and run time `R`, starting now costs `(x - 1) R`, so `auto` waits at most that long: never more
/// than twice the loss of the best choice in hindsight. It does not wait at all if work that has said how long it runs
/// will still be in the way by then.
pub(super) fn holding_out(
    search: &mut Search,
    moment: Moment,
    gang: &Gang,
    rules: &Rules,
    chosen: &[bool],
    found: &Solution,
) -> Option<Reason> {
    let patience = gang.timing.wait.filter(|_| !gang.has_bound())?;
    let is_over = |wait: Millis| moment.now >= gang.submitted.saturating_add(wait);
    let ideal =
        |search: &mut Search| search.from(Vantage::Idle, |search| super::solve(search, gang, rules, chosen).ok()?.ok());
    let slowdown = |search: &Search, ideal: &Solution| {
        let ratio = |group| Some(found.step_seconds(search, gang, group)? / ideal.step_seconds(search, gang, group)?);
        rules.layouts.iter().filter_map(|(group, _)| ratio(group)).fold(1.0, f64::max)
    };
    if matches!(patience, Patience::For(wait) if is_over(wait)) {
        return None;
    }
    let best = ideal(search)?;
    let (have, want) = (found.spread(search, rules.preferred), best.spread(search, rules.preferred));
    let depth = (0..have.len()).find(|&depth| have[depth] != want[depth]).filter(|&depth| have[depth] > want[depth]);
    let wider =
        depth.map(|depth| (search.tree().topology().level_name(depth).into(), have[depth] as u32, want[depth] as u32));
    let Patience::For(wait) = patience else {
        let factor = slowdown(search, &best);
        let wait = ((factor - 1.0) * gang.timing.max_runtime.unwrap_or(ASSUMED_RUNTIME) as f64) as Millis;
        if factor < NEGLIGIBLE || is_over(wait) {
            return None;
        }
        let deadline = gang.submitted.saturating_add(wait);
        let staying =
            moment.gangs.values().filter(|other| other.timing.promised_end().is_some_and(|end| end > deadline));
        let members = staying.flat_map(|other| &other.members).filter_map(|m| Some((m.node()?, &m.shape.requests)));
        members.clone().for_each(|(node, requests)| search.try_load(node, requests, 1));
        let by_then = ideal(search);
        members.for_each(|(node, requests)| search.try_load(node, requests, -1));
        let pays = slowdown(search, &by_then?) >= NEGLIGIBLE;
        return pays.then_some(Reason::HoldingOut {
            wait,
            wider,
            slowdown_percent: Some(((factor - 1.0) * 100.0).round() as u32),
        });
    };
    wider.is_some().then_some(Reason::HoldingOut { wait, wider, slowdown_percent: None })
}
