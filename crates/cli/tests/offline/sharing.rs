//! Queues, evictions and reservations in `plan`.

use serde_json::{Value, json};

use crate::support::*;

const PLAN: &str = "plan --now 2026-01-01T12:00:00Z";

fn example(name: &str, format: &str) -> Ran {
    let ran = run(&format!("{PLAN} -o {format} -f examples/{name}.yaml"), "");
    assert_eq!((ran.status, ran.err.as_str()), (1, ""));
    ran
}

fn plan(input: &str) -> Ran {
    run(&format!("{PLAN} -o json -f -"), input)
}

fn queue(name: &str, spec: Value) -> String {
    let object =
        json!({"apiVersion": "closeranks.dev/v1alpha1", "kind": "Queue", "metadata": {"name": name}, "spec": spec});
    format!("{object}\n")
}

/// A pod that takes a whole node, and is unbound if that is empty.
fn pod(name: &str, node: &str, priority: i32, annotations: Value) -> String {
    let containers = json!([{"resources": {"limits": {"nvidia.com/gpu": 4}}}]);
    let spec = json!({"schedulerName": "closeranks", "nodeName": node, "priority": priority, "containers": containers});
    let metadata = json!({"name": name, "annotations": annotations});
    format!("{}\n", json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}))
}

fn has_line(ran: &Ran, words: &str) -> bool {
    ran.out.lines().any(|line| line.split_whitespace().collect::<Vec<_>>().join(" ") == words)
}

#[test]
fn the_queues_example() {
    let ran = example("queues", "json");
    assert_eq!(
        [&ran.workload("vision-3")["queue"], &ran.workload("vision-3")["reason_code"]],
        ["vision", "queue_limit"]
    );
    let gpus = |count: u32| json!({"nvidia.com/gpu": count});
    let vision = json!({
        "name": "vision", "parent": "company", "problem": null, "quota": gpus(16), "limit": gpus(24), "weight": 1.0,
        "used": gpus(24), "borrowed": gpus(8), "wanted": gpus(8), "running": 2, "waiting": 1,
    });
    assert_eq!(ran.json()["queues"].as_array().unwrap().last(), Some(&vision));
    assert!(has_line(&example("queues", "text"), "vision company 16 24 24 8 2 1"));
}

#[test]
fn the_preemption_example() {
    let ran = example("preemption", "json");
    let eviction = |pod: &str, node: &str, minutes: f64| {
        let why = format!(
            "Pod default/{pod} is evicted for Job default/urgent, because it has a lower priority in the same queue."
        );
        json!({
            "namespace": "default", "pod": pod, "workload": pod, "cause": "preempt", "for": "urgent",
            "for_namespace": "default", "whole": true, "why": why,
            "from": node, "to": null, "failure": null, "lost_gpu_hours": 8.0 * minutes / 60.0,
        })
    };
    let expected = [eviction("sweep-1", "r2-a", 125.0), eviction("sweep-2", "r2-b", 20.0)];
    assert_eq!(ran.json()["evictions"], json!(expected));
    assert_eq!(ran.nodes("urgent"), ["r2-a", "r2-b"]);
    assert_eq!([&ran.workload("sweep-1")["state"], &ran.workload("sweep-1")["reason_code"]], ["waiting", "evicted"]);
    assert_eq!(ran.nodes("sweep-1"), [""]);
    assert!(has_line(&example("preemption", "text"), "sweep-1 1 urgent it has a lower priority in the same queue"));
}

#[test]
fn the_reservation_example() {
    let ran = example("reservation", "json");
    let reservation = &ran.json()["reservations"][0];
    assert_eq!([&reservation["name"], &reservation["start"]], ["large", "2026-01-01T14:00:00Z"]);
    assert_eq!(reservation["nodes"], json!(["r1-a", "r1-b", "r1-c", "r1-d"]));
    assert_eq!([&ran.workload("short")["state"], &ran.workload("open-ended")["reason_code"]], ["placed", "reserved"]);
    assert_eq!(ran.workload("large")["expected_start"], "2026-01-01T14:00:00Z");
    assert_eq!(ran.workload("open-ended")["expected_start"], "2026-01-01T20:00:00Z");
    let text = example("reservation", "text").out;
    assert!(text.contains("RESERVED FOR") && text.contains("should start by 2026-01-01 20:00 UTC"), "{text}");
}

#[test]
fn a_gang_that_shrinks_is_running() {
    let elastic = |rank: &str| json!({"closeranks.dev/gang": "wide", "closeranks.dev/gang-size": "1", "closeranks.dev/rank": rank});
    let running = pod("w0", "n0", 0, elastic("0")) + &pod("w1", "n1", 0, elastic("1"));
    let ran = plan(&(node("n0", "r") + &node("n1", "r") + &running + &pod("high", "", 9, json!({}))));
    assert_eq!((ran.status, &ran.workload("wide")["state"]), (0, &json!("running")));
    assert_eq!(
        (ran.nodes("wide"), &ran.json()["evictions"][0]["whole"]),
        (vec!["n0".into(), "".into()], &json!(false))
    );
}

