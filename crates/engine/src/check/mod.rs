//! An independent judge of plans.
//!
//! It reads nodes' labels and loads and the gangs' rules as the user stated them. It shares no table or placing
//! arithmetic with the search, so that one mistake cannot both make a bad plan and pass it. It does trust the world's
//! accounts of nodes, queues and budgets, and for spares its tree of domains.

mod relations;
mod sharing;
mod slices;

use std::fmt;
use std::ops::Range;

use rustc_hash::{FxHashMap, FxHashSet};

pub(crate) use relations::{When, keeps_relations};

use crate::{
    Clearing, Gang, GangId, Group, Implied, Link, MemberState, Name, Node, Placement, Plan, Resources, Topology,
    Victim, World,
};

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Violation {
    pub gang: GangId,
    pub fault: Fault,
}

#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
pub enum Fault {
    #[error("the gang or its topology is unknown, or it is blocked or placed twice")]
    NotPlaceable,
    #[error("rank {0} is not waiting for a node")]
    NotPending(usize),
    #[error("node {node} is unknown, or not open to rank {rank}")]
    NodeNotOpen { rank: usize, node: Name },
    #[error("node {node} would be short of {resource}")]
    Overcommit { node: Name, resource: Name },
    #[error("fewer members than its minimum would have nodes")]
    BelowMinimum,
    #[error("ranks {} to {} would not be in one {level}", ranks.start, ranks.end - 1)]
    NotTogether { ranks: Range<usize>, level: Name },
    #[error("a pod would be barred by {what}")]
    Unrelated { what: Name },
    #[error("node {node} is a spare")]
    Spare { node: Name },
    #[error("its queue does not take it")]
    NotAdmitted,
    #[error("queue {queue} would have more {resource} than it may")]
    OverBound { queue: Name, resource: Name },
    #[error("{victim} would be evicted, though {why}")]
    WrongVictim { victim: GangId, why: &'static str },
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.gang, self.fault)
    }
}

/// Every hard rule that carrying out `plan` in `world` would break.
pub fn check(world: &World, plan: &Plan) -> Vec<Violation> {
    let left = Left { world, by_node: FxHashMap::default() };
    let mut checker = Checker {
        world,
        left,
        changes: Default::default(),
        slices: Default::default(),
        crowds: Default::default(),
        seen: Default::default(),
    };
    checker.left.by_node.reserve(plan.placements.iter().map(|placement| placement.assignments.len()).sum());
    let placements = plan.placements.iter().map(|placement| (placement, None));
    let decisions = placements.chain(plan.clearings.iter().map(|clearing| (&clearing.placement, Some(clearing))));
    let violations = decisions.flat_map(|(placement, clearing)| {
        checker.decision(placement, clearing).into_iter().map(|fault| Violation { gang: placement.gang.clone(), fault })
    });
    violations.collect()
}

/// What the plan has done so far.
struct Checker<'a> {
    world: &'a World,
    left: Left<'a>,
    changes: sharing::Changes,
    slices: slices::Slices<'a>,
    crowds: relations::Crowds<'a>,
    seen: FxHashSet<&'a GangId>,
}

impl<'a> Checker<'a> {
    fn decision(&mut self, placement: &'a Placement, clearing: Option<&'a Clearing>) -> Vec<Fault> {
        let (world, victims) = (self.world, clearing.map_or(&[][..], |clearing| &clearing.victims));
        let Some(gang) = world.gang(&placement.gang) else { return vec![Fault::NotPlaceable] };
        let mut faults = clearing.map_or(Vec::new(), |clearing| self.changes.evict(world, gang, clearing));
        for victim in victims {
            self.left.evict(victim);
            self.slices.evict(world, victim);
            self.crowds.evict(world, victim);
        }
        let own = victims.iter().find(|victim| victim.gang == gang.id);
        faults.extend(self.place(placement, own.map_or(&[], |victim| &victim.ranks), clearing.is_none()));
        if own.is_none() && !faults.contains(&Fault::NotPlaceable) {
            faults.extend(self.changes.admit(world, gang, placement));
        }
        for (victim, home) in victims.iter().filter_map(|victim| Some((victim, victim.home.as_ref()?))) {
            faults.extend(self.place(home, &victim.ranks, false));
        }
        faults
    }

