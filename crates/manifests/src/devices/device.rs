//! Devices, as ResourceSlices publish them.

use std::sync::Arc;

use closeranks_engine::{Name, is_accelerator};

use super::api::{self, Taint};
use super::{CHANNEL_DRIVER, Reach};
use crate::reader::Interner;

/// The kinds of neighbourhood inside a node: five of NVLink island from the widest down, then these two.
pub(super) const NEIGHBOURHOODS: usize = 7;
pub(super) const PCIE: usize = 5;
pub(super) const NUMA: usize = 6;

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Attribute {
    Int(i64),
    Bool(bool),
    Text(Name),
    Version(Name),
    /// A capacity, in thousandths.
    Amount(u64),
    List(Arc<[Attribute]>),
}

impl Attribute {
    /// Itself, unless it is a list.
    pub fn items(&self) -> &[Attribute] {
        if let Attribute::List(items) = self { items } else { std::slice::from_ref(self) }
    }
}

/// By domain and name. A name that is written without a domain has the driver's.
pub(super) type Table = Box<[(Name, Name, Attribute)]>;

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Device {
    /// `driver/pool/name`.
    pub id: Name,
    pub driver: Name,
    pub reach: Reach,
    /// Its allocation is for one node, however many reach it.
    pub binds_to_node: bool,
    /// The resource that it counts as.
    pub accelerator: Option<Name>,
    /// The feature that keeps it from being allocated.
    pub unsupported: Option<&'static str>,
    pub(super) taints: Vec<Taint>,
    pub(super) attributes: Table,
    pub(super) capacity: Table,
}

#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Slice {
    /// `driver/pool`.
    pub pool: Name,
    pub generation: i64,
    /// How many slices the pool has in this generation.
    pub count: usize,
    pub devices: Vec<Arc<Device>>,
}

impl Slice {
    pub(super) fn read(spec: api::SliceSpec, names: &mut Interner<str>) -> Slice {
        let (driver, pool) = (names.text(&spec.driver), format!("{}/{}", spec.driver, spec.pool.name));
        let shared = reach(&spec.node_name, spec.node_selector.as_ref(), spec.all_nodes);
        let device = |mut device: api::Device| {
            let id = format!("{pool}/{}", device.name).into();
            let device = device.basic.take().map_or(device, |basic| *basic);
            let own = || reach(&device.node_name, device.node_selector.as_ref(), device.all_nodes);
            let reach = shared.clone().or_else(own).unwrap_or(Reach::Terms(Vec::new()));
            let unsupported = [
                (!device.consumes_counters.is_empty(), "partitionable devices (consumesCounters)"),
                (device.allow_multiple_allocations, "consumable capacity (allowMultipleAllocations)"),
                (!device.binding_conditions.is_empty(), "devices with bindingConditions"),
                (!device.node_allocatable_resource_mappings.is_empty(), "devices with nodeAllocatableResourceMappings"),
            ];
            let values = device.attributes.into_iter().filter_map(|(key, value)| Some((key, attribute(value, names)?)));
            let values: Vec<_> = values.collect();
            let amounts = device.capacity.into_iter().map(|(key, c)| (key, Attribute::Amount(c.value.thousandths())));
            let mut device = Device {
                id,
                driver: driver.clone(),
                reach,
                binds_to_node: device.binds_to_node,
                accelerator: None,
                unsupported: unsupported.into_iter().find(|(is_used, _)| *is_used).map(|(_, feature)| feature),
                taints: device.taints,
                attributes: table(values, &driver, names),
                capacity: table(amounts, &driver, names),
            };
            device.accelerator = device.resource().map(|resource| names.text(&resource));
            Arc::new(device)
        };
        let devices = spec.devices.into_iter().map(device).collect();
        Slice { pool: pool.into(), generation: spec.pool.generation, count: spec.pool.resource_slice_count, devices }
    }

    /// The IMEX channel that NVIDIA's driver would publish for a node.
    pub fn channel(node: &Name) -> Slice {
        let (driver, pool) = (Name::from(CHANNEL_DRIVER), format!("{CHANNEL_DRIVER}/{node}"));
        let attributes = [("id", Attribute::Int(0)), ("type", Attribute::Text("channel".into()))];
        let device = Device {
            id: format!("{pool}/channel-0").into(),
            reach: Reach::Node(node.clone()),
            binds_to_node: false,
            accelerator: None,
            unsupported: None,
            taints: Vec::new(),
            attributes: attributes.map(|(name, value)| (driver.clone(), name.into(), value)).into(),
            capacity: Table::default(),
            driver,
        };
        Slice { pool: pool.into(), generation: 0, count: 1, devices: vec![Arc::new(device)] }
    }
}

