//! An InfiniBand fat tree, and what ibnetdiscover would print for it. The benchmark shares this file.

use std::fmt::Write;

pub struct Shape {
    pub hosts: usize,
    /// Adapters in a host. Each rail has its own leaves, spines and cores.
    pub rails: usize,
    pub hosts_per_leaf: usize,
    pub leaves_per_spine: usize,
    /// Cables from a switch to the tier above. There are cores only if there are several groups of spines.
    pub uplinks: usize,
}

#[derive(Clone)]
pub struct Subnet {
    /// Whether each is a switch, and its description.
    pub devices: Vec<(bool, String)>,
    pub links: Vec<Link>,
}

#[derive(Clone)]
pub struct Link {
    pub lower: usize,
    pub upper: usize,
    pub speed: &'static str,
}

/// The far device and its port, and the speed.
type Port = (usize, usize, &'static str);

impl Subnet {
    /// The hosts are `n0` and so on. A leaf is `leaf-GROUP-RAIL`, and a spine `spine-POD-RAIL-NUMBER`.
    pub fn of(shape: &Shape) -> Subnet {
        let mut subnet = Subnet { devices: Vec::new(), links: Vec::new() };
        let mut known = std::collections::HashMap::new();
        let mut join = |lower: (bool, String), upper: String| {
            let [lower, upper] = [lower, (true, upper)].map(|(is_switch, name)| {
                *known.entry(name).or_insert_with_key(|name| {
                    let description = if is_switch { format!("MF0;{name}:MQM9701/U1") } else { name.clone() };
                    subnet.devices.push((is_switch, description));
                    subnet.devices.len() - 1
                })
            });
            subnet.links.push(Link { lower, upper, speed: "4xNDR" });
        };
        let pairs = |outer: usize, inner: usize| (0..outer).flat_map(move |a| (0..inner).map(move |b| (a, b)));
        for (host, rail) in pairs(shape.hosts, shape.rails) {
            join((false, format!("n{host} mlx5_{rail}")), format!("leaf-{}-{rail}", host / shape.hosts_per_leaf));
        }
        let groups = shape.hosts.div_ceil(shape.hosts_per_leaf);
        let pods = groups.div_ceil(shape.leaves_per_spine);
        for (rail, spine) in pairs(shape.rails, shape.uplinks) {
            for group in 0..groups {
                let pod = group / shape.leaves_per_spine;
                join((true, format!("leaf-{group}-{rail}")), format!("spine-{pod}-{rail}-{spine}"));
            }
            for (pod, cable) in pairs(pods, shape.uplinks).filter(|_| pods > 1) {
                join((true, format!("spine-{pod}-{rail}-{spine}")), format!("core-{rail}-{spine}-{}", cable / 2));
            }
        }
        subnet
    }

    fn ports(&self) -> Vec<Vec<Port>> {
        let mut ports = vec![Vec::new(); self.devices.len()];
        for &Link { lower, upper, speed } in &self.links {
            let (below, above) = (ports[lower].len() + 1, ports[upper].len() + 1);
            ports[lower].push((upper, above, speed));
            ports[upper].push((lower, below, speed));
        }
        ports
    }

    /// The usual form, or with `by_port` that of `ibnetdiscover -p`.
    pub fn print(&self, by_port: bool) -> String {
        let (ports, mut text) = (self.ports(), String::new());
        if !by_port {
            text += "#\n# Topology file: generated on Mon Jan  5 10:00:00 2026\n#\n";
        }
        for switches_turn in [true, false] {
            for (at, own) in ports.iter().enumerate().filter(|(at, _)| self.devices[*at].0 == switches_turn) {
                let written = match own[..] {
                    [] => Ok(()),
                    _ if by_port => self.port_lines(at, own, &mut text),
                    _ => self.record(at, own, &mut text),
                };
                written.expect("a string takes any text");
            }
        }
        text
    }

    fn record(&self, at: usize, ports: &[Port], text: &mut String) -> std::fmt::Result {
        let ((is_switch, name), (own, lid)) = (&self.devices[at], ids(at));
        writeln!(text, "\nvendid=0x2c9\ndevid=0x1021\nsysimgguid=0x{own:x}")?;
        if *is_switch {
            writeln!(text, "switchguid=0x{own:x}({own:x})")?;
            writeln!(text, "Switch\t65 \"S-{own:016x}\"\t\t# \"{name}\" enhanced port 0 lid {lid} lmc 0")?;
        } else {
            writeln!(text, "caguid=0x{own:x}\nCa\t1 \"H-{own:016x}\"\t\t# \"{name}\"")?;
        }
        for (port, &(far, far_port, speed)) in (1..).zip(ports) {
            let ((to_switch, far_name), (guid, far_lid)) = (&self.devices[far], ids(far));
            match (is_switch, to_switch) {
                (true, true) => write!(text, "[{port}]\t\"S-{guid:016x}\"[{far_port}]\t\t#")?,
                (true, false) => write!(text, "[{port}]\t\"H-{guid:016x}\"[{far_port}]({guid:x}) \t\t#")?,
                (false, _) => write!(text, "[{port}]({own:x}) \t\"S-{guid:016x}\"[{far_port}]\t\t# lid {lid} lmc 0")?,
            }
            writeln!(text, " \"{far_name}\" lid {far_lid} {speed}")?;
        }
        Ok(())
    }

    fn port_lines(&self, at: usize, ports: &[Port], text: &mut String) -> std::fmt::Result {
        let end = |device: usize, port: usize| {
            let (guid, lid) = ids(device);
            format!("{} {lid:5} {port:2} 0x{guid:016x}", if self.devices[device].0 { "SW" } else { "CA" })
        };
        for (port, &(far, far_port, speed)) in (1..).zip(ports) {
            let (own, other, speed) = (end(at, port), end(far, far_port), speed.replace('x', "x "));
            writeln!(text, "{own} {speed} - {other} ( '{}' - '{}' )", self.devices[at].1, self.devices[far].1)?;
        }
        Ok(())
    }
}

/// A device's GUID and LID.
fn ids(device: usize) -> (u64, usize) {
    (0xa088_c203_0000_0000 + 8 * device as u64, device % 49_000 + 1)
}
