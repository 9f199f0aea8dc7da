//! Runs the real helm on the chart.

use std::path::Path;
use std::process::Command;

use closeranks_lab::Cluster;
use closeranks_lab::programs::{KUBERNETES_VERSION, Program};
use serde_json::Value;

use crate::stage::{ACCOUNT, parse_objects, project_file};

pub const CHART: &str = "charts/closeranks";
/// The placeholder of `deploy/closeranks.yaml`.
const IMAGE: &str = "--set=image.repository=example.invalid/closeranks";

/// Its stdout, or its stderr if it fails. It sees none of the user's settings, and no cluster but the given one.
pub fn helm(cluster: Option<&Cluster>, arguments: &[&str]) -> Result<String, String> {
    let home = tempfile::tempdir().expect("there is room for a folder");
    let mut command = Command::new(Program::Helm.path().unwrap_or_else(|error| panic!("{error}")));
    command.env_clear().env("HOME", home.path()).envs(cluster.map(|cluster| ("KUBECONFIG", cluster.kubeconfig())));
    let output = command.args(["--namespace", ACCOUNT]).args(arguments).output().expect("helm starts");
    let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
    if output.status.success() { Ok(text(output.stdout)) } else { Err(text(output.stderr)) }
}

/// Installs or upgrades the release `closeranks`.
#[track_caller]
pub fn install(cluster: &Cluster, chart: &Path, flags: &[&str]) {
    let chart = chart.to_str().expect("the path is UTF-8");
    let outcome = helm(Some(cluster), &[&["upgrade", "--install", "closeranks", chart, IMAGE], flags].concat());
    assert!(outcome.is_ok(), "{outcome:?}");
}

pub fn try_render(flags: &[&str]) -> Result<Vec<Value>, String> {
    let chart = project_file(CHART);
    let template = ["template", "closeranks", &chart, "--kube-version", KUBERNETES_VERSION, IMAGE];
    helm(None, &[&template, flags].concat()).map(|yaml| parse_objects(&yaml))
}

#[track_caller]
pub fn render(flags: &[&str]) -> Vec<Value> {
    try_render(flags).expect("the values are valid")
}
