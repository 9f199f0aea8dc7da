//! Cables that lead astray, are slow or are gone.

use closeranks_engine::Name;
use closeranks_engine::text::counted;
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Drift, Kind, usual};
use crate::model::{Cable, Fabric, Node, Trunks};

const OTHERS: &str = "the other hosts of its leaf";

/// What sets a node apart from the others of its leaf domain, and a trunk from the others. `called` names each node.
pub(super) fn oddities(fabric: &Fabric, called: &[&Name]) -> Vec<Drift> {
    let (mut drift, mut units) = (Vec::new(), FxHashMap::<_, Vec<(&Node, &Name)>>::default());
    let leaf = fabric.depth_of("leaf");
    for (node, name) in fabric.nodes.iter().zip(called).filter(|(node, _)| !node.cables.is_empty()) {
        units.entry(leaf.map(|depth| &node.path[depth])).or_default().push((node, name));
    }
    for nodes in units.values() {
        let cables = || nodes.iter().flat_map(|(node, _)| &node.cables);
        let (mut homes, mut users) = (FxHashMap::<&Name, Vec<&Name>>::default(), FxHashMap::<&Name, usize>::default());
        for cable in cables() {
            homes.entry(&cable.adapter).or_default().push(&cable.switch);
            *users.entry(&cable.switch).or_default() += 1;
        }
        let homes =
            FxHashMap::from_iter(homes.into_iter().filter_map(|(adapter, switches)| Some((adapter, usual(switches)?))));
        let count = usual(nodes.iter().map(|(node, _)| node.cables.len()));
        // Machines of two generations may share a leaf, so only a rare speed is a fault.
        let is_rare = |speed: &u16| {
            4 * cables().filter(|cable| cable.gb_s.is_some_and(|own| own < *speed)).count() <= cables().count()
        };
        let speed = usual(cables().filter_map(|cable| cable.gb_s)).filter(is_rare);
        for &(node, name) in nodes {
            let mut say =
                |kind: Kind, what: String| drift.push(Drift::new(kind, Some(name), format!("{name}: {what}")));
            for Cable { adapter, switch, gb_s } in &node.cables {
                match homes.get(adapter) {
                    Some(home) if *home != switch => {
                        say(Kind::Miscabled, format!("{adapter} leads to {switch}, but on {OTHERS} to {home}"))
                    }
                    None if nodes.len() >= 3 && 2 * users[switch] < nodes.len() && count == Some(node.cables.len()) => {
                        say(Kind::Miscabled, format!("{adapter} leads to {switch}, which few of {OTHERS} use"));
                    }
                    _ => {}
                }
                if let Some((own, usual)) = gb_s.zip(speed).filter(|(own, usual)| own < usual) {
                    say(
                        Kind::Degraded,
                        format!("the link to {switch} runs at {own} Gb/s, but those of {OTHERS} at {usual}"),
                    );
                }
            }
            if let Some(count) = count.filter(|&count| node.cables.len() < count) {
                say(
                    Kind::Degraded,
                    format!("it has {}, but {OTHERS} have {count}", counted(node.cables.len() as u64, "link")),
                );
            }
        }
    }
    let Trunks { switches, cables } = &fabric.trunks;
    let mut speeds = vec![FxHashMap::<u16, usize>::default(); switches.len()];
    for (end, speed) in cables.iter().filter_map(|trunk| Some([(trunk.0, trunk.2?), (trunk.1, trunk.2?)])).flatten() {
        *speeds[end as usize].entry(speed).or_default() += 1;
    }
    let usual = Vec::from_iter(
        speeds.iter().map(|own| usual(own.iter().flat_map(|(&speed, &count)| std::iter::repeat_n(speed, count)))),
    );
    for trunk in cables {
        // An older switch is slow on every port, which is no fault of one cable.
        let expected = [usual[trunk.0 as usize], usual[trunk.1 as usize]].into_iter().flatten().min();
        if let Some((own, usual)) = trunk.2.zip(expected).filter(|(own, usual)| own < usual) {
            let (a, b) = ends(&fabric.trunks, trunk);
            drift.push(Drift::new(
                Kind::Degraded,
                None,
                format!("a link between {a} and {b} runs at {own} Gb/s, and their others at {usual}"),
            ));
        }
    }
    drift
}

