//! A snapshot of a real cluster gives the answers that the cluster gave, and none of its secrets.

use std::process::Command;

use serde_json::{Value, json};

use crate::stage::{BINARY, Stage};
use crate::user::{ask, assert_says};
use crate::workloads::{REQUIRED, foreign_pod, job, pod};

const SECRET: &str = "hunter2";
const FLAGS: &str =
    "--scheduler-name ours --claim-kueue=team --reserve-after 1s --no-preemption --failure-condition Hot";

/// With a secret wherever people put one. kubectl adds a copy of them all in an annotation.
fn apply_with_secrets(stage: &Stage, mut object: Value) {
    let is_pod = object["kind"] == "Pod";
    let pod = if is_pod { &mut object } else { &mut object["spec"]["template"] };
    pod["metadata"]["annotations"]["example.com/token"] = SECRET.into();
    pod["spec"]["imagePullSecrets"] = json!([{"name": SECRET}]);
    pod["spec"]["volumes"] = json!([{"name": SECRET, "secret": {"secretName": SECRET}}]);
    let container = &mut pod["spec"]["containers"][0];
    (container["image"], container["command"], container["args"]) = (json!(SECRET), json!([SECRET]), json!([SECRET]));
    container["env"] = json!([{"name": "TOKEN", "value": SECRET}]);
    let file = stage.cluster.dir().join("object.json");
    std::fs::write(&file, object.to_string()).expect("the folder is writable");
    stage.cluster.kubectl(&["apply", "-f", &file.to_string_lossy()]).expect("the object is valid");
}

#[test]
fn a_snapshot_replays_to_the_clusters_answers_and_has_no_secret() {
    let stage = Stage::new(&[("east", &[4]), ("west", &[1])]);
    let spec = json!({"quota": {"nvidia.com/gpu": 32}});
    let metadata = json!({"name": "research"});
    stage
        .create(&json!({"apiVersion": "closeranks.dev/v1alpha1", "kind": "Queue", "metadata": metadata, "spec": spec}));
    let ours = |name, pods| job(name, pods, "east").scheduler("ours").annotation("closeranks.dev/queue", "research");
    let mut scheduler = stage.scheduler().args(["--scheduler-name", "ours", "--reserve-after", "1s"]).start().unwrap();
    apply_with_secrets(&stage, ours("long", 2).annotation("closeranks.dev/max-runtime", "2h").build());
    stage.wait_until_bound("long", 2);
    apply_with_secrets(&stage, ours("large", 4).annotation(REQUIRED, "rack").build());
    stage.wait_until_told("large", 4, "It has reserved 4 nodes");
    stage.cluster.wait_for("the reservation", || !stage.reservations().is_empty());
    scheduler.kill();

    let west = closeranks_lab::objects::Rack::new("west0", 1).nodes()[0]["metadata"]["name"].take();
    apply_with_secrets(&stage, foreign_pod("theirs", 4, west.as_str().unwrap()));
    apply_with_secrets(&stage, pod("unserved", 1, "west").scheduler("nobody").build());
    apply_with_secrets(&stage, pod("fits", 4, "west").scheduler("ours").build());
    stage.create_all(&closeranks_lab::objects::Rack::new("hot", 1).nodes());
    let hot = json!({"conditions": [{"type": "Ready", "status": "True"}, {"type": "Hot", "status": "True"}]});
    stage.cluster.api().patch_status("/api/v1/nodes/hot-00", &hot).unwrap();
    stage.create(&ours("endless", 1).build());
    stage.cluster.wait_for("the pod of endless", || stage.pods("endless").len() == 1);

    let kubeconfig = stage.cluster.kubeconfig();
    let taken =
        Command::new(BINARY).arg("snapshot").args(FLAGS.split(' ')).env("KUBECONFIG", kubeconfig).output().unwrap();
    let text = String::from_utf8(taken.stdout).unwrap();
    assert!(taken.status.success(), "{}", String::from_utf8_lossy(&taken.stderr));
    for word in [SECRET, "last-applied-configuration", "managedFields", "\"env\"", "\"image\"", "kube-api-access"] {
        assert!(!text.contains(word), "it has {word}: {text}");
    }
    let snapshot: Value = serde_json::from_str(&text).unwrap();
    assert_eq!(snapshot["serving"], json!(["--scheduler-name=ours", "--claim-kueue=team"]));
    let now = snapshot["time"].as_str().unwrap();
    std::fs::write(stage.cluster.dir().join("snapshot.json"), &text).unwrap();
    std::fs::write(stage.cluster.dir().join("new.json"), ours("new", 1).build().to_string()).unwrap();

    let replay =
        |question: &str| ask(&stage, &stage.cluster.dir().join("no-cluster"), &format!("{question} -f snapshot.json"));
    let total = |flags: &str| {
        serde_json::from_str::<Value>(&replay(&format!("status -o json{flags}")).1).unwrap()["total"].take()
    };
    assert_eq!([&total("")["down"], &total(" --failure-condition none")["down"]], [1, 0]);
    for question in ["plan", "plan -f new.json", "status", "why large", "why endless", "why long", "why unserved"] {
        let live = if question.starts_with("plan") { " --live" } else { "" };
        let answer = ask(&stage, kubeconfig, &format!("{question}{live} -o json {FLAGS} --now {now}"));
        assert_ne!(answer.0, 2, "{}", answer.1);
        assert_eq!(replay(&format!("{question} -o json")), answer, "{question}");
    }
    assert_says(replay("why endless"), 1, &["reserved for Job default/large", "research"]);
    assert_says(replay("why fits"), 1, &["could start now"]);
    assert_says(replay("why unserved"), 1, &["the scheduler `nobody`"]);
}
