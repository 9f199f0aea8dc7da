//! For seeded random pods and nodes, the real kube-scheduler and closeranks must agree on whether a pod can be placed.

mod scene;
mod storage;

use std::collections::BTreeMap;
use std::process::Command;

use closeranks_lab::{Cluster, KubeScheduler};
use serde_json::{Value, json};

use crate::stage::BINARY;
use scene::{OTHER_NAMESPACE, Scene};

fn setting(name: &str, default: u64) -> u64 {
    std::env::var(name).map_or(default, |text| text.parse().expect("it is a number"))
}

/// Whether each pod is placed, and if not why.
fn ask_closeranks(cluster: &Cluster, pods: &[Value]) -> BTreeMap<String, (bool, Value)> {
    let file = cluster.dir().join("pods.json");
    std::fs::write(&file, json!({"apiVersion": "v1", "kind": "List", "items": pods}).to_string())
        .expect("it is written");
    let mut command = Command::new(BINARY);
    command.args(["plan", "--live", "-o", "json", "--kubeconfig"]).arg(cluster.kubeconfig()).arg("-f").arg(file);
    let output = command.output().expect("the program starts");
    assert!(!String::from_utf8_lossy(&output.stderr).contains("cannot be read"), "{output:?}");
    let plan: Value = serde_json::from_slice(&output.stdout).unwrap_or_else(|_| panic!("{output:?}"));
    let verdict = |w: &Value| Some((w["name"].as_str()?.to_owned(), (w["state"] == "placed", w["reason"].clone())));
    plan["workloads"].as_array().into_iter().flatten().filter_map(verdict).collect()
}

/// With no provisioner, a pod whose volume is to be made is never bound; the node that it was given shows on its claim.
fn ask_kube_scheduler(cluster: &Cluster, pods: &[Value]) -> BTreeMap<String, (bool, Value)> {
    cluster.api().create_all(pods).expect("the pods are valid");
    let _scheduler = KubeScheduler::spawn(cluster, &["--kube-api-qps=500", "--kube-api-burst=500"]).expect("it starts");
    let mut verdicts = BTreeMap::new();
    while verdicts.len() < pods.len() {
        let known = verdicts.len();
        cluster.wait_for("kube-scheduler to judge another pod", || {
            let claims = cluster.api().list("/api/v1/persistentvolumeclaims").expect("the claims are listed");
            let selected = claims
                .iter()
                .map(|claim| &claim["metadata"])
                .filter(|meta| meta["annotations"]["volume.kubernetes.io/selected-node"].is_string());
            let placed = Vec::from_iter(selected.filter_map(|meta| meta["labels"]["for"].as_str()));
            for pod in cluster.pods().matching(|pod| pod.name.ends_with("-new")) {
                let is_placed = pod.node.is_some() || placed.contains(&pod.name.as_str());
                let waiting = pod.condition("PodScheduled").filter(|condition| condition["reason"] != "SchedulerError");
                if is_placed || waiting.is_some() {
                    verdicts.entry(pod.name.clone()).or_insert((is_placed, json!(pod.why_waiting())));
                }
            }
            verdicts.len() > known
        });
    }
    verdicts
}

#[test]
fn kube_scheduler_agrees_on_which_pods_can_be_placed() {
    let (first, count) = (setting("DIFFERENCE_FIRST_SEED", 0), setting("DIFFERENCE_SEEDS", 200));
    let scenes = Vec::from_iter((first..first + count).map(Scene::new));
    let cluster = Cluster::start().unwrap();
    cluster.kubelet().set_enabled(false);
    let labels = json!({"name": OTHER_NAMESPACE, "labels": {"tier": "infra"}});
    cluster.api().create(&json!({"apiVersion": "v1", "kind": "Namespace", "metadata": labels})).unwrap();
    cluster.api().create_all(&Vec::from_iter(scenes.iter().flat_map(|scene| scene.objects.clone()))).unwrap();
    let unsettled = |kind: &str| {
        let objects = cluster.api().list(&format!("/api/v1/{kind}")).unwrap().into_iter();
        objects
            .filter(|o| {
                o["status"]["phase"] == "Pending"
                    && (kind == "persistentvolumes" || o["spec"]["volumeName"].is_string())
            })
            .count()
    };
    while let left @ 1.. = unsettled("persistentvolumes") + unsettled("persistentvolumeclaims") {
        cluster.wait_for("volumes to settle", || {
            unsettled("persistentvolumes") + unsettled("persistentvolumeclaims") < left
        });
    }

    let pods = Vec::from_iter(scenes.iter().map(|scene| scene.pod.clone()));
    let (ours, theirs) = (ask_closeranks(&cluster, &pods), ask_kube_scheduler(&cluster, &pods));
    let differences = Vec::from_iter(scenes.iter().filter_map(|scene| {
        let name = scene.pod["metadata"]["name"].as_str()?;
        let (ours, theirs) = (&ours[name], &theirs[name]);
        (ours.0 != theirs.0)
            .then(|| format!("{name}: ours {ours:?}, theirs {theirs:?}\n{}\n{}", scene.pod, json!(scene.objects)))
    }));
    assert!(
        differences.is_empty(),
        "{} differ, among them:\n{}",
        differences.len(),
        differences[..differences.len().min(3)].join("\n\n")
    );

    let placed = theirs.values().filter(|verdict| verdict.0).count();
    println!("{placed} of {count} pods can be placed");
    assert!((pods.len() / 4..pods.len() * 3 / 4).contains(&placed));
    for rule in ["free ports", "pod affinity", "pod anti-affinity", "existing pods anti", "spread", "volume", "gate"] {
        assert!(theirs.values().any(|verdict| verdict.1.to_string().contains(rule)), "no pod was kept out by {rule}");
    }
}
