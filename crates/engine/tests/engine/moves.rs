//! Defragmenting and tightening.

use std::sync::Arc;

use closeranks_cost::LayoutSpec;
use closeranks_engine::*;

use crate::support::*;

fn movable(name: &str, pods: usize, gpus: u64) -> Gang {
    marked(Disruption::Movable, gang(name, &[(pods, gpus)]))
}

/// Two racks of two nodes with a movable gang in each, and a gang that needs a whole rack.
fn fragmented(settings: Settings) -> World {
    let mut world = idle_racks(&[2, 2]);
    world.set_settings(settings);
    world.set_time(10 * MINUTE);
    run_on(&mut world, movable("old", 1, 8), "A0", 0);
    run_on(&mut world, movable("young", 1, 8), "B0", 9 * MINUTE);
    world.set_gang(with(requiring("rack", gang("big", &[(2, 8)])), |gang| gang.submitted = 10 * MINUTE));
    world
}

#[test]
fn a_home_is_held_until_the_moved_gang_has_pods_again() {
    let mut world = fragmented(Settings::default());
    let victims = decide(&mut world);
    assert_eq!((&*victims[0].gang.name, victims[0].lost), ("young", 8 * 6 * MINUTE as u64));
    world.vacate("z/b/B/n0", &gpus(8));
    let again = with(world.gang(&id("young")).unwrap().clone(), |gang| gang.members[0].state = MemberState::Pending);
    world.set_gang(with(again.clone(), |gang| gang.blocked = Some(Reason::MembersMissing { present: 0, needed: 1 })));
    world.set_gang(with(job("rival", 1, "default", 99), |gang| gang.terms.never_preempts = true));
    assert_eq!(decide(&mut world), []);
    assert_eq!([nodes_of(&world, "big"), nodes_of(&world, "rival")], ["B0 B1", "."]);
    assert!(why(&world, "young").1.starts_with("It is being moved for Job default/big"));

    let mut lapsed = world.clone();
    world.set_gang(again);
    decide(&mut world);
    assert_eq!(nodes_of(&world, "young"), "A1");
    lapsed.set_time(20 * MINUTE);
    decide(&mut lapsed);
    assert_eq!(nodes_of(&lapsed, "rival"), "A1");
}

#[test]
fn a_move_is_called_off_if_its_home_fails_first() {
    let mut world = fragmented(Settings::default());
    assert_eq!(decide(&mut world).len(), 1);
    fail(&mut world, "A1");
    assert_eq!(decide(&mut world), []);
    assert_eq!((world.eviction(&id("young")), world.clearings().count()), (None, 0));
}

#[test]
fn a_move_comes_before_a_preemption() {
    let mut world = idle_racks(&[2, 2]);
    world.set_time(HOUR);
    run_on(&mut world, movable("movable", 1, 8), "A0", 0);
    run_on(&mut world, gang("cheap", &[(1, 8)]), "B0", HOUR);
    world.set_gang(requiring("rack", job("big", 2, "default", 9)));
    assert_eq!(play(&mut world), "movable:1");
}

#[test]
fn a_home_keeps_the_moved_gangs_own_rules() {
    let mut world = idle_racks(&[3, 3, 1]);
    world.set_time(HOUR);
    run_on(&mut world, requiring("rack", movable("pair", 2, 8)), "A0 A1", HOUR);
    run_on(&mut world, movable("loose", 2, 8), "B0 B1", 0);
    world.set_gang(requiring("rack", gang("big", &[(3, 8)])));
    assert_eq!(play(&mut world), "loose:2");
    assert_eq!([nodes_of(&world, "big"), nodes_of(&world, "loose")], ["B0 B1 B2", "A2 C0"]);
}

#[test]
fn a_dry_run_or_a_small_budget_only_says_what_would_move() {
    let cases = [
        (Settings { defragment: Defragment::DryRun, ..Settings::default() }, "defragmentation is a dry run"),
        (Settings { move_budget: 7, ..Settings::default() }, "the hour's budget for moves is too small"),
    ];
    for (settings, expected) in cases {
        let mut world = fragmented(settings);
        assert_eq!(play(&mut world), "");
        assert!(
            why(&world, "big")
                .1
                .contains(&format!("Moving Job default/young (8 GPUs) would start it, but {expected}."))
        );
    }
    assert_eq!(play(&mut fragmented(Settings { defragment: Defragment::Off, ..Settings::default() })), "");
}

#[test]
fn the_budget_and_the_cool_down_defer_the_next_move() {
    for (move_budget, move_cooldown, minute) in [(8, 0, 70), (256, 30 * MINUTE, 40)] {
        let mut world = fragmented(Settings { move_budget, move_cooldown, reserve_after: None, ..Settings::default() });
        assert_eq!(play(&mut world), "young:1");
        world.set_time(11 * MINUTE);
        ["big", "old"].into_iter().for_each(|name| finish(&mut world, name));
        run_on(&mut world, gang("rooted", &[(1, 8)]), "B0", 0);
        world.set_gang(requiring("rack", gang("next", &[(2, 8)])));
        assert_eq!(play(&mut world), "");
        assert_eq!(world.next_deadline(), Some(minute * MINUTE));
        world.set_time(minute * MINUTE);
        assert_eq!(play(&mut world), "young:1");
    }
}

#[test]
fn a_gang_whose_owner_would_not_survive_is_never_moved() {
    let mut world = fragmented(Settings::default());
    for name in ["old", "young"] {
        world.set_gang(with(world.gang(&id(name)).unwrap().clone(), |gang| gang.terms.survives = Survival::Nothing));
    }
    assert_eq!(play(&mut world), "");
    assert!(why(&world, "big").1.contains("In the way: Job default/old."));
}

#[test]
fn a_spread_gang_is_tightened_only_if_that_pays_and_nothing_waits() {
    for (hours_left, something_waits, expected) in [(100, false, "spread:2"), (0, false, ""), (100, true, "")] {
        let mut world = idle_racks(&[2, 1]);
        world.set_settings(Settings { tighten: true, ..Settings::default() });
        let mut spread = movable("spread", 2, 4);
        spread.root.work = Some(Arc::new(Work { layout: LayoutSpec::parse("fsdp=8").unwrap(), model: None }));
        spread.timing.max_runtime = Some(hours_left * HOUR + 2 * MINUTE);
        run_on(&mut world, spread, "A0 B0", 0);
        if something_waits {
            world.set_gang(gang("hopeless", &[(9, 8)]));
        }
        world.set_time(MINUTE);
        assert_eq!(play(&mut world), expected);
        assert_eq!(world.predict(&id("spread")).unwrap().slowdown() == 1.0, !expected.is_empty());
    }
}

#[test]
fn a_gang_that_only_a_new_label_makes_look_spread_is_not_moved() {
    let mut world = idle_racks(&[4, 1]);
    world.set_settings(Settings { tighten: true, ..Settings::default() });
    let mut whole = movable("whole", 2, 4);
    whole.root.work = Some(Arc::new(Work { layout: LayoutSpec::parse("fsdp=8").unwrap(), model: None }));
    whole.timing.max_runtime = Some(100 * HOUR);
    run_on(&mut world, whole, "A0 A1", 0);
    world.set_time(MINUTE);
    let labels = world.node("z/b/B/n0").unwrap().node.labels.clone();
    world.set_node(closeranks_engine::Node { labels, ..world.node("z/b/A/n1").unwrap().node.clone() });
    assert!(world.predict(&id("whole")).unwrap().slowdown() > 1.01);
    assert_eq!(play(&mut world), "");
}
