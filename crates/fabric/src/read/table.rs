//! A CSV with a column of hosts and one for each level.

use closeranks_documents::{Error, printable};
use closeranks_engine::{MAX_LEVELS, Name};
use closeranks_traces::table::{self, key};
use rustc_hash::{FxHashMap, FxHashSet};

use super::{Input, Names, Source};
use crate::merge::nests;
use crate::model::{Column, Fabric, Level, Node};
use crate::{MAX_NODES, clipped, hostlist, some_of};

const HOSTS: [&str; 8] = ["host", "hostname", "node", "nodename", "hosts", "nodes", "server", "name"];
const NVLINK: [&str; 4] = ["nvlink", "nvlinkdomain", "clique", "nvl"];
/// What an inventory has beside its levels.
const ASIDES: [&str; 12] = [
    "note",
    "notes",
    "comment",
    "comments",
    "remark",
    "remarks",
    "description",
    "ip",
    "ipaddress",
    "mac",
    "serial",
    "serialnumber",
];
/// Names whose order is not in doubt, widest first.
const USUAL: [&str; 7] = ["region", "zone", "datacenter", "core", "spine", "leaf", "rack"];
/// Words that, as those of [`USUAL`] and [`NVLINK`] do, show a column to be meant as a level.
const PLACES: [&str; 20] = [
    "site", "dc", "building", "hall", "room", "row", "cabinet", "chassis", "cluster", "fabric", "island", "superpod",
    "pod", "su", "block", "subblock", "switch", "tor", "tier", "level",
];

pub(super) fn looks_like_header(line: &str) -> bool {
    let line = line.trim_start_matches(['#', ' ']);
    let separated = line.contains([',', ';', '\t', '|']);
    let cells = Vec::from_iter(
        line.split(|c: char| if separated { ",;\t|".contains(c) } else { c == ' ' }).filter(|it| !it.is_empty()),
    );
    is_header(&cells) && (separated || HOSTS.contains(&key(cells[0]).as_str()))
}

fn is_header(cells: &[&str]) -> bool {
    cells.len() > 1 && cells.iter().any(|cell| HOSTS.contains(&key(cell).as_str()))
}

pub(super) fn read(input: &Input) -> Result<Source, Error> {
    let failed = |error: closeranks_traces::Error| input.error(error.line.unwrap_or(0) as u32, error.cause);
    let table =
        table::Source::read(input.file, input.text.as_bytes()).and_then(|it| it.table(is_header)).map_err(failed)?;
    let host = HOSTS.into_iter().find_map(|name| table.column(name)).unwrap_or(0);
    let (asides, columns): (Vec<_>, Vec<_>) = (0..table.header.len())
        .filter(|&at| at != host && !table.header[at].trim().is_empty())
        .partition(|&at| ASIDES.contains(&key(&table.header[at]).as_str()));
    let level = |&at: &usize| {
        let (name, plain) = (table.header[at].trim(), key(&table.header[at]));
        Level { is_nvlink: NVLINK.contains(&plain.as_str()), ..Level::named(&name.to_lowercase()) }
    };
    let mut levels = Vec::from_iter(columns.iter().map(level));
    let is_repeated = |at: usize| levels[..at].contains(&levels[at]) || &*levels[at].name == "host";
    if !(1..=MAX_LEVELS).contains(&levels.len()) || (0..levels.len()).any(is_repeated) {
        return Err(failed(
            table.error(format!("beside the hosts it must have 1 to {MAX_LEVELS} levels, each with a name of its own")),
        ));
    }

    let (mut nodes, mut seen, mut names) =
        (Vec::<Node>::new(), FxHashMap::<Name, (usize, u64)>::default(), Names::default());
    let mut listed = 0;
    for row in table.rows() {
        let fail = |message: String| input.error(row.line() as u32, message);
        if row.is_too_long() || columns.iter().any(|&at| row.lacks(at)) || row.cell(host).is_empty() {
            return Err(fail(format!(
                "this row does not have a host and one cell for each of the {} levels; it may be cut short",
                levels.len()
            )));
        }
        if let Some(odd) =
            columns.iter().chain([&host]).map(|&at| row.cell(at)).find(|it| it.contains(char::is_control))
        {
            return Err(fail(format!(
                "`{}` has a tab, a line break or another control character",
                clipped(&printable(odd))
            )));
        }
        // `NA` is also a region.
        let cell = |&at: &usize| row.text(at).or(Some(row.cell(at)).filter(|it| it.eq_ignore_ascii_case("na")));
        let cell = |at: &usize| cell(at).map(|cell| names.of(cell));
        let path = Vec::from_iter(columns.iter().map(cell));
        let is_list = row.cell(host).split('[').skip(1).any(|rest| rest.starts_with(|c: char| c.is_ascii_digit()));
        for name in
            if is_list { hostlist::expand(row.cell(host)).map_err(fail)? } else { vec![row.cell(host).to_owned()] }
        {
            listed += 1;
            match seen.get(name.as_str()) {
                _ if listed > MAX_NODES => {
                    return Err(fail(format!("with this row there are more than the limit of {MAX_NODES} hosts")));
                }
                Some(&(at, _)) if nodes[at].path == path => {}
                Some((_, line)) => {
                    return Err(fail(format!("`{}` is in another place on line {line}", clipped(&name))));
                }
                None => {
                    nodes.push(Node::new(name.into(), path.clone()));
                    seen.insert(nodes[nodes.len() - 1].name.clone(), (nodes.len() - 1, row.line()));
                }
            }
        }
    }
    if let Some(line) = table.closing_lines.iter().find(|&&line| is_like_row(input, line, &nodes)) {
        return Err(input.error(*line as u32, "this row lacks its levels; the file may be cut short"));
    }
    let mut source = Source::default();
    source
        .notes
        .extend(table.closing_lines.iter().map(|line| format!("line {line} is taken for a footnote, and left out")));
    if !asides.is_empty() {
        source.notes.push(format!(
            "left out, as no levels: the columns {}",
            some_of(asides.iter().map(|&at| &table.header[at]))
        ));
    }
    let unusual = Vec::from_iter(levels.iter().filter(|level| !is_place(level)).map(|level| clipped(&level.name)));
    if !unusual.is_empty() {
        source.notes.push(format!(
            "these columns are taken for levels of the network, so take out any that is not one: {}",
            unusual.join(", ")
        ));
    }
    source.notes.extend((0..levels.len()).find_map(|depth| near_twins(&nodes, depth)).map(|(a, b)| {
        format!("`{}` and `{}` differ only in case, and are taken for two domains", clipped(a), clipped(b))
    }));
    if runs_outward(&levels, &nodes) {
        levels.reverse();
        nodes.iter_mut().for_each(|node| node.path.reverse());
    }
    Ok(Source { fabric: Some(Fabric::new(levels, nodes)), ..source })
}