    /// `moving` are bound ranks that give up their nodes first.
    fn place(&mut self, placement: &'a Placement, moving: &[usize], is_now: bool) -> Vec<Fault> {
        let (world, first_time) = (self.world, self.seen.insert(&placement.gang));
        let gang = world.gang(&placement.gang).filter(|gang| gang.blocked.is_none() && first_time);
        let Some((gang, topology)) = gang.and_then(|gang| Some((gang, world.topology(&gang.topology)?))) else {
            return vec![Fault::NotPlaceable];
        };
        let mut faults = judge(world, gang, topology, placement, &|rank| moving.binary_search(&rank).is_ok());
        faults.extend(self.left.take(gang, placement, is_now));
        faults.extend(self.slices.take(world, gang, topology, placement));
        faults.extend(self.crowds.take(world, gang, placement, if is_now { When::Now } else { When::Soon }));
        faults
    }
}

/// Whether a placement that was found earlier still keeps the gang's rules, room aside, once its members want it.
pub(crate) fn keeps_rules(world: &World, gang: &Gang, placement: &Placement) -> bool {
    let leaving = world.claims.leaving(&gang.id);
    let will_want =
        |rank: usize| gang.members[rank].state == MemberState::Absent || leaving.binary_search(&rank).is_ok();
    world
        .topology(&gang.topology)
        .is_some_and(|topology| judge(world, gang, topology, placement, &will_want).is_empty())
}

/// For each node and each resource that the plan touches, what is left: now, and once all that is leaving has left and
/// all room that is held has been taken. Below zero is an overcommit.
struct Left<'a> {
    world: &'a World,
    by_node: FxHashMap<&'a str, Vec<(&'a Name, [i128; 2])>>,
}

impl<'a> Left<'a> {
    fn evict(&mut self, victim: &Victim) {
        let world = self.world;
        let members = victim.ranks.iter().filter_map(|&rank| world.gang(&victim.gang)?.members.get(rank));
        for (node, member) in members.filter_map(|member| Some((member.node()?, member))) {
            self.add(node, &member.shape.requests, [0, 1]);
        }
    }

    fn take(&mut self, gang: &'a Gang, placement: &'a Placement, is_now: bool) -> Vec<Fault> {
        let world = self.world;
        for held in world.clearing(&gang.id).into_iter().flat_map(|held| &held.placement.assignments) {
            self.add(&held.node, &gang.members[held.rank].shape.requests, [0, 1]);
        }
        let members = placement.assignments.iter().filter_map(|a| Some((&a.node, gang.members.get(a.rank)?)));
        let times = [if is_now { -1 } else { 0 }, -1];
        members.filter_map(|(node, member)| self.add(node, &member.shape.requests, times)).collect()
    }

    fn add(&mut self, node: &'a Name, requests: &'a Resources, times: [i128; 2]) -> Option<Fault> {
        let (view, left, mut fault) = (self.world.node(node)?, self.by_node.entry(node).or_default(), None);
        for (resource, amount) in requests.real() {
            let at = left.iter().position(|(known, _)| *known == resource).unwrap_or_else(|| {
                let now = i128::from(view.node.allocatable.get(resource)) - i128::from(view.load(resource));
                left.push((
                    resource,
                    [now, now + i128::from(view.leaving(resource)) - i128::from(view.claimed(resource))],
                ));
                left.len() - 1
            });
            for (left, times) in left[at].1.iter_mut().zip(times) {
                *left += times * i128::from(amount);
                if times < 0 && *left < 0 {
                    fault.get_or_insert_with(|| Fault::Overcommit { node: node.clone(), resource: resource.clone() });
                }
            }
        }
        fault
    }
}

/// `will_want` tells the ranks that are not pending, and count as if they were.
fn judge(
    world: &World,
    gang: &Gang,
    topology: &Topology,
    placement: &Placement,
    will_want: &dyn Fn(usize) -> bool,
) -> Vec<Fault> {
    let mut faults = Vec::new();
    let mut given = vec![false; gang.members.len()];
    // A member whose node has been deleted says nothing about where the others may be.
    let stays_on = |rank: usize| Some(world.node(gang.members[rank].node().filter(|_| !will_want(rank))?)?.node);
    let mut nodes = Vec::from_iter((0..gang.members.len()).map(stays_on));
    for assignment in &placement.assignments {
        let (rank, name) = (assignment.rank, &assignment.node);
        let member = gang.members.get(rank).filter(|member| member.state == MemberState::Pending || will_want(rank));
        let Some(member) = member.filter(|_| !std::mem::replace(&mut given[rank], true)) else {
            faults.push(Fault::NotPending(rank));
            continue;
        };
        match world.node(name).filter(|view| view.node.admits(&member.shape.filter)) {
            Some(view) => nodes[rank] = Some(view.node),
            None => faults.push(Fault::NodeNotOpen { rank, node: name.clone() }),
        }
    }

    if !gang.root.is_met(&|rank| given[rank] || gang.members[rank].state != MemberState::Pending) {
        faults.push(Fault::BelowMinimum);
    }
    let sliced = topology.slices().map(|(depth, _)| topology.level_name(depth));
    let slices = placement.derived.iter().filter(|derived| derived.kind == Implied::Slice);
    for (ranks, level) in
        stated_rules(gang, topology).into_iter().chain(slices.filter_map(|cut| Some((cut.ranks.clone(), sliced?))))
    {
        // Members that were bound earlier are not this plan's doing, unless it adds to them.
        if given[ranks.clone()].contains(&true) && !together(topology, level, &nodes[ranks.clone()]) {
            faults.push(Fault::NotTogether { ranks, level: level.into() });
        }
    }
    for ranks in derived_rules(gang, placement) {
        let mut domains = nodes[ranks.clone()].iter().flatten().map(|node| nvlink_domain(topology, node));
        if given[ranks.clone()].contains(&true)
            && domains.next().is_some_and(|first| domains.any(|other| other != first))
        {
            faults.push(Fault::NotTogether { ranks, level: "NVLink domain".into() });
        }
    }
    faults
}

