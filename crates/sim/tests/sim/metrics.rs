//! Traces small enough to work out on paper.

use closeranks_sim::*;

use crate::support::*;

/// One node. `a` holds 6 GPUs from 0 to 100, `b` all 8 from 100 to 150, and `c` 2 from 200 to 210.
#[test]
fn three_jobs_on_one_node_give_the_same_figures_under_every_policy() {
    let trace = jobs(&[("a", 0, 100, 6), ("b", 20, 50, 8), ("c", 200, 10, 2)]);
    let scenario = scenario(racks(1, 1), Layouts::Dp, trace);
    for policy in Policy::ALL {
        let run = play(&scenario, policy).metrics;
        assert_eq!((run.jobs, run.finished, run.large_jobs, run.evictions), (3, 3, 0, 0));
        assert_near(run.occupancy, (600.0 + 400.0) / 1600.0);
        assert_near(run.goodput, run.occupancy);
        assert_near(run.mean_completion_s, (100.0 + 130.0 + 10.0) / 3.0);
        assert_near(run.mean_wait_s, 80.0 / 3.0);
        assert_eq!((run.p99_wait_s, run.window_s, run.makespan_s, run.slowdown), (80.0, 200.0, 210.0, 1.0));
        assert_eq!(run.fragmentation, 0.0);
        let mean = run.timeline.iter().map(|sample| sample.occupancy).sum::<f64>() / run.timeline.len() as f64;
        assert!((mean - run.occupancy).abs() < 0.01);
    }
}

#[test]
fn work_after_the_last_arrival_counts_toward_completion_but_not_goodput() {
    let trace = jobs(&[("a", 0, 1000, 4), ("b", 100, 1000, 8)]);
    let run = play(&scenario(racks(1, 1), Layouts::Dp, trace), Policy::Closeranks).metrics;
    assert_near(run.goodput, 0.5);
    assert_near(run.mean_completion_s, (1000.0 + 1900.0) / 2.0);
}

#[test]
fn gpus_are_fragmented_while_a_waiting_job_would_fit_by_count() {
    let trace = jobs(&[("a", 0, 100, 5), ("b", 0, 100, 5), ("c", 50, 10, 6), ("d", 200, 1, 1)]);
    let run = play(&scenario(racks(2, 2), Layouts::Dp, trace), Policy::Closeranks).metrics;
    assert_near(run.fragmentation, 6.0 * 50.0 / (16.0 * 200.0));
}

#[test]
fn a_job_is_large_from_four_nodes() {
    let trace = jobs(&[("three", 0, 100, 24), ("four", 10, 100, 32)]);
    let run = play(&scenario(racks(4, 4), Layouts::Dp, trace), Policy::Closeranks).metrics;
    assert_eq!((run.large_jobs, run.large_p95_wait_s), (1, 90.0));
}

#[test]
fn when_all_jobs_arrive_at_once_the_window_is_the_whole_replay() {
    let trace = jobs(&[("a", 0, 100, 8), ("b", 0, 100, 4)]);
    let run = play(&scenario(racks(1, 1), Layouts::Dp, trace), Policy::Closeranks).metrics;
    assert_eq!((run.window_s, run.occupancy, run.goodput), (200.0, 0.75, 0.75));
}

#[test]
fn load_rescales_arrivals_and_leaves_out_jobs_that_can_never_fit() {
    let trace = jobs(&[("a", 0, 100, 8), ("huge", 5, 100, 9), ("b", 10, 100, 8)]);
    let shaping = Shaping { load: Some(0.5), ..Shaping::default() };
    let scenario = Scenario::new(racks(1, 1).build().unwrap(), trace, shaping, 1).unwrap();
    let run = play(&scenario, Policy::Closeranks).metrics;
    assert_eq!((run.jobs, run.finished, run.too_large, run.window_s), (3, 2, 1, 400.0));
}

#[test]
fn odd_sizes_hold_exactly_their_gpus() {
    for (gpus, pods) in [(7, 1), (12, 3), (13, 13), (50, 25)] {
        let scenario = scenario(racks(8, 8), Layouts::Tp, jobs(&[("a", 0, 100, gpus)]));
        let played = play(&scenario, Policy::Greedy);
        assert_eq!(played.starts["a"].nodes.len(), pods);
        assert_near(played.metrics.occupancy, f64::from(gpus) / 64.0);
    }
}

#[test]
fn a_scattered_job_takes_longer_and_gives_no_more_work() {
    let scenario = scenario(nvl72(4), Layouts::Ep, jobs(&[("moe", 0, 1000, 64)]));
    let (near, far) = (play(&scenario, Policy::Closeranks), play(&scenario, Policy::Pack));
    assert_eq!((near.starts["moe"].speed, near.metrics.makespan_s), (1.0, 1000.0));
    let speed = far.starts["moe"].speed;
    assert!(speed < 0.95, "{speed}");
    assert!((far.metrics.makespan_s - 1000.0 / speed).abs() < 0.001);
    assert_near(far.metrics.slowdown, 1.0 / speed);
    assert_near(far.metrics.goodput, far.metrics.occupancy * speed);
}

#[test]
fn a_seed_fixes_every_event() {
    let with_faults =
        |seed| Scenario { faults: Faults::Rate { between: 200_000_000, repair: 4_000_000 }, ..busy(seed) };
    for policy in Policy::ALL {
        let [first, again, other] = [1, 1, 2].map(|seed| play(&with_faults(seed), policy));
        assert_eq!((&first.metrics, &first.log), (&again.metrics, &again.log));
        assert_ne!(first.log, other.log);
    }
}
