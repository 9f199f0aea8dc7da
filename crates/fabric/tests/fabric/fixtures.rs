//! A small file of each format.

use closeranks_fabric::Format;
use closeranks_fabric::write::{graphviz, kubernetes};
use serde_json::json;

use crate::subnet::{Shape, Subnet};
use crate::support::fabric;

pub const UUID: &str = "7b968a6d-c8aa-45e1-9e07-e1e51be99c31";

pub const TREE: &str = "\
SwitchName=top Switches=l[0-1]
SwitchName=l0 Nodes=n[1-2]
SwitchName=l1 Nodes=n3,n14
";

pub const BLOCKS: &str = "\
BlockName=b1 Nodes=n[1-2]
BlockName=b2 Nodes=n[3-4]
BlockName=b3 Nodes=n[5-6]
BlockSizes=2,4
";

pub const SLURM_YAML: &str = "\
- topology: racks
  block:
    block_sizes: [2]
    blocks:
      - {block: b1, nodes: \"n[1-2]\"}
- topology: switches
  cluster_default: true
  tree:
    switches:
      - switch: top
        children: l[0-1]
      - switch: l0
        nodes: n[1-2]
      - switch: l1
        nodes: n3,n14
";

pub const CSV: &str = "host,spine,leaf\nn1,top,l0\nn2,top,l0\nn3,top,l1\nn14,top,l1\n";

pub const AWS: &str = r#"{"Instances": [
  {"InstanceId": "i-01", "NetworkNodes": ["nn-a", "nn-b", "nn-c"]},
  {"InstanceId": "i-02", "NetworkNodes": ["nn-a", "nn-b", "nn-d"]}
]}
"#;

pub const MATRIX: &str = "\
\tGPU0\tGPU1\tGPU2\tGPU3\tNIC0\tCPU Affinity\tNUMA Affinity\tGPU NUMA ID
GPU0\t X \tNV4\tSYS\tSYS\tPXB\t0-15\t0\t\tN/A
GPU1\tNV4\t X \tSYS\tSYS\tNODE\t0-15\t0\t\tN/A
GPU2\tSYS\tSYS\t X \tNV4\tSYS\t16-31\t1\t\tN/A
GPU3\tSYS\tSYS\tNV4\t X \tSYS\t16-31\t1\t\tN/A
NIC0\tPXB\tNODE\tSYS\tSYS\t X

NIC Legend:

  NIC0: mlx5_0
";

pub const DESCRIBED: &str = "\
Name:               n1
Labels:             fabric.topograph.run/tier-0=l0
                    fabric.topograph.run/tier-1=top
Annotations:        node.alpha.kubernetes.io/ttl: 0
Allocatable:
  cpu:             96
  nvidia.com/gpu:  8
System Info:
  Architecture:    amd64
ProviderID:         aws:///us-east-1a/i-01

Name:               n2
Labels:             <none>
Annotations:        <none>
Allocatable:
  cpu:             4
System Info:
  Architecture:    amd64
";

pub const LISTED: &str = "\
NAME   STATUS   ROLES    AGE   VERSION   LABELS
n1     Ready    <none>   3d    v1.34.1   fabric.topograph.run/tier-0=l0,kubernetes.io/os=linux
n2     Ready    <none>   3d    v1.34.1   kubernetes.io/os=linux,fabric.topograph.run/tier-0=l1
";

/// With one neighbour on each of `eth0`, `eth1` and so on.
pub fn lldp(switches: &[&str]) -> String {
    let rule = "-".repeat(79);
    let record = |(at, switch): (usize, &&str)| {
        format!(
            "Interface:    eth{at}, via: LLDP, RID: 1, Time: 0 day, 00:01:00\n  Chassis:\n    \
             ChassisID:    mac 02:00:00:00:00:0{at}\n    SysName:      {switch}\n  Port:\n    \
             PortID:       ifname swp{at}\n{rule}\n"
        )
    };
    format!("{rule}\nLLDP neighbors:\n{rule}\n{}", String::from_iter(switches.iter().enumerate().map(record)))
}

