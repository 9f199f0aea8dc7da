//! Two instances on a real control plane, under job churn, node failures and restarts.
//!
//! `cargo bench -p closeranks --bench soak [-- MINUTES]`. Leaders are stopped only in the first third, so that one process
//! lives long enough for a leak to show.

use std::collections::{BTreeSet, VecDeque};
use std::env;
use std::error::Error;
use std::time::{Duration, Instant};

use closeranks_lab::objects::{self, Rack, rack_of};
use closeranks_lab::{Cluster, Scheduler, install_crds};
use serde_json::json;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

const BINARY: &str = env!("CARGO_BIN_EXE_closeranks");
const RACKS: u32 = 8;
const RACK: u32 = 9;
const STEP: Duration = Duration::from_secs(2);
/// With a mean of 3 pods, these want about all the nodes.
const JOBS_AT_ONCE: usize = 24;

fn set_ready(cluster: &Cluster, node: &str, is_ready: bool) -> Result<()> {
    let (status, now) = (if is_ready { "True" } else { "False" }, format!("{:.0}", jiff::Timestamp::now()));
    let conditions = json!({"conditions": [{"type": "Ready", "status": status, "lastTransitionTime": now}]});
    Ok(cluster.api().patch_status(&format!("/api/v1/nodes/{node}"), &conditions).map(drop)?)
}

fn check(cluster: &Cluster, jobs: &VecDeque<String>) -> Result<()> {
    for job in jobs {
        let nodes = cluster.pods().nodes_of_job(job);
        if BTreeSet::from_iter(nodes.iter().map(|node| rack_of(node))).len() > 1 {
            return Err(format!("{job} is in several racks: {nodes:?}").into());
        }
    }
    cluster.pods().overcommits().first().map_or(Ok(()), |it| Err(format!("a node was overcommitted: {it:?}").into()))
}

fn leads(scheduler: &Scheduler) -> bool {
    scheduler.get("/metrics").is_ok_and(|text| text.as_str().is_some_and(|text| text.contains("\ncloseranks_leader 1")))
}

fn main() -> Result<()> {
    // `cargo test --all-targets` runs this too, but only `cargo bench` passes the flag.
    if !env::args().any(|argument| argument == "--bench") {
        return Ok(());
    }
    let minutes: u64 = env::args().find_map(|argument| argument.parse().ok()).unwrap_or(30);
    let cluster = Cluster::start()?;
    // A copy, so that a build meanwhile changes nothing.
    let binary = cluster.dir().join("closeranks");
    std::fs::copy(BINARY, &binary)?;
    install_crds(&cluster, &binary)?;
    cluster.api().create_all(&[objects::topology("default"), objects::priority_class("urgent", 100)])?;
    cluster.api().create_all(&Vec::from_iter((0..RACKS).flat_map(|at| Rack::new(&format!("r{at}"), RACK).nodes())))?;
    let start = || Scheduler::builder(&cluster, &binary).leader_election().args(["--unready-grace", "2s"]).start();
    let (mut instances, mut random) = ([start()?, start()?], fastrand::Rng::with_seed(1));
    let (mut jobs, mut down, mut minute, began) = (VecDeque::new(), VecDeque::new(), 0, Instant::now());
    for step in 0.. {
        let job =
            objects::job(&format!("job{step}"), random.u32(1..=5), 8).annotation("closeranks.dev/required", "rack");
        let job = if random.u8(..8) == 0 { job.pod_field("priorityClassName", "urgent") } else { job };
        let job = if random.bool() { job.annotation("closeranks.dev/disruption", "preemptible,movable") } else { job };
        cluster.api().create(&job.build())?;
        jobs.push_back(format!("job{step}"));
        if let Some(old) = (jobs.len() > JOBS_AT_ONCE).then(|| jobs.remove(random.usize(..JOBS_AT_ONCE / 2))).flatten()
        {
            cluster.api().delete(&format!("/apis/batch/v1/namespaces/default/jobs/{old}"))?;
        }
        if step % 10 == 9 {
            down.push_back(format!("r{}-{:02}", random.u32(..RACKS), random.u32(..RACK)));
            down.back().map(|node| set_ready(&cluster, node, false)).transpose()?;
            (down.len() > 3)
                .then(|| down.pop_front())
                .flatten()
                .map(|node| set_ready(&cluster, &node, true))
                .transpose()?;
        }
        std::thread::sleep(STEP);
        check(&cluster, &jobs)?;
        if began.elapsed().as_secs() / 60 == minute {
            continue;
        }
        minute += 1;
        for instance in instances.iter_mut() {
            if !instance.is_alive() {
                println!("an instance has lost the lease, and starts again");
                instance.restart()?;
            }
        }
        if let Some(leader) = instances.iter_mut().find(|instance| leads(instance)) {
            let (peak, binds) = (leader.usage()?.peak_rss_bytes >> 10, cluster.pods().binds().len());
            println!("minute {minute}: {step} jobs, {binds} binds; the leader's peak is {peak} KiB");
            if minute % 2 == 0 && minute <= minutes / 3 {
                (minute % 4 == 0).then(|| leader.terminate()).transpose()?;
                leader.restart()?;
            }
        }
        if minute >= minutes {
            break;
        } else if minute % 7 == 0 {
            cluster.stop_api_server();
            cluster.start_api_server()?;
        }
    }
    for node in down {
        set_ready(&cluster, &node, true)?;
    }
    let is_whole =
        |job: &String| cluster.pods().of_job(job).windows(2).all(|it| it[0].node.is_some() == it[1].node.is_some());
    cluster.wait_for("every gang to be bound whole or not at all", || jobs.iter().all(is_whole));
    let log = String::from_iter(instances.iter().map(Scheduler::log));
    for words in ["leading as", "is now on", "is preempted", " moves ", " ERROR ", "panicked"] {
        println!("{:6} lines with {words:?}", log.matches(words).count());
    }
    check(&cluster, &jobs)
}
