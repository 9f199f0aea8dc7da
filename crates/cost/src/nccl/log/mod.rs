//! What NCCL prints with `NCCL_DEBUG=INFO`: which transport each link uses, and which of those choices are slow.

mod findings;
mod read;

use std::collections::{BTreeMap, BTreeSet};

pub use findings::{Code, Finding};

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Transport {
    /// Peer to peer within a host. The log tells this from PCIe only with `NCCL_DEBUG_SUBSYS=INIT,GRAPH`.
    Nvlink,
    MultiNodeNvlink,
    Pcie,
    SharedMemory,
    Rdma,
    Sockets,
    /// A plugin that is not known to be either of the last two.
    OtherNetwork,
}

impl Transport {
    /// Its name for programs, which never changes, and for people.
    pub fn names(self) -> (&'static str, &'static str) {
        match self {
            Transport::Nvlink => ("nvlink", "NVLink"),
            Transport::MultiNodeNvlink => ("multi_node_nvlink", "multi-node NVLink"),
            Transport::Pcie => ("pcie", "PCIe"),
            Transport::SharedMemory => ("shared_memory", "shared memory"),
            Transport::Rdma => ("rdma", "RDMA"),
            Transport::Sockets => ("sockets", "sockets"),
            Transport::OtherNetwork => ("other_network", "another network"),
        }
    }

    fn is_network(self) -> bool {
        self >= Transport::Rdma
    }
}

/// One end's line about one link of one channel.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Connection {
    /// The host that printed it.
    pub host: String,
    pub from: u32,
    pub to: u32,
    /// NCCL's own words, without the index of a device: `NET/IB/GDRDMA`.
    pub via: String,
    is_received: bool,
    /// The GPU that printed it.
    gpu: String,
    /// The channel and both ends, which the other end prints alike.
    link: String,
}

/// The logs of one job, from any number of its processes.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Log {
    /// Several are a sign of several jobs.
    pub versions: BTreeSet<String>,
    /// Those that printed something.
    pub hosts: BTreeSet<String>,
    /// Of its largest communicator.
    pub nodes: Option<u32>,
    /// What follows `Using network`.
    pub networks: BTreeSet<String>,
    pub connections: Vec<Connection>,
    /// For each host that names one, the UUID of its NVLink fabric and its clique.
    pub cliques: BTreeMap<String, (String, u32)>,
    pub clique_size: Option<u32>,
    /// Whether multi-node NVLink is in use, if it says.
    pub uses_mnnvl: Option<bool>,
    /// Lines that two processes wrote at once.
    pub garbled: usize,
    /// By size of communicator, the hosts that each rank is on. There are several if several communicators have that size.
    homes: BTreeMap<u32, BTreeMap<u32, BTreeSet<String>>>,
    /// Old releases print only the first twenty ranks of each.
    rings: BTreeSet<Vec<u32>>,
    /// The kinds of path that its graphs take within each host, such as `NVL` and `PHB`.
    paths: BTreeMap<String, BTreeSet<String>>,
    /// Libfabric's.
    provider: Option<String>,
    /// What it says of why a faster transport is not in use.
    clues: BTreeSet<&'static str>,
}

impl Log {
    /// Of its largest communicator.
    pub fn ranks(&self) -> Option<u32> {
        self.homes.keys().next_back().copied()
    }

    /// Whether it shows if that host's peer-to-peer links are NVLink.
    pub fn tells_pcie(&self, host: &str) -> bool {
        self.paths.contains_key(host)
    }

    pub fn transport(&self, Connection { host, via, .. }: &Connection) -> Transport {
        let mut parts = via.split('/');
        let (kind, name) = (parts.next().unwrap_or_default(), parts.next().unwrap_or_default().to_lowercase());
        let is_over_pcie = self.paths.get(host).is_some_and(|paths| !paths.iter().any(|path| path.starts_with("NV")));
        match (kind, self.provider.as_deref()) {
            ("P2P", _) if via.contains("MNNVL") => Transport::MultiNodeNvlink,
            ("P2P", _) if is_over_pcie => Transport::Pcie,
            ("P2P", _) => Transport::Nvlink,
            ("SHM", _) => Transport::SharedMemory,
            _ if name == "socket" => Transport::Sockets,
            (_, Some("tcp" | "sockets")) if name.contains("libfabric") => Transport::Sockets,
            (_, Some("efa" | "verbs" | "cxi")) if name.contains("libfabric") => Transport::Rdma,
            _ if ["ib", "gib", "sharp"].iter().any(|start| name.starts_with(start)) => Transport::Rdma,
            _ if via.contains("GDRDMA") && !name.contains("tcp") && name != "fastrak" => Transport::Rdma,
            _ => Transport::OtherNetwork,
        }
    }
}
