//! Fills an index from files, and remembers where things were written so that reasons can point at them.

mod devices;
mod groups;
mod kinds;
mod misplaced;
mod owners;
mod policies;
mod sharing;
mod vocabulary;

use std::cell::OnceCell;
use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use closeranks_documents::{Document, Error, Location, Warning, printable, read_path_with, read_str};
use closeranks_engine::text::counted;
use closeranks_engine::{Gang, GangId, HOST_LABEL, MemberState, Name, Reason};
use rustc_hash::{FxHashMap, FxHashSet};
use serde::de::DeserializeOwned;

use self::kinds::{OWN_GROUP, Unread};
use self::vocabulary::Vocabulary;
use crate::index::Index;
use crate::kind::{Key, Kind};
use crate::lint::Notes;
use crate::reader::{Content, Object, Reader, Source};
use crate::rules::clipped;
use crate::scope::Scope;
use crate::template::BLAMED_FIELDS;

/// Kubernetes' own limit on a name, and so on a namespace.
const LONGEST_NAME: usize = 253;
/// The most pods that the unfinished workloads of one input may declare. Each costs memory, though it is never written.
const MAX_DECLARED_PODS: usize = 2_000_000;
/// How many kinds of pod in one gang are searched for slips.
const SHAPES_EXAMINED: usize = 8;

/// The fields of owners and groups that a reason or a finding may be about.
const OWNERS_FIELDS: [&str; 13] = [
    "subGroups",
    "parent",
    "subGroupPolicy",
    "partitionPolicy",
    "dependsOn",
    "tasks",
    "podgroups",
    "podGroupNames",
    "schedulingPolicy",
    "schedulerName",
    "networkTopology",
    "topologyConstraint",
    "subGroupSize",
];

/// Where a gang was described.
struct Origin {
    object: Location,
    /// Each annotation, label or field that a reason may be about, with its value.
    rules: Vec<(String, String, Location)>,
}

impl Origin {
    /// The entry that has this key, or that states it as a rule's value.
    fn rule(&self, culprit: &str) -> Option<&Location> {
        let names_it = |value: &str| value.split([',', '@']).any(|word| word.trim() == culprit);
        let is_key = |key: &str| key == culprit || key.strip_prefix("closeranks.dev/") == Some(culprit);
        let by_key = self.rules.iter().find(|(key, ..)| is_key(key));
        let by_value = || {
            self.rules.iter().find(|(key, value, _)| (states_rule(key) || key == "schedulerName") && names_it(value))
        };
        by_key.or_else(by_value).map(|(.., location)| location)
    }
}

pub struct Loader {
    pub index: Index,
    pub warnings: Vec<Warning>,
    /// Set to gather what [`lint`](crate::lint) needs.
    pub notes: Option<Notes>,
    reader: Reader,
    seen: FxHashMap<Key, Location>,
    origins: FxHashMap<GangId, Origin>,
    /// For each kind that is not read, how many there were and where the first is.
    skipped: BTreeMap<String, (usize, Location)>,
    /// How many objects have had a name made from each `generateName`.
    generated: FxHashMap<Key, usize>,
    /// The workloads that have finished.
    ended: FxHashSet<Key>,
    declared_pods: usize,
    /// The node label of each level of each Topology.
    level_labels: BTreeMap<Key, Vec<(Name, Location)>>,
    /// Where the spec of each Queue is.
    queues: FxHashMap<Name, Location>,
    /// The first running pod seen on each node.
    occupied: FxHashMap<Name, Location>,
    /// Made when first asked for, and again after more is read.
    vocabulary: OnceCell<Vocabulary>,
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
            notes: None,
            reader: Reader::new(Scope::Files),
            seen: FxHashMap::default(),
            origins: FxHashMap::default(),
            skipped: BTreeMap::new(),
            generated: FxHashMap::default(),
            ended: FxHashSet::default(),
            declared_pods: 0,
            level_labels: BTreeMap::new(),
            queues: FxHashMap::default(),
            occupied: FxHashMap::default(),
            vocabulary: OnceCell::new(),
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

    /// Takes an object that was read from a cluster. Read with [`Scope::Cluster`], other schedulers' work is mere load.
    ///
    /// An object of the same name in a file that is read later replaces it.
    pub fn add_object(&mut self, object: Object) {
        match &object.content {
            Content::Node(..) => drop(self.vocabulary.take()),
            Content::Owner(declaration) => self.note_ended(&object.key, declaration),
            _ => {}
        }
        self.index.apply(object);
    }

