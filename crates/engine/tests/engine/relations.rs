//! Pods that relate to other pods, of their own gang too.

use std::sync::Arc;

use closeranks_engine::*;

use crate::support::*;

fn relation(bond: Bond, to: &str, level: &str) -> Relation {
    let key = if level == "host" { HOST_LABEL.into() } else { format!("example.com/{level}").into() };
    Relation { bond, crowd: crowd(to), key, what: format!("its rule on {to}").into() }
}

fn spread(most: u32) -> Bond {
    Bond::Spread(Skew { most, least_domains: 1, selected_only: true, tolerated_only: false })
}

/// Puts a role's pods in crowds, and gives them relations.
fn relate(mut gang: Gang, role: usize, crowds: &[&str], relations: &[Relation]) -> Gang {
    let ranks = gang.root.groups[role].ranks.clone();
    let mut shape = Shape::clone(&gang.members[ranks.start].shape);
    crowds.iter().for_each(|name| shape.requests.set(&crowd(name), 1));
    shape.filter.relations.extend_from_slice(relations);
    let shape = Arc::new(shape);
    gang.members[ranks].iter_mut().for_each(|member| member.shape = shape.clone());
    gang
}

fn selfish(name: &str, pods: usize, bond: Bond, level: &str) -> Gang {
    relate(gang(name, &[(pods, 1)]), 0, &["x"], &[relation(bond, "x", level)])
}

fn one_of(name: &str) -> Resources {
    Resources::from_iter([(crowd(name), 1)])
}

#[test]
fn pods_that_repel_each_other_get_a_host_each_in_the_fewest_racks() {
    let mut world = idle_racks(&[2, 3, 4]);
    world.set_gang(selfish("j", 3, Bond::Apart, "host"));
    settle(&mut world);
    assert_eq!(nodes_of(&world, "j"), "B0 B1 B2");
    let text = reason(&mut world, selfish("k", 7, Bond::Apart, "host")).to_string();
    assert!(
        text.starts_with("It needs 7 pods, and the cluster has room for 6. Each pod takes 1 nvidia.com/gpu."),
        "{text}"
    );
    assert!(text.contains("6 limited to one pod by its rule on x, 3 barred by its rule on x"), "{text}");
    assert!(text.contains("It can start when other work ends"), "{text}");
}

#[test]
fn one_to_a_rack_says_how_many_racks_there_are() {
    let mut world = idle_racks(&[2, 2, 2]);
    let why = reason(&mut world, selfish("k", 4, Bond::Apart, "rack"));
    assert_eq!(why.code(), "never_fits");
    assert!(why.to_string().starts_with("It needs 4 pods, and its rule on x leaves room for 3."), "{why}");
    assert_eq!(place_in_racks(&mut world, selfish("j", 3, Bond::Apart, "rack")), "ABC");
}

#[test]
fn a_spread_gang_keeps_its_segments_and_its_ranks_together() {
    let mut world = idle_racks(&[4, 4, 4]);
    let job = relate(gang("j", &[(6, 8)]), 0, &["x"], &[relation(spread(1), "x", "rack")]);
    assert_eq!(place_in_racks(&mut world, segmented("2@rack", job)), "AABBCC");
}

#[test]
fn a_large_spread_is_found_and_a_full_domain_bounds_it() {
    let mut world = idle_racks(&[40, 40, 20]);
    let job = |pods| relate(gang("j", &[(pods, 8)]), 0, &["x"], &[relation(spread(1), "x", "rack")]);
    assert!(reason(&mut world, job(63)).to_string().contains("leaves room for 62"));
    assert_eq!(place_in_racks(&mut world, job(62)), ["A".repeat(21), "B".repeat(21), "C".repeat(20)].concat());
}

#[test]
fn workers_follow_a_leader_to_the_only_rack_that_holds_them() {
    let mut world = racks(&[("z/b/A", "81"), ("z/b/B", "888"), ("z/b/C", "88")]);
    let mut job = relate(gang("j", &[(1, 0), (3, 8)]), 0, &["leader"], &[]);
    job.root.preferred = Some(Preference::None);
    assert_eq!(place_in_racks(&mut world, relate(job, 1, &[], &[relation(Bond::Near, "leader", "rack")])), "BBBB");
}

#[test]
fn a_pod_starts_when_the_pod_that_it_needs_arrives_and_gangs_of_one_cycle_see_each_other() {
    let mut world = idle_racks(&[1, 2]);
    world.set_gang(relate(gang("near", &[(1, 1)]), 0, &[], &[relation(Bond::Near, "db", "rack")]));
    decide(&mut world);
    assert_eq!(nodes_of(&world, "near"), ".");
    world.occupy(&"z/b/B/n1".into(), &one_of("db"));
    ["a", "b", "c"].into_iter().for_each(|name| world.set_gang(selfish(name, 1, Bond::Apart, "rack")));
    decide(&mut world);
    assert_eq!(["near", "a", "b", "c"].map(|name| nodes_of(&world, name)[..1].to_owned()), ["B", "A", "B", "."]);
}

