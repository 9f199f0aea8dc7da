//! What the chart renders, against the files and the flags that it repeats. These need no cluster.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::process::Command;

use serde_json::{Value, json};

use super::helm::{CHART, render, try_render};
use super::{find, items};
use crate::stage::{BINARY, objects_in, project_file};

const STALE: &str = "is out of date; run scripts/manifests.sh";

fn output_of(arguments: &[&str]) -> String {
    let output = Command::new(BINARY).args(arguments).output().expect("the program starts");
    String::from_utf8(output.stdout).expect("the output is UTF-8")
}

fn chart_file(name: &str) -> String {
    fs::read_to_string(project_file(&format!("{CHART}/{name}"))).expect("the file exists")
}

/// By kind and name, since releases of helm differ in their order.
fn by_name(objects: Vec<Value>) -> BTreeMap<String, Value> {
    let named =
        objects.into_iter().map(|object| (format!("{} {}", object["kind"], object["metadata"]["name"]), object));
    named.filter(|(_, object)| object["kind"] != "Namespace").collect()
}

#[test]
fn the_generated_files_are_current() {
    assert!(chart_file("files/crds.yaml") == output_of(&["crds"]), "the chart's files/crds.yaml {STALE}");
    let rendered = render(&[]);
    let definitions: Value = serde_json::from_str(&output_of(&["crds", "-o", "json"])).unwrap();
    for definition in items(&definitions["items"]) {
        let ours = find(&rendered, "CustomResourceDefinition", definition["metadata"]["name"].as_str().unwrap());
        assert_eq!(ours["spec"], definition["spec"]);
    }
    assert!(by_name(objects_in("deploy/closeranks.yaml")) == by_name(rendered), "deploy/closeranks.yaml {STALE}");

    let version = env!("CARGO_PKG_VERSION");
    assert!(chart_file("Chart.yaml").contains(&format!("\nversion: {version}\nappVersion: {version}\n")));
}

#[test]
fn the_chart_grants_what_the_files_in_deploy_grant_and_no_more() {
    let comparable = |mut objects: Vec<Value>| {
        for object in &mut objects {
            object["metadata"]["labels"] = Value::Null;
            if object["kind"] == "DaemonSet" {
                let pod = &mut object["spec"]["template"]["spec"];
                pod["imagePullSecrets"] = Value::Null;
                pod["containers"][0]["image"] = Value::Null;
                pod["containers"][0]["imagePullPolicy"] = Value::Null;
            }
        }
        by_name(objects)
    };
    for (flag, files) in [
        ("--set=settings.claim-kueue=false", &["rbac"][..]),
        (
            "--set=settings.claim-kueue=true,viewer.enabled=true,agent.enabled=true",
            &["rbac", "kueue", "viewer", "agent"],
        ),
    ] {
        let files = comparable(files.iter().flat_map(|file| objects_in(&format!("deploy/{file}.yaml"))).collect());
        let mut chart = comparable(render(&[flag]));
        for (name, object) in &files {
            assert_eq!(chart.remove(name).as_ref(), Some(object), "{name} differs between the chart and deploy/");
        }
        assert!(!chart.keys().any(|name| name.contains("Role")), "{:?}", chart.keys());
    }
}

#[test]
fn a_shadow_may_read_all_that_a_scheduler_may_and_write_nothing() {
    let extra = json!([{"apiGroups": ["example.com"], "resources": ["rollouts"], "verbs": ["list", "patch"]}]);
    let extra = format!("--set-json=rbac.extraRules={extra}");
    let grants = |shadow: &str| {
        let objects = render(&[shadow, "--set=settings.claim-kueue=true", &extra]);
        let rules = objects.iter().flat_map(|object| items(&object["rules"]));
        let grants = rules.flat_map(|rule| {
            items(&rule["verbs"]).iter().map(move |verb| format!("{verb} {} {}", rule["apiGroups"], rule["resources"]))
        });
        grants.map(|grant| grant.replace('"', "")).collect::<BTreeSet<_>>()
    };
    let mut reads = grants("--set=shadow=false");
    assert!(reads.contains("patch [example.com] [rollouts]"));
    reads.retain(|it| ["get ", "list ", "watch "].iter().any(|verb| it.starts_with(verb)) && !it.contains("leases"));
    assert_eq!(grants("--set=shadow=true"), reads);
}

#[test]
fn the_settings_are_the_flags_of_run() {
    let the_charts_own =
        ["config", "kinds", "listen", "shadow", "lease-name", "lease-namespace", "no-leader-election", "kubeconfig"];
    let help = output_of(&["run", "-h"]);
    let flags = help.lines().filter_map(|line| line.strip_prefix("      --")?.split([' ', '[']).next());
    let flags = BTreeSet::from_iter(flags.filter(|flag| !the_charts_own.contains(flag) && *flag != "color"));
    let schema: Value = serde_json::from_str(&chart_file("values.schema.json")).unwrap();
    let settings = schema["properties"]["settings"]["properties"].as_object().unwrap();
    assert_eq!(BTreeSet::from_iter(settings.keys().map(String::as_str)), flags, "see values.schema.json");
}

#[test]
fn a_mistaken_value_is_refused_by_name() {
    for (flag, complaint) in [
        ("--set=replica=3", "replica"),
        ("--set=agent.enable=true", "enable"),
        ("--set=settings.reserve-afer=1h", "reserve-afer"),
        ("--set=settings.no-leader-election=true", "no-leader-election"),
        ("--set=settings.most-failed=30", "most-failed"),
        ("--set=image.repository=", "set image.repository"),
        ("--set=prometheusRule.enabled=true,prometheusRule.disabled={NoLeader}", "there is no alert NoLeader"),
    ] {
        let error = try_render(&[flag]).map(drop).unwrap_err();
        assert!(error.contains(complaint), "{flag}: {error}");
    }
}
