//! Makes one workload of a group and the owners and pods that have joined it.
//!
//! `shares.rs` sorts them into the group's leaves, `draft.rs` fits the group's minimums to what is there, and
//! `lineup.rs` puts the result in rank order.

mod draft;
mod lineup;
mod loose;
mod roles;
mod shares;

use closeranks_engine::{GangId, MAX_MEMBERS, Millis, Name, Reason, Survival};
use rustc_hash::FxHashMap;

use self::draft::Draft;
use self::lineup::Lineup;
use self::shares::Shares;
use super::Spec;
use crate::kind::Key;
use crate::membership::{Owner, Seat};
use crate::pod::Phase;
use crate::rules::{Stated, malformed, worst};
use crate::template::Template;
use crate::workloads::{Sizing, Workload};

/// The scheduler of a seat that a group keeps for a pod of which nothing is known yet.
pub(crate) const UNKNOWN_SCHEDULER: &str = "?";

/// What would be one gang if it named no group: an owner with its pods, or a pod on its own.
pub(crate) struct Party<'a> {
    pub id: &'a GangId,
    pub workload: Option<&'a Workload>,
    /// The oldest first.
    pub pods: Vec<Joiner<'a>>,
    /// Other parts of it are in other groups.
    pub is_divided: bool,
}

#[derive(Clone, Copy)]
pub(crate) struct Joiner<'a> {
    pub key: &'a Key,
    pub seat: &'a Seat,
    pub phase: Phase,
    pub has_node: bool,
    pub created: Option<Millis>,
    /// The name of its Deployment or StatefulSet.
    pub owner: Option<&'a str>,
}

/// A pod's seat in the workload that was formed. Without a role it has none.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub(crate) struct Place {
    pub role: Name,
    pub copy: u32,
    pub index: Option<u32>,
}

pub(crate) struct Formed {
    pub workload: Workload,
    /// The one party makes up the whole group, so the gang is still its own.
    pub is_owners: bool,
    pub places: FxHashMap<Key, Place>,
}

pub(crate) struct Setting<'a> {
    /// Whether a template names this group, or a part of it.
    pub names_it: &'a dyn Fn(&Template) -> bool,
    /// Stands for a pod of which nothing is known.
    pub blank: &'a Template,
    /// No more will come than is there.
    pub is_final: bool,
    /// Room is kept no longer for pods that have not come.
    pub has_waited: bool,
}

impl Joiner<'_> {
    fn is_member(&self) -> bool {
        matches!(self.phase, Phase::Active | Phase::Succeeded)
    }
}

pub(crate) fn form(spec: &Spec, parties: &[Party], setting: &Setting) -> Formed {
    let mut shares = Shares::sort(spec, parties, setting);
    let owner = match parties {
        [Party { workload: Some(workload), is_divided: false, .. }] if !spec.declares() => Some(*workload),
        _ => None,
    };
    let mut draft = Draft::of(spec, &mut shares);
    let has_begun = draft.has_begun();
    // A controller may count pods in its group that are no members here, such as one that only submits the job.
    let is_derived = owner.is_some() && spec.maker.as_ref().is_some_and(|maker| maker.name == parties[0].id.name);
    if is_derived || setting.has_waited {
        draft.ask_no_more();
    }
    let mut warnings = std::mem::take(&mut shares.warnings);
    let lack = draft.fit(&mut warnings);
    let owner = owner.filter(|_| lack.is_none());
    let too_large = (draft.padded_size() > MAX_MEMBERS)
        .then(|| malformed("", format!("It has {} pods, and a gang may have {MAX_MEMBERS}", draft.padded_size())));

    let mut workload = owner.map_or_else(|| joint_head(spec, parties), |owner| owner.without_roles());
    let mut places: FxHashMap<_, _> =
        parties.iter().flat_map(|party| &party.pods).map(|pod| (pod.key.clone(), Place::default())).collect();
    let mut obstacles = vec![workload.rules.obstacle.take(), shares.obstacle.take(), spec.head.rules.obstacle.clone()];
    if too_large.is_none() {
        draft.pad(setting.blank);
        let lineup = Lineup::of(draft, spec, shares.spans, parties.len() == 1);
        if !lineup.is_one_owners {
            workload.sizing = Sizing::Owner;
        }
        places.extend(lineup.places);
        obstacles.push(lineup.obstacle);
        (workload.roles, workload.grouping) = (lineup.roles, lineup.grouping);
    }
    let lack = lack.filter(|_| setting.is_final || !has_begun);
    obstacles.extend([too_large, lack.map(|(present, needed)| Reason::MembersMissing { present, needed })]);

    // The group's terms go before its pods' own.
    let mut terms = Stated::default();
    terms.inherit_terms(&spec.head.rules);
    terms.inherit_terms(&workload.rules);
    let rules = &mut workload.rules;
    (rules.foreign_queue, rules.priority_class) = (terms.foreign_queue, terms.priority_class);
    (rules.preemptible, rules.obstacle) = (terms.preemptible, worst(obstacles));
    rules.warnings.extend(warnings);
    Formed { workload, is_owners: owner.is_some(), places }
}

/// For a gang that no one owner answers for.
fn joint_head(spec: &Spec, parties: &[Party]) -> Workload {
    let pods = parties.iter().flat_map(|party| &party.pods).filter(|pod| pod.is_member()).map(|pod| pod.created);
    let created = parties.iter().map(|party| party.workload.and_then(|workload| workload.created)).chain(pods);
    let survives = |party: &Party| {
        let workload = party.workload.filter(|workload| workload.manager.is_none())?;
        // Its pods are evicted, since no one owner is there to be suspended.
        workload.survives.filter(|&survives| survives == Survival::Parts)
    };
    let of_parties = parties.iter().map(survives).min().flatten();
    Workload {
        // A group's object may be kept for job after job.
        created: if spec.declares() { spec.head.created } else { created.flatten().min().or(spec.head.created) },
        survives: spec.head.survives.or(of_parties),
        ..spec.head.clone()
    }
}

/// Whether a pod has no owner that states a gang.
pub(crate) fn is_loose(seat: &Seat) -> bool {
    matches!(seat.owner, Owner::Pods(_))
}
