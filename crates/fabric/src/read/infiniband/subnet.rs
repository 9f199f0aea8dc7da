//! The devices and links of one InfiniBand subnet, and which of them are hosts.

use std::collections::BTreeMap;
use std::collections::hash_map::Entry;

use closeranks_documents::Error;
use closeranks_engine::Name;
use closeranks_engine::text::counted;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Cable, Node, Trunk, Trunks};
use crate::read::local_ports::switch_name;
use crate::read::{Input, Names, Source, tally};
use crate::wiring::Wiring;

/// Gb/s for each lane, in halves.
const RATES: [(&str, u16); 9] = [
    ("SDR", 5),
    ("DDR", 10),
    ("QDR", 20),
    ("FDR10", 20),
    ("FDR", 28),
    ("EDR", 50),
    ("HDR", 100),
    ("NDR", 200),
    ("XDR", 400),
];
/// In the description that an adapter has until its host sets one.
const MAKERS: [&str; 5] = ["Mellanox Technologies", "ConnectX", "QLogic Infiniband", "BlueField", "Intel Omni"];

/// Packed, since a large fabric has over a million.
#[derive(Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
#[repr(Rust, packed(2))]
pub(super) struct End {
    pub device: u32,
    pub port: u16,
}

struct Device<'a> {
    /// `S`, `H` or `R`.
    kind: u8,
    guid: u64,
    description: Option<&'a str>,
}

#[derive(Default)]
pub(super) struct Subnet<'a> {
    devices: Vec<Device<'a>>,
    /// By kind and the halves of the GUID, which take less room than the whole.
    ids: FxHashMap<(u8, u32, u32), u32>,
    /// The links that only one end has told of so far: its line, and whether that end is the lesser.
    halves: FxHashMap<(End, End), (u32, bool)>,
    links: Vec<(End, End, Option<u16>)>,
    /// Of switches' ports.
    speeds: BTreeMap<(&'a str, &'a str), usize>,
    pub unconnected: usize,
    pub complaints: Vec<u32>,
}

enum Adapter<'a> {
    /// A switch's own engine for SHARP.
    Aggregation,
    Unnamed,
    Of {
        host: &'a str,
        name: &'a str,
    },
}

impl<'a> Subnet<'a> {
    /// By an id such as `S-0008f105`.
    pub fn device(&mut self, id: &str) -> Option<u32> {
        let (kind, guid) = id.split_at_checked(2)?;
        self.device_of(kind.as_bytes()[0], guid)
    }

    pub fn device_of(&mut self, kind: u8, guid: &str) -> Option<u32> {
        let guid = u64::from_str_radix(guid, 16).ok()?;
        Some(*self.ids.entry((kind, (guid >> 32) as u32, guid as u32)).or_insert_with(|| {
            self.devices.push(Device { kind, guid, description: None });
            self.devices.len() as u32 - 1
        }))
    }

    pub fn describe(&mut self, device: u32, text: &'a str) {
        self.devices[device as usize].description = Some(text.trim());
    }

    pub fn has_speeds(&self) -> bool {
        !self.speeds.is_empty()
    }

    /// `speed` is the lanes and the rate's name.
    pub fn link(&mut self, own: End, other: End, speed: Option<(&'a str, &'a str)>, line: u32) {
        if let Some(speed) = speed.filter(|_| self.devices[own.device as usize].kind == b'S') {
            *self.speeds.entry(speed).or_default() += 1;
        }
        match self.halves.entry((own.min(other), own.max(other))) {
            Entry::Vacant(half) => drop(half.insert((line, own < other))),
            Entry::Occupied(half) if half.get().1 != (own < other) => {
                let gb_s = speed.and_then(|(lanes, rate)| {
                    let (_, halves) = RATES.iter().find(|known| known.0 == rate)?;
                    Some(lanes.parse::<u16>().ok()?.checked_mul(*halves)? / 2)
                });
                half.remove();
                self.links.push((own, other, gb_s));
            }
            Entry::Occupied(_) => {}
        }
    }

