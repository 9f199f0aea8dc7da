//! Finds rules that would enforce nothing, or can never hold.
//!
//! [`keys`] and [`owners`] look at each object as it is written. [`gangs`] looks at what it has become, and [`remedies`]
//! adds a fix to what reading and planning say anyway.

mod exclusives;
mod gangs;
mod keys;
mod owners;
mod ranks;
mod remedies;

use std::collections::{BTreeMap, BTreeSet};

use closeranks_documents::{Document, Location, Warning};
use closeranks_engine::{GangId, Name};
use serde_json::Value;

use crate::files::Loader;
use crate::kind::{Key, Kind};

/// What kind of trouble a finding is. The names never change.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Code {
    Misspelt,
    WrongObject,
    WrongScheduler,
    Malformed,
    Unsupported,
    MissingQueue,
    QueueRefuses,
    MissingObject,
    UnknownLevel,
    UnlabelledLevel,
    SegmentTooLarge,
    NeverFits,
    NotOneGang,
    MinimumTooLow,
    OutOfStep,
    Fragile,
    NoEffect,
}

#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Finding {
    pub location: Location,
    pub code: Code,
    /// The object that it is in.
    pub object: Option<GangId>,
    pub message: String,
    pub fix: String,
}

/// A finding that has yet to be given its object and position.
struct Flaw {
    code: Code,
    /// Words to look for in the keys, and then in the values, of the object's rules. The first that is found counts.
    near: Vec<Name>,
    message: String,
    fix: String,
}

impl Flaw {
    fn new(code: Code, near: &[&str], message: impl Into<String>, fix: impl Into<String>) -> Flaw {
        Flaw { code, near: near.iter().map(|&word| word.into()).collect(), message: message.into(), fix: fix.into() }
    }
}

/// What is gathered while objects are read.
#[derive(Default)]
pub struct Notes {
    findings: Vec<Finding>,
    /// Those that count only if their object turns out to be closeranks' business.
    if_ours: Vec<Finding>,
    exclusives: Vec<(Location, exclusives::Demand)>,
    /// Every object, by where it begins.
    objects: BTreeMap<Location, GangId>,
}

impl Notes {
    pub(crate) fn take(&mut self, document: &Document) {
        let Ok(object) = document.parse::<Value>(&mut Vec::new()) else { return };
        let kind = Kind::find(document.api_version(), document.kind());
        let text = |field: &str| object["metadata"][field].as_str().filter(|text| !text.is_empty());
        let namespace = text("namespace").unwrap_or(if kind.is_some_and(Kind::is_namespaced) { "default" } else { "" });
        let name = text("name").or(text("generateName")).unwrap_or_default();
        let id = GangId { kind: document.kind().into(), namespace: namespace.into(), name: name.into() };
        self.objects.insert(document.location(), id.clone());
        // What a controller has made repeats its owner, which is where the fix goes.
        if object["metadata"]["ownerReferences"][0].is_object() {
            return;
        }
        let place = |(path, flaw): (Vec<String>, Flaw)| Finding {
            location: document.locate(&Vec::from_iter(path.iter().map(String::as_str))),
            code: flaw.code,
            object: Some(id.clone()),
            message: flaw.message,
            fix: flaw.fix,
        };
        self.findings.extend(keys::find(document.api_version(), document.kind(), &object).into_iter().map(place));
        for (path, demand) in kind.into_iter().flat_map(|kind| exclusives::demands(kind, &object)) {
            self.exclusives.push((document.locate(&Vec::from_iter(path.iter().map(String::as_str))), demand));
        }
        self.if_ours.extend(kind.into_iter().flat_map(|kind| owners::find(kind, &object)).map(place));
    }

    fn object_at(&self, location: &Location) -> Option<&GangId> {
        self.objects.range(..=location).next_back().filter(|(start, _)| start.file == location.file).map(|(_, id)| id)
    }
}

/// What the input is silent on, and so cannot be judged.
#[derive(Clone, Copy)]
struct Blind {
    nodes: bool,
    levels: bool,
    queues: bool,
}

/// Words on what was not checked.
struct Gaps {
    is_cluster: bool,
    notes: BTreeSet<String>,
}

impl Gaps {
    /// Whether this warning is about what files leave out, and so no finding.
    fn takes(&mut self, warning: &str) -> bool {
        let gap = remedies::gap_in_files(warning).filter(|_| !self.is_cluster);
        let gap = gap.or(warning.contains("is not a kind that is planned").then_some(warning));
        self.notes.extend(gap.map(String::from));
        gap.is_some()
    }
}

/// In the order of the input, and then notes on what could not be checked. `served` are the scheduler names that
/// closeranks answers to. The loader must have had [`Notes`] since before it read anything.
pub fn findings(loader: &mut Loader, served: &[String], is_cluster: bool) -> (Vec<Finding>, BTreeSet<String>) {
    let notes = loader.notes.take().unwrap_or_default();
    let has = |kinds: &[&str]| loader.index.keys().any(|Key { kind, .. }| kinds.contains(&kind.name()));
    let nodes = loader.index.node_count() == 0;
    let (levels, queues) = (nodes && !has(&["Topology", "HyperNode"]), nodes && !has(&["Queue", "LocalQueue"]));
    let blind = Blind { nodes, levels, queues };
    let mut gaps = Gaps { is_cluster, notes: BTreeSet::new() };
    if nodes {
        let unchecked = [(nodes, "sizes"), (levels, "levels"), (queues, "queues")];
        let unchecked = Vec::from_iter(unchecked.into_iter().filter(|part| part.0).map(|part| part.1)).join(", ");
        gaps.notes
            .insert(format!("the input has no Node, so these were not checked: {unchecked}; add --live or a dump"));
    }

    let (mut found, ours) = gangs::find(loader, served, blind, &mut gaps);
    for (location, demand) in notes.exclusives.iter().filter(|_| !nodes) {
        let Some(Flaw { code, message, fix, .. }) = demand.judge(&loader.index) else { continue };
        found.retain(|it| it.code != Code::NeverFits || notes.object_at(&it.location) != notes.object_at(location));
        found.push(Finding { location: location.clone(), code, object: None, message, fix });
    }
    let ours = BTreeSet::from_iter(ours.iter().filter_map(|location| notes.object_at(location)));
    let is_ours = |finding: &&Finding| finding.object.as_ref().is_some_and(|object| ours.contains(object));
    found.extend(notes.findings.iter().chain(notes.if_ours.iter().filter(is_ours)).cloned());
    for Warning { location, message } in loader.warnings.iter().cloned().chain(loader.closing_warnings()) {
        let finding = |Flaw { code, message, fix, .. }| Finding { location, code, object: None, message, fix };
        if !gaps.takes(&message) {
            found.extend(remedies::of_warning(&message).map(finding));
        }
    }
    for finding in &mut found {
        finding.object = notes.object_at(&finding.location).cloned();
        let named = finding.object.as_ref().map(|object| format!("{} {}: ", object.kind, object.name));
        if let Some(rest) = named.and_then(|named| finding.message.strip_prefix(&named)) {
            finding.message = rest.to_owned();
        }
    }
    found.sort();
    // The gangs of one owner repeat each other, and a key that is misspelt or misplaced has nothing more to answer for.
    found.dedup_by(|next, first| {
        next.location == first.location
            && (first.code <= Code::WrongObject && next.code <= Code::Malformed
                || (next.code, &next.fix) == (first.code, &first.fix))
    });
    (found, gaps.notes)
}
