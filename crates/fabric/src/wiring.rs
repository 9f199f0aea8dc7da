//! From switches and cables, however they are joined, to a tree of domains.
//!
//! A leaf domain is the hosts that share a set of leaves. A domain of a higher tier is all that the switches up to that
//! tier connect, so the parallel spines of a fat tree make one.

use std::cmp::Reverse;
use std::collections::BTreeSet;

use closeranks_engine::text::natural_order;
use closeranks_engine::{MAX_LEVELS, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Fabric, Level, Node};
use crate::some_of;

#[derive(Default)]
pub(crate) struct Wiring {
    /// Each name once.
    pub switches: Vec<Name>,
    pub links: Vec<(u32, u32)>,
    /// Each link runs from a switch to one below it.
    pub is_directed: bool,
    /// With the switches that each hangs off.
    pub hosts: Vec<(Node, Vec<u32>)>,
    /// Switches that hosts hang off which are not among `hosts`.
    pub other_leaves: Vec<u32>,
}

/// The hosts that share their leaves, or most of them.
struct Unit {
    leaves: Vec<u32>,
    name: Name,
    founders: usize,
}

/// Whether a host's `shared` switches may be a management network beside its `own` leaves. Where they are many more, it
/// is they that are the rails.
fn may_be_management(shared: usize, own: usize) -> bool {
    shared <= 2 * own
}

impl Wiring {
    /// Takes the hosts off the switches that all groups of them have beside leaves of their own, and names those.
    pub fn unplug_common_switches(&mut self) -> Vec<Name> {
        let mut sets = FxHashMap::<BTreeSet<u32>, usize>::default();
        self.hosts.iter().for_each(|(_, leaves)| *sets.entry(leaves.iter().copied().collect()).or_default() += 1);
        // A host by itself may just have a cable down or astray.
        let groups = Vec::from_iter(sets.into_iter().filter(|(_, hosts)| *hosts > 1).map(|(leaves, _)| leaves));
        let common = groups.iter().cloned().reduce(|all, other| &all & &other).unwrap_or_default();
        if !groups.iter().all(|leaves| may_be_management(common.len(), leaves.len() - common.len())) {
            return Vec::new();
        }
        let names = Vec::from_iter(common.iter().map(|&switch| self.switches[switch as usize].clone()));
        for (node, leaves) in self.hosts.iter_mut().filter(|(_, leaves)| leaves.iter().any(|it| !common.contains(it))) {
            leaves.retain(|leaf| !common.contains(leaf));
            node.cables.retain(|cable| !names.contains(&cable.switch));
        }
        names
    }

    pub fn into_fabric(mut self, notes: &mut Vec<String>) -> Result<Fabric, String> {
        self.links.sort_unstable();
        self.links.dedup();
        for (_, leaves) in &mut self.hosts {
            leaves.sort_unstable();
            leaves.dedup();
        }
        let (units, unit_of) = self.units(notes);
        let tiers = self.tiers(notes);
        let mut paths = Vec::from_iter(units.iter().map(|unit| vec![Some(unit.name.clone())]));
        let mut sets = Sets::new(self.switches.len());
        let mut is_claimed = vec![false; self.switches.len()];
        for unit in &units {
            let own = Vec::from_iter(
                unit.leaves.iter().filter(|&&leaf| !std::mem::replace(&mut is_claimed[leaf as usize], true)),
            );
            own.windows(2).for_each(|pair| sets.join(*pair[0], *pair[1]));
        }
        let top = tiers
            .iter()
            .flatten()
            .copied()
            .max()
            .unwrap_or(0)
            .max(usize::from(!self.is_directed && !self.links.is_empty()));
        let mut is_meshed = false;
        for tier in 1..=top {
            let is_within = |switch: u32| tiers[switch as usize].is_some_and(|own| own <= tier);
            self.links
                .iter()
                .filter(|link| is_within(link.0) && is_within(link.1))
                .for_each(|link| sets.join(link.0, link.1));
            let mut heads = FxHashMap::<u32, Vec<&Name>>::default();
            for switch in (0..self.switches.len() as u32).filter(|&switch| tiers[switch as usize] == Some(tier)) {
                heads.entry(sets.root(switch)).or_default().push(&self.switches[switch as usize]);
            }
            heads.values_mut().for_each(|names| names.sort_by(|a, b| natural_order(a, b)));
            let roots = Vec::from_iter(units.iter().map(|unit| sets.root(unit.leaves[0])));
            // Above switches that join everything in parallel, more switches add no level.
            if is_meshed || !(self.is_directed || tier == 1 || roots.iter().any(|root| heads.contains_key(root))) {
                break;
            } else if tier >= MAX_LEVELS {
                return Err(format!("its switches are more than {MAX_LEVELS} tiers deep"));
            }
            let mut names = FxHashMap::default();
            for (path, root) in paths.iter_mut().zip(&roots) {
                // A branch that has no switch of this tier is a domain of it by itself.
                let name = names
                    .entry(root)
                    .or_insert_with(|| heads.get(root).map(|it| it[0].clone()).or(path[tier - 1].clone()));
                path.push(name.clone());
            }
            let parallel = Vec::from_iter(names.keys().filter_map(|root| heads.get(root)).filter(|it| it.len() > 1));
            is_meshed = names.len() == 1 && (!parallel.is_empty() || !self.is_directed);
            if let Some(first) = parallel.iter().min_by(|a, b| natural_order(a[0], b[0])) {
                notes.push(format!(
                    "it is not a tree: {} switches that serve the same switches below ({}) are taken as one domain, named after the first",
                    Level::of_switches(tier).name,
                    some_of(first.iter())
                ));
            }
        }
        let depth = paths.first().map_or(1, Vec::len);
        paths.iter_mut().for_each(|path| path.reverse());
        let roots = FxHashSet::from_iter(paths.iter().map(|path| &path[0])).len();
        if roots > 1 {
            let level = Level::of_switches(depth - 1).name;
            notes.push(format!("it has no root: nothing shows how its {roots} {level} domains are joined, so they are taken to be equally far apart"));
        }
        let nodes =
            self.hosts.into_iter().zip(unit_of).map(|((node, _), unit)| Node { path: paths[unit].clone(), ..node });
        Ok(Fabric::new((0..depth).rev().map(Level::of_switches).collect(), nodes.collect()))
    }

