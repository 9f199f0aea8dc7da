//! The parsed form of a document. Nodes live in one vector and refer to each other by index, so an alias is a
//! second reference instead of a copy, and dropping a tree does not recurse.

use std::borrow::Cow;
use std::ops::Range;

use crate::error::{quoted, shortened};

pub(crate) type NodeId = u32;

enum Content<'t> {
    Scalar { text: Cow<'t, str>, plain: bool },
    List(Range<u32>),
    Map(Range<u32>),
}

struct Node<'t> {
    offset: usize,
    content: Content<'t>,
}

#[derive(Default)]
pub(crate) struct Tree<'t> {
    nodes: Vec<Node<'t>>,
    /// The items of each list, and the keys and values in turn of each mapping.
    children: Vec<NodeId>,
}

/// A size that a tree can be cut back to.
#[derive(Clone, Copy, Default)]
pub(crate) struct Mark {
    nodes: usize,
    children: usize,
}

// The casts to `u32` are safe because the builder keeps `size` within `MAX_VALUES`.
impl<'t> Tree<'t> {
    pub fn size(&self) -> usize {
        self.nodes.len().max(self.children.len())
    }

    pub fn mark(&self) -> Mark {
        Mark { nodes: self.nodes.len(), children: self.children.len() }
    }

    pub fn truncate(&mut self, mark: Mark) {
        self.nodes.truncate(mark.nodes);
        self.children.truncate(mark.children);
    }

    pub fn add_scalar(&mut self, offset: usize, text: Cow<'t, str>, plain: bool) -> NodeId {
        self.add(offset, Content::Scalar { text, plain })
    }

    pub fn add_collection(&mut self, offset: usize, is_map: bool, children: &[NodeId]) -> NodeId {
        let start = self.children.len() as u32;
        self.children.extend_from_slice(children);
        let range = start..self.children.len() as u32;
        self.add(offset, if is_map { Content::Map(range) } else { Content::List(range) })
    }

    fn add(&mut self, offset: usize, content: Content<'t>) -> NodeId {
        self.nodes.push(Node { offset, content });
        (self.nodes.len() - 1) as NodeId
    }

    pub fn value(&self, id: NodeId) -> Value<'_> {
        Value { tree: self, id }
    }
}

/// A node together with its tree.
#[derive(Clone, Copy)]
pub(crate) struct Value<'a> {
    tree: &'a Tree<'a>,
    pub id: NodeId,
}

impl<'a> Value<'a> {
    fn node(self) -> &'a Node<'a> {
        &self.tree.nodes[self.id as usize]
    }

    fn children(self, range: &Range<u32>) -> &'a [NodeId] {
        &self.tree.children[range.start as usize..range.end as usize]
    }

    pub fn offset(self) -> usize {
        self.node().offset
    }

    pub fn is_map(self) -> bool {
        matches!(self.node().content, Content::Map(_))
    }

    pub fn is_list(self) -> bool {
        matches!(self.node().content, Content::List(_))
    }

    pub fn is_null(self) -> bool {
        matches!(self.plain(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// The text of any scalar, as written.
    pub fn text(self) -> Option<&'a str> {
        match &self.node().content {
            Content::Scalar { text, .. } => Some(text),
            _ => None,
        }
    }

    /// The text of a scalar without quotes: the only kind that can be a number, a boolean or null.
    pub fn plain(self) -> Option<&'a str> {
        match &self.node().content {
            Content::Scalar { text, plain: true } => Some(text),
            _ => None,
        }
    }

    /// What a scalar means as a string: its text, or nothing for null.
    pub fn string(self) -> Option<&'a str> {
        if self.is_null() { Some("") } else { self.text() }
    }

    /// The text of a mapping key. The builder lets only scalars be keys.
    pub fn name(self) -> &'a str {
        self.text().unwrap_or_default()
    }

    /// The items of a list. Anything else has none.
    pub fn items(self) -> impl ExactSizeIterator<Item = Value<'a>> {
        let ids = if let Content::List(range) = &self.node().content { self.children(range) } else { &[] };
        ids.iter().map(move |&id| self.tree.value(id))
    }

    /// The keys and values of a mapping. Anything else has none.
    pub fn entries(self) -> impl Iterator<Item = (Value<'a>, Value<'a>)> {
        let ids = if let Content::Map(range) = &self.node().content { self.children(range) } else { &[] };
        ids.as_chunks().0.iter().map(move |&[key, value]| (self.tree.value(key), self.tree.value(value)))
    }

    pub fn entry(self, name: &str) -> Option<(Value<'a>, Value<'a>)> {
        self.entries().find(|(key, _)| key.name() == name)
    }

    pub fn get(self, name: &str) -> Option<Value<'a>> {
        self.entry(name).map(|(_, value)| value)
    }

    /// The words that follow "found" in a message.
    pub fn describe(self) -> String {
        match &self.node().content {
            _ if self.is_null() => "no value".to_owned(),
            Content::Scalar { text, plain: true } => quoted(text),
            Content::Scalar { text, plain: false } => format!("the string \"{}\"", shortened(text, 80)),
            Content::List(_) => "a list".to_owned(),
            Content::Map(_) => "a mapping".to_owned(),
        }
    }
}
