//! Backtracking over the devices of one node.
//!
//! The first pass finds the most wanted alternatives that can be met, and tries only one of several devices that nothing
//! tells apart. The second keeps those alternatives and looks for devices in fewer, and then in fuller, neighbourhoods.

use rustc_hash::FxHashMap;

use super::claim::MOST;
use super::device::{NEIGHBOURHOODS, NUMA, PCIE};
use super::problem::{Problem, Way, number};

/// After so many steps the claims count as not fitting.
const STEPS: usize = 50_000;
/// The steps spent on tidying, for each device that could be the first.
const STEPS_TO_TIDY: usize = 1_000;
/// The search recurses for each device that it picks.
const MOST_PICKED: usize = 256;
const MOST_REMEMBERED: usize = 512;

/// For each request, the alternative and its devices.
pub(crate) type Solution = Vec<(usize, Vec<usize>)>;

/// How many neighbourhoods of each kind are entered, and then how many free devices those have. Less is better.
type Cost = [usize; 2 * NEIGHBOURHOODS];

/// Remembers its answers, since most nodes pose the same few problems.
#[derive(Default)]
pub(crate) struct Solver {
    solutions: FxHashMap<(Problem, Vec<bool>), Option<Solution>>,
    counts: FxHashMap<(Problem, Vec<bool>), usize>,
}

impl Solver {
    pub fn solve(&mut self, problem: Problem, free: &[bool]) -> Option<Solution> {
        if self.solutions.len() >= MOST_REMEMBERED {
            self.solutions.clear();
        }
        self.solutions
            .entry((problem, free.to_vec()))
            .or_insert_with_key(|(problem, free)| solve(problem, free))
            .clone()
    }

    /// How many times over the problem can be solved.
    pub fn count(&mut self, problem: &Problem, free: &[bool]) -> usize {
        if self.counts.len() >= MOST_REMEMBERED {
            self.counts.clear();
        }
        *self.counts.entry((problem.clone(), free.to_vec())).or_insert_with(|| count(problem, free))
    }
}

fn count(problem: &Problem, free: &[bool]) -> usize {
    let (mut left, mut pods) = (free.to_vec(), 0);
    while let Some(solution) = solve(problem, &left).filter(|_| pods < MOST_PICKED) {
        solution.iter().flat_map(|(_, devices)| devices).for_each(|&device| left[device] = false);
        pods += 1;
    }
    // One pod's choice may have spoilt the next one's.
    while (1..MOST_PICKED).contains(&pods) && solve(&problem.times(pods + 1), free).is_some() {
        pods += 1;
    }
    pods
}

fn solve(problem: &Problem, free: &[bool]) -> Option<Solution> {
    let mut search = Search::new(problem, free);
    if problem.requests.len() > MOST_PICKED || !search.choose_ways() {
        return None;
    }
    if !problem.kinds.is_empty() {
        search.tidy();
    }
    let (_, picked) = search.best?;
    let devices = |request| {
        let mut devices: Vec<_> = picked.iter().filter(|(own, _)| *own == request).map(|&(_, at)| at).collect();
        devices.sort_unstable();
        devices
    };
    Some(search.ways.iter().enumerate().map(|(request, &way)| (way, devices(request))).collect())
}

struct Search<'a> {
    problem: &'a Problem,
    free: Vec<bool>,
    /// Devices of one sort are interchangeable.
    sorts: Vec<usize>,
    /// The alternative of each request that is being met.
    ways: Vec<usize>,
    /// Each with its request.
    picked: Vec<(usize, usize)>,
    is_tidying: bool,
    /// For each neighbourhood, the free devices that are of use, and how many have been picked.
    room: Vec<usize>,
    entered: Vec<usize>,
    steps: usize,
    best: Option<(Cost, Vec<(usize, usize)>)>,
}

impl<'a> Search<'a> {
    fn new(problem: &'a Problem, free: &[bool]) -> Self {
        let (ways, picked, sorts) = Default::default();
        let (room, entered) = (vec![0; problem.kinds.len()], vec![0; problem.kinds.len()]);
        let mut search = Search {
            problem,
            free: free.to_vec(),
            sorts,
            ways,
            picked,
            is_tidying: false,
            room,
            entered,
            steps: STEPS,
            best: None,
        };
        search.sort();
        search
    }

    fn sort(&mut self) {
        let (problem, mut seen) = (self.problem, Vec::new());
        let sort = |device: usize| {
            let ways = problem.requests.iter().flat_map(|request| &request.ways);
            let serves: Vec<_> = ways.map(|way| way.candidates.binary_search(&device).is_ok()).collect();
            let values: Vec<_> = problem.rules.iter().map(|rule| &rule.values[device]).collect();
            number(&mut seen, (serves, values, problem.places.get(device).filter(|_| self.is_tidying)))
        };
        self.sorts = (0..self.free.len()).map(sort).collect();
    }

