//! `closeranks topology export`.

use clap::ValueEnum;
use closeranks_documents::to_yaml;
use closeranks_fabric::write::kubernetes::OWN_PREFIX;
use closeranks_fabric::write::slurm::{Layout, Plugin};
use closeranks_fabric::write::{graphviz, kubernetes};
use serde_json::json;

use super::sources::Sources;
use crate::commands::cluster::Login;
use crate::render::tell;
use crate::{Error, Verdict, print, print_json};

#[derive(clap::Args)]
#[group(id = "export")]
#[command(mut_group("login", |flags| flags.requires("live")))]
#[command(after_help = "\
Examples:
  closeranks topology export fabric.txt -o topology.conf > topology.conf
  closeranks topology export --live -o graphviz | dot -Tsvg > fabric.svg
  closeranks topology export fabric.txt -o topology | kubectl apply -f -")]
pub struct Arguments {
    #[command(flatten)]
    sources: Sources,
    /// Also read the node labels of the cluster of your kubeconfig
    #[arg(long)]
    live: bool,
    #[arg(short, long, alias = "format", value_name = "FORMAT", default_value = "kubernetes")]
    output: Format,
    /// What the Topology, or the entry of topology.yaml, is called
    #[arg(long, value_name = "NAME", default_value = "default")]
    name: String,
    /// For Slurm's block plugin. Unset: only if the input was blocks
    #[arg(long, conflicts_with = "tree")]
    blocks: bool,
    /// For Slurm's tree plugin, even if the input was blocks
    #[arg(long)]
    tree: bool,
    /// Put one switch above all others, so that Slurm may run a job across them
    #[arg(long, conflicts_with = "blocks")]
    root: bool,
    #[command(flatten)]
    login: Login,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
enum Format {
    /// A Topology, and each Node with its labels
    #[value(alias = "yaml")]
    Kubernetes,
    /// The same, as one List
    Json,
    /// Only the Topology, on the labels that `topology label` writes
    Topology,
    #[value(name = "topology.conf")]
    Conf,
    #[value(name = "topology.yaml")]
    SlurmYaml,
    #[value(alias = "dot")]
    Graphviz,
}

pub fn run(arguments: &Arguments) -> Result<Verdict, Error> {
    let Arguments { sources, name, output, .. } = arguments;
    let is_for_slurm = matches!(output, Format::Conf | Format::SlurmYaml);
    if !is_for_slurm && (arguments.blocks || arguments.tree || arguments.root) {
        return Err(Error::Usage("--blocks, --tree and --root are for -o topology.conf and -o topology.yaml".into()));
    }
    if matches!(output, Format::Kubernetes | Format::Json | Format::Topology) && !is_object_name(name) {
        return Err(Error::Usage(format!(
            "--name: Kubernetes takes no Topology called `{name}`\nhint: a name is up to 253 lower-case letters, digits, \
             hyphens and dots, and begins and ends with a letter or a digit"
        )));
    }
    let cluster = arguments.live.then(|| arguments.login.connect()).transpose()?;
    let mut fabric = sources.fabric(&mut sources.read_all(cluster.as_ref())?)?;
    match output {
        Format::Kubernetes => {
            let documents: Result<Vec<_>, _> = kubernetes::objects(&fabric, name).map(|it| to_yaml(&it)).collect();
            print(&documents?.join("---\n"))?;
        }
        Format::Json => {
            let items = Vec::from_iter(kubernetes::objects(&fabric, name));
            print_json(&json!({"apiVersion": "v1", "kind": "List", "items": items}))?;
        }
        Format::Topology => {
            let labels = fabric.levels.iter().filter_map(|level| level.label.as_deref());
            let others = Vec::from_iter(labels.filter(|label| !label.starts_with(OWN_PREFIX))).join(", ");
            if !others.is_empty() {
                tell(&[format!(
                    "this Topology uses labels under {OWN_PREFIX}, and serves no rule until `topology label` has written \
                     them; that of -o kubernetes uses those that the nodes have: {others}"
                )]);
            }
            fabric.forget_labels();
            print(&to_yaml(&kubernetes::topology(&fabric, name))?)?;
        }
        Format::Graphviz => print(&graphviz::draw(&fabric))?,
        Format::Conf | Format::SlurmYaml => {
            let is_blocks = arguments.blocks || (fabric.blocks.is_some() && !arguments.tree && !arguments.root);
            let plugin = if is_blocks { Plugin::Block } else { Plugin::Tree { adds_root: arguments.root } };
            let layout = Layout::of(&fabric, plugin).map_err(Error::Usage)?;
            tell(&layout.notes);
            print(&if *output == Format::Conf { layout.conf() } else { layout.yaml(name) })?;
        }
    }
    Ok(Verdict::Fine)
}

fn is_object_name(name: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit() || c == '-';
    let is_part = |part: &str| !part.is_empty() && part.trim_matches('-') == part && part.chars().all(is_allowed);
    name.len() <= 253 && name.split('.').all(is_part)
}
