//! Cases that a real Slurm takes too long to reach.

use closeranks_engine::{CPU, Millis, Resources};
use closeranks_slurm::read::jobs::Wants;
use closeranks_slurm::read::{Reservation, gres};
use closeranks_slurm::{Action, Job, JobState, Mode, Node, Note, Options, Site, Snapshot, Stage, decide};

const NOW: Millis = 1_000_000_000;
const MINUTE: Millis = 60_000;

fn node(name: &str) -> Node {
    let mut has = gres::parse("gpu:4");
    has.add(&Resources::from_iter([(CPU, 8000)]));
    Node { name: name.into(), state: "IDLE".into(), has, threads: 1, ..Node::default() }
}

fn job(nodes: u32, note: &str) -> Job {
    Job {
        id: "1".into(),
        partitions: vec!["p".into()],
        submitted: NOW - 5 * MINUTE,
        comment: "closeranks:".into(),
        admin_comment: if note.is_empty() { String::new() } else { format!("closeranks: . {{v1 partition=p {note}}}") },
        wants: Wants { nodes: (nodes, nodes), per_node: gres::parse("gpu:4"), ..Wants::default() },
        ..Job::default()
    }
}

/// What is done about one job on the idle nodes a, b and c.
fn outcome(job: Job, reservations: Vec<Reservation>) -> Option<(Action, Stage, String)> {
    let site = Site { partition: "p".into(), is_up: true, ..Site::default() };
    let snapshot =
        Snapshot { nodes: ["a", "b", "c"].map(node).into(), jobs: vec![job], reservations, ..Snapshot::default() };
    let options = Options { start_within: MINUTE, ..Options::default() };
    let order = decide(&site, &snapshot, &options, Mode::Steer, NOW).expect("the options fit").orders.pop()?;
    let Note { stage, nodes, .. } = order.note;
    Some((order.action, stage, nodes.join(" ")))
}

fn since(ago: Millis) -> String {
    format!("since={}", (NOW - ago) / 1000)
}

#[test]
fn a_released_job_that_does_not_start_rests_and_is_tried_again() {
    let released = |ago| Job {
        priority: 5,
        reason: "Priority".into(),
        ..job(1, &format!("stage=released nodes=b {}", since(ago)))
    };
    assert_eq!(outcome(released(MINUTE / 2), Vec::new()), None);
    assert_eq!(outcome(released(2 * MINUTE), Vec::new()), Some((Action::Hold, Stage::Resting, String::new())));
    let rested = job(1, &format!("stage=resting {}", since(2 * MINUTE)));
    assert_eq!(outcome(rested, Vec::new()), Some((Action::Start, Stage::Released, "a".into())));
}

#[test]
fn a_job_keeps_off_nodes_whose_reservation_begins_within_its_time_limit() {
    let coming =
        || vec![Reservation { name: "x".into(), nodes: vec!["a".into()], start: NOW + 30 * MINUTE, end: Millis::MAX }];
    let nodes = |limit| outcome(Job { time_limit: Some(limit * MINUTE), ..job(2, "") }, coming()).unwrap().2;
    assert_eq!([nodes(10), nodes(60)], ["a b", "b c"]);
}

#[test]
fn a_move_that_never_happens_is_given_up() {
    let moving = |ago| Job {
        state: JobState::Running,
        priority: 5,
        nodes: vec!["a".into()],
        ..job(1, &format!("stage=moving nodes=c {}", since(ago)))
    };
    assert_eq!(outcome(moving(0), Vec::new()), Some((Action::Requeue, Stage::Moving, "c".into())));
    assert_eq!(outcome(moving(5 * MINUTE), Vec::new()), Some((Action::Tell, Stage::Released, "a".into())));
}

#[test]
fn jobs_that_are_not_its_to_release_are_left_alone() {
    let later = Job { admin_comment: "closeranks: . {v2 stage=waiting}".into(), ..job(1, "") };
    let failing = Job { reason: "JobHoldMaxRequeue".into(), ..job(1, "stage=released nodes=a") };
    let elsewhere = Job { partitions: vec!["q".into()], ..job(1, "") };
    for job in [later, failing, elsewhere, job(1, "stage=left"), Job { priority: 5, ..job(1, "") }] {
        assert_eq!(outcome(job.clone(), Vec::new()), None, "{job:?}");
    }
}
