//! A gang that has lost members, as `why` and `status` tell of it.

use closeranks_engine::{Gang, MemberState, Name};
use serde::Serialize;

use super::Who;
use crate::commands::survey::{Survey, distinct};

#[derive(Serialize)]
pub struct Repair {
    #[serde(flatten)]
    pub gang: Who,
    /// How many members are to be replaced.
    pub missing: usize,
    /// The pods that are still on failed nodes.
    pub lost: Vec<LostPod>,
    /// The nodes that are kept for the replacements, or would be.
    pub nodes: Vec<Name>,
}

#[derive(Serialize)]
pub struct LostPod {
    pub pod: Name,
    node: Option<Name>,
    pub because: String,
}

impl Repair {
    pub fn of(survey: &Survey, gang: &Gang) -> Option<Repair> {
        let (world, roster) = (survey.world(), survey.index.roster(&gang.id)?);
        let lost = roster.lost();
        // One that is stopping lacks members too.
        let is_stopping = roster.is_suspended() || roster.eviction().is_some_and(|e| e.for_gang != gang.id);
        let is_short = !is_stopping && (roster.has_vacancies() || survey.is_partly_bound(gang));
        if lost.is_empty() && !is_short {
            return None;
        }
        let lacks =
            |&rank: &usize| survey.node_of(gang, rank).is_none() && gang.members[rank].state != MemberState::Finished;
        let mandatory = gang.mandatory();
        let is_owed = |&rank: &usize| mandatory[rank] || gang.members[rank].node().is_some();
        let ranks: Vec<_> = (0..gang.members.len()).filter(lacks).filter(is_owed).collect();
        let cleared = world.clearing(&gang.id).into_iter().flat_map(|clearing| &clearing.placement.assignments);
        let given = ranks.iter().filter_map(|&rank| gang.members[rank].node());
        Some(Repair {
            gang: Who(gang.id.clone()),
            missing: ranks.len().max(lost.len()),
            nodes: distinct(given.chain(cleared.map(|assignment| &assignment.node))),
            lost: (lost.into_iter())
                .map(|(pod, because)| LostPod { pod: pod.key.name.clone(), node: pod.node.clone(), because })
                .collect(),
        })
    }
}
