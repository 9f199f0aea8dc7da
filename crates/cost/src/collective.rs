//! The time of one collective, for the slowest of the groups that run it.
//!
//! The groups of one aligned run of ranks interleave, so they share their domains almost equally. That lets one walk
//! over the hosts stand for all of them: the cost is hosts times tiers, however many groups there are. Where a
//! domain's share does not divide evenly, the group with the fewest members there is the one that is priced.

use crate::layout::Axis;
use crate::{Fabric, Link, Placement};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operation {
    AllReduce,
    /// An all-gather or a reduce-scatter, which cost the same.
    Gather,
    /// Of a message that holds `copies` of each token. Forwarding over NVLink lets only one of them cross the network
    /// to each domain.
    AllToAll {
        copies: u32,
    },
    /// Each rank sends to the next.
    Send,
}

impl Operation {
    /// What each of `ranks` ranks sends, for each byte of the message.
    pub fn bus_factor(self, ranks: f64) -> f64 {
        match self {
            Operation::AllReduce => 2.0 * (ranks - 1.0) / ranks,
            Operation::Gather | Operation::AllToAll { .. } => (ranks - 1.0) / ranks,
            Operation::Send => 1.0,
        }
    }
}

#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Cost {
    /// What one GPU sends.
    pub bytes: f64,
    pub transfer_s: f64,
    pub latency_s: f64,
    /// The widest tier that the group crosses.
    pub tier: usize,
}

impl Cost {
    pub fn seconds(&self) -> f64 {
        self.transfer_s + self.latency_s
    }
}

/// How a group lies in the domains of one tier.
#[derive(Clone, Copy)]
struct Spread {
    domains: f64,
    /// How often a walk in rank order enters a domain.
    visits: f64,
    /// The fewest members in any domain.
    fewest: f64,
    /// The fewest members for each time that the walk leaves their domain.
    fewest_per_exit: f64,
    /// A domain with fewer of the job's GPUs than share a NIC still has that whole NIC: this many shares for each.
    shares_per_gpu: f64,
}

impl Spread {
    fn even(domains: f64, members: f64) -> Spread {
        Spread { domains, visits: domains, fewest: members, fewest_per_exit: members, shares_per_gpu: 1.0 }
    }
}

pub(crate) struct Pricer<'a> {
    pub fabric: &'a Fabric,
    placement: &'a Placement,
    /// Domain, GPUs and visits.
    scratch: Vec<(u32, u64, u32)>,
}

impl<'a> Pricer<'a> {
    pub fn new(fabric: &'a Fabric, placement: &'a Placement) -> Self {
        Pricer { fabric, placement, scratch: Vec::new() }
    }

    /// One `operation` on a message of `bytes`, in every group of `axis` at once.
    pub fn price(&mut self, operation: Operation, axis: Axis, bytes: f64) -> Cost {
        if axis.count < 2 {
            return Cost { tier: self.fabric.links.len() - 1, ..Cost::default() };
        }
        let ends = &self.placement.ends;
        let length = axis.stride.saturating_mul(axis.count);
        let mut worst: Option<Cost> = None;
        let mut some_on_one_host = false;
        let (mut start, mut first) = (0, 0);
        while start < self.placement.gpus() {
            while ends[first] <= start {
                first += 1;
            }
            let end = start.saturating_add(length).min(self.placement.gpus());
            if ends[first] >= end {
                some_on_one_host = true;
                start = end.max(ends[first] - ends[first] % length);
                continue;
            }
            let cost = self.price_run(operation, axis, bytes, Some((first, start, end)));
            worst = worst.filter(|worst| worst.seconds() >= cost.seconds()).or(Some(cost));
            start = end;
        }
        match worst {
            Some(worst) if !some_on_one_host => worst,
            _ => {
                let local = self.price_run(operation, axis, bytes, None);
                worst.filter(|worst| worst.seconds() >= local.seconds()).unwrap_or(local)
            }
        }
    }

