//! What one machine says of itself.

use std::collections::BTreeMap;

use closeranks_engine::Name;
use closeranks_engine::text::counted;
use serde::{Deserialize, Serialize};

use crate::model::{Cable, Flaw};
use crate::{clipped, some_of};

/// The annotation of a Node that holds its agent's report.
pub const REPORT: &str = "closeranks.dev/host-report";
const VERSION: u64 = 1;

/// Whatever no tool has told is `None` or empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Host {
    pub name: Option<Name>,
    pub product: Option<String>,
    pub driver: Option<String>,
    pub gpus: Option<usize>,
    pub nics: Option<usize>,
    /// The GPUs that reach one another by NVLink, directly or not. A GPU by itself is in none.
    pub nvlink_groups: Option<Vec<Vec<usize>>>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub devices: Vec<Gpu>,
    /// What the host calls `NIC0` and so on, from the matrix's legend.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub nic_names: BTreeMap<Name, Name>,
    /// `<ClusterUUID>.<CliqueId>`, as in the label `nvidia.com/gpu.clique`.
    pub clique: Option<Name>,
    /// One for each GPU.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub registrations: Vec<Registration>,
    pub neighbours: Vec<Neighbour>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Gpu {
    /// To each GPU, in nvidia-smi's words: `NV18`, `PIX`, `SYS`, and `X` for itself.
    pub links: Vec<Name>,
    /// Those on its own PCIe switch.
    pub near_nics: Vec<Name>,
    pub cpus: Option<String>,
    pub numa: Option<String>,
}

/// A GPU's standing with the NVLink fabric.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Registration {
    pub state: String,
    pub status: String,
    pub clique_id: Option<String>,
    pub cluster_uuid: Option<String>,
    pub bandwidth: Option<String>,
}

#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Neighbour {
    pub interface: Name,
    pub switch: Name,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub port: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub gb_s: Option<u16>,
}

impl Neighbour {
    /// Whether its interface has this name, which may end in `*`.
    pub fn is_on(&self, pattern: &str) -> bool {
        pattern.strip_suffix('*').map_or(*self.interface == *pattern, |start| self.interface.starts_with(start))
    }
}

impl Registration {
    fn is_absent(&self) -> bool {
        ["N/A", "Not Supported", ""].contains(&self.state.as_str())
    }

    fn has_succeeded(&self) -> bool {
        self.state == "Completed" && self.status == "Success"
    }

    /// A UUID of zeros is what a server with no NVLink to others has.
    fn clique(&self) -> Option<String> {
        let uuid =
            self.cluster_uuid.as_ref().filter(|uuid| *uuid != "N/A" && uuid.contains(|c| c != '0' && c != '-'))?;
        let id = self.clique_id.as_ref().filter(|id| *id != "N/A" && self.has_succeeded())?;
        Some(format!("{uuid}.{id}"))
    }
}

impl Gpu {
    fn nvlinks_to(&self, other: usize) -> u32 {
        self.links.get(other).and_then(|link| link.strip_prefix("NV")?.parse().ok()).unwrap_or(0)
    }
}

impl Host {
    pub(crate) fn of_devices(devices: Vec<Gpu>, nics: usize) -> Host {
        let (mut groups, mut is_seen) = (Vec::new(), vec![false; devices.len()]);
        for first in 0..devices.len() {
            let (mut group, mut next) = (Vec::new(), vec![first]);
            while let Some(at) = next.pop() {
                if !std::mem::replace(&mut is_seen[at], true) {
                    group.push(at);
                    next.extend((0..devices.len()).filter(|&other| devices[at].nvlinks_to(other) > 0));
                }
            }
            group.sort_unstable();
            groups.extend((group.len() > 1).then_some(group));
        }
        Host { gpus: Some(devices.len()), nics: Some(nics), nvlink_groups: Some(groups), devices, ..Host::default() }
    }

    pub(crate) fn of_registrations(registrations: Vec<Registration>) -> Host {
        let clique = registrations.first().and_then(Registration::clique);
        let clique = clique.filter(|first| registrations.iter().all(|it| it.clique().as_ref() == Some(first)));
        Host { clique: clique.map(Name::from), registrations, ..Host::default() }
    }

    /// Takes from `other` what it does not know itself.
    pub fn absorb(&mut self, other: Host) {
        self.name = self.name.take().or(other.name);
        self.product = self.product.take().or(other.product);
        self.driver = self.driver.take().or(other.driver);
        self.gpus = self.gpus.or(other.gpus);
        self.nics = self.nics.or(other.nics);
        if self.devices.is_empty() && self.nvlink_groups.is_none() {
            (self.devices, self.nvlink_groups, self.nic_names) = (other.devices, other.nvlink_groups, other.nic_names);
        }
        if self.registrations.is_empty() && self.clique.is_none() {
            (self.registrations, self.clique) = (other.registrations, other.clique);
        }
        let new = Vec::from_iter(other.neighbours.into_iter().filter(|it| !self.neighbours.contains(it)));
        self.neighbours.extend(new);
    }

