//! `closeranks topology show`.

use std::collections::HashMap;
use std::io::BufRead;

use closeranks_engine::Name;
use closeranks_fabric::{Fabric, Finder, Format as Kind, Node};
use closeranks_manifests::Index;
use closeranks_manifests::files::Loader;
use serde_json::{Value, json};

use super::sources::{Sources, is_piped};
use crate::commands::cluster::{Access, Cluster};
use crate::commands::format::Format;
use crate::commands::status::racks::{Census, Counts, NodeState};
use crate::render::fabric::States;
use crate::{Error, Verdict, print, print_json, render};

#[derive(clap::Args)]
#[group(id = "show")]
#[command(after_help = "\
Examples:
  closeranks topology show
  kubectl get nodes,pods -A -o json | closeranks topology show
  closeranks topology show --live fabric.txt

With no file and nothing piped in, it shows the cluster of your kubeconfig.")]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// Show the cluster; with files, draw their tree with the states of the cluster's nodes
    #[arg(long)]
    live: bool,
    /// `wide` draws every domain and names every node
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = Format::bare())]
    output: Format,
    #[command(flatten)]
    access: Access,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let Arguments { sources, access, .. } = arguments;
    let (mut files, mut loader) = (sources.files(), Loader::default());
    if !arguments.live && !files.is_empty() && access.login.is_stated() {
        return Err(Error::Usage("with a file, --kubeconfig and --context need --live".into()));
    }
    let has_input = || is_piped() && std::io::stdin().lock().fill_buf().is_ok_and(|start| !start.is_empty());
    if files.is_empty() && !arguments.live && !access.login.is_stated() && has_input() {
        files.push("-".into());
    }
    let is_live = arguments.live || files.is_empty();
    if is_live {
        loader.index = Index::new(access.scope());
        access.read(None, &mut |object, _| loader.add_object(object))?.require_whole()?;
    }
    let mut read = sources.read_with(&files, &mut |source, text| match source.format {
        Kind::Kubernetes if !is_live => Ok(loader.read_str(&source.file, text)?),
        _ => Ok(()),
    })?;
    let index = &mut loader.index;
    index.set_time(jiff::Timestamp::now().as_millisecond());
    let default = index.default_topology();
    // A cluster by itself is drawn with the levels that its scheduler would use.
    let is_cluster = sources.topology.is_none() && read.iter().all(|source| source.format == Kind::Kubernetes);
    let fabric = match default.as_ref().and_then(|name| index.world().topology(name)) {
        Some(topology) if is_cluster && files.is_empty() && !topology.levels().is_empty() => index.fabric(topology),
        _ => {
            if files.is_empty() {
                read.push(sources.of_cluster(&access.login.connect()?)?);
            }
            sources.check_flags(read.iter())?;
            sources.fabric(&mut read)?
        }
    };
    let states = states(index, default.as_ref(), &fabric);
    std::mem::forget(loader);
    match arguments.output {
        Format::Json => print_json(&report(&fabric, states.as_ref()))?,
        format => print(&render::fabric::tree(&fabric, states.as_ref(), format == Format::Wide))?,
    }
    Ok(Verdict::Fine)
}

/// `None` if no node is known to have GPUs.
fn states(index: &Index, topology: Option<&Name>, fabric: &Fabric) -> Option<States> {
    let world = index.world();
    let spares = topology.iter().flat_map(|name| world.spares(name)).collect();
    let census = Census { reserved: Default::default(), spares, promised: HashMap::new() };
    let views = Vec::from_iter(world.nodes().filter(|view| view.node.allocatable.accelerators() > 0));
    let names = Vec::from_iter(views.iter().map(|view| Node::new(view.node.name.clone(), Vec::new())));
    let pairs = views.iter().zip(Finder::of(&fabric.nodes).pair(&names));
    let states = pairs.filter_map(|(view, at)| Some((fabric.nodes[at?].name.clone(), census.of_node(view))));
    (!views.is_empty()).then(|| states.collect())
}

fn report(fabric: &Fabric, states: Option<&States>) -> Value {
    let state = |node: &Node| states.and_then(|states| states.get(&node.name));
    let sum = |nodes: &mut dyn Iterator<Item = &Node>| {
        let mut counts = Counts::default();
        nodes.filter_map(state).for_each(|(_, one)| counts.add(one));
        states.map(|_| counts)
    };
    let domains = fabric.branches().into_iter().map(|branch| {
        let (path, counts) = (&branch.nodes[0].path[..=branch.depth], sum(&mut branch.nodes.iter().copied()));
        json!({"level": fabric.levels[branch.depth].name, "path": path, "nodes": branch.nodes.len(), "gpu_nodes": counts})
    });
    let nodes = fabric.nodes.iter().map(
        |node| json!({"name": node.name, "path": node.path, "state": state(node).map(|it| it.0) as Option<NodeState>}),
    );
    json!({
        "levels": Vec::from_iter(fabric.levels.iter().map(|level| &level.name)),
        "gpu_nodes": sum(&mut fabric.nodes.iter()),
        "domains": Vec::from_iter(domains),
        "nodes": Vec::from_iter(nodes),
    })
}
