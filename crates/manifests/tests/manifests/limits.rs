//! Manifests that would keep the scheduler busy, or fill its memory, are refused or cost little.

use closeranks_manifests::{Index, Kind, Reader, Scope};
use serde_json::json;

use crate::support::{WHOLE, assert_has, job, object, plan, pod, racks};

const REQUIRED: &str = "requiredDuringSchedulingIgnoredDuringExecution";
const RACK: &str = "nvidia.com/gpu.clique";

fn many(count: usize, item: impl Fn(usize) -> String) -> String {
    Vec::from_iter((1..=count).map(item)).join(", ")
}

fn repelling(terms: usize) -> String {
    let term = |at| {
        let test = format!("{{key: k{at}, operator: DoesNotExist}}");
        format!("{{topologyKey: {RACK}, labelSelector: {{matchExpressions: [{test}]}}}}")
    };
    format!("{WHOLE}, affinity: {{podAntiAffinity: {{{REQUIRED}: [{}]}}}}", many(terms, term))
}

#[test]
fn a_pod_over_a_limit_is_invalid_and_troubles_no_other() {
    let list =
        |field: &str, count, item: &dyn Fn(usize) -> String| format!("{WHOLE}, {field}: [{}]", many(count, item));
    let selector = format!("{{matchLabels: {{{}}}}}", many(1024, |at| format!("k{at}: v")));
    let resources = many(65, |at| format!("example.com/r{at}: 1"));
    for (spec, complaint) in [
        (format!("containers: [{{resources: {{limits: {{{resources}}}}}}}]"), "65 kinds of resource"),
        (format!("{WHOLE}, nodeSelector: {{{}}}", many(4097, |at| format!("k{at}: v"))), "4097 tests"),
        (list("tolerations", 1025, &|at| format!("{{key: k{at}}}")), "1025 tolerations"),
        (repelling(65), "65 terms"),
        (list("topologySpreadConstraints", 1, &|_| format!("{{labelSelector: {selector}}}")), "1025 keys and values"),
        (format!("containers: [{{ports: [{}]}}]", many(1025, |at| format!("{{hostPort: {at}}}"))), "1025 host ports"),
        (list("volumes", 257, &|at| format!("{{gcePersistentDisk: {{pdName: d{at}}}}}")), "257 persistent volumes"),
        (list("resourceClaims", 33, &|at| format!("{{name: c{at}, resourceClaimName: c}}")), "33 resource claims"),
    ] {
        let objects = [job("", "", &spec, ""), pod("bare", "", &spec, ""), pod("other", "", WHOLE, "")];
        let planned = plan(&racks(&[1]), &objects);
        for name in ["j", "bare"] {
            assert_has(&planned.why(name), &format!("malformed: One of its pods has {complaint}"));
        }
        assert_eq!(planned.nodes("other"), ["a0"]);
    }
}

#[test]
fn a_running_pod_over_a_limit_still_takes_room_and_repels() {
    let running = pod("runs", "", &format!("nodeName: a0, {}", repelling(5000)), "");
    assert_eq!(plan(&racks(&[2, 3]), &[running, pod("other", "", WHOLE, "")]).racks("other"), "b");
}

#[test]
fn many_pods_of_a_long_template_are_refused() {
    let spec = format!("{WHOLE}, tolerations: [{}]", many(1000, |at| format!("{{key: k{at}}}")));
    let planned = plan(&racks(&[1]), &[job("", "parallelism: 100000,", &spec, "")]);
    assert_has(&planned.why("j"), "in all, and a workload may have 10000000");
}

#[test]
fn a_leader_worker_set_is_limited_as_a_whole() {
    for (replicas, size, level, complaint) in [
        (10_000, 100_000, "", "1000000000 pods in all its groups"),
        (257, 2, RACK, "257 groups or subgroups with an exclusive topology"),
    ] {
        let template = json!({"spec": {"schedulerName": "closeranks"}});
        let annotations = json!({"leaderworkerset.sigs.k8s.io/exclusive-topology": level});
        let spec = json!({"replicas": replicas, "leaderWorkerTemplate": {"size": size, "workerTemplate": template}});
        let set = json!({"metadata": {"name": "l", "annotations": annotations}, "spec": spec});
        let scope = Scope::cluster(vec!["closeranks".into()]);
        let mut index = Index::new(scope.clone());
        index.apply(Reader::new(scope).read_json(Kind::LeaderWorkerSet, &set.to_string()).unwrap());
        index.cycle();
        let gangs = Vec::from_iter(index.world().gangs());
        assert_eq!((gangs.len(), gangs[0].members.len()), (1, 0));
        assert_has(&gangs[0].blocked.as_ref().unwrap().to_string(), complaint);
    }
}

