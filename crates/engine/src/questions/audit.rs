//! How the work that runs now lies, beside how it could.

use std::sync::Arc;

use crate::fleet::Vantage;
use crate::placing::{self, Request};
use crate::{
    GPU_PRODUCT_LABELS, Gang, GangId, Group, Link, MemberState, Name, Node, Prediction, Requirement, Spread, Subject,
    Test, Topology, Work, World,
};

/// One placement of a running gang.
#[derive(Clone, Debug, PartialEq)]
pub struct Lie {
    pub spread: Vec<Spread>,
    pub prediction: Option<Prediction>,
}

impl Lie {
    /// The domains that it uses at each level, widest first. Nodes that lack a level count as one.
    pub fn widths(&self) -> Vec<usize> {
        self.spread.iter().map(|level| level.domains.len() + usize::from(level.unlabelled > 0)).collect()
    }
}

/// A gang that runs on several nodes. A placement is `None` where it would wait.
#[derive(Clone, Debug)]
pub struct Audited {
    pub gang: Gang,
    /// It states no layout, so it is priced by the assumed one.
    pub is_assumed: bool,
    pub actual: Lie,
    /// With no other GPU work on the cluster.
    pub least: Option<Lie>,
    /// With all running work placed anew, in the order that it started.
    pub replayed: Option<Lie>,
    /// With all other work where it is.
    pub restarted: Option<Lie>,
}

/// Nodes, or racks, on which no GPU is in use.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Whole {
    pub all: usize,
    pub free: usize,
    /// The most that the idle GPUs would make up, model by model.
    pub possible: usize,
    /// `None` if the replay left out some work.
    pub replayed: Option<usize>,
}

#[derive(Clone, Debug, Default)]
pub struct Audit {
    pub gangs: Vec<Audited>,
    pub nodes: Whole,
    /// With the name of their level: that of NVLink domains, or else the narrowest.
    pub racks: Option<(Name, Whole)>,
}

impl World {
    /// These nodes and their load, with no gang, under one more topology and with the labels that are `added` to each.
    pub fn seen_by(&self, name: Name, topology: Topology, added: &dyn Fn(&Name) -> Vec<(Name, Name)>) -> World {
        let mut world = self.without_gangs();
        for view in self.nodes() {
            let added = added(&view.node.name);
            if !added.is_empty() {
                let own = view.node.labels.iter().map(|(key, value)| (key.clone(), value.clone()));
                world.fleet.set_node(Node { labels: own.chain(added).collect(), ..view.node.clone() });
            }
        }
        world.fleet.set_topology(name, topology);
        world
    }

    /// Predicts audited gangs where they run, but with another layout.
    pub fn predict_as(&self, gangs: &[&Gang], work: &Work) -> Vec<Option<Prediction>> {
        let mut world = self.without_gangs();
        let predict = |&gang: &&Gang| {
            work.layout.resolve(gpus(gang)).ok()?;
            let mut gang = gang.clone();
            gang.root.work = Some(Arc::new(work.clone()));
            placing::predict(&mut world.fleet, &mut world.tables, &gang)
        };
        gangs.iter().map(predict).collect()
    }

    /// The load of `running` is this world's already. Those with no topology are judged by `topology`, and those
    /// with no layout by what is `assumed` for their number of GPUs.
    pub fn audit(&self, running: Vec<Gang>, topology: &Name, assumed: &dyn Fn(u64) -> Option<Work>) -> Audit {
        let mut world = self.without_gangs();
        // A node that was cordoned after its work started was open to that work.
        for view in self.nodes().filter(|view| !view.node.is_in_service()) {
            if view.free_accelerators() < view.node.allocatable.accelerators() {
                let taints = view.node.taints.iter().filter(|taint| !taint.is_of_state()).cloned().collect();
                world.fleet.set_node(Node { closed: None, taints, ..view.node.clone() });
            }
        }
        let mut subjects =
            Vec::from_iter(running.into_iter().filter_map(|gang| world.subject(gang, topology, assumed)));
        subjects.sort_by(|a, b| (a.0.timing.started, &a.0.id).cmp(&(b.0.timing.started, &b.0.id)));

        let mut gangs = std::collections::BTreeMap::<GangId, Audited>::new();
        for (gang, is_assumed) in subjects.iter().filter(|(gang, _)| spans_nodes(gang)) {
            let (actual, is_assumed) = (world.lie(gang), *is_assumed);
            world.load(gang, false);
            let restarted = world.place_anew(gang).map(|placed| world.lie(&placed));
            world.load(gang, true);
            let audited = Audited { gang: gang.clone(), is_assumed, actual, least: None, replayed: None, restarted };
            gangs.insert(gang.id.clone(), audited);
        }
        subjects.iter().for_each(|(gang, _)| world.load(gang, false));
        for audited in gangs.values_mut() {
            audited.least = world.place_anew(&audited.gang).map(|placed| world.lie(&placed));
        }
        let mut is_whole = true;
        for (gang, _) in &subjects {
            let placed = world.place_anew(gang);
            if let Some(audited) = gangs.get_mut(&gang.id) {
                audited.replayed = placed.as_ref().map(|placed| world.lie(placed));
            }
            // One that would wait still takes its GPUs, so that the room left over is no larger for its absence.
            match placed.or_else(|| world.place_anew(&without_rules(gang.clone()))) {
                Some(placed) => world.load(&placed, true),
                None => is_whole = false,
            }
        }

        let replay = is_whole.then_some(&world);
        let levels = self.topology(topology).map_or(&[][..], |topology| topology.levels());
        let rack = levels.iter().position(|level| level.link == Link::Nvlink).or(levels.len().checked_sub(1));
        Audit {
            gangs: gangs.into_values().collect(),
            nodes: self.whole(topology, levels.len() + 1, replay),
            racks: rack.map(|at| (levels[at].name.clone(), self.whole(topology, at + 1, replay))),
        }
    }

