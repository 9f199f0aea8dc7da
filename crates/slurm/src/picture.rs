//! A snapshot of Slurm as the engine's world: nodes, their load, and jobs as gangs with one member on each node.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use closeranks_engine::{
    Bond, Closure, Disruption, Effect, GPU_PRODUCT_LABELS, Gang, GangId, Group, HOST_LABEL, Level, Link, MAX_MEMBERS,
    Member, MemberState, Millis, Minimum, Name, Node, NodeFilter, POD_SLOTS, Relation, Requirement, Resources, Segment,
    Shape, Subject, Survival, Taint, Terms, Test, Timing, Toleration, Topology, Work, World, crowd,
};
use rustc_hash::FxHashMap;

use crate::ask::{Ask, Largest, SLOTS};
use crate::comment::Rules;
use crate::read::{self, Job, JobState, Site, Snapshot};
use crate::{Error, GPUS, Options, features, spares};

/// The name of the one topology.
pub const TOPOLOGY: &str = "default";
const KIND: &str = "job";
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

pub(crate) fn gang_id(job: &Job) -> GangId {
    GangId { name: job.id.clone(), namespace: job.user.clone(), kind: KIND.into() }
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
            let planned = crate::Note::read(&job.admin_comment).ok().flatten().map(|note| note.nodes);
            let nodes = planned.filter(|planned| is_same_set(planned, &nodes)).unwrap_or(nodes);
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

    /// With no member bound.
    pub(crate) fn gang(&self, job: &Job, rules: &Rules, range: (u32, u32)) -> Gang {
        let ask = Ask::of(job, range, self.site, &self.largest);
        // Only so many nodes could ever serve it.
        let size = (ask.most as usize).min(self.snapshot.nodes.len().max(ask.least as usize)).min(MAX_MEMBERS);
        let mut shape = Shape { requests: ask.each.clone(), filter: self.filter(job) };
        if ask.could_double(&self.largest) {
            let (own, what) = (crowd(&job.id), "having one of its members".into());
            shape.requests.set(&own, 1);
            shape.filter.relations.push(Relation { bond: Bond::Apart, crowd: own, key: HOST_LABEL.into(), what });
        }
        let (shape, role) = (Arc::new(shape), Name::from("node"));
        let member = |index| Member { role: role.clone(), index, shape: shape.clone(), state: MemberState::Pending };

        let levels = self.world.topology(TOPOLOGY).map_or(&[][..], Topology::levels);
        let leaf = levels.iter().find(|level| &*level.name == "leaf").or(levels.last()).map(|level| &level.name);
        let block = levels.iter().find(|level| level.link == Link::Nvlink).map(|level| &level.name).or(leaf);
        let mut segments = rules.segments.clone();
        let one_leaf = (self.most_leaves(job) == Some(1)).then_some(size);
        for (size, level) in [(rules.segment.or(job.wants.segment), block), (one_leaf, leaf)] {
            segments.extend(size.zip(level).map(|(size, level)| Segment {
                size,
                level: level.clone(),
                required: true,
            }));
        }
        let has_work = rules.layout.is_some() || rules.model.is_some();
        let work = has_work.then(|| Work { layout: rules.layout.unwrap_or_default(), model: rules.model.clone() });
        Gang {
            id: gang_id(job),
            priority: 0,
            submitted: job.submitted,
            timing: Timing {
                wait: rules.wait,
                max_runtime: job.time_limit,
                checkpoint_every: rules.checkpoint_every,
                interrupted: job.restarts > 0,
                ..Timing::default()
            },
            terms: Terms { disruption: Some(Disruption::Never), survives: Survival::Whole, ..Terms::default() },
            topology: TOPOLOGY.into(),
            members: (0..size as u32).map(member).collect(),
            root: Group {
                ranks: 0..size,
                minimum: if (ask.least as usize) < size { Minimum::Members(ask.least as usize) } else { Minimum::All },
                required: rules.required.clone(),
                preferred: rules.preferred.clone(),
                segments,
                work: work.map(Arc::new),
                ..Group::default()
            },
            blocked: None,
        }
    }

    /// Its `--switches`, until the time that it waits for them is up.
    pub(crate) fn most_leaves(&self, job: &Job) -> Option<usize> {
        let since = job.submitted.max(job.eligible.filter(|&at| at <= self.now && job.restarts > 0).unwrap_or(0));
        job.wants.switches.filter(|(_, wait)| self.now < since + wait).map(|(most, _)| most)
    }

    fn filter(&self, job: &Job) -> NodeFilter {
        let mut filter = NodeFilter::default();
        if !job.wants.features.is_empty() {
            let sets =
                self.feature_sets.iter().filter(|(_, set)| features::meets(&job.wants.features, set) == Some(true));
            let test = Test::In(sets.map(|(name, _)| name.clone()).collect());
            filter.all.push(Requirement { subject: Subject::Label(FEATURES.into()), test });
        }
        let ends = job.time_limit.map_or(Millis::MAX, |limit| self.now + limit);
        let coming = self.snapshot.reservations.iter().filter(|it| self.now < it.start && it.start < ends);
        let barred = Vec::from_iter(job.excluded_nodes.iter().chain(coming.flat_map(|it| &it.nodes)).cloned());
        filter.all.extend(
            (!barred.is_empty()).then_some(Requirement { subject: Subject::NodeName, test: Test::NotIn(barred) }),
        );
        filter
    }
}

