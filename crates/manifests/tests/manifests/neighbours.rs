//! Host ports, pod affinity and topology spread, between gangs and within one.

use crate::support::*;

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const RACK: &str = "nvidia.com/gpu.clique";
const HOST: &str = "kubernetes.io/hostname";
const ONE_GPU: &str = "containers: [{resources: {limits: {nvidia.com/gpu: 1}}}]";

fn rule(kind: &str, app: &str, key: &str, more: &str) -> String {
    let term = format!("{{labelSelector: {{matchLabels: {{app: {app}}}}}, topologyKey: {key}, {more}}}");
    format!("affinity: {{{kind}: {{{REQUIRED}: [{term}]}}}}")
}

fn spread(app: &str, key: &str, more: &str) -> String {
    let selector = format!("labelSelector: {{matchLabels: {{app: {app}}}}}");
    format!(
        "topologySpreadConstraints: [{{maxSkew: 1, topologyKey: {key}, whenUnsatisfiable: DoNotSchedule, {selector}, {more}}}]"
    )
}

/// A Job whose pods have its name as their label `app`.
fn app(name: &str, pods: usize, spec: &str) -> String {
    let template = format!("template: {{metadata: {{labels: {{app: {name}}}}}, spec: {{{spec}}}}}");
    object("batch/v1", "Job", name, "", &format!("spec: {{parallelism: {pods}, {template}}}"))
}

fn running(app: &str, node: &str, metadata: &str, spec: &str) -> String {
    pod(
        &format!("{app}-{node}"),
        &format!("labels: {{app: {app}}}, {metadata}"),
        &format!("nodeName: {node}, {spec}"),
        "",
    )
}

#[test]
fn host_ports_clash_by_number_protocol_and_address() {
    for (taken, wanted, clashes) in [
        ("hostPort: 80", "hostPort: 80", true),
        ("hostPort: 80", "hostPort: 81", false),
        ("hostPort: 80", "hostPort: 80, protocol: UDP", false),
        ("hostPort: 80, protocol: TCP, hostIP: 10.0.0.1", "hostPort: 80", true),
        ("hostPort: 80, hostIP: 0.0.0.0", "hostPort: 80, hostIP: 10.0.0.1", true),
        ("hostPort: 80, hostIP: 10.0.0.1", "hostPort: 80, hostIP: 10.0.0.1", true),
        ("hostPort: 80, hostIP: 10.0.0.2", "hostPort: 80, hostIP: 10.0.0.1", false),
        ("containerPort: 80", "hostPort: 80", false),
    ] {
        let ports = |port: &str| format!("containers: [{{ports: [{{{port}}}]}}]");
        let planned = plan(&racks(&[1]), &[running("web", "a0", "", &ports(taken)), app("j", 1, &ports(wanted))]);
        assert_eq!(planned.why("j").contains("1 barred by host port 80/TCP"), clashes, "{taken} and {wanted}");
        assert_eq!(planned.nodes("j") == ["a0"], !clashes, "{taken} and {wanted}");
    }
}

#[test]
fn pods_on_the_host_network_get_a_node_each_if_they_listen() {
    let listening =
        |list: &str, more: &str| format!("hostNetwork: true, {list}: [{{ports: [{{containerPort: 22}}], {more}}}]");
    assert_eq!(plan(&racks(&[3]), &[app("j", 2, &listening("containers", ""))]).nodes("j"), ["a0", "a1"]);
    assert_eq!(plan(&racks(&[3]), &[app("j", 2, &listening("initContainers", ""))]).nodes("j"), ["a0", "a0"]);
    let sidecar = listening("initContainers", "restartPolicy: Always");
    assert_eq!(plan(&racks(&[3]), &[app("j", 2, &sidecar)]).nodes("j"), ["a0", "a1"]);
}

