//! A Queue object. Whatever is wrong in it becomes the queue's fault, so that it holds up only its own gangs.

mod status;

use closeranks_engine::text::nearest;
use closeranks_engine::{Amounts, Disruption, History, Millis, Name, Queue, is_accelerator};
use serde::Deserialize;
use serde_json::{Map, Value};

pub(crate) use status::status;

use crate::api::Meta;
use crate::quantity::Quantity;
use crate::rules::{self, clipped};

const TOP_FIELDS: [&str; 5] = ["apiVersion", "kind", "metadata", "spec", "status"];
const FIELDS: [&str; 10] = [
    "parent",
    "quota",
    "limit",
    "weight",
    "namespaces",
    "maxPriority",
    "maxProtection",
    "disruption",
    "minRuntime",
    "usageHalfLife",
];
/// The resources whose names have no domain, but for the `hugepages-` family.
const PLAIN_RESOURCES: [&str; 4] = ["cpu", "memory", "pods", "ephemeral-storage"];

#[derive(Clone, Debug, Default)]
pub(crate) struct Described {
    pub queue: Queue,
    pub generation: i64,
    pub history: Option<History>,
    /// The path to the field that the queue's fault is about.
    pub culprit: Vec<String>,
    /// Why a stored history is not used.
    pub lost_history: Option<String>,
}

/// What is wrong with a field, and the key within it that is to blame.
struct Mistake(String, Option<String>);

impl From<String> for Mistake {
    fn from(problem: String) -> Self {
        Mistake(problem, None)
    }
}

impl Described {
    /// The fields that can be read are kept even so: its parent still has its use counted.
    pub fn read(meta: &Meta, object: &Map<String, Value>) -> Self {
        let mut described = Described { generation: meta.generation, ..Described::default() };
        for key in object.keys().filter(|key| !TOP_FIELDS.contains(&key.as_str())) {
            let problem = match FIELDS.contains(&key.as_str()) {
                true => format!("`{key}` belongs under `spec`"),
                false => unknown_field(key, &TOP_FIELDS),
            };
            described.blame(problem, [key.as_str()]);
        }
        match object.get("spec").unwrap_or(&Value::Null) {
            Value::Null => {}
            Value::Object(spec) => {
                for (field, value) in spec {
                    if let Err(Mistake(problem, key)) = take(&mut described.queue, field, value) {
                        described.blame(problem, ["spec", field].into_iter().chain(key.as_deref()));
                    }
                }
            }
            other => described.blame(wrong("spec", other, "a mapping of fields"), ["spec"]),
        }
        match object.get("status").and_then(|status| status.get("history")).map(status::history) {
            Some(Ok(history)) => described.history = history,
            Some(Err(why)) => described.lost_history = Some(why),
            None => {}
        }
        described
    }

    pub fn broken(meta: &Meta, why: &str) -> Self {
        let queue = Queue { fault: Some(format!("it cannot be read: {why}")), ..Queue::default() };
        Described { queue, generation: meta.generation, ..Described::default() }
    }

    fn blame<'a>(&mut self, problem: String, path: impl IntoIterator<Item = &'a str>) {
        if self.queue.fault.is_none() {
            (self.queue.fault, self.culprit) = (Some(problem), path.into_iter().map(str::to_owned).collect());
        }
    }
}

fn take(queue: &mut Queue, field: &str, value: &Value) -> Result<(), Mistake> {
    let expected = |what: &str| wrong(field, value, what);
    match field {
        _ if !FIELDS.contains(&field) => return Err(unknown_field(field, &FIELDS).into()),
        _ if value.is_null() => {}
        "parent" => {
            let parent = value.as_str().ok_or_else(|| expected("a Queue's name"))?.trim();
            queue.parent = (!parent.is_empty()).then(|| parent.into());
        }
        "quota" => queue.quota = amounts(field, value)?,
        "limit" => queue.limit = amounts(field, value)?,
        "weight" => queue.weight = value.as_f64().ok_or_else(|| expected("a number such as 2, without quotes"))?,
        "namespaces" => {
            let listed = value.as_array().ok_or_else(|| expected("a list such as [team-a, team-b-*]"))?;
            queue.namespaces = Some(listed.iter().map(namespace).collect::<Result<_, _>>()?);
        }
        "maxPriority" => {
            let priority =
                value.as_f64().filter(|&number| f64::from(number as i32) == number).map(|number| number as i32);
            queue.max_priority =
                Some(priority.ok_or_else(|| expected("a PriorityClass's value such as 1000, without quotes"))?);
        }
        "maxProtection" => queue.max_protection = Some(disruption(field, value)?),
        "disruption" => queue.disruption = Some(disruption(field, value)?),
        "minRuntime" => queue.min_runtime = Some(duration(value).ok_or_else(|| expected("a duration such as 30m"))?),
        _ => {
            let half_life = duration(value).filter(|&half_life| half_life > 0);
            queue.half_life = Some(half_life.ok_or_else(|| expected("a duration above 0, such as 12h or 7d"))?);
        }
    }
    Ok(())
}

