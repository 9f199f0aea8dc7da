//! Captures from real machines, and the answers in the README beside them. They are no part of the repository.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use closeranks_fabric::read::{self, Options};
use closeranks_fabric::{Fabric, Source, diff};
use serde_json::{Value, json};

use crate::pasting::assert_reads_the_same_when_pasted;
use crate::support::{outline, source};

/// Calls `check` with each file's text and its answer. A file that has no answer here is a failure.
fn each<T>(folder: &str, answers: &[(&str, T)], check: impl Fn(&str, &T)) {
    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("../../../shared/samples").join(folder);
    let Ok(files) = std::fs::read_dir(&path) else {
        return eprintln!("did not run: there is no {}", path.display());
    };
    let files = files.map(|file| file.expect("it can be listed").file_name().to_string_lossy().into_owned());
    assert_eq!(BTreeSet::from_iter(files), answers.iter().map(|(file, _)| file.to_string()).collect());
    for (file, answer) in answers {
        println!("{folder}/{file}");
        let text = std::fs::read_to_string(path.join(file)).expect("it is text");
        check(&text, answer);
        assert_reads_the_same_when_pasted(file, &text);
    }
}

/// `expected` has some of the source's facts, and of `nodes`, `levels` and `domains`, and `notes` that must be there.
fn has_facts(text: &str, expected: &Value) {
    let Source { mut facts, fabric, notes, .. } = source(text);
    let fabric = fabric.expect("it describes a fabric");
    facts.insert("nodes", json!(fabric.nodes.len()));
    facts.insert("levels", json!(Vec::from_iter(fabric.levels.iter().map(|level| &level.name))));
    facts.insert("domains", json!(fabric.domain_counts()));
    facts.insert("hosts_by_leaves", json!(tally(leaf_sets(&fabric).map(|set| set.len()))));
    facts.insert("leaf_sets_by_hosts", json!(tally(tally(leaf_sets(&fabric)).into_values())));
    for (key, value) in expected.as_object().expect("it is a map") {
        match value.as_array().filter(|_| key == "notes") {
            Some(parts) => {
                crate::support::assert_notes(&notes, &Vec::from_iter(parts.iter().filter_map(Value::as_str)))
            }
            None => assert_eq!(facts.get(key.as_str()), Some(value), "{key}"),
        }
    }
    assert_eq!(diff::compare(&fabric, &fabric, diff::Cover::Same).drift, []);
    crate::exports::assert_survives_every_export(&fabric);
}

fn leaf_sets(fabric: &Fabric) -> impl Iterator<Item = BTreeSet<&str>> {
    fabric.nodes.iter().map(|node| node.cables.iter().map(|cable| &*cable.switch).collect())
}

fn tally<T: Ord>(values: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    counts
}

/// Equal values in a row, as `a x4, b x4`.
fn runs(values: impl IntoIterator<Item = String>) -> String {
    let values = Vec::from_iter(values);
    Vec::from_iter(values.chunk_by(|a, b| a == b).map(|run| format!("{} x{}", run[0], run.len()))).join(", ")
}

