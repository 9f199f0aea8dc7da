//! The file in which a site describes kinds of its own.

use std::path::Path;
use std::sync::OnceLock;

use closeranks_documents::{Document, Error, Location, read_path, read_str};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::super::Start;
use crate::kind::{Kind, Names};
use crate::rules::clipped;

const VERSION: &str = "closeranks.dev/v1alpha1";
const KIND: &str = "WorkloadKind";
const MOST_KINDS: usize = 64;

/// Kinds are compared and copied everywhere, so each is a number that refers to this list.
static INSTALLED: OnceLock<Vec<(Names, Description)>> = OnceLock::new();

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct SiteKind(u8);

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct Description {
    group: String,
    version: String,
    kind: String,
    plural: String,
    pub roles: Vec<RoleAt>,
    pub minimum: Option<Pointer>,
    pub suspend: Option<Pointer>,
    pub finished: Option<Finished>,
    #[serde(default)]
    pub pods: PodLabels,
}

/// One role, or with `each` one for every item of a list or mapping. The other pointers then start at the item.
#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct RoleAt {
    pub name: Option<String>,
    pub each: Option<Pointer>,
    pub name_at: Option<Pointer>,
    pub replicas: Option<Pointer>,
    pub template: Pointer,
    #[serde(default)]
    pub start: Start,
}

#[derive(Deserialize, Serialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Finished {
    pub at: Pointer,
    pub values: Vec<String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub(crate) struct PodLabels {
    /// Names the object, on pods that it does not own directly.
    pub name_label: Option<String>,
    pub role_label: Option<String>,
    pub index_label: Option<String>,
    pub first_index: u32,
}

#[derive(Deserialize, Serialize)]
#[serde(try_from = "String")]
pub(crate) struct Pointer(pub String);

impl TryFrom<String> for Pointer {
    type Error = String;

    fn try_from(text: String) -> Result<Self, String> {
        match text.starts_with('/') && !text.ends_with('/') {
            true => Ok(Pointer(text)),
            false => Err(format!("`{}` is not a JSON pointer such as /spec/replicas", clipped(&text))),
        }
    }
}

impl SiteKind {
    pub(crate) fn all() -> impl Iterator<Item = SiteKind> + Clone {
        (0..INSTALLED.get().map_or(0, Vec::len) as u8).map(SiteKind)
    }

    pub(crate) fn names(self) -> Names {
        self.entry().0
    }

    pub(crate) fn description(self) -> &'static Description {
        &self.entry().1
    }

    pub(crate) fn tags_pods_with(self, key: &str) -> bool {
        let PodLabels { name_label, role_label, index_label, .. } = &self.description().pods;
        [name_label, role_label, index_label].into_iter().flatten().any(|label| label == key)
    }

    fn entry(self) -> &'static (Names, Description) {
        &INSTALLED.get_or_init(Vec::new)[usize::from(self.0)]
    }
}

/// Kinds that have been read and checked.
#[derive(Default)]
pub struct SiteKinds(Vec<Description>);

impl SiteKinds {
    pub fn read_path(path: &Path) -> Result<Self, Error> {
        let mut kinds = SiteKinds::default();
        read_path(path, &mut |document| kinds.add(&document))?;
        kinds.or_complain(&path.display().to_string())
    }

    pub fn read_str(name: &str, text: &str) -> Result<Self, Error> {
        let mut kinds = SiteKinds::default();
        read_str(name, text, &mut |document| kinds.add(&document))?;
        kinds.or_complain(name)
    }

    /// Makes them kinds like any other, for the rest of the process. Only the first call counts.
    pub fn install(self) {
        let named = |it: Description| {
            let leak = |text: String| &*text.leak();
            let versions = vec![leak(format!("{}/{}", it.group, it.version))].leak();
            (Names::namespaced(versions, leak(it.kind.clone()), leak(it.plural.clone())), it)
        };
        INSTALLED.get_or_init(|| self.0.into_iter().map(named).collect());
    }

