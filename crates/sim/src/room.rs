//! How many of a job's pods fit in each domain, and the top-down choice of nodes that the baselines share.
//!
//! The closeranks policy uses none of this.

use std::cmp::Reverse;
use std::ops::Range;

use crate::cluster::{Cluster, NodeId};

/// All that a baseline knows of a job.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Demand {
    pub pods: u32,
    pub pod_gpus: u32,
    /// Each run of this many pods must lie in one NVLink domain. It divides `pods`, and 1 is no rule.
    pub segment: u32,
}

impl Demand {
    pub fn gpus(&self) -> u32 {
        self.pods * self.pod_gpus
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Places {
    /// In whole segments, from the NVLink domain upward.
    pub pods: u32,
    pub gpus: u32,
}

pub(crate) struct Room<'a> {
    cluster: &'a Cluster,
    /// By depth, then by domain.
    places: Vec<Vec<Places>>,
}

impl<'a> Room<'a> {
    pub fn new(cluster: &'a Cluster) -> Self {
        let places = (0..=cluster.host_depth()).map(|depth| vec![Places::default(); cluster.domains(depth)]);
        Room { cluster, places: places.collect() }
    }

    /// Counts from the hosts upward, given each node's free GPUs. It costs one pass over the nodes.
    pub fn count(&mut self, demand: Demand, free: &[u32]) {
        let host_depth = self.cluster.host_depth();
        for depth in (0..=host_depth).rev() {
            let (above, below) = self.places.split_at_mut(depth + 1);
            let unit = if depth == self.cluster.nvlink_depth() { demand.segment } else { 1 };
            for (domain, places) in above[depth].iter_mut().enumerate() {
                *places = match below.first() {
                    None => Places { pods: free[domain] / demand.pod_gpus, gpus: free[domain] },
                    Some(children) => children[self.cluster.children(depth, domain)]
                        .iter()
                        .fold(Places::default(), |a, b| Places { pods: a.pods + b.pods, gpus: a.gpus + b.gpus }),
                };
                if unit > 1 {
                    places.pods -= places.pods % unit;
                }
            }
        }
    }

    pub fn at(&self, depth: usize) -> &[Places] {
        &self.places[depth]
    }

    /// A node for each rank, inside the tightest domain of the narrowest level that holds them all.
    pub fn tightest(&mut self, demand: Demand, free: &[u32]) -> Option<Vec<NodeId>> {
        self.count(demand, free);
        let (depth, domain) = (self.cluster.required_depth()..=self.cluster.host_depth())
            .rev()
            .find_map(|depth| Some((depth, self.best_fit(depth, 0..self.places[depth].len(), demand.pods)?)))?;
        let mut nodes = Vec::with_capacity(demand.pods as usize);
        self.fill(depth, domain, demand.pods, &mut nodes);
        Some(nodes)
    }

    /// Among domains that hold `pods`, the one with least to spare; on a tie, the one in the fuller parent.
    fn best_fit(&self, depth: usize, domains: impl Iterator<Item = usize>, pods: u32) -> Option<usize> {
        let places = &self.places[depth];
        domains.filter(|&domain| places[domain].pods >= pods).min_by_key(|&domain| {
            let around = depth.checked_sub(1).map(|up| self.places[up][self.cluster.parent(depth, domain)].gpus);
            (places[domain].pods, places[domain].gpus, around)
        })
    }

    /// Shares `pods` among domains that can hold them together: the roomiest first, and the tightest for the rest.
    ///
    /// That is the fewest of these domains, but not always the fewest of those below them.
    pub fn share(&self, depth: usize, domains: Range<usize>, mut pods: u32) -> Vec<(usize, u32)> {
        let places = &self.places[depth];
        let mut order: Vec<_> = domains.filter(|&domain| places[domain].pods > 0).collect();
        order.sort_by_key(|&domain| Reverse(places[domain].pods));
        let mut shares = Vec::new();
        for (at, &roomiest) in order.iter().enumerate() {
            if places[roomiest].pods >= pods {
                shares.extend(self.best_fit(depth, order[at..].iter().copied(), pods).map(|last| (last, pods)));
                break;
            }
            shares.push((roomiest, places[roomiest].pods));
            pods -= places[roomiest].pods;
        }
        shares
    }

    /// Appends a node for each of `pods` consecutive ranks, from a domain that holds them.
    pub fn fill(&self, depth: usize, domain: usize, pods: u32, nodes: &mut Vec<NodeId>) {
        if depth == self.cluster.host_depth() {
            return nodes.extend(std::iter::repeat_n(domain, pods as usize));
        }
        for (child, pods) in self.share(depth + 1, self.cluster.children(depth, domain), pods) {
            self.fill(depth + 1, child, pods, nodes);
        }
    }
}
