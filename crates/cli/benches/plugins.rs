//! closeranks beside Slurm's own tree and block plugins, on real clusters of 4 racks of 18 nodes, with one job list.
//! Run as root with `cargo bench -p closeranks --bench plugins`, and `-- SEEDS` for other than 3 lists.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use closeranks_lab::slurm::{Layout, Slurm};

const RACK: u32 = 18;
const JOBS: usize = 100;
/// Each size of job in nodes, and its share in percent.
const SIZES: [(u32, u32); 6] = [(1, 30), (2, 20), (4, 20), (8, 15), (16, 10), (32, 5)];
const LARGE: u32 = 16;
const LOAD: f64 = 0.8;
const RUN_S: std::ops::Range<u32> = 8..33;
/// Jobs last seconds and not hours, so Slurm looks at its queue as often as it can.
const SCHEDULING: &str = "SchedulerParameters=batch_sched_delay=0,sched_interval=1,bf_interval=1,bf_resolution=1";

#[derive(Clone, Copy, Debug, PartialEq)]
enum Policy {
    Tree,
    TreeWithSwitches,
    Block,
    Closeranks,
    CloseranksMovable,
}

struct Job {
    nodes: u32,
    arrives_s: f64,
    runs_s: u32,
}

/// Its last start, in seconds from its submission, with the rack of each rank.
struct Start {
    nodes: u32,
    waited_s: f64,
    racks: Vec<u32>,
}

fn jobs(random: &mut fastrand::Rng) -> Vec<Job> {
    let sizes = Vec::from_iter(SIZES.iter().flat_map(|&(size, share)| (0..share).map(move |_| size)));
    let node_seconds = f64::from(sizes.iter().sum::<u32>()) / 100.0 * f64::from(RUN_S.start + RUN_S.end - 1) / 2.0;
    let (gap, mut now) = (node_seconds / LOAD / f64::from(4 * RACK), 0.0);
    let job = |_| {
        now -= gap * (1.0 - random.f64()).ln();
        Job { nodes: sizes[random.usize(..sizes.len())], arrives_s: now, runs_s: random.u32(RUN_S) }
    };
    (0..JOBS).map(job).collect()
}

/// The tightest that each can be asked for: one rack, or segments of 16.
fn flags(policy: Policy, nodes: u32) -> String {
    let rule = if nodes > RACK { "segments=16@leaf" } else { "required=leaf" };
    let movable = if policy == Policy::CloseranksMovable && nodes < LARGE { "disruption=movable" } else { "" };
    match policy {
        Policy::TreeWithSwitches => format!("--switches={}", nodes.div_ceil(RACK)),
        Policy::Block if nodes > RACK => "--segment=16".into(),
        Policy::Tree | Policy::Block => String::new(),
        Policy::Closeranks | Policy::CloseranksMovable => format!("--hold --comment='closeranks: {rule} {movable}'"),
    }
}

