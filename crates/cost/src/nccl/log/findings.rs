//! The links and rings that are slower than the hardware allows.

use std::collections::{BTreeMap, BTreeSet};

use super::read::{MNNVL_OFF, P2P_OFF};
use super::{Connection, Log, Transport};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    Sockets,
    /// A link goes over the network between GPUs of one NVLink domain.
    LeavesNvlink,
    /// A ring enters some NVLink domain more than once.
    RingReenters,
    SharedMemory,
    NoGpuDirect,
}

impl Code {
    /// These never change.
    pub fn name(self) -> &'static str {
        match self {
            Code::Sockets => "sockets",
            Code::LeavesNvlink => "leaves_nvlink",
            Code::RingReenters => "ring_reenters",
            Code::SharedMemory => "shared_memory",
            Code::NoGpuDirect => "no_gpudirect",
        }
    }
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Finding {
    pub code: Code,
    /// A whole sentence, but for its capital and full stop.
    pub message: String,
}

impl Log {
    /// `known` names a host's NVLink domain, where something else than the log knows it.
    pub fn findings(&self, known: &dyn Fn(&str) -> Option<String>) -> Vec<Finding> {
        let domain = |host: &String| {
            let clique = self.cliques.get(host).map(|(uuid, id)| format!("{uuid}.{id}"));
            known(host).or(clique).unwrap_or_else(|| host.clone())
        };
        let domains = BTreeMap::from_iter(self.hosts.iter().map(|host| (host.as_str(), domain(host))));
        let by = |transport: Transport| self.connections.iter().filter(move |line| self.transport(line) == transport);
        let because = |is_meant: &dyn Fn(&str) -> bool| {
            let clues = Vec::from_iter(self.clues.iter().copied().filter(|clue| is_meant(clue)));
            if clues.is_empty() { String::new() } else { format!(": {}", clues.join(", and ")) }
        };
        let sockets = some(by(Transport::Sockets)).or_else(|| self.will_use_sockets().then(|| "its network".into()));
        let sockets = sockets.map(|links| {
            format!("{links} fell back to TCP sockets{}", because(&|clue| ![P2P_OFF, MNNVL_OFF].contains(&clue)))
        });
        let leaves = some(self.within_domains(&domains).into_iter()).map(|links| {
            format!("{links} went over the network inside one NVLink domain{}", because(&|clue| clue == MNNVL_OFF))
        });
        let shared = some(by(Transport::SharedMemory)).map(|links| {
            format!("{links} went through host memory, not from GPU to GPU{}", because(&|clue| clue == P2P_OFF))
        });
        let staged = by(Transport::Rdma).filter(|line| line.via.starts_with("NET/") && !line.via.contains("GDRDMA"));
        let staged = some(staged).map(|links| format!("{links} used RDMA without GPUDirect, so through host memory"));
        let all = [
            (Code::Sockets, sockets),
            (Code::LeavesNvlink, leaves),
            (Code::RingReenters, self.worst_ring(&domains)),
            (Code::SharedMemory, shared),
            (Code::NoGpuDirect, staged),
        ];
        all.into_iter().filter_map(|(code, message)| Some(Finding { code, message: message? })).collect()
    }

    /// For a log that ends before its links between hosts. A job on one host chooses a network too, and never uses it.
    fn will_use_sockets(&self) -> bool {
        let has_all_ranks = self.ranks() == Some(self.hosts_by_rank().len() as u32);
        let may_span_hosts = match self.nodes {
            Some(nodes) => nodes > 1,
            None => self.hosts.len() > 1 || (self.connections.is_empty() && !has_all_ranks),
        };
        let leaves_host =
            |line| self.transport(line).is_network() || self.transport(line) == Transport::MultiNodeNvlink;
        self.networks.contains("Socket") && may_span_hosts && !self.connections.iter().any(leaves_host)
    }

    /// The host of each rank of the largest communicator, where there is no doubt of it.
    fn hosts_by_rank(&self) -> BTreeMap<u32, &str> {
        let ranks = self.homes.values().next_back().into_iter().flatten();
        ranks
            .filter(|(_, hosts)| hosts.len() == 1)
            .filter_map(|(&rank, hosts)| Some((rank, hosts.first()?.as_str())))
            .collect()
    }

    /// A line does not name its communicator, so a link counts only if every end that could be its other is in its domain.
    fn within_domains(&self, domains: &BTreeMap<&str, String>) -> Vec<&Connection> {
        let on_network = || self.connections.iter().filter(|line| self.transport(line).is_network());
        let mut ends = BTreeMap::<(&str, bool), BTreeSet<(&str, &str)>>::new();
        for line in on_network() {
            ends.entry((&line.link, line.is_received)).or_default().insert((&line.host, &line.gpu));
        }
        let homes = if self.homes.len() == 1 { self.hosts_by_rank() } else { BTreeMap::new() };
        let stays = |line: &&Connection| {
            let others = ends.get(&(&*line.link, !line.is_received)).into_iter().flatten();
            let others = others.filter(|&&end| end != (&*line.host, &*line.gpu)).map(|end| end.0);
            let by_rank = homes.get(if line.is_received { &line.from } else { &line.to }).copied();
            let mut peers = others.chain(by_rank).peekable();
            peers.peek().is_some() && peers.all(|peer| domains.get(peer) == domains.get(&*line.host))
        };
        on_network().filter(|line| line.via.starts_with("NET/")).filter(stays).collect()
    }

    /// Leaving ranks out of a ring never adds a crossing, so one that is known in part can be judged too.
    fn worst_ring(&self, domains: &BTreeMap<&str, String>) -> Option<String> {
        let homes = self.hosts_by_rank();
        let is_of_largest = |ring: &&Vec<u32>| self.homes.len() == 1 || self.ranks() == Some(ring.len() as u32);
        let crossings = self.rings.iter().filter(is_of_largest).map(|ring| {
            let mut walk = Vec::from_iter(ring.iter().filter_map(|rank| domains.get(homes.get(rank)?)));
            walk.dedup();
            (walk.len() - usize::from(walk.len() > 1 && walk.first() == walk.last()), BTreeSet::from_iter(walk).len())
        });
        let (made, needed) = crossings.filter(|(made, needed)| made > needed).max()?;
        Some(format!(
            "a ring crosses between NVLink domains {made} times, where {needed} would do: the ranks of a domain are not consecutive"
        ))
    }
}

/// "3 links, such as rank 0 to 1 on node-1,".
fn some<'a>(lines: impl Iterator<Item = &'a Connection>) -> Option<String> {
    let links = BTreeMap::from_iter(lines.map(|line| ((line.from, line.to), &line.host)));
    let ((from, to), host) = links.first_key_value()?;
    Some(match links.len() {
        1 => format!("the link from rank {from} to {to} (on {host})"),
        count => format!("{count} links, such as from rank {from} to {to} (on {host}),"),
    })
}