/// With exactly this many members, all like its first, and all needed.
pub(crate) fn resized(mut gang: Gang, size: usize) -> Gang {
    if let Some(first) = gang.members.first().cloned() {
        let more = (gang.members.len()..size).map(|index| Member { index: index as u32, ..first.clone() });
        gang.members.extend(Vec::from_iter(more));
    }
    gang.members.truncate(size);
    (gang.root.ranks, gang.root.minimum) = (0..gang.members.len(), Minimum::All);
    gang
}

pub(crate) fn open_spares(shape: &Shape) -> Arc<Shape> {
    let mut shape = shape.clone();
    shape.filter.tolerations.push(Toleration { key: Some(SPARE.into()), value: None, effect: None });
    Arc::new(shape)
}

pub(crate) fn is_same_set(a: &[Name], b: &[Name]) -> bool {
    BTreeSet::from_iter(a) == BTreeSet::from_iter(b)
}

fn taint(key: String) -> Taint {
    Taint { key: key.into(), value: Name::default(), effect: Effect::NoSchedule }
}

fn label(level: &str) -> Name {
    format!("slurm/{level}").into()
}

fn topology(site: &Site, options: &Options) -> Result<Topology, Error> {
    let fabric = &site.fabric;
    let named = [("--nvlink", options.nvlink.as_ref()), ("--spares", options.spares.as_ref().map(|it| &it.level))];
    if let Some((flag, Some(level))) = named.iter().find(|(_, it)| it.is_some_and(|it| fabric.depth_of(it).is_none())) {
        let known = Vec::from_iter(fabric.levels.iter().map(|level| &*level.name)).join(", ");
        return Err(Error::Setting(format!("{flag} names the level `{level}`, and the topology has: {known}")));
    }
    let has_several_roots = site.is_binding && fabric.domain_counts().first() > Some(&1);
    let levels = fabric.levels.iter().enumerate().map(|(depth, level)| Level {
        required: depth == 0 && has_several_roots,
        link: if level.is_nvlink || options.nvlink.as_ref() == Some(&level.name) {
            Link::Nvlink
        } else {
            Link::Network
        },
        ..Level::new(level.name.clone(), label(&level.name))
    });
    Topology::new(levels.collect()).map_err(|why| Error::Setting(format!("the topology cannot be used: {why}")))
}

fn describe(node: &read::Node, site: &Site, options: &Options, path: &[Option<Name>], barred: Option<String>) -> Node {
    let place = site.fabric.levels.iter().zip(path).filter_map(|(level, it)| Some((label(&level.name), it.clone()?)));
    let model = options.gpu.clone().or(node.gpu_type().map(Name::from)).map(|it| (GPU_PRODUCT_LABELS[0].into(), it));
    let own = [(HOST_LABEL.into(), node.name.clone()), (FEATURES.into(), node.features.join(",").into())];
    let mut allocatable = node.has.clone();
    allocatable.set(&POD_SLOTS.into(), SLOTS);
    Node {
        name: node.name.clone(),
        labels: place.chain(model).chain(own).collect(),
        taints: barred.map(taint).into_iter().collect(),
        allocatable,
        closed: node.closure().or((!site.is_up).then_some(Closure::NotReady)),
    }
}
