//! The search against trying everything, on small random problems.

use super::*;
use crate::devices::problem::{Request, Rule};

struct Random(u64);

impl Random {
    fn below(&mut self, bound: usize) -> usize {
        self.0 = self.0.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1_442_695_040_888_963_407);
        (self.0 >> 33) as usize % bound
    }

    /// Each with a chance of `quarters` in 4.
    fn some(&mut self, of: usize, quarters: usize) -> Vec<usize> {
        (0..of).filter(|_| self.below(4) < quarters).collect()
    }

    fn problem(&mut self, devices: usize) -> Problem {
        let mut problem = Problem { kinds: vec![0, 0, PCIE, PCIE, PCIE], ..Problem::default() };
        problem.places = (0..devices).map(|_| vec![self.below(2), 2 + self.below(3)]).collect();
        for _ in 0..self.below(3) {
            let values = (0..devices).map(|_| if self.below(5) == 0 { self.some(3, 2) } else { vec![self.below(3)] });
            problem.rules.push(Rule { values: values.collect(), is_distinct: self.below(3) == 0 });
        }
        for _ in 0..=self.below(3) {
            let ways = (0..=self.below(2)).map(|_| Way {
                candidates: self.some(devices, 3),
                count: 1 + self.below(2),
                rules: self.some(problem.rules.len(), 2),
            });
            problem.requests.push(Request { claim: 0, ways: ways.collect() });
        }
        problem
    }
}

fn every_solution(problem: &Problem, free: &[bool]) -> Vec<Solution> {
    let mut all = vec![Solution::new()];
    for request in &problem.requests {
        let mut longer = Vec::new();
        for (at, way) in request.ways.iter().enumerate() {
            for set in (0..1usize << free.len()).filter(|set| set.count_ones() as usize == way.count) {
                let own: Vec<_> = (0..free.len()).filter(|device| set >> device & 1 == 1).collect();
                let is_open = own.iter().all(|device| free[*device] && way.candidates.contains(device));
                let is_apart =
                    |so_far: &&Solution| !so_far.iter().flat_map(|s| &s.1).any(|device| own.contains(device));
                let starts = all.iter().filter(|_| is_open).filter(is_apart);
                longer.extend(starts.map(|so_far| [&so_far[..], &[(at, own.clone())]].concat()));
            }
        }
        all = longer;
    }
    all.retain(|solution| {
        problem.rules.iter().enumerate().all(|(at, rule)| {
            let bound = solution.iter().zip(&problem.requests).filter(|(own, r)| r.ways[own.0].rules.contains(&at));
            let values: Vec<_> = bound.flat_map(|(own, _)| &own.1).map(|&device| &rule.values[device]).collect();
            let mut sharers = (0..3).map(|value| values.iter().filter(|own| own.contains(&value)).count());
            values.iter().all(|own| !own.is_empty())
                && if rule.is_distinct { sharers.all(|n| n <= 1) } else { sharers.any(|n| n == values.len()) }
        })
    });
    all
}

fn most_pods(solutions: &[usize], used: usize) -> usize {
    let open = solutions.iter().enumerate().filter(|(_, set)| *set & used == 0);
    open.map(|(at, set)| 1 + most_pods(&solutions[at + 1..], used | set)).max().unwrap_or(0)
}

#[test]
fn the_search_finds_the_best_solution_and_the_most_pods() {
    let mut solved = 0;
    for seed in 0..1500 {
        let mut random = Random(seed);
        let devices = 2 + random.below(5);
        let problem = random.problem(devices);
        let free: Vec<_> = (0..devices).map(|_| random.below(6) > 0).collect();
        let all = every_solution(&problem, &free);
        let merit = |solution: &Solution| {
            let is_entered =
                |place: &usize| solution.iter().flat_map(|s| &s.1).any(|&d| problem.places[d].contains(place));
            let ways: Vec<_> = solution.iter().map(|own| own.0).collect();
            (ways, (0..2).filter(is_entered).count(), (2..5).filter(is_entered).count())
        };
        let found = solve(&problem, &free);
        assert_eq!(found.as_ref().map(merit), all.iter().map(merit).min(), "seed {seed}");
        assert!(found.as_ref().is_none_or(|found| all.contains(found)), "seed {seed}");
        solved += usize::from(found.is_some());

        let mut sets: Vec<usize> = all.iter().map(|own| own.iter().flat_map(|s| &s.1).map(|d| 1 << d).sum()).collect();
        sets.sort_unstable();
        sets.dedup();
        assert_eq!(count(&problem, &free), most_pods(&sets, 0), "seed {seed}");
    }
    assert!((400..1100).contains(&solved), "{solved}");
}