#[test]
fn gpu_matrices() {
    let all = "[[0, 1, 2, 3, 4, 5, 6, 7]]";
    let answers = [
        (
            "b200-gke-8nic.txt",
            format!(
                "8+8 {all} direct; NV18 x28; 0-55,112-167/0 x4, 56-111,168-223/1 x4; \
                 NIC0+NIC1 x2, NIC2+NIC3 x2, NIC4+NIC5 x2, NIC6+NIC7 x2; legend 8"
            ),
        ),
        (
            "a100-p4d-mixed-tabs.txt",
            format!("8+0 {all} direct; NV12 x28; 0-23,48-71/0 x4, 24-47,72-95/1 x4;  x8; legend 0"),
        ),
        (
            "h100-class-no-nic.txt",
            format!("8+0 {all} direct; NV18 x28; 0-47,96-143/0 x4, 48-95,144-191/1 x4;  x8; legend 0"),
        ),
        (
            "v100-dgx1-cube-mesh.txt",
            format!(
                "8+4 {all} indirect; NV1 x8, NV2 x8, SYS x12; 0-19,40-59/ x4, 20-39,60-79/ x4; \
                 mlx5_0 x2, mlx5_1 x2, mlx5_2 x2, mlx5_3 x2; legend 0"
            ),
        ),
        ("a100-pcie-bridge-pairs.txt", "4+0 [[0, 1], [2, 3]] direct; NV12 x2, SYS x4; 0/0-3 x4;  x4; legend 0".into()),
        (
            "rtx-pro-6000-pcie-ansi.txt",
            "8+0 [] direct; NODE x8, PIX x4, SYS x16; 0-63,128-191/0 x4, 64-127,192-238/1 x4;  x8; legend 0".into(),
        ),
        ("rtx6000ada-pcie-4nic.txt", "4+4 [] direct; NODE x2, SYS x4; 0-31/0 x2, 32-63/1 x2;  x4; legend 4".into()),
        ("two-gpu-nv2.txt", "2+0 [[0, 1]] direct; NV2 x1; 0-23/N/A x2;  x2; legend 0".into()),
        (
            "gb200-tray.txt",
            "4+8 [[0, 1, 2, 3]] direct; NV18 x6; 0-71/0,3-9,11-17 x2, 72-143/1,19-25,27-33 x2;  x4; legend 8".into(),
        ),
        (
            "dgx-h100-12nic-truncated.txt",
            format!(
                "8+12 {all} direct; NV18 x28; 0-55,112-167/0 x4, 56-111,168-223/1 x4; \
                 NIC0 x1, NIC3 x1, NIC4 x1, NIC5 x1, NIC6 x1, NIC9 x1, NIC10 x1, NIC11 x1; legend 0"
            ),
        ),
    ];
    each("nvidia-smi-topo", &answers, |text, answer| {
        let Source { hosts, facts, .. } = source(text);
        let (host, text) = (&hosts[0], |it: &Option<String>| it.clone().unwrap_or_default());
        let found = format!(
            "{}+{} {:?} {}; {}; {}; {}; legend {}",
            host.gpus.unwrap(),
            host.nics.unwrap(),
            host.nvlink_groups.as_ref().unwrap(),
            if host.has_indirect_links() { "indirect" } else { "direct" },
            Vec::from_iter(host.pairs().iter().map(|(link, count)| format!("{link} x{count}"))).join(", "),
            runs(host.devices.iter().map(|gpu| format!("{}/{}", text(&gpu.cpus), text(&gpu.numa)))),
            runs(host.devices.iter().map(|gpu| gpu.near_nics.join("+"))),
            facts["nic_legend"].as_object().unwrap().len(),
        );
        assert_eq!((&found, host.flaws()), (answer, vec![]));
    });
}

#[test]
fn gpu_queries() {
    let (zeros, rack) = ("00000000-0000-0000-0000-000000000000", "00000001-0000-0000-0000-000000000001");
    let (h100, done) = ("NVIDIA H100 80GB HBM3", "Completed Success");
    let answers = [
        (
            "fabric-insufficient-resources.excerpt.txt",
            format!("- x0 -; Completed Insufficient Resources 0 {zeros} x1; -; 1 flaws"),
        ),
        ("gb200.xml", format!("NVIDIA GB200 x4 580.173.02; {done} 2 {rack} x4; {rack}.2; 0 flaws")),
        ("h100.xml", format!("{h100} x8 580.105.08; {done} 0 {zeros} x8; -; 0 flaws")),
        ("h100-driver535.txt", format!("{h100} x8 535.161.08; {done} - - x8; -; 0 flaws")),
        ("h200-driver590.txt", format!("NVIDIA H200 x1 590.48.01; {done} 0 {zeros} x1; -; 0 flaws")),
        ("fabric-in-progress.excerpt.txt", "- x0 -; In Progress N/A N/A N/A x1; -; 1 flaws".into()),
    ];
    each("nvidia-smi-q", &answers, |text, answer| {
        let (host, text) = (crate::support::host(text), |it: &Option<String>| it.clone().unwrap_or("-".into()));
        let sections = host.registrations.iter();
        let found = format!(
            "{} x{} {}; {}; {}; {} flaws",
            text(&host.product),
            host.gpus.unwrap_or(0),
            text(&host.driver),
            runs(sections.map(|it| format!(
                "{} {} {} {}",
                it.state,
                it.status,
                text(&it.clique_id),
                text(&it.cluster_uuid)
            ))),
            host.clique.as_deref().unwrap_or("-"),
            host.flaws().len(),
        );
        assert_eq!(&found, answer);
    });
}

