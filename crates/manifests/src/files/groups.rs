//! Group objects in files.

use closeranks_documents::{Document, Error, Warning};
use closeranks_engine::{GangId, MAX_MEMBERS};

use super::{Loader, Origin};
use crate::groups::{GroupId, GroupKind, Record};
use crate::kind::{Key, Kind};

impl Loader {
    /// Where a gang was described. A group may have no object, and the rule at fault may be in one of its parts.
    pub(super) fn origin(&self, id: &GangId, culprit: Option<&str>) -> Option<&Origin> {
        let mut all = [id].into_iter().chain(self.index.parts_of(id)).filter_map(|id| self.origins.get(id)).peekable();
        let first = *all.peek()?;
        all.find(|origin| origin.rules.iter().any(|(key, ..)| Some(&**key) == culprit)).or(Some(first))
    }

    pub(super) fn note_group(&mut self, key: &Key, record: &mut Record, document: &Document) -> Result<(), Error> {
        let Kind::Group(kind) = key.kind else { return Ok(()) };
        let is_owner = matches!(kind, GroupKind::VolcanoJob | GroupKind::PodCliqueSet);
        if is_owner && record.spec.iter().chain(record.held.values()).all(|spec| spec.is_empty()) {
            let message = format!("{key} has no pods, so there is nothing to plan for it");
            self.warnings.push(Warning { location: document.location(), message });
        }
        let own = record.spec.iter().map(|spec| (GroupId::of(kind, &key.namespace, &key.name), spec));
        let foreseen = record.held.iter().filter(|_| kind == GroupKind::PodCliqueSet);
        let foreseen = foreseen.map(|(name, spec)| (GroupId::of(GroupKind::PodGang, &key.namespace, name), spec));
        for (group, spec) in own.chain(foreseen) {
            // One that is too large is refused before it has members.
            self.declare(Some(spec.stated_size()).filter(|&size| size <= MAX_MEMBERS).unwrap_or(0), document)?;
            // Its gang goes by the second id if another has the first.
            if !self.origins.contains_key(&group.gang(false)) {
                self.describe(group.gang(false), key.kind, document);
            }
            self.describe(group.gang(true), key.kind, document);
        }
        Ok(())
    }
}