/// The starts, and the seconds until the last job ended.
fn replay(policy: Policy, seed: u64) -> Option<(Vec<Start>, f64)> {
    let layout =
        Layout { has_blocks: policy == Policy::Block, settings: vec![SCHEDULING.into()], ..Layout::of(&[RACK; 4]) };
    let slurm = Slurm::start(&layout, env!("CARGO_BIN_EXE_closeranks")).expect("Slurm starts")?;
    let mut random = fastrand::Rng::with_seed(seed);
    let (jobs, mut script) =
        (jobs(&mut random), String::from("sbatch() { command sbatch -Q -o /dev/null -t 1 --gres=gpu:4 \"$@\"; }\n"));
    // A third of the nodes, scattered, begin with work that ends within the first 40 seconds.
    for node in random.choose_multiple(1..=4 * RACK, 24) {
        script += &format!("sbatch -w n{node:03} --wrap 'sleep {}'\n", random.u32(10..40));
    }
    script += "closeranks slurm run --reserve-after 5s --reserve-slack 0s --move-budget 9999 > closeranks.log 2>&1 &\n";
    for (at, job) in jobs.iter().enumerate() {
        let gap = job.arrives_s - at.checked_sub(1).map_or(0.0, |before| jobs[before].arrives_s);
        let body = format!("echo {at} $(date +%s.%N) $(closeranks slurm hosts) >> started; sleep {}", job.runs_s);
        let flags = flags(policy, job.nodes);
        script += &format!(
            "sleep {gap:.3}; (date +'{at} %s.%N' >> submitted; sbatch -N{} {flags} --wrap '{body}') &\n",
            job.nodes
        );
    }
    slurm.sh(&format!("exec > submitting.log 2>&1\n{script}sleep 2"));
    while !slurm.sh("squeue -h").is_empty() {
        std::thread::sleep(Duration::from_secs(2));
    }
    let lines = |file: &str| {
        let parse = |line: &str| {
            let mut words = line.split(' ');
            let (at, time) = (words.next()?.parse::<usize>().ok()?, words.next()?.parse::<f64>().ok()?);
            let racks = words.map(|node| Some((node[1..].parse::<u32>().ok()? - 1) / RACK));
            Some((at, (time, racks.collect::<Option<Vec<_>>>()?)))
        };
        BTreeMap::from_iter(slurm.sh(&format!("cat {file}")).lines().filter_map(parse))
    };
    let (submitted, started) = (lines("submitted"), lines("started"));
    assert_eq!(started.len(), JOBS, "under {policy:?}, some jobs never ran");
    let end = started.iter().map(|(&at, (time, _))| time + f64::from(jobs[at].runs_s)).fold(0.0, f64::max);
    let start = |(at, (time, racks)): (usize, (f64, _))| Start {
        nodes: jobs[at].nodes,
        waited_s: time - submitted[&at].0,
        racks,
    };
    Some((started.into_iter().map(start).collect(), end - submitted[&0].0))
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let values = Vec::from_iter(values);
    values.iter().sum::<f64>() / values.len() as f64
}

fn main() {
    let seeds = std::env::args().find_map(|word| word.parse().ok()).unwrap_or(3);
    let policies =
        [Policy::Tree, Policy::TreeWithSwitches, Policy::Block, Policy::Closeranks, Policy::CloseranksMovable];
    // The clusters are mostly idle, and running them side by side gives each the same machine.
    let of_seed = |seed| {
        std::thread::scope(|scope| {
            policies.map(|policy| scope.spawn(move || replay(policy, seed))).map(|it| it.join().expect("it ran"))
        })
    };
    let runs = Vec::from_iter((0..seeds).map(of_seed));
    println!("policy              split  racks  crossings  large wait s  worst  other wait s  all done s");
    for (at, policy) in policies.iter().enumerate() {
        let own = || runs.iter().filter_map(|run| run[at].as_ref());
        let starts = || own().flat_map(|(starts, _)| starts);
        let (wide, racks) = (|| starts().filter(|it| it.nodes > 1), |it: &Start| BTreeSet::from_iter(&it.racks).len());
        let crossings =
            |it: &Start| it.racks.iter().zip(it.racks.iter().cycle().skip(1)).filter(|(a, b)| a != b).count();
        let waits = |is_large: bool| starts().filter(move |it| (it.nodes >= LARGE) == is_large).map(|it| it.waited_s);
        println!(
            "{:18} {:5.0}% {:6.2} {:10.2} {:13.1} {:6.0} {:13.1} {:11.0}",
            format!("{policy:?}"),
            100.0 * mean(wide().map(|it| f64::from(racks(it) > it.nodes.div_ceil(RACK) as usize))),
            mean(wide().map(|it| racks(it) as f64)),
            mean(wide().map(|it| crossings(it) as f64)),
            mean(waits(true)),
            waits(true).fold(0.0, f64::max),
            mean(waits(false)),
            mean(own().map(|(_, seconds)| *seconds)),
        );
    }
}
