//! A standby keeps the nodes and pods, which are what takes long to list, so that it can take over at once.
//!
//! It keeps them as they were read and derives nothing, so that taking over is the same as a fresh start.

use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use closeranks_manifests::{Key, Kind, Object, Scope};
use rustc_hash::FxHashMap;
use serde::Deserialize;
use tokio::time::timeout;

use crate::api::{Api, Failure, collection_path, from_json};
use crate::lease::Handover;
use crate::looking::Askers;
use crate::watch::{Change, Watches};

const KINDS: [Kind; 2] = [Kind::Node, Kind::Pod];
/// For the watch to show what the last leader did. After that, listing anew is quicker.
const CATCH_UP: Duration = Duration::from_secs(1);
const LOOK_UP: Duration = Duration::from_secs(10);

pub(crate) struct Standby {
    watches: Watches,
    objects: FxHashMap<Key, Object>,
    in_step: Vec<Kind>,
    /// The highest version of any pod so far.
    seen: u64,
}

#[derive(Deserialize)]
struct List {
    items: Option<Vec<Item>>,
}

#[derive(Deserialize)]
struct Item {
    metadata: Version,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Version {
    resource_version: String,
}

impl Standby {
    pub fn start(api: &Api, scope: &Scope) -> Standby {
        let mut watches = Watches::new(api.clone(), scope.clone());
        watches.start(KINDS);
        Standby { watches, objects: FxHashMap::default(), in_step: Vec::new(), seen: 0 }
    }

    /// Keeps up until it is dropped. Whoever asks for a look gets none.
    pub async fn keep_up(&mut self, askers: &mut Askers, is_warm: &AtomicBool) {
        loop {
            tokio::select! {
                biased;
                Some(changes) = self.watches.changes.recv() => self.take(changes),
                Some(_) = askers.recv() => {}
            }
            is_warm.store(self.is_in_step(), Ordering::Relaxed);
        }
    }

    fn is_in_step(&self) -> bool {
        KINDS.iter().all(|kind| self.in_step.contains(kind))
    }

    fn take(&mut self, changes: Vec<Change>) {
        for change in changes {
            match change {
                Change::Applied(object) => {
                    let version = object.resource_version.parse().ok().filter(|_| object.key.kind == Kind::Pod);
                    self.seen = self.seen.max(version.unwrap_or(0));
                    self.objects.insert(object.key.clone(), object);
                }
                Change::Deleted(key) => drop(self.objects.remove(&key)),
                Change::InStep(kind, listed) => {
                    self.objects.retain(|key, _| key.kind != kind || listed.contains(key));
                    self.in_step.push(kind);
                }
                Change::Broken { kind, .. } => self.in_step.retain(|other| *other != kind),
            }
        }
    }

    /// The watches, with what they have told so far. `None` unless they have shown every bind of the last leader's: a
    /// watch may lag, or be dead without a sign.
    pub async fn take_over(mut self, api: &Api, scope: &Scope, handover: Handover) -> Option<Watches> {
        let newest = match handover.newest_pod {
            Some(newest) => newest,
            None => timeout(LOOK_UP, newest_pod(api, scope)).await.ok()?.ok()?,
        };
        let catch_up = async {
            while self.seen < newest || !self.is_in_step() {
                let changes = self.watches.changes.recv().await?;
                self.take(changes);
            }
            Some(())
        };
        timeout(CATCH_UP, catch_up).await.ok()??;
        let listed = KINDS
            .map(|kind| Change::InStep(kind, self.objects.keys().filter(|key| key.kind == kind).cloned().collect()));
        self.watches.backlog = self.objects.into_values().map(Change::Applied).chain(listed).collect();
        Some(self.watches)
    }
}

/// The highest version among the pods that this scheduler may have bound. Over an old etcd, the server reads every pod
/// to answer, which takes seconds.
async fn newest_pod(api: &Api, scope: &Scope) -> Result<u64, Failure> {
    let by_name = scope.names().iter().map(|name| ("fieldSelector", format!("spec.schedulerName={name}")));
    let mut newest = 0;
    let is_claiming = matches!(scope, Scope::Cluster(served) if !served.kueue.is_empty());
    let claimed = is_claiming.then(|| ("labelSelector", closeranks_manifests::CLAIMED.to_owned()));
    for (key, selector) in Vec::from_iter(by_name.chain(claimed)) {
        let query = form_urlencoded::Serializer::new(String::new()).append_pair(key, &selector).finish();
        let body = api.get_metadata(&format!("{}?{query}", collection_path(Kind::Pod))).await?;
        let list: List = from_json(&body)?;
        let versions =
            list.items.iter().flatten().map(|item| item.metadata.resource_version.parse().unwrap_or(u64::MAX));
        newest = versions.fold(newest, u64::max);
    }
    Ok(newest)
}
