//! The order in which gangs are served.

use std::cmp::Reverse;

use crate::fleet::Fleet;
use crate::{Gang, GangId, Millis};

/// Smaller goes first.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Turn {
    /// For a gang that is bound in part, the depth of its tightest rule. Such gangs hold nodes and do no work, so they
    /// go first; and among them the one with the least choice, so that no other takes the room that it is tied to.
    unfinished: Reverse<Option<usize>>,
    priority: Reverse<i32>,
    submitted: Millis,
    id: GangId,
}

pub(crate) fn turn(fleet: &Fleet, gang: &Gang) -> Turn {
    let unfinished = (gang.has_bound() && !gang.is_running()).then(|| tightest_rule(fleet, gang));
    Turn {
        unfinished: Reverse(unfinished),
        priority: Reverse(gang.priority),
        submitted: gang.submitted,
        id: gang.id.clone(),
    }
}

fn tightest_rule(fleet: &Fleet, gang: &Gang) -> usize {
    let Some(tree) = fleet.tree(&gang.topology) else { return 0 };
    let levels = gang.root.walk().flat_map(|group| {
        group.required.iter().chain(group.segments.iter().filter(|s| s.required).map(|segment| &segment.level))
    });
    levels.filter_map(|level| tree.topology().depth_of(level)).max().unwrap_or(0)
}
