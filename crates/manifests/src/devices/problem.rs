//! Claims and the devices of one node, reduced to numbers. Nodes that are built alike give equal problems.

use std::sync::Arc;

use super::device::{Attribute, NEIGHBOURHOODS, NUMA, PCIE};
use super::{Ask, Device, Selection};

#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub(crate) struct Problem {
    /// Those of all the claims, in order.
    pub(super) requests: Vec<Request>,
    pub(super) rules: Vec<Rule>,
    /// For each device, the neighbourhoods that it is in. Empty if any devices will do.
    pub(super) places: Vec<Vec<usize>>,
    /// The kind of each neighbourhood.
    pub(super) kinds: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Request {
    pub claim: usize,
    pub ways: Vec<Way>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Way {
    pub candidates: Vec<usize>,
    pub count: usize,
    pub rules: Vec<usize>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) struct Rule {
    pub is_distinct: bool,
    /// Those of each device: none if it lacks the attribute, and several if that is a list.
    pub values: Vec<Vec<usize>>,
}

impl Problem {
    /// `judge` gives `None` for a device that is not selected, and otherwise whether it can be allocated.
    /// `is_complete` says that the node has no other devices than these.
    pub fn new(
        asks: &[Arc<Ask>],
        devices: &[Arc<Device>],
        is_complete: bool,
        judge: impl Fn(&Selection, &Device) -> Option<bool>,
    ) -> Problem {
        let mut problem = Problem::default();
        for (claim, ask) in asks.iter().enumerate() {
            let first_rule = problem.rules.len();
            for constraint in &ask.constraints {
                let mut seen = Vec::new();
                let values = devices.iter().map(|device| {
                    let items =
                        device.attribute(&constraint.domain, &constraint.name).map_or(&[][..], Attribute::items);
                    items.iter().map(|item| number(&mut seen, item)).collect()
                });
                problem.rules.push(Rule { is_distinct: constraint.is_distinct, values: values.collect() });
            }
            for ways in &ask.requests {
                let ways = ways.iter().map(|way| {
                    let verdicts: Vec<_> = devices.iter().map(|device| judge(&way.selection, device)).collect();
                    let all = if is_complete { verdicts.iter().flatten().count().max(1) } else { usize::MAX };
                    Way {
                        candidates: (0..devices.len()).filter(|&at| verdicts[at] == Some(true)).collect(),
                        count: way.count.unwrap_or(all),
                        rules: way.constraints.iter().map(|at| first_rule + at).collect(),
                    }
                });
                problem.requests.push(Request { claim, ways: ways.collect() });
            }
        }
        problem
    }

    /// Has the search keep the devices close together.
    pub fn tidy(mut self, devices: &[Arc<Device>]) -> Problem {
        let mut stated: Vec<_> = devices.iter().map(|device| device.neighbourhoods()).collect();
        // A GPU that states no NUMA node is on that of the NIC under its PCIe root.
        for at in 0..stated.len() {
            if stated[at][NUMA].is_none() && stated[at][PCIE].is_some() {
                let mates = stated.iter().filter(|other| other[PCIE] == stated[at][PCIE]);
                stated[at][NUMA] = mates.filter_map(|other| other[NUMA]).next();
            }
        }
        let mut seen = Vec::new();
        for (at, device) in devices.iter().enumerate() {
            let places = (0..NEIGHBOURHOODS).filter_map(|kind| {
                // Silence must not make a device look nearer than its like that do say where they are.
                let others_say =
                    || devices.iter().zip(&stated).any(|(d, s)| d.driver == device.driver && s[kind].is_some());
                let place = stated[at][kind].map(Ok).or_else(|| others_say().then_some(Err(at)))?;
                Some(number(&mut seen, (kind, place)))
            });
            self.places.push(places.collect());
        }
        self.kinds = seen.into_iter().map(|(kind, _)| kind).collect();
        self
    }

    /// The problem of so many pods.
    pub(super) fn times(&self, pods: usize) -> Problem {
        let claims = self.requests.last().map_or(0, |request| request.claim + 1);
        let mut all = Problem::default();
        for pod in 0..pods {
            for mut request in self.requests.iter().cloned() {
                request.claim += pod * claims;
                request.ways.iter_mut().flat_map(|way| &mut way.rules).for_each(|rule| *rule += all.rules.len());
                all.requests.push(request);
            }
            all.rules.extend_from_slice(&self.rules);
        }
        all
    }
}

pub(super) fn number<T: PartialEq>(seen: &mut Vec<T>, value: T) -> usize {
    seen.iter().position(|known| *known == value).unwrap_or_else(|| {
        seen.push(value);
        seen.len() - 1
    })
}
