//! Fills an index from files, and remembers where things were written so that reasons can point at them.

use std::collections::BTreeMap;
use std::path::Path;

use closeranks_documents::{Document, Error, Location, Warning, printable, read_path_with, read_str};
use closeranks_engine::text::nearest;
use closeranks_engine::{GangId, Reason};
use rustc_hash::FxHashMap;
use serde::de::DeserializeOwned;

use crate::index::Index;
use crate::kind::{Key, Kind, group_of};
use crate::reader::{Content, Reader, Scope, Source};

const OWN_GROUP: &str = "closeranks.dev";
/// Kinds that make pods but are not read yet. Leaving one out in silence would look like a verdict on it.
const UNREAD_WORKLOADS: [&str; 13] = [
    "CronJob",
    "Deployment",
    "Job",
    "LeaderWorkerSet",
    "MPIJob",
    "PodCliqueSet",
    "PodGang",
    "RayCluster",
    "RayJob",
    "RayService",
    "StatefulSet",
    "TFJob",
    "TrainJob",
];

/// Where a gang was described.
struct Origin {
    object: Location,
    /// Each annotation or label that states a rule, with its value.
    rules: Vec<(String, String, Location)>,
}

pub struct Loader {
    pub index: Index,
    pub warnings: Vec<Warning>,
    reader: Reader,
    seen: FxHashMap<Key, Location>,
    origins: FxHashMap<GangId, Origin>,
    /// For each kind that is not read, how many there were and where the first is.
    skipped: BTreeMap<String, (usize, Location)>,
}

struct Positioned<'a, 'd> {
    document: &'a Document<'d>,
    warnings: &'a mut Vec<Warning>,
}

impl Source for Positioned<'_, '_> {
    type Error = Error;

    fn parse<T: DeserializeOwned>(&mut self) -> Result<T, Error> {
        self.document.parse(self.warnings)
    }
}

impl Default for Loader {
    fn default() -> Self {
        Loader {
            index: Index::new(Scope::Files),
            warnings: Vec::new(),
            reader: Reader::new(Scope::Files),
            seen: FxHashMap::default(),
            origins: FxHashMap::default(),
            skipped: BTreeMap::new(),
        }
    }
}

impl Loader {
    /// A file, a folder, or `-` for standard input.
    pub fn read_path(&mut self, path: &Path) -> Result<(), Error> {
        let mut passed_over = Vec::new();
        let outcome =
            read_path_with(path, &mut |document| self.add(&document), &mut |warning| passed_over.push(warning));
        self.warnings.extend(passed_over);
        outcome
    }

    pub fn read_str(&mut self, name: &str, text: &str) -> Result<(), Error> {
        read_str(name, text, &mut |document| self.add(&document))
    }

    /// One warning for each kind of workload that was left out.
    pub fn unread_workloads(&self) -> impl Iterator<Item = Warning> {
        self.skipped.iter().map(|(kind, (count, location))| Warning {
            location: location.clone(),
            message: format!(
                "{kind} is not a kind that is planned yet; {count} left out, though their running pods count as load"
            ),
        })
    }

    /// The line that a gang's reason is about, or failing that its object's.
    pub fn locate(&self, id: &GangId, reason: Option<&Reason>) -> Option<&Location> {
        let origin = self.origins.get(id)?;
        let culprit = reason.and_then(Reason::culprit).filter(|culprit| !culprit.is_empty());
        let rule = culprit.and_then(|culprit| {
            let exact = origin.rules.iter().find(|(key, value, _)| key == culprit || value.trim() == culprit);
            exact.or_else(|| origin.rules.iter().find(|(_, value, _)| value.contains(culprit)))
        });
        Some(rule.map_or(&origin.object, |(_, _, location)| location))
    }

