//! The resources that stand for what claims ask for.

use std::hash::BuildHasher;
use std::sync::Arc;

use closeranks_engine::{Name, Reason, Resources};
use rustc_hash::FxBuildHasher;

use super::catalogue::{Catalogue, SHARED_CREDIT};
use super::{Devices, Index};
use crate::devices::{Ask, BY_CLAIM, CHANNEL_CLASS, CLIQUE, Class, Device, Problem, Selection, Slice, Solver};
use crate::rules::malformed;

/// In all of a pod's claims, each alternative counting as one. Each may be judged on every device.
const MOST_REQUESTS: usize = 64;

/// A measure of a node's free devices.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) enum Gauge {
    /// How many of them match.
    Count(Selection),
    /// How many pods with these claims they could serve, where counting cannot tell.
    Fits(Vec<Arc<Ask>>),
}

/// A gauge for one node.
pub(super) enum Reading {
    Count(Vec<bool>),
    Fits(Problem),
}

impl Reading {
    pub fn of(&self, free: &[bool], solver: &mut Solver) -> u64 {
        match self {
            Reading::Count(matches) => matches.iter().zip(free).filter(|&(a, b)| *a && *b).count() as u64,
            Reading::Fits(problem) => solver.count(problem, free) as u64,
        }
    }
}

impl Gauge {
    /// It follows an amount in messages, and is the same in every process.
    fn name(&self) -> Name {
        let digest = FxBuildHasher.hash_one(self) >> 32;
        let class =
            self.selections().next().map_or(String::new(), |selection| selection.class.replace(['/', '#'], "_"));
        let name = match self {
            Gauge::Count(own) if own.selectors.is_empty() && own.tolerations.is_empty() => {
                format!("{class} {BY_CLAIM})")
            }
            Gauge::Count(_) => format!("{class} {BY_CLAIM}, selection {digest:08x})"),
            Gauge::Fits(_) => format!("matching set of {class} {BY_CLAIM}, {digest:08x})"),
        };
        name.into()
    }

    pub fn selections(&self) -> impl Iterator<Item = &Selection> {
        let (own, asks) = match self {
            Gauge::Count(selection) => (Some(selection), &[][..]),
            Gauge::Fits(asks) => (None, &asks[..]),
        };
        own.into_iter().chain(selections(asks))
    }

    pub fn on(&self, catalogue: &Catalogue, node: &str, devices: &[Arc<Device>]) -> Reading {
        match self {
            Gauge::Count(selection) => {
                let selected = catalogue.selected.get(selection);
                Reading::Count(devices.iter().map(|d| selected.is_some_and(|s| s.verdict(d) == Some(true))).collect())
            }
            Gauge::Fits(asks) => Reading::Fits(catalogue.problem(asks, node, devices)),
        }
    }
}

pub(super) fn selections(asks: &[Arc<Ask>]) -> impl Iterator<Item = &Selection> {
    asks.iter().flat_map(|ask| &ask.requests).flatten().map(|way| &way.selection)
}

/// What a pod's unallocated claims come to.
#[derive(Default)]
pub(super) struct Need {
    pub asks: Vec<Arc<Ask>>,
    pub requests: Resources,
    pub gauges: Vec<(Name, Gauge)>,
    pub has_channel: bool,
    pub obstacle: Option<Reason>,
    pub warnings: Vec<String>,
}

impl Index {
    /// Has the catalogue follow what these claims select.
    pub(super) fn select_for(&mut self, asks: &[Arc<Ask>]) {
        let mut credit = SHARED_CREDIT;
        for selection in selections(asks) {
            if &*selection.class == CHANNEL_CLASS && !self.is_live() {
                self.assume_driver();
            }
            credit = self.devices.catalogue.select(selection, credit);
            self.devices.may_forget = true;
        }
    }

    /// People who write files by hand leave out what NVIDIA's driver would publish.
    fn assume_driver(&mut self) {
        let catalogue = &mut self.devices.catalogue;
        if !catalogue.classes.contains_key(CHANNEL_CLASS) {
            catalogue.set_class(&CHANNEL_CLASS.into(), Some(Class::of_channels()));
        }
        if !catalogue.has_slices() && !std::mem::replace(&mut catalogue.assumes_channels, true) {
            for node in self.nodes.values().filter(|node| node.labels.get(CLIQUE).is_some_and(|id| !id.is_empty())) {
                catalogue.set_slice(&format!("#{}", node.name).into(), Some(Slice::channel(&node.name)));
            }
            catalogue.review();
        }
    }

