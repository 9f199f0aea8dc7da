//! Keeps the cluster's Reservation objects equal to the index's records.
//!
//! A clearing is written ahead: its victims are not touched until [`Records::is_stored`]. So whenever a victim has
//! begun to leave, a new process finds out whose room that is and where the victim goes, and chooses no other.

use std::collections::BTreeMap;
use std::time::Duration;

use closeranks_engine::{Clearing, GangId, Name, Placement};
use closeranks_manifests::{Key, Kind, Roster, record_name};
use http::Method;
use rustc_hash::FxHashSet;
use serde_json::{Value, json};
use tokio::time::Instant;

use crate::api::{APPLY_PATCH, Api, Failure, JSON, collection_path};
use crate::context::{Context, Reply};

/// The annotation that lists the scheduler names of the instance that wrote a record.
const WRITER: &str = "closeranks.dev/scheduler-names";
const CONCURRENT: usize = 8;
/// So many other gangs are read before a clearing is stored, to see that they still exist.
const BYSTANDERS: usize = 7;
/// Failures in a row after which they are not, so that one tenant's trouble does not hold up another for long.
const BYSTANDER_TRIES: u32 = 9;
/// The records are worked out at most this often, unless a clearing waits for that.
const REFRESH: Duration = Duration::from_millis(250);
/// One that exists is rewritten at most this often, with the same exception.
const REWRITE: Duration = Duration::from_secs(5);
const LONGEST_RETRY: Duration = Duration::from_secs(5);
const AFTER_REFUSAL: Duration = Duration::from_secs(30);

#[derive(Default)]
struct Record {
    /// `None` is no object.
    wanted: Option<Value>,
    /// What the cluster is known to have, if that is known.
    stored: Option<Option<Value>>,
    /// The gang whose victims wait for the next write.
    awaited_by: Option<GangId>,
    in_flight: bool,
    not_before: Option<Instant>,
    failures: u32,
}

pub(crate) struct Answer {
    name: Name,
    sent: Option<Value>,
    awaited_by: Option<GangId>,
    outcome: Result<(), Failure>,
}

#[derive(Default)]
pub(crate) struct Records {
    /// The value of [`WRITER`].
    writer: String,
    records: BTreeMap<Name, Record>,
    /// Gangs whose clearings are not stored yet.
    unstored: FxHashSet<GangId>,
    refresh_at: Option<Instant>,
    in_flight: usize,
    has_warned: bool,
}

impl Records {
    pub fn new(scheduler_names: &[String]) -> Self {
        Records { writer: scheduler_names.join(","), ..Records::default() }
    }

    /// Whether the gang's clearing is in the cluster, or the cluster takes no records.
    pub fn is_stored(&self, gang: &GangId) -> bool {
        !self.unstored.contains(gang)
    }

    pub fn begun(&mut self, clearing: &Clearing) {
        if clearing.victims.is_empty() {
            return;
        }
        let homes = clearing.victims.iter().filter_map(|victim| victim.home.as_ref());
        for Placement { gang, .. } in homes.chain([&clearing.placement]) {
            self.unstored.insert(gang.clone());
            let record = self.records.entry(record_name(gang)).or_default();
            (record.awaited_by, record.not_before) = (Some(gang.clone()), None);
        }
        self.refresh_at = Some(Instant::now());
    }

    /// The records may have changed.
    pub fn touch(&mut self) {
        self.refresh_at.get_or_insert_with(|| Instant::now() + REFRESH);
    }

    /// The object exists. A write whose outcome was unknown may have landed after its deletion.
    pub fn seen(&mut self, name: &Name) {
        if let Some(record) = self.records.get_mut(name) {
            record.stored.take_if(|stored| stored.is_none());
        }
        self.touch();
    }

    /// The object is gone, or with `None`, any may be.
    pub fn lost(&mut self, name: Option<&Name>) {
        let concerned = self.records.iter_mut().filter(|(known, _)| name.is_none_or(|name| name == *known));
        concerned.for_each(|(_, record)| record.stored = name.map(|_| None));
        self.touch();
    }

    /// Starts the writes that are due, and returns when to look again.
    pub fn pump(&mut self, context: &Context) -> Option<Instant> {
        let now = Instant::now();
        if self.refresh_at.take_if(|at| *at <= now).is_some() {
            self.refresh(context);
        }
        let mut wake_at = self.refresh_at;
        for (name, record) in self.records.iter_mut().filter(|(_, record)| !record.in_flight) {
            let is_urgent = record.awaited_by.is_some();
            if !is_urgent && record.stored.as_ref() == Some(&record.wanted) {
                continue;
            }
            let may_hurry = record.failures == 0 && (is_urgent || record.wanted.is_none());
            if let Some(at) = record.not_before.filter(|&at| at > now && !may_hurry) {
                wake_at = Some(wake_at.map_or(at, |earlier| earlier.min(at)));
            } else if self.in_flight < CONCURRENT {
                (record.in_flight, self.in_flight) = (true, self.in_flight + 1);
                let bystanders = if record.failures < BYSTANDER_TRIES { BYSTANDERS } else { 0 };
                send(context, name.clone(), record.wanted.clone(), record.awaited_by.take(), bystanders);
            }
        }
        wake_at
    }

    fn refresh(&mut self, context: &Context) {
        let (mut wanted, seen) = (context.index.records(), context.index.stored_records());
        wanted.values_mut().for_each(|object| object["metadata"]["annotations"][WRITER] = json!(self.writer));
        for name in wanted.keys().chain(&seen) {
            self.records.entry(name.clone()).or_default();
        }
        self.records.retain(|name, record| {
            record.wanted = wanted.remove(name);
            // A late write may have made it again while the answer to its deletion was on the way.
            let is_overdue = record.failures == 0 && record.not_before.is_none_or(|at| at <= Instant::now());
            record.stored.take_if(|stored| stored.is_none() && is_overdue && seen.contains(name));
            let is_gone = record.stored == Some(None) && !seen.contains(name);
            record.wanted.is_some() || record.in_flight || record.awaited_by.is_some() || !is_gone
        });
    }

