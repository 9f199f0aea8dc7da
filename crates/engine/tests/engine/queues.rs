//! Order, shares, limits and bad queues.

use closeranks_engine::*;

use crate::support::*;

fn child(parent: &str, queue: Queue) -> Queue {
    Queue { parent: Some(parent.into()), ..queue }
}

fn limited(gpus: u64) -> Queue {
    Queue { limit: gpu_amount(gpus), ..Queue::default() }
}

/// Submits eight one-node jobs to each queue, and returns how many of each start.
fn contest(world: &mut World, queues: &[&str]) -> Vec<usize> {
    for (queue, at) in queues.iter().flat_map(|queue| (0..8).map(move |at| (queue, at))) {
        world.set_gang(job(&format!("{queue}{at}"), 1, queue, 0));
    }
    assert_eq!(play(world), "");
    queues.iter().map(|queue| world.gangs().filter(|g| *g.terms.queue == **queue && g.has_bound()).count()).collect()
}

#[test]
fn quotas_are_filled_before_the_surplus_is_split_by_weight() {
    let mut world = idle_racks(&[8]);
    world.set_queue("a".into(), Queue { weight: 3.0, ..Queue::default() });
    world.set_queue("b".into(), with_quota(32));
    assert_eq!(contest(&mut world, &["a", "b"]), [3, 5]);
}

#[test]
fn shares_go_down_the_tree() {
    let mut world = idle_racks(&[8]);
    world.set_queue("dept".into(), Queue::default());
    ["x", "y"].into_iter().for_each(|name| world.set_queue(name.into(), child("dept", Queue::default())));
    world.set_queue("solo".into(), Queue::default());
    assert_eq!(contest(&mut world, &["x", "y", "solo"]), [2, 2, 4]);
}

#[test]
fn the_dominant_resource_decides_a_share() {
    let mut world = World::default();
    world.set_topology("default".into(), topology());
    world.set_node(Node { allocatable: Resources::from_iter([(GPU, 9), (CPU, 18_000)]), ..node("z/b/A/n0") });
    for (queue, gpus, cpus) in [("a", 1, 4000), ("b", 3, 1000)] {
        world.set_queue(queue.into(), Queue { quota: Amounts::from([(CPU.into(), 0)]), ..Queue::default() });
        for at in 0..5 {
            let requests = Resources::from_iter([(GPU, gpus), (CPU, cpus)]);
            let shape = Shape { requests, ..Shape::default() }.into();
            world.set_gang(with(job(&format!("{queue}{at}"), 1, queue, 0), |gang| gang.members[0].shape = shape));
        }
    }
    play(&mut world);
    // Each ends with two thirds of the resource that it needs most.
    let running = Vec::from_iter(world.queues().iter().map(|queue| queue.running));
    assert_eq!(running, [3, 2, 0]);
}

#[test]
fn past_use_counts_fades_and_is_restored() {
    let fading = Queue { half_life: Some(HOUR), ..Queue::default() };
    let fresh = |now: Millis| {
        let mut world = idle_racks(&[8]);
        world.set_time(now);
        ["a", "b"].into_iter().for_each(|name| world.set_queue(name.into(), fading.clone()));
        world
    };
    let mut world = fresh(0);
    world.set_gang(job("hog", 8, "a", 0));
    play(&mut world);
    world.set_time(HOUR);
    let history = world.queues()[0].history.clone().unwrap();
    assert_eq!((history.at, history.mean[GPU]), (HOUR, 32.0));

    for (now, expected) in [(HOUR, [2, 6]), (2 * HOUR, [3, 5]), (100 * HOUR, [4, 4])] {
        let mut world = fresh(now);
        world.restore_history(&"a".into(), history.clone());
        assert_eq!(contest(&mut world, &["a", "b"]), expected);
    }
}

#[test]
fn an_ancestors_limit_holds_for_all_under_it() {
    let mut world = idle_racks(&[8]);
    world.set_queue("dept".into(), limited(24));
    ["x", "y"].into_iter().for_each(|name| world.set_queue(name.into(), child("dept", Queue::default())));
    assert_eq!(contest(&mut world, &["x", "y"]), [2, 1]);
    let expected = "It needs 8 nvidia.com/gpu, and queue dept has a limit of 24 nvidia.com/gpu, with 24 nvidia.com/gpu \
                    in use. It can start when other work of that queue ends.";
    assert_eq!(why(&world, "y1"), ("queue_limit", expected.into()));
    assert!(!world.wants_nodes(&id("y1")));
    finish(&mut world, "y0");
    play(&mut world);
    assert_ne!(nodes_of(&world, "y1"), ".");
}