    /// The same nodes, load and topologies, and nothing else.
    fn without_gangs(&self) -> World {
        let mut world = World::default();
        world.fleet.clone_from(&self.fleet);
        world
    }

    /// The gang as it runs, kept to the GPU models that it has, and whether its layout is assumed.
    fn subject(
        &mut self,
        mut gang: Gang,
        topology: &Name,
        assumed: &dyn Fn(u64) -> Option<Work>,
    ) -> Option<(Gang, bool)> {
        gang.blocked = None;
        if self.topology(&gang.topology).is_none() {
            gang.topology = topology.clone();
        }
        let (size, ticket) = (gang.members.len(), self.queues.tree().ticket(&gang));
        let is_sound = Request::new(&mut self.fleet, &mut self.tables, &gang, ticket, None).is_ok();
        gang.members.retain(|member| member.node().is_some_and(|node| self.node(node).is_some()));
        if !is_sound || gang.members.len() < size {
            gang = without_rules(gang);
        }
        let mut last = None;
        for member in &mut gang.members {
            let labels = &self.node(member.node()?)?.node.labels;
            let model = GPU_PRODUCT_LABELS.iter().find_map(|&key| Some((key, labels.get(key)?.clone())));
            if let Some((key, model)) = model.filter(|_| member.shape.requests.accelerators() > 0) {
                let same = Requirement { subject: Subject::Label(key.into()), test: Test::In(vec![model]) };
                Arc::make_mut(&mut member.shape).filter.all.push(same);
            }
            member.shape = last.filter(|last| *last == member.shape).unwrap_or(member.shape.clone());
            last = Some(member.shape.clone());
        }
        let is_assumed = gang.root.walk().all(|group| group.work.is_none());
        if is_assumed && spans_nodes(&gang) {
            gang.root.work = assumed(gpus(&gang)).map(Arc::new);
        }
        (gpus(&gang) > 0).then_some((gang, is_assumed))
    }

    fn load(&mut self, gang: &Gang, is_added: bool) {
        for (rank, node) in gang.bound() {
            let (id, demand) = (self.fleet.find_or_add(node), self.fleet.demand(&gang.members[rank].shape.requests));
            self.fleet.add_load(id, &demand, if is_added { 1 } else { -1 });
        }
    }

    /// The gang on the nodes that it would get now, if all its members would.
    fn place_anew(&mut self, gang: &Gang) -> Option<Gang> {
        let mut gang = gang.clone();
        gang.members.iter_mut().for_each(|member| member.state = MemberState::Pending);
        let ticket = self.queues.tree().ticket(&gang);
        let request = Request::new(&mut self.fleet, &mut self.tables, &gang, ticket, None).ok();
        let placement = request.and_then(|mut it| it.place(&mut self.fleet, &mut self.tables, Vantage::Now, None).ok());
        self.tables.trim();
        let assignments = placement?.assignments;
        assignments.iter().for_each(|a| gang.members[a.rank].state = MemberState::Bound(a.node.clone()));
        (assignments.len() == gang.members.len()).then_some(gang)
    }

    /// A launcher with no GPU carries no traffic, wherever it is.
    fn lie(&mut self, gang: &Gang) -> Lie {
        let mut computing = gang.clone();
        computing.members.retain(|member| member.shape.requests.accelerators() > 0);
        Lie { spread: self.spread(&computing), prediction: placing::predict(&mut self.fleet, &mut self.tables, gang) }
    }
}

fn spans_nodes(gang: &Gang) -> bool {
    let mut nodes = gang.members.iter().filter(|it| it.shape.requests.accelerators() > 0).filter_map(|it| it.node());
    nodes.next().is_some_and(|first| nodes.any(|node| node != first))
}

fn without_rules(gang: Gang) -> Gang {
    let work = gang.root.work.clone().filter(|work| work.layout.resolve(gpus(&gang)).is_ok());
    Gang { root: Group { ranks: 0..gang.members.len(), work, ..Group::default() }, ..gang }
}

fn gpus(gang: &Gang) -> u64 {
    gang.members.iter().fold(0, |sum, member| member.shape.requests.accelerators().saturating_add(sum))
}
