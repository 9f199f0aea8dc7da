//! nvidia-smi and lldpctl.

use closeranks_fabric::{Flaw, Host};
use serde_json::json;

use crate::fixtures::{MATRIX, UUID, lldp, query, query_xml};
use crate::support::{host, refused, source};

fn neighbours(text: &str) -> Vec<String> {
    host(text).neighbours.iter().map(|it| format!("{}>{}", it.interface, it.switch)).collect()
}

#[test]
fn a_matrix_gives_groups_and_affinities() {
    let host = host(MATRIX);
    assert_eq!((host.gpus, host.nics, host.flaws()), (Some(4), Some(1), vec![]));
    assert_eq!(host.nvlink_groups, Some(vec![vec![0, 1], vec![2, 3]]));
    assert_eq!(Vec::from_iter(host.devices.iter().map(|gpu| gpu.near_nics.join("+"))), ["NIC0", "", "", ""]);
    assert_eq!((host.devices[2].cpus.as_deref(), host.devices[2].numa.as_deref()), (Some("16-31"), Some("1")));
    assert_eq!(crate::support::host("GPU0 CPU Affinity\nGPU0 X 0-7\n").nvlink_groups, Some(vec![]));
}

#[test]
fn a_gpu_with_fewer_links_is_a_flaw() {
    let text = "GPU0 GPU1 GPU2 CPU Affinity\nGPU0 X NV18 NV16 0\nGPU1 NV18 X NV16 0\nGPU2 NV16 NV16 X 0\n";
    assert_eq!(host(text).flaws(), [Flaw::Degraded("1 GPU has fewer NVLinks than the others: GPU2".into())]);
}

#[test]
fn a_broken_matrix_is_refused() {
    refused(MATRIX.split_once('\n').unwrap().1, 1, "lacks its first line");
    refused(MATRIX.split_once("GPU3\tSYS").unwrap().0, 4, "row of GPU3 is missing");
    refused(&MATRIX.replacen("NODE\t", "\n", 1), 3, "wrapped");
    refused(&MATRIX.repeat(2), 11, "second matrix");
}

#[test]
fn the_clique_is_the_same_in_text_and_xml() {
    assert_eq!(host(&query(&[7])), host(&query_xml()));
    assert_eq!(host(&query(&[7, 7])).clique, Some(format!("{UUID}.7").into()));
}

#[test]
fn only_a_sound_registration_gives_a_clique() {
    let sound = query(&[7, 7]);
    for (text, flaw) in [
        (sound.replace(UUID, "00000000-0000-0000-0000-000000000000"), None),
        (sound.replacen("Success", "Timeout", 1), Some("its GPUs have not joined the NVLink fabric: Timeout")),
        (query(&[7, 8]), Some("its GPUs are in different NVLink cliques")),
    ] {
        let host = host(&text);
        assert_eq!((&host.clique, host.flaws()), (&None, Vec::from_iter(flaw.map(|it| Flaw::Degraded(it.into())))));
    }
    assert_eq!(host(&sound.replace("Full", "Degraded")).flaws().len(), 1);
}

#[test]
fn lldp_in_each_of_its_forms() {
    assert_eq!(neighbours(&lldp(&["l0", "l1"])), ["eth0>l0", "eth1>l1"]);
    assert_eq!(neighbours(&lldp(&[""])), ["eth0>02:00:00:00:00:00"]);
    let id = json!({"type": "mac", "value": "02:00"});
    for (lldp, expected) in [
        (json!({"interface": {"eth0": {"via": "LLDP", "chassis": {"l0": {"id": id}}}}}), "eth0>l0"),
        (json!({"interface": [{"eth0": {"via": "LLDP", "chassis": {"id": id}}}]}), "eth0>02:00"),
        (
            json!([{"interface": [{"name": "eth0", "via": "LLDP", "chassis": [{"id": [id], "name": [{"value": "l0"}]}]}]}]),
            "eth0>l0",
        ),
    ] {
        assert_eq!(neighbours(&json!({"lldp": lldp}).to_string()), [expected]);
    }
    crate::support::assert_notes(&source(&lldp(&[])).notes, &["no neighbour"]);
}

#[test]
fn pdsh_output_is_parted_by_host() {
    let (first, second) = (lldp(&["l0"]), lldp(&["l1"]));
    let mixed = String::from_iter(first.lines().zip(second.lines()).map(|(a, b)| format!("n1: {a}\nn2: {b}\n")));
    let named = |name: &str, text: &str| Host { name: Some(name.into()), ..host(text) };
    assert_eq!(source(&mixed).hosts, [named("n1", &first), named("n2", &second)]);
}

#[test]
fn a_host_keeps_what_it_knew_when_it_absorbs_more() {
    let known =
        Host { nics: Some(2), nvlink_groups: Some(vec![vec![0, 1]]), clique: Some("u.1".into()), ..Host::default() };
    let mut both = known.clone();
    both.absorb(host(&lldp(&["l0"])));
    assert_eq!(both, Host { neighbours: host(&lldp(&["l0"])).neighbours, ..known });
}
