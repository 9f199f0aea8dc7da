//! Runs the binary from the repository's root, and writes small inputs for it.

use std::io::Write;
use std::process::{Command, Stdio};

use serde_json::{Value, json};

pub struct Ran {
    pub status: i32,
    pub out: String,
    pub err: String,
}

pub fn command(arguments: &str) -> Command {
    let mut command = Command::new(env!("CARGO_BIN_EXE_closeranks"));
    command.args(arguments.split(' ')).current_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/../.."));
    command.env_remove("NO_COLOR").env_remove("CLICOLOR").env_remove("CLICOLOR_FORCE");
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped());
    command
}

pub fn finish(command: &mut Command, input: &str) -> Ran {
    let mut child = command.spawn().expect("the binary starts");
    // A command that refuses its arguments exits without reading.
    let _ = child.stdin.take().expect("stdin is piped").write_all(input.as_bytes());
    let output = child.wait_with_output().expect("the binary ends");
    let text = |bytes| String::from_utf8(bytes).expect("the output is UTF-8");
    Ran {
        status: output.status.code().expect("no signal ended it"),
        out: text(output.stdout),
        err: text(output.stderr),
    }
}

pub fn run(arguments: &str, input: &str) -> Ran {
    finish(&mut command(arguments), input)
}

impl Ran {
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out).expect("the output is JSON")
    }

    pub fn workload(&self, name: &str) -> Value {
        let all = self.json()["workloads"].as_array().cloned().expect("workloads is a list");
        all.into_iter().find(|workload| workload["name"] == name).expect("the workload is reported")
    }

    /// The node of each member; empty where it has none.
    pub fn nodes(&self, name: &str) -> Vec<String> {
        let members = self.workload(name)["members"].as_array().cloned().expect("members is a list");
        members.iter().map(|member| member["node"].as_str().unwrap_or_default().to_owned()).collect()
    }

    /// The domains of one level that a workload is in.
    pub fn domains(&self, name: &str, level: &str) -> Vec<Value> {
        let spread = self.workload(name)["spread"].as_array().cloned().expect("spread is a list");
        let level = spread.iter().find(|spread| spread["level"] == level).expect("the level is reported");
        level["domains"].as_array().cloned().expect("domains is a list")
    }
}

/// One line for a node of four GPUs. An empty `rack` is none.
pub fn node(name: &str, rack: &str) -> String {
    let labels = if rack.is_empty() { json!({}) } else { json!({"nvidia.com/gpu.clique": rack}) };
    let status = json!({"allocatable": {"nvidia.com/gpu": 4}});
    format!(
        "{}\n",
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}, "status": status})
    )
}

/// One line for a Job whose pods take a whole node each.
pub fn job(name: &str, pods: u32, annotations: Value) -> String {
    let pod = json!({"containers": [{"resources": {"limits": {"nvidia.com/gpu": 4}}}]});
    let (metadata, spec) =
        (json!({"name": name, "annotations": annotations}), json!({"parallelism": pods, "template": {"spec": pod}}));
    format!("{}\n", json!({"apiVersion": "batch/v1", "kind": "Job", "metadata": metadata, "spec": spec}))
}