    pub fn on_reply(&mut self, Answer { name, sent, awaited_by, outcome }: Answer) {
        self.in_flight -= 1;
        let (record, now) = (self.records.entry(name.clone()).or_default(), Instant::now());
        record.in_flight = false;
        match outcome {
            Ok(()) => (record.stored, record.not_before, record.failures) = (Some(sent), Some(now + REWRITE), 0),
            Err(failure) if failure.is_refusal() => {
                if !std::mem::replace(&mut self.has_warned, true) {
                    tracing::warn!(
                        "cannot store the Reservation {name}, so held room will not survive a restart; \
                         install `closeranks crds` and deploy/rbac.yaml: {failure}"
                    );
                }
                (record.not_before, record.failures) = (Some(now + AFTER_REFUSAL), 1);
                // A role that may not delete a record would otherwise be asked for ever.
                record.stored = sent.is_none().then_some(None);
            }
            Err(failure) => {
                if record.failures == 0 {
                    tracing::warn!("cannot store the Reservation {name}, and will keep trying: {failure}");
                }
                record.not_before = Some(now + failure.delay(record.failures, LONGEST_RETRY));
                (record.stored, record.failures) = (None, record.failures + 1);
                record.awaited_by = record.awaited_by.take().or(awaited_by);
                return;
            }
        }
        // If the gang has a newer clearing, its victims wait for that one's write.
        if let Some(gang) = awaited_by.filter(|_| record.awaited_by.is_none()) {
            self.unstored.remove(&gang);
        }
    }
}

/// Whether a Reservation is that of an instance which serves none of these names. It is then neither read nor deleted.
pub(crate) fn is_foreign(json: &str, scheduler_names: &[String]) -> bool {
    let object: Value = serde_json::from_str(json).unwrap_or_default();
    let writer = object["metadata"]["annotations"][WRITER].as_str();
    writer.is_some_and(|names| !names.split(',').any(|name| scheduler_names.iter().any(|own| own == name)))
}

/// The object that a gang stands or falls with: its owner, or else a pod that waits.
struct Claimant {
    key: Key,
    version: &'static str,
    uid: Option<Name>,
}

impl Claimant {
    fn of(roster: Roster) -> Option<Claimant> {
        let owner =
            roster.handle().map(|it| Claimant { key: it.key.clone(), version: it.version, uid: it.uid.clone() });
        owner.or_else(|| {
            let (pod, _) = roster.members().find(|(pod, _)| pod.is_unbound())?;
            Some(Claimant { key: pod.key.clone(), version: Kind::Pod.api_version(), uid: Some(pod.uid.clone()) })
        })
    }

    /// `found` is the object of its name, or null.
    fn is_gone(&self, found: &Value) -> bool {
        let metadata = &found["metadata"];
        found.is_null()
            || metadata["deletionTimestamp"].is_string()
            || self.uid.as_ref().is_some_and(|uid| metadata["uid"] != **uid)
    }

    /// A watch may lag by a minute or more, and no work should be stopped for a job that is gone.
    async fn confirm(self, api: &Api) -> Result<(), Failure> {
        match api.find_object(self.version, &self.key).await {
            Ok(found) if self.is_gone(&found) => {
                Err(Failure::Status { code: 410, message: format!("{} is gone", self.key), retry_after: None })
            }
            Err(failure) if !failure.is_refusal() => Err(failure),
            _ => Ok(()),
        }
    }
}

fn send(context: &Context, name: Name, object: Option<Value>, awaited_by: Option<GangId>, bystanders: usize) {
    let path = format!("{}/{name}", collection_path(Kind::Reservation));
    // If a job's pods are seen to go before its deletion is, its nodes are kept, and victims may be stopped in their stead.
    let others = || context.index.vacant_gangs().into_iter().take(bystanders);
    let gangs = awaited_by.iter().flat_map(|gang| [gang].into_iter().chain(others()));
    let claimants = gangs.filter_map(|gang| Claimant::of(context.index.roster(gang)?)).collect();
    context.spawn(|api| async move {
        let outcome = match &object {
            Some(object) => store(&api, &path, object, claimants).await,
            None => match api.write(Method::DELETE, &path, JSON, &json!({})).await {
                Err(failure) if failure.code() != Some(404) => Err(failure),
                _ => Ok(()),
            },
        };
        Reply::Record(Box::new(Answer { name, sent: object, awaited_by, outcome }))
    });
}

async fn store(api: &Api, path: &str, object: &Value, claimants: Vec<Claimant>) -> Result<(), Failure> {
    for claimant in claimants {
        claimant.confirm(api).await?;
    }
    api.write(Method::PATCH, &format!("{path}?fieldManager=closeranks&force=true"), APPLY_PATCH, object).await.map(drop)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_claimant_is_gone_once_it_is_missing_replaced_or_being_deleted() {
        let key = Key { kind: Kind::Job, namespace: "default".into(), name: "train".into() };
        let claimant = Claimant { key, version: "batch/v1", uid: Some("first".into()) };
        let found = [
            json!({"metadata": {"uid": "first"}}),
            json!({"metadata": {"uid": "first", "deletionTimestamp": "2030-01-01T00:00:00Z"}}),
            json!({"metadata": {"uid": "second"}}),
            Value::Null,
        ];
        assert_eq!(found.map(|found| claimant.is_gone(&found)), [false, true, true, true]);
    }
}