    fn add(&mut self, document: &Document) -> Result<(), Error> {
        let Some(kind) = Kind::find(document.api_version(), document.kind()) else { return self.skip(document) };
        if kind.group() == OWN_GROUP && document.api_version() != kind.api_version() {
            let message = format!("this version is not known; did you mean `{}`?", kind.api_version());
            return Err(Error::at(document.locate(&["apiVersion"]), message));
        }
        let mut object = self.reader.read(kind, &mut Positioned { document, warnings: &mut self.warnings })?;
        if object.key.name.is_empty() {
            return Err(Error::at(
                document.locate(&["metadata"]),
                format!("this {} has no metadata.name", kind.name()),
            ));
        }
        let location = document.location();
        // Objects that leave their name to the API server are all distinct.
        if object.key.name.ends_with('-') {
            let stem = object.key.name.clone();
            let numbered = (1..).map(|number| Key { name: format!("{stem}{number}").into(), ..object.key.clone() });
            let key = numbered.into_iter().find(|key| !self.seen.contains_key(key)).unwrap_or(object.key.clone());
            object.rename(key);
        }
        if let Some(earlier) = self.seen.insert(object.key.clone(), location.clone()) {
            let message = format!("{} is also at {earlier}; this one replaces it", printable(&object.key.to_string()));
            self.warnings.push(Warning { location: location.clone(), message });
        }

        let Key { namespace, name, .. } = object.key.clone();
        let gang = match &object.content {
            Content::Topology(declared) if let Err(why) = &declared.levels => {
                let message = format!("Topology `{name}` is invalid: {why}");
                return Err(Error::at(document.locate(&["spec", "levels"]), message));
            }
            Content::Workload(_) => Some((GangId { name, namespace, kind: kind.name().into() }, true)),
            Content::Pod(pod) if pod.is_unbound() => pod.member.as_ref().map(|member| (member.gang.clone(), false)),
            _ => None,
        };
        if let Some((id, is_owner)) = gang {
            let rules = document.find_entries(&|key| key.contains('/') || key.starts_with("min") || key == "hostPort");
            let origin =
                self.origins.entry(id).or_insert_with(|| Origin { object: location.clone(), rules: Vec::new() });
            if is_owner {
                origin.object = location;
                origin.rules.splice(..0, rules);
            } else {
                origin
                    .rules
                    .extend(rules.into_iter().filter(|(key, ..)| key.contains("closerank") || key.starts_with("kai.")));
            }
        }
        self.index.apply(object);
        Ok(())
    }

    /// A kind that is not read is fine, unless it is evidently a slip for one that is.
    fn skip(&mut self, document: &Document) -> Result<(), Error> {
        let (api_version, name) = (document.api_version(), document.kind());
        let group = group_of(api_version);
        let in_group = || Kind::ALL.into_iter().filter(|kind| kind.group() == group).map(Kind::name);
        let misspelt = nearest(name, in_group());
        if let Some(meant) = misspelt {
            let message = format!("`{api_version}` has no kind `{name}`; did you mean `{meant}`?");
            return Err(Error::at(document.locate(&["kind"]), message));
        }
        let same_name = || Kind::ALL.into_iter().filter(|kind| kind.name() == name);
        let close =
            nearest(group, same_name().map(Kind::group)).and_then(|near| same_name().find(|kind| kind.group() == near));
        // Groups without a dot are Kubernetes' own, where each of these kinds has just one home.
        if let Some(meant) = close.or_else(|| same_name().next().filter(|_| !group.contains('.'))) {
            let message = format!("`{api_version}` has no kind `{name}`; did you mean `{}`?", meant.api_version());
            return Err(Error::at(document.locate(&["apiVersion"]), message));
        }
        if group == OWN_GROUP {
            let message = format!("the kind `{}` is not supported yet, so it has no effect", printable(name));
            self.warnings.push(Warning { location: document.locate(&["kind"]), message });
        } else if UNREAD_WORKLOADS.contains(&name) {
            let kind = printable(&format!("{name} ({api_version})")).to_string();
            self.skipped.entry(kind).or_insert_with(|| (0, document.location())).0 += 1;
        }
        Ok(())
    }
}
