//! A snapshot of Slurm as the engine's world: nodes, their load, and jobs as gangs with one member on each node.

mod gangs;
mod nodes;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use closeranks_engine::{Gang, MemberState, Millis, Name, POD_SLOTS, Resources, Shape, World};
use rustc_hash::FxHashMap;

pub(crate) use self::gangs::{gang_id, open_spares, resized};
use self::nodes::{describe, taint, topology};
use crate::ask::{Largest, SLOTS};
use crate::comment::Rules;
use crate::read::{JobState, Site, Snapshot};
use crate::{Error, GPUS, Options, spares};

/// The name of the one topology.
pub const TOPOLOGY: &str = "default";
const FEATURES: &str = "slurm/features";
/// Taints complete "3 nodes …".
const SPARE: &str = "kept as spares";
/// A job that is younger may not show in its nodes' accounts yet.
const SETTLED: Millis = 5000;

pub struct Picture<'a> {
    pub world: World,
    pub site: &'a Site,
    pub(crate) snapshot: &'a Snapshot,
    pub(crate) now: Millis,
    pub(crate) spares: BTreeSet<Name>,
    largest: Largest,
    feature_sets: BTreeMap<Name, &'a [String]>,
}

impl<'a> Picture<'a> {
    /// With the running jobs, of which none may be moved.
    pub fn of(site: &'a Site, snapshot: &'a Snapshot, options: &Options, now: Millis) -> Result<Self, Error> {
        let own = spares::reservation_name(&site.partition);
        let spares = snapshot.reservations.iter().filter(|it| it.name == own).flat_map(|it| it.nodes.iter().cloned());
        let mut picture = Picture {
            world: World::default(),
            site,
            snapshot,
            now,
            spares: BTreeSet::new(),
            largest: Largest::of(&snapshot.nodes),
            feature_sets: snapshot.nodes.iter().map(|it| (it.features.join(",").into(), &it.features[..])).collect(),
        };
        picture.world.set_time(now);
        picture.world.set_topology(TOPOLOGY.into(), topology(site, options)?);
        let places = FxHashMap::from_iter(site.fabric.nodes.iter().map(|node| (&node.name, &node.path)));
        let active = snapshot.reservations.iter().filter(|it| it.name != own && (it.start..it.end).contains(&now));
        let reserved = FxHashMap::from_iter(active.flat_map(|it| it.nodes.iter().map(|node| (node, &it.name))));
        for node in &snapshot.nodes {
            let place = places.get(&node.name).map(|path| &path[..]);
            let taint = reserved.get(&node.name).map(|name| format!("in the reservation {name}"));
            let taint = taint.or((site.is_binding && place.is_none()).then(|| "missing from the topology".into()));
            picture.world.set_node(describe(node, site, options, place.unwrap_or_default(), taint));
        }
        picture.set_spares(spares.collect());
        picture.add_load();
        Ok(picture)
    }

    pub(crate) fn set_spares(&mut self, spares: BTreeSet<Name>) {
        for name in spares.symmetric_difference(&self.spares) {
            let Some(mut node) = self.world.node(name).map(|view| view.node.clone()) else { continue };
            node.taints.retain(|taint| &*taint.key != SPARE);
            node.taints.extend(spares.contains(name).then(|| taint(SPARE.into())));
            self.world.set_node(node);
        }
        self.spares = spares;
    }

    /// A node's own account says what is in use. Its jobs share that out, so that it is known when it will be free.
    fn add_load(&mut self) {
        let mut rest = FxHashMap::from_iter(self.snapshot.nodes.iter().map(|node| (&node.name, node.load())));
        for job in self.snapshot.jobs.iter().filter(|job| job.state == JobState::Running) {
            let nodes = Vec::from_iter(job.nodes.iter().filter(|node| rest.contains_key(node)).cloned());
            let rules = Rules::read(&job.comment).unwrap_or_default();
            let nodes = job.in_planned_order(&nodes).unwrap_or(nodes);
            let size = job.nodes.len() as u32;
            let mut gang = self.gang(job, &rules, (size, size));
            gang.members.truncate(nodes.len());
            gang.root.ranks.end = gang.members.len();
            let is_settled = job.started.is_some_and(|started| self.now - started > SETTLED);
            for (member, node) in gang.members.iter_mut().zip(&nodes) {
                let Some(rest) = rest.get_mut(node) else { continue };
                let mut taken = member.shape.requests.clone();
                if taken.get(POD_SLOTS) == SLOTS {
                    taken.raise_to(&Resources::from_iter([(GPUS, rest.get(GPUS))]));
                }
                for (name, amount) in taken.clone().real().filter(|(name, _)| ***name != *POD_SLOTS) {
                    taken.set(name, if is_settled { amount.min(rest.get(name)) } else { amount });
                    rest.set(name, rest.get(name).saturating_sub(amount));
                }
                if taken != member.shape.requests {
                    Arc::make_mut(&mut member.shape).requests = taken;
                }
            }
            gang.timing.started = job.started;
            if !nodes.is_empty() {
                self.bind(gang, &nodes);
            }
        }
        for (node, mut rest) in rest {
            // What is left beside a job is the rounding of its share, and ends with it as far as can be known.
            let tenants = self.world.node(node).map_or(0, |view| view.load(POD_SLOTS));
            if tenants < SLOTS && rest != Resources::default() {
                rest.set(&POD_SLOTS.into(), u64::from(tenants == 0));
                self.world.occupy(node, &rest);
            }
        }
    }

    /// Enters a gang with one member on each of these nodes, and no others.
    pub(crate) fn bind(&mut self, gang: Gang, nodes: &[Name]) {
        let mut gang = resized(gang, nodes.len());
        for (member, node) in gang.members.iter_mut().zip(nodes) {
            member.state = MemberState::Bound(node.clone());
            self.world.occupy(node, &member.shape.requests);
        }
        gang.timing.started = gang.timing.started.or(Some(self.now));
        self.world.set_gang(gang);
    }

    /// Whether the node is in service, and either open to all or a spare.
    pub(crate) fn is_open(&self, node: &str) -> bool {
        let node = self.world.node(node).map(|view| view.node);
        node.is_some_and(|node| node.closed.is_none() && node.taints.iter().all(|taint| &*taint.key == SPARE))
    }

    pub(crate) fn has_room(&self, node: &str, shape: &Shape) -> bool {
        self.world.node(node).filter(|_| self.is_open(node)).is_some_and(|view| {
            let fits = |(name, amount): (&Name, u64)| {
                view.load(name).saturating_add(amount) <= view.node.allocatable.get(name)
            };
            shape.filter.selects(node, &view.node.labels) && shape.requests.real().all(fits)
        })
    }
}
