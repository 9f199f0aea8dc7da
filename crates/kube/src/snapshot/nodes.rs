//! The one write that a command makes: to the metadata of nodes.

use std::time::Duration;

use closeranks_engine::Name;
use closeranks_manifests::Kind;
use http::Method;
use serde_json::{Value, json};
use tokio::task::JoinSet;

use super::{ATTEMPTS, Cluster};
use crate::api::{Api, Failure, MERGE_PATCH, collection_path, encoded};

const CONCURRENT: usize = 16;

/// What came of patching some nodes.
#[derive(Debug, Default)]
pub struct Patched {
    pub done: usize,
    /// Each node that failed, and why. After a failure that would recur, no more are tried.
    pub failures: Vec<(Name, String)>,
}

impl Cluster {
    /// Merges each value into its node's `metadata`.
    pub fn patch_nodes(&self, patches: impl IntoIterator<Item = (Name, Value)>) -> Patched {
        let (mut patches, mut outcome, mut goes_on) = (patches.into_iter(), Patched::default(), true);
        let Some(runtime) = &self.runtime else { return outcome };
        runtime.block_on(async {
            let mut tasks = JoinSet::new();
            loop {
                for (node, metadata) in patches.by_ref().take(if goes_on { CONCURRENT - tasks.len() } else { 0 }) {
                    let api = self.api.clone();
                    tasks.spawn(async move { patch(&api, &node, metadata).await.map_err(|failure| (node, failure)) });
                }
                match tasks.join_next().await {
                    Some(Ok(Ok(()))) => outcome.done += 1,
                    Some(Ok(Err((node, failure)))) => {
                        goes_on &= matches!(failure.code(), Some(404 | 422));
                        outcome.failures.push((node, failure.to_string()));
                    }
                    Some(Err(_)) => goes_on = false,
                    None => return,
                }
            }
        });
        outcome.failures.sort();
        outcome
    }
}

/// The same patch twice does no harm, so one whose outcome is unknown is sent again.
async fn patch(api: &Api, node: &str, metadata: Value) -> Result<(), Failure> {
    let (path, patch) = (format!("{}/{}", collection_path(Kind::Node), encoded(node)), json!({"metadata": metadata}));
    let mut attempt = 1;
    loop {
        match api.write(Method::PATCH, &path, MERGE_PATCH, &patch).await {
            Err(failure) if attempt < ATTEMPTS && (failure.is_uncertain() || failure.code() == Some(429)) => {
                tokio::time::sleep(failure.delay(attempt, Duration::from_secs(2))).await;
                attempt += 1;
            }
            outcome => return outcome.map(drop),
        }
    }
}
