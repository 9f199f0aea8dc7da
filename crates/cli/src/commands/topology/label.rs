//! `closeranks topology label`.

use std::collections::{BTreeMap, BTreeSet};
use std::io::IsTerminal;

use closeranks_engine::Name;
use closeranks_engine::text::counted;
use closeranks_fabric::read::kubernetes::Cluster as Nodes;
use closeranks_fabric::write::kubernetes::{OWN_PREFIX, labels};
use closeranks_fabric::{Fabric, Finder, Level};
use closeranks_kube::snapshot::Cluster;
use closeranks_manifests::Kind;
use serde::Serialize;
use serde_json::json;

use super::sources::{Sources, list};
use crate::commands::cluster::Login;
use crate::commands::format::Format;
use crate::render::words::{cell, few};
use crate::render::{BOLD, Table, complain, tell};
use crate::{Error, Verdict, print, print_json};

#[derive(clap::Args)]
#[group(id = "label")]
#[command(after_help = "\
Examples:
  closeranks topology label fabric.txt
  ibnetdiscover | closeranks topology label --yes

It writes only labels that begin with topology.closeranks.dev/.
Exit status: 0 the labels are as the fabric says; 1 a change was shown and not made; 2 bad input, or a write failed.")]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// Make the change without asking
    #[arg(short, long, conflicts_with = "dry_run")]
    yes: bool,
    /// Only show the change
    #[arg(long)]
    dry_run: bool,
    /// Also take off those of its labels that the fabric does not give
    #[arg(long)]
    prune: bool,
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = Format::bare())]
    output: Format,
    #[command(flatten)]
    login: Login,
}

#[derive(Serialize)]
struct Change {
    node: Name,
    label: Name,
    from: Option<Name>,
    to: Option<Name>,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let sources = &arguments.sources;
    let mut fabric = sources.fabric(&mut sources.read_all(None)?)?;
    fabric.forget_labels();
    let cluster = arguments.login.connect()?;
    let mut nodes = Nodes::default();
    list(&cluster, Kind::Node, &mut nodes)?;
    let changes = changes(&fabric, &nodes, arguments.prune)?;
    let count = counted(BTreeSet::from_iter(changes.iter().map(|change| &change.node)).len() as u64, "node");
    match arguments.output {
        Format::Json => print_json(&json!({"changes": changes}))?,
        _ if changes.is_empty() => print("The labels are as the fabric says.\n")?,
        _ => print(&table(&changes))?,
    }
    if changes.is_empty() {
        return Ok(Verdict::Fine);
    }
    if arguments.dry_run || !(arguments.yes || agrees(&count)) {
        complain(BOLD, "note", &format!("nothing was changed; --yes would relabel {count}"));
        return Ok(Verdict::Found);
    }
    apply(&cluster, &changes)?;
    let hint = "`topology export -o topology`, with the same files, prints the Topology that uses them";
    complain(BOLD, "done", &format!("set the labels of {count}; {hint}"));
    Ok(Verdict::Fine)
}

fn changes(fabric: &Fabric, cluster: &Nodes, prunes: bool) -> Result<Vec<Change>, Error> {
    let (nodes, keys) = (cluster.nodes(), Vec::from_iter(fabric.levels.iter().map(Level::key)));
    let pairs = Finder::of(&nodes).pair(&fabric.nodes);
    let found = BTreeMap::from_iter(pairs.iter().zip(&fabric.nodes).filter_map(|(at, node)| Some(((*at)?, node))));
    let strangers = Vec::from_iter(pairs.iter().zip(&fabric.nodes).filter(|(at, _)| at.is_none()).map(|it| &it.1.name));
    if found.is_empty() {
        let (theirs, ours) = (few(strangers.iter(), 3), few(nodes.iter().map(|node| &node.name), 3));
        return Err(Error::Usage(format!("no host of the fabric ({theirs}) is a node of the cluster ({ours})")));
    }
    let absent = Vec::from_iter((0..nodes.len()).filter(|at| !found.contains_key(at) && !nodes[*at].without_gpus));
    let notes = [
        ("in the fabric, but not nodes of the cluster", few(strangers.iter(), 3)),
        ("nodes of the cluster, but not in the fabric", few(absent.iter().map(|&at| &nodes[at].name), 3)),
    ];
    tell(&Vec::from_iter(
        notes.iter().filter(|(_, names)| !names.is_empty()).map(|(what, names)| format!("{what}: {names}")),
    ));

    let mut changes = Vec::new();
    for (at, node) in nodes.iter().enumerate() {
        let (before, after) =
            (cluster.own_labels(&node.name), found.get(&at).map(|it| labels(&keys, it)).unwrap_or_default());
        for label in BTreeSet::from_iter(after.keys().chain(before.keys().filter(|_| prunes))) {
            let (from, to) = (before.get(label).cloned(), after.get(label).cloned());
            changes.extend((from != to).then(|| Change { node: node.name.clone(), label: label.clone(), from, to }));
        }
    }
    Ok(changes)
}

fn table(changes: &[Change]) -> String {
    let mut table = Table::new(&["NODE", &format!("{OWN_PREFIX}…"), "FROM", "TO"]);
    for Change { node, label, from, to } in changes {
        let value = |value: &Option<Name>| cell(value.as_deref().unwrap_or("-"));
        table.row([cell(node), cell(label.trim_start_matches(OWN_PREFIX)), value(from), value(to)]);
    }
    table.to_string()
}

fn agrees(nodes: &str) -> bool {
    if !std::io::stdin().is_terminal() {
        return false;
    }
    eprint!("Relabel {nodes}? [y/N] ");
    let answer = std::io::stdin().lines().next().and_then(Result::ok).unwrap_or_default();
    ["y", "yes"].contains(&answer.trim().to_lowercase().as_str())
}

fn apply(cluster: &Cluster, changes: &[Change]) -> Result<(), Error> {
    let patch = |own: &[Change]| {
        (own[0].node.clone(), json!({"labels": BTreeMap::from_iter(own.iter().map(|it| (&it.label, &it.to)))}))
    };
    let patches = Vec::from_iter(changes.chunk_by(|a, b| a.node == b.node).map(patch));
    let (all, outcome) = (patches.len(), cluster.patch_nodes(patches));
    let why = outcome.failures.first().map_or(String::new(), |(node, why)| format!("; {node} failed: {why}"));
    match outcome.done == all {
        true => Ok(()),
        false => Err(Error::Usage(format!(
            "only {} of {all} nodes were labelled{why}\nhint: the same command again does the rest",
            outcome.done
        ))),
    }
}
