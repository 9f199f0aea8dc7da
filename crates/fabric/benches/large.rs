//! Time and memory to import a large fabric, and to import two and compare them. Run with
//! `cargo bench -p closeranks-fabric --bench large`, and `-- NODES...` for other sizes than 6,250, 25,000 and 50,000.
//!
//! Each sample is a process of its own that reads files, so its peak memory (Linux's `VmHWM`) includes their text. The
//! InfiniBand fabric has eight rails and three tiers with no oversubscription, so 24 cables for each host.

#[path = "../tests/fabric/subnet.rs"]
mod subnet;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use closeranks_fabric::diff::{self, Cover, Kind};
use closeranks_fabric::read::{self, Options};
use closeranks_fabric::{Fabric, Survey};
use serde_json::json;
use subnet::{Shape, Subnet};

const SAMPLES: usize = 5;
const HOSTS_PER_LEAF: usize = 32;
const LEAVES_PER_SPINE: usize = 32;

/// From the name of the host in each place.
type Writer = fn(&[String]) -> String;

fn ibnetdiscover(hosts: &[String]) -> String {
    let (hosts_per_leaf, leaves_per_spine) = (HOSTS_PER_LEAF, LEAVES_PER_SPINE);
    let mut subnet = Subnet::of(&Shape { hosts: hosts.len(), rails: 8, hosts_per_leaf, leaves_per_spine, uplinks: 32 });
    for (at, (_, description)) in subnet.devices.iter_mut().filter(|(is_switch, _)| !is_switch).enumerate() {
        *description = format!("{} mlx5_{}", hosts[at / 8], at % 8);
    }
    subnet.print(false)
}

fn conf(hosts: &[String]) -> String {
    let leaves = hosts.chunks(HOSTS_PER_LEAF).enumerate();
    let mut text = String::from_iter(leaves.map(|(at, own)| format!("SwitchName=leaf{at} Nodes={}\n", own.join(","))));
    let leaves = Vec::from_iter(0..hosts.len().div_ceil(HOSTS_PER_LEAF));
    for (at, own) in leaves.chunks(LEAVES_PER_SPINE).enumerate() {
        text += &format!("SwitchName=spine{at} Switches=leaf[{}-{}]\n", own[0], own[own.len() - 1]);
    }
    text + &format!("SwitchName=core Switches=spine[0-{}]\n", (leaves.len() - 1) / LEAVES_PER_SPINE)
}

fn switches(at: usize) -> (String, String) {
    (format!("spine{}", at / HOSTS_PER_LEAF / LEAVES_PER_SPINE), format!("leaf{}", at / HOSTS_PER_LEAF))
}

fn csv(hosts: &[String]) -> String {
    let row = |(host, (spine, leaf)): (&String, (String, String))| format!("{host},core,{spine},{leaf}\n");
    "host,core,spine,leaf\n".to_owned() + &String::from_iter(hosts.iter().zip((0..).map(switches)).map(row))
}

/// Each Node has 35 labels, its resources and its conditions, but no list of images.
fn kubectl(hosts: &[String]) -> String {
    let node = |(host, (spine, leaf)): (&String, (String, String))| {
        let mut labels = json!({
            "kubernetes.io/hostname": host, "topology.kubernetes.io/zone": "z1", "fabric.topograph.run/tier-2": "core",
            "fabric.topograph.run/tier-1": spine, "fabric.topograph.run/tier-0": leaf,
        });
        for at in 0..15 {
            labels[format!("feature.node.kubernetes.io/cpu-cpuid.F{at}")] = "true".into();
            labels[format!("nvidia.com/gpu.property-{at}")] = "true".into();
        }
        let resources = json!({"cpu": "224", "memory": "2113467892Ki", "pods": "110", "nvidia.com/gpu": "8"});
        let conditions = ["MemoryPressure", "DiskPressure", "PIDPressure", "Ready"]
            .map(|kind| json!({"type": kind, "status": "False", "lastHeartbeatTime": "2026-01-05T10:00:00Z"}));
        json!({
            "apiVersion": "v1", "kind": "Node", "metadata": {"name": host, "labels": labels},
            "spec": {"providerID": format!("metal:///{host}-id")},
            "status": {"allocatable": resources, "capacity": resources, "conditions": conditions},
        })
    };
    let items = Vec::from_iter(hosts.iter().zip((0..).map(switches)).map(|it| format!("{:#}", node(it))));
    format!("{{\"apiVersion\": \"v1\", \"items\": [\n{}\n], \"kind\": \"List\"}}\n", items.join(",\n"))
}

