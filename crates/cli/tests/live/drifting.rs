//! Labelling nodes, the agent's reports, and what the scheduler makes of a topology that has drifted.

use std::os::unix::fs::PermissionsExt;

use closeranks_lab::Proxy;
use closeranks_lab::objects::{RACK, stand_in_crd};
use serde_json::{Value, json};

use crate::stage::{Stage, project_file};
use crate::user::{ask, assert_says, kubectl};
use crate::workloads::{job, rack_job};

const TOPOLOGY: &str = "/apis/closeranks.dev/v1alpha1/topologies/default";
const REPORT: &str = "closeranks.dev/host-report";

fn labels(stage: &Stage, node: &str) -> Value {
    stage.cluster.api().get(&format!("/api/v1/nodes/{node}")).expect("the node exists")["metadata"]["labels"].take()
}

fn write(stage: &Stage, name: &str, text: &str) {
    std::fs::write(stage.cluster.dir().join(name), text).expect("the folder can be written");
}

fn report(stage: &Stage, node: &str, clique: &str) {
    let report = json!({"version": 1, "host": {"clique": clique}}).to_string();
    let patch = json!({"metadata": {"annotations": {REPORT: report}}});
    stage.cluster.api().patch(&format!("/api/v1/nodes/{node}"), &patch).expect("the node exists");
}

#[track_caller]
fn wait_for_status(stage: &Stage, state: &str, reporting: u32) -> Value {
    stage.cluster.wait_for_some(&format!("the Topology to be {state}"), || {
        let status = stage.cluster.api().get(TOPOLOGY).ok()?["status"].take();
        (status["state"] == state && status["reporting"] == reporting).then_some(status)
    })
}

#[test]
fn labels_are_shown_first_and_the_scheduler_then_places_by_them() {
    let stage = Stage::new(&[("east", &[2, 2])]);
    let _scheduler = stage.scheduler().start().unwrap();
    let admin = |arguments: &str| ask(&stage, stage.cluster.kubeconfig(), arguments);
    write(
        &stage,
        "wiring.csv",
        "host,spine,leaf\neast0-00,s,a\neast1-00,s,a\neast0-01,s,b/1\neast1-01,s,c\nstray,s,c\n",
    );
    let before = labels(&stage, "east0-00");

    assert_says(admin("topology label wiring.csv"), 1, &["east0-00 leaf - a", "nothing was changed", "stray"]);
    assert_eq!(labels(&stage, "east0-00"), before);
    assert_says(admin("topology label wiring.csv --yes"), 0, &["set the labels of 4 nodes"]);
    let mut expected = before.clone();
    expected["topology.closeranks.dev/spine"] = "s".into();
    expected["topology.closeranks.dev/leaf"] = "a".into();
    assert_eq!(labels(&stage, "east0-00"), expected);
    assert_says(admin("topology label wiring.csv"), 0, &["The labels are as the fabric says"]);

    let mut export = std::process::Command::new(crate::stage::BINARY);
    let export = export.args(["topology", "export", "wiring.csv", "-o", "topology"]).current_dir(stage.cluster.dir());
    let file = stage.cluster.dir().join("topology.yaml");
    std::fs::write(&file, export.output().unwrap().stdout).unwrap();
    stage.cluster.kubectl(&["apply", "-f", file.to_str().unwrap()]).unwrap();
    stage.create(&job("pair", 2, "east").annotation("closeranks.dev/required", "leaf").build());
    let mut nodes = stage.wait_until_bound("pair", 2);
    nodes.sort();
    assert_eq!(nodes, ["east0-00", "east1-00"]);

    assert_says(admin("topology diff --live wiring.csv"), 0, &["No drift in 4 nodes"]);
    stage.cordon("east1-01");
    let shown: Value = serde_json::from_str(&admin("topology show --live -o json").1).unwrap();
    let states = Vec::from_iter(shown["nodes"].as_array().unwrap().iter().map(|it| json!([it["name"], it["state"]])));
    for state in [json!(["east0-00", "busy"]), json!(["east0-01", "free"]), json!(["east1-01", "down"])] {
        assert!(states.contains(&state), "{shown}");
    }

    write(&stage, "less.csv", "host,leaf\neast0-00,a\n");
    assert_says(admin("topology label less.csv --yes"), 0, &["The labels are as the fabric says"]);
    assert_says(admin("topology label less.csv --yes --prune"), 0, &["east0-00 spine s -"]);
    expected.as_object_mut().unwrap().remove("topology.closeranks.dev/spine");
    assert_eq!(labels(&stage, "east0-00"), expected);
    assert_eq!(labels(&stage, "east1-00")[RACK], "east1");

    kueues_topology_is_read(&stage);
}

fn kueues_topology_is_read(stage: &Stage) {
    let definition = stand_in_crd("kueue.x-k8s.io", "v1beta1", "Topology", "topologies", "Cluster");
    stage.cluster.api().define(&[definition]).expect("the definition is valid");
    let (metadata, spec) = (json!({"name": "kueues"}), json!({"levels": [{"nodeLabel": RACK}]}));
    let topology =
        json!({"apiVersion": "kueue.x-k8s.io/v1beta1", "kind": "Topology", "metadata": metadata, "spec": spec});
    stage.cluster.api().post("/apis/kueue.x-k8s.io/v1beta1/topologies", &topology).expect("it is valid");
    let imported = ask(stage, stage.cluster.kubeconfig(), "topology import --live --topology kueues");
    assert_says(imported, 0, &[&format!("Levels: {RACK} (2 ")]);
}

