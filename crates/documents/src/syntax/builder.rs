//! Builds trees from either parser's events, within the limits.
//!
//! The items of a top-level list are handed over and dropped one at a time. kubectl writes `items` before `kind`,
//! so an item that needs its list's kind makes a second builder read ahead to the end of the document: that doubles
//! the time for such a list, but not the memory.

use std::borrow::Cow;
use std::collections::HashMap;

use super::{Parser, Stop, mapping};
use crate::limits::{
    BYTES_PER_VALUE, MAX_ALIAS_BYTES_PER_FILE, MAX_ALIAS_BYTES_PER_OBJECT, MAX_DEPTH, MAX_VALUES, in_binary_units,
    too_deep,
};
use crate::objects::{Header, Objects, is_list_kind, names_itself};
use crate::source::Source;
use crate::tree::{Mark, NodeId, Tree};

/// The parser's number for an anchor.
pub(super) type AnchorId = Option<std::num::NonZeroUsize>;

/// A finished node, with its size as if every alias in it were written out.
#[derive(Clone, Copy)]
struct Finished {
    id: NodeId,
    bytes: u64,
    height: usize,
}

#[derive(Clone, Copy, PartialEq)]
enum Role {
    Map,
    List,
    /// A list that is a whole document.
    Documents,
    /// The `items` of a document.
    Items,
}

/// A list or mapping that has not ended yet.
struct Open {
    role: Role,
    offset: usize,
    anchor: AnchorId,
    /// Where its children start in `Builder::pending`.
    first: usize,
    bytes: u64,
    height: usize,
}

pub(super) struct Builder<'t, 'o, 'v> {
    source: &'t Source<'t>,
    parser: Parser,
    /// `None` while reading ahead.
    objects: Option<&'o mut Objects<'t, 'v>>,
    tree: Tree<'t>,
    open: Vec<Open>,
    pending: Vec<NodeId>,
    anchors: HashMap<AnchorId, Finished>,
    /// The part of the tree that outlives the current item: the document's other keys, and anchored values.
    kept: Mark,
    document_offset: usize,
    header: Option<Header>,
    alias_bytes_in_object: u64,
    alias_bytes_in_file: u64,
}

impl<'t, 'o, 'v> Builder<'t, 'o, 'v> {
    pub fn new(source: &'t Source<'t>, parser: Parser, objects: Option<&'o mut Objects<'t, 'v>>) -> Self {
        Self {
            source,
            parser,
            objects,
            tree: Tree::default(),
            open: Vec::new(),
            pending: Vec::new(),
            anchors: HashMap::new(),
            kept: Mark::default(),
            document_offset: 0,
            header: None,
            alias_bytes_in_object: 0,
            alias_bytes_in_file: 0,
        }
    }

    /// Parsing again from `offset` must give this document.
    pub fn start_document(&mut self, offset: usize) {
        self.tree.truncate(Mark::default());
        self.anchors.clear();
        self.document_offset = offset;
        self.header = None;
        self.alias_bytes_in_object = 0;
    }

    /// Reading ahead stops after one document.
    pub fn wants_more_documents(&self) -> bool {
        self.objects.is_some()
    }

    pub fn scalar(&mut self, offset: usize, text: Cow<'t, str>, plain: bool, anchor: AnchorId) -> Result<(), Stop> {
        let bytes = BYTES_PER_VALUE + text.len() as u64;
        let id = self.tree.add_scalar(offset, text, plain);
        self.attach(offset, Finished { id, bytes, height: 0 }, anchor)
    }

    pub fn open(&mut self, offset: usize, is_map: bool, anchor: AnchorId) -> Result<(), Stop> {
        if self.open.len() >= MAX_DEPTH {
            return Err(self.source.error(offset, too_deep()).into());
        }
        let role = match self.open.as_slice() {
            _ if is_map => Role::Map,
            _ if anchor.is_some() => Role::List,
            [] => Role::Documents,
            [root] if root.role == Role::Map && self.is_at_items() => Role::Items,
            _ => Role::List,
        };
        if matches!(role, Role::Documents | Role::Items) {
            self.kept = self.tree.mark();
        }
        self.open.push(Open { role, offset, anchor, first: self.pending.len(), bytes: BYTES_PER_VALUE, height: 1 });
        Ok(())
    }

    pub fn close(&mut self) -> Result<(), Stop> {
        let Some(Open { role, offset, anchor, first, bytes, height }) = self.open.pop() else { return Ok(()) };
        let children = &self.pending[first..];
        let merged = if role == Role::Map { mapping::resolve(self.source, &self.tree, children)? } else { None };
        let id = self.tree.add_collection(offset, role == Role::Map, merged.as_deref().unwrap_or(children));
        self.pending.truncate(first);
        self.attach(offset, Finished { id, bytes, height }, anchor)
    }

