use super::{gangs, named_job, pods, roles};
use crate::support::{WHOLE, assert_has, object, plan, pod, racks};

const TIER_1: &str = "networkTopology: {mode: hard, highestTierAllowed: 1}";
const JOINS: &str = "annotations: {scheduling.k8s.io/group-name: g}";

/// Racks that are each a HyperNode of tier 1.
fn tiers(sizes: &[usize]) -> Vec<String> {
    let hyper_node = |rack: char| {
        let members = format!("members: [{{type: Node, selector: {{regexMatch: {{pattern: '^{rack}'}}}}}}]");
        object(
            "topology.volcano.sh/v1alpha1",
            "HyperNode",
            &rack.to_string(),
            "",
            &format!("spec: {{tier: 1, {members}}}"),
        )
    };
    racks(sizes).into_iter().chain(('a'..).take(sizes.len()).map(hyper_node)).collect()
}

fn task(name: &str, replicas: usize, more: &str) -> String {
    format!("{{name: '{name}', replicas: {replicas}, template: {{spec: {{{WHOLE}}}}}, {more}}}")
}

fn job(spec: &str, tasks: &[String]) -> String {
    object(
        "batch.volcano.sh/v1alpha1",
        "Job",
        "v",
        "uid: v1",
        &format!("spec: {{tasks: [{}], {spec}}}", tasks.join(",")),
    )
}

fn group(spec: &str) -> String {
    object("scheduling.volcano.sh/v1beta1", "PodGroup", "g", "", &format!("spec: {{{spec}}}"))
}

#[test]
fn a_job_is_its_tasks_and_keeps_clear_of_a_batch_job_of_its_name() {
    let volcano = job(&format!("runningEstimate: 1h30m0s, {TIER_1}"), &[task("ps", 1, ""), task("", 2, "")]);
    let planned = plan(&tiers(&[2, 3]), std::slice::from_ref(&volcano));
    assert_eq!((gangs(&planned), roles(&planned, "v")), ("Job v".into(), "ps:b default1:bb".into()));
    assert_eq!(planned.gang("v").timing.max_runtime, Some(90 * 60_000));

    for objects in [[volcano.clone(), named_job("v", 2, "", "")], [named_job("v", 2, "", ""), volcano]] {
        let planned = plan(&tiers(&[2, 3, 3]), &objects);
        assert_eq!(gangs(&planned), "Job v, VolcanoJob v");
        assert!(planned.0.index.world().gangs().all(|gang| gang.is_running()));
    }
}

#[test]
fn a_jobs_minimum_is_made_of_its_tasks_minimums() {
    let tasks = [task("a", 3, "minAvailable: 1"), task("b", 3, "minAvailable: 2")];
    let on = |nodes: usize, spec: &str| roles(&plan(&racks(&[nodes]), &[job(spec, &tasks)]), "v");
    assert_eq!(on(2, ""), "a:--- b:---");
    assert_eq!(on(3, ""), "a:a-- b:aa-");
    assert_eq!(on(3, "minAvailable: 4"), "a:--- b:---");
    assert_eq!(on(2, "minAvailable: 2"), "a:a-- b:a--");

    let in_turn = [task("launcher", 1, "dependsOn: {name: [w]}"), task("w", 2, "")];
    assert_eq!(roles(&plan(&racks(&[2]), &[job("minAvailable: 2", &in_turn)]), "v"), "launcher:- w:aa");
}

#[test]
fn partitions_start_whole_and_each_in_one_hyper_node() {
    let with = |policy: &str| {
        [job("", &[task("w", 6, &format!("partitionPolicy: {{totalPartitions: 3, partitionSize: 2, {policy}}}"))])]
    };
    assert_eq!(plan(&tiers(&[3, 3]), &with(TIER_1)).racks("v"), "------");
    assert_eq!(plan(&tiers(&[3, 3]), &with(&format!("minPartitions: 2, {TIER_1}"))).racks("v"), "aabb--");
    assert_eq!(plan(&tiers(&[5]), &with("minPartitions: 1")).racks("v"), "aaaa--");
}

#[test]
fn the_pods_of_a_job_take_their_seats() {
    let member = |name: &str, uid: &str, index: usize, node: &str| {
        let metadata = format!(
            "ownerReferences: [{{apiVersion: batch.volcano.sh/v1alpha1, kind: Job, name: v, uid: {uid}}}], \
             annotations: {{scheduling.k8s.io/group-name: v-{uid}, volcano.sh/task-spec: w, volcano.sh/task-index: '{index}'}}"
        );
        pod(name, &metadata, &format!("schedulerName: volcano, nodeName: '{node}', {WHOLE}"), "")
    };
    let objects = [job(TIER_1, &[task("w", 2, "")]), member("v-w-1", "v1", 1, "b2"), member("old", "v0", 0, "a0")];
    let planned = plan(&tiers(&[3, 3]), &objects);
    assert_eq!((planned.racks("v"), planned.nodes("v")[1]), ("bb".into(), "b2"));
    assert_has(&plan(&tiers(&[3]), &[member("v-w-0", "v1", 0, "")]).why("v"), "the Job `v` of batch.volcano.sh");
}

