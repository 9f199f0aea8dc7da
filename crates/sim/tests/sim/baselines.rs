//! What sets each policy apart.

use closeranks_sim::*;
use closeranks_traces::Job;

use crate::support::*;

#[test]
fn spread_breaks_whole_nodes_and_pack_keeps_them() {
    let trace = jobs(&[("a", 0, 100, 1), ("b", 1, 100, 1), ("whole", 2, 10, 8)]);
    let scenario = scenario(racks(2, 2), Layouts::Dp, trace);
    assert_eq!(play(&scenario, Policy::Spread).starts["whole"].time_s, 100.0);
    assert_eq!(play(&scenario, Policy::Pack).starts["whole"].time_s, 2.0);
}

#[test]
fn spread_holds_gpus_for_half_a_job() {
    let trace = jobs(&[("a", 0, 100, 8), ("pair", 10, 100, 16), ("small", 20, 10, 8)]);
    let scenario = scenario(racks(2, 2), Layouts::Dp, trace);
    let (spread, pack) = (play(&scenario, Policy::Spread), play(&scenario, Policy::Pack));
    assert_eq!((spread.starts["small"].time_s, pack.starts["small"].time_s), (200.0, 20.0));
    assert_near(spread.metrics.occupancy, (8.0 * 20.0 + 8.0 * 10.0) / 320.0);
    assert_near(spread.metrics.goodput, 0.5);
}

/// `wide` holds one node, and `narrow` one GPU of the node that `wide` also needs.
#[test]
fn spread_gets_out_of_a_deadlock() {
    let trace = jobs(&[("a", 0, 100, 7), ("wide", 1, 100, 16), ("narrow", 2, 100, 9)]);
    let played = play(&scenario(racks(2, 2), Layouts::Dp, trace), Policy::Spread);
    assert!(played.log.contains(&r#"2 Release { job: "narrow" }"#.to_owned()));
    assert_eq!((played.starts["wide"].time_s, played.starts["narrow"].time_s), (100.0, 200.0));
}

#[test]
fn pack_is_blind_to_racks() {
    let scenario = scenario(racks(32, 8), Layouts::Dp, jobs(&[("a", 0, 100, 64)]));
    assert!(play(&scenario, Policy::Pack).starts["a"].racks().len() > 1);
    assert_eq!(play(&scenario, Policy::Greedy).starts["a"].racks().len(), 1);
}

/// Four racks of 18 with 10, 8, 6 and 4 nodes free until 1,000 s, and a job of so many nodes at 10 s.
fn into_holes(policy: Policy, layouts: Layouts, nodes: u32) -> (f64, Vec<usize>) {
    let mut trace = Vec::new();
    for free in [10, 8, 6, 4] {
        trace.extend((0..18).map(|slot| ("filler", 0, if slot < free { 5 } else { 1000 }, 4)));
    }
    trace.push(("job", 10, 100, nodes * 4));
    let played = play(&scenario(nvl72(4), layouts, jobs(&trace)), policy);
    let start = &played.starts["job"];
    (start.time_s, ["r0", "r1", "r2", "r3"].map(|rack| start.racks().get(rack).copied().unwrap_or(0)).into())
}

#[test]
fn greedy_takes_the_tightest_rack_and_spills_over_unless_a_rule_forbids_it() {
    assert_eq!(into_holes(Policy::Greedy, Layouts::Dp, 5), (10.0, vec![0, 0, 5, 0]));
    assert_eq!(into_holes(Policy::Greedy, Layouts::Dp, 16), (10.0, vec![10, 0, 6, 0]));
    assert_eq!(into_holes(Policy::Greedy, Layouts::Ep, 16).0, 1000.0);
}

#[test]
fn greedy_and_closeranks_wait_for_the_same_rules() {
    for (layouts, nodes) in [(Layouts::Ep, 8), (Layouts::Ep, 16), (Layouts::Ep, 24), (Layouts::Tp, 28)] {
        assert_eq!(into_holes(Policy::Greedy, layouts, nodes).0, into_holes(Policy::Closeranks, layouts, nodes).0);
    }
}

#[test]
fn block_waits_for_the_fewest_blocks_and_puts_segments_in_small_holes_first() {
    assert_eq!(into_holes(Policy::Block, Layouts::Dp, 5), (10.0, vec![0, 0, 5, 0]));
    assert_eq!(into_holes(Policy::Block, Layouts::Dp, 12), (1000.0, vec![12, 0, 0, 0]));
    assert_eq!(into_holes(Policy::Block, Layouts::Dp, 20), (1000.0, vec![18, 2, 0, 0]));
    // Expert groups of 16 GPUs are segments of 4 nodes.
    assert_eq!(into_holes(Policy::Block, Layouts::Ep, 12), (10.0, vec![0, 4, 4, 4]));
}

fn behind_a_pair() -> Vec<Job> {
    jobs(&[("a", 0, 100, 8), ("pair", 10, 100, 16), ("long", 20, 500, 8), ("short", 30, 70, 8)])
}

#[test]
fn block_backfills_only_what_ends_in_time_where_greedy_lets_a_large_job_wait() {
    let scenario = scenario(racks(2, 2), Layouts::Dp, behind_a_pair());
    let starts = |policy| ["pair", "long", "short"].map(|job| play(&scenario, policy).starts[job].time_s);
    assert_eq!(starts(Policy::Block), [100.0, 200.0, 30.0]);
    assert_eq!(starts(Policy::Greedy), [520.0, 20.0, 100.0]);
}

#[test]
fn block_believes_a_stated_limit() {
    let mut trace = behind_a_pair();
    trace[3].limit_s = Some(3600.0);
    assert_eq!(play(&scenario(racks(2, 2), Layouts::Dp, trace), Policy::Block).starts["short"].time_s, 200.0);
}

#[test]
fn block_starts_a_long_job_beside_a_reservation() {
    let trace = jobs(&[("a", 0, 100, 24), ("b", 0, 900, 4), ("pair", 10, 100, 16), ("long", 20, 500, 4)]);
    let played = play(&scenario(racks(4, 4), Layouts::Dp, trace), Policy::Block);
    assert_eq!((played.starts["long"].time_s, played.starts["pair"].time_s), (20.0, 100.0));
}

#[test]
fn under_overload_every_policy_finishes_every_job() {
    for (seed, policy) in (1..=4).flat_map(|seed| Policy::ALL.map(|policy| (seed, policy))) {
        assert_eq!(play(&busy(seed), policy).metrics.finished, 300, "{policy} with seed {seed}");
    }
}

#[test]
fn closeranks_holds_out_for_one_rack_as_long_as_it_is_told_to() {
    let trace = jobs(&[("a", 0, 1000, 24), ("b", 0, 1000, 24), ("pair", 10, 100, 16)]);
    let plain = scenario(racks(8, 4), Layouts::Fsdp, trace);
    assert_eq!(play(&plain, Policy::Closeranks).starts["pair"].time_s, 10.0);
    let patient = Scenario { wait: Some(closeranks_engine::Patience::For(60_000)), ..plain };
    assert_eq!(play(&patient, Policy::Closeranks).starts["pair"].time_s, 70.0);
}
