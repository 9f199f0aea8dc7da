//! Finding the Kubernetes objects in a tree: lists are opened, and everything else must say what it is.

use crate::error::quoted;
use crate::near::near_match;
use crate::source::Source;
use crate::tree::Value;
use crate::{Document, Error};

pub(crate) type Visit<'v> = &'v mut dyn FnMut(Document) -> Result<(), Error>;

/// The `apiVersion` and `kind` of a list. Either is empty where it is missing.
#[derive(Clone, Default)]
pub(crate) struct Header {
    pub api_version: String,
    pub kind: String,
}

impl Header {
    pub fn of(value: Value) -> Self {
        Self { api_version: field(value, "apiVersion").to_owned(), kind: field(value, "kind").to_owned() }
    }

    /// `Node` for a `NodeList`, and nothing for a `List`.
    fn item_kind(&self) -> Option<&str> {
        self.kind.strip_suffix("List").filter(|kind| !kind.is_empty())
    }
}

pub(crate) fn is_list_kind(kind: &str) -> bool {
    kind.ends_with("List") || kind == "list"
}

/// Whether a list item can be handed over without knowing the list that it is in.
pub(crate) fn names_itself(item: Value) -> bool {
    !field(item, "apiVersion").is_empty() && !field(item, "kind").is_empty()
}

fn field<'a>(object: Value<'a>, name: &str) -> &'a str {
    object.get(name).and_then(Value::string).unwrap_or_default()
}

/// Hands the objects of one file to the caller.
pub(crate) struct Objects<'a, 'v> {
    source: &'a Source<'a>,
    visit: Visit<'v>,
    /// How many objects the caller has been given.
    pub delivered: u64,
    /// How many the current pass over the text has come to. A second pass stays quiet until it has caught up.
    reached: u64,
    /// The first document that is no Kubernetes object at all. It is a mistake if the file also holds real ones;
    /// otherwise the file is of some other sort, and the caller decides.
    pub stray: Option<Error>,
    /// The documents are no Kubernetes objects, and need not say what they are.
    pub are_plain: bool,
}

impl<'a, 'v> Objects<'a, 'v> {
    pub fn new(source: &'a Source<'a>, visit: Visit<'v>) -> Self {
        Self { source, visit, delivered: 0, reached: 0, stray: None, are_plain: false }
    }

    pub fn restart(&mut self) {
        self.reached = 0;
        self.stray = None;
    }

    /// Takes a whole document, or an item of a bare top-level list.
    pub fn document(&mut self, value: Value) -> Result<(), Error> {
        let is_stray = !self.are_plain
            && !value.is_list()
            && ["apiVersion", "kind"].iter().all(|name| lookalike(value, name).is_none());
        if value.is_null() {
            Ok(())
        } else if is_stray && self.reached == 0 {
            if self.stray.is_none() {
                self.stray = Some(self.unidentified(value, "kind"));
            }
            Ok(())
        } else if value.is_list() {
            value.items().try_for_each(|item| self.document(item))
        } else {
            self.item(value, &Header::default())
        }
    }

    /// Takes an item of the list that `list` describes.
    pub fn item(&mut self, value: Value, list: &Header) -> Result<(), Error> {
        if value.is_null() {
            return Ok(());
        }
        if value.is_list() {
            return value.items().try_for_each(|item| self.item(item, list));
        }
        if self.are_plain {
            return self.deliver(value, "", "");
        }
        let (mut api_version, mut kind) = (field(value, "apiVersion"), field(value, "kind"));
        if let Some(implied) = list.item_kind().filter(|&implied| value.is_map() && ["", implied].contains(&kind)) {
            kind = implied;
            if api_version.is_empty() {
                api_version = &list.api_version;
            }
        }
        for (name, text) in [("kind", kind), ("apiVersion", api_version)] {
            if text.is_empty() {
                return Err(self.unidentified(value, name));
            }
        }
        if let Some(stray) = self.stray.take() {
            return Err(stray);
        }
        if self.holds_items(value, api_version, kind)? {
            let header = Header { api_version: api_version.to_owned(), kind: kind.to_owned() };
            return value.get("items").map_or(Ok(()), |items| self.item(items, &header));
        }
        self.deliver(value, api_version, kind)
    }

    fn deliver(&mut self, value: Value, api_version: &str, kind: &str) -> Result<(), Error> {
        self.reached += 1;
        if self.reached <= self.delivered {
            return Ok(());
        }
        self.delivered = self.reached;
        (self.visit)(Document { source: self.source, root: value, api_version, kind })
    }

    /// A custom resource may be called `AllowList`, so only `List` itself is sure to be one from its kind alone.
    fn holds_items(&self, object: Value, api_version: &str, kind: &str) -> Result<bool, Error> {
        if !is_list_kind(kind) {
            // The core group has `items` only in lists. Passing this on as an unknown kind would lose them all.
            if api_version == "v1" && object.get("items").is_some_and(Value::is_list) {
                let near = near_match(kind, ["NodeList", "PodList"]).unwrap_or("List");
                let message = format!("the kind {} cannot have `items`; did you mean `{near}`?", quoted(kind));
                return Err(self.source.error(object.get("kind").unwrap_or(object).offset(), message));
            }
            return Ok(false);
        }
        match (object.get("items"), lookalike(object, "items")) {
            (Some(items), _) if items.is_list() || items.is_null() => Ok(true),
            (Some(items), _) if kind == "List" => {
                let found = items.describe();
                Err(self.source.error(items.offset(), format!("items: expected a list, found {found}")))
            }
            (None, Some(key)) => Err(self.misspelt(key, "items")),
            _ => Ok(kind == "List"),
        }
    }

    fn misspelt(&self, key: Value, name: &str) -> Error {
        let written = quoted(key.name());
        self.source.error(key.offset(), format!("this object has {written} but no `{name}`; did you mean `{name}`?"))
    }

    /// Says why `value` has no usable `name`, which is `kind` or `apiVersion`.
    fn unidentified(&self, value: Value, name: &str) -> Error {
        if let Some((key, found)) = value.entry(name) {
            return self.source.error(key.offset(), format!("{name}: expected a name, found {}", found.describe()));
        }
        if let Some(key) = lookalike(value, name) {
            return self.misspelt(key, name);
        }
        let message = if !value.is_map() {
            format!("expected a Kubernetes object with `apiVersion` and `kind`, found {}", value.describe())
        } else if ["apiVersion", "kind"].iter().all(|name| lookalike(value, name).is_none()) {
            "this is not a Kubernetes object: it has no `apiVersion` and no `kind`".to_owned()
        } else if name == "kind" && value.get("items").is_some() {
            "this list has no `kind`; kubectl writes it after the items, so the file may be cut short".to_owned()
        } else {
            format!("this object has no `{name}`")
        };
        self.source.error(value.offset(), message)
    }
}

/// The key of `object` that is `name`, or a slip for it.
fn lookalike<'a>(object: Value<'a>, name: &str) -> Option<Value<'a>> {
    // `version` is three edits from `apiVersion`, and a key of nearly every package.json.
    let is_close =
        |key: &Value| !key.name().eq_ignore_ascii_case("version") && near_match(key.name(), [name]).is_some();
    object.entry(name).map(|(key, _)| key).or_else(|| object.entries().map(|(key, _)| key).find(is_close))
}
