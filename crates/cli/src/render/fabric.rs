//! A fabric as a tree: a line for each domain, and in the narrowest a mark or a name for each node.

use std::collections::HashMap;

use anstyle::Style;
use closeranks_engine::Name;
use closeranks_engine::text::counted;
use closeranks_fabric::write::Branch;
use closeranks_fabric::{Fabric, Node, hostlist};

use super::status::mark;
use super::words::{cell, few};
use super::{DIM, Table, printable};
use crate::commands::status::racks::{Counts, NodeState};

/// With more domains, the narrower levels are left out.
const LINES: usize = 120;
const MARKS: usize = 40;
const LONGEST_LIST: usize = 70;

/// Of the nodes that have GPUs.
pub type States = HashMap<Name, (NodeState, Counts)>;

pub fn tree(fabric: &Fabric, states: Option<&States>, wide: bool) -> String {
    let (branches, levels) = (fabric.branches(), fabric.levels.len());
    let fits = |&depth: &usize| wide || branches.iter().filter(|branch| branch.depth < depth).count() <= LINES;
    let drawn = (1..=levels).rev().find(fits).unwrap_or(levels.min(1));
    let branches = Vec::from_iter(branches.iter().filter(|branch| branch.depth < drawn));

    let [free, busy, down] = if states.is_some() { ["FREE", "BUSY", "DOWN"] } else { [""; 3] };
    let mut table = Table::new(&["DOMAIN", "NODES", free, busy, down, "", ""]);
    let mut add = |label: String, nodes: &[&Node], is_narrowest: bool| {
        let mut sum = Counts::default();
        nodes.iter().filter_map(|node| states?.get(&node.name)).for_each(|(_, one)| sum.add(one));
        let count = |count: usize| cell(states.map_or(String::new(), |_| count.to_string()));
        let marks = states.filter(|_| is_narrowest && (wide || nodes.len() <= MARKS)).map(|states| {
            String::from_iter(nodes.iter().map(|node| states.get(&node.name).map_or('_', |(state, _)| mark(state))))
        });
        let names = (is_narrowest && (wide || states.is_none())).then(|| names(nodes, wide));
        let (marks, names) = ((marks.unwrap_or_default(), Style::new()), (names.unwrap_or_default(), DIM));
        table.row([
            (label, Style::new()),
            cell(nodes.len()),
            count(sum.free + sum.spare),
            count(sum.busy),
            count(sum.down),
            marks,
            names,
        ]);
    };
    add("all".into(), &Vec::from_iter(&fabric.nodes), levels == 0);
    for (branch, lead) in branches.iter().zip(leads(&branches)) {
        let level = &fabric.levels[branch.depth].name;
        let label = branch.name.map_or_else(|| format!("no {level}"), |name| format!("{level} {name}"));
        add(lead + &printable(&label), &branch.nodes, branch.depth + 1 == levels);
    }

    let counts = fabric.levels.iter().zip(fabric.domain_counts()).map(|(level, count)| {
        let domains = counted(count as u64, if level.is_nvlink { "NVLink domain" } else { "domain" });
        format!("{} ({domains})", printable(&level.name))
    });
    let levels_text =
        if levels == 0 { "No level is known".into() } else { format!("Levels: {}", Vec::from_iter(counts).join(", ")) };
    let mut text = format!("{table}\n{}. {levels_text}.\n", counted(fabric.nodes.len() as u64, "node"));
    if states.is_some() && drawn == levels {
        text +=
            &format!("{DIM}. free   + spare   # busy   x down or cordoned   _ no GPUs, or not in the cluster{DIM:#}\n");
    }
    if drawn < levels {
        text += &format!("{DIM}The narrower levels are left out; -o wide draws all.{DIM:#}\n");
    }
    text
}

/// The lines that join each branch to its parent.
fn leads(branches: &[&Branch]) -> Vec<String> {
    // Walking upward, whether a later sibling has been seen at each depth.
    let (mut goes_on, mut leads) = (Vec::new(), Vec::new());
    for branch in branches.iter().rev() {
        goes_on.resize(branch.depth + 1, false);
        let above = goes_on[..branch.depth].iter().map(|&more| if more { "│ " } else { "  " });
        leads.push(String::from_iter(above) + if goes_on[branch.depth] { "├ " } else { "└ " });
        goes_on[branch.depth] = true;
    }
    leads.reverse();
    leads
}

fn names(nodes: &[&Node], wide: bool) -> String {
    let names = || nodes.iter().map(|node| &node.name);
    let list = names().all(|name| hostlist::can_hold(name)).then(|| hostlist::compress(names()));
    let list = list.filter(|list| wide || list.len() <= LONGEST_LIST);
    closeranks_documents::printable(&list.unwrap_or_else(|| few(names(), if wide { usize::MAX } else { 2 })))
}