fn shown(value: &Value) -> String {
    clipped(&value.as_str().map_or_else(|| value.to_string(), str::to_owned))
}

fn wrong(field: &str, value: &Value, expected: &str) -> String {
    format!("`{field}` is `{}`, but must be {expected}", shown(value))
}

/// Faults are set inside sentences, so a near match is not put as a question.
fn unknown_field(field: &str, known: &[&str]) -> String {
    match nearest(field, known.iter().copied()) {
        Some(meant) => format!("it has no field `{}` (the nearest is `{meant}`)", clipped(field)),
        None => format!("it has no field `{}` (there are {})", clipped(field), known.join(", ")),
    }
}

fn without_question(why: &str) -> String {
    match why.split_once("did you mean ") {
        Some((head, meant)) => format!("{head}the nearest is {}", meant.trim_end_matches('?')),
        None => why.to_owned(),
    }
}

fn amounts(field: &str, value: &Value) -> Result<Amounts, Mistake> {
    let entries = value.as_object().ok_or_else(|| wrong(field, value, "a mapping such as {nvidia.com/gpu: 8}"))?;
    let entry = |(resource, value): (&String, &Value)| match amount(resource, value) {
        Ok(amount) => Ok((resource.as_str().into(), amount)),
        Err(why) => Err(Mistake(format!("in its {field} of `{}`, {why}", clipped(resource)), Some(resource.clone()))),
    };
    entries.iter().map(entry).collect()
}

fn amount(resource: &str, value: &Value) -> Result<u64, String> {
    // No pod can ask for such a resource, so a limit on it would hold nothing back.
    let bare = ["requests.", "limits."].iter().find_map(|prefix| resource.strip_prefix(prefix));
    if bare.is_some()
        || !(resource.contains('/') || resource.starts_with("hugepages-") || PLAIN_RESOURCES.contains(&resource))
    {
        let meant = bare.or_else(|| resource.to_lowercase().starts_with("gpu").then_some("nvidia.com/gpu"));
        let meant = meant.or_else(|| nearest(resource, PLAIN_RESOURCES));
        let hint = meant.map_or(String::new(), |meant| format!("; the nearest is `{}`", clipped(meant)));
        return Err(format!("that is not the name of a resource{hint}"));
    }
    let quantity: Quantity = match value {
        Value::Null => return Err("the amount is missing".into()),
        Value::String(text) if text.len() <= 80 => text.parse().map_err(|why: String| without_question(&why))?,
        Value::Number(_) => Quantity::deserialize(value).map_err(|why| clipped(&why.to_string()))?,
        _ => return Err(format!("`{}` is not a quantity such as 8, 500m or 64Gi", shown(value))),
    };
    if is_accelerator(resource) && !quantity.is_whole() {
        return Err(format!("`{}` is not a whole number of devices", shown(value)));
    }
    Ok(quantity.amount_of(resource))
}

fn namespace(value: &Value) -> Result<Name, String> {
    let is_name = |stem: &str| stem.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'));
    let name = value.as_str().filter(|name| !name.is_empty() && is_name(name.strip_suffix('*').unwrap_or(name)));
    name.map(Name::from).ok_or_else(|| {
        format!(
            "`namespaces` lists `{}`, which is neither a namespace's name nor a prefix with a final *",
            shown(value)
        )
    })
}

fn disruption(field: &str, value: &Value) -> Result<Disruption, String> {
    let word = shown(value);
    Disruption::parse(&word).map_err(|why| format!("`{field}` is `{word}`; {}", without_question(&why)))
}

fn duration(value: &Value) -> Option<Millis> {
    value.as_str().and_then(rules::duration).or_else(|| (value.as_u64() == Some(0)).then_some(0))
}
