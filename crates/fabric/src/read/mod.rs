//! One file of any known format. Each format has its own file here.

mod aws;
mod gpu_matrix;
mod gpu_query;
mod graphviz;
mod infiniband;
mod kubectl;
pub mod kubernetes;
mod lldp;
pub mod local_ports;
mod own;
mod recognise;
mod slurm;
mod slurm_conf;
mod slurm_yaml;
mod table;
mod text_map;

use std::collections::BTreeMap;
use std::path::Path;

use closeranks_documents::{Document, Error, Location, printable, read_plain, read_whole};
use closeranks_engine::Name;
use serde::Serialize;
use serde_json::Value;

use crate::{Fabric, Host, clipped, pasted};

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "kebab-case")]
pub enum Format {
    Ibnetdiscover,
    IbnetdiscoverPorts,
    Lldp,
    LldpJson,
    /// Also what `scontrol show topology` prints.
    TopologyConf,
    TopologyYaml,
    #[default]
    Kubernetes,
    KubectlText,
    AwsInstanceTopology,
    Csv,
    NvidiaSmiTopo,
    NvidiaSmiQuery,
    NvidiaSmiXml,
    Graphviz,
    Closeranks,
}

/// What one file says.
#[derive(Debug, Default, Serialize)]
pub struct Source {
    pub file: Name,
    pub format: Format,
    /// Counts that are particular to the format.
    pub facts: BTreeMap<&'static str, Value>,
    #[serde(skip)]
    pub fabric: Option<Fabric>,
    #[serde(skip)]
    pub hosts: Vec<Host>,
    /// What node agents have written on the Nodes.
    #[serde(skip)]
    pub reports: Vec<Host>,
    #[serde(skip)]
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, Default)]
pub struct Options {
    /// Which topology to take from a file that has several.
    pub topology: Option<String>,
}

/// A file, or standard input for `-`.
pub fn path(path: &Path, options: &Options) -> Result<Source, Error> {
    path_with_text(path, options).map(|(source, _)| source)
}

/// Also returns its text, as it is without what a terminal has added.
pub fn path_with_text(path: &Path, options: &Options) -> Result<(Source, String), Error> {
    let (file, text) = read_whole(path)?;
    let text = pasted::clean(text);
    Ok((read(&file, &text, path.parent().filter(|_| path.is_file()), options)?, text))
}

/// Text that has no folder, and so can include no other file.
pub fn text(file: &str, text: String, options: &Options) -> Result<Source, Error> {
    read(file, &pasted::clean(text), None, options)
}

fn read(file: &str, text: &str, folder: Option<&Path>, options: &Options) -> Result<Source, Error> {
    let input = Input { file, text, folder, options };
    let mut source = match pasted::by_host(text).filter(|hosts| recognise::format(&hosts[0].1).is_some_and(is_of_host))
    {
        Some(hosts) => gathered(&input, &hosts)?,
        None => input.parse()?,
    };
    source.file = file.into();
    if input.may_be_cut(source.format) {
        source.notes.push(format!("line {} has no line end, so the file may be cut short", input.last_line()));
    }
    let Some(fabric) = &source.fabric else { return Ok(source) };
    let names = fabric.nodes.iter().flat_map(|node| node.path.iter().flatten().chain([&node.name]));
    let is_odd = |name: &&Name| name.is_empty() || name.contains(char::is_control);
    let odd = names.chain(fabric.levels.iter().map(|level| &level.name)).find(is_odd);
    match odd {
        _ if fabric.nodes.is_empty() => {
            Err(input.error(input.last_line(), "it ends here and has named no node; it may be cut short"))
        }
        Some(name) => {
            Err(input.error(0, format!("the name `{}` is empty or has a control character", clipped(&printable(name)))))
        }
        None => Ok(source),
    }
}

fn is_of_host(format: Format) -> bool {
    use Format::*;
    matches!(format, Lldp | LldpJson | NvidiaSmiTopo | NvidiaSmiQuery | NvidiaSmiXml)
}

