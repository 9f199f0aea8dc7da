//! Clusters of equal nodes in equal racks.

use closeranks_cost::Gpu;
use closeranks_engine::{Figures, Level, Link, Topology};

use super::{Cluster, Machine, check_size};
use crate::Error;

#[derive(Clone, Debug, PartialEq)]
pub struct Uniform {
    pub nodes: usize,
    pub gpus_per_node: u32,
    /// In nodes. The last rack may be short.
    pub rack_size: usize,
    /// In racks. With none, there is no level above the rack.
    pub block_size: Option<usize>,
    /// Whether a rack, and not only a node, is one NVLink domain.
    pub nvlink_racks: bool,
    /// Under closeranks, the most nodes of a rack that hold work which is not opportunistic.
    pub slice_nodes: Option<u32>,
    /// Of the widest tier. Unset: the cost model's default.
    pub oversubscription: Option<f64>,
    pub gpu: Gpu,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
pub enum Preset {
    /// 144 nodes of 8 H100, in racks of 16
    Hgx,
    /// 1,024 nodes of 8 H100, in racks of 32 and blocks of 8 racks
    HgxLarge,
    /// 16 NVLink racks of 18 nodes of 4 GB200
    Nvl72,
    /// 128 such racks, in blocks of 16
    Nvl72Large,
}

impl From<Preset> for Uniform {
    fn from(preset: Preset) -> Self {
        let (nodes, rack_size, block_size, gpu) = match preset {
            Preset::Hgx => (144, 16, None, "H100"),
            Preset::HgxLarge => (1024, 32, Some(8), "H100"),
            Preset::Nvl72 => (16 * 18, 18, None, "GB200"),
            Preset::Nvl72Large => (128 * 18, 18, Some(16), "GB200"),
        };
        let gpu = Gpu::preset(gpu).unwrap_or_default();
        let nvlink_racks = gpu.domain_gpus > gpu.gpus_per_node;
        Uniform {
            nodes,
            gpus_per_node: gpu.gpus_per_node,
            rack_size,
            block_size,
            nvlink_racks,
            slice_nodes: None,
            oversubscription: None,
            gpu,
        }
    }
}

impl Uniform {
    pub fn build(&self) -> Result<Cluster, Error> {
        if self.nodes == 0 || self.gpus_per_node == 0 {
            return Err(Error::NoGpus);
        }
        if self.rack_size == 0 || self.block_size == Some(0) {
            return Err(Error::Cluster("a rack or a block of it is empty".into()));
        }
        check_size(self.nodes, self.gpus_per_node)?;
        if let Some(slice) = self.slice_nodes.filter(|&slice| slice as usize > self.rack_size) {
            return Err(Error::Cluster(format!("a slice has {slice} nodes, and a rack only {}", self.rack_size)));
        }
        let mut rack = Level { slice_nodes: self.slice_nodes, ..Level::new("rack", "rack") };
        if self.nvlink_racks {
            rack.link = Link::Nvlink;
        }
        // A level of a single domain carries the widest tier's figure.
        let site = self.oversubscription.map(|ratio| Level {
            figures: Figures { oversubscription: Some(ratio), ..Figures::default() },
            ..Level::new("site", "site")
        });
        let levels =
            site.into_iter().chain(self.block_size.map(|_| Level::new("block", "block"))).chain([rack]).collect();
        let topology = Topology::new(levels).map_err(|error| Error::Cluster(error.to_string()))?;
        let machine = |node: usize| {
            let (rack, slot) = (node / self.rack_size, node % self.rack_size);
            let block = self.block_size.map(|racks| format!("b{}", rack / racks).into());
            let site = self.oversubscription.map(|_| "site".into());
            let domains = site.into_iter().chain(block).chain([format!("r{rack}").into()]).collect();
            Machine { name: format!("r{rack}-{slot:02}").into(), domains, gpus: self.gpus_per_node }
        };
        Cluster::new(topology, (0..self.nodes).map(machine).collect(), self.gpu.clone())
    }
}
