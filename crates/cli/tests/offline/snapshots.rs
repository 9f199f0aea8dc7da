//! Replaying snapshots. Taking one needs a cluster, and is tested with the live tests.

use std::path::{Path, PathBuf};

use closeranks_documents::{Document, read_path};
use closeranks_manifests::{Kind, Reader, Scope};
use serde_json::{Value, json};

use crate::support::*;

const NOON: &str = "2026-01-01T12:00:00Z";

fn redacted(path: &Path) -> Vec<Value> {
    let (mut reader, mut objects) = (Reader::new(Scope::Files), Vec::new());
    let mut keep = |document: Document| {
        let kind = Kind::find(document.api_version(), document.kind()).expect("the examples have only known kinds");
        document.parse(&mut Vec::new()).map(|object| objects.push(reader.redact(kind, object)))
    };
    read_path(path, &mut keep).expect("the example is readable");
    objects
}

#[test]
fn redacting_changes_no_examples_plan() {
    let folder = PathBuf::from(concat!(env!("CARGO_MANIFEST_DIR"), "/../../examples"));
    let examples = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let examples = Vec::from_iter(examples.filter(|path| path.is_file()));
    assert!(examples.len() >= 10);
    for path in examples {
        let kept = json!(redacted(&path)).to_string();
        assert!(!kept.contains("\"image\""), "{kept}");
        let [whole, cut] = [std::fs::read_to_string(&path).unwrap(), kept].map(|text| {
            let mut report = run(&format!("plan -o json --now {NOON} -f -"), &text).json();
            report["workloads"].as_array_mut().unwrap().iter_mut().for_each(|it| it["source"] = Value::Null);
            report
        });
        assert_eq!(cut, whole, "{}", path.display());
    }
}

/// Version 1, as it must always be read. One node, on which `low` runs, and for which `high` and `other` wait.
fn snapshot() -> Value {
    let pod = |name: &str, scheduler: &str, priority: i32, node: &str| {
        let containers = json!([{"name": "main", "resources": {"limits": {"nvidia.com/gpu": "4"}}}]);
        let spec =
            json!({"containers": containers, "schedulerName": scheduler, "priority": priority, "nodeName": node});
        let metadata = json!({"name": name, "namespace": "team", "creationTimestamp": "2026-01-01T11:00:00Z"});
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
    };
    let status = json!({"allocatable": {"nvidia.com/gpu": "4", "pods": "110"}});
    let node = json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": "n0"}, "status": status});
    json!({
        "apiVersion": "closeranks.dev/v1alpha1", "kind": "Snapshot", "version": 1, "release": "0.1.0", "time": NOON,
        "namespace": "team", "serving": ["--scheduler-name=ours"], "settings": ["--reserve-after=never", "--no-preemption"],
        "kinds": [], "missing": [],
        "objects": [node, pod("low", "ours", 0, "n0"), pod("high", "ours", 9, ""), pod("other", "theirs", 0, "")],
    })
}

fn replay(arguments: &str, change: impl FnOnce(&mut Value)) -> Ran {
    let mut snapshot = snapshot();
    change(&mut snapshot);
    run(&format!("{arguments} -f -"), &snapshot.to_string())
}

#[test]
fn a_snapshot_brings_its_time_names_and_settings_and_flags_go_before_them() {
    let plan = replay("plan -o json", |_| {});
    assert_eq!((plan.status, plan.workload("high")["state"].as_str()), (1, Some("waiting")), "{}", plan.err);
    assert_eq!(plan.json()["reservations"], json!([]));
    assert!(!plan.out.contains("\"other\""));
    assert_eq!(replay("plan -o json", |it| it["settings"] = json!([])).nodes("high"), ["n0"]);
    let reserving = replay("plan -o json --reserve-after 1m", |_| {}).json();
    assert_eq!(
        (&reserving["reservations"][0]["since"], &reserving["evictions"]),
        (&json!("2026-01-01T11:01:00Z"), &json!([]))
    );
    assert_eq!(replay("plan -o json --scheduler-name theirs", |_| {}).workload("other")["state"], "waiting");

    assert_eq!(replay("why high -o json", |_| {}).json()["now"], NOON);
    assert_eq!(replay("why high -o json --now 2026-02-01T00:00:00Z", |_| {}).json()["now"], "2026-02-01T00:00:00Z");
    assert_eq!(replay("why other -o json", |_| {}).json()["state"], "foreign");
    assert_eq!(replay("status -o json", |_| {}).json()["waiting"][0]["name"], "high");
    assert!(replay("status", |it| it["missing"] = json!(["rayjobs.ray.io"])).err.contains("lacks rayjobs.ray.io"));
}

#[test]
fn other_files_are_laid_over_a_snapshot() {
    let ran = replay("plan -o json -f examples/cluster/rack-job.yaml", |_| {});
    let workloads = &ran.json()["workloads"];
    assert_eq!((workloads.as_array().unwrap().len(), &workloads[0]["namespace"]), (1, &json!("team")));
}

#[test]
fn what_cannot_be_replayed_is_refused() {
    let text = snapshot().to_string();
    for (ran, complaint) in [
        (replay("plan", |it| (it["version"], it["time"]) = (json!(2), json!({}))), "is of version 2"),
        (replay("plan", |it| it["settings"] = json!(["--warp=9"])), "--warp"),
        (replay("plan", |it| it["objects"][1]["kind"] = json!("Pood")), "objects[1] is of no kind"),
        (run("plan -f -", &text[..text.len() - 9]), "this snapshot cannot be read"),
        (replay("plan --live", |_| {}), "cannot be used with --live"),
        (replay("status -f examples/queues.yaml", |_| {}), "cannot be used with other files"),
        (replay("lint", |_| {}), "only `plan`, `why` and `status` replay a snapshot"),
        (run("plan --scheduler-name x -f examples/queues.yaml", ""), "needs --live, or a snapshot"),
        (run("status --scheduler-name x -f examples/queues.yaml", ""), "cannot be used with files"),
    ] {
        assert!(ran.status == 2 && ran.err.contains(complaint), "{complaint:?} is not in: {}", ran.err);
    }
}
