//! A world that was updated event by event decides as one that was described afresh.

use std::collections::BTreeMap;

use closeranks_engine::*;
use proptest::prelude::*;

use crate::exhaustive::{one_role, several_roles};
use crate::support::*;

#[derive(Clone, Debug)]
enum Event {
    /// Adds a node, or moves it to this rack.
    Label(u8, String),
    Remove(u8),
    Load(u8, u64),
}

fn event() -> impl Strategy<Value = Event> {
    let label = |values: &'static [&'static str]| prop::sample::select(values);
    let rack = (label(&["z0", "z1"]), label(&["b0", "b1", "-"]), label(&["r0", "r1", "-"]));
    prop_oneof![
        3 => (0..10u8, rack).prop_map(|(node, (z, b, r))| Event::Label(node, format!("{z}/{b}/{r}"))),
        1 => (0..10u8).prop_map(Event::Remove),
        3 => (0..10u8, 0..9u64).prop_map(|(node, busy)| Event::Load(node, busy)),
    ]
}

fn decide(world: &mut World, gang: &Gang) -> Plan {
    world.set_gang(gang.clone());
    let plan = world.plan();
    world.remove_gang(&gang.id);
    plan
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 150, failure_persistence: None, ..ProptestConfig::default() })]

    #[test]
    fn any_history_gives_the_plan_of_its_outcome(
        case in prop_oneof![one_role(), several_roles()],
        // Long batches outrun the journal, so that tables are rebuilt as well as updated.
        batches in prop::collection::vec(prop::collection::vec(event(), 1..4).boxed().prop_union(prop::collection::vec(event(), 90..100).boxed()), 1..8),
    ) {
        let name = |node: u8| Name::from(format!("n{node}"));
        let described = |at: u8, rack: &str| Node { name: name(at), ..node(rack) };
        let (mut world, mut racks, mut loads) = (world_of([]), BTreeMap::new(), BTreeMap::new());
        for batch in batches {
            for event in batch {
                match event {
                    Event::Label(at, rack) => {
                        world.set_node(described(at, &rack));
                        racks.insert(at, rack);
                    }
                    Event::Remove(at) => {
                        world.remove_node(&name(at));
                        racks.remove(&at);
                    }
                    Event::Load(at, busy) => {
                        world.occupy(&name(at), &gpus(busy));
                        world.vacate(&name(at), &gpus(loads.insert(at, busy).unwrap_or(0)));
                    }
                }
            }
            let mut fresh = World::default();
            loads.iter().for_each(|(&at, &busy)| fresh.occupy(&name(at), &gpus(busy)));
            racks.iter().rev().for_each(|(&at, rack)| fresh.set_node(described(at, rack)));
            fresh.set_topology("default".into(), topology());
            let plan = decide(&mut world, &case.gang);
            prop_assert_eq!(&plan, &decide(&mut fresh, &case.gang));
            prop_assert_eq!(&plan, &decide(&mut world, &case.gang), "planning left a trace");
        }
    }
}

#[test]
fn a_waiting_gang_is_tried_again_only_when_a_change_could_help_it() {
    let mut world = racks(&[("z/b/A", "40")]);
    assert_eq!(place(&mut world, gang("whole", &[(1, 8)])), ["."]);

    world.vacate("z/b/A/n1", &gpus(4));
    assert_eq!(world.plan(), Plan::default(), "four free GPUs are of no use to it");

    world.vacate("z/b/A/n1", &gpus(4));
    assert_eq!(&*settle(&mut world).placements[0].assignments[0].node, "z/b/A/n1");
}

#[test]
fn load_outlasts_its_node_and_absurd_amounts_come_off_exactly() {
    let mut world = racks(&[("z/b/A", "4")]);
    for _ in 0..2 {
        world.occupy(&"z/b/A/n0".into(), &gpus(u64::MAX));
    }
    world.remove_node("z/b/A/n0");
    world.set_node(node("z/b/A/n0"));
    for _ in 0..2 {
        world.vacate("z/b/A/n0", &gpus(u64::MAX));
    }
    assert_eq!(world.node("z/b/A/n0").unwrap().load(GPU), 4);
}

#[test]
fn gangs_that_ask_for_the_same_keep_their_turns_among_other_gangs() {
    let mut world = racks(&[("z/b/A", "888")]);
    for (submitted, (name, gpus)) in (0..).zip([("a", 8), ("b", 4), ("c", 8), ("d", 8), ("e", 4), ("f", 8)]) {
        world.set_gang(Gang { submitted, ..gang(name, &[(1, gpus)]) });
    }
    let plan = settle(&mut world);
    assert_eq!(plan.placements.iter().map(|placed| &*placed.gang.name).collect::<String>(), "abce");
    assert_eq!(plan.waits.iter().map(|wait| &*wait.gang.name).collect::<String>(), "df");
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, failure_persistence: None, ..ProptestConfig::default() })]

    /// Neither leaving gangs parked nor skipping their explanations may change who starts where.
    #[test]
    fn brief_cycles_place_as_trying_every_gang_does(
        steps in prop::collection::vec((1..4usize, prop::sample::select(&[2, 4, 8][..]), any::<bool>(), 0..6usize), 1..40),
    ) {
        let mut worlds = [(); 2].map(|()| racks(&[("z/b/A", "888"), ("z/b/B", "884")]));
        for (at, (pods, each, tied, leaving)) in steps.into_iter().enumerate() {
            let new = Gang { submitted: at as i64, ..gang(&format!("g{at}"), &[(pods, each)]) };
            for world in &mut worlds {
                world.set_gang(if tied { requiring("rack", new.clone()) } else { new.clone() });
                let running = world.gangs().filter(|gang| gang.has_bound()).nth(leaving).cloned();
                if let Some(ended) = running.and_then(|gang| world.remove_gang(&gang.id)) {
                    ended.members.iter().for_each(|member| world.vacate(member.node().unwrap(), &member.shape.requests));
                }
            }
            let [brief, thorough] = &mut worlds;
            thorough.reconsider_all();
            let plan = brief.plan_briefly();
            plan.placements.iter().for_each(|placement| brief.apply(placement));
            prop_assert_eq!(plan.placements, settle(thorough).placements);
        }
    }
}