    /// The commonest sets of leaves found units, so that a host with a link down or astray stays with its fellows.
    fn units(&self, notes: &mut Vec<String>) -> (Vec<Unit>, Vec<usize>) {
        let mut sets = FxHashMap::<&[u32], Vec<usize>>::default();
        self.hosts.iter().enumerate().for_each(|(at, (_, leaves))| sets.entry(leaves).or_default().push(at));
        let names = |leaves: &[u32]| {
            let mut names = Vec::from_iter(leaves.iter().map(|&leaf| &self.switches[leaf as usize]));
            names.sort_by(|a, b| natural_order(a, b));
            names
        };
        let mut sets = Vec::from_iter(sets);
        sets.sort_by_cached_key(|(leaves, hosts)| (Reverse(hosts.len()), leaves.len(), names(leaves)));

        let (mut units, mut unit_of) = (Vec::<Unit>::new(), vec![0; self.hosts.len()]);
        let (mut owners, mut taken, mut strays) =
            (FxHashMap::<u32, usize>::default(), FxHashSet::default(), Vec::new());
        let mut suffixes = FxHashMap::<&Name, usize>::default();
        for (leaves, hosts) in sets {
            let mut shared = FxHashMap::<usize, usize>::default();
            leaves.iter().filter_map(|leaf| owners.get(leaf)).for_each(|&unit| *shared.entry(unit).or_default() += 1);
            let is_close = |&(unit, shared): &(usize, usize)| {
                let is_lone_part = hosts.len() == 1 && shared == leaves.len();
                // As many hosts as the founders, with leaves in place of theirs, have not strayed.
                let is_peer = hosts.len() >= units[unit].founders.max(2)
                    && shared < units[unit].leaves.len()
                    && may_be_management(shared, leaves.len() - shared);
                !is_peer && 2 * shared + usize::from(is_lone_part) > units[unit].leaves.len()
            };
            let shared = Vec::from_iter(shared);
            let home = shared.iter().copied().filter(is_close).max_by_key(|&(unit, shared)| (shared, Reverse(unit)));
            // Of two units that each have half of a lone host's leaves, the smaller is the one that lacks a host.
            let is_torn = hosts.len() == 1 && shared.iter().map(|it| it.1).sum::<usize>() == leaves.len();
            let halves = shared.into_iter().filter(|&(unit, shared)| is_torn && 2 * shared == units[unit].leaves.len());
            let home = home.or_else(|| halves.min_by_key(|&(unit, _)| (units[unit].founders, unit)));
            strays.extend(hosts.iter().filter(|_| home.is_some()).map(|&host| &self.hosts[host].0.name));
            let unit = home.map_or(units.len(), |(unit, _)| unit);
            if unit == units.len() {
                let own = names(leaves);
                let mut name = own.iter().copied().find(|name| !taken.contains(*name)).unwrap_or(own[0]).clone();
                while !taken.insert(name.clone()) {
                    let suffix = suffixes.entry(own[0]).or_insert(1);
                    *suffix += 1;
                    name = format!("{}-{suffix}", own[0]).into();
                }
                leaves.iter().for_each(|&leaf| _ = owners.entry(leaf).or_insert(unit));
                units.push(Unit { leaves: leaves.to_vec(), name, founders: hosts.len() });
            }
            hosts.iter().for_each(|&host| unit_of[host] = unit);
        }
        let railed = units.iter().filter(|unit| unit.leaves.len() > 1).count();
        if railed > 0 {
            let which = if railed < units.len() {
                format!("in {railed} of the {} leaf domains, ", units.len())
            } else {
                String::new()
            };
            notes.push(format!(
                "{which}hosts hang off several leaves, so a leaf domain is the hosts that share theirs, named after one of those"
            ));
        }
        if !strays.is_empty() {
            strays.sort_by(|a, b| natural_order(a, b));
            notes.push(format!(
                "a host whose leaves match no group's is put with the group that shares most of them: {}",
                some_of(strays)
            ));
        }
        (units, unit_of)
    }

