//! Announces a member that has lost its node, once it is bound again.

use closeranks_engine::{GangId, Name};
use rustc_hash::FxHashMap;

use crate::context::Context;
use crate::events::Events;

struct Seat {
    pod: Name,
    node: Name,
    is_lost: bool,
}

/// Where each rank was last bound.
#[derive(Default)]
pub(crate) struct Repairs(FxHashMap<GangId, Vec<Option<Seat>>>);

impl Repairs {
    pub fn visit(&mut self, context: &Context, events: &mut Events, id: &GangId) {
        let Some((roster, gang)) = context.index.roster(id).and_then(|roster| Some((roster, roster.gang()?))) else {
            return drop(self.0.remove(id));
        };
        let (seats, lost) = (self.0.entry(id.clone()).or_default(), roster.lost());
        seats.resize_with(gang.members.len(), || None);
        for (rank, seat) in seats.iter_mut().enumerate() {
            let bound = roster.pod_of(rank).and_then(|pod| Some((pod, pod.node.as_ref()?)));
            if let Some(seat) = seat {
                if bound.is_some_and(|(pod, _)| pod.uid == seat.pod) {
                    seat.is_lost = false;
                    continue;
                }
                seat.is_lost = seat.is_lost
                    || lost.iter().any(|(pod, _)| pod.uid == seat.pod)
                    || context.index.world().node(&seat.node).is_none_or(|view| view.node.closed.is_some());
            }
            let Some((pod, node)) = bound else {
                seat.take_if(|seat| !seat.is_lost);
                continue;
            };
            let before = seat.replace(Seat { pod: pod.uid.clone(), node: node.clone(), is_lost: false });
            if let Some(before) = before.filter(|before| before.is_lost) {
                let note = format!("Rank {rank} of {id} lost {}, and is now on {node}", before.node);
                tracing::info!("{note}");
                events.tell(roster, vec![pod], false, "Repaired", &note);
            }
        }
    }
}