fn gathered(input: &Input, hosts: &[(&str, String)]) -> Result<Source, Error> {
    let mut all = Source::default();
    for (host, text) in hosts {
        let source = Input { file: &format!("{} (the lines of {host})", input.file), text, ..*input }.parse()?;
        all.format = source.format;
        all.notes.extend(source.notes.iter().map(|note| format!("{host}: {note}")));
        all.hosts.extend(source.hosts.into_iter().map(|own| Host { name: Some((*host).into()), ..own }));
    }
    Ok(all)
}

/// Text that has been cleaned.
#[derive(Clone, Copy)]
struct Input<'a> {
    file: &'a str,
    text: &'a str,
    folder: Option<&'a Path>,
    options: &'a Options,
}

impl<'a> Input<'a> {
    fn parse(&self) -> Result<Source, Error> {
        let Some(format) = recognise::format(self.text) else { return Err(recognise::failure(self)) };
        let source = match format {
            Format::Ibnetdiscover => infiniband::by_device(self),
            Format::IbnetdiscoverPorts => infiniband::by_port(self),
            Format::Lldp => lldp::text(self),
            Format::LldpJson => lldp::json(self),
            Format::TopologyConf => slurm_conf::read(self),
            Format::TopologyYaml => slurm_yaml::read(self),
            Format::Kubernetes => kubernetes::read(self),
            Format::KubectlText => kubectl::read(self),
            Format::AwsInstanceTopology => aws::read(self),
            Format::Csv => table::read(self),
            Format::NvidiaSmiTopo => gpu_matrix::read(self),
            Format::NvidiaSmiQuery => gpu_query::text(self),
            Format::NvidiaSmiXml => gpu_query::xml(self),
            Format::Graphviz => graphviz::read(self),
            Format::Closeranks => own::read(self),
        };
        Ok(Source { format, ..source? })
    }

    /// Where nothing marks a format's end, half a name reads as a name, and only the missing line end shows it.
    fn may_be_cut(&self, format: Format) -> bool {
        use Format::*;
        let has_own_end = matches!(format, Ibnetdiscover | IbnetdiscoverPorts | NvidiaSmiXml | Graphviz)
            || self.text.trim_start().starts_with(['{', '[']);
        !has_own_end && !self.text.trim_end_matches([' ', '\t']).ends_with('\n')
    }

    /// Those that are not blank, trimmed, each with its number.
    fn lines(&self) -> impl Iterator<Item = (u32, &'a str)> + use<'a> {
        let (text, mut start) = (self.text, 0);
        let ends = memchr::memchr_iter(b'\n', text.as_bytes()).chain([text.len()]);
        let lines = ends.map(move |end| text[std::mem::replace(&mut start, end + 1)..end].trim());
        (1..).zip(lines).filter(|(_, line)| !line.is_empty())
    }

    fn last_line(&self) -> u32 {
        self.text.trim_end().lines().count() as u32
    }

    /// Line 0 is the file as a whole.
    fn error(&self, line: u32, message: impl Into<String>) -> Error {
        Error::at(Location { file: self.file.into(), line, column: 1 }, message)
    }

    /// Each YAML or JSON document, or each item of one that is a list.
    fn documents(&self, visit: &mut dyn FnMut(Document) -> Result<(), Error>) -> Result<(), Error> {
        read_plain(self.file, self.text, visit)
    }
}

impl Source {
    fn of_host(host: Host) -> Source {
        Source { hosts: vec![host], ..Source::default() }
    }

    fn tell(&mut self, fact: &'static str, value: impl Serialize) {
        self.facts.insert(fact, serde_json::json!(value));
    }
}

/// How often each value occurs.
fn tally<T: Ord>(values: impl IntoIterator<Item = T>) -> BTreeMap<T, usize> {
    let mut counts = BTreeMap::new();
    values.into_iter().for_each(|value| *counts.entry(value).or_default() += 1);
    counts
}

/// Shares equal names.
#[derive(Default)]
struct Names(rustc_hash::FxHashSet<Name>);

impl Names {
    fn of(&mut self, text: &str) -> Name {
        self.0.get(text).cloned().unwrap_or_else(|| {
            let name = Name::from(text);
            self.0.insert(name.clone());
            name
        })
    }
}
