//! What a pod asks of the pods around it, and what it takes that they could clash with.

mod selection;
mod terms;

use closeranks_engine::{Name, Reason};

pub(crate) use selection::{Anchor, Selection};
pub(crate) use terms::Term;

use crate::api::{Meta, PodSpec, Volume};
use crate::limits;
use crate::storage::Mount;

const EVERY_ADDRESS: &str = "0.0.0.0";

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Port {
    pub number: u32,
    pub protocol: Name,
    pub address: Name,
}

/// A disk that is named in the pod's spec, and that two pods on one node can share only to read it.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) struct Disk {
    pub name: Name,
    pub is_written: bool,
}

/// Most pods have none of this.
#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Manners {
    pub terms: Vec<Term>,
    pub ports: Vec<Port>,
    pub disks: Vec<Disk>,
    pub mounts: Vec<Mount>,
    /// A term that the API server would refuse.
    pub mistake: Option<Reason>,
    /// It is over a limit, so it is never placed. Where it runs, others keep clear of it.
    pub is_excessive: bool,
}

impl Manners {
    pub fn read(meta: &Meta, spec: &PodSpec) -> Option<Manners> {
        let excess = limits::excess(spec);
        let is_excessive = excess.is_some();
        let (terms, mistake) =
            if is_excessive { (terms::first_repelling(meta, spec), excess) } else { terms::read(meta, spec) };
        let (disks, mounts) = (spec.volumes.iter().filter_map(disk), spec.volumes.iter().filter_map(Mount::read));
        let (ports, disks, mounts) = (ports(spec), disks.collect(), mounts.collect());
        let manners = Manners { terms, mistake, is_excessive, ports, disks, mounts };
        (manners != Manners::default()).then_some(manners)
    }

    /// The pods that it may not share a node with for its ports and disks, each with what the clash is over.
    pub fn clashes(&self) -> impl Iterator<Item = (Selection, Name)> {
        let ports = self.ports.iter().flat_map(|port| {
            let what = Name::from(format!("host port {}/{}", port.number, port.protocol));
            let addresses = match &*port.address {
                EVERY_ADDRESS => vec![None],
                _ => vec![Some(EVERY_ADDRESS.into()), Some(port.address.clone())],
            };
            let users =
                move |address| Selection::Port { number: port.number, protocol: port.protocol.clone(), address };
            addresses.into_iter().map(move |address| (users(address), what.clone()))
        });
        ports.chain(self.disks.iter().map(|Disk { name, is_written }| {
            (
                Selection::Disk { name: name.clone(), writers_only: !is_written },
                format!("another pod's use of {name}").into(),
            )
        }))
    }
}

/// On the host's network every container port is a host port. The API server writes that on pods, but not on templates.
fn ports(spec: &PodSpec) -> Vec<Port> {
    let sidecars = spec.init_containers.iter().filter(|container| container.restart_policy == "Always");
    let ports = spec.containers.iter().chain(sidecars).flat_map(|container| &container.ports);
    let taken = ports.filter_map(|port| {
        let number = if port.host_port == 0 && spec.host_network { port.container_port } else { port.host_port };
        let or = |text: &str, default: &str| Name::from(if text.is_empty() { default } else { text });
        (number > 0).then(|| Port {
            number,
            protocol: or(&port.protocol, "TCP"),
            address: or(&port.host_ip, EVERY_ADDRESS),
        })
    });
    taken.collect()
}

fn disk(volume: &Volume) -> Option<Disk> {
    let (name, read_only) = match volume {
        Volume { gce_persistent_disk: Some(disk), .. } => (format!("GCE disk {}", disk.pd_name), disk.read_only),
        Volume { aws_elastic_block_store: Some(disk), .. } => (format!("EBS volume {}", disk.volume_id), false),
        Volume { iscsi: Some(disk), .. } => (format!("iSCSI target {}", disk.iqn), disk.read_only),
        Volume { rbd: Some(disk), .. } => {
            (format!("RBD image {}/{}", disk.pool.as_deref().unwrap_or("rbd"), disk.image), disk.read_only)
        }
        _ => return None,
    };
    Some(Disk { name: crate::rules::clipped(&name).into(), is_written: !read_only })
}