#[test]
fn an_elastic_gang_stops_at_its_limit_and_grows_when_that_is_raised() {
    let mut world = idle_racks(&[8]);
    world.set_queue("q".into(), limited(40));
    world.set_gang(with(segmented("2@rack", job("flex", 8, "q", 0)), |gang| gang.root.minimum = Minimum::Members(2)));
    play(&mut world);
    assert_eq!(nodes_of(&world, "flex"), "A0 A1 A2 A3 . . . .");
    assert!(why(&world, "flex").1.starts_with("To grow, it needs 16 nvidia.com/gpu"));
    world.set_queue("q".into(), limited(48));
    play(&mut world);
    assert_eq!(nodes_of(&world, "flex"), "A0 A1 A2 A3 A4 A5 . .");
}

#[test]
fn only_as_many_gangs_want_nodes_as_the_limit_would_let_start() {
    let mut world = racks(&[("z/b/A", "0")]);
    world.set_queue("q".into(), limited(16));
    (0..4).for_each(|at| world.set_gang(job(&format!("j{at}"), 1, "q", 0)));
    play(&mut world);
    assert_eq!(Vec::from_iter((0..4).map(|at| world.wants_nodes(&id(&format!("j{at}"))))), [true, true, false, false]);
}

#[test]
fn a_queue_caps_what_its_gangs_claim_and_who_may_submit() {
    let mut world = idle_racks(&[2]);
    let caps = Queue { max_priority: Some(10), max_protection: Some(Disruption::Preemptible), ..Queue::default() };
    world.set_queue("dept".into(), caps);
    world.set_queue("q".into(), child("dept", Queue { max_priority: Some(99), ..Queue::default() }));
    world.set_queue("private".into(), Queue { namespaces: Some(vec!["team-*".into()]), ..with_quota(16) });
    let greedy = with(job("greedy", 1, "q", 500), |gang| gang.terms.disruption = Some(Disruption::Never));
    assert_eq!(world.rights(&greedy), Rights { queue: "q".into(), priority: 10, disruption: Disruption::Preemptible });

    run_on(&mut world, greedy, "A0", 0);
    run_on(&mut world, job("relabelled", 1, "private", 0), "A1", 0);
    world.set_gang(job("stranger", 1, "private", 0));
    assert_eq!(play(&mut world), "");
    assert_eq!(why(&world, "stranger").1, "Queue private does not take work from namespace default.");
    world.set_gang(with(job("member", 2, "private", 0), |gang| gang.id.namespace = "team-a".into()));
    assert_eq!(play(&mut world), "greedy:1 relabelled:1");
}

#[test]
fn a_bad_queue_says_why_evicts_nothing_and_leaves_the_rest_working() {
    let cases = [
        (
            Some(child("other", Queue::default())),
            "Queue bad is invalid: its parents form a cycle (bad -> other -> bad).",
        ),
        (Some(child("gud", Queue::default())), "Queue bad is invalid: its parent `gud` does not exist."),
        (
            Some(Queue { limit: gpu_amount(8), ..with_quota(16) }),
            "Queue bad is invalid: its quota of 16 nvidia.com/gpu is above its limit of 8 nvidia.com/gpu.",
        ),
        (
            Some(Queue { weight: f64::NAN, ..Queue::default() }),
            "Queue bad is invalid: its weight must be a number from 0 up.",
        ),
        (None, "No Queue is called `bad`."),
    ];
    for (queue, expected) in cases {
        let mut world = idle_racks(&[2]);
        world.set_queue("good".into(), with_quota(16));
        world.set_queue("bad".into(), Queue::default());
        world.set_queue("other".into(), child("bad", Queue::default()));
        run_on(&mut world, job("running", 1, "bad", 0), "A0", 0);
        play(&mut world);
        match queue {
            Some(queue) => world.set_queue("bad".into(), queue),
            None => world.remove_queue("bad"),
        }
        ["new", "first", "second"]
            .into_iter()
            .zip(["bad", "good", "good"])
            .for_each(|(n, q)| world.set_gang(job(n, 1, q, 9)));
        assert_eq!(play(&mut world), "");
        assert_eq!(why(&world, "new").1, expected);
        assert_eq!(nodes_of(&world, "first"), "A1");
        let report = &world.queues()[0];
        assert_eq!((report.problem.as_deref(), report.running), (Some(expected), 1));
    }
}

#[test]
fn a_report_has_the_path_that_use_is_summed_along() {
    let mut world = idle_racks(&[1]);
    for (name, parent) in [("team", "default-queue"), ("orphan", "absent")] {
        world.set_queue(name.into(), Queue { parent: Some(parent.into()), ..Queue::default() });
    }
    let paths = Vec::from_iter(world.queues().iter().map(|report| report.path.join("/")));
    assert_eq!(paths, ["default", "orphan", "default/team"]);
}
