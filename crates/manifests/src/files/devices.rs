//! Devices and claims in files.

use closeranks_documents::{Document, Error};

use super::Loader;
use crate::devices::Record;
use crate::kind::Key;

impl Loader {
    pub(super) fn note_device(&mut self, _key: &Key, _record: &mut Record, _document: &Document) -> Result<(), Error> {
        Ok(())
    }
}
