//! `closeranks topology`, on files.

use std::path::Path;

use serde_json::json;

use crate::support::{Ran, command, finish, node, run};

const TREE: &str = "SwitchName=top Switches=l[0-1]\nSwitchName=l0 Nodes=n[1-3]\nSwitchName=l1 Nodes=n[4-6]\n";

fn run_in(folder: &Path, arguments: &str) -> Ran {
    finish(command(arguments).current_dir(folder), "")
}

fn folder_of(files: &[(&str, &str)]) -> tempfile::TempDir {
    let folder = tempfile::tempdir().expect("there is a place for files");
    files.iter().for_each(|(name, text)| std::fs::write(folder.path().join(name), text).expect("it can be written"));
    folder
}

#[test]
fn a_fabric_and_a_host_have_their_json_forms() {
    let fabric = run("topology import -o json", TREE).json()["fabric"].take();
    assert_eq!(fabric["levels"], json!(["spine", "leaf"]));
    assert_eq!(fabric["nodes"][3], json!({"name": "n4", "path": ["top", "l1"]}));

    let matrix = "\tGPU0\tGPU1\tGPU2\tNIC0\tCPU Affinity\nGPU0\t X \tNV4\tSYS\tPIX\t0-7\nGPU1\tNV4\t X \tSYS\tSYS\t0-7\n\
                  GPU2\tSYS\tSYS\t X \tSYS\t8-15\nNIC0\tPIX\tSYS\tSYS\t X \n";
    let host = run("topology import - -o json", matrix).json()["host"].take();
    assert_eq!(json!([host["gpus"], host["nics"], host["nvlink_groups"]]), json!([3, 1, [[0, 1]]]));
}

#[test]
fn every_export_imports_as_the_same_fabric_and_the_objects_can_be_planned() {
    let fabric = run("topology import -o json", TREE).json()["fabric"].take();
    for form in ["kubernetes", "json", "topology.conf", "topology.yaml", "graphviz"] {
        let exported = run(&format!("topology export - -o {form}"), TREE);
        let again = run("topology import -o json", &exported.out).json()["fabric"].take();
        assert_eq!([&again["levels"], &again["nodes"]], [&fabric["levels"], &fabric["nodes"]], "{form}");
    }
    let objects = run("topology export -", TREE).out;
    assert_eq!(run("plan -f -", &objects).status, 0);
}

#[test]
fn sources_are_merged_and_a_clique_that_spans_leaves_is_told_of() {
    let cliques = "host,clique\nn1,a\nn2,a\nn3,b\nn4,b\nn5,c\nn6,c\n";
    let folder = folder_of(&[("tree", TREE), ("cliques", cliques)]);
    let ran = run_in(folder.path(), "topology import tree cliques --nvlink clique -o json");
    assert_eq!(ran.json()["fabric"]["levels"].as_array().unwrap().len(), 3);
    assert!(ran.json()["notes"].to_string().contains("NVLink"), "{}", ran.out);
}

#[test]
fn drift_of_each_place_exits_with_one() {
    let found = "host,spine,leaf\nn1,s,x\nn2,s,x\nn3,s,y\nn4,s,y\nn5,s,y\nn7,s,y\n";
    let folder = folder_of(&[("declared", TREE), ("found", found)]);
    let ran = run_in(folder.path(), "topology diff declared found -o json");
    let drift =
        Vec::from_iter(ran.json()["drift"].as_array().unwrap().iter().map(|it| json!([it["kind"], it["node"]])));
    assert_eq!((ran.status, json!(drift)), (1, json!([["moved", "n3"], ["missing", "n6"], ["unlabelled", "n7"]])));
    let same = run_in(folder.path(), "topology diff declared declared");
    assert_eq!((same.status, &*same.out), (0, "No drift in 6 nodes.\n"));
}

