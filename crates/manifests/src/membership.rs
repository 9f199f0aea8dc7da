//! The part that a pod has in a gang, as its owners and labels tell it.

use closeranks_engine::{GangId, MAX_MEMBERS, Millis, Name, Reason};

use crate::SCHEDULER_NAME;
use crate::api::{self, Meta};
use crate::kind::{Key, Kind, group_of};
use crate::reader::Reader;
use crate::rules::{self, ASSIGNED_INDEX, Checkpoint, Stated, malformed};
use crate::scope::Scope;
use crate::template::Template;
use crate::workloads::{Place, Tags, WORKER, replicated_by};

/// With `OutOf` and a resource, the reasons for which a kubelet refuses a pod that seemed to fit.
const REJECTIONS: [&str; 3] = ["UnexpectedAdmissionError", "NodeAffinity", "TopologyAffinityError"];
/// Owners whose pods must start together, and are refused unless they name a group that gives their number.
const UNREAD_GANG_OWNERS: [(&str, &str); 2] = [("batch.volcano.sh", "Job"), ("grove.io", "PodClique")];

#[derive(Clone, Debug)]
pub struct Membership {
    pub gang: GangId,
    pub resource_version: String,
    pub created: Option<Millis>,
    pub bound_at: Option<Millis>,
    /// The reason and message of its `PodScheduled=False` condition.
    pub waiting: Option<(String, String)>,
    /// Disruption budgets count it: it is bound and ready.
    pub healthy: bool,
    /// A dump shows it bound by another scheduler.
    pub(crate) foreign: bool,
    /// Its kubelet refused to run it.
    pub(crate) rejected: bool,
    pub(crate) checkpoint: Option<Checkpoint>,
    pub(crate) seat: Seat,
    /// Its owner, if what that states may put it in another gang or under other rules.
    pub(crate) family: Option<Box<Key>>,
}

impl Membership {
    pub fn is_gated(&self) -> bool {
        self.seat.template.gate.is_some()
    }

    /// The size that the pod itself gives its gang, unless that is refused; 0 if an owner states it.
    pub(crate) fn stated_size(&self) -> usize {
        match &self.seat.owner {
            Owner::Pods(tags) if tags.size <= MAX_MEMBERS => tags.size,
            _ => 0,
        }
    }
}

/// All that the gang is assembled from.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Seat {
    pub owner: Owner,
    pub role: Name,
    /// Which of a replicated role's Jobs it is in.
    pub copy: u32,
    /// The size of its gang, if it knows that better than its owner.
    pub size: Option<u32>,
    pub index: Option<u32>,
    /// The index that it was bound with.
    pub assigned: Option<u32>,
    pub template: Template,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Owner {
    /// An object states the gang. The UID tells its pods from those of an earlier one of the same name.
    Object { uid: Option<Name> },
    /// The pods state it themselves.
    Pods(Box<Tags>),
}

pub(crate) fn membership(
    pod: &api::Pod,
    key: &Key,
    unreadable: Option<&str>,
    reader: &mut Reader,
) -> Option<Membership> {
    let api::Pod { metadata: meta, spec, status } = pod;
    if !reader.scope.serves(meta, spec) {
        return None;
    }
    let number = |key: &str| meta.tag(key).and_then(|text| text.parse().ok());
    let is_written = reader.scope == Scope::Files;
    let foreign = is_written && !spec.node_name.is_empty() && spec.scheduler_name != SCHEDULER_NAME;
    let place = Place::of(meta);
    let family = place.as_ref().map_or_else(|| replicated_by(meta, key), |place| place.family(key));
    let Place { kind, gang: name, uid, role, copy, index, size, .. } = match place {
        Some(place) => place,
        None => {
            let name = meta.tag(rules::GANG);
            // In a dump, the running pods of other schedulers are load, not workloads to report on.
            if foreign && name.is_none() && !crate::groups::is_named(meta, spec) {
                return None;
            }
            Place::under(Kind::Pod, name.unwrap_or(&key.name), None, meta.tag(rules::ROLE).unwrap_or(WORKER))
        }
    };

    let mut template = Template::new(meta, spec, status, reader);
    if let Some(why) = unreadable {
        template.obstacle = Some(malformed("", format!("Pod {} cannot be read: {why}", key.name)));
    }
    let (kind, owner) = match kind {
        Kind::Pod => {
            let tags = Tags::read(meta, Stated::read(meta), unread_owner(meta));
            (if tags.named { "Gang" } else { "Pod" }, Owner::Pods(Box::new(tags)))
        }
        _ => (kind.name(), Owner::Object { uid: uid.filter(|uid| !uid.is_empty()).map(|uid| reader.names.text(uid)) }),
    };
    let scheduled = status.conditions.iter().find(|condition| condition.r#type == "PodScheduled");
    // A pod written by hand has no conditions.
    let ready = status.conditions.iter().find(|c| c.r#type == "Ready").map_or(is_written, api::Condition::is_true);
    let runs =
        !spec.node_name.is_empty() && meta.deletion_timestamp.is_none() && matches!(&*status.phase, "" | "Running");
    Some(Membership {
        gang: GangId {
            name: reader.names.text(&name),
            namespace: key.namespace.clone(),
            kind: reader.names.text(kind),
        },
        resource_version: meta.resource_version.clone(),
        created: meta.created(),
        bound_at: scheduled
            .filter(|c| c.is_true())
            .and_then(|c| c.last_transition_time)
            .or(status.start_time)
            .map(|time| time.0),
        waiting: scheduled.filter(|c| !c.is_true()).map(|c| (c.reason.clone(), c.message.clone())),
        healthy: runs && ready,
        foreign,
        rejected: status.phase == "Failed"
            && (status.reason.starts_with("OutOf") || REJECTIONS.contains(&&*status.reason)),
        checkpoint: rules::checkpoint(meta),
        family: family.map(Box::new),
        seat: Seat {
            owner,
            role: reader.names.text(role),
            copy: copy.unwrap_or(0),
            size,
            index,
            assigned: number(ASSIGNED_INDEX).filter(|_| !spec.node_name.is_empty()),
            template,
        },
    })
}

fn unread_owner(meta: &Meta) -> Option<Reason> {
    let owner = meta.owner().filter(|_| meta.tag(rules::GANG).is_none())?;
    UNREAD_GANG_OWNERS.contains(&(group_of(&owner.api_version), &owner.kind)).then(|| Reason::Unsupported {
        culprit: "ownerReferences".into(),
        what: format!("the workload kind {} of {}", owner.kind, owner.api_version),
    })
}
