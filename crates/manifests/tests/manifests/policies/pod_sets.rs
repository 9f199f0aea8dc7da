//! Kueue's topology annotations.

use super::kueue::{flavor, of, queue};
use super::*;

/// Racks `a`, `b` and so on, under a label that only Kueue's Topology lists.
fn cluster(sizes: &[usize]) -> Vec<String> {
    let levels = "spec: {levels: [{nodeLabel: x/rack}, {nodeLabel: kubernetes.io/hostname}]}";
    let mut all = Vec::from_iter(racks(sizes).iter().map(|node| node.replace("nvidia.com/gpu.clique", "x/rack")));
    all.extend([
        object("kueue.x-k8s.io/v1beta1", "Topology", "t", "", levels),
        flavor("f", "topologyName: t"),
        flavor("flat", ""),
    ]);
    [all, queue("q", &[("flat", "nominalQuota: 800"), ("f", "nominalQuota: 800")], "")].concat()
}

fn notes(rules: &[&str]) -> String {
    Vec::from_iter(rules.iter().map(|rule| format!("kueue.x-k8s.io/podset-{rule}"))).join(", ")
}

/// Each role has a name, so many Jobs of so many pods, and rules.
fn job_set(roles: &[(&str, usize, usize, &[&str])]) -> String {
    let role = |&(name, jobs, pods, rules): &(&str, usize, usize, &[&str])| {
        let job = format!("parallelism: {pods}, completions: {pods}, {}", template(&notes(rules), WHOLE));
        format!("{{name: {name}, replicas: {jobs}, template: {{spec: {{{job}}}}}}}")
    };
    let spec =
        format!("spec: {{suspend: true, replicatedJobs: [{}]}}", Vec::from_iter(roles.iter().map(role)).join(", "));
    object("jobset.x-k8s.io/v1alpha2", "JobSet", "j", &of("q"), &spec)
}

#[test]
fn each_pod_set_has_its_own_domain_unless_they_are_grouped() {
    let (apart, grouped) = (["required-topology: x/rack"], ["required-topology: x/rack", "group-name: g"]);
    let planned = plan(&cluster(&[1, 2]), &[job_set(&[("leader", 1, 1, &apart), ("worker", 1, 2, &apart)])]);
    assert_eq!((planned.racks("j"), &*planned.gang("j").topology), ("abb".into(), "kueue.x-k8s.io/t"));
    let job = [job_set(&[("leader", 1, 1, &grouped), ("worker", 1, 2, &grouped)])];
    assert_eq!(plan(&cluster(&[1, 2]), &job).racks("j"), "---");
    assert_eq!(plan(&cluster(&[1, 2, 3]), &job).racks("j"), "ccc");
}

#[test]
fn a_job_sets_slices_are_its_jobs_unless_they_have_a_size() {
    let job = [job_set(&[("worker", 2, 2, &["slice-required-topology: x/rack"])])];
    assert_eq!(plan(&cluster(&[3, 1]), &job).racks("j"), "----");
    assert!(!plan(&cluster(&[3, 2]), &job).racks("j").contains('-'));
    let job = [job_set(&[("worker", 2, 2, &["slice-required-topology: x/rack", "slice-size: '3'"])])];
    assert_eq!(plan(&cluster(&[3, 1]), &job).racks("j"), "aaab");
}

#[test]
fn with_no_topology_a_label_is_a_level() {
    let job = |label: &str| [sized("j", 2, "", &notes(&[&format!("required-topology: {label}")]), "")];
    let planned = plan(&cluster(&[1, 2])[..3], &job("x/rack"));
    assert_eq!(planned.racks("j"), "bb");
    assert_has(&planned.warnings().concat(), "no ResourceFlavor with a topologyName");
    assert_has(&plan(&racks(&[2]), &job("x/rack")).why("j"), "the label `x/rack`, which no node has");
}

#[test]
fn mistakes_are_refused_by_name() {
    let layers = |text: &str| format!("slice-required-topology-constraints: '{text}'");
    let uneven = layers(r#"[{"topology": "x/rack", "size": 4}, {"topology": "kubernetes.io/hostname", "size": 3}]"#);
    for (rules, problem) in [
        (&["required-topology: x/rakc"][..], "x/rack"),
        (&["requierd-topology: x/rack"], "did you mean `kueue.x-k8s.io/podset-required-topology`"),
        (&["required-topology: x/rack", "preferred-topology: x/rack"], "only one of"),
        (&["unconstrained-topology: maybe"], "true or false"),
        (&["slice-size: '2'"], "needs kueue.x-k8s.io/podset-slice-required-topology"),
        (&["slice-required-topology: x/rack"], "only a JobSet"),
        (&["slice-required-topology: x/rack", "slice-size: '5'"], "fewer than a slice of 5"),
        (&["group-name: g"], "beside it"),
        (&[&uneven], "must divide"),
        (&[&layers("[]")], "from 1 to 3"),
        (&[&layers("rack")], "a JSON list"),
    ] {
        let planned = plan(&cluster(&[4]), &[sized("j", 4, &of("q"), &notes(rules), "")]);
        assert_has(&planned.why("j"), problem);
        assert!(planned.reason("j").unwrap().is_invalid(), "{rules:?}");
    }
}
