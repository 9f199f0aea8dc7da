//! Joins two descriptions of one cluster. Where they disagree, the first holds.

use closeranks_engine::Name;
use closeranks_engine::text::counted;
use rustc_hash::{FxHashMap, FxHashSet};

use crate::model::{Cable, Column, Fabric, Finder, Level, Node, Trunk, Trunks};
use crate::some_of;

impl Fabric {
    pub(crate) fn merge(mut self, other: Fabric, notes: &mut Vec<String>) -> Fabric {
        let (known, theirs) = (self.nodes.len(), other.columns());
        let mut places = Vec::new();
        for (node, pair) in other.nodes.iter().zip(Finder::of(&self.nodes).pair(&other.nodes)) {
            let at = pair.unwrap_or(self.nodes.len());
            if pair.is_none() {
                self.nodes.push(Node::new(node.name.clone(), vec![None; self.levels.len()]));
            }
            let own = &mut self.nodes[at];
            // Each rail may be a subnet with a file of its own.
            let is_told = |new: &Cable| {
                own.cables
                    .iter()
                    .any(|it| it.adapter == new.adapter && (!it.adapter.is_empty() || it.switch == new.switch))
            };
            let cables = Vec::from_iter(node.cables.iter().filter(|new| !is_told(new)).cloned());
            own.cables.extend(cables);
            own.flaws.extend(node.flaws.iter().cloned());
            own.alias = own.alias.take().or(node.alias.clone());
            own.model = own.model.take().or(node.model.clone());
            own.without_gpus |= node.without_gpus;
            own.without_clique |= node.without_clique;
            places.push(at);
        }
        if places.iter().all(|&at| at >= known) && known > 0 && !places.is_empty() {
            notes.push(format!(
                "two sources have no node in common, so {} added",
                counted(places.len() as u64, "node") + if places.len() == 1 { " is" } else { " are" }
            ));
        }

        let mut floor = 0;
        for (depth, level) in other.levels.iter().enumerate() {
            let mut column = vec![None; self.nodes.len()];
            places.iter().zip(&theirs[depth]).for_each(|(&at, id)| column[at] = *id);
            let mut names = vec![None; self.nodes.len()];
            places.iter().zip(&other.nodes).for_each(|(&at, node)| names[at].clone_from(&node.path[depth]));
            let at = match self.depth_of(&level.name) {
                Some(at) => {
                    self.fill(at, &column, names, notes);
                    self.levels[at].is_nvlink |= level.is_nvlink;
                    at
                }
                None => {
                    let ceiling = other.levels[depth..].iter().filter_map(|later| self.depth_of(&later.name)).min();
                    let at = self.place_for(level, &column, notes).min(ceiling.unwrap_or(usize::MAX)).max(floor);
                    self.levels.insert(at, level.clone());
                    self.nodes.iter_mut().zip(names).for_each(|(node, name)| node.path.insert(at, name));
                    at
                }
            };
            floor = floor.max(at + 1);
        }

        let mut trunks = self.trunks;
        trunks.absorb(other.trunks, places.iter().any(|&at| at < known));
        let blocks = self.blocks.filter(|_| self.levels.iter().all(|level| level.name.starts_with("block")));
        Fabric { trunks, blocks: blocks.filter(|_| self.nodes.len() == known), ..Fabric::new(self.levels, self.nodes) }
    }

