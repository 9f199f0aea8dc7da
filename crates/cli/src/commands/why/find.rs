//! From what a user typed to one gang.

use std::collections::BTreeSet;

use closeranks_engine::GangId;
use closeranks_engine::text::nearest;
use closeranks_manifests::{Index, Key, Kind, Object};

use crate::Error;
use crate::commands::cluster::scheduler_of;

/// kubectl's short names.
const SHORT: [(&str, &str); 6] = [
    ("JobSet", "js"),
    ("CronJob", "cj"),
    ("StatefulSet", "sts"),
    ("Deployment", "deploy"),
    ("LeaderWorkerSet", "lws"),
    ("Pod", "po"),
];
/// The kinds of gang that are not named after a kind of owner or group.
const OTHER_GANGS: [(&str, &str); 4] =
    [("VolcanoJob", "vcjob"), ("Application", "applications"), ("Gang", "gangs"), ("Pod", "pods")];
const CHOICES_SHOWN: usize = 10;

pub struct Query {
    kind: Option<&'static str>,
    name: String,
}

/// An object of the name that was asked for, whose pods are another scheduler's.
pub struct Foreign {
    pub id: GangId,
    pub scheduler: String,
}

pub enum Found {
    /// At least one. An owner may have several.
    Gangs(Vec<GangId>),
    Foreign(Foreign),
}

impl Query {
    pub fn parse(text: &str) -> Result<Query, Error> {
        let (word, name) = text.split_once('/').map_or((None, text), |(word, name)| (Some(word), name));
        if name.is_empty() || name.contains('/') {
            return Err(Error::Usage(format!("`{text}` is neither NAME nor KIND/NAME, such as job/train")));
        }
        let kind = word.map(|word| {
            // kubectl prints and takes `job.batch/train`.
            let bare = word.split('.').next().unwrap_or(word).to_lowercase();
            let means = |&(kind, plural): &(&str, &str)| {
                kind.eq_ignore_ascii_case(&bare) || plural == bare || SHORT.contains(&(kind, &bare))
            };
            kinds().find(means).map(|(kind, _)| kind).ok_or_else(|| {
                let words: Vec<_> = kinds().map(|(kind, _)| kind.to_lowercase()).collect();
                let hint = match nearest(&bare, words.iter().map(String::as_str)) {
                    Some(meant) => format!("did you mean `{meant}/{name}`?"),
                    None => format!("the kinds are {}; for a namespace, write `{name} -n {word}`", words.join(", ")),
                };
                Error::Usage(format!("`{word}` is not a kind of workload that closeranks knows\nhint: {hint}"))
            })
        });
        Ok(Query { kind: kind.transpose()?, name: name.to_owned() })
    }

    fn allows(&self, kind: &str) -> bool {
        self.kind.is_none_or(|wanted| wanted == kind)
    }

    /// The index keeps nothing of other schedulers' work, so that is looked for as it is read.
    pub fn foreign(&self, object: &Object, json: &str, served: &[String]) -> Option<Foreign> {
        let Key { kind, namespace, name } = &object.key;
        if **name != *self.name || !self.allows(kind.name()) {
            return None;
        }
        let scheduler = scheduler_of(*kind, &serde_json::from_str(json).ok()?)?;
        let id = GangId { kind: kind.name().into(), namespace: namespace.clone(), name: name.clone() };
        (!served.contains(&scheduler)).then_some(Foreign { id, scheduler })
    }

    /// With no namespace, as for files, `default` comes first and then all others.
    pub fn find(&self, index: &Index, namespace: Option<&str>, mut foreign: Vec<Foreign>) -> Result<Found, Error> {
        let home = namespace.unwrap_or("default");
        let mut found = self.matches(index, home);
        if let Some(at) = foreign.iter().position(|one| *one.id.namespace == *home).filter(|_| found.is_empty()) {
            return Ok(Found::Foreign(foreign.swap_remove(at)));
        }
        let namespaces: BTreeSet<_> = index.world().gangs().map(|gang| &gang.id.namespace).collect();
        let elsewhere = || namespaces.iter().flat_map(|other| self.matches(index, other));
        if found.is_empty() && namespace.is_none() {
            found.extend(elsewhere());
        }
        match &found[..] {
            [only] => Ok(Found::Gangs(only.clone())),
            [] => Err(self.not_found(
                index,
                namespace,
                elsewhere().flatten().chain(foreign.into_iter().map(|one| one.id)).collect(),
            )),
            several => {
                Err(Error::Usage(format!("`{}` could mean any of these:{}", self.name, choices(&several.concat()))))
            }
        }
    }

