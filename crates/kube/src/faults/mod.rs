//! The whole driver against a model API server that delays, drops and reorders, from a seed that repeats exactly.

mod checks;
mod cluster;
mod controllers;
mod network;
mod objects;
mod process;
mod requests;
mod run;
mod scenario;
mod store;
mod watches;
mod weather;

use std::ops::Range;

use run::{HASTY, PATIENT, Report};
use scenario::{Ailment, Ask, Happening, Millis, SECOND, Scenario};
use tracing_subscriber::fmt::format::Writer;
use weather::{Blow, Weather};

fn variable<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text:?}")))
}

fn seeds(count: &str, default: u64) -> Range<u64> {
    let first = variable("FAULT_FIRST_SEED").unwrap_or(0);
    first..first + variable(count).unwrap_or(default)
}

/// Waiting is costly, so only a seed that seems to fail, and one in 32 besides, is given all the time that it may need.
fn play(seed: u64, scenario: &Scenario, weather: impl Fn() -> Weather) -> Report {
    let timer: fn(&mut Writer) -> std::fmt::Result = |out| write!(out, "{}", crate::clock::now().strftime("%M:%S%.3f"));
    let log = tracing_subscriber::fmt().with_timer(timer).with_target(false).with_test_writer();
    let level: Option<tracing::Level> = variable("FAULT_LOG");
    let _log = level.map(|level| tracing::subscriber::set_default(log.with_max_level(level).finish()));
    let hasty = (seed % 32 < 31).then(|| run::play(seed, scenario, weather(), HASTY));
    let hasty = hasty.filter(|report| report.judge.complaints.is_empty());
    hasty.unwrap_or_else(|| run::play(seed, scenario, weather(), PATIENT))
}

/// Prints what is wrong, at once, so that a long run can be cut short.
fn has_failed(case: std::fmt::Arguments, report: &Report) -> bool {
    report.judge.complaints.first().inspect(|complaint| println!("{case}: {complaint}")).is_some()
}

#[test]
fn no_fault_leads_to_a_wrong_write_or_a_wrong_end() {
    let (mut failures, mut deeds, seeds) = (0, [0; 3], seeds("FAULT_SEEDS", 150));
    for (done, seed) in (1_u64..).zip(seeds.clone()) {
        let scenario = Scenario::generate(seed);
        let report = play(seed, &scenario, || Weather::foul(seed, &scenario));
        failures += usize::from(has_failed(format_args!("seed {seed}"), &report));
        deeds = [deeds[0] + report.judge.binds, deeds[1] + report.judge.evictions, deeds[2] + report.judge.suspensions];
        if done.is_multiple_of(100) {
            println!("{done} seeds, {failures} failed; binds, evictions and suspensions: {deeds:?}");
        }
    }
    assert_eq!(failures, 0, "see one with FAULT_FIRST_SEED=N FAULT_SEEDS=1 FAULT_LOG=info");
    assert!(seeds.count() < 100 || deeds.iter().all(|&count| count >= 10), "too little happened: {deeds:?}");
}

#[test]
fn a_kill_at_any_write_does_no_harm() {
    let (mut failures, first) = (0, variable("FAULT_FIRST_SEED").unwrap_or(0));
    let unharmed = (first..).map(|seed| {
        let scenario = Scenario::generate(seed).spaced();
        (seed, play(seed, &scenario, || Weather::fair(seed, &scenario)), scenario)
    });
    // The cost is the square of the writes.
    let is_worth_it = |report: &Report| !report.judge.stopped.is_empty() && report.writes <= 80;
    let eventful = unharmed.filter(|(_, report, _)| is_worth_it(report) || !report.judge.complaints.is_empty());
    for (seed, unharmed, scenario) in eventful.take(variable("FAULT_KILL_SEEDS").unwrap_or(1)) {
        failures += usize::from(has_failed(format_args!("seed {seed}"), &unharmed));
        // Each lands. One that did not would leave what a kill at the write before leaves.
        for write in 0..unharmed.writes {
            let mut report = play(seed, &scenario, || Weather::fair(seed, &scenario).killing_at(write));
            // A new process may choose other nodes that are as good, so from the next happening on the stories differ.
            let killed_at = report.killed_at.expect("the same writes lead up to the fatal one");
            let next = scenario.script.iter().map(|(at, _)| *at).find(|&at| at > killed_at).unwrap_or(Millis::MAX);
            let [stopped, enough] =
                [&report, &unharmed].map(|it| it.judge.stopped.values().filter(|&&at| at < next).count());
            report.judge.complaints.extend((stopped > enough).then(|| format!("{stopped} pods stopped, not {enough}")));
            failures += usize::from(has_failed(format_args!("seed {seed}, killed at write {write}"), &report));
        }
        println!("seed {seed}: killed at each of {} writes", unharmed.writes);
    }
    assert_eq!(failures, 0);
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in seeds("FAULT_REPEATED_SEEDS", 12) {
        let scenario = Scenario::generate(seed);
        let digest = || run::play(seed, &scenario, Weather::foul(seed, &scenario), HASTY).digest;
        assert_eq!(digest(), digest(), "seed {seed}");
    }
}