    /// What can be said only once all is read: the kinds of workload left out, missing nodes and levels, and invalid queues.
    pub fn closing_warnings(&self) -> impl Iterator<Item = Warning> {
        let unread = self.skipped.iter().map(|(kind, (count, location))| Warning {
            location: location.clone(),
            message: format!(
                "{kind} is not a kind that is planned yet; {count} left out, though their running pods count as load; \
                 a kind of your own can be described with --kinds"
            ),
        });
        let levels = self.level_labels.values().flatten().filter(|_| self.index.node_count() > 0);
        unread.chain(self.missing_nodes()).chain(self.queue_warnings()).chain(levels.filter_map(|(label, location)| {
            Some(Warning { location: location.clone(), message: self.vocabulary().lacks_label(label)? })
        }))
    }

    fn missing_nodes(&self) -> Option<Warning> {
        let missing = self.occupied.iter().filter(|(node, _)| self.index.world().node(node).is_none());
        let (node, location) =
            missing.clone().min_by_key(|&(_, location)| location).filter(|_| self.index.node_count() > 0)?;
        let others = match missing.count() - 1 {
            0 => String::new(),
            more => format!(", like {} that pods run on", counted(more as u64, "other")),
        };
        let message = format!("this pod's node `{}` is not in the input{others}", clipped(node));
        Some(Warning { location: location.clone(), message })
    }

    /// The resources and labels that a gang's unplaced pods ask for and no node has, with near matches.
    pub fn slips(&self, gang: &Gang) -> Vec<String> {
        let pending = gang.members.iter().filter(|member| member.state == MemberState::Pending);
        let mut shapes: Vec<_> = pending.map(|member| &member.shape).collect();
        shapes.dedup();
        let slips = shapes.into_iter().take(SHAPES_EXAMINED).filter_map(|shape| self.vocabulary().lacks(shape));
        slips.collect::<BTreeSet<_>>().into_iter().collect()
    }

    /// The line that a gang's reason is about, or failing that its object's.
    pub fn locate(&self, id: &GangId, reason: Option<&Reason>) -> Option<&Location> {
        let culprit = reason.and_then(Reason::culprit).filter(|culprit| !culprit.is_empty());
        let origin = self.origin(id, culprit)?;
        Some(culprit.and_then(|culprit| origin.rule(culprit)).unwrap_or(&origin.object))
    }

    /// The same for the first of these words that is a culprit, or a part of a key.
    pub(crate) fn locate_any(&self, id: &GangId, words: &[Name]) -> Option<&Location> {
        let near = |word: &Name| {
            let origin = self.origin(id, Some(word)).filter(|_| !word.is_empty())?;
            origin
                .rule(word)
                .or_else(|| origin.rules.iter().find(|(key, ..)| key.contains(&**word)).map(|rule| &rule.2))
        };
        words.iter().find_map(near).or_else(|| self.locate(id, None))
    }

    fn vocabulary(&self) -> &Vocabulary {
        self.vocabulary.get_or_init(|| Vocabulary::of(self.index.nodes()))
    }

    fn add(&mut self, document: &Document) -> Result<(), Error> {
        self.notes.iter_mut().for_each(|notes| notes.take(document));
        let Some(kind) = Kind::find(document.api_version(), document.kind()) else { return self.skip(document) };
        // Charts that are rendered without a cluster still write budgets in their old version.
        let is_known = kind.versions().contains(&document.api_version()) || document.api_version() == "policy/v1beta1";
        if (kind.group() == OWN_GROUP || !kind.is_custom()) && !is_known {
            let message = format!("this version is not known; did you mean `{}`?", kind.api_version());
            return Err(Error::at(document.locate(&["apiVersion"]), message));
        }
        let mut object = self.reader.read(kind, &mut Positioned { document, warnings: &mut self.warnings })?;
        self.settle_name(&mut object, document)?;
        if let Some(earlier) = self.seen.insert(object.key.clone(), document.location()) {
            let message = format!("{} is also at {earlier}; this one replaces it", printable(&object.key.to_string()));
            self.warnings.push(Warning { location: document.location(), message });
        }

        let name = object.key.name.clone();
        match &mut object.content {
            Content::Node(..) => drop(self.vocabulary.take()),
            Content::Topology(declared) => {
                let topology = declared.levels.as_ref().map_err(|why| {
                    Error::at(document.locate(&["spec", "levels"]), format!("Topology `{name}` is invalid: {why}"))
                })?;
                let levels = topology.levels().iter().enumerate().filter(|(_, level)| &*level.label != HOST_LABEL);
                let labels = levels.map(|(at, level)| {
                    (level.label.clone(), document.locate(&["spec", "levels", &at.to_string(), "nodeLabel"]))
                });
                self.level_labels.insert(object.key.clone(), labels.collect());
            }
            Content::Owner(declaration) => self.note_owner(&object.key, declaration, document)?,
            Content::Group(record) => self.note_group(&object.key, record, document)?,
            Content::Policy(record) => self.note_policy(&object.key, record, document)?,
            Content::Device(record) => self.note_device(record, document),
            Content::Pod(pod) if pod.is_unbound() => {
                if let Some(member) = &pod.member {
                    if !self.origins.contains_key(&member.gang) {
                        self.declare(member.stated_size(), document)?;
                    }
                    self.describe(member.gang.clone(), kind, document);
                }
            }
            Content::Pod(pod) => {
                if let Some(node) = pod.holder().filter(|node| !self.occupied.contains_key(*node)) {
                    self.occupied.insert(node.clone(), document.locate(&["spec", "nodeName"]));
                }
            }
            Content::Queue(_) | Content::Record(_) | Content::Budget(_) => self.note_sharing(&object, document),
            Content::Nothing | Content::Priority(_) | Content::Namespace(_) | Content::Storage(_) => {}
        }
        self.index.apply(object);
        Ok(())
    }

