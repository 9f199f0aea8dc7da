//! Measures how quickly a made-up cluster dump is read.
//!
//! Usage: `throughput <yaml|json> [nodes]`. Each node comes with four pods, and `items` is before `kind`, as kubectl
//! writes it. The time covers parsing, locating and deserializing every object, but not reading from disk.

use std::collections::BTreeMap;
use std::error::Error;
use std::hint::black_box;
use std::time::Instant;

use closeranks_documents::{read_str, to_yaml};
use serde::{Deserialize, Serialize};
use serde_json::ser::{PrettyFormatter, Serializer};
use serde_json::{Value, json};

#[derive(Deserialize, Serialize)]
struct Object {
    metadata: Metadata,
    spec: Spec,
}

#[derive(Deserialize, Serialize)]
struct Metadata {
    name: String,
    labels: BTreeMap<String, String>,
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default, rename_all = "camelCase")]
struct Spec {
    node_name: String,
    containers: Vec<Container>,
}

#[derive(Deserialize, Serialize)]
struct Container {
    resources: BTreeMap<String, BTreeMap<String, String>>,
}

fn object(kind: &str, spec: Value) -> Value {
    let labels: BTreeMap<_, _> = (0..20).map(|n| (format!("example.com/label-{n}"), format!("value-{n}"))).collect();
    let condition = json!({
        "lastTransitionTime": "2026-01-02T03:04:05Z", "message": "everything is as it should be",
        "reason": "AsExpected", "status": "True", "type": "Ready",
    });
    json!({
        "apiVersion": "v1", "kind": kind, "spec": spec, "status": {"conditions": vec![condition; 6]},
        "metadata": {"name": "NAME", "labels": labels, "uid": "0c9f1f0e-5d0b-4c57-9d0e-7a1b2c3d4e5f"},
    })
}

fn dump(is_json: bool, nodes: usize) -> Result<String, Box<dyn Error>> {
    let amounts = json!({"cpu": "96", "memory": "900Gi", "nvidia.com/gpu": "8"});
    let container = json!({
        "name": "main", "image": "example.com/team/trainer:1.2.3", "resources": {"limits": amounts, "requests": amounts},
        "env": (0..15).map(|n| json!({"name": format!("SETTING_{n}"), "value": "some-value"})).collect::<Vec<_>>(),
    });
    let node = object("Node", json!({"podCIDR": "10.0.0.0/24"}));
    let pod = object("Pod", json!({"nodeName": "node", "containers": [container]}));
    let render = |item: &Value| -> Result<String, Box<dyn Error>> {
        if !is_json {
            return Ok(to_yaml(&[item])?);
        }
        let mut bytes = Vec::new();
        item.serialize(&mut Serializer::with_formatter(&mut bytes, PrettyFormatter::with_indent(b"    ")))?;
        Ok(format!("\n{}", String::from_utf8(bytes)?).replace('\n', "\n        "))
    };
    let (node, pod) = (render(&node)?, render(&pod)?);
    let (head, separator, tail) = if is_json {
        (r#"{"apiVersion": "v1", "items": ["#, ",", r#"], "kind": "List"}"#)
    } else {
        ("apiVersion: v1\nitems:\n", "", "kind: List\n")
    };
    let mut text = head.to_owned();
    for n in 0..nodes * 5 {
        text.push_str(if n == 0 { "" } else { separator });
        text.push_str(&if n < nodes { &node } else { &pod }.replace("NAME", &format!("object-{n}")));
    }
    Ok(text + tail)
}

fn main() -> Result<(), Box<dyn Error>> {
    let mut arguments = std::env::args().skip(1);
    let format = arguments.next().filter(|format| ["yaml", "json"].contains(&format.as_str()));
    let format = format.ok_or("usage: throughput <yaml|json> [nodes]")?;
    let text = dump(format == "json", arguments.next().map_or(Ok(25_000), |nodes| nodes.parse())?)?;

    let started = Instant::now();
    let mut objects = 0;
    read_str("dump", &text, &mut |document| {
        objects += 1;
        black_box((document.location(), document.parse::<Object>(&mut Vec::new())?));
        Ok(())
    })?;
    let (megabytes, seconds) = (text.len() as f64 / 1e6, started.elapsed().as_secs_f64());
    println!("{format}: {objects} objects, {megabytes:.0} MB in {seconds:.1} s, {:.0} MB/s", megabytes / seconds);
    Ok(())
}
