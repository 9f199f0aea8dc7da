//! `why`, `status` and `plan --live` against a real API server, as users with more and fewer rights.

use closeranks_lab::programs::Program;
use closeranks_lab::{Proxy, objects};
use serde_json::{Value, json};

use crate::stage::{BINARY, Stage, project_file};
use crate::user::{ask, assert_says, kubectl, run};
use crate::workloads::{job, rack_job};

/// Every pod with its node, and every Job.
fn objects_now(stage: &Stage) -> Vec<Value> {
    let list = |path: &str| stage.cluster.api().list(path).expect("the administrator may list");
    let objects = ["/api/v1/pods", "/apis/batch/v1/jobs"].into_iter().flat_map(list);
    objects.map(|object| json!([object["metadata"]["name"], object["spec"]["nodeName"]])).collect()
}

#[test]
fn a_viewer_is_told_everything_and_writes_nothing() {
    let stage = Stage::new(&[("east", &[2, 1])]);
    stage.create(&objects::priority_class("urgent", 100));
    stage.create(&job("runs", 2, "east").annotation("closeranks.dev/required", "rack").build());
    stage.cluster.wait_for("the pods of runs", || stage.pods("runs").len() == 2);
    stage.cluster.kubectl(&["apply", "-f", &project_file("deploy/viewer.yaml")]).unwrap();
    kubectl(&stage, "create serviceaccount viewer");
    kubectl(&stage, "create clusterrolebinding viewer --clusterrole closeranks-viewer --serviceaccount default:viewer");
    let proxy =
        Proxy::start_with_token(&stage.cluster, &stage.cluster.token_for("default", "viewer").unwrap()).unwrap();
    let viewer = |arguments: &str| ask(&stage, proxy.kubeconfig(), arguments);
    stage.cluster.wait_for("the role to take effect", || viewer("status").0 != 2);

    assert_says(viewer("why runs"), 1, &["could start now", "rack east0", "check that `closeranks run` is running"]);
    let mut scheduler = stage.scheduler().start().unwrap();
    stage.expect_in_rack("runs", 2, "east0");
    stage.create(&rack_job("waits", 2, "east"));
    stage.wait_until_told("waits", 2, "in one rack");
    scheduler.kill();

    let before = objects_now(&stage);
    assert_says(viewer("why runs"), 0, &["Job default/runs is running.", "rack east0"]);
    assert_says(
        viewer(&format!("why {}", stage.pods("waits")[0].name)),
        1,
        &["In the way:", "runs default 0 16 unknown"],
    );
    assert_says(viewer("status"), 1, &["east0 2 0 2 0 0 0/16 ##", "no room for 2 pods in one rack"]);
    let write = |name: &str, object: Value| std::fs::write(stage.cluster.dir().join(name), object.to_string()).unwrap();
    write("small.json", job("small", 1, "east").build());
    write("urgent.json", job("urgent", 3, "east").pod_field("priorityClassName", "urgent").build());
    assert_says(viewer("plan --live -f small.json"), 0, &["1 workload: 1 placed."]);
    let (_, report) = viewer("plan --live -f urgent.json -o json");
    let report: Value = serde_json::from_str(&report).unwrap();
    assert_eq!([&report["workloads"][0]["state"], &report["evictions"][1]["workload"]], ["placed", "runs"]);

    assert_eq!(objects_now(&stage), before);
    let requests = proxy.requests();
    assert!(!requests.is_empty() && requests.iter().all(|request| request.method == "GET" && !request.is_watch()));
}

