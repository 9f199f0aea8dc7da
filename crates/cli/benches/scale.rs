//! Starting, idling and failing over on a real control plane with 5,000 nodes and other schedulers' pods.
//!
//! `cargo bench -p closeranks --bench scale [-- PODS [BYTES]]`, where each pod has so many bytes of environment.

use std::env;
use std::error::Error;
use std::time::{Duration, Instant};

use closeranks_lab::objects::{self, Rack};
use closeranks_lab::{Cluster, Scheduler, install_crds};
use serde_json::json;

const BINARY: &str = env!("CARGO_BIN_EXE_closeranks");
const RACKS: usize = 250;
const RACK: usize = 20;
const IDLE: Duration = Duration::from_secs(30);

fn main() -> Result<(), Box<dyn Error>> {
    // `cargo test --all-targets` runs this too, but only `cargo bench` passes the flag.
    if !env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let mut numbers = env::args().filter_map(|argument| argument.parse::<usize>().ok());
    let (pods, bytes) = (numbers.next().unwrap_or(50_000), numbers.next().unwrap_or(0));
    let cluster = Cluster::start()?;
    cluster.kubelet().set_enabled(false);
    install_crds(&cluster, BINARY)?;
    cluster.api().create(&objects::topology("default"))?;
    let rack = |index| Rack::new(&format!("r{index}"), RACK as u32).nodes();
    cluster.api().create_all(&Vec::from_iter((0..RACKS).flat_map(rack)))?;
    let pod = |at: usize| {
        let node = format!("r{}-{:02}", at % RACKS, at / RACKS % RACK);
        let mut pod = objects::pod(&format!("p{at}"), 0).scheduler("other").pod_field("nodeName", node).build();
        pod["spec"]["containers"][0]["resources"] = json!({"requests": {"cpu": format!("{}m", 100 + at % 50)}});
        pod["spec"]["containers"][0]["env"] = json!([{"name": "TEXT", "value": "x".repeat(bytes)}]);
        pod
    };
    for batch in Vec::from_iter(0..pods).chunks(1000) {
        cluster.api().create_all(&Vec::from_iter(batch.iter().copied().map(pod)))?;
    }
    println!("{} nodes, and {pods} pods with {bytes} bytes of environment", RACKS * RACK);

    let mut probes = 0..;
    // How long it is until a new pod is bound.
    let mut probe = |since: Instant| -> Result<f64, Box<dyn Error>> {
        let name = format!("probe{}", probes.next().unwrap_or(0));
        cluster.api().create(&objects::pod(&name, 1).build())?;
        let path = format!("/api/v1/namespaces/default/pods/{name}");
        cluster.wait_for("a bind", || cluster.api().get(&path).is_ok_and(|pod| pod["spec"]["nodeName"].is_string()));
        Ok(since.elapsed().as_secs_f64())
    };
    let start = || Scheduler::builder(&cluster, BINARY).leader_election().start();
    let mebibytes = |it: &mut Scheduler| it.usage().map(|usage| usage.peak_rss_bytes >> 20);
    let began = Instant::now();
    let mut first = start()?;
    println!("first bind after {:.1} s, with a peak of {} MiB", probe(began)?, mebibytes(&mut first)?);
    let mut second = start()?;
    let before = first.usage()?.cpu_seconds;
    std::thread::sleep(IDLE);
    println!("idle, it takes {:.2}% of a core", 100.0 * (first.usage()?.cpu_seconds - before) / IDLE.as_secs_f64());

    let began = Instant::now();
    first.terminate()?;
    println!("first bind {:.1} s after the leader's SIGTERM; peak {} MiB", probe(began)?, mebibytes(&mut second)?);
    let _third = start()?;
    std::thread::sleep(IDLE);
    let began = Instant::now();
    second.kill();
    println!("first bind {:.1} s after the leader's SIGKILL", probe(began)?);
    Ok(())
}
