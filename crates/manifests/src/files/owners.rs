//! Owner objects in files.

use closeranks_documents::{Document, Error, Warning};

use super::{Loader, Origin};
use crate::kind::{Key, Kind};
use crate::workloads::{Declaration, Part};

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
        let (gangs, pods) = declaration.gangs(key);
        // Such a workload is in no report, and would vanish without a word.
        let declares_nothing = match (&declaration.workload, &declaration.part) {
            (Some(workload), _) => !workload.ended && !workload.roles.is_empty() && pods == 0,
            (None, Part::Replicas(replicas)) => replicas.count == 0,
            (None, _) => matches!(key.kind, Kind::JobSet | Kind::Kubeflow(_)),
        };
        if declares_nothing {
            let message = format!("{key} has no pods, so there is nothing to plan for it");
            self.warnings.push(Warning { location: document.location(), message });
        }
        self.note_ended(key, declaration);
        if let Some(workload) = &mut declaration.workload {
            if workload.ended {
                return Ok(());
            }
            // A finished job that is submitted again is a new one, and the pods of the old are not its members.
            if self.ended.contains(key) {
                workload.uid.get_or_insert_with(|| "not created yet".into());
            }
        }
        self.declare(pods, document)?;
        let mut gangs = gangs.into_iter();
        let Some(first) = gangs.next() else { return Ok(()) };
        self.describe(first.clone(), key.kind, document);
        if let Some(Origin { object, rules }) = self.origins.get(&first).filter(|_| gangs.len() > 0) {
            let (object, rules) = (object.clone(), rules.clone());
            self.origins.extend(gangs.map(|id| (id, Origin { object: object.clone(), rules: rules.clone() })));
        }
        Ok(())
    }
}
