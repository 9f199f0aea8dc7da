//! The group objects, and the spec of each group that they and the pods state.

use std::borrow::Cow;

use closeranks_engine::Reason;

use super::{Groups, Index, group_of};
use crate::groups::{Branch, Family, GroupId, GroupKind, Least, Record, Sorting, Spec};
use crate::kind::{Key, Kind};
use crate::rules::{clipped, malformed};

/// Twice the four levels that Kubernetes allows.
const DEEPEST: usize = 8;

impl Index {
    pub(in crate::index) fn set_group(&mut self, key: &Key, mut record: Option<Record>) {
        let (Kind::Group(kind), groups) = (key.kind, &mut self.groups) else { return };
        let id = group_of(kind, key, &key.name);
        groups.greetings.notice_object(key, record.as_mut().and_then(|record| record.standing.take()));
        if kind == GroupKind::VolcanoJob {
            groups.greetings.notice_owner(&id.gang(false));
        }
        if groups.records.get(key) == record.as_ref() {
            return;
        }
        groups.touch(&id);
        if let Some(before) = groups.records.remove(key) {
            let parent = before.parent.map(|parent| group_of(GroupKind::Composite, key, &parent));
            let is_last =
                |parent: &_| groups.children.get_mut(parent).is_some_and(|all| all.remove(&id) && all.is_empty());
            parent.filter(is_last).map(|parent| groups.children.remove(&parent));
            for name in before.held.keys().filter(|_| kind == GroupKind::PodCliqueSet) {
                groups.foreseen.remove(&group_of(GroupKind::PodGang, key, name));
                groups.stale.insert(group_of(GroupKind::PodGang, key, name));
            }
        }
        if let Some(record) = record {
            if let Some(parent) = &record.parent {
                groups.children.entry(group_of(GroupKind::Composite, key, parent)).or_default().insert(id.clone());
            }
            for name in record.held.keys().filter(|_| kind == GroupKind::PodCliqueSet) {
                groups.foreseen.insert(group_of(GroupKind::PodGang, key, name), key.clone());
                groups.stale.insert(group_of(GroupKind::PodGang, key, name));
            }
            groups.records.insert(key.clone(), record);
        }
        groups.touch(&id);
    }
}

impl Groups {
    /// Marks all that an object bears on: its tree, the groups that it holds, and the other groups of their units.
    fn touch(&mut self, id: &GroupId) {
        let held = self.named_by.range(id..).map(|(held, _)| held);
        let held =
            held.take_while(|held| (held.family, &held.namespace, &held.name) == (id.family, &id.namespace, &id.name));
        let touched: Vec<_> = held.cloned().chain(self.tree_of(id)).chain([self.root_of(id)]).collect();
        self.stale_units.extend(touched.iter().filter_map(|id| self.named_by.get(id)).flatten().cloned());
        self.stale.extend(touched);
    }

    fn record(&self, id: &GroupId) -> Option<&Record> {
        let Family::Object(kind) = id.family else { return None };
        let older =
            || self.records.get(&id.key(GroupKind::OldCoscheduling)).filter(|_| kind == GroupKind::Coscheduling);
        self.records.get(&id.key(kind)).or_else(older)
    }

    fn parent_of(&self, id: &GroupId) -> Option<GroupId> {
        Some(GroupId::of(GroupKind::Composite, &id.namespace, self.record(id)?.parent.as_ref()?))
    }

    /// The group whose gang this one is part of. If its parents do not end, it is on its own.
    pub(super) fn root_of(&self, id: &GroupId) -> GroupId {
        let line = std::iter::successors(Some(id.clone()), |id| self.parent_of(id)).take(DEEPEST + 1);
        let root = line.last().filter(|last| self.parent_of(last).is_none());
        root.unwrap_or_else(|| id.clone())
    }

    /// A group and all below it.
    pub(super) fn tree_of(&self, id: &GroupId) -> Vec<GroupId> {
        let (mut all, mut from) = (vec![id.clone()], 0);
        for _ in 0..DEEPEST {
            let below =
                all[from..].iter().filter_map(|id| self.children.get(id)).flatten().filter(|&below| below != id);
            let below: Vec<_> = below.cloned().collect();
            from = all.len();
            all.extend(below);
        }
        all
    }

    /// What the objects say of a root. The error is the reason to wait for one.
    pub(super) fn spec_of(&self, id: &GroupId) -> Result<Cow<'_, Spec>, Reason> {
        let foreseen = || self.records.get(self.foreseen.get(id)?)?.held.get(&id.name);
        let (record, name) = (self.record(id), clipped(&id.name));
        let spec = match (record, &id.within) {
            (Some(record), Some((group, _))) => record.held.get(group).or(record.spec.as_ref()),
            (Some(record), None) => record.spec.as_ref(),
            (None, _) => foreseen(),
        };
        let Some(spec) = spec else { return Err(awaiting(id, &name)) };
        if record.is_some_and(|record| record.parent.is_some()) {
            let problem = format!("The parents of `{name}` go round in a circle, or more than {DEEPEST} deep");
            let spec = Spec { is_void: false, ..spec.clone() };
            return Ok(Cow::Owned(spec.refused(malformed("parentCompositePodGroupName", problem))));
        }
        if id.family != Family::Object(GroupKind::Composite) {
            return Ok(Cow::Borrowed(spec));
        }
        let mut whole = Spec { sorting: Sorting::ByGroup, is_void: false, ..spec.clone() };
        whole.root.branches = self.branches(id, spec, &mut whole, 1);
        Ok(Cow::Owned(whole))
    }

    fn branches(&self, id: &GroupId, spec: &Spec, whole: &mut Spec, depth: usize) -> Vec<Branch> {
        let mut branches = Vec::new();
        for id in self.children.get(id).into_iter().flatten().filter(|_| depth <= DEEPEST) {
            let Some(spec) = self.record(id).and_then(|record| record.spec.as_ref()) else { continue };
            whole.refuse(spec.head.rules.obstacle.clone());
            whole.head.rules.inherit_terms(&spec.head.rules);
            let mut branch = Branch::new(&id.gang(false).kind, &id.name, spec.root.least, spec.root.rules.clone());
            if id.family == Family::Object(GroupKind::Composite) {
                // No pod names a composite, and a PodGroup may have the same name.
                (branch.name, branch.branches) = (Default::default(), self.branches(id, spec, whole, depth + 1));
                if branch.branches.is_empty() {
                    continue;
                }
            } else if spec.head.rules.places() || spec.head.rules.layout.is_some() {
                let inner = std::mem::take(&mut branch);
                let title = inner.title.clone();
                branch = Branch { title, ..Branch::whole(Least::All, spec.head.rules.clone(), vec![inner]) };
            }
            branches.push(branch);
        }
        if let Least::Branches(least) = spec.root.least
            && least > branches.len()
        {
            let what =
                format!("{least} groups in CompositePodGroup `{}`, which has {}", clipped(&id.name), branches.len());
            whole.refuse(Some(Reason::Awaiting { culprit: "minGroupCount".into(), what }));
        }
        branches
    }
}

fn awaiting(id: &GroupId, name: &str) -> Reason {
    let kind = Kind::Group(if let Family::Object(kind) = id.family { kind } else { GroupKind::Coscheduling });
    let object = format!("the {} `{name}` of {}", kind.name(), kind.group());
    let what = match &id.within {
        Some((group, _)) => format!("{object}, with a group `{}`", clipped(group)),
        None => object,
    };
    Reason::Awaiting { culprit: id.name.clone(), what }
}