fn is_place(level: &Level) -> bool {
    let mut words = level.name.split(|c: char| !c.is_alphabetic());
    level.is_nvlink || words.any(|word| USUAL.contains(&word) || PLACES.contains(&word))
}

/// Two names at one level that a person may have meant as one.
fn near_twins(nodes: &[Node], depth: usize) -> Option<(&Name, &Name)> {
    let (mut firsts, mut seen) = (FxHashMap::default(), FxHashSet::default());
    let names = nodes.iter().filter_map(|node| node.path[depth].as_ref()).filter(|&name| seen.insert(name));
    names.map(|name| (*firsts.entry(name.to_lowercase()).or_insert(name), name)).find(|(first, name)| first != name)
}

/// Whether a last line begins as the last host's name does.
fn is_like_row(input: &Input, line: u64, nodes: &[Node]) -> bool {
    let text = input.text.lines().nth(line as usize - 1).unwrap_or_default().trim_start_matches([' ', '"']);
    let first = |text: &str| text.chars().next();
    !text.contains(' ') && nodes.last().is_some_and(|node| first(&node.name) == first(text))
}

/// Whether the narrowest level is the first: by the names if they tell, or else by which nest in which.
fn runs_outward(levels: &[Level], nodes: &[Node]) -> bool {
    let ranks = Vec::from_iter(levels.iter().filter_map(|level| USUAL.iter().position(|name| **name == *level.name)));
    let column = |depth: usize| -> Column {
        let mut ids = FxHashMap::default();
        let id = |node: &'_ Node| {
            let next = ids.len() as u32;
            Some(*ids.entry(node.path[depth].clone()?).or_insert(next))
        };
        nodes.iter().map(id).collect()
    };
    let columns = Vec::from_iter((0..levels.len()).map(column));
    let lead: i32 = columns
        .windows(2)
        .map(|pair| i32::from(nests(&pair[0], &pair[1])) - i32::from(nests(&pair[1], &pair[0])))
        .sum();
    let is_only_leaf_and_rack = ranks.iter().all(|&rank| rank >= USUAL.len() - 2);
    match ranks.len() > 1 && !(is_only_leaf_and_rack && lead != 0) {
        true => ranks[0] > ranks[ranks.len() - 1],
        false => lead > 0,
    }
}