#[test]
fn a_user_of_one_namespace_gets_the_schedulers_reason_through_kubectl() {
    let stage = Stage::new(&[("east", &[1, 1])]);
    let _scheduler = stage.scheduler().start().unwrap();
    stage.create_all(&[rack_job("waits", 2, "east"), rack_job("runs", 1, "east")]);
    let told = stage.wait_until_told("waits", 2, "in one rack");
    let nodes = stage.wait_until_bound("runs", 1);
    kubectl(&stage, "create serviceaccount user");
    kubectl(&stage, "create role user --verb list --resource pods,jobs");
    kubectl(&stage, "create rolebinding user --role user --serviceaccount default:user");
    let (folder, kubeconfig) = (stage.cluster.dir(), stage.cluster.kubeconfig_for("default", "user").unwrap());
    std::os::unix::fs::symlink(BINARY, folder.join("kubectl-closeranks")).unwrap();
    let user = |arguments: &str| {
        run(&Program::Kubectl.path().unwrap(), &kubeconfig, &format!("closeranks {arguments}"), folder)
    };
    stage.cluster.wait_for("the role to take effect", || user("why runs").0 == 0);

    let first_words = told["message"].as_str().unwrap().split(", and").next().unwrap();
    assert_says(
        user("why waits"),
        1,
        &[first_words, "you may not list these across the cluster: nodes, pods, jobs.batch"],
    );
    assert_says(user("why job/runs"), 0, &["is running", &nodes[0]]);
    assert!(!user("why waits").1.contains("jobsets"), "a kind that is not installed is not lacking");
    assert_says(user("why waits -n kube-system"), 2, &["you may not list pods in namespace kube-system"]);
    assert_says(user("status"), 2, &["you may not list", "`kubectl closeranks why WORKLOAD` works without"]);
    assert_says(user("plan --live"), 2, &["you may not list"]);
    assert_says(user("--help"), 0, &["Usage: kubectl closeranks"]);

    // The same user through a credential plugin, and then with a token that is no good.
    let mut config: Value = serde_json::from_str(&std::fs::read_to_string(&kubeconfig).unwrap()).unwrap();
    let (version, token) = ("client.authentication.k8s.io/v1", config["users"][0]["user"]["token"].clone());
    for (token, status, words) in [(token, 0, "is running"), (json!("stale"), 2, "does not accept your credentials")] {
        let credential = json!({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}});
        let exec = json!({"apiVersion": version, "command": "echo", "args": [credential.to_string()], "interactiveMode": "Never"});
        config["users"][0]["user"] = json!({"exec": exec});
        std::fs::write(&kubeconfig, config.to_string()).unwrap();
        assert_says(ask(&stage, &kubeconfig, "why runs"), status, &[words]);
    }
}

#[test]
fn an_eviction_that_is_under_way_is_seen_from_both_sides() {
    let stage = Stage::new(&[("east", &[2])]);
    let _scheduler = stage.scheduler().start().unwrap();
    let admin = |arguments: &str| ask(&stage, stage.cluster.kubeconfig(), arguments);
    stage.create_all(&[objects::priority_class("urgent", 100), job("low", 2, "east").build()]);
    stage.wait_until_bound("low", 2);
    let slow = stage.pods("low").remove(0);
    stage.cluster.kubelet().linger(&slow);
    stage.create(&job("high", 2, "east").pod_field("priorityClassName", "urgent").build());
    stage.wait_until_told("high", 2, "held for it");
    let is_leaving = || stage.cluster.pods().matching(|pod| pod.name == slow.name && pod.terminating).len() == 1;
    stage.cluster.wait_for("the victim to be leaving", is_leaving);
    stage.cluster.wait_for("all its pods to be leaving", || stage.nodes("low").is_empty());

    assert_says(admin("why high"), 1, &["Its nodes are held for it", "Making room: on 2 nodes"]);
    assert_says(admin("why low"), 1, &["Last eviction:", "make room for Job default/high", "still stopping"]);
    assert_says(admin("status"), 1, &["east0 2 0 0 2 0", "room is being made"]);
    stage.cluster.kubelet().let_go(&slow);
    stage.wait_until_bound("high", 2);
    assert_says(admin("why high"), 0, &["is running"]);
}

#[test]
fn lint_points_at_the_field_of_a_live_object_whatever_scheduler_it_names() {
    let stage = Stage::new(&[("east", &[2])]);
    stage.create(&rack_job("sound", 2, "east"));
    let viewer = stage.cluster.kubeconfig();
    assert_says(ask(&stage, viewer, "lint --live"), 0, &["No findings"]);
    stage.create(&rack_job("large", 3, "east"));
    stage.create(
        &job("astray", 2, "east").annotation("closeranks.dev/required", "rack").scheduler("default-scheduler").build(),
    );
    let astray = "Job default/astray: spec.template.spec.schedulerName: its pods go to `default-scheduler`";
    let large = "Job default/large: metadata.annotations[closeranks.dev/required]: even on an empty cluster";
    assert_says(ask(&stage, viewer, "lint --live"), 1, &[astray, large, "2 findings"]);
    assert_says(ask(&stage, viewer, "lint --live -n kube-system"), 0, &["No findings"]);
    std::fs::write(stage.cluster.dir().join("new.json"), format!("{:#}", rack_job("new", 5, "east"))).unwrap();
    assert_says(ask(&stage, viewer, "lint --live -f new.json"), 1, &["new.json:", "at most 2 pods", "1 finding."]);
}