#[test]
fn members_of_one_gang_see_each_other() {
    let placed = |pods, rule: String| plan(&racks(&[3, 2, 1]), &[app("j", pods, &format!("{ONE_GPU}, {rule}"))]);
    assert_eq!(placed(2, rule("podAntiAffinity", "j", HOST, "")).nodes("j"), ["b0", "b1"]);
    assert_eq!(
        placed(3, rule("podAntiAffinity", "j", RACK, ""))
            .racks("j")
            .chars()
            .collect::<std::collections::BTreeSet<_>>()
            .len(),
        3
    );
    assert_has(&placed(4, rule("podAntiAffinity", "j", RACK, "")).why("j"), "leaves room for 3");
    assert_has(
        &placed(25, rule("podAffinity", "j", RACK, "")).why("j"),
        "its pod affinity on nvidia.com/gpu.clique leaves room for 24",
    );
    let mut spread_out = Vec::from_iter(placed(6, spread("j", RACK, "")).racks("j").chars());
    spread_out.sort();
    assert_eq!(String::from_iter(spread_out), "aabbcc");
}

#[test]
fn anti_affinity_binds_both_ways_between_gangs_of_one_plan() {
    let shy = format!("{ONE_GPU}, {}", rule("podAntiAffinity", "m", RACK, ""));
    for name in ["a", "z"] {
        let planned = plan(&racks(&[1, 1]), &[app(name, 1, &shy), app("m", 1, ONE_GPU)]);
        assert_ne!(planned.racks(name), planned.racks("m"));
        assert!(!planned.racks(name).contains('-') && !planned.racks("m").contains('-'));
    }
}

#[test]
fn affinity_follows_a_pod_in_the_namespaces_that_it_names() {
    let namespace = object("v1", "Namespace", "ops", "labels: {tier: infra}", "");
    for (more, rack) in [
        ("", "-"),
        ("namespaces: [ops]", "b"),
        ("namespaceSelector: {}", "b"),
        ("namespaceSelector: {matchLabels: {tier: infra}}", "b"),
        ("namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: ops}}", "b"),
        ("namespaceSelector: {matchLabels: {tier: other}}", "-"),
        ("namespaces: [ops], mismatchLabelKeys: [app]", "b"),
        ("namespaces: [ops], matchLabelKeys: [app]", "-"),
    ] {
        let job = app("j", 1, &rule("podAffinity", "db", RACK, more));
        let planned = plan(&racks(&[1, 2]), &[namespace.clone(), running("db", "b1", "namespace: ops", ""), job]);
        assert_eq!(planned.racks("j"), rack, "{more}");
    }
}

#[test]
fn a_spread_counts_the_nodes_that_its_policies_say() {
    let tainted = node("c0", &format!("{RACK}: c"), "taints: [{key: k, effect: NoSchedule}]");
    let cluster = [racks(&[1, 1]), vec![tainted, running("j", "a0", "", ""), running("j", "b0", "", "")]].concat();
    let only_a = format!("nodeSelector: {{{RACK}: a}}");
    for (spec, rack) in [
        (spread("j", RACK, ""), "-"),
        (spread("j", RACK, "nodeTaintsPolicy: Honor"), "a"),
        (spread("j", RACK, "nodeTaintsPolicy: Honor, minDomains: 3"), "-"),
        (format!("{only_a}, {}", spread("j", RACK, "")), "a"),
        (format!("{only_a}, {}", spread("j", RACK, "nodeAffinityPolicy: Ignore")), "-"),
        (spread("j", "absent", ""), "-"),
    ] {
        assert_eq!(plan(&cluster, &[app("j", 1, &spec)]).racks("j"), rack, "{spec}");
    }
}

#[test]
fn a_term_that_the_api_server_would_refuse_is_named_and_located() {
    let term = format!("{{{REQUIRED}: [{{labelSelector: {{}}}}]}}");
    for (spec, field, words) in [
        (format!("affinity: {{podAffinity: {term}}}"), "podAffinity", "topologyKey must name a node label"),
        (format!("affinity: {{podAntiAffinity: {term}}}"), "podAntiAffinity", "topologyKey must name"),
        ("topologySpreadConstraints: [{topologyKey: zone}]".into(), "topologySpreadConstraints", "maxSkew must be 1"),
    ] {
        let text = job("", "", &spec, "");
        let planned = plan(&racks(&[1]), std::slice::from_ref(&text));
        assert!(planned.why("j").starts_with("malformed"), "{spec}");
        assert_has(&planned.why("j"), words);
        let column = planned.0.locate(&planned.gang("j").id, planned.reason("j")).unwrap().column as usize;
        assert!(format!("--- {text}")[column - 1..].starts_with(field), "{spec}");
    }
}
