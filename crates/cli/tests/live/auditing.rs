//! `audit` on a cluster that the real kube-scheduler has filled.

use std::collections::BTreeSet;

use closeranks_lab::{KubeScheduler, Proxy};
use serde_json::Value;

use crate::stage::{Stage, project_file, racks};
use crate::user::{ask, kubectl};
use crate::workloads::job;

#[test]
fn the_jobs_that_kube_scheduler_splits_are_found_by_a_viewer() {
    let stage = Stage::new(&[("east", &[4; 6])]);
    let _kube_scheduler = KubeScheduler::spawn(&stage.cluster, &[]).unwrap();
    // It chooses among equal nodes at random. The odds that it keeps all five jobs whole are below one in a billion.
    let mut split = BTreeSet::new();
    for name in ["a", "b", "c", "d", "e"] {
        stage.run(&job(name, 4, "east").scheduler("default-scheduler").build());
        split.extend((racks(&stage.nodes(name)).len() > 1).then_some(name));
    }
    assert!(!split.is_empty());

    stage.cluster.kubectl(&["apply", "-f", &project_file("deploy/viewer.yaml")]).unwrap();
    kubectl(&stage, "create serviceaccount viewer");
    kubectl(&stage, "create clusterrolebinding viewer --clusterrole closeranks-viewer --serviceaccount default:viewer");
    let token = stage.cluster.token_for("default", "viewer").unwrap();
    let proxy = Proxy::start_with_token(&stage.cluster, &token).unwrap();
    let (status, text) = stage.cluster.wait_for_some("the role to take effect", || {
        Some(ask(&stage, proxy.kubeconfig(), "audit -o json")).filter(|(status, _)| *status != 2)
    });
    assert!(proxy.requests().iter().all(|request| request.method == "GET"));

    let report: Value = serde_json::from_str(&text).unwrap();
    let jobs = report["jobs"].as_array().unwrap();
    assert_eq!((status, BTreeSet::from_iter(jobs.iter().map(|job| job["name"].as_str().unwrap()))), (1, split));
    let racks_of = |placement: &Value| {
        placement["spread"].as_array().unwrap().iter().find(|it| it["level"] == "rack").unwrap()["domains"].clone()
    };
    for job in jobs {
        assert_eq!(racks_of(job), racks(&stage.nodes(job["name"].as_str().unwrap())).len());
        assert_eq!([racks_of(&job["needs"]), racks_of(&job["with_closeranks"])], [1, 1]);
    }
    assert_eq!(report["fragmentation"]["racks"]["possible"], 1);

    let dump = stage.cluster.kubectl(&["get", "nodes,pods,jobs,topologies", "-A", "-o", "json"]).unwrap();
    std::fs::write(stage.cluster.dir().join("dump.json"), dump).unwrap();
    let from_dump = format!("audit -f dump.json -o json --now {}", report["now"].as_str().unwrap());
    let again: Value = serde_json::from_str(&ask(&stage, proxy.kubeconfig(), &from_dump).1).unwrap();
    assert_eq!(again["fragmentation"], report["fragmentation"]);
    assert_eq!(again["jobs"].as_array().unwrap().len(), jobs.len());
}
