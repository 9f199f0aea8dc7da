//! Answers that are not worked out here: what the scheduler wrote on the pods, and work that is not closeranks' at all.

use std::collections::HashMap;

use closeranks_engine::{GangId, Millis};
use closeranks_manifests::{Index, Key, Kind, Object, Phase};
use serde_json::Value;

use super::answer::{Answer, Pods};
use super::changes::{Change, Effect};
use super::find::Foreign;
use crate::commands::cluster::Reading;
use crate::commands::survey::{State, distinct, gpus};
use crate::report::Time;

const INVALID: [&str; 3] = ["unknown_level", "unknown_topology", "malformed"];

/// The time and message of each pod's DisruptionTarget condition. Once its pods are stopping, an evicted gang has no
/// other record of why.
#[derive(Default)]
pub struct Disruptions(HashMap<Key, (String, String)>);

impl Disruptions {
    pub fn notice(&mut self, object: &Object, json: &str) {
        const CONDITION: &str = "DisruptionTarget";
        if object.key.kind != Kind::Pod || !json.contains(CONDITION) {
            return;
        }
        let pod: Value = serde_json::from_str(json).unwrap_or_default();
        let mut conditions = pod["status"]["conditions"].as_array().into_iter().flatten();
        if let Some(found) = conditions.find(|one| one["type"] == CONDITION && one["status"] == "True") {
            let text = |field: &str| found[field].as_str().unwrap_or_default().to_owned();
            self.0.insert(object.key.clone(), (text("lastTransitionTime"), text("message")));
        }
    }

    /// The latest among the pods that the gang still has.
    pub fn of(&self, index: &Index, id: &GangId) -> Option<String> {
        let latest = index.roster(id)?.pods().filter_map(|(pod, _)| self.0.get(&pod.key)).max()?;
        Some(latest.1.clone()).filter(|message| !message.is_empty())
    }
}

/// For a user who may read only a namespace.
pub fn from_pods(index: &Index, id: GangId, reading: &Reading, now: Millis) -> Answer {
    let gang = index.world().gang(&id).filter(|gang| !gang.members.is_empty());
    let mut pods: Vec<_> = index.roster(&id).into_iter().flat_map(|roster| roster.pods()).collect();
    pods.retain(|(pod, _)| pod.phase == Phase::Active);
    pods.sort_by(|a, b| closeranks_engine::text::natural_order(&a.0.key.name, &b.0.key.name));
    let bound = pods.iter().filter(|(pod, _)| pod.node.is_some()).count();
    let told = pods.iter().filter(|(pod, _)| pod.is_unbound()).find_map(|(_, member)| member.waiting.as_ref());
    let code = told.map(|(reason, _)| snake_case(reason)).filter(|code| code != "unschedulable");
    let message = told.map(|(_, message)| message.trim_start_matches(&format!("{id} is waiting. ")).to_owned());

    let runs = bound > 0 && (bound == pods.len() || gang.is_some_and(|gang| gang.is_running()));
    let state = match &code {
        Some(code) if INVALID.contains(&code.as_str()) => State::Invalid,
        _ if runs => State::Running,
        _ if pods.is_empty() && gang.is_none_or(|gang| gang.is_running()) => State::Finished,
        _ => State::Waiting,
    };
    let mut answer = Answer::bare(id, state, now);
    let wanted = gang.map_or(pods.len(), |gang| gang.members.len());
    answer.pods = Some(Pods { bound, wanted, minimum: None });
    answer.gpus = gang.map(gpus);
    answer.submitted = gang.map(|gang| Time(gang.submitted));
    answer.nodes = distinct(pods.iter().filter_map(|(pod, _)| pod.node.as_ref()));
    answer.started = pods.iter().filter_map(|(_, member)| member.bound_at).min().map(Time);
    if state.is_stuck() {
        let is_suspended = index.roster(&answer.gang.0).is_some_and(|roster| roster.is_suspended());
        let silence = match pods.is_empty() {
            true if is_suspended => "It is suspended, so it has no pods to place.",
            true => "It has no pods, so the scheduler has had nothing to place. Its events may say why.",
            false => "The scheduler has written nothing on its pods. If that lasts, closeranks may not be running.",
        };
        answer.set_reason(message.unwrap_or(silence.to_owned()), code);
    } else {
        answer.growth = message;
    }
    answer.forbidden = reading.forbidden();
    let more = match state {
        State::Finished => return answer,
        State::Running => "its racks, its predicted slowdown and whether it is being evicted",
        _ => "its place in line, who is in the way, its expected start and the changes that would start it",
    };
    answer.notes.push(format!(
        "This is only what its pods record, since you may not list these across the cluster: {}. With that right you \
         would also see {more}.",
        answer.forbidden.join(", ")
    ));
    answer
}

fn snake_case(camel: &str) -> String {
    let words = camel.chars().map(|c| if c.is_ascii_uppercase() { format!("_{c}") } else { c.to_string() });
    words.collect::<String>().trim_start_matches('_').to_lowercase()
}

pub fn of_other_scheduler(Foreign { id, scheduler }: Foreign, served: &[String], now: Millis) -> Answer {
    let mut answer = Answer::bare(id, State::Foreign, now);
    let reason = format!("Its pods name the scheduler `{scheduler}`, so closeranks does not place them.");
    answer.set_reason(reason, Some("other_scheduler".into()));
    answer.changes.extend(served.first().map(|name| Change {
        kind: "scheduler_name",
        value: Some(name.clone()),
        text: format!("Set `schedulerName: {name}` in its pod spec, and create it again."),
        effect: Effect::Untried,
    }));
    answer.notes.push(format!("If closeranks serves that name here, pass --scheduler-name {scheduler}."));
    answer
}
