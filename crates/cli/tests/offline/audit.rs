//! `closeranks audit`, on dumps.

use serde_json::{Value, json};

use crate::support::{node, run};

const AT: &str = "--now 2030-01-01T10:00:00Z";

/// Racks `a` and `b` of four GB200 nodes.
fn cluster() -> String {
    let nodes = ["a", "b"].into_iter().flat_map(|rack| (0..4).map(move |n| node(&format!("{rack}{n}"), rack)));
    String::from_iter(nodes).replace("\"labels\":{", "\"labels\":{\"nvidia.com/gpu.product\":\"NVIDIA-GB200\",")
}

/// A Job of another scheduler that has run for ten hours.
fn running(name: &str, gpus: u32, nodes: &[&str]) -> String {
    let spec = json!({"containers": [{"resources": {"limits": {"nvidia.com/gpu": gpus}}}]});
    let job = json!({
        "apiVersion": "batch/v1", "kind": "Job", "metadata": {"name": name, "uid": name},
        "spec": {"parallelism": nodes.len(), "completions": nodes.len(), "completionMode": "Indexed", "template": {"spec": spec}},
    });
    let pod = |(index, node): (usize, &&str)| {
        let owner = json!({"apiVersion": "batch/v1", "kind": "Job", "name": name, "uid": name, "controller": true});
        let index = json!({"batch.kubernetes.io/job-completion-index": index.to_string()});
        let mut spec = spec.clone();
        spec["nodeName"] = json!(node);
        json!({
            "apiVersion": "v1", "kind": "Pod", "spec": spec, "status": {"phase": "Running", "startTime": "2030-01-01T00:00:00Z"},
            "metadata": {"name": format!("{name}-{node}"), "ownerReferences": [owner], "labels": index, "annotations": index},
        })
    };
    [job].into_iter().chain(nodes.iter().enumerate().map(pod)).map(|object| format!("{object}\n")).collect()
}

fn racks(placement: &Value) -> &Value {
    &placement["spread"].as_array().and_then(|spread| spread.iter().find(|it| it["level"] == "rack")).expect("there is a level")["domains"]
}

#[test]
fn a_split_job_is_priced_and_a_compact_one_is_left_out() {
    let dump = cluster() + &running("split", 4, &["a0", "b0"]) + &running("whole", 4, &["a1", "a2"]);
    let ran = run(&format!("audit -f - -o json {AT}"), &dump);
    let report = ran.json();
    let (job, slowdown) = (&report["jobs"][0], report["jobs"][0]["slowdown"].as_f64().unwrap());
    assert_eq!(json!([ran.status, job["name"], report["compact_jobs"][0]["name"]]), json!([1, "split", "whole"]));
    assert_eq!([racks(job), racks(&job["needs"]), racks(&job["with_closeranks"]), racks(&job["if_restarted"])], [2, 1, 1, 1]);
    assert!(slowdown > 1.0);
    assert!((report["wasted_gpu_hours"].as_f64().unwrap() - 80.0 * (1.0 - 1.0 / slowdown)).abs() < 1e-6);
    let racks = &report["fragmentation"]["racks"];
    assert_eq!([&racks["free"], &racks["lost"], &racks["free_with_closeranks"]], [0, 1, 1]);

    let fine = run("audit -f -", &(cluster() + &running("whole", 4, &["a1", "a2"])));
    assert_eq!(fine.status, 0, "{}", fine.out);
}

#[test]
fn scattered_small_jobs_cost_whole_nodes() {
    let jobs = String::from_iter(["a0", "a1", "b0", "b1"].map(|node| running(&format!("on-{node}"), 1, &[node])));
    let nodes = run("audit -f - -o json", &(cluster() + &jobs)).json()["fragmentation"]["nodes"].take();
    assert_eq!([&nodes["free"], &nodes["possible"], &nodes["lost"], &nodes["free_with_closeranks"]], [4, 7, 3, 7]);
}

#[test]
fn names_stay_text_in_the_report() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("audit.html");
    let dump = cluster() + &running("<script>alert(1)</script>", 4, &["a0", "b0"]);
    assert_eq!(run(&format!("audit -f - --html {}", page.display()), &dump).status, 1);
    let page = std::fs::read_to_string(page).unwrap();
    assert!(page.contains("&lt;script&gt;alert(1)") && !page.contains("<script>alert"));
}