    /// Whether some GPUs of one group have no NVLink straight between them, as in a cube mesh.
    pub fn has_indirect_links(&self) -> bool {
        let lacks = |a: usize, b: usize| a != b && self.devices.get(a).is_some_and(|gpu| gpu.nvlinks_to(b) == 0);
        self.nvlink_groups.iter().flatten().any(|group| group.iter().any(|&a| group.iter().any(|&b| lacks(a, b))))
    }

    pub fn flaws(&self) -> Vec<Flaw> {
        let mut flaws = Vec::new();
        let all = || self.registrations.iter().filter(|it| !it.is_absent());
        if let Some(Registration { state, status, .. }) = all().find(|it| !it.has_succeeded()) {
            let why = clipped(if state == "Completed" { status } else { state });
            flaws.push(format!("its GPUs have not joined the NVLink fabric: {why}"));
        } else if self.clique.is_none() && all().any(|it| it.clique().is_some()) {
            flaws.push("its GPUs are in different NVLink cliques".into());
        }
        if all().any(|it| it.bandwidth.as_deref() == Some("Degraded")) {
            flaws.push("its NVLink bandwidth is degraded".into());
        }
        // Each GPU of a sound machine has as many links as any other that has some.
        let links = Vec::from_iter(
            self.devices.iter().map(|gpu| (0..gpu.links.len()).map(|to| u64::from(gpu.nvlinks_to(to))).sum::<u64>()),
        );
        let most = links.iter().copied().max().unwrap_or(0);
        let is_switched = self.nvlink_groups.iter().flatten().any(|group| group.len() > 2);
        let short = Vec::from_iter((0..links.len()).filter(|&at| links[at] < most && is_switched));
        if !short.is_empty() {
            let names = some_of(short.iter().map(|at| format!("GPU{at}")));
            flaws.push(format!(
                "{} fewer NVLinks than the others: {names}",
                counted(short.len() as u64, "GPU") + if short.len() == 1 { " has" } else { " have" }
            ));
        }
        flaws.into_iter().map(Flaw::Degraded).collect()
    }

    /// Whether its GPUs were asked, and with no failure named no clique.
    pub(crate) fn is_without_clique(&self) -> bool {
        let names_none = |it: &Registration| it.is_absent() || (it.has_succeeded() && it.clique().is_none());
        self.clique.is_none() && !self.registrations.is_empty() && self.registrations.iter().all(names_none)
    }

    /// With no more than a comparison needs.
    pub fn slim(self) -> Host {
        if !self.flaws().is_empty() {
            return self;
        }
        let registrations = self.registrations[..usize::from(self.is_without_clique())].to_vec();
        Host { name: self.name, clique: self.clique, registrations, neighbours: self.neighbours, ..Host::default() }
    }

    pub(crate) fn cables(&self) -> Vec<Cable> {
        let cable = |it: &Neighbour| Cable { adapter: it.interface.clone(), switch: it.switch.clone(), gb_s: it.gb_s };
        self.neighbours.iter().map(cable).collect()
    }

    /// Leaves out the neighbours of other interfaces than these. A pattern may end in `*`, and none means all.
    pub fn keep_interfaces(&mut self, patterns: &[String]) {
        self.neighbours.retain(|it| patterns.is_empty() || patterns.iter().any(|pattern| it.is_on(pattern)));
    }

    /// How many pairs of GPUs have each kind of link.
    pub fn pairs(&self) -> BTreeMap<&str, usize> {
        let mut pairs = BTreeMap::new();
        let links = self.devices.iter().enumerate().flat_map(|(at, gpu)| gpu.links.iter().take(at));
        links.for_each(|link| *pairs.entry(&**link).or_default() += 1);
        pairs
    }

    /// The value of the annotation [`REPORT`].
    pub fn to_report(&self) -> String {
        serde_json::json!({"version": VERSION, "host": Host { name: None, ..self.clone() }}).to_string()
    }

    /// The error completes the sentence "its report is ignored: …".
    pub fn from_report(text: &str) -> Result<Host, String> {
        let report: serde_json::Value = serde_json::from_str(text).map_err(|_| "it is not JSON")?;
        match report["version"].as_u64() {
            Some(VERSION) => Host::deserialize(&report["host"]).map_err(|why| clipped(&why.to_string())),
            Some(other) => Err(format!("its format has version {other}, and this release reads version {VERSION}")),
            None => Err("it does not state the version of its format".into()),
        }
        .and_then(Host::within_limits)
    }

    /// Any process on a node may write its report, and each is kept in the scheduler's memory.
    fn within_limits(self) -> Result<Host, String> {
        const MOST: usize = 256;
        let groups = self.nvlink_groups.iter().flatten().map(Vec::len).sum::<usize>();
        match self.devices.len().max(self.neighbours.len()).max(self.nic_names.len()).max(groups) > MOST {
            true => Err(format!("it lists more than {MOST} GPUs or neighbours")),
            false => Ok(self),
        }
    }
}
