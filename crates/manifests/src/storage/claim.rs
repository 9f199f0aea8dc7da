//! A PersistentVolumeClaim, and a pod's use of one.

use closeranks_engine::{Name, Requirement};

use crate::api::{self, AccessMode, VolumeMode};
use crate::selector;
use crate::template::non_empty;

/// On a claim, it has the provisioner make a volume that this node can reach.
pub(crate) const SELECTED_NODE: &str = "volume.kubernetes.io/selected-node";
pub(super) const OLD_CLASS: &str = "volume.beta.kubernetes.io/storage-class";

/// The volume that a claim wants.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ask {
    /// `None` is the default class, and an empty name is no class.
    pub class: Option<Name>,
    pub bytes: u64,
    pub modes: Vec<AccessMode>,
    pub mode: VolumeMode,
    pub attributes: Option<Name>,
    /// The error completes a sentence that begins with the claim's name and "'s".
    pub selector: Result<Vec<Requirement>, String>,
}

impl Ask {
    fn read(claim: &api::VolumeClaim) -> Ask {
        let spec = &claim.spec;
        Ask {
            class: claim.metadata.tag(OLD_CLASS).or(spec.storage_class_name.as_deref()).map(Name::from),
            bytes: spec.resources.requests.get("storage").map_or(0, |size| size.units()),
            modes: spec.access_modes.clone(),
            mode: spec.volume_mode,
            attributes: non_empty(&spec.volume_attributes_class_name),
            selector: spec.selector.as_ref().map_or(Ok(Vec::new()), selector::of_labels),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Claim {
    pub uid: Name,
    pub resource_version: Name,
    /// The UID of its controller.
    pub owner: Option<Name>,
    pub ask: Ask,
    pub volume: Option<Name>,
    /// If not, a volume that it names is only asked for.
    pub is_bound: bool,
    /// Completes "which …".
    pub defect: Option<&'static str>,
    pub selected_node: Option<Name>,
}

impl Claim {
    /// `is_written` tells that it comes from a file, where a claim that no controller has seen has no status.
    pub(super) fn read(claim: &api::VolumeClaim, is_written: bool) -> Claim {
        let (meta, phase) = (&claim.metadata, claim.status.phase.as_str());
        let is_complete = meta.annotations.contains_key("pv.kubernetes.io/bind-completed");
        Claim {
            uid: meta.uid.as_str().into(),
            resource_version: meta.resource_version.as_str().into(),
            owner: meta.owner().map(|owner| owner.uid.as_str().into()),
            ask: Ask::read(claim),
            volume: non_empty(&claim.spec.volume_name),
            is_bound: !claim.spec.volume_name.is_empty()
                && (is_complete || (is_written && matches!(phase, "" | "Bound"))),
            defect: match phase {
                "Lost" => Some("has lost its volume"),
                _ => meta.deletion_timestamp.map(|_| "is being deleted"),
            },
            selected_node: meta.annotations.get(SELECTED_NODE).map(|node| node.as_str().into()),
        }
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Mount {
    Named(Name),
    /// Each pod gets a claim of its own, named after it and the volume.
    Ephemeral {
        volume: Name,
        ask: Ask,
    },
}

impl Mount {
    pub fn read(volume: &api::Volume) -> Option<Mount> {
        match (&volume.persistent_volume_claim, &volume.ephemeral) {
            (Some(source), _) => Some(Mount::Named(source.claim_name.as_str().into())),
            (_, Some(source)) => Some(Mount::Ephemeral {
                volume: volume.name.as_str().into(),
                ask: Ask::read(&source.volume_claim_template),
            }),
            _ => None,
        }
    }

    /// The name of a claim that other pods may mount too.
    pub fn shared_name(&self) -> Option<&Name> {
        match self {
            Mount::Named(name) => Some(name),
            Mount::Ephemeral { .. } => None,
        }
    }

    pub fn claim_name(&self, pod: &str) -> Name {
        match self {
            Mount::Named(name) => name.clone(),
            Mount::Ephemeral { volume, .. } => format!("{pod}-{volume}").into(),
        }
    }

    /// The field of a pod's spec to point at.
    pub fn field(&self) -> &'static str {
        if self.shared_name().is_some() { "persistentVolumeClaim" } else { "ephemeral" }
    }
}