#[test]
fn a_node_that_has_moved_is_reported_kept_out_of_rules_and_costs_no_pod() {
    let stage = Stage::new(&[("east", &[4, 2])]);
    let _scheduler = stage.scheduler().start().unwrap();
    let admin = |arguments: &str| ask(&stage, stage.cluster.kubeconfig(), arguments);
    let nodes = ["east0-00", "east0-01", "east0-02", "east0-03", "east1-00", "east1-01"];
    nodes.iter().for_each(|node| report(&stage, node, &format!("{}.1", &node[..5])));
    assert_eq!(wait_for_status(&stage, "InStep", 6)["conditions"][0]["status"], "True");
    assert_says(admin("topology diff --live"), 0, &["6 of 6 nodes have an agent's report", "No drift"]);

    let running = stage.run(&rack_job("running", 4, "east"));
    stage.cluster.api().patch(TOPOLOGY, &json!({"spec": {"avoidNodesInDoubt": true}})).unwrap();
    report(&stage, "east0-03", "east1.1");
    let status = wait_for_status(&stage, "Drifted", 6);
    assert_eq!(
        json!([status["inDoubt"], status["drift"][0]["kind"], status["drift"][0]["node"]]),
        json!([1, "moved", "east0-03"])
    );
    let event = stage.wait_for_event("east0-03", "TopologyDrift");
    assert_eq!(event["message"], "east0-03 is declared in rack east0, but found in rack east1.1");
    assert_says(admin("topology diff --live"), 1, &["moved east0-03 is declared in rack east0"]);
    stage.assert_untouched(&running);

    // The label is put right, which leaves the running job in two racks.
    kubectl(&stage, &format!("label node east0-03 {RACK}=east1 --overwrite"));
    wait_for_status(&stage, "InStep", 6);
    stage.assert_untouched(&running);

    report(&stage, "east0-02", "east1.1");
    wait_for_status(&stage, "Drifted", 6);
    stage.delete_job("running");
    stage.create(&rack_job("first", 3, "east"));
    assert!(stage.wait_until_bound("first", 3).iter().all(|node| labels(&stage, node)[RACK] == "east1"));
    stage.create(&rack_job("second", 3, "east"));
    stage.wait_until_told("second", 3, "in doubt");
    report(&stage, "east0-02", "east0.1");
    stage.expect_in_rack("second", 3, "east0");
}

#[test]
fn an_agent_writes_its_own_nodes_report_and_nothing_else() {
    let stage = Stage::new(&[("east", &[2])]);
    stage.cluster.kubectl(&["apply", "-f", &project_file("deploy/agent.yaml")]).unwrap();
    let request = json!({"spec": {"boundObjectRef": {"apiVersion": "v1", "kind": "Node", "name": "east0-00"}}});
    let path = "/api/v1/namespaces/closeranks/serviceaccounts/closeranks-agent/token";
    let token = stage.cluster.api().post(path, &request).unwrap()["status"]["token"].as_str().unwrap().to_owned();
    let (api, proxy) =
        (stage.cluster.api().with_token(&token), Proxy::start_with_token(&stage.cluster, &token).unwrap());
    let refusal = |node: &str, patch: Value| {
        api.patch(&format!("/api/v1/nodes/{node}?dryRun=All"), &patch)
            .err()
            .map_or(String::new(), |why| why.to_string())
    };
    let own = json!({"metadata": {"annotations": {REPORT: "{}"}}});
    stage
        .cluster
        .wait_for("the policy to take effect", || refusal("east0-01", own.clone()).contains("that it runs on"));
    kubectl(&stage, "annotate node east0-00 example.com/owner=ops");
    for patch in [
        json!({"spec": {"unschedulable": true}}),
        json!({"metadata": {"labels": {RACK: "other"}}}),
        json!({"metadata": {"annotations": {"example.com/owner": null}}}),
        json!({"metadata": {"annotations": {"example.com/new": "x"}}}),
        json!({"metadata": {"finalizers": ["example.com/stay"]}}),
    ] {
        assert!(refusal("east0-00", patch.clone()).contains("may change only"), "{patch}");
    }

    let neighbours = json!({"lldp": {"interface": {"rdma0": {"chassis": {"leaf-7": {}}, "port": {}}}}});
    write(&stage, "lldpctl", &format!("#!/bin/sh\necho '{neighbours}'\n"));
    std::fs::set_permissions(stage.cluster.dir().join("lldpctl"), PermissionsExt::from_mode(0o755)).unwrap();
    let agent = |node: &str| ask(&stage, proxy.kubeconfig(), &format!("topology agent --once --node {node}"));
    assert_says(agent("east0-00"), 0, &["wrote the report of east0-00"]);
    assert_says(agent("east0-01"), 2, &["cannot write the report of the node east0-01", "that it runs on"]);
    let node = stage.cluster.api().get("/api/v1/nodes/east0-00").unwrap();
    let written: Value = serde_json::from_str(node["metadata"]["annotations"][REPORT].as_str().unwrap()).unwrap();
    assert_eq!(written["host"]["neighbours"], json!([{"interface": "rdma0", "switch": "leaf-7"}]));
}
