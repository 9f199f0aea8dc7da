//! Reads, compares and writes descriptions of a cluster's network. It knows no job.
//!
//! [`read`] turns one file of any known format into a [`Source`], and [`Survey::of`] merges sources into one [`Fabric`].
//! [`diff`] compares two fabrics, and [`write`] gives one in the forms that schedulers read.

pub mod diff;
mod host;
pub mod hostlist;
pub mod labels;
mod merge;
mod model;
pub mod pasted;
pub mod read;
mod survey;
mod wiring;
pub mod write;

pub use closeranks_documents::Error;
pub use host::{Gpu, Host, Neighbour, REPORT, Registration};
pub use model::{Blocks, Cable, Fabric, Finder, Flaw, Level, Node, Trunk, Trunks};
pub use read::{Format, Source};
pub use survey::Survey;

/// The most nodes in one file, counting a node once for each switch that lists it.
pub const MAX_NODES: usize = 1_000_000;

/// At most three of `names`, and how many more there are.
pub(crate) fn some_of<T: AsRef<str>>(names: impl IntoIterator<Item = T>) -> String {
    let mut names = names.into_iter();
    let shown = Vec::from_iter(names.by_ref().take(3).map(|name| clipped(name.as_ref()))).join(", ");
    match names.count() {
        0 => shown,
        more => format!("{shown} and {more} more"),
    }
}

/// A piece of the input, as it appears in a message.
pub(crate) fn clipped(text: &str) -> String {
    match text.char_indices().nth(80) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.to_owned(),
    }
}