    pub fn alias(&mut self, offset: usize, anchor: AnchorId) -> Result<(), Stop> {
        let refuse = |message| Err(self.source.error(offset, message).into());
        let Some(&target) = self.anchors.get(&anchor) else {
            return refuse("this alias is inside the value that it refers to".to_owned());
        };
        if self.open.len() + target.height > MAX_DEPTH {
            return refuse(too_deep());
        }
        self.alias_bytes_in_object += target.bytes;
        self.alias_bytes_in_file += target.bytes;
        for (used, limit, scope) in [
            (self.alias_bytes_in_object, MAX_ALIAS_BYTES_PER_OBJECT, "object"),
            (self.alias_bytes_in_file, MAX_ALIAS_BYTES_PER_FILE, "file"),
        ] {
            if used > limit {
                return refuse(format!("aliases expand past the limit of {} for one {scope}", in_binary_units(limit)));
            }
        }
        self.attach(offset, target, None)
    }

    fn attach(&mut self, offset: usize, node: Finished, anchor: AnchorId) -> Result<(), Stop> {
        if self.tree.size().max(self.pending.len()) > MAX_VALUES {
            let message = format!("this object has more than the limit of {} million values", MAX_VALUES / 1_000_000);
            return Err(self.source.error(offset, message).into());
        }
        if anchor.is_some() {
            self.anchors.insert(anchor, node);
            self.kept = self.tree.mark();
        }
        let Some(parent) = self.open.last_mut() else { return self.end_document(node.id) };
        parent.bytes += node.bytes;
        parent.height = parent.height.max(node.height + 1);
        let role = parent.role;
        let is_key = role == Role::Map && (self.pending.len() - parent.first).is_multiple_of(2);
        if is_key {
            mapping::check_key(self.source, self.tree.value(node.id), offset)?;
        }
        if matches!(role, Role::Documents | Role::Items) && self.hand_over(node.id, role)? {
            self.tree.truncate(self.kept);
            self.alias_bytes_in_object = 0;
        } else {
            self.pending.push(node.id);
        }
        Ok(())
    }

    fn end_document(&mut self, root: NodeId) -> Result<(), Stop> {
        let root = self.tree.value(root);
        match &mut self.objects {
            Some(objects) => objects.document(root)?,
            None => self.header = Some(Header::of(root)),
        }
        Ok(())
    }

    /// Returns false if the document turns out not to be a list, so that `items` is an ordinary field.
    fn hand_over(&mut self, item: NodeId, role: Role) -> Result<bool, Stop> {
        if role == Role::Items && self.objects.is_some() && !names_itself(self.tree.value(item)) {
            if self.header.is_none() {
                self.header = Some(self.find_header()?);
            }
            if !self.header.as_ref().is_some_and(|header| is_list_kind(&header.kind)) {
                if let Some(list) = self.open.last_mut() {
                    list.role = Role::List;
                }
                return Ok(false);
            }
        }
        let item = self.tree.value(item);
        match &mut self.objects {
            Some(objects) if role == Role::Documents => objects.document(item)?,
            Some(objects) => objects.item(item, self.header.as_ref().unwrap_or(&Header::default()))?,
            None => {}
        }
        Ok(true)
    }

    fn find_header(&self) -> Result<Header, Stop> {
        if let (Some(api_version), Some(kind)) = (self.root_field("apiVersion"), self.root_field("kind")) {
            return Ok(Header { api_version: api_version.to_owned(), kind: kind.to_owned() });
        }
        let mut ahead = Builder::new(self.source, self.parser, None);
        (self.parser)(self.source, self.document_offset, &mut ahead)?;
        Ok(ahead.header.unwrap_or_default())
    }

    /// Whether the root mapping waits for the value of `items`, and may be a list as far as is known.
    fn is_at_items(&self) -> bool {
        matches!(self.pending.as_chunks::<2>().1, &[key] if self.tree.value(key).name() == "items")
            && self.root_field("kind").is_none_or(is_list_kind)
    }

    /// A string that the root mapping has given so far. Only the root may have children pending.
    fn root_field(&self, name: &str) -> Option<&str> {
        let [_, value] = self.pending.as_chunks().0.iter().find(|[key, _]| self.tree.value(*key).name() == name)?;
        self.tree.value(*value).string()
    }
}
