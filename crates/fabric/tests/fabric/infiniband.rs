use closeranks_fabric::read::local_ports;

use crate::subnet::{Link, Shape, Subnet};
use crate::support::{assert_notes, fabric, outline, refused, source};

fn subnet(hosts: usize, rails: usize, hosts_per_leaf: usize, uplinks: usize) -> Subnet {
    Subnet::of(&Shape { hosts, rails, hosts_per_leaf, leaves_per_spine: 2, uplinks })
}

/// In both forms.
#[track_caller]
fn check(subnet: &Subnet, expected: &str, notes: &[&str]) {
    for by_port in [false, true] {
        crate::support::check(&subnet.print(by_port), expected, notes);
    }
    assert_eq!(fabric(&subnet.print(false)), fabric(&subnet.print(true)));
}

#[test]
fn a_plain_tree_needs_no_note() {
    check(&subnet(4, 1, 2, 1), "spine/leaf: spine-0-0-0/leaf-0-0=n0,n1 spine-0-0-0/leaf-1-0=n2,n3", &[]);
}

#[test]
fn hosts_that_share_their_rails_are_one_leaf_domain() {
    let subnet = subnet(6, 4, 2, 2);
    check(
        &subnet,
        "core/spine/leaf: core-0-0-0/spine-0-0-0/leaf-0-0=n0,n1 core-0-0-0/spine-0-0-0/leaf-1-0=n2,n3 \
         core-0-0-0/spine-1-0-0/leaf-2-0=n4,n5",
        &["several leaves", "not a tree: spine", "not a tree: core"],
    );
    let cables = fabric(&subnet.print(false)).nodes.remove(2).cables;
    assert_eq!((cables.len(), &*cables[3].adapter, &*cables[3].switch), (4, "mlx5_3", "leaf-1-3"));
    assert_eq!(cables[3].gb_s, Some(400));
}

#[test]
fn a_host_with_a_rail_down_or_astray_stays_with_its_fellows() {
    let mut subnet = subnet(8, 4, 4, 1);
    let astray = subnet.uplink("n1 mlx5_2");
    subnet.links[astray].upper = subnet.find("leaf-1-2");
    subnet.links.remove(subnet.uplink("n6 mlx5_0"));
    check(
        &subnet,
        "spine/leaf: spine-0-0-0/leaf-0-0=n0,n1,n2,n3 spine-0-0-0/leaf-1-0=n4,n5,n6,n7",
        &["several leaves", "most of them: n1, n6", "not a tree"],
    );
}

#[test]
fn aggregation_nodes_and_nameless_adapters_are_no_hosts() {
    let mut subnet = subnet(2, 1, 2, 0);
    subnet.plug("Mellanox Technologies Aggregation Node", "leaf-0-0");
    subnet.plug("MT4129 ConnectX7 Mellanox Technologies", "leaf-0-0");
    subnet.plug("localhost HCA-1", "leaf-0-0");
    check(&subnet, "leaf: leaf-0-0=n0,n1", &["left out: 2 adapters"]);
}

#[test]
fn a_server_on_a_spine_does_not_make_it_a_leaf() {
    let mut subnet = subnet(6, 1, 3, 1);
    subnet.plug("ufm mlx5_0", "spine-0-0-0");
    let tree = "spine/leaf: spine-0-0-0/leaf-0-0=n0,n1,n2 spine-0-0-0/leaf-1-0=n3,n4,n5 spine-0-0-0/spine-0-0-0=ufm";
    check(&subnet, tree, &[]);
}

#[test]
fn leaves_that_are_joined_directly_are_in_one_domain() {
    let mut subnet = subnet(4, 1, 2, 0);
    check(&subnet, "leaf: leaf-0-0=n0,n1 leaf-1-0=n2,n3", &["no root"]);
    subnet.links.push(Link { lower: subnet.find("leaf-0-0"), upper: subnet.find("leaf-1-0"), speed: "4xNDR" });
    check(&subnet, "spine/leaf: leaf-0-0/leaf-0-0=n0,n1 leaf-0-0/leaf-1-0=n2,n3", &[]);
}

#[test]
fn switches_with_one_description_go_by_their_guids() {
    let mut subnet = subnet(2, 1, 1, 0);
    subnet.devices.iter_mut().filter(|device| device.0).for_each(|device| device.1 = "switch".into());
    check(&subnet, "leaf: S-a088c20300000008=n0 S-a088c20300000018=n1", &["no root"]);
}

#[test]
fn the_tools_own_warnings_are_passed_on() {
    let text = subnet(2, 1, 2, 0).print(false);
    let source = source(&format!("ibwarn: [77] mad_rpc: _do_madrpc failed; dport (DR path slid 0)\n{text}"));
    assert_eq!(outline(&source.fabric.unwrap()), "leaf: leaf-0-0=n0,n1");
    assert_notes(&source.notes, &["1 warning, from line 1"]);
}

#[test]
fn a_filtered_or_wrapped_file_is_refused() {
    let text = subnet(2, 1, 2, 0).print(true);
    refused(&text.lines().skip(1).map(|line| format!("{line}\n")).collect::<String>(), 2, "never tells of it");
    refused(&text.replacen(" - CA", "\n - CA", 1), 1, "wrapped");
}

#[test]
fn a_hosts_own_ports_and_what_is_behind_them() {
    let port = |adapter: &str, state: &str, layer: &str| {
        format!(
            "CA '{adapter}'\n\tPort 1:\n\t\tState: {state}\n\t\tRate: 400\n\t\tPort GUID: 0x1\n\t\tLink layer: {layer}\n"
        )
    };
    let ibstat = port("mlx5_0", "Active", "InfiniBand")
        + &port("mlx5_1", "Down", "InfiniBand")
        + &port("mlx5_2", "Active", "Ethernet");
    let active = Vec::from_iter(local_ports::active(&ibstat).iter().map(|port| (port.name(), port.gb_s)));
    assert_eq!(active, [("mlx5_0".into(), Some(400))]);
    let info = "SystemGuid:......0x00000000000000aa\nGuid:............0x00000000000000bb\n";
    let behind = |description: &str| local_ports::neighbour(&format!("Node Description:....{description}\n"), info);
    assert_eq!(behind("MF0;leaf-7:MQM9701/U1").as_deref(), Some("leaf-7"));
    assert_eq!(behind("Quantum-2 Mellanox Technologies").as_deref(), Some("S-00000000000000bb"));
}