/// With a GPU in each of these cliques.
pub fn query(cliques: &[u32]) -> String {
    let gpu = |(at, clique): (usize, &u32)| {
        format!(
            "GPU 00000000:0{at}:00.0\n    Product Name      : NVIDIA GB200\n    Fabric\n        \
             State         : Completed\n        Status        : Success\n        CliqueId      : {clique}\n        \
             ClusterUUID   : {UUID}\n        Health\n            Bandwidth : Full\n    Processes         : None\n\n"
        )
    };
    format!(
        "==============NVSMI LOG==============\n\nDriver Version        : 580.82.07\nAttached GPUs         : {}\n{}",
        cliques.len(),
        String::from_iter(cliques.iter().enumerate().map(gpu))
    )
}

pub fn query_xml() -> String {
    format!(
        "<?xml version=\"1.0\" ?>\n<!DOCTYPE nvidia_smi_log SYSTEM \"nvsmi_device_v12.dtd\">\n<nvidia_smi_log>\n\
         \t<driver_version>580.82.07</driver_version>\n\t<gpu id=\"00000000:00:00.0\">\n\
         \t\t<product_name>NVIDIA GB200</product_name>\n\t\t<fabric>\n\t\t\t<state>Completed</state>\n\
         \t\t\t<status>Success</status>\n\t\t\t<cliqueId>7</cliqueId>\n\t\t\t<clusterUuid>{UUID}</clusterUuid>\n\
         \t\t\t<health><bandwidth>Full</bandwidth></health>\n\t\t</fabric>\n\t</gpu>\n</nvidia_smi_log>\n"
    )
}

/// One or more of each format.
pub fn all() -> Vec<(Format, String)> {
    let subnet = Subnet::of(&Shape { hosts: 3, rails: 2, hosts_per_leaf: 2, leaves_per_spine: 2, uplinks: 1 });
    let tree = fabric(TREE);
    let objects = Vec::from_iter(kubernetes::objects(&tree, "default"));
    let yaml = objects.iter().map(|it| closeranks_documents::to_yaml(it).expect("it is plain data"));
    let entry = |switch: &str| json!({"via": "LLDP", "chassis": {switch: {"id": {"value": "02:00"}}}});
    let neighbours = json!({"lldp": {"interface": [{"eth0": entry("l0")}, {"eth1": entry("l1")}]}});
    vec![
        (Format::Ibnetdiscover, subnet.print(false)),
        (Format::IbnetdiscoverPorts, subnet.print(true)),
        (Format::Lldp, lldp(&["l0", "l1"])),
        (Format::LldpJson, format!("{neighbours:#}\n")),
        (Format::TopologyConf, TREE.into()),
        (Format::TopologyConf, BLOCKS.into()),
        (Format::TopologyYaml, SLURM_YAML.into()),
        (Format::Kubernetes, Vec::from_iter(yaml).join("---\n")),
        (Format::Kubernetes, format!("{:#}\n", json!({"apiVersion": "v1", "kind": "List", "items": objects}))),
        (Format::KubectlText, DESCRIBED.into()),
        (Format::KubectlText, LISTED.into()),
        (Format::AwsInstanceTopology, AWS.into()),
        (Format::Csv, CSV.into()),
        (Format::Csv, CSV.replace(',', "\t")),
        (Format::NvidiaSmiTopo, MATRIX.into()),
        (Format::NvidiaSmiQuery, query(&[7, 7])),
        (Format::NvidiaSmiXml, query_xml()),
        (Format::Graphviz, graphviz::draw(&tree)),
        (Format::Closeranks, format!("{:#}\n", json!({"fabric": fabric(&subnet.print(false))}))),
        (Format::Closeranks, format!("{:#}\n", json!({"host": crate::support::host(MATRIX)}))),
    ]
}