#[test]
fn infiniband() {
    let answers = [
        (
            "ndr-dgx-rail-optimized.txt",
            json!({
                "switches": 40, "leaves": 31, "adapters": 582, "aggregation_nodes": 40, "unnamed_adapters": 72,
                "named_hosts": 121, "nodes": 121, "leaves_by_adapter_ports": {"16": 4, "17": 10, "18": 15, "19": 2},
                "hosts_by_leaves": {"2": 2, "3": 10, "4": 109},
                "leaf_sets_by_hosts": {"2": 1, "10": 1, "11": 1, "14": 1, "15": 1, "16": 1, "17": 1, "18": 2},
                "switch_cables": 532, "port_speeds": {"4xNDR": 1646}, "levels": ["spine", "leaf"],
            }),
        ),
        (
            "qdr-x5.txt",
            json!({
                "switches": 11, "leaves": 6, "adapters": 89, "aggregation_nodes": 0, "unnamed_adapters": 89,
                "named_hosts": 0, "nodes": 89, "leaves_by_adapter_ports": {"5": 1, "6": 1, "9": 1, "21": 1, "24": 2},
                "switch_cables": 70, "port_speeds": {"4xQDR": 206, "4xDDR": 23}, "domains": [1, 6],
            }),
        ),
        (
            "plafrim.txt",
            json!({
                "switches": 9, "leaves": 7, "adapters": 125, "unnamed_adapters": 0, "named_hosts": 125, "nodes": 125,
                "leaves_by_adapter_ports": {"6": 1, "15": 1, "16": 1, "17": 1, "18": 1, "26": 1, "27": 1},
                "switch_cables": 76, "unconnected_ports": 35, "domains": [1, 7],
            }),
        ),
        (
            "plafrim2-subnet1.txt",
            json!({
                "switches": 1, "leaves": 1, "adapters": 23, "unnamed_adapters": 21, "named_hosts": 2, "nodes": 2,
                "leaves_by_adapter_ports": {"23": 1}, "switch_cables": 0, "unconnected_ports": 13, "domains": [1],
                "notes": ["left out: 21 adapters"],
            }),
        ),
    ];
    each("ibnetdiscover", &answers, has_facts);
}

#[test]
fn neighbours() {
    let answers = [
        ("edge-host.txt", (2, 2, "eth1>exit01 eth2>exit02")),
        ("sonic-switch.json", (33, 3, "eth0>switch218ad08 Ethernet0>switch13 Ethernet100>switch13")),
        ("bonded-200g-host.json", (2, 2, "enp97s0f0>switch5001 enp225s0f0>switch4001")),
    ];
    each("lldpctl", &answers, |text, answer| {
        let all = crate::support::host(text).neighbours;
        let first = Vec::from_iter(all.iter().take(3).map(|it| format!("{}>{}", it.interface, it.switch))).join(" ");
        assert_eq!((all.len(), tally(all.iter().map(|it| &it.switch)).len(), first.as_str()), *answer);
    });
}