    /// Gives the nodes that lack this level the domain that their fellows in the other source have here.
    fn fill(&mut self, depth: usize, theirs: &Column, names: Vec<Option<Name>>, notes: &mut Vec<String>) {
        let mut votes = FxHashMap::<(u32, &Name), usize>::default();
        let pairs = self.nodes.iter().zip(theirs).filter_map(|(node, id)| Some(((*id)?, node.path[depth].as_ref()?)));
        pairs.for_each(|pair| *votes.entry(pair).or_default() += 1);
        let mut votes = Vec::from_iter(votes.into_iter().map(|((id, name), count)| (count, name.clone(), id)));
        votes.sort();
        let called = FxHashMap::from_iter(votes.into_iter().map(|(_, name, id)| (id, name)));
        let mut disputed = Vec::new();
        for ((node, id), name) in self.nodes.iter_mut().zip(theirs).zip(names) {
            let Some(name) = id.and_then(|id| called.get(&id).cloned()).or(name) else { continue };
            match &node.path[depth] {
                Some(own) => disputed.extend((*own != name).then(|| node.name.clone())),
                None => (node.path[depth], self.levels[depth].label) = (Some(name), None),
            }
        }
        if !disputed.is_empty() {
            let level = &self.levels[depth].name;
            notes.push(format!(
                "the sources disagree on the {level} of {}; the earlier source is believed",
                some_of(disputed)
            ));
        }
    }

    /// Below the levels that hold each of its domains whole, so that none of those is cut.
    fn place_for(&self, level: &Level, column: &Column, notes: &mut Vec<String>) -> usize {
        let columns = self.columns();
        let mut at = columns.iter().take_while(|outer| nests(column, outer)).count();
        while at > 0 && ["region", "zone"].contains(&&*level.name) && nests(&columns[at - 1], column) {
            at -= 1;
        }
        if let Some(below) =
            columns.get(at).filter(|_| level.is_nvlink || columns.get(at).is_some_and(|it| !nests(it, column)))
        {
            let (name, other) = (&level.name, &self.levels[at].name);
            let what = if level.is_nvlink { "NVLink domains".into() } else { format!("{name} domains") };
            let cut = if nests(below, column) {
                String::new()
            } else {
                format!(", and a {other} that lies in several counts as one in each")
            };
            notes.push(format!("{what} do not nest in {other} domains, so `{name}` is put above `{other}`{cut}"));
        }
        at
    }

    /// Says which NVLink domains lie in several domains of the level above, as when labels fix the order of levels.
    pub(crate) fn note_cut_domains(&self, notes: &mut Vec<String>) {
        let Some(depth) = self.levels.iter().position(|level| level.is_nvlink).filter(|&depth| depth > 0) else {
            return;
        };
        let mut homes = FxHashMap::<&Name, &[Option<Name>]>::default();
        let named = self.nodes.iter().filter_map(|node| Some((node.path[depth].as_ref()?, &node.path[..depth])));
        let mut seen = FxHashSet::default();
        let cut = Vec::from_iter(
            named.filter(|&(name, above)| *homes.entry(name).or_insert(above) != above && seen.insert(name)),
        );
        if !cut.is_empty() {
            let (names, above) = (some_of(cut.iter().map(|it| it.0)), &self.levels[depth - 1].name);
            notes.push(format!(
                "NVLink domains do not nest in {above} domains, so each part counts as a domain: {names}"
            ));
        }
    }
}

impl Trunks {
    /// Among the same hosts, switches of one name are one, and the cables between two that are known are known too.
    fn absorb(&mut self, other: Trunks, shares_hosts: bool) {
        let known = self.switches.len() as u32;
        let named = FxHashMap::from_iter(self.switches.iter().cloned().zip(0u32..).filter(|_| shares_hosts));
        let places = Vec::from_iter(other.switches.into_iter().map(|name| {
            named.get(&name).copied().unwrap_or_else(|| {
                self.switches.push(name);
                self.switches.len() as u32 - 1
            })
        }));
        let cables = other.cables.iter().map(|it| Trunk(places[it.0 as usize], places[it.1 as usize], it.2));
        self.cables.extend(cables.filter(|it| it.0.max(it.1) >= known));
    }
}

/// Whether each domain of `inner` lies in one of `outer`, as far as both are known.
pub(crate) fn nests(inner: &Column, outer: &Column) -> bool {
    let mut homes = FxHashMap::default();
    inner.iter().zip(outer).filter_map(|(a, b)| a.zip(*b)).all(|(own, home)| *homes.entry(own).or_insert(home) == home)
}