fn exclusive_set(name: &str, jobs: usize) -> String {
    let exclusive = format!("annotations: {{alpha.jobset.sigs.k8s.io/exclusive-topology: {RACK}}}");
    let template = format!("{{spec: {{template: {{spec: {{{WHOLE}}}}}}}}}");
    let spec = format!("spec: {{replicatedJobs: [{{name: w, replicas: {jobs}, template: {template}}}]}}");
    object("jobset.x-k8s.io/v1alpha2", "JobSet", name, &exclusive, &spec)
}

#[test]
fn exclusive_jobs_do_not_count_against_one_anothers_rules() {
    let node =
        |at: usize| crate::support::node(&format!("r{}-{}", at / 2, at % 2), &format!("{RACK}: r{}", at / 2), "");
    let nodes = Vec::from_iter((0..2 * 72).map(node));
    let sets = [exclusive_set("a", 70), exclusive_set("b", 2), exclusive_set("c", 1), exclusive_set("d", 129)];
    let planned = plan(&nodes, &sets);
    let placed = [planned.nodes("a"), planned.nodes("b"), planned.nodes("c")].concat();
    let mut racks = Vec::from_iter(placed.iter().filter(|node| **node != "-").map(|node| node.split('-').next()));
    let count = racks.len();
    racks.sort();
    racks.dedup();
    assert!(count >= 71 && racks.len() == count, "{placed:?}: {}", planned.why("a"));
    assert_has(&planned.why("d"), "At most 128 Jobs");
}

fn claiming(requests: &str, claims: usize) -> Vec<String> {
    let device = |at| format!("{{name: g{at}, attributes: {{serial: {{int: {at}}}}}}}");
    let slice = format!("spec: {{driver: d.io, nodeName: a0, pool: {{name: a0}}, devices: [{}]}}", many(1200, device));
    let claims = many(claims, |at| format!("{{name: c{at}, resourceClaimTemplateName: t}}"));
    let template = format!("spec: {{spec: {{devices: {{requests: [{requests}]}}}}}}");
    vec![
        object("resource.k8s.io/v1", "DeviceClass", "gpu", "", "spec: {}"),
        object("resource.k8s.io/v1", "ResourceSlice", "a0", "", &slice),
        object("resource.k8s.io/v1", "ResourceClaimTemplate", "t", "", &template),
        job("", "", &format!("containers: [{{name: main}}], resourceClaims: [{claims}]"), ""),
    ]
}

#[test]
fn requests_for_devices_are_limited_in_number_and_in_cost() {
    let plain = many(5, |at| format!("{{name: r{at}, exactly: {{deviceClassName: gpu}}}}"));
    assert_has(&plan(&racks(&[1]), &claiming(&plain, 13)).why("j"), "65 requests for devices");

    // Each costs as much as one device may, and reads what no two devices share.
    let test = "device.attributes['d.io'].serial > 0 && 'a'.matches('a')";
    let costly = format!("{{cel: {{expression: \"[{}].all(n, {test})\"}}}}", many(45, |at| at.to_string()));
    let request = format!("{{name: r, exactly: {{deviceClassName: gpu, selectors: [{costly}]}}}}");
    assert_has(&plan(&racks(&[1]), &claiming(&request, 1)).why("j"), "take too many steps over all");
}

#[test]
fn a_subgroup_for_every_pod_is_planned() {
    let partitions = "partitionPolicy: {totalPartitions: 20000, partitionSize: 1, minPartitions: 2}";
    let task = format!("{{name: w, replicas: 20000, {partitions}, template: {{spec: {{{WHOLE}}}}}}}");
    let spec = format!("spec: {{minAvailable: 2, tasks: [{task}]}}");
    let planned = plan(&racks(&[400]), &[object("batch.volcano.sh/v1alpha1", "Job", "j", "", &spec)]);
    assert_eq!(planned.nodes("j").iter().filter(|node| **node != "-").count(), 400);
}
