//! ComputeDomains in files.

use crate::support::{Planned, assert_has, job, node, object, plan, pod, racks};

const CLAIM: &str = "resourceClaims: [{name: imex, resourceClaimTemplateName: channel}]";

fn domain() -> String {
    let spec = "spec: {numNodes: 0, channel: {resourceClaimTemplate: {name: channel}}}";
    object("resource.nvidia.com/v1beta1", "ComputeDomain", "domain", "", spec)
}

/// The pods take half a node's GPUs each.
fn planned(cluster: &[String], pods: usize, annotations: &str) -> Planned {
    let spec = format!("parallelism: {pods}, completions: {pods}, completionMode: Indexed,");
    let pod = format!("containers: [{{resources: {{limits: {{nvidia.com/gpu: 4}}}}}}], {CLAIM}");
    plan(cluster, &[domain(), job(annotations, &spec, &pod, "")])
}

/// It has the channel of its node.
fn running(node: &str) -> String {
    pod(&format!("on-{node}"), "", &format!("nodeName: {node}, containers: [{{}}], {CLAIM}"), "phase: Running")
}

#[test]
fn each_pod_gets_a_node_of_its_own_in_one_clique() {
    let cluster = [racks(&[2, 3]), vec![node("x0", "", ""), node("x1", "", "")]].concat();
    let planned = planned(&cluster, 3, "");
    assert_eq!(planned.nodes("j"), ["b0", "b1", "b2"]);
    assert_eq!(planned.warnings().len(), 1, "{:?}", planned.warnings());
    assert_has(&planned.warnings()[0], "the input has no ResourceSlices");
}

#[test]
fn a_gang_is_split_only_if_it_says_so_or_must_be() {
    let cluster = [racks(&[4, 4]), ["a0", "a1", "b0", "b1"].map(running).into()].concat();
    let waiting = planned(&cluster, 4, "");
    assert_eq!(waiting.racks("j"), "----");
    assert_has(&waiting.warnings().concat(), "need room in one NVLink clique");

    for (annotations, is_warned) in [
        ("closeranks.dev/preferred: rack", true),
        ("closeranks.dev/segments: 2@rack", false),
        ("closeranks.dev/parallelism: tp=8", false),
    ] {
        let split = planned(&cluster, 4, annotations);
        assert_eq!(split.racks("j"), "aabb", "{annotations}: {}", split.why("j"));
        assert_eq!(split.warnings().concat().contains("are in 2 NVLink cliques"), is_warned, "{annotations}");
    }
    let large = planned(&racks(&[4, 4]), 6, "");
    assert_has(&large.warnings().concat(), "the 6 pods with the channels of `channel` are in 2 NVLink cliques");
}

#[test]
fn a_clique_holds_though_the_topology_has_no_level_for_it() {
    let topology =
        object("closeranks.dev/v1alpha1", "Topology", "default", "", "spec: {levels: [{name: row, nodeLabel: row}]}");
    let cluster = [racks(&[2, 3, 2]), vec![topology]].concat();
    assert_eq!(planned(&cluster, 3, "").racks("j"), "bbb");
}
