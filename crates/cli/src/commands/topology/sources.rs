//! The arguments that name descriptions of a fabric, and reading those.

use std::io::IsTerminal;
use std::os::fd::AsFd;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};

use closeranks_documents::visible_files;
use closeranks_engine::text::nearest;
use closeranks_fabric::read::kubernetes::Cluster as Nodes;
use closeranks_fabric::{Fabric, Format, Host, Source, Survey, read};
use closeranks_kube::snapshot::Cluster;
use closeranks_manifests::Kind;
use closeranks_manifests::policies::PolicyKind;

use crate::Error;
use crate::render::tell;
use crate::render::words::few;

#[derive(clap::Args)]
pub struct Sources {
    /// Files or folders in any known format, or - for standard input. HOST=FILE says which host a file is about
    #[arg(value_name = "FILE")]
    named: Vec<PathBuf>,
    /// The same as FILE
    #[arg(short = 'f', long = "filename", value_name = "FILE", num_args = 1..)]
    flagged: Vec<PathBuf>,
    /// Which topology to take from a topology.yaml, or which Topology from a cluster. Unset: the default
    #[arg(long, value_name = "NAME")]
    pub topology: Option<String>,
    /// Count only the LLDP neighbours of these interfaces; a name may end in *
    #[arg(long = "interface", value_name = "NAME", value_delimiter = ',')]
    pub interfaces: Vec<String>,
    /// Say that a level's domains are NVLink domains, as Slurm's blocks often are
    #[arg(long, value_name = "LEVEL")]
    nvlink: Option<String>,
}

impl Sources {
    pub fn files(&self) -> Vec<PathBuf> {
        self.named.iter().chain(&self.flagged).cloned().collect()
    }

    /// With none named, standard input, unless somebody would have to type it.
    pub fn files_or_pipe(&self) -> Result<Vec<PathBuf>, Error> {
        match self.files() {
            files if !files.is_empty() => Ok(files),
            _ if std::io::stdin().is_terminal() => Err(Error::Usage("name a file, or pipe one in".into())),
            _ => Ok(vec!["-".into()]),
        }
    }

    /// `each` sees every source with its text.
    pub fn read_with(
        &self,
        arguments: &[PathBuf],
        each: &mut dyn FnMut(&Source, &str) -> Result<(), Error>,
    ) -> Result<Vec<Source>, Error> {
        let (options, mut sources) = (read::Options { topology: self.topology.clone() }, Vec::new());
        for argument in arguments {
            let (host, path) = split_host(argument);
            for file in visible_files(path)? {
                let (mut source, text) = read::path_with_text(&file, &options)?;
                match (host, &mut source.hosts[..]) {
                    (None, _) => {}
                    (Some(name), [only]) => only.name = Some(name.into()),
                    (Some(name), _) => {
                        return Err(Error::Usage(format!(
                            "{} is not about one host, so leave out `{name}=`",
                            source.file
                        )));
                    }
                }
                each(&source, &text)?;
                sources.push(source);
            }
        }
        Ok(sources)
    }

    pub fn read(&self, arguments: &[PathBuf]) -> Result<Vec<Source>, Error> {
        self.read_with(arguments, &mut |_, _| Ok(()))
    }

    /// The files, and after them the cluster if there is one. With a cluster no pipe is waited for.
    pub fn read_all(&self, cluster: Option<&Cluster>) -> Result<Vec<Source>, Error> {
        let mut sources = self.read(&if cluster.is_some() { self.files() } else { self.files_or_pipe()? })?;
        sources.extend(cluster.map(|cluster| self.of_cluster(cluster)).transpose()?);
        self.check_flags(sources.iter())?;
        Ok(sources)
    }