    /// How far each switch is above the hosts. `None` for one that leads to none.
    fn tiers(&self, notes: &mut Vec<String>) -> Vec<Option<usize>> {
        let mut hosts = vec![0usize; self.switches.len()];
        self.hosts
            .iter()
            .flat_map(|(_, leaves)| leaves)
            .chain(&self.other_leaves)
            .for_each(|&leaf| hosts[leaf as usize] += 1);
        let mut above = vec![Vec::new(); hosts.len()];
        for &(from, to) in &self.links {
            above[to as usize].push(from);
            above[from as usize].extend((!self.is_directed).then_some(to));
        }
        // A management server is often plugged into a spine, which does not make that a leaf.
        let is_spine = |at: usize| {
            !self.is_directed && above[at].iter().filter(|&&other| hosts[other as usize] > 2 * hosts[at]).count() > 1
        };
        let leaves = Vec::from_iter((0..hosts.len()).filter(|&at| hosts[at] > 0 && !is_spine(at)));
        let mut tiers = vec![None; hosts.len()];
        leaves.iter().for_each(|&leaf| tiers[leaf] = Some(0));
        let mut next = std::collections::VecDeque::from_iter(leaves.iter().map(|&leaf| (leaf, 0)));
        while let Some((at, tier)) = next.pop_front() {
            for other in above[at].iter().map(|&other| other as usize) {
                if tiers[other].is_none() {
                    tiers[other] = Some(tier + 1);
                    next.push_back((other, tier + 1));
                }
            }
        }
        if self.is_directed {
            self.raise(&mut tiers, &above, leaves, notes);
        }
        tiers
    }

    /// Where links have a direction, a switch is above the highest that it lists. In a cycle its distance has to do.
    fn raise(&self, tiers: &mut [Option<usize>], above: &[Vec<u32>], mut ready: Vec<usize>, notes: &mut Vec<String>) {
        let mut awaited = vec![0usize; tiers.len()];
        self.links
            .iter()
            .filter(|link| tiers[link.1 as usize].is_some())
            .for_each(|link| awaited[link.0 as usize] += 1);
        ready.retain(|&leaf| awaited[leaf] == 0);
        while let Some(at) = ready.pop() {
            for parent in above[at].iter().map(|&parent| parent as usize) {
                tiers[parent] = tiers[parent].max(tiers[at].map(|tier| tier + 1));
                awaited[parent] -= 1;
                ready.extend((awaited[parent] == 0).then_some(parent));
            }
        }
        let circling = Vec::from_iter((0..tiers.len()).filter(|&at| awaited[at] > 0).map(|at| &self.switches[at]));
        if !circling.is_empty() {
            notes.push(format!(
                "switches list one another in a cycle, which Slurm refuses; their tiers are taken from their distance to the nodes: {}",
                some_of(circling)
            ));
        }
    }
}

/// Disjoint sets of switches.
struct Sets(Vec<u32>);

impl Sets {
    fn new(size: usize) -> Sets {
        Sets((0..size as u32).collect())
    }

    fn root(&mut self, mut at: u32) -> u32 {
        while self.0[at as usize] != at {
            self.0[at as usize] = self.0[self.0[at as usize] as usize];
            at = self.0[at as usize];
        }
        at
    }

    fn join(&mut self, a: u32, b: u32) {
        let (a, b) = (self.root(a), self.root(b));
        self.0[a.max(b) as usize] = a.min(b);
    }
}