    /// As objects that [`read_str`](Self::read_str) takes.
    pub fn installed() -> Vec<Value> {
        SiteKind::all().map(|kind| json!({"apiVersion": VERSION, "kind": KIND, "spec": kind.description()})).collect()
    }

    fn or_complain(self, file: &str) -> Result<Self, Error> {
        match self.0.is_empty() {
            true => Err(Error::at(Location::whole_file(file), format!("it has no {KIND}"))),
            false => Ok(self),
        }
    }

    fn add(&mut self, document: &Document) -> Result<(), Error> {
        #[derive(Deserialize)]
        struct Object {
            spec: Description,
        }
        if (document.api_version(), document.kind()) != (VERSION, KIND) {
            let field = if document.kind() == KIND { "apiVersion" } else { "kind" };
            return Err(Error::at(document.locate(&[field]), format!("only a {KIND} of {VERSION} can be here")));
        }
        let kind = document.parse::<Object>(&mut Vec::new())?.spec;
        if let Some((path, problem)) = self.mistake(&kind) {
            let path: Vec<_> = ["spec"].into_iter().chain(path.split('.')).collect();
            return Err(Error::at(document.locate(&path), problem));
        }
        self.0.push(kind);
        Ok(())
    }

    /// With the path of its field in the spec.
    fn mistake(&self, it: &Description) -> Option<(String, String)> {
        let wrong = |path: &str, problem: &str| Some((path.to_owned(), problem.to_owned()));
        let is_word = |text: &str, others: &str| {
            (1..=253).contains(&text.len())
                && text.starts_with(|c: char| c.is_ascii_alphanumeric())
                && text.chars().all(|c| c.is_ascii_lowercase() || c.is_ascii_digit() || others.contains(c))
        };
        let is_taken = |name: &str| name.eq_ignore_ascii_case(&it.kind);
        let built_in = Kind::all().filter(|kind| !matches!(kind, Kind::Site(_))).map(Kind::name);
        if self.0.len() == MOST_KINDS {
            return wrong("kind", &format!("at most {MOST_KINDS} kinds can be described"));
        } else if !is_word(&it.group, ".-") || !it.group.contains('.') {
            return wrong("group", "the group must be a domain name, such as example.com");
        } else if !is_word(&it.version, "") {
            return wrong("version", "the version must be a word such as v1alpha1, without the group");
        } else if !is_word(&it.plural, "-") {
            return wrong("plural", "the plural must be in lower case, as `kubectl api-resources` shows it");
        } else if !is_word(&it.kind.to_lowercase(), "") {
            return wrong("kind", "the kind must be a word such as TrainingRun");
        } else if built_in.chain(["Gang"]).any(is_taken) || self.0.iter().any(|other| is_taken(&other.kind)) {
            return wrong("kind", &format!("there is a kind called {} already", it.kind));
        } else if it.suspend.as_ref().is_some_and(|pointer| !pointer.0.starts_with("/spec/")) {
            return wrong("suspend", "the flag that suspends it must be under /spec");
        } else if it.roles.is_empty() {
            return wrong("roles", "a kind needs at least one role");
        } else if it.pods.role_label.is_none() && (it.roles.len() > 1 || it.roles[0].each.is_some()) {
            return wrong("pods", "with several roles, pods.roleLabel must name the label that tells a pod's role");
        }
        it.roles.iter().enumerate().find_map(|(at, role)| {
            let problem = match (&role.name, &role.each, &role.name_at) {
                (Some(_), Some(_), _) | (None, None, _) => "a role has either a `name` or `each`",
                (Some(_), None, Some(_)) => "`nameAt` goes with `each`",
                (Some(_), ..) if it.roles[..at].iter().any(|other| other.name == role.name) => {
                    "an earlier role has this name"
                }
                _ => return None,
            };
            wrong(&format!("roles.{at}"), problem)
        })
    }
}