    pub fn finish(mut self, input: &Input) -> Result<Source, Error> {
        if let Some((&(low, high), &(line, is_low))) = self.halves.iter().min_by_key(|(_, half)| half.0) {
            let far = &self.devices[if is_low { high } else { low }.device as usize];
            let message = format!(
                "the other end of this link, {}, never tells of it, so the file is cut short or has been filtered; it ends at line {}",
                far.id(),
                input.last_line()
            );
            return Err(input.error(line, message));
        }
        (self.halves, self.ids) = Default::default();
        self.links.sort_unstable();
        self.links.dedup();

        let mut source = Source::default();
        let (switches, places) = self.switches();
        let adapters = Vec::from_iter(self.devices.iter().filter(|device| device.kind == b'H').map(Device::adapter));
        let has_names = adapters.iter().any(|adapter| matches!(adapter, Adapter::Of { .. }));
        let unnamed = adapters.iter().filter(|adapter| matches!(adapter, Adapter::Unnamed)).count();
        source.tell("adapters", adapters.len());
        source.tell(
            "aggregation_nodes",
            adapters.iter().filter(|adapter| matches!(adapter, Adapter::Aggregation)).count(),
        );
        source.tell("unnamed_adapters", unnamed);
        drop(adapters);

        let mut wiring = Wiring { switches, ..Wiring::default() };
        let (mut trunks, mut hosts, mut names) = (Vec::new(), FxHashMap::<Name, usize>::default(), Names::default());
        for (a, b, gb_s) in std::mem::take(&mut self.links) {
            let (leaf, end) = match (places[a.device as usize], places[b.device as usize]) {
                (Some(a), Some(b)) => {
                    trunks.push(Trunk(a.min(b), a.max(b), gb_s));
                    continue;
                }
                (Some(leaf), None) => (leaf, b),
                (None, Some(leaf)) => (leaf, a),
                (None, None) => continue,
            };
            let id;
            let device = &self.devices[end.device as usize];
            let (host, adapter) = match device.adapter() {
                _ if device.kind != b'H' => continue,
                Adapter::Aggregation => continue,
                Adapter::Of { host, name } => (host, name),
                Adapter::Unnamed if has_names => {
                    wiring.other_leaves.push(leaf);
                    continue;
                }
                Adapter::Unnamed => {
                    id = device.id();
                    (id.as_str(), "")
                }
            };
            let at = hosts.get(host).copied().unwrap_or_else(|| {
                let node = Node::new(host.into(), Vec::new());
                hosts.insert(node.name.clone(), wiring.hosts.len());
                wiring.hosts.push((node, Vec::new()));
                wiring.hosts.len() - 1
            });
            let adapter = if end.port == 1 { names.of(adapter) } else { names.of(&format!("{adapter}/{}", end.port)) };
            wiring.hosts[at].0.cables.push(Cable { adapter, switch: wiring.switches[leaf as usize].clone(), gb_s });
            wiring.hosts[at].1.push(leaf);
        }
        self.devices = Vec::new();
        wiring
            .hosts
            .iter_mut()
            .for_each(|(node, _)| node.cables.sort_by(|a, b| (&a.adapter, &a.switch).cmp(&(&b.adapter, &b.switch))));
        trunks.shrink_to_fit();
        wiring.links = trunks.iter().map(|trunk| (trunk.0, trunk.1)).collect();

        let ports = tally(wiring.hosts.iter().flat_map(|(_, leaves)| leaves).chain(&wiring.other_leaves));
        source.tell("switches", wiring.switches.len());
        source.tell("leaves", ports.len());
        source.tell("leaves_by_adapter_ports", tally(ports.values()));
        source.tell("named_hosts", if has_names { hosts.len() } else { 0 });
        source.tell("switch_cables", trunks.len());
        source.tell("unconnected_ports", self.unconnected);
        source.tell(
            "port_speeds",
            BTreeMap::from_iter(self.speeds.iter().map(|((lanes, rate), n)| (format!("{lanes}x{rate}"), n))),
        );
        if unnamed > 0 {
            let what = if has_names { "left out" } else { "taken for a host each, named by GUID" };
            let unnamed = counted(unnamed as u64, "adapter");
            source.notes.push(format!(
                "{what}: {unnamed} with no host name; ibnetdiscover's --node-name-map can give them names"
            ));
        }
        if let Some(line) = self.complaints.first() {
            let count = counted(self.complaints.len() as u64, "warning");
            source.notes.push(format!(
                "ibnetdiscover gave {count}, from line {line} on, so it may have missed a part of the fabric"
            ));
        }
        drop(self);
        trunks.sort_unstable_by_key(|trunk| (trunk.0, trunk.1, trunk.2));
        let trunks = Trunks { switches: wiring.switches.clone(), cables: trunks };
        let fabric = wiring.into_fabric(&mut source.notes).map_err(|why| input.error(0, why))?;
        Ok(Source { fabric: Some(crate::Fabric { trunks, ..fabric }), ..source })
    }

    /// Their names, and each device's position among them. A switch whose description is not its own goes by its GUID.
    fn switches(&self) -> (Vec<Name>, Vec<Option<u32>>) {
        let all = || self.devices.iter().filter(|device| device.kind == b'S');
        let mut seen = FxHashSet::default();
        let shared = FxHashSet::from_iter(all().filter_map(Device::switch_name).filter(|name| !seen.insert(*name)));
        let name = |device: &Device| {
            device.switch_name().filter(|name| !shared.contains(name)).map_or_else(|| device.id().into(), Name::from)
        };
        let mut next = 0..;
        let places = self.devices.iter().map(|device| if device.kind == b'S' { next.next() } else { None });
        (all().map(name).collect(), places.collect())
    }
}

impl<'a> Device<'a> {
    fn id(&self) -> String {
        format!("{}-{:016x}", char::from(self.kind), self.guid)
    }

    fn switch_name(&self) -> Option<&'a str> {
        switch_name(self.description?)
    }

    fn adapter(&self) -> Adapter<'a> {
        let text = self.description.unwrap_or_default();
        let (host, name) = text.split_once(char::is_whitespace).unwrap_or((text, ""));
        let is_makers =
            MAKERS.iter().any(|maker| text.as_bytes().contains(&maker.as_bytes()[0]) && text.contains(maker));
        if text.ends_with("Aggregation Node") {
            Adapter::Aggregation
        } else if is_makers || ["", "localhost", "localhost.localdomain"].contains(&host) {
            Adapter::Unnamed
        } else {
            Adapter::Of { host, name: name.trim() }
        }
    }
}
