//! Many gangs arrive at once on a real control plane: closeranks beside kube-scheduler with its rate limit lifted.
//!
//! `cargo bench -p closeranks --bench burst [-- GANGS]`

use std::collections::{HashMap, HashSet};
use std::error::Error;
use std::sync::{Arc, Mutex, mpsc};
use std::time::{Duration, Instant};
use std::{env, thread};

use closeranks_lab::objects::{self, Rack, Workload, rack_of};
use closeranks_lab::{Cluster, KubeScheduler, Pod, Scheduler, Usage, install_crds, wait_for_some};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BINARY: &str = env!("CARGO_BIN_EXE_closeranks");
const GANGS: usize = 128;
const PODS_PER_GANG: usize = 16;
const NODES_PER_RACK: u32 = 18;
/// Of a node and of a pod, so a rack has room for one gang.
const GPUS: u32 = 4;
/// As closeranks' default.
const CONCURRENT_BINDS: usize = 32;
const DEADLINE: Duration = Duration::from_secs(30 * 60);

struct Figures {
    seconds: f64,
    cpu_seconds: f64,
    peak_mib: f64,
    in_one_rack: usize,
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, but only `cargo bench` passes the flag.
    if !env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let gangs = match env::args().skip(1).find(|argument| !argument.starts_with("--")) {
        Some(text) => {
            text.parse().ok().filter(|&gangs| gangs > 0).ok_or("the argument is a number of gangs above 0")?
        }
        None => GANGS,
    };
    let racks = gangs.max(GANGS);
    println!("{gangs} gangs of {PODS_PER_GANG} pods on {} nodes in {racks} racks\n", racks * NODES_PER_RACK as usize);
    println!("{:<16}{:>14}{:>14}{:>14}{:>14}", "", "last bind (s)", "CPU (s)", "peak (MiB)", "in one rack");
    let show = |name: &str, Figures { seconds, cpu_seconds, peak_mib, in_one_rack }: &Figures| {
        println!("{name:<16}{seconds:>14.2}{cpu_seconds:>14.2}{peak_mib:>14.1}{in_one_rack:>14}");
    };
    let theirs = with_kube_scheduler(gangs, racks)?;
    show("kube-scheduler", &theirs);
    let ours = with_closeranks(gangs, racks)?;
    show("closeranks", &ours);
    let ratio = |figure: fn(&Figures) -> f64| figure(&ours) / figure(&theirs);
    let (time, cpu, memory) = (ratio(|f| f.seconds), ratio(|f| f.cpu_seconds), ratio(|f| f.peak_mib));
    println!("{:<16}{time:>14.3}{cpu:>14.3}{memory:>14.3}", "ratio");
    let floor = with_no_scheduler(gangs, racks)?.seconds;
    println!("{:<16}{floor:>14.2}, of which closeranks takes {:.2} times", "floor", ours.seconds / floor);
    Ok(())
}

fn with_kube_scheduler(gangs: usize, racks: usize) -> Result<Figures> {
    let cluster = fresh_cluster(racks)?;
    let mut scheduler = KubeScheduler::spawn(&cluster, &["--kube-api-qps=2000", "--kube-api-burst=4000"])?;
    measure(&cluster, gangs, |job| job.scheduler("default-scheduler"), || Ok(scheduler.usage()?))
}

fn with_closeranks(gangs: usize, racks: usize) -> Result<Figures> {
    let cluster = fresh_cluster(racks)?;
    install_crds(&cluster, BINARY)?;
    cluster.api().create(&objects::topology("default"))?;
    let mut scheduler = Scheduler::builder(&cluster, BINARY).start()?;
    measure(&cluster, gangs, |job| job.annotation("closeranks.dev/required", "rack"), || Ok(scheduler.usage()?))
}

