//! Values that the JSON of several commands has in one form.

use closeranks_engine::{GangId, Millis, Prediction};
use serde::{Serialize, Serializer};

/// A gang, as JSON names it.
#[derive(Clone)]
pub struct Who(pub GangId);

impl Serialize for Who {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([("kind", &self.0.kind), ("namespace", &self.0.namespace), ("name", &self.0.name)])
    }
}

/// In JSON, RFC 3339 in whole seconds; null if it is beyond the calendar.
#[derive(Clone, Copy, PartialEq, Eq)]
pub struct Time(pub Millis);

impl Serialize for Time {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        jiff::Timestamp::from_millisecond(self.0).ok().map(|time| format!("{time:.0}")).serialize(serializer)
    }
}

/// Seconds for a model that was only assumed would mislead, so they are left null.
pub fn predicted<S: Serializer>(prediction: &Option<Prediction>, serializer: S) -> Result<S::Ok, S::Error> {
    let fields = prediction.map(|prediction| {
        let seconds = |seconds: f64| (!prediction.model_assumed).then_some(seconds);
        serde_json::json!({
            "slowdown": prediction.slowdown(),
            "step_s": seconds(prediction.step_s),
            "best_step_s": seconds(prediction.best_step_s),
        })
    });
    fields.serialize(serializer)
}