#[test]
fn mistakes_in_a_job_are_named() {
    for (spec, tasks, words) in [
        ("minAvailable: 3", vec![task("a", 2, "")], "needs 3 pods, but its tasks have only 2"),
        ("", vec![task("a", 1, ""), task("a", 1, "")], "Two of its tasks"),
        ("", vec![task("a", 1, "minAvailable: 2")], "has only 1 replicas"),
        ("", vec![task("a", 3, "partitionPolicy: {totalPartitions: 2, partitionSize: 2}")], "not 2 partitions of 2"),
        ("", vec![task("a", 1, "dependsOn: {name: [z]}")], "depends on `z`"),
        ("", vec![task("a", 1, "dependsOn: {name: [b]}"), task("b", 1, "dependsOn: {name: [a]}")], "in a circle"),
        ("networkTopology: {mode: firm}", vec![task("a", 1, "")], "the mode `firm`"),
        ("", vec![task("a", 4_000_000_000, "")], "a gang may have 100000"),
    ] {
        let why = plan(&tiers(&[3]), &[job(spec, &tasks)]).why("v");
        assert_has(&why, "malformed: ");
        assert_has(&why, words);
    }
}

#[test]
fn a_group_counts_pods_by_task_and_by_subgroup() {
    let of_task = |name: &str, count| {
        pods(
            name,
            count,
            &format!("annotations: {{scheduling.k8s.io/group-name: g, volcano.sh/task-spec: {name}}}"),
            "",
        )
    };
    let by_task = [of_task("a", 3), of_task("b", 2), vec![group("minMember: 3, minTaskMember: {a: 1, b: 2}")]].concat();
    assert_eq!(roles(&plan(&racks(&[3]), &by_task), "g"), "a:a-- b:aa");

    let policy = format!(
        "minMember: 5, subGroupPolicy: [{{name: tp, labelSelector: {{matchLabels: {{role: gpu}}}}, \
         matchLabelKeys: [part], subGroupSize: 2, minSubGroups: 1, {TIER_1}}}]"
    );
    let part = |at: usize| pods(&format!("p{at}"), 2, &format!("{JOINS}, labels: {{role: gpu, part: '{at}'}}"), "");
    let objects = [part(0), part(1), part(2), pods("router", 1, JOINS, ""), vec![group(&policy)]].concat();
    let placed = plan(&tiers(&[3, 2]), &objects);
    assert_eq!(placed.racks("g").replace('-', "").len(), 5, "{}", placed.why("g"));
    assert!(placed.racks("g").as_bytes()[..6].chunks(2).all(|pair| pair[0] == pair[1]));
    assert_eq!(plan(&tiers(&[3, 1, 1]), &objects).racks("g"), "-------");
    assert_has(&plan(&tiers(&[9]), &[part(0), vec![group(&policy)]].concat()).why("g"), "Only 2 of the 5 pods");
}

#[test]
fn an_owner_states_the_size_of_the_group_that_volcano_would_make() {
    let generated = "annotations: {scheduling.k8s.io/group-name: podgroup-0a1b2c3d-0a1b-0a1b-0a1b-0a1b2c3d4e5f}";
    let with =
        |least: &str| [named_job("j", 4, &format!("scheduling.volcano.sh/group-min-member: '{least}'"), generated)];
    assert_eq!(plan(&racks(&[3]), &with("2")).racks("j"), "aaa-");
    assert_eq!(plan(&racks(&[1]), &with("2")).racks("j"), "----");
    assert_has(&plan(&racks(&[3]), &with("two")).why("j"), "must be a whole number");
}

#[test]
fn the_pods_of_a_job_have_the_labels_that_its_controller_gives_them() {
    for label in ["volcano.sh/job-name: v", "volcano.sh/task-spec: t"] {
        let term = format!("{{topologyKey: kubernetes.io/hostname, labelSelector: {{matchLabels: {{{label}}}}}}}");
        let apart =
            format!("affinity: {{podAntiAffinity: {{requiredDuringSchedulingIgnoredDuringExecution: [{term}]}}}}");
        let task = format!("{{name: t, replicas: 2, template: {{spec: {{containers: [{{}}], {apart}}}}}}}");
        let planned = plan(&tiers(&[2]), &[job("", &[task])]);
        let nodes = Vec::from_iter(planned.find("v").unwrap().members.iter().map(|member| member.node().unwrap()));
        assert_ne!(nodes[0], nodes[1], "{label}");
    }
}
