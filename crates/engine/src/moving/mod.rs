//! Moving gangs that are marked movable: for a gang that only fragmentation blocks, or to a faster placement.
//!
//! A gang is moved only with a new home, which is held for it. Both kinds of move share one budget.

mod defragment;
mod tighten;

use std::collections::{BTreeMap, VecDeque};

pub(crate) use defragment::{defragment, is_possible};
pub(crate) use tighten::tighten;

use crate::{Gang, GangId, MemberState, Millis, Settings};

const HOUR: Millis = 3_600_000;

#[derive(Clone, Default)]
pub(crate) struct Moved {
    /// When, and how many accelerators, the oldest first.
    recent: VecDeque<(Millis, u64)>,
    latest: BTreeMap<GangId, Millis>,
    /// When gangs that are spread out are next looked at.
    pub tighten_at: Option<Millis>,
    /// When the map last changed. A gang that is older may only seem to be spread out.
    pub relabelled_at: Option<Millis>,
}

impl Moved {
    pub fn record(&mut self, gang: &GangId, accelerators: u64, settings: &Settings, now: Millis) {
        self.recent.retain(|&(at, _)| at.saturating_add(HOUR) > now);
        self.latest.retain(|_, at| at.saturating_add(settings.move_cooldown) > now);
        self.recent.push_back((now, accelerators));
        self.latest.insert(gang.clone(), now);
    }

    /// How many accelerators may still be moved, and when that next grows.
    pub fn budget(&self, settings: &Settings, now: Millis) -> (u64, Option<Millis>) {
        let mut counted = self.recent.iter().map(|&(at, moved)| (at.saturating_add(HOUR), moved)).filter(|m| m.0 > now);
        let left = counted.clone().fold(settings.move_budget, |left, (_, moved)| left.saturating_sub(moved));
        (left, counted.next().map(|(until, _)| until))
    }

    pub fn cools_until(&self, gang: &GangId, settings: &Settings, now: Millis) -> Option<Millis> {
        Some(self.latest.get(gang)?.saturating_add(settings.move_cooldown)).filter(|&until| until > now)
    }
}

/// The gang as it will ask for nodes once it has been stopped: for the members that it has now, and no others.
fn uprooted(gang: &Gang) -> Gang {
    let mut gang = gang.clone();
    for member in &mut gang.members {
        member.state = match member.state {
            MemberState::Bound(_) => MemberState::Pending,
            MemberState::Pending | MemberState::Absent => MemberState::Absent,
            MemberState::Finished => MemberState::Finished,
        };
    }
    gang
}