#[test]
fn a_dump_is_drawn_with_free_busy_and_down_nodes() {
    let down = node("c", "r1").replace("\"status\"", "\"spec\":{\"unschedulable\":true},\"status\"");
    let spec = json!({"nodeName": "a", "containers": [{"resources": {"limits": {"nvidia.com/gpu": 4}}}]});
    let pod = json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "p"}, "spec": spec});
    let dump = format!("{}{}{down}{pod}", node("a", "r0"), node("b", "r0"));
    let shown = run("topology show - -o json", &dump).json();
    let states = Vec::from_iter(shown["nodes"].as_array().unwrap().iter().map(|node| node["state"].clone()));
    assert_eq!(states, ["busy", "free", "down"]);
    let text = run("topology show -", &dump).out;
    assert!(text.contains("r0") && text.contains("r1"), "{text}");
}

#[test]
fn bad_input_names_its_line_and_prints_no_fabric() {
    for (input, words) in [
        (&TREE[..TREE.len() - 3], "<stdin>:3"),
        ("SwitchName=top Switches=l[0-1]\nSwitchName=l0 Nodes=n[1-3]\n", "cut short"),
        ("SwitchName=l0 Nodes=n[1-60000][1-60000]\n", "limit"),
        ("Dear operator,\nall is well.\n", "<stdin>:1"),
    ] {
        let ran = run("topology import -", input);
        assert_eq!((ran.status, &*ran.out), (2, ""));
        assert!(ran.err.contains(words), "{}", ran.err);
    }
}

#[track_caller]
fn assert_says(ran: Ran, status: i32, words: &[&str]) {
    let said = ran.out + &ran.err;
    assert!(ran.status == status && words.iter().all(|it| said.contains(it)), "{}: {said}", ran.status);
}

#[test]
fn a_diff_that_compares_nothing_does_not_pass() {
    let lldp = r#"{"lldp": {"interface": {"eth0": {"chassis": {"l0": {}}, "port": {}}}}}"#;
    let scrambled = "host,tor\n\"n[1,3,5]\",a\n\"n[2,4,6]\",b\n";
    let folder = folder_of(&[("tree", TREE), ("scrambled", scrambled), ("n1", lldp), ("stranger", lldp)]);
    let diff = |found: &str| run_in(folder.path(), &format!("topology diff tree{found}"));
    let nothing = "no node's place was compared";
    assert_says(diff(" scrambled"), 2, &[nothing, "not compared: tor", "spine and leaf"]);
    assert_says(diff(" stranger"), 2, &[nothing, "no declared nodes: stranger"]);
    assert_says(diff(" n1 --interface ib*"), 2, &[nothing, "ib* matches no interface; there are eth0"]);
    assert_says(diff(" n1"), 0, &["No drift in 1 node."]);
    assert_says(diff(""), 0, &["examined by itself", "give `-` for a pipe"]);
}

#[test]
fn no_pipe_or_flag_is_passed_over() {
    assert_says(finish(command("topology show").env("KUBECONFIG", "absent"), TREE), 0, &["leaf (2 domains)"]);
    assert_says(finish(command("topology show").env("KUBECONFIG", "absent"), ""), 2, &["kubeconfig"]);
    assert_says(run("topology show - --kubeconfig absent", TREE), 2, &["need --live"]);
    for command in ["import", "show -", "export", "diff"] {
        assert_says(run(&format!("topology {command} --topology prod"), TREE), 2, &["has no Topology"]);
    }
    let named = run("topology export --name prod", TREE).out;
    assert_says(run("topology import --topology prod", &named), 0, &["6 nodes"]);
}

#[test]
fn a_topology_that_would_not_serve_is_told_of() {
    assert_says(run("topology export -o topology", &node("a", "r0")), 0, &["until `topology label`", "gpu.clique"]);
    assert_eq!(run("topology export -o topology", TREE).err, "");
    assert_says(run("topology export --name My_Topo", TREE), 2, &["no Topology called `My_Topo`"]);
    assert_eq!(run("topology export --name My_Topo -o topology.yaml", TREE).status, 0);
}

#[test]
fn near_nics_have_the_hosts_names() {
    let matrix = "GPU0 NIC0 CPU Affinity\nGPU0 X PIX 0-7\nNIC0 PIX X\n\nNIC Legend:\n\n  NIC0: mlx5_4\n";
    assert_says(run("topology import", matrix), 0, &["mlx5_4"]);
}
