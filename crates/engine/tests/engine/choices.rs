//! Gangs that need any so many of their subgroups.

use closeranks_engine::*;

use crate::support::*;

/// Each role is a subgroup of whole nodes in one rack.
fn any(least: usize, sizes: &[usize]) -> Gang {
    with(gang("j", &Vec::from_iter(sizes.iter().map(|&pods| (pods, 8)))), |gang| {
        gang.root.minimum = Minimum::AnyGroups(least);
        gang.root.groups.iter_mut().for_each(|group| group.required = Some("rack".into()));
    })
}

#[test]
fn a_subgroup_that_does_not_fit_is_passed_over_and_added_when_it_does() {
    let mut world = idle_racks(&[4, 2, 2]);
    run_on(&mut world, marked(Disruption::Never, job("other", 3, "default", 0)), "A0 A1 A2", 0);
    assert_eq!(place_in_racks(&mut world, any(2, &[3, 2, 2, 1])), "...BBCCA");
    decide(&mut world);
    assert!(why(&world, "j").1.starts_with("To grow, its role r0 needs 3 pods in one rack"), "{:?}", why(&world, "j"));
    finish(&mut world, "other");
    decide(&mut world);
    assert_eq!(nodes_of(&world, "j"), "A0 A1 A2 B0 B1 C0 C1 A3");
}

#[test]
fn it_evicts_for_subgroups_that_can_ever_fit() {
    let mut world = idle_racks(&[2]);
    run_on(&mut world, job("low", 2, "default", 0), "A0 A1", 0);
    world.set_gang(with(any(1, &[5, 2]), |gang| gang.priority = 1));
    assert_eq!(play(&mut world), "low:2");
    assert_eq!(nodes_of(&world, "j"), ". . . . . A0 A1");
}

#[test]
fn a_subgroup_that_lacks_a_pod_is_not_begun() {
    let job = with(any(1, &[2, 2]), |gang| gang.members[0].state = MemberState::Absent);
    let mut world = idle_racks(&[4]);
    assert_eq!(place_in_racks(&mut world, job), "..AA");
    decide(&mut world);
    assert_eq!((nodes_of(&world, "j").as_str(), why(&world, "j").0), (". . A0 A1", "members_missing"));
}

#[test]
fn many_alike_subgroups_are_not_tried_in_every_combination() {
    let mut world = idle_racks(&[3; 40]);
    assert_eq!(reason(&mut world, any(41, &[2; 400])).code(), "never_fits");
    assert_eq!(place(&mut world, any(30, &[2; 400])).iter().filter(|node| *node != ".").count(), 80);
}

#[test]
fn it_starts_exactly_when_some_combination_fits() {
    for seed in 0..400 {
        let dice = &mut Dice(seed);
        let racks = Vec::from_iter((0..1 + dice.below(3)).map(|_| 1 + dice.below(4)));
        let sizes = Vec::from_iter((0..2 + dice.below(4)).map(|_| 1 + dice.below(4)));
        let least = 1 + dice.below(sizes.len());
        let fits = |subset: &usize| {
            let chosen = Vec::from_iter((0..sizes.len()).filter(|at| subset >> at & 1 == 1).map(|at| sizes[at]));
            let all = with(any(0, &chosen), |gang| gang.root.minimum = Minimum::All);
            chosen.len() == least && !place_in_racks(&mut idle_racks(&racks), all).contains('.')
        };
        let mut world = idle_racks(&racks);
        let nodes = place(&mut world, any(least, &sizes));
        let gang = world.gang(&id("j")).unwrap();
        assert_eq!(gang.is_running(), (0..1 << sizes.len()).any(|subset| fits(&subset)), "seed {seed}");
        let is_whole =
            |group: &Group| nodes[group.ranks.clone()].windows(2).all(|two| (two[0] == ".") == (two[1] == "."));
        assert!(gang.root.groups.iter().all(is_whole), "seed {seed}: {nodes:?}");
    }
}