    /// Speaks up about a flag that applies to none of a command's sources.
    pub fn check_flags<'a>(&self, sources: impl Iterator<Item = &'a Source> + Clone) -> Result<(), Error> {
        let has_choice =
            |source: &Source| source.format == Format::TopologyYaml || source.facts.contains_key("topology");
        if let Some(name) = self.topology.as_ref().filter(|_| !sources.clone().any(has_choice)) {
            return Err(Error::Usage(format!("--topology {name}: the input has no Topology and no topology.yaml")));
        }
        tell(&unmatched(&self.interfaces, sources.flat_map(|source| source.hosts.iter().chain(&source.reports))));
        Ok(())
    }

    pub fn of_cluster(&self, cluster: &Cluster) -> Result<Source, Error> {
        let (mut nodes, wanted) = (Nodes::default(), self.topology.as_deref());
        // No right is needed to the kinds that come after the one that has the Topology.
        for kind in [Kind::Node, Kind::Topology, Kind::KaiTopology, Kind::Policy(PolicyKind::KueueTopology)] {
            if !nodes.has_topology(wanted.unwrap_or("default")) {
                list(cluster, kind, &mut nodes)?;
            }
        }
        Ok(Source { file: "the cluster".into(), ..nodes.finish(wanted).map_err(Error::Usage)? })
    }

    pub fn merge(&self, sources: &mut [Source]) -> Result<Survey, Error> {
        let mut survey = Survey::of(sources, &self.interfaces).map_err(Error::Usage)?;
        if let Some((name, fabric)) = self.nvlink.as_ref().zip(survey.fabric.as_mut()) {
            let Some(depth) = fabric.depth_of(name) else {
                let names = Vec::from_iter(fabric.levels.iter().map(|level| &*level.name));
                let hint = nearest(name, names.iter().copied())
                    .map_or(String::new(), |near| format!("; did you mean `{near}`?"));
                return Err(Error::Usage(format!(
                    "--nvlink: `{name}` is none of the levels [{}]{hint}",
                    names.join(", ")
                )));
            };
            fabric.levels[depth].is_nvlink = true;
        }
        Ok(survey)
    }

    /// Prints the notes too.
    pub fn fabric(&self, sources: &mut [Source]) -> Result<Fabric, Error> {
        let Survey { fabric, notes, .. } = self.merge(sources)?;
        tell(&notes);
        fabric.ok_or_else(|| {
            Error::Usage("the input is about one host, and does not say which\nhint: give it as HOST=FILE".into())
        })
    }
}

/// A file that has `=` in its own name is left whole.
fn split_host(argument: &Path) -> (Option<&str>, &Path) {
    let parts = argument.to_str().and_then(|text| text.split_once('=')).filter(|_| !argument.exists());
    match parts.filter(|(host, _)| !host.is_empty() && !host.contains('/')) {
        Some((host, path)) => (Some(host), Path::new(path)),
        None => (None, argument),
    }
}

/// Whether standard input is a pipe or a file, and not a terminal or `/dev/null`.
pub fn is_piped() -> bool {
    let input = std::io::stdin().as_fd().try_clone_to_owned().and_then(|it| std::fs::File::from(it).metadata());
    input.is_ok_and(|it| it.is_file() || it.file_type().is_fifo())
}

/// A note for each pattern of `--interface` that no neighbour of these hosts is on.
pub fn unmatched<'a>(patterns: &[String], hosts: impl Iterator<Item = &'a Host> + Clone) -> Vec<String> {
    let neighbours = || hosts.clone().flat_map(|host| &host.neighbours);
    let note = |pattern: &String| {
        let names = std::collections::BTreeSet::from_iter(neighbours().map(|it| &it.interface));
        let known = if names.is_empty() {
            "no host reports a neighbour".into()
        } else {
            format!("there are {}", few(names.into_iter(), 6))
        };
        format!("--interface {pattern} matches no interface; {known}")
    };
    patterns.iter().filter(|pattern| !neighbours().any(|it| it.is_on(pattern))).map(note).collect()
}

pub fn list(cluster: &Cluster, kind: Kind, nodes: &mut Nodes) -> Result<(), Error> {
    let mut failure = None;
    cluster.list_all(kind, &mut |json| match serde_json::from_str(json) {
        Ok(object) if kind == Kind::Node => nodes.add_node(object),
        Ok(object) => nodes.add_topology(object, kind == Kind::Topology),
        Err(why) => failure = Some(format!("a {} of the cluster cannot be read: {why}", kind.name())),
    })?;
    failure.map_or(Ok(()), |why| Err(Error::Usage(why)))
}
