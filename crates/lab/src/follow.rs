//! Lists and watches a collection for as long as its cluster lives.

use std::thread;
use std::time::Duration;

use serde_json::Value;

use crate::api::{Api, ApiError, take_items, text};
use crate::sync::Stop;

pub(crate) enum Update {
    /// Everything that exists now. Whatever else was known is gone.
    Listed(Vec<Value>),
    Changed(Value),
    Deleted(Value),
}

/// The thread ends after `stop`, when the death of the API server breaks its watch.
pub(crate) fn follow(api: &Api, path: &'static str, stop: &Stop, mut handle: impl FnMut(Update) + Send + 'static) {
    let (api, stop) = (api.clone(), stop.clone());
    thread::spawn(move || {
        while !stop.requested() {
            // A restart, an expired version and a closed connection all have the same cure: list again.
            let _ = list_and_watch(&api, path, &mut handle);
            thread::sleep(Duration::from_millis(100));
        }
    });
}

fn list_and_watch(api: &Api, path: &str, handle: &mut impl FnMut(Update)) -> Result<(), ApiError> {
    let mut list = api.get(path)?;
    handle(Update::Listed(take_items(&mut list)));
    let version = text(&list["metadata"]["resourceVersion"]);
    for mut event in api.watch(&format!("{path}?watch=true&resourceVersion={version}"))? {
        let object = event["object"].take();
        match text(&event["type"]) {
            "ADDED" | "MODIFIED" => handle(Update::Changed(object)),
            "DELETED" => handle(Update::Deleted(object)),
            _ => break,
        }
    }
    Ok(())
}
