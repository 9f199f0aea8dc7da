use closeranks_fabric::{Flaw, REPORT};
use serde_json::{Value, json};

use crate::fixtures::{DESCRIBED, LISTED, MATRIX};
use crate::support::{assert_notes, check, fabric, host, refused, source};

fn node(name: &str, labels: &str) -> Value {
    let labels = std::collections::BTreeMap::from_iter(labels.split(' ').filter_map(|label| label.split_once('=')));
    json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
}

fn list(items: &[Value]) -> String {
    json!({"apiVersion": "v1", "kind": "List", "items": items}).to_string()
}

#[test]
fn each_writers_labels_give_levels_named_from_the_node_outward() {
    let three = "core/spine/leaf: a/b/c=n";
    for (prefix, labels, expected) in [
        ("fabric.topograph.run/", "@tier-2=a @tier-1=b @tier-0=c", three),
        (
            "fabric.topograph.run/",
            "@tier-7=h @tier-6=g @tier-5=f @tier-4=e @tier-3=d @tier-2=c @tier-1=b @tier-0=a",
            "tier-7/tier-6/tier-5/tier-4/tier-3/core/spine/leaf: h/g/f/e/d/c/b/a=n",
        ),
        ("accelerator.topograph.run/", "@domain=d @sub-domain=s", "rack*/sub-domain*: d/s=n"),
        ("network.topology.nvidia.com/", "@core=a @spine=b @leaf=c", three),
        ("network.topology.nvidia.com/", "@datacenter=a @spine=b @block=c", three),
        ("network.topology.nvidia.com/", "@leaf=c @accelerator=r", "leaf/rack*: c/r=n"),
        ("cloud.google.com/gce-topology-", "@block=a @subblock=b @host=c", "spine/leaf: a/b=n"),
        ("topology.k8s.aws/network-node-layer-", "@1=a @2=b @3=c", three),
        ("topology.k8s.aws/network-node-layer-", "@1=a @2=b @3=c @4=d", "tier-3/core/spine/leaf: a/b/c/d=n"),
        ("topology.k8s.aws/", "@ultraserver-id=u", "rack*: u=n"),
        ("oci.oraclecloud.com/rdma.", "@hpc_island_id=a @network_block_id=b @local_block_id=c", three),
        ("oci.oraclecloud.com/rdma.", "@hpc_island_id=no-imds-data @local_block_id=c", "leaf: c=n"),
        ("ib.coreweave.cloud/", "@fabric=a @superpod=b @leafgroup=c", three),
        ("ds.coreweave.com/", "@nvlink.domain=d node.coreweave.cloud/rack=r", "rack*: d=n"),
        ("topology.nebius.com/", "@gpu-cluster-id=a @tier-2=b @tier-1=c @tier-0=d", "core/spine/leaf/rack*: a/b/c/d=n"),
        ("topology.kubernetes.io/", "@zone=z nvidia.com/gpu.clique=u.1", "zone/rack*: z/u.1=n"),
    ] {
        check(&list(&[node("n", &labels.replace('@', prefix))]), expected, &[]);
    }
    check(&list(&[node("n", "team=red")]), ": =n", &["no node has a label"]);
}

#[test]
fn a_topology_among_the_nodes_says_which_labels_count() {
    let levels = json!([{"nodeLabel": "example.com/row"}, {"nodeLabel": "kubernetes.io/hostname"}]);
    let kueue = json!({
        "apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "Topology", "metadata": {"name": "rows"},
        "spec": {"levels": levels},
    });
    let nodes = [node("n1", "example.com/row=a nvidia.com/gpu.clique=u.1"), node("n2", ""), kueue];
    check(&list(&nodes), "example.com/row: a=n1 ?=n2", &[]);
    let cliques = list(&nodes).replace(r#""nodeLabel":"example.com/row""#, r#""nodeLabel":"nvidia.com/gpu.clique""#);
    check(&cliques, "nvidia.com/gpu.clique*: u.1=n1 ?=n2", &[]);
}

#[test]
fn kubectls_text_has_labels_too() {
    check(LISTED, "leaf: l0=n1 l1=n2", &[]);
    check(DESCRIBED, "spine/leaf: top/l0=n1 ?/?=n2", &[]);
    let nodes = fabric(DESCRIBED).nodes;
    assert_eq!((nodes[0].alias.as_deref(), nodes[0].without_gpus, nodes[1].without_gpus), (Some("i-01"), false, true));
    refused("NAME STATUS ROLES AGE VERSION\nn1 Ready <none> 3d v1.34.1\n", 1, "--show-labels");
}

#[test]
fn coreweaves_labels_tell_of_slow_links() {
    let labels = "ib.coreweave.cloud/speed.current=200G ib.coreweave.cloud/speed.expected=400G";
    let flaw = Flaw::Degraded("its labels give its speed as 200G, where 400G is expected".into());
    assert_eq!(fabric(&list(&[node("n", labels)])).nodes[0].flaws, [flaw]);
}

#[test]
fn a_bad_report_costs_only_itself() {
    let mut nodes = ["n1", "n2"].map(|name| node(name, "nvidia.com/gpu.clique=u.1"));
    nodes[0]["metadata"]["annotations"] = json!({REPORT: host(MATRIX).to_report()});
    nodes[1]["metadata"]["annotations"] = json!({REPORT: "{\"version\": 9}"});
    let source = source(&list(&nodes));
    assert_eq!(source.reports, [closeranks_fabric::Host { name: Some("n1".into()), ..host(MATRIX) }]);
    assert_notes(&source.notes, &["the report of n2 is ignored: its format has version 9"]);
}
