//! Other schedulers' queues and topologies in files.

use closeranks_documents::{Document, Error, Warning, printable};

use super::Loader;
use crate::kind::Key;
use crate::policies::Record;

impl Loader {
    pub(super) fn note_policy(&mut self, key: &Key, record: &mut Record, document: &Document) -> Result<(), Error> {
        let mut warn = |path: &[&str], message: String| {
            self.warnings.push(Warning { location: document.locate(path), message: printable(&message) });
        };
        record.remarks().iter().for_each(|remark| warn(&["spec", remark.field], format!("{key}: {}", remark.text)));
        match record {
            Record::Broken(why) => warn(&["spec"], format!("{key} is invalid: {why}")),
            Record::Topology(declared) => {
                let topology = declared.levels.as_ref().map_err(|why| {
                    Error::at(
                        document.locate(&["spec", "levels"]),
                        format!("Topology `{}` is invalid: {why}", key.name),
                    )
                })?;
                let labels = topology.levels().iter().enumerate().map(|(at, level)| {
                    (level.label.clone(), document.locate(&["spec", "levels", &at.to_string(), "nodeLabel"]))
                });
                self.level_labels.insert(key.clone(), labels.collect());
            }
            _ => {}
        }
        Ok(())
    }
}
