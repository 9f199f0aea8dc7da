//! Cuts an object down to what is read of it, so that it can be passed on without its secrets.
//!
//! The object is given to the [`Reader`], and only the fields that the reader asks for are copied. So a field that
//! becomes read is kept from then on, and one that is not can never be.

mod annotations;
mod copying;

use serde_json::{Value, json};

pub(crate) use self::copying::Copying;
use crate::kind::Kind;
use crate::reader::{Reader, drop_nulls};
use crate::{api, workloads};

/// The conditions whose messages are shown. Others may quote a container's output.
const QUOTED_CONDITIONS: [&str; 2] = ["PodScheduled", "DisruptionTarget"];

impl Reader {
    /// An object that reads as this one does, and has nothing else in it.
    pub fn redact(&mut self, kind: Kind, mut object: Value) -> Value {
        drop_nulls(&mut object);
        let mut kept = json!({});
        let mut copying = Copying { from: &object, to: &mut kept };
        if self.read(kind, &mut copying).is_err() {
            match kind {
                Kind::Pod => copying.by_ref().keep::<api::BarePod>(),
                _ => copying.by_ref().keep::<api::Bare>(),
            }
        }
        workloads::keep_untyped(kind, copying);
        tidy(&mut kept);

        // These are closeranks' own, and are read whole.
        if matches!(kind, Kind::Queue | Kind::Reservation) {
            kept["spec"] = object["spec"].take();
            kept["status"] = json!({"history": object["status"]["history"].take()});
            drop_nulls(&mut kept);
        }
        // An item of a list states neither.
        kept["apiVersion"] = object["apiVersion"].as_str().unwrap_or(kind.api_version()).into();
        kept["kind"] = kind.name().into();
        kept
    }
}

/// Takes out what is read only because it stands in a list or a mapping with what matters.
fn tidy(value: &mut Value) {
    let Value::Object(fields) = value else {
        return value.as_array_mut().into_iter().flatten().for_each(tidy);
    };
    for (key, field) in fields {
        match (key.as_str(), &mut *field) {
            ("annotations", Value::Object(all)) => annotations::retain_read(all),
            // One that ties its pod to no node has only its name left, which is often that of its Secret.
            ("volumes", Value::Array(all)) => all.retain(|volume| volume.as_object().is_none_or(has_source)),
            ("conditions", Value::Array(all)) => {
                let others = all.iter_mut().filter(|one| !QUOTED_CONDITIONS.iter().any(|name| one["type"] == *name));
                others.filter_map(Value::as_object_mut).for_each(|one| drop(one.remove("message")));
            }
            _ => {}
        }
        tidy(field);
    }
}

fn has_source(volume: &serde_json::Map<String, Value>) -> bool {
    volume.keys().any(|key| key != "name")
}
