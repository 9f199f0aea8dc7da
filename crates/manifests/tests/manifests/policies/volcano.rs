//! Volcano's Queues.

use super::*;

fn queue(name: &str, spec: &str, status: &str) -> String {
    object("scheduling.volcano.sh/v1beta1", "Queue", name, "", &format!("spec: {{{spec}}}, status: {{{status}}}"))
}

fn of(queue: &str, more: &str) -> String {
    format!("annotations: {{scheduling.volcano.sh/queue-name: {queue}, {more}}}")
}

fn started(planned: &Planned, prefix: &str) -> usize {
    planned.0.index.world().gangs().filter(|gang| gang.id.name.starts_with(prefix) && gang.has_bound()).count()
}

#[test]
fn capability_guarantee_state_and_weight_bound_what_starts() {
    for (own, status, other, placed) in [
        ("", "state: Open", "", 4),
        ("capability: {nvidia.com/gpu: 16}", "", "", 2),
        ("parent: other", "", "capability: {nvidia.com/gpu: 8}", 1),
        ("", "", "guarantee: {resource: {nvidia.com/gpu: 8}}", 3),
        ("", "", "deserved: {nvidia.com/gpu: 8}", 4),
        ("", "state: Closed", "", 0),
    ] {
        let mut objects = vec![queue("q", own, status), queue("other", other, "")];
        objects.extend((0..4).map(|at| waiting(&format!("p{at}"), &of("q", "volcano.sh/preemptable: 'false'"), 0)));
        assert_eq!(started(&plan(&racks(&[4]), &objects), "p"), placed, "{own} {status} {other}");
    }
    let mut objects = vec![queue("heavy", "weight: 3", ""), queue("dainty", "", "")];
    objects.extend(
        (0..4).flat_map(|at| ["heavy", "dainty"].map(|name| waiting(&format!("{name}{at}"), &of(name, ""), 0))),
    );
    assert_eq!(started(&plan(&racks(&[4]), &objects), "heavy"), 3);
}

#[test]
fn what_is_deserved_is_reclaimed_unless_the_queue_or_the_pod_forbids_it() {
    for (spec, note, evicted) in
        [("", "", 1), ("reclaimable: false", "", 0), ("", "volcano.sh/preemptable: 'false'", 0)]
    {
        let objects = [
            queue("owner", "deserved: {nvidia.com/gpu: 8, cpu: 64}", ""),
            queue("guest", spec, ""),
            running("old", "a0", &of("guest", note), 0),
            waiting("new", &of("owner", ""), 0),
        ];
        assert_eq!(played(&racks(&[1]), &objects).1.len(), evicted, "{spec} {note}");
    }
}

#[test]
fn its_default_queue_holds_only_its_own_pods() {
    let objects = [
        queue("default", "capability: {nvidia.com/gpu: 8}", ""),
        sized("its", 2, "", "", "schedulerName: volcano,"),
        sized("ours", 2, "", "", "schedulerName: closeranks,"),
    ];
    let planned = plan(&racks(&[4]), &objects);
    assert_has(&planned.why("its"), "queue default (Volcano) has a limit of 8");
    assert_eq!(planned.racks("ours"), "aa");
}

#[test]
fn a_queue_keeps_to_its_node_groups() {
    let nodes = [node("a0", "volcano.sh/nodegroup-name: one", ""), node("b0", "volcano.sh/nodegroup-name: two", "")];
    let spec = "affinity: {nodeGroupAffinity: {requiredDuringSchedulingIgnoredDuringExecution: [two]}}";
    assert_eq!(plan(&nodes, &[queue("q", spec, ""), waiting("p", &of("q", ""), 0)]).racks("p"), "b");
}