/// One rack of two nodes.
fn pair(candidates: usize, script: impl Into<Vec<(Millis, Happening)>>) -> Scenario {
    Scenario { racks: 1, nodes_in_rack: 2, script: script.into(), candidates }
}

fn both_nodes(priority: i32) -> Happening {
    Happening::Submit(Ask { pods: 2, least: 2, gpus: 8, required: None, segment: 1, priority })
}

#[test]
fn a_deposed_leaders_last_bind_cannot_land_after_its_successors_first() {
    let scenario = pair(2, [(13 * SECOND, both_nodes(0)), (15 * SECOND, both_nodes(10))]);
    let report = play(0, &scenario, || {
        let mut weather = Weather::fair(0, &scenario);
        weather.blows.push((5 * SECOND, Blow::Isolate { pick: 0, lasts: 25 * SECOND, only_lease: true }));
        weather
    });
    assert_eq!(report.judge.complaints, [""; 0]);
}

#[test]
fn a_suspension_that_lands_late_does_not_stop_the_next_run() {
    let scenario = pair(0, [(0, both_nodes(0)), (5 * SECOND, both_nodes(10)), (9 * SECOND, Happening::Delete(1))]);
    let report = play(0, &scenario, || {
        let mut weather = Weather::fair(0, &scenario);
        weather.straggler = Some("/jobs/");
        weather
    });
    assert_eq!((report.judge.complaints, report.judge.suspensions), (vec![], 1));
}

#[test]
fn a_lost_pod_whose_node_returns_is_not_parted_from_its_segment() {
    let ask = Ask { pods: 4, least: 4, gpus: 8, required: None, segment: 2, priority: 0 };
    let mut script = vec![(0, Happening::Submit(ask))];
    script.extend([0, 1].map(|node| (5 * SECOND, Happening::Fail(node, Ailment::Sick))));
    script.extend([0, 1].map(|node| (7 * SECOND, Happening::Recover(node))));
    let scenario = Scenario { racks: 3, ..pair(0, script) };
    let report = play(0, &scenario, || {
        let mut weather = Weather::fair(0, &scenario);
        weather.dead_end = Some("job0-0-v9/eviction");
        weather
    });
    assert_eq!((report.judge.complaints, report.judge.evictions > 0), (vec![], true));
}

/// Each is too rare for the usual seeds to meet. A change in the driver's timing may turn a seed into another story.
#[test]
fn rare_seeds_pass() {
    let stories: [(&str, &[u64]); 11] = [
        ("a late write makes a Reservation again just after its deletion", &[2877, 3626]),
        ("a slow bind lands on a deleted node", &[104591, 107848, 113381, 143369, 206643, 208217]),
        ("a deleted node that a new process never saw comes back", &[113861, 202112, 214328]),
        ("a job is deleted before its pods are seen", &[102666]),
        ("a resumed Job's pods are seen before the Job is", &[103779]),
        ("a gang is cornered while it is being bound", &[105677, 111568, 115694, 137098]),
        ("work that starts makes other nodes better to reserve", &[111864, 126926, 203979]),
        ("a slow bind makes a gang younger than its promise", &[173905, 193987]),
        ("a gang is bound while a suspension may yet land", &[157608, 171710]),
        ("nodes are kept for a job that is not seen to be deleted", &[183047]),
        ("a new process goes on making room while other room is being vacated", &[111671, 122932, 132285, 163932]),
    ];
    for (story, &seed) in stories.into_iter().flat_map(|(story, seeds)| seeds.iter().map(move |seed| (story, seed))) {
        let scenario = Scenario::generate(seed);
        assert_eq!(
            play(seed, &scenario, || Weather::foul(seed, &scenario)).judge.complaints,
            [""; 0],
            "{seed}: {story}"
        );
    }
}
