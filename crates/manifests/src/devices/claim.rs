//! What pods, claims and classes ask for.

use std::sync::Arc;

use closeranks_engine::{Name, Reason};

use super::api::{self, Config, Consumer, Toleration};
use super::{Allocation, CHANNEL_CLASS, CHANNEL_DRIVER, Device, FINALIZER, MARK};
use crate::api::{Meta, PodSpec, PodStatus};
use crate::reader::Interner;
use crate::rules::{clipped, malformed};
use crate::template::non_empty;

/// The API's limit on the devices of one claim, and on its requests, constraints, alternatives and selectors.
pub(super) const MOST: usize = 32;

/// The claims that a pod, or a template, names. Read for the pods of every scheduler.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Claims(Option<Arc<Vec<Entry>>>);

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Entry {
    pub name: Name,
    pub origin: Origin,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Origin {
    /// A claim that other pods may name as well.
    Shared(Name),
    /// A template, and the claim that has been made from it for this pod.
    Template(Name, Option<Name>),
    Missing,
}

impl Claims {
    pub fn read(spec: &PodSpec, status: &PodStatus) -> Claims {
        let entry = |claim: &api::PodClaim| {
            let name = |name: &Option<String>| name.as_deref().and_then(non_empty);
            let made = status.resource_claim_statuses.iter().find(|made| made.name == claim.name);
            let origin = match (name(&claim.resource_claim_name), name(&claim.resource_claim_template_name), made) {
                (Some(shared), None, _) => Origin::Shared(shared),
                // A status without a name says that no claim is needed.
                (None, Some(template), Some(made)) => {
                    Origin::Template(template, Some(name(&made.resource_claim_name)?))
                }
                (None, Some(template), None) => Origin::Template(template, None),
                _ => Origin::Missing,
            };
            Some(Entry { name: claim.name.as_str().into(), origin })
        };
        let entries: Vec<_> = spec.resource_claims.iter().filter_map(entry).collect();
        Claims((!entries.is_empty()).then(|| Arc::new(entries)))
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_none()
    }

    pub fn entries(&self) -> &[Entry] {
        self.0.as_deref().map_or(&[], Vec::as_slice)
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Class {
    pub selectors: Vec<Name>,
    pub config: Vec<Config>,
    /// The extended resource that it backs.
    pub resource: Option<Name>,
}

impl Class {
    pub(super) fn read(spec: api::ClassSpec) -> Class {
        let resource = non_empty(&spec.extended_resource_name);
        Class { selectors: expressions(spec.selectors), config: spec.config, resource }
    }

    /// What NVIDIA's driver installs as [`CHANNEL_CLASS`].
    pub fn of_channels() -> Class {
        let own = format!("device.attributes['{CHANNEL_DRIVER}']");
        let selector = format!("device.driver == '{CHANNEL_DRIVER}' && {own}.type == 'channel' && {own}.id == 0");
        Class { selectors: vec![selector.into()], config: Vec::new(), resource: None }
    }
}

/// The devices that a request could be given.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Selection {
    pub class: Name,
    pub selectors: Vec<Name>,
    pub tolerations: Vec<Toleration>,
}

impl Selection {
    /// A toleration that runs out does not count, since a member must be able to stay.
    pub fn tolerates(&self, device: &Device) -> bool {
        let mut taints = device.taints.iter().filter(|taint| ["NoSchedule", "NoExecute"].contains(&&*taint.effect));
        taints.all(|taint| {
            self.tolerations.iter().any(|own| {
                (own.key.is_empty() || own.key == taint.key)
                    && (own.operator == "Exists" || own.value == taint.value)
                    && (own.effect.is_empty() || own.effect == taint.effect)
                    && (own.toleration_seconds.is_none() || taint.effect != "NoExecute")
            })
        })
    }
}

/// One way to meet a request.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Way {
    /// As results name it: `request`, or `request/alternative`.
    pub name: Name,
    pub selection: Selection,
    /// `None` for all that the node has.
    pub count: Option<usize>,
    /// The constraints that apply, by position.
    pub constraints: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Constraint {
    pub domain: Name,
    pub name: Name,
    /// The devices must all differ in the attribute, rather than agree.
    pub is_distinct: bool,
}

/// All of a claim that bears on which devices it can have.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Ask {
    /// For each request, its alternatives from the most wanted.
    pub requests: Vec<Vec<Way>>,
    pub constraints: Vec<Constraint>,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Spec {
    pub ask: Result<Arc<Ask>, Arc<Reason>>,
    pub config: Vec<Config>,
}

impl Spec {
    pub(super) fn read(claim: api::DeviceClaim) -> Spec {
        Spec { ask: ask(claim.requests, &claim.constraints).map(Arc::new).map_err(Arc::new), config: claim.config }
    }

    /// That of the template of a ComputeDomain.
    pub fn of_a_channel() -> Spec {
        let request =
            api::Request { name: "channel".into(), device_class_name: CHANNEL_CLASS.into(), ..<_>::default() };
        Spec::read(api::DeviceClaim { requests: vec![request], ..<_>::default() })
    }
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Claim {
    pub version: Name,
    /// The UID of its controller.
    pub owner: Option<Name>,
    pub is_being_deleted: bool,
    pub finalizers: Vec<Name>,
    pub is_marked: bool,
    /// It stands for an extended resource that its pod also requests.
    pub backs_a_request: bool,
    pub spec: Spec,
    pub allocation: Option<Allocation>,
    pub reserved_for: Vec<Consumer>,
}

impl Claim {
    pub(super) fn read(claim: api::Claim, meta: &Meta, names: &mut Interner<str>) -> Claim {
        Claim {
            finalizers: claim.metadata.finalizers.iter().map(|finalizer| names.text(finalizer)).collect(),
            allocation: claim.status.allocation.map(|allocation| Allocation::read(&allocation, names)),
            reserved_for: claim.status.reserved_for,
            ..Claim::bare(meta, Spec::read(claim.spec.devices))
        }
    }

    pub(super) fn bare(meta: &Meta, spec: Spec) -> Claim {
        Claim {
            version: meta.resource_version.as_str().into(),
            owner: meta.owner().map(|owner| owner.uid.as_str().into()),
            is_being_deleted: meta.deletion_timestamp.is_some(),
            finalizers: Vec::new(),
            is_marked: meta.annotations.get(MARK.0).is_some_and(|value| value == MARK.1),
            backs_a_request: meta.annotations.contains_key("resource.kubernetes.io/extended-resource-claim"),
            spec,
            allocation: None,
            reserved_for: Vec::new(),
        }
    }

    pub fn has_finalizer(&self) -> bool {
        self.finalizers.iter().any(|finalizer| &**finalizer == FINALIZER)
    }

    pub fn is_reserved_for(&self, uid: &str) -> bool {
        self.reserved_for.iter().any(|consumer| consumer.uid == uid)
    }
}

pub(super) fn mistake(problem: String) -> Reason {
    malformed("resourceClaims", problem)
}

fn expressions(selectors: Vec<api::Selector>) -> Vec<Name> {
    selectors.into_iter().map(|selector| selector.cel.expression.into()).collect()
}

fn ask(requests: Vec<api::Request>, stated: &[api::Constraint]) -> Result<Ask, Reason> {
    let longest = requests.iter().map(|request| request.first_available.len()).max().unwrap_or(0);
    if requests.len().max(stated.len()).max(longest) > MOST {
        return Err(mistake(format!("A claim of its pods has more than {MOST} requests, alternatives or constraints")));
    }
    let ways = |mut request: api::Request| -> Result<Vec<Way>, Reason> {
        let (name, alternatives) = (request.name.clone(), std::mem::take(&mut request.first_available));
        match request.exactly.take() {
            Some(_) if !alternatives.is_empty() => {
                Err(mistake(format!("The device request `{}` has both `exactly` and `firstAvailable`", clipped(&name))))
            }
            exactly if alternatives.is_empty() => Ok(vec![way(name, exactly.map_or(request, |own| *own), stated)?]),
            _ => alternatives.into_iter().map(|own| way(format!("{name}/{}", own.name), own, stated)).collect(),
        }
    };
    let requests: Vec<_> = requests.into_iter().map(ways).collect::<Result<_, _>>()?;
    let least = requests.iter().filter_map(|ways| ways.iter().map(|way| way.count.unwrap_or(1)).min());
    if least.fold(0, usize::saturating_add) > MOST {
        return Err(mistake(format!("A claim of its pods asks for more than the {MOST} devices that one can hold")));
    }
    let is_known = |name: &&String| requests.iter().flatten().any(|way| refers_to(name, &way.name));
    if let Some(name) = stated.iter().flat_map(|constraint| &constraint.requests).find(|name| !is_known(name)) {
        return Err(mistake(format!(
            "A constraint names the device request `{}`, which its claim lacks",
            clipped(name)
        )));
    }
    Ok(Ask { requests, constraints: stated.iter().map(constraint).collect::<Result<_, _>>()? })
}

/// Whether a name in a constraint or a configuration covers this way to meet a request.
pub(super) fn refers_to(name: &str, way: &str) -> bool {
    way.strip_prefix(name).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn way(name: String, request: api::Request, constraints: &[api::Constraint]) -> Result<Way, Reason> {
    let refuse = |what: &str| Err(Reason::Unsupported { culprit: "resourceClaims".into(), what: what.into() });
    let wrong = |how: String| Err(mistake(format!("The device request `{}` {how}", clipped(&name))));
    let count = match (request.allocation_mode.as_str(), request.count.unwrap_or(0)) {
        _ if request.admin_access => return refuse("a device request with adminAccess"),
        _ if !request.capacity.requests.is_empty() => return refuse("consumable capacity (capacity.requests)"),
        _ if request.device_class_name.is_empty() => return wrong("has no `deviceClassName`".into()),
        _ if request.selectors.len() > MOST => return wrong(format!("has more than {MOST} selectors")),
        ("" | "ExactCount", count @ 0..) => Some(usize::try_from(count.max(1)).unwrap_or(usize::MAX)),
        ("" | "ExactCount", count) => return wrong(format!("has the count {count}")),
        ("All", _) => None,
        (mode, _) => return wrong(format!("has the allocationMode `{}`, not ExactCount or All", clipped(mode))),
    };
    let applies = |own: &api::Constraint| own.requests.is_empty() || own.requests.iter().any(|r| refers_to(r, &name));
    Ok(Way {
        constraints: (0..constraints.len()).filter(|&at| applies(&constraints[at])).collect(),
        selection: Selection {
            class: request.device_class_name.into(),
            selectors: expressions(request.selectors),
            tolerations: request.tolerations,
        },
        name: name.into(),
        count,
    })
}

fn constraint(stated: &api::Constraint) -> Result<Constraint, Reason> {
    let ((Some(attribute), None) | (None, Some(attribute))) = (&stated.match_attribute, &stated.distinct_attribute)
    else {
        return Err(mistake("A device constraint needs one of `matchAttribute` and `distinctAttribute`".into()));
    };
    let (domain, name) = attribute.split_once('/').ok_or_else(|| {
        mistake(format!("The constraint on `{0}` needs the attribute's domain, as in DRIVER/{0}", clipped(attribute)))
    })?;
    Ok(Constraint { domain: domain.into(), name: name.into(), is_distinct: stated.distinct_attribute.is_some() })
}
