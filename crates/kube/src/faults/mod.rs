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

use run::Report;
use scenario::{Millis, SECOND, Scenario};
use tracing_subscriber::fmt::format::Writer;
use weather::Weather;

/// Most clusters are at rest after the first. The second outlasts every back-off of the scheduler's.
const PATIENCE: (Millis, Millis) = (10 * SECOND, 400 * SECOND);

fn variable<T: std::str::FromStr>(name: &str) -> Option<T> {
    std::env::var(name).ok().map(|text| text.parse().unwrap_or_else(|_| panic!("{name} cannot be {text:?}")))
}

fn seeds(count: &str, default: u64) -> Range<u64> {
    let first = variable("FAULT_FIRST_SEED").unwrap_or(0);
    first..first + variable(count).unwrap_or(default)
}

/// Waiting is costly, so only a seed that seems to fail, and one in 32 besides, is given all the time that it may need.
fn play(seed: u64, scenario: &Scenario, weather: impl Fn() -> Weather) -> Report {
    let level: Option<tracing::Level> = variable("FAULT_LOG");
    let hasty = (level.is_none() && !seed.is_multiple_of(32)).then(|| run::play(seed, scenario, weather(), PATIENCE.0));
    hasty.filter(|report| report.judge.complaints.is_empty()).unwrap_or_else(|| {
        let timer: fn(&mut Writer) -> std::fmt::Result =
            |out| write!(out, "{}", crate::clock::now().strftime("%M:%S%.3f"));
        let log = tracing_subscriber::fmt().with_timer(timer).with_target(false).with_test_writer();
        let _log = level.map(|level| tracing::subscriber::set_default(log.with_max_level(level).finish()));
        run::play(seed, scenario, weather(), PATIENCE.1)
    })
}

/// Prints what is wrong, at once, so that a long run can be cut short.
fn has_failed(case: std::fmt::Arguments, report: &Report) -> bool {
    report.judge.complaints.first().inspect(|complaint| println!("{case}: {complaint}")).is_some()
}

#[test]
fn no_fault_leads_to_a_wrong_write_or_a_wrong_end() {
    let (mut failures, mut deeds, seeds) = (0, [0; 3], seeds("FAULT_SEEDS", 200));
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
    let mut failures = 0;
    for seed in seeds("FAULT_KILL_SEEDS", 1) {
        let scenario = Scenario::generate(seed);
        let unharmed = play(seed, &scenario, || Weather::fair(seed, &scenario));
        failures += usize::from(has_failed(format_args!("seed {seed}"), &unharmed));
        // A write that does not land leaves what a kill at the one before leaves, but for the time between them.
        for write in 0..unharmed.writes {
            let report = play(seed, &scenario, || Weather::fair(seed, &scenario).killing_at(write));
            failures += usize::from(has_failed(format_args!("seed {seed}, killed at write {write}"), &report));
        }
        println!(
            "seed {seed}: killed at each of {} writes, with {} suspensions",
            unharmed.writes, unharmed.judge.suspensions
        );
    }
    assert_eq!(failures, 0);
}

#[test]
fn a_seed_repeats_exactly() {
    for seed in seeds("FAULT_REPEATED_SEEDS", 12) {
        let scenario = Scenario::generate(seed);
        let digest = || run::play(seed, &scenario, Weather::foul(seed, &scenario), PATIENCE.0).digest;
        assert_eq!(digest(), digest(), "seed {seed}");
    }
}
