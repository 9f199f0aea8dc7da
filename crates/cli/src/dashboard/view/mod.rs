//! What the page is told. `crates/web/src/dashboard/types.d.ts` describes the same JSON, which is no public contract.

mod floor;
mod jobs;
mod predictions;
mod queues;
mod starts;

use std::hash::{DefaultHasher, Hash, Hasher};

use closeranks_engine::Millis;
use closeranks_kube::Look;
use serde::Serialize;

use self::floor::{Floor, Nodes};
use self::jobs::Jobs;
use self::predictions::Predictions;
use self::starts::Starts;
use super::Subject;
use crate::render::{printable, words};

const MOST_RECENT: usize = 100;

#[derive(Serialize)]
struct View {
    now: Millis,
    mode: &'static str,
    /// The version of the floor plan that positions refer to.
    floor: String,
    nodes: Nodes,
    #[serde(flatten)]
    jobs: Jobs,
    queues: Vec<queues::Queue>,
    /// Newest first.
    recent: Vec<Recent>,
}

#[derive(Serialize)]
struct Recent {
    at: Millis,
    job: String,
    what: &'static str,
    note: String,
}

/// What is too costly to work out for every view.
#[derive(Default)]
pub struct Estimates {
    predictions: Predictions,
    starts: Starts,
}

/// A view as JSON. The floor plan is apart, because it is large and seldom changes.
pub struct Written {
    version: String,
    floor: String,
    view: String,
}

impl Written {
    pub fn of(look: Look, subject: Subject, estimates: &mut Estimates) -> Written {
        let Look { mut world, topology, recent, now, is_shadow } = look;
        estimates.starts.update(&world);
        estimates.predictions.update(&mut world);
        let floor = Floor::of(&world, topology.as_deref());
        let (plan, mut hasher) = (json(&floor.plan), DefaultHasher::new());
        plan.hash(&mut hasher);
        let recent = recent.into_iter().rev().take(MOST_RECENT);
        let view = View {
            now,
            mode: match subject {
                Subject::Simulation => "simulated",
                Subject::Cluster if is_shadow => "shadow",
                Subject::Cluster => "live",
            },
            floor: format!("{:016x}", hasher.finish()),
            nodes: floor.nodes(&world, topology.as_deref()),
            jobs: Jobs::of(&world, &floor, estimates, now),
            queues: queues::of(&world),
            recent: recent
                .map(|it| Recent { at: it.at, job: words::name(&it.gang), what: it.what, note: printable(&it.note) })
                .collect(),
        };
        Written { view: json(&view), floor: plan, version: view.floor }
    }

    /// For a page that has the floor plan of version `known`.
    pub fn json(&self, known: Option<&str>) -> String {
        let floor = if known == Some(&self.version) { "null" } else { &self.floor };
        format!(r#"{{"floor":{floor},"view":{}}}"#, self.view)
    }
}

fn json(value: &impl Serialize) -> String {
    serde_json::to_string(value).expect("a view has no maps, and so no keys that could be refused")
}