    fn way(&self, request: usize) -> &'a Way {
        &self.problem.requests[request].ways[self.ways[request]]
    }

    fn is_useful(&self, device: usize) -> bool {
        self.free[device] && (0..self.ways.len()).any(|at| self.way(at).candidates.binary_search(&device).is_ok())
    }

    /// Tries the alternatives of the next request in order. On success `best` has devices for `ways`.
    fn choose_ways(&mut self) -> bool {
        let next = self.ways.len();
        let Some(request) = self.problem.requests.get(next) else { return self.begin(0, Cost::default()) };
        for (at, way) in request.ways.iter().enumerate() {
            self.ways.push(at);
            let total = |only: Option<usize>| {
                let counted =
                    (0..=next).filter(|&own| only.is_none_or(|claim| self.problem.requests[own].claim == claim));
                counted.map(|own| self.way(own).count).fold(0, usize::saturating_add)
            };
            let could_fit = self.steps > 0
                && way.count <= way.candidates.iter().filter(|&&device| self.free[device]).count()
                && total(Some(request.claim)) <= MOST
                && total(None) <= (0..self.free.len()).filter(|&at| self.is_useful(at)).count().min(MOST_PICKED);
            self.steps = self.steps.saturating_sub(1);
            if could_fit && self.choose_ways() {
                return true;
            }
            self.ways.pop();
        }
        false
    }

    fn tidy(&mut self) {
        self.is_tidying = true;
        self.sort();
        for device in Vec::from_iter((0..self.free.len()).filter(|&device| self.is_useful(device))) {
            self.problem.places[device].iter().for_each(|&place| self.room[place] += 1);
        }
        self.best.iter_mut().for_each(|(cost, _)| cost.fill(usize::MAX));
        self.begin(0, Cost::default());
    }

    /// Meets this request and those after it. Returns whether the search is over.
    fn begin(&mut self, request: usize, cost: Cost) -> bool {
        if request == self.ways.len() {
            self.best = Some((cost, self.picked.clone()));
            return !self.is_tidying;
        }
        let way = self.way(request);
        self.pick(request, way.candidates.clone(), way.count, cost)
    }

    fn pick(&mut self, request: usize, mut open: Vec<usize>, wanted: usize, cost: Cost) -> bool {
        if wanted == 0 {
            return self.begin(request + 1, cost);
        }
        open.retain(|&device| self.free[device] && self.keeps_rules(request, device));
        if self.is_tidying {
            open.sort_by_cached_key(|&device| (self.cost_with(cost, device), device));
        }
        while open.len() >= wanted {
            if self.is_tidying && self.picked.is_empty() {
                self.steps = STEPS_TO_TIDY;
            }
            let device = open.remove(0);
            let after = self.cost_with(cost, device);
            if self.steps == 0 || self.best.as_ref().is_some_and(|(best, _)| after >= *best) {
                break;
            }
            self.steps -= 1;
            self.picked.push((request, device));
            self.set_free(device, false);
            let is_over = self.pick(request, open.clone(), wanted - 1, after);
            self.set_free(device, true);
            self.picked.pop();
            if is_over {
                return true;
            }
            open.retain(|&other| self.sorts[other] != self.sorts[device]);
        }
        false
    }

    fn set_free(&mut self, device: usize, is_free: bool) {
        self.free[device] = is_free;
        for &place in self.problem.places.get(device).into_iter().flatten() {
            self.entered[place] = if is_free { self.entered[place] - 1 } else { self.entered[place] + 1 };
        }
    }

    fn cost_with(&self, mut cost: Cost, device: usize) -> Cost {
        let places = self.problem.places.get(device).filter(|_| self.is_tidying);
        for &place in places.into_iter().flatten().filter(|&&place| self.entered[place] == 0) {
            let kind = self.problem.kinds[place];
            cost[kind] += 1;
            // Sharing a PCIe root matters more than sharing a NUMA node, but the wider one is the more worth keeping whole.
            cost[NEIGHBOURHOODS + if kind >= PCIE { PCIE + NUMA - kind } else { kind }] += self.room[place];
        }
        cost
    }

    fn keeps_rules(&self, request: usize, device: usize) -> bool {
        self.way(request).rules.iter().all(|at| {
            let rule = &self.problem.rules[*at];
            let bound = self.picked.iter().filter(|(own, _)| self.way(*own).rules.contains(at));
            let (own, others) = (&rule.values[device], bound.map(|&(_, other)| &rule.values[other]));
            match rule.is_distinct {
                true => !own.is_empty() && !others.flatten().any(|value| own.contains(value)),
                false => own.iter().any(|value| others.clone().all(|theirs| theirs.contains(value))),
            }
        })
    }
}

#[cfg(test)]
#[path = "search_tests.rs"]
mod tests;
