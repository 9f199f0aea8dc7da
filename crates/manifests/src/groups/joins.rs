//! What a pod, or a template, says of the group that it joins.

use std::sync::Arc;

use closeranks_engine::{GangId, Name, Reason};

use super::{GroupKind, Maker, Spec, bounded, counted, grove, kai, upstream, volcano, volcano_job, yunikorn};
use crate::api::{Meta, PodSpec};
use crate::kind::{Key, Kind};
use crate::reader::Reader;
use crate::rules::GANG;

/// Where controllers write a pod's index.
const INDEXES: [&str; 5] = [
    "volcano.sh/task-index",
    "grove.io/podclique-pod-index",
    "apps.kubernetes.io/pod-index",
    "batch.kubernetes.io/job-completion-index",
    "training.kubeflow.org/replica-index",
];

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) enum Family {
    Object(GroupKind),
    /// These three have no object: the pods state the group.
    Labelled,
    Kueue,
    YuniKorn,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub(crate) struct GroupId {
    pub family: Family,
    pub namespace: Name,
    pub name: Name,
    /// Which of a Workload's groups, and which replica of that.
    pub within: Option<(Name, Name)>,
}

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Joins {
    pub group: Option<Arc<Join>>,
    /// The Volcano PodGroup that it names, even if that says nothing that its owner does not.
    pub volcano: Option<Name>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Join {
    pub family: Family,
    pub name: Name,
    pub within: Option<(Name, Name)>,
    pub leaf: Option<Name>,
    pub index: Option<u32>,
    pub maker: Option<Maker>,
    /// The size that it gives the group.
    pub count: Option<usize>,
    /// The whole group, if it describes that.
    pub spec: Option<Box<Spec>>,
}

impl Joins {
    /// The error keeps the pod waiting.
    ///
    /// Grove and Volcano's Job also write other schedulers' keys on their pods, for groups that they derive, so they
    /// are asked first.
    pub fn read(meta: &Meta, spec: &PodSpec, reader: &mut Reader) -> Result<Joins, Reason> {
        let mut join = first(meta, spec)?;
        if let Some(join) = &mut join {
            join.index = join.index.or_else(|| INDEXES.into_iter().find_map(|key| meta.tag(key)?.parse().ok()));
            join.maker = Maker::of(meta);
            if join.family == Family::YuniKorn {
                join.spec = yunikorn::task_groups(meta, reader).map(Box::new);
            }
        }
        Ok(Joins { group: join.map(Arc::new), volcano: volcano::group_name(meta).map(bounded) })
    }
}

fn first(meta: &Meta, spec: &PodSpec) -> Result<Option<Join>, Reason> {
    let join = volcano_job::join(meta)
        .or_else(|| grove::join(meta))
        .or_else(|| kai::join(meta))
        .or_else(|| volcano::join(meta))
        .map(Ok)
        .or_else(|| upstream::join(spec))
        .or_else(|| counted::join(meta))
        .or_else(|| yunikorn::join(meta).map(Ok));
    join.filter(|_| meta.tag(GANG).is_none()).transpose()
}

/// Whether a pod names a group that someone wrote.
pub(crate) fn is_named(meta: &Meta, spec: &PodSpec) -> bool {
    matches!(first(meta, spec), Ok(Some(_)))
}

impl Join {
    pub(super) fn new(family: Family, name: &str) -> Join {
        let name = bounded(name);
        Join { family, name, within: None, leaf: None, index: None, maker: None, count: None, spec: None }
    }

    pub(super) fn object(kind: GroupKind, name: &str, leaf: Option<&str>) -> Join {
        Join { leaf: leaf.map(bounded), ..Join::new(Family::Object(kind), name) }
    }

    pub fn id(&self, namespace: &Name) -> GroupId {
        let (name, within) = (self.name.clone(), self.within.clone());
        GroupId { family: self.family, namespace: namespace.clone(), name, within }
    }
}

impl GroupId {
    pub fn of(kind: GroupKind, namespace: &Name, name: &Name) -> GroupId {
        // The pods of either coscheduling API may use the other's label.
        let kind = if kind == GroupKind::OldCoscheduling { GroupKind::Coscheduling } else { kind };
        GroupId { family: Family::Object(kind), namespace: namespace.clone(), name: name.clone(), within: None }
    }

    pub fn key(&self, kind: GroupKind) -> Key {
        Key { kind: Kind::Group(kind), namespace: self.namespace.clone(), name: self.name.clone() }
    }

    /// Its gang. Several projects have kinds of one name, so `qualified` gives an id that no other kind has.
    pub fn gang(&self, qualified: bool) -> GangId {
        let (project, kind) = match self.family {
            Family::Object(kind) => {
                let project = match kind {
                    GroupKind::Kai => "Kai",
                    GroupKind::Volcano | GroupKind::VolcanoJob => "Volcano",
                    GroupKind::Coscheduling | GroupKind::OldCoscheduling => "Coscheduling",
                    GroupKind::Upstream | GroupKind::Composite | GroupKind::Workload => "Kubernetes",
                    GroupKind::PodGang | GroupKind::PodCliqueSet => "Grove",
                };
                (project, kind.names().kind)
            }
            Family::Labelled => ("Labelled", "PodGroup"),
            Family::Kueue => ("Kueue", "PodGroup"),
            Family::YuniKorn => ("YuniKorn", "Application"),
        };
        let name = match &self.within {
            None => self.name.clone(),
            Some((group, replica)) if replica.is_empty() => format!("{}:{group}", self.name).into(),
            Some((group, replica)) => format!("{}:{group}:{replica}", self.name).into(),
        };
        let kind = if qualified { format!("{project}{kind}").into() } else { kind.into() };
        GangId { name, namespace: self.namespace.clone(), kind }
    }
}

/// A label or an annotation that is not blank.
pub(super) fn tag<'a>(meta: &'a Meta, key: &str) -> Option<&'a str> {
    meta.tag(key).map(str::trim).filter(|value| !value.is_empty())
}

/// Whether a name has a UID in it, as those that controllers derive from an owner do.
pub(super) fn has_uid(name: &str) -> bool {
    let is_hex = |(part, length): (&&str, usize)| part.len() == length && part.bytes().all(|b| b.is_ascii_hexdigit());
    name.split('-').collect::<Vec<_>>().windows(5).any(|parts| parts.iter().zip([8, 4, 4, 4, 12]).all(is_hex))
}
