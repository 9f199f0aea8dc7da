//! A host's own InfiniBand ports, as `ibstat` lists them, and the switch that `smpquery` finds behind each.

use closeranks_engine::Name;

#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Port {
    pub adapter: String,
    pub number: u8,
    pub gb_s: Option<u16>,
    is_active: bool,
    is_ethernet: bool,
}

impl Port {
    /// As in a fabric that was read from ibnetdiscover.
    pub fn name(&self) -> Name {
        if self.number == 1 { self.adapter.as_str().into() } else { format!("{}/{}", self.adapter, self.number).into() }
    }
}

/// Those that are up, and not in Ethernet mode.
pub fn active(ibstat: &str) -> Vec<Port> {
    let (mut adapter, mut ports) = ("", Vec::<Port>::new());
    for line in ibstat.lines().map(str::trim) {
        let (key, value) = line.split_once(':').map_or((line, ""), |(key, value)| (key, value.trim()));
        if let Some(name) = line.strip_prefix("CA '") {
            adapter = name.trim_end_matches('\'');
        } else if let Some(number) = key.strip_prefix("Port ").and_then(|number| number.parse().ok()) {
            ports.push(Port { adapter: adapter.into(), number, ..Port::default() });
        } else if let Some(port) = ports.last_mut() {
            match key {
                "State" => port.is_active = value == "Active",
                "Rate" => port.gb_s = value.split([' ', '.']).next().and_then(|rate| rate.parse().ok()),
                "Link layer" => port.is_ethernet = value == "Ethernet",
                _ => {}
            }
        }
    }
    ports.retain(|port| port.is_active && !port.is_ethernet && !port.adapter.is_empty());
    ports
}

/// From `smpquery nodedesc`, or failing a name of its own from `smpquery nodeinfo`.
pub fn neighbour(nodedesc: &str, nodeinfo: &str) -> Option<Name> {
    fn field<'a>(text: &'a str, key: &str) -> Option<&'a str> {
        text.lines().find_map(|line| Some(line.trim().strip_prefix(key)?.trim_start_matches('.')))
    }
    let guid = || field(nodeinfo, "Guid:").or(field(nodeinfo, "NodeGuid:"))?.strip_prefix("0x");
    field(nodedesc, "Node Description:")
        .and_then(switch_name)
        .map(Name::from)
        .or_else(|| Some(format!("S-{}", guid()?).into()))
}

/// The name in a description such as `MF0;leaf-01:MQM9701/U1`. `None` for a maker's default, which has blanks.
pub(super) fn switch_name(description: &str) -> Option<&str> {
    let managed = description.split_once(';').filter(|(head, _)| head.starts_with("MF"));
    let name = managed.map_or(description, |(_, rest)| rest.rsplit_once(':').map_or(rest, |(name, _)| name));
    Some(name).filter(|name| !name.is_empty() && !name.contains(char::is_whitespace))
}