    /// Prices the groups in a run of ranks: its first host, first rank and end. `None` is a run on one host.
    fn price_run(&mut self, operation: Operation, axis: Axis, bytes: f64, run: Option<(usize, u64, u64)>) -> Cost {
        let Fabric { gpu, links, constants } = self.fabric;
        let ranks = axis.count as f64;
        let mut cost = Cost { bytes: bytes * operation.bus_factor(ranks), tier: links.len() - 1, ..Cost::default() };
        let mut outer = Spread::even(1.0, ranks);
        let nvlink_domains = match (operation, run, links.iter().rposition(|link| !link.nvlink)) {
            (Operation::AllToAll { .. }, Some(run), Some(tier)) => self.spread(axis, run, tier).domains,
            _ => 1.0,
        };
        for (tier, link) in links.iter().enumerate() {
            let mut inner = match (links.len() - 1 - tier, run) {
                (0, _) => Spread::even(ranks, 1.0),
                (_, None) => continue,
                (_, Some(run)) => self.spread(axis, run, tier),
            };
            if inner.domains > outer.domains {
                let mut rate = link.bandwidth_gb_s * 1e9 * link.efficiency;
                if link.congestion > 0.0 {
                    let crowding = (inner.domains - 1.0).powf(link.congestion);
                    inner.fewest_per_exit = (inner.fewest_per_exit / crowding).max(1.0);
                }
                if gpu.mesh && tier + 1 == links.len() {
                    let peers = if operation == Operation::Send { 1.0 } else { (outer.fewest - 1.0).max(1.0) };
                    rate *= (peers / f64::from(gpu.gpus_per_node.max(2) - 1)).min(1.0);
                }
                cost.transfer_s =
                    cost.transfer_s.max(bytes * load(operation, link, ranks, &inner, nvlink_domains) / rate);
                let latency_s = link.latency_us * 1e-6;
                let fan_out = (inner.domains / outer.domains).ceil();
                cost.latency_s = match operation {
                    // A tree, so a slow link is crossed a few times and not once for each rank.
                    Operation::AllReduce if !link.nvlink => cost.latency_s + 2.0 * fan_out.log2().ceil() * latency_s,
                    Operation::AllReduce => cost.latency_s + 2.0 * (fan_out - 1.0) * latency_s,
                    Operation::Gather if link.nvlink => cost.latency_s + (fan_out - 1.0) * latency_s,
                    Operation::Gather => cost.latency_s + (inner.visits - outer.visits).max(1.0) * latency_s,
                    Operation::AllToAll { .. } | Operation::Send => cost.latency_s.max(latency_s),
                };
                cost.tier = cost.tier.min(tier);
                outer = inner;
            }
        }
        cost.latency_s += constants.collective_us * 1e-6;
        cost
    }

    /// How the groups lie in the domains that `tier` joins.
    ///
    /// NCCL finds the GPUs of an NVLink domain whatever their ranks, but chains such domains in rank
    /// order, so a ring leaves a wider domain each time that the ranks do.
    fn spread(&mut self, axis: Axis, run: (usize, u64, u64), tier: usize) -> Spread {
        let Fabric { gpu, links, .. } = self.fabric;
        let (above_host, regrouped) = (links.len() - 2 - tier, links[tier + 1].nvlink);
        let at_nic_rate = !links[tier].nvlink && links[tier].bandwidth_gb_s == gpu.nic_gb_s;
        let gpus_per_nic = if at_nic_rate { f64::from(gpu.gpus_per_nic) } else { 1.0 };
        let (first, mut rank, end) = run;
        let domains = &mut self.scratch;
        domains.clear();
        let mut ascending = true;
        for (at, host_end) in self.placement.ends.iter().enumerate().skip(first) {
            let (id, gpus) = (self.placement.domain(at, above_host), end.min(*host_end) - rank);
            match domains.last_mut() {
                Some(last) if last.0 == id => last.1 += gpus,
                last => {
                    ascending &= last.is_none_or(|last| last.0 < id);
                    domains.push((id, gpus, 1));
                }
            }
            rank += gpus;
            if rank == end {
                break;
            }
        }
        if !ascending {
            domains.sort_unstable_by_key(|domain| domain.0);
            domains.dedup_by(|next, kept| {
                let same = next.0 == kept.0;
                if same {
                    *kept = (kept.0, kept.1 + next.1, kept.2 + u32::from(!regrouped));
                }
                same
            });
        }
        let (stride, ranks) = (axis.stride as f64, axis.count as f64);
        let mut spread = Spread { shares_per_gpu: f64::MAX, ..Spread::even(0.0, f64::MAX) };
        for &(_, gpus, visits) in domains.iter() {
            let (share, members) = (gpus as f64 / stride, (gpus / axis.stride).max(1) as f64);
            spread.domains += share.min(1.0);
            spread.visits += share.min(visits.into());
            spread.fewest = spread.fewest.min(members);
            let shares = (gpus_per_nic / gpus as f64).max(1.0);
            spread.shares_per_gpu = spread.shares_per_gpu.min(shares);
            spread.fewest_per_exit = spread.fewest_per_exit.min(shares * (members / f64::from(visits)).max(1.0));
        }
        // The margin keeps a sum of thirds from rounding up to one domain more.
        let whole = |count: f64| (count - 1e-6).ceil().clamp(1.0, ranks);
        Spread { domains: whole(spread.domains), visits: whole(spread.visits), ..spread }
    }
}

/// The bytes that pass through one GPU's share of a tier, for each byte of the message.
fn load(operation: Operation, link: &Link, ranks: f64, spread: &Spread, nvlink_domains: f64) -> f64 {
    // Each member of a domain starts rings through its own NIC. NVLink is a GPU's own, and is not pooled.
    let pooled = if link.nvlink { 1.0 } else { spread.fewest_per_exit };
    match operation {
        Operation::AllReduce | Operation::Gather => operation.bus_factor(ranks) * link.oversubscription / pooled,
        Operation::AllToAll { copies } => {
            let copies = f64::from(if link.nvlink { 1 } else { copies.max(1) });

            let reached = nvlink_domains * (1.0 - (1.0 - 1.0 / nvlink_domains).powf(copies));
            (1.0 - spread.fewest / ranks) * reached / copies * link.oversubscription / spread.shares_per_gpu
        }
        Operation::Send => (link.oversubscription / pooled).max(1.0 / spread.shares_per_gpu),
    }
}
