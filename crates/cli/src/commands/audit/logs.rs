//! The transports that NCCL chose for one job.

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;

use closeranks_cost::nccl::log::{self, Transport};
use closeranks_engine::text::counted;
use serde::Serialize;

use super::hosts::Hosts;
use crate::Error;

#[derive(Serialize)]
pub struct Log {
    pub version: Option<String>,
    /// Those that printed lines.
    pub hosts: BTreeSet<String>,
    pub ranks: Option<u32>,
    pub nodes: Option<u32>,
    pub networks: BTreeSet<String>,
    pub multi_node_nvlink: Option<bool>,
    pub cliques: BTreeSet<String>,
    pub clique_size: Option<u32>,
    pub transports: Vec<Use>,
    pub links: BTreeSet<Link>,
    pub findings: Vec<Finding>,
    pub notes: Vec<String>,
}

#[derive(Serialize)]
pub struct Use {
    pub transport: &'static str,
    #[serde(skip)]
    pub name: &'static str,
    /// In NCCL's own words.
    pub via: String,
    /// Pairs of ranks.
    pub links: usize,
    /// Each channel of a link has one, and over the network one at each end.
    pub lines: usize,
}

#[derive(PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Link {
    pub from: u32,
    pub to: u32,
    pub transport: &'static str,
    pub via: String,
}

#[derive(Serialize)]
pub struct Finding {
    pub code: &'static str,
    pub message: String,
}

pub fn audit(files: &[PathBuf], hosts: Option<&Hosts>) -> Result<Log, Error> {
    let mut log = log::Log::default();
    super::texts(files, &mut |_, text| log.read(text))?;
    let links = BTreeSet::from_iter(log.connections.iter().map(|it| Link {
        from: it.from,
        to: it.to,
        transport: log.transport(&it.via).names().0,
        via: it.via.clone(),
    }));
    let mut transports = BTreeMap::new();
    for (via, lines) in log.lines_by_via() {
        let ((transport, name), links) = (log.transport(via).names(), links.iter().filter(|it| it.via == via).count());
        transports.insert((log.transport(via), via), Use { transport, name, via: via.into(), links, lines });
    }
    let unknown = hosts.map_or(0, |hosts| log.hosts.iter().filter(|host| hosts.find(host).is_none()).count());
    let notes = [
        log.connections.is_empty().then(|| {
            "it shows no link; NCCL prints those at the first collective, under NCCL_DEBUG_SUBSYS=INIT".into()
        }),
        (log.garbled > 0).then(|| format!("left out: {} that could not be read", counted(log.garbled as u64, "line"))),
        log.nodes
            .filter(|&nodes| nodes as usize > log.hosts.len())
            .map(|nodes| format!("only {} of its {nodes} hosts printed these lines", log.hosts.len())),
        (unknown > 0)
            .then(|| format!("not found among the cluster's nodes and pods: {}", counted(unknown as u64, "host"))),
        (transports.keys().any(|key| key.0 == Transport::Nvlink) && !log.tells_pcie())
            .then(|| "P2P is taken for NVLink; NCCL_DEBUG_SUBSYS=INIT,GRAPH would tell it from PCIe".into()),
    ];
    let findings = log.findings(&|host| hosts?.nvlink_domain(host));
    Ok(Log {
        ranks: log.ranks(),
        cliques: log.cliques.values().map(|(uuid, id)| format!("{uuid}.{id:#x}")).collect(),
        transports: transports.into_values().collect(),
        links,
        findings: findings.into_iter().map(|it| Finding { code: it.code.name(), message: it.message }).collect(),
        notes: notes.into_iter().flatten().collect(),
        version: log.version,
        hosts: log.hosts,
        nodes: log.nodes,
        networks: log.networks,
        multi_node_nvlink: log.uses_mnnvl,
        clique_size: log.clique_size,
    })
}
