//! Predicted step times, kept from one view to the next, since each costs a search.

use std::collections::HashMap;
use std::hash::{DefaultHasher, Hash, Hasher};

use closeranks_engine::{Gang, GangId, Prediction, World};

/// The searches for one view. The views after it make up the rest.
const MOST_SEARCHES: usize = 256;

/// For each gang, a digest of what was asked, and the answer.
#[derive(Default)]
pub struct Predictions(HashMap<GangId, (u64, Option<Prediction>)>);

impl Predictions {
    pub fn update(&mut self, world: &mut World) {
        let (mut before, mut due) = (std::mem::take(&mut self.0), Vec::new());
        for gang in world.gangs().filter(|gang| gang.has_bound() && gang.root.walk().any(|it| it.work.is_some())) {
            let digest = digest(world, gang);
            match before.remove_entry(&gang.id) {
                Some((id, known)) if known.0 == digest => drop(self.0.insert(id, known)),
                _ => due.push((gang.members.len(), gang.id.clone(), digest)),
            }
        }
        // The largest first.
        due.sort_unstable();
        for (_, id, digest) in due.into_iter().rev().take(MOST_SEARCHES) {
            let prediction = world.predict(&id).filter(|prediction| prediction.slowdown().is_finite());
            self.0.insert(id, (digest, prediction));
        }
    }

    pub fn of(&self, id: &GangId) -> Option<Prediction> {
        self.0.get(id)?.1
    }
}

/// Changes with the gang's nodes, their domains, and its rules and layout.
fn digest(world: &World, gang: &Gang) -> u64 {
    let mut hasher = DefaultHasher::new();
    gang.root.hash(&mut hasher);
    gang.bound().for_each(|member| member.hash(&mut hasher));
    world.spread(gang).iter().for_each(|level| level.domains.hash(&mut hasher));
    hasher.finish()
}