    fn settle_name(&mut self, object: &mut Object, document: &Document) -> Result<(), Error> {
        let key = &object.key;
        if key.name.is_empty() {
            let message = format!("this {} has no metadata.name", key.kind.name());
            return Err(Error::at(document.locate(&["metadata"]), message));
        }
        for (field, text) in [("name", &key.name), ("namespace", &key.namespace)] {
            if text.len() > LONGEST_NAME {
                let message = format!("the {field} `{}` is longer than {LONGEST_NAME} characters", clipped(text));
                return Err(Error::at(document.locate(&["metadata", field]), message));
            }
        }
        // Objects that leave their name to the API server are all distinct. No real name has a `#`.
        if object.is_unnamed {
            let count = self.generated.entry(key.clone()).or_default();
            *count += 1;
            object.rename(Key { name: format!("{}#{count}", key.name).into(), ..key.clone() });
        }
        Ok(())
    }

    fn declare(&mut self, pods: usize, document: &Document) -> Result<(), Error> {
        self.declared_pods += pods;
        if self.declared_pods > MAX_DECLARED_PODS {
            let message = format!("with this one, the workloads declare more than {MAX_DECLARED_PODS} pods in all");
            return Err(Error::at(document.location(), message));
        }
        Ok(())
    }

    /// Remembers where a gang's owner, or one of its pods, states what.
    fn describe(&mut self, id: GangId, kind: Kind, document: &Document) {
        self.warnings.extend(misplaced::find(kind, document));
        let origin =
            self.origins.entry(id).or_insert_with(|| Origin { object: document.location(), rules: Vec::new() });
        if kind == Kind::Pod {
            // The pods of a gang repeat one another, so the first stands for all but in the rules.
            let is_first = origin.rules.is_empty();
            origin
                .rules
                .extend(document.find_entries(&|key| if is_first { may_be_blamed(key) } else { states_rule(key) }));
        } else {
            origin.object = document.location();
            origin.rules.splice(..0, document.find_entries(&may_be_blamed));
        }
    }

    fn skip(&mut self, document: &Document) -> Result<(), Error> {
        match kinds::judge(document)? {
            // One that has an owner is part of another workload, which is the one to mention.
            Unread::Workload if document.keys_at(&["metadata", "ownerReferences", "*"]).is_empty() => {
                let kind = printable(&format!("{} ({})", document.kind(), clipped(document.api_version())));
                self.skipped.entry(kind).or_insert_with(|| (0, document.location())).0 += 1;
            }
            Unread::Workload | Unread::Unrelated => {}
        }
        Ok(())
    }
}

fn states_rule(key: &str) -> bool {
    ["closerank", "kai.", "kueue.", "volcano."].iter().any(|project| key.contains(project))
        || key.ends_with("TopologyLevel")
}

fn may_be_blamed(key: &str) -> bool {
    // kubectl's copy of the whole manifest is large, and never at fault.
    (key.contains('/') && !key.starts_with("kubectl.") && !key.starts_with("f:"))
        || states_rule(key)
        || ["min", "gpu-", "pod-group"].iter().any(|start| key.starts_with(start))
        || BLAMED_FIELDS.contains(&key)
        || OWNERS_FIELDS.contains(&key)
}