#[test]
fn topology_conf() {
    let answers = [
        (
            "x5-multi-parent.conf",
            json!({
                "switches": 11, "leaves": 6, "nodes": 89, "leaves_by_nodes": {"5": 1, "6": 1, "9": 1, "21": 1, "24": 2},
                "roots": ["S-0008f10500108c5c", "S-0008f10500108098"], "switches_with_several_parents": 7,
                "domains": [1, 6], "notes": ["cycle", "not a tree"],
            }),
        ),
        (
            "five-leaves-no-root.conf",
            json!({
                "switches": 5, "leaves": 5, "nodes": 79, "leaves_by_nodes": {"8": 1, "18": 4}, "domains": [5],
                "roots": ["s0", "s1", "s2", "s3", "s4"], "nodes_under_several_leaves": 1,
                "notes": ["gpu-n051", "no root"],
            }),
        ),
        (
            "azure-tree.conf",
            json!({
                "switches": 6, "leaves": 5, "nodes": 16, "leaves_by_nodes": {"2": 2, "3": 2, "6": 1},
                "roots": ["sw05"], "domains": [1, 5], "notes": [],
            }),
        ),
        (
            "azure-block.conf",
            json!({"blocks": 4, "nodes": 72, "blocks_by_nodes": {"18": 4}, "block_sizes": [1], "levels": ["block"]}),
        ),
        (
            "slurm-10000-nodes.conf",
            json!({"switches": 529, "leaves": 500, "nodes": 10000, "leaves_by_nodes": {"20": 500}, "roots": ["root"]}),
        ),
        (
            "topograph-block.conf",
            json!({
                "blocks": 12, "nodes": 96, "blocks_by_nodes": {"8": 12}, "block_sizes": [8, 16, 32],
                "domains": [3, 6, 12],
            }),
        ),
    ];
    each("slurm-topology-conf", &answers, has_facts);
}

#[test]
fn topology_yaml() {
    each("slurm-topology-yaml", &[("slurm-manpage.yaml", ())], |text, ()| {
        let read = |name: &str| read::text("input", text.into(), &Options { topology: Some(name.into()) });
        let Source { facts, fabric, .. } = source(text);
        let kinds = Vec::from_iter(facts["topologies"].as_array().unwrap().iter().map(|it| it["kind"].clone()));
        assert_eq!(kinds, ["tree", "block", "flat", "flat", "ring", "torus3d"]);
        assert_eq!(outline(&fabric.unwrap()), "spine/leaf: sw_root/s1=node01,node02 sw_root/s2=node03,node04");
        assert_eq!(read("topo2").unwrap().facts["block_sizes"], json!([4, 16]));
        for (name, sizes) in [("topo2", json!({"4": 4})), ("topo4", json!({"8": 2})), ("topo5", json!({"32": 1}))] {
            assert_eq!(read(name).unwrap().facts["blocks_by_nodes"], sizes);
        }
        for name in ["topo3", "topo3a"] {
            assert!(read(name).unwrap_err().message().contains("is flat"));
        }
    });
}

#[test]
fn scontrol() {
    let answers = [
        (
            "tree-gpu-partition.txt",
            json!({
                "switches": 5, "leaves": 4, "nodes": 30, "leaves_by_nodes": {"3": 1, "6": 1, "9": 1, "12": 1},
                "roots": ["sp-266-p16-1"], "notes": [],
            }),
        ),
        ("block-18-node-racks.txt", json!({"blocks": 10, "nodes": 180, "blocks_by_nodes": {"18": 10}, "notes": []})),
    ];
    each("scontrol-show-topology", &answers, has_facts);
}

#[test]
fn aws() {
    let answer = json!({"nodes": 4, "levels": ["core", "spine", "leaf"], "domains": [2, 3, 3], "notes": ["NextToken"]});
    each("aws-instance-topology", &[("aws-cli-doc-example.json", answer)], has_facts);
}

#[test]
fn kubectl_describe() {
    let answer = "region/zone/core/spine/leaf: ap-northeast-2/ap-northeast-2b/\
                  nn-c79422f4e61deb9ca/nn-6ff5053c3a4d86db7/nn-dcbcca51aebf4c95b=\
                  ip-10-0-5-152.ap-northeast-2.compute.internal";
    each("kubectl-node", &[("eks-p4d.describe.txt", answer)], |text, answer| {
        let fabric = crate::support::fabric(text);
        assert_eq!((outline(&fabric).as_str(), fabric.nodes[0].without_gpus), (*answer, false));
    });
}
