//! `closeranks topology diff`.

use std::path::{Path, PathBuf};

use closeranks_engine::text::counted;
use closeranks_fabric::diff::{self, Cover, Difference};
use closeranks_fabric::{Fabric, Format as Kind, Source};

use super::sources::{Sources, is_piped};
use crate::commands::cluster::Login;
use crate::commands::format::Format;
use crate::render::words::{cell, few};
use crate::render::{Table, WARNING, tell};
use crate::{Error, Verdict, print, print_json};

/// Of each kind.
const LISTED: usize = 50;

#[derive(clap::Args)]
#[group(id = "diff")]
#[command(mut_group("login", |flags| flags.requires("live")))]
#[command(after_help = "\
Examples:
  closeranks topology diff topology.conf fabric.txt     # the first file is declared, the rest found
  ibnetdiscover | closeranks topology diff --live -     # the cluster's labels against the cables
  closeranks topology diff --live                       # the labels against the node agents' reports
  closeranks topology diff fabric.txt                   # what is odd about one fabric by itself

Exit status: 0 no drift; 1 drift; 2 bad input, or the two sides have nothing to compare.")]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// What is declared, if that is several files; repeat it for each. Every other file is then what is found
    #[arg(long, value_name = "FILE", conflicts_with = "live")]
    declared: Vec<PathBuf>,
    /// What is declared is the labels of the cluster of your kubeconfig
    #[arg(long)]
    live: bool,
    /// `wide` lists every finding
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = Format::bare())]
    output: Format,
    #[command(flatten)]
    login: Login,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let sources = &arguments.sources;
    let (mut declared, found) = match &arguments.declared[..] {
        _ if arguments.live => (vec![sources.of_cluster(&arguments.login.connect()?)?], sources.files()),
        [] => {
            let mut files = sources.files_or_pipe()?;
            let found = files.split_off(1);
            (sources.read(&files)?, found)
        }
        files => (sources.read(files)?, sources.files()),
    };
    let mut found = sources.read(&found)?;
    sources.check_flags(declared.iter().chain(&found))?;
    let is_cluster = declared.iter().any(|source| matches!(source.format, Kind::Kubernetes | Kind::KubectlText));
    let mut reports = Vec::from_iter(declared.iter_mut().flat_map(|source| std::mem::take(&mut source.reports)));
    reports.iter_mut().for_each(|host| host.keep_interfaces(&sources.interfaces));
    let declared = sources.fabric(&mut declared)?;

    let is_alone = found.is_empty() && reports.is_empty();
    let mut difference = if !found.is_empty() {
        let cover = match found.iter().all(|source| source.fabric.is_none()) {
            true => Cover::Reports,
            false if is_cluster => Cover::Cluster,
            false => Cover::Same,
        };
        name_only_host(&mut found);
        diff::compare(&declared, &sources.fabric(&mut found)?, cover)
    } else if !reports.is_empty() {
        let mut notes = vec![format!("{} of {} nodes have an agent's report", reports.len(), declared.nodes.len())];
        let mut difference = diff::compare(&declared, &Fabric::of_hosts(&reports, &mut notes), Cover::Reports);
        difference.notes.splice(..0, notes);
        difference
    } else {
        let mut difference = diff::examine(&declared);
        difference.notes.push("there is nothing to compare it with, so it is only examined by itself".into());
        difference
    };
    let files = [sources.files(), arguments.declared.clone()].concat();
    let has_read_pipe = files.iter().any(|file| file == Path::new("-")) || (files.is_empty() && !arguments.live);
    if found.is_empty() && !has_read_pipe && is_piped() {
        difference.notes.push("standard input is not read; give `-` for a pipe that holds what is found".into());
    }
    if is_alone {
        difference.compared = 0;
    } else if difference.compared == 0 {
        let why = "no node's place was compared, since the two sides place no node at a level that they share";
        if difference.drift.is_empty() {
            tell(&difference.notes);
            let levels = few(declared.levels.iter().map(|level| &level.name), usize::MAX);
            let nodes = few(declared.nodes.iter().map(|node| &node.name), 2);
            let hint = match declared.levels.is_empty() {
                true => "no level is declared".into(),
                false => format!("what is found must have some of the declared nodes ({nodes}) and levels ({levels})"),
            };
            return Err(Error::Usage(format!("{why}\nhint: {hint}")));
        }
        difference.notes.push(why.into());
    }
    tell(&difference.notes);
    match arguments.output {
        Format::Json => print_json(&difference)?,
        format => {
            let nodes = if is_alone { declared.nodes.len() } else { difference.compared };
            print(&text(&difference, nodes, format == Format::Wide))?
        }
    }
    Ok(if difference.drift.is_empty() { Verdict::Fine } else { Verdict::Found })
}

/// One host's file is compared as the node that it is named after, as it would be among several.
fn name_only_host(found: &mut [Source]) {
    if let [Source { file, hosts, .. }] = found
        && let [host] = &mut hosts[..]
    {
        let name = Path::new(&**file).file_name().and_then(|name| name.to_str()?.split('.').next());
        host.name = host.name.take().or(name.filter(|name| !name.starts_with('<')).map(Into::into));
    }
}

fn text(Difference { drift, .. }: &Difference, nodes: usize, wide: bool) -> String {
    let (mut table, mut counts) = (Table::new(&["DRIFT", "WHAT"]), Vec::new());
    for kind in drift.chunk_by(|a, b| a.kind == b.kind) {
        let (name, shown) = (kind[0].kind.code().replace('_', " "), if wide { kind.len() } else { LISTED });
        kind.iter().take(shown).for_each(|drift| table.row([(name.clone(), WARNING), cell(&drift.message)]));
        if kind.len() > shown {
            table.row([cell(""), cell(format!("and {} more; -o wide lists all", kind.len() - shown))]);
        }
        counts.push(format!("{} {name}", kind.len()));
    }
    match drift.len() as u64 {
        0 => format!("No drift in {}.\n", counted(nodes as u64, "node")),
        count => format!("{table}\n{}: {}.\n", counted(count, "finding"), counts.join(", ")),
    }
}
