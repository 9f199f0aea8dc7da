//! Dynamic resource allocation: devices, claims on them, and the search that matches the two.

mod allocation;
mod api;
mod claim;
mod device;
mod problem;
mod reach;
mod search;
mod selector;

use std::sync::Arc;

use closeranks_engine::{GangId, Name, Reason};

pub(crate) use self::allocation::{Allocation, Grant};
pub(crate) use self::api::{Consumer, PodClaim, PodClaimStatus};
pub(crate) use self::claim::{Ask, Claim, Claims, Class, Entry, Origin, Selection, Spec};
pub(crate) use self::device::{Device, Slice, accelerator_of};
pub(crate) use self::problem::Problem;
pub(crate) use self::reach::Reach;
pub(crate) use self::search::Solver;
pub(crate) use self::selector::Selector;
use crate::api::Meta;
use crate::kind::Names;
use crate::reader::{Reader, Source};

/// In the name of every resource that stands for claimed devices.
pub(crate) const BY_CLAIM: &str = "(by claim";
/// Keeps a claim until its devices have been given back. The claim controller deallocates only claims that have it.
pub(crate) const FINALIZER: &str = "resource.kubernetes.io/delete-protection";
/// On a claim that closeranks allocates, and so may deallocate.
pub(crate) const MARK: (&str, &str) = ("closeranks.dev/allocated", "v1");
/// The class of the claim template that NVIDIA's driver makes for a ComputeDomain.
pub(crate) const CHANNEL_CLASS: &str = "compute-domain-default-channel.nvidia.com";
pub(crate) const CHANNEL_DRIVER: &str = "compute-domain.nvidia.com";
/// Nodes with one value of this label share an NVLink fabric.
pub(crate) const CLIQUE: &str = "nvidia.com/gpu.clique";

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub enum DeviceKind {
    Slice,
    Class,
    Claim,
    Template,
    ComputeDomain,
}

impl DeviceKind {
    pub(crate) const ALL: [Self; 5] = [Self::Slice, Self::Class, Self::Claim, Self::Template, Self::ComputeDomain];

    pub(crate) fn names(self) -> Names {
        const GA: &[&str] = &["resource.k8s.io/v1"];
        match self {
            Self::Slice => Names::global(GA, "ResourceSlice", "resourceslices"),
            Self::Class => Names::global(GA, "DeviceClass", "deviceclasses"),
            Self::Claim => Names::namespaced(GA, "ResourceClaim", "resourceclaims"),
            Self::Template => Names::namespaced(GA, "ResourceClaimTemplate", "resourceclaimtemplates"),
            Self::ComputeDomain => {
                Names::namespaced(&["resource.nvidia.com/v1beta1"], "ComputeDomain", "computedomains")
            }
        }
    }
}

/// One request that brings a claim closer to what it should be.
#[derive(Clone, Debug)]
pub struct ClaimWrite {
    /// The resourceVersion that the patch is guarded by.
    pub version: Name,
    pub is_of_status: bool,
    /// A JSON merge patch.
    pub patch: serde_json::Value,
    /// The name and UID of each pod that loses its reservation. It must not be sent if one of them is bound.
    pub dropped: Vec<(Name, Name)>,
    /// The gangs that wait for it.
    pub gangs: Vec<GangId>,
}

/// How far the claims of a gang's promised pods are.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Preparation {
    Done,
    /// So many are still to be written, or to be created.
    Lacks(usize),
    /// The gang must be planned again.
    Failed(Reason),
}

/// What one such object contributes.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Record {
    Slice(Slice),
    Class(Class),
    Claim(Claim),
    Template(Spec),
    /// The name of the template that its driver makes.
    ComputeDomain(Name),
    /// It offers nothing.
    Unreadable,
}

impl Record {
    pub fn read<S: Source>(kind: DeviceKind, source: &mut S, reader: &mut Reader) -> Result<(Record, Meta), S::Error> {
        Ok(match kind {
            DeviceKind::Slice => {
                let object: api::Object<api::SliceSpec> = source.parse()?;
                (Record::Slice(Slice::read(object.spec, &mut reader.names)), object.metadata)
            }
            DeviceKind::Class => {
                let object: api::Object<api::ClassSpec> = source.parse()?;
                (Record::Class(Class::read(object.spec)), object.metadata)
            }
            DeviceKind::Claim => {
                let object: api::Claim = source.parse()?;
                let meta = source.parse::<crate::api::Bare>()?.metadata;
                (Record::Claim(Claim::read(object, &meta, &mut reader.names)), meta)
            }
            DeviceKind::Template => {
                let object: api::Object<api::TemplateSpec> = source.parse()?;
                (Record::Template(Spec::read(object.spec.spec.devices)), object.metadata)
            }
            DeviceKind::ComputeDomain => {
                let object: api::Object<api::DomainSpec> = source.parse()?;
                (Record::ComputeDomain(object.spec.channel.resource_claim_template.name.into()), object.metadata)
            }
        })
    }

    /// For an object of a live cluster that cannot be read.
    pub fn broken(kind: DeviceKind, meta: &Meta, why: &str) -> Record {
        let problem = format!("{} `{}` cannot be read: {why}", kind.names().kind, meta.name);
        let spec = Spec { ask: Err(Arc::new(claim::mistake(problem))), config: Vec::new() };
        match kind {
            DeviceKind::Claim => Record::Claim(Claim::bare(meta, spec)),
            DeviceKind::Template => Record::Template(spec),
            DeviceKind::Slice | DeviceKind::Class | DeviceKind::ComputeDomain => Record::Unreadable,
        }
    }
}
