//! Owner objects in files.

use closeranks_documents::{Document, Error, Warning};
use closeranks_engine::GangId;

use super::Loader;
use crate::kind::{Key, Kind};
use crate::workloads::Declaration;

impl Loader {
    pub(super) fn note_ended(&mut self, key: &Key, declaration: &Declaration) {
        self.ended.extend(declaration.workload.iter().filter(|workload| workload.ended).map(|_| key.clone()));
    }

    pub(super) fn note_owner(
        &mut self,
        key: &Key,
        declaration: &mut Declaration,
        document: &Document,
    ) -> Result<(), Error> {
        // Such a workload is in no report, and would vanish without a word.
        let declares_nothing = match &declaration.workload {
            Some(workload) => !workload.ended && !workload.roles.is_empty() && workload.size() == 0,
            None => matches!(key.kind, Kind::JobSet | Kind::PyTorchJob),
        };
        if declares_nothing {
            let message = format!("{key} has no pods, so there is nothing to plan for it");
            self.warnings.push(Warning { location: document.location(), message });
        }
        self.note_ended(key, declaration);
        let Some(workload) = declaration.workload.as_mut().filter(|workload| !workload.ended) else { return Ok(()) };
        // A finished job that is submitted again is a new one, and the pods of the old are not its members.
        if self.ended.contains(key) {
            workload.uid.get_or_insert_with(|| "not created yet".into());
        }
        self.declare(workload.size(), document)?;
        let id = GangId { name: key.name.clone(), namespace: key.namespace.clone(), kind: key.kind.name().into() };
        self.describe(id, key.kind, document);
        Ok(())
    }
}
