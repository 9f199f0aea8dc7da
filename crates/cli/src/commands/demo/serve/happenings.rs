//! A replay's repairs, evictions and moves, as the scheduler would tell the dashboard of them.

use std::collections::VecDeque;

use closeranks_engine::text::counted;
use closeranks_engine::{GangId, Millis};
use closeranks_kube::Happening;
use closeranks_sim::{Event, Resumption, What};

const KEPT: usize = 100;

#[derive(Default)]
pub struct Happenings(VecDeque<Happening>);

impl Happenings {
    pub fn hear(&mut self, event: &Event) {
        let Some((job, what, note)) = describe(&event.what) else { return };
        if self.0.len() == KEPT {
            self.0.pop_front();
        }
        let gang = GangId { name: job.into(), namespace: "default".into(), kind: "Job".into() };
        self.0.push_back(Happening { at: (event.time_s * 1000.0) as Millis, gang, what, note });
    }

    /// Oldest first.
    pub fn latest(&self) -> Vec<Happening> {
        self.0.iter().cloned().collect()
    }
}

fn describe<'a>(what: &What<'a>) -> Option<(&'a str, &'static str, String)> {
    let loss = |lost_s: f64| format!("{:.0} min of work", lost_s / 60.0);
    Some(match *what {
        What::Stall { job, node, lost_s, .. } => {
            (job, "MemberLost", format!("{node} failed; it loses {}.", loss(lost_s)))
        }
        What::Evict { job, node, .. } => (job, "MemberLost", format!("{node} failed, so it has to wait again.")),
        What::Resume { job, how, ref nodes, .. } => {
            let all = counted(nodes.len() as u64, "pod");
            let note = match how {
                Resumption::InPlace => format!("Its {all} run again, and only what was lost has moved."),
                Resumption::Moved => format!("Out of spares, it moved a slice. Its {all} run again."),
                Resumption::Smaller => format!("It goes on with {all}."),
            };
            (job, "Repaired", note)
        }
        What::GiveUp { job } => (job, "Released", "It cannot be repaired, and gives its nodes back.".into()),
        What::Move { job, for_job, gpus, lost_s, .. } => {
            let why = if job == for_job { "to where it fits".into() } else { format!("to make room for {for_job}") };
            (job, "Moved", format!("Its pods with {} move {why}; it loses {}.", counted(gpus, "GPU"), loss(lost_s)))
        }
        What::Preempt { job, for_job, cause, .. } => {
            let note = match cause {
                "repair" => format!("The spare that it borrowed is taken back to repair {for_job}."),
                "reclaim" => format!("What it borrowed is taken back for {for_job}."),
                _ => format!("It makes way for {for_job}."),
            };
            (job, "Preempted", note)
        }
        _ => return None,
    })
}
