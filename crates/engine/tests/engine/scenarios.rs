//! What the exhaustive comparison does not judge: harm, order, preferences on parts, and large gangs.

use std::sync::Arc;

use closeranks_engine::*;

use crate::support::*;

#[test]
fn a_gang_takes_the_tightest_rack_that_holds_it() {
    let mut world = racks(&[("z/b/A", "88888800"), ("z/b/B", "88880000"), ("z/b/C", "88800000")]);
    assert_eq!(place_in_racks(&mut world, gang("four", &[(4, 8)])), "BBBB");
}

#[test]
fn a_single_pod_takes_the_tightest_node_then_the_most_broken_rack_and_block() {
    let mut world = racks(&[("z/b0/A", "88"), ("z/b1/B", "88"), ("z/b1/C", "85"), ("z/b2/D", "37")]);
    assert_eq!(place(&mut world, gang("a", &[(1, 3)])), ["z/b2/D/n0"]);
    assert_eq!(place(&mut world, gang("b", &[(1, 8)])), ["z/b1/C/n0"]);
    assert_eq!(place(&mut world, gang("c", &[(1, 8)])), ["z/b1/B/n0"]);
}

#[test]
fn a_smaller_node_is_not_worth_breaking_a_whole_rack_for() {
    let mut world = racks(&[("z/b/B", "80")]);
    for name in ["z/b/A/n0", "z/b/A/n1"] {
        world.set_node(Node { allocatable: gpus(4), ..node(name) });
    }
    assert_eq!(place_in_racks(&mut world, gang("one", &[(1, 1)])), "B");
}

#[test]
fn a_large_gang_of_unlike_roles_takes_racks_that_hold_all_its_roles() {
    let (full, short) = ("8".repeat(18), "8".repeat(17) + "0");
    let mut world = racks(&[("z/b/A", &short), ("z/b/B", &short), ("z/b/C", &full), ("z/b/D", &full)]);
    let placed = place_in_racks(&mut world, gang("led", &[(2, 4), (35, 8)]));
    assert!(placed.chars().all(|rack| "CD".contains(rack)), "{placed}");
}

#[test]
fn an_elastic_gang_with_nested_segments_takes_whole_inner_ones() {
    let mut elastic = segmented("8@block,2@rack", gang("flex", &[(16, 8)]));
    elastic.root.minimum = Minimum::Members(2);
    assert_eq!(place_in_racks(&mut racks(&[("z/b/A", "8888888")]), elastic), "AAAAAA..........");
}

#[test]
fn a_pod_without_gpus_stays_off_idle_gpu_nodes() {
    let mut world = racks(&[("z/b/A", "880")]);
    assert_eq!(place(&mut world, gang("launcher", &[(1, 0)])), ["z/b/A/n2"]);
}

#[test]
fn a_gang_over_two_racks_breaks_no_more_whole_ones_than_it_must() {
    let mut world = racks(&[("z/b/A", "8888"), ("z/b/B", "8888"), ("z/b/C", "8800")]);
    assert_eq!(place_in_racks(&mut world, gang("six", &[(6, 8)])), "AAAACC");
}

#[test]
fn with_no_preference_a_gang_fills_the_smallest_gaps() {
    let mut world = racks(&[("z/b/A", "8880"), ("z/b/B", "8000"), ("y/b/C", "8800")]);
    let mut filler = gang("filler", &[(3, 8)]);
    filler.root.preferred = Some(Preference::None);
    assert_eq!(place_in_racks(&mut world, filler), "CCB");
}

#[test]
fn the_short_segment_has_the_last_ranks() {
    let mut world = racks(&[("z/b/A", "8"), ("z/b/B", "88"), ("z/b/C", "88")]);
    assert_eq!(place_in_racks(&mut world, segmented("2@rack", gang("odd", &[(5, 8)]))), "BBCCA");
}

#[test]
fn ranks_run_on_from_a_leader_through_its_workers_into_the_next_role() {
    let mut world = racks(&[("z/b/A", "882"), ("z/b/B", "88"), ("z/b/C", "884")]);
    assert_eq!(place_in_racks(&mut world, gang("led", &[(1, 4), (6, 8), (1, 2)])), "CCCBBAAA");
}

#[test]
fn gangs_go_by_priority_then_age_but_a_half_bound_one_goes_first() {
    let mut world = racks(&[("z/b/A", "8888")]);
    let mut half = Gang { submitted: 9, priority: -1, ..gang("half", &[(2, 8)]) };
    bind(&mut world, &mut half, 0, "z/b/A/n0");
    world.set_gang(half);
    world.set_gang(Gang { submitted: 1, ..gang("old", &[(1, 8)]) });
    world.set_gang(Gang { submitted: 2, ..gang("newer", &[(1, 8)]) });
    world.set_gang(Gang { submitted: 3, priority: 1, ..gang("urgent", &[(1, 8)]) });
    let served: Vec<_> =
        settle(&mut world).placements.iter().map(|placement| placement.gang.name.to_string()).collect();
    assert_eq!(served, ["half", "urgent", "old"]);
}

