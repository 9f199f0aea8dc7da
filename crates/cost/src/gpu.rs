//! Accelerators, each in its usual node.

use crate::words;

/// An accelerator and the node around it. Bandwidths are per GPU and per direction.
#[derive(Clone, Debug, PartialEq)]
pub struct Gpu {
    pub name: &'static str,
    /// The dense 16-bit peak.
    pub tflops: f64,
    /// The best measured matrix multiplication, as a share of the peak.
    pub matmul_share: f64,
    pub fp8: bool,
    pub memory_gb: f64,
    pub memory_gb_s: f64,
    pub nvlink_gb_s: f64,
    /// The node's NICs, divided among its GPUs.
    pub nic_gb_s: f64,
    /// How many GPUs share one NIC.
    pub gpus_per_nic: u32,
    pub gpus_per_node: u32,
    /// The GPUs of one NVLink domain.
    pub domain_gpus: u32,
    /// With no switch, a group can use only the links between its own members.
    pub mesh: bool,
}

const H100: Gpu = Gpu {
    name: "H100",
    tflops: 989.0,
    matmul_share: 795.0 / 989.0,
    fp8: true,
    memory_gb: 80.0,
    memory_gb_s: 3350.0,
    nvlink_gb_s: 450.0,
    nic_gb_s: 50.0,
    gpus_per_nic: 1,
    gpus_per_node: 8,
    domain_gpus: 8,
    mesh: false,
};
const A100: Gpu = Gpu {
    name: "A100",
    tflops: 312.0,
    matmul_share: 271.0 / 312.0,
    fp8: false,
    memory_gb_s: 2039.0,
    nvlink_gb_s: 300.0,
    nic_gb_s: 25.0,
    ..H100
};
const B200: Gpu = Gpu {
    name: "B200",
    tflops: 2250.0,
    matmul_share: 1745.0 / 2250.0,
    memory_gb: 180.0,
    memory_gb_s: 8000.0,
    nvlink_gb_s: 900.0,
    ..H100
};
const GB200: Gpu = Gpu {
    name: "GB200",
    tflops: 2500.0,
    matmul_share: 1822.0 / 2500.0,
    memory_gb: 186.0,
    gpus_per_node: 4,
    domain_gpus: 72,
    ..B200
};

/// V100 and GB300 have no measured matmul, and take the share of the nearest generation.
static PRESETS: [Gpu; 10] = [
    Gpu {
        name: "V100",
        tflops: 125.0,
        memory_gb: 32.0,
        memory_gb_s: 900.0,
        nvlink_gb_s: 150.0,
        nic_gb_s: 6.25,
        gpus_per_nic: 2,
        ..A100
    },
    A100,
    Gpu { name: "A100-40", memory_gb: 40.0, memory_gb_s: 1555.0, ..A100 },
    H100,
    Gpu { name: "H200", memory_gb: 141.0, memory_gb_s: 4800.0, ..H100 },
    B200,
    Gpu { name: "B300", matmul_share: 1769.0 / 2250.0, memory_gb: 288.0, nic_gb_s: 100.0, ..B200 },
    GB200,
    Gpu { name: "GB300", memory_gb: 288.0, nic_gb_s: 100.0, ..GB200 },
    Gpu {
        name: "MI300X",
        tflops: 1307.0,
        matmul_share: 668.0 / 1307.0,
        memory_gb: 192.0,
        memory_gb_s: 5300.0,
        nvlink_gb_s: 448.0,
        mesh: true,
        ..H100
    },
];

impl Default for Gpu {
    fn default() -> Self {
        H100
    }
}

impl Gpu {
    pub fn presets() -> &'static [Gpu] {
        &PRESETS
    }

    /// The preset of this name, whatever its case.
    pub fn preset(name: &str) -> Option<Gpu> {
        let name = words::squeezed(name);
        PRESETS.iter().find(|gpu| words::squeezed(gpu.name) == name).cloned()
    }

    /// The preset for a product name such as `NVIDIA-H100-80GB-HBM3` or `AMD_Instinct_MI300X_OAM`.
    pub fn from_product(label: &str) -> Option<Gpu> {
        let label = label.to_ascii_uppercase();
        // Whole words only: an RTX A1000 is no A100, and a GB200 is no B200.
        let words = || label.split(|c: char| !c.is_ascii_alphanumeric());
        let gpu = words().find_map(|word| Gpu::preset(if word == "V100S" { "V100" } else { word }))?;
        Some(match gpu.name {
            "A100" if words().take_while(|word| *word != "MIG").any(|word| word == "40GB" || word == "40") => {
                Gpu::preset("A100-40")?
            }
            "V100" if words().any(|word| word == "16GB") => Gpu { memory_gb: 16.0, ..gpu },
            _ => gpu,
        })
    }

    /// The same GPUs and NICs in nodes of another size.
    pub fn in_nodes_of(self, gpus: u32) -> Gpu {
        let domain_gpus = if self.domain_gpus == self.gpus_per_node { gpus } else { self.domain_gpus };
        Gpu { gpus_per_node: gpus, domain_gpus, ..self }
    }

    /// The GPUs of an NVLink domain that large jobs use: a power of two in a rack, such as 64 of 72.
    pub fn usable_domain_gpus(&self) -> u64 {
        let gpus = u64::from(self.domain_gpus.max(1));
        if self.domain_gpus > self.gpus_per_node { 1 << gpus.ilog2() } else { gpus }
    }

    /// A preset's name or a product name, as a user types it.
    pub fn parse(text: &str) -> Result<Gpu, String> {
        let found = Gpu::preset(text).or_else(|| Gpu::from_product(text));
        found.ok_or_else(|| words::unknown("GPU", text, PRESETS.iter().map(|gpu| gpu.name)))
    }
}
