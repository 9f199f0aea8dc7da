//! Arguments, streams, exit statuses and the JSON contract.

use serde_json::json;

use crate::support::*;

#[test]
fn the_json_has_every_field_of_the_contract() {
    let ran = run("plan -f - -o json", &(node("n0", "r0") + &job("fits", 1, json!({})) + &job("large", 2, json!({}))));
    assert_eq!((ran.status, &ran.json()["evictions"]), (1, &json!([])));
    let expected = json!({
        "kind": "Job", "namespace": "default", "state": "placed", "reason": null, "reason_code": null,
        "members": [{"role": "worker", "index": 0, "node": "n0"}],
    });
    for (field, value) in expected.as_object().unwrap() {
        assert_eq!(ran.workload("fits").get(field), Some(value), "{field}");
    }
    let large = ran.workload("large");
    assert_eq!([&large["state"], &large["reason_code"]], ["waiting", "never_fits"]);
    assert_eq!(large["members"][1], json!({"role": "worker", "index": 1, "node": null}));
}

#[test]
fn files_folders_and_standard_input_are_one_input() {
    let folder = tempfile::tempdir().unwrap();
    std::fs::write(folder.path().join("nodes.json"), node("n0", "r0")).unwrap();
    let ran = finish(command("plan -o json -f - -f").arg(folder.path()), &job("j", 1, json!({})));
    assert_eq!((ran.status, ran.nodes("j")), (0, vec!["n0".to_owned()]));
}

#[test]
fn an_invalid_gang_is_status_1_and_has_its_line() {
    let ran = run("plan -f -", &(node("n0", "r0") + &job("j", 1, json!({"closeranks.dev/required": "rakc"}))));
    assert_eq!(ran.status, 1);
    assert!(ran.out.contains("j is invalid (<stdin>:2:") && ran.out.contains("did you mean `rack`?"), "{}", ran.out);
}

#[test]
fn bad_input_is_status_2_and_prints_no_data() {
    let quoted = "apiVersion: batch/v1\nkind: Job\nmetadata: {name: j}\nspec:\n  parallelism: '4'\n  template: {}\n";
    for (arguments, input, message) in [
        ("plan -f -", quoted, "error: <stdin>:5:16: spec.parallelism"),
        ("plan -f -", &job("j", 1, json!({})), "the input has no Node"),
        ("plan -f examples/nvl27.yaml", "", "nvl72.yaml`?"),
        ("plan -f - --now today", "", "--now"),
        ("plan -f - -o xml", "", "possible values"),
        ("plan", "", "--filename"),
    ] {
        let ran = run(arguments, input);
        assert_eq!((ran.status, ran.out.as_str()), (2, ""), "{arguments}");
        assert!(ran.err.contains(message), "{}", ran.err);
    }
}

#[test]
fn warnings_go_to_standard_error() {
    let ran = run("plan -f - -o json", &(node("n0", "r0") + &job("j", 1, json!({})).replace("/gpu", "/gpus")));
    assert!(ran.err.starts_with("warning: <stdin>:2:") && ran.err.contains("`nvidia.com/gpu`?"), "{}", ran.err);
    assert_eq!(ran.workload("j")["warnings"].as_array().unwrap().len(), 1);
}

#[test]
fn a_closed_pipe_is_no_error() {
    let mut child = command("plan -f -").spawn().unwrap();
    drop(child.stdout.take());
    std::io::Write::write_all(&mut child.stdin.take().unwrap(), node("n0", "r0").as_bytes()).unwrap();
    let output = child.wait_with_output().unwrap();
    assert_eq!((output.status.code(), output.stderr), (Some(0), Vec::new()));
}

#[test]
fn crds_prints_the_definitions_in_both_forms() {
    let list = run("crds -o json", "").json();
    assert_eq!([&list["kind"], &list["items"][0]["metadata"]["name"]], ["List", "topologies.closeranks.dev"]);
    assert_eq!(list["items"][0]["spec"]["scope"], "Cluster");
    let mut read = Vec::new();
    closeranks_documents::read_str("crds", &run("crds", "").out, &mut |document| {
        document.parse::<serde_json::Value>(&mut Vec::new()).map(|definition| read.push(definition))
    })
    .unwrap();
    assert_eq!(json!(read), list["items"]);
}