/// Each pod is bound as soon as it is seen, to a node that follows from its name.
fn with_no_scheduler(gangs: usize, racks: usize) -> Result<Figures> {
    let (cluster, (sender, pods)) = (fresh_cluster(racks)?, mpsc::channel::<Pod>());
    let (pods, api, mut version) = (Arc::new(Mutex::new(pods)), cluster.api().clone(), "0".to_owned());
    thread::spawn(move || {
        // The server ends a watch that falls behind.
        while let Ok(events) = api.watch(&format!("/api/v1/pods?watch=true&resourceVersion={version}")) {
            for mut event in events {
                version = event["object"]["metadata"]["resourceVersion"].as_str().unwrap_or(&version).to_owned();
                if event["type"] == "ADDED" && sender.send(Pod::new(event["object"].take())).is_err() {
                    return;
                }
            }
        }
    });
    for _ in 0..CONCURRENT_BINDS {
        let (api, pods) = (cluster.api().clone(), pods.clone());
        thread::spawn(move || {
            while let Some(pod) = pods.lock().ok().and_then(|pods| pods.recv().ok()) {
                let rack = pod.job().and_then(|job| job.strip_prefix("gang-")?.parse().ok()).unwrap_or(0usize);
                let target = json!({"name": format!("r{rack:03}-{:02}", pod.index().unwrap_or(0))});
                let binding = json!({"metadata": {"name": pod.name}, "target": target});
                api.post(&format!("{}/binding", pod.path()), &binding).expect("the pod is unbound");
            }
        });
    }
    measure(&cluster, gangs, |job| job, || Ok(Usage { cpu_seconds: 0.0, peak_rss_bytes: 0 }))
}

fn fresh_cluster(racks: usize) -> Result<Cluster> {
    let cluster = Cluster::start()?;
    // Its writes would compete with the binds for the API server.
    cluster.kubelet().set_enabled(false);
    let rack = |index| Rack::new(&format!("r{index:03}"), NODES_PER_RACK).gpus(GPUS).nodes();
    cluster.api().create_all(&(0..racks).flat_map(rack).collect::<Vec<_>>())?;
    Ok(cluster)
}

fn measure(
    cluster: &Cluster,
    gangs: usize,
    address: impl Fn(Workload) -> Workload,
    mut usage: impl FnMut() -> Result<Usage>,
) -> Result<Figures> {
    // Gives the scheduler's usage once so many pods are bound, and fails at once if it has stopped.
    let mut wait_for_binds = |count: usize| {
        wait_for_some(&format!("{count} binds"), DEADLINE, || {
            let done = cluster.pods().binds().len() >= count;
            usage().map(|usage| done.then_some(usage)).transpose()
        })
    };
    // Once this is bound, both the Job controller and the scheduler have finished starting.
    cluster.api().create(&address(objects::job("canary", 1, 0)).build())?;
    let before = wait_for_binds(1)?;

    let job = |index| address(objects::job(&format!("gang-{index}"), PODS_PER_GANG as u32, GPUS)).build();
    let jobs: Vec<_> = (0..gangs).map(job).collect();
    let began = Instant::now();
    cluster.api().create_all(&jobs)?;
    let after = wait_for_binds(1 + gangs * PODS_PER_GANG)?;

    if let Some(overcommit) = cluster.pods().overcommits().first() {
        return Err(format!("a node was overcommitted: {overcommit:?}").into());
    }
    let binds = cluster.pods().binds();
    let mut racks: HashMap<_, HashSet<_>> = HashMap::new();
    for bind in &binds[1..] {
        racks.entry(bind.pod.job()).or_default().extend(bind.pod.node.as_deref().map(rack_of));
    }
    Ok(Figures {
        seconds: binds.last().map_or(0.0, |bind| (bind.at - began).as_secs_f64()),
        cpu_seconds: after.cpu_seconds - before.cpu_seconds,
        peak_mib: after.peak_rss_bytes as f64 / f64::from(1 << 20),
        in_one_rack: racks.values().filter(|racks| racks.len() == 1).count(),
    })
}