#[test]
fn only_the_work_that_repels_a_gang_is_evicted_for_it() {
    for level in ["host", "rack"] {
        let mut world = idle_racks(&[1]);
        run_on(&mut world, gang("other", &[(1, 1)]), "A0", 0);
        run_on(&mut world, selfish("low", 1, Bond::Apart, level), "A0", 0);
        world.set_gang(with(selfish("high", 1, Bond::Apart, level), |gang| gang.priority = 1));
        assert_eq!(decide(&mut world).len(), 1);
        assert_eq!(nodes_of(&world, "high"), ".", "it waits until the victim has gone");
        world.stop(&id("low"), &[0]);
        assert_eq!(play(&mut world), "");
        assert_eq!(["high", "low", "other"].map(|name| nodes_of(&world, name)), ["A0", ".", "A0"]);
    }
}

#[test]
fn crowds_that_have_gone_do_not_haunt_those_that_follow() {
    let mut world = idle_racks(&[2, 2]);
    world.occupy(&"z/b/A/n0".into(), &one_of("x"));
    for round in 0..700 {
        let own = format!("c{round}");
        let rules = [relation(Bond::Apart, &own, "host"), relation(Bond::Apart, "x", "rack")];
        world.set_gang(relate(gang("j", &[(2, 1)]), 0, &[&own], &rules));
        settle(&mut world);
        assert_eq!(nodes_of(&world, "j"), "B0 B1");
        finish(&mut world, "j");
    }
}

/// Whether the checker passes any way at all of placing the gang.
fn exists(world: &World, gang: &Gang, nodes: &[String]) -> bool {
    let pending = Vec::from_iter((0..gang.members.len()).filter(|&rank| gang.members[rank].node().is_none()));
    (0..nodes.len().pow(pending.len() as u32)).any(|code| {
        let node = |at: usize| nodes[code / nodes.len().pow(at as u32) % nodes.len()].as_str().into();
        let assignments = pending.iter().enumerate().map(|(at, &rank)| Assignment { rank, node: node(at) }).collect();
        let placement = Placement { gang: gang.id.clone(), assignments, cut_short: false, derived: Vec::new() };
        check(world, &Plan { placements: vec![placement], ..Plan::default() }).is_empty()
    })
}

#[test]
fn a_placement_is_found_exactly_when_the_checker_would_pass_one() {
    let seeds = std::env::var("RELATION_SEEDS").map_or(1500, |seeds| seeds.parse().unwrap());
    let mut placed = 0;
    for seed in 0..seeds {
        let dice = &mut Dice(seed);
        let path = |at: usize, dice: &mut Dice| {
            format!("{}/b/{}/n{at}", dice.pick(&["y", "z", "z"]), dice.pick(&["A", "A", "B", "C", "-"]))
        };
        let nodes = Vec::from_iter((0..3 + dice.below(3)).map(|at| path(at, dice)));
        let mut world = world_of(Vec::from_iter(nodes.iter().map(|node| (node.as_str(), dice.pick(&[0, 2, 4, 8, 8])))));
        let roles = Vec::from_iter((0..1 + dice.below(2)).map(|_| (1 + dice.below(2), dice.pick(&[1, 2, 4]))));
        let mut job = gang("j", &if roles.len() == 1 { vec![(1 + dice.below(4), roles[0].1)] } else { roles.clone() });
        let rule = |dice: &mut Dice| match dice.pick(&[Bond::Apart, Bond::Near, spread(1), spread(2)]) {
            Bond::Apart => relation(Bond::Apart, dice.pick(&["x", "y"]), dice.pick(&["zone", "rack", "host", "host"])),
            bond => relation(bond, dice.pick(&["x", "y"]), dice.pick(&["zone", "rack"])),
        };
        for role in 0..roles.len() {
            let crowds = dice.pick(&[&["x"][..], &["x"], &["y"], &["x", "y"], &[]]);
            job = relate(job, role, crowds, &Vec::from_iter((0..dice.below(3)).map(|_| rule(dice))));
        }
        for (role, other) in [(0, 1), (1, 0)].into_iter().filter(|_| roles.len() == 2) {
            let shape = |role: usize| job.members[job.root.groups[role].ranks.start].shape.clone();
            let (own, theirs) = (shape(role), shape(other));
            for apart in
                own.filter.relations.iter().filter(|r| r.bond == Bond::Apart && theirs.requests.get(&r.crowd) > 0)
            {
                let name = format!("holder{role}");
                let reverse = Relation { crowd: crowd(&name), ..apart.clone() };
                job = relate(relate(job, role, &[&name], &[]), other, &[], &[reverse]);
            }
        }
        for _ in 0..dice.below(3) {
            world.occupy(&nodes[dice.below(nodes.len())].as_str().into(), &one_of(dice.pick(&["x", "y"])));
        }
        match dice.below(6) {
            0 => job = requiring(dice.pick(&["zone", "rack"]), job),
            1 => job = segmented("2@rack", job),
            _ => {}
        }
        if job.members.len() > 1 && dice.below(4) == 0 {
            let rank = dice.below(job.members.len());
            bind(&mut world, &mut job, rank, &nodes[dice.below(nodes.len())]);
        }
        world.set_gang(job.clone());
        let (expected, plan) = (exists(&world, &job, &nodes), world.plan());
        assert_eq!(check(&world, &plan), [], "seed {seed}");
        assert_eq!(plan.placements.len(), usize::from(expected), "seed {seed}: {:?}", world.reason(&job.id));
        assert!(!matches!(world.reason(&job.id), Some(Reason::SearchLimit { .. })), "seed {seed}");
        placed += u64::from(expected);
    }
    assert!((seeds / 4..seeds * 3 / 4).contains(&placed), "{placed} of {seeds} were placed");
}