fn ends<'a>(trunks: &'a Trunks, trunk: &crate::Trunk) -> (&'a Name, &'a Name) {
    let (a, b) = (&trunks.switches[trunk.0 as usize], &trunks.switches[trunk.1 as usize]);
    (a.min(b), a.max(b))
}

/// Against the declared side's own cables, where it has them.
pub(super) fn changes(declared: &Fabric, found: &Fabric, pairs: &[Option<usize>]) -> Vec<Drift> {
    let mut drift = Vec::new();
    let known = FxHashSet::from_iter(declared.nodes.iter().flat_map(|node| &node.cables).map(|cable| &cable.switch));
    for (now, before) in
        found.nodes.iter().zip(pairs).filter_map(|(node, pair)| Some((node, &declared.nodes[(*pair)?])))
    {
        let mut say = |kind: Kind, what: String| {
            drift.push(Drift::new(kind, Some(&before.name), format!("{}: {what}", before.name)))
        };
        if !now.cables.is_empty() && now.cables.len() < before.cables.len() {
            say(Kind::Degraded, format!("it has {} of its {} links", now.cables.len(), before.cables.len()));
        }
        for Cable { adapter, switch, gb_s } in now.cables.iter().filter(|_| now.cables != before.cables) {
            let same = |test: &dyn Fn(&Cable) -> bool| before.cables.iter().find(|cable| test(cable));
            let own = same(&|it| it.adapter == *adapter && it.switch == *switch)
                .or_else(|| same(&|it| it.adapter == *adapter));
            if let Some(own) = own.filter(|own| own.switch != *switch && known.contains(switch)) {
                say(Kind::Miscabled, format!("{adapter} leads to {switch}, and is declared on {}", own.switch));
            }
            let speeds = own.or_else(|| same(&|it| it.switch == *switch)).and_then(|own| gb_s.zip(own.gb_s));
            if let Some((speed, declared)) = speeds.filter(|(speed, declared)| speed < declared) {
                say(
                    Kind::Degraded,
                    format!("the link to {switch} runs at {speed} Gb/s, and is declared at {declared}"),
                );
            }
        }
    }
    drift.extend(lost_trunks(&declared.trunks, &found.trunks));
    drift
}

fn lost_trunks(declared: &Trunks, found: &Trunks) -> Vec<Drift> {
    let places = FxHashMap::from_iter(declared.switches.iter().zip(0u32..));
    let same = Vec::from_iter(found.switches.iter().map(|name| places.get(name).copied()));
    let present = FxHashSet::from_iter(same.iter().flatten().copied());
    let sorted = |mut pairs: Vec<(u32, u32)>| {
        pairs.sort_unstable();
        pairs
    };
    let pair = |a: u32, b: u32| (a.min(b), a.max(b));
    let before = sorted(declared.cables.iter().map(|trunk| pair(trunk.0, trunk.1)).collect());
    let now = sorted(
        found.cables.iter().filter_map(|trunk| Some(pair(same[trunk.0 as usize]?, same[trunk.1 as usize]?))).collect(),
    );
    let name = |at: u32| &declared.switches[at as usize];
    let lost = before
        .chunk_by(|a, b| a == b)
        .filter(|run| present.contains(&run[0].0) && present.contains(&run[0].1))
        .filter_map(|run| {
            let left = now.partition_point(|it| *it <= run[0]) - now.partition_point(|it| *it < run[0]);
            (left < run.len()).then(|| {
                format!(
                    "{} and {} are joined by {left} of their {}",
                    name(run[0].0),
                    name(run[0].1),
                    counted(run.len() as u64, "link")
                )
            })
        });
    let gone = (0..declared.switches.len() as u32).filter(|at| !present.is_empty() && !present.contains(at));
    let gone =
        gone.map(|at| Drift::new(Kind::Missing, None, format!("the switch {} is declared, but not found", name(at))));
    lost.map(|message| Drift::new(Kind::Degraded, None, message)).chain(gone).collect()
}
