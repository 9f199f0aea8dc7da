//! Which nodes a pod may use, and the constraints that are refused because they cannot be evaluated.

use crate::support::*;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";

/// The nodes that a Job with this pod spec fills, in name order.
fn usable(cluster: &[String], spec: &str) -> String {
    let elastic = job("closeranks.dev/min-members: '1'", "parallelism: 9,", &format!("{WHOLE}, {spec}"), "");
    let planned = plan(cluster, &[elastic]);
    let mut nodes = planned.nodes("j");
    nodes.sort();
    nodes.concat().replace('-', "")
}

#[test]
fn selectors_and_every_affinity_operator() {
    let cluster =
        [node("a", "gen: '1', pool: x", ""), node("b", "gen: '2'", ""), node("c", "gen: new", ""), node("d", "", "")];
    let test =
        |key: &str, operator: &str, values: &str| format!("{{key: {key}, operator: {operator}, values: [{values}]}}");
    let term = |tests: &str| format!("{{matchExpressions: [{tests}]}}");
    let affinity =
        |terms: &str| format!("affinity: {{nodeAffinity: {{{REQUIRED}: {{nodeSelectorTerms: [{terms}]}}}}}}");
    let (is_two, pooled) = (test("gen", "In", "'2'"), test("pool", "Exists", ""));
    for (terms, nodes) in [
        (term(&test("gen", "In", "'1', new")), "ac"),
        (term(&test("gen", "NotIn", "'1'")), "bcd"),
        (term(&test("gen", "Exists", "")), "abc"),
        (term(&test("gen", "DoesNotExist", "")), "d"),
        (term(&test("gen", "Gt", "'1'")), "b"),
        (term(&test("gen", "Lt", "'2'")), "a"),
        (term(&test("gen", "NotIn", "")), ""),
        (term(&format!("{is_two}, {pooled}")), ""),
        (format!("{}, {}", term(&is_two), term(&pooled)), "ab"),
        (format!("{{matchFields: [{}]}}", test("metadata.name", "In", "c")), "c"),
        ("{}".into(), ""),
    ] {
        assert_eq!(usable(&cluster, &affinity(&terms)), nodes, "{terms}");
    }
    assert_eq!(usable(&cluster, "nodeSelector: {kubernetes.io/hostname: d}"), "d");
    assert_eq!(usable(&cluster, &format!("nodeSelector: {{pool: x}}, {}", affinity(&term(&is_two)))), "");
    assert_eq!(usable(&cluster, "nodeName: b"), "b");
}

#[test]
fn taints_cordons_and_dead_nodes() {
    let taint = |effect: &str| format!("taints: [{{key: team, value: red, effect: {effect}}}]");
    let dead = node("e", "", "").replace("status: {", "status: {conditions: [{type: Ready, status: Unknown}], ");
    let cluster = [
        node("a", "", &taint("NoSchedule")),
        node("b", "", &taint("NoExecute")),
        node("c", "", &taint("PreferNoSchedule")),
        node("d", "", "unschedulable: true"),
        dead,
    ];
    for (toleration, nodes) in [
        ("", "c"),
        ("{key: team, value: red}", "abc"),
        ("{key: team, value: blue}", "c"),
        ("{key: team, operator: Exists, effect: NoExecute}", "bc"),
        ("{key: team, operator: Exists, effect: PreferNoSchedule}", "c"),
        ("{key: node.kubernetes.io/unschedulable, operator: Exists}", "cd"),
        ("{operator: Exists}", "abcd"),
    ] {
        assert_eq!(usable(&cluster, &format!("tolerations: [{toleration}]")), nodes, "{toleration}");
    }
}

#[test]
fn a_running_pod_repels_the_pods_that_it_names() {
    for (namespace, more, app, key, racks_used) in [
        ("default", "", "train", "nvidia.com/gpu.clique", "b"),
        ("default", "", "other", "nvidia.com/gpu.clique", "a"),
        ("default", "", "train", "absent", "a"),
        ("ops", "", "train", "nvidia.com/gpu.clique", "a"),
        ("ops", "namespaces: [default]", "train", "nvidia.com/gpu.clique", "b"),
        ("ops", "namespaceSelector: {}", "train", "nvidia.com/gpu.clique", "b"),
    ] {
        let term = format!("{{labelSelector: {{matchLabels: {{app: train}}}}, topologyKey: {key}, {more}}}");
        let spec = format!("nodeName: a0, affinity: {{podAntiAffinity: {{{REQUIRED}: [{term}]}}}}, {WHOLE}");
        let holder = pod("holder", &format!("namespace: {namespace}"), &spec, "");
        let planned = plan(&racks(&[2, 3]), &[holder, pod("p", &format!("labels: {{app: {app}}}"), WHOLE, "")]);
        assert_eq!(planned.racks("p"), racks_used, "{namespace} {term} {app}");
    }
}

#[test]
fn soft_constraints_and_plain_volumes_stop_nothing() {
    for spec in [
        "affinity: {podAntiAffinity: {preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1}]}}",
        "topologySpreadConstraints: [{whenUnsatisfiable: ScheduleAnyway}]",
        "hostNetwork: true, hostIPC: true, volumes: [{name: shm, emptyDir: {}}, {name: n, nfs: {}}]",
    ] {
        assert_eq!(usable(&[node("a", "", "")], spec), "a", "{spec}");
    }
}
