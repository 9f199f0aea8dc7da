//! Idle nodes that are kept for repairs, in a reservation of Slurm's.

use std::collections::{BTreeMap, BTreeSet};
use std::str::FromStr;

use closeranks_engine::{Millis, Name, POD_SLOTS};
use closeranks_fabric::hostlist;

use crate::read::{Reservation, Site};
use crate::{Error, Picture, output};

/// The reservation lapses unless it is renewed, so a placer that dies leaves none behind.
const LEASE: &str = "EndTime=now+15minutes";
const RENEW_BEFORE: Millis = 10 * 60_000;

/// So many in each domain of a level, less those of its nodes that are out of service.
#[derive(Clone, Debug, PartialEq)]
pub struct Spares {
    pub each: usize,
    pub level: Name,
}

impl FromStr for Spares {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let parts = text
            .split_once('@')
            .and_then(|(each, level)| Some(Spares { each: each.parse().ok()?, level: level.into() }));
        parts.ok_or("write COUNT@LEVEL, such as 2@leaf")
    }
}

pub(crate) fn reservation_name(partition: &str) -> String {
    format!("closeranks-spares-{partition}")
}

impl Spares {
    /// Those that are spares already stay so. Only an idle node becomes one, the last of its domain first. A node
    /// that is out of service uses up none while it is `in_use`, since its job has yet to take the spare.
    pub(crate) fn choose(&self, picture: &Picture, in_use: &BTreeSet<Name>) -> BTreeSet<Name> {
        let (fabric, mut chosen) = (&picture.site.fabric, BTreeSet::new());
        let Some(depth) = fabric.depth_of(&self.level) else { return chosen };
        let mut domains = BTreeMap::<_, Vec<_>>::new();
        for node in fabric.nodes.iter().rev().filter(|node| node.path[depth].is_some()) {
            domains.entry(&node.path[..=depth]).or_default().extend(picture.world.node(&node.name));
        }
        for mut views in domains.into_values() {
            let lost = views.iter().filter(|view| view.node.closed.is_some() && !in_use.contains(&view.node.name));
            let wanted = self.each.saturating_sub(lost.count());
            views.retain(|view| picture.is_open(&view.node.name) && view.load(POD_SLOTS) == 0);
            views.sort_by_key(|view| !picture.spares.contains(&view.node.name));
            chosen.extend(views.iter().take(wanted).map(|view| view.node.name.clone()));
        }
        chosen
    }
}

/// Makes the reservation hold these nodes, or be gone if there are none.
pub(crate) fn reserve(site: &Site, all: &[Reservation], nodes: &BTreeSet<Name>, now: Millis) -> Result<(), Error> {
    let name = reservation_name(&site.partition);
    let (named, list) = (format!("ReservationName={name}"), format!("Nodes={}", hostlist::compress(nodes)));
    let users = format!("Users={}", site.slurm_user);
    let command = match all.iter().find(|reservation| reservation.name == name) {
        None if nodes.is_empty() => return Ok(()),
        None => vec!["create", "reservation", &named, &list, &users, "StartTime=now", LEASE, "Flags=IGNORE_JOBS"],
        Some(_) if nodes.is_empty() => vec!["delete", &named],
        Some(own) if BTreeSet::from_iter(own.nodes.iter().cloned()) != *nodes => vec!["update", &named, &list, LEASE],
        Some(own) if own.end - now < RENEW_BEFORE => vec!["update", &named, LEASE],
        Some(_) => return Ok(()),
    };
    output("scontrol", &command).map(drop)
}