#[test]
fn of_two_half_bound_gangs_the_one_with_no_choice_goes_first() {
    let (pair, tie) = (gang("b-tied", &[(2, 8)]), Tie { ranks: 0..2, level: "rack".into(), required: true });
    for mut tied in [requiring("rack", pair.clone()), with(pair, |gang| gang.root.ties.push(tie))] {
        let mut world = racks(&[("z/b/A", "888"), ("z/b/B", "8")]);
        let mut loose = gang("a-loose", &[(2, 8)]);
        bind(&mut world, &mut loose, 0, "z/b/A/n0");
        bind(&mut world, &mut tied, 0, "z/b/A/n1");
        world.set_gang(tied);
        assert_eq!(place_in_racks(&mut world, loose), "AB");
    }
}

#[test]
fn an_elastic_gang_grows_in_its_own_rack_first_and_keeps_ranks_consecutive() {
    let mut world = racks(&[("z/b/A", "00"), ("z/b/B", "8800")]);
    let mut elastic = gang("flex", &[(6, 8)]);
    elastic.root.minimum = Minimum::Members(2);
    assert_eq!(place_in_racks(&mut world, elastic), "BB....");
    for name in ["z/b/A/n0", "z/b/A/n1", "z/b/B/n2", "z/b/B/n3"] {
        world.vacate(name, &gpus(8));
    }
    let grown = world.gang(&id("flex")).unwrap().clone();
    assert_eq!(place_in_racks(&mut world, grown), "BBBBAA");
}

#[test]
fn finished_members_count_toward_the_minimum() {
    let mut late = gang("late", &[(4, 8)]);
    late.root.minimum = Minimum::Members(3);
    late.members[2].state = MemberState::Finished;
    late.members[3].state = MemberState::Finished;
    assert_eq!(place_in_racks(&mut racks(&[("z/b/A", "8")]), late), "A...");
}

#[test]
fn optional_subgroups_start_whole_or_not_at_all() {
    let mut serve = gang("serve", &[(2, 8), (2, 8), (2, 8)]);
    serve.root.minimum = Minimum::Groups(1);
    assert_eq!(place_in_racks(&mut racks(&[("z/b/A", "88888")]), serve), "AAAA..");
}

#[test]
fn a_preferred_segment_is_kept_whole_if_it_can_be_and_never_makes_a_gang_wait() {
    let mut soft = segmented("2@rack", gang("soft", &[(4, 8)]));
    soft.root.segments[0].required = false;
    assert_eq!(place_in_racks(&mut racks(&[("z/b/A", "888"), ("z/b/B", "8"), ("z/b/C", "880")]), soft.clone()), "AACC");
    assert_eq!(place_in_racks(&mut racks(&[("z/b/A", "888"), ("z/b/B", "8")]), soft), "AAAB");
}

#[test]
fn a_topologys_required_level_binds_only_gangs_that_name_none() {
    let mut world = racks(&[("z/b/A", "8"), ("z/b/B", "8")]);
    let mut levels = topology().levels().to_vec();
    levels[2].required = true;
    world.set_topology("default".into(), Topology::new(levels).unwrap());
    assert_eq!(place_in_racks(&mut world, gang("silent", &[(2, 8)])), "..");
    assert_eq!(place_in_racks(&mut world, requiring("zone", gang("stated", &[(2, 8)]))), "AB");
}

fn large_cluster() -> World {
    let rack = |at: usize| {
        let free = "8".repeat(18 - at * 7 % 11) + &"0".repeat(at * 7 % 11);
        (format!("z{}/b{}/r{at}", at / 64, at / 8), free)
    };
    let all: Vec<_> = (0..256).map(rack).collect();
    racks(&all.iter().map(|(path, free)| (path.as_str(), free.as_str())).collect::<Vec<_>>())
}

#[test]
fn a_large_serving_gang_of_unlike_roles_is_placed_in_one_zone() {
    let mut serve = requiring("zone", gang("serve", &[(2, 0), (256, 8), (512, 4)]));
    serve.root.groups[1].segments = Segment::parse_list("4@rack").unwrap();
    serve.root.groups[2].segments = Segment::parse_list("16@rack").unwrap();
    assert!(!place(&mut large_cluster(), serve).contains(&".".to_owned()));
}

#[test]
fn a_large_gang_that_was_half_bound_is_finished_on_the_nodes_first_planned() {
    let mut train = segmented("8@rack", gang("train", &[(1024, 8)]));
    let mut world = large_cluster();
    let planned = place(&mut world, train.clone());
    let mut world = large_cluster();
    for rank in (0..1024).filter(|rank| rank % 3 == 0) {
        bind(&mut world, &mut train, rank, &planned[rank]);
    }
    let rack =
        |nodes: &[String]| nodes.iter().map(|node| node.rsplit_once('/').unwrap().0.to_owned()).collect::<Vec<_>>();
    assert_eq!(rack(&place(&mut world, train)), rack(&planned));
}

#[test]
fn a_search_that_runs_out_of_steps_does_not_claim_that_nothing_fits() {
    // Every pod takes over a third of a node, so 30 nodes hold 60 of the 61, but no two pods or nodes are alike.
    // The small 62nd pod fits anywhere, which hides that from every count.
    let mut world = world_of([]);
    let memory = |amount: u64| Resources::from_iter([(MEMORY, amount)]);
    for at in 0..30 {
        world.set_node(Node { allocatable: memory(2950 + at), ..node(&format!("z/b/A/n{at}")) });
    }
    let mut hard = gang("hard", &[(62, 0)]);
    for (amount, member) in (1000..1061).chain([1]).zip(&mut hard.members) {
        member.shape = Arc::new(Shape { requests: memory(amount), ..Shape::default() });
    }
    assert_eq!(reason(&mut world, hard).code(), "search_limit");
}