fn import(file: &str) -> Fabric {
    let source = read::path(Path::new(file), &Options::default()).expect("the file is sound");
    Survey::of(&mut [source], &[]).ok().and_then(|survey| survey.fabric).expect("it describes a fabric")
}

/// Prints the seconds and the KiB.
fn sample(nodes: &str, files: &[String]) {
    let start = Instant::now();
    let fabrics = Vec::from_iter(files.iter().map(|file| import(file)));
    if let [declared, found] = &fabrics[..] {
        let drift = diff::compare(declared, found, Cover::Same).drift;
        assert_eq!(Vec::from_iter(drift.iter().map(|it| it.kind)), [Kind::Moved; 2]);
    }
    let seconds = start.elapsed().as_secs_f64();
    assert_eq!((fabrics[0].nodes.len().to_string().as_str(), fabrics[0].depth_of("leaf").is_some()), (nodes, true));
    let status = std::fs::read_to_string("/proc/self/status").unwrap_or_default();
    let peak = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.split_whitespace().next());
    println!("{seconds} {}", peak.unwrap_or("NaN"));
}

/// The median time, and the most memory.
fn measure(nodes: usize, files: &[&Path]) -> String {
    let run = |_| {
        let mut child = Command::new(std::env::current_exe().expect("it has a path"));
        let output = child.args(["--sample", &nodes.to_string()]).args(files).output().expect("it can be run");
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        let text = String::from_utf8_lossy(&output.stdout);
        let figures = Vec::from_iter(text.split_whitespace().filter_map(|word| word.parse::<f64>().ok()));
        (figures[0], figures[1])
    };
    let (mut seconds, peaks): (Vec<_>, Vec<_>) = (0..SAMPLES).map(run).unzip();
    seconds.sort_by(f64::total_cmp);
    format!("{:>7.3} s {:>5.0} MiB", seconds[SAMPLES / 2], peaks.into_iter().fold(f64::NAN, f64::max) / 1024.0)
}

fn main() {
    let arguments = Vec::from_iter(std::env::args().skip(1));
    if arguments.first().is_some_and(|first| first == "--sample") {
        return sample(&arguments[1], &arguments[2..]);
    }
    let asked = Vec::from_iter(arguments.iter().filter_map(|argument| argument.parse::<usize>().ok()));
    let sizes = if asked.is_empty() { vec![6_250, 25_000, 50_000] } else { asked };
    let folder = tempfile::tempdir().expect("there is room for a folder");
    let (declared, found) = (folder.path().join("declared"), folder.path().join("found"));
    let formats: [(&str, Writer); 4] =
        [("ibnetdiscover", ibnetdiscover), ("topology.conf", conf), ("CSV", csv), ("kubectl JSON", kubectl)];
    println!("{:<14} {:>6} {:>10} {:>19} {:>19}", "format", "nodes", "file", "import", "import two, compare");
    for (format, write) in formats {
        for &nodes in &sizes {
            let mut hosts = Vec::from_iter((0..nodes).map(|at| format!("gpu-{at:05}")));
            let text = write(&hosts);
            let size = text.len() as f64 / f64::from(1 << 20);
            std::fs::write(&declared, text).expect("there is room for the file");
            hosts.swap(1, nodes - 1);
            std::fs::write(&found, write(&hosts)).expect("there is room for the file");
            let (one, two) = (measure(nodes, &[&declared]), measure(nodes, &[&declared, &found]));
            println!("{format:<14} {nodes:>6} {size:>6.1} MiB {one} {two}");
        }
    }
}
