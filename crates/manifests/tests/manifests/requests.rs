//! What a pod takes from its node.

use crate::support::*;

fn cpu(name: &str, cores: u32, more: &str) -> String {
    format!("{{name: {name}, resources: {{requests: {{cpu: {cores}}}}}, {more}}}")
}

fn load_of(spec: &str, status: &str, resource: &str) -> u64 {
    let planned = plan(&racks(&[1]), &[pod("p", "", &format!("nodeName: a0, {spec}"), status)]);
    planned.0.index.world().node("a0").expect("the node was read").load(resource)
}

#[test]
fn containers_are_summed_as_the_kubelet_sums_them() {
    let (app, init, sidecar) = (cpu("app", 2, ""), cpu("init", 5, ""), cpu("side", 1, "restartPolicy: Always"));
    for (spec, cores) in [
        (format!("containers: [{app}, {}]", cpu("other", 3, "")), 5),
        (format!("containers: [{app}], initContainers: [{init}, {}]", cpu("second", 4, "")), 5),
        (format!("containers: [{app}], initContainers: [{sidecar}]"), 3),
        (format!("containers: [{app}], initContainers: [{sidecar}, {init}]"), 6),
        (format!("containers: [{app}], initContainers: [{init}, {sidecar}]"), 5),
        (format!("containers: [{app}], initContainers: [{init}], overhead: {{cpu: 1}}"), 6),
        (format!("containers: [{app}], resources: {{requests: {{cpu: 7}}}}, overhead: {{cpu: 1}}"), 8),
        (format!("containers: [{app}], resources: {{limits: {{cpu: 7}}}}"), 2),
        ("containers: [{name: app}], resources: {limits: {cpu: 7}}".into(), 7),
        ("containers: [{resources: {limits: {cpu: 3}}}]".into(), 3),
        ("containers: [{resources: {requests: {cpu: 0}, limits: {cpu: 3}}}]".into(), 0),
    ] {
        assert_eq!(load_of(&spec, "", "cpu"), cores * 1000, "{spec}");
    }
    assert_eq!(load_of(&format!("{WHOLE}, resources: {{requests: {{nvidia.com/gpu: 1}}}}"), "", "nvidia.com/gpu"), 8);
    assert_eq!(load_of("containers: [{name: app}]", "", "pods"), 1);
}

#[test]
fn a_resize_counts_at_its_largest_unless_it_is_infeasible() {
    let infeasible = ", conditions: [{type: PodResizePending, status: 'True', reason: Infeasible}]";
    for (wanted, actual, allocated, more, cores) in
        [(4, 2, 2, "", 4), (1, 2, 2, "", 2), (1, 2, 3, "", 3), (9, 2, 2, infeasible, 2)]
    {
        let sizes = format!("resources: {{requests: {{cpu: {actual}}}}}, allocatedResources: {{cpu: {allocated}}}");
        let container = format!("containers: [{}]", cpu("app", wanted, ""));
        let status = format!("containerStatuses: [{{name: app, {sizes}}}]{more}");
        assert_eq!(load_of(&container, &status, "cpu"), cores * 1000, "{container} {status}");
        let whole_pod = format!("resources: {{requests: {{cpu: {wanted}}}}}");
        assert_eq!(load_of(&whole_pod, &format!("{sizes}{more}"), "cpu"), cores * 1000, "{whole_pod} {sizes}");
    }
}

#[test]
fn a_terminating_pod_keeps_its_node_and_a_finished_one_does_not() {
    for (metadata, phase, placed) in [
        ("", "Running", "-"),
        ("", "Pending", "-"),
        ("deletionTimestamp: '2026-01-01T00:00:00Z'", "Running", "-"),
        ("", "Succeeded", "a"),
        ("", "Failed", "a"),
    ] {
        let other = pod("p", metadata, &format!("nodeName: a0, {WHOLE}"), &format!("phase: {phase}"));
        assert_eq!(plan(&racks(&[1]), &[other, job("", "", WHOLE, "")]).racks("j"), placed, "{metadata} {phase}");
    }
}

#[test]
fn every_resource_and_the_pod_slots_limit_a_node() {
    let status = "status: {capacity: {amd.com/gpu: 9}, allocatable: {pods: 3, amd.com/gpu: 8, rdma/hca: 2}}";
    for (limits, fits) in [("amd.com/gpu: 8", 1), ("amd.com/gpu: 1, rdma/hca: 1", 2), ("amd.com/gpu: 1", 3)] {
        let spec = format!("containers: [{{resources: {{limits: {{{limits}}}}}}}]");
        let elastic = job("closeranks.dev/min-members: '1'", "parallelism: 9,", &spec, "");
        let planned = plan(&[object("v1", "Node", "n", "", status)], &[elastic]);
        assert_eq!(planned.racks("j").matches('n').count(), fits, "{limits}");
    }
}

#[test]
fn a_request_that_cannot_be_counted_is_a_mistake() {
    for (amount, problem) in [("0.5", "a fraction of a nvidia.com/gpu"), ("9e30", "than can be counted")] {
        let why = plan(&racks(&[1]), &[job("", "", &WHOLE.replace('8', amount), "")]).why("j");
        assert!(why.starts_with("malformed") && why.contains(problem), "{why}");
    }
}
