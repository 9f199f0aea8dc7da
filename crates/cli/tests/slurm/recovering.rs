//! Spares, failed nodes and moves.

use closeranks_lab::slurm::Layout;

use crate::site::{Site, site};

fn wait_for_spares(site: &Site, nodes: &str) {
    let spares = || site.sh("scontrol -o show reservations | grep -o ' Nodes=[^ ]*' | cut -d= -f2");
    site.wait_for(&format!("the spares to be {nodes}"), || spares() == nodes);
}

/// Slurm by itself would wait two minutes, which is longer than the tests' patience.
fn nodes_after_restart(site: &Site, id: &str, restarts: &str) -> String {
    site.wait_for("the job to be requeued", || site.field(id, "RestartCnt") == restarts);
    let nodes = site.nodes_of(id);
    // A requeue sets the time of submission. slurmd would refuse a start in that second.
    assert!(site.field(id, "StartTime") > site.field(id, "SubmitTime"));
    nodes
}

#[test]
fn a_failed_node_is_replaced_by_a_spare_in_the_same_rank() {
    let site = site!(Layout::of(&[4, 4]));
    site.steer("--spares 1@leaf");
    wait_for_spares(&site, "n[004,008]");
    let job = site.submit(3, "required=leaf", "");
    assert_eq!(site.nodes_of(&job), "n[001-003]");
    let large = site.submit(4, "required=leaf", "");
    site.told(&large, "2 kept as spares");

    site.sh("until [[ $(date +%N) == 0* ]]; do :; done; scontrol update NodeName=n002 State=DOWN Reason=test");
    assert_eq!(nodes_after_restart(&site, &job, "1"), "n[001,003-004]");
    assert_eq!(site.sh(&format!("closeranks slurm hosts --job {job} | xargs")), "n001 n004 n003");
    wait_for_spares(&site, "n008");

    // Its leaf has no spare left, so it starts anew in the other.
    site.sh("scontrol update NodeName=n003 State=DOWN Reason=test");
    assert_eq!(nodes_after_restart(&site, &job, "2"), "n[005-007]");
    site.sh("scontrol update NodeName=n[002-003] State=RESUME");
    wait_for_spares(&site, "n[004,008]");

    site.kill_placer();
    site.sh("closeranks slurm release");
    assert_eq!(site.sh("scontrol show reservations"), "No reservations in the system");
    site.nodes_of(&large);
}

#[test]
fn only_a_movable_job_that_can_be_requeued_is_moved() {
    let site = site!(Layout::of(&[2, 2]));
    site.steer("");
    for (rules, flags, moves) in [
        ("", "", false),
        ("disruption=movable", "--no-requeue", false),
        ("disruption=movable", "", true),
        ("disruption=movable", "--exclusive", true),
    ] {
        site.fill("n003", "");
        let gap = site.fill("n[002,004]", "");
        let small = site.submit(1, rules, flags);
        assert_eq!(site.nodes_of(&small), "n001");
        site.sh(&format!("scancel {gap}"));
        let large = site.submit(2, "required=leaf", "--gres=gpu:h100:4");
        if moves {
            assert_eq!(site.nodes_of(&large), "n[001-002]");
            assert_eq!(nodes_after_restart(&site, &small, "1"), "n004");
        } else {
            site.told(&large, "the best leaf (r0) has room for 1");
            assert_eq!(site.field(&small, "RestartCnt"), "0");
        }
        site.clear();
    }
}

#[test]
fn the_spare_is_kept_while_the_broken_job_stops_and_no_ended_or_held_job_returns() {
    let site = site!(Layout::of(&[4]));
    site.steer("--spares 1@leaf");
    wait_for_spares(&site, "n004");
    let slow = "sbatch --parsable --hold -N3 --gres=gpu:4 --comment=closeranks: --wrap 'trap \"sleep 4; exit\" TERM; touch ready; sleep 3000 & wait'";
    let job = site.sh(slow);
    site.wait_for("its script to run", || site.dir().join("ready").exists());
    let rival = site.submit(1, "", "");
    site.told(&rival, "kept as spares");
    site.sh("scontrol update NodeName=n003 State=DOWN Reason=test");
    assert_eq!(nodes_after_restart(&site, &job, "1"), "n[001-002,004]");

    site.sh(&format!("scontrol requeuehold {job}"));
    site.nodes_of(&rival);
    site.nodes_of(&site.submit(2, "", ""));
    assert_eq!(site.field(&job, "State"), "PENDING");
}

#[test]
fn a_victim_that_is_cancelled_at_the_last_moment_stays_cancelled() {
    let site = site!(Layout::of(&[2, 2]));
    site.intercept("[[ $1 == requeuehold ]] && scancel $3 && until [[ -z $(squeue -h -j $3) ]]; do sleep 0.1; done");
    site.steer("");
    site.fill("n003", "");
    let (gap, small) = (site.fill("n[002,004]", ""), site.submit(1, "disruption=movable", ""));
    site.nodes_of(&small);
    site.sh(&format!("scancel {gap}"));
    assert_eq!(site.nodes_of(&site.submit(2, "required=leaf", "")), "n[001-002]");
    assert_eq!(site.field(&small, "State"), "CANCELLED");
}

#[test]
fn an_elastic_job_keeps_within_the_partitions_limit_and_restarts_as_large_as_fits() {
    let site = site!(Layout::of(&[6]));
    site.sh("scontrol update PartitionName=p MaxNodes=5");
    site.steer("");
    let job = site.sbatch("--hold --comment=closeranks: -N1-6 --gres=gpu:4 --ntasks-per-node=2");
    assert_eq!(site.nodes_of(&job), "n[001-005]");
    site.sh("scontrol update NodeName=n[003-005] State=DOWN Reason=test");
    assert_eq!(nodes_after_restart(&site, &job, "1"), "n[001-002,006]");
}