/// The pods of each tensor or expert group that spans several, for the rules that the placement says it has kept.
fn derived_rules(gang: &Gang, placement: &Placement) -> Vec<Range<usize>> {
    let mut rules = Vec::new();
    for derived in placement.derived.iter().filter(|derived| derived.kind != Implied::Slice) {
        let Some(work) =
            gang.root.walk().find_map(|group| group.work.as_ref().filter(|_| group.ranks == derived.ranks))
        else {
            continue;
        };
        let mut total = 0u64;
        let pods = derived.ranks.clone().map(|rank| {
            let first = total;
            total = total.saturating_add(gang.members[rank].shape.requests.accelerators());
            (rank, first..total)
        });
        let pods: Vec<_> = pods.filter(|(_, gpus)| !gpus.is_empty()).collect();
        let Ok(layout) = work.layout.resolve(total) else { continue };
        let span = if derived.kind == Implied::Tensor { layout.tensor_span() } else { layout.expert_span() }.max(1);
        let joined = pods.chunk_by(|(_, left), (_, right)| (left.end - 1) / span == right.start / span);
        rules.extend(joined.filter(|pods| pods.len() > 1).map(|pods| pods[0].0..pods[pods.len() - 1].0 + 1));
    }
    rules
}

/// The node's path down to the widest NVLink level whose label it has, or else its own name.
fn nvlink_domain<'a>(topology: &Topology, node: &'a Node) -> Result<Vec<Option<&'a Name>>, &'a Name> {
    let levels = topology.levels();
    let widest = levels.iter().position(|level| level.link == Link::Nvlink && level.value(&node.labels).is_some());
    widest.map(|at| levels[..=at].iter().map(|level| level.value(&node.labels)).collect()).ok_or(&node.name)
}

/// Each run of ranks that must share a domain, and the level.
fn stated_rules<'a>(gang: &'a Gang, topology: &'a Topology) -> Vec<(Range<usize>, &'a str)> {
    let mut rules = Vec::new();
    for group in gang.root.walk() {
        rules.extend(group.required.iter().map(|level| (group.ranks.clone(), &**level)));
        rules.extend(group.ties.iter().filter(|tie| tie.required).map(|tie| (tie.ranks.clone(), &*tie.level)));
        for segment in group.segments.iter().filter(|segment| segment.required) {
            let starts = group.ranks.clone().step_by(segment.size);
            let end = |start: usize| start.saturating_add(segment.size).min(group.ranks.end);
            rules.extend(starts.map(|start| (start..end(start), &*segment.level)));
        }
    }
    let ties_all = |group: &Group| group.ties.iter().any(|tie| tie.required && tie.ranks == gang.root.ranks);
    let names_a_level =
        gang.root.walk().any(|group| group.ranks == gang.root.ranks && (group.required.is_some() || ties_all(group)));
    if !names_a_level && topology.default_required() > 0 {
        rules.push((gang.root.ranks.clone(), topology.level_name(topology.default_required())));
    }
    rules
}

/// Whether the nodes have the level's label and agree on it and on every wider one.
fn together(topology: &Topology, level: &str, nodes: &[Option<&Node>]) -> bool {
    let Some(depth) = topology.depth_of(level) else { return false };
    let mut nodes = nodes.iter().flatten();
    let Some(first) = nodes.next() else { return true };
    let Some(levels) = topology.levels().get(..depth) else { return nodes.all(|node| node.name == first.name) };
    let path: Vec<_> = levels.iter().map(|level| level.value(&first.labels)).collect();
    path.last().is_some_and(Option::is_some)
        && nodes.all(|node| levels.iter().map(|level| level.value(&node.labels)).eq(path.iter().copied()))
}