    /// The gangs of each thing of that name: a gang, an owner or a pod.
    fn matches(&self, index: &Index, namespace: &str) -> Vec<Vec<GangId>> {
        let key = |kind| Key { kind, namespace: namespace.into(), name: self.name.as_str().into() };
        let named = kinds().filter(|(kind, _)| self.allows(kind));
        let named = named.map(|(kind, _)| GangId { kind: kind.into(), ..key(Kind::Pod).gang() });
        let mut found: Vec<_> = named.filter(|id| index.roster(id).is_some()).map(|id| vec![id]).collect();
        let owners = Kind::all().filter(|kind| kind.is_workload() && self.allows(kind.name()));
        let of_pod = index.pod(&key(Kind::Pod)).and_then(|pod| pod.member.as_ref()).filter(|_| self.allows("Pod"));
        for gangs in owners.map(|kind| index.gangs_of(&key(kind))).chain(of_pod.map(|it| vec![it.gang.clone()])) {
            if !gangs.is_empty() && !found.contains(&gangs) {
                found.push(gangs);
            }
        }
        found
    }

    fn not_found(&self, index: &Index, namespace: Option<&str>, elsewhere: Vec<GangId>) -> Error {
        let home = namespace.unwrap_or("default");
        let owners = Kind::all().filter(|kind| kind.is_workload() && self.allows(kind.name()));
        let mut keys = owners.map(|kind| Key { kind, namespace: home.into(), name: self.name.as_str().into() });
        if let Some(key) = keys.find(|key| index.has_object(key)) {
            return Error::Usage(format!("{key} has no pods for closeranks to place now"));
        }
        let place = namespace.map_or("the input".to_owned(), |namespace| format!("namespace {namespace}"));
        let message = format!("{place} has no {} called `{}`", self.kind.unwrap_or("workload or pod"), self.name);
        let here = || index.world().gangs().filter(|gang| namespace.is_none_or(|home| *gang.id.namespace == *home));
        let pods = here().filter_map(|gang| index.roster(&gang.id)).flat_map(|roster| roster.pods());
        let hint = match nearest(&self.name, here().map(|gang| &*gang.id.name)) {
            _ if !elsewhere.is_empty() => format!("\nhint: another namespace has one:{}", choices(&elsewhere)),
            Some(meant) => {
                let ids: Vec<_> = here().map(|gang| gang.id.clone()).filter(|id| *id.name == *meant).collect();
                format!("\nhint: did you mean this?{}", choices(&ids))
            }
            None => nearest(&self.name, pods.map(|(pod, _)| &*pod.key.name))
                .map_or(String::new(), |meant| format!("\nhint: did you mean the pod `{meant}`?")),
        };
        Error::Usage(message + &hint)
    }
}

/// Each kind of gang or owner, with its plural.
fn kinds() -> impl Iterator<Item = (&'static str, &'static str)> {
    let of_groups = |kind: &Kind| matches!(kind, Kind::Group(_)) && kind.name() != Kind::Job.name();
    let known = Kind::all().filter(move |kind| kind.is_workload() || of_groups(kind));
    let mut all: Vec<_> = known.map(|kind| (kind.name(), kind.plural())).chain(OTHER_GANGS).collect();
    let mut seen = BTreeSet::new();
    all.retain(|&(kind, _)| seen.insert(kind));
    all.into_iter()
}

/// A command line for each.
fn choices(ids: &[GangId]) -> String {
    let line = |id: &GangId| {
        format!("\n  {} why {}/{} -n {}", crate::program(), id.kind.to_lowercase(), id.name, id.namespace)
    };
    let rest = ids.len().checked_sub(CHOICES_SHOWN).filter(|&rest| rest > 0).map(|rest| format!("\n  and {rest} more"));
    ids.iter().take(CHOICES_SHOWN).map(line).chain(rest).collect()
}