    pub(super) fn need_of(&mut self, asks: Vec<Arc<Ask>>) -> Need {
        let count = selections(&asks).count();
        if count > MOST_REQUESTS {
            let problem =
                format!("One of its pods has {count} requests for devices, and a pod may have {MOST_REQUESTS}");
            return Need { asks, obstacle: Some(malformed("resourceClaims", problem)), ..Need::default() };
        }
        self.select_for(&asks);
        let (catalogue, mut need) = (&self.devices.catalogue, Need::default());
        let summary = |selection: &Selection| catalogue.selected.get(selection).map(|selected| &selected.summary);
        let mut ask_for = |gauge: Gauge, amount: usize| {
            need.requests.add(&Resources::from_iter([(gauge.name(), amount as u64)]));
            need.gauges.push((gauge.name(), gauge));
        };
        let (mut accelerators, mut is_plain) =
            (Resources::default(), asks.iter().all(|ask| ask.constraints.is_empty()));
        for ways in asks.iter().flat_map(|ask| &ask.requests) {
            match &ways[..] {
                [way] if let Some(count) = way.count => ask_for(Gauge::Count(way.selection.clone()), count),
                _ => is_plain = false,
            }
            // Only what every alternative takes can be asked for before the node is known.
            let taken = ways
                .iter()
                .filter_map(|way| Some((way, summary(&way.selection).filter(|s| s.has_usable || ways.len() == 1)?)));
            let taken: Vec<_> = taken.map(|(way, own)| (&own.accelerator, way.count.unwrap_or(own.least))).collect();
            if let Some(&(Some(resource), least)) = taken.iter().min_by_key(|(_, count)| count)
                && taken.iter().all(|(other, _)| other.as_ref() == Some(resource))
            {
                accelerators.add(&Resources::from_iter([(resource.clone(), least as u64)]));
            }
        }
        let may_overlap = |a: &Selection, b: &Selection| {
            a != b && summary(a).zip(summary(b)).is_some_and(|(a, b)| !a.drivers.is_disjoint(&b.drivers))
        };
        if !is_plain || selections(&asks).any(|a| selections(&asks).any(|b| may_overlap(a, b))) {
            ask_for(Gauge::Fits(asks.clone()), 1);
        }
        need.requests.add(&accelerators);
        for ways in asks.iter().flat_map(|ask| &ask.requests) {
            let all: Vec<_> = ways.iter().filter_map(|way| catalogue.selected.get(&way.selection)).collect();
            let left_out = all.iter().find_map(|selected| selected.summary.unsupported);
            let refusal = left_out.filter(|_| !all.iter().any(|selected| selected.summary.has_usable));
            let refusal =
                refusal.map(|what| Reason::Unsupported { culprit: "resourceClaims".into(), what: what.into() });
            let fault = all.iter().find_map(|selected| selected.selectors.as_ref().err().cloned());
            need.warnings.extend(left_out.filter(|_| refusal.is_none()).map(|what| {
                format!("some of the devices that it selects are left out, since {what} cannot be allocated yet")
            }));
            need.obstacle = need.obstacle.or(fault).or(refusal);
            need.has_channel |= all.iter().any(|selected| selected.summary.has_channels);
        }
        if need.has_channel && catalogue.assumes_channels {
            let words = format!(
                "the input has no ResourceSlices, so each node with {CLIQUE} is taken to have one IMEX channel"
            );
            need.warnings.push(words);
        }
        Need { asks, ..need }
    }
}

impl Devices {
    pub(super) fn add_gauge(&mut self, name: &Name, gauge: &Gauge) {
        let (_, users) = self.gauges.entry(name.clone()).or_insert_with(|| (gauge.clone(), 0));
        *users += 1;
        if *users == 1 {
            gauge.selections().for_each(|selection| self.catalogue.touch_matches(selection));
        }
    }

    pub(super) fn drop_gauge(&mut self, name: &Name) {
        let Some((gauge, users)) = self.gauges.get_mut(name) else { return };
        *users -= 1;
        if *users == 0 {
            gauge.selections().for_each(|selection| self.catalogue.touch_matches(selection));
            self.gauges.remove(name);
            self.may_forget = true;
        }
    }
}
