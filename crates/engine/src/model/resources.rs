//! Amounts of named resources.

use std::fmt;

use super::{Earmark, Name, is_crowd};
use crate::text::counted;

/// Counted in thousandths of a core.
pub const CPU: &str = "cpu";
/// Counted in bytes.
pub const MEMORY: &str = "memory";
/// Every pod takes one.
pub const POD_SLOTS: &str = "pods";

/// Whether a resource counts GPUs or their like. Placement keeps these from fragmenting.
pub fn is_accelerator(resource: &str) -> bool {
    const DEVICES: [&str; 9] = ["gpu", "pgpu", "tpu", "npu", "dcu", "mlu", "gaudi", "neuron", "neurondevice"];
    const FAMILIES: [&str; 3] = ["mig-", "gpu.", "Ascend"];
    resource.split_once('/').is_some_and(|(vendor, device)| {
        DEVICES.contains(&device)
            || FAMILIES.iter().any(|family| device.starts_with(family) && !device.ends_with(')'))
            || (vendor == "gpu.intel.com" && ["i915", "xe"].contains(&device))
    })
}

/// Whole amounts by resource name. A resource that is absent has the amount zero.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Resources(Vec<(Name, u64)>);

impl Resources {
    pub fn get(&self, resource: &str) -> u64 {
        self.position(resource).map_or(0, |at| self.0[at].1)
    }

    pub fn set(&mut self, resource: &Name, amount: u64) {
        match (self.position(resource), amount) {
            (Ok(at), 0) => drop(self.0.remove(at)),
            (Ok(at), _) => self.0[at].1 = amount,
            (Err(_), 0) => {}
            (Err(at), _) => self.0.insert(at, (resource.clone(), amount)),
        }
    }

    pub fn add(&mut self, other: &Resources) {
        for (resource, amount) in other.iter() {
            self.set(resource, self.get(resource).saturating_add(amount));
        }
    }

    /// Raises each amount to at least that of `other`.
    pub fn raise_to(&mut self, other: &Resources) {
        for (resource, amount) in other.iter() {
            self.set(resource, self.get(resource).max(amount));
        }
    }

    /// The amounts above zero, by name.
    pub fn iter(&self) -> impl Iterator<Item = (&Name, u64)> {
        self.0.iter().map(|(resource, amount)| (resource, *amount))
    }

    /// Without the crowds that a pod is in.
    pub fn real(&self) -> impl Iterator<Item = (&Name, u64)> {
        self.iter().filter(|(resource, _)| !is_crowd(resource))
    }

    pub fn accelerators(&self) -> u64 {
        self.iter().filter(|(resource, _)| is_accelerator(resource)).fold(0, |sum, (_, n)| sum.saturating_add(n))
    }

    fn position(&self, resource: &str) -> Result<usize, usize> {
        self.0.binary_search_by(|(name, _)| (**name).cmp(resource))
    }
}

impl<N: Into<Name>> FromIterator<(N, u64)> for Resources {
    fn from_iter<I: IntoIterator<Item = (N, u64)>>(amounts: I) -> Self {
        let mut resources = Resources::default();
        for (resource, amount) in amounts {
            resources.set(&resource.into(), amount);
        }
        resources.0.shrink_to_fit();
        resources
    }
}

/// "8 nvidia.com/gpu, 1.5 CPUs, 64Gi memory": accelerators first, and without the pod slot that every pod takes.
impl fmt::Display for Resources {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        const MOST_SHOWN: usize = 8;
        let mut shown: Vec<_> = self.real().filter(|(resource, _)| &***resource != POD_SLOTS).collect();
        shown.sort_by_key(|(resource, _)| !is_accelerator(resource));
        if shown.is_empty() {
            return f.write_str("a pod slot");
        }
        let parts: Vec<_> =
            shown.iter().take(MOST_SHOWN).map(|&(resource, amount)| describe(resource, amount)).collect();
        write!(f, "{}{}", parts.join(", "), if shown.len() > MOST_SHOWN { " and more" } else { "" })
    }
}

/// "8 nvidia.com/gpu", "1.5 CPUs", "64Gi memory".
pub fn describe(resource: &str, amount: u64) -> String {
    const UNITS: [(u64, &str); 6] =
        [(1 << 40, "Ti"), (1 << 30, "Gi"), (1 << 20, "Mi"), (1_000_000_000, "G"), (1_000_000, "M"), (1 << 10, "Ki")];
    match resource {
        _ if let Some((resource, pool)) = Earmark::split(resource) => {
            format!("{} ({pool})", describe(resource, amount))
        }
        CPU if amount.is_multiple_of(1000) => counted(amount / 1000, "CPU"),
        CPU => format!("{}.{} CPUs", amount / 1000, format!("{:03}", amount % 1000).trim_end_matches('0')),
        _ if resource.contains('/') || amount == 0 => format!("{amount} {resource}"),
        _ => match UNITS.iter().find(|(unit, _)| amount.is_multiple_of(*unit)) {
            Some((unit, suffix)) => format!("{}{suffix} {resource}", amount / unit),
            None => format!("{amount} {resource}"),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn amounts_read_as_people_write_them() {
        let pod = Resources::from_iter([(CPU, 1500), (MEMORY, 64 << 30), ("amd.com/gpu", 8), (POD_SLOTS, 1)]);
        assert_eq!(pod.to_string(), "8 amd.com/gpu, 1.5 CPUs, 64Gi memory");
    }

    #[test]
    fn accelerators_of_any_vendor_count_and_other_devices_do_not() {
        for name in ["nvidia.com/gpu", "habana.ai/gaudi", "gpu.intel.com/xe", "nvidia.com/mig-1g.10gb"] {
            assert!(is_accelerator(name), "{name}");
        }
        for name in ["cpu", "rdma/hca", "vpc.amazonaws.com/efa", "gpu.intel.com/memory.max", "example.com/gpu-mem"] {
            assert!(!is_accelerator(name), "{name}");
        }
    }
}
