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
    &placement["spread"]
        .as_array()
        .and_then(|spread| spread.iter().find(|it| it["level"] == "rack"))
        .expect("there is a level")["domains"]
}

#[test]
fn a_split_job_is_priced_and_a_compact_one_is_left_out() {
    let dump = cluster() + &running("split", 4, &["a0", "b0"]) + &running("whole", 4, &["a1", "a2"]);
    let ran = run(&format!("audit -f - -o json {AT}"), &dump);
    let report = ran.json();
    let (job, slowdown) = (&report["jobs"][0], report["jobs"][0]["slowdown"].as_f64().unwrap());
    assert_eq!(json!([ran.status, job["name"], report["compact_jobs"][0]["name"]]), json!([1, "split", "whole"]));
    assert_eq!(
        [racks(job), racks(&job["needs"]), racks(&job["with_closeranks"]), racks(&job["if_restarted"])],
        [2, 1, 1, 1]
    );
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

/// The same nodes, with their racks under a label that nothing knows, and a job in both.
fn unlabelled() -> String {
    cluster().replace("nvidia.com/gpu.clique", "example.com/rack") + &running("split", 4, &["a0", "b0"])
}

fn topology(api: &str, name: &str, label: &str) -> String {
    let spec = json!({"levels": [{"nodeLabel": label}]});
    format!("{}\n", json!({"apiVersion": api, "kind": "Topology", "metadata": {"name": name}, "spec": spec}))
}

#[test]
fn the_only_topology_of_any_dialect_serves_and_one_of_several_can_be_named() {
    let own = topology("closeranks.dev/v1alpha1", "prod", "example.com/rack");
    let kueues = topology("kueue.x-k8s.io/v1beta1", "tas", "example.com/rack");
    let hypernodes = String::from_iter(["a", "b"].map(|rack| {
        let spec = json!({"tier": 1, "members": [{"type": "Node", "selector": {"regexMatch": {"pattern": format!("^{rack}")}}}]});
        let api = "topology.volcano.sh/v1alpha1";
        format!("{}\n", json!({"apiVersion": api, "kind": "HyperNode", "metadata": {"name": rack}, "spec": spec}))
    }));
    for only in [&own, &kueues, &hypernodes] {
        let ran = run("audit - -o json", &(unlabelled() + only));
        assert_eq!(ran.json()["jobs"][0]["spread"][0]["domains"], 2, "{only}");
    }
    let both = unlabelled() + &own + &kueues;
    let unchosen = run("audit -", &both);
    assert!(unchosen.status == 0 && unchosen.out.contains("--topology"), "{}", unchosen.out);
    assert_eq!(run("audit - --topology tas -o json", &both).json()["topology"], "kueue.x-k8s.io/tas");
    assert!(run("audit - --topology other", &both).err.contains("prod, kueue.x-k8s.io/tas"));

    let dump = cluster() + &running("split", 4, &["a0", "b0"]);
    let slowdown = |dump: &str| run("audit - -o json", dump).json()["jobs"][0]["slowdown"].take();
    let on_cliques = topology("kueue.x-k8s.io/v1beta1", "default", "nvidia.com/gpu.clique");
    assert_eq!(slowdown(&(dump.clone() + &on_cliques)), slowdown(&dump));
}

#[test]
fn a_fabric_gives_the_levels_and_a_file_under_the_wrong_flag_is_told_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let file = |name: &str, text: &str| {
        std::fs::write(folder.path().join(name), text).unwrap();
        folder.path().join(name).display().to_string()
    };
    let racks_csv = file("racks.csv", "host,nvlink\na[0-3],a\nb[0-2],b\n");
    let ran = run(&format!("audit - --fabric {racks_csv} -o json"), &unlabelled());
    let job = ran.json()["jobs"][0].take();
    assert_eq!([&job["spread"][0]["domains"], &job["needs"]["spread"][0]["domains"]], [2, 1]);
    assert!(ran.out.contains("lacks 1 node with GPUs, such as b3"), "{}", ran.out);

    let other = file("topology.conf", "SwitchName=s Nodes=x[1-2]\n");
    let log = file("train.log", "a:1:2 [0] NCCL INFO Channel 00/01 : 0 1\na:1:2 [0] NCCL INFO Channel 00/01 : 0 1\n");
    for (arguments, input, expected) in [
        (format!("- --fabric {other}"), unlabelled(), "none of the cluster's nodes"),
        (format!("-f {other}"), String::new(), "after --fabric"),
        (format!("-f {log}"), String::new(), "after --nccl-log"),
        ("-".into(), cluster().replace("\"nvidia.com/gpu\"", "\"cpu\""), "no node has GPUs"),
    ] {
        let ran = run(&format!("audit {arguments}"), &input);
        assert!(ran.status == 2 && ran.err.contains(expected), "{arguments}: {}", ran.err);
    }
}

/// What is printed, on one line.
fn said(arguments: &str, dump: &str) -> String {
    Vec::from_iter(run(format!("audit - {arguments}").trim(), dump).out.split_whitespace()).join(" ")
}

#[test]
fn work_that_is_not_judged_is_named() {
    let job = running("split", 4, &["a0", "b0"]);
    let pods = job.split_once('\n').unwrap().1;
    for (api, kind) in [("acme.io/v1", "MyTrainer"), ("apps/v1", "StatefulSet")] {
        let out = said("", &(cluster() + &pods.replace("batch/v1", api).replace("\"Job\"", &format!("\"{kind}\""))));
        assert!(out.contains(&format!("2 pods with 8 GPUs are in no known job (owner {kind})")), "{out}");
    }
    let queue = job.replace("\"completions\":2", "\"completions\":500").replace("Indexed", "NonIndexed");
    let out = said("", &(cluster() + &queue));
    assert!(out.contains("No known job runs") && out.contains("1 work queue, such as split"), "{out}");
}

#[test]
fn what_is_assumed_is_said() {
    let dump = cluster() + &running("split", 4, &["a0", "b0"]) + &running("whole", 4, &["a1", "a2"]);
    for (arguments, dump, expected) in [
        ("--assume tp=7", dump.clone(), "does not fit the size of 2 jobs, priced as fsdp instead: split, whole"),
        ("--assume tp=7", dump.clone(), "so fsdp on a typical model"),
        ("", dump.clone(), "with tp=8, split would be slowed"),
        ("", dump.replace("NVIDIA-GB200", "Acme-9"), "priced as H100: Acme-9"),
        ("", dump.clone(), "give its time with --now"),
        (AT, dump.clone(), "as at 2030-01-01 10:00 UTC. ~"),
        (AT, dump.clone(), "1 of the 2 jobs that span nodes is spread too wide"),
    ] {
        let out = said(arguments, &dump);
        assert!(out.contains(expected), "{expected}: {out}");
    }
}

#[test]
fn the_report_leads_with_what_was_found_and_defines_only_what_it_shows() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("audit.html");
    let html = |arguments: &str, input: &str| {
        run(&format!("audit {arguments} --html {}", page.display()), input);
        std::fs::read_to_string(&page).unwrap()
    };
    let of_jobs = html("-", &(cluster() + &running("split", 4, &["a0", "b0"])));
    assert!(["Whole racks lost", "standard input", "<dt>Needs"].iter().all(|it| of_jobs.contains(it)));
    let of_log = html("--nccl-log -", "a:1:2 [0] NCCL INFO Using network Socket\n");
    assert!(
        of_log.contains("class=\"problem\"") && of_log.contains("Problems in NCCL") && !of_log.contains("Definitions")
    );
}
