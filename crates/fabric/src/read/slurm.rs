//! What Slurm's files have in common: switches or blocks, each with a hostlist.

use closeranks_documents::{Error, Location};
use closeranks_engine::{MAX_LEVELS, Name};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Input, Source, tally};
use crate::model::{BLOCK, Blocks, Fabric, Level, Node};
use crate::wiring::Wiring;
use crate::write::slurm::Remarks;
use crate::{MAX_NODES, clipped, hostlist, some_of};

/// A switch or a block.
pub(super) struct Entry {
    pub name: Name,
    pub nodes: String,
    pub switches: String,
    pub location: Location,
}

/// Expands hostlists within one limit for the whole file.
#[derive(Default)]
struct Budget(usize);

impl Budget {
    fn expand(&mut self, list: &str, entry: &Entry) -> Result<Vec<String>, Error> {
        let names = hostlist::expand(list).map_err(|why| Error::at(entry.location.clone(), why))?;
        self.0 += names.len();
        match self.0 > MAX_NODES {
            true => Err(Error::at(
                entry.location.clone(),
                format!("with this one, the hostlists expand past the limit of {MAX_NODES} names"),
            )),
            false => Ok(names),
        }
    }
}

fn positions<'a>(entries: &'a [Entry], what: &str) -> Result<FxHashMap<&'a str, u32>, Error> {
    let mut positions = FxHashMap::default();
    for (at, entry) in (0..).zip(entries) {
        if let Some(earlier) = positions.insert(&*entry.name, at) {
            let line = entries[earlier as usize].location.line;
            return Err(Error::at(
                entry.location.clone(),
                format!("the {what} `{}` is also on line {line}", clipped(&entry.name)),
            ));
        }
    }
    Ok(positions)
}

pub(super) fn tree(input: &Input, entries: &[Entry]) -> Result<Source, Error> {
    let (positions, mut budget) = (positions(entries, "switch")?, Budget::default());
    let switches = entries.iter().map(|entry| entry.name.clone()).collect();
    let (mut wiring, mut hosts) =
        (Wiring { switches, is_directed: true, ..Wiring::default() }, FxHashMap::<Name, usize>::default());
    for (at, entry) in (0..).zip(entries) {
        for child in budget.expand(&entry.switches, entry)? {
            let Some(&below) = positions.get(child.as_str()) else {
                let message = format!(
                    "`{}` lists the switch `{}`, which is not described; the file may be cut short",
                    clipped(&entry.name),
                    clipped(&child)
                );
                return Err(Error::at(entry.location.clone(), message));
            };
            wiring.links.push((at, below));
        }
        for name in budget.expand(&entry.nodes, entry)? {
            let host = *hosts.entry(name.into()).or_insert_with_key(|name| {
                wiring.hosts.push((Node::new(name.clone(), Vec::new()), Vec::new()));
                wiring.hosts.len() - 1
            });
            let leaves = &mut wiring.hosts[host].1;
            leaves.extend((leaves.last() != Some(&at)).then_some(at));
        }
    }
    let mut source = Source::default();
    let parents = tally(FxHashSet::from_iter(&wiring.links).into_iter().map(|link| link.1));
    let sizes = tally(wiring.hosts.iter().flat_map(|(_, leaves)| leaves));
    source.tell("switches", entries.len());
    source.tell("leaves", sizes.len());
    source.tell("leaves_by_nodes", tally(sizes.values()));
    source.tell(
        "roots",
        Vec::from_iter((0..).zip(entries).filter(|(at, _)| !parents.contains_key(at)).map(|(_, it)| &it.name)),
    );
    source.tell("switches_with_several_parents", parents.values().filter(|&&parents| parents > 1).count());
    source.tell("nodes_under_several_leaves", wiring.hosts.iter().filter(|(_, leaves)| leaves.len() > 1).count());
    note_empty(entries, &mut source);
    let mut notes = Vec::new();
    let mut fabric = wiring.into_fabric(&mut notes).map_err(|why| input.error(0, why))?;
    if !Remarks::restore(input.text, &mut fabric, &mut source.notes) {
        source.notes.append(&mut notes);
    }
    Ok(Source { fabric: Some(fabric), ..source })
}

/// `sizes` are where they are stated. Larger blocks are made of neighbours in the order of the file.
pub(super) fn blocks(input: &Input, entries: &[Entry], sizes: Option<(Vec<u32>, Location)>) -> Result<Source, Error> {
    positions(entries, "block")?;
    let (sizes, place) = sizes.unwrap_or((Vec::new(), Location::whole_file(input.file)));
    let base = sizes.first().copied().unwrap_or(1);
    let is_wrong =
        |pair: &[u32]| pair[1] <= pair[0] || !pair[1].is_multiple_of(base) || !(pair[1] / base).is_power_of_two();
    if base == 0 || sizes.len() > MAX_LEVELS || sizes.windows(2).any(is_wrong) {
        let message = format!(
            "each block size must be the first times a growing power of two, as in 4,8,32, and there may be {MAX_LEVELS}"
        );
        return Err(Error::at(place, message));
    }
    let larger = Vec::from_iter(sizes.iter().skip(1).rev().copied());
    let (mut budget, mut nodes, mut seen, mut shared) =
        (Budget::default(), Vec::new(), FxHashMap::<Name, usize>::default(), Vec::new());
    for (at, entry) in entries.iter().enumerate() {
        let firsts = larger.iter().map(|size| at - at % (size / base) as usize).chain([at]);
        let path = Vec::from_iter(firsts.map(|first| Some(entries[first].name.clone())));
        for name in budget.expand(&entry.nodes, entry)?.into_iter().map(Name::from) {
            match seen.get(&name) {
                Some(&home) => shared.extend((home != at).then_some(name)),
                None => {
                    seen.insert(name.clone(), at);
                    nodes.push(Node::new(name, path.clone()));
                }
            }
        }
    }
    let mut source = Source::default();
    source.tell("blocks", entries.len());
    source.tell("blocks_by_nodes", tally(tally(seen.values()).into_values()));
    source.tell("block_sizes", &sizes);
    note_empty(entries, &mut source);
    if !shared.is_empty() {
        source.notes.push(format!("a node that is in several blocks is put in the first: {}", some_of(shared)));
    }
    let levels = larger.iter().map(|size| Level::named(&format!("{BLOCK}-{size}"))).chain([Level::named(BLOCK)]);
    let blocks = Some(Blocks { sizes, order: entries.iter().map(|entry| entry.name.clone()).collect() });
    let mut fabric = Fabric { blocks, ..Fabric::new(levels.collect(), nodes) };
    Remarks::restore(input.text, &mut fabric, &mut source.notes);
    Ok(Source { fabric: Some(fabric), ..source })
}

fn note_empty(entries: &[Entry], source: &mut Source) {
    let empty = Vec::from_iter(entries.iter().filter(|it| it.nodes.trim().is_empty() && it.switches.trim().is_empty()));
    if let Some(first) = empty.first() {
        let names = some_of(empty.iter().map(|entry| &entry.name));
        source.notes.push(format!("left out, with nothing below: {names} (line {})", first.location.line));
    }
}
