//! Judges pods' relations by where all would be once a placement is carried out.

use rustc_hash::FxHashMap;

use super::Fault;
use crate::{Bond, Gang, Name, NodeView, Placement, Relation, Shape, Victim, World, is_crowd};

/// When the placement is to be carried out.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum When {
    Now,
    /// Once all that is leaving has left.
    Soon,
}

/// By crowd and node, the pods that the plan has so far placed and evicted.
#[derive(Default)]
pub(super) struct Crowds<'a>(FxHashMap<(&'a str, &'a str), (u64, u64)>);

/// The pods that share one value of a relation's label.
#[derive(Clone, Copy, Default)]
struct Side {
    before: u64,
    /// The placement's pods: in the crowd, with the relation, and both.
    members: u64,
    holders: u64,
    both: u64,
}

type Pods<'a> = [(NodeView<'a>, &'a Shape)];

impl<'a> Crowds<'a> {
    pub fn evict(&mut self, world: &'a World, victim: &Victim) {
        let members = victim.ranks.iter().filter_map(|&rank| world.gang(&victim.gang)?.members.get(rank));
        for (node, member) in members.filter_map(|member| Some((member.node()?, member))) {
            crowds(&member.shape).for_each(|crowd| self.0.entry((crowd, node)).or_default().1 += 1);
        }
    }

    pub fn take(&mut self, world: &'a World, gang: &'a Gang, placement: &'a Placement, when: When) -> Option<Fault> {
        let seats = placement.assignments.iter().filter_map(|a| Some((&a.node, &*gang.members.get(a.rank)?.shape)));
        let mut shapes = Vec::from_iter(seats.clone().map(|(_, shape)| shape));
        shapes.dedup_by(|a, b| std::ptr::eq(*a, *b));
        let mut fault = None;
        if shapes.iter().any(|shape| !shape.filter.relations.is_empty()) {
            shapes.sort_unstable();
            shapes.dedup();
            // Equal shapes become one, since comparing them for each relation would cost the square of their size.
            let pod = |(node, shape): (&Name, _)| Some((world.node(node)?, shapes[shapes.binary_search(&shape).ok()?]));
            let pods = Vec::from_iter(seats.clone().filter_map(pod));
            let mut relations = shapes.iter().flat_map(|&shape| shape.filter.relations.iter().map(move |r| (shape, r)));
            let broken = relations.find(|(shape, relation)| !self.holds(world, &pods, shape, relation, when));
            fault = broken.map(|(_, relation)| Fault::Unrelated { what: relation.what.clone() });
        }
        for (node, shape) in seats.filter(|_| shapes.iter().any(|shape| crowds(shape).next().is_some())) {
            crowds(shape).for_each(|crowd| self.0.entry((crowd, node)).or_default().0 += 1);
        }
        fault
    }

    fn holds(&self, world: &'a World, pods: &Pods<'a>, shape: &Shape, relation: &'a Relation, when: When) -> bool {
        let value = |view: &NodeView<'a>| match relation.is_on_host() {
            true => Some(&view.node.name),
            false => relation.value(&view.node.labels),
        };
        let has_label = |view: &NodeView, other: &Relation| other.value(&view.node.labels).is_some();
        let others = || shape.filter.relations.iter();
        let is_counted = |view: &NodeView| match relation.bond {
            Bond::Apart => true,
            Bond::Near => others().any(|r| (r.bond, &r.crowd) == (Bond::Near, &relation.crowd) && has_label(view, r)),
            Bond::Spread(skew) => {
                others().all(|other| !matches!(other.bond, Bond::Spread(_)) || has_label(view, other))
                    && (shape.filter.selects(&view.node.name, &view.node.labels) || !skew.selected_only)
                    && (shape.filter.untolerated(&view.node.taints).is_none() || !skew.tolerated_only)
            }
        };
        let nodes = match relation.is_on_host() {
            true => Vec::from_iter(pods.iter().map(|pod| pod.0)),
            false => world.nodes().filter(is_counted).collect(),
        };
        let (mut sides, mut any_before) = (FxHashMap::<&Name, Side>::default(), false);
        for view in &nodes {
            let before = self.on(view, relation, when);
            any_before |= before > 0;
            value(view).into_iter().for_each(|value| sides.entry(value).or_default().before += before);
        }
        for (view, other) in pods {
            let is_member = other.requests.get(&relation.crowd) > 0;
            let holds = std::ptr::eq(*other, shape)
                || (relation.bond == Bond::Near && other.filter.relations.contains(relation));
            match value(view).filter(|_| is_counted(view)).and_then(|value| sides.get_mut(value)) {
                Some(side) => {
                    side.members += u64::from(is_member);
                    side.holders += u64::from(holds);
                    side.both += u64::from(is_member && holds);
                }
                None if holds && relation.bond != Bond::Apart => return false,
                None => {}
            }
        }
        let mut held = sides.values().filter(|side| side.holders > 0);
        match relation.bond {
            Bond::Apart => held.all(|side| side.before + side.members <= side.both.min(1)),
            Bond::Near => match Vec::from_iter(held.filter(|side| side.before + side.members == side.both))[..] {
                [] => true,
                [first] => first.both > 0 && !any_before,
                _ => false,
            },
            Bond::Spread(skew) => {
                let fewest = sides.values().map(|side| side.before + side.members).min();
                let fewest = fewest.filter(|_| sides.len() >= skew.least_domains as usize).unwrap_or(0);
                held.all(|side| side.before + side.members <= fewest + u64::from(skew.most))
            }
        }
    }

    fn on(&self, view: &NodeView, relation: &Relation, when: When) -> u64 {
        let (placed, evicted) = self.0.get(&(&*relation.crowd, &*view.node.name)).copied().unwrap_or_default();
        let counts_leavers = when == When::Now && !matches!(relation.bond, Bond::Spread(_));
        let leaving = if counts_leavers { 0 } else { view.leaving(&relation.crowd) + evicted };
        (view.load(&relation.crowd) + placed).saturating_sub(leaving)
    }
}

fn crowds(shape: &Shape) -> impl Iterator<Item = &str> {
    shape.requests.iter().map(|(resource, _)| &**resource).filter(|resource| is_crowd(resource))
}

/// Whether a placement that was found earlier keeps its pods' relations.
pub(crate) fn keeps_relations(world: &World, gang: &Gang, placement: &Placement, when: When) -> bool {
    Crowds::default().take(world, gang, placement, when).is_none()
}
