//! An owner that is kept as it was written, because its gangs can be made only with other objects at hand.

use closeranks_engine::{GangId, Millis, Name};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};

use crate::api::Meta;
use crate::kind::{Key, Kind};
use crate::policies::claim::DEFAULT_SCHEDULER;
use crate::reader::{Reader, Source};
use crate::rules::SUSPENDED;
use crate::scope::Scope;
use crate::template::non_empty;

/// All of a status that is read. The rest changes often, and each change would have the gangs made again.
const STATUS: [&str; 7] = [
    "conditions",
    "replicatedJobsStatus",
    "succeeded",
    "completedIndexes",
    "failedIndexes",
    "jobDeploymentStatus",
    "lastScheduleTime",
];

#[derive(Debug, PartialEq)]
pub(crate) struct Kept {
    json: Box<str>,
    /// That of the reader: files may be laid over a cluster.
    scope: Scope,
    pub parent: Option<Key>,
    pub uid: Option<Name>,
    pub created: Option<Millis>,
    pub is_deleted: bool,
    /// It carries the mark of having been suspended by closeranks.
    pub is_marked: bool,
}

impl Kept {
    pub(super) fn new(mut object: Value, meta: &Meta, parent: Option<Key>, scope: &Scope) -> Self {
        if let Some(metadata) = object.get_mut("metadata").and_then(Value::as_object_mut) {
            metadata.retain(|key, _| !["managedFields", "resourceVersion"].contains(&key.as_str()));
        }
        if let Some(annotations) = object.pointer_mut("/metadata/annotations").and_then(Value::as_object_mut) {
            annotations.retain(|key, _| !key.starts_with("kubectl."));
        }
        if let Some(status) = object.get_mut("status").and_then(Value::as_object_mut) {
            status.retain(|key, _| STATUS.contains(&key.as_str()));
        }
        Kept {
            json: object.to_string().into(),
            scope: scope.clone(),
            parent,
            uid: non_empty(&meta.uid),
            created: meta.created(),
            is_marked: meta.annotations.contains_key(SUSPENDED),
            is_deleted: meta.deletion_timestamp.is_some(),
        }
    }

    /// A TrainJob and a RayJob have one child at a time, and give their names to its gang.
    pub fn gang(&self, key: &Key) -> GangId {
        self.parent.as_ref().filter(|parent| matches!(parent.kind, Kind::TrainJob | Kind::RayJob)).unwrap_or(key).gang()
    }

    pub(super) fn is_written(&self) -> bool {
        self.scope == Scope::Files
    }

    pub(super) fn object(&self) -> Value {
        serde_json::from_str(&self.json).unwrap_or_default()
    }

    /// With `is_handed_over`, templates that name no scheduler are taken to be ours.
    pub(super) fn reader(&self, is_handed_over: bool) -> Reader {
        let mut scope = self.scope.clone();
        if let (Scope::Cluster(served), true) = (&mut scope, is_handed_over) {
            served.names.extend([String::new(), DEFAULT_SCHEDULER.into()]);
        }
        Reader::new(scope)
    }
}

/// Reads JSON as leniently as files are read.
pub(super) struct Json<'a>(pub &'a Value);

impl Source for Json<'_> {
    type Error = String;

    fn parse<T: DeserializeOwned>(&mut self) -> Result<T, String> {
        #[derive(Deserialize)]
        struct Wrapper<T> {
            it: T,
        }
        let text = json!({"apiVersion": "v1", "kind": "Wrapper", "it": self.0}).to_string();
        let mut parsed = None;
        let outcome = closeranks_documents::read_str("", &text, &mut |document| {
            document.parse::<Wrapper<T>>(&mut Vec::new()).map(|wrapper| parsed = Some(wrapper.it))
        });
        outcome.map_err(|error| error.message().trim_start_matches("it.").trim_start_matches("it: ").to_owned())?;
        parsed.ok_or_else(|| "it is empty".into())
    }
}

/// Sets a field, and makes the mappings on the way to it.
pub(super) fn put(object: &mut Value, path: &[&str], value: Value) {
    *reach(object, path) = value;
}

pub(super) fn reach<'a>(object: &'a mut Value, path: &[&str]) -> &'a mut Value {
    path.iter().fold(object, |at, step| {
        if !at.is_object() {
            *at = json!({});
        }
        &mut at[*step]
    })
}

pub(super) fn items(list: &Value) -> impl Iterator<Item = &Value> {
    list.as_array().into_iter().flatten()
}

/// Adds the labels and annotations of one `metadata` to another. Where both have a key, `wins` says that it replaces.
pub(super) fn add_tags(to: &mut Value, from: &Value, wins: bool) {
    for field in ["labels", "annotations"] {
        for (key, value) in from[field].as_object().into_iter().flatten() {
            if wins || to[field][key].is_null() {
                put(to, &[field, key], value.clone());
            }
        }
    }
}
