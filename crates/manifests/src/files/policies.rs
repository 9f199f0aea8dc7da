//! Other schedulers' queues and topologies in files.

use closeranks_documents::{Document, Error};

use super::Loader;
use crate::kind::Key;
use crate::policies::Record;

impl Loader {
    pub(super) fn note_policy(&mut self, _key: &Key, _record: &mut Record, _document: &Document) -> Result<(), Error> {
        Ok(())
    }
}
