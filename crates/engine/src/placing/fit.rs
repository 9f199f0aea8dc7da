//! How many pods of one shape a single host takes, and a count of why hosts take none.

use std::num::NonZeroU32;

use rustc_hash::FxHashMap;

use crate::fleet::{Demand, Fleet, Host, NodeId, Vantage};
use crate::{Bond, Closure, Exclusion, MAX_MEMBERS, Name, POD_SLOTS, Shape, Taint};

/// An [`Exclusion`] that borrows its name, since one is made for nearly every node.
#[derive(Clone, Copy)]
pub(super) enum Cause<'a> {
    Selector,
    Closed(Closure),
    Taint(&'a Name),
    Related(&'a Name),
    OnePod(&'a Name),
    Confined(&'a Name),
    Held,
    Spare,
    Sliced,
    MissingLabel(&'a Name),
    InDoubt,
    Short(&'a Name),
    Limited(&'a Name),
}

impl Cause<'_> {
    fn to_exclusion(self) -> Exclusion {
        match self {
            Cause::Selector => Exclusion::Selector,
            Cause::Closed(closure) => Exclusion::Closed(closure),
            Cause::Taint(key) => Exclusion::Taint(key.clone()),
            Cause::Related(what) => Exclusion::Related(what.clone()),
            Cause::OnePod(what) => Exclusion::OnePod(what.clone()),
            Cause::Confined(what) => Exclusion::Confined(what.clone()),
            Cause::Held => Exclusion::Held,
            Cause::Spare => Exclusion::Spare,
            Cause::Sliced => Exclusion::Sliced,
            Cause::InDoubt => Exclusion::InDoubt,
            Cause::MissingLabel(label) => Exclusion::MissingLabel(label.clone()),
            Cause::Short(resource) => Exclusion::Short(resource.clone()),
            Cause::Limited(resource) => Exclusion::Limited(resource.clone()),
        }
    }
}

/// A position in a census, from 1.
#[derive(Clone, Copy)]
pub(super) struct Entry(NonZeroU32);

#[derive(Default)]
pub(super) struct Census {
    counts: Vec<(Exclusion, u32)>,
    positions: FxHashMap<Exclusion, usize>,
    latest: usize,
}

impl Census {
    pub fn count(&mut self, cause: Cause) -> Entry {
        let repeats = matches!((cause, self.counts.get(self.latest)), (Cause::Short(a), Some((Exclusion::Short(b), _))) if a == b);
        if !repeats {
            self.latest = *self.positions.entry(cause.to_exclusion()).or_insert_with_key(|exclusion| {
                self.counts.push((exclusion.clone(), 0));
                self.counts.len() - 1
            });
        }
        self.counts[self.latest].1 += 1;
        Entry(NonZeroU32::MIN.saturating_add(self.latest as u32))
    }

    pub fn uncount(&mut self, entry: Entry) {
        self.counts[entry.0.get() as usize - 1].1 -= 1;
    }

    /// How many nodes each cause rules out or limits, the commonest first.
    pub fn totals(&self) -> Vec<(Exclusion, u32)> {
        let mut totals: Vec<_> = self.counts.iter().filter(|(_, nodes)| *nodes > 0).cloned().collect();
        totals.sort_by(|a, b| b.1.cmp(&a.1).then_with(|| a.0.cmp(&b.0)));
        totals
    }
}

/// How many pods a host takes, and what keeps it from taking any, or as many as its accelerators would allow.
pub(super) fn fit_on<'a>(
    fleet: &'a Fleet,
    host: &'a Host,
    shape: &'a Shape,
    demand: &Demand,
    vantage: Vantage,
) -> (u32, Option<Cause<'a>>) {
    let Some(node) = host.node() else { return (0, None) };
    // Kubernetes' own taints tell of a node's state, which passes.
    let counts = |taint: &&Taint| vantage != Vantage::Ever || !taint.is_of_state();
    let barred = if !shape.filter.selects(&node.name, &node.labels) {
        Some(Cause::Selector)
    } else if let Some(closure) = node.closed.filter(|_| vantage != Vantage::Ever) {
        Some(Cause::Closed(closure))
    } else if let Some(taint) = shape.filter.untolerated(node.taints.iter().filter(counts)) {
        Some(Cause::Taint(&taint.key))
    } else {
        shape.filter.out_of_reach(&node.name, &node.labels).map(|confinement| Cause::Confined(&confinement.what))
    };
    if barred.is_some() {
        return (0, barred);
    }
    let has_room = |vantage| demand.iter().all(|&(resource, amount)| host.free(resource, vantage) >= amount);
    if vantage == Vantage::Now && host.has_asides() && !has_room(vantage) && has_room(Vantage::Bare) {
        return (0, Some(Cause::Held));
    }
    // Most nodes of a busy cluster end here, with no division.
    if let Some(&(resource, _)) =
        demand.iter().find(|&&(r, amount)| r.is_accelerator() && host.free(r, vantage) < amount)
    {
        return (0, Some(Cause::Short(fleet.resource_name(resource))));
    }
    let fits = demand.iter().map(|&(resource, amount)| (host.free(resource, vantage) / amount, resource));
    let scarcest = fits.min_by_key(|&(fit, resource)| (fit, !resource.is_accelerator()));
    let (fit, cause) = scarcest.map_or((u64::MAX, None), |(fit, scarcest)| {
        let name = fleet.resource_name(scarcest);
        let surprising = || &**name == POD_SLOTS || demand.iter().any(|(resource, _)| resource.is_accelerator());
        match fit {
            0 => (fit, Some(Cause::Short(name))),
            _ => (fit, (!scarcest.is_accelerator() && surprising()).then_some(Cause::Limited(name))),
        }
    });
    match (fit.min(MAX_MEMBERS as u64) as u32, cause) {
        found @ (0, _) => found,
        found => apart_on(fleet, host, shape, vantage, found.0).unwrap_or(found),
    }
}

/// What the pods on a host, and those of the same shape, leave of `fit`, if that is less.
fn apart_on<'a>(
    fleet: &Fleet,
    host: &Host,
    shape: &'a Shape,
    vantage: Vantage,
    fit: u32,
) -> Option<(u32, Option<Cause<'a>>)> {
    let mut relations = shape.filter.relations.iter().filter(|relation| relation.is_on_host());
    let is_there = |crowd| fleet.find_resource(crowd).is_some_and(|id| host.crowd(id, Bond::Apart, vantage) > 0);
    match relations.clone().find(|relation| is_there(&relation.crowd)) {
        Some(relation) => Some((0, Some(Cause::Related(&relation.what)))),
        None => {
            let own = relations.find(|relation| fit > 1 && shape.requests.get(&relation.crowd) > 0)?;
            Some((1, Some(Cause::OnePod(&own.what))))
        }
    }
}

/// Whether one pod of `shape` fits on any of the nodes.
pub(crate) fn fits_any(
    fleet: &mut Fleet,
    shape: &Shape,
    vantage: Vantage,
    mut nodes: impl Iterator<Item = NodeId>,
) -> bool {
    let demand = fleet.demand(&shape.requests);
    nodes.any(|node| fit_on(fleet, fleet.host(node), shape, &demand, vantage).0 > 0)
}