impl Device {
    pub fn is_channel(&self) -> bool {
        &*self.driver == CHANNEL_DRIVER && self.text("type") != Some("daemon")
    }

    /// NVIDIA's driver lists a GPU a second time, for passing through to a virtual machine.
    pub fn is_passthrough(&self) -> bool {
        self.text("type") == Some("vfio")
    }

    pub(super) fn attribute(&self, domain: &str, name: &str) -> Option<&Attribute> {
        find(&self.attributes, domain, name)
    }

    /// What it shares with its neighbours of each kind.
    pub(super) fn neighbourhoods(&self) -> [Option<&Attribute>; NEIGHBOURHOODS] {
        let mut found = [None; NEIGHBOURHOODS];
        for (_, name, value) in &self.attributes {
            let has = |word: &str| name.as_bytes().windows(word.len()).any(|w| w.eq_ignore_ascii_case(word.as_bytes()));
            let kind = match &**name {
                "partition16" => 1,
                "partition8" => 2,
                "partition4" => 3,
                "partition2" => 4,
                "pcieRoot" => PCIE,
                "numaNode" | "numaNodeID" | "numa" => NUMA,
                _ if ["nvlink", "island", "clique", "xgmi"].into_iter().any(has) => 0,
                _ => continue,
            };
            let is_a_name = |value: &&Attribute| !matches!(value, Attribute::Bool(_) | Attribute::Version(_));
            found[kind] = found[kind].or(value.items().first().filter(is_a_name));
        }
        found
    }

    fn text(&self, name: &str) -> Option<&str> {
        if let Attribute::Text(text) = self.attribute(&self.driver, name)? { Some(text) } else { None }
    }

    fn resource(&self) -> Option<String> {
        match (&*self.driver, self.text("type"), self.text("driver")) {
            ("gpu.nvidia.com", Some("mig"), _) => {
                Some(format!("nvidia.com/mig-{}", self.text("profile").unwrap_or("device").replace('+', ".")))
            }
            ("gpu.intel.com", _, Some("xe")) => Some("gpu.intel.com/xe".into()),
            (driver, ..) => accelerator_of(driver),
        }
    }
}

/// The name that the vendor's device plugin gives the accelerators of a driver, if it has any.
pub(crate) fn accelerator_of(driver: &str) -> Option<String> {
    let resource = match driver.split_once('.')? {
        ("gpu", "intel.com") => "gpu.intel.com/i915".into(),
        ("gaudi", "intel.com") => "habana.ai/gaudi".into(),
        ("neuron", "aws.com") => "aws.amazon.com/neuron".into(),
        (device, vendor) => format!("{vendor}/{device}"),
    };
    is_accelerator(&resource).then_some(resource)
}

pub(super) fn find<'a>(table: &'a Table, domain: &str, name: &str) -> Option<&'a Attribute> {
    table.iter().find(|entry| *entry.1 == *name && *entry.0 == *domain).map(|entry| &entry.2)
}

fn reach(node: &str, selector: Option<&crate::api::NodeSelector>, all_nodes: bool) -> Option<Reach> {
    let named = (!node.is_empty()).then(|| Reach::Node(node.into()));
    named.or(selector.map(Reach::of)).or(all_nodes.then_some(Reach::Everywhere))
}

fn table(values: impl IntoIterator<Item = (String, Attribute)>, driver: &str, names: &mut Interner<str>) -> Table {
    let entry = |(key, value): (String, Attribute)| {
        let (domain, name) = key.split_once('/').unwrap_or((driver, &key));
        (names.text(domain), names.text(name), value)
    };
    values.into_iter().map(entry).collect()
}

fn attribute(value: api::Attribute, names: &mut Interner<str>) -> Option<Attribute> {
    let one = (value.int.map(Attribute::Int))
        .or(value.bool.map(Attribute::Bool))
        .or_else(|| value.string.map(|text| Attribute::Text(names.text(&text))))
        .or_else(|| value.version.map(|text| Attribute::Version(names.text(&text))));
    one.or_else(|| {
        let items: Arc<[_]> = (value.ints.into_iter().map(Attribute::Int))
            .chain(value.bools.into_iter().map(Attribute::Bool))
            .chain(value.strings.into_iter().map(|text| Attribute::Text(text.into())))
            .chain(value.versions.into_iter().map(|text| Attribute::Version(text.into())))
            .collect();
        (!items.is_empty()).then_some(Attribute::List(items))
    })
}