#[test]
fn terminating_pods_are_waited_for_and_other_schedulers_work_is_no_victim() {
    let low = pod("low", "n0", 0, json!({"closeranks.dev/gang": "low", "closeranks.dev/gang-size": "1"}));
    let leaving = low.replace(r#""name":"low""#, r#""name":"low","deletionTimestamp":"2026-01-01T12:00:10Z""#);
    let foreign = low.replace(r#""closeranks""#, r#""volcano""#);
    let cluster = node("n0", "r") + &queue("default", json!({"maxProtection": "preemptible"}));
    for (low, state, evictions) in [(low, "placed", 1), (leaving, "waiting", 0), (foreign, "waiting", 0)] {
        let ran = plan(&(cluster.clone() + &low + &pod("high", "", 9, json!({}))));
        assert_eq!(ran.workload("high")["state"], state, "{low}");
        assert_eq!(ran.json()["evictions"].as_array().unwrap().len(), evictions, "{low}");
    }
}

#[test]
fn a_bad_queue_is_explained_evicts_nothing_and_leaves_others_working() {
    let (one, two) = (json!({"nvidia.com/gpu": 4}), json!({"nvidia.com/gpu": 8}));
    let of = |queue: &str| json!({"closeranks.dev/queue": queue});
    for (bad, code, words) in [
        (queue("bad", json!({"parent": "loop"})) + &queue("loop", json!({"parent": "bad"})), "invalid_queue", "loop"),
        (queue("bad", json!({"quota": two, "limit": one})), "invalid_queue", "limit"),
        (queue("bad", json!({"minRuntime": "10 minuts"})), "invalid_queue", "`10 minuts`"),
        (String::new(), "unknown_queue", "`bad`"),
    ] {
        let cluster = bad.clone() + &queue("good", json!({"quota": two})) + &node("n0", "r") + &node("n1", "r");
        let pods =
            [("runs", "n0", 0, "bad"), ("waits", "", 9, "bad"), ("fits", "", 9, "good"), ("more", "", 9, "good")];
        let ran =
            plan(&(cluster + &pods.map(|(name, node, priority, queue)| pod(name, node, priority, of(queue))).concat()));
        assert_eq!((ran.status, &ran.json()["evictions"]), (1, &json!([])), "{words}");
        assert_eq!([&ran.workload("runs")["state"], &ran.workload("fits")["state"]], ["running", "placed"]);
        assert_eq!(ran.workload("waits")["reason_code"], code);
        assert!(ran.workload("waits")["reason"].as_str().unwrap().contains(words), "{}", ran.out);
        assert!(
            bad.is_empty() || (ran.err.starts_with("warning: <stdin>:1:") && ran.err.contains(words)),
            "{}",
            ran.err
        );
    }
}

#[test]
fn the_queue_definition_has_a_status_and_columns() {
    let list = run("crds -o json", "").json();
    let names: Vec<_> = list["items"].as_array().unwrap().iter().map(|item| &item["spec"]["names"]["kind"]).collect();
    assert_eq!(names, ["Topology", "Queue", "Reservation"]);
    for version in [1, 2].map(|at| &list["items"][at]["spec"]["versions"][0]) {
        let paths =
            version["additionalPrinterColumns"].as_array().unwrap().iter().filter_map(|c| c["jsonPath"].as_str());
        for path in paths.filter(|path| !path.starts_with(".metadata")) {
            let schema = &version["schema"]["openAPIV3Schema"];
            assert!(schema.pointer(&path.replace('.', "/properties/")).is_some(), "{path}");
        }
    }
    assert_eq!(list["items"][1]["spec"]["versions"][0]["subresources"]["status"], json!({}));
}

#[test]
fn a_gang_on_another_topology_than_the_default_keeps_its_reason() {
    let spec = json!({"levels": [{"name": "rack", "nodeLabel": "nvidia.com/gpu.clique"}]});
    let metadata = json!({"name": "other"});
    let topology =
        json!({"apiVersion": "closeranks.dev/v1alpha1", "kind": "Topology", "metadata": metadata, "spec": spec});
    let job = job("large", 2, json!({"closeranks.dev/topology": "other"}));
    let report = run("plan -f - -o json", &format!("{topology}\n{}{job}", node("n0", "a"))).json();
    assert_eq!(report["workloads"][0]["state"], "waiting");
    assert!(report["workloads"][0]["reason"].as_str().unwrap().contains("It needs 2 pods"));
}
