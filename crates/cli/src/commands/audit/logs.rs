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
    let (mut links, mut transports) = (BTreeSet::new(), BTreeMap::new());
    for line in &log.connections {
        let kind = log.transport(line);
        let (transport, name) = kind.names();
        let used = transports.entry((kind, &line.via)).or_insert_with(|| Use {
            transport,
            name,
            via: line.via.clone(),
            links: 0,
            lines: 0,
        });
        used.lines += 1;
        used.links +=
            usize::from(links.insert(Link { from: line.from, to: line.to, transport, via: line.via.clone() }));
    }
    let unknown = hosts.map_or(0, |hosts| log.hosts.iter().filter(|host| hosts.find(host).is_none()).count());
    let notes = [
        (log.versions.len() > 1).then(|| {
            let versions = Vec::from_iter(log.versions.iter().map(String::as_str)).join(" and ");
            format!("it has lines of NCCL {versions}; if those are of several jobs, their ranks are mixed up, so audit each alone")
        }),
        log.connections.is_empty().then(|| {
            "it shows no link; NCCL prints those at the first collective, under NCCL_DEBUG_SUBSYS=INIT".into()
        }),
        (log.garbled > 0).then(|| format!("left out: {} that could not be read", counted(log.garbled as u64, "line"))),
        log.nodes
            .filter(|&nodes| nodes as usize > log.hosts.len())
            .map(|nodes| format!("only {} of its {nodes} hosts printed these lines", log.hosts.len())),
        (unknown > 0)
            .then(|| format!("not found among the cluster's nodes and pods: {}", counted(unknown as u64, "host"))),
        log.connections.iter().any(|line| log.transport(line) == Transport::Nvlink && !log.tells_pcie(&line.host))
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
        version: log.versions.first().cloned(),
        hosts: log.hosts,
        nodes: log.nodes,
        networks: log.networks,
        multi_node_nvlink: log.uses_mnnvl,
        clique_size: log.clique_size,
    })
}
