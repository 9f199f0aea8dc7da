//! Turns Kubernetes manifests and `kubectl get -o yaml|json` dumps, as people save them, into a stream of objects
//! that know their positions.
//!
//! ```
//! #[derive(serde::Deserialize)]
//! struct Job {
//!     parallelism: u32,
//! }
//!
//! let text = "apiVersion: example.com/v1\nkind: Job\nparallelism: many\n";
//! let result = closeranks_documents::read_str("job.yaml", text, &mut |document| {
//!     document.parse::<Job>(&mut Vec::new()).map(|job| println!("{}", job.parallelism))
//! });
//! assert_eq!(
//!     result.map_err(|error| error.to_string()),
//!     Err("job.yaml:3:14: parallelism: expected a whole number, found `many`".to_owned()),
//! );
//! ```
//!
//! Bytes travel through `files` (which files), `bytes` (bounded reading), `encoding` (to UTF-8), `syntax` (to a
//! tree, one list item at a time), `objects` (trees to [`Document`]s) and `de` (a document to the caller's type).
//! The crate knows no Kubernetes kind but lists.

mod bytes;
mod de;
mod document;
mod emit;
mod encoding;
mod error;
mod files;
mod limits;
mod near;
mod objects;
mod scalar;
mod source;
mod syntax;
mod tree;

pub use document::Document;
pub use emit::to_yaml;
pub use error::{Error, Location, Warning, printable};
pub use files::{read_path, read_path_with, read_plain, read_str, read_stream, read_whole, visible_files};
pub use limits::{
    MAX_ALIAS_BYTES_PER_FILE, MAX_ALIAS_BYTES_PER_OBJECT, MAX_DEPTH, MAX_FILE_BYTES, MAX_PIPE_BYTES,
    MAX_PLAIN_PIPE_BYTES, MAX_PREAMBLE_BYTES, MAX_VALUES,
};
pub use near::near_match;
