//! `closeranks topology import`.

use closeranks_fabric::{Fabric, Host, Source, Survey};
use serde::Serialize;

use super::sources::Sources;
use crate::commands::cluster::Login;
use crate::commands::format::Format;
use crate::render::{self, tell};
use crate::{Error, Verdict, print, print_json};

#[derive(clap::Args)]
#[group(id = "import")]
#[command(mut_group("login", |flags| flags.requires("live")))]
#[command(after_help = "\
Examples:
  ibnetdiscover | closeranks topology import
  closeranks topology import topology.conf cliques/ -o json > fabric.json
  nvidia-smi topo -m | closeranks topology import

Where sources disagree, the earlier one holds.")]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// Also read the node labels of the cluster of your kubeconfig
    #[arg(long)]
    live: bool,
    /// `wide` lists every node. The JSON can be read back by every `topology` command
    #[arg(short, long, value_name = "FORMAT", default_value = "text", value_parser = Format::bare())]
    output: Format,
    #[command(flatten)]
    login: Login,
}

#[derive(Serialize)]
struct Report<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    fabric: Option<&'a Fabric>,
    #[serde(skip_serializing_if = "Option::is_none")]
    host: Option<&'a Host>,
    /// In place of `host`, if there are several.
    #[serde(skip_serializing_if = "Option::is_none")]
    hosts: Option<&'a [Host]>,
    sources: &'a [Source],
    notes: &'a [String],
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let cluster = arguments.live.then(|| arguments.login.connect()).transpose()?;
    let mut sources = arguments.sources.read_all(cluster.as_ref())?;
    let Survey { fabric, hosts, notes } = &arguments.sources.merge(&mut sources)?;
    tell(notes);
    let (fabric, host) = (fabric.as_ref(), hosts.first().filter(|_| hosts.len() == 1));
    match arguments.output {
        Format::Json => {
            print_json(&Report { fabric, host, hosts: (hosts.len() > 1).then_some(hosts), sources: &sources, notes })?
        }
        format => {
            let drawn = fabric.map(|fabric| render::fabric::tree(fabric, None, format == Format::Wide));
            print(&Vec::from_iter(drawn.into_iter().chain(host.map(render::host::describe))).join("\n"))?
        }
    }
    Ok(Verdict::Fine)
}
